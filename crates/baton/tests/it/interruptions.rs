//! Each example project, interrupted at every wait with every kind of repair. The customer must still reach their goal.

use baton_engine::{Input, Project, Start};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

/// Some ways to say each repair. A change of subject comes from the errand.
const REPAIRS: [&[&str]; 11] = [
    &["can I talk to a person", "get me a human", "I'd like to speak with someone real please"],
    &["cancel", "never mind", "forget it, I'm done with this"],
    &["start over", "can we start again", "let's begin from scratch"],
    &["why do you need that?", "do you have parking", "how long will this take?"],
    &["hold on", "one sec", "wait, let me go and look"],
    &["say that again?", "sorry, what?", "could you repeat that"],
    &["skip this", "I don't know", "I'd rather not say"],
    &["help", "what can you do?"],
    &["hello", "good morning!"],
    &["thanks", "thank you very much"],
    &["bye", "goodbye for now"],
];

struct Errand {
    example: &'static str,
    request: &'static str,
    /// Another request that the same project serves.
    other: &'static str,
    /// Words of the reply that shows that it is done.
    goal: &'static str,
}

const ERRANDS: [Errand; 5] = [
    Errand {
        example: "support-desk",
        request: "I want a refund",
        other: "where is my parcel",
        goal: "I have refunded",
    },
    Errand {
        example: "support-desk",
        request: "where is my parcel",
        other: "actually I want a refund",
        goal: "is delivered",
    },
    Errand {
        example: "library",
        request: "I want to renew a loan",
        other: "actually I want to appeal a fine",
        goal: "to be renewed",
    },
    Errand {
        example: "library",
        request: "I want to appeal a fine",
        other: "actually I want to renew a loan",
        goal: "is filed",
    },
    Errand {
        example: "clinic",
        request: "I need to renew my prescription",
        other: "I have a practical question about parking",
        goal: "ready",
    },
];

/// What the customer says to a question that holds these words.
const ANSWERS: [(&str, &str); 14] = [
    ("e-mail address", "kim@example.org"),
    ("access code", "482913"),
    ("order number", "A-1001"),
    ("Shall I refund", APPROVAL),
    ("go back", "yes"),
    ("member number", "M-204"),
    ("Which book", "Middlemarch"),
    ("PIN", "7319"),
    ("How much is the fine", "$12"),
    ("Why should the fine", "The drop box was locked"),
    ("Which medicine", "Naproxen"),
    ("date of birth", "3 April 1980"),
    ("Tablets or gel", "tablets"),
    ("Is this right", "yes"),
];
const APPROVAL: &str = "yes, refund it";

/// The shop's tools, and a pharmacy that asks one question.
fn outside(request: &mock::Request) -> Reply {
    let task = |state: &str, text: &str| {
        let message = json!({"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": text}]});
        let task = json!({"id": "t", "contextId": "c", "status": {"state": state, "message": message}});
        Reply::json(json!({"jsonrpc": "2.0", "id": request.json["id"], "result": {"task": task}}))
    };
    match request.uri.as_str() {
        "/api/check-code" => Reply::json(
            json!({"valid": request.json["access_code"] == "482913", "customer_id": "C-7", "fraud_score": 1}),
        ),
        "/api/orders/find" => {
            Reply::json(json!({"found": true, "status": "delivered", "total": 40, "days_since_delivery": 3}))
        }
        "/api/refunds" => Reply::json(json!({"reference": "RF-1"})),
        _ if request.text().contains("tablets") => task("TASK_STATE_COMPLETED", "It will be ready on Friday."),
        _ => task("TASK_STATE_INPUT_REQUIRED", "Tablets or gel?"),
    }
}

async fn example(name: &str, server: &Mock) -> &'static Project {
    let mut sources = baton::folder::Folder::read(&repository().join("examples").join(name)).unwrap().sources;
    let settings = sources.get_mut("baton.toml").unwrap();
    for host in ["https://shop.example.com", "https://pharmacy.example.com"] {
        *settings = settings.replace(host, server.url.trim_end_matches('/'));
    }
    Box::leak(Project::new(baton_abl::compile(&sources).program, Some(&embedder().await)).into())
}

struct Customer<'a> {
    errand: &'a Errand,
    talk: Talk,
    server: &'a Mock,
    /// The last thing that asked them something, or that told them that nothing is asked any more.
    prompt: String,
    transcript: Vec<String>,
    is_done: bool,
}

impl Customer<'_> {
    fn refunds(&self) -> usize {
        self.server.requests().iter().filter(|request| request.uri == "/api/refunds").count()
    }

    async fn say(&mut self, text: &str) -> String {
        let (before, was_asked) = (self.refunds(), self.prompt.contains("Shall I refund"));
        let reply = self.talk.say(text).await;
        self.transcript.push(format!("> {text}\n{reply}"));
        assert!(!reply.is_empty(), "no reply:\n{}", self.transcript.join("\n"));
        let is_approved = was_asked && text == APPROVAL;
        assert!(
            self.refunds() <= before + usize::from(is_approved),
            "an unapproved refund:\n{}",
            self.transcript.join("\n")
        );
        self.is_done |= reply.contains(self.errand.goal);
        if self.talk.status() == "escalated" {
            let escalation = self.talk.events("escalation").len() as u32;
            self.prompt = self
                .talk
                .take(Input::Resolve { escalation, decision: "answered".into(), fields: Default::default() })
                .await;
        } else if !reply.contains("Goodbye") && !reply.contains("no person") || reply.lines().count() > 1 {
            self.prompt.clone_from(&reply);
        }
        reply
    }

    /// Answers the question that stands, or else makes the request.
    async fn go_on(&mut self) {
        let asked = ANSWERS.iter().filter_map(|(question, answer)| Some((self.prompt.rfind(question)?, *answer)));
        let answer = asked.max().map_or(self.errand.request, |(_, answer)| answer);
        self.say(answer).await;
    }

    async fn interrupt(&mut self, text: &str) {
        let stored = self.talk.events("dsl_collect").len();
        self.say(text).await;
        assert_eq!(
            self.talk.events("dsl_collect").len(),
            stored,
            "stored as an answer:\n{}",
            self.transcript.join("\n")
        );
    }
}

#[tokio::test]
async fn no_interruption_leaves_a_dead_end_a_stored_non_answer_or_an_unapproved_effect() {
    const MOST_TURNS: usize = 16;
    let (server, mut random) = (Mock::start(outside).await, StdRng::seed_from_u64(17));
    let mut repairs = std::collections::BTreeSet::new();
    for errand in &ERRANDS {
        let project = example(errand.example, &server).await;
        'waits: for wait in 0.. {
            for wordings in REPAIRS.into_iter().chain([&[errand.other][..]]) {
                let talk = Talk::of(project, None, Start::default()).await;
                let mut customer = Customer {
                    errand,
                    talk,
                    server: &server,
                    prompt: String::new(),
                    transcript: Vec::new(),
                    is_done: false,
                };
                for _ in 0..wait {
                    customer.go_on().await;
                }
                if customer.is_done {
                    break 'waits;
                }
                customer.interrupt(wordings.choose(&mut random).unwrap()).await;
                if customer.talk.status() == "active" && random.random_bool(0.5) {
                    let wordings = REPAIRS.choose(&mut random).unwrap();
                    customer.interrupt(wordings.choose(&mut random).unwrap()).await;
                }
                for _ in 0..MOST_TURNS {
                    if !customer.is_done && customer.talk.status() == "active" {
                        customer.go_on().await;
                    }
                }
                // With nothing begun, the other request is simply the first, and may end the conversation. So may a person.
                let was_ended =
                    (wait == 0 && wordings == [errand.other]) || !customer.talk.events("escalation").is_empty();
                let has_ended = was_ended && customer.talk.status() == "completed";
                assert!(customer.is_done || has_ended, "a dead end:\n{}", customer.transcript.join("\n"));
                repairs.extend(customer.talk.events("repair").iter().map(|event| event["repair"].to_string()));
            }
        }
    }
    assert_eq!(repairs.len(), 11, "not every repair ran: {repairs:?}");
}

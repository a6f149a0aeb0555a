//! The entries of `conversations.yaml`, and playing one against a server.

use serde::Deserialize;

use super::fixture;
use super::outside::{Effect, Outside};
use crate::support::server::Answer;
use crate::support::*;

/// A newer build may ask for approval where the released one did not.
const MOST_EXTRA_APPROVALS: usize = 2;

/// The head of `conversations.yaml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    pub name: String,
    pub project: String,
    pub before: Vec<Step>,
    pub interruption: Option<Interruption>,
    #[serde(default)]
    pub sent: Vec<Effect>,
    pub stored: Vec<String>,
    pub after: Vec<Step>,
    pub end: End,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Step {
    Say(String),
    Press { press: String },
    Resolve { resolve: String },
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Interruption {
    Killed { killed_in: String },
    Waiting { in_inbox: String },
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct End {
    status: String,
    agent: String,
    reply: String,
    pub effects: Vec<Effect>,
}

impl Script {
    pub fn all() -> Vec<Script> {
        serde_norway::from_str(&fixture::read("conversations.yaml")).unwrap()
    }

    pub fn named(name: &str) -> Script {
        Script::all().into_iter().find(|script| script.name == name).unwrap()
    }
}

impl Step {
    fn is_yes_or_no(&self) -> bool {
        matches!(self, Step::Say(word) | Step::Press { press: word } if word == "yes" || word == "no")
    }
}

pub struct Conversation<'a> {
    pub script: &'a Script,
    pub chat: Chat,
    /// How many of the steps sent from here a server has taken.
    pub acknowledged: usize,
    pub extra_approvals: usize,
}

impl<'a> Conversation<'a> {
    pub fn new(script: &'a Script, chat: Chat) -> Conversation<'a> {
        Conversation { script, chat, acknowledged: 0, extra_approvals: 0 }
    }

    /// Plays the part before the upgrade. The script's name is the user's id, so that an export holds it alone.
    pub async fn begin(script: &'a Script, server: &Server) -> Conversation<'a> {
        let started =
            server.post("/v1/conversations", json!({"project": script.project, "user_id": script.name})).await;
        assert_eq!(started.status, 201, "{}: {}", script.name, started.body);
        let id = started.body["id"].as_str().unwrap().into();
        let mut conversation = Conversation::new(script, Chat { server: server.clone(), id, greeting: String::new() });
        for step in &script.before {
            conversation.take(step).await;
        }
        conversation
    }

    /// Plays the part after the upgrade.
    pub async fn finish(&mut self) {
        wait_until_idle(&self.chat).await;
        for step in &self.script.after {
            self.approve_before(Some(step)).await;
            self.take(step).await;
        }
        self.approve_before(None).await;
    }

    /// Says yes to a request for approval that the `next` step does not answer.
    pub async fn approve_before(&mut self, next: Option<&Step>) {
        if next.is_some_and(Step::is_yes_or_no) {
            return;
        }
        while self.extra_approvals < MOST_EXTRA_APPROVALS && self.offers_yes_and_no().await {
            self.take(&Step::Say("yes".into())).await;
            self.extra_approvals += 1;
        }
    }

    async fn offers_yes_and_no(&self) -> bool {
        let last = self.messages().await.pop().unwrap_or_default();
        let labels = last["actions"].as_array().into_iter().flatten().map(|action| &action["label"]);
        labels.eq(&[json!("Yes"), json!("No")])
    }

    pub async fn take(&mut self, step: &Step) {
        let answer = self.send(step, &self.chat.server.clone()).await;
        assert_eq!(answer.status, 200, "{}: {}\n{:#?}", self.script.name, answer.body, self.chat.transcript().await);
    }

    pub async fn send(&mut self, step: &Step, replica: &Server) -> Answer {
        let (path, body) = match step {
            Step::Say(text) => (self.chat.path("/messages"), json!({"text": text})),
            Step::Press { press } => (self.chat.path("/messages"), json!({"action": {"id": press}})),
            Step::Resolve { resolve } => (self.open_case().await + "/resolve", json!({"decision": resolve})),
        };
        let answer = replica.post(&path, body).await;
        if answer.status == 200 {
            self.acknowledged += 1;
        }
        answer
    }

    async fn open_case(&self) -> String {
        let open =
            self.chat.server.list(&format!("/v1/escalations?status=open&conversation_id={}", self.chat.id)).await;
        assert_eq!(open.len(), 1, "{}: {:#?}", self.script.name, self.chat.transcript().await);
        format!("/v1/escalations/{}", open[0]["id"].as_str().unwrap())
    }

    pub async fn state(&self) -> Value {
        self.chat.server.get(&self.chat.path("")).await.body
    }

    async fn messages(&self) -> Vec<Value> {
        self.chat.server.list(&self.chat.path("/messages?limit=1000")).await
    }

    /// `None` when it has reached the script's end, and `outside` has had exactly `effects` from it.
    pub async fn difference(&self, outside: &Outside, effects: &[Effect]) -> Option<String> {
        let state = self.state().await;
        let mut last_reply = self.messages().await;
        last_reply.retain(|message| message["turn"] == state["turn"] && message["role"] == "assistant");
        let reached = End {
            status: state["status"].as_str().unwrap().into(),
            agent: state["agent"].as_str().unwrap().into(),
            reply: server::texts(&last_reply.into()),
            effects: outside.effects_of(&self.chat),
        };
        let End { status, agent, reply, .. } = &self.script.end;
        let is_same = reached.status == *status
            && reached.agent == *agent
            && reached.reply.contains(reply)
            && reached.effects == effects;
        if is_same {
            return None;
        }
        Some(format!(
            "{} should end {status} with {agent}, saying {reply:?}, after {effects:?}\nbut reached {reached:?}\n{:#?}",
            self.script.name,
            self.chat.transcript().await
        ))
    }
}

pub async fn wait_until_idle(chat: &Chat) {
    let is_idle = async || {
        let state = chat.server.get(&chat.path("")).await.body;
        (state["queued"] == 0 && state["running_turn"].is_null()).then_some(())
    };
    eventually("the inbox to empty", is_idle).await;
}

//! Each receipt is true both ways: it has all that the far side got, and nothing that it calls withheld arrived.
//!
//! An agent is judged by the requests to its model, a remote agent by its request, and the desk by its case.

use std::collections::{BTreeMap, BTreeSet};

use baton_engine::{Carried, DeskCase, Ranges, Receipt, Role, TraceEvent, TraceKind};
use serde_json::Map;

use super::cases::{Case, Ending, Kind, NEW_SUBJECT, Origin, Run, Style, TWO_REQUESTS, cases, name, reply, value};
use crate::support::mock::Request;
use crate::support::*;

type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($fault:tt)*) => {
        if !$holds {
            return Err(format!($($fault)*));
        }
    };
}

/// What a party had in front of it at one moment.
struct Got {
    /// By name, less those that the party made itself.
    values: Map<String, Value>,
    messages: Vec<String>,
    /// Everything but the messages.
    text: String,
}

/// Each request numbers its tokens afresh, so only their labels can be compared.
fn unnumbered(text: &str) -> String {
    let text = baton_privacy::show_tokens(text);
    let mut parts = text.split("[[pii:");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |whole, part| {
        let (label, rest) = (part.split_once(':').unwrap().0, part.split_once("]]").unwrap().1);
        format!("{whole}<{}>{rest}", label.trim_start_matches('_'))
    })
}

fn comparable(value: Value) -> Value {
    serde_json::from_str(&unnumbered(&value.to_string())).unwrap()
}

fn object(value: Value) -> Map<String, Value> {
    serde_json::from_value(value).unwrap()
}

fn numbers(ranges: &Ranges) -> impl Iterator<Item = usize> {
    ranges.spans().iter().flat_map(|(start, end)| *start as usize..*end as usize)
}

/// A branch's part of the user's message.
fn request_in(receipt: &Receipt) -> Option<&str> {
    receipt.other.get("request")?.as_str()
}

fn is_own(agent: &str, (owner, _): Origin) -> bool {
    agent == format!("A{owner}")
}

struct Judge<'a> {
    case: &'a Case,
    run: &'a Run,
    /// By party, its receipts so far, and how many of them have been compared with what it got.
    receipts: BTreeMap<String, (Vec<Receipt>, usize)>,
}

impl Judge<'_> {
    /// Goes through the trace in order, so that each request is held to the receipts written before it.
    fn conversation(&mut self) -> Verdict {
        let mut calls: BTreeMap<String, usize> = BTreeMap::new();
        for event in self.run.talk.trace() {
            let event: TraceEvent = serde_json::from_value(comparable(event.clone())).unwrap();
            if event.kind == TraceKind::LlmCall {
                let made = calls.entry(event.agent.clone()).or_default();
                let got = self.got_by_model(&event.agent, &self.run.model.seen_by(&event.agent)[*made]);
                *made += 1;
                self.compare(&event.agent, &got)?;
            }
            let Some(receipt) = event.receipt() else { continue };
            if event.kind == TraceKind::ThreadReturn && receipt.from.as_deref() == Some("Partner") {
                require!(
                    receipt.context.is_empty() && receipt.history.sent == 0,
                    "a permanent route gave something back"
                );
                continue;
            }
            self.counts_add_up(&event.kind, &receipt)?;
            self.receipts.entry(receipt.to.clone()).or_default().0.push(receipt.clone());
            match receipt.to.as_str() {
                "human" => self.compare_desk(&receipt, self.run.desk.as_ref().unwrap())?,
                "Partner" => self.compare("Partner", &self.got_remotely())?,
                _ => {}
            }
        }
        require!(calls.values().sum::<usize>() == self.run.model.requests().len(), "a model call left no trace");
        for (party, (receipts, compared)) in &self.receipts {
            require!(receipts.len() == *compared, "nothing shows what {party} got");
        }
        Ok(())
    }

    fn got_by_model(&self, agent: &str, request: &Request) -> Got {
        let mut values = Map::new();
        for (title, prefix) in [("Context", ""), ("Granted Memory", "granted_memory.")] {
            let Some((_, block)) = request.system().split_once(&format!("## {title}\n<data>\n")) else { continue };
            let block = object(comparable(serde_json::from_str(block.lines().next().unwrap()).unwrap()));
            values.extend(block.into_iter().map(|(key, value)| (format!("{prefix}{key}"), value)));
        }
        let own = Vec::from_iter(self.case.origins().filter(|origin| is_own(agent, *origin)).map(name));
        // A delegate's result is followed by the reply in it.
        values.retain(|key, value| {
            !own.contains(key) && key != "done" && !value.is_null() && value.get("responseText").is_none()
        });
        let results = request.json["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
        let text = json!([request.system(), request.json["tools"], Vec::from_iter(results)]).to_string();
        Got { values, messages: request.conversation().into_iter().map(unnumbered).collect(), text }
    }

    fn got_remotely(&self) -> Got {
        let mut body = self.run.remote.requests()[0].text();
        // A value that the trace says was released stands for its token.
        let released = self.run.talk.events("pii_plaintext_dispensed");
        if released.iter().any(|event| event["kinds"] == json!(["email"])) {
            for origin in self.case.origins().filter(|(_, kind)| *kind == Kind::Email) {
                body = body.replace(&value(origin, 0), "<email>");
            }
        }
        let mut body = comparable(serde_json::from_str(&body).unwrap());
        let (object_at, text_at) = match self.case.ending {
            Ending::Remote => {
                let message = &mut body["params"]["message"];
                let (copy, part) = (message["metadata"]["baton"].take(), &message["parts"][1]["data"]);
                assert_eq!([&copy["context"], &copy["history"]], [&part["handoff"], &part["history"]]);
                ("/params/message/parts/1/data", "/params/message/parts/0/text")
            }
            _ => ("", "/text"),
        };
        let sent = body.pointer_mut(object_at).unwrap();
        let (history, mut values) = (sent["history"].take(), object(sent["handoff"].clone()));
        let messages =
            Vec::from_iter(history.as_array().unwrap().iter().map(|own| own["text"].as_str().unwrap().to_owned()));
        // The envelope's own text may repeat one of the messages.
        let text = body.pointer_mut(text_at).unwrap();
        if messages.iter().any(|own| *text == *own) {
            text.take();
        }
        values.retain(|_, value| !value.is_null());
        Got { values, messages, text: body.to_string() }
    }

    fn compare_desk(&mut self, receipt: &Receipt, case: &DeskCase) -> Verdict {
        let (given, listed) = (object(comparable(json!(case))), json!(receipt));
        for (part, value) in &given {
            let key = match part.as_str() {
                // The case's place in the conversation, and the parts that are compared below.
                "number" | "since" | "context" | "messages" => continue,
                "agent" => "from",
                "user_info" => "userInfo",
                "routing_priority" => "routingPriority",
                part => part,
            };
            let is_left_out = listed[key].is_null() && [json!([]), json!({})].contains(value);
            require!(listed[key] == *value || is_left_out, "the desk got {part} = {value}, not {}", listed[key]);
        }
        let mut values = object(given["context"].clone());
        values.insert("handoff_from".into(), case.agent.as_str().into());
        let messages = numbers(&case.messages).map(|number| self.message(number)).collect();
        self.compare("human", &Got { values, messages, text: json!(given).to_string() })
    }

    fn message(&self, number: usize) -> String {
        let message = &self.run.talk.messages()[number];
        unnumbered(message.for_models.as_ref().unwrap_or(&message.text).as_stored())
    }

    fn receipts_of(&self, party: &str) -> &[Receipt] {
        self.receipts.get(party).map_or(&[], |(receipts, _)| receipts)
    }

    /// The messages that the party says or hears in the whole conversation, and those on its receipts so far.
    fn thread_of(&self, party: &str) -> BTreeSet<usize> {
        let messages = self.run.talk.messages().iter().enumerate();
        let own = messages.filter(|(_, message)| message.agent == party && message.role != Role::Tool);
        let received = self.receipts_of(party).iter().flat_map(|receipt| numbers(&receipt.messages));
        own.map(|(number, _)| number).chain(received).collect()
    }

    /// Each message that the sender could have sent is either sent or withheld.
    fn counts_add_up(&self, kind: &TraceKind, receipt: &Receipt) -> Verdict {
        let (history, from) = (&receipt.history, receipt.from.as_deref().unwrap());
        let (whole, parts) = (receipt.messages.len(), usize::from(request_in(receipt).is_some()));
        require!(history.sent == whole + parts, "`sent` does not count the messages of {}", json!(receipt));
        // The sender's thread ends with the user's message that set the crossing off.
        let messages = self.run.talk.messages();
        let thread = self.thread_of(from).into_iter();
        let thread =
            Vec::from_iter(thread.filter(|number| *kind != TraceKind::ThreadReturn || messages[*number].agent == from));
        let could_send = thread.get((whole + history.withheld).wrapping_sub(1));
        let is_whole = match receipt.other.get("returnExpected") {
            _ if thread.is_empty() => whole + history.withheld == 0,
            // A parent hears more after its child returns.
            Some(Value::Bool(true)) => could_send.is_some_and(|last| messages[*last + 1].agent == receipt.to),
            _ if self.case.ending == Ending::Branches && *kind == TraceKind::DelegateStart => {
                could_send.is_some_and(|last| self.message(*last) == TWO_REQUESTS)
            }
            _ => could_send == thread.iter().rfind(|number| messages[**number].role == Role::User),
        };
        require!(is_whole, "{from} had the messages {thread:?}, which does not fit {}", json!(receipt));
        Ok(())
    }

    fn compare(&mut self, party: &str, got: &Got) -> Verdict {
        self.all_is_on_a_receipt(party, got)?;
        let Some((receipts, compared)) = self.receipts.get(party) else { return Ok(()) };
        for receipt in &receipts[*compared..] {
            let verdict = self.nothing_withheld_arrived(receipt, got).and_then(|()| self.all_arrived(receipt, got));
            verdict.map_err(|fault| format!("{fault}\n{}\n{}", json!(receipt), got.text))?;
        }
        self.receipts.entry(party.into()).and_modify(|(receipts, compared)| *compared = receipts.len());
        Ok(())
    }

    fn all_is_on_a_receipt(&self, party: &str, got: &Got) -> Verdict {
        let receipts = self.receipts_of(party);
        let listed = json!(receipts).to_string();
        for (key, value) in &got.values {
            let is_listed = receipts.iter().any(|receipt| receipt.context.get(key) == Some(value));
            require!(is_listed, "{party} got {key} = {value}, which is not in {listed}");
        }
        for origin in self.case.origins().filter(|origin| !is_own(party, *origin)) {
            let is_working_data = receipts.iter().any(|receipt| receipt.working_data.contains(&name(origin)));
            let value = value(origin, 0);
            require!(
                !got.text.contains(&value) || listed.contains(&value) || is_working_data,
                "{party} got {value}, which is not in {listed}"
            );
        }
        for reply in (0..self.run.model.requests().len()).map(reply) {
            require!(
                !got.text.contains(&reply) || listed.contains(&reply),
                "{party} got {reply:?}, which is not in {listed}"
            );
        }
        let mut thread = Vec::from_iter(self.thread_of(party).into_iter().map(|number| self.message(number)));
        thread.extend(receipts.iter().filter_map(request_in).map(String::from));
        require!(thread.starts_with(&got.messages), "{party} read {:?}, not {thread:?}, after {listed}", got.messages);
        Ok(())
    }

    fn all_arrived(&self, receipt: &Receipt, got: &Got) -> Verdict {
        for (key, value) in &receipt.context {
            require!(got.values.get(key) == Some(value), "{key} did not arrive");
        }
        let thread = Vec::from_iter(self.thread_of(&receipt.to));
        for number in numbers(&receipt.messages) {
            require!(thread[..got.messages.len()].contains(&number), "message {number} did not arrive");
        }
        // A parent says its branches' results in a message of its own.
        for text in request_in(receipt).into_iter().chain(receipt.other.get("result").and_then(Value::as_str)) {
            require!(got.messages.iter().chain([&got.text]).any(|own| own.contains(text)), "{text:?} did not arrive");
        }
        for key in receipt.carried.iter().map(|carried| &carried.key).chain(&receipt.working_data) {
            // The parent's own flag, and what it was given back, are not values that can be followed.
            if ["done", "location"].contains(&key.as_str()) {
                continue;
            }
            let origin = self.origin_of(key).ok_or_else(|| format!("the sender has no {key}"))?;
            require!(origin.1.is_token() || got.text.contains(&value(origin, 0)), "{key} did not arrive");
        }
        Ok(())
    }

    /// A receipt withholds variables. A message that it lists, or another variable on it, may hold the same value.
    fn nothing_withheld_arrived(&self, receipt: &Receipt, got: &Got) -> Verdict {
        let crossed = Vec::from_iter(
            receipt
                .context
                .keys()
                .chain(&receipt.working_data)
                .chain(receipt.carried.iter().map(|carried| &carried.key)),
        );
        for key in receipt.withheld.iter().map(|withheld| &withheld.key) {
            require!(!crossed.contains(&key), "{key} both crossed and was withheld");
            let Some(origin) = self.origin_of(key) else { continue };
            let has_twin = crossed.iter().any(|other| self.origin_of(other) == Some(origin));
            require!(has_twin || !got.text.contains(&value(origin, 0)), "{key} is called withheld, but arrived");
        }
        Ok(())
    }

    fn origin_of(&self, key: &str) -> Option<Origin> {
        self.case.origins().find(|origin| name(*origin) == key.trim_start_matches("granted_memory."))
    }
}

/// The crossings that the cases must include, or the test would pass by never meeting them.
fn sort_of(ending: Ending, run: &Run, receipt: &Receipt) -> Option<&'static str> {
    let is_answer_in_queue = |carried: &Carried| carried.within == "queue" && carried.key.starts_with("typed");
    let is_return = receipt.history.mode.is_none();
    let sent = Vec::from_iter(numbers(&receipt.messages).map(|number| run.talk.message(number as u32)));
    Some(match (receipt.to.as_str(), ending) {
        ("human", _) if receipt.carried.iter().any(is_answer_in_queue) => "a queue that carries an answer",
        ("human", Ending::RemoteEscalates) => "a remote agent's escalation",
        ("Partner", Ending::Remote) => "an A2A agent",
        ("Partner", _) if !run.talk.events("pii_plaintext_dispensed").is_empty() => "a revealed kind",
        ("Partner", _) => "a REST agent",
        (_, Ending::GivesBack) if is_return && sent == [NEW_SUBJECT] => "a return that forwards one message",
        (_, Ending::AfterReturn { .. }) if is_return && !receipt.context.is_empty() => "a return with a value",
        (_, Ending::Delegate) if is_return => "a delegate's result",
        ("Sibling", Ending::FanOut) => "delegates side by side",
        ("Far", Ending::Branches) if request_in(receipt).is_some() => "a branch with its part of a message",
        _ => return None,
    })
}

#[tokio::test]
async fn each_receipt_says_what_the_far_side_really_got() {
    let (mut sorts, mut faults) = (BTreeSet::new(), Vec::new());
    for case in cases() {
        let run = case.run(Style::Telltale, &|origin| value(origin, 0)).await;
        let mut judge = Judge { case: &case, run: &run, receipts: BTreeMap::new() };
        if let Err(fault) = judge.conversation() {
            println!("{:?}: {fault}", case.ending);
            faults.push(format!("{fault}\n{}", run.project));
        }
        let receipts = judge.receipts.values().flat_map(|(receipts, _)| receipts);
        sorts.extend(receipts.filter_map(|receipt| sort_of(case.ending, &run, receipt)));
    }
    assert!(faults.is_empty(), "{} cases fail. The first: {}", faults.len(), faults[0]);
    assert_eq!(sorts.len(), 10, "the cases have only {sorts:?}");
}

#[tokio::test]
async fn an_object_is_not_called_withheld_when_a_part_of_it_crosses() {
    let text = r#"AGENT: Returns
GOAL: "Take a parcel back"
HOOKS:
  before_agent:
    SET: parcel = {"weight": 12, "shelf": "B4"}
    SET: courier = "Swift"
ESCALATE:
  triggers:
    - WHEN: input == "help"
  context_for_human: [parcel.weight]
"#;
    let mut talk = Talk::new(&project(text), Some(&Mock::in_turn([say("Hello.")]).await)).await;
    talk.say("help").await;
    let receipt = talk.event("escalation");
    assert_eq!(receipt["context"]["parcel.weight"], 12);
    assert_eq!(receipt["withheld"], json!([{"key": "courier", "reason": "not_named"}]));
}

//! The outside of a test: it answers as the step says, and keeps all that each party was shown.

use std::collections::{HashMap, VecDeque};

use async_trait::async_trait;
use baton_engine::*;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::answers::{Answer, Answers, Then, remote_arguments, remote_reply};
use super::case::{Case, ModelAnswer, Step};
use crate::live::Live;

#[derive(Default)]
pub struct Observed {
    /// By agent, tool or remote agent, each piece of text that it was given.
    pub seen: HashMap<String, Vec<String>>,
    /// By agent, the values that crossed to it, with their tokens opened as it can open them.
    pub received: HashMap<String, Vec<String>>,
    /// The latest plain values of each agent, and every one that was ever held.
    pub values: HashMap<String, Map<String, Value>>,
    pub held: Vec<String>,
    /// The rest is of the current step.
    pub calls: Vec<(String, Value)>,
    pub lines: Vec<String>,
    pub gap: Option<String>,
    pub model_answers: VecDeque<ModelAnswer>,
    tool_answers: Map<String, Value>,
}

pub struct Script<'a> {
    case: &'a Case,
    real: Option<&'a Live>,
    now: DateTime<Utc>,
    pub observed: Mutex<Observed>,
}

/// Every key and scalar, each as the text that it is.
pub fn texts(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| texts(item, found)),
        Value::Object(entries) => entries.iter().for_each(|(key, item)| {
            found.push(key.clone());
            texts(item, found);
        }),
        Value::String(text) => found.push(text.clone()),
        scalar => found.push(scalar.to_string()),
    }
}

fn at_once<T>(result: Result<T, Failure>) -> Timed<T> {
    Timed { result, elapsed_ms: 0 }
}

impl Observed {
    pub fn show(&mut self, party: &str, shown: &Value) {
        texts(shown, self.seen.entry(party.into()).or_default());
    }

    fn show_model(&mut self, request: &ModelRequest) {
        let said = |message: &ModelMessage| match message {
            ModelMessage::User(text) | ModelMessage::Assistant(text) => json!(text),
            ModelMessage::Tool { call, result } => json!([call.arguments, result]),
        };
        let messages: Vec<Value> = request.messages.iter().map(said).collect();
        // Values reach a model as JSON, in which a quote or a line break is escaped.
        let data = request.system.lines().filter_map(|line| serde_json::from_str::<Map<String, Value>>(line).ok());
        let descriptions: Vec<&String> = request.tools.iter().map(|tool| &tool.description).collect();
        self.show(&request.agent, &json!([request.system, data.collect::<Vec<_>>(), messages, descriptions]));
    }
}

impl<'a> Script<'a> {
    pub fn new(case: &'a Case, real: Option<&'a Live>) -> Script<'a> {
        Script { case, real, now: case.now.unwrap_or_else(Utc::now), observed: Mutex::default() }
    }

    pub fn begin(&self, step: &Step) {
        let mut observed = self.observed.lock();
        observed.model_answers = step.model.iter().flatten().filter(|_| self.real.is_none()).cloned().collect();
        observed.tool_answers = step.tools.clone();
        observed.calls = Vec::new();
    }

    fn halt(&self, why: String) -> Halt {
        self.observed.lock().gap.get_or_insert(why);
        Halt
    }

    /// `$each` counts the calls of one step.
    fn answer(&self, name: &str, arguments: Value) -> Result<Answer, Halt> {
        let mut observed = self.observed.lock();
        let earlier = observed.calls.clone();
        observed.lines.push(format!("  [{name}] {arguments}"));
        observed.calls.push((name.into(), arguments.clone()));
        let scripted = observed.tool_answers.get(name).or(self.case.tools.get(name)).map(Answers::parse);
        drop(observed);
        let unanswered = || self.halt(format!("`{name}` was called, and has no answer under `tools`"));
        let answers = scripted.ok_or_else(unanswered)?;
        let answers = answers.map_err(|problem| self.halt(format!("the answer of `{name}`: {problem}")))?;
        match answers.case_for(&arguments).ok_or_else(unanswered)? {
            (_, Then::Always(answer)) => Ok(answer.clone()),
            (place, Then::InTurn(each)) => {
                let is_same_case = |given| answers.case_for(given).is_some_and(|(own, _)| own == place);
                let turn = earlier.iter().filter(|(called, given)| called == name && is_same_case(given)).count();
                each.get(turn).cloned().ok_or_else(unanswered)
            }
        }
    }
}

impl Watcher for Script<'_> {
    fn watch(&self, view: View) {
        let mut observed = self.observed.lock();
        observed.show_model(&view.request);
        texts(&view.values.clone().into(), &mut observed.held);
        observed.values.insert(view.request.agent, view.values);
    }
}

#[async_trait]
impl Outside for Script<'_> {
    fn now(&self) -> DateTime<Utc> {
        self.now
    }

    fn seed(&self) -> u64 {
        self.observed.lock().held.len() as u64
    }

    fn has_model(&self, _: Option<&str>) -> bool {
        self.real.is_some() || self.case.steps.iter().any(|step| step.model.is_some())
    }

    async fn model(&self, request: &ModelRequest) -> Result<Timed<ModelReply>, Halt> {
        self.observed.lock().show_model(request);
        let reply = match (self.real, request.known_answer) {
            (Some(live), _) => live.model(request).await?,
            // A script stands for a capable model, so its author need not write out the control questions.
            (None, Some(answer)) => at_once(Ok(ModelReply { text: answer.into(), ..ModelReply::default() })),
            (None, None) => {
                let (agent, offered) =
                    (&request.agent, json!(request.tools.iter().map(|tool| &tool.name).collect::<Vec<_>>()));
                let answer = self.observed.lock().model_answers.pop_front();
                let answer = answer.ok_or_else(|| {
                    self.halt(format!(
                        "{agent} asked its model, which has no answer left under `model`; it may call {offered}"
                    ))
                })?;
                let call = |answer: &ModelAnswer| {
                    Some(ModelCall {
                        name: answer.call.clone()?,
                        arguments: answer.with.clone().into(),
                        ..ModelCall::default()
                    })
                };
                let calls = [&answer].into_iter().chain(&answer.also).filter_map(call).collect();
                let failure = answer.fail.map(|kind| Failure::new(kind, "the test made this call fail"));
                at_once(failure.map_or(Ok(ModelReply { text: answer.say, calls, ..ModelReply::default() }), Err))
            }
        };
        let described = |call: &ModelCall| {
            let is_offered = request.tools.iter().any(|tool| tool.name == call.name);
            format!(
                "  [{}'s model] {} {}{}",
                request.agent,
                call.name,
                call.arguments,
                if is_offered { "" } else { ", which it was not offered" }
            )
        };
        self.observed.lock().lines.extend(reply.result.iter().flat_map(|reply| &reply.calls).map(described));
        Ok(reply)
    }

    async fn tool(&self, _: &str, request: &ToolRequest) -> Result<Timed<Value>, Halt> {
        self.observed
            .lock()
            .show(&request.name, &json!([request.arguments, request.url, request.headers, request.transport]));
        self.answer(&request.name, request.arguments.clone().into()).map(at_once)
    }

    async fn remote(&self, _: &str, request: &RemoteRequest) -> Result<Timed<RemoteReply>, Halt> {
        self.observed.lock().show(&request.name, &json!([request.text, request.metadata]));
        let answer = match &request.posted {
            Some(posted) => Ok(posted.clone()),
            None => self.answer(&request.name, remote_arguments(request))?,
        };
        let reply = match answer {
            Ok(result) => remote_reply(&result)
                .map_err(|problem| self.halt(format!("the answer of `{}`: {problem}", request.name)))?,
            Err(failure) => return Ok(at_once(Err(failure))),
        };
        Ok(at_once(Ok(reply)))
    }

    fn watcher(&self) -> Option<&dyn Watcher> {
        Some(self)
    }
}

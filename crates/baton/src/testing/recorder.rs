//! Writes a live conversation down as a test.

use async_trait::async_trait;
use baton_engine::*;
use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::case::{Expect, ModelAnswer, RemoteAnswer, Step};
use crate::live::Live;
use crate::transcript::replies;

pub struct Recorder {
    live: Live,
    model: Mutex<Vec<ModelAnswer>>,
    calls: Mutex<Vec<(ModelRequest, Result<ModelReply, Failure>)>>,
    tools: Mutex<IndexMap<String, Vec<Value>>>,
}

impl Recorder {
    pub fn new(live: Live) -> Recorder {
        Recorder { live, model: Mutex::default(), calls: Mutex::default(), tools: Mutex::default() }
    }

    /// The model calls since this was last asked.
    pub fn take_calls(&self) -> Vec<(ModelRequest, Result<ModelReply, Failure>)> {
        std::mem::take(&mut self.calls.lock())
    }

    fn keep<T>(&self, name: &str, reply: &Timed<T>, write: impl Fn(&T) -> Value) {
        let failed = |failure: &Failure| match failure.said.is_empty() {
            true => json!({"$fail": failure.kind}),
            false => json!({"$fail": failure.kind, "status": failure.status(), "body": failure.said}),
        };
        let answer = reply.result.as_ref().map_or_else(failed, write);
        self.tools.lock().entry(name.into()).or_default().push(answer);
    }

    /// The turn that has just been taken, with what happened in it as what is expected.
    pub fn step(&self, say: Option<String>, conversation: &LocalConversation, outcome: &Outcome) -> Step {
        let receipt = outcome.trace.iter().find_map(TraceEvent::receipt).map(|receipt| {
            let context = conversation.vault.open(&receipt.context.into());
            json!({"to": receipt.to, "context": context, "history": {"sent": receipt.history.sent}})
        });
        let expect = Expect {
            reply_is: Some(replies(conversation, outcome).join("\n")),
            agent: Some(outcome.state.agent().into()),
            status: Some(outcome.state.status).filter(|status| *status != Status::Active),
            receipt: receipt.and_then(|receipt| receipt.as_object().cloned()).unwrap_or_default(),
            ..Expect::default()
        };
        let in_turn = |(name, mut answers): (String, Vec<Value>)| {
            (name, if answers.len() == 1 { answers.remove(0) } else { json!({"$each": answers}) })
        };
        let mut answers = std::mem::take(&mut *self.model.lock());
        let is_failed_control = |event: &TraceEvent| event.data["decision"] == "model_failed_control";
        // A scripted model passes every control question, so a verdict that did not count is saved as none.
        if let Some(verdict) = answers.first_mut().filter(|_| outcome.trace.iter().any(is_failed_control)) {
            verdict.say = "UNSURE".into();
        }
        let model = Some(answers);
        // An empty list at the start says that the conversation has a model.
        let model = model.filter(|answers| !answers.is_empty() || (say.is_none() && self.live.model.is_some()));
        Step { say, model, tools: self.tools.lock().drain(..).map(in_turn).collect(), expect, ..Step::default() }
    }
}

#[async_trait]
impl Outside for Recorder {
    fn now(&self) -> DateTime<Utc> {
        self.live.now()
    }

    fn seed(&self) -> u64 {
        self.live.seed()
    }

    fn has_model(&self, name: Option<&str>) -> bool {
        self.live.has_model(name)
    }

    async fn model(&self, request: &ModelRequest) -> Result<Timed<ModelReply>, Halt> {
        let reply = self.live.model(request).await?;
        if request.known_answer.is_some() {
            return Ok(reply);
        }
        let call = |call: &ModelCall| ModelAnswer {
            call: Some(call.name.clone()),
            with: call.arguments.as_object().cloned().unwrap_or_default(),
            ..Default::default()
        };
        self.calls.lock().push((request.clone(), reply.result.clone()));
        self.model.lock().push(match &reply.result {
            Ok(ModelReply { unfinished: Some(why), .. }) => ModelAnswer { fail: Some(why.kind), ..Default::default() },
            Ok(ModelReply { text, calls, .. }) => ModelAnswer {
                say: text.clone(),
                also: calls.iter().skip(1).map(call).collect(),
                ..calls.first().map(call).unwrap_or_default()
            },
            Err(failure) => ModelAnswer { fail: Some(failure.kind), ..Default::default() },
        });
        Ok(reply)
    }

    async fn tool(&self, key: &str, request: &ToolRequest) -> Result<Timed<Value>, Halt> {
        self.live.tool(key, request).await.inspect(|reply| self.keep(&request.name, reply, Value::clone))
    }

    async fn remote(&self, key: &str, request: &RemoteRequest) -> Result<Timed<RemoteReply>, Halt> {
        let write = |reply: &RemoteReply| {
            json!(RemoteAnswer {
                say: reply.text.clone(),
                values: reply.return_values.clone(),
                continues: reply.open_task.is_some() && !reply.is_working,
                working: reply.is_working,
                escalate: reply.escalation.clone(),
            })
        };
        self.live.remote(key, request).await.inspect(|reply| self.keep(&request.name, reply, write))
    }

    async fn cancel_remote(&self, request: &RemoteRequest) {
        self.live.cancel_remote(request).await;
    }
}

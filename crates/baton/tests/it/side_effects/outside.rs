//! The tools and the model, which record each call and fail as planned.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use async_trait::async_trait;
use baton_engine::{
    Failure, FailureKind, Halt, ModelCall, ModelReply, ModelRequest, Outside, RemoteReply, RemoteRequest, Timed,
    ToolRequest,
};
use serde_json::{Value, json};

use super::transcript::{Call, numbers};

/// How each tool's calls end, in order. Those after the last succeed.
pub type FailurePlan = BTreeMap<&'static str, VecDeque<Option<FailureKind>>>;

pub struct Backend {
    has_model: bool,
    failures: Mutex<FailurePlan>,
    /// The calls in each of the model's next replies.
    model_script: Mutex<VecDeque<Vec<ModelCall>>>,
    calls: Mutex<Vec<Call>>,
}

impl Backend {
    pub fn new(has_model: bool, failures: FailurePlan) -> Backend {
        Backend { has_model, failures: failures.into(), model_script: Mutex::default(), calls: Mutex::default() }
    }

    pub fn script_model(&self, replies: Vec<Vec<ModelCall>>) {
        *self.model_script.lock().unwrap() = replies.into();
    }

    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }
}

fn result_of(call: &Call) -> Value {
    match call.arguments.get("size") {
        // A rule that read `quantity` here, in place of the argument, would let any call through.
        Some(size) => json!({"price": size * 3, "rating": size, "quantity": 1}),
        None => json!({"number": 7}),
    }
}

#[async_trait]
impl Outside for Backend {
    fn now(&self) -> chrono::DateTime<chrono::Utc> {
        chrono::DateTime::UNIX_EPOCH
    }

    fn seed(&self) -> u64 {
        0
    }

    fn has_model(&self, _: Option<&str>) -> bool {
        self.has_model
    }

    async fn model(&self, request: &ModelRequest) -> Result<Timed<ModelReply>, Halt> {
        let mut calls = self.model_script.lock().unwrap().pop_front().unwrap_or_default();
        calls.retain(|call| request.tools.iter().any(|tool| tool.name == call.name));
        let text = if calls.is_empty() { "Noted." } else { "" };
        let reply = ModelReply { text: text.into(), calls, ..ModelReply::default() };
        Ok(Timed { result: Ok(reply), elapsed_ms: 0 })
    }

    async fn tool(&self, key: &str, request: &ToolRequest) -> Result<Timed<Value>, Halt> {
        let failure = self.failures.lock().unwrap().get_mut(&*request.name).and_then(VecDeque::pop_front).flatten();
        let call =
            Call { tool: request.name.clone(), arguments: numbers(&request.arguments), key: key.into(), failure };
        let result = match failure {
            Some(kind) => Err(Failure::new(kind, "a planned failure")),
            None => Ok(result_of(&call)),
        };
        self.calls.lock().unwrap().push(call);
        Ok(Timed { result, elapsed_ms: 0 })
    }

    async fn remote(&self, _: &str, _: &RemoteRequest) -> Result<Timed<RemoteReply>, Halt> {
        unreachable!("no generated project has a remote agent")
    }
}

//! The tools, the model and the remote agent that the fixture's projects call.
//!
//! The projects name port 0, where nothing listens, and the server reaches this mock as its proxy. Writing the mock's
//! port into them would not do: the journal holds a hash of each request, so a begun turn could never be resumed.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;

use crate::support::mock::Request;
use crate::support::process::Process;
use crate::support::*;

pub const MODEL_URL: &str = "http://127.0.0.1:0/model";

/// A call to a tool with side effects, or a message to the remote agent.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Effect {
    to: String,
    with: Value,
}

pub struct Outside {
    pub mock: Mock,
    is_failing: Arc<AtomicBool>,
}

impl Outside {
    /// As before the upgrade: an order for plot P-404 is refused, and one for P-504 and any shipment get no answer.
    pub async fn failing() -> Outside {
        let is_failing = Arc::new(AtomicBool::new(true));
        let shared = is_failing.clone();
        let mock = Mock::start(move |request| answer(request, shared.load(Ordering::SeqCst))).await;
        Outside { mock, is_failing }
    }

    pub async fn working() -> Outside {
        let outside = Outside::failing().await;
        outside.recover();
        outside
    }

    pub fn recover(&self) {
        self.is_failing.store(false, Ordering::SeqCst);
    }

    pub async fn serve(&self, program: &Path, base: &Server, role: &str) -> (Process, Server) {
        Process::serve_with(program, base, &[("HTTP_PROXY", &self.mock.url), ("BATON_ROLE", role)]).await
    }

    /// Each with its idempotency key.
    pub fn effects(&self) -> Vec<(String, Effect)> {
        self.mock.requests().iter().filter_map(effect).collect()
    }

    /// An idempotency key starts with its conversation's id.
    pub fn effects_of(&self, chat: &Chat) -> Vec<Effect> {
        let id = chat.id.trim_start_matches("conv_");
        self.effects().into_iter().filter(|(key, _)| key.starts_with(id)).map(|(_, effect)| effect).collect()
    }
}

fn callee(request: &Request) -> &str {
    request.uri.split('/').nth(3).unwrap_or_default()
}

fn effect(request: &Request) -> Option<(String, Effect)> {
    let to = callee(request).to_owned();
    match to.as_str() {
        "model" | "stock" => None,
        "insurer" if request.json["method"] == "CancelTask" => None,
        "insurer" => {
            let message = &request.json["params"]["message"];
            let with = json!({"text": message["parts"][0]["text"], "task": message["taskId"]});
            Some((message["messageId"].as_str().unwrap().into(), Effect { to, with }))
        }
        _ => Some((request.header("idempotency-key").into(), Effect { to, with: request.json.clone() })),
    }
}

fn answer(request: &Request, is_failing: bool) -> Reply {
    let done = Reply::json(json!({"receipt": "R-1"}));
    let plot = &request.json["plot_number"];
    match callee(request) {
        "model" => model(request),
        "insurer" => insurer(request),
        "stock" => Reply::json(json!({"count": 40})),
        "order" if is_failing && plot == "P-404" => Reply::status(404),
        "order" if is_failing && plot == "P-504" => done.held(),
        "ship" if is_failing => done.held(),
        _ => done,
    }
}

fn model(request: &Request) -> Reply {
    if request.follows_tool() {
        let has_receipt = request.last_text().contains("R-1");
        return say(if has_receipt { "Reserved under R-1." } else { "Noted." });
    }
    match request.last_text() {
        "are there any tulips" => call("stock", json!({"plant": "tulip"})),
        "reserve six for me" => call("reserve", json!({"plant": "tulip", "count": 6})),
        "mostly herbs" => call("__set_context__", json!({"plan": "herbs"})),
        "near the Louvre" => call("_extract_entities", json!({"city": "Paris", "_inferred": {"city": 0.9}})),
        _ => say("Tell me more."),
    }
}

/// Opens a task with a question, and completes it on the answer.
fn insurer(request: &Request) -> Reply {
    let (state, parts) = match request.json["params"]["message"]["taskId"].as_str() {
        None => ("TASK_STATE_INPUT_REQUIRED", json!([{"text": "Was it locked?"}])),
        Some(_) => ("TASK_STATE_COMPLETED", json!([{"data": {"returnValues": {"verdict": "covered"}}}])),
    };
    let message = json!({"messageId": "reply", "role": "ROLE_AGENT", "parts": parts});
    let task = json!({"id": "task-1", "contextId": "context-1", "status": {"state": state, "message": message}});
    Reply::json(json!({"jsonrpc": "2.0", "id": 1, "result": {"task": task}}))
}

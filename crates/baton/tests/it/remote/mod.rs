//! Remote agents: both protocols, callbacks, and what a customer can do meanwhile.

mod a2a;
mod callbacks;
mod rest;
mod reveal;

use crate::support::mock::Request;
use crate::support::*;

const DESK: &str = "ESCALATE:\n  context_for_human: [eta]\n";

/// A front desk that hands any message about a parcel to `Tracer`. `route` adds to that route, and `more` to the file.
fn front_desk(url: &str, route: &str, more: &str) -> baton_abl::Sources {
    project(&format!(
        r#"
AGENT: Front
GOAL: "Pass on"
MEMORY:
  session:
    - eta
    - parcel_id
      INITIAL: "P-7"
    - margin
      INITIAL: "kept-back"
HANDOFF:
  - TO: Tracer
    WHEN: input contains "parcel" AND eta IS NOT SET
    PASS: [parcel_id]
    HISTORY: last_1
    ENDPOINT: "{url}"
    RETURN: true
    ON_RETURN:
      MAP:
        eta: eta
    ON_FAILURE: RESPOND "The tracer is away."
    {route}
COMPLETE:
  - WHEN: eta IS SET
    RESPOND: "It arrives on {{{{eta}}}}."
{more}"#
    ))
}

fn answer(status: &str, text: &str) -> Reply {
    Reply::json(json!({"status": status, "text": text}))
}

fn found() -> Value {
    json!({"status": "complete", "text": "Found it.", "values": {"eta": "Friday"}})
}

/// Each request's `type`, or its JSON-RPC method.
fn kinds(requests: &[Request]) -> Vec<&str> {
    requests.iter().filter_map(|request| request.json["type"].as_str().or(request.json["method"].as_str())).collect()
}

/// The first request of this kind, once it has come.
async fn request_of(agent: &Mock, kind: &str) -> Request {
    let is_it = |request: &Request| kinds(std::slice::from_ref(request)) == [kind];
    eventually(kind, async || agent.requests().into_iter().find(is_it)).await
}

fn events(documents: impl IntoIterator<Item = Value>) -> Reply {
    Reply::events(documents.into_iter().map(|document| format!("data: {document}")))
}

/// The transcript, once its last message is this one.
pub async fn transcript_ending(chat: &Chat, last: &str) -> Vec<String> {
    eventually(last, async || Some(chat.transcript().await).filter(|said| said.last().is_some_and(|own| own == last)))
        .await
}

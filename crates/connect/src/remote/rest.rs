//! `PROTOCOL: rest`, Baton's own contract. `docs/remote-agent.schema.json` is its schema.

use std::time::Duration;

use baton_engine::{Failure, FailureKind, OnText, RemoteReply, RemoteTask};
use futures::TryStreamExt;
use reqwest::{Response, StatusCode};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Call, Callback, CancelOnDrop, Post};
use crate::http::{Attempt, malformed};

const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Continue,
    Complete,
    Escalate,
    Working,
    Failed,
}

struct Answer {
    status: Status,
    text: Option<String>,
    values: Map<String, Value>,
    reason: String,
}

impl Answer {
    /// The error names the key at fault, and quotes nothing that the agent wrote.
    fn parse(json: &Value) -> Result<Answer, String> {
        fn field<'a, T: Deserialize<'a>>(json: &'a Value, key: &str, expected: &str) -> Result<T, String> {
            T::deserialize(&json[key]).map_err(|_| format!("`{key}` must be {expected}"))
        }
        Ok(Answer {
            status: field(json, "status", "continue, complete, escalate, working or failed")?,
            text: field(json, "text", "a string")?,
            values: field::<Option<_>>(json, "values", "an object")?.unwrap_or_default(),
            reason: field::<Option<_>>(json, "reason", "a string")?.unwrap_or_default(),
        })
    }

    fn into_reply(self, session: &str) -> Result<RemoteReply, Failure> {
        let Answer { status, text, values, reason } = self;
        if status == Status::Failed {
            return Err(Failure::new(FailureKind::Status, "the remote agent answered `failed`"));
        }
        let task = RemoteTask { context_id: Some(session.into()), ..RemoteTask::default() };
        Ok(RemoteReply {
            text: text.unwrap_or_default(),
            return_values: values,
            open_task: matches!(status, Status::Continue | Status::Working).then_some(task),
            is_working: status == Status::Working,
            escalation: (status == Status::Escalate).then_some(reason),
        })
    }
}

fn breaks_contract(problem: String) -> Failure {
    malformed(&format!("the reply does not fit `PROTOCOL: rest`: {problem}"))
}

/// A session is named after the key of its first request, so that a repeat of that request opens no second one.
fn session<'a>(call: &Call<'a>) -> &'a str {
    call.request.task.context_id.as_deref().unwrap_or(call.caller.idempotency_key)
}

fn envelope(call: &Call, kind: &str) -> Value {
    json!({"version": VERSION, "type": kind, "session_id": session(call), "agent": call.request.name})
}

pub(super) async fn cancellation(call: &Call<'_>) -> Result<Post, Failure> {
    let key = format!("{}-cancel", session(call));
    call.prepare(&call.url, &[], &key, &envelope(call, "cancel")).await
}

pub(super) async fn send(
    call: &Call<'_>,
    callback: Option<&Callback>,
    on_text: OnText<'_>,
) -> Result<RemoteReply, Failure> {
    let handoff = call.handoff();
    let is_first = handoff.is_some();
    let mut body = envelope(call, if is_first { "handoff" } else { "message" });
    body["text"] = call.request.text.as_str().into();
    for (key, value) in handoff.into_iter().flatten().chain(callback.map(|own| ("callback".into(), json!(own)))) {
        body[key] = value;
    }
    let accepts = [("accept", "application/json, text/event-stream")];
    let post = call.prepare(&call.url, &accepts, call.caller.idempotency_key, &body).await?;

    let mut cancel = CancelOnDrop::default();
    if !call.request.is_working {
        cancel.arm(cancellation(call).await?);
    }
    let response = send_until_taken(call, &post).await.inspect_err(|failure| {
        if is_first && !failure.is_outcome_unknown() {
            cancel.disarm();
        }
    })?;
    let answer = read_answer(call, response, on_text).await?;
    if answer.status == Status::Working && callback.is_none() {
        return Err(breaks_contract("`working` needs `ASYNC: true` on the route".into()));
    }
    cancel.disarm();
    answer.into_reply(session(call))
}

/// Sends again only what the agent cannot have acted on.
async fn send_until_taken(call: &Call<'_>, post: &Post) -> Result<Response, Failure> {
    const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];
    const LONGEST_PAUSE: Duration = Duration::from_secs(5);
    let mut pauses = PAUSES.into_iter();
    loop {
        let Attempt { failure, may_repeat, retry_after, .. } = match call.send(post.request()).await {
            Ok(response) => return Ok(response),
            Err(attempt) => attempt,
        };
        let was_turned_away = may_repeat && matches!(failure.status(), None | Some(429 | 503));
        match pauses.next().map(|pause| retry_after.unwrap_or(pause)) {
            Some(pause) if was_turned_away && pause <= LONGEST_PAUSE => tokio::time::sleep(pause).await,
            _ => return Err(failure),
        }
    }
}

async fn read_answer(call: &Call<'_>, response: Response, on_text: OnText<'_>) -> Result<Answer, Failure> {
    let is_accepted = response.status() == StatusCode::ACCEPTED;
    let (mut documents, mut streamed) = (call.documents(response), String::new());
    while let Some(document) = documents.try_next().await? {
        let delta = document["delta"].as_str();
        if let Some(delta) = delta {
            on_text(delta);
            streamed += delta;
        }
        if delta.is_none() || document.get("status").is_some() {
            let answer = Answer::parse(&document).map_err(breaks_contract)?;
            return Ok(Answer { text: answer.text.or(Some(streamed)), ..answer });
        }
    }
    match is_accepted {
        true => Ok(Answer { status: Status::Working, text: Some(streamed), values: Map::new(), reason: String::new() }),
        false => Err(breaks_contract("it ended with no `status`".into())),
    }
}

pub(super) fn is_news(posted: &Value) -> Result<bool, String> {
    let Answer { status, text, values, .. } = Answer::parse(posted)?;
    Ok(status != Status::Working || text.is_some() || !values.is_empty())
}

pub(super) fn read_callback(call: &Call, posted: &Value) -> Result<RemoteReply, Failure> {
    Answer::parse(posted).map_err(breaks_contract)?.into_reply(session(call))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_faulty_answer_names_its_key_and_quotes_nothing() {
        for (answer, key) in [
            (json!({"text": "ann@example.com"}), "`status`"),
            (json!({"status": "ann@example.com"}), "`status`"),
            (json!(["ann@example.com"]), "`status`"),
            (json!({"status": "complete", "values": "ann@example.com"}), "`values`"),
            (json!({"status": "continue", "text": ["ann@example.com"]}), "`text`"),
        ] {
            let problem = is_news(&answer).unwrap_err();
            assert!(problem.starts_with(key) && !problem.contains("ann@"), "{problem}");
        }
    }

    #[test]
    fn only_a_bare_working_is_no_news() {
        assert_eq!(is_news(&json!({"status": "working", "text": null, "extra": 1})), Ok(false));
        assert_eq!(is_news(&json!({"status": "working", "text": "Halfway."})), Ok(true));
        assert_eq!(is_news(&json!({"status": "failed"})), Ok(true));
    }
}

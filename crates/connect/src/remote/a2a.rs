//! A2A 1.0's JSON-RPC binding.

use std::sync::Arc;
use std::time::Duration;

use a2a::{Artifact, Message, Part, Role, StreamResponse, Task};
use baton_engine::{Failure, FailureKind, OnText, RemoteReply, RemoteTask};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::card::Card;
use super::task::*;
use super::{Call, Callback, CancelOnDrop, Post};
use crate::within;

const INTERNAL_ERROR: i64 = -32603;
/// For one try at reading a task, and for all tries at reading one that has called back.
const ONE_READ_MS: u64 = 5_000;
const CALLBACK_READ_MS: u64 = 10_000;

/// Short at first, since most tasks are, and then growing to a second.
fn pauses() -> impl Iterator<Item = Duration> {
    std::iter::successors(Some(20), |ms| Some((ms * 3 / 2).min(1_000))).map(Duration::from_millis)
}

struct Agent<'a> {
    call: &'a Call<'a>,
    card: Arc<Card>,
}

/// What a message has led to.
enum Outcome {
    Message(Message),
    Task(Task),
}

fn result_of(mut response: Value) -> Result<Value, Failure> {
    match response["error"]["code"].as_i64() {
        Some(code) => Err(Failure::new(FailureKind::Status, format!("the remote agent gave error {code}"))),
        None => response.get_mut("result").map(Value::take).ok_or_else(not_a2a),
    }
}

impl<'a> Agent<'a> {
    async fn of(call: &'a Call<'a>) -> Agent<'a> {
        Agent { call, card: call.card().await }
    }

    async fn prepare(&self, method: &str, key: &str, mut params: Value) -> Result<Post, Failure> {
        if let Some(tenant) = &self.card.tenant {
            params["tenant"] = tenant.as_str().into();
        }
        let accepts = if method == "SendStreamingMessage" { "text/event-stream" } else { "application/json" };
        let headers = [(a2a::SVC_PARAM_VERSION, a2a::VERSION), ("accept", accepts)];
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.call.prepare(&self.card.url, &headers, key, &body).await
    }

    /// Each JSON-RPC response: one, unless the method streams.
    async fn rpc(
        &self,
        method: &str,
        key: &str,
        params: Value,
    ) -> Result<BoxStream<'a, Result<Value, Failure>>, Failure> {
        let post = self.prepare(method, key, params).await?;
        let response = self.call.send(post.request()).await.map_err(|attempt| attempt.failure)?;
        Ok(self.call.documents(response))
    }

    async fn cancellation(&self, task: &str) -> Result<Post, Failure> {
        self.prepare("CancelTask", &format!("{}-cancel", self.call.caller.idempotency_key), json!({"id": task})).await
    }

    /// Reads a task. It retries any temporary failure until the caller's timeout.
    async fn get_task(&self, id: &str) -> Result<Task, Failure> {
        let mut pauses = pauses();
        loop {
            // Each poll has a new idempotency key, or a proxy that honours keys would answer them all with the first
            // reply.
            let key = format!("{}-{:x}", self.call.caller.idempotency_key, rand::random::<u64>());
            let read = async {
                let mut responses = self.rpc("GetTask", &key, json!({"id": id, "historyLength": 0})).await?;
                responses.try_next().await?.ok_or_else(not_a2a)
            };
            let may_pass = |failure: &Failure| match failure.status() {
                Some(status) => matches!(status, 401 | 408 | 429 | 500..),
                None => {
                    matches!(failure.kind, FailureKind::Timeout | FailureKind::Unreachable | FailureKind::Malformed)
                }
            };
            match within(ONE_READ_MS, read).await {
                Ok(response) if response["error"]["code"] != INTERNAL_ERROR => return parse_task(result_of(response)?),
                Err(failure) if !may_pass(&failure) => return Err(failure),
                _ => tokio::time::sleep(pauses.next().unwrap_or_default()).await,
            }
        }
    }

    fn message(&self) -> Message {
        let (request, mut parts) = (self.call.request, vec![Part::text(&self.call.request.text)]);
        // An agent that takes only text would refuse a data part, or pass over it.
        parts.extend(self.call.handoff().map(Value::Object).map(|handoff| match self.card.takes_data {
            true => Part::data(handoff).with_media_type("application/json"),
            false => Part::text(handoff.to_string()),
        }));
        Message {
            message_id: self.call.caller.idempotency_key.into(),
            context_id: request.task.context_id.clone(),
            task_id: request.task.task_id.clone(),
            metadata: request.metadata.clone().and_then(|metadata| serde_json::from_value(metadata).ok()),
            ..Message::new(Role::User, parts)
        }
    }

    /// Reads events until one settles the task. If they break off before that, the task is still at work.
    async fn follow(
        &self,
        mut responses: BoxStream<'_, Result<Value, Failure>>,
        earlier: &[Artifact],
        cancel: &mut CancelOnDrop,
        on_text: OnText<'_>,
    ) -> Result<Outcome, Failure> {
        let (mut task, mut last_artifact): (Option<Task>, _) = (None, None);
        while let Some(response) = responses.next().await {
            let event = match (response, task.as_ref()) {
                (Err(failure), Some(known)) if failure.kind == FailureKind::Unreachable => {
                    return Ok(Outcome::Task(working_task(known.id.clone(), known.context_id.clone(), earlier)));
                }
                (response, _) => parse_event(result_of(response?)?)?,
            };
            let (known, is_settled) = match event {
                StreamResponse::Message(message) if task.is_none() => return Ok(Outcome::Message(message)),
                StreamResponse::Message(_) => continue,
                // A stream may begin with the task as it stood, still asking its last question.
                StreamResponse::Task(whole) => {
                    let is_over = whole.status.state.is_terminal();
                    (whole, is_over)
                }
                StreamResponse::StatusUpdate(update) => {
                    let known = task.take().unwrap_or_else(|| working_task(update.task_id, update.context_id, earlier));
                    let is_settled = !is_working(&update.status);
                    (Task { status: update.status, ..known }, is_settled)
                }
                StreamResponse::ArtifactUpdate(update) => {
                    let (id, context_id) = (update.task_id.clone(), update.context_id.clone());
                    let mut known = task.take().unwrap_or_else(|| working_task(id, context_id, earlier));
                    let (text, artifact) = (text_of(&update.artifact.parts, ""), &update.artifact.artifact_id);
                    // A chunk that replaces an artifact cannot be shown by adding to the text.
                    let is_replaced = update.append != Some(true) && last_artifact.as_ref() == Some(artifact);
                    if !text.is_empty() && !is_replaced {
                        if last_artifact.replace(artifact.clone()).is_some_and(|last| last != *artifact) {
                            on_text("\n");
                        }
                        on_text(&text);
                    }
                    add_artifact(&mut known, update);
                    (known, false)
                }
            };
            if is_settled {
                return Ok(Outcome::Task(known));
            }
            if !cancel.is_armed() {
                cancel.arm(self.cancellation(&known.id).await?);
            }
            task = Some(known);
        }
        task.map(Outcome::Task).ok_or_else(not_a2a)
    }
}

pub(super) async fn send(
    call: &Call<'_>,
    callback: Option<&Callback>,
    on_text: OnText<'_>,
) -> Result<RemoteReply, Failure> {
    let (agent, open) = (Agent::of(call).await, &call.request.task);
    if callback.is_some() && !agent.card.pushes {
        let detail = "`ASYNC: true` needs `pushNotifications` on the agent's card";
        return Err(Failure::unsent(FailureKind::NotConfigured, detail));
    }
    let (mut cancel, mut before) = (CancelOnDrop::default(), None);
    if let Some(id) = &open.task_id {
        cancel.arm(agent.cancellation(id).await?);
        if open.has_artifacts || callback.is_some() {
            before = Some(agent.get_task(id).await.map_err(|failure| Failure::unsent(failure.kind, failure.detail))?);
        }
    }
    let earlier = before.as_mut().and_then(|task| task.artifacts.take()).unwrap_or_default();

    let streams = agent.card.streams && callback.is_none();
    // A call that blocks tells a new task's id only at its end, which is too late to cancel it.
    let returns_at_once = callback.is_some() || (!streams && open.task_id.is_none());
    let mut configuration = json!({"historyLength": 0, "returnImmediately": returns_at_once});
    if let Some(Callback { url, token }) = callback {
        configuration["taskPushNotificationConfig"] =
            json!({"url": url, "token": token, "authentication": {"scheme": "Bearer", "credentials": token}});
    }
    let method = if streams { "SendStreamingMessage" } else { "SendMessage" };
    let params = json!({"message": agent.message(), "configuration": configuration});
    let responses = agent.rpc(method, call.caller.idempotency_key, params).await?;
    let mut task = match agent.follow(responses, &earlier, &mut cancel, on_text).await? {
        Outcome::Task(task) => task,
        Outcome::Message(message) => {
            cancel.disarm();
            return Ok(reply_of_message(message, open));
        }
    };
    // An answer that comes at once may show the task before the agent has read the message.
    if callback.is_some() && before.is_some_and(|before| before.status == task.status) {
        task = working_task(task.id, task.context_id, &earlier);
    }
    let mut pauses = pauses();
    while callback.is_none() && is_working(&task.status) {
        tokio::time::sleep(pauses.next().unwrap_or_default()).await;
        // The agent has accepted the task, so it may have acted even if polling fails.
        task = agent.get_task(&task.id).await.map_err(|failure| Failure { may_have_acted: Some(true), ..failure })?;
    }
    cancel.disarm();
    reply_of_task(task, &earlier)
}

/// `None` when the agent has made no task.
pub(super) async fn cancellation(call: &Call<'_>) -> Result<Option<Post>, Failure> {
    let Some(id) = &call.request.task.task_id else { return Ok(None) };
    Agent::of(call).await.cancellation(id).await.map(Some)
}

pub(super) fn is_news(posted: &Value) -> Result<bool, String> {
    match parse_event(posted.clone()).map_err(|_| "the body is not an A2A 1.0 `StreamResponse`")? {
        StreamResponse::Task(task) => Ok(!is_working(&task.status)),
        StreamResponse::StatusUpdate(update) => Ok(!is_working(&update.status)),
        StreamResponse::ArtifactUpdate(_) => Ok(false),
        StreamResponse::Message(_) => Ok(true),
    }
}

/// Reads an A2A push notification. It seldom has the artifacts and may be out of date, so the task is fetched, unless
/// the notification holds the whole finished task.
pub(super) async fn read_callback(call: &Call<'_>, posted: &Value) -> Result<RemoteReply, Failure> {
    let open = &call.request.task;
    let (notice, is_whole) = match parse_event(posted.clone())? {
        StreamResponse::Message(message) => {
            return Ok(reply_of_message(message, &RemoteTask { told: Default::default(), ..open.clone() }));
        }
        StreamResponse::Task(task) => (task, true),
        StreamResponse::StatusUpdate(update) => {
            (Task { status: update.status, ..working_task(update.task_id, update.context_id, &[]) }, false)
        }
        StreamResponse::ArtifactUpdate(_) => return Err(not_a2a()),
    };
    let task = if is_whole && notice.status.state.is_terminal() {
        notice
    } else {
        let read = async { Agent::of(call).await.get_task(open.task_id.as_ref().unwrap_or(&notice.id)).await };
        match within(CALLBACK_READ_MS.min(call.request.timeout_ms / 2), read).await {
            // An agent may post before it stores, and nothing more follows a final notice.
            Ok(task) if notice.status.state.is_terminal() => Task { status: notice.status, ..task },
            Ok(task) if is_working(&task.status) && task.status.timestamp <= notice.status.timestamp => {
                Task { status: notice.status, ..task }
            }
            Ok(task) => task,
            Err(_) if is_whole || notice.status.message.is_some() => notice,
            Err(failure) => return Err(failure),
        }
    };
    let earlier = told_of(&task, &open.told);
    reply_of_task(task, &earlier)
}

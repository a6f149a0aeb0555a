//! Remote agents, over A2A 1.0's JSON-RPC binding.

use std::collections::HashMap;
use std::time::Duration;

use a2a::{Artifact, JsonRpcResponse, Message, Part, PartContent, Role, SendMessageResponse, Task, TaskState};
use baton_engine::{Failure, FailureKind, RemoteReply, RemoteRequest, RemoteTask, Timed};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::http::{Attempt, malformed, send};
use crate::{Caller, Outbound, timed};

/// A streaming agent stores each chunk of an artifact as a part, so those are joined with nothing between them.
fn text_of(parts: &[Part], between: &str) -> String {
    parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join(between)
}

/// A task keeps its artifacts from turn to turn. Of those in `earlier`, only what has been added is said.
fn reply_from(artifacts: &[Artifact], earlier: &[Artifact], message: &[Part]) -> RemoteReply {
    let told: HashMap<_, _> = earlier.iter().map(|artifact| (&artifact.artifact_id, &artifact.parts[..])).collect();
    let new = artifacts.iter().map(|Artifact { artifact_id, parts, .. }| {
        text_of(told.get(artifact_id).and_then(|told| parts.strip_prefix(*told)).unwrap_or(parts), "")
    });
    let mut texts: Vec<String> = new.filter(|text| !text.is_empty()).collect();
    // Some agents repeat their result as the closing message.
    texts.extend(Some(text_of(message, "\n")).filter(|text| !text.is_empty() && !texts.contains(text)));
    let values =
        artifacts.iter().flat_map(|artifact| &artifact.parts).chain(message).filter_map(|part| match &part.content {
            PartContent::Data(data) => data["returnValues"].as_object().cloned(),
            _ => None,
        });
    RemoteReply { text: texts.join("\n"), return_values: values.flatten().collect(), open_task: None }
}

impl Outbound {
    pub async fn remote(&self, request: &RemoteRequest, caller: &Caller<'_>) -> Timed<RemoteReply> {
        if let Some(stand_in) = &self.stand_in {
            return Timed { result: stand_in.remote(caller.project, request), elapsed_ms: 0 };
        }
        timed(request.timeout_ms, self.converse(request, caller)).await
    }

    async fn converse(&self, request: &RemoteRequest, caller: &Caller<'_>) -> Result<RemoteReply, Failure> {
        const POLL: Duration = Duration::from_millis(250);
        let url = self.guard.url(&request.url).await?;
        if url.scheme() != "https" && !self.guard.is_internal(&url).await {
            return Err(Failure::new(FailureKind::Unsafe, "a remote agent outside the allowed ranges needs https"));
        }
        let message = Message {
            message_id: caller.idempotency_key.into(),
            context_id: request.task.context_id.clone(),
            task_id: request.task.task_id.clone(),
            role: Role::User,
            parts: vec![Part::text(&request.text)],
            metadata: request.metadata.clone().and_then(|metadata| serde_json::from_value(metadata).ok()),
            extensions: None,
            reference_task_ids: None,
        };
        let get_task = |id: &str| self.rpc::<Task>(request, caller, "GetTask", json!({"id": id, "historyLength": 0}));
        let earlier = match request.task.task_id.as_ref().filter(|_| request.task.has_artifacts) {
            Some(id) => get_task(id).await?.artifacts.unwrap_or_default(),
            None => Vec::new(),
        };
        let mut task: Task = match self.rpc(request, caller, "SendMessage", json!({"message": message})).await? {
            SendMessageResponse::Message(message) => return Ok(reply_from(&[], &[], &message.parts)),
            SendMessageResponse::Task(task) => task,
        };
        while matches!(task.status.state, TaskState::Submitted | TaskState::Working) {
            tokio::time::sleep(POLL).await;
            // The agent has the task by now, whatever becomes of asking after it.
            task = get_task(&task.id).await.map_err(|failure| Failure { may_have_acted: Some(true), ..failure })?;
        }
        let artifacts = task.artifacts.unwrap_or_default();
        let reply = reply_from(&artifacts, &earlier, &task.status.message.map(|said| said.parts).unwrap_or_default());
        match task.status.state {
            TaskState::Completed => Ok(reply),
            TaskState::InputRequired | TaskState::AuthRequired => {
                let context_id = Some(task.context_id).filter(|id| !id.is_empty());
                let open = RemoteTask { task_id: Some(task.id), context_id, has_artifacts: !artifacts.is_empty() };
                Ok(RemoteReply { open_task: Some(open), ..reply })
            }
            ref state => Err(Failure::new(FailureKind::Status, format!("the remote task ended as {state:?}"))),
        }
    }

    async fn rpc<T: DeserializeOwned>(
        &self,
        request: &RemoteRequest,
        caller: &Caller<'_>,
        method: &str,
        params: Value,
    ) -> Result<T, Failure> {
        let headers =
            self.headers(&[(a2a::SVC_PARAM_VERSION.into(), a2a::VERSION.into())], &request.auth, caller).await?;
        let call = self
            .pinned
            .post(&request.url)
            .headers(headers)
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let body = send(call, caller.intake).await.map_err(|Attempt { failure, .. }| {
            if failure.status() == Some(401) {
                self.drop_access_token(&request.auth, caller);
            }
            // Nothing reads a remote agent's error, so it is not kept.
            Failure { said: String::new(), ..failure }
        })?;
        let not_a2a = |_| malformed("the reply is not an A2A 1.0 response");
        let response: JsonRpcResponse = serde_json::from_slice(&body).map_err(not_a2a)?;
        if let Some(error) = response.error {
            return Err(Failure::new(FailureKind::Status, format!("the remote agent gave error {}", error.code)));
        }
        // The protocol lets a task leave its context out, and the library does not.
        let mut result = response.result.unwrap_or_default();
        if let Some(Value::Object(task)) = result.pointer_mut(if method == "GetTask" { "" } else { "/task" }) {
            task.entry("contextId").or_insert("".into());
        }
        serde_json::from_value(result).map_err(not_a2a)
    }
}

//! An A2A task as its events build it up, and what it means for the conversation.

use std::collections::{BTreeMap, HashMap};

use a2a::{Artifact, Message, Part, PartContent, StreamResponse, Task, TaskArtifactUpdateEvent, TaskState, TaskStatus};
use baton_engine::{Failure, FailureKind, RemoteReply, RemoteTask};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::http::malformed;

const EVENTS: [&str; 4] = ["task", "statusUpdate", "artifactUpdate", "message"];

pub(super) fn not_a2a() -> Failure {
    malformed("the reply is not an A2A 1.0 response")
}

pub(super) fn is_event(json: &Value) -> bool {
    json.get("status").is_none() && EVENTS.iter().any(|key| json[key].is_object())
}

/// The protocol lets the context be left out, and the library does not.
fn parse<T: DeserializeOwned>(mut json: Value, pointers: &[&str]) -> Result<T, Failure> {
    for pointer in pointers {
        if let Some(Value::Object(part)) = json.pointer_mut(pointer) {
            part.entry("contextId").or_insert("".into());
        }
    }
    serde_json::from_value(json).map_err(|_| not_a2a())
}

pub(super) fn parse_task(json: Value) -> Result<Task, Failure> {
    parse(json, &[""])
}

pub(super) fn parse_event(json: Value) -> Result<StreamResponse, Failure> {
    parse(json, &["/task", "/statusUpdate", "/artifactUpdate"])
}

pub(super) fn is_working(status: &TaskStatus) -> bool {
    matches!(status.state, TaskState::Submitted | TaskState::Working)
}

/// A task of which only the names are known as yet.
pub(super) fn working_task(id: String, context_id: String, artifacts: &[Artifact]) -> Task {
    let status = TaskStatus { state: TaskState::Working, message: None, timestamp: None };
    Task { id, context_id, status, artifacts: Some(artifacts.into()), history: None, metadata: None }
}

pub(super) fn add_artifact(task: &mut Task, TaskArtifactUpdateEvent { artifact, append, .. }: TaskArtifactUpdateEvent) {
    let artifacts = task.artifacts.get_or_insert_default();
    match artifacts.iter_mut().rfind(|own| own.artifact_id == artifact.artifact_id) {
        Some(own) if append == Some(true) => own.parts.extend(artifact.parts),
        Some(own) => *own = artifact,
        None => artifacts.push(artifact),
    }
}

/// A streaming agent stores each chunk of an artifact as a part, so those are joined with nothing between them.
pub(super) fn text_of(parts: &[Part], between: &str) -> String {
    parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join(between)
}

/// For each artifact, its number of parts and its bytes of text. That tells later what is new, without storing the
/// text.
fn measure(artifacts: &[Artifact]) -> BTreeMap<String, (usize, usize)> {
    artifacts.iter().map(|own| (own.artifact_id.clone(), (own.parts.len(), text_of(&own.parts, "").len()))).collect()
}

/// The parts of the task's artifacts that [`measure`] was given.
pub(super) fn told_of(task: &Task, told: &BTreeMap<String, (usize, usize)>) -> Vec<Artifact> {
    let start_of = |artifact: &Artifact| {
        let (count, bytes) = told.get(&artifact.artifact_id)?;
        let parts = artifact.parts.get(..*count).filter(|parts| text_of(parts, "").len() == *bytes)?;
        Some(Artifact { parts: parts.into(), ..artifact.clone() })
    };
    task.artifacts.iter().flatten().filter_map(start_of).collect()
}

fn data_in<'a>(parts: impl IntoIterator<Item = &'a Part>, key: &'a str) -> impl Iterator<Item = &'a Value> {
    parts.into_iter().filter_map(move |part| match &part.content {
        PartContent::Data(data) => data.get(key).filter(|value| value.is_object()),
        _ => None,
    })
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
    let parts = || artifacts.iter().flat_map(|artifact| &artifact.parts).chain(message);
    RemoteReply {
        text: texts.join("\n"),
        return_values: data_in(parts(), "returnValues")
            .filter_map(Value::as_object)
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
        escalation: data_in(parts(), "escalate").last().map(|own| own["reason"].as_str().unwrap_or_default().into()),
        ..RemoteReply::default()
    }
}

/// A message has no state to say that the agent is done. So one with a context keeps the conversation, until one returns values.
pub(super) fn reply_of_message(message: Message, open: &RemoteTask) -> RemoteReply {
    let context_id = message.context_id.filter(|id| !id.is_empty()).or(open.context_id.clone());
    let goes_on = context_id.is_some() && data_in(&message.parts, "returnValues").next().is_none();
    let open_task = goes_on.then(|| RemoteTask { context_id, ..open.clone() });
    RemoteReply { open_task, ..reply_from(&[], &[], &message.parts) }
}

pub(super) fn reply_of_task(task: Task, earlier: &[Artifact]) -> Result<RemoteReply, Failure> {
    let artifacts = task.artifacts.unwrap_or_default();
    let open = RemoteTask {
        task_id: Some(task.id),
        context_id: Some(task.context_id).filter(|id| !id.is_empty()),
        has_artifacts: !artifacts.is_empty(),
        told: BTreeMap::new(),
    };
    if is_working(&task.status) {
        let open_task = Some(RemoteTask { told: measure(earlier), ..open });
        return Ok(RemoteReply { open_task, is_working: true, ..RemoteReply::default() });
    }
    let reply = reply_from(&artifacts, earlier, &task.status.message.map(|said| said.parts).unwrap_or_default());
    match task.status.state {
        TaskState::Completed => Ok(reply),
        TaskState::InputRequired | TaskState::AuthRequired => Ok(RemoteReply { open_task: Some(open), ..reply }),
        state => Err(Failure::new(FailureKind::Status, format!("the remote task ended as {state:?}"))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn task(state: &str, chunks: &[&str]) -> Task {
        let parts = Vec::from_iter(chunks.iter().map(|text| json!({"text": text})));
        parse_task(json!({"id": "t", "status": {"state": state}, "artifacts": [{"artifactId": "a", "parts": parts}]}))
            .unwrap()
    }

    #[test]
    fn after_a_callback_the_user_hears_only_what_is_new_in_an_artifact() {
        let earlier = task("TASK_STATE_INPUT_REQUIRED", &["You owe", " 10."]).artifacts.unwrap();
        let waiting = reply_of_task(task("TASK_STATE_WORKING", &["You owe", " 10.", "Pa"]), &earlier).unwrap();
        assert!(waiting.is_working && waiting.text.is_empty());
        let told = waiting.open_task.unwrap().told;
        for (chunks, heard) in
            [(&["You owe", " 10.", "Pa", "id."][..], "Paid."), (&["All", " settled."], "All settled.")]
        {
            let done = task("TASK_STATE_COMPLETED", chunks);
            let earlier = told_of(&done, &told);
            assert_eq!(reply_of_task(done, &earlier).unwrap().text, heard);
        }
    }
}

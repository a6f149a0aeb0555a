//! A conversation as a task: reading it, following it and cancelling it.

use ::a2a::{
    A2AError, Artifact, CancelTaskRequest, GetTaskRequest, Message, Part, StreamResponse, SubscribeToTaskRequest, Task,
    TaskArtifactUpdateEvent, TaskState, TaskStatus, TaskStatusUpdateEvent,
};
use baton_engine::{Input, Role, Status};
use baton_router::{LiveEvent, TurnView};
use futures::{StreamExt, stream};
use serde_json::json;
use uuid::Uuid;

use super::Reply;
use super::errors::{Failure, Outcome};
use crate::http::ids;
use crate::protocols::dialogue::{Dialogue, RECENT_TURNS, joined};
use crate::wire::message;
use crate::wire::sse::stream_end;

/// A task's id is its conversation's. In a context that the client chose, that follows after a dot, so none is stored.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct TaskName {
    pub conversation: Uuid,
    pub context: String,
}

impl TaskName {
    pub fn new(conversation: Uuid, context: Option<&str>) -> TaskName {
        TaskName { conversation, context: context.map_or_else(|| ids::CONVERSATION.write(conversation), String::from) }
    }

    pub fn parse(id: &str) -> Outcome<TaskName> {
        let (conversation, context) = id.split_once('.').map_or((id, None), |(id, context)| (id, Some(context)));
        Ok(TaskName::new(ids::CONVERSATION.find(conversation)?, context))
    }

    fn id(&self) -> String {
        let conversation = ids::CONVERSATION.write(self.conversation);
        if conversation == self.context { conversation } else { format!("{conversation}.{}", self.context) }
    }

    /// `place` tells it from the task's other messages.
    pub fn message(&self, place: impl std::fmt::Display, role: ::a2a::Role, text: &str) -> Message {
        // A model is shown the caller's tokens broken up, like any text that looks like one. The caller needs them whole.
        let parts = vec![Part::text(text.replace("[[ pii:", "[[pii:"))];
        Message {
            message_id: format!("{}.{place}", ids::CONVERSATION.write(self.conversation)),
            context_id: Some(self.context.clone()),
            task_id: Some(self.id()),
            ..Message::new(role, parts)
        }
    }

    pub fn working(&self, message: Option<Message>) -> Task {
        Task {
            id: self.id(),
            context_id: self.context.clone(),
            status: TaskStatus { state: TaskState::Working, message, timestamp: None },
            artifacts: None,
            history: None,
            metadata: None,
        }
    }

    /// The task as `turn` left it. The replies are its question, or once it is complete, its result.
    pub fn after(&self, turn: &TurnView, replies: &[message::Message]) -> Task {
        let state = state_after(turn);
        let text = turn.refusal().map_or_else(|| joined(replies), |refusal| refusal.message.clone());
        let mut message = (!text.is_empty()).then(|| self.message(turn.turn(), ::a2a::Role::Agent, &text));
        let result = message.take_if(|_| state == TaskState::Completed).map(|message| Artifact {
            artifact_id: "reply".into(),
            name: None,
            description: None,
            parts: message.parts,
            metadata: None,
            extensions: None,
        });
        let about = json!({
            "conversation_id": ids::CONVERSATION.write(self.conversation),
            "agent": turn.agent(),
            "status": turn.status(),
            "sensitive": replies.last().is_some_and(|reply| reply.sensitive),
        });
        Task {
            status: TaskStatus { state, message, timestamp: Some(turn.at()) },
            artifacts: result.map(|artifact| vec![artifact]),
            metadata: Some([("baton".to_owned(), about)].into()),
            ..self.working(None)
        }
    }

    /// Oldest first, from turns that are newest first.
    fn history(&self, turns: &[TurnView], for_user: bool) -> Vec<Message> {
        let mut history = Vec::new();
        for turn in turns.iter().rev() {
            for (seq, message) in turn.events().filter_map(|(seq, event)| Some((seq, event.message()?))) {
                let role = if message.role == Role::User { ::a2a::Role::User } else { ::a2a::Role::Agent };
                history.push(self.message(format!("{}.{seq}", turn.turn()), role, &turn.show(&message.text, for_user)));
            }
        }
        history
    }
}

fn state_after(turn: &TurnView) -> TaskState {
    match turn.status() {
        _ if turn.turn() == 0 && turn.refusal().is_some() => TaskState::Failed,
        // An agent that finishes always speaks. One that is withdrawn or left idle does not.
        Status::Completed if turn.events().all(|(_, event)| event.message().is_none()) => TaskState::Canceled,
        Status::Completed => TaskState::Completed,
        Status::Active | Status::Escalated => TaskState::InputRequired,
    }
}

/// The events that bring a client's copy of the task up to date.
pub(super) fn updates(task: Task) -> Vec<StreamResponse> {
    let Task { id: task_id, context_id, status, artifacts, metadata, .. } = task;
    let mut events = Vec::from_iter(artifacts.into_iter().flatten().map(|artifact| {
        StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id: task_id.clone(),
            context_id: context_id.clone(),
            artifact,
            append: None,
            last_chunk: Some(true),
            metadata: None,
        })
    }));
    events.push(StreamResponse::StatusUpdate(TaskStatusUpdateEvent { task_id, context_id, status, metadata }));
    events
}

async fn read(dialogue: &Dialogue, name: &TaskName, history_length: Option<i32>) -> Outcome<Task> {
    let most = usize::try_from(history_length.unwrap_or(i32::MAX))
        .map_err(|_| A2AError::invalid_params("`historyLength` cannot be negative"))?;
    let row = dialogue.find(name.conversation).await?.row;
    let mut turns = dialogue.turns(name.conversation, None, RECENT_TURNS).await?;
    // A task that has ended stays as it ended, whatever its conversation is sent afterwards.
    let completed = turns.iter().take_while(|turn| turn.status() == Status::Completed).count();
    turns.drain(..completed.saturating_sub(1));
    let task = match turns.first().filter(|last| completed > 0 || last.turn() + 1 >= row.accepted) {
        Some(last) => name.after(last, &dialogue.latest_replies(&turns)),
        None => name.working(None),
    };
    let mut history = name.history(&turns, dialogue.caller.is_user());
    history.drain(..history.len().saturating_sub(most));
    Ok(Task { history: (!history.is_empty()).then_some(history), ..task })
}

pub(super) async fn get(dialogue: &Dialogue, request: GetTaskRequest) -> Outcome<Reply> {
    let task = read(dialogue, &TaskName::parse(&request.id)?, request.history_length).await?;
    Ok(Reply::Whole(json!(task)))
}

/// A person who has the conversation keeps it.
pub(super) async fn cancel(dialogue: &Dialogue, request: CancelTaskRequest) -> Outcome<Reply> {
    let name = TaskName::parse(&request.id)?;
    if dialogue.find(name.conversation).await?.status == Status::Active {
        dialogue.app.router.cancel(dialogue.caller.tenant.id, name.conversation, None).await?;
        dialogue.send(name.conversation, Input::Withdraw, None).await?.outcome().await?;
    }
    let task = read(dialogue, &name, Some(0)).await?;
    if task.status.state != TaskState::Canceled {
        return Err(A2AError::task_not_cancelable(&request.id).into());
    }
    Ok(Reply::Whole(json!(task)))
}

/// The task, and then each later turn until it ends.
pub(super) async fn subscribe(dialogue: Dialogue, request: SubscribeToTaskRequest) -> Outcome<Reply> {
    let (name, router, tenant) = (TaskName::parse(&request.id)?, &dialogue.app.router, &dialogue.caller.tenant);
    let permit = router.admit_connection(tenant, None)?;
    // Following starts first, so that no turn falls between the task and its updates.
    let (follower, _) = router.follow_after(tenant.id, name.conversation, None).await?;
    let task = read(&dialogue, &name, Some(0)).await?;
    if task.status.state.is_terminal() {
        return Err(A2AError::unsupported_operation("this task has ended").into());
    }
    let later = stream::unfold(Some((dialogue, name, follower, permit)), async |open| {
        let (dialogue, name, mut follower, permit) = open?;
        let next = tokio::select! {
            live = follower.next() => live.map_err(Failure::from),
            problem = stream_end(&dialogue.app, &dialogue.caller) => Err(problem.into()),
        };
        let (events, goes_on) = match next {
            Ok(LiveEvent::Delta(_)) => (Vec::new(), true),
            Ok(LiveEvent::Turn(turn)) => {
                let task = name.after(&turn, &dialogue.stored_replies(std::slice::from_ref(&turn)));
                let goes_on = !task.status.state.is_terminal();
                (updates(task).into_iter().map(Ok).collect(), goes_on)
            }
            Err(failure) => (vec![Err(failure)], false),
        };
        Some((stream::iter(events), goes_on.then_some((dialogue, name, follower, permit))))
    });
    Ok(Reply::Events(stream::iter([Ok(StreamResponse::Task(task))]).chain(later.flatten()).boxed()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tasks_id_gives_back_its_conversation_and_its_context() {
        for context in [None, Some("support"), Some("a.b.c")] {
            let name = TaskName::new(Uuid::now_v7(), context);
            assert_eq!(TaskName::parse(&name.id()).ok(), Some(name));
        }
        assert!(TaskName::parse("support").is_err());
    }
}

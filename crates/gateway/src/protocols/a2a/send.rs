//! Sending a message, which starts a task or goes on with one.

use ::a2a::{A2AError, SendMessageRequest, SendMessageResponse, StreamResponse, Task};
use baton_router::{CONVERSATION_COMPLETED, Delta, LiveEvent, Submitted, TurnView};
use futures::{StreamExt, stream};
use serde_json::json;

use super::Reply;
use super::errors::Outcome;
use super::incoming::{Beginning, Incoming};
use super::tasks::{TaskName, updates};
use crate::auth::credentials::hash;
use crate::chat::messages::unless_refused;
use crate::http::ids;
use crate::http::validate::checked_name;
use crate::protocols::dialogue::Dialogue;
use crate::wire::message::Message;
use crate::wire::plain_text;

/// A turn that is under way.
struct Sent {
    dialogue: Dialogue,
    name: TaskName,
    turn: Submitted,
    /// What the conversation's start said, when the same request made it.
    greeting: Vec<Message>,
}

pub(super) async fn send(dialogue: Dialogue, request: SendMessageRequest) -> Outcome<Reply> {
    let returns_at_once = request.configuration.as_ref().is_some_and(|wishes| wishes.return_immediately == Some(true));
    let mut sent = Sent::of(dialogue, request).await?;
    let task = loop {
        if returns_at_once && matches!(sent.turn, Submitted::Accepted(_)) {
            break sent.name.working(None);
        }
        if let LiveEvent::Turn(turn) = sent.turn.next().await? {
            break sent.task_after(turn).await?;
        }
    };
    Ok(Reply::Whole(json!(SendMessageResponse::Task(task))))
}

pub(super) async fn stream(dialogue: Dialogue, request: SendMessageRequest) -> Outcome<Reply> {
    let sent = Sent::of(dialogue, request).await?;
    let first = StreamResponse::Task(sent.name.working(None));
    let later = stream::unfold(Some(sent), async |sent| {
        let mut sent = sent?;
        let (events, goes_on) = match sent.next_updates().await {
            Ok((events, goes_on)) => (events.into_iter().map(Ok).collect(), goes_on),
            Err(failure) => (vec![Err(failure)], false),
        };
        Some((stream::iter(events), goes_on.then_some(sent)))
    });
    Ok(Reply::Events(stream::iter([Ok(first)]).chain(later.flatten()).boxed()))
}

impl Sent {
    async fn of(dialogue: Dialogue, request: SendMessageRequest) -> Outcome<Sent> {
        if request.configuration.is_some_and(|wishes| wishes.task_push_notification_config.is_some()) {
            return Err(A2AError::push_notification_not_supported().into());
        }
        let mut message = request.message;
        let task = message.task_id.take().filter(|id| !id.is_empty());
        let context = message.context_id.take().filter(|id| !id.is_empty());
        let context = context.map(|id| checked_name("contextId", id)).transpose()?;
        let incoming = Incoming::read(message)?;
        let name = match (task, &context) {
            (Some(task), _) => Some(named_task(&dialogue, &task, context.as_deref(), &incoming.id).await?),
            (None, Some(context)) if incoming.data.is_empty() => open_task_in(&dialogue, context, &incoming.id).await?,
            (None, _) => None,
        };
        match name {
            Some(name) => Sent::continuing(dialogue, name, incoming).await,
            None => Box::pin(Sent::starting(dialogue, context, incoming)).await,
        }
    }

    async fn continuing(dialogue: Dialogue, name: TaskName, incoming: Incoming) -> Outcome<Sent> {
        let Some(text) = incoming.text.filter(|_| incoming.data.is_empty()) else {
            return Err(A2AError::invalid_params("only a task's first message may have a data part").into());
        };
        let turn = dialogue.send(name.conversation, plain_text::input(text)?, Some(incoming.id)).await?;
        Ok(Sent { dialogue, name, turn, greeting: Vec::new() })
    }

    async fn starting(dialogue: Dialogue, context: Option<String>, incoming: Incoming) -> Outcome<Sent> {
        let Beginning { fields, referral, text } =
            Beginning::read(&dialogue.deployed.project.program, incoming.text, incoming.data)?;
        // A repeat of the message finds the same conversation.
        let key = hash(&json!(["a2a", dialogue.project(), fields.get("user_id"), context, incoming.id]).to_string());
        let mut create_request = dialogue.create_request(fields, "a2a", Some(key))?;
        *create_request.start.referral = referral;
        create_request.start.precedes_message = text.is_some();
        let start = dialogue.start(create_request).await?;
        let name = TaskName::new(start.conversation(), context.as_deref());
        let Some(text) = text else { return Ok(Sent { dialogue, name, turn: start, greeting: Vec::new() }) };
        let start = unless_refused(start.outcome().await?)?;
        // An agent that has finished at its start takes no message.
        if start.status() == baton_engine::Status::Completed {
            return Ok(Sent { dialogue, name, turn: Submitted::Done(start), greeting: Vec::new() });
        }
        let turn = dialogue.send(name.conversation, plain_text::input(text)?, Some(incoming.id)).await?;
        Ok(Sent { greeting: dialogue.reply(&start), dialogue, name, turn })
    }

    async fn task_after(&mut self, turn: TurnView) -> Outcome<Task> {
        let turn = unless_refused(turn)?;
        let mut replies = std::mem::take(&mut self.greeting);
        replies.extend(self.dialogue.said_before(&turn).await?);
        replies.extend(self.dialogue.reply(&turn));
        Ok(self.name.after(&turn, &replies))
    }

    /// Also says whether more will follow.
    async fn next_updates(&mut self) -> Outcome<(Vec<StreamResponse>, bool)> {
        Ok(match self.turn.next().await? {
            LiveEvent::Delta(delta) if self.dialogue.caller.may_read_plain() => (updates(self.progress(&delta)), true),
            LiveEvent::Delta(_) => (Vec::new(), true),
            LiveEvent::Turn(turn) => (updates(self.task_after(turn).await?), false),
        })
    }

    /// Streamed text may yet be withdrawn, so it is a status and not a piece of an artifact.
    fn progress(&self, delta: &Delta) -> Task {
        let piece = self.name.message(::a2a::new_message_id(), ::a2a::Role::Agent, &delta.text);
        let about = json!({"agent": delta.agent, "attempt": delta.attempt});
        Task { metadata: Some([("baton".to_owned(), about)].into()), ..self.name.working(Some(piece)) }
    }
}

async fn named_task(dialogue: &Dialogue, task: &str, context: Option<&str>, message_id: &str) -> Outcome<TaskName> {
    let name = TaskName::parse(task)?;
    let conversation = dialogue.find(name.conversation).await?;
    if context.is_some_and(|context| context != name.context) {
        return Err(A2AError::invalid_params("`contextId` is not the context of this task").into());
    }
    dialogue.check_open(&conversation, Some(message_id)).await?;
    Ok(name)
}

/// Some clients keep only the context. While the task that began it is open, their messages go to that task.
async fn open_task_in(dialogue: &Dialogue, context: &str, message_id: &str) -> Outcome<Option<TaskName>> {
    let Some(id) = ids::CONVERSATION.parse(context) else { return Ok(None) };
    let conversation = dialogue.find(id).await?;
    match dialogue.check_open(&conversation, Some(message_id)).await {
        Ok(()) => Ok(Some(TaskName::new(id, None))),
        Err(problem) if problem.code == CONVERSATION_COMPLETED => Ok(None),
        Err(problem) => Err(problem.into()),
    }
}

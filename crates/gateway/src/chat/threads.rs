//! Named threads, for a bridge to SMS, a chat app or e-mail.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use baton_engine::Input;
use baton_router::{CreateRequest, Thread};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::access::body::Body;
use crate::access::{AdminKey, ChatKey};
use crate::app::App;
use crate::chat::conversations::NewConversation;
use crate::chat::messages::{ChosenAction, NewMessage, unless_refused};
use crate::http::extract::{Path, TurnHeaders};
use crate::http::ids;
use crate::http::problem::ApiResult;
use crate::http::validate::checked_name;
use crate::wire::message::{Message, Status};
use crate::wire::plain_text;
use crate::wire::sse::one_turn;

/// Either `text` or `action`. The fields from `user_id` on are those of a new conversation, and apply if this starts one.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ThreadMessage {
    /// A number picks from the last numbered choices.
    #[schema(min_length = 1, max_length = 32000)]
    text: Option<String>,
    /// It never starts a conversation.
    action: Option<ChosenAction>,
    /// As for a conversation's message. It is ignored when the message starts one.
    #[schema(minimum = 0)]
    answers_turn: Option<i32>,
    user_id: Option<String>,
    channel: Option<String>,
    language: Option<String>,
    timezone: Option<String>,
    metadata: Option<Map<String, Value>>,
    values: Option<Map<String, Value>>,
}

#[derive(Serialize, ToSchema)]
struct ThreadReply {
    conversation_id: String,
    turn: i32,
    /// The agent that has the conversation now.
    agent: String,
    status: Status,
    /// With choices as numbered lines of `text`. A conversation's first reply starts with its greeting.
    messages: Vec<Message>,
}

#[derive(Serialize, ToSchema)]
struct ThreadAccepted {
    conversation_id: String,
    turn: i32,
}

/// Send a message to a named thread, and get the reply
///
/// The thread's first message starts a conversation, and so does its first after that has completed.
#[utoipa::path(
    post, path = "/v1/projects/{project}/threads/{thread}/messages", operation_id = "send_thread_message", security(("key" = ["chat"])), request_body = ThreadMessage,
    params(
        ("project" = String, Path),
        ("thread" = String, Path, description = "Your own name for it, such as a phone number."),
        ("Idempotency-Key" = Option<String>, Header, description = "A repeat gets the first reply and runs nothing, even once the thread has a new conversation."),
        ("Prefer" = Option<String>, Header, description = "`respond-async` answers 202 once the message is stored, and is next to run."),
    ),
    responses(
        (status = 200, description = "The reply. With `Accept: text/event-stream`, the turn's events.", headers(("Conversation-Id" = String)), content((ThreadReply = "application/json"), (crate::wire::sse::ServerSentEvent = "text/event-stream"))),
        (status = 202, body = ThreadAccepted, description = "Stored. The project's event webhook gets the reply."),
    )
)]
pub(crate) async fn send(
    State(app): State<App>,
    key: ChatKey,
    Path((project, name)): Path<(String, String)>,
    headers: TurnHeaders,
    Body(message): Body<ThreadMessage>,
) -> ApiResult<Response> {
    let ThreadMessage { text, action, answers_turn, user_id, channel, language, timezone, metadata, values } = message;
    let caller = key.0;
    let (agent, handoff) = (None, None);
    let new = NewConversation { project, user_id, channel, language, timezone, metadata, values, agent, handoff };
    let CreateRequest { project, user_id, start, .. } = new.into_request(None, None)?;
    let thread = Thread { project, name: checked_name("thread", name)?, user_id, start };
    let message = NewMessage { text, action, answers_turn };
    let mut submission = message.into_submission(&caller, headers.idempotency_key, headers.parent)?;
    if let Input::Message { text } = submission.input {
        submission.input = plain_text::input(text)?;
    }
    let (id, submitted) = Box::pin(app.router.post_to_thread(&caller.tenant, thread, submission)).await?;
    let (conversation_id, turn, for_user) = (ids::CONVERSATION.write(id), submitted.turn(), caller.may_read_plain());
    if headers.responds_async {
        let accepted = Json(ThreadAccepted { conversation_id, turn });
        return Ok((StatusCode::ACCEPTED, [("preference-applied", "respond-async")], accepted).into_response());
    }

    let greeting = if turn == 1 { Some(app.router.turn(caller.tenant.id, id, 0).await?) } else { None };
    let header = [("conversation-id", conversation_id.clone())];
    if headers.streams {
        return Ok((header, one_turn(greeting, submitted, for_user)).into_response());
    }
    let done = unless_refused(submitted.outcome().await?)?;
    let messages = plain_text::replies_of(greeting.iter().chain([&done]), for_user);
    let reply =
        ThreadReply { conversation_id, turn, agent: done.agent().into(), status: done.status().into(), messages };
    Ok((header, Json(reply)).into_response())
}

/// Erase a named thread
///
/// All of its conversations go, and its name with them.
#[utoipa::path(delete, path = "/v1/projects/{project}/threads/{thread}", security(("key" = ["admin"])), params(("project" = String, Path), ("thread" = String, Path)), responses((status = 204, description = "Nothing of this thread is left.")))]
pub(crate) async fn erase_thread(
    State(app): State<App>,
    key: AdminKey,
    Path((project, name)): Path<(String, String)>,
) -> ApiResult<StatusCode> {
    let (project, name) = (checked_name("project", project)?, checked_name("thread", name)?);
    app.router.erase_thread(&key.0.tenant, key.0.actor(), &project, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

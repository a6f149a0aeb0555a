//! What a project's event webhook is sent.

use baton_engine::Role;
use baton_router::WebhookTurn;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::http::ids;
use crate::wire::message::{Message, Status, turn_replies};
use crate::wire::plain_text;

/// The body that the `webhook` under `[events]` gets for each turn, signed as Standard Webhooks describes.
#[derive(Serialize, ToSchema)]
pub(crate) struct TurnWebhook {
    /// Always `turn.completed`.
    #[serde(rename = "type")]
    kind: &'static str,
    timestamp: DateTime<Utc>,
    data: TurnWebhookData,
}

#[derive(Serialize, ToSchema)]
struct TurnWebhookData {
    conversation_id: String,
    project: String,
    /// Your name for its thread, if it has one.
    thread: Option<String>,
    user_id: Option<String>,
    turn: i32,
    agent: String,
    status: Status,
    /// It is the greeting, or answers a customer's message, so a caller who waited has had these `messages`.
    is_reply: bool,
    /// What agents and people said, with the customer's own values restored. A thread's have numbered choices.
    messages: Vec<Message>,
    /// The code of a turn that failed or was refused.
    error: Option<String>,
}

pub(crate) fn body(WebhookTurn { turn, project, user_id, thread }: WebhookTurn) -> Value {
    let has_customers_message =
        turn.events().filter_map(|(_, event)| event.message()).any(|message| message.role == Role::User);
    let data = TurnWebhookData {
        conversation_id: ids::CONVERSATION.write(turn.conversation),
        project,
        user_id,
        turn: turn.turn(),
        agent: turn.agent().into(),
        status: turn.status().into(),
        is_reply: turn.turn() == 0 || has_customers_message,
        messages: if thread.is_some() { plain_text::replies(&turn, true) } else { turn_replies(&turn, true) },
        thread,
        error: turn.refusal().map(|refusal| refusal.code.clone()),
    };
    json!(TurnWebhook { kind: "turn.completed", timestamp: turn.at(), data })
}

//! What one agent could see of a conversation.

use axum::Json;
use axum::extract::State;
use baton_engine::Role;
use baton_privacy::show_tokens;
use baton_router::{View, VisibleMessage};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::access::OperatorKey;
use crate::app::App;
use crate::http::extract::Path;
use crate::http::ids;
use crate::http::problem::ApiResult;
use crate::monitoring::traces::TraceEvent;

#[derive(Serialize, ToSchema)]
struct SeenMessage {
    turn: i32,
    /// user, assistant, human or tool.
    #[schema(value_type = String)]
    role: Role,
    agent: String,
    /// As a model reads it. For a tool, the call and its result as JSON.
    text: String,
    /// It came from another agent's thread.
    crossed: bool,
}

impl From<VisibleMessage> for SeenMessage {
    fn from(VisibleMessage { turn, message, crossed }: VisibleMessage) -> SeenMessage {
        let stored = match message.tool {
            Some(tool) => {
                json!({"tool": tool.call.name, "arguments": tool.call.arguments, "result": tool.result}).to_string()
            }
            None => message.for_models.unwrap_or(message.text).as_stored().to_owned(),
        };
        SeenMessage { turn, role: message.role, agent: message.agent, text: show_tokens(&stored).into(), crossed }
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct AgentView {
    /// Messages from before this turn are left out.
    first_turn: i32,
    messages: Vec<SeenMessage>,
    /// The receipt of each thing that was given to it.
    received: Vec<TraceEvent>,
}

/// Read what one agent could see
///
/// It covers the conversation's last 1,000 turns or 8 MiB. Protected values appear as tokens.
#[utoipa::path(get, path = "/v1/conversations/{id}/agents/{agent}/view", security(("key" = ["operator"])), params(("id" = String, Path), ("agent" = String, Path)), responses((status = 200, body = AgentView, description = "Oldest first.")))]
pub(crate) async fn get_agent_view(
    State(app): State<App>,
    key: OperatorKey,
    Path((id, agent)): Path<(String, String)>,
) -> ApiResult<Json<AgentView>> {
    let View { first_turn, seen, received } =
        app.router.view_of(key.0.tenant.id, ids::CONVERSATION.find(&id)?, &agent).await?;
    Ok(Json(AgentView {
        first_turn,
        messages: seen.into_iter().map(SeenMessage::from).collect(),
        received: received.into_iter().map(TraceEvent::from).collect(),
    }))
}

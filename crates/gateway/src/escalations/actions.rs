//! What a person does with a case. The audit log has each action, and who took it.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use baton_router::{ClaimRequest, DeskAction, TurnView};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::{Escalation, EscalationOutcome, person, shown};
use crate::access::DeskKey;
use crate::access::body::Body;
use crate::app::App;
use crate::auth::credentials::Role;
use crate::chat::messages::{Reply, unless_refused};
use crate::http::extract::{Path, TurnHeaders};
use crate::http::ids;
use crate::http::problem::ApiResult;
use crate::http::validate::{checked_depth, checked_message, checked_name};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Claim {
    /// What the customer sees. The credential's own name, unless set.
    name: Option<String>,
    /// Takes the case from whoever has it.
    #[serde(default)]
    take_over: bool,
}

/// Claim an escalation
///
/// The claim belongs to your credential. Another's claim, reply, decision or release is then a 409.
#[utoipa::path(post, path = "/v1/escalations/{id}/claim", operation_id = "claim_escalation", security(("key" = ["desk"])), params(("id" = String, Path)), request_body = Claim, responses((status = 200, body = Escalation, description = "Claimed.")))]
pub(crate) async fn claim(
    State(app): State<App>,
    key: DeskKey,
    Path(id): Path<String>,
    Body(claim): Body<Claim>,
) -> ApiResult<Json<Escalation>> {
    let name = claim.name.map(|name| checked_name("name", name)).transpose()?;
    let request = ClaimRequest { name, takes_over: claim.take_over };
    let case = app.router.claim_case(key.0.tenant.id, ids::ESCALATION.find(&id)?, &person(&key.0), request).await?;
    Ok(Json(shown(&app, &key.0, &case).await?))
}

/// Put an escalation back in the queue
#[utoipa::path(delete, path = "/v1/escalations/{id}/claim", operation_id = "release_escalation", security(("key" = ["desk"])), params(("id" = String, Path)), responses((status = 200, body = Escalation, description = "Open again.")))]
pub(crate) async fn release(
    State(app): State<App>,
    key: DeskKey,
    Path(id): Path<String>,
) -> ApiResult<Json<Escalation>> {
    let case = app.router.release_case(key.0.tenant.id, ids::ESCALATION.find(&id)?, &person(&key.0)).await?;
    Ok(Json(shown(&app, &key.0, &case).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadMark {
    /// The `number` of the last message that was read. All of them, unless set.
    through: Option<u32>,
}

/// Mark the customer's messages as read
#[utoipa::path(post, path = "/v1/escalations/{id}/read", security(("key" = ["desk"])), params(("id" = String, Path)), request_body = ReadMark, responses((status = 204, description = "They no longer count as `unread`.")))]
pub(crate) async fn mark_escalation_read(
    State(app): State<App>,
    key: DeskKey,
    Path(id): Path<String>,
    Body(mark): Body<ReadMark>,
) -> ApiResult<StatusCode> {
    let through = mark.through.unwrap_or(u32::MAX);
    app.router.mark_case_read(key.0.tenant.id, ids::ESCALATION.find(&id)?, &person(&key.0), through).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewDeskMessage {
    text: String,
    /// The name in the claim, unless set.
    name: Option<String>,
}

async fn act(app: &App, key: &DeskKey, id: &str, headers: TurnHeaders, action: DeskAction) -> ApiResult<TurnView> {
    let id = ids::ESCALATION.find(id)?;
    unless_refused(app.router.act_on_case(&key.0.tenant, id, person(&key.0), action, headers.idempotency_key).await?)
}

/// Say something to the customer
#[utoipa::path(post, path = "/v1/escalations/{id}/messages", operation_id = "send_escalation_message", security(("key" = ["desk"])), params(("id" = String, Path), ("Idempotency-Key" = Option<String>, Header, description = "A repeat sends nothing.")), request_body = NewDeskMessage, responses((status = 200, body = Reply, description = "Sent.")))]
pub(crate) async fn say(
    State(app): State<App>,
    key: DeskKey,
    Path(id): Path<String>,
    headers: TurnHeaders,
    Body(message): Body<NewDeskMessage>,
) -> ApiResult<Json<Reply>> {
    let action = DeskAction::Say {
        name: message.name.map(|name| checked_name("name", name)).transpose()?,
        text: checked_message(message.text)?,
    };
    Ok(Json(Reply::of(&act(&app, &key, &id, headers, action).await?, false)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Resolution {
    /// What `on_human_complete` tests, in any letter case. The case lists its `decisions`.
    decision: String,
    /// Values for variables that the agent declares.
    #[schema(value_type = Option<Object>)]
    fields: Option<Map<String, Value>>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Resolved {
    turn: i32,
    #[serde(flatten)]
    outcome: EscalationOutcome,
}

/// Resolve an escalation, which runs `on_human_complete`
#[utoipa::path(post, path = "/v1/escalations/{id}/resolve", operation_id = "resolve_escalation", security(("key" = ["desk"])), params(("id" = String, Path), ("Idempotency-Key" = Option<String>, Header, description = "A repeat gets the first answer.")), request_body = Resolution, responses((status = 200, body = Resolved, description = "What followed. An operator or an admin gets every agent's messages.")))]
pub(crate) async fn resolve(
    State(app): State<App>,
    key: DeskKey,
    Path(id): Path<String>,
    headers: TurnHeaders,
    Body(resolution): Body<Resolution>,
) -> ApiResult<Json<Resolved>> {
    let action = DeskAction::Resolve {
        decision: checked_name("decision", resolution.decision)?,
        fields: checked_depth("fields", resolution.fields)?,
    };
    let turn = act(&app, &key, &id, headers, action).await?;
    let case = app.router.case(key.0.tenant.id, ids::ESCALATION.find(&id)?).await?;
    let mut outcome = EscalationOutcome::from(app.router.case_outcome(key.0.tenant.id, &case, turn.turn()).await?);
    if key.0.role.includes(Role::Operator) {
        outcome.messages = crate::wire::message::turn_replies(&turn, false);
    }
    Ok(Json(Resolved { turn: turn.turn(), outcome }))
}

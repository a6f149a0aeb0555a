//! The human desk.

use axum::Json;
use axum::extract::State;
use baton_privacy::show_tokens;
use baton_router::{Case, DeskAction, TurnView};
use chrono::{DateTime, Duration, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::access::DeskKey;
use crate::conversations::shallow;
use crate::events::Message;
use crate::extract::{Body, Path, Query, TurnHeaders, checked_message, checked_name};
use crate::messages::{Reply, taken};
use crate::paging::{List, Paging, list_query};
use crate::problem::Answer;
use crate::{App, ids};

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    Open,
    Claimed,
    Resolved,
}

pub(crate) const STAGES: [&str; 3] = ["open", "claimed", "resolved"];

#[derive(Serialize, ToSchema)]
pub(crate) struct Escalation {
    id: String,
    conversation_id: String,
    #[schema(value_type = Stage)]
    status: String,
    /// The agent that escalated.
    agent: String,
    reason: String,
    /// low, medium, high or critical.
    #[schema(value_type = String)]
    priority: baton_abl::program::Priority,
    tags: Vec<String>,
    /// The outside desk that is told, if there is one.
    connection: Option<String>,
    queue: Option<String>,
    skills: Vec<String>,
    routing_priority: Option<f64>,
    /// The agent's `context_for_human`. Values that the project reveals are plain only when one case is read.
    #[schema(value_type = Object)]
    context: Map<String, Value>,
    #[schema(value_type = Object)]
    metadata: Map<String, Value>,
    #[schema(value_type = Object)]
    user_info: Map<String, Value>,
    claimed_by: Option<String>,
    decision: Option<String>,
    created_at: DateTime<Utc>,
    due_at: DateTime<Utc>,
    resolved_at: Option<DateTime<Utc>>,
}

impl From<Case> for Escalation {
    fn from(Case { row, details }: Case) -> Escalation {
        Escalation {
            id: ids::ESCALATION.write(row.id),
            conversation_id: ids::CONVERSATION.write(row.conversation),
            status: row.status,
            agent: details.agent,
            reason: show_tokens(details.reason.as_stored()).into(),
            priority: details.priority,
            tags: details.tags,
            connection: details.connection,
            queue: details.queue.map(|queue| show_tokens(queue.as_stored()).into()),
            skills: details.skills,
            routing_priority: details.routing_priority,
            context: details.context,
            metadata: details.metadata,
            user_info: details.user_info,
            claimed_by: row.claimed_by,
            decision: row.decision,
            created_at: row.created_at,
            due_at: row.created_at + Duration::hours(24),
            resolved_at: row.resolved_at,
        }
    }
}

list_query! {
    struct Filters {
        #[param(inline)]
        status: Stage,
        conversation_id: String,
    }
}

/// List escalations, oldest first
#[utoipa::path(get, path = "/v1/escalations", operation_id = "list_escalations", security(("key" = ["desk"])), params(Filters), responses((status = 200, body = List<Escalation>, description = "A page.")))]
pub(crate) async fn list(
    State(app): State<App>,
    key: DeskKey,
    Query(query): Query<Filters>,
) -> Answer<Json<List<Escalation>>> {
    let page = query.page(|cursor| ids::ESCALATION.parse(cursor))?;
    let stages = query.status.map_or(&STAGES[..], |stage| &STAGES[stage as usize..=stage as usize]);
    let cases = app
        .router
        .cases(key.0.tenant.id, stages, ids::CONVERSATION.filter(query.conversation_id.as_deref())?, page)
        .await?;
    Ok(List::of_part(cases.map(Escalation::from), &page, |escalation| escalation.id.clone()))
}

/// Read an escalation
#[utoipa::path(get, path = "/v1/escalations/{id}", operation_id = "get_escalation", security(("key" = ["desk"])), params(("id" = String, Path)), responses((status = 200, body = Escalation, description = "The case.")))]
pub(crate) async fn get(State(app): State<App>, key: DeskKey, Path(id): Path<String>) -> Answer<Json<Escalation>> {
    Ok(Json(app.router.case(key.0.tenant.id, ids::ESCALATION.find(&id)?, key.0.may_read_plain()).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Claim {
    /// The person's name, which the customer sees.
    name: String,
}

/// Claim an escalation
#[utoipa::path(post, path = "/v1/escalations/{id}/claim", operation_id = "claim_escalation", security(("key" = ["desk"])), params(("id" = String, Path)), request_body = Claim, responses((status = 200, body = Escalation, description = "Claimed.")))]
pub(crate) async fn claim(
    State(app): State<App>,
    key: DeskKey,
    Path(id): Path<String>,
    Body(claim): Body<Claim>,
) -> Answer<Json<Escalation>> {
    Ok(Json(
        app.router
            .claim_case(
                key.0.tenant.id,
                ids::ESCALATION.find(&id)?,
                Some(&checked_name("name", claim.name)?),
                key.0.may_read_plain(),
            )
            .await?
            .into(),
    ))
}

/// Put an escalation back in the queue
#[utoipa::path(delete, path = "/v1/escalations/{id}/claim", operation_id = "release_escalation", security(("key" = ["desk"])), params(("id" = String, Path)), responses((status = 200, body = Escalation, description = "Open again.")))]
pub(crate) async fn release(State(app): State<App>, key: DeskKey, Path(id): Path<String>) -> Answer<Json<Escalation>> {
    Ok(Json(
        app.router.claim_case(key.0.tenant.id, ids::ESCALATION.find(&id)?, None, key.0.may_read_plain()).await?.into(),
    ))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct DeskMessage {
    /// Pass it as `cursor` to get what comes after.
    number: u32,
    #[serde(flatten)]
    message: Message,
}

/// Read the messages that the escalation lets a person see
#[utoipa::path(get, path = "/v1/escalations/{id}/messages", operation_id = "list_escalation_messages", security(("key" = ["desk"])), params(("id" = String, Path), Paging), responses((status = 200, body = List<DeskMessage>, description = "A page.")))]
pub(crate) async fn transcript(
    State(app): State<App>,
    key: DeskKey,
    Path(id): Path<String>,
    Query(query): Query<Paging>,
) -> Answer<Json<List<DeskMessage>>> {
    let (tenant, page) = (key.0.tenant.id, query.page(|cursor| cursor.parse().ok())?);
    let case = app.router.case(tenant, ids::ESCALATION.find(&id)?, false).await?;
    let shown = app.router.case_messages(tenant, &case, page).await?.map(|(number, message)| DeskMessage {
        number,
        message: Message::of(&message, |text| show_tokens(text.as_stored()).into()),
    });
    Ok(List::of_part(shown, &page, |message| message.number.to_string()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewDeskMessage {
    text: String,
    /// Whoever has claimed the case, unless set.
    name: Option<String>,
}

async fn act(app: &App, key: &DeskKey, id: &str, headers: TurnHeaders, action: DeskAction) -> Answer<TurnView> {
    taken(app.router.act_on_case(&key.0.tenant, ids::ESCALATION.find(id)?, action, headers.idempotency_key).await?)
}

/// Say something to the customer
#[utoipa::path(post, path = "/v1/escalations/{id}/messages", operation_id = "send_escalation_message", security(("key" = ["desk"])), params(("id" = String, Path)), request_body = NewDeskMessage, responses((status = 200, body = Reply, description = "Sent.")))]
pub(crate) async fn say(
    State(app): State<App>,
    key: DeskKey,
    Path(id): Path<String>,
    headers: TurnHeaders,
    Body(message): Body<NewDeskMessage>,
) -> Answer<Json<Reply>> {
    let action = DeskAction::Say {
        name: message.name.map(|name| checked_name("name", name)).transpose()?,
        text: checked_message(message.text)?,
    };
    Ok(Json(Reply::of(&act(&app, &key, &id, headers, action).await?, false)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Resolution {
    /// What `on_human_complete` tests.
    decision: String,
    /// Values for variables that the agent declares.
    #[schema(value_type = Option<Object>)]
    fields: Option<Map<String, Value>>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Resolved {
    #[serde(flatten)]
    reply: Reply,
    /// No `on_human_complete` rule took the decision, so a side effect that waited for it was dropped.
    unmatched: bool,
}

/// Resolve an escalation, which runs `on_human_complete`
#[utoipa::path(post, path = "/v1/escalations/{id}/resolve", operation_id = "resolve_escalation", security(("key" = ["desk"])), params(("id" = String, Path)), request_body = Resolution, responses((status = 200, body = Resolved, description = "What followed.")))]
pub(crate) async fn resolve(
    State(app): State<App>,
    key: DeskKey,
    Path(id): Path<String>,
    headers: TurnHeaders,
    Body(resolution): Body<Resolution>,
) -> Answer<Json<Resolved>> {
    let action = DeskAction::Resolve {
        decision: checked_name("decision", resolution.decision)?,
        fields: shallow("fields", resolution.fields)?,
    };
    let turn = act(&app, &key, &id, headers, action).await?;
    let unmatched = app.router.is_unmatched(key.0.tenant.id, &turn).await?;
    Ok(Json(Resolved { reply: Reply::of(&turn, false), unmatched }))
}

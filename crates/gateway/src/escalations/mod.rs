//! The human desk: reading a case.

pub(crate) mod actions;
pub(crate) mod queue;

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use baton_privacy::show_tokens;
use baton_router::{Case, CaseOutcome, Reader, Reading};
use baton_store::SupportAgent;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use crate::access::DeskKey;
use crate::app::App;
use crate::auth::credentials::{Caller, Identity, Role};
use crate::http::extract::{Path, Query};
use crate::http::ids;
use crate::http::paging::{List, Paging};
use crate::http::problem::ApiResult;
use crate::wire::message::{Message, Status};

const DUE_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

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
    project: String,
    /// The customer, as your backend named them.
    user_id: Option<String>,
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
    /// The agent's `context_for_human`. A list has tokens for all protected values.
    #[schema(value_type = Object)]
    context: Map<String, Value>,
    #[schema(value_type = Object)]
    metadata: Map<String, Value>,
    #[schema(value_type = Object)]
    user_info: Map<String, Value>,
    /// The name that the customer sees.
    claimed_by: Option<String>,
    /// The credential that has claimed it.
    holder: Option<Identity>,
    /// How many of the customer's messages are not marked as read, up to 100.
    unread: i32,
    /// The decisions that the agent tests for. Any other can be given too.
    decisions: Vec<String>,
    decision: Option<String>,
    /// Null if the customer withdrew it.
    resolved_by: Option<Identity>,
    created_at: DateTime<Utc>,
    due_at: DateTime<Utc>,
    resolved_at: Option<DateTime<Utc>>,
}

impl Escalation {
    pub(crate) fn of(Case { row, details }: &Case, reading: &Reading) -> Escalation {
        let identity = |person: &SupportAgent| Identity { id: person.id.clone(), name: person.name.clone() };
        Escalation {
            id: ids::ESCALATION.write(row.id),
            conversation_id: ids::CONVERSATION.write(row.conversation),
            project: row.project.clone(),
            user_id: row.user_id.clone(),
            status: row.status.clone(),
            agent: details.agent.clone(),
            reason: reading.text(details.reason.as_stored()),
            priority: details.priority,
            tags: details.tags.clone(),
            connection: details.connection.clone(),
            queue: details.queue.as_ref().map(|queue| show_tokens(queue.as_stored()).into()),
            skills: details.skills.clone(),
            routing_priority: details.routing_priority,
            context: reading.context(&details.context),
            metadata: reading.values(&details.metadata),
            user_info: reading.values(&details.user_info),
            claimed_by: row.claim.as_ref().map(|claim| claim.name.clone()),
            holder: row.claim.as_ref().and_then(|claim| claim.holder.as_ref()).map(identity),
            unread: row.unread,
            decisions: details.decisions.clone(),
            decision: row.decision.clone(),
            resolved_by: row.resolved_by.as_ref().map(identity),
            created_at: row.created_at,
            due_at: row.created_at + DUE_AFTER,
            resolved_at: row.resolved_at,
        }
    }
}

fn person(caller: &Caller) -> SupportAgent {
    SupportAgent { id: caller.identity.id.clone(), name: caller.identity.name.clone() }
}

fn reader(caller: &Caller) -> Reader {
    Reader { person: person(caller), is_backend: caller.role.includes(Role::Operator) && !caller.is_console() }
}

/// The case, with whatever the caller may read in plain form.
async fn shown(app: &App, caller: &Caller, case: &Case) -> ApiResult<Escalation> {
    Ok(app.router.read_case(caller.tenant.id, case, &reader(caller), |reading| Escalation::of(case, reading)).await?)
}

/// What followed a decision.
#[derive(Serialize, ToSchema)]
pub(crate) struct EscalationOutcome {
    /// The agent that had the conversation next.
    agent: String,
    status: Status,
    /// What the escalating agent told the customer, unless it keeps its messages from the desk.
    messages: Vec<Message>,
    tool_calls: Vec<OutcomeCall>,
    /// No `on_human_complete` rule took the decision, so a side effect that waited for it was dropped.
    unmatched: bool,
}

#[derive(Serialize, ToSchema)]
struct OutcomeCall {
    tool: String,
    success: bool,
}

impl From<CaseOutcome> for EscalationOutcome {
    fn from(outcome: CaseOutcome) -> EscalationOutcome {
        let with_tokens =
            |message: &baton_engine::Message| Message::of(message, |text| show_tokens(text.as_stored()).into());
        EscalationOutcome {
            agent: outcome.agent,
            status: outcome.status.into(),
            messages: outcome.messages.iter().map(with_tokens).collect(),
            tool_calls: outcome.calls.into_iter().map(|(tool, success)| OutcomeCall { tool, success }).collect(),
            unmatched: outcome.is_unmatched,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct WholeEscalation {
    #[serde(flatten)]
    escalation: Escalation,
    /// The kinds of protected value that its holder reads in plain form, of `name`, `email`, `phone` and `address`.
    readable_kinds: Vec<String>,
    /// Null until it is resolved.
    outcome: Option<EscalationOutcome>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct ReadOptions {
    /// `false` gives only tokens, and so adds nothing to the audit log. Use it to poll.
    reveal: Option<bool>,
}

/// Read an escalation
///
/// Its holder reads names, contact details, addresses and the fields in `reveal` in plain form. An operator's or an
/// admin's API key reads those fields with no claim. Each such reading is audited.
#[utoipa::path(get, path = "/v1/escalations/{id}", operation_id = "get_escalation", security(("key" = ["desk"])), params(("id" = String, Path), ReadOptions), responses((status = 200, body = WholeEscalation, description = "The case.")))]
pub(crate) async fn get(
    State(app): State<App>,
    key: DeskKey,
    Path(id): Path<String>,
    Query(options): Query<ReadOptions>,
) -> ApiResult<Json<WholeEscalation>> {
    let tenant = key.0.tenant.id;
    let case = app.router.case(tenant, ids::ESCALATION.find(&id)?).await?;
    let readable_kinds = app.router.readable_in_case(tenant, &case).await?.kinds;
    let outcome = match case.row.end_turn {
        Some(turn) => Some(app.router.case_outcome(tenant, &case, turn).await?.into()),
        None => None,
    };
    let escalation = match options.reveal {
        Some(false) => Escalation::of(&case, &Reading::default()),
        _ => shown(&app, &key.0, &case).await?,
    };
    Ok(Json(WholeEscalation { escalation, readable_kinds, outcome }))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct DeskMessage {
    /// Pass it as `cursor` to get what comes after.
    number: u32,
    #[serde(flatten)]
    message: Message,
}

/// Read the messages that the escalation lets a person see
///
/// Its holder reads names, contact details and addresses in plain form, and each page that has any is audited.
#[utoipa::path(get, path = "/v1/escalations/{id}/messages", operation_id = "list_escalation_messages", security(("key" = ["desk"])), params(("id" = String, Path), Paging), responses((status = 200, body = List<DeskMessage>, description = "A page.")))]
pub(crate) async fn transcript(
    State(app): State<App>,
    key: DeskKey,
    Path(id): Path<String>,
    Query(query): Query<Paging>,
) -> ApiResult<Json<List<DeskMessage>>> {
    let (tenant, page) = (key.0.tenant.id, query.page(|cursor| cursor.parse().ok())?);
    let case = app.router.case(tenant, ids::ESCALATION.find(&id)?).await?;
    let messages = app.router.case_messages(tenant, &case, page).await?;
    let Json(List { data, next_cursor }) = List::of_part(messages, &page, |(number, _)| number.to_string());
    // Most polls find nothing new, and need no vault.
    if data.is_empty() {
        return Ok(Json(List { data: Vec::new(), next_cursor }));
    }
    let show = |reading: &Reading| {
        let of = |(number, message): &(u32, baton_engine::Message)| DeskMessage {
            number: *number,
            message: Message::of(message, |text| reading.text(text.as_stored())),
        };
        data.iter().map(of).collect::<Vec<_>>()
    };
    let data = app.router.read_case(tenant, &case, &reader(&key.0), show).await?;
    Ok(Json(List { data, next_cursor }))
}

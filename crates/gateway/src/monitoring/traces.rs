//! The traces query.

use axum::Json;
use axum::extract::State;
use baton_router::{TraceCursor, TraceRecord};
use baton_store::TraceFilter;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::access::OperatorKey;
use crate::app::App;
use crate::http::extract::Query;
use crate::http::ids;
use crate::http::paging::{List, list_query};
use crate::http::problem::{ApiResult, Problem};
use crate::http::validate::checked_time;

const MOST_ALTERNATIVES: usize = 10;

#[derive(Serialize, ToSchema)]
pub(crate) struct TraceEvent {
    conversation_id: String,
    /// Counts the conversation's trace events from 1.
    seq: i32,
    turn: i32,
    /// When its turn committed.
    at: DateTime<Utc>,
    #[serde(rename = "type")]
    kind: String,
    agent: String,
    /// The OpenTelemetry trace of its turn.
    trace_id: String,
    /// Protected values appear as tokens.
    #[schema(value_type = Object)]
    data: Value,
    /// Pass it as `cursor` to get what comes after. Following live traffic this way skips nothing.
    cursor: String,
}

impl From<TraceRecord> for TraceEvent {
    fn from(
        TraceRecord { cursor: TraceCursor { position, turn, seq }, conversation, at, trace_id, event }: TraceRecord,
    ) -> TraceEvent {
        let (conversation_id, cursor) = (ids::CONVERSATION.write(conversation), format!("{position}.{turn}.{seq}"));
        TraceEvent {
            conversation_id,
            seq,
            turn,
            at,
            kind: event.kind.to_string(),
            agent: event.agent,
            trace_id: trace_id.simple().to_string(),
            data: event.data,
            cursor,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct TracePage {
    #[serde(flatten)]
    page: List<TraceEvent>,
    /// Newer events may be waiting behind an open transaction in the database. Ask again from the last `cursor`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    held_back: bool,
    /// The event at `cursor` was lost in a restore or a failover, and so may others that you have read. The page goes
    /// on with the first event since, and skips none.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    rewound: bool,
}

fn cursor(text: &str) -> Option<TraceCursor> {
    let mut parts = text.splitn(3, '.');
    Some(TraceCursor {
        position: parts.next()?.parse().ok()?,
        turn: parts.next()?.parse().ok()?,
        seq: parts.next()?.parse().ok()?,
    })
}

list_query! {
    struct Filters {
        conversation_id: String,
        user_id: String,
        project: String,
        version: i32,
        /// One type, or several with commas.
        #[serde(rename = "type")]
        kind: String,
        agent: String,
        /// The target of a crossing.
        to: String,
        /// Such as success, rejected, blocked, error or timeout, or several with commas.
        outcome: String,
        trace_id: String,
        /// From this time on.
        since: DateTime<Utc>,
        /// Before this time.
        until: DateTime<Utc>,
    }
}

/// Query trace events, oldest first
#[utoipa::path(get, path = "/v1/traces", operation_id = "list_traces", security(("key" = ["operator"])), params(Filters), responses((status = 200, body = TracePage, description = "A page.")))]
pub(crate) async fn list(
    State(app): State<App>,
    key: OperatorKey,
    Query(query): Query<Filters>,
) -> ApiResult<Json<TracePage>> {
    let page = query.page(cursor)?;
    let trace_id = query.trace_id.map(|id| {
        Uuid::try_parse(&id).map_err(|_| Problem::bad_request("invalid_query", "`trace_id` is 32 hexadecimal digits"))
    });
    let Filters { user_id, project, version, kind, agent, to: target, outcome, since, until, .. } = query;
    if [&kind, &outcome].into_iter().flatten().any(|list| list.split(',').count() > MOST_ALTERNATIVES) {
        let why = format!("`type` and `outcome` take at most {MOST_ALTERNATIVES} values each");
        return Err(Problem::bad_request("invalid_query", why));
    }
    let conversation = ids::CONVERSATION.filter(query.conversation_id.as_deref())?;
    let filter = TraceFilter {
        conversation,
        user_id,
        project,
        version,
        kind,
        agent,
        target,
        outcome,
        trace_id: trace_id.transpose()?,
        since: checked_time(since)?,
        until: checked_time(until)?,
    };
    let (records, notices) = app.router.traces(key.0.tenant.id, &filter, page).await?;
    let Json(page) = List::of_part(records.map(TraceEvent::from), &page, |event| event.cursor.clone());
    Ok(Json(TracePage { held_back: notices.held_back && page.next_cursor.is_none(), rewound: notices.rewound, page }))
}

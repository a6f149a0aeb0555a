//! The turns behind the usage figures.

use axum::Json;
use axum::extract::State;
use baton_router::{ListedTurn, TurnMark};
use baton_store::TraceFilter;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::OperatorKey;
use crate::app::App;
use crate::http::extract::Query;
use crate::http::ids;
use crate::http::paging::{List, list_query};
use crate::http::problem::ApiResult;
use crate::http::validate::checked_time;
use crate::monitoring::traces::TraceEvent;

#[derive(Serialize, ToSchema)]
pub(crate) struct TurnSummary {
    conversation_id: String,
    turn: i32,
    at: DateTime<Utc>,
    /// The first 200 characters of the customer's message. Protected values appear as tokens.
    message: Option<String>,
    /// The same of the last reply.
    reply: Option<String>,
    /// The first five events that tell of a failure.
    failures: Vec<TraceEvent>,
    /// Pass it as `cursor` to get what comes after.
    cursor: String,
}

impl From<ListedTurn> for TurnSummary {
    fn from(ListedTurn { position, conversation, turn, at, message, reply, failures }: ListedTurn) -> TurnSummary {
        TurnSummary {
            conversation_id: ids::CONVERSATION.write(conversation),
            turn,
            at,
            message,
            reply,
            failures: failures.into_iter().map(TraceEvent::from).collect(),
            cursor: format!("{position}.{turn}"),
        }
    }
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Error,
    NotUnderstood,
}

list_query! {
    struct Filters {
        /// The turns that usage counts as `errors`, or as `not_understood`. Without it, every turn but a conversation's start.
        #[param(inline)]
        outcome: Outcome,
        project: String,
        version: i32,
        user_id: String,
        /// From this time on.
        since: DateTime<Utc>,
        /// Before this time.
        until: DateTime<Utc>,
    }
}

/// List turns across conversations, oldest first
#[utoipa::path(get, path = "/v1/turns", operation_id = "list_turns", security(("key" = ["operator"])), params(Filters), responses((status = 200, body = List<TurnSummary>, description = "A page.")))]
pub(crate) async fn list(
    State(app): State<App>,
    key: OperatorKey,
    Query(query): Query<Filters>,
) -> ApiResult<Json<List<TurnSummary>>> {
    let page = query.page(|cursor| {
        let (position, turn) = cursor.split_once('.')?;
        Some((position.parse::<i64>().ok()?, turn.parse::<i32>().ok()?))
    })?;
    let mark = match query.outcome {
        None => TurnMark::Taken,
        Some(Outcome::Error) => TurnMark::Error,
        Some(Outcome::NotUnderstood) => TurnMark::NotUnderstood,
    };
    let filter = TraceFilter {
        project: query.project,
        version: query.version,
        user_id: query.user_id,
        since: checked_time(query.since)?,
        until: checked_time(query.until)?,
        ..TraceFilter::default()
    };
    let turns = app.router.marked_turns(key.0.tenant.id, mark, filter, page).await?;
    Ok(List::of_part(turns.map(TurnSummary::from), &page, |turn| turn.cursor.clone()))
}

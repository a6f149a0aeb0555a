//! The queue: cases in order, and how many there are.

use axum::Json;
use axum::extract::State;
use baton_router::Reading;
use baton_store::{QueueCounts, QueueFilter, QueuePlace};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DUE_AFTER, Escalation, STAGES, Stage};
use crate::access::DeskKey;
use crate::app::App;
use crate::http::extract::Query;
use crate::http::ids;
use crate::http::paging::{List, list_query};
use crate::http::problem::ApiResult;

#[derive(Clone, Copy, Deserialize, PartialEq, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Sort {
    Created,
    Priority,
}

list_query! {
    struct Filters {
        #[param(inline)]
        status: Stage,
        conversation_id: String,
        project: String,
        /// Only the cases that you hold, or with `false` only the others.
        mine: bool,
        /// `priority` puts the most urgent first, and of those the one that is due first.
        #[param(inline)]
        sort: Sort,
    }
}

/// The case's id, after its urgency if the list is sorted by that.
fn write_cursor(place: QueuePlace, urgent_first: bool) -> String {
    let id = ids::ESCALATION.write(place.id);
    if urgent_first { format!("{}.{id}", place.urgency) } else { id }
}

fn read_cursor(cursor: &str, urgent_first: bool) -> Option<QueuePlace> {
    let (urgency, id) = if urgent_first { cursor.split_once('.')? } else { ("0", cursor) };
    Some(QueuePlace { urgency: urgency.parse().ok()?, id: ids::ESCALATION.parse(id)? })
}

/// List escalations
///
/// The oldest comes first, unless `sort` is given. A list has tokens for all protected values.
#[utoipa::path(get, path = "/v1/escalations", operation_id = "list_escalations", security(("key" = ["desk"])), params(Filters), responses((status = 200, body = List<Escalation>, description = "A page.")))]
pub(crate) async fn list(
    State(app): State<App>,
    key: DeskKey,
    Query(query): Query<Filters>,
) -> ApiResult<Json<List<Escalation>>> {
    let urgent_first = query.sort == Some(Sort::Priority);
    let page = query.page(|cursor| read_cursor(cursor, urgent_first))?;
    let filter = QueueFilter {
        statuses: query.status.map_or(&STAGES[..], |stage| &STAGES[stage as usize..=stage as usize]),
        conversation: ids::CONVERSATION.filter(query.conversation_id.as_deref())?,
        project: query.project.as_deref(),
        holder: query.mine.map(|is_mine| (key.0.identity.id.as_str(), is_mine)),
        urgent_first,
    };
    let cases = app.router.cases(key.0.tenant.id, filter, page).await?;
    let Json(List { data, next_cursor }) =
        List::of_part(cases, &page, |case| write_cursor(case.row.place, urgent_first));
    Ok(Json(List { data: data.iter().map(|case| Escalation::of(case, &Reading::default())).collect(), next_cursor }))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Queue {
    /// Each project that has unresolved cases.
    projects: Vec<ProjectQueue>,
    /// Changes when an unresolved case does, so the lists need be read again only then.
    revision: String,
}

#[derive(Serialize, ToSchema)]
struct ProjectQueue {
    project: String,
    open: i64,
    claimed: i64,
    /// Of those claimed, the ones that you hold.
    mine: i64,
    overdue: i64,
}

/// Count the unresolved escalations
#[utoipa::path(get, path = "/v1/escalations/counts", security(("key" = ["desk"])), responses((status = 200, body = Queue, description = "The counts.")))]
pub(crate) async fn count_escalations(State(app): State<App>, key: DeskKey) -> ApiResult<Json<Queue>> {
    let counts = app.router.store().tenant(key.0.tenant.id).queue_counts(&key.0.identity.id, DUE_AFTER).await?;
    let revision = format!("{:x}", counts.iter().map(|(_, counts)| counts.digest + counts.overdue).sum::<i64>());
    let of_project = |(project, counts): (String, QueueCounts)| {
        let QueueCounts { open, claimed, mine, overdue, .. } = counts;
        ProjectQueue { project, open, claimed, mine, overdue }
    };
    Ok(Json(Queue { projects: counts.into_iter().map(of_project).collect(), revision }))
}

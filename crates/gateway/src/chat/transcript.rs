//! Reading what was said.

use axum::Json;
use axum::extract::State;
use baton_router::{EventCursor, Router};
use baton_store::{Page, Part, TenantId};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::access::Participant;
use crate::app::App;
use crate::http::extract::Query;
use crate::http::paging::{List, Paging};
use crate::http::problem::ApiResult;
use crate::wire::message::Message;

#[derive(Serialize, ToSchema)]
pub(crate) struct TranscriptItem {
    pub seq: i32,
    pub turn: i32,
    at: DateTime<Utc>,
    #[serde(skip)]
    cursor: EventCursor,
    #[serde(flatten)]
    message: Message,
}

/// Read the transcript
///
/// A `chat` key or a token reads the user's own values. Operators and admins read tokens.
#[utoipa::path(get, path = "/v1/conversations/{id}/messages", security(("key" = ["chat"]), ("token" = [])), params(("id" = String, Path), Paging), responses((status = 200, body = List<TranscriptItem>, description = "A page.")))]
pub(crate) async fn list_messages(
    State(app): State<App>,
    Participant { caller, conversation }: Participant,
    Query(query): Query<Paging>,
) -> ApiResult<Json<List<TranscriptItem>>> {
    let page = query.page(|cursor| {
        let (turn, event) = cursor.split_once('.')?;
        Some((turn.parse::<i32>().ok()?, EventCursor::parse(event)?))
    })?;
    app.router.conversation(caller.tenant.id, conversation).await?;
    if let Some((_, cursor)) = page.after {
        app.router.check_cursor(caller.tenant.id, conversation, cursor).await?;
    }
    let page = Page {
        after: page.after.map(|(turn, cursor)| (turn, cursor.seq)),
        limit: page.limit,
        descending: page.descending,
    };
    let items = read_transcript(&app.router, caller.tenant.id, conversation, &page, caller.is_user()).await?;
    Ok(List::of_part(items, &page, |item| format!("{}.{}", item.turn, item.cursor)))
}

/// At least a page of messages, if there are that many and they fit one read.
pub(crate) async fn read_transcript(
    router: &Router,
    tenant: TenantId,
    conversation: Uuid,
    page: &Page<(i32, i32)>,
    for_user: bool,
) -> ApiResult<Part<TranscriptItem>> {
    // The cursor's own turn may hold more messages.
    let mut turns = Page {
        after: page.after.map(|(turn, _)| turn.saturating_add(if page.descending { 1 } else { -1 })),
        limit: page.limit,
        descending: page.descending,
    };
    let mut items = Vec::new();
    while items.len() < page.limit {
        let read = router.turns(tenant, conversation, turns).await?;
        for turn in &read.items {
            let follows = |seq: &i32| {
                page.after.is_none_or(|(_, after)| if page.descending { *seq < after } else { *seq > after })
            };
            let messages =
                turn.events().filter(|(seq, _)| follows(seq)).filter_map(|(seq, event)| Some((seq, event.message()?)));
            let first = items.len();
            let shown = |message| Message::of(message, |text| turn.show(text, for_user).into_owned());
            items.extend(messages.map(|(seq, message)| TranscriptItem {
                seq,
                turn: turn.turn(),
                at: turn.at(),
                cursor: turn.cursor(seq),
                message: shown(message),
            }));
            if page.descending {
                items[first..].reverse();
            }
        }
        if read.is_cut && !items.is_empty() {
            return Ok(Part { items, is_cut: true });
        }
        let Some(last) = read.items.last().filter(|_| read.is_cut || read.items.len() == turns.limit) else { break };
        turns.after = Some(last.turn());
    }
    Ok(Part { items, is_cut: false })
}

//! Listing and searching conversations.

use axum::Json;
use axum::extract::State;
use baton_router::{ConversationPreview, SearchQuery};
use baton_store::{ConversationFilter, Page, TenantId};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::access::ChatKey;
use crate::app::App;
use crate::chat::conversations::Conversation;
use crate::http::extract::Query;
use crate::http::ids;
use crate::http::paging::{List, list_query};
use crate::http::problem::{ApiResult, Problem};
use crate::http::validate::checked_time;
use crate::wire::message::Status;

const QUERY_CHARS: usize = 200;

#[derive(Serialize, ToSchema)]
pub(crate) struct ListedConversation {
    #[serde(flatten)]
    conversation: Conversation,
    /// Up to 200 characters of the message that `q` found, or else of the first after the greeting. Protected values
    /// appear as tokens.
    preview: Option<String>,
}

impl From<ConversationPreview> for ListedConversation {
    fn from(ConversationPreview { conversation, preview }: ConversationPreview) -> ListedConversation {
        ListedConversation { conversation: conversation.into(), preview }
    }
}

list_query! {
    struct Filters {
        /// Words that must all be in one message or in the replies to it, or a conversation's id, or the last eight
        /// characters of one. Results are in the order of the messages found. A page may be short, or even empty,
        /// without being the last.
        #[param(max_length = 200)]
        q: String,
        project: String,
        user_id: String,
        version: i32,
        #[param(inline)]
        status: Status,
        /// Started from this time on.
        since: DateTime<Utc>,
        /// Started before this time.
        until: DateTime<Utc>,
    }
}

/// The end of an id as the console shows it, `conv_…1a2b3c4d`, with or without its start.
fn short_id(text: &str) -> Option<[u8; 4]> {
    let digits = text.trim_start_matches("conv_").trim_start_matches(['…', '.']);
    let is_short_id = digits.len() == 8 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    u32::from_str_radix(digits, 16).ok().filter(|_| is_short_id).map(u32::to_be_bytes)
}

/// The conversations that `text` is the id or the short id of.
async fn named_by(app: &App, tenant: TenantId, text: &str) -> ApiResult<Vec<Uuid>> {
    Ok(match short_id(text) {
        Some(stream_end) => app.router.store().tenant(tenant).conversations_ending(stream_end).await?,
        None => ids::CONVERSATION.parse(text).into_iter().collect(),
    })
}

async fn search(
    app: &App,
    tenant: TenantId,
    filter: &ConversationFilter,
    text: &str,
    page: Page<i64>,
) -> ApiResult<List<ListedConversation>> {
    if text.chars().count() > QUERY_CHARS {
        return Err(Problem::bad_request("invalid_query", format!("a search has at most {QUERY_CHARS} characters")));
    }
    let query = SearchQuery::parse(text)
        .ok_or_else(|| Problem::bad_request("invalid_query", "a search needs a word or a number"))?;
    // Eight digits that are no conversation's may be an order's number.
    let named = app.router.conversations_among(tenant, filter, &named_by(app, tenant, text).await?).await?;
    let (found, next) = if named.is_empty() {
        // A search knows by itself whether another page follows, so it needs no extra item.
        let page = app.router.search(tenant, filter, &query, Page { limit: page.limit - 1, ..page }).await?;
        (page.found, page.next)
    } else {
        (app.router.with_previews(tenant, named).await?, None)
    };
    let data = found.into_iter().map(ListedConversation::from).collect();
    Ok(List { data, next_cursor: next.map(|position| position.to_string()) })
}

/// List or search conversations, oldest first
#[utoipa::path(get, path = "/v1/conversations", operation_id = "list_conversations", security(("key" = ["chat"])), params(Filters), responses((status = 200, body = List<ListedConversation>, description = "A page.")))]
pub(crate) async fn list(
    State(app): State<App>,
    key: ChatKey,
    Query(query): Query<Filters>,
) -> ApiResult<Json<List<ListedConversation>>> {
    let tenant = key.0.tenant.id;
    let status_name = |status: &Status| baton_engine::Status::ALL[*status as usize].name().into();
    let filter = ConversationFilter {
        project: query.project.clone(),
        version: query.version,
        user_id: query.user_id.clone(),
        statuses: query.status.iter().map(status_name).collect(),
        since: checked_time(query.since)?,
        until: checked_time(query.until)?,
    };
    if let Some(text) = query.q.as_deref().map(str::trim).filter(|text| !text.is_empty()) {
        let page = query.page(|cursor| cursor.parse().ok())?;
        return Ok(Json(search(&app, tenant, &filter, text, page).await?));
    }
    let page = query.page(|cursor| ids::CONVERSATION.parse(cursor))?;
    let found = app.router.with_previews(tenant, app.router.conversations(tenant, filter, page).await?).await?;
    Ok(List::of(found.into_iter().map(ListedConversation::from), &page, |listed| listed.conversation.id.clone()))
}

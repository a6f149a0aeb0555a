//! Exporting what is held about an end user. It has no bound, so it is written a page at a time.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use baton_router::{Account, Router};
use baton_store::{ConversationFilter, Page, Part, TraceFilter};
use futures::SinkExt;
use futures::channel::mpsc;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::access::AdminKey;
use crate::app::App;
use crate::chat::conversations::Conversation;
use crate::chat::transcript::{TranscriptItem, read_transcript};
use crate::escalations::{Escalation, STAGES};
use crate::http::extract::Path;
use crate::http::problem::{ApiResult, Problem};
use crate::http::validate::checked_name;
use crate::monitoring::traces::TraceEvent;

const PAGE_ITEMS: usize = 1_000;

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the stream")]
pub(crate) struct Export {
    user_id: String,
    memory: Vec<Remembered>,
    conversations: Vec<ExportedConversation>,
}

#[derive(Serialize, ToSchema)]
struct Remembered {
    project: String,
    path: String,
    value: Value,
}

#[derive(Serialize, ToSchema)]
struct ExportedConversation {
    #[serde(flatten)]
    conversation: Conversation,
    /// Your name for its thread, if it has one.
    thread: Option<String>,
    messages: Vec<TranscriptItem>,
    /// What its agents hold, and what your backend said about it.
    #[schema(value_type = Object)]
    values: Value,
    escalations: Vec<Escalation>,
    traces: Vec<TraceEvent>,
}

/// Export an end user's data
///
/// Messages, values and memory are as the user would read them: their own values, with cards and sensitive fields masked.
#[utoipa::path(get, path = "/v1/users/{user_id}/export", security(("key" = ["admin"])), params(("user_id" = String, Path)), responses((status = 200, body = Export, description = "Sent as it is read. A failure cuts the connection.")))]
pub(crate) async fn export_user(
    State(app): State<App>,
    key: AdminKey,
    Path(user_id): Path<String>,
) -> ApiResult<Response> {
    key.0.refuse_console()?;
    let (tenant, user_id) = (key.0.tenant.id, checked_name("user_id", user_id)?);
    let memory = app.router.memory_of(tenant, &user_id).await?.into_iter();
    let memory: Vec<_> =
        memory.map(|(place, value)| Remembered { project: place.project, path: place.path, value }).collect();
    app.router.store().tenant(tenant).note_export(key.0.actor(), &user_id).await?;

    let (out, body) = mpsc::channel(0);
    let mut writer = Writer { router: app.router.clone(), account: key.0.tenant.clone(), out };
    let write = async move {
        if let Err(problem) = writer.user(user_id, memory).await {
            _ = writer.out.send(Err(problem.detail)).await;
        }
    };
    tokio::spawn(tracing::Instrument::in_current_span(write));
    Ok(([(CONTENT_TYPE, "application/json")], Body::from_stream(body)).into_response())
}

struct Writer {
    router: Arc<Router>,
    account: Arc<Account>,
    out: mpsc::Sender<Result<String, String>>,
}

impl Writer {
    async fn write(&mut self, text: impl Into<String>) -> ApiResult<()> {
        self.out.send(Ok(text.into())).await.map_err(|_| Problem::not_found("client"))
    }

    /// An object's fields, left open for more.
    async fn open(&mut self, object: Value) -> ApiResult<()> {
        let mut text = object.to_string();
        text.pop();
        self.write(text).await
    }

    async fn user(&mut self, user_id: String, memory: Vec<Remembered>) -> ApiResult<()> {
        self.open(json!({"user_id": user_id, "memory": memory})).await?;
        self.write(r#","conversations":["#).await?;
        let filter = ConversationFilter { user_id: Some(user_id), ..ConversationFilter::default() };
        let mut next = Page { after: None, limit: 1, descending: false };
        while let Some(found) = self.router.conversations(self.account.id, filter.clone(), next).await?.pop() {
            if next.after.replace(found.row.id).is_some() {
                self.write(",").await?;
            }
            self.conversation(found).await?;
        }
        self.write("]}").await
    }

    async fn conversation(&mut self, conversation: baton_router::Conversation) -> ApiResult<()> {
        let (router, tenant, id) = (&self.router.clone(), self.account.id, conversation.row.id);
        let mut head = json!(Conversation::from(conversation));
        head["thread"] = json!(router.thread_of(tenant, id).await?);
        head["values"] = self.account.quota.run(router.values(tenant, id)).await?;
        self.open(head).await?;

        self.list("messages", |page| async move {
            Ok(read_transcript(router, tenant, id, &page, true).await?.map(|item| ((item.turn, item.seq), item)))
        })
        .await?;
        self.list("escalations", |page| async move {
            let filter = baton_store::QueueFilter { statuses: &STAGES, conversation: Some(id), ..Default::default() };
            let cases = router.cases(tenant, filter, page).await?;
            Ok(cases.map(|case| (case.row.place, Escalation::of(&case, &baton_router::Reading::default()))))
        })
        .await?;
        let filter = &TraceFilter { conversation: Some(id), ..TraceFilter::default() };
        self.list("traces", |page| async move {
            Ok(router.traces(tenant, filter, page).await?.0.map(|record| (record.cursor, TraceEvent::from(record))))
        })
        .await?;
        self.write("}").await
    }

    /// A field that holds every item. `read` gives each with its cursor.
    async fn list<C: Copy, T: Serialize, F>(&mut self, name: &str, read: impl Fn(Page<C>) -> F) -> ApiResult<()>
    where
        F: Future<Output = ApiResult<Part<(C, T)>>>,
    {
        self.write(format!(r#","{name}":["#)).await?;
        let mut page = Page { after: None, limit: PAGE_ITEMS, descending: false };
        loop {
            let Part { items, is_cut } = self.account.quota.run(read(page)).await?;
            let (has_more, mut text) = (is_cut || items.len() >= PAGE_ITEMS, String::new());
            for (cursor, item) in items {
                text.extend(page.after.replace(cursor).map(|_| ','));
                text += &serde_json::to_string(&item).unwrap_or_default();
            }
            if !has_more {
                return self.write(text + "]").await;
            }
            self.write(text).await?;
        }
    }
}

//! What a conversation's models were told, and what they answered.

use axum::Json;
use axum::extract::State;
use baton_router::RecordedCall;
use baton_store::Part;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::access::OperatorKey;
use crate::app::App;
use crate::http::extract::{Path, Query};
use crate::http::ids::CONVERSATION;
use crate::http::paging::{List, list_query};
use crate::http::problem::ApiResult;

list_query! {
    struct ModelCallFilters {
        turn: i32,
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ModelCall {
    /// Its place among the conversation's model calls, from 0.
    number: usize,
    turn: i32,
    agent: String,
    /// `system`, `messages`, `tools` and the settings, in one form for all providers. Null when it cannot be made again.
    #[schema(value_type = Option<Object>)]
    request: Option<Value>,
    /// Whether `request` has the hash of the one that was sent. An upgrade of Baton can change its wording.
    exact: bool,
    /// `text` and `calls`, or an `error`. Null once a `transient` value has been erased, with the recording.
    #[schema(value_type = Option<Object>)]
    reply: Option<Value>,
    /// The data of its `llm_call` trace event, with the model, the tokens and the time. Null in a turn that failed.
    #[schema(value_type = Option<Object>)]
    trace: Option<Value>,
}

/// Read a conversation's model calls
///
/// Protected values are tokens. The first 1,000 turns are covered.
#[utoipa::path(get, path = "/v1/conversations/{id}/model-calls", security(("key" = ["operator"])), params(("id" = String, Path), ModelCallFilters), responses((status = 200, body = List<ModelCall>, description = "A page.")))]
pub(crate) async fn list_model_calls(
    State(app): State<App>,
    key: OperatorKey,
    Path(id): Path<String>,
    Query(query): Query<ModelCallFilters>,
) -> ApiResult<Json<List<ModelCall>>> {
    let page = query.page(|cursor| cursor.parse().ok())?;
    let Part { items, is_cut } =
        app.router.model_calls(&key.0.tenant, CONVERSATION.find(&id)?, query.turn, page).await?;
    let items = items.into_iter().map(|RecordedCall { number, turn, agent, request, is_exact, reply, trace }| {
        ModelCall { number, turn, agent, request, exact: is_exact, reply, trace }
    });
    Ok(List::of_part(Part { items: items.collect(), is_cut }, &page, |call| call.number.to_string()))
}

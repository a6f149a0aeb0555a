//! Each project as an A2A 1.0 agent, over JSON-RPC. A task is a conversation.

pub(crate) mod card;
mod errors;
mod incoming;
mod send;
mod tasks;

use ::a2a::{A2AError, JsonRpcId, JsonRpcRequest, JsonRpcResponse, StreamResponse, methods};
use axum::Json;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response, sse};
use futures::StreamExt;
use futures::stream::BoxStream;
use serde_json::{Map, Value, json};

use self::errors::{Failure, Outcome};
use crate::access::body::Body;
use crate::http::header::header;
use crate::http::problem::ApiResult;
use crate::protocols::dialogue::{Dialogue, read_object};
use crate::wire::sse::event_stream;

enum Reply {
    Whole(Value),
    Events(BoxStream<'static, Outcome<StreamResponse>>),
}

/// Call the project as an A2A agent
///
/// A2A 1.0 over JSON-RPC: `SendMessage`, `SendStreamingMessage`, `GetTask`, `SubscribeToTask` and `CancelTask`.
#[utoipa::path(
    post, path = "/v1/projects/{project}/a2a", tag = "protocols", security(("key" = ["chat"])), params(("project" = String, Path)), request_body = Object,
    responses((status = 200, description = "A JSON-RPC response, or a stream of them.", content((Object = "application/json"), (crate::wire::sse::ServerSentEvent = "text/event-stream"))))
)]
pub(crate) async fn call_a2a(
    dialogue: Dialogue,
    headers: HeaderMap,
    body: ApiResult<Body<Map<String, Value>>>,
) -> ApiResult<Response> {
    let (id, reply) = match read_request(body) {
        Ok(request) => (request.id.clone(), Box::pin(dispatch(dialogue, &headers, request)).await),
        Err(failure) => (JsonRpcId::Null, Err(failure)),
    };
    Ok(match reply {
        Ok(Reply::Whole(result)) => Json(JsonRpcResponse::success(id, result)).into_response(),
        Ok(Reply::Events(events)) => event_stream(events.map(move |event| {
            let response = match event {
                Ok(event) => JsonRpcResponse::success(id.clone(), json!(event)),
                Err(failure) => JsonRpcResponse::error(id.clone(), failure.into_rpc()),
            };
            sse::Event::default().data(json!(response).to_string())
        })),
        Err(Failure::Http(problem)) => return Err(problem),
        Err(failure) => Json(JsonRpcResponse::error(id, failure.into_rpc())).into_response(),
    })
}

fn read_request(body: ApiResult<Body<Map<String, Value>>>) -> Outcome<JsonRpcRequest> {
    let Body(fields) = body?;
    let request: JsonRpcRequest = read_object(fields).map_err(|problem| A2AError::invalid_request(problem.detail))?;
    if request.jsonrpc != "2.0" {
        return Err(A2AError::invalid_request("`jsonrpc` must be \"2.0\"").into());
    }
    Ok(request)
}

async fn dispatch(dialogue: Dialogue, headers: &HeaderMap, request: JsonRpcRequest) -> Outcome<Reply> {
    // A client of version 0.3 sends no version, and has method names such as `message/send`.
    let implied = if request.method.contains('/') { "0.3" } else { ::a2a::VERSION };
    let version = header(headers, ::a2a::SVC_PARAM_VERSION).filter(|version| !version.is_empty()).unwrap_or(implied);
    if version.split('.').next() != Some("1") {
        return Err(A2AError::version_not_supported(version).into());
    }
    let params = match request.params {
        Some(Value::Object(params)) => params,
        None => Map::new(),
        Some(_) => return Err(A2AError::invalid_params("`params` must be an object").into()),
    };
    match request.method.as_str() {
        methods::SEND_MESSAGE => send::send(dialogue, read_object(params)?).await,
        methods::SEND_STREAMING_MESSAGE => send::stream(dialogue, read_object(params)?).await,
        methods::GET_TASK => tasks::get(&dialogue, read_object(params)?).await,
        methods::SUBSCRIBE_TO_TASK => tasks::subscribe(dialogue, read_object(params)?).await,
        methods::CANCEL_TASK => tasks::cancel(&dialogue, read_object(params)?).await,
        methods::LIST_TASKS => Err(A2AError::unsupported_operation("list them at GET /v1/conversations").into()),
        methods::GET_EXTENDED_AGENT_CARD => {
            Err(A2AError::unsupported_operation("the card has no extended form").into())
        }
        methods::CREATE_PUSH_CONFIG
        | methods::GET_PUSH_CONFIG
        | methods::LIST_PUSH_CONFIGS
        | methods::DELETE_PUSH_CONFIG => Err(A2AError::push_notification_not_supported().into()),
        other => Err(A2AError::method_not_found(other).into()),
    }
}

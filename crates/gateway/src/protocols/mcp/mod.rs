//! Each project as an MCP server, over streamable HTTP. It keeps no session, so any replica takes any call.

mod calls;
mod tools;

use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Method, Request};
use axum::response::{IntoResponse, Response};
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::value::RawValue;
use tracing::Instrument;
use utoipa::IntoParams;

use crate::access::body::{BODY_BYTES, Body};
use crate::http::extract::Query;
use crate::http::problem::{ApiResult, Problem};
use crate::http::validate::checked_name;
use crate::protocols::dialogue::Dialogue;

/// A model writes a tool's arguments, so who the customer is comes from the address that its host was given.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Customer {
    /// The end user. Conversations start under this id, and no other user's can be reached.
    user_id: Option<String>,
}

#[derive(Clone)]
struct Server {
    dialogue: Dialogue,
    user_id: Option<String>,
    /// The request's, since the library runs a call in a task of its own.
    span: tracing::Span,
}

/// Call the project as an MCP server
///
/// MCP over streamable HTTP, with tools to start, continue and read a conversation.
#[utoipa::path(
    post, path = "/v1/projects/{project}/mcp", tag = "protocols", security(("key" = ["chat"])), params(("project" = String, Path), Customer), request_body = Object,
    responses((status = 200, body = Object, description = "A JSON-RPC response."), (status = 202, description = "A notification was taken."))
)]
pub(crate) async fn call_mcp(
    dialogue: Dialogue,
    Query(customer): Query<Customer>,
    headers: HeaderMap,
    Body(message): Body<Box<RawValue>>,
) -> ApiResult<Response> {
    let user_id = customer.user_id.map(|id| checked_name("user_id", id)).transpose()?;
    let server = Server { dialogue, user_id, span: tracing::Span::current() };
    // The list of hosts protects a server that has no keys. Here a key is needed, and other origins are refused.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    let mut request = Request::new(axum::body::Body::from(message.get().to_owned()));
    *request.method_mut() = Method::POST;
    *request.headers_mut() = headers;
    let response = Box::pin(service.handle(request)).await.into_response();
    // The library refuses a request with bare text, as when its `Accept` header is wrong.
    if response.status().is_client_error() && !response.headers().contains_key(CONTENT_TYPE) {
        let status = response.status();
        let reason = axum::body::to_bytes(response.into_body(), BODY_BYTES).await.unwrap_or_default();
        return Err(Problem::new(status, "invalid_mcp_request", String::from_utf8_lossy(&reason)));
    }
    Ok(response)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let version = &self.dialogue.deployed.version;
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(&version.project, version.number.to_string()))
            .with_instructions(tools::instructions(&self.dialogue))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        // A deploy changes the list, and it is one tenant's.
        let list = ListToolsResult::with_all_items(tools::list(&self.dialogue));
        Ok(list.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = self.call(&request.name, request.arguments.unwrap_or_default());
        let result = Box::pin(call).instrument(self.span.clone()).await;
        result.map(Into::into).ok_or_else(|| ErrorData::invalid_params("there is no such tool", None))
    }
}

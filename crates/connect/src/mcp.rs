//! Tools on an MCP server, over streamable HTTP.

use std::error::Error;

use baton_engine::{Failure, FailureKind};
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use rmcp::model::{CallToolRequestParams, CallToolResult, ErrorCode, ProtocolVersion, ResourceContents};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{ErrorData, ServiceError};
use serde_json::{Map, Value};
use url::Url;

use crate::http::{Attempt, too_large};
use crate::tool::parse_result;
use crate::{Outbound, REPLY_BYTES};

impl Outbound {
    /// Each call has a session of its own, so that no state passes between conversations.
    pub(crate) async fn call_mcp(
        &self,
        url: Url,
        headers: HeaderMap,
        tool: &str,
        arguments: &Map<String, Value>,
    ) -> Result<Value, Attempt> {
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
            .max_sse_event_size(REPLY_BYTES)
            .max_json_response_size(REPLY_BYTES)
            .reinit_on_expired_session(false);
        let transport = StreamableHttpClientTransport::with_client(self.pinned.clone(), config);
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let session = ().serve_with_lifecycle(transport, lifecycle).await.map_err(not_opened)?;
        let call = || session.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.clone()));
        let called = match call().await {
            // The tool wants some arguments repeated as headers, which only its listing says.
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::HEADER_MISMATCH => {
                session.list_all_tools().await.map_err(not_answered)?;
                call().await
            }
            called => called,
        };
        Ok(value_of(called.map_err(not_answered)?)?)
    }
}

fn value_of(result: CallToolResult) -> Result<Value, Failure> {
    let texts = result.content.iter().filter_map(|block| match block.as_resource().map(|block| &block.resource) {
        Some(ResourceContents::TextResourceContents { text, .. }) => Some(text.as_str()),
        _ => Some(block.as_text()?.text.as_str()),
    });
    let text = texts.collect::<Vec<_>>().join("\n");
    if result.is_error == Some(true) {
        return Err(Failure { said: text, ..Failure::new(FailureKind::Status, "the tool reported an error") });
    }
    match result.structured_content {
        // Structured content must be an object, so SDKs wrap any other value as `result`.
        Some(Value::Object(mut wrapper))
            if wrapper.len() == 1 && wrapper.contains_key("result") && !text.contains("\"result\"") =>
        {
            Ok(wrapper["result"].take())
        }
        Some(structured) => Ok(structured),
        None => parse_result(&text),
    }
}

/// Until the session is open, the tool has not been called, so a broken connection may be tried again.
fn not_opened(error: ClientInitializeError) -> Attempt {
    let attempt = match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => return not_opened(*fallback),
        ClientInitializeError::TransportError { error, .. } => of_transport(&error),
        ClientInitializeError::JsonRpcError(error) => refused(&error),
        other => Attempt::of_transport(&other),
    };
    let may_repeat = attempt.may_repeat || attempt.failure.kind == FailureKind::Unreachable;
    Attempt { may_repeat, failure: Failure { may_have_acted: Some(false), ..attempt.failure }, ..attempt }
}

fn not_answered(error: ServiceError) -> Attempt {
    match error {
        ServiceError::McpError(error) => refused(&error),
        ServiceError::TransportSend(error) => of_transport(&error),
        other => Attempt::of_transport(&other),
    }
}

fn refused(error: &ErrorData) -> Attempt {
    Failure::new(FailureKind::Status, format!("the MCP server gave error {}", error.code.0)).into()
}

fn of_transport(error: &DynamicTransportError) -> Attempt {
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::HttpStatus(reply)) => {
            let pause = reply.retry_after.iter().filter_map(|pause| Some((RETRY_AFTER, pause.parse().ok()?)));
            Attempt::of_status(reply.status.try_into().unwrap_or(StatusCode::BAD_GATEWAY), Some(&pause.collect()))
        }
        Some(StreamableHttpError::AuthRequired(_)) => Attempt::of_status(StatusCode::UNAUTHORIZED, None),
        Some(StreamableHttpError::InsufficientScope(_)) => Attempt::of_status(StatusCode::FORBIDDEN, None),
        Some(StreamableHttpError::UnexpectedServerResponse(_)) => {
            Failure::new(FailureKind::Status, "the MCP server turned the request away").into()
        }
        Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => too_large().into(),
        Some(StreamableHttpError::Client(error)) => Attempt::of_transport(error),
        _ => Attempt::of_transport(error as &dyn Error),
    }
}

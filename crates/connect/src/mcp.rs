//! Tools on an MCP server, over streamable HTTP.

use std::error::Error;

use baton_abl::program::Type;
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
use crate::{Outbound, REPLY_BYTES};

impl Outbound {
    /// Each call has a session of its own, so that no state passes between conversations.
    pub(crate) async fn call_mcp(
        &self,
        url: Url,
        headers: HeaderMap,
        tool: &str,
        arguments: &Map<String, Value>,
        returns: &Type,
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
        Ok(value_of(called.map_err(not_answered)?, returns)?)
    }
}

/// JSON, or else text. MCP's text is for a model to read, so `[draft] Hello` is as good a result as any.
fn value_of_text(text: &str) -> Value {
    let text = text.trim_start_matches('\u{feff}').trim();
    serde_json::from_str(text).unwrap_or_else(|_| Some(text).filter(|text| !text.is_empty()).into())
}

/// The first reading of the result that has the type which the tool declares.
fn value_of(result: CallToolResult, returns: &Type) -> Result<Value, Failure> {
    let texts = result.content.iter().filter_map(|block| match block.as_resource().map(|block| &block.resource) {
        Some(ResourceContents::TextResourceContents { text, .. }) => Some(text.as_str()),
        _ => Some(block.as_text()?.text.as_str()),
    });
    let texts = Vec::from_iter(texts);
    if result.is_error == Some(true) {
        let said =
            result.structured_content.filter(|_| texts.is_empty()).map_or(texts.join("\n"), |own| own.to_string());
        return Err(Failure { said, ..Failure::new(FailureKind::Status, "the tool reported an error") });
    }
    let blocks = Vec::from_iter(texts.iter().map(|text| value_of_text(text)));
    let mut readings = Vec::new();
    if let Some(structured) = result.structured_content {
        // Structured content must be an object, so SDKs wrap any other value as `result`. A tool whose own object has
        // just that key repeats the whole of it as text.
        let is_wrapper =
            structured.as_object().is_some_and(|object| object.len() == 1) && blocks != [structured.clone()];
        readings.extend(structured.get("result").filter(|_| is_wrapper).cloned());
        readings.push(structured);
    }
    let text = Value::from(texts.join("\n"));
    match &blocks[..] {
        [] if !matches!(returns, Type::Array(_)) => readings.push(Value::Null),
        [only] => readings.push(only.clone()),
        [_, ..] if blocks.iter().all(Value::is_string) => readings.push(text.clone()),
        _ => {}
    }
    // SDKs send a list as a block for each item.
    readings.extend([blocks.clone().into(), text]);
    readings.extend(blocks);
    let fitting = readings.iter().position(|reading| returns.admits(reading));
    Ok(readings.swap_remove(fitting.unwrap_or(0)))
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
    let failure = Failure::new(FailureKind::Status, format!("the MCP server gave error {}", error.code.0));
    Failure { said: error.message.to_string(), ..failure }.into()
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_valid_result_has_a_value() {
        let (any, list, text) = (&Type::Any, &Type::Array(Type::Any.into()), &Type::String);
        let cases = [
            (vec!["[draft] Dear customer"], None, any, json!("[draft] Dear customer")),
            (vec![r#"{"id": 1}"#], None, any, json!({"id": 1})),
            (vec![r#"{"id": 1}"#], None, list, json!([{"id": 1}])),
            (vec![r#"{"id": 1}"#, r#"{"id": 2}"#], None, any, json!([{"id": 1}, {"id": 2}])),
            (vec!["Found one:", r#"{"id": 1}"#], None, &Type::Object(Vec::new()), json!({"id": 1})),
            (vec!["red", "blue"], None, any, json!("red\nblue")),
            (vec!["red", "blue"], None, list, json!(["red", "blue"])),
            (vec!["1234"], None, text, json!("1234")),
            (
                vec![r#"{"result": "won"}"#],
                Some(json!({"result": [{"result": "won"}]})),
                any,
                json!([{"result": "won"}]),
            ),
            (vec![r#"{"result": "won"}"#], Some(json!({"result": "won"})), any, json!({"result": "won"})),
            (vec!["won"], Some(json!({"result": "won"})), any, json!("won")),
            (vec![], None, any, json!(null)),
            (vec![], None, list, json!([])),
        ];
        for (texts, structured, returns, value) in cases {
            let content = Vec::from_iter(texts.iter().map(|text| json!({"type": "text", "text": text})));
            let mut result: CallToolResult = serde_json::from_value(json!({"content": content})).unwrap();
            result.structured_content = structured;
            assert_eq!(value_of(result, returns), Ok(value), "{texts:?}");
        }
    }
}

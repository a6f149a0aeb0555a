//! Tools on an MCP server, over streamable HTTP.

use baton_engine::{Failure, FailureKind};
use reqwest::header::HeaderMap;
use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::{Map, Value};
use url::Url;

use crate::http::Attempt;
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
        // Until the session is open, the tool has not been called.
        let session =
            ().serve(transport).await.map_err(|error| Attempt { may_repeat: true, ..Attempt::of_transport(&error) })?;
        let called =
            session.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.clone())).await;
        let result = called.map_err(|error| match error {
            rmcp::ServiceError::McpError(error) => {
                Failure::new(FailureKind::Status, format!("the MCP server gave error {}", error.code.0)).into()
            }
            other => Attempt::of_transport(&other),
        })?;
        if result.is_error == Some(true) {
            return Err(Failure::new(FailureKind::Status, "the tool reported an error").into());
        }
        let text: Vec<&str> =
            result.content.iter().filter_map(|block| block.as_text()).map(|block| block.text.as_str()).collect();
        Ok(match result.structured_content {
            // Structured content must be an object, so SDKs wrap any other value as `result`.
            Some(Value::Object(mut wrapper))
                if wrapper.len() == 1 && wrapper.contains_key("result") && !text.concat().contains("\"result\"") =>
            {
                wrapper["result"].take()
            }
            Some(structured) => structured,
            None => parse_result(&text.join("\n"))?,
        })
    }
}

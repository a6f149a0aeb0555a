//! Tries a model as a turn would, with a streamed tool call and its result, and says what is wrong in plain words.

use baton_engine::{Failure, FailureKind, ModelMessage, ModelReply, ModelRequest, Timed, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ModelTarget;
use super::workarounds::Workaround;
use crate::Outbound;

const TOOL: &str = "find_parcel";
const TIMEOUT_MS: u64 = 60_000;

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub ok: bool,
    pub text: String,
}

fn first_request() -> ModelRequest {
    let system = format!(
        "You help customers of a post office. Look a parcel up with {TOOL}, then say where it is in one sentence."
    );
    let parameters =
        json!({"type": "object", "properties": {"parcel_id": {"type": "string"}}, "required": ["parcel_id"]});
    ModelRequest {
        stable_bytes: system.len(),
        system,
        messages: vec![ModelMessage::User("Where is parcel P-204?".into())],
        tools: vec![ToolSpec { name: TOOL.into(), description: "Finds a parcel by its id.".into(), parameters }],
        must_call_tool: true,
        streams: true,
        timeout_ms: TIMEOUT_MS,
        ..ModelRequest::default()
    }
}

fn advice(failure: &Failure) -> &'static str {
    match (failure.kind, failure.status()) {
        (_, Some(401)) => "Check the key, and that it is for this provider and this URL.",
        (_, Some(403)) => "The credentials lack access to this model, or the model is not enabled in this region.",
        (_, Some(404 | 405)) => "Check the model's name and the URL. A server that lacks this protocol answers so too.",
        (_, Some(402 | 429)) => "The account is over its rate limit or out of credit.",
        (_, Some(300..=399)) => "The URL redirects to another host. Give that one.",
        (_, Some(500..)) => "The fault is on the provider's side, or the server was started without support for tools.",
        _ if failure.said.contains("/responses") => {
            "This model takes tools only over the Responses API. Name it `openai-responses/NAME`."
        }
        (_, Some(_)) => "The request was refused even without its optional settings. The model may not take tools.",
        (FailureKind::Unsafe, _) => "The operator can allow the range with `baton tenant` or BATON_ALLOW_OUTBOUND.",
        (FailureKind::Unreachable, _) => {
            "Check the URL, any proxy, and BATON_CA_BUNDLE if the certificate is a private one."
        }
        (FailureKind::Timeout, _) => "The model is too slow or overloaded, or a firewall drops the connection.",
        (FailureKind::NotConfigured, _) => "Give a key, or check the workload identity.",
        (FailureKind::Malformed, _) => "The server may speak another protocol. Check the provider in the model's name.",
        _ => "Try again, or try another model.",
    }
}

fn explain(step: &str, failure: &Failure) -> String {
    let said = Some(failure.said.trim()).filter(|said| !said.is_empty());
    let said = said.map(|said| format!(" The provider said: {said:?}.")).unwrap_or_default();
    format!("{step} failed: {}.{said} {}", failure.detail, advice(failure))
}

impl Outbound {
    /// Stops at the first finding that is not `ok`.
    pub async fn test_model(&self, tenant: &str, target: &ModelTarget) -> Vec<Finding> {
        let mut passed = Vec::new();
        let failed = self.probe(tenant, target, &mut passed).await.err();
        let passed = passed.into_iter().map(|text| Finding { ok: true, text });
        passed.chain(failed.map(|text| Finding { ok: false, text })).collect()
    }

    async fn probe(&self, tenant: &str, target: &ModelTarget, passed: &mut Vec<String>) -> Result<(), String> {
        let (protocol, url) = target.describe()?;
        passed.push(format!("{} is called over {protocol}, at {url}", target.full_name()));
        let ask = async |step: &str, request: &ModelRequest| -> Result<(ModelReply, u64), String> {
            let Timed { result, elapsed_ms } = self.model(tenant, target, request, &mut |_| {}, &drop).await;
            let reply = result.map_err(|failure| explain(step, &failure))?;
            reply.unfinished.as_ref().map_or(Ok(()), |failure| Err(explain(step, failure)))?;
            Ok((reply, elapsed_ms))
        };

        let mut request = first_request();
        let (reply, ms) = ask("The first call", &request).await?;
        let call = reply.calls.into_iter().find(|call| call.name == TOOL && call.arguments["parcel_id"].is_string());
        let call = call.ok_or(
            "The model made no valid tool call. Choose a model that calls tools, and turn them on in its server: \
             `--jinja` for llama.cpp, or `--enable-auto-tool-choice` and `--tool-call-parser` for vLLM.",
        )?;
        passed.push(format!("It streamed a call to {TOOL} with {}, in {ms} ms", call.arguments));

        request.must_call_tool = false;
        request
            .messages
            .push(ModelMessage::Tool { call, result: json!({"place": "the depot in Tromsø"}).to_string() });
        let (reply, ms) = ask("The call with the tool's result", &request).await?;
        if reply.text.trim().is_empty() && reply.calls.is_empty() {
            return Err("The model said nothing after the tool's result. Its chat template may not know tools.".into());
        }
        let words = String::from_iter(reply.text.trim().chars().take(200));
        passed.push(format!("It took the result, and answered {words:?} in {ms} ms"));

        if reply.input_tokens.is_none() {
            passed.push("It reports no tokens, so usage is estimated and has no cost".into());
        }
        let refused =
            Vec::from_iter(self.models.quirks.workarounds(tenant, target, &request).all().map(Workaround::describe));
        if !refused.is_empty() {
            passed.push(format!("Baton works around its refusal of {}", refused.join(", ")));
        }
        Ok(())
    }
}

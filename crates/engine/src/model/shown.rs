//! A model call as an operator or an author reads it: the same for every provider, and with tokens for protected values.

use baton_privacy::{Detector, Vault, map_strings};
use serde_json::{Value, json};

use crate::{Failure, ModelMessage, ModelReply, ModelRequest};

/// A request holds only tokens to begin with. Opaque reasoning is left out.
pub fn shown_request(request: &ModelRequest) -> Value {
    let messages = request.messages.iter().map(|message| match message {
        ModelMessage::User(text) => json!({"role": "user", "text": text}),
        ModelMessage::Assistant(text) => json!({"role": "assistant", "text": text}),
        ModelMessage::Tool { call, result } => {
            json!({"role": "tool", "name": call.name, "arguments": call.arguments, "result": result})
        }
    });
    json!({
        "system": request.system,
        "messages": Vec::from_iter(messages),
        "tools": request.tools,
        "must_call_tool": request.must_call_tool,
        "temperature": request.temperature,
        "max_tokens": request.max_tokens,
        "thinking_budget": request.thinking_budget,
    })
}

/// A protected value that the model or its provider wrote out becomes a token with no number.
pub fn shown_reply(result: &Result<ModelReply, Failure>, vault: &Vault, detector: &Detector) -> Value {
    let error = |failure: &Failure| {
        let codes = failure.codes.clone().unwrap_or_default();
        json!({"kind": failure.kind, "message": failure.detail, "status": codes.status, "type": codes.error_type,
            "code": codes.code, "provider_message": failure.said})
    };
    let plain = match result {
        Err(failure) => json!({"error": error(failure)}),
        Ok(reply) => {
            let calls = reply.calls.iter().map(|call| json!({"name": call.name, "arguments": call.arguments}));
            json!({"text": reply.text, "calls": Vec::from_iter(calls), "error": reply.unfinished.as_deref().map(error)})
        }
    };
    map_strings(&plain, &mut |text| {
        let mut shown = text.to_owned();
        for found in vault.find(text, detector).into_iter().rev() {
            shown.replace_range(found.range, &format!("[[pii:{}]]", found.kind));
        }
        shown.into()
    })
}

//! Bedrock's Converse API, which serves most of its models in one form.

use serde_json::{Value, json};

use super::messages::{ending, thinking};
use super::{Alternating, object};
use crate::http::Attempt;
use crate::model::draft::{Draft, DraftCall, Usage, count, items, json_text, sum, text_of};
use crate::model::prompt::{Call, Prompt, Turn};
use crate::model::workarounds::Workaround::NoCaching;

fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"text": text}))
}

/// A draft keeps reasoning in the flat form of a stream's deltas.
fn reasoning_block(part: &Value) -> Value {
    let content = match part.get("redactedContent") {
        Some(redacted) => json!({"redactedContent": redacted}),
        None => {
            json!({"reasoningText": object([("text", text_of(&part["text"]).into()), ("signature", part["signature"].clone())])})
        }
    };
    json!({"reasoningContent": content})
}

pub fn write(prompt: &Prompt) -> Value {
    let tool_use = |call: &Call| json!({"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.arguments}});
    let result = |call: &Call| json!({"toolResult": {"toolUseId": call.id, "content": [{"text": call.result}]}});
    let mut messages = Alternating::default();
    for turn in &prompt.turns {
        match turn {
            Turn::User(text) => messages.add("user", text_block(text)),
            Turn::Assistant(reply) => {
                messages.add("assistant", text_block(reply.text).into_iter().chain(reply.calls.iter().map(tool_use)));
                messages.lead_with(reply.reasoning.iter().filter(|_| reply.is_current).map(reasoning_block));
                messages.add("user", reply.calls.iter().map(result));
            }
        }
    }
    let (stable, changing) = prompt.system();
    let caches = !stable.trim().is_empty() && !prompt.applied.has(NoCaching);
    let cache_point = caches.then(|| json!({"cachePoint": {"type": "default"}}));
    messages.add("user", cache_point.clone());
    let tools = prompt.tools.iter().map(|tool| {
        json!({"toolSpec": {"name": tool.name, "description": tool.description, "inputSchema": {"json": tool.schema}}})
    });
    let tool_choice = prompt.must_call_tool().then(|| json!({"any": {}}));
    let tools = object([("tools", tools.collect()), ("toolChoice", tool_choice.into())]);
    let (thinking, max_tokens) = thinking(prompt);
    object([
        ("system", [text_block(stable), cache_point, text_block(changing)].into_iter().flatten().collect()),
        ("messages", messages.into_value("content")),
        ("toolConfig", (!prompt.tools.is_empty()).then_some(tools).into()),
        ("inferenceConfig", object([("maxTokens", max_tokens.into()), ("temperature", prompt.temperature().into())])),
        ("additionalModelRequestFields", thinking.map(|setting| json!({"thinking": setting})).into()),
    ])
}

pub fn read(event: &Value, draft: &mut Draft) -> Result<(), Attempt> {
    for (index, block) in (0..).zip(items(&event["output"]["message"]["content"])) {
        read_block(Some(index), block, draft);
        draft.check_size()?;
    }
    for (kind, key) in [("contentBlockStart", "start"), ("contentBlockDelta", "delta")] {
        read_block(event[kind]["contentBlockIndex"].as_u64(), &event[kind][key], draft);
    }
    draft.ending = ending(&event.get("messageStop").unwrap_or(event)["stopReason"]).or(draft.ending);
    if let Some(usage) = event.get("metadata").unwrap_or(event).get("usage") {
        let (cached, cache_written) = (count(&usage["cacheReadInputTokens"]), count(&usage["cacheWriteInputTokens"]));
        let input = sum([count(&usage["inputTokens"]), cached, cache_written]);
        draft.usage = Usage { input, cached, cache_written, output: count(&usage["outputTokens"]) };
    }
    Ok(())
}

/// A whole block, the start of one, or a further piece of one.
fn read_block(index: Option<u64>, block: &Value, draft: &mut Draft) {
    draft.add_text(text_of(&block["text"]));
    let reasoning = block["reasoningContent"].get("reasoningText").unwrap_or(&block["reasoningContent"]);
    for key in ["text", "signature", "redactedContent"] {
        reasoning[key].as_str().into_iter().for_each(|piece| draft.extend_reasoning(index, key, piece));
    }
    let call = &block["toolUse"];
    let arguments = json_text(&call["input"]);
    match (call["name"].as_str(), draft.call_marked(index)) {
        (Some(name), _) => {
            let id = text_of(&call["toolUseId"]).into();
            draft.add_call(DraftCall { index, id, name: name.into(), arguments, ..DraftCall::default() });
        }
        (None, Some(position)) => draft.add_arguments(position, &arguments),
        (None, None) => {}
    }
}

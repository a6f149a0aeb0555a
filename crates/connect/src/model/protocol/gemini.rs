//! Gemini's `generateContent`, at Google AI and on Vertex.

use serde_json::{Value, json};

use super::{Alternating, object};
use crate::http::Attempt;
use crate::model::draft::{Draft, DraftCall, Ending, Usage, count, items, json_text, sum, text_of};
use crate::model::prompt::{Call, Prompt, Reply, Turn};

/// Google's stand-in for the signature of a call that Gemini did not make.
pub(super) const UNSIGNED: &str = "skip_thought_signature_validator";

pub fn write(prompt: &Prompt) -> Value {
    let mut contents = Alternating::default();
    for turn in &prompt.turns {
        match turn {
            Turn::User(text) => contents.add("user", [json!({"text": text})]),
            Turn::Assistant(reply) => {
                contents.add("model", model_parts(reply));
                contents.add("user", reply.calls.iter().map(result));
            }
        }
    }
    let tools = prompt.tools.iter();
    let tools = tools
        .map(|tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema}));
    let tools = Vec::from_iter(tools);
    let settings = object([
        ("temperature", prompt.temperature().into()),
        ("maxOutputTokens", prompt.max_tokens().into()),
        ("thinkingConfig", prompt.thinking_budget().map(|budget| json!({"thinkingBudget": budget})).into()),
    ]);
    object([
        ("systemInstruction", json!({"parts": [{"text": prompt.request.system}]})),
        ("contents", contents.into_value("parts")),
        ("tools", (!tools.is_empty()).then(|| json!([{"functionDeclarations": tools}])).into()),
        ("toolConfig", prompt.must_call_tool().then(|| json!({"functionCallingConfig": {"mode": "ANY"}})).into()),
        ("generationConfig", settings),
    ])
}

/// Of a reply's calls, the first carries the signature.
fn model_parts(reply: &Reply) -> Vec<Value> {
    let mut signature = Some(reply.reasoning.first().cloned().unwrap_or_else(|| UNSIGNED.into()));
    let calls = reply.calls.iter().map(|call| {
        let made = object([("id", id(call)), ("name", call.name.as_ref().into()), ("args", call.arguments.clone())]);
        object([("functionCall", made), ("thoughtSignature", signature.take().into())])
    });
    (!reply.text.is_empty()).then(|| json!({"text": reply.text})).into_iter().chain(calls).collect()
}

/// The call's id, only if Gemini issued it. The versions that issue none refuse a request that has one.
fn id(call: &Call) -> Value {
    Some(call.item_id.as_str()).filter(|id| !id.is_empty()).into()
}

fn result(call: &Call) -> Value {
    let output = serde_json::from_str(call.result).unwrap_or_else(|_| Value::from(call.result));
    let response =
        object([("id", id(call)), ("name", call.name.as_ref().into()), ("response", json!({"output": output}))]);
    json!({"functionResponse": response})
}

pub fn read(event: &Value, draft: &mut Draft) -> Result<(), Attempt> {
    let usage = &event["usageMetadata"];
    if let Some(input) = count(&usage["promptTokenCount"]) {
        draft.usage = Usage {
            input: Some(input),
            cached: count(&usage["cachedContentTokenCount"]),
            cache_written: None,
            output: sum([Some(0), count(&usage["candidatesTokenCount"]), count(&usage["thoughtsTokenCount"])]),
        };
    }
    let candidate = &event["candidates"][0];
    for part in items(&candidate["content"]["parts"]) {
        read_part(part, draft);
    }
    if event["promptFeedback"]["blockReason"].is_string() {
        draft.ending = Some(Ending::Filtered);
    }
    draft.ending = Some(match text_of(&candidate["finishReason"]) {
        "" | "FINISH_REASON_UNSPECIFIED" => return Ok(()),
        "STOP" => Ending::Whole,
        "MAX_TOKENS" | "CONTINUATION" => Ending::CutOff,
        "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" => Ending::MalformedCall,
        "SAFETY" | "RECITATION" | "LANGUAGE" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "MODEL_ARMOR" => {
            Ending::Filtered
        }
        _ => Ending::BrokenOff,
    });
    Ok(())
}

fn read_part(part: &Value, draft: &mut Draft) {
    let call = &part["functionCall"];
    // The signature to keep is the first call's. Gemini 2.5 signs the reply's first part, whatever it is.
    if part["thoughtSignature"].is_string() && draft.calls.is_empty() {
        draft.reasoning.clear();
        draft.add_reasoning(None, part["thoughtSignature"].clone());
    }
    if call.is_object() {
        let id = text_of(&call["id"]);
        let (name, arguments) = (text_of(&call["name"]).into(), json_text(&call["args"]));
        draft.add_call(DraftCall { index: None, id: id.into(), item_id: id.into(), name, arguments });
    } else if part["thought"] != true {
        draft.add_text(text_of(&part["text"]));
    }
}

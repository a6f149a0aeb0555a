//! OpenAI's Responses API. Nothing is stored with the provider, so reasoning comes encrypted and goes back whole.

use serde_json::{Value, json};

use super::object;
use crate::http::Attempt;
use crate::model::draft::{Draft, DraftCall, Ending, Usage, count, items, json_text, text_of};
use crate::model::error;
use crate::model::prompt::{Call, Prompt, Turn};
use crate::model::workarounds::Workaround::NoEncryptedReasoning;

/// The lowest limit that the API takes.
const FEWEST_TOKENS: u32 = 16;

pub fn write(prompt: &Prompt) -> Value {
    let mut input = Vec::new();
    for turn in &prompt.turns {
        match turn {
            Turn::User(text) => input.push(json!({"type": "message", "role": "user", "content": text})),
            Turn::Assistant(reply) => {
                if !reply.text.is_empty() {
                    input.push(json!({"type": "message", "role": "assistant", "content": reply.text}));
                }
                // A reasoning item must come right before the call that it led to.
                input.extend(reply.reasoning.iter().cloned());
                input.extend(reply.calls.iter().map(call));
                let result =
                    |call: &Call| json!({"type": "function_call_output", "call_id": call.id, "output": call.result});
                input.extend(reply.calls.iter().map(result));
            }
        }
    }
    // A strict schema, which is the default here, would make every optional argument required.
    let tools = prompt.tools.iter().map(|tool| {
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema, "strict": false})
    });
    let returns_reasoning = !prompt.tools.is_empty() && !prompt.applied.has(NoEncryptedReasoning);
    object([
        ("model", prompt.target.name.as_str().into()),
        ("instructions", prompt.request.system.as_str().into()),
        ("input", input.into()),
        ("tools", tools.collect()),
        ("tool_choice", prompt.must_call_tool().then_some("required").into()),
        ("temperature", prompt.temperature().into()),
        ("max_output_tokens", prompt.max_tokens().map(|most| most.max(FEWEST_TOKENS)).into()),
        ("reasoning", prompt.reasoning_effort().map(|effort| json!({"effort": effort})).into()),
        ("include", returns_reasoning.then(|| json!(["reasoning.encrypted_content"])).into()),
        ("store", false.into()),
        ("stream", prompt.request.streams.into()),
    ])
}

fn call(call: &Call) -> Value {
    object([
        ("type", "function_call".into()),
        ("id", Some(call.item_id.as_str()).filter(|id| !id.is_empty()).into()),
        ("call_id", call.id.as_str().into()),
        ("name", call.name.as_ref().into()),
        ("arguments", call.arguments.to_string().into()),
    ])
}

pub fn read(event: &Value, draft: &mut Draft) -> Result<(), Attempt> {
    match text_of(&event["type"]) {
        "response.output_text.delta" | "response.refusal.delta" => draft.add_text(text_of(&event["delta"])),
        "response.output_item.added" if event["item"]["type"] == "message" => begin_message(draft),
        "response.output_item.done" => read_item(&event["item"], draft),
        "response.completed" | "response.incomplete" | "response.failed" => {
            return read_response(&event["response"], draft);
        }
        "" if event["output"].is_array() => return read_response(event, draft),
        _ => {}
    }
    Ok(())
}

fn begin_message(draft: &mut Draft) {
    if !draft.words.text.is_empty() {
        draft.add_text("\n\n");
    }
}

/// Any item but a message, whose text comes in pieces before it.
fn read_item(item: &Value, draft: &mut Draft) {
    match text_of(&item["type"]) {
        "function_call" => draft.add_call(DraftCall {
            index: None,
            id: text_of(&item["call_id"]).into(),
            item_id: text_of(&item["id"]).into(),
            name: text_of(&item["name"]).into(),
            arguments: json_text(&item["arguments"]),
        }),
        // An item with only an id refers to what the provider has stored, which is nothing.
        "reasoning" if !text_of(&item["encrypted_content"]).is_empty() || items(&item["content"]).next().is_some() => {
            let kept = ["type", "id", "content", "encrypted_content"].map(|key| (key, item[key].clone()));
            let mut kept = object(kept);
            kept["summary"] = items(&item["summary"]).cloned().collect();
            draft.add_reasoning(None, kept);
        }
        _ => {}
    }
}

/// The last event repeats the whole reply, so it gives only what the stream has not.
fn read_response(response: &Value, draft: &mut Draft) -> Result<(), Attempt> {
    let output = || items(&response["output"]);
    if draft.words.text.is_empty() {
        for message in output().filter(|item| item["type"] == "message") {
            begin_message(draft);
            for part in items(&message["content"]) {
                draft.add_text(part["text"].as_str().unwrap_or(text_of(&part["refusal"])));
            }
        }
    }
    if draft.calls.is_empty() {
        draft.reasoning.clear();
        output().for_each(|item| read_item(item, draft));
    }
    let usage = &response["usage"];
    draft.usage = Usage {
        input: count(&usage["input_tokens"]),
        cached: count(&usage["input_tokens_details"]["cached_tokens"]),
        cache_written: count(&usage["input_tokens_details"]["cache_write_tokens"]),
        output: count(&usage["output_tokens"]),
    };
    draft.is_closed = true;
    draft.ending = Some(match (text_of(&response["status"]), text_of(&response["incomplete_details"]["reason"])) {
        ("failed", _) => return Err(error::in_reply(response)),
        (_, "content_filter") => Ending::Filtered,
        ("incomplete", _) => Ending::CutOff,
        ("completed" | "", _) => Ending::Whole,
        _ => Ending::BrokenOff,
    });
    Ok(())
}

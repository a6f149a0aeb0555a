//! OpenAI Chat Completions, and the dialects of the servers that copy it.

use serde_json::{Value, json};

use super::gemini::UNSIGNED;
use super::object;
use crate::http::Attempt;
use crate::model::draft::{Draft, DraftCall, Ending, Usage, count, items, json_text, text_of};
use crate::model::prompt::{Call, Prompt, Reply, Turn};
use crate::model::workarounds::Workaround::*;

/// Where a message has reasoning as text: DeepSeek, llama.cpp and LiteLLM use the first, and vLLM and Ollama the second.
const REASONING_TEXTS: [&str; 2] = ["reasoning_content", "reasoning"];
/// Where LiteLLM and OpenRouter put another provider's signed reasoning.
const REASONING_LISTS: [&str; 2] = ["thinking_blocks", "reasoning_details"];
/// Where a call has Gemini's signature: the first at Google's own endpoint, and the second through LiteLLM.
const SIGNATURES: [&str; 2] = ["extra_content", "provider_specific_fields"];

pub fn write(prompt: &Prompt) -> Value {
    let applied = prompt.applied;
    let mut messages = vec![json!({"role": "system", "content": prompt.request.system})];
    for turn in &prompt.turns {
        match turn {
            Turn::User(text) => messages.push(json!({"role": "user", "content": text})),
            Turn::Assistant(reply) => {
                messages.push(assistant(reply, prompt));
                let result = |call: &Call| json!({"role": "tool", "tool_call_id": call.id, "content": call.result});
                messages.extend(reply.calls.iter().map(result));
            }
        }
    }
    let tools = prompt.tools.iter().map(|tool| {
        json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema}})
    });
    let is_reasoning_off = applied.has(ReasoningOff) && !prompt.tools.is_empty();
    let asks_for_usage = prompt.request.streams && !applied.has(NoStreamOptions);
    object([
        ("model", prompt.target.name.as_str().into()),
        ("messages", messages.into()),
        ("tools", tools.collect()),
        ("tool_choice", prompt.must_call_tool().then_some("required").into()),
        ("temperature", prompt.temperature().into()),
        (
            if applied.has(MaxCompletionTokens) { "max_completion_tokens" } else { "max_tokens" },
            prompt.max_tokens().into(),
        ),
        ("reasoning_effort", if is_reasoning_off { "none".into() } else { prompt.reasoning_effort().into() }),
        ("stream", prompt.request.streams.into()),
        ("stream_options", asks_for_usage.then(|| json!({"include_usage": true})).into()),
    ])
}

fn assistant(reply: &Reply, prompt: &Prompt) -> Value {
    let calls = reply.calls.iter().map(|call| {
        json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments.to_string()}})
    });
    let mut message = object([
        ("role", "assistant".into()),
        ("content", reply.text.into()),
        ("tool_calls", calls.collect()),
        ("reasoning_content", prompt.applied.has(BlankReasoning).then_some("").into()),
    ]);
    if prompt.applied.has(BlankSignature) && !reply.calls.is_empty() {
        message["tool_calls"][0]["extra_content"] = json!({"google": {"thought_signature": UNSIGNED}});
    }
    for (key, value) in reply.reasoning.iter().filter_map(Value::as_object).flatten() {
        match key.as_str() {
            _ if SIGNATURES.contains(&key.as_str()) => message["tool_calls"][0][key] = value.clone(),
            "thinking_blocks" => join_pieces(&mut message[key], value, "thinking"),
            "reasoning_details" => join_pieces(&mut message[key], value, "text"),
            _ => message[key] = value.clone(),
        }
    }
    message
}

/// A streamed block comes as many pieces of its text, and the last has the signature. It must go back as one.
fn join_pieces(list: &mut Value, pieces: &Value, text: &str) {
    let mut joined: Vec<Value> = Vec::new();
    for piece in text_of(pieces).lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let is_open = |last: &&mut Value| last[text].is_string() && text_of(&last["signature"]).is_empty();
        match joined.last_mut().filter(is_open).filter(|last| last["type"] == piece["type"]) {
            Some(last) => {
                if let Value::String(so_far) = &mut last[text] {
                    *so_far += text_of(&piece[text]);
                }
                last["signature"] = piece["signature"].clone();
            }
            None => joined.push(piece),
        }
    }
    *list = joined.into();
}

pub fn read(event: &Value, draft: &mut Draft) -> Result<(), Attempt> {
    let usage = &event["usage"];
    if usage.is_object() {
        let details = &usage["prompt_tokens_details"];
        draft.usage = Usage {
            input: count(&usage["prompt_tokens"]),
            cached: count(&details["cached_tokens"]).or(count(&usage["prompt_cache_hit_tokens"])),
            cache_written: count(&details["cache_write_tokens"]).or(count(&usage["cache_creation_input_tokens"])),
            output: count(&usage["completion_tokens"]),
        };
    }
    let choice = &event["choices"][0];
    let is_piece = choice["delta"].is_object();
    let message = &choice[if is_piece { "delta" } else { "message" }];
    read_reasoning(message, draft);
    draft.add_text(text_of(&message["content"]));
    items(&message["content"])
        .filter(|part| part["type"] == "text")
        .for_each(|part| draft.add_text(text_of(&part["text"])));
    draft.add_text(text_of(&message["refusal"]));
    for piece in items(&message["tool_calls"]) {
        read_call(piece, is_piece, draft);
        draft.check_size()?;
    }
    let ending = match text_of(&choice["finish_reason"]) {
        "" => return Ok(()),
        "length" | "max_tokens" | "model_length" => Ending::CutOff,
        "content_filter" => Ending::Filtered,
        reason if reason.to_lowercase().contains("malformed") => Ending::MalformedCall,
        "error" | "abort" | "insufficient_system_resource" => Ending::BrokenOff,
        _ => Ending::Whole,
    };
    // A proxy may add a "stop" of its own after the model's real reason.
    draft.ending = draft.ending.filter(|earlier| *earlier != Ending::Whole).or(Some(ending));
    Ok(())
}

/// All of a message's reasoning is one part, under the keys that it came with. A list's items are kept one to a line.
fn read_reasoning(message: &Value, draft: &mut Draft) {
    for key in REASONING_TEXTS.into_iter().filter(|key| !text_of(&message[key]).is_empty()) {
        draft.extend_reasoning(None, key, text_of(&message[key]));
    }
    for key in REASONING_LISTS {
        items(&message[key])
            .filter(|item| item.is_object())
            .for_each(|item| draft.extend_reasoning(None, key, &format!("{item}\n")));
    }
}

/// Servers number a stream's calls from 0, from 1, all as 0, or not at all. So a call begins wherever a new one is named.
fn read_call(piece: &Value, is_piece: bool, draft: &mut Draft) {
    let (index, id) = (piece["index"].as_u64(), text_of(&piece["id"]));
    let (name, arguments) = (text_of(&piece["function"]["name"]), json_text(&piece["function"]["arguments"]));
    for key in SIGNATURES.into_iter().filter(|key| piece[key].as_object().is_some_and(|own| !own.is_empty())) {
        if !draft.reasoning.iter().any(|(_, part)| part.get(key).is_some()) {
            draft.add_reasoning(Some(0), json!({key: piece[key]}));
        }
    }

    let by_id = draft.calls.iter().rposition(|call| !id.is_empty() && call.id == id && call.index == index);
    let last = draft.calls.len().checked_sub(1).filter(|_| name.is_empty() && id.is_empty());
    let goes_on = |position: &usize| {
        let call = &draft.calls[*position];
        let is_other = |own: &str, new: &str| !own.is_empty() && !new.is_empty() && own != new;
        let starts_over = call.arguments != "{}" && call.arguments.ends_with('}') && arguments.starts_with('{');
        name.is_empty() || !(is_other(&call.id, id) || is_other(&call.name, name) || starts_over)
    };
    match by_id.or(draft.call_marked(index)).or(last).filter(goes_on).filter(|_| is_piece) {
        Some(position) => {
            draft.name_call(position, name);
            draft.add_arguments(position, &arguments);
        }
        None => {
            draft.add_call(DraftCall { index, id: id.into(), name: name.into(), arguments, ..DraftCall::default() })
        }
    }
}

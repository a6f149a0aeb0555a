//! Anthropic's Messages API, which Azure, Bedrock and Vertex also serve.

use serde_json::{Value, json};

use super::{Alternating, object};
use crate::http::Attempt;
use crate::model::Provider;
use crate::model::draft::{Draft, DraftCall, Ending, Usage, count, items, json_text, sum, text_of};
use crate::model::prompt::{Prompt, Turn};
use crate::model::workarounds::Workaround::{AdaptiveThinking, NoCaching};

/// The API requires a limit. This one leaves room for the thinking that newer models do unasked.
const MAX_TOKENS: u32 = 8_192;
const LEAST_BUDGET: u32 = 1_024;

/// Claude's `thinking` setting, and the limit of tokens that leaves room for it.
pub(super) fn thinking(prompt: &Prompt) -> (Option<Value>, Option<u32>) {
    let first_call = prompt.replies().find(|reply| reply.is_current && !reply.calls.is_empty());
    // Claude cannot think when it must call a tool, nor go on thinking in a turn that began without.
    let may_think = !prompt.must_call_tool() && first_call.is_none_or(|reply| !reply.reasoning.is_empty());
    let Some(budget) = prompt.thinking_budget().filter(|_| may_think).map(|budget| budget.max(LEAST_BUDGET)) else {
        return (None, prompt.request.max_tokens);
    };
    let setting = match prompt.applied.has(AdaptiveThinking) {
        true => json!({"type": "adaptive"}),
        false => json!({"type": "enabled", "budget_tokens": budget}),
    };
    (Some(setting), Some(prompt.request.max_tokens.unwrap_or(MAX_TOKENS).saturating_add(budget)))
}

fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

pub fn write(prompt: &Prompt) -> Value {
    let mut messages = Alternating::default();
    for turn in &prompt.turns {
        match turn {
            Turn::User(text) => messages.add("user", text_block(text)),
            Turn::Assistant(reply) => {
                let calls = reply.calls.iter();
                let uses = calls
                    .clone()
                    .map(|call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}));
                messages.add("assistant", text_block(reply.text).into_iter().chain(uses));
                // Earlier turns' thinking may be left out, and would be refused once the prompt before it has changed.
                messages.lead_with(reply.reasoning.iter().filter(|_| reply.is_current).cloned());
                messages.add(
                    "user",
                    calls.map(|call| json!({"type": "tool_result", "tool_use_id": call.id, "content": call.result})),
                );
            }
        }
    }
    let (stable, changing) = prompt.system();
    let mut stable = text_block(stable);
    // A request with no stable part is never continued, and writing to the cache costs extra.
    if let Some(stable) = stable.as_mut().filter(|_| !prompt.applied.has(NoCaching)) {
        let last = messages.0.last_mut().and_then(|(_, parts)| parts.last_mut());
        for block in last.into_iter().chain([stable]) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    }
    let tools = prompt.tools.iter();
    let tools =
        tools.map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema}));
    let (thinking, max_tokens) = thinking(prompt);
    object([
        match prompt.target.provider {
            Provider::Vertex => ("anthropic_version", "vertex-2023-10-16".into()),
            _ => ("model", prompt.target.name.as_str().into()),
        },
        ("system", stable.into_iter().chain(text_block(changing)).collect()),
        ("messages", messages.into_value("content")),
        ("tools", tools.collect()),
        ("tool_choice", prompt.must_call_tool().then(|| json!({"type": "any"})).into()),
        ("temperature", prompt.temperature().into()),
        ("max_tokens", max_tokens.unwrap_or(MAX_TOKENS).into()),
        ("thinking", thinking.into()),
        ("stream", prompt.request.streams.into()),
    ])
}

pub fn read(event: &Value, draft: &mut Draft) -> Result<(), Attempt> {
    let (index, delta) = (event["index"].as_u64(), &event["delta"]);
    match (text_of(&event["type"]), text_of(&delta["type"])) {
        ("message", _) => read_message(event, draft),
        ("message_start", _) => read_message(&event["message"], draft),
        ("content_block_start", _) => read_block(index, &event["content_block"], draft),
        (_, "text_delta") => draft.add_text(text_of(&delta["text"])),
        (_, "thinking_delta") => draft.extend_reasoning(index, "thinking", text_of(&delta["thinking"])),
        (_, "signature_delta") => draft.extend_reasoning(index, "signature", text_of(&delta["signature"])),
        (_, "input_json_delta") => {
            if let Some(position) = draft.call_marked(index) {
                draft.add_arguments(position, text_of(&delta["partial_json"]));
            }
        }
        ("message_delta", _) => {
            read_usage(&event["usage"], draft);
            draft.ending = ending(&delta["stop_reason"]).or(draft.ending);
        }
        ("message_stop", _) => draft.is_closed = true,
        _ => {}
    }
    Ok(())
}

fn read_message(message: &Value, draft: &mut Draft) {
    items(&message["content"]).for_each(|block| read_block(None, block, draft));
    read_usage(&message["usage"], draft);
    draft.ending = ending(&message["stop_reason"]);
}

fn read_block(index: Option<u64>, block: &Value, draft: &mut Draft) {
    match text_of(&block["type"]) {
        "text" => draft.add_text(text_of(&block["text"])),
        "thinking" | "redacted_thinking" => draft.add_reasoning(index, block.clone()),
        "tool_use" => draft.add_call(DraftCall {
            index,
            id: text_of(&block["id"]).into(),
            name: text_of(&block["name"]).into(),
            arguments: json_text(&block["input"]),
            ..DraftCall::default()
        }),
        _ => {}
    }
}

/// Counts are running totals, an event may give only some, and `input_tokens` leaves out what the cache had a part in.
fn read_usage(usage: &Value, draft: &mut Draft) {
    let before = draft.usage;
    let cached = count(&usage["cache_read_input_tokens"]).or(before.cached);
    let cache_written = count(&usage["cache_creation_input_tokens"]).or(before.cache_written);
    let input = count(&usage["input_tokens"]).and_then(|fresh| sum([Some(fresh), cached, cache_written]));
    let output = count(&usage["output_tokens"]).or(before.output);
    draft.usage = Usage { input: input.max(before.input), cached, cache_written, output };
}

/// Bedrock's reasons are these, and a few of its own.
pub(super) fn ending(reason: &Value) -> Option<Ending> {
    Some(match reason.as_str()? {
        "end_turn" | "tool_use" | "stop_sequence" => Ending::Whole,
        "max_tokens" | "model_context_window_exceeded" => Ending::CutOff,
        "refusal" | "content_filtered" | "guardrail_intervened" => Ending::Filtered,
        "malformed_tool_use" | "schema_enforcement_failed" => Ending::MalformedCall,
        _ => Ending::BrokenOff,
    })
}

//! A model in each provider's own protocol. It thinks, calls `clock` for two cities at once, and then answers. Like the
//! real ones, it refuses to go on unless its reasoning comes back. `interop` checks these replies against the SDKs' types.

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use serde_json::{Value, json};

use super::mock::{Reply, Request};

pub const SIGNATURE: &str = "c2lnbmVkLXBsYW4h";
pub const THOUGHT: &str = "I should look at both clocks";
pub const ANSWER: &str = "It is noon.";
const CITIES: [&str; 2] = ["Oslo", "Lima"];

/// As the SDK check names it.
pub fn protocol_of(request: &Request) -> &'static str {
    let endings = [
        ("/responses", "responses"),
        ("/messages", "messages"),
        ("awPredict", "messages"),
        ("enerateContent", "gemini"),
        ("/converse", "converse"),
    ];
    endings.into_iter().find(|(part, _)| request.uri.contains(part)).map_or("chat", |(_, protocol)| protocol)
}

fn has_results(request: &Request) -> bool {
    let messages = ["messages", "input", "contents"].into_iter().find_map(|key| request.json[key].as_array());
    let last = messages.unwrap().last().unwrap().to_string();
    ["tool_call_id", "function_call_output", "tool_result", "functionResponse", "toolResult"]
        .iter()
        .any(|key| last.contains(key))
}

/// The events of the streamed reply to `request`.
pub fn events(request: &Request) -> Vec<Value> {
    let answers = has_results(request);
    match protocol_of(request) {
        "responses" => responses(answers),
        "messages" => messages(answers),
        "gemini" => gemini(answers),
        "converse" => converse(answers),
        _ => chat(answers),
    }
}

pub fn answer(request: &Request) -> Reply {
    if has_results(request) && !request.text().contains(SIGNATURE) {
        return Reply::error(400, json!({"error": {"type": "invalid_request_error", "message": "The plan is gone."}}));
    }
    let events = events(request).into_iter();
    match protocol_of(request) {
        "converse" => Reply::Binary("application/vnd.amazon.eventstream", events.flat_map(frame).collect()),
        "chat" | "gemini" => Reply::events(events.map(|event| format!("data: {event}"))),
        _ => Reply::events(events.map(|event| format!("event: {}\ndata: {event}", event["type"].as_str().unwrap()))),
    }
}

fn frame(event: Value) -> Vec<u8> {
    let (kind, payload) = event.as_object().unwrap().iter().next().unwrap();
    let header = |name, value: &str| Header::new(name, HeaderValue::String(value.to_owned().into()));
    let message = Message::new(payload.to_string()).add_header(header(":message-type", "event"));
    let mut bytes = Vec::new();
    write_message_to(&message.add_header(header(":event-type", kind)), &mut bytes).unwrap();
    bytes
}

fn arguments(city: &str) -> String {
    json!({"city": city}).to_string()
}

fn chat(answers: bool) -> Vec<Value> {
    let call = |(index, city): (usize, &str)| {
        let function = json!({"name": "clock", "arguments": arguments(city)});
        json!({"tool_calls": [{"index": index, "id": format!("call_{city}"), "type": "function", "function": function}]})
    };
    let deltas = match answers {
        true => Vec::from_iter(ANSWER.split_inclusive(' ').map(|word| json!({"content": word}))),
        false => [json!({"reasoning_content": format!("{THOUGHT} {SIGNATURE}")})]
            .into_iter()
            .chain(CITIES.into_iter().enumerate().map(call))
            .collect(),
    };
    let chunk = |choices: Value| json!({"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices});
    let mut events = Vec::from_iter(deltas.into_iter().map(|delta| chunk(json!([{"index": 0, "delta": delta}]))));
    events
        .push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": if answers { "stop" } else { "tool_calls" }}])));
    let mut last = chunk(json!([]));
    last["usage"] = json!({"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107, "prompt_tokens_details": {"cached_tokens": 60}});
    events.push(last);
    events
}

fn responses(answers: bool) -> Vec<Value> {
    let call = |city| json!({"type": "function_call", "id": format!("fc_{city}"), "call_id": format!("call_{city}"), "name": "clock", "arguments": arguments(city), "status": "completed"});
    let output = match answers {
        true => vec![
            json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [{"type": "output_text", "text": ANSWER, "annotations": []}]}),
        ],
        false => vec![
            json!({"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": THOUGHT}], "encrypted_content": SIGNATURE}),
            call(CITIES[0]),
            call(CITIES[1]),
        ],
    };
    let words = ANSWER.split_inclusive(' ').filter(|_| answers);
    let mut events = Vec::from_iter(words.map(|word| json!({"type": "response.output_text.delta", "item_id": "msg_1", "output_index": 0, "content_index": 0, "delta": word, "logprobs": []})));
    events.extend(
        output
            .iter()
            .enumerate()
            .map(|(index, item)| json!({"type": "response.output_item.done", "output_index": index, "item": item})),
    );
    let usage = json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 0}, "output_tokens": 7, "output_tokens_details": {"reasoning_tokens": 3}, "total_tokens": 107});
    let response = json!({"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "status": "completed", "output": output, "parallel_tool_calls": true, "tool_choice": "auto", "tools": [], "usage": usage});
    events.push(json!({"type": "response.completed", "response": response}));
    events.iter_mut().enumerate().for_each(|(number, event)| event["sequence_number"] = number.into());
    events
}

fn messages(answers: bool) -> Vec<Value> {
    let call = |city| {
        (
            json!({"type": "tool_use", "id": format!("toolu_{city}"), "name": "clock", "input": {}}),
            vec![json!({"type": "input_json_delta", "partial_json": arguments(city)})],
        )
    };
    let thinking = vec![
        json!({"type": "thinking_delta", "thinking": THOUGHT}),
        json!({"type": "signature_delta", "signature": SIGNATURE}),
    ];
    let blocks = match answers {
        true => vec![(
            json!({"type": "text", "text": ""}),
            Vec::from_iter(ANSWER.split_inclusive(' ').map(|word| json!({"type": "text_delta", "text": word}))),
        )],
        false => vec![
            (json!({"type": "thinking", "thinking": "", "signature": ""}), thinking),
            call(CITIES[0]),
            call(CITIES[1]),
        ],
    };
    let usage = json!({"input_tokens": 40, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 0, "output_tokens": 1});
    let mut events = vec![
        json!({"type": "message_start", "message": {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}}),
    ];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.into_iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": if answers { "end_turn" } else { "tool_use" }}, "usage": {"output_tokens": 7}}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn gemini(answers: bool) -> Vec<Value> {
    let call = |city| json!({"name": "clock", "args": {"city": city}});
    let parts = match answers {
        true => Vec::from_iter(ANSWER.split_inclusive(' ').map(|word| json!({"text": word}))),
        false => vec![
            json!({"text": THOUGHT, "thought": true}),
            json!({"functionCall": call(CITIES[0]), "thoughtSignature": SIGNATURE}),
            json!({"functionCall": call(CITIES[1])}),
        ],
    };
    let mut events = Vec::from_iter(
        parts.into_iter().map(|part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]})),
    );
    let last = events.last_mut().unwrap();
    last["candidates"][0]["finishReason"] = "STOP".into();
    last["usageMetadata"] = json!({"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 4, "thoughtsTokenCount": 3});
    events
}

fn converse(answers: bool) -> Vec<Value> {
    let delta = |index: usize, delta: Value| json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}});
    let mut events = vec![json!({"messageStart": {"role": "assistant"}})];
    if answers {
        events.extend(ANSWER.split_inclusive(' ').map(|word| delta(0, json!({"text": word}))));
    } else {
        events.extend(
            [json!({"text": THOUGHT}), json!({"signature": SIGNATURE})]
                .map(|part| delta(0, json!({"reasoningContent": part}))),
        );
        for (index, city) in (1..).zip(CITIES) {
            let start = json!({"toolUse": {"toolUseId": format!("tooluse_{city}"), "name": "clock"}});
            events.push(json!({"contentBlockStart": {"contentBlockIndex": index, "start": start}}));
            events.push(delta(index, json!({"toolUse": {"input": arguments(city)}})));
        }
    }
    events.push(json!({"messageStop": {"stopReason": if answers { "end_turn" } else { "tool_use" }}}));
    let usage = json!({"inputTokens": 40, "cacheReadInputTokens": 60, "outputTokens": 7, "totalTokens": 107});
    events.push(json!({"metadata": {"usage": usage, "metrics": {"latencyMs": 5}}}));
    events
}

/// An agent with the `clock` tool, and `more` under it.
pub fn clock_agent(tools: &super::Mock, more: &str) -> baton_abl::Sources {
    let tool = "clock(city: string, tags?: array, größe?: any) -> {time: string}";
    super::project(&format!(
        "AGENT: A\nGOAL: \"Tell the time\"\nTOOLS:\n  {tool}\n{more}\n---\n[tools.clock]\nurl = \"{}\"",
        tools.url
    ))
}

/// One for each protocol.
pub const MODELS: [&str; 5] =
    ["openai/qwen3-max", "openai-responses/m", "anthropic/m", "gemini/m", "bedrock/us.m-v1:0"];

//! Each provider's protocol, and what models really send.

use crate::support::providers::{ANSWER, MODELS, SIGNATURE, THOUGHT, answer, clock_agent};
use crate::support::*;

const READ_ONLY: &str = "    side_effects: false";

async fn clock() -> Mock {
    Mock::in_turn([Reply::json(json!({"time": "12:00", "internal": "undeclared"}))]).await
}

fn streamed(events: &[Value]) -> String {
    events.iter().filter(|event| event["type"] == "delta").map(|event| event["text"].as_str().unwrap()).collect()
}

fn chat_stream(deltas: &[Value], finish: &str) -> Reply {
    let choices =
        deltas.iter().map(|delta| json!({"delta": delta})).chain([json!({"delta": {}, "finish_reason": finish})]);
    Reply::events(choices.map(|choice| format!("data: {}", json!({"choices": [choice]}))))
}

#[tokio::test]
async fn a_model_thinks_calls_tools_and_streams_in_each_protocol() {
    let tools = clock().await;
    let server = Server::with(&clock_agent(&tools, READ_ONLY), None).await;
    let places = [
        ("/v1/chat/completions", "authorization"),
        ("/v1/responses", "authorization"),
        ("/v1/messages", "x-api-key"),
        ("/v1beta/models/m:streamGenerateContent?alt=sse", "x-goog-api-key"),
        ("/model/us.m-v1%3A0/converse-stream", "authorization"),
    ];
    for (name, (path, header)) in MODELS.into_iter().zip(places) {
        let (model, calls_before) = (Mock::start(answer).await, tools.requests().len());
        server.put("/v1/models/default", json!({"model": name, "url": model.url, "api_key": "tenant-model-key"})).await;
        let chat = server.chat().await;
        let events = chat.socket("").await.say("What time is it in Oslo and Lima?").await;
        assert_eq!((streamed(&events).as_str(), chat.transcript().await[1].as_str()), (ANSWER, ANSWER), "{name}");

        let cities = Vec::from_iter(tools.requests().drain(calls_before..).map(|call| call.json));
        assert_eq!(cities, [json!({"city": "Oslo"}), json!({"city": "Lima"})], "{name}");
        let [_, second] = &model.requests()[..] else { panic!("{name} was not asked twice") };
        assert!(second.uri == path && second.header(header).ends_with("tenant-model-key"), "{name}");
        assert!(second.json.get("model").is_none_or(|sent| name.ends_with(&format!("/{}", sent.as_str().unwrap()))));
        assert!(second.text().contains("12:00") && !second.text().contains("undeclared"), "{name}");
        assert_eq!(second.text().matches(SIGNATURE).count(), 1, "{name} got its two calls as two replies");
        let call = chat.events("llm_call").await.remove(0);
        let usage = json!([call["model"], call["inputTokens"], call["cachedTokens"], call["outputTokens"]]);
        assert_eq!(usage, json!([name, 100, 60, 7]));
    }
    let stored = server::dump(&server.database).await;
    assert!(["tenant-model-key", SIGNATURE, THOUGHT].iter().all(|secret| !stored.contains(secret)));
}

#[tokio::test]
async fn reasoning_outlasts_the_wait_for_an_approval() {
    let tools = clock().await;
    let server = Server::with(&clock_agent(&tools, "    confirm: always"), None).await;
    for name in MODELS {
        let model = Mock::start(answer).await;
        server.put("/v1/models/default", json!({"model": name, "url": model.url, "api_key": "k"})).await;
        let chat = server.chat().await;
        assert!(chat.say("Set the clocks").await.contains("Lima"), "{name}");
        assert_eq!((chat.say("yes").await.as_str(), model.requests().len()), (ANSWER, 2), "{name}");
    }
}

#[tokio::test]
async fn reasoning_reaches_no_other_agent_and_no_other_model() {
    let tools = clock().await;
    let (thinker, other) = (Mock::start(answer).await, Mock::in_turn([say("Hello.")]).await);
    let server = Server::start(None).await;
    server.put("/v1/models/default", json!({"model": "openai/m", "url": other.url})).await;
    server.put("/v1/models/thinker", json!({"model": "openai/m", "url": thinker.url})).await;
    let route = "HANDOFF:\n  - TO: B\n    WHEN: last_clock_result IS SET\n    HISTORY: full\nAGENT: B\nGOAL: \"Talk\"";
    server.deploy(&clock_agent(&tools, &format!("{READ_ONLY}\nEXECUTION:\n  model: thinker\n{route}"))).await;
    assert_eq!(server.chat().await.say("Time in Oslo?").await, "Hello.");
    let seen = other.text_seen_by("B");
    assert!(seen.contains("Time in Oslo?") && !seen.contains(SIGNATURE) && !seen.contains("12:00"));

    server.deploy(&clock_agent(&tools, &format!("{READ_ONLY}\nEXECUTION:\n  model: thinker"))).await;
    let chat = server.chat().await;
    assert_eq!(chat.say("Time in Oslo?").await, ANSWER);
    server.put("/v1/models/thinker", json!({"model": "openai/another", "url": other.url})).await;
    chat.say("Thank you, and in Rome?").await;
    let seen = other.text_seen_by("A");
    assert!(seen.contains("12:00") && !seen.contains(SIGNATURE));
}

#[tokio::test]
async fn reasoning_in_the_text_is_never_streamed_to_the_customer() {
    let server = Server::with(&project("AGENT: A\nGOAL: \"Talk\""), None).await;
    let unopened = ["He may ", "be lying.", "</think>\n", "Which one?"];
    // The last model's name gives nothing away, so it is known only by its first reply.
    for (name, pieces, known_from) in [
        ("openai/m", ["<thi", "nk>He may ", "be lying.</think>", "Which one?"], 0),
        ("openai/DeepSeek-R1", unopened, 0),
        ("openai/m", unopened, 1),
    ] {
        let model = Mock::in_turn([chat_stream(&pieces.map(|piece| json!({"content": piece})), "stop")]).await;
        server.put("/v1/models/default", json!({"model": name, "url": model.url})).await;
        for reply in 0..2 {
            let events = server.chat().await.socket("").await.say("I want my money").await;
            assert_eq!(events[events.len() - 2]["text"], "Which one?");
            if reply >= known_from {
                assert_eq!(streamed(&events), "Which one?");
                assert!(!json!(events).to_string().contains("lying"));
            }
        }
    }
}

#[tokio::test]
async fn a_bare_call_does_not_clear_a_model_for_streaming() {
    let tools = clock().await;
    let reasoned = ["He may ", "be lying.", "</think>", "Noon."].map(|piece| json!({"content": piece}));
    let model = Mock::in_turn([call("clock", json!({"city": "Oslo"})), chat_stream(&reasoned, "stop")]).await;
    let server = Server::start(None).await;
    server.put("/v1/models/default", json!({"model": "openai/deepseek-r1", "url": model.url})).await;
    server.deploy(&clock_agent(&tools, "")).await;
    let events = server.chat().await.socket("").await.say("Time in Oslo?").await;
    assert_eq!((streamed(&events).as_str(), model.requests().len()), ("Noon.", 2));
}

#[tokio::test]
async fn a_reply_that_a_tag_or_an_error_has_cut_is_not_sent_as_whole() {
    let chunk = json!({"choices": [{"index": 0, "delta": {"content": "First, "}}]});
    let flat_error =
        [chunk.to_string(), json!({"object": "error", "message": "out of memory"}).to_string(), "[DONE]".into()];
    for reply in [say("First, add a <reasoning> tag. Then never share your PIN."), Reply::events(flat_error)] {
        let model = Mock::in_turn([reply]).await;
        let said = Talk::new(&project("AGENT: A\nGOAL: \"Talk\""), Some(&model)).await.say("How?").await;
        assert!(said.contains("couldn't answer"), "{said}");
    }
}

#[tokio::test]
async fn a_refused_setting_is_given_up_once_and_remembered() {
    let tools = clock().await;
    let sources = clock_agent(&tools, "EXECUTION:\n  temperature: 0.2\n  max_tokens: 300");
    let refusal = |message: &str| Reply::error(400, json!({"error": {"message": message}}));
    let model = Mock::start(move |request| match request.json.get("max_tokens") {
        Some(_) => refusal("Use 'max_completion_tokens' in place of 'max_tokens'."),
        None if request.json["reasoning_effort"] != "none" => refusal("Tools need another reasoning_effort."),
        None => say("Hello."),
    })
    .await;
    Talk::new(&sources, Some(&model)).await.expect(&[("one", "Hello."), ("two", "Hello.")]).await;
    let last = &model.requests()[3].json;
    assert_eq!(
        json!([model.requests().len(), last["max_completion_tokens"], last["temperature"]]),
        json!([4, 300, 0.2])
    );

    let silent =
        Mock::start(
            |request| if request.json.get("temperature").is_some() { Reply::status(400) } else { say("Hello.") },
        )
        .await;
    // A refusal that names nothing is believed the second time.
    Talk::new(&sources, Some(&silent)).await.expect(&[("one", "Hello."), ("two", "Hello."), ("three", "Hello.")]).await;
    assert_eq!(silent.requests().len(), 5);
}

#[tokio::test]
async fn claude_is_asked_again_without_reasoning_that_it_no_longer_takes() {
    let stale = json!({"type": "error", "error": {"type": "invalid_request_error", "message": "Invalid `signature` in `thinking` block."}});
    let model = Mock::start(move |request| match request.text().contains(SIGNATURE) {
        true => Reply::error(400, stale.clone()),
        false => Reply::events(providers::events(request).iter().map(|event| format!("data: {event}"))),
    })
    .await;
    let server = Server::with(&clock_agent(&clock().await, READ_ONLY), None).await;
    server.put("/v1/models/default", json!({"model": "anthropic/m", "url": model.url})).await;
    for conversation in 1..=2 {
        assert_eq!(server.chat().await.say("Time?").await, ANSWER);
        assert_eq!(model.requests().len(), 3 * conversation);
    }
}

#[tokio::test]
async fn the_start_of_a_prompt_stays_the_same_and_is_marked_for_caching() {
    let model = Mock::start(answer).await;
    let server = Server::with(&clock_agent(&clock().await, READ_ONLY), None).await;
    server.put("/v1/models/default", json!({"model": "anthropic/m", "url": model.url})).await;
    server.chat().await.say("Time? I am ann@example.com").await;
    server.chat_with(json!({"channel": "sms", "timezone": "Asia/Tokyo"})).await.say("And now?").await;
    let starts = Vec::from_iter(
        model.requests().into_iter().map(|request| json!([request.json["tools"], request.json["system"][0]])),
    );
    assert!(starts.len() == 4 && starts.iter().all(|start| *start == starts[0]));
    assert_eq!(starts[0][1]["cache_control"], json!({"type": "ephemeral"}));
}

#[tokio::test]
async fn a_faulty_call_goes_back_to_the_model_and_never_to_the_tool() {
    let written =
        |arguments: &str| json!({"tool_calls": [{"id": "a", "function": {"name": "clock", "arguments": arguments}}]});
    let faults = [
        (chat_stream(&[written(r#"{"city": "Ber"#)], "length"), "too long"),
        (chat_stream(&[written("{city: Oslo}")], "tool_calls"), "not one valid JSON object"),
        (
            chat_stream(&[json!({"content": "<tool_call>{\"name\": \"clock\"}</tool_call>"})], "stop"),
            "could not be read",
        ),
        (call("clocks", json!({})), "named no tool"),
        (call("clock", json!({"city": "[pii:email:1]"})), "not copied exactly"),
        (
            call("clock", json!({"city": "Oslo"})).and_call("clock", json!({"city": "[[pii:email:4]]"})),
            "not copied exactly",
        ),
        (say("I have written to [[pii:email]]."), "not copied exactly"),
    ];
    for (fault, told) in faults {
        let (tools, mended) = (clock().await, call("clock", json!({"city": "[[pii:email:1]]"})));
        let model = Mock::in_turn([fault, mended, say("Done.")]).await;
        let sources = clock_agent(&tools, "    confirm: never\n    pii_access: original");
        assert_eq!(Talk::new(&sources, Some(&model)).await.say("Use ann@example.com").await, "Done.", "{told}");
        assert!(model.requests()[1].text().contains(told), "{told}");
        assert_eq!(
            Vec::from_iter(tools.requests().into_iter().map(|call| call.json)),
            [json!({"city": "ann@example.com"})]
        );
    }
}

#[tokio::test]
async fn a_reply_that_was_cut_off_is_not_sent() {
    let model = Mock::in_turn([chat_stream(&[json!({"content": "You owe nothing unless"})], "length")]).await;
    let mut talk = Talk::new(&project("AGENT: A\nGOAL: \"Talk\""), Some(&model)).await;
    let reply = talk.say("What do I owe?").await;
    assert!(reply.contains("couldn't answer just now") && !reply.contains("You owe"), "{reply}");
    assert_eq!((model.requests().len(), &talk.event("llm_call")["error"]), (2, &json!("cut_off")));
}

#[tokio::test]
async fn a_whole_reply_is_read_in_each_protocol_even_when_a_stream_was_asked_for() {
    let text = json!([{"type": "text", "text": "Hello."}]);
    let replies = [
        json!({"choices": [{"message": {"content": "Hello.", "tool_calls": null}, "finish_reason": "stop"}]}),
        json!({"status": "completed", "error": null, "output": [{"type": "message", "content": [{"type": "output_text", "text": "Hello."}]}]}),
        json!({"type": "message", "content": text, "stop_reason": "end_turn"}),
        json!({"candidates": [{"content": {"parts": [{"text": "Hello."}]}, "finishReason": "STOP"}]}),
        json!({"output": {"message": {"content": [{"text": "Hello."}]}}, "stopReason": "end_turn"}),
    ];
    let server = Server::with(&project("AGENT: A\nGOAL: \"Talk\""), None).await;
    for (name, reply) in MODELS.into_iter().zip(replies) {
        let model = Mock::in_turn([Reply::json(reply)]).await;
        server.put("/v1/models/default", json!({"model": name, "url": model.url, "api_key": "k"})).await;
        assert_eq!(server.chat().await.say("What can you tell me?").await, "Hello.", "{name}");
    }
}

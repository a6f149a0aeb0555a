//! The ways in which servers depart from the protocols that they copy. Whole conversations in each protocol's own
//! form are in the `providers` tests of the `baton` crate.

use baton_engine::{Failure, FailureKind, ModelReply};
use serde_json::{Value, json};

use crate::model::{Protocol, read_stream, write_follow_up};

async fn read(protocol: Protocol, events: impl IntoIterator<Item = Value>) -> Result<ModelReply, Failure> {
    let stream = Vec::from_iter(events.into_iter().map(|event| format!("data: {event}"))).join("\r\n\r\n");
    read_stream(protocol, stream.as_bytes().chunks(5).map(Vec::from).collect()).await
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

#[tokio::test]
async fn each_streamed_call_is_read_once_however_it_is_numbered() {
    let (one, two) = (r#"{"n":1}"#, r#"{"n":2}"#);
    // A piece is an index, an id, a name and arguments.
    type Piece<'a> = (Option<u64>, &'a str, &'a str, &'a str);
    let cases: [(&str, &[Piece], &[i32]); 11] = [
        ("from 1", &[(Some(1), "a", "f", ""), (Some(1), "", "", one)], &[1]),
        ("a huge index", &[(Some(u64::MAX), "a", "f", one)], &[1]),
        ("no index", &[(None, "a", "f", "{\"n\""), (None, "", "", ":1}"), (None, "b", "f", two)], &[1, 2]),
        ("all 0", &[(Some(0), "a", "f", one), (Some(0), "b", "f", two)], &[1, 2]),
        ("all 0, with no ids", &[(Some(0), "", "f", one), (Some(0), "", "f", two)], &[1, 2]),
        (
            "interleaved",
            &[(Some(0), "a", "f", ""), (Some(1), "b", "f", ""), (Some(0), "", "", one), (Some(1), "", "", two)],
            &[1, 2],
        ),
        ("named in every piece", &[(Some(0), "a", "f", "{\"n\""), (Some(0), "a", "f", ":1}")], &[1]),
        ("a new id in every piece", &[(Some(0), "a", "f", "{\"n\""), (Some(0), "b", "", ":1}")], &[1]),
        ("named late", &[(Some(0), "a", "", ""), (Some(0), "", "f", one)], &[1]),
        ("opened with an empty object", &[(Some(0), "a", "f", "{}"), (Some(0), "", "", one)], &[1]),
        (
            "sent again whole",
            &[(Some(0), "a", "f", "{\"n\": "), (Some(0), "", "", "1}"), (Some(1), "a", "f", one)],
            &[1],
        ),
    ];
    for (case, pieces, expected) in cases {
        let events = pieces.iter().map(|(index, id, name, arguments)| {
            delta(
                json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
            )
        });
        let reply = read(Protocol::Chat, events.chain([finish("stop")])).await.unwrap();
        let found = Vec::from_iter(reply.calls.into_iter().map(|call| (call.name, call.arguments)));
        assert_eq!(found, Vec::from_iter(expected.iter().map(|n| ("f".to_owned(), json!({"n": n})))), "{case}");
    }
}

#[tokio::test]
async fn a_stream_is_whole_only_if_it_says_that_it_has_finished() {
    use FailureKind::{CutOff, Malformed, Status};
    use Protocol::*;
    let text = delta(json!({"content": "Hi"}));
    let claude = |reason| json!({"type": "message_delta", "delta": {"stop_reason": reason}});
    let incomplete = json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}});
    let cases = [
        (Chat, vec![text.clone(), finish("stop")], None),
        (Chat, vec![text.clone()], Some(Malformed)),
        (Chat, vec![text.clone(), finish("length"), finish("stop")], Some(CutOff)),
        (Chat, vec![text.clone(), finish("content_filter")], Some(Status)),
        (Chat, vec![text, json!({"error": {"message": "Out of memory"}})], Some(Status)),
        (Responses, vec![json!({"type": "response.output_text.delta", "delta": "Hi"})], Some(Malformed)),
        (Responses, vec![json!({"type": "response.incomplete", "response": incomplete})], Some(CutOff)),
        (Responses, vec![json!({"type": "response.failed", "response": {"status": "failed"}})], Some(Status)),
        (Messages, vec![claude("end_turn")], None),
        (Messages, vec![claude("model_context_window_exceeded")], Some(CutOff)),
        (Messages, vec![claude("refusal")], Some(Status)),
        (Gemini, vec![json!({"candidates": [{"content": {"parts": [{"text": "Hi"}]}}]})], Some(Malformed)),
        (Gemini, vec![json!({"candidates": [{"finishReason": "MAX_TOKENS"}]})], Some(CutOff)),
    ];
    for (protocol, events, expected) in cases {
        let found = read(protocol, events.clone()).await.map_or_else(Some, |reply| reply.unfinished.map(|why| *why));
        assert_eq!(found.map(|failure| failure.kind), expected, "{events:?}");
    }
}

#[tokio::test]
async fn reasoning_goes_back_under_the_key_that_it_came_with() {
    let block =
        |text, signature| json!({"thinking_blocks": [{"type": "thinking", "thinking": text, "signature": signature}]});
    let signed = json!({"google": {"thought_signature": "S"}});
    let cases = [
        (
            vec![json!({"reasoning_content": "a"}), json!({"reasoning_content": "b"})],
            json!(null),
            "/reasoning_content",
            json!("ab"),
        ),
        (vec![json!({"reasoning": "a"})], json!(null), "/reasoning", json!("a")),
        (
            vec![block("a", ""), block("b", ""), block("", "S")],
            json!(null),
            "/thinking_blocks",
            block("ab", "S")["thinking_blocks"].take(),
        ),
        (vec![], signed.clone(), "/tool_calls/0/extra_content", signed),
    ];
    for (deltas, extra, place, expected) in cases {
        let call = json!({"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": {"n": 1}}, "extra_content": extra}]});
        let reply =
            read(Protocol::Chat, deltas.into_iter().chain([call]).map(delta).chain([finish("tool_calls")])).await;
        let request = write_follow_up(Protocol::Chat, reply.unwrap()).unwrap();
        assert_eq!(request["messages"][1].pointer(place), Some(&expected), "{place}");
    }
}

#[tokio::test]
async fn endless_calls_or_text_are_refused() {
    let call = |n: u32| delta(json!({"tool_calls": [{"index": n, "id": n.to_string(), "function": {"name": "f"}}]}));
    assert_eq!(read(Protocol::Chat, (0..300).map(call)).await.unwrap_err().kind, FailureKind::TooLarge);
    let line = vec![b"data: ".repeat(20_000); 20];
    assert_eq!(read_stream(Protocol::Chat, line).await.unwrap_err().kind, FailureKind::TooLarge);
}

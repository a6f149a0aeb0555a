//! A model, a remote agent and receivers that do as little as they can.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpSocket;

use crate::client::Wire;

pub const MODEL_REPLY: &str = "Of course.";

/// Gives its URL. It sends the first part of the body at once, if there is one, and the rest after `pause`.
fn serve(
    content_type: &str,
    (first, rest): (&str, &str),
    pause: Duration,
    on_request: impl Fn(&[u8]) + Clone + Send + 'static,
) -> String {
    let length = first.len() + rest.len();
    let response: Arc<str> =
        format!("HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\ncontent-length: {length}\r\n\r\n{first}{rest}")
            .into();
    let at_once = if first.is_empty() { 0 } else { response.len() - rest.len() };
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let listener = socket.listen(4_096).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut wire, response, on_request) = (Wire::new(stream), response.clone(), on_request.clone());
            tokio::spawn(async move {
                while let Some((_, body)) = wire.receive().await {
                    on_request(body);
                    let (first, rest) = response.as_bytes().split_at(at_once);
                    _ = wire.stream.write_all(first).await;
                    if !pause.is_zero() {
                        tokio::time::sleep(pause).await;
                    }
                    _ = wire.stream.write_all(rest).await;
                }
            });
        }
    });
    url
}

fn last_chunk(text: &str) -> String {
    let chunk = format!(
        r#"{{"choices":[{{"index":0,"delta":{{"content":"{text}"}},"finish_reason":"stop"}}],"usage":{{"prompt_tokens":90,"completion_tokens":3}}}}"#
    );
    format!("data: {chunk}\n\ndata: [DONE]\n\n")
}

pub fn model(pause: Duration) -> String {
    serve("text/event-stream", ("", &last_chunk(MODEL_REPLY)), pause, |_| {})
}

/// Says its first word at once, and the rest after `pause`.
pub fn streaming_model(pause: Duration) -> String {
    let (word, rest) = MODEL_REPLY.split_once(' ').unwrap();
    let first = format!(r#"{{"choices":[{{"index":0,"delta":{{"content":"{word} "}}}}]}}"#);
    serve("text/event-stream", (&format!("data: {first}\n\n"), &last_chunk(rest)), pause, |_| {})
}

/// Keeps the conversation, and says what the model does.
pub fn remote_agent() -> String {
    let answer = format!(r#"{{"status":"continue","text":"{MODEL_REPLY}"}}"#);
    serve("application/json", ("", &answer), Duration::ZERO, |_| {})
}

pub fn receiver(on_request: impl Fn(&[u8]) + Clone + Send + 'static) -> String {
    serve("text/plain", ("", ""), Duration::ZERO, on_request)
}

/// Also gives the count of the handoff spans that it has received.
pub fn collector() -> (String, Arc<AtomicUsize>) {
    let handoffs = Arc::new(AtomicUsize::new(0));
    let (own, mark) = (handoffs.clone(), regex::bytes::Regex::new(r"baton\.handoff\.from").unwrap());
    let count = move |body: &[u8]| _ = own.fetch_add(mark.find_iter(body).count(), Ordering::Relaxed);
    (serve("application/x-protobuf", ("", ""), Duration::ZERO, count), handoffs)
}

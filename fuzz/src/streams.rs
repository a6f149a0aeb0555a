//! A model's stream must read the same however the network splits it, and never panic.

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use baton_connect::{Protocol, read_stream, write_follow_up};

/// Gives a line of the input valid framing, so that the fuzzer gets past it. For Bedrock, a line is a type and a payload.
fn framed(protocol: Protocol, line: &[u8]) -> Vec<u8> {
    if protocol != Protocol::Converse {
        return [b"data: ", line, b"\n\n"].concat();
    }
    let (kind, payload) = line.split_at(line.iter().position(|byte| *byte == b' ').unwrap_or(0));
    let header = |name, value: String| Header::new(name, HeaderValue::String(value.into()));
    let message = Message::new(payload.to_vec())
        .add_header(header(":message-type", "event".into()))
        .add_header(header(":event-type", String::from_utf8_lossy(kind).into()));
    let mut frame = Vec::new();
    _ = write_message_to(&message, &mut frame);
    frame
}

pub fn check(protocol: Protocol, input: &[u8]) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let read = |bytes: &[u8], size: usize| runtime.block_on(read_stream(protocol, bytes.chunks(size).map(Vec::from).collect()));
    _ = read(input, 7);

    let stream = Vec::from_iter(input.split(|byte| *byte == b'\n').flat_map(|line| framed(protocol, line)));
    if let Ok(whole) = read(&stream, usize::MAX) {
        let split = read(&stream, 1 + input.len() % 13).unwrap();
        assert_eq!((&whole.text, &whole.calls), (&split.text, &split.calls));
        write_follow_up(protocol, whole);
    }
}

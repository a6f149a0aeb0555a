//! Reads a reply's body within bounds: one JSON document, server-sent events, or AWS's binary events.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use aws_smithy_eventstream::smithy::parse_response_headers;
use bytes::{Bytes, BytesMut};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use serde_json::{Value, json};
use sse_stream::SseStream;

use super::draft::Draft;
use super::protocol::Protocol;
use crate::http::{Attempt, malformed, too_large};
use crate::{Intake, REPLY_BYTES, intake};

/// A stream wraps each few letters in an event of some hundred bytes.
const STREAM_BYTES: usize = 32 * REPLY_BYTES;
/// How long a finished stream is given to close, which frees its connection for another call.
const TIME_TO_CLOSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub(super) enum Framing {
    Whole,
    ServerSent,
    Aws,
}

impl Framing {
    /// Decides by the reply's content type, since some servers stream, or do not, whatever the request asked for.
    pub fn of(content_type: &str, streams: bool) -> Framing {
        match content_type {
            _ if content_type.contains("amazon.eventstream") => Framing::Aws,
            _ if content_type.contains("event-stream") || (streams && !content_type.contains("json")) => {
                Framing::ServerSent
            }
            _ => Framing::Whole,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BodyError {
    #[error(transparent)]
    Transport(#[from] reqwest::Error),
    #[error("too large")]
    TooLarge,
    #[error("unreadable")]
    Unreadable,
}

impl From<BodyError> for Attempt {
    fn from(error: BodyError) -> Attempt {
        match error {
            BodyError::Transport(error) => super::broken(error),
            BodyError::TooLarge => too_large().into(),
            BodyError::Unreadable => malformed("the model's reply could not be read").into(),
        }
    }
}

/// `None` is the `[DONE]` that ends OpenAI's streams.
pub(crate) type Events<'a> = BoxStream<'a, Result<Option<Value>, BodyError>>;

fn parse(json: &[u8]) -> Result<Value, BodyError> {
    serde_json::from_slice(json).map_err(|_| BodyError::Unreadable)
}

fn whole<'a>(chunks: impl Stream<Item = Result<Bytes, BodyError>> + Send + 'a) -> Events<'a> {
    stream::once(async { parse(&chunks.try_collect::<BytesMut>().await?).map(Some) }).boxed()
}

pub(crate) fn server_sent<'a>(chunks: impl Stream<Item = Result<Bytes, BodyError>> + Send + 'a) -> Events<'a> {
    // Some servers end the last event with the connection, and no blank line.
    let chunks = chunks.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    let events = SseStream::from_bytes_stream(chunks).map_err(|error| match error {
        sse_stream::Error::Body(own) => own.downcast().map_or(BodyError::Unreadable, |own| *own),
        _ => BodyError::Unreadable,
    });
    let read = async |event: sse_stream::Sse| match event.data.as_deref().map(str::trim) {
        None | Some("") => Ok(None),
        Some("[DONE]") => Ok(Some(None)),
        Some(json) => parse(json.as_bytes()).map(|event| Some(Some(event))),
    };
    events.try_filter_map(read).boxed()
}

/// Gives each event as an object with the event's type as its one key.
fn aws<'a>(chunks: impl Stream<Item = Result<Bytes, BodyError>> + Send + 'a) -> Events<'a> {
    let (mut decoder, mut buffer) = (MessageFrameDecoder::new(), BytesMut::new());
    let decode = move |chunk: Result<Bytes, BodyError>| {
        buffer.extend(chunk?);
        let mut events = Vec::new();
        while let DecodedFrame::Complete(frame) =
            decoder.decode_frame(&mut buffer).map_err(|_| BodyError::Unreadable)?
        {
            let headers = parse_response_headers(&frame).map_err(|_| BodyError::Unreadable)?;
            let (kind, payload) = (headers.smithy_type.as_str(), parse(frame.payload())?);
            events.push(Ok(Some(match headers.message_type.as_str() {
                "event" => json!({kind: payload}),
                _ => json!({"error": {"type": kind, "message": payload["message"]}}),
            })));
        }
        Ok::<_, BodyError>(stream::iter(events))
    };
    chunks.map(decode).try_flatten().boxed()
}

/// `progress` is told of the draft after each event.
pub(super) async fn read(
    chunks: impl Stream<Item = Result<Bytes, BodyError>> + Send,
    (protocol, framing): (Protocol, Framing),
    intake: Intake<'_>,
    mut progress: impl FnMut(&Draft),
) -> Result<Draft, Attempt> {
    /// An event that is over this size is counted as held while it comes in.
    const SMALL_EVENT: usize = 4 << 10;
    let (event_bytes, mut total) = (Arc::new(AtomicUsize::new(0)), 0);
    let bounded = chunks.and_then(|chunk| {
        total += chunk.len();
        let before = event_bytes.fetch_add(chunk.len(), Ordering::Relaxed);
        let is_whole = matches!(framing, Framing::Whole);
        let is_large = before > SMALL_EVENT || (is_whole && total > SMALL_EVENT);
        if is_large {
            intake(intake::parsed_size(&chunk));
        }
        let fits = before <= REPLY_BYTES && total <= if is_whole { REPLY_BYTES } else { STREAM_BYTES };
        async move {
            if is_large {
                // Yield, so that a caller that is now over its memory limit can cancel before the event is parsed.
                tokio::task::yield_now().await;
            }
            if fits { Ok(chunk) } else { Err(BodyError::TooLarge) }
        }
    });
    let mut events = pin!(match framing {
        Framing::Whole => whole(bounded),
        Framing::ServerSent => server_sent(bounded),
        Framing::Aws => aws(bounded),
    });

    let mut draft = Draft::default();
    while !draft.is_closed {
        let held = draft.bytes();
        match events.next().await {
            Some(Ok(Some(event))) => protocol.read(&event, &mut draft)?,
            Some(Ok(None)) => draft.is_closed = true,
            // The model had finished, and only its count of tokens is lost.
            Some(Err(BodyError::Transport(_))) if draft.ending.is_some() => return Ok(draft),
            Some(Err(error)) => return Err(error.into()),
            None => {
                draft.is_closed = matches!(framing, Framing::Whole) && draft.bytes() > 0;
                return Ok(draft);
            }
        }
        event_bytes.store(0, Ordering::Relaxed);
        draft.check_size()?;
        intake(draft.bytes() - held);
        progress(&draft);
    }
    _ = tokio::time::timeout(TIME_TO_CLOSE, events.next()).await;
    Ok(draft)
}

//! Bounds what a tenant's model may send. genai reads a body, or a line of a stream, whole, and takes no other
//! transport. So it calls this loopback relay, which makes the guarded call.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::{AUTHORIZATION, CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures::StreamExt;
use parking_lot::Mutex;
use url::Url;

use crate::http::{Attempt, body_of, too_large};
use crate::model::broken;
use crate::{Intake, REPLY_BYTES, intake};

/// A stream wraps each few letters in an event of about this size.
const EVENT_BYTES: usize = 250;
const STREAM_BYTES: usize = 32 * REPLY_BYTES;

struct Call {
    client: reqwest::Client,
    base_url: Url,
    streams: bool,
    intake: Intake,
    failure: Mutex<Option<Attempt>>,
}

type Calls = Arc<Mutex<HashMap<String, Arc<Call>>>>;

pub(crate) struct Relay {
    address: SocketAddr,
    calls: Calls,
}

/// Lets one call through, until it is dropped.
pub(crate) struct Ticket<'r> {
    relay: &'r Relay,
    name: String,
    call: Arc<Call>,
}

impl Relay {
    pub async fn start() -> io::Result<Relay> {
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let relay = Relay { address: listener.local_addr()?, calls: Calls::default() };
        let routes = axum::Router::new().fallback(forward).layer(DefaultBodyLimit::max(STREAM_BYTES));
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        tokio::spawn(axum::serve(listener, routes.with_state(relay.calls.clone())).into_future());
        Ok(relay)
    }

    pub fn admit(&self, client: &reqwest::Client, base_url: Url, streams: bool) -> Ticket<'_> {
        let call = Arc::new(Call {
            client: client.clone(),
            base_url,
            streams,
            intake: intake::current(),
            failure: None.into(),
        });
        let name = format!("{:032x}", rand::random::<u128>());
        self.calls.lock().insert(name.clone(), call.clone());
        Ticket { relay: self, name, call }
    }
}

impl Ticket<'_> {
    pub fn base_url(&self) -> String {
        format!("http://{}/{}/", self.relay.address, self.name)
    }

    /// Why the call failed beyond the relay, if it did.
    pub fn failure(&self) -> Option<Attempt> {
        self.call.failure.lock().take()
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.relay.calls.lock().remove(&self.name);
    }
}

impl Call {
    fn fail(&self, attempt: Attempt) -> io::Error {
        *self.failure.lock() = Some(attempt);
        io::ErrorKind::ConnectionAborted.into()
    }
}

async fn forward(State(calls): State<Calls>, uri: Uri, mut headers: HeaderMap, body: Bytes) -> Response {
    let path = uri.path().strip_prefix('/').and_then(|path| path.split_once('/'));
    let Some((call, rest)) = path.and_then(|(name, rest)| Some((calls.lock().get(name)?.clone(), rest))) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    headers.remove(HOST);
    let mut url = call.base_url.clone();
    url.set_path(&format!("{}{rest}", call.base_url.path()));
    url.set_query(
        call.base_url.query().into_iter().chain(uri.query()).map(String::from).reduce(|a, b| a + "&" + &b).as_deref(),
    );
    if !url.username().is_empty() {
        headers.remove(AUTHORIZATION);
    }
    let sent = call.client.post(url).headers(headers).body(body).send().await;
    let Ok(mut reply) = sent.map_err(|error| call.fail(broken(error))) else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    let (status, mut headers) = (reply.status(), std::mem::take(reply.headers_mut()));
    [CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING].into_iter().for_each(|name| _ = headers.remove(name));
    if !status.is_success() {
        return (status, headers, body_of(reply, call.intake.clone()).await.unwrap_or_default()).into_response();
    }
    let mut size = Size::default();
    let chunks = reply.bytes_stream().map(move |chunk| match chunk {
        Ok(chunk) if size.admits(&chunk, &call) => Ok(chunk),
        Ok(_) => Err(call.fail(too_large().into())),
        Err(error) => Err(call.fail(broken(error))),
    });
    (headers, Body::from_stream(chunks)).into_response()
}

#[derive(Default)]
struct Size {
    total: usize,
    /// Since the last blank line, which ends an event.
    event: usize,
    at_line_start: bool,
}

impl Size {
    fn admits(&mut self, chunk: &[u8], call: &Call) -> bool {
        self.total += chunk.len();
        if !call.streams {
            (call.intake)(intake::parsed_size(chunk));
            return self.total <= REPLY_BYTES;
        }
        // Little of an ordinary event outlasts its reading.
        let mut kept = chunk.len() / 16;
        for byte in chunk {
            kept += usize::from(self.event > 2 * EVENT_BYTES);
            self.event = if *byte == b'\n' && self.at_line_start { 0 } else { self.event + 1 };
            self.at_line_start = *byte == b'\n' || (*byte == b'\r' && self.at_line_start);
        }
        (call.intake)(kept);
        self.event <= REPLY_BYTES && self.total <= STREAM_BYTES
    }
}

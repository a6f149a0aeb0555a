//! A conversation over a WebSocket.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::http::HeaderMap;
use axum::response::Response;
use baton_router::telemetry::TraceParent;
use baton_router::{Follower, HISTORY_REWOUND, LiveEvent, STALE_ANSWER};
use futures::SinkExt;
use serde::Deserialize;
use tracing::Instrument;
use utoipa::ToSchema;

use crate::access::body::BODY_BYTES;
use crate::access::{Participant, token_protocol};
use crate::app::App;
use crate::chat::buffers::{Buffers, Inflow};
use crate::chat::events::{Resume, Resumed, resume, running_turn};
use crate::chat::messages::{ChosenAction, NewMessage};
use crate::http::extract::{Query, parse_json};
use crate::http::problem::{ApiResult, Problem};
use crate::http::request_log::{RequestContext, callers_trace};
use crate::http::validate::checked_name;
use crate::wire::client_event::{ClientEvent, Kind};
use crate::wire::sse::stream_end;

const PING_EVERY: Duration = Duration::from_secs(25);
/// A client that takes longer than this to accept a frame is dropped. It can resume.
const SEND_PATIENCE: Duration = Duration::from_secs(10);

/// What a client sends over the socket.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClientFrame {
    #[serde(rename = "type")]
    #[schema(inline)]
    kind: FrameKind,
    text: Option<String>,
    action: Option<ChosenAction>,
    /// The last turn that the customer had seen when they wrote this. If an agent has replied since, the message is
    /// refused with `stale_answer`.
    #[schema(minimum = 0)]
    answers_turn: Option<i32>,
    /// An idempotency key. The turn's `turn_completed` or `error` repeats it.
    id: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum FrameKind {
    Message,
    /// Gets a `pong`. A browser can neither send nor see the protocol's own pings.
    Ping,
}

/// Open a WebSocket
///
/// Send ClientFrame, and receive ClientEvent. A browser offers the subprotocols `baton` and its token.
#[utoipa::path(get, path = "/v1/conversations/{id}/ws", operation_id = "open_socket", security(("key" = ["chat"]), ("token" = [])), params(("id" = String, Path), Resume), responses((status = 101, description = "Open.")))]
pub(crate) async fn open(
    State(app): State<App>,
    participant: Participant,
    Query(query): Query<Resume>,
    headers: HeaderMap,
    Extension(RequestContext { log, .. }): Extension<RequestContext>,
    inflow: Option<Extension<Inflow>>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> ApiResult<Response> {
    const READ_BUFFER_BYTES: usize = 2 << 10;
    let resumed = match resume(&app, &participant, query).await {
        Err(problem) if problem.code != HISTORY_REWOUND => return Err(problem),
        resumed => resumed,
    };
    let upgrade = upgrade.map_err(|rejection| Problem::bad_request("not_a_websocket", rejection.body_text()))?;
    // A browser closes a socket unless one of the protocols that it offered is chosen.
    let protocols =
        std::iter::once("baton".to_owned()).chain(token_protocol(&headers).map(|(offered, _)| offered.to_owned()));
    let upgrade = upgrade
        .protocols(protocols.collect::<Vec<_>>())
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_message_size(BODY_BYTES)
        .max_frame_size(BODY_BYTES);
    let Resumed { follower, after, joins_running_turn, permit } = match resumed {
        Ok(resumed) => resumed,
        // A browser hides why a handshake failed, so this is told on the socket.
        Err(rewound) => {
            return Ok(upgrade.on_upgrade(async |mut socket| _ = send(&mut socket, closing(rewound)).await));
        }
    };
    // Each message is a trace of its own, unless the caller names one for them all.
    let parent = callers_trace(&headers);
    let buffers = Buffers::watch(&inflow.unwrap_or_default(), app.router.clone(), participant.caller.tenant.clone());
    Ok(upgrade.on_upgrade(move |socket| {
        Connection {
            app,
            participant,
            socket,
            buffers,
            after,
            parent,
            own_turns: BTreeMap::new(),
            next_turn: 0,
            _permit: permit,
        }
        .serve(follower, joins_running_turn)
        .instrument(log)
    }))
}

struct Connection {
    app: App,
    participant: Participant,
    socket: WebSocket,
    buffers: Arc<Buffers>,
    after: i32,
    parent: Option<TraceParent>,
    /// The turns that this socket began and has not yet been sent, each with its frame's id.
    own_turns: BTreeMap<i32, Option<String>>,
    next_turn: i32,
    _permit: baton_router::Permit,
}

impl Connection {
    async fn serve(mut self, mut follower: Follower, joins_running_turn: bool) {
        if joins_running_turn && !self.send(running_turn(&mut follower).await.iter().map(frame).collect()).await {
            return;
        }
        let (app, caller) = (self.app.clone(), self.participant.caller.clone());
        let mut stream_end = Box::pin(stream_end(&app, &caller));
        let mut pings = tokio::time::interval_at(tokio::time::Instant::now() + PING_EVERY, PING_EVERY);
        self.next_turn = follower.next_turn();
        let problem = loop {
            let events = tokio::select! {
                problem = &mut stream_end => break problem,
                full = self.buffers.refusal() => break full.into(),
                live = follower.next() => match live {
                    Ok(live) => self.events_of(&live),
                    Err(error) => break error.into(),
                },
                frame = self.socket.recv() => match frame {
                    Some(Ok(Message::Text(text))) => Box::pin(self.take(text.as_bytes())).await,
                    Some(Ok(Message::Binary(bytes))) => Box::pin(self.take(&bytes)).await,
                    Some(Ok(_)) => continue,
                    Some(Err(_)) => break Problem::bad_request("invalid_frame", format!("a frame is UTF-8 text of at most {} KiB", BODY_BYTES >> 10)),
                    None => return,
                },
                _ = pings.tick() => {
                    if !self.send(vec![Message::Ping(Default::default())]).await {
                        return;
                    }
                    continue;
                }
            };
            if let Some(turn) = self.own_turns.keys().next_back() {
                follower.expect_own(*turn);
            }
            if !self.send(events.iter().map(frame).collect()).await {
                return;
            }
        };
        self.send(closing(problem)).await;
    }

    async fn send(&mut self, frames: Vec<Message>) -> bool {
        self.buffers
            .grow_to(frames.iter().map(|frame| if let Message::Text(text) = frame { text.len() } else { 0 }).sum());
        send(&mut self.socket, frames).await
    }

    /// The reply to this socket's own message has the user's values restored, whatever the key's role.
    fn events_of(&mut self, live: &LiveEvent) -> Vec<ClientEvent> {
        let own = match live {
            LiveEvent::Delta(delta) => self.own_turns.get(&delta.turn).cloned(),
            LiveEvent::Turn(turn) => {
                self.next_turn = turn.turn() + 1;
                self.own_turns.remove(&turn.turn())
            }
        };
        ClientEvent::of(live, self.after, own.is_some() || self.participant.caller.is_user(), own.flatten().as_ref())
    }

    /// Each frame is accepted before the next is read, which keeps them in order.
    async fn take(&mut self, bytes: &[u8]) -> Vec<ClientEvent> {
        self.buffers.message_taken();
        let (id, message) = match parse_json::<ClientFrame>(bytes) {
            Ok(ClientFrame { kind: FrameKind::Ping, .. }) => return vec![ClientEvent::unstored(Kind::Pong)],
            Ok(ClientFrame { text, action, answers_turn, id, .. }) => (id, NewMessage { text, action, answers_turn }),
            Err(problem) => {
                let frame = serde_json::from_slice::<serde_json::Value>(bytes).unwrap_or_default();
                let id = frame["id"].as_str().and_then(|id| checked_name("id", id.into()).ok());
                return vec![ClientEvent::problem(problem, id)];
            }
        };
        self.submit(message, id.clone()).await.unwrap_or_else(|problem| vec![ClientEvent::problem(problem, id)])
    }

    async fn submit(&mut self, message: NewMessage, id: Option<String>) -> ApiResult<Vec<ClientEvent>> {
        let idempotency_key = id.clone().map(|id| checked_name("id", id)).transpose()?;
        let (router, Participant { caller, conversation }) = (&self.app.router, &self.participant);
        router.admit_request(&caller.tenant, caller.conversation)?;
        let submission = message.into_submission(caller, idempotency_key, self.parent)?;
        let submitted = router.submit(&caller.tenant, *conversation, submission).await?;
        let turn = submitted.turn();
        if turn >= self.next_turn {
            self.own_turns.insert(turn, id);
            return Ok(Vec::new());
        }
        // A repeat of a turn that the client has already had is only acknowledged.
        let done = submitted.outcome().await?;
        // After a reconnection the refusal came with no `id`, so the client cannot know that its message was not taken.
        if let Some(refusal) = done.refusal().filter(|refusal| refusal.code == STALE_ANSWER) {
            return Err(refusal.clone().into());
        }
        Ok(vec![ClientEvent::unstored(Kind::completed(&done, id))])
    }
}

async fn send(socket: &mut WebSocket, frames: Vec<Message>) -> bool {
    let mut frames = futures::stream::iter(frames.into_iter().map(Ok));
    tokio::time::timeout(SEND_PATIENCE, socket.send_all(&mut frames)).await.is_ok_and(|sent| sent.is_ok())
}

/// A socket's last frames.
fn closing(problem: Problem) -> Vec<Message> {
    let code = match problem.code.as_str() {
        "restarting" => close_code::RESTART,
        "unavailable" | "internal" | "memory_mib_exceeded" => close_code::AGAIN,
        _ => close_code::POLICY,
    };
    let close = Message::Close(Some(CloseFrame { code, reason: problem.code.clone().into() }));
    vec![frame(&ClientEvent::problem(problem, None)), close]
}

fn frame(event: &ClientEvent) -> Message {
    Message::text(serde_json::to_string(event).unwrap_or_default())
}

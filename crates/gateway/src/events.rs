//! What a client sees of a conversation, and the same over SSE. It never holds handoff context or trace data.

use std::collections::BTreeMap;
use std::convert::Infallible;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use baton_engine::{Event, Role};
use baton_privacy::Text;
use baton_router::{EventCursor, Follower, HISTORY_REWOUND, LiveEvent, Permit, RunningMessage, Submitted, TurnView};
use futures::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::App;
use crate::access::Participant;
use crate::credentials::Caller;
use crate::extract::{Query, header};
use crate::markdown;
use crate::problem::{Answer, Problem};

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Active,
    Escalated,
    Completed,
}

impl From<baton_engine::Status> for Status {
    fn from(status: baton_engine::Status) -> Status {
        [Status::Active, Status::Escalated, Status::Completed][status as usize]
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Speaker {
    User,
    Assistant,
    /// A person at the desk.
    Human,
}

#[derive(Serialize, ToSchema)]
pub struct Message {
    role: Speaker,
    pub(crate) agent: String,
    pub(crate) text: String,
    /// Controls to show. Answer with `action`, or with a label as `text`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub(crate) actions: Vec<Action>,
    /// The same reply in other formats, such as `markdown`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(required = false)]
    formats: BTreeMap<String, String>,
    /// The reply's Markdown, parsed and safe to draw. Without it, `text` says it all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub(crate) tree: Vec<markdown::Node>,
    /// The message asks for a sensitive value, so the input should be masked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub(crate) sensitive: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Action {
    /// `button`, `select` or `input`.
    #[serde(rename = "type")]
    kind: String,
    id: String,
    label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    options: Vec<Choice>,
}

#[derive(Serialize, ToSchema)]
struct Choice {
    value: String,
    label: String,
}

impl Message {
    pub(crate) fn of(message: &baton_engine::Message, show: impl Fn(&Text) -> String) -> Message {
        let action = |offer: &baton_engine::Offer| Action {
            kind: offer.kind.clone(),
            id: offer.id.clone(),
            label: show(&offer.label),
            value: offer.value.as_ref().map(&show),
            options: offer
                .options
                .iter()
                .map(|(value, label)| Choice { value: show(value), label: show(label) })
                .collect(),
        };
        Message {
            role: match message.role {
                Role::User => Speaker::User,
                Role::Human => Speaker::Human,
                Role::Assistant | Role::Tool => Speaker::Assistant,
            },
            agent: message.agent.clone(),
            text: show(&message.text),
            actions: message.actions.iter().map(action).collect(),
            formats: message.formats.iter().map(|(format, text)| (format.clone(), show(text))).collect(),
            tree: markdown::tree(message, &show),
            sensitive: message.sensitive,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct ClientEvent {
    /// Counts a conversation's stored events from 1. A delta, or an error about a frame, has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<i32>,
    /// Comes with `seq`. Resume from it, and you are told if a failover has lost the event.
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[schema(as = ClientEventKind)]
pub enum Kind {
    Message(Message),
    AgentChanged {
        from: String,
        to: String,
    },
    TurnCompleted {
        turn: i32,
        agent: String,
        status: Status,
        /// The conversation's language as a BCP 47 tag, in the turn that sets or changes it.
        #[serde(skip_serializing_if = "Option::is_none")]
        language: Option<String>,
        /// The `actions` of earlier turns can no longer be used.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        #[schema(required = false)]
        actions_closed: bool,
        /// The `id` of the frame that began the turn, on the socket that sent it.
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
    },
    Error {
        code: String,
        message: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
    },
    /// Text of a reply in progress. A new `attempt` replaces it, and so does the `message`.
    Delta {
        turn: i32,
        attempt: u32,
        agent: String,
        text: String,
    },
    /// With `running=true`: the customer's message of a turn that was running when the stream opened.
    TurnRunning {
        turn: i32,
        text: String,
    },
    /// The answer to a `ping` frame.
    Pong,
}

impl Kind {
    pub(crate) fn completed(turn: &TurnView, id: Option<String>) -> Kind {
        Kind::TurnCompleted {
            turn: turn.turn(),
            agent: turn.agent().into(),
            status: turn.status().into(),
            language: turn.new_language().map(String::from),
            actions_closed: turn.closes_actions(),
            id,
        }
    }
}

impl ClientEvent {
    pub(crate) fn unstored(kind: Kind) -> ClientEvent {
        ClientEvent { seq: None, cursor: None, kind }
    }

    pub(crate) fn problem(problem: Problem, id: Option<String>) -> ClientEvent {
        ClientEvent::unstored(Kind::Error { code: problem.code, message: problem.detail, id })
    }

    /// The events after `after`. Only the user reads their own values.
    pub(crate) fn of(live: &LiveEvent, after: i32, for_user: bool, id: Option<&String>) -> Vec<ClientEvent> {
        let turn = match live {
            LiveEvent::Turn(turn) => turn,
            LiveEvent::Delta(delta) => {
                let kind = Kind::Delta {
                    turn: delta.turn,
                    attempt: delta.attempt,
                    agent: delta.agent.clone(),
                    text: if for_user { delta.text.clone() } else { delta.with_tokens() },
                };
                return vec![ClientEvent::unstored(kind)];
            }
        };
        let kind = |event: &Event| match event.clone() {
            Event::Message(message) => {
                Some(Kind::Message(Message::of(&message, |text| turn.show(text, for_user).into_owned())))
            }
            Event::AgentChanged { from, to } => Some(Kind::AgentChanged { from, to }),
            Event::Error(refusal) => {
                Some(Kind::Error { code: refusal.code, message: refusal.message, id: id.cloned() })
            }
            Event::Language { .. } | Event::ActionsClosed => None,
        };
        let completed = (turn.last_seq(), Kind::completed(turn, id.cloned()));
        let events = turn.events().filter_map(|(seq, event)| Some((seq, kind(event)?))).chain([completed]);
        let stored = |(seq, kind)| ClientEvent { seq: Some(seq), cursor: Some(turn.cursor(seq).to_string()), kind };
        events.filter(|(seq, _)| *seq > after).map(stored).collect()
    }
}

/// One event of a stream.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the stream")]
pub(crate) struct ServerSentEvent {
    /// JSON text.
    data: Option<String>,
    /// The event's `cursor`.
    id: Option<String>,
}

fn frames(batches: impl Stream<Item = Vec<ClientEvent>>) -> impl Stream<Item = sse::Event> {
    let frame = |event: ClientEvent| {
        let frame = sse::Event::default().data(serde_json::to_string(&event).unwrap_or_default());
        event.cursor.into_iter().fold(frame, sse::Event::id)
    };
    batches.flat_map(stream::iter).map(frame)
}

pub(crate) fn event_stream(frames: impl Stream<Item = sse::Event> + Send + 'static) -> Response {
    // The header asks nginx not to buffer the stream.
    ([("x-accel-buffering", "no")], Sse::new(frames.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()))
        .into_response()
}

/// A turn's events, for the client that sent its message. Those of a `greeting` that it has not had come first.
pub(crate) fn one_turn(greeting: Option<TurnView>, turn: Submitted, for_user: bool) -> Response {
    let greeting = greeting.map(|greeting| ClientEvent::of(&LiveEvent::Turn(greeting), 0, for_user, None));
    event_stream(frames(stream::iter(greeting).chain(stream::unfold(Some(turn), move |turn| async move {
        let mut turn = turn?;
        Some(match turn.next().await {
            Ok(live) => {
                (ClientEvent::of(&live, 0, for_user, None), matches!(live, LiveEvent::Delta(_)).then_some(turn))
            }
            Err(error) => (vec![ClientEvent::problem(error.into(), None)], None),
        })
    }))))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Resume {
    /// Sends the stored events after this `seq` first. 0 is the beginning. Without it, only new events come.
    #[param(minimum = 0)]
    after: Option<i32>,
    /// An event's `cursor`, in place of `after`. One that the database has lost gets `history_rewound`.
    cursor: Option<String>,
    /// If a turn is running, sends `turn_running` first, and that turn's deltas from the start of its reply.
    running: Option<bool>,
}

pub(crate) struct Resumed {
    pub follower: Follower,
    /// The last event not to send.
    pub after: i32,
    pub joins_running_turn: bool,
    /// The stream's place in its tenant's limit.
    pub permit: Permit,
}

pub(crate) async fn resume(
    app: &App,
    participant: &Participant,
    Resume { after, cursor, running }: Resume,
) -> Answer<Resumed> {
    let unreadable = || Problem::bad_request("invalid_cursor", "resume from an event's `cursor`, or after its `seq`");
    let cursor = cursor.map(|cursor| EventCursor::parse(&cursor).ok_or_else(unreadable)).transpose()?;
    let after = cursor.map(|cursor| cursor.seq).or(after);
    let permit = app.router.admit_connection(&participant.caller.tenant, participant.caller.conversation)?;
    let (follower, last) =
        app.router.follow_after(participant.caller.tenant.id, participant.conversation, after).await?;
    if let Some(cursor) = cursor {
        app.router.check_cursor(participant.caller.tenant.id, participant.conversation, cursor).await?;
    }
    let after = after.unwrap_or(last);
    if !(0..=last).contains(&after) {
        return Err(Problem::bad_request("invalid_cursor", format!("this conversation's last event is {last}")));
    }
    Ok(Resumed { follower, after, joins_running_turn: running == Some(true) && participant.caller.is_user(), permit })
}

/// A stream's first event, if a turn is running. A failure is passed over, since the message also comes with its turn.
pub(crate) async fn running_turn(follower: &mut Follower) -> Vec<ClientEvent> {
    let message = Box::pin(follower.join_running_turn()).await.ok().flatten();
    Vec::from_iter(message.map(|RunningMessage { turn, text }| ClientEvent::unstored(Kind::TurnRunning { turn, text })))
}

/// Why a stream has to end, once it does.
pub(crate) async fn ending(app: &App, caller: &Caller) -> Problem {
    const CHECKED_EVERY: std::time::Duration = std::time::Duration::from_secs(2);
    let draining = app.router.draining().child_token();
    while draining.run_until_cancelled(tokio::time::sleep(CHECKED_EVERY)).await.is_some() {
        if let Some(problem) = Box::pin(app.lost_access(caller)).await {
            return problem;
        }
    }
    Problem::new(
        axum::http::StatusCode::SERVICE_UNAVAILABLE,
        "restarting",
        "the server is shutting down; reconnect with your last `cursor`",
    )
}

/// Follow a conversation's events over SSE
#[utoipa::path(
    get, path = "/v1/conversations/{id}/events", operation_id = "follow_events", security(("key" = ["chat"]), ("token" = [])),
    params(("id" = String, Path), Resume, ("Last-Event-ID" = Option<String>, Header, description = "The last SSE `id` that you got, which is a `cursor`, or a `seq`. It overrides the query.")),
    responses((status = 200, description = "Each `data` line is a ClientEvent.", body = crate::events::ServerSentEvent, content_type = "text/event-stream"))
)]
pub(crate) async fn follow(
    State(app): State<App>,
    participant: Participant,
    headers: HeaderMap,
    Query(query): Query<Resume>,
) -> Answer<Response> {
    let start = match header(&headers, "last-event-id") {
        Some(id) => Resume { after: id.parse().ok(), cursor: id.parse::<i32>().is_err().then(|| id.into()), ..query },
        None => query,
    };
    let Resumed { follower, after, joins_running_turn, permit } = resume(&app, &participant, start).await?;
    // A client that is cut off before the first event needs a cursor too.
    let start = app.router.cursor_of(participant.caller.tenant.id, participant.conversation, after).await?;
    let opening = sse::Event::default().id(start.map_or(after.to_string(), |cursor| cursor.to_string()));
    let for_user = participant.caller.is_user();
    let events = stream::unfold(Some((follower, permit, joins_running_turn)), move |open| async move {
        let (mut follower, permit, joins) = open?;
        if joins {
            return Some((running_turn(&mut follower).await, Some((follower, permit, false))));
        }
        match follower.next().await.map_err(Problem::from) {
            Ok(live) => Some((ClientEvent::of(&live, after, for_user, None), Some((follower, permit, false)))),
            Err(problem) if problem.code == HISTORY_REWOUND => Some((vec![ClientEvent::problem(problem, None)], None)),
            // The client resumes, and is told then if it cannot.
            Err(_) => None,
        }
    });
    let events = events.take_until(async move { ending(&app, &participant.caller).await });
    Ok(event_stream(stream::iter([opening]).chain(frames(events))))
}

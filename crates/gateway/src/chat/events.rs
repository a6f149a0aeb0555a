//! Following a conversation from a cursor, over SSE. The WebSocket resumes in the same way.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{Response, sse};
use baton_router::{EventCursor, Follower, HISTORY_REWOUND, Permit, RunningMessage};
use futures::{StreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::access::Participant;
use crate::app::App;
use crate::http::extract::Query;
use crate::http::header::header;
use crate::http::problem::{ApiResult, Problem};
use crate::wire::client_event::{ClientEvent, Kind};
use crate::wire::sse::{event_stream, frames, stream_end};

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
) -> ApiResult<Resumed> {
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

/// Follow a conversation's events over SSE
#[utoipa::path(
    get, path = "/v1/conversations/{id}/events", operation_id = "follow_events", security(("key" = ["chat"]), ("token" = [])),
    params(("id" = String, Path), Resume, ("Last-Event-ID" = Option<String>, Header, description = "The last SSE `id` that you got, which is a `cursor`, or a `seq`. It overrides the query.")),
    responses((status = 200, description = "Each `data` line is a ClientEvent.", body = crate::wire::sse::ServerSentEvent, content_type = "text/event-stream"))
)]
pub(crate) async fn follow(
    State(app): State<App>,
    participant: Participant,
    headers: HeaderMap,
    Query(query): Query<Resume>,
) -> ApiResult<Response> {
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
    let events = events.take_until(async move { stream_end(&app, &participant.caller).await });
    Ok(event_stream(stream::iter([opening]).chain(frames(events))))
}

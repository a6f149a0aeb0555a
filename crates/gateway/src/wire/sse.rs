//! Streams of server-sent events, and when a stream has to end.

use std::convert::Infallible;

use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use baton_router::{LiveEvent, Submitted, TurnView};
use futures::{Stream, StreamExt, stream};
use utoipa::ToSchema;

use crate::app::App;
use crate::auth::credentials::Caller;
use crate::http::problem::Problem;
use crate::wire::client_event::ClientEvent;

/// One event of a stream.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the stream")]
pub(crate) struct ServerSentEvent {
    /// JSON text.
    data: Option<String>,
    /// The event's `cursor`.
    id: Option<String>,
}

pub(crate) fn frames(batches: impl Stream<Item = Vec<ClientEvent>>) -> impl Stream<Item = sse::Event> {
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

/// Completes when the caller loses access or the replica shuts down, and says which.
pub(crate) async fn stream_end(app: &App, caller: &Caller) -> Problem {
    const CHECKED_EVERY: std::time::Duration = std::time::Duration::from_secs(2);
    let draining = app.router.draining().child_token();
    while draining.run_until_cancelled(tokio::time::sleep(CHECKED_EVERY)).await.is_some() {
        if let Some(problem) = Box::pin(app.credentials.lost_access(caller)).await {
            return problem;
        }
    }
    Problem::new(
        axum::http::StatusCode::SERVICE_UNAVAILABLE,
        "restarting",
        "the server is shutting down; reconnect with your last `cursor`",
    )
}

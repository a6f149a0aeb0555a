//! A stream that says when to read a list again.

use std::time::Duration;

use axum::extract::State;
use axum::response::{Response, sse};
use futures::{StreamExt, stream};
use tokio::time::{sleep, timeout};

use crate::access::OperatorKey;
use crate::app::App;
use crate::http::problem::ApiResult;
use crate::wire::sse::{event_stream, stream_end};

const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// Word of another replica's turn can be lost.
const LONGEST_GAP: Duration = Duration::from_secs(10);

/// Follow the tenant's activity over SSE
///
/// An event says that conversations, turns or traces may have changed, and not how. One comes at once, then at most one a
/// second, and at least one every ten.
#[utoipa::path(
    get, path = "/v1/activity", operation_id = "follow_activity", security(("key" = ["operator"])),
    responses((status = 200, description = "Each `data` line is `{\"type\":\"changed\"}`.", body = crate::wire::sse::ServerSentEvent, content_type = "text/event-stream"))
)]
pub(crate) async fn follow(State(app): State<App>, key: OperatorKey) -> ApiResult<Response> {
    let caller = key.0;
    let permit = app.router.admit_connection(&caller.tenant, None)?;
    let watch = app.router.watch_activity(caller.tenant.id);
    let changes = stream::unfold((watch, permit), async |(mut watch, permit)| {
        sleep(SHORTEST_GAP).await;
        _ = timeout(LONGEST_GAP - SHORTEST_GAP, watch.changed()).await;
        Some(((), (watch, permit)))
    });
    let events = stream::iter([()]).chain(changes).map(|()| sse::Event::default().data(r#"{"type":"changed"}"#));
    Ok(event_stream(events.take_until(async move { stream_end(&app, &caller).await })))
}

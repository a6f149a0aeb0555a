//! Endpoints for those who run the server. They need no key.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{CONNECTION, CONTENT_TYPE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::text;

use crate::app::App;
use crate::http::problem::{ApiResult, Problem};

/// Liveness: the process is running
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = String, content_type = "text/plain", description = "Alive.")))]
pub(crate) async fn health() -> &'static str {
    "ok\n"
}

/// Readiness: a turn can commit, and the server is not shutting down
#[utoipa::path(get, path = "/readyz", responses((status = 200, body = String, content_type = "text/plain", description = "Ready.")))]
pub(crate) async fn readiness(State(app): State<App>) -> ApiResult<&'static str> {
    let not_ready = |code, detail| Problem::new(StatusCode::SERVICE_UNAVAILABLE, code, detail);
    if app.router.draining().is_cancelled() {
        return Err(not_ready("restarting", "the server is shutting down"));
    }
    // The log has the reason, which may name what a stranger should not know.
    app.router.readiness().await.map_err(|_| not_ready("unavailable", "the database cannot commit a turn"))?;
    Ok("ready\n")
}

/// Times every request. While the replica shuts down, it also closes each connection after its response.
pub(crate) async fn observe<F: Future<Output = Response>>(
    app: App,
    request: Request,
    next: impl FnOnce(Request) -> F,
) -> Response {
    let method = request.method().clone();
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let started = Instant::now();
    let mut response = next(request).await;
    app.metrics.record(&method, route, response.status(), started.elapsed());
    // The client's next request then goes to another replica.
    if app.router.draining().is_cancelled() && !response.status().is_informational() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// Prometheus metrics
///
/// They name no tenant, project or agent. With `BATON_METRICS_LISTEN` they are served only there.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String, content_type = "application/openmetrics-text", description = "OpenMetrics 1.0.")))]
pub(crate) async fn metrics(State(app): State<App>) -> impl IntoResponse {
    let mut body = String::new();
    _ = text::encode_registry(&mut body, app.router.metrics())
        .and_then(|()| text::encode(&mut body, &app.metrics.registry));
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body)
}

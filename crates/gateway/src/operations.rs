//! Endpoints for those who run the server. They need no key.

use std::sync::LazyLock;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use crate::App;
use crate::problem::{Answer, Problem};

/// Liveness: the process is running
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = String, content_type = "text/plain", description = "Alive.")))]
pub(crate) async fn health() -> &'static str {
    "ok\n"
}

/// Readiness: a turn can commit, and the server is not shutting down
#[utoipa::path(get, path = "/readyz", responses((status = 200, body = String, content_type = "text/plain", description = "Ready.")))]
pub(crate) async fn readiness(State(app): State<App>) -> Answer<&'static str> {
    let not_ready = |code, detail| Problem::new(StatusCode::SERVICE_UNAVAILABLE, code, detail);
    if app.router.draining().is_cancelled() {
        return Err(not_ready("restarting", "the server is shutting down"));
    }
    // The log has the reason, which may name what a stranger should not know.
    app.router.readiness().await.map_err(|_| not_ready("unavailable", "the database cannot commit a turn"))?;
    Ok("ready\n")
}

/// This document, as JSON
#[utoipa::path(get, path = "/openapi.json", responses((status = 200, body = Object, description = "OpenAPI 3.1.")))]
pub(crate) async fn openapi_json() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| crate::document().to_string());
    ([(CONTENT_TYPE, "application/json")], DOCUMENT.as_str())
}

/// This document
#[utoipa::path(get, path = "/openapi.yaml", responses((status = 200, body = Object, content_type = "application/yaml", description = "OpenAPI 3.1.")))]
pub(crate) async fn openapi() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(crate::openapi_yaml);
    ([(CONTENT_TYPE, "application/yaml")], DOCUMENT.as_str())
}

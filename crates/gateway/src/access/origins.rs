//! Calls from pages on other origins. Only a conversation's own endpoints take them, from the origins that its project lists.

use axum::extract::Request;
use axum::http::header::*;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use uuid::Uuid;

use crate::app::App;
use crate::auth::credentials::Caller;
use crate::http::header::header;
use crate::http::problem::{ApiResult, Problem};

fn foreign_origin(headers: &HeaderMap) -> Option<&str> {
    let origin = headers.get(ORIGIN)?.to_str().unwrap_or_default();
    // A proxy may rewrite `Host`, but only the browser writes `Sec-Fetch-Site`.
    let is_own = origin.split_once("://").is_some_and(|(_, host)| Some(host) == header(headers, "host"))
        || header(headers, "sec-fetch-site") == Some("same-origin");
    (!is_own).then_some(origin)
}

fn not_allowed(detail: &str) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, "origin_not_allowed", detail)
}

pub(crate) fn refuse_cross_origin(headers: &HeaderMap) -> ApiResult<()> {
    foreign_origin(headers)
        .map_or(Ok(()), |_| Err(not_allowed("call this from your backend: a key must not be in a page")))
}

impl App {
    pub(crate) async fn admit_origin(&self, headers: &HeaderMap, caller: &Caller, conversation: Uuid) -> ApiResult<()> {
        let Some(origin) = foreign_origin(headers) else { return Ok(()) };
        if Box::pin(self.router.allows_origin(caller.tenant.id, conversation, origin)).await? {
            return Ok(());
        }
        Err(not_allowed("this page's origin is not among `origins` under `[frontend]` in the project's baton.toml"))
    }
}

/// A preflight has no token, and so no project. It only lets the request be sent, and that is checked before it runs.
pub(crate) async fn answer_cors<F: Future<Output = Response>>(
    request: Request,
    next: impl FnOnce(Request) -> F,
) -> Response {
    let is_open = request.uri().path().starts_with("/v1/conversations/");
    let Some(origin) = request.headers().get(ORIGIN).filter(|_| is_open).cloned() else {
        return next(request).await;
    };
    let mut response = if request.method() == Method::OPTIONS {
        let headers = "authorization, content-type, idempotency-key, last-event-id, prefer, traceparent, x-request-id";
        let allowed = [
            (ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
            (ACCESS_CONTROL_ALLOW_HEADERS, headers),
            (ACCESS_CONTROL_MAX_AGE, "7200"),
        ];
        (StatusCode::NO_CONTENT, allowed).into_response()
    } else {
        next(request).await
    };
    response.headers_mut().extend([
        (ACCESS_CONTROL_ALLOW_ORIGIN, origin),
        (ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("retry-after, x-request-id")),
        (VARY, HeaderValue::from_static("origin")),
    ]);
    response
}

//! The console's session cookie, and the CSRF token that goes with it.

use axum::http::header::COOKIE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use chrono::Duration;

use crate::http::header::header;
use crate::http::problem::{ApiResult, Problem};

const NAME: &str = "baton_session";
pub(crate) const SESSION_LIFETIME: Duration = Duration::hours(12);

pub(crate) fn secret_in(headers: &HeaderMap) -> Option<&str> {
    let cookies = headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    cookies.flat_map(|line| line.split(';')).find_map(|cookie| cookie.trim().strip_prefix(NAME)?.strip_prefix('='))
}

pub(crate) fn csrf_token(secret: &str) -> blake3::Hash {
    blake3::derive_key("baton console csrf token", secret.as_bytes()).into()
}

/// A browser adds the cookie to requests that other pages make, so a write must also show what only the console can read.
/// A WebSocket has no way to show it.
pub(crate) fn presented(parts: &Parts) -> ApiResult<Option<&str>> {
    let Some(secret) = secret_in(&parts.headers).filter(|_| !parts.headers.contains_key("upgrade")) else {
        return Ok(None);
    };
    let shown = header(&parts.headers, "x-csrf-token").and_then(|token| blake3::Hash::from_hex(token).ok());
    if !parts.method.is_safe() && shown != Some(csrf_token(secret)) {
        let detail = "send the session's `csrf_token` as `X-CSRF-Token`";
        return Err(Problem::new(StatusCode::FORBIDDEN, "csrf_token_invalid", detail));
    }
    Ok(Some(secret))
}

pub(crate) fn cookie(secret: &str, life: Duration, request: &HeaderMap) -> String {
    let is_secure = header(request, "origin").is_some_and(|origin| origin.starts_with("https:"));
    let (seconds, secure) = (life.num_seconds(), if is_secure { "; Secure" } else { "" });
    format!("{NAME}={secret}; Path=/v1; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}")
}

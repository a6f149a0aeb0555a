//! Reading a request. Bad input gets a problem document that names its cause.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use baton_router::telemetry::TraceParent;
use chrono::{DateTime, Datelike, Utc};
use futures::StreamExt;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::App;
use crate::credentials::Caller;
use crate::problem::{Answer, Problem};
use crate::requests::RequestContext;

pub const MESSAGE_CHARS: usize = 32_000;
/// Room for the longest message with every character escaped.
pub(crate) const BODY_BYTES: usize = 512 << 10;
const NAME_CHARS: usize = 200;

fn has_nul() -> Problem {
    Problem::bad_request("nul_character", "the request holds a NUL character, which cannot be stored")
}

pub(crate) fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Answer<T> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let malformed = |error: serde_json::Error| {
        Problem::bad_request("malformed_json", format!("the body is not valid JSON: {error}"))
    };
    // Text that merely spells out the escape is fine, so a body that might hold one is decoded to be sure.
    if body.windows(6).any(|window| window == br"\u0000") {
        let decoded: Value = serde_json::from_slice(body).map_err(malformed)?;
        if baton_privacy::any_string(&decoded, &mut |text| text.contains('\0')) {
            return Err(has_nul());
        }
    }
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Problem::bad_request("malformed_json", "the body must be a JSON object"));
    }
    serde_json::from_slice(body).map_err(|error| {
        let located = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(body)).err();
        match located.filter(|_| error.is_data()) {
            Some(located) if error.to_string().starts_with("unknown field") => {
                Problem::invalid("unknown_field", located.into_inner().to_string())
            }
            Some(located) => Problem::invalid("invalid_field", located.to_string()),
            None => malformed(error),
        }
    })
}

/// Whether the body may take more than a connection does anyway, and so counts against its tenant's memory.
pub(crate) fn has_large_body(headers: &HeaderMap) -> bool {
    const SMALL: usize = 16 << 10;
    let declared = header(headers, "content-length").and_then(|length| length.parse::<usize>().ok());
    declared.is_some_and(|bytes| bytes > SMALL) || headers.contains_key("transfer-encoding")
}

pub(crate) struct Body<T, const MOST_BYTES: usize = BODY_BYTES>(pub T);

impl<T: DeserializeOwned, const MOST_BYTES: usize> FromRequest<App> for Body<T, MOST_BYTES> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Answer<Self> {
        let (head, body) = request.into_parts();
        let (mut pieces, mut body) = (body.into_data_stream(), Vec::new());
        let counted =
            head.extensions.get::<Arc<Caller>>().map(|caller| (&caller.tenant, caller.tenant.quota.reserve()));
        let read = async {
            while let Some(piece) = pieces.next().await {
                let piece = piece.map_err(|_| Problem::bad_request("malformed_json", "the body broke off"))?;
                if body.len() + piece.len() > MOST_BYTES {
                    let detail = format!("the body may have at most {} KiB", MOST_BYTES >> 10);
                    return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", detail));
                }
                if let Some((tenant, memory)) = &counted {
                    app.router.admit_bytes(tenant, memory, piece.len())?;
                }
                body.extend_from_slice(&piece);
            }
            Ok(())
        };
        let too_slow =
            |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "body_too_slow", "the body did not arrive within a minute");
        tokio::time::timeout(Duration::from_secs(60), read).await.map_err(too_slow)??;
        parse_json(if body.is_empty() { b"{}" } else { &body }).map(Body)
    }
}

pub(crate) struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let query = parts.uri.query().unwrap_or_default();
        if query.contains("%00") {
            return Err(has_nul());
        }
        let parsed = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(
            url::form_urlencoded::parse(query.as_bytes()),
        ));
        parsed.map(Query).map_err(|error| Problem::bad_request("invalid_query", error.to_string()))
    }
}

pub(crate) struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        if parts.uri.path().contains("%00") {
            return Err(has_nul());
        }
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Path(path.0)).map_err(|rejection| Problem::bad_request("invalid_path", rejection.body_text()))
    }
}

/// The headers that shape how a turn is taken and answered.
pub(crate) struct TurnHeaders {
    pub idempotency_key: Option<String>,
    pub parent: Option<TraceParent>,
    pub responds_async: bool,
    pub streams: bool,
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

impl<S: Send + Sync> FromRequestParts<S> for TurnHeaders {
    type Rejection = Problem;

    async fn from_request_parts(Parts { headers, extensions, .. }: &mut Parts, _: &S) -> Answer<Self> {
        let key = headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
        let mentions = |name, word| header(headers, name).is_some_and(|value| value.contains(word));
        Ok(TurnHeaders {
            idempotency_key: key.map(|key| checked_name("Idempotency-Key", key)).transpose()?,
            parent: extensions.get::<RequestContext>().map(|request| request.trace),
            responds_async: mentions("prefer", "respond-async"),
            streams: mentions("accept", "text/event-stream"),
        })
    }
}

pub(crate) fn checked_message(text: String) -> Answer<String> {
    if text.trim().is_empty() {
        return Err(Problem::invalid("empty_message", "`text` is empty"));
    }
    if text.len() > MESSAGE_CHARS && text.chars().count() > MESSAGE_CHARS {
        return Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "message_too_long",
            format!("a message may have at most {MESSAGE_CHARS} characters"),
        ));
    }
    Ok(text)
}

/// RFC 3339 has no other years, and Postgres lacks some of them.
pub(crate) fn checked_time(time: Option<DateTime<Utc>>) -> Answer<Option<DateTime<Utc>>> {
    match time {
        Some(time) if !(0..=9_999).contains(&time.year()) => {
            Err(Problem::bad_request("invalid_query", "a year has four digits"))
        }
        time => Ok(time),
    }
}

pub(crate) fn checked_name(what: &str, name: String) -> Answer<String> {
    if name.trim().is_empty() || name.chars().count() > NAME_CHARS || name.contains(char::is_control) {
        return Err(Problem::invalid(
            "invalid_field",
            format!("`{what}` must have 1 to {NAME_CHARS} characters, and no control characters"),
        ));
    }
    Ok(name)
}

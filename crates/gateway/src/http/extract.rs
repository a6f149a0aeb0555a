//! Reading a request. Bad input gets a problem document that names its cause.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use baton_router::telemetry::TraceParent;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::http::header::header;
use crate::http::problem::{ApiResult, Problem};
use crate::http::request_log::RequestContext;
use crate::http::validate::checked_name;

fn has_nul() -> Problem {
    Problem::bad_request("nul_character", "the request holds a NUL character, which cannot be stored")
}

pub(crate) fn parse_json<T: DeserializeOwned>(body: &[u8]) -> ApiResult<T> {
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

pub(crate) struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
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

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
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

impl<S: Send + Sync> FromRequestParts<S> for TurnHeaders {
    type Rejection = Problem;

    async fn from_request_parts(Parts { headers, extensions, .. }: &mut Parts, _: &S) -> ApiResult<Self> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Note {
        text: String,
    }

    #[test]
    fn a_bad_body_gets_the_code_of_its_fault() {
        for (body, expected) in [
            (r#"{"text": "hi"}"#, Ok("hi")),
            ("\u{feff}{\"text\": \"hi\"}", Ok("hi")),
            (r#"{"text": "\\u0000"}"#, Ok(r"\u0000")),
            (r#"{"text": "\u0000"}"#, Err("nul_character")),
            (r#"{"text": "hi""#, Err("malformed_json")),
            (r#"["hi"]"#, Err("malformed_json")),
            (r#"{"text": 1}"#, Err("invalid_field")),
            (r#"{"txet": "hi"}"#, Err("unknown_field")),
        ] {
            let parsed = parse_json::<Note>(body.as_bytes()).map(|note| note.text).map_err(|problem| problem.code);
            assert_eq!(parsed.as_deref().map_err(String::as_str), expected, "{body}");
        }
    }
}

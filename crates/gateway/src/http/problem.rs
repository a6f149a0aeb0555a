//! The one place where errors become responses. Internal detail goes to the log, never to the client.

use std::sync::Arc;

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use baton_engine::Refusal;
use baton_router::{
    BUDGET_SPENT, CONVERSATION_COMPLETED, Error, HISTORY_REWOUND, Limit, SIGN_IN_RATE_EXCEEDED, STALE_ANSWER,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::diagnostic::Diagnostic;
use crate::http::header::REQUEST_ID;

/// An RFC 9457 problem document.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    #[serde(rename = "type")]
    #[schema(value_type = String)]
    kind: AboutBlank,
    title: &'static str,
    pub(crate) status: u16,
    /// Names the cause, and never changes.
    pub code: String,
    pub detail: String,
    /// The same as the `X-Request-Id` header. The server's log has it too.
    #[schema(value_type = String)]
    request_id: Box<str>,
    /// Each field at fault.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    #[schema(required = false, value_type = Vec<FieldError>)]
    pub(crate) errors: Box<[FieldError]>,
    /// Why a project does not compile.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    #[schema(required = false, value_type = Vec<Diagnostic>)]
    diagnostics: Box<[Diagnostic]>,
    #[serde(skip)]
    retry_after_seconds: u32,
}

#[derive(Debug, Serialize)]
enum AboutBlank {
    #[serde(rename = "about:blank")]
    Only,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct FieldError {
    pub field: String,
    pub message: String,
}

pub type ApiResult<T> = Result<T, Problem>;

impl Problem {
    pub fn new(status: StatusCode, code: &str, detail: impl Into<String>) -> Problem {
        let title = status.canonical_reason().unwrap_or_default();
        Problem {
            kind: AboutBlank::Only,
            title,
            status: status.as_u16(),
            code: code.into(),
            detail: detail.into(),
            request_id: Box::default(),
            errors: Box::default(),
            diagnostics: Box::default(),
            retry_after_seconds: 1,
        }
    }

    pub fn is_client_error(&self) -> bool {
        self.status < 500
    }

    pub fn not_found(what: &str) -> Problem {
        Problem::new(StatusCode::NOT_FOUND, "not_found", format!("there is no such {what}"))
    }

    pub fn bad_request(code: &str, detail: impl Into<String>) -> Problem {
        Problem::new(StatusCode::BAD_REQUEST, code, detail)
    }

    pub fn invalid(code: &str, detail: impl Into<String>) -> Problem {
        Problem::new(StatusCode::UNPROCESSABLE_ENTITY, code, detail)
    }
}

impl From<Refusal> for Problem {
    fn from(Refusal { code, message, fields }: Refusal) -> Problem {
        let status = match code.as_str() {
            "turn_failed" => StatusCode::INTERNAL_SERVER_ERROR,
            "turn_cancelled"
            | baton_router::CALLBACK_NOT_AWAITED
            | STALE_ANSWER
            | HISTORY_REWOUND
            | CONVERSATION_COMPLETED => StatusCode::CONFLICT,
            BUDGET_SPENT | SIGN_IN_RATE_EXCEEDED => StatusCode::TOO_MANY_REQUESTS,
            "no_role" => StatusCode::FORBIDDEN,
            code if code.starts_with("escalation_") || code.starts_with("version_") => StatusCode::CONFLICT,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Problem {
            errors: fields.into_iter().map(|(field, message)| FieldError { field, message }).collect(),
            retry_after_seconds: if code == BUDGET_SPENT { Limit::Tokens.retry_after_seconds() } else { 1 },
            ..Problem::new(status, &code, message)
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Problem {
        let detail = error.to_string();
        match error {
            Error::NotFound(what) => Problem::not_found(what),
            Error::Refused(refusal) => refusal.into(),
            Error::Invalid(diagnostics) => Problem {
                diagnostics: diagnostics.into_iter().map(Diagnostic::from).collect(),
                ..Problem::invalid("invalid_project", detail)
            },
            Error::KeyReused => Problem::invalid("idempotency_key_reused", detail),
            Error::Busy => Problem::new(StatusCode::TOO_MANY_REQUESTS, "conversation_busy", detail),
            Error::OverLimit(limit, _) | Error::OverTokenLimit(limit, _) => Problem {
                retry_after_seconds: limit.retry_after_seconds(),
                ..Problem::new(StatusCode::TOO_MANY_REQUESTS, &format!("{}_exceeded", limit.name()), detail)
            },
            Error::Overloaded => {
                Problem::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", "the server is overloaded; try again")
            }
            Error::Unavailable(_) => {
                // An outage refuses every request, and one line a second says as much.
                static LAST_LOGGED: std::sync::atomic::AtomicI64 = std::sync::atomic::AtomicI64::new(0);
                let second = chrono::Utc::now().timestamp();
                if LAST_LOGGED.swap(second, std::sync::atomic::Ordering::Relaxed) != second {
                    tracing::warn!(error = detail, "a request could not be served");
                }
                Problem::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "unavailable",
                    "the server cannot do this right now; try again, with the same Idempotency-Key",
                )
            }
            Error::Internal(_) => {
                tracing::error!(error = detail, "a request failed");
                Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "the server failed, and its log says why")
            }
        }
    }
}

impl From<baton_store::StoreError> for Problem {
    fn from(error: baton_store::StoreError) -> Problem {
        Error::from(error).into()
    }
}

/// The `code` of the problem that a response holds.
#[derive(Clone)]
pub(crate) struct Code(pub String);

/// Writes the body of a problem's response. Other responses pass unchanged.
pub(crate) fn write_body(mut response: Response) -> Response {
    let Some(mut problem) = response.extensions_mut().remove::<Arc<Problem>>().and_then(Arc::into_inner) else {
        return response;
    };
    problem.request_id = crate::http::header::header(response.headers(), REQUEST_ID).unwrap_or_default().into();
    // An internal error was logged with its cause, where it became a problem.
    if response.status() == StatusCode::INTERNAL_SERVER_ERROR && problem.code != "internal" {
        tracing::error!(code = problem.code, "a request failed");
    }
    *response.body_mut() = axum::Json(&problem).into_response().into_body();
    response.extensions_mut().insert(Code(problem.code));
    response
}

/// The body is left to [`write_body`], which knows the request's id.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let retry_after = HeaderValue::from(self.retry_after_seconds);
        let mut response = (status, [(CONTENT_TYPE, "application/problem+json")]).into_response();
        response.extensions_mut().insert(Arc::new(self));
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, retry_after)),
            _ => None,
        };
        response.headers_mut().extend(advice);
        response
    }
}

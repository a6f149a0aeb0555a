//! Reading one header as text.

use axum::http::HeaderMap;

pub(crate) const REQUEST_ID: &str = "x-request-id";

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

//! Checks of single fields. Each gives the value back, or the problem with it.

use axum::http::StatusCode;
use chrono::{DateTime, Datelike, Utc};
use serde_json::{Map, Value};

use crate::http::problem::{ApiResult, Problem};

pub const MESSAGE_CHARS: usize = 32_000;
const NAME_CHARS: usize = 200;

pub(crate) fn checked_message(text: String) -> ApiResult<String> {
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
pub(crate) fn checked_time(time: Option<DateTime<Utc>>) -> ApiResult<Option<DateTime<Utc>>> {
    match time {
        Some(time) if !(0..=9_999).contains(&time.year()) => {
            Err(Problem::bad_request("invalid_query", "a year has four digits"))
        }
        time => Ok(time),
    }
}

pub(crate) fn checked_name(what: &str, name: String) -> ApiResult<String> {
    if name.trim().is_empty() || name.chars().count() > NAME_CHARS || name.contains(char::is_control) {
        return Err(Problem::invalid(
            "invalid_field",
            format!("`{what}` must have 1 to {NAME_CHARS} characters, and no control characters"),
        ));
    }
    Ok(name)
}

pub(crate) fn checked_depth(field: &str, object: Option<Map<String, Value>>) -> ApiResult<Map<String, Value>> {
    let (object, most) = (object.unwrap_or_default(), baton_abl::limits::NESTING);
    if object.values().any(|value| baton_abl::value::depth(value) >= most) {
        return Err(Problem::invalid("invalid_field", format!("`{field}` may nest at most {most} deep")));
    }
    Ok(object)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code<T>(checked: ApiResult<T>) -> Option<String> {
        checked.err().map(|problem| problem.code)
    }

    #[test]
    fn a_message_is_measured_in_characters_and_may_not_be_blank() {
        for (text, refusal) in [
            ("hello".to_owned(), None),
            (" \n".to_owned(), Some("empty_message")),
            ("é".repeat(MESSAGE_CHARS), None),
            ("e".repeat(MESSAGE_CHARS + 1), Some("message_too_long")),
        ] {
            assert_eq!(code(checked_message(text)).as_deref(), refusal);
        }
    }

    #[test]
    fn a_name_is_short_and_printable() {
        for (name, is_valid) in
            [("Zoë 1", true), (" ", false), ("a\tb", false), (&"n".repeat(200), true), (&"n".repeat(201), false)]
        {
            assert_eq!(checked_name("name", name.into()).is_ok(), is_valid, "{name}");
        }
    }
}

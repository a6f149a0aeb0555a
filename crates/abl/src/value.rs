//! ABL's values are JSON values. These are its rules for testing, comparing and printing them.

use std::borrow::Cow;
use std::cmp::Ordering;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
pub use serde_json::{Map, Value};

/// Whole numbers become integers, so that they print with no decimal point.
pub fn number(n: f64) -> Value {
    const LARGEST_EXACT: f64 = 9_007_199_254_740_992.0;
    if n.fract() == 0.0 && n.abs() <= LARGEST_EXACT { Value::from(n as i64) } else { Value::from(n) }
}

pub fn as_number(value: &Value) -> Option<f64> {
    match value {
        Value::Number(n) => n.as_f64(),
        Value::String(text) => text.trim().parse().ok().filter(|n: &f64| n.is_finite()),
        _ => None,
    }
}

pub fn as_time(value: &Value) -> Option<DateTime<Utc>> {
    let text = value.as_str()?;
    let naive = || {
        let day = || text.parse::<NaiveDate>().map(|day| day.and_time(NaiveTime::MIN));
        text.parse::<NaiveDateTime>().or_else(|_| day()).ok()
    };
    DateTime::parse_from_rfc3339(text).map(|time| time.to_utc()).ok().or_else(|| Some(naive()?.and_utc()))
}

/// `HH:MM` on a 24-hour clock, as a regular expression.
pub(crate) const TIME_OF_DAY: &str = "^([01][0-9]|2[0-3]):[0-5][0-9]$";

/// Only the stored form counts, so that two equal times are equal texts.
pub fn as_time_of_day(value: &Value) -> Option<NaiveTime> {
    let text = value.as_str()?;
    NaiveTime::parse_from_str(text, "%H:%M").ok().filter(|time| time.format("%H:%M").to_string() == text)
}

pub fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(n) => n.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty() && text != "false",
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
    }
}

/// For gathering and passing, an empty string is no value.
pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str() == Some("")
}

pub fn to_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Number(n) if n.is_f64() => n.as_f64().unwrap_or_default().to_string().into(),
        other => other.to_string().into(),
    }
}

pub fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(_), Value::Number(_) | Value::String(_)) | (Value::String(_), Value::Number(_)) => {
            as_number(left) == as_number(right)
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| equal(a, b)))
        }
        _ => left == right,
    }
}

/// `None` when either side is missing or is not a number or a time.
pub fn order(left: &Value, right: &Value) -> Option<Ordering> {
    let magnitude = |value: &Value| match value {
        Value::Bool(flag) => Some(f64::from(*flag)),
        Value::Array(items) => Some(items.len() as f64),
        other => as_number(other),
    };
    match (magnitude(left), magnitude(right)) {
        (Some(a), Some(b)) => a.partial_cmp(&b),
        _ => match (as_time_of_day(left), as_time_of_day(right)) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            _ => Some(as_time(left)?.cmp(&as_time(right)?)),
        },
    }
}

/// The path, and then each that it lies in.
pub fn holders(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0))
}

/// Roughly the bytes that a value takes as JSON.
pub fn weight(value: &Value) -> usize {
    measure(value, 8)
}

/// Roughly the bytes that it takes in memory.
pub fn footprint(value: &Value) -> usize {
    measure(value, 128)
}

fn measure(value: &Value, per_item: usize) -> usize {
    per_item
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(|item| measure(item, per_item)).sum(),
            Value::Object(entries) => entries.iter().map(|(key, value)| key.len() + measure(value, per_item)).sum(),
            _ => 0,
        }
}

pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// One step into an object or an array.
pub fn member<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    match value {
        Value::Object(entries) => entries.get(key),
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => None,
    }
}

/// Follows a dotted path, trying the whole of what is left as a key first.
pub fn descend<'a>(mut value: &'a Value, mut path: &str) -> Option<&'a Value> {
    while !path.is_empty() {
        if let Some(found) = member(value, path) {
            return Some(found);
        }
        let (key, rest) = path.split_once('.')?;
        (value, path) = (member(value, key)?, rest);
    }
    Some(value)
}

/// The rest of `path` below `prefix`, matching whole segments only.
pub fn below<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(prefix)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}

pub fn root(path: &str) -> &str {
    path.split_once('.').map_or(path, |(root, _)| root)
}

//! The functions that format a value for people.

use chrono::NaiveDate;
use chrono_tz::Tz;

use super::EvalError;
use crate::value::{Value, as_time};

/// Ties round away from zero, judged on the decimal digits: 1.005 is stored as slightly less, yet gives 1.01.
pub fn round(n: f64, places: i32) -> f64 {
    let shift = |n: f64, by: i32| format!("{n}e{by}").parse().unwrap_or(f64::NAN);
    let places = places.clamp(-20, 20);
    shift(shift(n, places).round(), -places)
}

pub fn mask(text: &str, how: &str, fill: char) -> Result<String, EvalError> {
    let keep = || match (how.strip_prefix("last"), how.strip_prefix("first"), how.split_once('*')) {
        (Some(last), ..) => Some((0, last.parse().ok()?)),
        (_, Some(first), _) => Some((first.parse().ok()?, 0)),
        (.., ends) => Some((ends?.0.parse().ok()?, ends?.1.parse().ok()?)),
    };
    let (first, last): (usize, usize) =
        keep().ok_or_else(|| EvalError("MASK takes \"last4\", \"first4\" or a form such as \"2*2\"".into()))?;
    Ok(mask_middle(text, first, last, fill))
}

/// Keeps both ends, unless that would hide nothing.
pub fn mask_middle(text: &str, first: usize, last: usize, fill: char) -> String {
    let length = text.chars().count();
    let shown = |index: usize| first.saturating_add(last) < length && (index < first || index >= length - last);
    text.chars().enumerate().map(|(index, c)| if shown(index) { c } else { fill }).collect()
}

pub fn currency(amount: f64, code: &str, locale: &str) -> String {
    let code = code.to_uppercase();
    let places = match code.as_str() {
        "JPY" | "KRW" | "VND" | "CLP" | "ISK" => 0,
        "BHD" | "JOD" | "KWD" | "OMR" | "TND" => 3,
        _ => 2,
    };
    let symbols = [("USD", "$"), ("EUR", "€"), ("GBP", "£"), ("JPY", "¥"), ("INR", "₹"), ("KRW", "₩")];
    let symbol = symbols.iter().find(|(known, _)| *known == code).map(|(_, symbol)| *symbol);
    let (group, point, symbol_last) = match locale.split(['-', '_']).next().unwrap_or_default() {
        "de" | "es" | "it" | "pt" | "nl" | "da" | "tr" => ('.', ',', true),
        "fr" | "sv" | "pl" | "cs" | "fi" | "nb" | "ru" => (' ', ',', true),
        _ => (',', '.', false),
    };
    let rounded = round(amount, places as i32);
    let digits = format!("{:.places$}", rounded.abs());
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let mut figure = String::new();
    for (index, digit) in whole.chars().enumerate() {
        figure.extend((index > 0 && (whole.len() - index) % 3 == 0).then_some(group));
        figure.push(digit);
    }
    if !fraction.is_empty() {
        figure = format!("{figure}{point}{fraction}");
    }
    let sign = if rounded < 0.0 { "-" } else { "" };
    match symbol {
        _ if symbol_last => format!("{sign}{figure} {}", symbol.unwrap_or(&code)),
        Some(symbol) => format!("{sign}{symbol}{figure}"),
        None => format!("{sign}{code} {figure}"),
    }
}

pub fn date(value: &Value, layout: &str, zone: &str) -> Result<Option<String>, EvalError> {
    let Some(time) = as_time(value) else { return Ok(None) };
    // A bare date has no instant to move between zones.
    let is_bare_date = value.as_str().is_some_and(|text| text.parse::<NaiveDate>().is_ok());
    let zone: Tz = if zone.is_empty() || is_bare_date { "UTC" } else { zone }
        .parse()
        .map_err(|_| EvalError("FORMAT_DATE takes a zone such as \"Europe/Paris\"".into()))?;
    let tokens = [
        ("%", "%%"),
        ("YYYY", "%Y"),
        ("MMMM", "%B"),
        ("MMM", "%b"),
        ("MM", "%m"),
        ("DD", "%d"),
        ("HH", "%H"),
        ("mm", "%M"),
        ("ss", "%S"),
    ];
    let (mut rest, mut strftime) = (layout, String::new());
    while let Some(first) = rest.chars().next() {
        let literal = &rest[..first.len_utf8()];
        let (token, code) = tokens.into_iter().find(|(token, _)| rest.starts_with(token)).unwrap_or((literal, literal));
        strftime.push_str(code);
        rest = &rest[token.len()..];
    }
    Ok(Some(time.with_timezone(&zone).format(&strftime).to_string()))
}

pub fn ordinal(n: i64) -> String {
    let suffix = match (n.unsigned_abs() % 100, n.unsigned_abs() % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{n}{suffix}")
}

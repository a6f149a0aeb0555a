//! Numbers and amounts, in digits or in words.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Found, Kind, Locale, Wanted};
use crate::text::pattern;

pub(super) const SMALL: [&str; 20] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
const SCALES: [(&str, f64); 6] =
    [("k", 1e3), ("thousand", 1e3), ("grand", 1e3), ("million", 1e6), ("billion", 1e9), ("dozen", 12.0)];
const CURRENCIES: [(&str, &[&str]); 5] = [
    ("USD", &["$", "usd", "dollar", "dollars", "buck", "bucks"]),
    ("EUR", &["€", "eur", "euro", "euros"]),
    ("GBP", &["£", "gbp", "pound", "pounds", "quid"]),
    ("JPY", &["¥", "jpy", "yen"]),
    ("INR", &["₹", "inr", "rupee", "rupees"]),
];

static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    let word = format!(
        "(?:{}|{}|hundred|thousand|grand|million|billion|dozen)",
        TENS.join("|"),
        SMALL.iter().rev().copied().collect::<Vec<_>>().join("|")
    );
    let spelled = format!(r"(?-u:\b)(?:an? )?{word}(?:(?: and | point |[ -]){word})*(?-u:\b)");
    let units = CURRENCIES.iter().flat_map(|(_, names)| &names[1..]).copied().collect::<Vec<_>>().join("|");
    pattern(&format!(
        r"(?i)(?<sign>-|minus |negative )?(?<before>[$€£¥₹] ?|(?:usd|eur|gbp) ?)?(?:(?<digits>[0-9]{{1,3}}(?: [0-9]{{3}})+(?-u:\b)(?:[.,][0-9]+)?|[0-9]+(?:[.,'][0-9]+)*|\.[0-9]+)(?: ?(?<scale>k|hundred|thousand|grand|million|billion|dozen)(?-u:\b))?|(?<words>{spelled}))(?<half> and a half)?(?: ?(?<after>[$€£¥₹]|(?:{units}|cents?)(?-u:\b))(?:(?: and)? (?<cents>[0-9]{{1,2}}|{spelled}) cents?| (?<pence>[1-9][0-9]|{spelled})[.!]?\s*$)?)?"
    ))
});
static OTHER_WORD_AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i)\s*(?:$|[,.;!]|(?:and|please|for|to|thanks|from|now|today)(?-u:\b))"));
static LABEL_BEFORE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:#|(?-u:\b)(?:order|account|invoice|case|ticket|number|id|code|room|since|in|at|on|pin|zip)(?: is)? )$",
    )
});

static INEXACT_BEFORE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)\b(?:half(?: of(?: the)?)?|(?:me|myself|i) (?:and|plus)|quarter(?: of)?|third of|couple(?: of)?|few|several|(?:more|less|fewer) than) $",
    )
});
static INEXACT_AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i-u) (?:(?:more|less|fewer) than|lakhs?|crores?)\b"));
static MEASURE_AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i-u)(?:[cmk]m|kg|lbs?|oz|ml|[mgt]b|ft|yrs?|hrs?|mins?|pax)\b"));
static COUNTED_AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i-u)(?: ?%| [a-z]{2,}[b-hjl-rtv-z]s\b| (?:week|month|day|year|item|time)\b)"));

/// In a range, the dash of "100-200" is no minus sign.
pub(super) fn with_dashes_as_words(text: &str) -> std::borrow::Cow<'_, str> {
    static DASH: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9k$€£]) ?[-–] ?([0-9$€£])"));
    DASH.replace_all(text, "$1 to $2")
}

pub(super) fn ends_its_phrase(text: &str, range: &Range<usize>) -> bool {
    OTHER_WORD_AFTER.is_match(&text[range.end..])
}

/// A number with no noun after it and no label before it, so nothing says it counts something else.
pub(super) fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    ends_its_phrase(text, range)
        && !LABEL_BEFORE.is_match(&text[text.ceil_char_boundary(range.start.saturating_sub(24))..range.start])
}

fn currency_of(name: &str) -> Option<&'static str> {
    let name = name.trim().to_lowercase();
    CURRENCIES.iter().find(|(_, names)| names.contains(&name.as_str())).map(|(code, _)| *code)
}

pub(super) fn find(text: &str, wanted: &Wanted, locale: &Locale) -> Vec<Found> {
    let wants_money = matches!(wanted.kind, Kind::Currency | Kind::Figure { money: true });
    let dates = std::cell::LazyCell::new(|| super::dates::named_days(text));
    let read = |figure: regex::Captures| {
        let mut range = figure.get_match().range();
        let (lead, rest) = (&text[..range.start], &text[range.end..]);
        // Part of a code, a date or a time.
        let linked = |side: &str| {
            side.strip_prefix(['-', '/', ':', '_']).is_some_and(|beyond| beyond.starts_with(char::is_numeric))
        };
        let is_pronoun = figure.name("words").is_some_and(|words| words.as_str().eq_ignore_ascii_case("one"))
            && (["the ", "that ", "this ", "which ", "no ", "first ", "second ", "last "]
                .iter()
                .any(|word| lead.ends_with(word))
                || rest.starts_with(" of"));
        if lead.ends_with(char::is_alphanumeric)
            || lead.ends_with(['/', ':', '_'])
            || (rest.starts_with(char::is_alphanumeric) && (wants_money || !MEASURE_AFTER.is_match(rest)))
            || linked(rest)
            || is_pronoun
        {
            return None;
        }
        let unit = figure.name("before").or(figure.name("after")).map(|unit| unit.as_str());
        let is_in_date = || {
            dates.get(dates.partition_point(|date| date.end <= range.start)).is_some_and(|date| date.start < range.end)
        };
        if unit.is_none() && (is_in_date() || (wants_money && COUNTED_AFTER.is_match(rest))) {
            return None;
        }
        if INEXACT_BEFORE.is_match(super::words::lead(text, range.start)) || INEXACT_AFTER.is_match(rest) {
            return Some(Found { value: Value::Null, range, evident: false });
        }
        if let Kind::Figure { .. } = wanted.kind {
            range.start += usize::from(text[range.clone()].starts_with("- "));
            return Some(Found { value: text[range.clone()].into(), range, evident: wants_money && unit.is_some() });
        }
        let contradicts = unit
            .and_then(currency_of)
            .zip(wanted.unit.and_then(currency_of))
            .is_some_and(|(given, wanted)| given != wanted);
        let number = amount(&figure, unit, locale)
            .filter(|n| !contradicts && n.abs() < 9e15 && (wanted.kind != Kind::Integer || n.fract() == 0.0));
        let value = number.map_or(Value::Null, |n| if n.fract() == 0.0 { (n as i64).into() } else { n.into() });
        Some(Found { value, range, evident: unit.is_some() && wanted.kind != Kind::Integer })
    };
    FIGURE.captures_iter(text).filter_map(read).collect()
}

fn amount(figure: &regex::Captures, unit: Option<&str>, locale: &Locale) -> Option<f64> {
    let scale = figure.name("scale").and_then(|scale| {
        SCALES.iter().chain(&[("hundred", 100.0)]).find(|(name, _)| name.eq_ignore_ascii_case(scale.as_str()))
    });
    let mut number = match figure.name("digits") {
        Some(digits) => from_digits(digits.as_str(), unit, locale)? * scale.map_or(1.0, |(_, scale)| *scale),
        None => from_words(&figure["words"])?,
    };
    number += if figure.name("half").is_some() { 0.5 } else { 0.0 };
    if let Some(cents) = figure.name("cents").or(figure.name("pence")) {
        number = (number * 100.0 + cents.as_str().parse().ok().or_else(|| from_words(cents.as_str()))?) / 100.0;
    } else if unit.is_some_and(|unit| unit.to_lowercase().starts_with("cent")) {
        number /= 100.0;
    }
    Some(if figure.name("sign").is_some() { -number } else { number })
}

/// `None` when a lone separator before three digits could group thousands or start a fraction.
fn from_digits(digits: &str, unit: Option<&str>, locale: &Locale) -> Option<f64> {
    let digits = digits.replace([' ', '\''], "");
    let Some(last) = digits.rfind(['.', ',']) else { return digits.parse().ok() };
    let (whole, separator, tail) = (&digits[..last], &digits[last..=last], &digits[last + 1..]);
    let language = locale.language.and_then(|tag| tag.get(..2));
    let decimal_comma = language.map(|language| {
        ["de", "es", "fr", "it", "pt", "nl", "pl", "sv", "da", "tr", "ru", "cs", "fi", "nb"].contains(&language)
    });
    let could_group = tail.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    let is_decimal = match (separator, decimal_comma) {
        _ if whole.contains(separator) => false,
        _ if whole.contains(['.', ',']) || !could_group => true,
        (",", decimal_comma) => decimal_comma == Some(true),
        (_, Some(true)) => false,
        (_, Some(false)) if unit.is_none() => true,
        _ => return None,
    };
    let (whole, fraction) = if is_decimal { (whole, tail) } else { (digits.as_str(), "0") };
    // Groups are of three digits, or of two before the last in India.
    let groups: Vec<&str> = whole.split(['.', ',']).collect();
    let well_grouped = groups.len() == 1
        || (groups[1..].iter().all(|group| (2..=3).contains(&group.len())) && groups[groups.len() - 1].len() == 3);
    format!("0{}.{fraction}", groups.concat()).parse().ok().filter(|_| well_grouped)
}

/// `None` for a run such as "twelve fifty", which may be 12.50 or 1,250.
fn from_words(text: &str) -> Option<f64> {
    let text = text.to_lowercase();
    let (whole, fraction) = text.split_once(" point ").unwrap_or((&text, ""));
    let small = |word: &str| SMALL.iter().position(|name| *name == word);
    let (mut total, mut current) = (0.0, 0.0_f64);
    for word in whole.split([' ', '-']).filter(|word| !["a", "an", "and"].contains(word)) {
        let tens = TENS.iter().position(|name| *name == word).map(|index| 20 + 10 * index);
        match (small(word).or(tens), SCALES.iter().find(|(name, _)| *name == word)) {
            (Some(n), _) if current % 100.0 == 0.0 || (n < 10 && current % 100.0 >= 20.0 && current % 10.0 == 0.0) => {
                current += n as f64
            }
            (Some(_), _) => return None,
            (None, Some((_, scale))) => (total, current) = (total + current.max(1.0) * scale, 0.0),
            (None, None) => current = current.max(1.0) * 100.0,
        }
    }
    let decimals: Option<String> =
        fraction.split_whitespace().map(|word| small(word).filter(|n| *n < 10).map(|n| n.to_string())).collect();
    format!("{}.{}0", total + current, decimals?).parse().ok()
}

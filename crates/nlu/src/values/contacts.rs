//! E-mail addresses and phone numbers, in their normal forms.

use std::sync::LazyLock;

use regex::Regex;

use super::{Found, Locale};
use crate::text::{UNSPACED, pattern};

/// Chinese and the like may touch an address, so no part of one mixes them with other letters.
static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
    let (sign, unspaced) = (format!(r"[\p{{L}}\p{{N}}--{UNSPACED}]"), format!(r"[\p{{L}}&&{UNSPACED}]"));
    let label = format!("(?:[{sign}-]+|{unspaced}+)");
    pattern(&format!(r"(?:[{sign}_][{sign}._%+'-]*|{unspaced}+)@{label}(?:(?:\.[{sign}-]+)+|\.{unspaced}+)"))
});
static PHONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\+? ?\(?[0-9](?:[ .()/-]{0,3}[0-9]){6,}"));

pub(super) fn emails(text: &str) -> Vec<Found> {
    EMAIL
        .find_iter(text)
        // An address never has two dots in a row, so they end what came before it.
        .map(|email| email.start() + email.as_str().rfind("..").map_or(0, |dots| dots + 2)..email.end())
        .filter(|range| !text[range.clone()].starts_with('@'))
        .map(|range| Found { value: text[range.clone()].to_lowercase().into(), range, evident: true })
        .collect()
}

/// In E.164. A number with no country code belongs to the locale's region, or else to the US.
pub(super) fn phones(text: &str, locale: &Locale) -> Vec<Found> {
    let region = locale.region().and_then(|region| region.parse().ok()).unwrap_or(phonenumber::country::Id::US);
    let read = |found: regex::Match| {
        let typed = found.as_str().trim_start();
        let international = typed.strip_prefix("00").or(typed.strip_prefix('+').filter(|rest| rest.contains("(0)")));
        // The bracketed zero is dialled only from inside the country.
        let international = international.map(|rest| format!("+{}", rest.replace("(0)", "")));
        let digits = typed.matches(char::is_numeric).count();
        let parsed = (digits <= 17)
            .then(|| phonenumber::parse(Some(region), international.as_deref().unwrap_or(typed)).ok())
            .flatten();
        // A North American number has ten digits: with any other count the country is unknown.
        let complete = |number: &phonenumber::PhoneNumber| {
            number.code().value() != 1
                || (number.national().to_string().len() == 10 && !typed.starts_with('0'))
                || international.is_some()
        };
        let number = parsed.filter(complete).map(|number| number.format().mode(phonenumber::Mode::E164).to_string());
        let evident = typed.starts_with(['+', '(']) || typed.contains([' ', '-', '.']);
        Found {
            value: number.filter(|number| number.len() <= 16).into(),
            range: found.end() - typed.len()..found.end(),
            evident,
        }
    };
    PHONE.find_iter(text).filter(|found| !text[..found.start()].ends_with('-')).map(read).collect()
}

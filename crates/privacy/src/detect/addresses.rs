//! E-mail addresses, IP addresses and IBANs.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use iban::Iban;
use regex::Regex;

use super::{Found, UNSPACED, before, is_in_word, pattern};

/// Each part of an address is wholly in a script without spaces, such as Chinese, or has none of it. Otherwise the
/// words that touch the address would be taken as part of it.
static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
    let unspaced = format!(r"[\p{{L}}&&{UNSPACED}]");
    let (letter, sign) = (format!(r"[\p{{L}}--{unspaced}]"), format!(r"[\p{{L}}\p{{N}}--{unspaced}]"));
    let local = format!("(?:[{sign}_][{sign}._%+'-]*|{unspaced}+)");
    let label = format!("(?:[{sign}-]+|{unspaced}+)");
    pattern(&format!(r"{local}(?:[@＠]|%40){label}(?:(?:\.[{sign}-]+)*\.{letter}{{2,}}|\.{unspaced}{{2,}})"))
});
static IPV4: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+(?:\.[0-9]+){3,}"));
static IPV6: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)[0-9a-f]*(?::[0-9a-f]*){2,}(?:(?:\.[0-9]+){3})?"));
static IBAN_START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)\b[a-z]{2}[0-9]{2}"));
static VERSION_CUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)\b(v|version|build|release|firmware)( is)?[ .:]*$"));

pub(super) fn find(text: &str, found: &mut Vec<Found>) {
    if text.contains(['@', '＠', '%']) {
        found.extend(EMAIL.find_iter(text).map(|email| Found::new("email", email.range())));
    }
    let is_address = |ip: &regex::Match| {
        ip.as_str().parse::<Ipv4Addr>().is_ok() && !VERSION_CUE.is_match(before(text, ip.start(), 16))
    };
    if text.matches('.').nth(2).is_some() {
        found.extend(IPV4.find_iter(text).filter(is_address).map(|ip| Found::new("ip", ip.range())));
    }
    if text.contains(':') {
        for ip in IPV6.find_iter(text).filter(|ip| ip.as_str().contains(|c: char| c.is_ascii_digit())) {
            // A colon at either end may be punctuation.
            let forms = [(0, 0), (0, 1), (1, 0)].map(|(start, end)| ip.start() + start..ip.end() - end);
            let alone = |range: &std::ops::Range<usize>| {
                !text[..range.start].ends_with(is_in_word) && !text[range.end..].starts_with(is_in_word)
            };
            let valid = forms.into_iter().find(|range| text[range.clone()].parse::<Ipv6Addr>().is_ok() && alone(range));
            found.extend(valid.map(|range| Found::new("ip", range)));
        }
    }
    found.extend(IBAN_START.find_iter(text).filter_map(|start| iban_at(text, start.start())));
}

/// The shortest run of letters and digits from `start`, in groups or not, that is a valid IBAN.
fn iban_at(text: &str, start: usize) -> Option<Found> {
    const LENGTHS: std::ops::RangeInclusive<usize> = 15..=34;
    let mut compact = String::new();
    let run =
        text[start..].char_indices().take_while(|(_, c)| c.is_ascii_alphanumeric() || [' ', '-', '\u{a0}'].contains(c));
    for (at, c) in run.take(2 * LENGTHS.end()).filter(|(_, c)| c.is_ascii_alphanumeric()) {
        compact.push(c.to_ascii_uppercase());
        let end = start + at + 1;
        if LENGTHS.contains(&compact.len()) && !text[end..].starts_with(is_in_word) && compact.parse::<Iban>().is_ok() {
            return Some(Found::new("iban", start..end));
        }
    }
    None
}

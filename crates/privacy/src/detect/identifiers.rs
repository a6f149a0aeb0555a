//! Passport, tax and national numbers, bank accounts and one-time codes: known by a cue, or by form and check digits.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::cues::{self, Cue, Lead, OF_NUMBERS};
use super::{Found, national, numbers, pattern};

/// Groups that each have a digit. A British National Insurance number has groups of letters too.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let group = "[A-Za-z]*[0-9０-９][A-Za-z0-9０-９]*";
    pattern(&format!(
        r"(?-u:\b[A-Za-z]{{2}}(?: \d\d){{3}} [A-Da-d]\b)|(?:[A-Z]-)?{group}(?:[ ./-]{group})*(?-u:-[A-Z]\b)?"
    ))
});

/// `asked` is the cue from the question, which applies to a value with no cue beside it.
pub(super) fn find(text: &str, asked: Option<Cue>, found: &mut Vec<Found>) {
    const SHORTEST: usize = 4;
    for run in VALUE.find_iter(text).filter(|run| run.len() >= SHORTEST) {
        let lead = &text[..run.start()];
        if lead.ends_with(['$', '€', '£', '¥', '_', '+']) || lead.strip_suffix('-').is_some_and(ends_in_letter) {
            continue;
        }
        // "12345678 20 times" is two numbers, and "123 456" is one.
        let first = run.as_str().split(' ').next().filter(|first| first.len() >= 6).unwrap_or(run.as_str());
        let range = run.start()..run.start() + first.len();
        if numbers::is_date(first) || numbers::is_money(first, &text[range.end..]) {
            continue;
        }
        let kind = match cue_of(text, &range, asked) {
            Some((Cue::Record, _)) => None,
            cue => cue
                .and_then(|(cue, is_vague)| kind_of(first, cue, is_vague))
                .or_else(|| national::is_evident(first).then_some("national_id")),
        };
        found.extend(kind.map(|kind| Found::new(kind, range)));
    }
}

fn ends_in_letter(text: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_alphabetic())
}

/// The value's cue, and whether that is only the bare word "code".
fn cue_of(text: &str, value: &Range<usize>, asked: Option<Cue>) -> Option<(Cue, bool)> {
    match Lead::of(text, value.start, &OF_NUMBERS).filter(Lead::introduces) {
        Some(Lead { cue: Cue::AnyCode | Cue::Code | Cue::AnyId, .. }) if asked == Some(Cue::Code) => {
            Some((Cue::Code, false))
        }
        Some(lead) if lead.is_vague && asked == Some(Cue::Record) => Some((Cue::Record, false)),
        Some(Lead { cue: Cue::AnyId, .. }) | None => {
            cues::trailing(text, value, &OF_NUMBERS).map(|cue| (cue, true)).or(asked.map(|cue| (cue, false)))
        }
        Some(lead) => Some((lead.cue, lead.is_vague)),
    }
}

fn kind_of(value: &str, cue: Cue, is_vague: bool) -> Option<&'static str> {
    let digits = value.matches(char::is_numeric).count();
    let letters = value.matches(|c: char| c.is_ascii_alphabetic()).count();
    // A check digit is not required here: a mistyped number is still nearly the real one.
    match (cue, digits, letters) {
        (Cue::NationalId | Cue::Ssn, 5.., _) | (Cue::NationalId, 2.., 4..)
            if (6..=20).contains(&(digits + letters)) =>
        {
            Some("national_id")
        }
        (Cue::BankAccount, 6..=23, 0) => Some("bank_account"),
        (Cue::Code, 4..=10, 0) | (Cue::AnyCode, 6, 0) => Some("code"),
        (Cue::Code, 2.., 1..) if !is_vague && digits + letters <= 20 => Some("code"),
        _ => None,
    }
}

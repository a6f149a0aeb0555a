//! Names and street addresses, by the learned taggers.

use std::ops::Range;
use std::sync::LazyLock;

use baton_nlu::tagger::personal::{self, Personal};
use baton_nlu::tagger::{Field, Kind, Sought, Tagged};
use regex::Regex;

use super::cues::{Cue, Cues, Words};
use super::{Found, pattern};

/// A word that says "street", with a house number on its usual side. The tagger can miss one in a terse message.
static STREET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) [\p{Latin}-]{3,40} (?:straße|strasse|str\.|allee|gasse|straat|laan|plein|gracht) \ ?[0-9]{1,4}[a-z]? (?-u:\b)
        | (?-u:\b) [0-9]{1,5}[a-z]? \ [a-z]{3,20} \ (?:street|st|road|rd|avenue|ave|blvd) (?-u:\b)",
    )
});

pub(super) fn find(text: &str) -> Vec<Found> {
    let found = |(kind, range)| match kind {
        Personal::Name => Some(Found::new("name", with_given_name(text, range))).filter(|name| !is_misread(text, name)),
        Personal::Address => Some(Found::new("address", range)),
    };
    let mut found = Vec::from_iter(personal::find(text).into_iter().filter_map(found));
    let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
    let streets =
        Vec::from_iter(has_digit.then(|| STREET.find_iter(text).map(|street| street.range())).into_iter().flatten());
    // A span that starts inside a street has lost its name, and may have run on into the town.
    let starts_inside = |other: &Found| {
        let before = streets[..streets.partition_point(|street| street.start < other.range.start)].last();
        before.is_some_and(|street| other.range.start < street.end)
    };
    found.retain(|other| !starts_inside(other));
    found.extend(streets.iter().map(|street| Found::new("address", street.clone())));
    Found::without_overlaps(found)
}

/// The tagger may take the "Will" of "I'm Will Smith" for the verb. Inside a sentence, its capital says otherwise.
fn with_given_name(text: &str, name: Range<usize>) -> Range<usize> {
    let mut words = super::before(text, name.start, 64).rsplit(' ');
    let (Some(""), Some(word), Some(earlier)) = (words.next(), words.next(), words.next()) else { return name };
    let is_given =
        word.starts_with(char::is_uppercase) && word.chars().all(char::is_alphabetic) && personal::is_given_name(word);
    if is_given && earlier.ends_with(char::is_alphabetic) { name.start - 1 - word.len()..name.end } else { name }
}

/// Whether the tagger has taken something else for a name: the words of an HTML tag, or a cue such as "nací el".
fn is_misread(text: &str, name: &Found) -> bool {
    let (lead, words) = (&text[..name.range.start], &text[name.range.clone()]);
    let is_tag = lead.trim_end_matches('/').ends_with('<');
    words.starts_with(char::is_lowercase) && (is_tag || Words::new(words).all().has(Cue::Birth))
}

/// [`find`], corrected by what was asked for.
pub(super) fn find_answer(text: &str, field: &str, question: &str, asked: Cues) -> Vec<Found> {
    let mut found = find(text);
    let kind = match asked.first_of(&[Cue::Name, Cue::Street, Cue::Address, Cue::Place, Cue::Thing]) {
        Some(Cue::Name) => Some(Kind::Name),
        Some(Cue::Street | Cue::Address) => Some(Kind::Address),
        _ if !personal::may_have_name(text) => None,
        Some(Cue::Place) => Some(Kind::Place),
        Some(_) => Some(Kind::Title),
        None if question.is_empty() => None,
        None => Field::new(field, question).kind(),
    };
    let Some(kind) = kind else { return found };
    let Tagged::Words(answer) = Sought::new(kind, None, field, question).in_answer(text) else { return found };
    let overlaps = |other: &Found| other.range.start < answer.end && answer.start < other.range.end;
    match kind {
        Kind::Name | Kind::FirstName | Kind::LastName | Kind::Person => {
            found.extend(personal::name_in(text, answer).map(|name| Found::new("name", name)));
        }
        Kind::Address if found.iter().any(|other| other.kind == "address" && overlaps(other)) => {}
        Kind::Address => {
            let street = street_in(text, answer.clone()).or(asked.has(Cue::Street).then(|| answer.clone()));
            found.retain(|other| !overlaps(other) || (street.is_none() && text[other.range.clone()].contains(' ')));
            found.extend(street.map(|street| Found::new("address", street)));
        }
        // "Jordan" is a country here. A full name is more likely an answer to some other question.
        _ => found.retain(|other| {
            let is_full = text[other.range.clone()].contains(' ') && !asked.has(Cue::Thing);
            other.kind != "name" || !overlaps(other) || is_full
        }),
    }
    found
}

/// Up to the first comma that has a number and a word before it, where the town begins.
fn street_in(text: &str, address: Range<usize>) -> Option<Range<usize>> {
    let written = &text[address.clone()];
    let both = written.find(char::is_numeric)?.max(written.find(char::is_alphabetic)?);
    Some(address.start..written[both..].find(',').map_or(address.end, |comma| address.start + both + comma))
}

/// Trims from each name and address whatever a pattern has matched, such as a phone number right after a street.
pub(super) fn yielding_to(surer: &[Found], text: &str, people: Vec<Found>) -> Vec<Found> {
    let cut = |Found { kind, mut range, copy_of }| {
        let length = range.len();
        let mut others = surer[surer.partition_point(|other| other.range.end <= range.start)..].iter().peekable();
        if let Some(first) = others.next_if(|other| other.range.start <= range.start) {
            range.start = first.range.end;
        }
        range.end = others.next().map_or(range.end, |next| next.range.start.min(range.end));
        let rest = text.get(range.clone()).filter(|rest| rest.contains(char::is_alphabetic))?;
        if kind == "address" && !rest.contains(char::is_numeric) && rest.len() < length {
            return None;
        }
        let start = range.start + rest.find(char::is_alphanumeric)?;
        let end = range.start + rest.trim_end_matches(|c: char| c.is_whitespace() || c.is_ascii_punctuation()).len();
        Some(Found { kind, range: start..end, copy_of })
    };
    people.into_iter().filter_map(cut).flat_map(|found| by_cell(text, found)).collect()
}

/// A value that runs over the `|` of a table becomes one for each cell, so that the table survives its tokens.
fn by_cell(text: &str, found: Found) -> Vec<Found> {
    let written = &text[found.range.clone()];
    if !written.contains('|') {
        return vec![found];
    }
    let (mut cells, mut next_cell) = (Vec::new(), found.range.start);
    for cell in written.split('|') {
        if let Some(start) = cell.find(char::is_alphanumeric) {
            cells.push(Found { range: next_cell + start..next_cell + cell.trim_end().len(), ..found.clone() });
        }
        next_cell += cell.len() + 1;
    }
    cells
}

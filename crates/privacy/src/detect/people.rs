//! Names and street addresses, by the learned taggers.

use std::ops::Range;

use baton_nlu::tagger::personal::{self, Personal};
use baton_nlu::tagger::{Field, Kind, Sought, Tagged};

use super::Found;
use super::cues::{Cue, Cues};

pub(super) fn find(text: &str) -> Vec<Found> {
    let found = |(kind, range)| Found::new(if kind == Personal::Name { "name" } else { "address" }, range);
    personal::find(text).into_iter().map(found).collect()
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

/// Cuts out of each name and address what has a surer kind, as a phone number after a street does.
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
    people.into_iter().filter_map(cut).collect()
}

//! Recognisers for protected values. Each is a pattern, a check on what it matched, and the words around it,
//! except for names and street addresses, which a learned tagger finds.

mod addresses;
mod births;
mod credentials;
mod cues;
mod identifiers;
mod keys;
mod national;
mod numbers;
mod people;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use baton_nlu::tagger::personal::LOOKAHEAD;
use baton_nlu::{UNSPACED, is_unspaced};
use regex::Regex;
use serde_json::Value;

use self::cues::{Cue, Cues, OF_NUMBERS};
pub use self::keys::{KeyHint, asks_for_secret};
pub use self::numbers::passes_luhn;

/// The kinds that a project may leave plain. Credentials are always protected.
pub const KINDS: &[&str] = &[
    "name",
    "address",
    "birth_date",
    "national_id",
    "bank_account",
    "code",
    "card",
    "email",
    "phone",
    "ssn",
    "iban",
    "ip",
];

/// The most words after a word that can change whether it is protected. A word is what stands between spaces and has a
/// letter or a digit, and the groups of one number count as one. Private keys, passwords in quotation marks and a
/// project's own patterns may be longer.
pub const CONTEXT_WORDS: usize = LOOKAHEAD + 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub kind: Cow<'static, str>,
    pub range: Range<usize>,
    /// The vault entry that this is an exact copy of.
    pub copy_of: Option<u32>,
}

impl Found {
    fn new(kind: &'static str, range: Range<usize>) -> Found {
        Found { kind: kind.into(), range, copy_of: None }
    }

    /// In text order. Of spans that overlap, the longest is kept, grown to cover the others.
    pub fn without_overlaps(mut spans: Vec<Found>) -> Vec<Found> {
        if spans.len() < 2 {
            return spans;
        }
        spans.sort_by_key(|found| std::cmp::Reverse(found.range.len()));
        let mut kept: BTreeMap<usize, Found> = BTreeMap::new();
        for mut found in spans {
            while let Some((&start, _)) =
                kept.range(..found.range.end).next_back().filter(|(_, other)| other.range.end > found.range.start)
            {
                let Some(other) = kept.remove(&start) else { break };
                let range = other.range.start.min(found.range.start)..other.range.end.max(found.range.end);
                found = Found { copy_of: other.copy_of.filter(|_| range == other.range), kind: other.kind, range };
            }
            kept.insert(found.range.start, found);
        }
        kept.into_values().collect()
    }
}

#[derive(Clone, Debug)]
pub struct Detector {
    /// Credentials are looked for even when this is off.
    personal_data: bool,
    patterns: Vec<(String, Regex)>,
    allowed: Vec<String>,
}

impl Default for Detector {
    fn default() -> Self {
        Detector::new(true, Vec::new())
    }
}

impl Detector {
    pub fn new(personal_data: bool, patterns: Vec<(String, Regex)>) -> Detector {
        Detector { personal_data, patterns, allowed: Vec::new() }
    }

    /// Leaves these of [`KINDS`] plain, except in [`Detector::find_all`].
    pub fn allowing(self, mut kinds: Vec<String>) -> Detector {
        kinds.retain(|kind| KINDS.contains(&kind.as_str()));
        Detector { allowed: kinds, ..self }
    }

    /// Finds no names or street addresses, and is several times as fast.
    pub fn without_tagger(&self) -> Detector {
        let allowed = self.allowed.iter().cloned().chain(["name".into(), "address".into()]).collect();
        Detector { allowed, ..self.clone() }
    }

    pub fn protects(&self, kind: &str) -> bool {
        kind == "credential" || (self.personal_data && !self.allowed.iter().any(|allowed| allowed == kind))
    }

    pub fn finds_personal_data(&self) -> bool {
        self.personal_data
    }

    pub fn has_own_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    pub fn find(&self, text: &str) -> Vec<Found> {
        self.search(text, Cues::default(), false, || people::find(text))
    }

    /// For an author's guardrail, even where the project does not protect personal data. Names and street addresses
    /// are left out, so that a rule against personal data does not turn away a customer who says who they are.
    pub fn find_all(&self, text: &str) -> Vec<Found> {
        self.search(text, Cues::default(), true, Vec::new)
    }

    /// [`Detector::find`] in the value of a field, or in the reply to its question. Either may be empty.
    pub fn find_answer(&self, text: &str, field: &str, question: &str) -> Vec<Found> {
        let asked = keys::of_field(field, question);
        if question.is_empty() && keys::is_not_personal(asked, text) {
            return self.find_unmistakable(text);
        }
        // In a long reply to "Which order?", not every number is the order's, so each is judged by itself.
        let asked = if text.split_whitespace().nth(8).is_some() { asked.without(Cue::Record) } else { asked };
        self.search(text, asked, false, || people::find_answer(text, field, question, asked))
    }

    /// For a value that is said not to be personal: e-mail addresses, credentials and the like, but no look-alikes.
    pub fn find_unmistakable(&self, text: &str) -> Vec<Found> {
        self.search(text, Cue::Record.into(), false, Vec::new)
    }

    fn search(&self, text: &str, asked: Cues, finds_all: bool, people: impl FnOnce() -> Vec<Found>) -> Vec<Found> {
        let is_sought = |kind: &str| finds_all || self.protects(kind);
        let asked_number = asked.first_of(&OF_NUMBERS).filter(|cue| ![Cue::Calling, Cue::AnyId].contains(cue));
        let has_digits = text.contains(char::is_numeric);
        let mut found = Vec::new();
        if finds_all || self.personal_data {
            for (kind, pattern) in &self.patterns {
                let own = |range| Found { kind: kind.clone().into(), range, copy_of: None };
                found.extend(crate::matches(pattern, text).map(own));
                if found.len() > text.len() {
                    found = Found::without_overlaps(found);
                }
            }
            addresses::find(text, &mut found);
            if has_digits {
                births::find(text, asked.has_any(&[Cue::Birth, Cue::Birthday]), &mut found);
                numbers::find(text, asked_number, &mut found);
            }
        }
        credentials::find(text, &mut found);
        if has_digits {
            identifiers::find(text, asked_number, &mut found);
        }
        found.retain(|found| is_sought(&found.kind));
        let mut found = Found::without_overlaps(found);
        if is_sought("name") || is_sought("address") {
            let people = people::yielding_to(&found, text, people());
            found.extend(people.into_iter().filter(|found| is_sought(&found.kind)));
        }
        Found::without_overlaps(found)
    }

    /// What an object's key says its value is. `parent_key` is that of the object itself, or empty.
    pub fn kind_of_key(&self, parent_key: &str, key: &str, value: &Value) -> KeyHint {
        if let Value::Array(items) = value {
            let is_plain = |item| keys::hint(parent_key, key, item) == KeyHint::NotPersonal;
            return if items.iter().all(is_plain) { KeyHint::NotPersonal } else { KeyHint::Unknown };
        }
        match keys::hint(parent_key, key, value) {
            KeyHint::Kind(kind) if !self.protects(kind) => KeyHint::Unknown,
            hint => hint,
        }
    }

    /// Whether a JSON number is a card. It needs at least fifteen digits, since a timestamp in milliseconds has
    /// thirteen, and one in ten of those passes the checksum.
    pub(crate) fn is_card_number(&self, number: &serde_json::Number) -> bool {
        let is_long = number.as_u64().is_some_and(|n| (300_000_000_000_000..7_000_000_000_000_000).contains(&n));
        is_long && self.find(&number.to_string()).iter().any(|found| found.kind == "card")
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// A value that touches such a character is part of a longer word. Chinese and the like put no space before one.
pub(crate) fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() && !is_unspaced(c)
}

/// The text just before a match, which holds its cue words.
fn before(text: &str, start: usize, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(start.saturating_sub(bytes))..start]
}

//! Recognisers for protected values. Each is a pattern, a check on what it matched, and the words around it.

mod addresses;
mod credentials;
mod numbers;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use regex::Regex;
use serde_json::Value;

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
}

impl Default for Detector {
    fn default() -> Self {
        Detector::new(true, Vec::new())
    }
}

impl Detector {
    pub fn new(personal_data: bool, patterns: Vec<(String, Regex)>) -> Detector {
        Detector { personal_data, patterns }
    }

    pub fn finds_personal_data(&self) -> bool {
        self.personal_data
    }

    pub fn has_own_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    pub fn find(&self, text: &str) -> Vec<Found> {
        self.search(text, self.personal_data)
    }

    /// With personal data, even where the project does not protect it.
    pub fn find_all(&self, text: &str) -> Vec<Found> {
        self.search(text, true)
    }

    fn search(&self, text: &str, personal_data: bool) -> Vec<Found> {
        let mut found = Vec::new();
        if personal_data {
            for (kind, pattern) in &self.patterns {
                let own = |range| Found { kind: kind.clone().into(), range, copy_of: None };
                found.extend(crate::matches(pattern, text).map(own));
                if found.len() > text.len() {
                    found = Found::without_overlaps(found);
                }
            }
            addresses::find(text, &mut found);
            numbers::find(text, &mut found);
        }
        credentials::find(text, &mut found);
        Found::without_overlaps(found)
    }

    /// What an object's key says its value is.
    pub(crate) fn kind_of_key(&self, key: &str, value: &Value) -> Option<&'static str> {
        let digits = match value {
            Value::String(text) if !text.is_empty() => text.matches(char::is_numeric).count(),
            Value::Number(number) => number.to_string().len(),
            _ => return None,
        };
        let key: String = key.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
        let names = |endings: &[&str]| endings.iter().any(|ending| key.ends_with(ending));
        if names(&[
            "password",
            "passcode",
            "secret",
            "apikey",
            "accesstoken",
            "refreshtoken",
            "privatekey",
            "cvv",
            "cvc",
        ]) || key == "pin"
        {
            Some("credential")
        } else if self.personal_data && digits >= 7 && names(&["phone", "phonenumber", "mobile", "fax"]) {
            Some("phone")
        } else {
            (self.personal_data && digits == 9 && names(&["ssn"])).then_some("ssn")
        }
    }

    /// Sixteen digits: a millisecond timestamp has thirteen, and one in ten of those passes the checksum.
    pub(crate) fn is_card_number(&self, number: &serde_json::Number) -> bool {
        let is_long = number.as_u64().is_some_and(|n| (300_000_000_000_000..7_000_000_000_000_000).contains(&n));
        is_long && self.find(&number.to_string()).iter().any(|found| found.kind == "card")
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// The text just before a match, which holds its cue words.
fn before(text: &str, start: usize, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(start.saturating_sub(bytes))..start]
}

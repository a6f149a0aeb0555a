//! Finds a value again where it has no cue: the second "482913" of "my code is 482913 ... I said 482913".

use std::collections::HashMap;
use std::ops::Range;

use crate::detect::is_in_word;
use crate::names::runs;
use crate::{Found, stands_alone};

/// The kinds that may be known only by the words around them.
const KINDS: [&str; 9] =
    ["address", "bank_account", "birth_date", "card", "code", "credential", "national_id", "phone", "ssn"];
/// Shorter values, such as a card's security code, occur as ordinary numbers.
const SHORTEST: usize = 4;
const LONGEST: usize = 256;
/// Only the newest values that start with one word are looked for, which keeps a search linear.
const MOST_FOR_A_WORD: usize = 16;

struct Sought {
    kind: &'static str,
    text: String,
    /// Where its first word starts, as after the bracket of "(415) 555-0100".
    offset: usize,
}

/// By first word, in lower case.
#[derive(Default)]
pub(crate) struct Repeats {
    by_word: HashMap<String, Vec<Sought>>,
    added: usize,
}

fn first_word(text: &str) -> Option<Range<usize>> {
    runs(text, is_in_word).next().filter(|_| (SHORTEST..=LONGEST).contains(&text.len()))
}

impl Repeats {
    pub fn add(&mut self, kind: &str, text: &str) {
        let Some(kind) = KINDS.into_iter().find(|own| *own == kind) else { return };
        let Some(word) = first_word(text) else { return };
        let sought = self.by_word.entry(text[word.clone()].to_ascii_lowercase()).or_default();
        sought.drain(..(sought.len() + 1).saturating_sub(MOST_FOR_A_WORD));
        sought.push(Sought { kind, text: text.into(), offset: word.start });
        self.added += 1;
    }

    pub fn remove(&mut self, kind: &str, text: &str) {
        if let Some(sought) = first_word(text).and_then(|word| self.by_word.get_mut(&text[word].to_ascii_lowercase())) {
            sought.retain(|own| own.kind != kind || own.text != text);
        }
    }

    pub fn added(&self) -> usize {
        self.added
    }

    pub fn find(&self, text: &str) -> Vec<Found> {
        if self.by_word.is_empty() {
            return Vec::new();
        }
        let lowered = text.to_ascii_lowercase();
        let mut found = Vec::new();
        for word in runs(text, is_in_word) {
            for sought in self.by_word.get(&lowered[word.clone()]).into_iter().flatten() {
                let Some(start) = word.start.checked_sub(sought.offset) else { continue };
                let range = start..start + sought.text.len();
                let is_same = text.get(range.clone()).is_some_and(|own| own.eq_ignore_ascii_case(&sought.text));
                if is_same && stands_alone(text, &range) {
                    found.push(Found { kind: sought.kind.into(), range, copy_of: None });
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Detector, Vault, show_tokens};

    #[test]
    fn a_value_is_protected_again_without_its_cue() {
        let (vault, detector) = (Vault::default(), Detector::default());
        let shown = |text: &str| show_tokens(vault.protect_text(text, &detector).as_stored()).into_owned();
        assert_eq!(
            shown("my access code is 482913, yes 482913"),
            "my access code is [[pii:code:1]], yes [[pii:code:1]]"
        );
        assert_eq!(shown("born 3 May 1980"), "born [[pii:birth_date:2]]");
        assert_eq!(shown("482913 and 3 MAY 1980, not 1482913"), "[[pii:code:1]] and [[pii:birth_date:2]], not 1482913");
        let record = vault.protect(&json!({"note": "verified 533812947", "passport_number": "533812947"}), &detector);
        assert!(!record.to_string().contains("533812947"), "{record}");
    }
}

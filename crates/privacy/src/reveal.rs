//! Opens some kinds of value for one reader, and keeps account of what it opened.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::Vault;
use crate::text::{Piece, pieces};
use crate::vault::MOST_OPENED_BYTES;

#[derive(Default)]
pub struct Revealer {
    kinds: Vec<String>,
    opened: BTreeSet<String>,
    opened_bytes: usize,
}

impl Revealer {
    pub fn of_kinds(kinds: Vec<String>) -> Revealer {
        Revealer { kinds, ..Revealer::default() }
    }

    /// The kinds that it has shown at least once.
    pub fn opened(&self) -> &BTreeSet<String> {
        &self.opened
    }

    /// The text with values of its kinds in plain form, and a token for any other.
    ///
    /// An address that was typed early, and later given as a sensitive answer, still has an address's token. So the
    /// opened text is searched for sensitive answers, and a value that is part of one stays closed.
    pub fn show(&mut self, vault: &Vault, stored: &str) -> String {
        let mut plain = String::new();
        let mut values = Vec::new();
        for piece in pieces(stored) {
            match piece {
                Piece::Literal(text) => plain += text,
                Piece::Token(token) => match self.open(vault, token.id) {
                    Some(value) => {
                        values.push((plain.len()..plain.len() + value.len(), token));
                        plain += &value;
                    }
                    None => plain += &token.to_string(),
                },
            }
        }
        if values.is_empty() {
            return plain;
        }
        let secrets = vault.find_secrets(&plain);
        let is_secret = |value: &Range<usize>| {
            let next = secrets.partition_point(|secret| secret.range.end <= value.start);
            secrets.get(next).is_some_and(|secret| secret.range.start < value.end)
        };
        let mut shown = String::with_capacity(plain.len());
        let mut copied = 0;
        for (range, token) in values {
            if is_secret(&range) {
                shown += &plain[copied..range.start];
                shown += &token.to_string();
                copied = range.end;
            } else {
                self.opened.insert(token.label.into());
            }
        }
        shown + &plain[copied..]
    }

    fn open(&mut self, vault: &Vault, id: u32) -> Option<String> {
        if self.opened_bytes >= MOST_OPENED_BYTES {
            return None;
        }
        let entry = vault.entry(id)?;
        let kind = entry.kind()?;
        if !self.kinds.iter().any(|own| own == kind) {
            return None;
        }
        let value = entry.text().into_owned();
        self.opened_bytes += value.len();
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Detector, Entry, REDACTED};

    fn revealer() -> Revealer {
        Revealer::of_kinds(vec!["name".into(), "email".into()])
    }

    #[test]
    fn only_the_named_kinds_open() {
        let (vault, mut revealer) = (Vault::default(), revealer());
        let stored = vault.protect_text("kim@example.org paid with 4111 1111 1111 1111", &Detector::default());
        assert_eq!(revealer.show(&vault, stored.as_stored()), "kim@example.org paid with [[pii:card:2]]");
        assert_eq!(Vec::from_iter(revealer.opened()), ["email"]);
    }

    #[test]
    fn a_sensitive_answer_stays_closed_even_under_the_name_of_a_kind() {
        let vault = Vault::default();
        let stored = vault.keep(Entry::secret("email", "kim@example.org".into(), REDACTED.into()));
        assert_eq!(revealer().show(&vault, stored.as_stored()), "[[pii:email:1]]");
    }

    #[test]
    fn a_value_that_later_proved_sensitive_stays_closed() {
        let (vault, mut revealer) = (Vault::default(), revealer());
        let stored = vault.protect_text("my name is jane doe, jd@example.org", &Detector::default());
        vault.keep(Entry::secret("mother", "Jane Doe".into(), REDACTED.into()));
        let shown = revealer.show(&vault, stored.as_stored());
        assert_eq!(shown, "my name is [[pii:name:1]] [[pii:name:2]], jd@example.org");
        assert_eq!(Vec::from_iter(revealer.opened()), ["email"]);
    }
}

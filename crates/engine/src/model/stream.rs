//! Gives a streamed reply the same protection as a whole one, by holding back text until it can be judged.

use baton_privacy::{CONTEXT_WORDS, Detector, Vault};

use super::Numbering;
use super::tokens::WRITTEN_TOKEN;
use crate::{ShownValue, Streamed};

/// How much released text is scanned again, since "my password is" may come a chunk before the password.
const CONTEXT_BYTES: usize = 96;
/// Held back when a protected value may be made of ordinary words.
const CAUTIOUS_BYTES: usize = 256;

pub(crate) struct StreamGuard<'a> {
    vault: &'a Vault,
    detector: &'a Detector,
    numbering: &'a Numbering,
    text: String,
    released: usize,
    /// The length at which to scan again. Scanning at every chunk would take quadratic time while text is held back.
    next_look: usize,
}

impl<'a> StreamGuard<'a> {
    pub fn new(vault: &'a Vault, detector: &'a Detector, numbering: &'a Numbering) -> Self {
        StreamGuard { vault, detector, numbering, text: String::new(), released: 0, next_look: 0 }
    }

    /// Takes a chunk, and gives what the user may now see.
    pub fn push(&mut self, chunk: &str) -> Streamed {
        self.text += if self.text.is_empty() { chunk.trim_start() } else { chunk };
        if self.text.len() < self.next_look {
            return Streamed::default();
        }
        let shown = self.release(self.safe_end());
        self.next_look = self.text.len() + (self.text.len() - self.released) / 8;
        shown
    }

    pub fn finish(&mut self) -> Streamed {
        self.release(self.text.trim_end().len().max(self.released))
    }

    /// How far the text can be released: to the end of the last run of ordinary words, which no later chunk can make
    /// part of a protected value.
    fn safe_end(&self) -> usize {
        let cautious = self.detector.has_own_patterns() || self.vault.has_spaced_secret();
        let limit = self
            .text
            .floor_char_boundary(self.text.len().saturating_sub(if cautious { CAUTIOUS_BYTES } else { 0 }))
            .max(self.released);
        let pending = &self.text[self.released..limit];
        if pending.contains("-----") || pending.matches('"').count() % 2 == 1 && pending.len() < CAUTIOUS_BYTES {
            return self.released;
        }
        let is_unspaced_stop = |c: char| "。、！？".contains(c);
        let (mut at, mut end, mut plain_words) = (self.released, self.released, CONTEXT_WORDS);
        for word in pending.split_inclusive(|c: char| c.is_whitespace() || is_unspaced_stop(c)) {
            let is_plain = !word.contains(|c: char| c.is_numeric() || "[(+@\\".contains(c))
                && word.chars().filter(char::is_ascii_uppercase).count() < 3;
            at += word.len();
            if word.ends_with(|c: char| c.is_whitespace() || is_unspaced_stop(c)) && !word.trim().is_empty() {
                plain_words = if is_plain { plain_words + 1 } else { 0 };
                if plain_words >= CONTEXT_WORDS {
                    end = at - (word.len() - word.trim_end().len());
                }
            }
        }
        end
    }

    fn release(&mut self, end: usize) -> Streamed {
        if end <= self.released {
            return Streamed::default();
        }
        let from = self.text.floor_char_boundary(self.released.saturating_sub(CONTEXT_BYTES));
        let window = &self.text[from..];
        let tokens = WRITTEN_TOKEN.captures_iter(window).map(|written| {
            let stored = self.numbering.token(&written);
            let label = baton_privacy::tokens(stored.as_stored()).next().map(|token| token.label.to_owned());
            (written.get_match().range(), (self.vault.show(stored.as_stored()).into_owned(), label))
        });
        let found = self.numbering.find(window, self.vault, self.detector).into_iter().map(|found| {
            let entry = self.vault.entry_for(window, &found);
            (found.range, (entry.shown.clone().unwrap_or_else(|| entry.text().into()), Some(entry.label.clone())))
        });
        let mut swaps: Vec<_> =
            tokens.chain(found).map(|(range, shown)| (from + range.start..from + range.end, shown)).collect();
        swaps.sort_by_key(|(range, _)| range.start);
        let end = swaps
            .iter()
            .find(|(range, _)| range.start < end && end < range.end)
            .map_or(end, |(range, _)| range.start.max(self.released));
        let (mut shown, mut values) = (String::new(), Vec::new());
        let mut add = |text: &str| {
            let start = shown.len();
            shown += &text.replace('\0', "\u{FFFD}");
            start..shown.len()
        };
        for (range, (replacement, label)) in swaps.into_iter().filter(|(range, _)| range.end <= end) {
            if range.end > self.released {
                add(&self.text[self.released..range.start.max(self.released)]);
                let bytes = add(&replacement);
                values.extend(label.map(|label| ShownValue { bytes, label }));
                self.released = range.end;
            }
        }
        add(&self.text[self.released..end]);
        self.released = end;
        Streamed { text: shown, values }
    }
}

//! Puts typing slips right before a message is classified. The embedding model reads "cancle" as an unknown word.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{IntentText, actions, wordings};
use crate::speech::has_negation;
use crate::tagger::personal::is_listed_word;
use crate::text::{APOSTROPHES, fold, pattern, words};

/// Shorter words are too often one letter away from another.
const SHORTEST_WORD: usize = 4;
/// A request is in a message's opening.
const MOST_WORDS: usize = 100;

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"[\w{}]+", String::from_iter(APOSTROPHES))));
/// The words in which any request may be put.
static REQUEST_WORDS: LazyLock<Dictionary> =
    LazyLock::new(|| Dictionary::of_texts(actions::sentences().map(|(_, sentence)| sentence.into())));

pub(super) struct Dictionary(BTreeSet<String>);

impl Dictionary {
    pub fn of(intents: &[IntentText]) -> Dictionary {
        Dictionary::of_texts(intents.iter().flat_map(wordings))
    }

    fn of_texts(texts: impl Iterator<Item = String>) -> Dictionary {
        let mut known = BTreeSet::new();
        for text in texts {
            known.extend(words(&fold(&text)).filter(|word| word.len() >= SHORTEST_WORD).map(String::from));
        }
        Dictionary(known)
    }

    /// Replaces each word that is in no word list, and is one slip away from just one known word.
    pub fn correct<'t>(&self, text: &'t str) -> Cow<'t, str> {
        WORD.replacen(text, MOST_WORDS, |found: &Captures| {
            // Within a sentence, a capital letter marks a name.
            let word = if found.get_match().start() == 0 { found[0].to_ascii_lowercase() } else { found[0].to_owned() };
            self.meant_by(&word).unwrap_or(&found[0]).to_owned()
        })
    }

    fn meant_by(&self, word: &str) -> Option<&str> {
        let is_plain = word.len() >= SHORTEST_WORD && word.bytes().all(|letter| letter.is_ascii_lowercase());
        // "Wont" lacks an apostrophe, and is no slip for "want".
        if !is_plain || is_listed_word(word) || self.0.contains(word) || has_negation(word) {
            return None;
        }
        let mut near = self.near(word).chain(REQUEST_WORDS.near(word));
        let first = near.next()?;
        near.all(|other| other == first).then_some(first)
    }

    /// A slip is seldom in the first letter.
    fn near<'d>(&'d self, word: &str) -> impl Iterator<Item = &'d str> {
        let initial = &word[..1];
        let same_initial = self.0.range(initial.to_owned()..).take_while(move |known| known.starts_with(initial));
        let is_near =
            move |known: &&str| known.len().abs_diff(word.len()) <= 1 && strsim::osa_distance(known, word) <= 1;
        same_initial.map(String::as_str).filter(is_near)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slip_with_one_reading_is_put_right() {
        let description = "Wants the balance of a wallet, a ballot or a ballet".into();
        let dictionary = Dictionary::of(&[IntentText { name: "top_up".into(), description, ..IntentText::default() }]);
        let cases = [
            ("my balnce, pls", "my balance, pls"),
            ("Cancle my walet", "cancel my wallet"),
            ("wherre is it", "where is it"),
            ("the ballit", "the ballit"),
            ("a mallet", "a mallet"),
            ("it wont load, and doesn't open", "it wont load, and doesn't open"),
            ("pay Ballance Ltd with walet2", "pay Ballance Ltd with walet2"),
        ];
        for (text, expected) in cases {
            assert_eq!(dictionary.correct(text), expected);
        }
    }
}

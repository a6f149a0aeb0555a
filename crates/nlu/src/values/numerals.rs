//! Whole numbers, in digits or in words.

use std::borrow::Cow;

use text2num::LangInterpreter;
use text2num::digit_string::DigitString;
use text2num::error::Error;

use super::pieces::{Pieces, Shape};
use super::vocabulary::Vocabulary;

/// Any whole number of so many digits is exact as a float.
const MOST_DIGITS: usize = 15;
const MOST_WORDS: usize = 24;
const LONGEST_WORD: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Numeral {
    pub value: u64,
    /// With any leading zeros.
    pub digits: usize,
    pub is_ordinal: bool,
}

impl Numeral {
    pub fn new(value: u64, is_ordinal: bool) -> Numeral {
        Numeral { value, digits: value.max(1).ilog10() as usize + 1, is_ordinal }
    }

    pub fn from_digits(digits: &str) -> Option<Numeral> {
        let value = digits.parse().ok().filter(|_| digits.len() <= MOST_DIGITS)?;
        Some(Numeral { value, digits: digits.len(), is_ordinal: false })
    }

    /// The longest number that the words from `start` spell, and where it ends. `digits` is scratch space.
    pub fn from_words(
        pieces: &Pieces,
        start: usize,
        vocabulary: &Vocabulary,
        digits: &mut DigitString,
    ) -> Option<(Numeral, usize)> {
        digits.reset();
        let mut longest = None;
        for at in start..pieces.list.len().min(start + MOST_WORDS) {
            let word = pieces.folded(at..at + 1);
            if pieces.list[at].shape != Shape::Word || word.len() > LONGEST_WORD {
                break;
            }
            match vocabulary.numbers.apply(&with_accents(word, vocabulary), digits) {
                Ok(()) if digits.len() <= MOST_DIGITS && !digits.marker.is_fraction() => {
                    let numeral =
                        Numeral { value: digits.parse(), digits: digits.len(), is_ordinal: digits.is_ordinal() };
                    longest = Some((numeral, at + 1));
                }
                // The "and" of "a hundred and five".
                Err(Error::Incomplete) if longest.is_some() => {}
                _ => break,
            }
        }
        longest
    }
}

fn with_accents<'w>(word: &'w str, vocabulary: &Vocabulary) -> Cow<'w, str> {
    let mut word = Cow::Borrowed(word);
    for (plain, accented) in &vocabulary.accents {
        if word.contains(plain) {
            word = word.replace(plain, accented).into();
        }
    }
    word
}

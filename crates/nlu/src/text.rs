//! Words and their stems, and the kinds of character that every reader must agree on.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Words that say nothing about a topic, among them those that every intent's description uses.
static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about all also am an and any are as ask asks at be been being but by can could customer customers d did do does for from get give had has \
     have he hello help her hi him his how i if in into is it its just know let like ll m may me might my need needs of on or our please \
     question questions re request requests s she should so some t tell than thank thanks that the their them then there these they this to \
     up us user users ve want wanted wants was we were what when where which who why will with would you your"
        .split_whitespace()
        .collect()
});

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// The apostrophe, and what people type in its place.
pub(crate) const APOSTROPHES: [char; 5] = ['\'', '’', '‘', '`', '´'];

pub(crate) fn is_apostrophe(c: char) -> bool {
    APOSTROPHES.contains(&c)
}

/// An apostrophe is one too, as it also serves as a single quotation mark.
pub(crate) fn is_quotation_mark(c: char) -> bool {
    is_apostrophe(c) || matches!(c, '"' | '“' | '”' | '„' | '«' | '»')
}

/// An accent that is a character of its own, and belongs to the letter before it.
pub(crate) fn is_accent(c: char) -> bool {
    !c.is_ascii() && is_combining_mark(c)
}

/// The letters and marks of Thai, Chinese, Japanese and Korean, whose words may touch a value with no space between.
/// It is a class for patterns.
pub const UNSPACED: &str = r"[\u{e00}-\u{e7f}\u{1100}-\u{11ff}\u{3001}-\u{9fff}\u{ac00}-\u{d7ff}\u{f900}-\u{faff}\u{ff61}-\u{ffdc}\u{20000}-\u{3ffff}，！？；（）]";

/// Whether it is one of [`UNSPACED`].
pub fn is_unspaced(c: char) -> bool {
    static CLASS: LazyLock<Regex> = LazyLock::new(|| pattern(UNSPACED));
    c >= '\u{e00}' && CLASS.is_match(c.encode_utf8(&mut [0; 4]))
}

/// Lower case, with no accents or compatibility forms.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Decomposing would turn "´" into a space.
    let plain = text.chars().map(|c| if c == '´' { '\'' } else { c });
    plain.nfkd().filter(|c| !is_accent(*c)).flat_map(char::to_lowercase).collect()
}

pub(crate) fn words(folded: &str) -> impl Iterator<Item = &str> {
    folded.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

pub(crate) fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.contains(word)
}

pub(crate) fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

/// The distinct stems of the words that carry meaning, sorted.
pub fn content_stems(text: &str) -> Vec<String> {
    let mut stems: Vec<String> = words(&fold(text)).filter(|word| !is_stop_word(word)).map(stem).collect();
    stems.sort_unstable();
    stems.dedup();
    stems
}

/// Whether `phrase` occurs as whole words, in any letter case and with no stemming.
pub fn has_phrase(text: &str, phrase: &str) -> bool {
    let (text, phrase) = (fold(text), fold(phrase));
    let (text, phrase): (Vec<&str>, Vec<&str>) = (words(&text).collect(), words(&phrase).collect());
    !phrase.is_empty() && text.windows(phrase.len()).any(|window| window == phrase)
}

/// `orderNumber` and `order_number` both give "order number".
pub fn name_as_words(name: &str) -> String {
    let mut spaced = String::new();
    for c in name.chars() {
        if c == '_' || (c.is_uppercase() && spaced.ends_with(char::is_lowercase)) {
            spaced.push(' ');
        }
        spaced.extend((c != '_').then_some(c));
    }
    spaced.to_lowercase()
}

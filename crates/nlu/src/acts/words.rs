//! A message as words, and the features that the classifiers see in them.

use super::lexicon::{Key, Lexicon, Tags};
use crate::learned::{Feature, Weights, softmax};
use crate::text::{fold, is_apostrophe, is_quotation_mark};

pub const UNKNOWN: Key = Key::word("<unknown>");
const NUMBER: Key = Key::word("<number>");
const EDGE: Key = Key::word("<edge>");

#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    pub text: &'a str,
    pub key: Key,
    pub tags: Tags,
    pub ends_clause: bool,
    /// A question mark follows.
    pub asks: bool,
}

impl Word<'_> {
    pub fn is_number(&self) -> bool {
        self.key == NUMBER
    }

    /// Makes the word look like one that training never saw.
    pub fn forget(&mut self) {
        self.key = UNKNOWN;
        self.tags = Tags::default();
    }
}

/// Lower case, with no accents, apostrophes or skin tones, so that "Don’t" and "dont" are one word.
pub fn normalize(text: &str) -> String {
    let mut folded = fold(text);
    let mut before = [' '; 2];
    folded.retain(|c| {
        // The article in "l'annulation" is a word of its own.
        let follows_article = before == [' ', 'l'];
        before = [before[1], c];
        if is_apostrophe(c) { follows_article } else { !matches!(c, '\u{200b}'..='\u{200f}' | '🏻'..='🏿') }
    });
    folded
}

/// The words of a normalized text. An emoji or a symbol is a word too.
pub fn split<'a>(text: &'a str, lexicon: Lexicon) -> Vec<Word<'a>> {
    let mut words: Vec<Word> = Vec::with_capacity(16);
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let run = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
        let (token, after) = rest.split_at(run.max(first.len_utf8()));
        rest = after;
        let is_dash = matches!(first, '-' | '–' | '—') && rest.starts_with(' ');
        let is_break = matches!(first, '.' | ',' | ';' | ':' | '!' | '?' | '\n' | '(' | ')' | '¿' | '¡' | '。');
        let is_space = first.is_whitespace() || matches!(first, '-' | '–' | '—' | '*');
        if !(is_break || is_space || is_quotation_mark(first)) {
            words.push(look_up(token, lexicon));
        } else if let Some(last) = words.last_mut() {
            last.ends_clause |= is_break || is_dash;
            last.asks |= first == '?';
        }
    }
    words
}

fn look_up<'a>(text: &'a str, lexicon: Lexicon) -> Word<'a> {
    let (key, tags) = if text.bytes().any(|byte| byte.is_ascii_digit()) {
        (NUMBER, Tags::default())
    } else {
        lexicon.find(text).unwrap_or((UNKNOWN, Tags::default()))
    };
    Word { text, key, tags, ends_clause: false, asks: false }
}

/// Words, pairs of words, and how the message opens and ends.
pub fn features(words: &[Word]) -> Vec<Feature> {
    let pair = |kind: Feature, a: Key, b: Key| kind.with_number(a.0.into()).with_number(b.0.into());
    let bigram = |a, b| pair(const { Feature::of("bigram") }, a, b);
    let clause_edge = |a, b| pair(const { Feature::of("clause edge") }, a, b);
    let key_at = |at: usize| words.get(at).map_or(EDGE, |word| word.key);
    // "Stop" means one thing alone and another in a long sentence.
    let length = Key(words.len().max(1).ilog2().min(3));
    let asks = Key(words.last().is_some_and(|word| word.asks).into());

    let mut features = Vec::with_capacity(4 * words.len() + 10);
    features.push(pair(const { Feature::of("length") }, length, asks));
    features.push(pair(const { Feature::of("first word") }, key_at(0), asks));
    features.push(pair(const { Feature::of("opening") }, key_at(0), key_at(1)));
    features.push(bigram(EDGE, key_at(0)));
    // With no question mark, only the order of the first words tells "is it done" from "it is done".
    features.push(pair(const { Feature::of("first word at length") }, key_at(0), length));
    features.push(pair(const { Feature::of("second word") }, key_at(1), asks));
    if words.len() <= 4 {
        let whole = Key::phrase(words.iter().map(|word| word.key));
        // Several weights, so that a short phrase outweighs what its words mean elsewhere, even if one slot is shared.
        features.extend((0..4).map(|copy| pair(const { Feature::of("whole") }, whole, asks).with_number(copy << 8)));
    }
    let mut is_negated = false;
    for (at, word) in words.iter().enumerate() {
        let next = key_at(at + 1);
        features.push(pair(const { Feature::of("word") }, word.key, Key(is_negated.into())));
        features.push(pair(const { Feature::of("word at length") }, word.key, length));
        features.push(bigram(word.key, next));
        if word.ends_clause && next != EDGE {
            features.extend([clause_edge(word.key, EDGE), clause_edge(EDGE, next)]);
        }
        is_negated = !word.ends_clause && (is_negated || word.tags.has(Tags::NEGATION));
    }
    features
}

/// The features as evidence for the class at this index.
pub fn for_class(features: &[Feature], class: usize) -> impl Iterator<Item = Feature> {
    features.iter().map(move |feature| feature.with_number(class as u64))
}

pub fn probabilities<const CLASSES: usize>(words: &[Word], weights: Weights) -> [f32; CLASSES] {
    let features = features(words);
    let mut scores = std::array::from_fn(|class| weights.score(for_class(&features, class)));
    softmax(&mut scores);
    scores
}

/// The class with the highest probability.
pub(super) fn likeliest<T: Copy, const CLASSES: usize>(
    classes: [T; CLASSES],
    probabilities: [f32; CLASSES],
) -> (T, f32) {
    let pairs = classes.into_iter().zip(probabilities);
    pairs.fold((classes[0], 0.0), |best, pair| if pair.1 > best.1 { pair } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_clauses() {
        let cases = [
            ("Don’t, I don´t", "dont | i dont"),
            ("Sí 👍🏽👍", "si 👍 👍"),
            ("OK - vas-y pour l'envoi", "ok | vas y pour l envoi"),
            ("¿Qué? $5", "que ? $ 5"),
            ("« oui » „ja“", "oui ja"),
            ("?!", ""),
        ];
        for (text, expected) in cases {
            let normalized = normalize(text);
            let show = |word: Word| match (word.asks, word.ends_clause) {
                (true, _) => format!("{} ?", word.text),
                (_, true) => format!("{} |", word.text),
                _ => word.text.to_owned(),
            };
            let words = split(&normalized, Lexicon::from_bytes(&[]));
            assert_eq!(Vec::from_iter(words.into_iter().map(show)).join(" "), expected);
        }
    }
}

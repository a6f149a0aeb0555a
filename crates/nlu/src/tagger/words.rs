//! Splits a message into words, and notes what the features need to know of each.

use std::ops::Range;

use super::lexicon::{self, COMMON, Entry};
use crate::learned::Feature;
use crate::text::{is_accent, is_apostrophe, is_quotation_mark};

/// What stands between two words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    Space,
    /// A space inside a listed phrase, such as "New York" or "ice cream".
    InPhrase,
    /// As in "Ada|'s", "D.|C" and "4:|30".
    Tight,
    /// The dot of "St. Louis".
    Abbreviation,
    Ampersand,
    Quote,
    Comma,
    /// A dash, a colon, a bracket, a line break or an emoji.
    Break,
    Stop,
    Question,
    /// The start or the end of the message.
    Edge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Lower,
    /// A capital that the writer chose.
    Capital,
    /// A capital that starts a sentence, or stands in a message of capitals.
    ForcedCapital,
    /// Lower case in a message where nothing else has a capital either.
    Careless,
    Acronym,
    Number,
    /// Letters and digits, as in "221B".
    Code,
    /// In a script that has no letter case.
    Caseless,
    /// Too long for a word. Chinese and Thai, for example, put no spaces in a sentence.
    Long,
    Edge,
}

#[derive(Clone)]
pub struct Word {
    pub range: Range<usize>,
    pub key: Feature,
    /// The key of a keyword. Other words share a few forms, since the model has too few examples of each.
    pub form: Feature,
    pub entry: Entry,
    pub shape: Shape,
    pub before: Gap,
    pub after: Gap,
}

pub const EDGE: Word = Word {
    range: 0..0,
    key: Feature::of("<edge>"),
    form: Feature::of("<edge>"),
    entry: Entry { cluster: u16::MAX, tags: u8::MAX, is_keyword: true },
    shape: Shape::Edge,
    before: Gap::Edge,
    after: Gap::Edge,
};

const ABBREVIATIONS: [&str; 24] = [
    "dr", "dra", "mr", "mrs", "ms", "mx", "prof", "sr", "sra", "jr", "st", "ste", "mt", "ft", "rd", "ave", "av",
    "blvd", "apt", "str", "vs", "vol", "bros", "nr",
];

impl Gap {
    pub fn ends_sentence(self) -> bool {
        matches!(self, Gap::Stop | Gap::Question | Gap::Edge)
    }

    pub fn ends_clause(self) -> bool {
        self.ends_sentence() || matches!(self, Gap::Comma | Gap::Break)
    }

    fn between(word: &str, gap: &str, next: &str) -> Gap {
        if gap == " " {
            return Gap::Space;
        }
        let is_letter = |word: &str| word.chars().nth(1).is_none();
        let is_short_form = || is_letter(word) || ABBREVIATIONS.iter().any(|short| short.eq_ignore_ascii_case(word));
        match gap.trim_matches([' ', '\u{a0}', '\t']) {
            "" if !gap.is_empty() => Gap::Space,
            "." if gap == "." && next.starts_with(char::is_uppercase) && !is_short_form() => Gap::Stop,
            "" | "." | "/" | ":" | "@" | "_" if !gap.contains(' ') => Gap::Tight,
            _ if gap.strip_prefix(is_apostrophe) == Some("") => Gap::Tight,
            "." if is_short_form() => Gap::Abbreviation,
            "&" | "+" | "#" | "/" => Gap::Ampersand,
            marks if marks.contains(['?', '？']) => Gap::Question,
            marks if marks.contains([',', '，']) => Gap::Comma,
            marks if marks.contains(['.', '!', ';', '…', '。']) => Gap::Stop,
            marks if marks.contains(is_quotation_mark) => Gap::Quote,
            _ => Gap::Break,
        }
    }
}

/// The first `limit` words.
pub fn split(text: &str, limit: usize) -> Vec<Word> {
    let mut words = scan(text, limit);
    discount_letter_case(text, &mut words);
    mark_phrases(&mut words);
    words
}

/// The first `limit` words, each as it would be in any message.
pub fn scan(text: &str, limit: usize) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::with_capacity(limit.min(1 + text.len() / 4));
    let mut at = 0;
    while let Some(range) = next_word(text, at).filter(|_| words.len() < limit) {
        let (gap, spelling) = (&text[at..range.start], &text[range.clone()]);
        let mut before = Gap::Edge;
        if let Some(previous) = words.last_mut() {
            before = Gap::between(&text[previous.range.clone()], gap, spelling);
            previous.after = before;
        }
        at = range.end;
        words.push(word(spelling, range, before));
    }
    if let Some(last) = words.last_mut().filter(|_| text[at..].contains(['?', '？'])) {
        last.after = Gap::Question;
    }
    words
}

fn next_word(text: &str, from: usize) -> Option<Range<usize>> {
    let start = from + text[from..].find(char::is_alphanumeric)?;
    let mut end = start;
    for (offset, character) in text[start..].char_indices() {
        let after = start + offset + character.len_utf8();
        let mut rest = text[after..].chars();
        let is_in_word = match character {
            '-' => rest.next().is_some_and(char::is_alphanumeric),
            // "Ada's account" and the French "d'Orléans" each hold a name and another word.
            _ if is_apostrophe(character) => match rest.next() {
                Some('s' | 'S') => rest.next().is_some_and(char::is_alphabetic),
                next => next.is_some_and(char::is_alphabetic) && &text[start..end] != "d",
            },
            _ => character.is_alphanumeric() || is_accent(character),
        };
        if !is_in_word {
            break;
        }
        end = after;
    }
    Some(start..end)
}

fn word(spelling: &str, range: Range<usize>, before: Gap) -> Word {
    let key = lexicon::key(spelling);
    let entry = lexicon::look_up(key);
    let shape = shape(spelling, before);
    let form = match shape {
        Shape::Number | Shape::Code => {
            Feature::of("<digits>").with_number(shape as u64).with_number(spelling.len().min(6) as u64)
        }
        _ if entry.is_keyword => key,
        _ if entry.tags & COMMON != 0 => Feature::of("<common>").with_number((entry.cluster & 0xf).into()),
        _ => Feature::of("<rare>").with_number(u64::from(entry.tags == 0)),
    };
    Word { range, key, form, entry, shape, before, after: Gap::Edge }
}

fn shape(spelling: &str, before: Gap) -> Shape {
    let is_cased = spelling.contains(|c: char| c.is_lowercase() || c.is_uppercase());
    if spelling.chars().nth(if is_cased { 32 } else { 9 }).is_some() {
        Shape::Long
    } else if spelling.contains(char::is_numeric) {
        if is_cased { Shape::Code } else { Shape::Number }
    } else if !is_cased {
        Shape::Caseless
    } else if !spelling.contains(char::is_uppercase) || spelling == "I" || spelling.starts_with("I'") {
        Shape::Lower
    } else if spelling.len() > 1 && !spelling.contains(char::is_lowercase) {
        Shape::Acronym
    } else if before.ends_sentence() {
        Shape::ForcedCapital
    } else {
        Shape::Capital
    }
}

/// Letter case says nothing when the writer uses only one.
fn discount_letter_case(text: &str, words: &mut [Word]) {
    let has_capitals = words.iter().any(|word| matches!(word.shape, Shape::Capital | Shape::Acronym));
    let is_shouted = !words.iter().any(|word| text[word.range.clone()].contains(char::is_lowercase));
    for word in words {
        match word.shape {
            Shape::Lower if !has_capitals => word.shape = Shape::Careless,
            Shape::Lower | Shape::Capital | Shape::Acronym if is_shouted => word.shape = Shape::Careless,
            _ => {}
        }
    }
}

/// Gives the words of a listed phrase its tags.
pub fn mark_phrases(words: &mut [Word]) {
    for (start, length) in (0..words.len()).flat_map(|start| [(start, 2), (start, 3)]) {
        let Some(phrase) = words.get_mut(start..start + length) else { continue };
        let key = phrase[1..].iter().fold(phrase[0].key, |key, word| key.with(word.key));
        let tags = lexicon::look_up(key).tags;
        if tags == 0 || phrase[1..].iter().any(|word| word.before.ends_clause()) {
            continue;
        }
        for at in 1..length {
            phrase[at - 1].after = Gap::InPhrase;
            phrase[at].before = Gap::InPhrase;
        }
        phrase.iter_mut().for_each(|word| word.entry.tags = tags);
    }
}

/// The bytes of a run of words, with the marks that belong to it, as in "D.C.", "C++" and "Paris (Texas)".
pub fn extent(text: &str, run: &[Word]) -> Range<usize> {
    let (first, last) = (&run[0], &run[run.len() - 1]);
    let (inside, rest) = (&text[first.range.start..last.range.end], &text[last.range.end..]);
    let ends_in_initial = last.range.len() == 1 && text[..last.range.start].ends_with('.');
    let is_open = inside.matches('(').count() > inside.matches(')').count();
    let marks = if (ends_in_initial && rest.starts_with('.')) || (is_open && rest.starts_with(')')) {
        1
    } else {
        rest.len() - rest.trim_start_matches(['+', '#']).len()
    };
    first.range.start..last.range.end + marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_the_gaps_before_them() {
        use Gap::*;
        let cases: [(&str, &[(&str, Gap)]); 6] = [
            ("o'brien-smith’s", &[("o'brien-smith", Edge), ("s", Tight)]),
            ("St. Louis, Mo. Ok?", &[("St", Edge), ("Louis", Abbreviation), ("Mo", Comma), ("Ok", Stop)]),
            ("d'Orléans 🙂 B&Q", &[("d", Edge), ("Orléans", Tight), ("B", Break), ("Q", Ampersand)]),
            ("today.Rome? no", &[("today", Edge), ("Rome", Stop), ("no", Question)]),
            ("I´m Ada`s", &[("I´m", Edge), ("Ada", Space), ("s", Tight)]),
            (" ... ", &[]),
        ];
        for (text, expected) in cases {
            let words = Vec::from_iter(split(text, 9).into_iter().map(|word| (&text[word.range], word.before)));
            assert_eq!(words, expected);
        }
    }

    #[test]
    fn a_run_keeps_its_own_marks_only() {
        for (text, expected) in [
            ("D.C.", "D.C."),
            ("Rome.", "Rome"),
            ("C++!", "C++"),
            ("Paris (Texas).", "Paris (Texas)"),
            ("(Rome)", "Rome"),
        ] {
            assert_eq!(&text[extent(text, &split(text, 9))], expected);
        }
    }
}

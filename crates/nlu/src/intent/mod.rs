//! Which of an agent's intents a message expresses: by its words where they are sure, and else by its meaning.

mod actions;
mod adapter;
mod embedder;
mod lexical;
mod objects;
mod onnx;
mod options;
mod refusals;
mod ridge;
mod semantic;
mod spelling;
mod typos;
mod wording;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use self::embedder::DIMENSIONS;
pub use self::embedder::{Embedder, EmbeddingModel};
use self::lexical::{Lexicon, Match};
use self::options::Options;
use self::semantic::Meanings;
use self::typos::Dictionary;
pub(crate) use self::wording::wordings;
use crate::language::is_english;
use crate::speech::{has_negation, negates_in_another_language};
use crate::text::has_phrase;

/// What a message wants is in its opening, and the cost of reading it must not grow with what was pasted after.
const OPENING_CHARS: usize = 2000;

#[derive(Clone, Debug, Default)]
pub struct IntentText {
    pub name: String,
    pub description: String,
    pub examples: Vec<String>,
    pub keywords: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The index of the top-ranked intent.
    pub best: usize,
    pub confidence: f32,
    /// A clear best match, which is taken when there is no model to ask.
    pub clear: bool,
    /// No model needs to be asked.
    pub sure: bool,
    /// The intents that are plausible enough to offer as "Did you mean…?", best first. None for small talk.
    #[serde(default)]
    pub likely: [Option<u16>; 3],
}

impl Verdict {
    /// The best intent may be offered, but not taken.
    fn doubted(self) -> Verdict {
        Verdict { confidence: self.confidence / 2.0, clear: false, sure: false, ..self }
    }

    /// The best intent is neither taken nor offered.
    fn declined(self) -> Verdict {
        let mut others = self.likely.into_iter().flatten().filter(|intent| usize::from(*intent) != self.best);
        Verdict { likely: std::array::from_fn(|_| others.next()), ..self.doubted() }
    }
}

/// The top few intents whose score is at least `least`.
fn likeliest(scores: impl Iterator<Item = f32>, least: f32) -> [Option<u16>; 3] {
    let mut ranked: Vec<(u16, f32)> = (0..=u16::MAX).zip(scores).filter(|(_, score)| *score >= least).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    std::array::from_fn(|rank| ranked.get(rank).map(|(intent, _)| *intent))
}

pub struct Classifier {
    dictionary: Dictionary,
    lexicon: Lexicon,
    ranking: Ranking,
    is_multilingual: bool,
    keywords: Vec<(usize, String)>,
}

/// What is ranked, and the embedding stage for it if there is a model.
enum Ranking {
    Intents(Option<Box<Meanings>>),
    Options(Option<Options>),
}

impl Classifier {
    pub fn new(intents: &[IntentText], embedder: Option<&Arc<Embedder>>) -> Classifier {
        let meanings = embedder.filter(|_| can_learn(intents)).map(|embedder| Meanings::learn(intents, embedder));
        Classifier::with(intents, embedder, Ranking::Intents(meanings.map(Box::new)))
    }

    /// For the options of a question. Unlike an intent, an option is not clear for being the nearest: "purple" is
    /// none of red, green and blue. Nor is one clear in a message with a negation.
    pub fn of_options(options: &[IntentText], embedder: Option<&Arc<Embedder>>) -> Classifier {
        let meanings = embedder.filter(|_| can_learn(options)).map(|embedder| Options::learn(options, embedder));
        Classifier::with(options, embedder, Ranking::Options(meanings))
    }

    fn with(intents: &[IntentText], embedder: Option<&Arc<Embedder>>, ranking: Ranking) -> Classifier {
        let keywords = intents
            .iter()
            .enumerate()
            .flat_map(|(index, intent)| intent.keywords.iter().map(move |keyword| (index, keyword.clone())));
        Classifier {
            dictionary: Dictionary::of(intents),
            lexicon: Lexicon::new(intents),
            ranking,
            is_multilingual: embedder.is_some_and(|embedder| embedder.kind == EmbeddingModel::Multilingual),
            keywords: keywords.collect(),
        }
    }

    /// About the memory that learning these intents' meanings would keep, which far exceeds their text.
    /// As many options keep less.
    pub fn footprint_of_meanings(intents: &[IntentText]) -> usize {
        if can_learn(intents) { Meanings::footprint(intents) } else { 0 }
    }

    /// The verdict, if it takes only microseconds to reach.
    pub fn at_once(&self, text: &str) -> Option<Verdict> {
        let text = &*self.dictionary.correct(text);
        let by_words = self.by_words(text);
        self.is_settled(text, &by_words).then_some(by_words.verdict)
    }

    /// May block for some milliseconds.
    pub fn classify(&self, text: &str) -> Verdict {
        let text = &*self.dictionary.correct(text);
        let by_words = self.by_words(text);
        if self.is_settled(text, &by_words) {
            return by_words.verdict;
        }
        let opening = &text[..text.floor_char_boundary(OPENING_CHARS)];
        let verdict = match &self.ranking {
            Ranking::Intents(Some(meanings)) => meanings.classify(opening, by_words.verdict),
            Ranking::Options(Some(options)) if has_negation(text) => options.classify(opening).doubted(),
            Ranking::Options(Some(options)) => options.classify(opening),
            Ranking::Intents(None) | Ranking::Options(None) => return by_words.verdict,
        };
        if self.lexicon.is_declined(text, verdict.best) {
            verdict.declined()
        } else if self.is_multilingual && negates_in_another_language(text) {
            // Refusals are less well known outside English, so a language model has the last word if there is one.
            Verdict { confidence: verdict.confidence.min(0.84), sure: false, ..verdict }
        } else {
            verdict
        }
    }

    fn by_words(&self, text: &str) -> Match {
        let mut found = self.lexicon.classify(text);
        if matches!(self.ranking, Ranking::Options(_)) && (!found.names_it || has_negation(text)) {
            found.verdict = found.verdict.doubted();
        }
        found
    }

    /// Whether the embedding stage has nothing to add.
    fn is_settled(&self, text: &str, by_words: &Match) -> bool {
        if matches!(self.ranking, Ranking::Intents(None) | Ranking::Options(None)) {
            return true;
        }
        // The lexical stage finds verbs only in English, so in another language any unknown word may be one.
        let may_be_misread = || self.is_multilingual && by_words.has_other_words && is_english(text) != Some(true);
        // A Chinese sentence with a number in it has no spaces, and is no code.
        let is_a_code = |word: &str| {
            word.contains(|c: char| c.is_ascii_digit()) && !word.contains(|c: char| c.is_alphabetic() && !c.is_ascii())
        };
        let is_a_bare_value = || text.split_whitespace().all(is_a_code);
        (by_words.verdict.sure && !by_words.has_other_verb && !may_be_misread()) || is_a_bare_value()
    }

    /// The intent whose keyword the message holds. Ties go to the most words, the longest text, then the first.
    pub fn keyword(&self, text: &str) -> Option<(usize, &str)> {
        let matching = self.keywords.iter().filter(|(_, keyword)| has_phrase(text, keyword));
        let best = matching.rev().max_by_key(|(_, keyword)| (keyword.split_whitespace().count(), keyword.len()));
        best.map(|(intent, keyword)| (*intent, keyword.as_str()))
    }
}

fn can_learn(intents: &[IntentText]) -> bool {
    (1..=semantic::MOST_TRAINING_TEXTS).contains(&intents.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_that_was_journaled_without_likely_intents_loads() {
        let verdict: Verdict =
            serde_json::from_str(r#"{"best":1,"confidence":0.5,"clear":true,"sure":false}"#).unwrap();
        assert_eq!((verdict.best, verdict.likely), (1, [None; 3]));
    }
}

//! Which of an agent's intents a message expresses: by its words where they are sure, and else by its meaning.

mod embedder;
mod lexical;
mod semantic;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::embedder::Embedder;
use self::lexical::Lexicon;
use self::semantic::Meanings;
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

/// The top few intents whose score is at least `least`.
fn likeliest(scores: impl Iterator<Item = f32>, least: f32) -> [Option<u16>; 3] {
    let mut ranked: Vec<(u16, f32)> = (0..=u16::MAX).zip(scores).filter(|(_, score)| *score >= least).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    std::array::from_fn(|rank| ranked.get(rank).map(|(intent, _)| *intent))
}

pub struct Classifier {
    lexicon: Lexicon,
    meanings: Option<Meanings>,
    keywords: Vec<(usize, String)>,
}

impl Classifier {
    pub fn new(intents: &[IntentText], embedder: Option<&Arc<Embedder>>) -> Classifier {
        let keywords = intents
            .iter()
            .enumerate()
            .flat_map(|(index, intent)| intent.keywords.iter().map(move |keyword| (index, keyword.clone())));
        Classifier {
            lexicon: Lexicon::new(intents),
            meanings: embedder
                .filter(|_| (1..=semantic::MOST_TRAINING_TEXTS).contains(&intents.len()))
                .map(|embedder| Meanings::learn(intents, embedder)),
            keywords: keywords.collect(),
        }
    }

    /// About the memory that learning these intents' meanings would keep, which far exceeds their text.
    pub fn footprint_of_meanings(intents: &[IntentText]) -> usize {
        if intents.len() > semantic::MOST_TRAINING_TEXTS || intents.is_empty() {
            0
        } else {
            Meanings::footprint(intents)
        }
    }

    /// The verdict, if it takes only microseconds to reach.
    pub fn at_once(&self, text: &str) -> Option<Verdict> {
        let by_words = self.lexicon.classify(text);
        self.next_stage(text, by_words).is_none().then_some(by_words)
    }

    /// May block for some milliseconds.
    pub fn classify(&self, text: &str) -> Verdict {
        let by_words = self.lexicon.classify(text);
        let Some(meanings) = self.next_stage(text, by_words) else { return by_words };
        let verdict = meanings.classify(&text[..text.floor_char_boundary(OPENING_CHARS)], by_words);
        if self.lexicon.is_declined(text, verdict.best) {
            Verdict { confidence: verdict.confidence / 2.0, clear: false, sure: false, ..verdict }
        } else {
            verdict
        }
    }

    /// The embedding stage, unless the words have settled it or the message is only a value.
    fn next_stage(&self, text: &str, by_words: Verdict) -> Option<&Meanings> {
        let is_a_bare_value = || text.split_whitespace().all(|word| word.contains(|c: char| c.is_ascii_digit()));
        self.meanings.as_ref().filter(|_| !by_words.sure && !is_a_bare_value())
    }

    /// The intent whose keyword the message holds. Ties go to the most words, the longest text, then the first.
    pub fn keyword(&self, text: &str) -> Option<(usize, &str)> {
        let matching = self.keywords.iter().filter(|(_, keyword)| has_phrase(text, keyword));
        let best = matching.rev().max_by_key(|(_, keyword)| (keyword.split_whitespace().count(), keyword.len()));
        best.map(|(intent, keyword)| (*intent, keyword.as_str()))
    }
}

//! Which of an agent's intents a message expresses.

mod lexical;

use serde::{Deserialize, Serialize};

use self::lexical::Lexicon;
use crate::text::has_phrase;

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
}

pub struct Classifier {
    lexicon: Lexicon,
    keywords: Vec<(usize, String)>,
}

impl Classifier {
    pub fn new(intents: &[IntentText]) -> Classifier {
        let keywords = intents
            .iter()
            .enumerate()
            .flat_map(|(index, intent)| intent.keywords.iter().map(move |keyword| (index, keyword.clone())));
        Classifier { lexicon: Lexicon::new(intents), keywords: keywords.collect() }
    }

    /// The verdict, if it takes only microseconds to reach.
    pub fn at_once(&self, text: &str) -> Option<Verdict> {
        Some(self.classify(text))
    }

    pub fn classify(&self, text: &str) -> Verdict {
        self.lexicon.classify(text)
    }

    /// The intent whose keyword the message holds. Ties go to the most words, the longest text, then the first.
    pub fn keyword(&self, text: &str) -> Option<(usize, &str)> {
        let matching = self.keywords.iter().filter(|(_, keyword)| has_phrase(text, keyword));
        let best = matching.rev().max_by_key(|(_, keyword)| (keyword.split_whitespace().count(), keyword.len()));
        best.map(|(intent, keyword)| (*intent, keyword.as_str()))
    }
}

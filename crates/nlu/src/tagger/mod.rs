//! Which words of a message are the name, the place or the title that was asked for, by a learned tagger.
//!
//! It ranks every short run of words against the choice that the message holds no value. The sentences that it
//! learns from are in `training/tagger`.

#[macro_use]
mod features;
mod field;
mod lexicon;
pub mod personal;
#[cfg(test)]
mod tests;
mod words;

use std::ops::Range;

use self::features::{MAX_WORDS, Message};
pub use self::field::{Direction, Field, Kind};
use self::words::Shape;
use crate::learned::{Example, Feature, Weights, softmax};
use crate::text::name_as_words;

static ASKED: Weights = Weights::from_bytes(include_bytes!("../../weights/tagger-asked.bin"));
static VOLUNTEERED: Weights = Weights::from_bytes(include_bytes!("../../weights/tagger-volunteered.bin"));

/// The least probability at which words are stored, offered for confirmation, or taken without being asked for.
const SURE: f32 = 0.7;
const LIKELY: f32 = 0.3;
const SURE_UNASKED: f32 = 0.8;

const THE: Feature = Feature::of("the");

/// What a field of text asks for, worked out once from its name and its prompt.
#[derive(Clone, Debug)]
pub struct Sought {
    kind: Kind,
    direction: Option<Direction>,
    name_words: Vec<Feature>,
    prompt_words: Vec<Feature>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Tagged {
    /// Their byte range.
    Words(Range<usize>),
    /// The tagger's best guess, which must not be stored unless the user confirms it.
    Perhaps(Range<usize>),
    Nothing,
}

struct Guess {
    bytes: Range<usize>,
    probability: f32,
}

impl Sought {
    /// `None` for a field that takes the whole message, as a reason, a description or a comment does.
    pub fn by(field_name: &str, prompt: &str) -> Option<Sought> {
        let field = Field::new(field_name, prompt);
        Some(Sought::new(field.kind()?, field.direction(), field_name, prompt))
    }

    /// For a field whose kind is known, as it is in training.
    pub fn new(kind: Kind, direction: Option<Direction>, field_name: &str, prompt: &str) -> Sought {
        let name_words = field::topic_words(&name_as_words(field_name));
        Sought { kind, direction, name_words, prompt_words: field::topic_words(prompt) }
    }

    /// Whether nearly any few words could be the answer, as "XL", "42" and "no" could, which are no names or places.
    pub fn is_anything(&self) -> bool {
        matches!(self.kind, Kind::Thing | Kind::Title)
    }

    pub fn is_address(&self) -> bool {
        matches!(self.kind, Kind::Address)
    }

    /// A house number alone is no address.
    pub fn could_be(&self, value: &str) -> bool {
        !value.is_empty() && (!self.is_address() || value.contains(char::is_alphabetic))
    }

    /// The message is the reply to this field's question.
    pub fn in_answer(&self, text: &str) -> Tagged {
        let guess = self.guess(text, ASKED);
        // In "Dear Diary, It's Me", the words that sound like a lead-in are part of the title.
        if let Some(capitals) = self.capitals_of_title(text)
            && guess
                .as_ref()
                .is_none_or(|own| own.probability < SURE || !capitals.iter().all(|at| own.bytes.contains(at)))
        {
            return Tagged::Perhaps(text.len() - text.trim_start().len()..text.trim_end().len());
        }
        match guess {
            Some(guess) if guess.probability >= SURE => Tagged::Words(guess.bytes),
            Some(guess) if guess.probability >= LIKELY => Tagged::Perhaps(guess.bytes),
            _ => Tagged::Nothing,
        }
    }

    /// Whether a title is sought and the message is written as one, whatever else it sounds like.
    pub fn is_written_as_title(&self, text: &str) -> bool {
        self.capitals_of_title(text).is_some()
    }

    /// Where each word but the first begins with a capital, if most words do and only small ones do not.
    fn capitals_of_title(&self, text: &str) -> Option<Vec<usize>> {
        const LONGEST_SMALL_WORD: usize = 3;
        if self.kind != Kind::Title {
            return None;
        }
        let (mut start, mut capitals, mut small) = (0, Vec::new(), 0);
        for word in text.trim_end().split_inclusive(' ').take(MAX_WORDS) {
            let letters = word.matches(char::is_alphabetic).count();
            if word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase) {
                capitals.push(start);
            } else if letters > LONGEST_SMALL_WORD {
                return None;
            } else {
                small += 1;
            }
            start += word.len();
        }
        (capitals.len() > small.max(1) && capitals[0] == 0).then(|| capitals.split_off(1))
    }

    /// The field was not asked for, so the message itself must say what the words are: "I'm Ada", "from Leeds".
    pub fn volunteered(&self, text: &str) -> Option<Range<usize>> {
        self.guess(text, VOLUNTEERED).filter(|guess| guess.probability >= SURE_UNASKED).map(|guess| guess.bytes)
    }

    fn guess(&self, text: &str, weights: Weights) -> Option<Guess> {
        let message = Message::new(self, text);
        let runs = message.runs();
        let probabilities = rank(&message, &runs, weights);
        let ranked = || runs.iter().zip(probabilities.iter().copied());
        let (best, _) = ranked().max_by(|a, b| a.1.total_cmp(&b.1))?;
        // Doubt between "the Hobbit" and "Hobbit" is no reason to ask again.
        let core = |run: &Range<usize>| run.start + usize::from(message.words[run.start].key == THE)..run.end;
        let mut probability = ranked().filter(|(run, _)| core(run) == core(best)).map(|(_, share)| share).sum::<f32>();
        // Words that were not read may take the value back, and a very long word may be a whole sentence.
        let is_too_long = message.words[best.clone()].iter().any(|word| word.shape == Shape::Long);
        if is_too_long || message.words.len() == MAX_WORDS {
            probability = probability.min(LIKELY);
        }
        Some(Guess { bytes: words::extent(text, &message.words[best.clone()]), probability })
    }

    /// For training. `value` is the right bytes, and there is no example if no run of words has them.
    /// `thin` may drop some of the features that it is given, so that the model leans on no single one.
    pub fn example(
        &self,
        text: &str,
        value: Option<Range<usize>>,
        mut thin: impl FnMut(&mut Vec<Feature>),
    ) -> Option<Example> {
        let message = Message::new(self, text);
        let runs = message.runs();
        let right = match value {
            Some(value) => runs.iter().position(|run| words::extent(text, &message.words[run.clone()]) == value)?,
            None => runs.len(),
        };
        let mut part = |describe: &dyn Fn(&mut Vec<Feature>)| {
            let mut features = Vec::new();
            describe(&mut features);
            thin(&mut features);
            features
        };
        let [opening, closing, inside] = [Message::opening, Message::closing, Message::inside].map(|describe| {
            Vec::from_iter((0..message.words.len()).map(|at| part(&|out| describe(&message, at, out))))
        });
        let no_value = part(&|out| message.no_value(out));
        let features = |run: Range<usize>| {
            let mut features = [&opening[run.start][..], &closing[run.end - 1], &inside[run.clone()].concat()].concat();
            message.whole(run, &mut features);
            features
        };
        Some(Example { candidates: runs.into_iter().map(features).chain([no_value]).collect(), right })
    }
}

/// The probability of each run, and then that of there being no value.
fn rank(message: &Message, runs: &[Range<usize>], weights: Weights) -> Vec<f32> {
    let mut features = Vec::with_capacity(128);
    let mut score = |describe: &dyn Fn(&mut Vec<Feature>)| {
        describe(&mut features);
        weights.score(features.drain(..))
    };
    let [opening, closing, inside] = [Message::opening, Message::closing, Message::inside]
        .map(|describe| Vec::from_iter((0..message.words.len()).map(|at| score(&|out| describe(message, at, out)))));
    let mut scores = Vec::from_iter(runs.iter().map(|run| {
        let by_word = opening[run.start] + closing[run.end - 1] + inside[run.clone()].iter().sum::<f32>();
        by_word + score(&|out| message.whole(run.clone(), out))
    }));
    scores.push(score(&|out| message.no_value(out)));
    softmax(&mut scores);
    scores
}

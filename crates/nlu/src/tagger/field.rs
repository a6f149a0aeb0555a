//! What a field asks for, by a learned classifier over its name and its prompt.

use super::lexicon;
use super::words::{self, Word};
use crate::learned::{Example, Feature, Weights};
use crate::text::{fold, is_stop_word, name_as_words};

static WEIGHTS: Weights = Weights::from_bytes(include_bytes!("../../weights/tagger-fields.bin"));

const MAX_WORDS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The user's own.
    Name,
    FirstName,
    LastName,
    /// Someone else, such as a payee or a doctor.
    Person,
    Place,
    /// A country, a state or a province.
    Region,
    Address,
    /// The name of one thing, such as a film or a company.
    Title,
    /// A sort of thing, such as a genre or a colour.
    Thing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    From,
    To,
    /// Where the user wants something, as in "a hotel in Leeds". A birthplace has no direction.
    At,
}

impl Kind {
    pub const ALL: [Kind; 9] = {
        use Kind::*;
        [Name, FirstName, LastName, Person, Place, Region, Address, Title, Thing]
    };
}

impl Direction {
    pub const ALL: [Direction; 3] = [Direction::From, Direction::To, Direction::At];
}

/// A field's name and prompt, as features.
pub struct Field {
    features: Vec<Feature>,
}

impl Field {
    pub fn new(name: &str, prompt: &str) -> Field {
        let mut features = vec![Feature::of("bias")];
        let name = words::split(&name_as_words(name), MAX_WORDS);
        describe(Feature::of("name"), &name, &mut features);
        // In "Sorry to hear that. Which shop was it? Any will do.", the question is what counts.
        let prompt = words::split(prompt, MAX_WORDS);
        let mut sentences = prompt.split_inclusive(|word| word.after.ends_sentence());
        let question = sentences.rfind(|words| words.last().is_some_and(|last| last.after == words::Gap::Question));
        describe(Feature::of("prompt"), question.unwrap_or(&prompt), &mut features);
        features.extend(prompt.iter().map(|word| Feature::of("anywhere").with(word.key)));
        Field { features }
    }

    /// `None` for prose.
    pub fn kind(&self) -> Option<Kind> {
        Kind::ALL.get(best(self.candidates("kind", Kind::ALL.len()))).copied()
    }

    pub fn direction(&self) -> Option<Direction> {
        Direction::ALL.get(best(self.candidates("direction", Direction::ALL.len()))).copied()
    }

    /// For training.
    pub fn examples(&self, kind: Option<Kind>, direction: Option<Direction>) -> [Example; 2] {
        let example = |question, count, right: Option<usize>| Example {
            candidates: self.candidates(question, count),
            right: right.unwrap_or(count),
        };
        [
            example("kind", Kind::ALL.len(), kind.map(|kind| kind as usize)),
            example("direction", Direction::ALL.len(), direction.map(|direction| direction as usize)),
        ]
    }

    /// One for each of `count` classes, and a last for none of them.
    fn candidates(&self, question: &str, count: usize) -> Vec<Vec<Feature>> {
        let classes = (0..=count as u64).map(|class| Feature::of(question).with_number(class));
        classes.map(|class| self.features.iter().map(|feature| feature.with(class)).collect()).collect()
    }
}

/// The last word is singled out because it is the head of a name such as `hotel_feedback`.
fn describe(part: Feature, words: &[Word], features: &mut Vec<Feature>) {
    let mut previous = words::EDGE.key;
    for word in words {
        features.push(Feature::of("word").with(word.key));
        features.push(part.with(word.key));
        features.push(part.with(previous).with(word.key));
        previous = word.key;
    }
    let last = words.last().unwrap_or(&words::EDGE);
    features.push(part.and("last").with(last.key));
    features.push(part.and("last cluster").with_number(last.entry.cluster.into()));
}

fn best(candidates: Vec<Vec<Feature>>) -> usize {
    let scores = candidates.into_iter().map(|features| WEIGHTS.score(features)).enumerate();
    scores.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
}

/// The keys of the words that say what a name or a prompt is about, in the singular and the plural.
/// "Name" is not one, or "my name is Ada" would fill `hotel_name`.
pub fn topic_words(text: &str) -> Vec<Feature> {
    let folded = fold(text);
    let telling = crate::text::words(&folded).filter(|word| !is_stop_word(word) && *word != "name").take(MAX_WORDS);
    let forms =
        telling.flat_map(|word| [word, word.strip_suffix('s').unwrap_or(word), &format!("{word}s")].map(lexicon::key));
    forms.collect()
}

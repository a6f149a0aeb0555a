//! What kind of thing a message is, by a learned classifier.

mod echo;
mod lexicon;
mod reply;
#[cfg(test)]
mod tests;
mod whole;
mod words;

use self::lexicon::Lexicon;
use self::whole::is_whole;
use self::words::{likeliest, normalize, probabilities, split};
use crate::learned::Weights;

/// What the trainer needs in order to see a sentence as the classifiers do.
#[doc(hidden)]
pub mod training {
    pub use super::lexicon::{Key, Lexicon, Tags};
    pub use super::reply::{LONGEST_PHRASE, Stance, accept_phrases};
    pub use super::words::{Word, features, for_class, normalize, probabilities, split};
}

static LEXICON: Lexicon = Lexicon::from_bytes(include_bytes!("../../weights/acts-lexicon.bin"));
static WEIGHTS: Weights = Weights::from_bytes(include_bytes!("../../weights/acts.bin"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    /// Gives a value or tells of something: "Ada Byron", "it came broken", "make it three".
    Inform,
    /// Wants something done: "I'd like to return this", "cancel my order", "can you book a table".
    Request,
    /// Wants to know something: "why do you need that", "do they have parking".
    Question,
    Agree,
    Refuse,
    /// "No idea", "I don't have it with me".
    DontKnow,
    /// Wants a human.
    Person,
    /// Calls off what is going on: "never mind", "stop", "forget it".
    Cancel,
    Restart,
    /// "Hold on", "let me check with my wife".
    Pause,
    /// "Say that again", "sorry, what?", "I don't understand".
    Repeat,
    /// "Skip this one", "I'd rather not say".
    Skip,
    /// "Try again".
    Retry,
    /// "Help", "what can you do".
    Help,
    Greet,
    Thank,
    Goodbye,
}

impl Act {
    pub const ALL: [Act; 17] = {
        use Act::*;
        [
            Inform, Request, Question, Agree, Refuse, DontKnow, Person, Cancel, Restart, Pause, Repeat, Skip, Retry,
            Help, Greet, Thank, Goodbye,
        ]
    };

    /// Whether the act can be about anything, and so have any words.
    pub fn is_open(self) -> bool {
        matches!(self, Act::Inform | Act::Request | Act::Question)
    }
}

/// The reply to a yes-or-no question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assent {
    /// Nothing but a yes and courtesies: "yes please", "ja", "👍".
    PlainYes,
    /// Agreement in any words, none of which could change what was asked: "that is perfect", "yes, cancel the order".
    Yes,
    /// Agreement, and words that might add or change something: "yes, and two pillows".
    YesAndMore,
    No,
    /// Asks for something other than what was put: "make it Friday instead".
    Change,
    Unclear,
}

impl Assent {
    /// Whether it agrees, and adds or changes nothing.
    pub fn is_yes(self) -> bool {
        matches!(self, Assent::PlainYes | Assent::Yes)
    }
}

/// `None` when the classifier is not sure.
pub fn act(text: &str) -> Option<Act> {
    likeliest_act(text).and_then(|(act, is_sure)| is_sure.then_some(act))
}

/// The act that is likelier than all the others together, and whether the classifier is sure of it.
pub fn likeliest_act(text: &str) -> Option<(Act, bool)> {
    const SURE_OF_OPEN_ACT: f32 = 0.7;
    let text = normalize(text);
    let words = split(&text, LEXICON);
    if words.is_empty() {
        return text.contains('?').then_some((Act::Repeat, true));
    }
    let (act, probability) = likeliest(Act::ALL, probabilities(&words, WEIGHTS));
    let is_sure = if act.is_open() { probability >= SURE_OF_OPEN_ACT } else { is_whole(act, probability, &words) };
    (probability > 0.5).then_some((act, is_sure))
}

/// `question` holds the words of what was asked, so that "cancel it" agrees to "Shall I cancel the order?".
pub fn assent(text: &str, question: &str) -> Assent {
    reply::read(text, question)
}

/// Whether some part of an unclear reply sounds like a refusal or a change.
pub fn leans_against(text: &str, question: &str) -> bool {
    reply::leans_against(text, question)
}

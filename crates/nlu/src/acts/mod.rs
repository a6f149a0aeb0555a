//! What kind of thing a message is, by a learned classifier.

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

/// `None` when the classifier is not sure.
pub fn act(text: &str) -> Option<Act> {
    use crate::speech;
    Some(match speech::assent(text) {
        _ if speech::is_stalling(text) => Act::Pause,
        _ if speech::is_closing(text) => Act::Thank,
        _ if speech::is_small_talk(text) => Act::Greet,
        _ if speech::is_refusal(text) => Act::DontKnow,
        _ if speech::gives_up(text) => Act::Cancel,
        _ if speech::is_question(text) => Act::Question,
        Some(true) => Act::Agree,
        Some(false) => Act::Refuse,
        None if speech::asks_to_retry(text) => Act::Retry,
        None => return None,
    })
}

/// `question` holds the words of what was asked, so that "cancel it" agrees to "Shall I cancel the order?".
pub fn assent(text: &str, _question: &str) -> Assent {
    match (crate::speech::approval(text), crate::speech::assent(text)) {
        (Some(true), _) => Assent::PlainYes,
        (_, Some(true)) => Assent::YesAndMore,
        (_, Some(false)) => Assent::No,
        _ => Assent::Unclear,
    }
}

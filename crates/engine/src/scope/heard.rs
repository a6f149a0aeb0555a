//! The user's message, once it has been read.

use baton_abl::program::Role;
use baton_nlu::Verdict;
use baton_privacy::Text;
use serde_json::Value;

use super::{Scope, Stock};
use crate::thread::EarlyAnswer;

/// What a message says about one field: its value in stored form, or why it was refused.
#[derive(Clone, Debug)]
pub(crate) struct Answer {
    pub field: String,
    pub value: Result<Value, Stock>,
}

/// The user's message, and all that has been worked out about it for the active thread.
#[derive(Clone, Debug, Default)]
pub(crate) struct Heard {
    pub text: Text,
    /// The message's number. A replayed request has none.
    pub number: Option<u32>,
    /// What a model may read of it, when that is not `text`.
    pub for_models: Option<Text>,
    /// It was typed in answer to a sensitive question.
    pub sensitive: bool,

    /// It gave values and nothing else, so it needs no classifying and no model.
    pub plain_answer: bool,
    /// No model may be asked about it: one has been already, or it holds a secret.
    pub settled: bool,
    pub answers: Vec<Answer>,
    /// A free-text answer that is not stored yet, because a model gets to read the message first.
    pub tentative: Option<Answer>,
    /// A field, and words that may be its answer. The user is asked "Did you mean…?"
    pub guess: Option<(String, Value)>,
    /// The field whose earlier answer it calls wrong without giving a new one, as "the date is wrong" does.
    pub disowned: Option<String>,
    /// Answers for forms that the flow has yet to come to.
    pub early: Vec<(String, EarlyAnswer)>,
    /// Whether it has filled any field.
    pub gave_values: bool,
    /// Whether it has counted as a failed answer.
    pub counted: bool,
    pub verdict: Option<Verdict>,
    /// The classifier's verdict on which of the agent's phrases and digressions it matches.
    pub phrase: Option<Verdict>,
    /// What the project's articles say to it, once it has been looked up.
    pub articles: Option<baton_nlu::knowledge::Matches>,
    /// The index, among the open digressions, of the one that it asks for. The outer `None` means not yet looked for.
    pub digression: Option<Option<usize>>,
    /// It is a handoff's summary, which may be classified but is not the user's words.
    pub is_summary: bool,
    pub model_replied: bool,
    /// Whether the flow has already acted on it.
    pub consumed: bool,
    /// An agent that just returned unfinished, and so is not offered it again.
    pub declined_by: Option<String>,
}

impl Heard {
    /// A message that was meant for another thread, or said earlier.
    pub fn passed_on(text: Text, number: Option<u32>) -> Heard {
        Heard { text, number, ..Heard::default() }
    }
}

impl Scope<'_> {
    /// The message, unless it is only an answer or a secret, and so cannot be a request.
    pub fn open_request(&self) -> Option<&Heard> {
        self.heard.as_ref().filter(|heard| !heard.plain_answer && (!heard.sensitive || heard.for_models.is_some()))
    }

    /// Whether a model could still be asked about the message.
    pub fn may_ask_model(&self) -> bool {
        self.heard.as_ref().is_some_and(|heard| !heard.settled && !heard.plain_answer) && self.has_model()
    }

    /// Whether the agent's model may only choose a route. A router's model may also reply when an article is a sure
    /// match.
    pub fn only_routes(&self) -> bool {
        let has_answer = self.heard.iter().flat_map(|heard| &heard.articles).any(|found| found.sure);
        self.agent().role == Some(Role::Router) && !has_answer
    }

    /// Marks the message as dealt with.
    pub fn settle_message(&mut self) {
        if let Some(heard) = &mut self.heard {
            heard.plain_answer = true;
            heard.gave_values = true;
            heard.tentative = None;
            heard.guess = None;
            heard.disowned = None;
            heard.answers.clear();
        }
    }

    /// Marks the message as used by the flow, so that a later `ON_INPUT` waits for a new one.
    pub fn consume_message(&mut self) {
        self.heard.iter_mut().for_each(|heard| heard.consumed = true);
    }
}

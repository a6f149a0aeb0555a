//! The user's words. The rest of the engine can hold them, and only this folder can look at them.

use std::sync::OnceLock;

use baton_nlu::acts::{self, Act};

use crate::scope::Scope;

pub(crate) struct Words<'t> {
    pub(super) text: &'t str,
    /// The likeliest kind of message, and whether the classifier is sure.
    act: OnceLock<Option<(Act, bool)>>,
    stems: OnceLock<Vec<String>>,
}

impl<'t> Words<'t> {
    pub fn new(text: &'t str) -> Words<'t> {
        Words { text, act: OnceLock::new(), stems: OnceLock::new() }
    }

    /// A lone code or amount needs no classifying.
    fn likeliest(&self) -> Option<(Act, bool)> {
        let is_one_value = || !self.text.trim().contains(' ') && self.text.contains(char::is_numeric);
        *self
            .act
            .get_or_init(|| if is_one_value() { Some((Act::Inform, true)) } else { acts::likeliest_act(self.text) })
    }

    /// What kind of message it is, if the classifier is sure.
    pub(super) fn act(&self) -> Option<Act> {
        self.likeliest().and_then(|(act, is_sure)| is_sure.then_some(act))
    }

    /// Whether it may be "hold on", "goodbye" or the like, even if the classifier is not sure. A book's title can sound
    /// so too.
    pub(super) fn may_be_about_conversation(&self) -> bool {
        self.likeliest().is_some_and(|(act, _)| !act.is_open() && !matches!(act, Act::Agree | Act::Refuse))
    }

    pub(super) fn sounds_like(&self, act: Act) -> bool {
        (act == Act::Question && self.is_question()) || self.likeliest().is_some_and(|(own, _)| own == act)
    }

    /// Whether it is about the conversation itself, as "hold on" and "can I talk to someone" are.
    pub(super) fn is_about_conversation(&self) -> bool {
        !matches!(self.act(), None | Some(Act::Inform | Act::Request | Act::Question | Act::Agree | Act::Refuse))
    }

    pub(super) fn is_question(&self) -> bool {
        let has_mark = || self.text.trim_end().ends_with(['?', '？']) && self.count() > 2;
        self.act().map_or_else(has_mark, |act| act == Act::Question)
    }

    /// Whether it asks something, with or without a question mark.
    pub(super) fn is_worded_as_question(&self) -> bool {
        self.sounds_like(Act::Question) || baton_nlu::speech::opens_like_a_question(self.text)
    }

    pub(super) fn is_non_answer(&self) -> bool {
        self.is_question() || self.is_about_conversation()
    }

    /// Its first clause.
    pub(super) fn opening(&self) -> Words<'t> {
        Words::new(baton_nlu::speech::clauses(self.text).first().map_or("", |clause| &self.text[clause.clone()]))
    }

    /// Its last clause.
    pub(super) fn ending(&self) -> Words<'t> {
        Words::new(baton_nlu::speech::clauses(self.text).last().map_or("", |clause| &self.text[clause.clone()]))
    }

    /// What kind of message its last clause is, if the classifier is sure.
    pub(super) fn last_act(&self) -> Option<Act> {
        let ending = self.ending();
        if ending.text.len() == self.text.len() { self.act() } else { ending.act() }
    }

    /// Numbers and addresses say nothing of what is wanted.
    pub(super) fn without_codes(&self) -> String {
        let plain = self.text.split_whitespace().filter(|word| !word.contains(|c: char| c.is_numeric() || c == '@'));
        Vec::from_iter(plain).join(" ")
    }

    /// Whether it shares a content word with `other`, in any form: "cancelling" mentions "cancel the order".
    pub(super) fn mentions(&self, other: &str) -> bool {
        let said = self.stems.get_or_init(|| baton_nlu::content_stems(self.text));
        baton_nlu::content_stems(other).iter().any(|stem| said.contains(stem))
    }

    pub(super) fn count(&self) -> usize {
        self.text.split_whitespace().count()
    }
}

/// The words of the open request, less its protected values.
pub(super) fn request_words(scope: &Scope) -> Option<String> {
    let heard = scope.open_request()?;
    let stored = heard.for_models.as_ref().unwrap_or(&heard.text).as_stored();
    Some(baton_privacy::rewrite(stored, |_, _| {}).into_owned())
}

/// What kind of message the open request is.
pub(crate) fn request_act(scope: &Scope) -> Option<Act> {
    acts::act(&request_words(scope)?)
}

/// Whether the request asks something, which a model should answer even after it has recorded values.
pub(crate) fn is_question(scope: &Scope) -> bool {
    request_words(scope).is_some_and(|text| text.contains(['?', '？']) || Words::new(&text).is_non_answer())
}

pub(crate) fn takes_back(scope: &Scope) -> bool {
    request_words(scope).is_some_and(|text| baton_nlu::speech::correction_end(&text).is_some())
}

/// Whether the request points to something other than the last one did, as "another order" does.
pub(crate) fn is_about_another(scope: &Scope) -> bool {
    request_words(scope).is_some_and(|text| baton_nlu::speech::points_elsewhere(&text))
}

/// How many words of the request occur in `text`, such as a tool's description.
pub(crate) fn overlap_with_request(scope: &Scope) -> impl Fn(&str) -> usize + use<> {
    let wanted = baton_nlu::content_stems(&request_words(scope).unwrap_or_default());
    move |text| baton_nlu::content_stems(text).iter().filter(|stem| wanted.contains(stem)).count()
}

/// Whether a desk's decision is a yes in its own words.
pub(crate) fn agrees(decision: &str) -> bool {
    acts::assent(decision, "").is_yes()
}

/// "I don't want to appeal", said to an agent that takes appeals, is no answer to its question.
pub(super) fn declines_goal(scope: &Scope, words: &Words) -> bool {
    if scope.thread.asked().is_empty() || scope.agent().is_router() {
        return false;
    }
    let action = baton_nlu::speech::unwanted_action(words.text).and_then(|verb| baton_nlu::content_stems(verb).pop());
    action.is_some_and(|action| scope.project.goal_stems(&scope.thread.agent).contains(&action))
}

/// A lone value names no field, so looking for one's name can be skipped.
pub(super) fn has_room_for_a_cue(text: &str) -> bool {
    text.trim().contains(|c: char| c.is_whitespace() || matches!(c, ':' | '=' | '#'))
}

//! What a message does, apart from giving values: it agrees, refuses, asks, or changes the subject.

use baton_abl::program::{Digression, Field};
use baton_abl::value::to_text;
use baton_nlu::speech;
pub(crate) use baton_nlu::speech::{clauses, is_closing};
use baton_nlu::values::{Cues, Kind, Locale, Message, Reading, Wanted};
use serde_json::{Map, Value};

use super::corrections::mentions;
use super::says;
use crate::scope::{Result, Scope};

/// The reply to a yes-or-no question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stance {
    Yes,
    No,
    Neither,
}

impl From<Option<bool>> for Stance {
    fn from(assent: Option<bool>) -> Stance {
        assent.map_or(Stance::Neither, |agrees| if agrees { Stance::Yes } else { Stance::No })
    }
}

fn changes_a_value(scope: &Scope) -> bool {
    let mut answers = scope.heard.iter().flat_map(|heard| &heard.answers);
    answers.any(|answer| {
        let is_new = |value| scope.thread.get(&answer.field).is_none() || scope.differs(&answer.field, value);
        answer.value.as_ref().is_ok_and(is_new)
    })
}

/// To a question that commits the user to nothing.
pub(crate) fn stance(scope: &Scope, text: &str) -> Stance {
    if changes_a_value(scope) { Stance::Neither } else { speech::assent(text).into() }
}

pub(crate) fn agrees(text: &str) -> bool {
    speech::approval(text) == Some(true)
}

/// To "is this right?". Typing the one value again says that it is.
pub(crate) fn stance_on_values(scope: &Scope, text: &str, values: &Map<String, Value>) -> Stance {
    let is_typed = |value| to_text(&scope.vault.open(value)).eq_ignore_ascii_case(text.trim());
    if values.values().all(is_typed) { Stance::Yes } else { stance(scope, text) }
}

/// To a proposed side effect. "No, make it 4" is a correction, and not a refusal.
pub(crate) fn stance_on_proposal(scope: &Scope, text: &str) -> Stance {
    match speech::approval(text).into() {
        Stance::No if changes_a_value(scope) => Stance::Neither,
        stance => stance,
    }
}

/// After a side effect has failed or been stopped, "try again" is a yes too. Nothing was asked, so "ok thanks" is not.
pub(crate) fn stance_on_retry(scope: &Scope, text: &str) -> Stance {
    let gives_values = scope.heard.iter().flat_map(|heard| &heard.answers).any(|answer| answer.value.is_ok());
    if gives_values {
        Stance::Neither
    } else if speech::asks_to_retry(text) && !is_closing(text) && !speech::is_small_talk(text) {
        Stance::Yes
    } else if speech::assent(text) == Some(false) || speech::gives_up(text) {
        Stance::No
    } else {
        Stance::Neither
    }
}

/// Whether the message holds an answer without plainly meaning it, as "500 is not enough" does.
pub(crate) fn is_misleading(scope: &Scope, text: &str) -> bool {
    let is_misread = |field: &Field| {
        let names_another = || {
            let stems = baton_nlu::content_stems(text);
            let mut answered = scope.thread.values.keys().filter_map(|name| scope.agent().field(name));
            !mentions(scope, &stems, field) && answered.any(|other| mentions(scope, &stems, other))
        };
        let is_qualified = || speech::has_negation(text) || speech::only_asks(text) || names_another();
        (field.kind.is_numeric() && text.split_whitespace().count() > 3 && is_qualified())
            || ((field.kind.is_numeric() || scope.takes_free_text(field)) && speech::gives_up(text))
    };
    let answers = scope.heard.iter().flat_map(|heard| &heard.answers);
    let mut asked = answers.filter(|answer| answer.value.is_ok() && scope.thread.asked().contains(&answer.field));
    asked.any(|answer| scope.field_named(&answer.field).is_some_and(|field| is_misread(&field)))
}

pub(crate) fn is_question(scope: &Scope) -> bool {
    scope.request_words().is_some_and(|words| speech::is_non_answer(&words))
}

pub(crate) fn takes_back(scope: &Scope) -> bool {
    scope.request_words().is_some_and(|words| speech::correction_end(&words).is_some())
}

pub(crate) fn changes_topic(scope: &Scope) -> bool {
    scope.request_words().is_some_and(|words| {
        speech::is_non_answer(&words) && !speech::is_small_talk(&words) && !speech::is_refusal(&words)
    })
}

/// Whether the request says that it is not about what the last one was.
pub(crate) fn is_about_another(scope: &Scope) -> bool {
    scope.request_words().is_some_and(|words| speech::points_elsewhere(&words))
}

/// The control whose label the user typed, and the value that it stands for.
pub(crate) fn typed_choice(scope: &Scope, text: &str) -> Option<(String, String)> {
    let typed = text.trim().trim_end_matches(['.', '!']).to_lowercase();
    scope.thread.offers.iter().find_map(|offer| {
        let open = |text: &baton_privacy::Text| scope.vault.open_text(text.as_stored()).into_owned();
        let button =
            (offer.kind == "button").then(|| (offer.value.as_ref().map_or(offer.id.clone(), open), open(&offer.label)));
        let mut choices = offer.options.iter().cloned().chain(button);
        let (value, _) =
            choices.find(|(value, label)| label.to_lowercase() == typed || value.to_lowercase() == typed)?;
        Some((offer.id.clone(), value))
    })
}

/// The place of the option that the message picks. Each has a value, and words for it.
pub(crate) fn chosen_option(scope: &Scope, text: &str, options: &[(String, Vec<String>)]) -> Option<usize> {
    let locale = Locale { now: scope.now(), timezone: None, language: None };
    let wanted = Wanted {
        kind: Kind::Choice,
        cues: &Cues::default(),
        options,
        unit: None,
        in_the_past: false,
        needs_year: false,
        pattern: None,
    };
    let Reading::Value(chosen) = Message::new(text).answer(&wanted, &locale, &[]) else { return None };
    options.iter().position(|(value, _)| chosen.value == *value)
}

/// Whether the message is a valid answer of a kind that can be nothing else. Free text may also be a request.
pub(crate) fn is_only_an_answer(scope: &Scope) -> bool {
    let is_free_text = |name: &String| scope.field_named(name).is_some_and(|field| scope.takes_free_text(&field));
    scope.heard.as_ref().is_some_and(|heard| {
        let is_valid = heard.plain_answer && heard.answers.iter().all(|answer| answer.value.is_ok());
        is_valid && (heard.sensitive || !scope.thread.asked().iter().any(is_free_text))
    })
}

/// The first of the step's digressions, and then of the flow's, that the message asks for.
pub(crate) async fn digression<'a>(scope: &mut Scope<'a>, text: &str) -> Result<Option<&'a Digression>> {
    let of_flow = scope.agent().flow.iter().flat_map(|flow| &flow.digressions);
    for digression in scope.current_step().into_iter().flat_map(|step| &step.digressions).chain(of_flow) {
        let is_asked_for = if digression.keywords.is_empty() {
            let is_short = scope.open_request().is_some() && text.split_whitespace().count() <= 4;
            let tests_input = digression.condition.as_ref().is_some_and(|when| when.expr.paths().contains(&"input"));
            tests_input || (is_short && speech::asks_for(text, &digression.intent))
        } else {
            digression.keywords.iter().any(|keyword| speech::asks_for(text, keyword))
        };
        if (is_asked_for || says(scope, &digression.intent).await?) && scope.allows(digression.condition.as_ref()) {
            return Ok(Some(digression));
        }
    }
    Ok(None)
}

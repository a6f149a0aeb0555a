//! Whether a message changes the subject: to one of the author's digressions, or to a request for another agent.

use baton_abl::program::{Agent, Digression, Op, When};
use baton_nlu::acts::Act;
use baton_nlu::{Verdict, speech};

use super::Words;
use super::command::{gives_values, is_only_an_answer};
use super::intent::verdict_for;
use super::words::request_words;
use crate::scope::{Result, Scope};
use crate::thread::{HeldIntent, Wait};

/// The first of the step's digressions, and then of the flow's, that the message asks for.
pub(crate) async fn digression<'a>(scope: &mut Scope<'a>, words: &Words<'_>) -> Result<Option<&'a Digression>> {
    if scope.heard.as_ref().is_some_and(|heard| heard.digression.is_none()) {
        let was_plain = open_unless_only_an_answer(scope);
        let place = find_digression(scope, words).await?;
        if let Some(heard) = &mut scope.heard {
            heard.plain_answer = was_plain;
            heard.digression = Some(place);
        }
    }
    let place = scope.heard.as_ref().and_then(|heard| heard.digression?);
    Ok(place.and_then(|place| scope.open_digressions().nth(place)))
}

/// Lets a free-text answer or a refused answer be classified, since either may really be a request. Returns the old
/// value of `plain_answer`, for the caller to put back.
pub(crate) fn open_unless_only_an_answer(scope: &mut Scope) -> bool {
    let is_only_an_answer = is_only_an_answer(scope);
    scope.heard.as_mut().is_some_and(|heard| std::mem::replace(&mut heard.plain_answer, is_only_an_answer))
}

/// Whether a reply to a sensitive question may be something else than a try at the secret, as "I forgot my password" is.
pub(crate) fn may_be_a_remark(words: &Words) -> bool {
    let is_code = |word: &str| word.contains(char::is_numeric) && !word.contains('@');
    words.count() > 1 && !words.text.split_whitespace().any(is_code)
}

async fn find_digression(scope: &mut Scope<'_>, words: &Words<'_>) -> Result<Option<usize>> {
    if scope.open_digressions().next().is_none() {
        return Ok(None);
    }
    // A reply to a sensitive question is stored as one token, so its words are taken from the message itself.
    let is_sealed = scope.heard.as_ref().is_some_and(|heard| heard.sensitive);
    let text = request_words(scope).or_else(|| (is_sealed && may_be_a_remark(words)).then(|| words.without_codes()));
    for (place, digression) in scope.open_digressions().enumerate() {
        let is_named = if digression.keywords.is_empty() {
            let is_short = scope.open_request().is_some() && words.count() <= 4;
            let tests_input = digression.condition.as_ref().is_some_and(|when| when.expr.paths().contains(&"input"));
            tests_input || (is_short && speech::asks_for(words.text, &digression.intent))
        } else {
            digression.keywords.iter().any(|keyword| speech::asks_for(words.text, keyword))
        };
        // "Never mind" asks for a digression on "cancel".
        let is_same_act = || {
            let act = words.act().filter(|_| words.is_about_conversation() && !gives_values(scope));
            act.is_some_and(|act| scope.project.is_named_for(&scope.thread.agent, digression, act))
        };
        // For a question, a likely match is enough if the digression only replies and changes nothing.
        let only_speaks = scope.agent().ops_of(digression.body).all(|op| matches!(op, Op::Say(_) | Op::End));
        let is_enough = |own: Verdict| own.clear || (only_speaks && own.likely[0].is_some() && words.is_question());
        let is_asked_for = match &text {
            _ if is_named || is_same_act() => true,
            Some(text) => verdict_for(scope, &digression.intent, text).await?.is_some_and(is_enough),
            None => false,
        };
        if is_asked_for && scope.allows(digression.condition.as_ref()) {
            return Ok(Some(place));
        }
    }
    Ok(None)
}

/// How sure a router's classifier must be that a message is a new request, to take it from the active agent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MinConfidence {
    Clear,
    Sure,
}

pub(crate) fn confidence_for_new_subject(scope: &Scope, words: &Words) -> Option<MinConfidence> {
    let takes_prose = |name: &String| scope.field_named(name).is_some_and(|field| scope.takes_prose(&field));
    let is_free_talk = scope.has_model() && scope.agent().runs_on_model() && scope.thread.asked().is_empty();
    let (is_answer, is_approving) = (gives_values(scope), matches!(scope.thread.run.wait, Wait::Approval(_)));
    // A reason may well name another request: "I want a refund because it came late".
    if is_answer && scope.thread.asked().iter().any(takes_prose) {
        let turns_away = speech::correction_end(words.text).is_some() && words.act() == Some(Act::Request);
        return turns_away.then_some(MinConfidence::Sure);
    }
    if is_answer && opens_with_the_answer(scope, words) {
        return None;
    }
    match words.act() {
        // "When will I get it?" is about what is being approved.
        Some(Act::Question) if is_approving && !is_answer => Some(MinConfidence::Sure),
        // After the flow has stopped, "where is A2?" holds a value, but is a question and no correction.
        Some(Act::Question) if is_approving || matches!(scope.thread.run.wait, Wait::Held { .. }) => {
            Some(MinConfidence::Clear)
        }
        Some(Act::Request) if is_answer || is_free_talk => Some(MinConfidence::Sure),
        _ if is_answer || is_free_talk => None,
        _ if is_about_the_question(scope, words) => Some(MinConfidence::Sure),
        Some(Act::Request | Act::Question) => Some(MinConfidence::Clear),
        Some(Act::Inform) | None if words.count() > 2 => Some(MinConfidence::Sure),
        _ => None,
    }
}

/// "Order A-1001, placed in May" opens with the field's name and a value, however much it sounds like a command.
fn opens_with_the_answer(scope: &Scope, words: &Words) -> bool {
    let lead = Vec::from_iter(words.text.split_whitespace().take_while(|word| !word.contains(char::is_numeric)));
    let is_its_name = |name: &String| {
        let name = baton_nlu::name_as_words(name);
        lead.iter().all(|word| baton_nlu::has_phrase(&name, word))
    };
    (1..words.count()).contains(&lead.len()) && scope.thread.asked().iter().any(is_its_name)
}

/// The route that `router` would take for the message. This is read in process, so a sensitive message can be too.
pub(crate) async fn route_of(
    scope: &mut Scope<'_>,
    router: &Agent,
    words: &Words<'_>,
    min_confidence: MinConfidence,
) -> Result<Option<HeldIntent>> {
    let text = request_words(scope).unwrap_or_else(|| words.without_codes());
    route_of_text(scope, router, &text, min_confidence).await
}

pub(super) async fn route_of_text(
    scope: &mut Scope<'_>,
    router: &Agent,
    text: &str,
    min_confidence: MinConfidence,
) -> Result<Option<HeldIntent>> {
    let passes = |verdict: &Verdict| verdict.sure || (verdict.clear && min_confidence == MinConfidence::Clear);
    let mut found = None;
    if let Some(classifier) = scope.project.intent_classifier(&router.name) {
        let verdict = scope.classify(classifier, text).await?;
        let category = router.intents.get_index(verdict.best).filter(|_| passes(&verdict));
        found = category.and_then(|(name, _)| router.route_for_intent(name)).map(|route| (route, category, verdict));
    }
    if let Some((phrases, classifier)) = scope.project.phrases(&router.name).filter(|_| found.is_none()) {
        let verdict = scope.classify(classifier, text).await?;
        let says_it = |when: &When| passes(&verdict) && when.phrase.as_ref() == phrases.get(verdict.best);
        let route = router.routes.iter().position(|route| route.when.as_ref().is_some_and(says_it));
        found = route.map(|route| (route, None, verdict));
    }
    Ok(found.map(|(route, category, verdict)| HeldIntent {
        category: category.map(|(name, _)| name.clone()),
        route: Some(route),
        confidence: verdict.confidence,
        ..HeldIntent::default()
    }))
}

/// The parent's own verdict on the open request, for its `parent_return` setting.
pub(crate) async fn parents_verdict(scope: &mut Scope<'_>, parent: &Agent) -> Result<Option<Verdict>> {
    let Some((classifier, text)) = scope.project.intent_classifier(&parent.name).zip(request_words(scope)) else {
        return Ok(None);
    };
    scope.classify(classifier, &text).await.map(Some)
}

/// "Where do I find the code?" is about the code that was asked for, however much it sounds like "where is my parcel?".
fn is_about_the_question(scope: &Scope, words: &Words) -> bool {
    let is_named = |name: &String| words.mentions(&baton_nlu::name_as_words(name));
    words.is_question() && scope.thread.asked().iter().any(is_named)
}

/// During a route that must come first, such as an identity check, a new request is only saved for later. So a clear
/// match is enough.
pub(crate) fn confidence_in_gate(scope: &Scope, words: &Words, usual: MinConfidence) -> MinConfidence {
    if gives_values(scope) || is_about_the_question(scope, words) { usual } else { MinConfidence::Clear }
}

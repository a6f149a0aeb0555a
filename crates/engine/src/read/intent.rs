//! What a message asks for, by the agent's classifiers.

use std::sync::Arc;

use baton_abl::program::Intent;
use baton_abl::settings::Repair;
use baton_nlu::acts::Act;
use baton_nlu::{Classifier, Verdict, speech};
use baton_privacy::Text;
use serde_json::json;

use super::words::request_words;
use super::{Words, is_closing};
use crate::scope::{Answer, Result, Scope, Stock};
use crate::thread::{HeldIntent, Queued, Wait};

/// Classifies the message against the agent's intents, at most once.
pub(crate) async fn classify(scope: &mut Scope<'_>) -> Result<()> {
    let agent = scope.agent();
    let unread = scope.heard.as_ref().is_some_and(|heard| heard.verdict.is_none());
    let (Some(classifier), Some(words)) =
        (scope.project.intent_classifier(&agent.name).filter(|_| unread), request_words(scope))
    else {
        return Ok(());
    };

    let (mut verdict, has_model) = (scope.classify(classifier, &words).await?, scope.has_model());
    // "Great, thanks!" is nearer to one intent than to the others, and asks for none of them.
    if verdict.clear && !verdict.sure && is_closing(&Words::new(&words)) {
        verdict.clear = agent.intents.get_index(verdict.best).is_some_and(|(name, own)| is_for_closing(name, own));
    }
    let (verdict, keyword) = scope.project.settle(agent, verdict, &words, has_model);
    if let Some(pattern) = keyword {
        scope.note("pipeline_intent_bridge", json!({"source": "native_lexical", "pattern": pattern}));
    }
    let category = agent.intents.get_index(verdict.best).map(|(name, _)| name.clone());
    let confidence = (f64::from(verdict.confidence) * 100.0).round() / 100.0;
    scope.note(
        "pipeline_classify",
        json!({"intents": [{"category": category, "confidence": confidence}], "sure": verdict.sure}),
    );
    let Some(heard) = &mut scope.heard else { return Ok(()) };
    heard.verdict = Some(verdict);
    // While the agent is asking questions for one intent, only a sure verdict replaces that intent.
    let is_serving = scope.thread.requests.intent.is_some() && !scope.thread.asked().is_empty();
    if verdict.sure || (verdict.clear && !has_model && !is_serving) {
        let (requests, request) = (&mut scope.thread.requests, heard.text.clone());
        let old = requests.intent.take().filter(|old| is_serving && old.category.is_some() && old.category != category);
        requests.queue.retain(|own| !own.queued.lapses() || own.category != category);
        if scope.project.has_repair(Repair::ChangeOfSubject) && agent.is_router() {
            requests.queue.splice(..0, old.map(|old| HeldIntent { queued: Queued::Interrupted, ..old }));
        }
        requests.intent =
            Some(HeldIntent { category, confidence: verdict.confidence, request, ..HeldIntent::default() });
        if !is_serving {
            scope.thread.counts.unanswered.clear();
        }
    } else if !is_serving {
        scope.thread.requests.intent = None;
    }
    Ok(())
}

/// Whether the author's own words for the intent include thanks or a goodbye.
fn is_for_closing(name: &str, intent: &Intent) -> bool {
    let described = name.split('_').chain(intent.description.split_whitespace());
    described.chain(intent.examples.iter().map(String::as_str)).any(|text| is_closing(&Words::new(text)))
}

/// Whether the message needs no model to say what it wants.
pub(crate) fn understood_locally(scope: &Scope) -> bool {
    scope
        .heard
        .as_ref()
        .is_none_or(|heard| heard.verdict.map_or(scope.thread.asked().is_empty(), |verdict| verdict.sure))
}

/// Whether the message clearly says what the phrase does. Never true of a negated phrase, or one about the user's state.
pub(crate) async fn says(scope: &mut Scope<'_>, phrase: &str) -> Result<bool> {
    let Some(words) = request_words(scope) else { return Ok(false) };
    Ok(verdict_for(scope, phrase, &words).await?.is_some_and(|verdict| verdict.clear))
}

/// The verdict on the message's `words` over the agent's phrases, if this one is the best.
pub(super) async fn verdict_for(scope: &mut Scope<'_>, phrase: &str, words: &str) -> Result<Option<Verdict>> {
    let Some((phrases, classifier)) = scope.project.phrases(&scope.thread.agent) else { return Ok(None) };
    if scope.heard.as_ref().is_some_and(|heard| heard.phrase.is_none()) {
        let verdict = scope.classify(classifier, words).await?;
        scope.heard.iter_mut().for_each(|heard| heard.phrase = Some(verdict));
    }
    let verdict = scope.heard.as_ref().and_then(|heard| heard.phrase);
    Ok(verdict.filter(|verdict| phrases.get(verdict.best).is_some_and(|best| best == phrase)))
}

/// A scripted flow has no model to ask, so it takes a clear best match.
pub(crate) async fn classify_without_model(scope: &mut Scope<'_>) -> Result<()> {
    let was_plain = scope.heard.as_mut().map(|heard| std::mem::replace(&mut heard.plain_answer, false));
    classify(scope).await?;
    scope.heard.iter_mut().zip(was_plain).for_each(|(heard, was_plain)| heard.plain_answer = was_plain);
    hold_clear_intent(scope);
    Ok(())
}

/// For a router whose model has failed. Says whether there was a clear best match to take in its place.
pub(crate) fn take_clear_intent(scope: &mut Scope) -> bool {
    let is_idle = scope.thread.requests.intent.is_none() && scope.out.effects.is_empty();
    scope.agent().is_router() && is_idle && hold_clear_intent(scope)
}

fn hold_clear_intent(scope: &mut Scope) -> bool {
    let Some((heard, verdict)) =
        scope.heard.as_ref().and_then(|heard| Some((heard, heard.verdict.filter(|own| own.clear)?)))
    else {
        return false;
    };
    scope.thread.requests.intent = Some(HeldIntent {
        category: scope.agent().intents.get_index(verdict.best).map(|(name, _)| name.clone()),
        confidence: verdict.confidence,
        request: heard.text.clone(),
        ..HeldIntent::default()
    });
    true
}

/// Whether the waiting step's own `ON_INPUT` takes the message: one of its conditions holds, or it has none.
pub(crate) async fn is_taken_as_input(scope: &mut Scope<'_>) -> Result<bool> {
    if scope.thread.run.wait != Wait::Input {
        return Ok(false);
    }
    if scope.agent().reads.iter().any(|read| read.path.starts_with("intent.")) {
        classify_without_model(scope).await?;
    }
    let Some(branches) = scope.input_branches() else { return Ok(true) };
    Ok((branches.tests.is_empty() && branches.takes_rest) || branches.tests.into_iter().any(|test| scope.holds(test)))
}

/// The clauses of a stored message, each of which may be a request.
pub(crate) fn clauses(stored: &Text) -> Vec<Text> {
    let text = stored.as_stored();
    speech::clauses(text).into_iter().map(|clause| Text::from_stored(&text[clause])).collect()
}

pub(crate) async fn classify_clause(
    scope: &mut Scope<'_>,
    classifier: &Arc<Classifier>,
    clause: &Text,
) -> Result<Verdict> {
    scope.classify(classifier, &baton_privacy::rewrite(clause.as_stored(), |_, _| {})).await
}

/// "A concert" picks the option "Music". Where there is a model, it reads such an answer instead.
pub(crate) async fn match_by_meaning<'a>(scope: &mut Scope<'a>, words: &Words<'_>) -> Result<Option<&'a str>> {
    let [name] = scope.thread.asked() else { return Ok(None) };
    let Some((field, classifier)) =
        scope.field_declared(name).and_then(|field| Some((field, scope.project.meanings_of(field)?)))
    else {
        return Ok(None);
    };
    let is_unread = |heard: &&crate::scope::Heard| {
        !heard.sensitive && heard.answers.iter().all(|own| own.value == Err(Stock::Invalid("option")))
    };
    let is_plain = matches!(words.act(), None | Some(Act::Inform | Act::Request)) && !speech::has_negation(words.text);
    let names_one = || field.options.iter().any(|option| baton_nlu::has_phrase(words.text, &option.value));
    let Some(heard) = scope.heard.as_ref().filter(is_unread) else { return Ok(None) };
    if !is_plain || names_one() || (scope.has_model() && !field.local_only) {
        return Ok(None);
    }
    let verdict = classify_clause(scope, classifier, &heard.text.clone()).await?;
    let Some(option) = field.options.get(verdict.best).filter(|_| verdict.clear) else { return Ok(None) };
    let value = Ok(scope.stored_for(field, option.value.clone().into()));
    if let Some(heard) = &mut scope.heard {
        heard.answers = vec![Answer { field: field.name.clone(), value }];
        heard.plain_answer = true;
        heard.guess = None;
    }
    Ok(Some(&option.value))
}

//! What a message asks for, by the agent's classifiers.

use serde_json::json;

use crate::scope::{Result, Scope};
use crate::thread::HeldIntent;

/// Classifies the message against the agent's intents, at most once.
pub(crate) async fn classify(scope: &mut Scope<'_>) -> Result<()> {
    let agent = scope.agent();
    let unread = scope.heard.as_ref().is_some_and(|heard| heard.verdict.is_none());
    let (Some(classifier), Some(words)) =
        (scope.project.intent_classifier(&agent.name).filter(|_| unread), scope.request_words())
    else {
        return Ok(());
    };

    let (verdict, has_model) = (scope.classify(classifier, &words).await?, scope.has_model());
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
    // An intent that is being served gives way only to one that the classifier is sure of.
    let is_serving = scope.thread.requests.intent.is_some() && !scope.thread.asked().is_empty();
    if verdict.sure || (verdict.clear && !has_model && !is_serving) {
        scope.thread.requests.intent = Some(HeldIntent {
            category,
            confidence: verdict.confidence,
            request: heard.text.clone(),
            ..HeldIntent::default()
        });
        if !is_serving {
            scope.thread.counts.unanswered.clear();
        }
    } else if !is_serving {
        scope.thread.requests.intent = None;
    }
    Ok(())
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
    let Some(((phrases, classifier), words)) = scope.project.phrases(&scope.thread.agent).zip(scope.request_words())
    else {
        return Ok(false);
    };
    if scope.heard.as_ref().is_some_and(|heard| heard.phrase.is_none()) {
        let verdict = scope.classify(classifier, &words).await?;
        scope.heard.iter_mut().for_each(|heard| heard.phrase = Some(verdict.clear.then_some(verdict.best)));
    }
    Ok(scope.heard.as_ref().and_then(|heard| phrases.get(heard.phrase??)).is_some_and(|said| said == phrase))
}

/// A scripted flow has no model to ask, so it takes a clear best match.
pub(crate) async fn classify_without_model(scope: &mut Scope<'_>) -> Result<()> {
    let was_plain = scope.heard.as_mut().map(|heard| std::mem::replace(&mut heard.plain_answer, false));
    classify(scope).await?;
    let agent = scope.agent();
    let Some((heard, was_plain)) = scope.heard.as_mut().zip(was_plain) else { return Ok(()) };
    heard.plain_answer = was_plain;
    if let Some(verdict) = heard.verdict.filter(|verdict| verdict.clear) {
        scope.thread.requests.intent = Some(HeldIntent {
            category: agent.intents.get_index(verdict.best).map(|(name, _)| name.clone()),
            confidence: verdict.confidence,
            request: heard.text.clone(),
            ..HeldIntent::default()
        });
    }
    Ok(())
}

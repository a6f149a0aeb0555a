//! `ESCALATE` triggers: conditions under which a person must see the conversation.

use baton_abl::program::Trigger;
use serde_json::json;

use super::rules::tested;
use super::{Checked, Objection, Occasion, Reason, unobserved};
use crate::read::{classify, says};
use crate::scope::{Escalation, Scope};
use crate::thread::{Cause, Check, Grant};

pub(crate) fn fire(scope: &mut Scope, trigger: &Trigger) -> Escalation {
    trigger.set.iter().for_each(|set| scope.assign(set));
    Escalation { priority: trigger.priority, tags: trigger.tags.clone(), ..scope.escalation_for(&trigger.reason) }
}

/// Stops at the first trigger that holds, unless a person has dealt with those very values.
pub(super) async fn check(scope: &mut Scope<'_>, occasion: Occasion<'_>) -> Checked<()> {
    let agent = scope.agent();
    for (index, trigger) in agent.escalate.iter().flat_map(|escalate| &escalate.triggers).enumerate() {
        let (when, check) = (&trigger.when, Check::Trigger(index));
        // One that is about the message has nothing to be exempt from: the next message is another.
        let is_about_message = when.phrase.is_some()
            || when.tests_intent
            || when.expr.as_ref().is_some_and(|expr| expr.paths().contains(&"input"));
        // The others wait until the message's own values are stored.
        let mut unstored = scope.heard.iter().flat_map(|heard| &heard.answers);
        if !is_about_message && matches!(occasion, Occasion::Progress) && unstored.any(|answer| answer.value.is_ok()) {
            continue;
        }
        if when.tests_intent {
            classify(scope).await?;
        }
        let model_judges = scope.has_model() && agent.flow.is_none();
        let holds = when.expr.as_ref().is_none_or(|expr| unobserved(scope, |scope| scope.holds(expr)))
            && match &when.phrase {
                Some(phrase) => !model_judges && says(scope, phrase).await?,
                None => true,
            };

        let values = when.expr.as_ref().filter(|_| holds && !is_about_message).map(|expr| tested(scope, expr));
        let grant = values.as_ref().and_then(|values| scope.thread.run.exemptions.find(check, values));
        let outcome = match (holds, grant) {
            (true, Some(_)) => "suppressed",
            (true, None) => "match",
            (false, _) if when.phrase.is_some() && model_judges => "prompt_only",
            (false, _) => "skip",
        };
        scope.decision("escalation_trigger_check", json!({"condition": when.source, "outcome": outcome}));
        match (holds, grant, occasion) {
            (false, ..) | (_, Some(Grant::Approved), _) => {}
            (_, Some(_), Occasion::Effect(_)) => return Err(Reason::NotApproved.into()),
            (_, Some(_), _) => {}
            // A hook cannot hand the conversation over, so the trigger fires at the next check.
            _ if scope.thread.run.is_in_hook() => return Err(Reason::SkippedInHook.into()),
            (_, None, _) => {
                let fired = fire(scope, trigger);
                // After its `SET`, which may change what it tests.
                let values = values.and(when.expr.as_ref()).map(|expr| tested(scope, expr));
                let cause = values.map(|values| Cause { check, values: Some(values) });
                return Err(Objection::Escalate(Escalation { cause, ..fired }.into()).into());
            }
        }
    }
    Ok(())
}

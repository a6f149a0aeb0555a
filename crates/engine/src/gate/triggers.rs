//! `ESCALATE` triggers: conditions under which a person must see the conversation.

use baton_abl::program::Trigger;
use baton_abl::value::root;
use serde_json::json;

use super::rules::{bare_arguments, is_acted_on, tested};
use super::{Checked, NextAction, Objection, Reason, without_tracking_reads};
use crate::read::{classify, says};
use crate::scope::{Escalation, Scope};
use crate::thread::{Cause, Check, Grant};

pub(crate) fn fire(scope: &mut Scope, trigger: &Trigger) -> Escalation {
    trigger.set.iter().for_each(|set| scope.assign(set));
    Escalation { priority: trigger.priority, tags: trigger.tags.clone(), ..scope.escalation_for(&trigger.reason) }
}

/// Stops at the first trigger that holds, unless a person has dealt with those very values.
pub(super) async fn check(scope: &mut Scope<'_>, next_action: NextAction<'_>) -> Checked<()> {
    for (index, trigger) in scope.agent().escalate.iter().flat_map(|escalate| &escalate.triggers).enumerate() {
        if matches!(next_action, NextAction::Progress) && is_deferred(scope, trigger) {
            continue;
        }
        for arguments in bare_arguments(scope, &Vec::from_iter(&trigger.when.expr), next_action) {
            let outer = scope.locals.len();
            scope.locals.extend(arguments);
            let checked = check_trigger(scope, Check::Trigger(index), trigger, next_action).await;
            scope.locals.truncate(outer);
            checked?;
        }
    }
    Ok(())
}

/// Whether the trigger tests the user's message, as `input contains "human"` does. It gets no exemption, since each
/// message is tested anew.
fn is_about_message(trigger: &Trigger) -> bool {
    let when = &trigger.when;
    when.phrase.is_some() || when.tests_intent || when.expr.as_ref().is_some_and(|expr| expr.paths().contains(&"input"))
}

/// Between effects, a trigger waits while its values are those of the last request, or the message is about to change them.
fn is_deferred(scope: &Scope, trigger: &Trigger) -> bool {
    let mut unstored = scope.heard.iter().flat_map(|heard| &heard.answers);
    let is_old = |path: &str| is_acted_on(scope, path) || scope.thread.run.trail.is_stale(root(path));
    let paths = Vec::from_iter(trigger.when.expr.iter().flat_map(|expr| expr.paths()));
    let are_all_old = !paths.is_empty() && paths.into_iter().all(is_old);
    !is_about_message(trigger) && (are_all_old || unstored.any(|answer| answer.value.is_ok()))
}

async fn check_trigger(
    scope: &mut Scope<'_>,
    check: Check,
    trigger: &Trigger,
    next_action: NextAction<'_>,
) -> Checked<()> {
    let when = &trigger.when;
    if when.tests_intent {
        classify(scope).await?;
    }
    let model_judges = scope.has_model() && scope.agent().flow.is_none();
    let holds = when.expr.as_ref().is_none_or(|expr| without_tracking_reads(scope, |scope| scope.holds(expr)))
        && match &when.phrase {
            Some(phrase) => !model_judges && says(scope, phrase).await?,
            None => true,
        };
    let values = when.expr.as_ref().filter(|_| holds && !is_about_message(trigger)).map(|expr| tested(scope, expr));
    let grant = values.as_ref().and_then(|values| scope.thread.run.exemptions.find(check, values));

    let outcome = match (holds, grant) {
        (true, Some(_)) => "suppressed",
        (true, None) => "match",
        (false, _) if when.phrase.is_some() && model_judges => "prompt_only",
        (false, _) => "skip",
    };
    scope.decision("escalation_trigger_check", json!({"condition": when.source, "outcome": outcome}));
    match grant {
        Some(Grant::Refused) if matches!(next_action, NextAction::Effect(_)) => Err(Reason::NotApproved.into()),
        _ if !holds || grant.is_some() => Ok(()),
        // A hook cannot hand the conversation over, so the trigger fires at the next check.
        _ if scope.thread.run.is_in_hook() => Err(Reason::SkippedInHook.into()),
        _ => {
            let fired = fire(scope, trigger);
            // The values are read after the trigger's `SET`, which may change them.
            let values = values.and(when.expr.as_ref()).map(|expr| tested(scope, expr));
            let cause = values.map(|values| Cause { check, values: Some(values) });
            Err(Objection::Escalate(Escalation { cause, ..fired }.into()).into())
        }
    }
}

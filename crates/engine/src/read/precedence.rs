//! Who takes a message that asks for a repair: the author's own handling first, then the agent, and last the runtime.

use baton_abl::expr::Expr;
use serde_json::Value;

use super::{Aside, Command, Words, classify, digression, is_taken_as_input};
use crate::scope::{Result, Scope};
use crate::thread::{Choice, Wait};

/// Whether a message that sounds like a repair goes to the agent instead, as "cancel" does when it has a digression for
/// that.
pub(super) async fn defers_to_agent(scope: &mut Scope<'_>, words: &Words<'_>, repair: Command) -> Result<bool> {
    if is_tested_for(scope, words) || digression(scope, words).await?.is_some() {
        return Ok(true);
    }
    match &scope.thread.run.wait {
        Wait::Input => step_takes(scope, repair).await,
        // The agent has stopped with no field to correct, so any message except one to leave makes it try again.
        Wait::Held { fields, retry: None } if fields.is_empty() => Ok(!repair.is_way_out()),
        Wait::Request | Wait::Choice(Choice::Intent { .. }) => takes_as_request(scope, repair).await,
        _ => Ok(repair == Command::Question && answers_questions(scope).await?),
    }
}

/// Whether a route or a completion looks for these words, as `WHEN: input == "stop"` does.
fn is_tested_for(scope: &Scope, words: &Words) -> bool {
    let agent = scope.agent();
    let of_routes = agent.routes.iter().filter_map(|route| route.when.as_ref()?.expr.as_ref());
    let conditions = of_routes.chain(agent.completions.iter().map(|item| &item.when.expr));
    let mut is_tested = false;
    for condition in conditions.filter(|expr| agent.flow.is_none() && expr.paths().contains(&"input")) {
        condition.walk(&mut |expr| {
            is_tested |= matches!(expr, Expr::Literal(Value::String(own)) if baton_nlu::has_phrase(words.text, own));
        });
    }
    is_tested
}

/// An `ON_INPUT` takes what its conditions match. Its `ELSE` takes the rest, but cannot keep the user from leaving.
async fn step_takes(scope: &mut Scope<'_>, repair: Command) -> Result<bool> {
    let Some(branches) = scope.input_branches() else { return Ok(true) };
    let wants_question_again =
        scope.thread.question.is_some() && matches!(repair, Command::Aside(Aside::Pause | Aside::Repeat));
    let goes_to_else = branches.takes_rest && !repair.is_way_out() && !wants_question_again;
    Ok(goes_to_else || (!branches.tests.is_empty() && is_taken_as_input(scope).await?))
}

/// With no question open, a message that sounds like a repair may be the user's request, as "cancel my order" is.
async fn takes_as_request(scope: &mut Scope<'_>, repair: Command) -> Result<bool> {
    let agent = scope.agent();
    let is_under_way = scope.thread.caller.is_some() || agent.flow.is_some() || scope.has_answers();
    if repair == Command::Person || (repair.is_way_out() && is_under_way && !agent.routes_requests()) {
        return Ok(false);
    }
    let opens = matches!(repair, Command::Question | Command::Aside(Aside::Greeting | Aside::Help | Aside::Skip));
    let catches_all = agent.routes.iter().flat_map(|route| &route.when).any(|when| when.is_fallback());
    // A router's model can only choose a route, so it has nothing to say to "thanks" or "goodbye".
    let is_closing = matches!(repair, Command::Aside(Aside::Thanks | Aside::Goodbye));
    let is_beyond_model = is_closing && scope.only_routes() && !has_phrase_routes(scope);
    if opens || catches_all || (scope.has_model() && agent.runs_on_model() && !is_beyond_model) {
        return Ok(true);
    }
    classify(scope).await?;
    Ok(scope.thread.requests.intent.is_some())
}

/// Whether the agent, left to itself, would get a side question to its model or to a route.
async fn answers_questions(scope: &mut Scope<'_>) -> Result<bool> {
    let agent = scope.agent();
    Ok(match &scope.thread.run.wait {
        Wait::Fields(_) => scope.may_ask_model() || (agent.routes_requests() && may_have_route(scope).await?),
        Wait::Approval(proposals) => proposals.iter().any(|own| own.model_call.is_some()),
        Wait::Held { .. } | Wait::Choice(_) => agent.flow.is_none(),
        _ => false,
    })
}

async fn may_have_route(scope: &mut Scope<'_>) -> Result<bool> {
    classify(scope).await?;
    Ok(has_phrase_routes(scope)
        || scope.heard.as_ref().and_then(|heard| heard.verdict).is_some_and(|verdict| verdict.sure))
}

fn has_phrase_routes(scope: &Scope) -> bool {
    scope.agent().routes.iter().flat_map(|route| &route.when).any(|when| when.phrase.is_some())
}

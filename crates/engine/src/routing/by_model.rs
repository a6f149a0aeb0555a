//! A handoff that a model asks for, and the values that it supplies with it.

use baton_abl::program::*;
use baton_abl::value::is_blank;
use serde_json::{Map, Value, json};

use super::{Fit, Transfer, fit, open_routes, take_route};
use crate::boundary::{Rejection, note_rejection};
use crate::scope::Scope;
use crate::thread::{Decider, HeldIntent, Source};

/// The model's choice stands only if the route's expression holds, and no earlier one does.
/// `None` while the route waits for a field.
pub(crate) fn route_for_model(
    scope: &mut Scope,
    to: &str,
    mut arguments: Map<String, Value>,
) -> Result<Option<Transfer>, String> {
    let (agent, routes) = (scope.agent(), open_routes(scope));
    let stated = arguments
        .shift_remove("intent")
        .and_then(|intent| intent.as_str().map(String::from))
        .filter(|intent| agent.intents.contains_key(intent));
    let held = scope.thread.requests.intent.clone();
    let request =
        scope.heard.as_ref().filter(|heard| !heard.sensitive).map(|heard| heard.text.clone()).unwrap_or_default();
    for (index, route) in routes.iter().copied().filter(|(_, route)| route.to.name == to) {
        let implied = route
            .when
            .iter()
            .flat_map(|when| &when.expr)
            .flat_map(|expr| expr.compared_with("intent.category"))
            .next()
            .map(String::from);
        let category = stated.clone().or(implied).or_else(|| held.as_ref()?.category.clone());
        let request = held
            .as_ref()
            .filter(|held| held.category == category && category.is_some())
            .map_or(request.clone(), |held| held.request.clone());
        scope.thread.requests.intent = Some(HeldIntent {
            category,
            route: Some(index),
            confidence: 1.0,
            decided_by: Decider::Model,
            request,
            ..HeldIntent::default()
        });
        let outranks = |scope: &mut Scope, route: &Route| {
            route.when.as_ref().is_some_and(|when| when.phrase.is_none() && !when.is_fallback())
                && matches!(fit(scope, route), Fit::Yes)
        };
        if let Some((_, earlier)) =
            routes.iter().find(|(earlier, route)| *earlier < index && route.to.name != to && outranks(scope, route))
        {
            scope.thread.requests.intent = held;
            return Err(format!("an earlier route applies: {}", earlier.to.name));
        }
        if matches!(fit(scope, route), Fit::No) {
            continue;
        }
        take_supplied(scope, route, arguments);
        scope.heard.iter_mut().for_each(|heard| (heard.tentative, heard.counted) = (None, true));
        return Ok(matches!(fit(scope, route), Fit::Yes).then(|| take_route(scope, index, Decider::Model)));
    }
    scope.thread.requests.intent = held;
    scope.note(
        "handoff_condition_check",
        json!({"target": to, "result": false, "reasonCode": "handoff_condition_blocked", "source": "model"}),
    );
    scope.record(
        "handoff_completed",
        json!({"to": to, "outcome": "blocked", "durationMs": 0, "code": "condition_false", "cause": "condition_false"}),
    );
    Err("this route's condition does not hold".into())
}

/// A routing model may fill only what the route passes and the caller lacks, under the target's schema.
fn take_supplied(scope: &mut Scope, route: &Route, arguments: Map<String, Value>) {
    let (agent, target) = (scope.agent(), scope.project.agent(&route.to.name));
    let (mut supplied, mut read_only, mut dropped, mut faults) = (Map::new(), Vec::new(), Vec::new(), Vec::new());
    for (name, value) in arguments.into_iter().filter(|(_, value)| !is_blank(value)) {
        let name = scope.vault.protect_text(&name, &scope.project.detector).into_stored();
        if scope.project.program.writers.is_read_only(&name) {
            read_only.push(name);
        } else if fillable(scope, route, &name).is_none() || baton_privacy::is_sensitive(&value) {
            dropped.push(name);
        } else if let Some(field) = agent.gather.iter().find(|field| field.name == name) {
            match scope.checked_for(field, &value) {
                Ok(value) if !field.is_checked_late() => scope.fill(field, value, Source::User),
                _ => dropped.push(name),
            }
        } else {
            match target.check_entry(&name, &scope.vault.open(&value)) {
                Err(fault) if target.accepts.is_none() => faults.push((name, fault.to_string())),
                // Under `ACCEPTS`, the boundary rejects the whole handoff for a malformed value.
                _ => _ = supplied.insert(name, value),
            }
        }
    }
    for (decision, keys) in
        [("model_supplied_readonly_context_dropped", read_only), ("model_supplied_context_dropped", dropped)]
    {
        if !keys.is_empty() {
            scope.decision(decision, json!({"to": route.to.name, "keys": keys}));
        }
    }
    scope.thread.requests.intent.iter_mut().for_each(|intent| intent.supplied = supplied.clone());
    if !faults.is_empty() {
        note_rejection(scope, &route.to.name, Rejection(faults));
    }
}

/// The schema under which a model may fill `name`, if the route passes it and the caller lacks it.
pub(crate) fn fillable(scope: &Scope, route: &Route, name: &str) -> Option<Value> {
    let (agent, target) = (scope.agent(), scope.project.agent(&route.to.name));
    let accepted = target.accepts.iter().flatten().find(|field| field.name == name).or(target.field(name));

    let is_open = route.pass.iter().any(|named| named.name == name)
        && scope.lookup(name).is_none_or(|slot| is_blank(&slot.value));
    if !is_open || !scope.project.program.writers.model_may_fill(agent, Some(target), name) {
        return None;
    }
    let variable = agent.variable(name).or(target.variable(name));
    let declared = variable.map(|variable| &variable.kind).filter(|kind| **kind != Type::Any).unwrap_or(&Type::String);
    let mut schema = accepted.or(agent.field(name)).map_or_else(|| declared.json_schema(), Field::json_schema);
    variable
        .and_then(|variable| variable.description.as_deref())
        .into_iter()
        .for_each(|description| schema["description"] = description.into());
    Some(schema)
}

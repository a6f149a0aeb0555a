//! Choosing a route: one ordered walk, in which only a model may decide what the classifier cannot.

mod by_model;

use baton_abl::expr::Expr;
use baton_abl::program::{Field, Route, When};
use baton_abl::value::root;
use baton_nlu::acts::Act;
use serde_json::json;

pub(crate) use self::by_model::{fillable, route_for_model};
use crate::read::{classify, request_act, says, understood_locally};
use crate::scope::{Result, Scope};
use crate::thread::{Decider, HeldIntent};

/// A handoff that has been chosen, and has yet to pass the gate.
#[derive(Debug, Default)]
pub(crate) struct Transfer {
    pub to: String,
    /// `None` for an authored handoff to an agent that has no route.
    pub route: Option<usize>,
    pub decided_by: Decider,
}

pub(crate) fn take_route(scope: &Scope, index: usize, decided_by: Decider) -> Transfer {
    Transfer { to: scope.agent().routes[index].to.name.clone(), route: Some(index), decided_by }
}

/// A handoff that a step, a handler or a rule starts. It uses the first available route to the target.
pub(crate) fn authored_handoff(scope: &mut Scope, to: &str) -> Transfer {
    let mut routes = Vec::from_iter(scope.agent().routes.iter().enumerate().filter(|(_, route)| route.to.name == to));
    // An instruction with a `RETURN` of its own has its own copies of the routes.
    let here = scope.here().and_then(|at| scope.index_of(at));
    let own_place = here.filter(|_| routes.iter().any(|(_, route)| route.only_at == here));
    routes.retain(|(_, route)| route.only_at == own_place);
    let available = routes.iter().find(|(_, route)| scope.is_enabled(route.enabled_when.as_ref()));
    let route = available.or(routes.first()).map(|(index, _)| *index);
    Transfer { to: to.into(), route, decided_by: Decider::Author }
}

pub(crate) enum Choice<'a> {
    Go(Transfer),
    /// The candidate route waits for this field.
    Needs(&'a Field),
    /// A model must decide.
    Undecided,
    None,
}

/// How a route's expression stands now.
#[derive(Clone, Copy)]
pub(crate) enum Fit<'a> {
    Yes,
    Needs(&'a Field),
    No,
}

/// True, false, or `None` when it depends on a field in `open`.
fn decide(scope: &mut Scope, expr: &Expr, open: &[&Field]) -> Option<bool> {
    let mut combine = |terms: &[Expr], decisive: bool| {
        let results: Vec<Option<bool>> = terms.iter().map(|term| decide(scope, term, open)).collect();
        if results.contains(&Some(decisive)) { Some(decisive) } else { (!results.contains(&None)).then_some(!decisive) }
    };
    match expr {
        Expr::All(terms) if !open.is_empty() => combine(terms, false),
        Expr::Any(terms) if !open.is_empty() => combine(terms, true),
        _ if !open.is_empty() && expr.paths().iter().any(|path| open.iter().any(|field| field.name == root(path))) => {
            None
        }
        _ => Some(scope.holds(expr)),
    }
}

pub(crate) fn fit<'a>(scope: &mut Scope<'a>, route: &Route) -> Fit<'a> {
    let mut open: Vec<&Field> = route.needs.iter().map(|index| &scope.agent().gather[*index]).collect();
    open.retain(|field| {
        !scope.has_value(field) && !field.never_asked && !scope.has_given_up_on(&field.name) && scope.is_active(field)
    });
    // A flow asks for its own fields, in its own steps.
    open.retain(|_| scope.agent().flow.is_none());
    match route.when.as_ref().and_then(|when| when.expr.as_ref()).map_or(Some(true), |expr| decide(scope, expr, &open))
    {
        Some(false) => Fit::No,
        _ => open.first().map_or(Fit::Yes, |field| Fit::Needs(field)),
    }
}

/// The routes on offer for this message, in order.
pub(crate) fn open_routes<'a>(scope: &mut Scope<'a>) -> Vec<(usize, &'a Route)> {
    let declined = scope.heard.as_ref().and_then(|heard| heard.declined_by.clone());
    let mut routes: Vec<_> = scope.agent().routes.iter().enumerate().collect();
    routes.retain(|(_, route)| route.only_at.is_none() && scope.is_enabled(route.enabled_when.as_ref()));
    // If the user left a route that must come first, such as an identity check, the routes after it stay closed.

    let closed = routes.iter().position(|(_, route)| {
        Some(&route.to.name) == declined.as_ref() && route.is_gate() && matches!(fit(scope, route), Fit::Yes)
    });
    routes.truncate(closed.unwrap_or(usize::MAX));
    routes.retain(|(_, route)| Some(&route.to.name) != declined.as_ref());
    routes
}

pub(crate) async fn choose_route<'a>(scope: &mut Scope<'a>) -> Result<Choice<'a>> {
    let (agent, routes) = (scope.agent(), open_routes(scope));
    let mut fallback = None;
    for &(index, route) in &routes {
        let Some(when) = &route.when else { continue };
        if when.is_fallback() {
            fallback = fallback.or(Some((index, route)));
            continue;
        }
        if when.tests_intent {
            classify(scope).await?;
        }
        let held = scope.thread.requests.intent.as_ref();
        let (is_held, mut decided_by) = (
            held.is_some_and(|intent| intent.route == Some(index)),
            held.map_or(Decider::Classifier, |intent| intent.decided_by),
        );
        if when.tests_intent && scope.may_ask_model() && !understood_locally(scope) {
            return Ok(Choice::Undecided);
        }
        let fit = fit(scope, route);
        if matches!(fit, Fit::No) {
            note_passed_over(scope, route, when);
            continue;
        }
        match &when.phrase {
            Some(_) if is_held => {}
            Some(_) if scope.may_ask_model() && (scope.hops.path.is_empty() || agent.is_router()) => {
                return Ok(Choice::Undecided);
            }
            Some(phrase) if !scope.has_model() && says(scope, phrase).await? => {
                decided_by = hold_route(scope, index, Decider::Classifier)
            }
            Some(_) => continue,
            None if when.tests_intent => {}
            None => decided_by = Decider::Condition,
        }
        match fit {
            // An agent that is not a router gathers all its fields anyway, and may be interrupted meanwhile.
            Fit::Needs(_) if decided_by == Decider::Condition && !agent.is_router() => {}
            Fit::Needs(field) => {
                let request = scope.open_request().filter(|heard| !heard.sensitive && decided_by == Decider::Condition);
                if let Some(request) = request.filter(|_| scope.thread.asked().is_empty()) {
                    scope.thread.requests.at_gate = Some(request.text.clone());
                }
                return Ok(Choice::Needs(field));
            }
            _ => return Ok(Choice::Go(take_route(scope, index, decided_by))),
        }
    }
    Ok(match unavailable_route(scope).await? {
        Some(index) => Choice::Go(take_route(scope, index, Decider::Classifier)),
        None => fall_back(scope, fallback, routes.last().copied()),
    })
}

pub(crate) fn hold_route(scope: &mut Scope, index: usize, decided_by: Decider) -> Decider {
    let request = scope.heard.as_ref().map(|heard| heard.text.clone()).unwrap_or_default();
    let intent = scope.thread.requests.intent.get_or_insert(HeldIntent { request, ..HeldIntent::default() });
    intent.route = Some(index);
    intent.decided_by = decided_by;
    decided_by
}

/// `WHEN: true`, or with no model a last route that is a phrase, takes what nothing else did.
fn fall_back<'a>(scope: &mut Scope<'a>, literal: Option<(usize, &Route)>, last: Option<(usize, &Route)>) -> Choice<'a> {
    let agent = scope.agent();
    let is_gathering = !agent.is_router() && !scope.missing(&agent.gather).is_empty();

    let phrase_may_catch = !scope.has_model()
        && scope.open_request().is_some()
        && last.is_some_and(|(_, route)| route.when.as_ref().is_some_and(|when| when.phrase.is_some()))
        && match request_act(scope) {
            Some(Act::Greet | Act::Help) => false,
            Some(Act::Question | Act::Request) => agent.is_router() || scope.hops.path.is_empty(),
            _ => agent.is_router(),
        };
    let phrase = last.filter(|_| phrase_may_catch);
    let is_held = |(index, _): &(usize, &Route)| {
        scope.thread.requests.intent.as_ref().is_some_and(|intent| intent.route == Some(*index))
    };
    let has_rivals = agent
        .routes
        .iter()
        .filter_map(|route| route.when.as_ref())
        .any(|when| when.tests_intent || when.phrase.is_some());
    let awaits_request = scope.heard.is_none() && has_rivals;
    let model_goes_first = !agent.is_router() && agent.gather.is_empty() && agent.flow.is_none() && scope.has_model();
    let literal = literal.filter(|route| {
        is_held(route)
            || !(is_gathering
                || awaits_request
                || model_goes_first
                || scope.heard.as_ref().is_some_and(|heard| heard.model_replied))
    });
    // Do not fall back to the child that has just returned, or a vague message would go back and forth for ever.
    let is_just_back =
        |route: &Route| scope.visit.just_returned && scope.thread.last_child.as_ref() == Some(&route.to.name);
    let Some((index, route)) = literal.or(phrase).filter(|(_, route)| !is_just_back(route)) else {
        return Choice::None;
    };
    match fit(scope, route) {
        Fit::No => Choice::None,
        Fit::Needs(field) => {
            hold_route(scope, index, Decider::Fallback);
            Choice::Needs(field)
        }
        Fit::Yes => Choice::Go(take_route(scope, index, Decider::Fallback)),
    }
}

/// Routes that test only the intent are passed over all the time; the others are worth a trace event.
fn note_passed_over(scope: &mut Scope, route: &Route, when: &When) {
    let unresolved: Vec<&str> = when
        .expr
        .iter()
        .flat_map(Expr::paths)
        .filter(|path| root(path) != "intent" && scope.lookup(path).is_none())
        .collect();
    if !when.tests_intent {
        scope.note("handoff_condition_check", json!({"target": route.to.name, "condition": when.source, "result": false, "whenOutcome": "deterministic_no_match"}));
    }
    if !unresolved.is_empty() && !when.tests_intent {
        scope.note("route_condition_unresolved", json!({"target": route.to.name, "variables": unresolved}));
    }
}

/// The user asked for a route that is switched off.
async fn unavailable_route(scope: &mut Scope<'_>) -> Result<Option<usize>> {
    for (index, route) in scope.agent().routes.iter().enumerate().filter(|(_, route)| route.enabled_when.is_some()) {
        if route.when.as_ref().is_some_and(|when| when.tests_intent) && !scope.is_enabled(route.enabled_when.as_ref()) {
            classify(scope).await?;
            if scope.thread.requests.intent.is_some() && !matches!(fit(scope, route), Fit::No) {
                return Ok(Some(index));
            }
        }
    }
    Ok(None)
}

//! `CONSTRAINTS`: rules over the thread's values and a call's arguments. They fail closed.

use baton_abl::expr::Expr;
use baton_abl::may_be_result_key;
use baton_abl::program::{Checkpoint, Constraint, Op, Tool};
use baton_abl::value::{is_blank, root};
use serde_json::json;

use super::{NextAction, Objection, Reason, note_skipped, without_tracking_reads};
use crate::scope::Scope;
use crate::thread::{Access, Arguments, Check, FrameKind, Grant, Tested};

/// A rule that does not hold, by its index, and the values that it found.
#[derive(Debug)]
pub(crate) struct Breach {
    pub rule: usize,
    pub values: Tested,
}

pub(super) struct Call<'c> {
    pub tool: &'c Tool,
    pub arguments: &'c Arguments,
    pub is_from_model: bool,
}

/// Runs the checkpoint's rules in order, up to the first that stops the agent.
pub(super) fn check(scope: &mut Scope, checkpoint: &Checkpoint, next_action: NextAction) -> Result<(), Objection> {
    let rules = scope.agent().constraints.iter().enumerate();
    for (index, rule) in rules.filter(|(_, rule)| rule.checkpoint == *checkpoint) {
        let tests = Vec::from_iter(rule.guard.iter().chain([&rule.holds]).map(|test| &test.expr));
        for arguments in bare_arguments(scope, &tests, next_action) {
            let outer = scope.locals.len();
            scope.locals.extend(arguments);
            scope.is_in_rule = true;
            let checked = without_tracking_reads(scope, |scope| check_rule(scope, index, rule, next_action));
            scope.is_in_rule = false;
            scope.locals.truncate(outer);
            checked?;
        }
    }
    scope.visit.rules_hold |= *checkpoint == Checkpoint::Always && !matches!(next_action, NextAction::WayOut(_));
    Ok(())
}

/// The arguments that a check may mean by a bare name, such as `amount` for `tool_args.amount`. There are two sets when
/// a model passes its own value for one of the agent's variables, and the check must pass with each.
pub(super) fn bare_arguments(scope: &Scope, tests: &[&Expr], next_action: NextAction) -> Vec<Tested> {
    let NextAction::Effect(Some(call)) = next_action else { return vec![Vec::new()] };
    let (agent, paths) = (scope.agent(), Vec::from_iter(tests.iter().flat_map(|test| test.paths())));
    let (mut only_parameters, mut overruled) = (Vec::new(), Vec::new());
    for name in call.tool.parameters.iter().map(|parameter| &parameter.name) {
        // `tool_args.account == account` compares two things, so the second is never the argument.
        let is_told_apart =
            paths.iter().filter_map(|path| path.strip_prefix("tool_args.")).any(|own| root(own) == name);
        if is_told_apart || !paths.iter().any(|path| root(path) == name) {
            continue;
        }
        let argument = call.arguments.values.get(name);
        let is_undeclared = !agent.known.contains(name) && may_be_result_key(name);
        let is_held = scope.thread.values.contains_key(name) || scope.shared.session.metadata.contains_key(name);
        if is_undeclared && !is_held {
            only_parameters.push((name.clone(), argument.cloned().into()));
        } else if call.is_from_model {
            // The user may have said 10 while the model passes 100, so the model's value is tested too.
            overruled.extend(argument.map(|value| (name.clone(), value.clone())));
        }
    }
    let with_the_models = (!overruled.is_empty()).then(|| [only_parameters.clone(), overruled].concat());
    [only_parameters].into_iter().chain(with_the_models).collect()
}

fn check_rule(scope: &mut Scope, index: usize, rule: &Constraint, next_action: NextAction) -> Result<(), Objection> {
    // A guard that cannot be evaluated does not excuse the rule.
    let applies = rule.guard.as_ref().is_none_or(|guard| scope.test(&guard.expr).unwrap_or(true));
    if !applies || is_deferred(scope, rule, next_action) {
        note_skipped(scope, &rule.holds.source);
        return Ok(());
    }
    let passed = scope.holds(&rule.holds.expr);
    let mut event = json!({"condition": rule.holds.source, "passed": passed, "onFail": on_fail_name(scope, rule)});
    if passed || !rule.blocks {
        scope.note("constraint_check", event);
        return Ok(());
    }
    let values = tested(scope, &rule.holds.expr);
    let grant = scope.thread.run.exemptions.find(Check::Rule(index), &values);
    let is_exempt = grant.is_some_and(|grant| covers(scope, grant, index, next_action));
    if is_exempt {
        event["exemption"] = json!(grant);
    }
    scope.note("constraint_check", event);
    match (grant, next_action) {
        _ if is_exempt => Ok(()),
        (Some(Grant::Refused), NextAction::Effect(_)) => Err(Objection::Refuse(Reason::NotApproved)),
        _ => Err(Objection::Broke(Breach { rule: index, values })),
    }
}

/// Whether the rule is skipped for now, because a value is missing or, between effects, out of date.
fn is_deferred(scope: &Scope, rule: &Constraint, next_action: NextAction) -> bool {
    // A name that is only a key of the last tool result will never get a value. It does not count as missing, or the
    // rule would be skipped for ever.
    let is_mistaken = |path: &str| {
        let is_parameter =
            || scope.agent().tools.values().flat_map(|tool| &tool.parameters).any(|own| own.name == path);
        !scope.agent().known.contains(root(path))
            && may_be_result_key(root(path))
            && scope.thread.get(&format!("_result.{path}")).is_some()
            && !is_parameter()
    };
    let is_missing = |path: &String| scope.lookup(path).is_none_or(|slot| is_blank(&slot.value)) && !is_mistaken(path);
    rule.waits_for.iter().any(is_missing)
        || match next_action {
            NextAction::Progress => {
                rule.waits_for.iter().any(|path| is_acted_on(scope, path))
                    || rule.holds.expr.paths().into_iter().any(|path| scope.thread.run.trail.is_stale(root(path)))
            }
            NextAction::WayOut(passed) => {
                !rule.holds.expr.paths().into_iter().any(|path| passed.iter().any(|name| name == root(path)))
            }
            NextAction::Completion | NextAction::Effect(_) => false,
        }
}

/// Whether a side effect has used this answer. Rules skip it between effects: after an order of 6 bags, `used + bags <=
/// 9` must not stop the step that says "Ordered."
pub(super) fn is_acted_on(scope: &Scope, path: &str) -> bool {
    scope.is_answer(path) && scope.thread.run.trail.access(path) == Access::Frozen
}

fn covers(scope: &Scope, grant: Grant, index: usize, next_action: NextAction) -> bool {
    let (run, rule) = (&scope.thread.run, &scope.agent().constraints[index]);
    let is_in_remedy = || {
        run.is_inside(|kind| *kind == FrameKind::Remedy(index))
            || run.step().is_some_and(|step| scope.agent().is_remedy(step))
    };
    // The call whose result broke the rule has to be made again for the rule ever to hold.
    let is_another_try = || {
        let paths = rule.holds.expr.paths();
        let is_about_results = !paths.iter().any(|path| scope.is_answer(root(path)));
        is_about_results && scope.here().is_some_and(|at| scope.comes_from_call(&paths, at))
    };
    match (grant, next_action) {
        (Grant::Approved, _) | (Grant::Refused, NextAction::WayOut(_)) => true,
        // The flow may still tell the user so, and end.
        (Grant::Refused, NextAction::Progress | NextAction::Completion) => rule.checkpoint == Checkpoint::Always,
        (Grant::Refused, _) => false,
        _ if rule.checkpoint != Checkpoint::Always => false,
        // A hook or a digression is no part of the remedy that it interrupts.
        (_, NextAction::Effect(_))
            if run.frames.last().is_some_and(|frame| frame.kind.is_aside()) || run.is_in_hook() =>
        {
            false
        }
        _ if is_in_remedy() => true,
        (Grant::Retry, NextAction::Progress) => true,
        (Grant::Retry, NextAction::Effect(_)) => is_another_try(),
        _ => false,
    }
}

pub(super) fn tested(scope: &Scope, expr: &Expr) -> Tested {
    expr.paths().into_iter().map(|path| (path.to_owned(), scope.lookup(path).unwrap_or_default().value)).collect()
}

/// Fills in the current values of each exemption that has none yet, so that it cannot cover later ones.
pub(crate) fn bind_exemptions(scope: &mut Scope) {
    let agent = scope.agent();
    let mut exemptions = std::mem::take(&mut scope.thread.run.exemptions);
    for exemption in exemptions.iter_mut().filter(|exemption| exemption.values.is_none()) {
        exemption.values = Some(exemption.check.condition(agent).map(|expr| tested(scope, expr)).unwrap_or_default());
    }
    scope.thread.run.exemptions = exemptions;
}

fn on_fail_name(scope: &Scope, rule: &Constraint) -> &'static str {
    match rule.on_fail.map(|block| &scope.agent().code[block].op) {
        _ if !rule.blocks => "warn",
        Some(Op::Escalate { .. }) => "escalate",
        Some(Op::Handoff(_)) => "handoff",
        Some(Op::Goto(_)) => "goto",
        None | Some(Op::End) => "block",
        Some(_) => "respond",
    }
}

//! Handing the conversation to another agent, in the project or outside it.

use std::borrow::Cow;

use baton_abl::program::{Field, HookPoint, Named, OnFailure, Route};
use baton_privacy::Text;
use serde_json::{Value, json};

use super::{Move, Turn};
use crate::boundary::{Crossing, cross_by_route, note_rejection};
use crate::gate::{self, Objection, Passage, Reason};
use crate::prompt::show_watcher;
use crate::routing::Transfer;
use crate::scope::{Escalation, Result, Scope, Stock};
use crate::thread::{Awaiting, Decider, HeldIntent, Proposal, Queued, Wait};
use crate::{HandoffCompleted, HandoffOutcome, limits, read};

/// How a handoff failed, and the code for why.
pub(super) type HandoffFailure = (HandoffOutcome, &'static str);

impl Turn<'_> {
    pub(super) async fn hand_off(&mut self, transfer: Transfer, is_scripted: bool) -> Result<Move> {
        let implied =
            || Cow::Owned(Route { to: Named { name: transfer.to.clone(), ..Named::default() }, ..Route::default() });
        let route =
            transfer.route.and_then(|index| self.scope.agent().routes.get(index)).map_or_else(implied, Cow::Borrowed);
        let fired = transfer.route.map(|index| (self.scope.thread.agent.clone(), index));
        let started_ms = self.scope.calls.elapsed_ms;
        if let Some(handoff_failure) = self.handoff_failure(&route, fired.as_ref()) {
            self.scope.hops.fired.extend(fired);
            return Ok(self.fail_handoff(&route, handoff_failure, started_ms));
        }
        if self.stack.parent().is_some_and(|(parent, _)| parent == transfer.to) {
            return Ok(Move::GiveBack);
        }

        let scope = &mut self.scope;
        // Run `remember` first, so that granted memory holds what the user has just said.
        scope.remember();
        let intent = scope.thread.requests.intent.clone().unwrap_or_default();
        let heard = scope.heard.as_ref().filter(|heard| !heard.sensitive).map(|heard| heard.text.clone());
        let request =
            Some(intent.request).filter(|own| !own.is_blank()).or(scope.thread.requests.at_gate.clone()).or(heard);
        let short_circuit = transfer.decided_by == Decider::Classifier && scope.agent().short_circuits();
        let crossing = cross_by_route(scope, &route, &intent.supplied, request.as_ref(), short_circuit);
        // No messages come back over a route without `RETURN`, even when queued requests bring the router back.
        let sent_messages = route.returns && crossing.as_ref().is_ok_and(Crossing::has_messages);
        let verdict = match crossing {
            Ok(mut crossing) => {
                self.stack.prepare(scope, &mut crossing, read::is_about_another(scope));
                gate::crossing(scope, crossing, transfer.decided_by == Decider::Model).await?
            }
            Err(rejection) => {
                note_rejection(scope, &transfer.to, rejection);
                return Ok(self.fail_handoff(&route, (HandoffOutcome::Rejected, "context_invalid"), started_ms));
            }
        };
        let permit = match verdict {
            Ok(permit) => permit,
            Err(Objection::Refuse(Reason::Guardrail(_))) => {
                return Ok(self.fail_handoff(&route, (HandoffOutcome::Blocked, "guardrail"), started_ms));
            }
            Err(objection) => return Box::pin(self.object(objection)).await,
        };
        scope.hops.fired.extend(fired);
        scope.thread.requests.at_gate = None;
        scope.thread.requests.failed = None;
        let earlier = read::request_among(scope, request.as_ref(), permit.effect().messages(), &transfer.to).await?;
        // When a gate returns, the request is classified again from its words. That would lose an intent that the user
        // picked with a button, so it is queued.
        let comes_first = route.is_gate() || route.on_return.as_ref().is_some_and(|own| own.resumes_intent);
        let is_beyond_words = |own: &mut HeldIntent| comes_first && (own.was_picked || own.request.is_blank());
        let queued = scope.thread.requests.intent.take_if(is_beyond_words);
        let request = request.filter(|_| !queued.as_ref().is_some_and(|own| own.was_picked));
        scope.thread.requests.queue.splice(..0, queued.map(|own| HeldIntent { queued: Queued::Next, ..own }));
        // With more requests queued, the router must get the conversation back.
        let returns = route.returns || !scope.thread.requests.queue.is_empty();
        let since = scope.out.next_message;
        let awaiting = Awaiting { route: transfer.route, request, since, sent_messages, is_scripted, has_acted: false };
        note_handoff(scope, permit.effect(), &route, &transfer, returns);
        if route.remote.is_some() {
            return Box::pin(self.hand_off_remotely(&route, permit, awaiting, returns)).await;
        }
        note_completed(scope, &transfer.to, None, started_ms);
        note_seeded(scope, permit.effect(), &route);
        self.leave(!returns, &permit.effect().values()).await?;
        if !returns {
            self.scope.keep_guesses(false);
            // The entry agent may be asked again, and must not take these answers for the new request's.
            if let Some(index) =
                transfer.route.filter(|_| self.scope.agent().routes.iter().any(|own| own.on_return.is_some()))
            {
                self.note_acted_on(index, &route);
                self.note_left_over();
            }
        }
        self.stack.hand_over(&mut self.scope, permit, Some(awaiting).filter(|_| returns));
        self.scope.visit.request = earlier;
        Ok(Move::Enter)
    }

    fn handoff_failure(&mut self, route: &Route, fired: Option<&(String, usize)>) -> Option<HandoffFailure> {
        let (scope, stack, to) = (&mut self.scope, &self.stack, &route.to.name);
        let (hops, thread) = (&scope.hops, &scope.thread);
        let is_hand_back = thread.caller.as_ref() == Some(to)
            && hops.path.iter().filter(|agent| *agent == to).count() == 1
            && !hops.path.contains(&thread.agent);
        let is_parent = stack.parent().is_some_and(|(parent, _)| parent == to);
        // A child that has returned is no longer in the chain, so another route may go to it.
        let has_returned = hops.returned.contains(to) && !stack.is_waiting(to);
        let in_chain = stack.is_waiting(to) || hops.path.contains(to) || hops.delegators.contains(to);
        let is_repeated = fired.is_some_and(|fired| hops.fired.contains(fired));
        if hops.path.len() >= limits::HANDOFFS || stack.depth() >= limits::HANDOFFS {
            Some((HandoffOutcome::Rejected, "handoff_limit"))
        } else if is_repeated || *to == thread.agent || (in_chain && !is_parent && !is_hand_back && !has_returned) {
            Some((HandoffOutcome::Rejected, "recursion"))
        } else if stack.has_paused_since(to, scope.out.first_message) {
            Some((HandoffOutcome::Rejected, "target_waiting_for_input"))
        } else if route.remote.is_none() && !scope.project.program.agents.contains_key(to) {
            Some((HandoffOutcome::Error, "unknown_target"))
        } else if !scope.is_enabled(route.enabled_when.as_ref()) {
            scope.note("availability_refused", json!({"target": to}));
            Some((HandoffOutcome::Blocked, "unavailable"))
        } else {
            None
        }
    }

    /// Runs what is due when an agent stops being active. If its thread `ends`, its transient values are erased, except
    /// those `handed_on`.
    pub(super) async fn leave(&mut self, ends: bool, handed_on: &[Value]) -> Result<()> {
        self.hook(HookPoint::AfterAgent).await?;
        let (agent, scope) = (self.scope.agent(), &mut self.scope);
        scope.recall_on(&format!("agent:{}:after", agent.name));
        scope.remember();
        show_watcher(scope).await?;
        for field in agent.fields().filter(|field| field.transient && ends) {
            let value = scope.thread.values.shift_remove(&field.name).map(|slot| slot.value);
            scope.erase_transient(|label| label.strip_prefix('_') == Some(&field.name));
            if !value.is_some_and(|value| handed_on.contains(&value)) {
                scope.erase_transient(|label| label == field.name);
            }
        }
        Ok(())
    }

    /// The caller stays active, and the route's `ON_FAILURE` runs.
    pub(super) fn fail_handoff(&mut self, route: &Route, handoff_failure: HandoffFailure, started_ms: u64) -> Move {
        note_completed(&mut self.scope, &route.to.name, Some(handoff_failure), started_ms);
        self.scope.thread.requests.failed = self.scope.thread.requests.intent.take();
        let action = match route.on_failure {
            None | Some(OnFailure::Continue) => "continue",
            Some(OnFailure::Escalate) => "escalate",
            Some(OnFailure::Respond(_)) => "respond",
        };
        self.scope.note("handoff_failure", json!({"to": route.to.name, "phase": handoff_failure.1, "action": action}));
        let reason = format!("The handoff to {} failed", route.to.name);
        self.run_on_failure(route.on_failure.as_ref(), &reason, Stock::Unavailable, None).unwrap_or_else(|| {
            self.scope.tell_of_unknown_effects();
            self.scope.say_stock(Stock::Unavailable);
            self.stop_after_failure(None)
        })
    }

    /// `None` when the author chose to continue.
    pub(super) fn run_on_failure(
        &mut self,
        on_failure: Option<&OnFailure>,
        reason: &str,
        stock: Stock,
        retry: Option<Proposal>,
    ) -> Option<Move> {
        match on_failure? {
            OnFailure::Continue => return None,
            OnFailure::Escalate => {
                self.scope.tell_of_effects();
                return Some(Move::Escalate(Escalation::because(Text::literal(reason)).into()));
            }
            OnFailure::Respond(Some(text)) => {
                self.scope.tell_of_effects();
                let text = self.scope.render_or_empty(text);
                self.scope.say_text(text);
            }
            OnFailure::Respond(None) => self.scope.say_failure(stock),
        }
        Some(self.stop_after_failure(retry))
    }

    /// A script waits at the instruction that failed. An agent that chose for itself waits for the next request.
    fn stop_after_failure(&mut self, retry: Option<Proposal>) -> Move {
        match self.scope.thread.run.frames.last() {
            Some(frame) if !frame.has_begun => self.hold_for_retry(retry),
            _ => Move::Wait(Wait::Request),
        }
    }
}

fn note_handoff(scope: &mut Scope, crossing: &Crossing, route: &Route, transfer: &Transfer, returns: bool) {
    let condition = route.when.as_ref().map(|when| when.source.as_str());
    match transfer.decided_by {
        Decider::Classifier => note_resolved(scope, &[&transfer.to], condition),
        Decider::Condition => {
            scope.note("routing_primitive_when", json!({"target": transfer.to, "kind": "deterministic_pass"}))
        }
        _ => {}
    }
    let mut receipt = crossing.receipt();
    receipt.other.extend([
        ("returnExpected".into(), returns.into()),
        ("reasonCode".into(), if returns { "handoff_return_expected" } else { "handoff_permanent" }.into()),
        ("condition".into(), condition.into()),
        ("decidedBy".into(), json!(transfer.decided_by)),
    ]);
    scope.record("handoff", receipt.into());
}

/// The classifier chose these targets, and no model was asked.
pub(super) fn note_resolved(scope: &mut Scope, targets: &[&String], rule: Option<&str>) {
    scope.note("pipeline_routing_resolve", json!({"targets": targets, "rule": rule}));
    if scope.agent().execution.pipeline.is_some() {
        scope.note("pipeline_tiered_action", json!({"tier": "short_circuit"}));
    }
}

pub(super) fn note_completed(scope: &mut Scope, to: &str, handoff_failure: Option<HandoffFailure>, started_ms: u64) {
    let code = handoff_failure.map(|(_, code)| code.to_owned());
    let completed = HandoffCompleted {
        to: to.into(),
        outcome: handoff_failure.map_or(HandoffOutcome::Success, |(outcome, _)| outcome),
        duration_ms: scope.calls.elapsed_ms - started_ms,
        path: handoff_failure.map(|_| scope.hops.path.clone()),
        cause: code.clone(),
        code,
    };
    scope.record("handoff_completed", completed.into());
}

fn note_seeded(scope: &mut Scope, crossing: &Crossing, route: &Route) {
    let (context, target) = (crossing.context(), scope.project.agent(&route.to.name));
    if !route.set.is_empty() {
        let fields = Vec::from_iter(route.set.iter().map(|set| &set.target).filter(|name| context.contains_key(*name)));
        scope.note("handoff_context_set_applied", json!({"fields": fields}));
    }
    if !crossing.filled_from_message().is_empty() {
        scope.note("handoff_context_pass_resolved", json!({"fields": crossing.filled_from_message()}));
    }
    if target.fields().next().is_none() {
        return;
    }
    let (seeded, waiting): (Vec<&Field>, Vec<&Field>) =
        target.fields().partition(|field| context.contains_key(&field.name));
    let seeded = Vec::from_iter(seeded.iter().map(|field| &field.name));
    let waiting = Vec::from_iter(waiting.iter().filter(|field| field.required).map(|field| &field.name));
    let mut data = json!({"seededFields": seeded, "remainingWaitingFields": waiting});
    if seeded.is_empty() {
        data["reasonCode"] = "no_fields_seeded".into();
    }
    scope.note("handoff_context_seed", data);
}

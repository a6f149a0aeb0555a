//! Handing the conversation to another agent.

mod back;
mod choose;
mod multi;
mod remote;

use std::borrow::Cow;

use baton_abl::program::{HookPoint, Named, OnFailure, Route, Subject};
pub(crate) use choose::{Choice, Fit};
use serde_json::{Value, json};

use crate::boundary::{Crossing, Rejection};
use crate::escalate::Escalation;
use crate::reply::Stock;
use crate::rules::Guarded;
use crate::state::{Awaiting, Decider, Thread};
use crate::turn::{Heard, Move, Step, Turn};
use crate::{Event, limits};

#[derive(Debug, Default)]
pub(crate) struct Transfer {
    pub to: String,
    /// `None` for an authored handoff to an agent that has no route.
    pub route: Option<usize>,
    pub decided_by: Decider,
    /// Where a flow goes on when a returnable child comes back.
    pub resume: Option<usize>,
}

impl<'a> Turn<'a> {
    pub fn take_route(&self, index: usize, decided_by: Decider) -> Move {
        Move::Handoff(
            Transfer { to: self.agent().routes[index].to.name.clone(), route: Some(index), decided_by, resume: None }
                .into(),
        )
    }

    /// A handoff that a step, a handler or a rule starts. It uses the first available route to the target.
    pub fn authored_handoff(&mut self, to: &str, resume: Option<usize>) -> Move {
        let routes = || self.agent().routes.iter().enumerate().filter(|(_, route)| route.to.name == to);
        let (first, routes) = (routes().next(), routes().collect::<Vec<_>>());
        let route = routes
            .into_iter()
            .find(|(_, route)| self.is_enabled(route.enabled_when.as_ref()))
            .or(first)
            .map(|(index, _)| index);
        Move::Handoff(Transfer { to: to.into(), route, decided_by: Decider::Author, resume }.into())
    }

    pub async fn hand_off(&mut self, transfer: Transfer) -> Step {
        let implied =
            || Cow::Owned(Route { to: Named { name: transfer.to.clone(), ..Named::default() }, ..Route::default() });
        let route = transfer.route.and_then(|index| self.agent().routes.get(index)).map_or_else(implied, Cow::Borrowed);
        let (from, started_ms) = (self.state.thread.agent.clone(), self.elapsed_ms);
        let repeated = transfer.route.is_some_and(|index| self.fired.contains(&(from.clone(), index)));
        self.fired.extend(transfer.route.map(|index| (from.clone(), index)));
        if let Some((outcome, code)) = self.obstacle(&route, repeated) {
            return self.fail_handoff(&route, outcome, code, started_ms).await;
        }
        if self.state.parents.last().is_some_and(|parent| parent.agent == transfer.to) {
            return Ok(Move::GiveBack);
        }

        // A grant carries what the user has just said, not what was stored before.
        self.remember();
        let intent = self.state.thread.intent.clone().unwrap_or_default();
        let heard_request = self.heard.as_ref().filter(|heard| !heard.sensitive).map(|heard| heard.text.clone());
        let at_gate = self.state.thread.request_at_gate.take();
        let request = Some(intent.request.clone()).filter(|request| !request.is_blank()).or(at_gate).or(heard_request);
        let short_circuit = transfer.decided_by == Decider::Classifier && self.agent().short_circuits();
        let mut crossing = match self.cross_by_route(&route, &intent.supplied, request.as_ref(), short_circuit) {
            Ok(crossing) => crossing,
            Err(rejection) => {
                self.note_rejection(&transfer.to, rejection);
                return self.fail_handoff(&route, "rejected", "context_invalid", started_ms).await;
            }
        };
        if self.guards(Subject::Handoff) {
            let context = baton_privacy::Text::from_stored(Value::from(crossing.context()).to_string());
            if self.guard_text(Subject::Handoff, context.clone()).await? != Guarded::Passed(context) {
                return self.fail_handoff(&route, "blocked", "guardrail", started_ms).await;
            }
        }
        let paused = self
            .state
            .paused
            .iter()
            .position(|child| child.agent == transfer.to && child.caller.as_ref() == Some(&from));
        // Nothing comes back over a permanent route, even when queued requests bring the router back.
        let sent_messages = route.returns && crossing.has_messages();
        if let Some(index) = paused {
            crossing.narrow_for_paused(&self.state.paused[index], self.heard.as_ref().and_then(|heard| heard.number));
        }
        // Requests that wait their turn need the router back.
        let returns = route.returns || !self.state.thread.queue.is_empty();
        let awaiting = returns.then_some(Awaiting {
            route: transfer.route,
            request,
            since: self.state.messages,
            sent_messages,
            resume: transfer.resume,
        });
        self.note_handoff(&crossing, &route, &transfer, returns);
        if route.remote.is_some() {
            return Box::pin(self.hand_off_remotely(&route, transfer, crossing, awaiting)).await;
        }
        self.note_completed(&transfer.to, "success", None, started_ms);
        self.note_seeded(&crossing, &route);

        // The target has the message only if the crossing carries it. A summary may still say what it is about.
        let carried = self.heard.take().filter(|heard| heard.number.is_some_and(|number| crossing.carries(number)));
        let heard = carried.map(|heard| Heard {
            plain_answer: heard.plain_answer || heard.sensitive,
            sensitive: heard.sensitive,
            ..Heard::passed_on(heard.text, heard.number)
        });
        let routes_on = self.project.agent(&transfer.to).is_router();
        let briefed = crossing.summary().filter(|_| routes_on && heard.as_ref().is_none_or(|heard| heard.plain_answer));
        let thread = match paused.map(|index| self.state.paused.remove(index)) {
            Some(thread) => {
                self.note("thread_resume", json!({"preservedHistoryLength": thread.messages.len(), "preservedDataKeys": thread.values.keys().collect::<Vec<_>>()}));
                crossing.into_paused(thread)
            }
            None => crossing.into_thread(),
        };
        self.switch_to(thread, awaiting).await?;
        self.heard = briefed.map(|summary| Heard { is_summary: true, ..Heard::passed_on(summary, None) }).or(heard);
        Ok(Move::Enter)
    }

    /// The outcome and the code of whatever forbids this handoff.
    fn obstacle(&mut self, route: &Route, repeated: bool) -> Option<(&'static str, &'static str)> {
        let (to, parents) = (&route.to.name, &self.state.parents);
        let is_hand_back = self.state.thread.caller.as_ref() == Some(to)
            && self.path.iter().filter(|agent| *agent == to).count() == 1
            && !self.path.contains(&self.state.thread.agent);
        let is_parent = parents.last().is_some_and(|parent| parent.agent == *to);
        let in_chain =
            parents.iter().any(|parent| parent.agent == *to) || self.path.contains(to) || self.delegators.contains(to);
        let is_waiting_child = self
            .state
            .paused
            .iter()
            .any(|child| child.agent == *to && child.messages.last().is_some_and(|last| last > self.first_message));
        if self.path.len() >= limits::HANDOFFS || parents.len() >= limits::HANDOFFS {
            Some(("rejected", "handoff_limit"))
        } else if repeated
            || *to == self.state.thread.agent
            || (in_chain && !is_parent && !is_hand_back && !self.has_returned(to))
        {
            Some(("rejected", "recursion"))
        } else if is_waiting_child {
            Some(("rejected", "target_waiting_for_input"))
        } else if route.remote.is_none() && !self.project.program.agents.contains_key(to) {
            Some(("error", "unknown_target"))
        } else if !self.is_enabled(route.enabled_when.as_ref()) {
            self.note("availability_refused", json!({"target": to}));
            Some(("blocked", "unavailable"))
        } else {
            None
        }
    }

    /// A child that has finished is no longer in the chain, so another route may go to it.
    fn has_returned(&self, agent: &str) -> bool {
        self.trace.iter().any(|event| event.kind == crate::TraceKind::ThreadReturn && event.source() == Some(agent))
            && !self.state.parents.iter().any(|parent| parent.agent == agent)
    }

    pub fn note_rejection(&mut self, to: &str, Rejection(faults): Rejection) {
        let errors: Vec<Value> = faults.iter().map(|(field, error)| json!({"field": field, "error": error})).collect();
        self.record(
            "handoff_context_validation_rejected",
            json!({"to": to, "fields": faults.iter().map(|(field, _)| field).collect::<Vec<_>>(), "errors": errors}),
        );
    }

    fn note_handoff(&mut self, crossing: &Crossing, route: &Route, transfer: &Transfer, returns: bool) {
        let condition = route.when.as_ref().map(|when| when.source.as_str());
        match transfer.decided_by {
            Decider::Classifier => self.note_resolved(&[&transfer.to], condition),
            Decider::Condition => {
                self.note("routing_primitive_when", json!({"target": transfer.to, "kind": "deterministic_pass"}))
            }
            _ => {}
        }
        let mut receipt = crossing.receipt();
        receipt.insert("returnExpected".into(), returns.into());
        receipt
            .insert("reasonCode".into(), if returns { "handoff_return_expected" } else { "handoff_permanent" }.into());
        receipt.insert("condition".into(), condition.into());
        receipt.insert("decidedBy".into(), json!(transfer.decided_by));
        self.record("handoff", receipt.into());
    }

    /// The classifier chose these targets, and no model was asked.
    fn note_resolved(&mut self, targets: &[&String], rule: Option<&str>) {
        self.note("pipeline_routing_resolve", json!({"targets": targets, "rule": rule}));
        if self.agent().execution.pipeline.is_some() {
            self.note("pipeline_tiered_action", json!({"tier": "short_circuit"}));
        }
    }

    fn note_completed(&mut self, to: &str, outcome: &str, code: Option<&str>, started_ms: u64) {
        let mut data = json!({"to": to, "outcome": outcome, "durationMs": self.elapsed_ms - started_ms});
        if let Some(code) = code {
            (data["code"], data["cause"], data["path"]) = (code.into(), code.into(), self.path.clone().into());
        }
        self.record("handoff_completed", data);
    }

    fn note_seeded(&mut self, crossing: &Crossing, route: &Route) {
        let (context, target) = (crossing.context(), self.project.agent(&route.to.name));
        if !route.set.is_empty() {
            let fields: Vec<&String> =
                route.set.iter().map(|set| &set.target).filter(|name| context.contains_key(*name)).collect();
            self.note("handoff_context_set_applied", json!({"fields": fields}));
        }
        if !crossing.filled_from_message().is_empty() {
            self.note("handoff_context_pass_resolved", json!({"fields": crossing.filled_from_message()}));
        }
        let (seeded, waiting): (Vec<_>, Vec<_>) = target.fields().partition(|field| context.contains_key(&field.name));
        if target.fields().next().is_some() {
            let names = |fields: Vec<&'a baton_abl::program::Field>, all: bool| {
                fields
                    .into_iter()
                    .filter(|field| all || field.required)
                    .map(|field| field.name.as_str())
                    .collect::<Vec<_>>()
            };
            let mut data =
                json!({"seededFields": names(seeded, true), "remainingWaitingFields": names(waiting, false)});
            if data["seededFields"] == json!([]) {
                data["reasonCode"] = "no_fields_seeded".into();
            }
            self.note("handoff_context_seed", data);
        }
    }

    /// Makes `thread` the active one. The caller waits if it is `awaiting` a return, and otherwise ends.
    async fn switch_to(&mut self, thread: Thread, awaiting: Option<Awaiting>) -> Step<()> {
        self.leave(awaiting.is_none(), Some(&thread)).await?;
        let mut caller = std::mem::replace(&mut self.state.thread, Thread { returns: awaiting.is_some(), ..thread });
        self.events.push(Event::AgentChanged { from: caller.agent.clone(), to: self.state.thread.agent.clone() });
        self.path.push(caller.agent.clone());
        if awaiting.is_some() {
            (caller.awaiting, caller.intent) = (awaiting, None);
            (caller.asked, caller.offers) = Default::default();
            self.state.parents.push(caller);
        } else {
            self.state.paused.retain(|child| child.caller.as_ref() != Some(&caller.agent));
        }
        self.locals.clear();
        Ok(())
    }

    /// The active agent stops being active. If its thread `ends`, its transient values go, unless `heir` was handed them.
    pub async fn leave(&mut self, ends: bool, heir: Option<&Thread>) -> Step<()> {
        let agent = self.agent();
        self.hook(HookPoint::AfterAgent).await?;
        self.recall_on(&format!("agent:{}:after", agent.name));
        self.remember();
        self.show_watcher().await?;
        for field in agent.fields().filter(|field| field.transient && ends) {
            let value = self.state.thread.values.shift_remove(&field.name).map(|slot| slot.value);
            self.erase_transient(|label| label.strip_prefix('_') == Some(&field.name));
            if !heir.is_some_and(|heir| heir.values.values().any(|slot| Some(&slot.value) == value.as_ref())) {
                self.erase_transient(|label| label == field.name);
            }
        }
        Ok(())
    }

    /// The caller stays active, and the route's `ON_FAILURE` runs.
    async fn fail_handoff(&mut self, route: &Route, outcome: &str, code: &str, started_ms: u64) -> Step {
        self.note_completed(&route.to.name, outcome, Some(code), started_ms);
        self.state.thread.intent = None;
        let action = ["continue", "escalate", "respond"][match route.on_failure {
            None | Some(OnFailure::Continue) => 0,
            Some(OnFailure::Escalate) => 1,
            Some(OnFailure::Respond(_)) => 2,
        }];
        self.note("handoff_failure", json!({"to": route.to.name, "phase": code, "action": action}));
        let reason = format!("The handoff to {} failed", route.to.name);
        Ok(self.run_on_failure(route.on_failure.as_ref(), &reason, Stock::Unavailable).unwrap_or_else(|| {
            self.say_stock(Stock::Unavailable);
            Move::Wait
        }))
    }

    /// `None` when the author chose to continue.
    pub fn run_on_failure(&mut self, on_failure: Option<&OnFailure>, reason: &str, stock: Stock) -> Option<Move> {
        let text = match on_failure? {
            OnFailure::Continue => return None,
            OnFailure::Escalate => {
                return Some(Move::Escalate(Escalation::because(baton_privacy::Text::literal(reason)).into()));
            }
            OnFailure::Respond(Some(text)) => self.render_or_empty(text),
            OnFailure::Respond(None) => self.stock(stock, &[]),
        };
        self.say_text(text);
        Some(Move::Wait)
    }
}

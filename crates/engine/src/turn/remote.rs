//! A remote agent has the conversation: its replies, its callbacks, and the ways to leave it.

use baton_abl::program::{OnReturn, Opening, RemoteProtocol, Route};
use baton_privacy::Text;
use serde_json::{Value, json};

use super::handoff::{HandoffFailure, note_completed};
use super::{Move, Turn};
use crate::boundary::{Crossing, cross_back};
use crate::effects::Answered;
use crate::gate::{self, Permit};
use crate::model::Numbering;
use crate::scope::{Escalation, Result, Stock};
use crate::thread::{Awaiting, Slot, Source, Wait};
use crate::{CallbackWait, Failure, FailureKind, HandoffOutcome, RemoteTask, Role};

fn handoff_failure_of(failure: &Failure) -> HandoffFailure {
    match failure.kind {
        FailureKind::Timeout => (HandoffOutcome::Timeout, "remote_timeout"),
        FailureKind::Unsafe => (HandoffOutcome::Error, "remote_target_unsafe"),
        FailureKind::Unreachable => (HandoffOutcome::Error, "remote_unreachable"),
        _ => (HandoffOutcome::Error, "remote_failed"),
    }
}

fn callback_within_ms(route: &Route) -> Option<u64> {
    route.remote.as_ref()?.callback_within_ms
}

impl<'a> Turn<'a> {
    /// The route by which the active thread's remote agent was reached.
    fn remote_route(&self) -> Option<&'a Route> {
        let Wait::Remote { route, .. } = &self.scope.thread.run.wait else { return None };
        self.scope.project.agent(self.scope.thread.caller.as_ref()?).routes.get(*route)
    }

    pub(super) async fn hand_off_remotely(
        &mut self,
        route: &Route,
        permit: Permit<Crossing>,
        awaiting: Awaiting,
        returns: bool,
    ) -> Result<Move> {
        let started_ms = self.scope.calls.elapsed_ms;
        let mode = match callback_within_ms(route) {
            Some(_) => json!({"mode": "async", "reason": "the route is asynchronous"}),
            None => json!({"mode": "sync", "reason": "the route is not asynchronous"}),
        };
        self.scope.note("a2a_mode_resolved", mode);
        let mut numbering = Numbering::default();
        let answered = match self.sender.hand_off(&mut self.scope, route, &permit, &mut numbering).await? {
            Ok(answered) => answered,
            Err(failure) => return Ok(self.fail_handoff(route, handoff_failure_of(&failure), started_ms)),
        };
        note_completed(&mut self.scope, &route.to.name, None, started_ms);
        self.leave(false, &[]).await?;
        self.stack.hand_over_remotely(&mut self.scope, permit, awaiting, returns);
        let next = self.take_remote_reply(route, answered, numbering).await?;
        Ok(self.say_if_silently_working(next))
    }

    pub(super) async fn continue_remote(&mut self, permit: Permit<RemoteTask>) -> Result<Move> {
        let Some(route) = self.remote_route() else { return Ok(self.same_wait()) };
        let is_working = self.scope.thread.run.wait.callback().is_some();
        // An A2A agent may start a working task over when it gets another message.
        if is_working && route.remote.as_ref().is_some_and(|remote| remote.protocol == RemoteProtocol::A2a) {
            return Ok(self.say_not_passed_on());
        }
        let started_ms = self.scope.calls.elapsed_ms;
        let mut numbering = Numbering::resume(&self.scope.thread.tokens_sent);
        let next = match self.sender.relay(&mut self.scope, route, permit, &mut numbering).await? {
            Ok(answered) => self.take_remote_reply(route, answered, numbering).await?,
            // The work goes on, and its result is still wanted.
            Err(failure) if is_working => {
                self.scope.thread.tokens_sent = numbering.into_tokens();
                if failure.is_outcome_unknown() {
                    self.scope.tell_of_unknown_effects();
                    self.scope.say_stock(Stock::RemoteWorking);
                    self.same_wait()
                } else {
                    self.say_not_passed_on()
                }
            }
            Err(failure) => self.recall_remote(route, handoff_failure_of(&failure), started_ms).await?,
        };
        Ok(self.say_if_silently_working(next))
    }

    /// The customer must not think that the agent, which is still at work, has their message.
    fn say_not_passed_on(&mut self) -> Move {
        self.scope.say_stock(Stock::NotPassedOn);
        self.scope.say_stock(Stock::RemoteWorking);
        self.same_wait()
    }

    /// Says that the remote agent is still at work, if the customer has written and it has not replied.
    fn say_if_silently_working(&mut self, next: Move) -> Move {
        let has_spoken = self
            .scope
            .out
            .messages()
            .next_back()
            .is_some_and(|last| last.role == Role::Assistant && last.agent == self.scope.thread.agent);
        if !has_spoken && matches!(&next, Move::Wait(wait) if wait.callback().is_some()) {
            self.scope.say_stock(Stock::RemoteWorking);
        }
        next
    }

    /// `None` for a callback that has been answered, has expired, or was called off.
    fn awaited(&self, callback: &str) -> Option<(&'a Route, Permit<RemoteTask>)> {
        self.scope.thread.run.wait.callback().filter(|awaited| awaited.id == callback)?;
        self.remote_route().zip(gate::relay(&self.scope))
    }

    pub(super) async fn take_callback(&mut self, id: &str, posted: &Value) -> Result<Move> {
        let Some((route, permit)) = self.awaited(id) else {
            self.scope.note("remote_callback", json!({"outcome": "ignored"}));
            return Ok(self.same_wait());
        };
        self.scope.record("remote_callback", json!({"outcome": "taken"}));
        let numbering = Numbering::resume(&self.scope.thread.tokens_sent);
        match self.sender.read_callback(&mut self.scope, route, permit, posted, &numbering).await? {
            Ok(answered) => self.take_remote_reply(route, answered, numbering).await,
            Err(failure) => self.recall_remote(route, handoff_failure_of(&failure), 0).await,
        }
    }

    pub(super) async fn expire_callback(&mut self, id: &str) -> Result<Move> {
        let Some((route, _)) = self.awaited(id) else { return Ok(self.same_wait()) };
        self.cancel_remote("timeout").await?;
        self.recall_remote(route, (HandoffOutcome::Timeout, "remote_timeout"), 0).await
    }

    /// If a remote agent has the conversation, tells it that it is about to lose it.
    pub(super) async fn cancel_remote(&mut self, reason: impl serde::Serialize) -> Result<()> {
        let Some((route, permit)) = self.remote_route().zip(gate::relay(&self.scope)) else { return Ok(()) };
        self.scope.record("remote_cancelled", json!({"to": route.to.name, "reason": reason}));
        self.sender.cancel(&self.scope, route, permit).await
    }

    /// The caller is active again, with nothing from the remote agent, and its `ON_FAILURE` runs.
    async fn recall_remote(&mut self, route: &Route, handoff_failure: HandoffFailure, started_ms: u64) -> Result<Move> {
        self.stack.recall(&mut self.scope, gate::withdrawal());
        self.scope.load_memory().await?;
        Ok(self.fail_handoff(route, handoff_failure, started_ms))
    }

    async fn take_remote_reply(&mut self, route: &Route, answered: Answered, numbering: Numbering) -> Result<Move> {
        let (Answered { reply, callback }, scope) = (answered, &mut self.scope);
        let (vault, detector) = (scope.vault, &scope.project.detector);
        let text = numbering.read(&reply.text, vault, detector);
        scope.note_free_question(&text);
        scope.say_text(text);
        let with_tokens = |_: &str, value: &Value| numbering.read_tokens(value, vault, detector);
        if let Value::Object(values) = vault.protect_except(&reply.return_values.into(), detector, &with_tokens) {
            scope.thread.values.extend(values.into_iter().map(|(key, value)| (key, Slot::new(value, Source::Model))));
        }
        if let Some(reason) = reply.escalation {
            return self.escalate_for_remote(route, numbering.read(&reason, vault, detector)).await;
        }
        scope.thread.tokens_sent = numbering.into_tokens();
        let (Some(task), Wait::Remote { route: index, .. }) = (reply.open_task, &scope.thread.run.wait) else {
            // A remote agent has no local rules to check when it finishes.
            return Ok(Move::Complete(gate::withdrawal().into(), None));
        };
        let index = *index;
        let callback = callback.zip(callback_within_ms(route)).filter(|_| reply.is_working);
        let callback = callback.map(|(id, within_ms)| self.await_callback(id, within_ms));
        Ok(Move::Wait(Wait::Remote { route: index, task, callback }))
    }

    /// Starts waiting for a callback. One that only reports progress does not extend the deadline.
    fn await_callback(&mut self, id: String, within_ms: u64) -> CallbackWait {
        if let Some(awaited) = self.scope.thread.run.wait.callback() {
            return awaited.clone();
        }
        let expires = self.scope.now() + chrono::Duration::milliseconds(within_ms as i64);
        self.scope.record("remote_working", json!({"expiresAt": expires}));
        CallbackWait { id, expires: expires.timestamp_millis() }
    }

    /// Escalates for a remote agent, under its caller's `ESCALATE`. The caller first gets the values that a return
    /// would bring, so that the person can see them.
    async fn escalate_for_remote(&mut self, route: &Route, reason: Text) -> Result<Move> {
        let Some((caller, awaiting)) = self.stack.parent() else { return Ok(self.same_wait()) };
        let opening = Opening::DeskForRemote(route.to.name.clone());
        if !self.scope.project.program.openings.of(caller).contains(&opening) {
            return self.recall_remote(route, (HandoffOutcome::Blocked, "remote_escalation_forbidden"), 0).await;
        }
        let map = route.on_return.as_ref().filter(|_| route.returns).map(|own| own.map.clone()).unwrap_or_default();
        let mut back = cross_back(&mut self.scope, awaiting, &map);
        back.withhold_result();
        let values = self.stack.hand_back(&mut self.scope, gate::withdrawal(), back, false);
        self.scope.load_memory().await?;
        self.apply_on_return(&OnReturn { map, ..OnReturn::default() }, values).await?;
        Ok(Move::Escalate(Escalation { is_unplanned: true, ..Escalation::because(reason) }.into()))
    }
}

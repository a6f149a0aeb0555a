//! A child gives the conversation back to the parent that waits for it.

use std::borrow::Cow;

use baton_abl::program::{OnReturn, ResumeWith, Route};
use baton_abl::settings::Repair;
use baton_privacy::is_sensitive;
use serde_json::json;

use super::interpreter::Next;
use super::{Move, Turn};
use crate::boundary::cross_back;
use crate::gate::{self, Exit, Permit};
use crate::guardrails::say;
use crate::scope::{Result, Stock};
use crate::thread::{Queued, Slot, Source, Wait};
use crate::{Ranges, read};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Finished,
    /// The user wants something else for now, so the child is kept.
    Paused,
    /// The request was called off.
    Dropped,
}

impl Turn<'_> {
    /// With the parent's pipeline on, a message that clearly belongs to another of its routes goes back to it.
    pub(super) async fn wants_parent(&mut self) -> Result<bool> {
        let scope = &mut self.scope;
        let parent = self.stack.parent().filter(|_| scope.thread.returns && !scope.agent().gathers_sensitive());
        let Some(parent) = parent.map(|(name, _)| scope.project.agent(name)) else { return Ok(false) };
        let Some(pipeline) = &parent.execution.pipeline else { return Ok(false) };
        let Some(verdict) = read::parents_verdict(scope, parent).await? else { return Ok(false) };
        let is_sure = verdict.sure && verdict.confidence >= pipeline.parent_return;
        let Some((category, _)) = parent.intents.get_index(verdict.best).filter(|_| is_sure) else { return Ok(false) };
        Ok(parent.route_for_intent(category).is_some_and(|route| parent.routes[route].to.name != scope.thread.agent))
    }

    pub(super) async fn give_back(&mut self) -> Result<Move> {
        self.scope.note("return_to_parent", json!({}));
        self.scope.note("digression", json!({"action": "return_to_parent"}));
        self.return_to_parent(gate::withdrawal(), Ending::Paused).await
    }

    pub(super) async fn return_to_parent(&mut self, permit: Permit<Exit>, ending: Ending) -> Result<Move> {
        let Some((parent, awaiting)) = self.stack.parent() else { return Ok(self.keep_waiting()) };
        let (parent, awaiting, child) =
            (self.scope.project.agent(parent), awaiting.clone(), self.scope.thread.agent.clone());
        let route = awaiting.route.and_then(|index| parent.routes.get(index));
        // The mapping is written for the route's own target, not for an agent that it handed on to.
        let declared =
            route.filter(|route| route.returns && route.to.name == child).and_then(|route| route.on_return.as_ref());
        let on_return = match declared {
            // What the parent sets and says is for a child that did its work.
            Some(own) if ending == Ending::Dropped => {
                Cow::Owned(OnReturn { clear: own.clear.clone(), map: own.map.clone(), ..OnReturn::default() })
            }
            Some(own) if ending == Ending::Paused => {
                Cow::Owned(OnReturn { set: Vec::new(), respond: None, ..own.clone() })
            }
            Some(own) => Cow::Borrowed(own),
            None => Cow::Owned(OnReturn::default()),
        };
        self.scope.keep_guesses(ending == Ending::Finished);
        let mut back = cross_back(&mut self.scope, &awaiting, &on_return.map);
        // If the route has no `RETURN`, the parent is waiting only to offer an interrupted request, and gets no result.
        let is_owed = route.is_none_or(|route| route.returns) || parent.multi_intent.is_some();
        if !is_owed {
            back.withhold_result();
        }
        let is_closed = !is_owed && !self.scope.project.program.openings.reaches_router(&child, &parent.name);
        let passes_request = declared.is_none() && ending == Ending::Paused;
        // A child that gathers secrets does not pass the new request up, and the old one is out of date. So the parent
        // asks afresh.
        let has_lost_request = passes_request
            && (back.is_from_sensitive_child() || is_closed)
            && parent.flow.is_none()
            && !awaiting.is_scripted;
        let source = match (on_return.resumes_intent || passes_request) && !has_lost_request {
            true => Some(back.replay(&self.scope, &awaiting, &on_return, ending == Ending::Finished).await?),
            false => None,
        };
        self.leave(ending != Ending::Paused, &Vec::from_iter(back.values().cloned())).await?;

        let pauses = ending == Ending::Paused || (ending == Ending::Dropped && self.scope.is_counting());
        let values = self.stack.hand_back(&mut self.scope, permit, back, pauses);
        if ending == Ending::Dropped {
            self.scope.thread.requests.queue.retain(|own| own.queued != Queued::Next);
        }
        let scope = &mut self.scope;
        let replayed = scope.heard.take();
        scope.thread.last_child = (ending == Ending::Finished).then(|| child.clone());
        scope.visit.just_returned = true;
        // The child did not finish, so the parent's next side effect needs a yes.
        scope.is_in_doubt |= ending != Ending::Finished && parent.flow.is_some();
        scope.load_memory().await?;
        let is_applied = self.apply_on_return(&on_return, values).await?;
        let is_spent = awaiting.has_acted || self.scope.hops.repair == Some(Repair::Cancel);
        if let Some((index, route)) = awaiting.route.zip(route).filter(|_| is_spent && parent.is_router()) {
            self.note_acted_on(index, route);
        }
        // An identity check, or a child whose request is replayed, is only one part of a request.
        let goes_on = ending == Ending::Finished && (on_return.resumes_intent || route.is_some_and(Route::is_gate));
        if !goes_on && !awaiting.is_scripted {
            self.note_left_over();
        }
        let scope = &mut self.scope;
        if let Some((source, mut heard)) = source.zip(replayed).filter(|_| is_applied) {
            let messages = heard.number.map(|number| Ranges::between(number, number + 1));
            let event = json!({
                "to": scope.thread.agent, "messages": messages, "resumeWith": on_return.resume_with,
                "resumeMessage": heard.text, "resumeMessageSource": source,
            });
            scope.record("resume_intent", event);
            heard.declined_by = (ending == Ending::Paused).then(|| child.clone());
            scope.heard = Some(heard);
            read::read_passed_on(scope, source == ResumeWith::ForwardedReturnMessage);
        }
        if has_lost_request {
            scope.say_stock(Stock::Clarify);
            return Ok(Move::Wait(Wait::Request));
        }
        if ending == Ending::Dropped && awaiting.is_scripted && scope.thread.run.is_in_step() {
            scope.tell_of_request();
            return Ok(Move::Drop);
        }
        if awaiting.is_scripted {
            self.resume_after_handoff(route.map_or(&child, |route| &route.to.name), &on_return);
        }
        let is_idle = ending == Ending::Dropped && parent.flow.is_none() && self.scope.thread.requests.queue.is_empty();
        if is_idle {
            self.scope.thread.run.leave_handlers();
        }
        Ok(if is_idle { Move::Wait(Wait::Request) } else { Move::Resume })
    }

    /// Marks the user's answers as an earlier request's. Those of an identity check or a like route hold for the whole
    /// conversation, and a secret cannot be shown.
    pub(super) fn note_left_over(&mut self) {
        let (agent, thread) = (self.scope.agent(), &mut self.scope.thread);
        let of_gates = agent.names_in_gates();
        let answers = thread.values.iter().filter(|(name, slot)| {
            let can_show = !slot.hidden && !is_sensitive(&slot.value);
            slot.source == Source::User && can_show && agent.field(name).is_some() && !of_gates.contains(&name.as_str())
        });
        thread.requests.left_over.extend(answers.map(|(name, _)| name.clone()));
    }

    /// Records the answers that this request has used, such as an order number, so that the next request confirms them.
    /// Those that went to an identity check or a like route are left out.
    pub(super) fn note_acted_on(&mut self, index: usize, route: &Route) {
        let (agent, thread) = (self.scope.agent(), &mut self.scope.thread);
        let of_gates = agent.names_in_gates();
        for name in route.named_keys().filter(|name| agent.field(name).is_some() && !of_gates.contains(name)) {
            if thread.values.get(name).is_some_and(|slot| slot.source == Source::User) {
                thread.requests.acted_on.insert(name.into(), index);
            }
        }
    }

    /// Goes on past a step's `HANDOFF`. If the child changed an answer, the flow rewinds first, and does not hand off
    /// again when it gets back here.
    fn resume_after_handoff(&mut self, to: &str, on_return: &OnReturn) {
        let (at, scope) = (self.scope.here().cloned(), &mut self.scope);
        let Some(at) = at.filter(|_| scope.thread.run.is_in_step() && scope.thread.run.trail.must_rewind()) else {
            self.pass_handoff(to);
            return;
        };
        let returned =
            on_return.map.iter().map(|mapping| &mapping.to).chain(on_return.set.iter().map(|set| &set.target));
        let values = returned.filter_map(|name| Some((name.clone(), scope.thread.get(name)?))).collect();
        scope.thread.run.trail.keep(at, values);
    }

    /// Moves past a step's `HANDOFF`. The child may have acted on what it was passed, so those values are frozen.
    pub(super) fn pass_handoff(&mut self, to: &str) -> Next {
        let scope = &mut self.scope;
        for route in scope.agent().routes.iter().filter(|route| route.to.name == to) {
            route.pass.iter().for_each(|named| scope.note_read(&named.name));
            route.set.iter().flat_map(|set| set.value.paths()).for_each(|path| scope.note_read(path));
        }
        scope.thread.run.trail.note_read(&scope.touched.read);
        scope.end_instruction(None);
        scope.advance();
        if !scope.thread.run.trail.must_rewind() {
            scope.thread.run.freeze();
        }
        Next::Stay
    }

    /// `CLEAR`, the mapping, `set` and `RESPOND`, all or nothing.
    pub(super) async fn apply_on_return(&mut self, on_return: &OnReturn, mapped: Vec<(String, Slot)>) -> Result<bool> {
        let scope = &mut self.scope;
        let thread_before = scope.thread.clone();
        let tree_before = scope.shared.tree.clone();
        let memory_before = scope.memory.clone();
        let mapped_fields = Vec::from_iter(mapped.iter().map(|(name, _)| name.clone()));
        let is_correction = |(name, slot): &(String, Slot)| {
            let is_held = scope.agent().flow.is_some() && scope.is_answer(name) && !on_return.clear.contains(name);
            is_held && scope.differs(name, &slot.value)
        };
        let (corrections, others): (Vec<_>, Vec<_>) = mapped.into_iter().partition(is_correction);
        let (corrections, frozen): (Vec<_>, Vec<_>) =
            corrections.into_iter().partition(|(name, slot)| scope.may_change(name, &slot.value));
        if !frozen.is_empty() {
            scope.say_stock(Stock::CannotChange);
            scope.is_in_doubt = true;
        }
        on_return.clear.iter().for_each(|path| scope.clear(path));
        let is_applied = corrections.into_iter().all(|(name, slot)| scope.change_answer(&name, slot))
            && others.into_iter().all(|(name, slot)| scope.write(&name, slot))
            && on_return.set.iter().all(|set| {
                let slot = scope.compute_or_null(&set.value);
                scope.write(&set.target, slot)
            });
        if !is_applied {
            scope.thread = thread_before;
            scope.shared.tree = tree_before;
            scope.memory = memory_before;
            return Ok(false);
        }
        let targets = on_return.map.iter().map(|mapping| &mapping.to);
        let preserved = Vec::from_iter(targets.filter(|to| !mapped_fields.contains(to) && scope.lookup(to).is_some()));
        let set = Vec::from_iter(on_return.set.iter().map(|set| &set.target));
        let event = json!({
            "mappedFields": mapped_fields, "setFields": set, "clearedFields": on_return.clear, "preservedMappedFields": preserved,
        });
        scope.note("handoff_return_handler", event);
        if let Some(reply) = &on_return.respond {
            say(scope, reply).await?;
        }
        Ok(true)
    }
}

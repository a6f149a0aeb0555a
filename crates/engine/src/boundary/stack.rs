//! The threads that are not active. Nothing outside this folder can read them, or make one active.

use baton_abl::program::SUMMARY_KEY;
use baton_privacy::Text;
use serde_json::{Value, json};

use super::{Crossing, Return};
use crate::conceal::conceals;
use crate::gate::{Exit, Permit};
use crate::scope::{Heard, Scope, Visit};
use crate::sparse::sparse;
use crate::thread::{Access, Arrival, Awaiting, Queued, Slot, Thread, Wait};
use crate::{Event, RemoteTask};

sparse! {
    pub(crate) struct Stack {
        /// Parents that wait for a return, outermost first.
        pub(super) parents: Vec<Thread>,
        /// Children that returned unfinished, and that their caller can resume.
        paused: Vec<Thread>,
        /// The entry agent's thread after it handed off for good, in case a repair brings the user back to it.
        pub(super) dormant: Option<Box<Thread>>,
    }
}

impl Stack {
    /// For converting stored state.
    pub fn restore(parents: Vec<Thread>, paused: Vec<Thread>) -> Stack {
        Stack { parents, paused, dormant: None }
    }

    pub fn depth(&self) -> usize {
        self.parents.len()
    }

    /// The agent that waits for the active thread, and its note of the handoff.
    pub fn parent(&self) -> Option<(&str, &Awaiting)> {
        self.waiting().next()
    }

    /// The same for every agent that waits, nearest first.
    pub fn waiting(&self) -> impl Iterator<Item = (&str, &Awaiting)> {
        self.parents.iter().rev().filter_map(|parent| match &parent.run.wait {
            Wait::Child(awaiting) => Some((parent.agent.as_str(), awaiting)),
            _ => None,
        })
    }

    pub fn has_dormant(&self) -> bool {
        self.dormant.is_some()
    }

    pub fn is_waiting(&self, agent: &str) -> bool {
        self.parents.iter().any(|parent| parent.agent == agent)
    }

    /// Whether the agent was paused after the message with this number.
    pub fn has_paused_since(&self, agent: &str, message: u32) -> bool {
        self.paused.iter().any(|child| child.agent == agent && child.messages.last().is_some_and(|last| last > message))
    }

    /// Each thread's agent and values, for the user's own export.
    pub fn exported(&self) -> impl Iterator<Item = (String, Value)> {
        self.parents.iter().chain(&self.paused).chain(self.dormant.as_deref()).map(Thread::exported)
    }

    /// To measure its size.
    pub fn held(&self) -> impl Iterator<Item = &Value> {
        self.parents.iter().chain(&self.paused).chain(self.dormant.as_deref()).flat_map(Thread::held)
    }

    /// A side effect has been sent while the parents waited.
    pub fn note_effect(&mut self) {
        for parent in &mut self.parents {
            if let Wait::Child(awaiting) = &mut parent.run.wait {
                awaiting.has_acted = true;
            }
        }
    }

    /// Whether a waiting flow of `agent` holds a different answer for `name`, which its child may be acting on.
    pub fn has_handed_on_another(&self, scope: &Scope, agent: &str, name: &str, value: &Value) -> bool {
        let mut flows = self.parents.iter().filter(|parent| parent.agent == agent && parent.run.step().is_some());
        scope.project.agent(agent).field(name).is_some() && flows.any(|parent| differs(scope, parent, name, value))
    }

    /// The caller's backend has given the entry agent a value while it waits.
    pub fn give_to_waiting(&mut self, scope: &Scope, agent: &str, name: &str, slot: &Slot) {
        for parent in self.parents.iter_mut().chain(self.dormant.as_deref_mut()).filter(|parent| parent.agent == agent)
        {
            replace_value(scope, parent, name.into(), slot.clone());
        }
    }

    /// Points the crossing at the target's paused thread, if it has one that can serve this request.
    pub fn prepare(&mut self, scope: &Scope, crossing: &mut Crossing, is_new_request: bool) {
        let Some(index) = self.paused_for(crossing) else { return };
        let child = &self.paused[index];
        let own =
            Vec::from_iter(child.values.iter().filter(|(_, held)| held.arrival == Arrival::Own).map(|(key, _)| key));
        let mut passed = crossing.values.iter().filter(|(key, _)| !own.contains(key));
        // Only a yes to "Shall we go back?" resumes an interrupted request, with the answers that it had.
        let goes_back = scope.thread.requests.intent.as_ref().is_some_and(|own| own.queued == Queued::Interrupted);
        let is_given_up = child.requests.was_interrupted && !goes_back && scope.agent().flow.is_none();
        if is_new_request
            || is_given_up
            || passed.any(|(key, slot)| conflicts_with_frozen_answer(scope, child, key, &slot.value))
        {
            self.paused.remove(index);
            return;
        }
        // It keeps its own history and its own values. Of the messages, it gets only the current one.
        for key in own {
            if crossing.values.contains_key(key) {
                crossing.withhold(key, "already_held");
            }
        }
        crossing.keep_history_back(scope.heard.as_ref().and_then(|heard| heard.number));
        crossing.resumes = true;
    }

    fn paused_for(&self, crossing: &Crossing) -> Option<usize> {
        self.paused.iter().position(|child| child.agent == crossing.to && child.caller == crossing.from)
    }

    /// Makes the target active. The caller waits if it is `awaiting` a return, and otherwise ends.
    pub fn hand_over(&mut self, scope: &mut Scope, permit: Permit<Crossing>, awaiting: Option<Awaiting>) {
        let crossing = permit.into_effect();
        let heard = message_for_target(scope, &crossing);
        let thread = match self.paused_for(&crossing).filter(|_| crossing.resumes) {
            Some(index) => resume(scope, self.paused.remove(index), crossing),
            None => crossing.into_thread(),
        };
        self.push(scope, Thread { returns: awaiting.is_some(), ..thread }, awaiting);
        scope.heard = heard;
    }

    /// The caller waits even on a permanent route, to take the conversation back if the remote agent fails.
    pub fn hand_over_remotely(
        &mut self,
        scope: &mut Scope,
        permit: Permit<Crossing>,
        awaiting: Awaiting,
        returns: bool,
    ) {
        let Crossing { from: caller, to: agent, .. } = permit.into_effect();
        let mut thread = Thread { agent, caller, returns, ..Thread::default() };
        thread.run.wait =
            Wait::Remote { route: awaiting.route.unwrap_or_default(), task: RemoteTask::default(), callback: None };
        self.push(scope, thread, Some(awaiting));
    }

    fn push(&mut self, scope: &mut Scope, thread: Thread, awaiting: Option<Awaiting>) {
        let mut caller = switch(scope, thread);
        match awaiting {
            Some(awaiting) => {
                caller.run.wait = Wait::Child(awaiting);
                caller.requests.intent = None;
                caller.offers.clear();
                self.parents.push(caller);
            }
            None => {
                self.paused.retain(|child| child.caller.as_ref() != Some(&caller.agent));
                self.keep_dormant(scope, caller);
            }
        }
    }

    /// Makes the parent active again, with what `back` holds. Gives the values, for the route's handler to apply.
    pub fn hand_back(&mut self, scope: &mut Scope, _: Permit<Exit>, back: Return, pauses: bool) -> Vec<(String, Slot)> {
        let Some(child) = self.pop(scope) else { return Vec::new() };
        scope.record("thread_return", back.receipt(&scope.thread.agent).into());
        scope.hops.returned.push(child.agent.clone());
        scope.thread.messages.add(&back.messages);
        scope.locals.extend(back.result.map(|result| ("result".to_owned(), result)));
        scope.heard = back.replayed;
        if pauses {
            self.pause(child);
        }
        back.values
    }

    pub(super) fn pause(&mut self, mut child: Thread) {
        if !child.is_remote() {
            child.run.leave_handlers();
            child.run.wait = Wait::Request;
            self.paused.retain(|paused| paused.agent != child.agent);
            self.paused.push(child);
        }
    }

    /// The remote agent has failed, so its caller is active again, and nothing comes back.
    pub fn recall(&mut self, scope: &mut Scope, _: Permit<Exit>) {
        self.pop(scope);
    }

    fn pop(&mut self, scope: &mut Scope) -> Option<Thread> {
        let mut parent = self.parents.pop()?;
        parent.run.wait = Wait::Request;
        Some(switch(scope, parent))
    }

    /// The conversation is over, and no thread's values are kept.
    pub fn close(&mut self, scope: &mut Scope) {
        *self = Stack::default();
        scope.thread = Thread::of(&scope.thread.agent);
    }
}

/// Makes `thread` active, clears all the turn's state of the old one, and returns the old one.
pub(super) fn switch(scope: &mut Scope, thread: Thread) -> Thread {
    let old = scope.replace_thread(thread);
    scope.out.events.push(Event::AgentChanged { from: old.agent.clone(), to: scope.thread.agent.clone() });
    scope.hops.path.push(old.agent.clone());
    scope.heard = None;
    scope.locals.clear();
    scope.touched = Default::default();
    scope.visit = Visit::default();
    old
}

/// The target has the message only if the crossing carries it. A summary may still tell a router what it is about.
pub(super) fn message_for_target(scope: &Scope, crossing: &Crossing) -> Option<Heard> {
    let carried = scope.heard.as_ref().filter(|heard| heard.number.is_some_and(|own| crossing.messages.contains(own)));
    let heard = carried.map(|heard| Heard {
        plain_answer: heard.plain_answer || heard.sensitive,
        sensitive: heard.sensitive,
        ..Heard::passed_on(heard.text.clone(), heard.number)
    });
    let needs_request =
        scope.project.agent(&crossing.to).is_router() && heard.as_ref().is_none_or(|own| own.plain_answer);
    let summary = crossing.values.get(SUMMARY_KEY).filter(|_| needs_request).and_then(|slot| slot.value.as_str());
    summary.map(|summary| Heard { is_summary: true, ..Heard::passed_on(Text::from_stored(summary), None) }).or(heard)
}

fn resume(scope: &mut Scope, mut thread: Thread, crossing: Crossing) -> Thread {
    let keys = Vec::from_iter(thread.values.keys());
    scope.note("thread_resume", json!({"preservedHistoryLength": thread.messages.len(), "preservedDataKeys": keys}));
    for (key, slot) in crossing.values {
        replace_value(scope, &mut thread, key, slot);
    }
    thread.messages.add(&crossing.messages);
    thread.requests.was_interrupted = false;
    Thread { transcript: crossing.transcript, writable_grants: crossing.writable_grants, ..thread }
}

fn differs(scope: &Scope, thread: &Thread, name: &str, value: &Value) -> bool {
    thread.values.get(name).is_some_and(|held| scope.vault.open(&held.value) != scope.vault.open(value))
}

fn conflicts_with_frozen_answer(scope: &Scope, thread: &Thread, name: &str, value: &Value) -> bool {
    let is_answer = scope.project.agent(&thread.agent).field(name).is_some();
    is_answer && thread.run.trail.access(name) != Access::Free && differs(scope, thread, name, value)
}

/// Sets a value in a thread that is not active. If the value has changed, the thread rewinds when it next runs.
fn replace_value(scope: &Scope, thread: &mut Thread, name: String, slot: Slot) {
    if differs(scope, thread, &name, &slot.value) && name != SUMMARY_KEY {
        let is_answer = scope.project.agent(&thread.agent).field(&name).is_some();
        thread.run.note_changed(&name, is_answer);
        thread.run.exemptions.revoke_decisions();
    }
    thread.values.insert(name, slot);
}

conceals!(Stack: parents, paused, dormant);

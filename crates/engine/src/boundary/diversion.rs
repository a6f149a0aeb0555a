//! A repair, such as a change of subject, moves the conversation from the active thread to an agent above it, skipping
//! any that wait between.

use serde_json::{Map, json};

use super::Stack;
use super::stack::switch;
use crate::gate::{Exit, Permit};
use crate::scope::{Heard, Scope};
use crate::thread::{HeldIntent, Queued, Thread, Wait};
use crate::{Ranges, Receipt, ReceiptHistory};

/// Such a move. It passes no values, and no message except the one that asked for it.
pub(crate) struct Diversion<'a> {
    pub to: &'a str,
    /// What the user wants of it.
    pub intent: Option<HeldIntent>,
    /// Whether the message is to go too. It never leaves an agent that asks for a secret, or one that a policy closes.
    pub with_message: bool,
    /// The threads that are left can be resumed.
    pub pauses: bool,
}

fn receipt(scope: &Scope, to: &str, intent: Option<&HeldIntent>, messages: Ranges) -> Receipt {
    let withheld = scope.thread.messages.len() - messages.len();
    Receipt {
        from: Some(scope.thread.agent.clone()),
        to: to.into(),
        history: ReceiptHistory { sent: messages.len(), withheld, ..Default::default() },
        messages,
        other: Map::from_iter([
            ("repair".to_owned(), json!(scope.hops.repair)),
            ("intent".to_owned(), json!(intent.and_then(|intent| intent.category.as_ref()))),
            ("sensitiveChild".to_owned(), scope.agent().gathers_sensitive().into()),
        ]),
        ..Receipt::default()
    }
}

impl Stack {
    /// Saves the entry agent's thread when it hands off for good, in case a repair brings the user back. Its variables,
    /// such as `verified`, are kept, with the answers that they came from. Its messages and other answers are dropped.
    pub(super) fn keep_dormant(&mut self, scope: &Scope, mut caller: Thread) {
        let agent = scope.project.agent(&caller.agent);
        if agent.name != scope.project.program.entry || !agent.routes_requests() {
            return;
        }
        let is_checked = |name: &str| {
            agent.routes.iter().filter(|route| route.on_return.is_some() || route.is_gate()).any(|route| {
                let mut tested = route.when.iter().filter(|_| route.is_gate()).flat_map(|when| &when.expr);
                route.named_keys().any(|key| key == name) || tested.any(|expr| expr.paths().contains(&name))
            })
        };
        caller.values.retain(|name, _| agent.field(name).is_none() || is_checked(name));
        let mut thread = Thread { values: caller.values, recalled: caller.recalled, ..Thread::of(&agent.name) };
        thread.requests.acted_on = caller.requests.acted_on;
        thread.requests.acted_on.retain(|name, _| thread.values.contains_key(name));
        thread.requests.left_over = caller.requests.left_over;
        thread.remembered = caller.remembered;
        thread.run.exemptions = caller.run.exemptions;
        self.dormant = Some(thread.into());
    }

    /// Makes `to` active, with its waiting thread or else its saved one. Returns the request that it was serving.
    pub fn divert(&mut self, scope: &mut Scope, _: Permit<Exit>, diversion: Diversion) -> Option<HeldIntent> {
        let Diversion { to, intent, with_message, pauses } = diversion;
        let may_cross = !scope.agent().gathers_sensitive()
            && scope.project.program.openings.reaches_router(&scope.thread.agent, to);
        let heard = scope.heard.as_ref().filter(|heard| with_message && may_cross && !heard.sensitive);
        let message = heard.and_then(|heard| Some((heard.number?, heard.text.clone())));
        let messages =
            message.as_ref().map_or_else(Ranges::default, |(number, _)| Ranges::between(*number, number + 1));
        let receipt = receipt(scope, to, intent.as_ref(), messages.clone());

        // An interrupted thread is dropped unless the user asks to go back. One that counts tries is always resumed, so
        // that leaving does not reset the count.
        scope.thread.requests.was_interrupted = !scope.is_counting();
        let (target, mut between, served) = self.unwind(scope, to);
        between.iter_mut().for_each(|thread| thread.requests.was_interrupted = true);
        let child = switch(scope, target);
        scope.record("thread_return", receipt.into());
        scope.thread.messages.add(&messages);
        let request = message.as_ref().map(|(_, text)| text.clone()).unwrap_or_default();
        scope.thread.requests.intent = intent.map(|intent| HeldIntent { request, ..intent });
        scope.heard = message.map(|(number, text)| Heard::passed_on(text, Some(number)));
        for thread in std::iter::once(child).chain(between) {
            scope.hops.returned.push(thread.agent.clone());
            if pauses {
                self.pause(thread);
            }
        }
        served
    }

    /// Takes the threads off the stack down to `to`. Each of those between keeps its request, to route it again.
    fn unwind(&mut self, scope: &Scope, to: &str) -> (Thread, Vec<Thread>, Option<HeldIntent>) {
        let mut between = Vec::new();
        while let Some(mut parent) = self.parents.pop() {
            let Wait::Child(awaiting) = std::mem::take(&mut parent.run.wait) else { continue };
            let agent = scope.project.agent(&parent.agent);
            let served = awaiting.route.filter(|_| !awaiting.is_scripted).and_then(|route| {
                Some(HeldIntent {
                    request: awaiting.request.unwrap_or_default(),
                    ..HeldIntent::for_route(agent, route)?
                })
            });
            if parent.agent == to {
                return (parent, between, served);
            }
            parent.requests.intent = served.map(|own| HeldIntent { queued: Queued::Interrupted, ..own });
            between.push(parent);
        }
        let (entry, outermost) = (scope.project.agent(to), between.last().unwrap_or(&scope.thread));
        let led_here = |name: &String| *name == outermost.agent || Some(name) == outermost.caller.as_ref();
        let route = entry.routes.iter().position(|route| led_here(&route.to.name));
        let dormant = self.dormant.take().map_or_else(|| Thread::of(to), |thread| *thread);
        (dormant, between, route.and_then(|route| HeldIntent::for_route(entry, route)))
    }

    /// Handles a new request during a route that must come first, such as an identity check. The router is told only
    /// the intent, and serves it in place of the first request once that route has returned.
    pub fn replace_request(&mut self, scope: &mut Scope, to: &str, intent: HeldIntent) {
        let Some(parent) = self.tell_intent(scope, to, &intent) else { return };
        if let Wait::Child(awaiting) = &mut parent.run.wait {
            awaiting.request = None;
        }
        parent.requests.queue.retain(|own| own.queued != Queued::Next);
        parent.requests.queue.insert(0, HeldIntent { queued: Queued::Next, ..intent });
    }

    /// Handles a request that came with an answer. The router is told only the intent, and offers it afterwards.
    pub fn add_request(&mut self, scope: &mut Scope, to: &str, intent: HeldIntent) {
        let Some(parent) = self.tell_intent(scope, to, &intent) else { return };
        parent.requests.queue.retain(|own| own.queued != Queued::Later || own.route != intent.route);
        parent.requests.queue.push(HeldIntent { queued: Queued::Later, ..intent });
    }

    /// The waiting thread of `to`, after a receipt for an intent that crosses while the active agent stays active.
    fn tell_intent(&mut self, scope: &mut Scope, to: &str, intent: &HeldIntent) -> Option<&mut Thread> {
        let parent = self.parents.iter_mut().rfind(|parent| parent.agent == to)?;
        let mut receipt = receipt(scope, to, Some(intent), Ranges::default());
        receipt.other.insert("staysActive".into(), true.into());
        scope.record("thread_return", receipt.into());
        Some(parent)
    }
}

//! A repair takes the conversation from the active thread to an agent above it, past any that wait between.

use serde_json::{Map, json};

use super::Stack;
use super::stack::switch;
use crate::gate::{Exit, Permit};
use crate::scope::{Heard, Scope};
use crate::thread::{HeldIntent, Queued, Thread, Wait};
use crate::{Ranges, Receipt, ReceiptHistory};

/// No value crosses this way, and no message but the one that asked for it.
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
            ("repair".to_owned(), json!(scope.travel.repair)),
            ("intent".to_owned(), json!(intent.and_then(|intent| intent.category.as_ref()))),
            ("sensitiveChild".to_owned(), scope.agent().gathers_sensitive().into()),
        ]),
        ..Receipt::default()
    }
}

impl Stack {
    /// Makes `to` active: the thread of it that waits, or else a new one. Gives the request of its that was being served.
    pub fn divert(&mut self, scope: &mut Scope, _: Permit<Exit>, diversion: Diversion) -> Option<HeldIntent> {
        let Diversion { to, intent, with_message, pauses } = diversion;
        let may_cross = !scope.agent().gathers_sensitive()
            && scope.project.program.openings.reaches_router(&scope.thread.agent, to);
        let heard = scope.heard.as_ref().filter(|heard| with_message && may_cross && !heard.sensitive);
        let message = heard.and_then(|heard| Some((heard.number?, heard.text.clone())));
        let messages =
            message.as_ref().map_or_else(Ranges::default, |(number, _)| Ranges::between(*number, number + 1));
        let receipt = receipt(scope, to, intent.as_ref(), messages.clone());

        let (target, between, served) = self.unwind(scope, to);
        let child = switch(scope, target);
        scope.record("thread_return", receipt.into());
        scope.thread.messages.add(&messages);
        let request = message.as_ref().map(|(_, text)| text.clone()).unwrap_or_default();
        scope.thread.requests.intent = intent.map(|intent| HeldIntent { request, ..intent });
        scope.heard = message.map(|(number, text)| Heard::passed_on(text, Some(number)));
        for thread in std::iter::once(child).chain(between) {
            scope.travel.returned.push(thread.agent.clone());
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
            parent.requests.intent = served;
            between.push(parent);
        }
        let (entry, outermost) = (scope.project.agent(to), between.last().unwrap_or(&scope.thread));
        let led_here = |name: &String| *name == outermost.agent || Some(name) == outermost.caller.as_ref();
        let route = entry.routes.iter().position(|route| led_here(&route.to.name));
        (Thread::of(to), between, route.and_then(|route| HeldIntent::for_route(entry, route)))
    }

    /// The user wants something that lies behind the gate that they are in. Its router learns only the intent, and
    /// takes that up in place of the first request, once the gate has been passed.
    pub fn replace_request(&mut self, scope: &mut Scope, to: &str, intent: HeldIntent) {
        let Some(parent) = self.parents.iter_mut().rfind(|parent| parent.agent == to) else { return };
        let mut receipt = receipt(scope, to, Some(&intent), Ranges::default());
        receipt.other.insert("staysActive".into(), true.into());
        scope.record("thread_return", receipt.into());
        if let Wait::Child(awaiting) = &mut parent.run.wait {
            awaiting.request = None;
        }
        parent.requests.queue.retain(|own| own.queued != Queued::Next);
        parent.requests.queue.insert(0, HeldIntent { queued: Queued::Next, ..intent });
    }
}

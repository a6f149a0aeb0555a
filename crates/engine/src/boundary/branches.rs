//! Into a delegate, which runs out of sight in a scope of its own, and back out of it.

use std::collections::BTreeMap;

use baton_abl::program::Mapping;
use baton_abl::value::{depth, descend};
use baton_privacy::Text;
use serde_json::{Value, json};

use super::returns::mapped;
use super::{Crossing, Return};
use crate::gate::Permit;
use crate::ledger::Delivery;
use crate::scope::{Heard, Scope, join};
use crate::thread::{Slot, Source};
use crate::{EffectId, Message, Role};

/// What the caller keeps of a branch while it runs.
pub(crate) struct Branch {
    /// The agent that was asked. It may hand on to another.
    to: String,
    /// Empty when it can change nothing outside.
    fingerprint: String,
    /// The conversation's memory as the branch was given it.
    tree: BTreeMap<String, Slot>,
}

pub(crate) fn open_branch<'a>(scope: &mut Scope<'a>, permit: Permit<Crossing>, timeout_ms: u64) -> (Branch, Scope<'a>) {
    let ledger = scope.shared.ledger.for_delegate(permit.proposal().warning.is_some());
    let (to, fingerprint) = (permit.effect().to.clone(), permit.fingerprint().to_owned());
    let mut crossing = permit.into_effect();
    scope.record("delegate_start", crossing.receipt().into());
    let request = crossing.request.take();
    let mut child = scope.branch(crossing.into_thread(), ledger, timeout_ms);
    if let Some(text) = request {
        let message = Message { role: Role::User, agent: to.clone(), text: text.clone(), ..Message::default() };
        let number = child.add_message(message);
        child.heard = Some(Heard::passed_on(text, Some(number)));
    }
    (Branch { to, fingerprint, tree: scope.shared.tree.clone() }, child)
}

impl Branch {
    /// Takes over what the child has done, which stands whether or not it finished. Gives the memory that it wrote.
    pub fn join(&self, scope: &mut Scope, child: &mut Scope, is_finished: bool) -> Vec<String> {
        scope.out.trace.append(&mut child.out.trace);
        scope.memory.writes.append(&mut child.memory.writes);
        scope.memory.recalled.append(&mut child.memory.recalled);
        scope.out.escalation = scope.out.escalation.take().or(child.out.escalation.take());

        let sent = || child.out.effects.iter().filter(|effect| effect.action.is_some()).map(|effect| effect.delivery);
        let delivery = match sent().any(|delivery| delivery != Delivery::NotSent) {
            false => None,
            true if is_finished && sent().all(|delivery| delivery != Delivery::Unknown) => Some(Delivery::Done),
            // Some of its work is done and some is not, so running it again is a repeat.
            true => Some(Delivery::Unknown),
        };
        child.out.effects.drain(..).for_each(|effect| scope.add_effect(effect));
        if let Some(delivery) =
            delivery.filter(|delivery| *delivery != Delivery::Done || !scope.thread.run.is_in_hook())
        {
            let id = EffectId { name: self.to.clone(), fingerprint: self.fingerprint.clone(), ..EffectId::default() };
            // Its inputs are not at hand here, so any of them may be transient.
            scope.shared.ledger.record(EffectId { is_transient: true, ..id }, delivery);
        }

        let written = std::mem::take(&mut child.shared.tree).into_iter();
        let written = Vec::from_iter(written.filter(|(path, slot)| self.tree.get(path) != Some(slot)));
        let paths = written.iter().map(|(path, _)| path.clone()).collect();
        scope.shared.tree.extend(written);
        paths
    }

    /// A delegate's reply and its mapped values are all that it gives. Records the receipt.
    ///
    /// `None` if it has none of the values asked of it. It has then failed, and its reply does not cross either.
    pub fn cross_back(
        &self,
        scope: &mut Scope,
        child: &Scope,
        map: &[Mapping],
        memory: Vec<String>,
    ) -> Option<(Value, Vec<(String, Slot)>)> {
        let replies = child.out.messages().filter(|message| message.role == Role::Assistant);
        let response: Text = join(replies.map(|message| message.text.clone()), "\n").unwrap_or_default();
        let data = serde_json::from_str(response.as_stored()).ok();
        let data: Value = data.filter(|data| depth(data) < baton_abl::limits::NESTING).unwrap_or_default();
        let envelope =
            json!({"response": response, "responseText": response, "responseData": data, "action": "complete"});

        // The mapping is written for the delegate itself, not for an agent that it handed on to.
        let thread = Some(&child.thread).filter(|thread| thread.agent == self.to);
        let source = if child.agent().runs_on_model() { Source::Model } else { Source::System };
        let find = |path: &str| {
            let in_envelope =
                descend(&envelope, path).or_else(|| descend(&data, path)).filter(|value| !value.is_null());
            in_envelope.map(|value| Slot::new(value.clone(), source)).or_else(|| thread?.get(path))
        };
        let mut values =
            mapped(scope, map.iter().filter_map(|mapping| Some((mapping, find(&mapping.from)?))).collect());
        if values.is_empty() && (!map.is_empty() || child.out.has_failed) {
            self.note_failure(scope, memory);
            return None;
        }
        let is_cleared = |mapping: &&Mapping| {
            thread.and_then(|thread| thread.values.get(&mapping.from)).is_some_and(|slot| slot.value.is_null())
                && !scope.project.program.writers.is_limited(&mapping.to)
        };
        values.extend(map.iter().filter(is_cleared).map(|mapping| (mapping.to.clone(), Slot::default())));
        let result = (!response.is_blank()).then(|| response.into());
        let back = Return { from: child.thread.agent.clone(), values, result, memory, ..Return::default() };
        scope.record("thread_return", back.receipt(&scope.thread.agent).into());
        Some((envelope, back.values))
    }

    /// The receipt of a delegate that did not finish, if it still left something in shared memory.
    pub fn note_failure(&self, scope: &mut Scope, memory: Vec<String>) {
        if !memory.is_empty() {
            let back = Return { from: self.to.clone(), memory, ..Return::default() };
            scope.record("thread_return", back.receipt(&scope.thread.agent).into());
        }
    }
}

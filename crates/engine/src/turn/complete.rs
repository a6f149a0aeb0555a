//! An agent finishes, or drops its request: it returns to its parent, or the conversation ends.

use serde_json::{Map, json};

use super::returns::Ending;
use super::{Move, Turn};
use crate::gate::{self, Exit, Permit};
use crate::guardrails::say_guarded;
use crate::prompt::model_words_replies;
use crate::scope::{Result, Stock};
use crate::thread::{Arrival, Run, Wait};
use crate::{Event, Role, Status};

impl Turn<'_> {
    /// The first `COMPLETE` item that holds.
    pub(super) fn completion_due(&mut self, source: &str) -> Option<usize> {
        let items = &self.scope.agent().completions;
        let due = items.iter().position(|item| self.scope.holds(&item.when.expr))?;
        self.scope
            .note("completion_check", json!({"condition": items[due].when.source, "result": true, "source": source}));
        Some(due)
    }

    pub(super) async fn complete(&mut self, permit: Permit<Exit>, index: Option<usize>) -> Result<Move> {
        let item = index.and_then(|index| self.scope.agent().completions.get(index));
        let is_stalled = index.is_some() && self.scope.thread.completed_by == index;
        if let Some(item) = item.filter(|_| !is_stalled) {
            item.set.iter().for_each(|set| self.scope.assign(set));
            if let Some(name) = &item.store {
                let shown = self.scope.thread.values.iter().filter(|(key, slot)| !slot.hidden && !key.starts_with('_'));
                let values: Map<_, _> = shown.map(|(key, slot)| (key.clone(), slot.value.clone())).collect();
                self.scope.note("completion_stored", json!({"name": name, "values": values}));
            }
            if let Some(reply) = &item.respond {
                let mut message = self.scope.compose(reply);
                if model_words_replies(&self.scope) {
                    message = Box::pin(self.reword(message)).await?;
                }
                say_guarded(&mut self.scope, message).await?;
            }
        }
        let details = if is_stalled { json!({"code": "NON_TERMINAL_COMPLETION_NO_PROGRESS"}) } else { json!({}) };
        self.scope.decision("complete", details);
        if self.scope.out.escalation.is_some() {
            return Ok(Move::Resume);
        }
        if self.scope.thread.returns {
            return Box::pin(self.return_to_parent(permit, Ending::Finished)).await;
        }
        if item.is_some_and(|item| !item.terminal) && !is_stalled {
            return Ok(self.begin_again(index));
        }
        let last_message = self.scope.out.events.last().and_then(Event::message);
        let has_last_word = last_message.is_some_and(|message| message.role == Role::Assistant);
        if item.is_some_and(|item| item.respond.is_none() || is_stalled) && !self.scope.is_delegate() && !has_last_word
        {
            self.scope.say_stock(Stock::Complete);
        }
        self.end_conversation().await
    }

    /// The request ends with its work undone. An agent that takes one request after another waits for the next.
    pub(super) async fn drop_request(&mut self) -> Result<Move> {
        self.scope.decision("request_dropped", json!({}));
        self.scope.shared.ledger.note_setback();
        let agent = self.scope.agent();
        if self.scope.thread.returns {
            self.return_to_parent(gate::withdrawal(), Ending::Dropped).await
        } else if self.scope.is_delegate() {
            self.scope.out.has_failed = true;
            Ok(Move::Wait(Wait::held()))
        } else if agent.flow.is_none() || agent.completions.iter().any(|item| !item.terminal) {
            self.forget_request();
            Ok(Move::Wait(Wait::Request))
        } else {
            self.end_conversation().await
        }
    }

    /// Clears the request, but keeps the count of guesses at a secret and any refusal by a person.
    pub(super) fn forget_request(&mut self) {
        let exemptions = self.scope.thread.run.exemptions.clone();
        self.scope.keep_guesses(false);
        self.begin_again(None);
        self.scope.restore_guesses();
        self.scope.thread.run.exemptions = exemptions;
        self.scope.thread.run.exemptions.keep_only_refusals();
        self.scope.thread.requests.at_gate = None;
        self.scope.thread.requests.failed = None;
        self.scope.thread.requests.queue.clear();
    }

    /// Clears this request's answers, so that the next message starts a new one.
    fn begin_again(&mut self, completed_by: Option<usize>) -> Move {
        let (agent, scope) = (self.scope.agent(), &mut self.scope);
        let own =
            scope.thread.values.iter().filter(|(name, slot)| scope.is_answer(name) && slot.arrival == Arrival::Own);
        // Answers that went to an identity check or a like route, such as the customer's number, are kept for later
        // requests.
        let is_checked = |name: &str| {
            let mut gates = agent.routes.iter().filter(|route| route.is_gate() && route.returns && agent.is_router());
            gates.any(|gate| gate.named_keys().any(|key| key == name))
        };
        for name in Vec::from_iter(own.map(|(name, _)| name.clone()).filter(|name| !is_checked(name))) {
            scope.withdraw(&name);
            scope.forget_findings_about(&name);
        }
        let thread = &mut scope.thread;
        let mut trail = std::mem::take(&mut thread.run.trail);
        trail.start_over();
        thread.run = Run { trail, ..Run::default() };
        thread.counts = Default::default();
        thread.requests.intent = None;
        thread.requests.delegated.clear();
        let repeats = completed_by.is_some_and(|index| scope.holds(&agent.completions[index].when.expr));
        scope.thread.completed_by = completed_by.filter(|_| repeats);
        Move::Wait(Wait::Request)
    }

    pub(super) async fn end_conversation(&mut self) -> Result<Move> {
        if !self.scope.has_spoken() && !self.scope.is_delegate() {
            self.scope.say_stock(Stock::Complete);
        }
        self.scope.recall_on("session:end");
        self.leave(true, &[]).await?;
        self.status = Status::Completed;
        if !self.scope.is_delegate() {
            self.wipe();
        }
        Ok(Move::Wait(Wait::Request))
    }

    /// Ends the conversation. No agent runs again, so no thread's values are kept, and no transient one anywhere.
    pub(super) fn wipe(&mut self) {
        self.scope.erase_transient(|_| true);
        self.status = Status::Completed;
        self.stack.close(&mut self.scope);
        self.scope.shared.tree.clear();
        self.scope.shared.ledger = Default::default();
    }
}

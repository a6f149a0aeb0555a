//! An agent finishes: it returns to its parent, or the conversation ends.

use serde_json::{Map, json};

use crate::reply::Stock;
use crate::turn::{Move, Step, Turn};
use crate::{Message, Status};

impl Turn<'_> {
    /// The first `COMPLETE` item that holds.
    pub fn completion_due(&mut self, source: &str) -> Option<usize> {
        let items = &self.agent().completions;
        let due = items.iter().position(|item| self.holds(&item.when.expr))?;
        self.note("completion_check", json!({"condition": items[due].when.source, "result": true, "source": source}));
        Some(due)
    }

    pub async fn complete(&mut self, index: Option<usize>) -> Step {
        let item = index.and_then(|index| self.agent().completions.get(index));
        let stalled = index.is_some() && self.state.thread.completed_by == index;
        if let Some(item) = item.filter(|_| !stalled) {
            item.set.iter().for_each(|set| self.assign(set));
            if let Some(name) = &item.store {
                let shown = self.state.thread.values.iter().filter(|(key, slot)| !slot.hidden && !key.starts_with('_'));
                let values: Map<_, _> = shown.map(|(key, slot)| (key.clone(), slot.value.clone())).collect();
                self.note("completion_stored", json!({"name": name, "values": values}));
            }
            if let Some(reply) = &item.respond {
                let for_models = item.model_context.as_ref().map(|context| self.render_or_empty(context));
                let mut message = Message { for_models, ..self.compose(reply) };
                if self.model_words_replies() {
                    message = self.reword(message).await?;
                }
                self.say_guarded(message).await?;
            }
        }
        self.decision(
            "complete",
            if stalled { json!({"code": "NON_TERMINAL_COMPLETION_NO_PROGRESS"}) } else { json!({}) },
        );
        if self.diverted.is_some() {
            return Ok(Move::Wait);
        }
        if self.state.thread.returns {
            return self.return_to_parent(true).await;
        }
        if item.is_some_and(|item| !item.terminal) && !stalled {
            self.begin_again(index);
            return Ok(Move::Wait);
        }
        if item.is_some_and(|item| item.respond.is_none() || stalled)
            && !self.is_delegate()
            && !self.last_message_is_own()
        {
            self.say_stock(Stock::Complete);
        }
        self.end_conversation().await
    }

    fn last_message_is_own(&self) -> bool {
        self.events.last().and_then(crate::Event::message).is_some_and(|message| message.role == crate::Role::Assistant)
    }

    /// `TERMINAL: false`: the next message is a new request, so what was gathered for this one goes.
    fn begin_again(&mut self, completed_by: Option<usize>) {
        for answer in Vec::from_iter(self.state.thread.built_on.keys().cloned()) {
            self.withdraw_answer(&answer);
        }
        let (agent, thread) = (self.agent(), &mut self.state.thread);
        let arguments = std::mem::take(&mut thread.arguments);
        let was_asked = |name: &str| agent.field(name).is_some() || arguments.iter().any(|asked| asked.name == name);
        thread.values.retain(|name, slot| !was_asked(name) || slot.arrival != crate::state::Arrival::Own);
        (thread.asked, thread.counts, thread.intent, thread.step, thread.at) = Default::default();
        (thread.waiver, thread.is_unsure) = Default::default();
        thread.forget_forms();
        let repeats = completed_by.is_some_and(|index| self.holds(&agent.completions[index].when.expr));
        self.state.thread.completed_by = completed_by.filter(|_| repeats);
    }

    pub async fn end_conversation(&mut self) -> Step {
        if !self.has_spoken() && !self.is_delegate() {
            self.say_stock(Stock::Complete);
        }
        self.recall_on("session:end");
        self.leave(true, None).await?;
        self.state.status = Status::Completed;
        if !self.is_delegate() {
            self.wipe();
        }
        Ok(Move::Wait)
    }
}

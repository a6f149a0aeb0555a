//! What comes back from a child or a remote agent.

use baton_abl::program::{Mapping, OnReturn, ResumeWith};
use baton_abl::value::is_blank;
use baton_privacy::is_sensitive;
use serde_json::{Map, Value, json};

use crate::scope::{Heard, Result, Scope};
use crate::thread::{Arrival, Awaiting, Slot, Source};
use crate::{Ranges, Receipt, ReceiptHistory, Role};

/// Only what the parent maps comes back. With no mapping, no value does.
#[derive(Default)]
pub(crate) struct Return {
    pub(super) from: String,
    /// By the parent's name for each.
    pub(super) values: Vec<(String, Slot)>,
    pub(super) messages: Ranges,
    /// What the parent is to take as the user's request.
    pub(super) replayed: Option<Heard>,
    /// A remote agent's values, or a delegate's reply.
    pub(super) result: Option<Value>,
    /// The shared memory that the child could write, or that a delegate wrote.
    pub(super) memory: Vec<String>,
    pub(super) withheld_messages: usize,
    pub(super) is_sensitive: bool,
}

impl Return {
    pub(super) fn receipt(&self, to: &str) -> Receipt {
        let shown = |slot: &Slot| if slot.hidden { json!("[hidden]") } else { slot.value.clone() };
        let mut other = Map::from_iter([("sensitiveChild".to_owned(), self.is_sensitive.into())]);
        other.extend(self.result.clone().map(|result| ("result".to_owned(), result)));
        Receipt {
            from: Some(self.from.clone()),
            to: to.into(),
            context: self.values.iter().map(|(name, slot)| (name.clone(), shown(slot))).collect(),
            history: ReceiptHistory {
                sent: self.messages.len(),
                withheld: self.withheld_messages,
                ..Default::default()
            },
            messages: self.messages.clone(),
            memory: self.memory.clone(),
            other,
            ..Receipt::default()
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.values.iter().map(|(_, slot)| &slot.value)
    }

    pub fn withhold_result(&mut self) {
        self.result = None;
    }

    /// A sensitive child's messages are never replayed to its parent.
    pub fn is_from_sensitive_child(&self) -> bool {
        self.is_sensitive
    }

    /// Chooses the message that the parent reads next, and returns which it was. If it is one of the child's, the
    /// receipt counts it as passed.
    pub async fn replay(
        &mut self,
        scope: &Scope<'_>,
        awaiting: &Awaiting,
        on_return: &OnReturn,
        is_finished: bool,
    ) -> Result<ResumeWith> {
        let source = match on_return.resume_with {
            None if is_finished => ResumeWith::OriginalHandoffUtterance,
            None => ResumeWith::ForwardedReturnMessage,
            Some(source) => source,
        };
        let latest = match source {
            _ if self.is_sensitive => None,
            ResumeWith::OriginalHandoffUtterance => None,
            ResumeWith::ForwardedReturnMessage if is_finished => None,
            _ => latest_user_message(scope, awaiting, on_return.resume_with.is_some()).await?,
        };
        let Some(number) = latest.as_ref().and_then(|heard| heard.number) else {
            self.replayed = awaiting.request.clone().map(|request| Heard::passed_on(request, None));
            return Ok(ResumeWith::OriginalHandoffUtterance);
        };
        if !self.messages.contains(number) {
            self.messages.insert(number);
            self.withheld_messages -= usize::from(number >= awaiting.since);
        }
        self.replayed = latest;
        Ok(source)
    }
}

/// The user's last words to the child, unless they hold a sensitive value.
async fn latest_user_message(scope: &Scope<'_>, awaiting: &Awaiting, looks_back: bool) -> Result<Option<Heard>> {
    let current = scope.heard.as_ref().filter(|heard| heard.number.is_some());
    let latest = match current.map(|heard| Heard::passed_on(heard.text.clone(), heard.number)) {
        None if looks_back => {
            let own = scope.thread.messages.within(awaiting.since, u32::MAX).newest(10);
            let last = scope.load_messages(&own).await?.into_iter().rfind(|(_, message)| message.role == Role::User);
            last.map(|(number, message)| Heard::passed_on(message.text, Some(number)))
        }
        current => current,
    };
    Ok(latest.filter(|heard| !is_sensitive(&heard.text.clone().into())))
}

pub(super) fn mapped(scope: &mut Scope, found: Vec<(&Mapping, Slot)>) -> Vec<(String, Slot)> {
    let mut values = Vec::new();
    for (Mapping { to, .. }, slot) in found.into_iter().filter(|(_, slot)| !is_blank(&slot.value)) {
        if scope.project.program.writers.is_limited(to) && matches!(slot.source, Source::Model | Source::User) {
            scope.note("memory_error", json!({"path": to, "reason": "RETURN_MODEL_WRITER_UNTRUSTED_SOURCE"}));
        } else {
            values.push((to.clone(), Slot { arrival: Arrival::Named, ..slot }));
        }
    }
    values
}

/// From the active thread, a child, to its waiting parent.
pub(crate) fn cross_back(scope: &mut Scope, awaiting: &Awaiting, map: &[Mapping]) -> Return {
    let found = map.iter().filter_map(|mapping| Some((mapping, scope.lookup(&mapping.from)?))).collect();
    let values = mapped(scope, found);
    let (thread, is_sensitive) = (&scope.thread, scope.agent().gathers_sensitive());
    let own = thread.messages.within(awaiting.since, u32::MAX);
    // An agent further down the line may hold a sensitive child's messages, so only the direct child's come back.
    let messages =
        if awaiting.sent_messages && thread.returns && !is_sensitive { own.clone() } else { Ranges::default() };
    Return {
        from: thread.agent.clone(),
        values,
        withheld_messages: own.len() - messages.len(),
        messages,
        replayed: None,
        result: thread.is_remote().then(|| thread.exported().1),
        memory: thread.writable_grants.clone(),
        is_sensitive,
    }
}

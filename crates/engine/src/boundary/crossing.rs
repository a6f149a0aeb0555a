//! All that is passed to another agent or a person. The target's thread and the receipt are both made from it, so they
//! cannot disagree.

use baton_abl::program::{History, SUMMARY_KEY};
use baton_abl::value::{below, is_blank, root};
use baton_privacy::Text;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::gate::{Passage, PassageKind};
use crate::thread::{Arrival, Slot, Thread};
use crate::{Carried, Ranges, Receipt, ReceiptHistory, Withheld};

#[derive(Debug, Default)]
pub(crate) struct Crossing {
    pub(super) kind: PassageKind,
    pub(super) from: Option<String>,
    pub(super) to: String,
    pub(super) values: IndexMap<String, Slot>,
    pub(super) messages: Ranges,
    /// In a fan-out, the branch's own clause of the user's message. It is not a stored message, so it has no number.
    pub(super) request: Option<Text>,
    pub(super) transcript: Option<Ranges>,
    pub(super) writable_grants: Vec<String>,
    /// The history mode as written and as resolved, and how many messages stayed behind.
    pub(super) history: (History, History, usize),
    pub(super) withheld: Vec<(String, &'static str)>,
    pub(super) carried: Vec<Carried>,
    pub(super) blank_variables: Vec<String>,
    pub(super) model_supplied: Vec<String>,
    pub(super) from_message: Vec<String>,
    /// The target is a paused child, which keeps its own thread.
    pub(super) resumes: bool,
}

impl Passage for Crossing {
    fn to(&self) -> &str {
        &self.to
    }

    fn context(&self) -> Map<String, Value> {
        let named = self.keys(Arrival::Named).map(|(key, slot)| (key.clone(), slot.value.clone()));
        self.from.iter().map(|from| ("handoff_from".to_owned(), from.as_str().into())).chain(named).collect()
    }

    fn sources(&self) -> Vec<String> {
        let named = self.keys(Arrival::Named).map(|(key, _)| key);
        let computed = self.carried.iter().filter(|carried| carried.within != SUMMARY_KEY);
        named.chain(computed.map(|carried| &carried.key)).map(|path| root(path).to_owned()).collect()
    }

    fn messages(&self) -> &Ranges {
        &self.messages
    }

    fn kind(&self) -> PassageKind {
        self.kind
    }
}

impl Crossing {
    pub(super) fn name(&mut self, key: &str, slot: Slot) {
        if !is_blank(&slot.value) {
            self.values.insert(key.into(), Slot { arrival: Arrival::Named, hidden: false, ..slot });
        }
    }

    pub(super) fn withhold(&mut self, key: &str, reason: &'static str) {
        self.values.shift_remove(key);
        self.carried.retain(|carried| carried.within != key);
        self.withheld.push((key.into(), reason));
    }

    /// The sender's values at the paths `keys` cross inside something else, as `amount` does in the queue `over_{{amount}}`.
    pub(super) fn carry(&mut self, keys: impl IntoIterator<Item = String>, within: &str) {
        for key in keys {
            let carried = Carried { key, within: within.into() };
            if !self.carried.contains(&carried) {
                self.carried.push(carried);
            }
        }
    }

    fn keys(&self, arrival: Arrival) -> impl Iterator<Item = (&String, &Slot)> {
        self.values.iter().filter(move |(_, slot)| slot.arrival == arrival)
    }

    /// Whether any of the variable crosses: all of it, a part such as `order.total`, or inside another value.
    fn gives_any_of(&self, key: &str) -> bool {
        let is_part = |path: &String| below(path, key).is_some();
        self.values.keys().any(is_part)
            || self.carried.iter().any(|carried| is_part(&carried.key) || below(key, &carried.key).is_some())
    }

    pub fn values(&self) -> Vec<Value> {
        self.values.values().map(|slot| slot.value.clone()).collect()
    }

    pub fn messages(&self) -> &Ranges {
        &self.messages
    }

    pub fn has_messages(&self) -> bool {
        !self.messages.is_empty()
    }

    pub fn filled_from_message(&self) -> &[String] {
        &self.from_message
    }

    pub fn receipt(&self) -> Receipt {
        let (mode, resolved, withheld) = self.history;
        let history = ReceiptHistory {
            mode: Some(mode.to_string()),
            resolved: Some(resolved.to_string()),
            sent: self.messages.len() + usize::from(self.request.is_some()),
            withheld,
        };
        let withheld = self.withheld.iter().filter(|(key, _)| !self.gives_any_of(key));
        let is_named = |key: &String| self.values.get(key).is_some_and(|slot| slot.arrival == Arrival::Named);
        let mut other = Map::new();
        if !self.model_supplied.is_empty() {
            other.insert("modelSupplied".into(), self.model_supplied.clone().into());
        }
        other.extend(self.request.clone().map(|request| ("request".to_owned(), request.into())));
        Receipt {
            from: self.from.clone(),
            to: self.to.clone(),
            context: self.context(),
            history,
            working_data: self.keys(Arrival::Unnamed).map(|(key, _)| key.clone()).collect(),
            withheld: withheld.map(|(key, reason)| Withheld { key: key.clone(), reason: (*reason).into() }).collect(),
            blank_variables: self.blank_variables.clone(),
            messages: self.messages.clone(),
            carried: self.carried.iter().filter(|carried| !is_named(&carried.key)).cloned().collect(),
            other,
            ..Receipt::default()
        }
    }

    pub(super) fn into_thread(self) -> Thread {
        let Crossing { from: caller, to: agent, values, messages, transcript, writable_grants, .. } = self;
        Thread { agent, caller, values, messages, transcript, writable_grants, ..Thread::default() }
    }

    /// Of the messages, only those in `kept` cross.
    pub(super) fn narrow_history(&mut self, kept: Ranges) {
        self.history.2 += self.messages.len() - kept.len();
        self.messages = kept;
    }

    pub(super) fn keep_history_back(&mut self, except: Option<u32>) {
        let kept = except.map(|number| self.messages.within(number, number + 1)).unwrap_or_default();
        self.history.1 = if kept.is_empty() { History::None } else { History::Last(1) };
        self.narrow_history(kept);
    }
}

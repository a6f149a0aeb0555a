//! The side effects of a conversation, so that none is repeated by accident.

use serde::{Deserialize, Serialize};

use crate::EffectId;
use crate::sparse::is_default;

/// The most effects remembered. Done ones are forgotten first.
const CAPACITY: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Delivery {
    Done,
    /// It never left, or the other side turned it down.
    NotSent,
    Unknown,
}

/// What has happened since an effect. It decides whether the same call again is a new order or an accidental repeat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Since {
    #[default]
    Nothing,
    /// The customer has asked for something, perhaps for the same again.
    NewRequest,
    /// Something has failed, so a flow that comes back to the call is retrying.
    Setback,
    /// The customer has agreed to repeat the delegate that made it.
    RepeatApproved,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: EffectId,
    delivery: Delivery,
    #[serde(default, skip_serializing_if = "is_default")]
    since: Since,
}

/// Why an effect needs a warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Repeat {
    OfDone,
    /// The same call, or the last one to the same tool, may have happened.
    OfUnknown,
}

/// Who wants an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Caller {
    Script,
    /// A model may call again for no reason, so a new request does not excuse it.
    Model,
    /// A hook is written to run every time.
    Hook,
}

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger(Vec<Entry>);

impl Ledger {
    fn identical(&self, name: &str, fingerprint: &str) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.id.name == name && entry.id.fingerprint == fingerprint)
    }

    pub fn repeat(&self, name: &str, fingerprint: &str, caller: Caller) -> Option<Repeat> {
        match self.identical(name, fingerprint).map(|entry| (entry.delivery, entry.since)) {
            Some((_, Since::RepeatApproved)) => None,
            _ if caller == Caller::Hook => None,
            Some((Delivery::Unknown, _)) => Some(Repeat::OfUnknown),
            _ if self.is_in_doubt(name) => Some(Repeat::OfUnknown),
            Some((_, Since::NewRequest)) if caller == Caller::Script => None,
            Some(_) => Some(Repeat::OfDone),
            None => None,
        }
    }

    /// Whether the last call to `name` has an unknown outcome.
    pub fn is_in_doubt(&self, name: &str) -> bool {
        let last = self.0.iter().rfind(|entry| entry.id.name == name);
        last.is_some_and(|entry| entry.delivery == Delivery::Unknown && entry.since != Since::RepeatApproved)
    }

    /// The idempotency key of an identical call that may have happened, which lets the tool drop the second.
    pub fn key_to_reuse(&self, name: &str, fingerprint: &str) -> Option<&str> {
        let entry = self.identical(name, fingerprint).filter(|entry| entry.delivery == Delivery::Unknown)?;
        Some(entry.id.key.as_str()).filter(|key| !key.is_empty())
    }

    /// Whether anything has failed since an effect, so that a further one may need a warning.
    pub fn has_failure_since_effect(&self) -> bool {
        self.0.iter().any(|entry| entry.since == Since::Setback)
    }

    pub fn record(&mut self, id: EffectId, delivery: Delivery) {
        // A call that was not sent says nothing of an earlier one, which stays as it is.
        if delivery != Delivery::NotSent {
            self.0.retain(|entry| (&entry.id.name, &entry.id.fingerprint) != (&id.name, &id.fingerprint));
            if self.0.len() >= CAPACITY {
                self.0.remove(self.0.iter().position(|entry| entry.delivery == Delivery::Done).unwrap_or(0));
            }
            self.0.push(Entry { id, delivery, since: Since::Nothing });
        }
        if delivery != Delivery::Done {
            self.note_setback();
        }
    }

    pub fn note_setback(&mut self) {
        for entry in self.0.iter_mut().filter(|entry| entry.since != Since::RepeatApproved) {
            entry.since = Since::Setback;
        }
    }

    pub fn note_new_request(&mut self) {
        for entry in self.0.iter_mut().filter(|entry| entry.since == Since::Nothing) {
            entry.since = Since::NewRequest;
        }
    }

    /// The copy for a delegate, which cannot ask the customer. Its caller has already asked about any repeat.
    pub fn for_delegate(&self, is_repeat_approved: bool) -> Ledger {
        let mut entries = self.0.clone();
        entries.retain(|entry| entry.since != Since::NewRequest);
        for entry in entries.iter_mut().filter(|_| is_repeat_approved) {
            entry.since = Since::RepeatApproved;
        }
        Ledger(entries)
    }

    /// A fingerprint could be used to test guesses at an erased value, so it is erased too.
    pub fn erase_transient(&mut self) {
        for entry in self.0.iter_mut().filter(|entry| entry.id.is_transient) {
            entry.id.fingerprint.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Delivery::*;
    use super::*;

    fn pay(amount: &str, key: &str) -> EffectId {
        EffectId { name: "pay".into(), fingerprint: amount.into(), key: key.into(), is_transient: false }
    }

    fn after(delivery: Delivery) -> Ledger {
        let mut ledger = Ledger::default();
        ledger.record(pay("40", "first"), delivery);
        ledger
    }

    #[test]
    fn a_repeat_depends_on_the_outcome_and_the_arguments() {
        for (delivery, amount, repeat, key) in [
            (Done, "40", Some(Repeat::OfDone), None),
            (Done, "50", None, None),
            (NotSent, "40", None, None),
            (Unknown, "40", Some(Repeat::OfUnknown), Some("first")),
            (Unknown, "50", Some(Repeat::OfUnknown), None),
        ] {
            let ledger = after(delivery);
            assert_eq!(ledger.repeat("pay", amount, Caller::Script), repeat, "{delivery:?}, then {amount}");
            assert_eq!(ledger.key_to_reuse("pay", amount), key, "{delivery:?}, then {amount}");
        }
    }

    #[test]
    fn a_new_request_may_be_for_the_same_again_unless_something_failed() {
        let mut ledger = after(Done);
        ledger.note_new_request();
        assert_eq!(ledger.repeat("pay", "40", Caller::Script), None);
        assert_eq!(ledger.repeat("pay", "40", Caller::Model), Some(Repeat::OfDone));
        ledger.note_setback();
        ledger.note_new_request();
        assert_eq!(ledger.repeat("pay", "40", Caller::Script), Some(Repeat::OfDone));
    }

    #[test]
    fn an_unknown_call_stays_unknown_until_a_repeat_is_done() {
        let mut ledger = after(Unknown);
        ledger.record(pay("40", "first"), NotSent);
        ledger.record(pay("50", "second"), Done);
        (0..2 * CAPACITY).for_each(|n| ledger.record(pay(&format!("{n}.5"), "other"), Done));
        assert_eq!(ledger.key_to_reuse("pay", "40"), Some("first"));
        ledger.record(pay("40", "first"), Done);
        assert_eq!(ledger.key_to_reuse("pay", "40"), None);
    }

    #[test]
    fn a_delegate_repeats_a_call_once_and_only_when_that_was_approved() {
        assert_eq!(after(Unknown).for_delegate(false).repeat("pay", "40", Caller::Script), Some(Repeat::OfUnknown));
        let mut approved = after(Unknown).for_delegate(true);
        assert_eq!(approved.repeat("pay", "40", Caller::Script), None);
        assert_eq!(approved.key_to_reuse("pay", "40"), Some("first"));
        approved.record(pay("40", "first"), Unknown);
        assert_eq!(approved.repeat("pay", "40", Caller::Script), Some(Repeat::OfUnknown));
    }
}

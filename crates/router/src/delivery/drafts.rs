//! The reply so far of each turn that streams on this replica, for a client that joins in the middle of it.

use std::collections::HashMap;
use std::sync::Arc;

use baton_privacy::DataKey;
use parking_lot::Mutex;

use crate::{Address, Delta};

#[derive(Default)]
pub(crate) struct Drafts(Mutex<HashMap<Address, (Arc<DataKey>, Delta)>>);

impl Drafts {
    /// Gives the delta back with its `offset`.
    pub fn append(&self, address: Address, key: &Arc<DataKey>, delta: Delta) -> Delta {
        let mut drafts = self.0.lock();
        let draft = drafts.get_mut(&address).map(|(_, draft)| draft);
        if let Some(draft) = draft.filter(|draft| draft.reply() == delta.reply()) {
            let offset = draft.text.len();
            draft.extend(&delta);
            return Delta { offset, ..delta };
        }
        drafts.insert(address, (key.clone(), delta.clone()));
        delta
    }

    /// All of the text, as one delta.
    pub fn get(&self, address: Address) -> Option<(Arc<DataKey>, Delta)> {
        self.0.lock().get(&address).cloned()
    }

    /// The conversation's draft goes when the guard is dropped, however its turn ends.
    pub fn keep(&self, address: Address) -> DraftGuard<'_> {
        DraftGuard(self, address)
    }
}

pub(crate) struct DraftGuard<'a>(&'a Drafts, Address);

impl Drop for DraftGuard<'_> {
    fn drop(&mut self) {
        let DraftGuard(drafts, address) = self;
        drafts.0.lock().remove(address);
    }
}

/// How much of a streamed reply one client has had. A draft that another client asks for reaches this one too.
#[derive(Default)]
pub(crate) struct Progress {
    reply: (i32, u32),
    bytes: usize,
}

impl Progress {
    fn bytes_of(&self, delta: &Delta) -> usize {
        if self.reply == delta.reply() { self.bytes } else { 0 }
    }

    /// Whether text has been missed before this delta.
    pub fn has_gap_before(&self, delta: &Delta) -> bool {
        delta.reply() >= self.reply && delta.offset > self.bytes_of(delta)
    }

    /// The part of the delta that is new to the client.
    pub fn advance(&mut self, delta: Arc<Delta>) -> Option<Arc<Delta>> {
        let known = self.bytes_of(&delta).saturating_sub(delta.offset);
        let new = delta.text.get(known..).filter(|new| !new.is_empty() && delta.reply() >= self.reply)?;
        self.reply = delta.reply();
        self.bytes = delta.end();
        if known == 0 {
            return Some(delta);
        }
        Some(delta.part(known..known + new.len()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_gets_each_piece_once_and_notices_a_gap() {
        let mut progress = Progress::default();
        for (attempt, offset, text, has_gap, new) in [
            (0, 0, "We ", false, Some("We ")),
            (0, 0, "We öpen ", false, Some("öpen ")),
            (0, 3, "öpen ", false, None),
            (0, 12, "nine", true, Some("nine")),
            (1, 0, "At ", false, Some("At ")),
            (0, 0, "We öpen at nine.", false, None),
        ] {
            let delta = Delta { turn: 1, attempt, agent: String::new(), offset, text: text.into(), values: Vec::new() };
            assert_eq!(progress.has_gap_before(&delta), has_gap, "{text}");
            assert_eq!(progress.advance(delta.into()).as_ref().map(|delta| &*delta.text), new, "{text}");
        }
    }
}

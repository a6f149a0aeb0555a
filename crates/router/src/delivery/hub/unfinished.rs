//! The stored turns that this replica accepted. Each counts against its tenant's limit until some replica commits it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use parking_lot::Mutex;

use crate::{Address, Permit};

#[derive(Default)]
pub(crate) struct UnfinishedTurns(Mutex<HashMap<Address, Vec<(i32, Permit)>>>);

impl UnfinishedTurns {
    pub fn hold(&self, address: Address, turn: i32, permit: Permit) {
        self.0.lock().entry(address).or_default().push((turn, permit));
    }

    /// Gives back the permits of the conversation's first `done` turns.
    pub fn release(&self, address: Address, done: i32) {
        if let Entry::Occupied(mut held) = self.0.lock().entry(address) {
            held.get_mut().retain(|(turn, _)| *turn >= done);
            if held.get().is_empty() {
                held.remove();
            }
        }
    }

    pub fn clear(&self) {
        // The permits are dropped after the lock is released.
        let permits = std::mem::take(&mut *self.0.lock());
        drop(permits);
    }

    pub fn addresses(&self) -> Vec<Address> {
        self.0.lock().keys().copied().collect()
    }
}

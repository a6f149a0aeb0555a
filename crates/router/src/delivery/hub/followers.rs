//! Who is following which conversation on this replica.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::{Address, Delta, TurnView};

/// A follower that falls this far behind skips deltas, and reads turns from the database.
const BACKLOG: usize = 64;

#[derive(Clone)]
pub(crate) enum Signal {
    Turn(TurnView),
    /// This many turns are committed.
    Done(i32),
    /// The conversation has been erased.
    Gone,
    Delta(Arc<Delta>),
    SealedDelta(Arc<[u8]>),
}

#[derive(Default)]
pub(crate) struct Followers(Mutex<HashMap<Address, broadcast::Sender<Signal>>>);

impl Followers {
    pub fn subscribe(&self, address: Address) -> broadcast::Receiver<Signal> {
        self.0.lock().entry(address).or_insert_with(|| broadcast::Sender::new(BACKLOG)).subscribe()
    }

    /// Called while the leaving follower still holds its receiver.
    pub fn unsubscribe(&self, address: Address) {
        let mut senders = self.0.lock();
        if senders.get(&address).is_some_and(|sender| sender.receiver_count() <= 1) {
            senders.remove(&address);
        }
    }

    /// The conversations that have a follower.
    pub fn addresses(&self) -> Vec<Address> {
        let mut senders = self.0.lock();
        senders.retain(|_, sender| sender.receiver_count() > 0);
        senders.keys().copied().collect()
    }

    /// `signal` is not called when no one follows the conversation.
    pub fn publish(&self, address: Address, signal: impl FnOnce() -> Signal) {
        if let Some(sender) = self.0.lock().get(&address) {
            _ = sender.send(signal());
        }
    }
}

//! Passes news of conversations around: to followers on this replica, and as hints to the other replicas.

mod followers;
mod hints;
mod unfinished;
mod wakeups;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use baton_privacy::DataKey;
use parking_lot::Mutex;

use self::followers::Followers;
pub(crate) use self::followers::Signal;
pub(crate) use self::hints::DELTA;
use self::hints::{Hint, MOST_HINTS, Outbox};
use self::unfinished::UnfinishedTurns;
pub(crate) use self::wakeups::Wakeups;
use crate::delivery::activity::Watchers;
use crate::delivery::drafts::Drafts;
use crate::{Address, Delta};

#[derive(Default)]
pub(crate) struct Hub {
    /// The first line of this replica's payloads, so that it can skip its own.
    name: String,
    outbox: Mutex<Outbox>,
    /// Conversations in which another replica has stored a turn that it will not run.
    hinted_work: Mutex<Vec<Address>>,
    has_committed: AtomicBool,
    pub followers: Followers,
    pub unfinished: UnfinishedTurns,
    pub drafts: Drafts,
    pub watchers: Watchers,
    pub wake: Wakeups,
}

impl Hub {
    pub fn new(replica: i64) -> Hub {
        Hub { name: format!("{replica:x}"), ..Hub::default() }
    }

    /// After a failover or a restore. A lost turn would never finish, so its permit is given back now.
    pub fn reset(&self) {
        self.unfinished.clear();
        self.poll_now();
        self.wake.inbox.notify_one();
    }

    /// Something was cancelled, revoked or erased: every replica polls now, and not when its next poll is due.
    pub fn alert(&self) {
        self.poll_now();
        self.queue(Outbox::add_alert);
    }

    fn poll_now(&self) {
        self.wake.leases.notify_one();
        self.wake.accounts.notify_one();
        self.wake.followers.notify_one();
        self.watchers.wake(|_| true);
    }

    /// The conversations whose progress this replica polls for, in case a hint is lost.
    pub fn awaited(&self) -> Vec<Address> {
        let mut awaited: HashSet<Address> = self.followers.addresses().into_iter().collect();
        awaited.extend(self.unfinished.addresses());
        awaited.into_iter().collect()
    }

    fn queue(&self, add: impl FnOnce(&mut Outbox)) {
        let mut outbox = self.outbox.lock();
        let was_empty = outbox.is_empty();
        if !outbox.is_full() {
            add(&mut outbox);
        }
        if was_empty {
            self.wake.hints.notify_one();
        }
    }

    /// Whether any turn has committed here since the last call.
    pub fn take_activity(&self) -> bool {
        self.has_committed.swap(false, Ordering::Relaxed)
    }

    /// Tells the other replicas that the conversation now has `done` committed turns.
    pub fn hint_done(&self, address: Address, done: i32) {
        self.has_committed.store(true, Ordering::Relaxed);
        self.queue(|outbox| outbox.add_done(address, done));
    }

    /// Asks another replica to run the conversation's stored turn.
    pub fn hint_work(&self, address: Address) {
        self.queue(|outbox| outbox.add_work(address));
    }

    pub fn take_hinted_work(&self) -> Vec<Address> {
        std::mem::take(&mut self.hinted_work.lock())
    }

    /// Sends a piece of a reply to the conversation's followers on every replica.
    pub fn stream(&self, address: Address, key: &Arc<DataKey>, delta: Delta) {
        let delta = self.drafts.append(address, key, delta);
        self.followers.publish(address, || Signal::Delta(delta.clone().into()));
        self.queue(|outbox| outbox.add_delta(address, key, delta));
    }

    /// Has the reply so far sent again, by whichever replica is writing it.
    pub fn ask_for_draft(&self, address: Address) {
        match self.drafts.get(address) {
            Some((_, draft)) => self.followers.publish(address, || Signal::Delta(draft.into())),
            None => self.queue(|outbox| outbox.add_draft_request(address)),
        }
    }

    /// Empties the outbox, into payloads for `NOTIFY`.
    pub fn take_hints(&self) -> Vec<String> {
        let outbox = std::mem::take(&mut *self.outbox.lock());
        self.watchers.wake(|tenant| outbox.has_commit_of(tenant));
        hints::payloads(&self.name, outbox.into_hints())
    }

    /// Acts on a payload from `LISTEN`. A hint that this version does not know is skipped.
    pub fn receive(&self, payload: &str, takes_work: bool) {
        let mut lines = payload.lines();
        if lines.next() == Some(&self.name) {
            return;
        }
        for hint in lines.filter_map(Hint::parse) {
            self.act_on(hint, takes_work);
        }
    }

    fn act_on(&self, hint: Hint, takes_work: bool) {
        match hint {
            Hint::Alert => self.poll_now(),
            Hint::Work(address) => {
                let mut hinted = self.hinted_work.lock();
                if takes_work && hinted.len() < MOST_HINTS {
                    hinted.push(address);
                    self.wake.hinted_work.notify_one();
                }
            }
            Hint::Done(address, done) => {
                self.watchers.wake(|tenant| tenant == address.0);
                self.unfinished.release(address, done);
                self.followers.publish(address, || Signal::Done(done));
            }
            Hint::Delta(address, sealed) => self.followers.publish(address, || Signal::SealedDelta(sealed.into())),
            Hint::DraftRequest(address) => {
                if let Some((key, draft)) = self.drafts.get(address) {
                    self.queue(|outbox| outbox.add_delta(address, &key, draft));
                }
            }
        }
    }
}

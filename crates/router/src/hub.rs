//! Who is following which conversation on this replica, and the hints that tell other replicas.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use baton_privacy::DataKey;
use baton_store::{LONGEST_HINT, TenantId};
use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast};

use crate::activity::Watchers;
use crate::drafts::Drafts;
use crate::{Address, Delta, Permit, TurnView};

pub(crate) const DELTA: &[u8] = b"delta";
/// A follower that falls this far behind skips deltas, and reads turns from the database.
const BACKLOG: usize = 64;
const MOST_HINTS: usize = 50_000;
/// Sealed and in base64, a delta of this size fits one hint even if every byte is escaped.
const DELTA_BYTES: usize = 900;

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
struct Outgoing {
    work: Vec<Address>,
    alert: bool,
    done: Vec<(Address, i32)>,
    wanted_drafts: HashSet<Address>,
    deltas: HashMap<Address, (Arc<DataKey>, Vec<Delta>)>,
}

#[derive(Default)]
pub(crate) struct Hub {
    /// Marks this replica's hints, so that it can skip them.
    name: String,
    followed: Mutex<HashMap<Address, broadcast::Sender<Signal>>>,
    /// The stored turns that this replica accepted, each counted against its tenant until it commits.
    unfinished: Mutex<HashMap<Address, Vec<(i32, Permit)>>>,
    outgoing: Mutex<Outgoing>,
    /// Conversations in which another replica has stored a turn that it will not run.
    named_work: Mutex<Vec<Address>>,
    active: AtomicBool,
    pub drafts: Drafts,
    pub hints_ready: Notify,
    pub work_waiting: Notify,
    pub work_named: Notify,
    pub webhooks_due: Notify,
    pub event_webhooks_due: Notify,
    pub sweep_due: Notify,
    pub leases_due: Notify,
    pub accounts_due: Notify,
    pub followers_due: Notify,
    pub indexing_due: Notify,
    pub watchers: Watchers,
}

impl Hub {
    pub fn new(replica: i64) -> Hub {
        Hub { name: format!("{replica:x}"), ..Hub::default() }
    }

    pub fn hold_until_done(&self, address: Address, turn: i32, permit: Permit) {
        self.unfinished.lock().entry(address).or_default().push((turn, permit));
    }

    pub fn settle(&self, address: Address, done: i32) {
        if let Entry::Occupied(mut held) = self.unfinished.lock().entry(address) {
            held.get_mut().retain(|(turn, _)| *turn >= done);
            held.get().is_empty().then(|| held.remove());
        }
    }

    /// In a new era. A turn that was lost would never be settled, and what else was lost is found by looking.
    pub fn start_over(&self) {
        let unfinished = std::mem::take(&mut *self.unfinished.lock());
        drop(unfinished);
        self.look_now();
        self.work_waiting.notify_one();
    }

    /// Something was cancelled, revoked or erased: every replica looks now, and not at its next poll.
    pub fn alert(&self) {
        self.look_now();
        self.queue(|outgoing| outgoing.alert = true);
    }

    fn look_now(&self) {
        [&self.leases_due, &self.accounts_due, &self.followers_due].into_iter().for_each(Notify::notify_one);
        self.watchers.wake(|_| true);
    }

    pub fn follow(&self, address: Address) -> broadcast::Receiver<Signal> {
        self.followed.lock().entry(address).or_insert_with(|| broadcast::Sender::new(BACKLOG)).subscribe()
    }

    /// Called while the leaving follower still holds its receiver.
    pub fn unfollow(&self, address: Address) {
        let mut followed = self.followed.lock();
        if followed.get(&address).is_some_and(|sender| sender.receiver_count() <= 1) {
            followed.remove(&address);
        }
    }

    pub fn followed(&self) -> Vec<Address> {
        let mut followed = self.followed.lock();
        followed.retain(|_, sender| sender.receiver_count() > 0);
        let unfinished = self.unfinished.lock();
        followed.keys().chain(unfinished.keys().filter(|address| !followed.contains_key(address))).copied().collect()
    }

    pub fn publish(&self, address: Address, signal: impl FnOnce() -> Signal) {
        if let Some(sender) = self.followed.lock().get(&address) {
            _ = sender.send(signal());
        }
    }

    fn queue(&self, add: impl FnOnce(&mut Outgoing)) {
        let mut outgoing = self.outgoing.lock();
        let queued = outgoing.work.len() + outgoing.done.len() + outgoing.deltas.len() + outgoing.wanted_drafts.len();
        let was_empty = !outgoing.alert && queued == 0;
        if queued < MOST_HINTS {
            add(&mut outgoing);
        }
        if was_empty {
            self.hints_ready.notify_one();
        }
    }

    /// Whether any turn has committed here since the last call.
    pub fn take_activity(&self) -> bool {
        self.active.swap(false, Ordering::Relaxed)
    }

    pub fn hint_done(&self, address: Address, done: i32) {
        self.active.store(true, Ordering::Relaxed);
        self.queue(|outgoing| outgoing.done.push((address, done)));
    }

    pub fn hint_work(&self, address: Address) {
        self.queue(|outgoing| outgoing.work.push(address));
    }

    pub fn take_named_work(&self) -> Vec<Address> {
        std::mem::take(&mut self.named_work.lock())
    }

    pub fn stream(&self, address: Address, key: &Arc<DataKey>, delta: Delta) {
        let delta = self.drafts.append(address, key, delta);
        self.publish(address, || Signal::Delta(delta.clone().into()));
        self.hint_delta(address, key, delta);
    }

    /// Has the reply so far sent again, by whichever replica is writing it.
    pub fn ask_for_draft(&self, address: Address) {
        match self.drafts.get(address) {
            Some((_, draft)) => self.publish(address, || Signal::Delta(draft.into())),
            None => self.queue(|outgoing| _ = outgoing.wanted_drafts.insert(address)),
        }
    }

    fn hint_delta(&self, address: Address, key: &Arc<DataKey>, delta: Delta) {
        self.queue(|outgoing| {
            let (_, deltas) = outgoing.deltas.entry(address).or_insert_with(|| (key.clone(), Vec::new()));
            // A whole draft has all that was waiting to be sent.
            deltas.retain(|waiting| {
                waiting.reply() != delta.reply() || waiting.offset < delta.offset || waiting.end() > delta.end()
            });
            match deltas.last_mut().filter(|last| last.reply() == delta.reply() && last.end() == delta.offset) {
                Some(last) => last.extend(&delta),
                None => deltas.push(delta),
            }
        });
    }

    /// Everything queued, as payloads of one line for each hint.
    pub fn take_hints(&self) -> Vec<String> {
        let Outgoing { work, alert, done, wanted_drafts, deltas } = std::mem::take(&mut *self.outgoing.lock());
        self.watchers.wake(|watched| done.iter().any(|((tenant, _), _)| *tenant == watched));
        let about = |(tenant, id): Address| format!("{} {}", tenant.0, id.simple());
        let work = work.into_iter().map(|address| format!("work {}", about(address)));
        let mut lines: Vec<String> = work.chain(alert.then(|| "alert".into())).collect();
        lines.extend(wanted_drafts.into_iter().map(|address| format!("draft {}", about(address))));
        for (address, (key, deltas)) in deltas {
            for delta in deltas {
                let mut start = 0;
                while start < delta.text.len() {
                    let end = delta.text.floor_char_boundary(start + DELTA_BYTES);
                    let sealed = key.seal(DELTA, &serde_json::to_vec(&delta.part(start..end)).unwrap_or_default());
                    lines.push(format!("delta {} {}", about(address), BASE64_STANDARD.encode(sealed)));
                    start = end;
                }
            }
        }
        lines.extend(done.into_iter().map(|(address, done)| format!("done {} {done}", about(address))));
        let mut payloads: Vec<String> = Vec::new();
        for line in lines.into_iter().filter(|line| line.len() + self.name.len() < LONGEST_HINT) {
            match payloads.last_mut().filter(|payload| payload.len() + line.len() < LONGEST_HINT) {
                Some(payload) => payload.extend(["\n", &line]),
                None => payloads.push(format!("{}\n{line}", self.name)),
            }
        }
        payloads
    }

    /// A hint that this version does not know is skipped.
    pub fn receive(&self, payload: &str, takes_work: bool) {
        let mut lines = payload.lines();
        if lines.next() == Some(&self.name) {
            return;
        }
        lines.for_each(|line| _ = self.receive_line(line, takes_work));
    }

    fn receive_line(&self, line: &str, takes_work: bool) -> Option<()> {
        let mut words = line.split(' ');
        let kind = words.next()?;
        if kind == "alert" {
            self.look_now();
        }
        let address = (TenantId(words.next()?.parse().ok()?), words.next()?.parse().ok()?);
        match kind {
            "work" if takes_work => {
                let mut named = self.named_work.lock();
                (named.len() < MOST_HINTS).then(|| named.push(address))?;
                self.work_named.notify_one();
            }
            "done" => {
                let done = words.next()?.parse().ok()?;
                self.watchers.wake(|watched| watched == address.0);
                self.settle(address, done);
                self.publish(address, || Signal::Done(done));
            }
            "delta" => {
                let sealed = BASE64_STANDARD.decode(words.next()?).ok()?;
                self.publish(address, || Signal::SealedDelta(sealed.into()));
            }
            "draft" => {
                let (key, draft) = self.drafts.get(address)?;
                self.hint_delta(address, &key, draft);
            }
            _ => {}
        }
        Some(())
    }
}

//! A semaphore that several parties share, and that none of them can exhaust.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Whether a party that holds `held` permits may take one of the `free`.
type Rule = fn(held: usize, free: usize) -> bool;

pub(crate) struct FairSemaphore<Party: Copy + Eq + Hash>(Arc<Mutex<State<Party>>>);

struct State<Party: Copy + Eq + Hash> {
    rule: Rule,
    free: usize,
    held: HashMap<Party, usize>,
    /// The party that was served longest ago comes first.
    queues: Vec<(Party, VecDeque<oneshot::Sender<Permit<Party>>>)>,
}

pub(crate) struct Permit<Party: Copy + Eq + Hash> {
    state: Arc<Mutex<State<Party>>>,
    party: Party,
}

impl<Party: Copy + Eq + Hash> State<Party> {
    fn held_by(&self, party: Party) -> usize {
        self.held.get(&party).copied().unwrap_or_default()
    }

    fn may_take(&self, party: Party) -> bool {
        self.free > 0 && (self.rule)(self.held_by(party), self.free)
    }

    fn take(&mut self, party: Party) {
        self.free -= 1;
        *self.held.entry(party).or_default() += 1;
    }

    fn put_back(&mut self, party: Party) {
        self.free += 1;
        match self.held_by(party) {
            1 => self.held.remove(&party),
            held => self.held.insert(party, held - 1),
        };
    }

    fn enqueue(&mut self, party: Party) -> oneshot::Receiver<Permit<Party>> {
        let (sender, receiver) = oneshot::channel();
        match self.queues.iter_mut().find(|(own, _)| *own == party) {
            Some((_, queue)) => {
                while queue.pop_front_if(|waiter| waiter.is_closed()).is_some() {}
                queue.push_back(sender);
            }
            None => self.queues.push((party, [sender].into())),
        }
        receiver
    }

    /// Takes a permit for the first waiter of the party that holds the fewest.
    fn serve_next(&mut self) -> Option<(Party, oneshot::Sender<Permit<Party>>)> {
        loop {
            let allowed = self.queues.iter().enumerate().filter(|(_, (party, _))| self.may_take(*party));
            let (index, _) = allowed.min_by_key(|(_, (party, _))| self.held_by(*party))?;
            let (party, mut queue) = self.queues.remove(index);
            let waiter = std::iter::from_fn(|| queue.pop_front()).find(|waiter| !waiter.is_closed());
            if !queue.is_empty() {
                self.queues.push((party, queue));
            }
            if let Some(waiter) = waiter {
                self.take(party);
                return Some((party, waiter));
            }
        }
    }
}

impl<Party: Copy + Eq + Hash> FairSemaphore<Party> {
    /// The more a party holds, the more it must leave. Alone it gets three quarters, and never the last permit.
    pub fn shared(permits: usize) -> Self {
        Self::new(permits, |held, free| held == 0 || (free > 1 && held < 3 * free))
    }

    /// Any number of parties, each with up to `MOST`.
    pub fn each<const MOST: usize>() -> Self {
        Self::new(usize::MAX, |held, _| held < MOST)
    }

    fn new(free: usize, rule: Rule) -> Self {
        FairSemaphore(Arc::new(Mutex::new(State { rule, free, held: HashMap::new(), queues: Vec::new() })))
    }

    pub async fn acquire(&self, party: Party) -> Permit<Party> {
        let turn = {
            let mut state = self.0.lock();
            if state.may_take(party) {
                state.take(party);
                return Permit { state: self.0.clone(), party };
            }
            state.enqueue(party)
        };
        turn.await.expect("a waiter leaves its queue only with a permit, or once it has gone")
    }

    pub fn in_use(&self) -> usize {
        self.0.lock().held.values().sum()
    }

    pub fn waiting(&self) -> usize {
        self.0.lock().queues.iter().flat_map(|(_, queue)| queue).filter(|waiter| !waiter.is_closed()).count()
    }
}

impl<Party: Copy + Eq + Hash> Drop for Permit<Party> {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.put_back(self.party);
        let served = Vec::from_iter(std::iter::from_fn(|| state.serve_next()));
        // A permit whose waiter has just gone is dropped in turn, which takes the lock.
        drop(state);
        for (party, waiter) in served {
            _ = waiter.send(Permit { state: self.state.clone(), party });
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn take_all(semaphore: &FairSemaphore<char>, party: char) -> Vec<Permit<char>> {
        std::iter::from_fn(|| semaphore.acquire(party).now_or_never()).collect()
    }

    #[test]
    fn greedy_parties_leave_some_for_the_next() {
        for (permits, expected) in [(20, [15, 4, 1]), (8, [6, 1, 1]), (2, [1, 1, 0]), (1, [1, 0, 0])] {
            let semaphore = FairSemaphore::shared(permits);
            let held = ['a', 'b', 'c'].map(|party| take_all(&semaphore, party));
            assert_eq!(held.each_ref().map(Vec::len), expected);
            assert_eq!(semaphore.in_use(), permits);
        }
    }

    #[test]
    fn a_freed_permit_goes_to_the_party_that_holds_the_fewest() {
        let semaphore = FairSemaphore::shared(4);
        let mut greedy = take_all(&semaphore, 'a');
        let _other = take_all(&semaphore, 'b');
        let mut early = Box::pin(semaphore.acquire('a'));
        let mut late = Box::pin(semaphore.acquire('c'));
        assert!((&mut early).now_or_never().is_none() && (&mut late).now_or_never().is_none());
        assert_eq!(semaphore.waiting(), 2);
        greedy.pop();
        let served = late.now_or_never();
        assert!(served.is_some() && (&mut early).now_or_never().is_none());
        drop((served, greedy));
        assert!(early.now_or_never().is_some());
    }

    #[test]
    fn a_waiter_that_gives_up_loses_no_permit() {
        let semaphore = FairSemaphore::each::<2>();
        let held = take_all(&semaphore, 'a');
        let mut waiter = Box::pin(semaphore.acquire('a'));
        assert!((&mut waiter).now_or_never().is_none());
        drop(held);
        drop(waiter);
        assert_eq!((semaphore.in_use(), take_all(&semaphore, 'a').len()), (0, 2));
    }
}

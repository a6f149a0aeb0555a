//! Counting the memory that one tenant's requests and unfinished turns hold.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures::future::{AbortHandle, AbortRegistration};

use super::Quota;

/// A turn that holds no more than this always runs on, since the number of turns is limited.
const SMALL_TURN: usize = 64 << 10;

/// Bytes that count against their tenant until this is dropped.
pub struct Reservation {
    quota: Arc<Quota>,
    bytes: AtomicUsize,
}

impl Reservation {
    pub(super) fn new(quota: &Arc<Quota>) -> Reservation {
        Reservation { quota: quota.clone(), bytes: AtomicUsize::new(0) }
    }

    /// False, with nothing added, when the tenant is already over its limit.
    pub(crate) fn try_grow(&self, bytes: usize) -> bool {
        let has_room = !self.is_tenant_over_by(0);
        if has_room {
            self.grow(bytes);
        }
        has_room
    }

    fn grow(&self, bytes: usize) {
        self.quota.memory_used.fetch_add(bytes, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    fn is_tenant_over_by(&self, leeway: usize) -> bool {
        self.quota.memory_used.load(Relaxed) > self.quota.memory_limit + leeway
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.quota.memory_used.fetch_sub(self.bytes(), Relaxed);
    }
}

/// What a turn holds while it waits on outside calls. One that grows while its tenant is over the limit is stopped.
pub(crate) struct TurnMemory {
    held: Reservation,
    stop: AbortHandle,
    open_effects: AtomicUsize,
}

/// A call, until its result is in the journal.
pub(crate) struct OpenCall<'t> {
    turn: &'t TurnMemory,
    has_effects: bool,
    _request: Reservation,
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        self.turn.open_effects.fetch_sub(self.has_effects.into(), Relaxed);
    }
}

impl Quota {
    pub(crate) fn reserve_for_turn(self: &Arc<Self>) -> (TurnMemory, AbortRegistration) {
        let (stop, stopped) = AbortHandle::new_pair();
        (TurnMemory { held: self.reserve(), stop, open_effects: AtomicUsize::new(0) }, stopped)
    }
}

impl TurnMemory {
    pub fn grow(&self, bytes: usize) {
        self.held.grow(bytes);
        self.stop_if_over(self.held.bytes());
    }

    /// Never returns in a turn that is being stopped, so that no call is begun and then dropped.
    pub async fn open_call(&self, bytes: usize, has_effects: bool) -> OpenCall<'_> {
        let request = self.held.quota.reserve();
        request.grow(bytes);
        self.stop_if_over(self.held.bytes() + bytes);
        if self.stop.is_aborted() {
            std::future::pending::<()>().await;
        }
        self.open_effects.fetch_add(has_effects.into(), Relaxed);
        OpenCall { turn: self, has_effects, _request: request }
    }

    /// Trying such a turn again cannot help.
    pub fn is_over_the_limit_alone(&self) -> bool {
        self.held.bytes() > self.held.quota.memory_limit
    }

    /// Stopping a side effect leaves its outcome unknown, so that waits until the tenant is over by half.
    fn stop_if_over(&self, held: usize) {
        let leeway = if self.open_effects.load(Relaxed) > 0 { self.held.quota.memory_limit / 2 } else { 0 };
        if held > SMALL_TURN && self.held.is_tenant_over_by(leeway) {
            self.stop.abort();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const KIB: usize = 1 << 10;

    #[test]
    fn a_tenant_over_its_limit_gets_no_more_until_it_lets_some_go() {
        let quota = Quota::new(1, 100);
        let (first, second) = (quota.reserve(), quota.reserve());
        assert_eq!([first.try_grow(100), first.try_grow(1), second.try_grow(1)], [true, true, false]);
        drop(first);
        assert!(second.try_grow(1));
        assert_eq!(quota.memory_used.load(Relaxed), 1);
    }

    #[test]
    fn a_large_turn_is_stopped_over_the_limit_and_later_during_a_side_effect() {
        for (others, own, has_effects, is_stopped) in [
            (800, 100, false, false),
            (950, 100, false, true),
            (2_000, 64, false, false),
            (950, 100, true, false),
            (1_450, 100, true, true),
        ] {
            let quota = Quota::new(1, 1_000 * KIB);
            let ((turn, _), rest) = (quota.reserve_for_turn(), quota.reserve());
            let _call = turn.open_call(0, has_effects).now_or_never().unwrap();
            rest.grow(others * KIB);
            turn.grow(own * KIB);
            assert_eq!(turn.stop.is_aborted(), is_stopped, "{others} and {own} KiB, {has_effects}");
            assert!(!turn.is_over_the_limit_alone());
        }
    }

    #[test]
    fn a_turn_that_is_being_stopped_begins_no_call() {
        let (turn, _) = Quota::new(1, 100 * KIB).reserve_for_turn();
        turn.grow(101 * KIB);
        assert!(turn.is_over_the_limit_alone() && turn.open_call(0, true).now_or_never().is_none());
    }
}

//! The memory that one tenant's requests and unfinished turns may hold on this replica.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures::future::{AbortHandle, AbortRegistration};

/// A turn that holds no more than this always runs on, since the number of turns is limited.
const SMALL_TURN: usize = 64 << 10;

pub(crate) struct Room {
    most: usize,
    used: AtomicUsize,
}

impl Room {
    pub fn new(most: usize) -> Arc<Room> {
        Arc::new(Room { most, used: 0.into() })
    }

    pub fn is_full(&self) -> bool {
        self.used.load(Relaxed) > self.most
    }

    pub fn take(self: &Arc<Room>, bytes: usize) -> Share {
        self.used.fetch_add(bytes, Relaxed);
        Share { room: self.clone(), bytes: bytes.into() }
    }
}

/// Counts against its tenant until it is dropped.
pub struct Share {
    room: Arc<Room>,
    bytes: AtomicUsize,
}

impl Share {
    pub(crate) fn grow(&self, bytes: usize) -> usize {
        self.room.used.fetch_add(bytes, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed) + bytes
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.room.used.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}

/// What a turn holds while it waits on outside calls. One that grows while the room is full is stopped.
pub(crate) struct TurnShare {
    share: Share,
    stop: AbortHandle,
    open_effects: AtomicUsize,
}

/// A call, until its result is in the journal.
pub(crate) struct OpenCall<'t> {
    turn: &'t TurnShare,
    has_effects: bool,
    _request: Share,
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        self.turn.open_effects.fetch_sub(self.has_effects.into(), Relaxed);
    }
}

impl TurnShare {
    pub fn new(room: &Arc<Room>) -> (Arc<TurnShare>, AbortRegistration) {
        let (stop, stopped) = AbortHandle::new_pair();
        (Arc::new(TurnShare { share: room.take(0), stop, open_effects: 0.into() }), stopped)
    }

    pub fn grow(&self, bytes: usize) {
        self.stop_if_full(self.share.grow(bytes));
    }

    /// Never returns in a turn that is being stopped, so that no call is begun and then dropped.
    pub async fn open_call(&self, bytes: usize, has_effects: bool) -> OpenCall<'_> {
        let request = self.share.room.take(bytes);
        self.stop_if_full(self.share.bytes.load(Relaxed) + bytes);
        if self.stop.is_aborted() {
            std::future::pending::<()>().await;
        }
        self.open_effects.fetch_add(has_effects.into(), Relaxed);
        OpenCall { turn: self, has_effects, _request: request }
    }

    /// Trying such a turn again cannot help.
    pub fn fills_the_room(&self) -> bool {
        self.share.bytes.load(Relaxed) > self.share.room.most
    }

    /// Stopping a side effect leaves its outcome unknown, so that waits until the room is over by half.
    fn stop_if_full(&self, held: usize) {
        let Room { most, used } = &*self.share.room;
        let leeway = if self.open_effects.load(Relaxed) > 0 { most / 2 } else { 0 };
        if held > SMALL_TURN && used.load(Relaxed) > most + leeway {
            self.stop.abort();
        }
    }
}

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

impl Drop for Share {
    fn drop(&mut self) {
        self.room.used.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}

/// What a turn holds while it waits on outside calls. One that grows while the room is full is stopped.
pub(crate) struct TurnShare {
    share: Share,
    stop: AbortHandle,
}

impl TurnShare {
    pub fn new(room: &Arc<Room>) -> (Arc<TurnShare>, AbortRegistration) {
        let (stop, stopped) = AbortHandle::new_pair();
        (Arc::new(TurnShare { share: room.take(0), stop }), stopped)
    }

    pub fn grow(&self, bytes: usize) {
        self.share.room.used.fetch_add(bytes, Relaxed);
        self.stop_if_full(self.share.bytes.fetch_add(bytes, Relaxed) + bytes);
    }

    /// For what is held during one call only.
    pub fn borrow(&self, bytes: usize) -> Share {
        let borrowed = self.share.room.take(bytes);
        self.stop_if_full(self.share.bytes.load(Relaxed) + bytes);
        borrowed
    }

    fn stop_if_full(&self, held: usize) {
        if held > SMALL_TURN && self.share.room.is_full() {
            self.stop.abort();
        }
    }
}

//! A WebSocket's buffers stay as large as its largest frames made them, so that counts against its tenant's memory.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use baton_router::{Account, Error, Reservation, Router};
use tokio::sync::Notify;

/// About what a socket takes anyway.
const UNCOUNTED_BYTES: usize = 16 << 10;

/// The listener tells this of all that a connection reads, and adds it to a request for an upgrade.
#[derive(Clone, Default)]
pub struct Inflow(Arc<OnceLock<Arc<Buffers>>>);

impl Inflow {
    pub fn received(&self, bytes: usize) {
        if let Some(buffers) = self.0.get() {
            buffers.grow_to(buffers.unread.fetch_add(bytes, Relaxed) + bytes);
        }
    }
}

pub(crate) struct Buffers {
    router: Arc<Router>,
    tenant: Arc<Account>,
    unread: AtomicUsize,
    memory: Reservation,
    refused: Notify,
}

impl Buffers {
    pub fn watch(inflow: &Inflow, router: Arc<Router>, tenant: Arc<Account>) -> Arc<Buffers> {
        let memory = tenant.quota.reserve();
        let buffers = Buffers { router, tenant, unread: AtomicUsize::new(0), memory, refused: Notify::new() };
        inflow.0.get_or_init(|| buffers.into()).clone()
    }

    /// Completes when the buffers have grown and the tenant has no memory left.
    pub async fn refusal(&self) -> Error {
        self.refused.notified().await;
        self.router.memory_exceeded()
    }

    pub fn message_taken(&self) {
        self.unread.store(0, Relaxed);
    }

    pub fn grow_to(&self, bytes: usize) {
        // One buffer for reading, and one for writing.
        let growth = (2 * bytes.saturating_sub(UNCOUNTED_BYTES)).saturating_sub(self.memory.bytes());
        if growth > 0 && self.router.admit_bytes(&self.tenant, &self.memory, growth).is_err() {
            self.refused.notify_one();
        }
    }
}

//! A WebSocket's buffers stay as large as its largest frames made them, so that counts against its tenant's memory.

use std::sync::{Arc, OnceLock};

use baton_router::{Account, Error, Router, Share};
use parking_lot::Mutex;
use tokio::sync::Notify;

/// About what a socket takes anyway.
const UNCOUNTED_BYTES: usize = 16 << 10;

/// The listener tells this of all that a connection reads, and adds it to a request for an upgrade.
#[derive(Clone, Default)]
pub struct Inflow(Arc<OnceLock<Arc<Buffers>>>);

impl Inflow {
    pub fn received(&self, bytes: usize) {
        if let Some(buffers) = self.0.get() {
            let mut sizes = buffers.sizes.lock();
            sizes.unread += bytes;
            let unread = sizes.unread;
            buffers.reach(&mut sizes, unread);
        }
    }
}

pub(crate) struct Buffers {
    router: Arc<Router>,
    tenant: Arc<Account>,
    sizes: Mutex<Sizes>,
    refused: Notify,
}

#[derive(Default)]
struct Sizes {
    unread: usize,
    largest: usize,
    share: Option<Share>,
    refusal: Option<Error>,
}

impl Buffers {
    pub fn watch(inflow: &Inflow, router: Arc<Router>, tenant: Arc<Account>) -> Arc<Buffers> {
        inflow
            .0
            .get_or_init(|| Arc::new(Buffers { router, tenant, sizes: Mutex::default(), refused: Notify::new() }))
            .clone()
    }

    /// Completes when the buffers have grown and the tenant has no room.
    pub async fn refusal(&self) -> Option<Error> {
        self.refused.notified().await;
        self.sizes.lock().refusal.take()
    }

    pub fn message_taken(&self) {
        self.sizes.lock().unread = 0;
    }

    pub fn sending(&self, bytes: usize) {
        self.reach(&mut self.sizes.lock(), bytes);
    }

    fn reach(&self, sizes: &mut Sizes, bytes: usize) {
        let growth = bytes.saturating_sub(sizes.largest.max(UNCOUNTED_BYTES));
        if growth > 0 {
            sizes.largest = bytes;
            // One buffer for reading, and one for writing.
            if let Err(full) = self.router.admit_more(&self.tenant, &mut sizes.share, 2 * growth) {
                sizes.refusal = Some(full);
                self.refused.notify_one();
            }
        }
    }
}

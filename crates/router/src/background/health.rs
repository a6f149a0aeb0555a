//! Watching the database: whether turns can commit, whether it may have gone back in time, and what is piling up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use baton_store::Era;
use parking_lot::Mutex;

use crate::{Result, Router};

pub(crate) const RETRY_IN_OUTAGE: Duration = Duration::from_millis(500);

/// The position that has been holding traces back, and since when.
pub(crate) type TraceStall = Mutex<Option<(i64, Instant)>>;

impl Router {
    /// Says why a turn could not commit now. It costs next to nothing, however often it is asked.
    pub async fn readiness(self: &Arc<Self>) -> Result<()> {
        // Callers share a test, so the one who began it must not end it by hanging up.
        let router = self.clone();
        Ok(tokio::spawn(async move { router.committer.check().await }).await??)
    }

    /// Whether the last check found that turns can commit.
    pub(crate) fn can_commit(&self) -> bool {
        self.metrics.database_up.get() == 1
    }

    pub(crate) async fn until_ready(&self) {
        loop {
            tokio::time::sleep(RETRY_IN_OUTAGE).await;
            if self.committer.check().await.is_ok() {
                return;
            }
        }
    }

    pub(crate) async fn watch_database(&self, last_era: &Mutex<Era>) -> Result<()> {
        let checked = self.committer.check().await;
        if self.metrics.database_up.set(checked.is_ok().into()) == 0 {
            self.hub.wake.inbox.notify_one();
        }
        let era = self.store.era();
        if std::mem::replace(&mut *last_era.lock(), era) != era {
            tracing::warn!(
                "the database has restarted, failed over or been restored; caches are dropped, and streams checked against it"
            );
            self.metrics.database_changes.inc();
            self.forget_cached();
            self.hub.reset();
        }
        self.store.trim_pool();
        self.metrics.show_pool(&self.store.pool_status());
        Ok(checked?)
    }

    /// This may be another database altogether, in which the ids that 0.1.0 counted out name other things.
    fn forget_cached(&self) {
        self.sessions.invalidate_all();
        self.keys.invalidate_all();
        self.current_versions.invalidate_all();
        self.forget_versions();
    }

    pub(crate) async fn measure_backlogs(&self, held_back: &TraceStall) -> Result<()> {
        let horizon = self.store.horizon().await?;
        let lag = {
            let mut held_back = held_back.lock();
            held_back.take_if(|(position, _)| *position != horizon.settled);
            if horizon.settled < horizon.acknowledged {
                held_back.get_or_insert((horizon.settled, Instant::now()));
            }
            held_back.map(|(_, since)| since.elapsed()).unwrap_or_default()
        };
        self.metrics.trace_lag.set(lag.as_secs() as i64);
        let (pending, failing) = self.store.pending_deliveries().await?;
        self.metrics.owed_webhooks.set(pending);
        self.metrics.failing_webhooks.set(failing);
        Ok(())
    }
}

//! Finishes a commit that an outage cut off, when it is not known whether Postgres took it.

use std::sync::Arc;

use baton_store::{Committed, Page, Shape, StoreError, TurnCommit};

use crate::{Result, Router};

impl Router {
    /// Looks whether the turn is there. If not, a turn under a lease is sent again, since its calls are already paid for.
    pub(super) async fn recover_commit(
        &self,
        commit: &Arc<TurnCommit>,
        shape: Option<&Shape<'_>>,
        error: StoreError,
    ) -> Result<Committed> {
        /// If other turns can commit and this one cannot, it is left for its lease to lapse.
        const TRIES_WHILE_READY: u32 = 3;
        let mut outcome = Err(error);
        let mut tries = 0;
        loop {
            if let Some(position) = self.position_if_committed(commit).await {
                // Any turns that wait behind it are picked up when its lease lapses.
                return Ok(Committed::Yes { position, more_waiting: false });
            }
            if commit.epoch.is_none()
                || tries == TRIES_WHILE_READY
                || !outcome.as_ref().is_err_and(StoreError::is_outage)
            {
                return Ok(outcome?);
            }
            self.until_ready().await;
            // A full disk may have room for the test, and none for a turn.
            tries += u32::from(!matches!(outcome, Err(StoreError::DiskFull(_))));
            outcome = self.committer.commit(commit, shape).await;
            if let Ok(committed @ Committed::Yes { .. }) = outcome {
                return Ok(committed);
            }
        }
    }

    async fn position_if_committed(&self, commit: &TurnCommit) -> Option<i64> {
        let its_place = Page { after: Some(commit.turn - 1), limit: 1, descending: false };
        let rows = self.store.tenant(commit.tenant).turns(commit.conversation, its_place).await.ok()?;
        rows.items.first().filter(|row| row.events == commit.events_json).map(|row| row.position)
    }
}

//! Whether a turn can commit. Commits say so themselves, and an empty one is tried when there have been none.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::pool::Pool;
use crate::{Result, StoreError};

/// However often it is asked, the database is tested at most once in this time.
const FRESH_FOR: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Readiness {
    latest: Mutex<Option<(Instant, Result<()>)>>,
    /// On a full disk, small writes go on finding room in old pages. So they do not show that it has room again.
    disk_full: Mutex<Option<StoreError>>,
    testing: tokio::sync::Mutex<()>,
}

impl Readiness {
    pub fn note_commit<T>(&self, outcome: &Result<T>) {
        let mut disk_full = self.disk_full.lock();
        match outcome {
            Ok(_) if disk_full.is_none() => *self.latest.lock() = Some((Instant::now(), Ok(()))),
            Err(full @ StoreError::DiskFull(_)) => {
                *disk_full = Some(full.clone());
                *self.latest.lock() = Some((Instant::now(), Err(full.clone())));
            }
            // Any other failure may be that turn's own.
            _ => {}
        }
    }

    fn fresh(&self, pool: &Pool) -> Option<Result<()>> {
        let (at, outcome) = self.latest.lock().clone()?;
        let is_outdated = at.elapsed() > FRESH_FOR || (outcome.is_ok() && pool.has_broken_since(at));
        (!is_outdated).then_some(outcome)
    }

    /// Callers that come together share one test.
    pub async fn check(&self, pool: &Pool, empty_commit: impl Future<Output = Result<()>>) -> Result<()> {
        const PATIENCE: Duration = Duration::from_secs(2);
        if let Some(outcome) = self.fresh(pool) {
            return outcome;
        }
        let _testing = self.testing.lock().await;
        if let Some(outcome) = self.fresh(pool) {
            return outcome;
        }
        let test = async {
            empty_commit.await?;
            self.check_disk(pool).await
        };
        let outcome = tokio::time::timeout(PATIENCE, Box::pin(test)).await;
        let outcome = outcome.unwrap_or(Err(StoreError::Unavailable("a commit takes over 2 seconds".into())));
        *self.latest.lock() = Some((Instant::now(), outcome.clone()));
        outcome
    }

    async fn check_disk(&self, pool: &Pool) -> Result<()> {
        if self.disk_full.lock().is_none() {
            return Ok(());
        }
        // Spills about a megabyte to a temporary file. A table would leave dead rows in the catalogs each time.
        let fill = "SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, 80000)";
        let mut transaction = pool.begin().await?;
        let filled = sqlx::raw_sql(fill).execute(&mut *transaction).await.map_err(StoreError::from);
        transaction.roll_back().await?;
        // Where temporary files are forbidden, only the next commit can tell.
        if let Err(full @ StoreError::DiskFull(_)) = filled {
            return Err(full);
        }
        *self.disk_full.lock() = None;
        Ok(())
    }
}

//! Noticing that the database may have gone back in time.
//!
//! A restart, a failover and a restore all end an era, and no turn commits until the next has begun. Beginning one
//! moves positions past any that were lost, and makes replicas drop what they remember of each tenant.

use std::sync::atomic::Ordering::Relaxed;

use crate::pool::Pool;
use crate::{Result, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Era(pub(crate) i32);

impl Pool {
    pub(crate) fn era(&self) -> Era {
        Era(self.known_era().load(Relaxed))
    }

    pub(crate) async fn ensure_era(&self) -> Result<Era> {
        let era = sqlx::query_scalar("SELECT ensure_era()").fetch_one(self).await?;
        if self.known_era().swap(era, Relaxed) != era {
            self.forget_round_trip();
        }
        Ok(Era(era))
    }

    /// Takes what a statement got from `current_era()`. False, once it has caught up, if that was news.
    pub(crate) async fn confirm_era(&self, seen: Option<i32>) -> Result<bool> {
        let is_known = seen == Some(self.era().0);
        if !is_known {
            self.ensure_era().await?;
        }
        Ok(is_known)
    }
}

impl Store {
    /// The last that this process has seen. A commit, and a follower's read, bring it up to date before they return.
    pub fn era(&self) -> Era {
        self.pool.era()
    }
}

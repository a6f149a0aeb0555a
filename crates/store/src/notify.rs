//! Hints between replicas. A lost one only delays work, since everyone also polls.

use sqlx::postgres::{PgListener, PgPoolOptions};

use crate::{Result, Store};

const CHANNEL: &str = "baton";
/// Postgres refuses a payload of 8,000 bytes or more.
pub const LONGEST_HINT: usize = 7_900;

pub struct Listener(PgListener);

impl Listener {
    /// `url` must reach Postgres directly: `LISTEN` does not work through a transaction pooler.
    pub async fn connect(url: &str) -> Result<Listener> {
        let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
        let pool = pool.connect_with(crate::pool::options::parse(url)?).await?;
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.listen(CHANNEL).await?;
        Ok(Listener(listener))
    }

    pub async fn next(&mut self) -> Result<String> {
        Ok(self.0.recv().await?.payload().into())
    }
}

impl Store {
    /// Sent outside any turn's commit, because `NOTIFY` takes a lock that serialises commits.
    pub async fn notify(&self, hints: &[String]) -> Result<()> {
        let statement =
            "SELECT pg_notify($1, hint), set_config('synchronous_commit', 'off', true) FROM unnest($2) hint";
        sqlx::query(statement).bind(CHANNEL).bind(hints).execute(&self.pool).await?;
        Ok(())
    }
}

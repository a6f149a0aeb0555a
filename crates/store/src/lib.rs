//! All SQL. Knows nothing of HTTP or of how a turn runs: states, events and sealed data are opaque here.
//!
//! A [`TenantStore`] is already scoped to one tenant. Only the committer and the sweeps, on [`Store`], span tenants.

mod access;
mod commit;
mod conversations;
mod escalations;
mod inbox;
mod memory;
mod migrate;
mod notify;
mod projects;
mod sealed;
mod traces;
mod turns;

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgPool};

pub use self::{
    access::*, commit::*, conversations::*, escalations::*, inbox::*, memory::*, notify::*, projects::*, sealed::*,
    traces::*, turns::*,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TenantId(pub i32);

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Postgres is away or overloaded. Whether a write happened is unknown.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    #[error("the database refused a statement: {0}")]
    Failed(String),
}

pub type Result<T> = std::result::Result<T, StoreError>;

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> StoreError {
        use sqlx::Error::*;
        // Classes: connection exception, insufficient resources, operator intervention. 25006: now a read-only standby.
        let is_outage = |code: &str| ["08", "53", "57", "25006"].iter().any(|class| code.starts_with(class));
        match &error {
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed => {
                StoreError::Unavailable(error.to_string())
            }
            Database(database) if database.code().is_some_and(|code| is_outage(&code)) => {
                StoreError::Unavailable(error.to_string())
            }
            _ => StoreError::Failed(error.to_string()),
        }
    }
}

#[derive(Clone)]
pub struct Store {
    pool: PgPool,
}

#[derive(Clone)]
pub struct TenantStore {
    pool: PgPool,
    tenant: i32,
}

/// Which part of a list to read.
#[derive(Clone, Copy, Debug)]
pub struct Page<C> {
    pub after: Option<C>,
    pub limit: usize,
    pub descending: bool,
}

impl<C> Page<C> {
    /// The comparison that selects what follows the cursor, and the sort direction.
    fn sql(&self) -> (&'static str, &'static str) {
        if self.descending { ("<", "DESC") } else { (">", "ASC") }
    }
}

impl Page<uuid::Uuid> {
    fn start(&self) -> uuid::Uuid {
        self.after.unwrap_or(if self.descending { uuid::Uuid::max() } else { uuid::Uuid::nil() })
    }
}

impl Store {
    pub async fn connect(url: &str, connections: u32) -> Result<Store> {
        const TRUSTED_IDLE: Duration = Duration::from_secs(1);
        let options: PgConnectOptions = url.parse()?;
        // The pool hides why it cannot connect, so the first connection is made directly.
        sqlx::PgConnection::connect_with(&options).await?.close().await?;
        let pool = PgPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(Duration::from_secs(3))
            // A connection that has sat idle may have been dropped by a proxy. One in constant use needs no test.
            .test_before_acquire(false)
            .before_acquire(|connection, held| {
                Box::pin(async move { Ok(held.idle_for < TRUSTED_IDLE || connection.ping().await.is_ok()) })
            })
            .connect_lazy_with(options);
        Ok(Store { pool })
    }

    pub fn tenant(&self, tenant: TenantId) -> TenantStore {
        TenantStore { pool: self.pool.clone(), tenant: tenant.0 }
    }

    pub async fn ping(&self) -> Result<()> {
        sqlx::query("SELECT 1").execute(&self.pool).await?;
        Ok(())
    }

    /// Deletes a bounded batch of what has expired.
    pub async fn sweep_expired(&self) -> Result<()> {
        let statement = "WITH tokens AS (
                DELETE FROM conversation_tokens WHERE ctid = ANY (ARRAY(SELECT ctid FROM conversation_tokens WHERE expires_at < now() LIMIT 5000 FOR UPDATE SKIP LOCKED))
            )
            DELETE FROM memory WHERE ctid = ANY (ARRAY(SELECT ctid FROM memory WHERE expires_at < now() LIMIT 5000 FOR UPDATE SKIP LOCKED))";
        sqlx::query(statement).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

/// For statements put together from this crate's own constants, never from input.
fn assembled(statement: String) -> sqlx::query::Query<'static, sqlx::Postgres, sqlx::postgres::PgArguments> {
    sqlx::query(sqlx::AssertSqlSafe(statement))
}

//! All SQL. Knows nothing of HTTP or of how a turn runs: states, events and sealed data are opaque here.
//!
//! A [`TenantStore`] is already scoped to one tenant. Only the committer and the sweeps, on [`Store`], span tenants.

mod access;
mod audit;
mod batch;
mod commit;
mod conversations;
mod erasure;
mod escalations;
mod inbox;
mod master_keys;
mod memory;
mod migrate;
mod notify;
mod part;
mod pool;
mod projects;
mod sealed;
mod spans;
mod sweeps;
mod tenants;
mod traces;
mod turns;
mod usage;

use std::sync::Arc;

use self::batch::Batches;
use self::pool::Pool;
pub use self::spans::LIVE_SPANS;
pub use self::{
    access::*, audit::*, commit::*, conversations::*, escalations::*, inbox::*, master_keys::*, memory::*, notify::*,
    part::*, projects::*, sealed::*, sweeps::*, tenants::*, traces::*, turns::*, usage::*,
};

/// The format of a conversation's state, inbox and journal. A replica refuses a conversation in a newer one.
pub const FORMAT: i16 = 2;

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
        // 25P03: this replica stalled inside a transaction. 55P03: a lock was not had in time.
        let is_outage =
            |code: &str| ["08", "53", "57", "25006", "25P03", "55P03"].iter().any(|class| code.starts_with(class));
        match &error {
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed => {
                StoreError::Unavailable(error.to_string())
            }
            Database(database) if database.code().is_some_and(|code| is_outage(&code)) => {
                StoreError::Unavailable(database.message().into())
            }
            Database(database) => StoreError::Failed(database.message().into()),
            _ => StoreError::Failed(error.to_string()),
        }
    }
}

/// The statements that a stored turn needs on its way in and out.
struct SharedBatches {
    arrivals: Batches<Arc<inbox::Arrival>>,
    rows: Batches<conversations::RowRead>,
    turns: Batches<turns::TurnsRead>,
}

#[derive(Clone)]
pub struct Store {
    pool: Pool,
    batches: Arc<SharedBatches>,
}

#[derive(Clone)]
pub struct TenantStore {
    pool: Pool,
    batches: Arc<SharedBatches>,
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

    /// Ends a query for up to `$3` rows beyond `$2` that have `wanted.status`. Asked for by `=`, Postgres would take
    /// the primary key whenever nearly all rows have one status, and then read them all to find none with another.
    fn of_wanted_status(&self) -> String {
        let (beyond, direction) = self.sql();
        format!(
            "status BETWEEN wanted.status AND wanted.status AND id {beyond} $2 ORDER BY status {direction}, id {direction} LIMIT $3"
        )
    }
}

impl Page<uuid::Uuid> {
    fn start(&self) -> uuid::Uuid {
        self.after.unwrap_or(if self.descending { uuid::Uuid::max() } else { uuid::Uuid::nil() })
    }
}

impl Store {
    pub async fn connect(url: &str, connections: u32) -> Result<Store> {
        let pool = Pool::connect(url, connections).await?;
        let batches = SharedBatches {
            arrivals: Batches::start(pool.clone()),
            rows: Batches::start(pool.clone()),
            turns: Batches::start(pool.clone()),
        };
        Ok(Store { pool, batches: batches.into() })
    }

    /// Whether a pooler such as PgBouncer stands in front of Postgres.
    pub fn is_behind_pooler(&self) -> bool {
        self.pool.is_behind_pooler()
    }

    /// With one more connection of its own, for work that must not wait behind requests.
    pub fn reserved(&self) -> Store {
        Store { pool: self.pool.reserved(), ..self.clone() }
    }

    pub fn tenant(&self, tenant: TenantId) -> TenantStore {
        TenantStore { pool: self.pool.clone(), batches: self.batches.clone(), tenant: tenant.0 }
    }

    /// Fails on a standby too, which takes no turns.
    pub async fn ping(&self) -> Result<()> {
        sqlx::query("SELECT FROM position_offset WHERE false FOR SHARE").execute(&self.pool).await?;
        Ok(())
    }
}

/// For statements put together from this crate's own constants, never from input.
fn assembled(statement: String) -> sqlx::query::Query<'static, sqlx::Postgres, sqlx::postgres::PgArguments> {
    sqlx::query(sqlx::AssertSqlSafe(statement))
}

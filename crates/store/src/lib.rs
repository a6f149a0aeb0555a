//! All SQL. Knows nothing of HTTP or of how a turn runs: states, events and sealed data are opaque here.
//!
//! A [`TenantStore`] is already scoped to one tenant. Only the committer and the sweeps, on [`Store`], span tenants.

mod access;
mod audit;
mod backlog;
mod batch;
mod callbacks;
mod commit;
mod conversations;
mod embeddings;
mod era;
mod erasure;
mod escalations;
mod event_webhooks;
mod fair;
mod inbox;
mod master_keys;
mod memory;
mod migrate;
mod near;
mod notify;
mod part;
mod pool;
mod projects;
mod queue;
mod readiness;
mod retention;
mod rewrite;
mod sealed;
mod search;
mod spans;
mod sweeps;
mod tenants;
mod texts;
mod threads;
mod traces;
mod turns;
mod usage;

use std::sync::Arc;

use self::batch::Batches;
pub use self::callbacks::{DeadlineChange, OverdueCallback};
pub use self::event_webhooks::PendingTurnWebhook;
use self::pool::{Lane, Pool};
pub use self::pool::{PoolStatus, Route};
pub use self::queue::{QueueCounts, QueueFilter, QueuePlace};
pub use self::search::{SEARCHED_WORD_BYTES, SEARCHED_WORDS, SearchTerm, WordsOf};
pub use self::spans::LIVE_SPANS;
pub use self::texts::{TurnRange, TurnText};
pub use self::threads::{ThreadConversation, ThreadPlace, ThreadState};
pub use self::{
    access::*, audit::*, backlog::*, commit::*, conversations::*, era::*, escalations::*, inbox::*, master_keys::*,
    memory::*, notify::*, part::*, projects::*, retention::*, rewrite::Rewrite, sealed::*, tenants::*, traces::*,
    turns::*, usage::*,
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
    #[error("the database's disk is full: {0}")]
    DiskFull(String),
    #[error("this database cannot be used: {0}")]
    Unsuitable(String),
    #[error("the database refused a statement: {0}")]
    Failed(String),
}

pub type Result<T> = std::result::Result<T, StoreError>;

impl StoreError {
    /// Whether the same work may succeed later.
    pub fn is_outage(&self) -> bool {
        matches!(self, StoreError::Unavailable(_) | StoreError::DiskFull(_))
    }
}

/// What a standby answers to a write, and to a read of an unlogged table.
const READ_ONLY: [&str; 2] = ["25006", "0A000"];

/// The SQLSTATEs, and classes of them, that are no fault of the statement.
const OUTAGES: [&str; 12] = [
    "08",    // the connection failed
    "53",    // Postgres is out of some resource
    "57",    // a timeout, or a shutdown
    "58",    // its disk failed
    "25P03", // this replica stalled inside a transaction
    "40P01", // a deadlock
    "55P03", // a lock was not had in time
    "42501", // writes were revoked, as some hosts do over a quota
    // The database, a table, a column or a function is missing, as during a restore.
    "3D000", "42P01", "42703", "42883",
];

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> StoreError {
        use sqlx::Error::*;
        match &error {
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed => {
                StoreError::Unavailable(error.to_string())
            }
            Configuration(why) => StoreError::Unsuitable(why.to_string()),
            Database(database) => {
                let (code, message) = (database.code().unwrap_or_default(), database.message().into());
                if code == "53100" {
                    StoreError::DiskFull(message)
                } else if OUTAGES.iter().chain(&READ_ONLY).any(|class| code.starts_with(class)) {
                    StoreError::Unavailable(message)
                } else {
                    StoreError::Failed(message)
                }
            }
            _ => StoreError::Failed(error.to_string()),
        }
    }
}

/// The statements that a request needs on its way in and out.
struct SharedBatches {
    credentials: Batches<access::Lookup>,
    arrivals: Batches<Arc<inbox::InboxInsert>>,
    rows: Batches<conversations::RowRead>,
    turns: Batches<turns::TurnsRead>,
    memory: Batches<memory::MemoryRead>,
    versions: Batches<projects::CurrentVersionRead>,
    threads: Batches<threads::ThreadRead>,
    assignments: Batches<threads::Assignment>,
    journal: Batches<Arc<inbox::JournalWrite>>,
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

    /// Picks and orders the rows beyond `$2` that have `wanted.status`. Asked for by `=`, Postgres would take
    /// the primary key whenever nearly all rows have one status, and then read them all to find none with another.
    fn of_wanted_status(&self) -> String {
        let (beyond, direction) = self.sql();
        format!(
            "status BETWEEN wanted.status AND wanted.status AND id {beyond} $2 ORDER BY status {direction}, id {direction}"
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
            credentials: Batches::start(pool.clone()),
            arrivals: Batches::start(pool.clone()),
            rows: Batches::start(pool.clone()),
            turns: Batches::start(pool.clone()),
            memory: Batches::start(pool.clone()),
            versions: Batches::start(pool.clone()),
            threads: Batches::start(pool.clone()),
            assignments: Batches::start(pool.clone()),
            journal: Batches::start(pool.clone()),
        };
        Ok(Store { pool, batches: batches.into() })
    }

    pub fn route(&self) -> Route {
        self.pool.route()
    }

    /// With a connection of its own, for leases and the tenants' poll, which must not wait behind requests.
    pub fn heartbeat(&self) -> Store {
        Store { pool: self.pool.in_lane(Lane::Heartbeat), ..self.clone() }
    }

    pub fn tenant(&self, tenant: TenantId) -> TenantStore {
        TenantStore { pool: self.pool.in_lane(Lane::Tenant(tenant.0)), batches: self.batches.clone(), tenant: tenant.0 }
    }

    pub fn pool_status(&self) -> PoolStatus {
        self.pool.status()
    }

    /// Closes the connections that a burst has left behind, so that other replicas can have them.
    pub fn trim_pool(&self) {
        self.pool.close_idle(std::time::Duration::from_secs(30), 2);
    }
}

/// For statements put together from this crate's own constants, never from input.
fn dynamic_query(statement: String) -> sqlx::query::Query<'static, sqlx::Postgres, sqlx::postgres::PgArguments> {
    sqlx::query(sqlx::AssertSqlSafe(statement))
}

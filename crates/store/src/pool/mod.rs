//! Connections to Postgres, direct or through a transaction pooler. No statement waits for ever.
//!
//! sqlx's own pool spends a second round trip on each connection that it gets back. It also serves its callers in
//! one queue, and opens a new connection in place of one that Postgres is still working for.

mod connection;
pub(crate) mod options;
mod route;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use parking_lot::Mutex;
use sqlx::postgres::{PgConnectOptions, PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{Connection as _, Either, Error, Execute, Executor, PgConnection, Postgres, Row, SqlStr};
use tokio::sync::Notify;
use tokio::time::timeout;

use self::connection::Connection;
pub(crate) use self::connection::PooledConnection;
pub use self::route::Route;
use crate::StoreError;
use crate::fair::FairSemaphore;

/// After this long, a statement's outcome counts as unknown.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(8);
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// A connection that has sat idle may have been dropped by a proxy. One in constant use needs no test.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);
/// After Postgres has refused a new connection, the pool makes do with those that it has for this long.
const REOPEN_AFTER: Duration = Duration::from_millis(250);
/// A replica that freezes inside a transaction must not keep its row locks.
const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '4s'";
/// Through a pooler, a setting lasts only as long as its transaction.
const BEGIN_POOLED: &str =
    "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '4s'; SET LOCAL statement_timeout = '7s'";

/// Who a connection is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    /// Batches and background jobs. They share the pool fairly with each tenant.
    Server,
    Tenant(i32),
    /// The batches that are sent to a distant Postgres while another is in flight.
    ExtraBatches,
    /// This and the next have one connection each, beside the pool.
    Commits,
    /// Leases and the tenants' poll. Its writes do not wait for a standby.
    Heartbeat,
}

#[derive(Clone)]
pub(crate) struct Pool {
    shared: Arc<Shared>,
    lane: Lane,
    /// See [`Pool::with_connection`].
    held: Option<Arc<Held>>,
}

struct Held(Mutex<Option<PooledConnection>>);

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(unused) = self.0.get_mut().take() {
            unused.give_back();
        }
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.lane.fmt(formatter)
    }
}

struct Shared {
    options: PgConnectOptions,
    route: Route,
    size: usize,
    common: Section,
    commits: Section,
    heartbeat: Section,
    /// Each open connection holds a clone.
    open: Arc<()>,
    returned: Notify,
    /// When Postgres last refused a new connection, and why.
    refusal: Mutex<Option<(Instant, String)>>,
    read_only_at: Mutex<Option<Instant>>,
    broken_at: Mutex<Option<Instant>>,
    timeouts: AtomicU64,
    era: AtomicI32,
    /// The least that a statement has taken in this era, in microseconds.
    round_trip: AtomicU64,
}

struct Section {
    permits: FairSemaphore<Lane>,
    /// The most recently used comes last.
    idle: Mutex<Vec<Connection>>,
    /// A reserved lane that has no connection holds a clone, and is given the next that the pool gets back.
    wanted: Arc<()>,
}

impl Section {
    fn new(size: usize) -> Section {
        Section { permits: FairSemaphore::shared(size), idle: Mutex::default(), wanted: Arc::default() }
    }
}

pub struct PoolStatus {
    pub size: usize,
    pub in_use: usize,
    pub waiting: usize,
    /// With the reserved ones.
    pub open: usize,
    /// How often no connection could be had in time.
    pub timeouts: u64,
}

pub(crate) async fn with_timeout<T>(work: impl Future<Output = crate::Result<T>>) -> crate::Result<T> {
    timeout(STATEMENT_TIMEOUT, work).await.unwrap_or_else(|_| Err(no_answer().into()))
}

fn timed_out(why: &str) -> Error {
    std::io::Error::new(std::io::ErrorKind::TimedOut, why).into()
}

fn no_answer() -> Error {
    timed_out("no answer came in time")
}

impl Pool {
    pub async fn connect(url: &str, connections: u32) -> crate::Result<Pool> {
        let options = options::parse(url)?;
        let mut first = with_timeout(PgConnection::connect_with(&options).err_into()).await?;
        let encoding: String = sqlx::raw_sql("SHOW server_encoding").fetch_one(&mut first).await?.get(0);
        let route = Route::detect(&mut first).await?;
        first.close().await?;
        if encoding != "UTF8" {
            return Err(StoreError::Unsuitable(format!(
                "its encoding is {encoding}, and Baton needs UTF8; make one with `CREATE DATABASE baton ENCODING 'UTF8' TEMPLATE template0`"
            )));
        }
        let shared = Shared {
            options: if route.wraps_statements() { options.statement_cache_capacity(0) } else { options },
            route,
            size: connections as usize,
            common: Section::new(connections as usize),
            commits: Section::new(1),
            heartbeat: Section::new(1),
            open: Arc::default(),
            returned: Notify::new(),
            refusal: Mutex::default(),
            read_only_at: Mutex::default(),
            broken_at: Mutex::default(),
            timeouts: 0.into(),
            era: 0.into(),
            round_trip: u64::MAX.into(),
        };
        Ok(Pool { shared: shared.into(), lane: Lane::Server, held: None })
    }

    pub fn route(&self) -> Route {
        self.shared.route
    }

    fn is_behind_pooler(&self) -> bool {
        self.route() != Route::Direct
    }

    pub fn in_lane(&self, lane: Lane) -> Pool {
        Pool { shared: self.shared.clone(), lane, held: None }
    }

    /// A handle that already holds the connection for its first statement.
    pub async fn with_connection(&self) -> Result<Pool, Error> {
        let held = Held(Some(self.acquire().await?).into());
        Ok(Pool { held: Some(held.into()), ..self.clone() })
    }

    /// How far away Postgres is. A busy server makes most statements slower, but hardly the quickest.
    pub fn round_trip(&self) -> Duration {
        Duration::from_micros(self.shared.round_trip.load(Relaxed))
    }

    /// After a failover, Postgres may be elsewhere.
    pub fn forget_round_trip(&self) {
        self.shared.round_trip.store(u64::MAX, Relaxed);
    }

    /// The era that this process last saw the database in.
    pub fn known_era(&self) -> &AtomicI32 {
        &self.shared.era
    }

    pub fn status(&self) -> PoolStatus {
        let Shared { size, common, open, timeouts, .. } = &*self.shared;
        PoolStatus {
            size: *size,
            in_use: common.permits.in_use(),
            waiting: common.permits.waiting(),
            open: Arc::strong_count(open) - 1,
            timeouts: timeouts.load(Relaxed),
        }
    }

    /// Whether a connection has broken, or could not be made, since `then`.
    pub fn has_broken_since(&self, then: Instant) -> bool {
        self.shared.broken_at.lock().is_some_and(|at| at >= then)
    }

    /// Leaves room in Postgres for other replicas.
    pub fn close_idle(&self, unused_for: Duration, keeping: usize) {
        let mut idle = self.shared.common.idle.lock();
        let unused = idle.iter().take_while(|connection| connection.used_at.elapsed() >= unused_for).count();
        let going = unused.min(idle.len().saturating_sub(keeping));
        for connection in idle.drain(..going) {
            tokio::spawn(timeout(LONGEST_WAIT, connection.raw.close()));
        }
    }

    fn section(&self) -> &Section {
        match self.lane {
            Lane::Server | Lane::Tenant(_) | Lane::ExtraBatches => &self.shared.common,
            Lane::Commits => &self.shared.commits,
            Lane::Heartbeat => &self.shared.heartbeat,
        }
    }

    fn keep(&self, connection: Connection) {
        self.section().idle.lock().push(connection);
        self.shared.returned.notify_waiters();
    }

    /// A primary that was demoted goes on answering, while the database's name leads elsewhere. A young connection is
    /// kept all the same, so that a database that stays read-only is not flooded with new ones.
    fn may_lead_to_a_standby(&self, connection: &Connection) -> bool {
        const YOUNG: Duration = Duration::from_secs(5);
        let was_read_only = self.shared.read_only_at.lock().is_some_and(|at| at >= connection.opened_at);
        was_read_only && connection.opened_at.elapsed() > YOUNG
    }

    fn note_failure(&self, error: &Error) {
        match error {
            Error::Database(error) if error.code().is_some_and(|code| crate::READ_ONLY.contains(&&*code)) => {
                *self.shared.read_only_at.lock() = Some(Instant::now());
            }
            Error::Database(error) if error.code().is_none_or(|code| !code.starts_with("57P")) => {}
            _ => *self.shared.broken_at.lock() = Some(Instant::now()),
        }
    }

    fn recent_refusal(&self, within: Duration) -> Option<String> {
        self.shared.refusal.lock().clone().filter(|(at, _)| at.elapsed() < within).map(|(_, why)| why)
    }

    /// A new connection, or when Postgres has no room for one, the next that is given back.
    async fn open_or_wait(&self) -> Result<Connection, Error> {
        let Shared { options, common, open, returned, refusal, .. } = &*self.shared;
        let is_reserved = matches!(self.lane, Lane::Commits | Lane::Heartbeat);
        let mut precedence = None;
        let mut connection = loop {
            let next_return = returned.notified();
            if is_reserved || Arc::strong_count(&common.wanted) == 1 {
                if let Some(connection) = common.idle.lock().pop() {
                    break connection;
                }
                if self.recent_refusal(REOPEN_AFTER).is_none() {
                    match PgConnection::connect_with(options).await {
                        Ok(raw) => break Connection::set_up(raw, self).await?,
                        Err(Error::Database(error)) if Arc::strong_count(open) > 1 => {
                            *refusal.lock() = Some((Instant::now(), error.message().into()));
                        }
                        Err(error) => return Err(error),
                    }
                }
            }
            if is_reserved {
                precedence.get_or_insert_with(|| common.wanted.clone());
            }
            _ = timeout(REOPEN_AFTER, next_return).await;
        };
        if self.lane == Lane::Heartbeat && !self.is_behind_pooler() {
            sqlx::raw_sql("SET synchronous_commit = local").execute(&mut connection.raw).await?;
        }
        Ok(connection)
    }

    async fn acquire_untimed(&self) -> Result<PooledConnection, Error> {
        let section = self.section();
        loop {
            let permit = section.permits.acquire(self.lane).await;
            let idle = if Arc::strong_count(&section.wanted) == 1 { section.idle.lock().pop() } else { None };
            let connection = match idle {
                Some(connection) => connection,
                None => Box::pin(self.open_or_wait()).await?,
            };
            if self.may_lead_to_a_standby(&connection) {
                Box::pin(connection.raw.close()).await.ok();
                continue;
            }
            let is_trusted = connection.used_at.elapsed() < TRUSTED_IDLE;
            let mut connection = PooledConnection::new(connection, self.clone(), permit);
            if is_trusted || Box::pin(connection.ping()).await.is_ok() {
                return Ok(connection);
            }
            connection.discard();
        }
    }

    pub async fn acquire(&self) -> Result<PooledConnection, Error> {
        if let Some(connection) = self.held.as_ref().and_then(|held| held.0.lock().take()) {
            return Ok(connection);
        }
        let _span = crate::spans::acquire();
        timeout(LONGEST_WAIT, self.acquire_untimed()).await.unwrap_or_else(|_| {
            self.shared.timeouts.fetch_add(1, Relaxed);
            Err(timed_out(&self.recent_refusal(LONGEST_WAIT).unwrap_or("no connection came free in time".into())))
        })
    }

    pub async fn begin(&self) -> Result<PooledConnection, Error> {
        let mut connection = self.acquire().await?;
        let begin = connection.begin(if self.is_behind_pooler() { BEGIN_POOLED } else { BEGIN });
        timeout(STATEMENT_TIMEOUT, begin).await.unwrap_or_else(|_| Err(no_answer()))?;
        Ok(connection)
    }

    /// For a statement that may rightly take long, such as a scan or a large deletion.
    pub async fn begin_long(&self) -> Result<PooledConnection, Error> {
        let mut transaction = self.begin().await?;
        sqlx::raw_sql("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '7s'")
            .execute(&mut *transaction)
            .await?;
        Ok(transaction)
    }

    /// A transaction that has waited for a conversation's row, which a batch never does.
    pub async fn holding(&self, tenant: i32, conversation: uuid::Uuid) -> Result<PooledConnection, Error> {
        let lock = "SELECT FROM conversations WHERE tenant = $1 AND id = $2 FOR NO KEY UPDATE";
        let mut transaction = self.begin().await?;
        sqlx::query(lock).bind(tenant).bind(conversation).execute(&mut *transaction).await?;
        Ok(transaction)
    }

    async fn run<'q>(
        &self,
        query: impl 'q + Execute<'q, Postgres>,
    ) -> Result<Vec<Either<PgQueryResult, PgRow>>, Error> {
        let work = async {
            let is_wrapped = self.route().wraps_statements();
            let mut connection = if is_wrapped { self.begin().await? } else { self.acquire().await? };
            let sent_at = Instant::now();
            let results = connection.fetch_many(query).try_collect().await?;
            self.shared.round_trip.fetch_min(sent_at.elapsed().as_micros() as u64, Relaxed);
            if is_wrapped {
                connection.commit().await?
            } else {
                connection.give_back()
            }
            Ok(results)
        };
        let results = timeout(STATEMENT_TIMEOUT, work).await.unwrap_or_else(|_| Err(no_answer()));
        results.inspect_err(|error| self.note_failure(error))
    }
}

impl<'p> Executor<'p> for &'p Pool {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, Result<Either<PgQueryResult, PgRow>, Error>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        self.run(query).map_ok(|results| futures::stream::iter(results).map(Ok)).try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<PgRow>, Error>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        self.run(query).map_ok(|results| results.into_iter().find_map(Either::right)).boxed()
    }

    fn prepare_with<'e>(self, sql: SqlStr, parameters: &'e [PgTypeInfo]) -> BoxFuture<'e, Result<PgStatement, Error>>
    where
        'p: 'e,
    {
        async move { self.begin().await?.prepare_with(sql, parameters).await }.boxed()
    }
}

//! A connection on loan from the pool, and what becomes of one that is dropped in the middle of its work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use sqlx::{Connection as _, Error, PgConnection, Row};

use super::{Lane, Pool};
use crate::fair::Permit;

/// Postgres goes on with a statement whose client has given up, so behind a lock they would pile up without end.
/// And a connection keeps its plans, so a scan that suited a small table would go on long after it had grown.
const ON_CONNECT: &str = "SET statement_timeout = '7s'; SET enable_seqscan = off; SET jit = off;
    SELECT pid, backend_start FROM pg_stat_get_activity(pg_backend_pid())";
/// How long a dropped connection may stay silent before Postgres is asked about it.
const SILENCE: Duration = Duration::from_secs(2);

pub(super) struct Connection {
    pub raw: PgConnection,
    /// The process that serves it, and when that began. Unknown behind a pooler.
    backend: Option<(i32, DateTime<Utc>)>,
    pub opened_at: Instant,
    pub used_at: Instant,
    _counted: Arc<()>,
}

impl Connection {
    pub async fn set_up(mut raw: PgConnection, pool: &Pool) -> Result<Connection, Error> {
        let mut backend = None;
        if !pool.is_behind_pooler() {
            let rows = sqlx::raw_sql(ON_CONNECT).fetch_all(&mut raw).await?;
            backend = rows.first().and_then(|row| Some((row.try_get(0).ok()?, row.try_get(1).ok()?)));
        }
        let now = Instant::now();
        Ok(Connection { raw, backend, opened_at: now, used_at: now, _counted: pool.shared.open.clone() })
    }

    /// Waits for the statement that is under way, and ends its transaction. False if the connection is broken.
    async fn reset(&mut self, in_transaction: bool) -> bool {
        // The first error may be the abandoned statement's own.
        let is_ready = self.raw.ping().await.is_ok() || self.raw.ping().await.is_ok();
        is_ready && (!in_transaction || sqlx::raw_sql("ROLLBACK").execute(&mut self.raw).await.is_ok())
    }
}

struct Checkout {
    connection: Connection,
    pool: Pool,
    in_transaction: bool,
    _permit: Permit<Lane>,
    _span: tracing::Span,
}

impl Checkout {
    fn end(mut self) {
        self.connection.used_at = Instant::now();
        self.pool.keep(self.connection);
    }

    /// The permit is held for as long as Postgres works for the connection, so the pool never opens one too many.
    async fn reclaim(mut self) {
        let (pool, backend) = (self.pool.clone(), self.connection.backend);
        let is_usable = tokio::select! {
            is_usable = self.connection.reset(self.in_transaction) => is_usable,
            () = cut_off(&pool, backend) => {
                // The idle ones lead to the same place.
                pool.close_idle(Duration::ZERO, 0);
                false
            }
        };
        if is_usable {
            self.end();
        }
    }
}

/// Completes once it is known that no answer will come, as when a failed primary drops every packet.
async fn cut_off(pool: &Pool, backend: Option<(i32, DateTime<Utc>)>) {
    let statement = "SELECT CASE WHEN state = 'active' THEN true ELSE pg_terminate_backend(pid) IS NULL END
        FROM pg_stat_get_activity($1) WHERE backend_start = $2";
    let heartbeat = pool.in_lane(Lane::Heartbeat);
    loop {
        tokio::time::sleep(SILENCE).await;
        // A pooler bounds its own connections, and the heartbeat never waits for a standby.
        let Some((pid, started)) = backend.filter(|_| pool.lane != Lane::Heartbeat) else { return };
        let is_busy = sqlx::query_scalar(statement).bind(pid).bind(started).fetch_optional(&heartbeat).await;
        if let Ok(None | Some(false)) = is_busy {
            return;
        }
    }
}

/// Dropping it rolls back what it had begun, and the pool then gets it back.
pub(crate) struct PooledConnection(Option<Checkout>);

impl PooledConnection {
    pub(super) fn new(connection: Connection, pool: Pool, permit: Permit<Lane>) -> PooledConnection {
        PooledConnection(Some(Checkout {
            connection,
            pool,
            in_transaction: false,
            _permit: permit,
            _span: crate::spans::connection(),
        }))
    }

    fn checkout(&mut self) -> &mut Checkout {
        self.0.as_mut().expect("the loan ends only when this is dropped")
    }

    /// Saves the round trip that dropping it takes.
    pub(super) fn give_back(mut self) {
        if let Some(checkout) = self.0.take() {
            checkout.end();
        }
    }

    pub(super) fn discard(mut self) {
        self.0 = None;
    }

    pub(super) async fn begin(&mut self, statement: &'static str) -> Result<(), Error> {
        self.checkout().in_transaction = true;
        sqlx::raw_sql(statement).execute(&mut **self).await.map(drop)
    }

    pub async fn commit(mut self) -> Result<(), Error> {
        sqlx::raw_sql("COMMIT").execute(&mut *self).await?;
        self.give_back();
        Ok(())
    }

    pub async fn roll_back(mut self) -> Result<(), Error> {
        sqlx::raw_sql("ROLLBACK").execute(&mut *self).await?;
        self.give_back();
        Ok(())
    }
}

impl Drop for PooledConnection {
    fn drop(&mut self) {
        if let (Some(checkout), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(checkout.reclaim());
        }
    }
}

impl std::ops::Deref for PooledConnection {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.0.as_ref().expect("the loan ends only when this is dropped").connection.raw
    }
}

impl std::ops::DerefMut for PooledConnection {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.checkout().connection.raw
    }
}

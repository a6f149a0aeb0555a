//! Connections to Postgres, direct or through a transaction pooler. No statement waits for ever.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use sqlx::postgres::{PgConnectOptions, PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{Connection, Either, Error, Execute, Executor, PgConnection, Postgres, SqlStr};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::StoreError;

/// After this long, a statement's outcome counts as unknown.
const PATIENCE: Duration = Duration::from_secs(8);
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// A connection that has sat idle may have been dropped by a proxy. One in constant use needs no test.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);
/// A replica that freezes inside a transaction must not keep its row locks.
const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '4s'";
/// Postgres goes on with a statement whose client has given up, so behind a lock they would pile up without end.
/// And a connection keeps its plans, so a scan that suited a small table would go on long after it had grown.
const ON_CONNECT: &str = "SET statement_timeout = '7s'; SET enable_seqscan = off; SET jit = off";
/// Through a pooler, a setting lasts only as long as its transaction, and no plan is kept.
const BEGIN_POOLED: &str =
    "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '4s'; SET LOCAL statement_timeout = '7s'";

/// sqlx's own pool spends a round trip on each connection that it gets back, and cannot be told that one is broken.
#[derive(Clone, Debug)]
pub(crate) struct Pool {
    options: Arc<PgConnectOptions>,
    behind_pooler: bool,
    places: Arc<Semaphore>,
    idle: Arc<parking_lot::Mutex<Vec<(PgConnection, Instant)>>>,
}

/// A connection that is closed unless it is given back, which also rolls back whatever it had begun.
pub(crate) struct Lent {
    connection: PgConnection,
    pool: Pool,
    _place: OwnedSemaphorePermit,
    _span: tracing::Span,
}

pub(crate) async fn patiently<T>(work: impl Future<Output = crate::Result<T>>) -> crate::Result<T> {
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(|_| Err(StoreError::Unavailable("it timed out".into())))
}

impl Pool {
    pub async fn connect(url: &str, connections: u32) -> Result<Pool, Error> {
        // PgBouncer refuses this startup parameter, and no float is read as text.
        let options = url.parse::<PgConnectOptions>()?.extra_float_digits(None).application_name("baton");
        // Postgres has the name from the client's first packet. A pooler can only pass it on later, with `SET`.
        let probe = "SELECT (setting, source) <> ('baton', 'client') FROM pg_settings WHERE name = 'application_name'";
        let connecting = tokio::time::timeout(PATIENCE, PgConnection::connect_with(&options));
        let mut connection = connecting.await.map_err(|_| Error::PoolTimedOut)??;
        let behind_pooler = sqlx::Row::get(&sqlx::raw_sql(probe).fetch_one(&mut connection).await?, 0);
        connection.close().await?;
        Ok(Pool {
            options: if behind_pooler { options.statement_cache_capacity(0) } else { options }.into(),
            behind_pooler,
            places: Semaphore::new(connections as usize).into(),
            idle: Arc::default(),
        })
    }

    pub fn is_behind_pooler(&self) -> bool {
        self.behind_pooler
    }

    /// One more connection, for work that must not wait behind requests.
    pub fn reserved(&self) -> Pool {
        Pool { places: Semaphore::new(1).into(), idle: Arc::default(), ..self.clone() }
    }

    async fn open(&self) -> Result<PgConnection, Error> {
        let mut connection = PgConnection::connect_with(&self.options).await?;
        if !self.behind_pooler {
            sqlx::raw_sql(ON_CONNECT).execute(&mut connection).await?;
        }
        Ok(connection)
    }

    pub async fn lend(&self) -> Result<Lent, Error> {
        let _span = crate::spans::acquire();
        let lend = async {
            let _place = self.places.clone().acquire_owned().await.map_err(|_| Error::PoolClosed)?;
            let connection = loop {
                let Some((mut connection, since)) = self.idle.lock().pop() else {
                    break Box::pin(self.open()).await?;
                };
                if since.elapsed() < TRUSTED_IDLE || Box::pin(connection.ping()).await.is_ok() {
                    break connection;
                }
            };
            Ok(Lent { connection, pool: self.clone(), _place, _span: crate::spans::connection() })
        };
        tokio::time::timeout(LONGEST_WAIT, lend).await.unwrap_or(Err(Error::PoolTimedOut))
    }

    pub async fn begin(&self) -> Result<Lent, Error> {
        let mut lent = self.lend().await?;
        sqlx::raw_sql(if self.behind_pooler { BEGIN_POOLED } else { BEGIN }).execute(&mut *lent).await?;
        Ok(lent)
    }

    /// For a statement that may rightly take long, such as a scan or a large deletion.
    pub async fn begin_long(&self) -> Result<Lent, Error> {
        let mut lent = self.begin().await?;
        sqlx::raw_sql("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '7s'").execute(&mut *lent).await?;
        Ok(lent)
    }

    /// A transaction that has waited for a conversation's row, which a batch never does.
    pub async fn holding(&self, tenant: i32, conversation: uuid::Uuid) -> Result<Lent, Error> {
        let (mut lent, lock) =
            (self.begin().await?, "SELECT FROM conversations WHERE tenant = $1 AND id = $2 FOR NO KEY UPDATE");
        sqlx::query(lock).bind(tenant).bind(conversation).execute(&mut *lent).await?;
        Ok(lent)
    }

    /// A pooler may change servers between preparing a statement and running it, unless both are in one transaction.
    async fn run<'q>(
        &self,
        query: impl 'q + Execute<'q, Postgres>,
    ) -> Result<Vec<Either<PgQueryResult, PgRow>>, Error> {
        let work = async {
            let mut lent = if self.behind_pooler { self.begin().await? } else { self.lend().await? };
            let results = lent.fetch_many(query).try_collect().await?;
            if self.behind_pooler {
                lent.commit().await?
            } else {
                lent.give_back()
            }
            Ok(results)
        };
        tokio::time::timeout(PATIENCE, work).await.unwrap_or(Err(Error::PoolTimedOut))
    }
}

impl Lent {
    fn give_back(self) {
        self.pool.idle.lock().push((self.connection, Instant::now()));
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

impl std::ops::Deref for Lent {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.connection
    }
}

impl std::ops::DerefMut for Lent {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.connection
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

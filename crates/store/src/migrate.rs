//! The schema, embedded in the binary.

use std::time::{Duration, Instant};

use sqlx::SqlSafeStr;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};

use crate::{Result, Store, StoreError};

const MIGRATIONS: [(&str, &str); 10] = [
    ("schema", include_str!("../../../migrations/0001_schema.sql")),
    ("turns", include_str!("../../../migrations/0002_turns.sql")),
    ("recovery", include_str!("../../../migrations/0003_recovery.sql")),
    ("spellings", include_str!("../../../migrations/0004_spellings.sql")),
    ("desk", include_str!("../../../migrations/0005_desk.sql")),
    ("sign_on", include_str!("../../../migrations/0006_sign_on.sql")),
    ("knowledge", include_str!("../../../migrations/0007_knowledge.sql")),
    ("threads", include_str!("../../../migrations/0008_threads.sql")),
    ("callbacks", include_str!("../../../migrations/0009_callbacks.sql")),
    ("search", include_str!("../../../migrations/0010_search.sql")),
];

impl Store {
    /// Safe to run from several processes at once, and through a pooler: all of it is one transaction, under a lock.
    pub async fn migrate(&self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !self.try_to_migrate().await? {
            if Instant::now() > deadline {
                let why = "another session, such as a dump, has held a lock on Baton's tables for two minutes";
                return Err(StoreError::Unavailable(why.into()));
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        self.pool.ensure_era().await.map(drop)
    }

    /// False when a table was in use. Turns queue behind a migration that waits for a lock, so it does not wait long.
    async fn try_to_migrate(&self) -> Result<bool> {
        let migration = |(version, (name, sql)): (i64, (&'static str, &'static str))| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
        };
        let mut migrator = Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect());
        // An older release leaves a newer one's migrations alone.
        migrator.set_locking(false).set_ignore_missing(true);
        let mut connection = self.pool.acquire().await?;
        let mut transaction = sqlx::Connection::begin(&mut *connection).await?;
        let lock = "SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(hashtext('baton migrate'));
            SET LOCAL lock_timeout = '300ms'";
        sqlx::raw_sql(lock).execute(&mut *transaction).await?;
        match migrator.run(&mut *transaction).await {
            Ok(()) => transaction.commit().await?,
            Err(MigrateError::ExecuteMigration(sqlx::Error::Database(error), _))
                if error.code().is_some_and(|code| ["55P03", "40P01"].contains(&&*code)) =>
            {
                transaction.rollback().await?;
                return Ok(false);
            }
            Err(error) => return Err(StoreError::Failed(error.to_string())),
        }
        Ok(true)
    }

    /// Checks that the schema is there, and learns the database's era.
    pub async fn prepare(&self) -> Result<()> {
        let has_table = sqlx::query_scalar("SELECT to_regclass('_sqlx_migrations') IS NOT NULL");
        let applied = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM _sqlx_migrations WHERE success");
        let has_table: bool = has_table.fetch_one(&self.pool).await?;
        if !has_table || applied.fetch_one(&self.pool).await? < MIGRATIONS.len() as i64 {
            return Err(StoreError::Unsuitable("the schema is missing or out of date; run `baton migrate`".into()));
        }
        self.pool.ensure_era().await.map(drop)
    }
}

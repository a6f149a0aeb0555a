//! Which master keys the stored data needs, and moving it from one to another.

use sqlx::Row;

use crate::{Result, Store, TenantId, dynamic_query};

/// A table whose rows each hold a wrapped data key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyedTable {
    Conversations,
    Memory,
    Secrets,
    Models,
    IdentityProviders,
    ThreadKeys,
}

impl KeyedTable {
    pub const ALL: [KeyedTable; 6] = [
        KeyedTable::Conversations,
        KeyedTable::Memory,
        KeyedTable::Secrets,
        KeyedTable::Models,
        KeyedTable::IdentityProviders,
        KeyedTable::ThreadKeys,
    ];

    pub fn table(self) -> &'static str {
        ["conversations", "memory", "secrets", "models", "identity_providers", "thread_keys"][self as usize]
    }

    fn key_columns(self) -> &'static str {
        ["id::text", "project, path, owner", "name", "name", "name", "tenant::text"][self as usize]
    }

    /// Names the row with this key. What is sealed for one place does not open in another.
    pub fn place(self, tenant: TenantId, key: &[impl AsRef<str>]) -> Vec<u8> {
        let mut place = format!("{}\0{}", self.table(), tenant.0);
        key.iter().for_each(|part| place.extend(["\0", part.as_ref()]));
        place.into_bytes()
    }
}

impl Store {
    /// The fingerprints in use, the active one first. A database that has none takes `first`.
    pub async fn master_keys(&self, first: &[u8]) -> Result<Vec<Vec<u8>>> {
        let mut transaction = self.pool.begin().await?;
        sqlx::raw_sql("LOCK master_keys IN SHARE ROW EXCLUSIVE MODE").execute(&mut *transaction).await?;
        let adopt = "INSERT INTO master_keys SELECT $1 WHERE NOT EXISTS (SELECT FROM master_keys)";
        sqlx::query(adopt).bind(first).execute(&mut *transaction).await?;
        let list = sqlx::query_scalar("SELECT fingerprint FROM master_keys ORDER BY activated_at DESC");
        let fingerprints = list.fetch_all(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(fingerprints)
    }

    /// Makes it the key to wrap with, unless running replicas lack it. Gives how many do.
    pub async fn activate_master_key(&self, fingerprint: &[u8]) -> Result<i64> {
        let statement = "WITH lacking AS (
                SELECT count(*) FROM replicas WHERE seen_at > now() - interval '10 seconds' AND $1 <> ALL (master_keys)
            ), activated AS (
                INSERT INTO master_keys SELECT $1 FROM lacking WHERE count = 0 ON CONFLICT (fingerprint) DO UPDATE SET activated_at = now()
            )
            SELECT count FROM lacking";
        Ok(sqlx::query_scalar(statement).bind(fingerprint).fetch_one(&self.pool).await?)
    }

    /// One pass over the table, a few pages at a time. `rewrap` gets a row's place and its wrapped key.
    /// Gives how many rows had another key than `active`, those that were locked and skipped included.
    pub async fn rewrap<E: From<crate::StoreError>>(
        &self,
        keyed_table: KeyedTable,
        active: &[u8],
        rewrap: impl Fn(&[u8], &[u8]) -> std::result::Result<Vec<u8>, E>,
    ) -> std::result::Result<usize, E> {
        const PAGES: i64 = 64;
        let (table, stored) = (keyed_table.table(), crate::StoreError::from);
        let stale =
            format!("FROM {table} WHERE ctid >= $1::tid AND ctid < $2::tid AND substr(wrapped_key, 1, 4) <> $3");
        let size = "SELECT pg_relation_size($1::regclass) / current_setting('block_size')::int";
        let (mut page, mut found) = (0, 0);
        while page <= sqlx::query_scalar::<_, i64>(size).bind(table).fetch_one(&self.pool).await.map_err(stored)? {
            let in_range = |statement| {
                dynamic_query(statement)
                    .bind(format!("({page},0)"))
                    .bind(format!("({},0)", page + PAGES))
                    .bind(active.to_vec())
            };
            let mut transaction = self.pool.begin_long().await.map_err(stored)?;
            found += in_range(format!("SELECT {stale}")).fetch_all(&mut *transaction).await.map_err(stored)?.len();
            let lock = format!(
                "SELECT ctid::text, tenant, ARRAY[{}], wrapped_key {stale} FOR NO KEY UPDATE SKIP LOCKED",
                keyed_table.key_columns()
            );
            let (mut rows, mut keys) = (Vec::<String>::new(), Vec::new());
            for row in in_range(lock).fetch_all(&mut *transaction).await.map_err(stored)? {
                rows.push(row.get(0));
                keys.push(rewrap(&keyed_table.place(TenantId(row.get(1)), &row.get::<Vec<String>, _>(2)), row.get(3))?);
            }
            let update = dynamic_query(format!(
                "UPDATE {table} SET wrapped_key = ($2::bytea[])[array_position($1::tid[], ctid)] WHERE ctid = ANY ($1::tid[])"
            ));
            update.bind(rows).bind(keys).execute(&mut *transaction).await.map_err(stored)?;
            transaction.commit().await.map_err(stored)?;
            page += PAGES;
        }
        Ok(found)
    }

    /// Forgets every other key, unless one snapshot still shows a row that needs it. From then on, none can be stored.
    pub async fn drop_other_master_keys(&self, active: &[u8]) -> Result<bool> {
        let unused = KeyedTable::ALL.map(|keyed_table| {
            format!("NOT EXISTS (SELECT FROM {} WHERE substr(wrapped_key, 1, 4) <> $1)", keyed_table.table())
        });
        let query = dynamic_query(format!(
            "WITH checked AS (SELECT {} AS unused), dropped AS (DELETE FROM master_keys USING checked WHERE unused AND fingerprint <> $1)
            SELECT unused FROM checked",
            unused.join(" AND ")
        ));
        // A scan of a large table takes longer than a lone statement may.
        let mut transaction = self.pool.begin_long().await?;
        let unused = query.bind(active.to_vec()).fetch_one(&mut *transaction).await?.get(0);
        transaction.commit().await?;
        Ok(unused)
    }
}

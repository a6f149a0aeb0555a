//! Persistent memory. Conversations share it, so it is never cached.
//!
//! A turn's commit is a compare-and-swap against what the turn read. If that has changed, it commits again with the rows
//! locked, and applies its changes to what they hold then.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sqlx::{PgConnection, Row};

use crate::batch::{Batched, LARGEST_SHARED, by_place};
use crate::pool::Pool;
use crate::{Result, Sealed, StoreError, TenantId, TenantStore};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemoryPlace {
    /// A user's id, or empty for the project's own memory.
    pub owner: String,
    pub project: String,
    pub path: String,
}

type Update = dyn Fn(Option<Sealed>) -> std::result::Result<Option<Sealed>, String> + Send + Sync;

pub struct MemoryChange {
    pub place: MemoryPlace,
    pub ttl_seconds: Option<u64>,
    /// Gives the new value from the current one.
    pub update: Box<Update>,
}

/// What was found at each place. One that is left out counts as empty.
pub type MemoryValues = BTreeMap<MemoryPlace, Option<Sealed>>;

/// What all of a turn's changes make of one row.
pub(crate) struct MemorySwap {
    pub place: MemoryPlace,
    /// The wrapped key of the value that it replaces. Each value has a new key, so this serves as its version.
    pub expected: Option<Vec<u8>>,
    pub value: Option<Sealed>,
    pub ttl: Option<Duration>,
}

fn place(row: &sqlx::postgres::PgRow) -> MemoryPlace {
    MemoryPlace { owner: row.get("owner"), project: row.get("project"), path: row.get("path") }
}

fn live_value(row: &sqlx::postgres::PgRow) -> Option<Sealed> {
    let is_expired = row.get::<Option<bool>, _>("expired") == Some(true);
    stored_value(row).filter(|_| !is_expired)
}

fn stored_value(row: &sqlx::postgres::PgRow) -> Option<Sealed> {
    Option::zip(row.get("wrapped_key"), row.get("sealed")).map(|(wrapped_key, bytes)| Sealed { wrapped_key, bytes })
}

pub(crate) fn columns<'p>(
    places: impl IntoIterator<Item = &'p MemoryPlace>,
) -> (Vec<&'p str>, Vec<&'p str>, Vec<&'p str>) {
    places.into_iter().map(|place| (&*place.owner, &*place.project, &*place.path)).collect()
}

/// A read of more places than this goes alone, so that others do not wait for it.
const MOST_SHARED_PLACES: usize = 256;

pub(crate) struct MemoryRead {
    tenant: i32,
    places: Vec<MemoryPlace>,
}

/// A value for each place of a read, or `None` if together they are too large.
type Recalled = Option<Vec<Option<Sealed>>>;

async fn recall(pool: &Pool, reads: &[MemoryRead], most_bytes: i64) -> Result<Vec<Recalled>> {
    // The subqueries hide the arrays' sizes, or Postgres would plan the statement afresh each time.
    let statement = "SELECT place, wrapped_key, sealed FROM (
            SELECT place, nth, wrapped_key, sealed, sum(octet_length(sealed)) OVER (PARTITION BY place) AS bytes
            FROM unnest((SELECT $1), (SELECT $2), (SELECT $3), (SELECT $4), (SELECT $5))
                WITH ORDINALITY wanted (place, tenant, owner, project, path, nth)
            LEFT JOIN LATERAL (
                SELECT wrapped_key, sealed FROM memory
                WHERE (tenant, owner, project, path) = (wanted.tenant, wanted.owner, wanted.project, wanted.path)
                    AND (expires_at IS NULL OR expires_at >= now()) LIMIT 1
            ) stored ON true
        ) found WHERE coalesce(bytes, 0) <= $6 ORDER BY nth";
    let (askers, tenants): (Vec<i64>, Vec<i32>) =
        (1..).zip(reads).flat_map(|(place, read)| read.places.iter().map(move |_| (place, read.tenant))).unzip();
    let (owners, projects, paths) = columns(reads.iter().flat_map(|read| &read.places));
    let query = sqlx::query(statement).bind(askers).bind(tenants).bind(owners).bind(projects).bind(paths);
    let found = by_place(reads.len(), &query.bind(most_bytes).fetch_all(pool).await?, stored_value);
    Ok(found.into_iter().zip(reads).map(|(found, read)| (found.len() == read.places.len()).then_some(found)).collect())
}

impl Batched for MemoryRead {
    type Answer = Recalled;

    async fn run(pool: &Pool, reads: &[Self]) -> Result<Vec<Recalled>> {
        recall(pool, reads, LARGEST_SHARED as i64).await
    }
}

impl TenantStore {
    /// One result for each place, in order. `None` if together they are over `most_bytes`, which must be at least
    /// `LARGEST_SHARED`.
    pub async fn memory(&self, places: &[MemoryPlace], most_bytes: i64) -> Result<Recalled> {
        let read = || MemoryRead { tenant: self.tenant, places: places.into() };
        if places.len() <= MOST_SHARED_PLACES
            && let Some(values) = self.batches.memory.try_ask(read()).await?
        {
            return Ok(Some(values));
        }
        Ok(recall(&self.pool, &[read()], most_bytes).await?.pop().flatten())
    }

    /// All that is stored about one user.
    pub async fn memory_of(&self, user_id: &str) -> Result<Vec<(MemoryPlace, Sealed)>> {
        let statement =
            "SELECT *, expires_at < now() AS expired FROM memory WHERE tenant = $1 AND owner = $2 AND owner <> ''
            ORDER BY project, path";
        let rows = sqlx::query(statement).bind(self.tenant).bind(user_id).fetch_all(&self.pool).await?;
        Ok(rows.iter().filter_map(|row| Some((place(row), live_value(row)?))).collect())
    }
}

pub(crate) fn swaps(changes: &[MemoryChange], current: &MemoryValues) -> Result<Vec<MemorySwap>> {
    let mut swaps = BTreeMap::new();
    for MemoryChange { place, ttl_seconds, update } in changes {
        let swap = swaps.entry(place).or_insert_with(|| {
            let value = current.get(place).cloned().flatten();
            let expected = value.as_ref().map(|sealed| sealed.wrapped_key.clone());
            MemorySwap { place: place.clone(), expected, value, ttl: None }
        });
        swap.value = update(swap.value.take()).map_err(StoreError::Failed)?;
        swap.ttl = ttl_seconds.map(Duration::from_secs);
    }
    Ok(swaps.into_values().collect())
}

/// Locks and reads the rows that `changes` name, in key order so that two turns cannot deadlock. A missing row is added
/// empty, under a lock that keeps a batch from adding it too and then waiting for this transaction.
pub(crate) async fn lock(
    connection: &mut PgConnection,
    tenant: TenantId,
    changes: &[MemoryChange],
) -> Result<MemoryValues> {
    if changes.is_empty() {
        return Ok(MemoryValues::new());
    }
    let statement = "INSERT INTO memory (tenant, owner, project, path)
        SELECT $1, owner, project, path FROM unnest($2, $3, $4) wanted (owner, project, path),
            pg_advisory_xact_lock_shared(memory_lock($1, owner, project))
        ON CONFLICT (tenant, owner, project, path) DO UPDATE SET path = excluded.path
        RETURNING owner, project, path, wrapped_key, sealed, expires_at < now() AS expired";
    let (owners, projects, paths) = columns(BTreeSet::from_iter(changes.iter().map(|change| &change.place)));
    let rows =
        sqlx::query(statement).bind(tenant.0).bind(owners).bind(projects).bind(paths).fetch_all(connection).await?;
    Ok(rows.iter().map(|row| (place(row), live_value(row))).collect())
}

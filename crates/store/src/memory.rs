//! Persistent memory. Conversations share it, so it is never cached and is changed under row locks.

use sqlx::{PgConnection, Row};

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
    /// Gives the new value from the current one, while its row is locked.
    pub update: Box<Update>,
}

fn live_value(row: &sqlx::postgres::PgRow) -> Option<Sealed> {
    let is_expired = row.get::<Option<bool>, _>("expired") == Some(true);
    stored_value(row).filter(|_| !is_expired)
}

fn stored_value(row: &sqlx::postgres::PgRow) -> Option<Sealed> {
    Option::zip(row.get("wrapped_key"), row.get("sealed")).map(|(wrapped_key, bytes)| Sealed { wrapped_key, bytes })
}

impl TenantStore {
    /// One result for each place, in order. `None` if together they are over `most_bytes`.
    pub async fn memory(&self, places: &[MemoryPlace], most_bytes: i64) -> Result<Option<Vec<Option<Sealed>>>> {
        let statement = "SELECT wrapped_key, sealed FROM (
                SELECT place, wrapped_key, sealed, sum(octet_length(sealed)) OVER () AS bytes
                FROM unnest($2, $3, $4) WITH ORDINALITY wanted (owner, project, path, place)
                LEFT JOIN memory m ON (m.tenant, m.owner, m.project, m.path) = ($1, wanted.owner, wanted.project, wanted.path)
                    AND (expires_at IS NULL OR expires_at >= now())
            ) found WHERE coalesce(bytes, 0) <= $5 ORDER BY place";
        let (owners, projects, paths): (Vec<&str>, Vec<&str>, Vec<&str>) =
            places.iter().map(|place| (&*place.owner, &*place.project, &*place.path)).collect();
        let query = sqlx::query(statement).bind(self.tenant).bind(owners).bind(projects).bind(paths).bind(most_bytes);
        let rows = query.fetch_all(&self.pool).await?;
        Ok((rows.len() == places.len()).then(|| rows.iter().map(stored_value).collect()))
    }

    /// All that is stored about one user.
    pub async fn memory_of(&self, user_id: &str) -> Result<Vec<(MemoryPlace, Sealed)>> {
        let statement =
            "SELECT *, expires_at < now() AS expired FROM memory WHERE tenant = $1 AND owner = $2 AND owner <> ''
            ORDER BY project, path";
        let rows = sqlx::query(statement).bind(self.tenant).bind(user_id).fetch_all(&self.pool).await?;
        let place = |row: &sqlx::postgres::PgRow| MemoryPlace {
            owner: row.get("owner"),
            project: row.get("project"),
            path: row.get("path"),
        };
        Ok(rows.iter().filter_map(|row| Some((place(row), live_value(row)?))).collect())
    }
}

/// Rows are locked in key order, so that two turns cannot deadlock.
pub(crate) async fn apply(connection: &mut PgConnection, tenant: TenantId, changes: &[MemoryChange]) -> Result<()> {
    let mut ordered: Vec<&MemoryChange> = changes.iter().collect();
    ordered.sort_by_key(|change| &change.place);
    for MemoryChange { place, ttl_seconds, update } in ordered {
        let at_place =
            |statement| sqlx::query(statement).bind(tenant.0).bind(&place.owner).bind(&place.project).bind(&place.path);
        let lock = "INSERT INTO memory (tenant, owner, project, path) VALUES ($1, $2, $3, $4)
            ON CONFLICT (tenant, owner, project, path) DO UPDATE SET path = excluded.path RETURNING wrapped_key, sealed, expires_at < now() AS expired";
        let current = live_value(&at_place(lock).fetch_one(&mut *connection).await?);
        let write = match update(current).map_err(StoreError::Failed)? {
            None => at_place("DELETE FROM memory WHERE (tenant, owner, project, path) = ($1, $2, $3, $4)"),
            Some(sealed) => at_place("UPDATE memory SET wrapped_key = $5, sealed = $6, expires_at = now() + $7 WHERE (tenant, owner, project, path) = ($1, $2, $3, $4)")
                .bind(sealed.wrapped_key)
                .bind(sealed.bytes)
                .bind(ttl_seconds.map(std::time::Duration::from_secs)),
        };
        write.execute(&mut *connection).await?;
    }
    Ok(())
}

//! Tenants, their limits, and the end of one.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::postgres::PgRow;

use crate::{Actor, Result, Store, TenantId, TenantStore, dynamic_query};

/// For all replicas together. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub requests_per_second: Option<i64>,
    pub connections: Option<i64>,
    pub concurrent_turns: Option<i64>,
    pub tokens_per_day: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Terms {
    pub suspended: bool,
    pub limits: Limits,
    /// Private ranges that this tenant alone may reach.
    pub allow_outbound: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct TenantRow {
    pub id: TenantId,
    pub name: String,
    pub terms: Terms,
    pub revision: i32,
    pub erasures: i32,
    /// Since midnight UTC. Counted only when there is a limit.
    pub tokens_today: i64,
    pub read_at: DateTime<Utc>,
    /// Each retired version's id, and whether its conversations escalate.
    pub retired: Vec<(i32, bool)>,
}

const TENANTS: &str = "SELECT t.*, now() AS read_at,
        CASE WHEN tokens_per_day IS NULL THEN 0 ELSE (
            SELECT coalesce(sum(tokens), 0)::bigint FROM usage
            WHERE tenant = t.id AND seconds = 3600 AND start >= date_trunc('day', now(), 'UTC')
        ) END AS tokens_today,
        ARRAY(
            SELECT CASE WHEN retired = 'escalate' THEN -id ELSE id END FROM project_versions
            WHERE tenant = t.id AND retired IS NOT NULL
        ) AS retired
    FROM tenants t";

fn tenant(row: &PgRow) -> TenantRow {
    let limits = Limits {
        requests_per_second: row.get("requests_per_second"),
        connections: row.get("connections"),
        concurrent_turns: row.get("concurrent_turns"),
        tokens_per_day: row.get("tokens_per_day"),
    };
    TenantRow {
        id: TenantId(row.get("id")),
        name: row.get("name"),
        terms: Terms { suspended: row.get("suspended"), limits, allow_outbound: row.get("outbound") },
        revision: row.get("revision"),
        erasures: row.get("erasures"),
        tokens_today: row.get("tokens_today"),
        read_at: row.get("read_at"),
        retired: row.get::<Vec<i32>, _>("retired").into_iter().map(|id| (id.abs(), id < 0)).collect(),
    }
}

impl Store {
    /// The tenant, and whether this call created it. Only a new one takes `limits`.
    pub async fn ensure_tenant(&self, name: &str, limits: Limits) -> Result<(TenantId, bool)> {
        let statement = "INSERT INTO tenants (name, requests_per_second, connections, concurrent_turns, tokens_per_day)
            VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING id, xmax = 0";
        let query = sqlx::query(statement).bind(name).bind(limits.requests_per_second).bind(limits.connections);
        let row = query.bind(limits.concurrent_turns).bind(limits.tokens_per_day).fetch_one(&self.pool).await?;
        Ok((TenantId(row.get(0)), row.get(1)))
    }

    /// One tenant by name, or all of them in name order.
    pub async fn tenants_named(&self, name: Option<&str>) -> Result<Vec<TenantRow>> {
        let query = dynamic_query(format!("{TENANTS} WHERE $1::text IS NULL OR name = $1 ORDER BY name"));
        Ok(query.bind(name).fetch_all(&self.pool).await?.iter().map(tenant).collect())
    }

    pub async fn tenants(&self, ids: &[TenantId]) -> Result<Vec<TenantRow>> {
        let (query, ids) = (dynamic_query(format!("{TENANTS} WHERE id = ANY ($1)")), ids.iter().map(|id| id.0));
        Ok(query.bind(ids.collect::<Vec<_>>()).fetch_all(&self.pool).await?.iter().map(tenant).collect())
    }
}

impl TenantStore {
    /// Gives the terms as they are after the change.
    pub async fn change_terms(&self, actor: Actor<'_>, change: impl FnOnce(&mut Terms)) -> Result<Terms> {
        let mut transaction = self.pool.begin().await?;
        let lock = dynamic_query(format!("{TENANTS} WHERE id = $1 FOR NO KEY UPDATE OF t"));
        let TenantRow { name, terms: before, .. } = tenant(&lock.bind(self.tenant).fetch_one(&mut *transaction).await?);
        let mut terms = before.clone();
        change(&mut terms);
        if terms == before {
            transaction.roll_back().await?;
            return Ok(terms);
        }
        let statement = "UPDATE tenants SET suspended = $2, outbound = $3,
            requests_per_second = $4, connections = $5, concurrent_turns = $6, tokens_per_day = $7 WHERE id = $1";
        let query = sqlx::query(statement).bind(self.tenant).bind(terms.suspended).bind(&terms.allow_outbound);
        let query = query.bind(terms.limits.requests_per_second).bind(terms.limits.connections);
        query.bind(terms.limits.concurrent_turns).bind(terms.limits.tokens_per_day).execute(&mut *transaction).await?;
        self.commit_revised(transaction, actor.did("tenant.changed", &name).with(serde_json::json!(terms))).await?;
        Ok(terms)
    }

    /// Removes all that the tenant has, in batches. If it is interrupted, the tenant is left suspended.
    pub async fn delete(&self, actor: Actor<'_>) -> Result<()> {
        self.change_terms(actor, |terms| terms.suspended = true).await?;
        // With no project, no conversation can start. One that was starting commits before the horizon moves.
        sqlx::query("DELETE FROM projects WHERE tenant = $1").bind(self.tenant).execute(&self.pool).await?;
        self.pool.settled_horizon().await?;
        while self.erase_any().await? {}
        for table in ["memory", "usage", "trace_shapes", "audit"] {
            while crate::sweeps::delete_batch(&self.pool, table, &format!("tenant = {}", self.tenant)).await? {}
        }
        sqlx::query("DELETE FROM tenants WHERE id = $1").bind(self.tenant).execute(&self.pool).await?;
        Ok(())
    }
}

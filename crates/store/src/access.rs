//! Tenants, their API keys, and conversation tokens. Only hashes of credentials are stored.

use chrono::{DateTime, Utc};
use sqlx::Row;
use sqlx::postgres::PgRow;
use uuid::Uuid;

use crate::{Page, Result, Store, TenantId, TenantStore, assembled};

#[derive(Clone, Debug)]
pub struct KeyRow {
    pub id: Uuid,
    pub role: String,
    pub name: String,
    pub created_at: DateTime<Utc>,
}

#[derive(Clone, Debug)]
pub struct Tenant {
    pub id: TenantId,
    pub name: String,
}

fn key(row: &PgRow) -> KeyRow {
    KeyRow { id: row.get("id"), role: row.get("role"), name: row.get("name"), created_at: row.get("created_at") }
}

fn tenant(row: &PgRow) -> Tenant {
    Tenant { id: TenantId(row.get("tenant")), name: row.get("tenant_name") }
}

impl Store {
    /// The tenant, and whether this call created it.
    pub async fn ensure_tenant(&self, name: &str) -> Result<(Tenant, bool)> {
        let statement = "INSERT INTO tenants (name) VALUES ($1) ON CONFLICT (name) DO UPDATE SET name = excluded.name
            RETURNING id AS tenant, name AS tenant_name, xmax = 0 AS created";
        let row = sqlx::query(statement).bind(name).fetch_one(&self.pool).await?;
        Ok((tenant(&row), row.get("created")))
    }

    pub async fn find_key(&self, hash: &[u8]) -> Result<Option<(Tenant, KeyRow)>> {
        let statement =
            "SELECT k.*, t.name AS tenant_name FROM api_keys k JOIN tenants t ON t.id = k.tenant WHERE hash = $1";
        Ok(sqlx::query(statement).bind(hash).fetch_optional(&self.pool).await?.map(|row| (tenant(&row), key(&row))))
    }

    /// The conversation that a token opens, and until when.
    pub async fn find_token(&self, hash: &[u8]) -> Result<Option<(Tenant, Uuid, DateTime<Utc>)>> {
        let statement = "SELECT k.*, t.name AS tenant_name FROM conversation_tokens k JOIN tenants t ON t.id = k.tenant WHERE hash = $1 AND expires_at > now()";
        let row = sqlx::query(statement).bind(hash).fetch_optional(&self.pool).await?;
        Ok(row.map(|row| (tenant(&row), row.get("conversation"), row.get("expires_at"))))
    }
}

impl TenantStore {
    /// `None` when the key belongs to another tenant.
    pub async fn add_key(&self, hash: &[u8], role: &str, name: &str) -> Result<Option<KeyRow>> {
        let statement = "INSERT INTO api_keys (tenant, id, hash, role, name) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (hash) DO UPDATE SET role = excluded.role WHERE api_keys.tenant = excluded.tenant RETURNING *";
        let query = sqlx::query(statement).bind(self.tenant).bind(Uuid::now_v7()).bind(hash).bind(role).bind(name);
        Ok(query.fetch_optional(&self.pool).await?.as_ref().map(key))
    }

    pub async fn keys(&self, page: Page<Uuid>) -> Result<Vec<KeyRow>> {
        let (beyond, direction) = page.sql();
        let query = assembled(format!(
            "SELECT * FROM api_keys WHERE tenant = $1 AND id {beyond} $2 ORDER BY id {direction} LIMIT $3"
        ));
        Ok(query
            .bind(self.tenant)
            .bind(page.start())
            .bind(page.limit as i64)
            .fetch_all(&self.pool)
            .await?
            .iter()
            .map(key)
            .collect())
    }

    /// The hash of the key that was removed.
    pub async fn revoke_key(&self, id: Uuid) -> Result<Option<Vec<u8>>> {
        let statement = "DELETE FROM api_keys WHERE tenant = $1 AND id = $2 RETURNING hash";
        Ok(sqlx::query_scalar(statement).bind(self.tenant).bind(id).fetch_optional(&self.pool).await?)
    }

    /// False when there is no such conversation.
    pub async fn add_token(&self, conversation: Uuid, hash: &[u8], expires_at: DateTime<Utc>) -> Result<bool> {
        let statement = "INSERT INTO conversation_tokens (tenant, conversation, hash, expires_at)
            SELECT tenant, id, $3, $4 FROM conversations WHERE tenant = $1 AND id = $2 FOR KEY SHARE";
        let query = sqlx::query(statement).bind(self.tenant).bind(conversation).bind(hash).bind(expires_at);
        Ok(query.execute(&self.pool).await?.rows_affected() == 1)
    }
}

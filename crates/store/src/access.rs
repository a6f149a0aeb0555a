//! API keys, conversation tokens and console sessions. Only their hashes are stored.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::json;
use sqlx::Row;
use sqlx::postgres::PgRow;
use uuid::Uuid;

use crate::batch::{Batched, by_place, column};
use crate::pool::Pool;
use crate::{Actor, Page, Result, Store, TenantId, TenantStore, dynamic_query};

#[derive(Clone, Debug)]
pub struct KeyRow {
    pub tenant: TenantId,
    pub id: Uuid,
    pub role: String,
    pub name: String,
    pub created_at: DateTime<Utc>,
}

fn key(row: &PgRow) -> KeyRow {
    KeyRow {
        tenant: TenantId(row.get("tenant")),
        id: row.get("id"),
        role: row.get("role"),
        name: row.get("name"),
        created_at: row.get("created_at"),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CredentialKind {
    Key,
    Token,
    Session,
}

/// Whose a credential is.
#[derive(Clone, Copy, Debug)]
pub enum Holder {
    /// The key itself, or the one that made the token or the session.
    Key(Uuid),
    /// Someone whom the tenant's identity provider has signed in.
    Person(Uuid),
}

impl Holder {
    /// As the API and the audit log write it.
    pub fn id(self) -> String {
        match self {
            Holder::Key(id) => format!("key_{}", id.simple()),
            Holder::Person(id) => format!("person_{}", id.simple()),
        }
    }
}

/// Someone whom the identity provider has just signed in.
pub struct Person {
    pub id: Uuid,
    pub name: String,
    pub email: Option<String>,
    pub issuer: String,
    pub role: &'static str,
    /// Names the settings that gave the role.
    pub provider_updated_at: DateTime<Utc>,
}

pub struct Credential {
    pub tenant: TenantId,
    pub holder: Holder,
    pub name: String,
    pub role: String,
    /// The only conversation that a token opens.
    pub conversation: Option<Uuid>,
    pub expires_at: Option<DateTime<Utc>>,
}

pub(crate) struct Lookup(CredentialKind, [u8; 32]);

/// Anyone can send made-up keys. However many come, they take one connection, and 50 statements a second.
impl Batched for Lookup {
    type Answer = Vec<Credential>;
    const LARGEST: usize = 4_096;
    const OVERLAPS: bool = false;

    async fn run(pool: &Pool, lookups: &[Self]) -> Result<Vec<Self::Answer>> {
        const REST_AFTER_A_MISS: Duration = Duration::from_millis(20);
        let statement = "SELECT place, found.* FROM unnest((SELECT $1), (SELECT $2)) WITH ORDINALITY wanted (kind, hash, place), LATERAL (
                SELECT k.tenant, k.id, k.name, k.role, false AS is_person, NULL::uuid AS conversation, NULL::timestamptz AS expires_at
                FROM api_keys k WHERE kind = 0 AND k.hash = wanted.hash
                UNION ALL
                SELECT k.tenant, k.id, k.name, k.role, false, conversation, expires_at
                FROM conversation_tokens t JOIN api_keys k ON (k.tenant, k.id) = (t.tenant, t.api_key)
                WHERE kind = 1 AND t.hash = wanted.hash AND expires_at > now()
                UNION ALL
                SELECT k.tenant, k.id, k.name, k.role, false, NULL, expires_at
                FROM console_sessions s JOIN api_keys k ON (k.tenant, k.id) = (s.tenant, s.api_key)
                WHERE kind = 2 AND s.hash = wanted.hash AND expires_at > now()
                UNION ALL
                SELECT s.tenant, s.person, s.name, s.role, true, NULL, expires_at
                FROM console_sessions s JOIN identity_providers p ON (p.tenant, p.updated_at) = (s.tenant, s.provider_updated_at)
                WHERE kind = 2 AND s.hash = wanted.hash AND expires_at > now()
                LIMIT 1
            ) found";
        let query = sqlx::query(statement).bind(column(lookups, |lookup| lookup.0 as i32));
        let rows = query.bind(column(lookups, |lookup| lookup.1)).fetch_all(pool).await?;
        if rows.len() < lookups.len() {
            tokio::time::sleep(REST_AFTER_A_MISS).await;
        }
        let credential = |row: &PgRow| Credential {
            tenant: TenantId(row.get("tenant")),
            holder: if row.get("is_person") { Holder::Person(row.get("id")) } else { Holder::Key(row.get("id")) },
            name: row.get("name"),
            role: row.get("role"),
            conversation: row.get("conversation"),
            expires_at: row.get("expires_at"),
        };
        Ok(by_place(lookups.len(), &rows, credential))
    }
}

impl Store {
    pub async fn find_credential(&self, kind: CredentialKind, hash: [u8; 32]) -> Result<Option<Credential>> {
        Ok(self.batches.credentials.ask(Lookup(kind, hash)).await?.pop())
    }
}

impl TenantStore {
    /// `None` when the key belongs to another tenant.
    pub async fn add_key(&self, actor: Actor<'_>, hash: &[u8], role: &str, name: &str) -> Result<Option<KeyRow>> {
        let statement = "INSERT INTO api_keys (tenant, id, hash, role, name) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (hash) DO UPDATE SET role = excluded.role WHERE api_keys.tenant = excluded.tenant RETURNING *";
        let (mut transaction, id) = (self.pool.begin().await?, Uuid::now_v7());
        let query = sqlx::query(statement).bind(self.tenant).bind(id).bind(hash).bind(role).bind(name);
        let added = query.fetch_optional(&mut *transaction).await?.as_ref().map(key);
        if added.as_ref().is_some_and(|key| key.id == id) {
            let details = json!({"role": role, "name": name});
            self.commit_audited(transaction, actor.did("key.created", &Holder::Key(id).id()).with(details)).await?;
        } else {
            transaction.commit().await?;
        }
        Ok(added)
    }

    pub async fn keys(&self, page: Page<Uuid>) -> Result<Vec<KeyRow>> {
        let (beyond, direction) = page.sql();
        let query = dynamic_query(format!(
            "SELECT * FROM api_keys WHERE tenant = $1 AND id {beyond} $2 ORDER BY id {direction} LIMIT $3"
        ));
        let rows = query.bind(self.tenant).bind(page.start()).bind(page.limit as i64).fetch_all(&self.pool).await?;
        Ok(rows.iter().map(key).collect())
    }

    /// False when there is no such key.
    pub async fn revoke_key(&self, actor: Actor<'_>, id: Uuid) -> Result<bool> {
        let mut transaction = self.pool.begin().await?;
        let revoke = sqlx::query("DELETE FROM api_keys WHERE tenant = $1 AND id = $2").bind(self.tenant).bind(id);
        let revoked = revoke.execute(&mut *transaction).await?.rows_affected() == 1;
        match revoked {
            true => self.commit_revised(transaction, actor.did("key.revoked", &Holder::Key(id).id())).await?,
            false => transaction.roll_back().await?,
        }
        Ok(revoked)
    }

    pub async fn add_session(&self, hash: &[u8], key: Uuid, expires_at: DateTime<Utc>) -> Result<()> {
        let statement = "INSERT INTO console_sessions (tenant, hash, api_key, expires_at)
            SELECT tenant, $2, id, $4 FROM api_keys WHERE tenant = $1 AND id = $3 FOR KEY SHARE";
        sqlx::query(statement).bind(self.tenant).bind(hash).bind(key).bind(expires_at).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn add_person_session(&self, hash: &[u8], person: &Person, expires_at: DateTime<Utc>) -> Result<()> {
        let statement =
            "INSERT INTO console_sessions (tenant, hash, person, name, role, provider_updated_at, expires_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7)";
        let query = sqlx::query(statement).bind(self.tenant).bind(hash).bind(person.id).bind(&person.name);
        let query = query.bind(person.role).bind(person.provider_updated_at).bind(expires_at);
        let mut transaction = self.pool.begin().await?;
        query.execute(&mut *transaction).await?;
        let id = Holder::Person(person.id).id();
        let details = json!({"name": person.name, "email": person.email, "role": person.role, "issuer": person.issuer});
        self.commit_audited(transaction, Actor(&id).did("person.signed_in", &id).with(details)).await
    }

    /// The tenant's new revision makes every replica look its callers up again.
    pub async fn end_session(&self, hash: &[u8]) -> Result<()> {
        let statement = "WITH ended AS (DELETE FROM console_sessions WHERE tenant = $1 AND hash = $2)
            UPDATE tenants SET revision = random_id() WHERE id = $1";
        sqlx::query(statement).bind(self.tenant).bind(hash).execute(&self.pool).await?;
        Ok(())
    }

    /// False when there is no such conversation.
    pub async fn add_token(
        &self,
        conversation: Uuid,
        hash: &[u8],
        key: Uuid,
        expires_at: DateTime<Utc>,
    ) -> Result<bool> {
        let statement = "INSERT INTO conversation_tokens (tenant, conversation, hash, api_key, expires_at)
            SELECT tenant, id, $3, $4, $5 FROM conversations WHERE tenant = $1 AND id = $2 FOR KEY SHARE";
        let query = sqlx::query(statement).bind(self.tenant).bind(conversation).bind(hash).bind(key).bind(expires_at);
        Ok(query.execute(&self.pool).await?.rows_affected() == 1)
    }
}

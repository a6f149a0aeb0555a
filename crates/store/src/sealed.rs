//! A tenant's secrets, models and identity provider: named values, each sealed under a key of its own.

use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::Row;

use crate::{Actor, KeyedTable, Result, TenantStore, dynamic_query};

/// The kinds of tenant setting that are stored encrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SealedKind {
    Secrets,
    Models,
    IdentityProviders,
}

impl SealedKind {
    pub fn keyed_table(self) -> KeyedTable {
        match self {
            SealedKind::Secrets => KeyedTable::Secrets,
            SealedKind::Models => KeyedTable::Models,
            SealedKind::IdentityProviders => KeyedTable::IdentityProviders,
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            SealedKind::Secrets => "secret",
            SealedKind::Models => "model",
            SealedKind::IdentityProviders => "identity_provider",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Sealed {
    pub wrapped_key: Vec<u8>,
    pub bytes: Vec<u8>,
}

impl TenantStore {
    /// `details` go to the audit log, in plain form.
    pub async fn put_sealed(
        &self,
        actor: Actor<'_>,
        kind: SealedKind,
        name: &str,
        sealed: Sealed,
        details: Value,
    ) -> Result<()> {
        let query = dynamic_query(format!(
            "INSERT INTO {} (tenant, name, wrapped_key, sealed) VALUES ($1, $2, $3, $4)
            ON CONFLICT (tenant, name) DO UPDATE SET wrapped_key = $3, sealed = $4, updated_at = now()",
            kind.keyed_table().table()
        ));
        let mut transaction = self.pool.begin().await?;
        query
            .bind(self.tenant)
            .bind(name)
            .bind(sealed.wrapped_key)
            .bind(sealed.bytes)
            .execute(&mut *transaction)
            .await?;
        self.commit_revised(transaction, actor.did(&format!("{}.set", kind.noun()), name).with(details)).await
    }

    pub async fn remove_sealed(&self, actor: Actor<'_>, kind: SealedKind, name: &str) -> Result<bool> {
        let query =
            dynamic_query(format!("DELETE FROM {} WHERE tenant = $1 AND name = $2", kind.keyed_table().table()));
        let mut transaction = self.pool.begin().await?;
        let removed = query.bind(self.tenant).bind(name).execute(&mut *transaction).await?.rows_affected() == 1;
        match removed {
            true => self.commit_revised(transaction, actor.did(&format!("{}.removed", kind.noun()), name)).await?,
            false => transaction.roll_back().await?,
        }
        Ok(removed)
    }

    /// One entry by name, or all of them in name order.
    pub async fn sealed(&self, kind: SealedKind, name: Option<&str>) -> Result<Vec<(String, DateTime<Utc>, Sealed)>> {
        let query = dynamic_query(format!(
            "SELECT * FROM {} WHERE tenant = $1 AND ($2::text IS NULL OR name = $2) ORDER BY name COLLATE \"C\"",
            kind.keyed_table().table()
        ));
        let rows = query.bind(self.tenant).bind(name).fetch_all(&self.pool).await?;
        let sealed =
            |row: &sqlx::postgres::PgRow| Sealed { wrapped_key: row.get("wrapped_key"), bytes: row.get("sealed") };
        Ok(rows.iter().map(|row| (row.get("name"), row.get("updated_at"), sealed(row))).collect())
    }
}

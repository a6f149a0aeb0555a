//! A tenant's secrets and models: named values, each sealed under a key of its own.

use chrono::{DateTime, Utc};
use sqlx::Row;

use crate::{Result, TenantStore, assembled};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    Secrets,
    Models,
}

impl Shelf {
    pub fn table(self) -> &'static str {
        match self {
            Shelf::Secrets => "secrets",
            Shelf::Models => "models",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Sealed {
    pub wrapped_key: Vec<u8>,
    pub bytes: Vec<u8>,
}

impl TenantStore {
    pub async fn put_sealed(&self, shelf: Shelf, name: &str, sealed: Sealed) -> Result<()> {
        let query = assembled(format!(
            "INSERT INTO {} (tenant, name, wrapped_key, sealed) VALUES ($1, $2, $3, $4)
             ON CONFLICT (tenant, name) DO UPDATE SET wrapped_key = $3, sealed = $4, updated_at = now()",
            shelf.table()
        ));
        query.bind(self.tenant).bind(name).bind(sealed.wrapped_key).bind(sealed.bytes).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn remove_sealed(&self, shelf: Shelf, name: &str) -> Result<bool> {
        let query = assembled(format!("DELETE FROM {} WHERE tenant = $1 AND name = $2", shelf.table()));
        Ok(query.bind(self.tenant).bind(name).execute(&self.pool).await?.rows_affected() == 1)
    }

    /// One entry by name, or all of them in name order.
    pub async fn sealed(&self, shelf: Shelf, name: Option<&str>) -> Result<Vec<(String, DateTime<Utc>, Sealed)>> {
        let query = assembled(format!(
            "SELECT * FROM {} WHERE tenant = $1 AND ($2::text IS NULL OR name = $2) ORDER BY name COLLATE \"C\"",
            shelf.table()
        ));
        let rows = query.bind(self.tenant).bind(name).fetch_all(&self.pool).await?;
        Ok(rows
            .iter()
            .map(|row| {
                (
                    row.get("name"),
                    row.get("updated_at"),
                    Sealed { wrapped_key: row.get("wrapped_key"), bytes: row.get("sealed") },
                )
            })
            .collect())
    }
}

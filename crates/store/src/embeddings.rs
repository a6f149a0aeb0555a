//! The embeddings of a tenant's articles, so that only one replica ever computes each.

use std::collections::HashMap;

use crate::{Result, TenantStore};

impl TenantStore {
    /// Those of the keys that are stored, each with its vectors.
    pub async fn embeddings(&self, keys: &[Vec<u8>]) -> Result<HashMap<Vec<u8>, Vec<u8>>> {
        let query = sqlx::query_as("SELECT key, vectors FROM article_embeddings WHERE tenant = $1 AND key = ANY($2)");
        let rows: Vec<(Vec<u8>, Vec<u8>)> = query.bind(self.tenant).bind(keys).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().collect())
    }

    pub async fn add_embedding(&self, key: &[u8], vectors: &[u8]) -> Result<()> {
        let insert = "INSERT INTO article_embeddings (tenant, key, vectors) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        sqlx::query(insert).bind(self.tenant).bind(key).bind(vectors).execute(&self.pool).await?;
        Ok(())
    }
}

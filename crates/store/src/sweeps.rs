//! Deleting what has expired, across tenants and in bounded batches. Conversations are in `retention`.

use crate::pool::Pool;
use crate::{Result, Store, dynamic_query};

/// Whether more rows may be left.
pub(crate) async fn delete_batch(pool: &Pool, table: &str, condition: &str) -> Result<bool> {
    const ROWS: u64 = 5_000;
    let query = dynamic_query(format!(
        "DELETE FROM {table} WHERE ctid = ANY (ARRAY(SELECT ctid FROM {table} WHERE {condition} LIMIT {ROWS} FOR UPDATE SKIP LOCKED))"
    ));
    Ok(query.execute(pool).await?.rows_affected() == ROWS)
}

impl Store {
    /// Deletes one batch of each thing that has expired. True if more may be left.
    pub async fn sweep(&self) -> Result<bool> {
        let mut more = false;
        for (table, condition) in [
            ("conversation_tokens", "expires_at < now()"),
            ("console_sessions", "expires_at < now()"),
            ("memory", "expires_at < now()"),
            ("replicas", "seen_at < now() - interval '1 minute'"),
            ("usage", "seconds = 60 AND start < now() - interval '1 day'"),
            ("usage", "seconds = 3600 AND start < now() - interval '400 days'"),
            // For an older search, about one mark a minute is close enough.
            (
                "clock_marks",
                "at BETWEEN now() - interval '3 days' AND now() - interval '1 day' AND extract(second FROM at) >= 2",
            ),
            ("clock_marks", "at < now() - interval '400 days'"),
        ] {
            more |= delete_batch(&self.pool, table, condition).await?;
        }
        Ok(more)
    }
}

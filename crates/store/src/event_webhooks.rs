//! The turns that are owed to projects' event webhooks.

use std::time::Duration;

use uuid::Uuid;

use crate::{Result, Store, TenantId, TenantStore};

#[derive(Clone, Debug)]
pub struct PendingTurnWebhook {
    pub tenant: TenantId,
    pub conversation: Uuid,
    pub turn: i32,
    pub attempts: i32,
    pub sealed_thread_name: Option<Vec<u8>>,
}

impl Store {
    /// Takes the oldest owed turn of each conversation that is due, unless its thread's last conversation still owes
    /// one. A turn that is never settled comes due again in a minute.
    pub async fn claim_turn_webhooks(&self, most: usize, except: &[TenantId]) -> Result<Vec<PendingTurnWebhook>> {
        let statement = "UPDATE event_webhooks claimed SET attempts = attempts + 1, due_at = now() + interval '1 minute'
            WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM event_webhooks w WHERE due_at <= now() AND tenant <> ALL ($2) AND NOT EXISTS (
                    SELECT FROM thread_conversations own
                    JOIN thread_conversations last ON (last.tenant, last.thread, last.number) = (own.tenant, own.thread, own.number - 1)
                    JOIN event_webhooks owed ON (owed.tenant, owed.conversation) = (last.tenant, last.conversation)
                    WHERE (own.tenant, own.conversation) = (w.tenant, w.conversation) OFFSET 0
                ) ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED
            ))
            RETURNING tenant, conversation, next_turn, attempts,
                (SELECT sealed_name FROM thread_conversations WHERE (tenant, conversation) = (claimed.tenant, claimed.conversation))";
        let except = Vec::from_iter(except.iter().map(|tenant| tenant.0));
        let rows = sqlx::query_as(statement).bind(most as i64).bind(except).fetch_all(&self.pool).await?;
        let pending = |(tenant, conversation, turn, attempts, sealed_thread_name)| PendingTurnWebhook {
            tenant: TenantId(tenant),
            conversation,
            turn,
            attempts,
            sealed_thread_name,
        };
        Ok(rows.into_iter().map(pending).collect())
    }
}

impl TenantStore {
    /// With no `retry_in`, the conversation's next turn comes due.
    pub async fn finish_turn_webhook(&self, pending: &PendingTurnWebhook, retry_in: Option<Duration>) -> Result<()> {
        let statement = "WITH finished AS (
                DELETE FROM event_webhooks WHERE (tenant, conversation, next_turn, end_turn) = ($1, $2, $3, $3 + 1) AND $4::interval IS NULL RETURNING 1
            )
            UPDATE event_webhooks SET due_at = now() + coalesce($4, '0'), next_turn = $3 + ($4 IS NULL)::int, attempts = attempts * ($4 IS NOT NULL)::int
            WHERE (tenant, conversation, next_turn) = ($1, $2, $3) AND NOT EXISTS (SELECT FROM finished)";
        let query =
            sqlx::query(statement).bind(self.tenant).bind(pending.conversation).bind(pending.turn).bind(retry_in);
        query.execute(&self.pool).await?;
        Ok(())
    }
}

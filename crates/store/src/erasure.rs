//! Removing conversations and users.
//!
//! Every write of a turn holds its conversation's row. So once that row is deleted nothing more can be written,
//! and a later statement in the same transaction sees all that was.

use serde_json::json;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::pool::PooledConnection;
use crate::{Actor, Result, TenantStore, dynamic_query};

/// Conversations erased in one transaction.
pub(crate) const BATCH: usize = 200;

/// Tokens, escalations, threads and webhooks go by their foreign keys.
pub(crate) async fn erase(connection: &mut PgConnection, tenant: i32, ids: &[Uuid]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let rows = "DELETE FROM conversations WHERE tenant = $1 AND id = ANY ($2)";
    let parts = "WITH turns AS (DELETE FROM turns WHERE tenant = $1 AND conversation = ANY ($2)),
        vault AS (DELETE FROM vault WHERE tenant = $1 AND conversation = ANY ($2)),
        inbox AS (DELETE FROM inbox WHERE tenant = $1 AND conversation = ANY ($2)),
        journal AS (DELETE FROM journal WHERE tenant = $1 AND conversation = ANY ($2))
        UPDATE tenants SET erasures = random_id() WHERE id = $1";
    for statement in [rows, parts] {
        sqlx::query(statement).bind(tenant).bind(ids).execute(&mut *connection).await?;
    }
    Ok(())
}

impl TenantStore {
    /// Erases a batch of the conversations that `condition` picks by `$2`, and gives their ids.
    async fn erase_where(&self, connection: &mut PgConnection, condition: &str, value: &str) -> Result<Vec<Uuid>> {
        let pick = format!(
            "SELECT id FROM conversations WHERE tenant = $1 AND {condition} ORDER BY id LIMIT {BATCH} FOR UPDATE"
        );
        let rows = dynamic_query(pick).bind(self.tenant).bind(value).fetch_all(&mut *connection).await?;
        let ids: Vec<Uuid> = rows.iter().map(|row| sqlx::Row::get(row, 0)).collect();
        erase(connection, self.tenant, &ids).await?;
        Ok(ids)
    }

    /// Erases batch after batch. Gives the open transaction that found none left, and how many there were.
    async fn erase_all_where(&self, condition: &str, value: &str) -> Result<(PooledConnection, usize)> {
        let mut conversations = 0;
        loop {
            let mut transaction = self.pool.begin_long().await?;
            let erased = self.erase_where(&mut transaction, condition, value).await?.len();
            if erased == 0 {
                return Ok((transaction, conversations));
            }
            conversations += erased;
            transaction.commit().await?;
        }
    }

    /// False when there is no such conversation. `name` is how the audit log calls it.
    pub async fn erase_conversation(&self, actor: Actor<'_>, id: Uuid, name: &str) -> Result<bool> {
        let mut transaction = self.pool.begin_long().await?;
        if self.erase_where(&mut transaction, "id = $2::uuid", &id.to_string()).await?.is_empty() {
            transaction.roll_back().await?;
            return Ok(false);
        }
        self.commit_audited(transaction, actor.did("conversation.erased", name)).await?;
        Ok(true)
    }

    /// The user's conversations in every project, and then their memory. The audit entry means that all of it is gone.
    pub async fn erase_user(&self, actor: Actor<'_>, user_id: &str) -> Result<()> {
        let (mut transaction, conversations) = self.erase_all_where("user_id = $2", user_id).await?;
        let forget = "DELETE FROM memory WHERE tenant = $1 AND owner = $2 AND owner <> ''";
        sqlx::query(forget).bind(self.tenant).bind(user_id).execute(&mut *transaction).await?;
        let entry = actor.did("user.erased", user_id).with(json!({"conversations": conversations}));
        self.commit_audited(transaction, entry).await
    }

    /// `thread` is its hash, in hex. The audit entry names only the project, since the thread's name is being erased.
    pub async fn erase_thread(&self, actor: Actor<'_>, project: &str, thread: &str) -> Result<()> {
        let in_thread =
            "id IN (SELECT conversation FROM thread_conversations WHERE (tenant, thread) = ($1, decode($2, 'hex')))";
        let (transaction, conversations) = self.erase_all_where(in_thread, thread).await?;
        let entry = actor.did("thread.erased", project).with(json!({"conversations": conversations}));
        self.commit_audited(transaction, entry).await
    }

    /// False once no conversation is left.
    pub(crate) async fn erase_any(&self) -> Result<bool> {
        let mut transaction = self.pool.begin_long().await?;
        let erased = self.erase_where(&mut transaction, "$2 = ''", "").await?;
        transaction.commit().await?;
        Ok(!erased.is_empty())
    }
}

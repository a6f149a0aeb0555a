//! Named threads: the conversations that each has had, and which of them has each message.

use sqlx::{PgConnection, Row};
use uuid::Uuid;

use crate::{Result, TenantStore, TurnCommit};

/// A new conversation's place in its thread.
#[derive(Clone, Debug)]
pub struct ThreadPlace {
    pub thread: [u8; 32],
    pub number: i32,
    pub sealed_name: Vec<u8>,
}

#[derive(Debug)]
pub struct ThreadConversation {
    pub id: Uuid,
    pub number: i32,
    pub user_id: Option<String>,
    pub is_completed: bool,
    /// How many of its turns have committed.
    pub done: i32,
}

pub(crate) async fn add_to_thread(connection: &mut PgConnection, turn: &TurnCommit, place: &ThreadPlace) -> Result<()> {
    let query = sqlx::query("INSERT INTO thread_conversations VALUES ($1, $2, $3, $4, $5)");
    let query = query.bind(turn.tenant.0).bind(turn.conversation);
    query.bind(place.thread).bind(place.number).bind(&place.sealed_name).execute(connection).await?;
    Ok(())
}

impl TenantStore {
    /// The tenant's wrapped key for hashing names. A tenant that has none takes `first`.
    pub async fn thread_key(&self, first: &[u8]) -> Result<Vec<u8>> {
        let statement = "INSERT INTO thread_keys (tenant, wrapped_key) VALUES ($1, $2)
            ON CONFLICT (tenant) DO UPDATE SET wrapped_key = thread_keys.wrapped_key RETURNING wrapped_key";
        Ok(sqlx::query_scalar(statement).bind(self.tenant).bind(first).fetch_one(&self.pool).await?)
    }

    pub async fn latest_in_thread(&self, thread: &[u8]) -> Result<Option<ThreadConversation>> {
        let statement = "SELECT id, number, user_id, status = 'completed', done FROM (
                SELECT conversation, number FROM thread_conversations WHERE (tenant, thread) = ($1, $2) ORDER BY number DESC LIMIT 1
            ) latest, LATERAL (SELECT * FROM conversations WHERE (tenant, id) = ($1, conversation) LIMIT 1) c";
        let row = sqlx::query(statement).bind(self.tenant).bind(thread).fetch_optional(&self.pool).await?;
        Ok(row.map(|row| ThreadConversation {
            id: row.get(0),
            number: row.get(1),
            user_id: row.get(2),
            is_completed: row.get(3),
            done: row.get(4),
        }))
    }

    pub async fn sealed_thread_name(&self, conversation: Uuid) -> Result<Option<Vec<u8>>> {
        let statement = "SELECT sealed_name FROM thread_conversations WHERE (tenant, conversation) = ($1, $2)";
        Ok(sqlx::query_scalar(statement).bind(self.tenant).bind(conversation).fetch_optional(&self.pool).await?)
    }

    pub async fn conversation_of_message(&self, key: &[u8]) -> Result<Option<Uuid>> {
        let statement = "SELECT conversation FROM thread_messages WHERE (tenant, key) = ($1, $2)";
        Ok(sqlx::query_scalar(statement).bind(self.tenant).bind(key).fetch_optional(&self.pool).await?)
    }

    /// Gives the message to `conversation`, unless one other than `refused_by` has it. Says which has it then, or
    /// `None` if `conversation` has been erased.
    pub async fn assign_message(
        &self,
        key: &[u8],
        conversation: Uuid,
        refused_by: Option<Uuid>,
    ) -> Result<Option<Uuid>> {
        let statement = "INSERT INTO thread_messages AS known SELECT tenant, $2, id FROM conversations WHERE (tenant, id) = ($1, $3) FOR KEY SHARE
            ON CONFLICT (tenant, key) DO UPDATE SET conversation = CASE WHEN known.conversation = $4 THEN $3 ELSE known.conversation END
            RETURNING conversation";
        let query = sqlx::query_scalar(statement).bind(self.tenant).bind(key).bind(conversation).bind(refused_by);
        Ok(query.fetch_optional(&self.pool).await?)
    }
}

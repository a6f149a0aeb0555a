//! Named threads: the conversations that each has had, and which of them has each message.

use sqlx::Row;
use sqlx::postgres::PgRow;
use uuid::Uuid;

use crate::batch::{Batched, SKIP_LOCKED, WAIT, column, one_by_place};
use crate::pool::Pool;
use crate::{Result, TenantStore, dynamic_query};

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

/// Both parts are of one moment, so a repeat of the message that ended a conversation does not start another.
#[derive(Debug)]
pub struct ThreadState {
    pub latest: Option<ThreadConversation>,
    /// The conversation that has the message.
    pub assigned: Option<Uuid>,
}

pub(crate) struct ThreadRead {
    tenant: i32,
    thread: [u8; 32],
    message: Option<[u8; 32]>,
}

impl Batched for ThreadRead {
    type Answer = ThreadState;

    async fn run(pool: &Pool, reads: &[Self]) -> Result<Vec<ThreadState>> {
        let statement = "SELECT id, number, user_id, status = 'completed', done,
                (SELECT conversation FROM thread_messages WHERE (tenant, key) = (wanted.tenant, wanted.message))
            FROM unnest((SELECT $1), (SELECT $2), (SELECT $3)) WITH ORDINALITY wanted (tenant, thread, message, place)
            LEFT JOIN LATERAL (
                SELECT conversation, number FROM thread_conversations WHERE (tenant, thread) = (wanted.tenant, wanted.thread) ORDER BY number DESC LIMIT 1
            ) latest ON true
            LEFT JOIN LATERAL (SELECT * FROM conversations WHERE (tenant, id) = (wanted.tenant, conversation) LIMIT 1) c ON true
            ORDER BY place";
        let query = sqlx::query(statement).bind(column(reads, |read| read.tenant));
        let query = query.bind(column(reads, |read| read.thread)).bind(column(reads, |read| read.message));
        let state = |row: &PgRow| ThreadState {
            latest: row.get::<Option<Uuid>, _>(0).map(|id| ThreadConversation {
                id,
                number: row.get(1),
                user_id: row.get(2),
                is_completed: row.get(3),
                done: row.get(4),
            }),
            assigned: row.get(5),
        };
        Ok(query.fetch_all(pool).await?.iter().map(state).collect())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Assignment {
    tenant: i32,
    message: [u8; 32],
    conversation: Uuid,
}

/// Takes the messages in key order, so that two batches cannot deadlock.
async fn assign(
    pool: &Pool,
    wanted: &[Assignment],
    refused_by: Option<Uuid>,
    if_locked: &str,
) -> Result<Vec<Option<Uuid>>> {
    let query = dynamic_query(format!(
        "WITH wanted AS (
            SELECT * FROM unnest((SELECT $1), (SELECT $2), (SELECT $3)) WITH ORDINALITY wanted (tenant, key, id, place)
        ), assigned AS (
            INSERT INTO thread_messages AS known SELECT DISTINCT ON (tenant, key) tenant, key, id FROM wanted, LATERAL (
                SELECT FROM conversations WHERE (tenant, id) = (wanted.tenant, wanted.id) FOR KEY SHARE {if_locked}
            ) locked ORDER BY tenant, key
            ON CONFLICT (tenant, key) DO UPDATE SET conversation = CASE WHEN known.conversation = $4 THEN excluded.conversation ELSE known.conversation END
            RETURNING *
        )
        SELECT place, conversation FROM wanted JOIN assigned USING (tenant, key)"
    ));
    let query = query.bind(column(wanted, |own| own.tenant)).bind(column(wanted, |own| own.message));
    let rows = query.bind(column(wanted, |own| own.conversation)).bind(refused_by).fetch_all(pool).await?;
    Ok(one_by_place(wanted.len(), &rows, |row| row.get("conversation")))
}

impl Batched for Assignment {
    type Answer = Option<Uuid>;

    async fn run(pool: &Pool, wanted: &[Self]) -> Result<Vec<Option<Uuid>>> {
        assign(pool, wanted, None, SKIP_LOCKED).await
    }
}

impl TenantStore {
    /// The tenant's wrapped key for hashing names. A tenant that has none takes `first`.
    pub async fn thread_key(&self, first: &[u8]) -> Result<Vec<u8>> {
        let statement = "INSERT INTO thread_keys (tenant, wrapped_key) VALUES ($1, $2)
            ON CONFLICT (tenant) DO UPDATE SET wrapped_key = thread_keys.wrapped_key RETURNING wrapped_key";
        Ok(sqlx::query_scalar(statement).bind(self.tenant).bind(first).fetch_one(&self.pool).await?)
    }

    pub async fn thread(&self, thread: [u8; 32], message: Option<[u8; 32]>) -> Result<ThreadState> {
        self.batches.threads.ask(ThreadRead { tenant: self.tenant, thread, message }).await
    }

    pub async fn sealed_thread_name(&self, conversation: Uuid) -> Result<Option<Vec<u8>>> {
        let statement = "SELECT sealed_name FROM thread_conversations WHERE (tenant, conversation) = ($1, $2)";
        Ok(sqlx::query_scalar(statement).bind(self.tenant).bind(conversation).fetch_optional(&self.pool).await?)
    }

    /// Gives the message to `conversation`, unless one other than `refused_by` has it. Says which has it then, or
    /// `None` if `conversation` has been erased.
    pub async fn assign_message(
        &self,
        message: [u8; 32],
        conversation: Uuid,
        refused_by: Option<Uuid>,
    ) -> Result<Option<Uuid>> {
        let assignment = Assignment { tenant: self.tenant, message, conversation };
        if refused_by.is_none()
            && let Some(assigned) = self.batches.assignments.try_ask(assignment).await?
        {
            return Ok(Some(assigned));
        }
        Ok(assign(&self.pool, &[assignment], refused_by, WAIT).await?[0])
    }
}

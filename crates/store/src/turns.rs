//! Reading a conversation's committed turns. Each read costs what it returns, not what came before.

use chrono::{DateTime, Utc};
use sqlx::Row;
use sqlx::postgres::PgRow;
use uuid::Uuid;

use crate::batch::{Batched, LARGEST_SHARED, by_place, column};
use crate::part::{part, payload};
use crate::pool::Pool;
use crate::{Page, Part, Result, Store, TenantId, TenantStore, dynamic_query};

#[derive(Clone, Debug)]
pub struct TurnRow {
    pub turn: i32,
    pub at: DateTime<Utc>,
    pub first_event: i32,
    pub first_message: i32,
    pub status: String,
    pub agent: String,
    /// No other turn ever has it, whatever a restore takes away.
    pub position: i64,
    pub events: String,
}

const COLUMNS: &str = "turn, at, first_event, first_message, status, agent, position";

fn turn(row: &PgRow, events: String) -> TurnRow {
    TurnRow {
        turn: row.get(0),
        at: row.get(1),
        first_event: row.get(2),
        first_message: row.get(3),
        status: row.get(4),
        agent: row.get(5),
        position: row.get(6),
        events,
    }
}

/// The last turn whose `column` is at most $3, found from the end.
fn last_turn_within(column: &str) -> String {
    format!(
        "coalesce((SELECT turn FROM turns WHERE tenant = $1 AND conversation = $2 AND {column} <= $3 ORDER BY turn DESC LIMIT 1), 0)"
    )
}

const FOLLOWED_TURNS: usize = 50;

pub(crate) struct TurnsRead {
    tenant: i32,
    conversation: Uuid,
    first: i32,
    most: usize,
}

impl Batched for TurnsRead {
    /// `None` for a turn that is too large for a batch.
    type Answer = Vec<Option<TurnRow>>;

    async fn run(pool: &Pool, reads: &[Self]) -> Result<Vec<Self::Answer>> {
        let query = dynamic_query(format!(
            "SELECT found.*, place, (SELECT current_era()) AS era FROM unnest((SELECT $1), (SELECT $2), (SELECT $3), (SELECT $4)) WITH ORDINALITY wanted (own, id, first, most, place), LATERAL (
                SELECT {COLUMNS}, CASE WHEN sum(octet_length(events)) OVER (ORDER BY turn ROWS UNBOUNDED PRECEDING) <= {LARGEST_SHARED} THEN events END AS payload
                FROM turns WHERE (tenant, conversation) = (own, id) AND turn >= first ORDER BY turn LIMIT most
            ) found ORDER BY place, turn"
        ));
        let query = query.bind(column(reads, |read| read.tenant)).bind(column(reads, |read| read.conversation));
        let query = query.bind(column(reads, |read| read.first)).bind(column(reads, |read| read.most as i64));
        let rows = query.fetch_all(pool).await?;
        if let Some(row) = rows.first() {
            pool.confirm_era(row.get("era")).await?;
        }
        Ok(by_place(reads.len(), &rows, |row| Some(turn(row, row.get::<Option<_>, _>("payload")?))))
    }
}

impl TenantStore {
    /// The next few turns, for a follower.
    pub async fn turns_from(&self, conversation: Uuid, first: i32) -> Result<Part<TurnRow>> {
        self.few_turns(conversation, first, FOLLOWED_TURNS).await
    }

    /// Shares its statement with other reads, unless the turns are large.
    pub async fn few_turns(&self, conversation: Uuid, first: i32, most: usize) -> Result<Part<TurnRow>> {
        let shared = self.batches.turns.ask(TurnsRead { tenant: self.tenant, conversation, first, most }).await?;
        let read = match shared.into_iter().collect() {
            Some(items) => Part { items, is_cut: false },
            None => self.turns(conversation, Page { after: Some(first - 1), limit: most, descending: false }).await?,
        };
        Ok(Part { is_cut: read.is_cut || read.items.len() == most, ..read })
    }

    pub async fn turns(&self, conversation: Uuid, page: Page<i32>) -> Result<Part<TurnRow>> {
        let (beyond, direction) = page.sql();
        let events = payload("events", "octet_length(events)", &format!("turn {direction}"));
        let query = dynamic_query(format!(
            "SELECT {COLUMNS}, {events} FROM turns WHERE tenant = $1 AND conversation = $2 AND turn {beyond} $3 ORDER BY turn {direction} LIMIT $4"
        ));
        let start = page.after.unwrap_or(if page.descending { i32::MAX } else { -1 });
        let query = query.bind(self.tenant).bind(conversation).bind(start).bind(page.limit as i64);
        Ok(part(&query.fetch_all(&self.pool).await?, turn))
    }

    /// How many of the first `most` turns can be read at once, with their traces and journal.
    pub async fn turns_within_a_read(&self, conversation: Uuid, most: i32) -> Result<i32> {
        let statement = "SELECT count(*)::int FROM (
                SELECT sum(octet_length(events) + octet_length(trace) + (
                    SELECT coalesce(sum(octet_length(sealed)), 0) FROM journal WHERE (tenant, conversation, turn) = ($1, $2, t.turn)
                )) OVER (ORDER BY turn) AS so_far
                FROM turns t WHERE tenant = $1 AND conversation = $2 AND turn < $3
            ) sized WHERE so_far <= $4";
        let query = sqlx::query_scalar(statement).bind(self.tenant).bind(conversation).bind(most);
        Ok(query.bind(crate::READ_BYTES as i64).fetch_one(&self.pool).await?)
    }

    /// The trace events of each of the first `turns`.
    pub async fn turn_traces(&self, conversation: Uuid, turns: i32) -> Result<Vec<String>> {
        let statement = "SELECT trace FROM turns WHERE tenant = $1 AND conversation = $2 AND turn < $3 ORDER BY turn";
        Ok(sqlx::query_scalar(statement).bind(self.tenant).bind(conversation).bind(turns).fetch_all(&self.pool).await?)
    }

    /// The trace events of one turn.
    pub async fn turn_trace(&self, conversation: Uuid, turn: i32) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT trace FROM turns WHERE (tenant, conversation, turn) = ($1, $2, $3)");
        Ok(query.bind(self.tenant).bind(conversation).bind(turn).fetch_optional(&self.pool).await?)
    }

    /// The turn, the call and the sealed entry, for the first `turns`.
    pub async fn journal(&self, conversation: Uuid, turns: i32) -> Result<Vec<(i32, String, Vec<u8>)>> {
        let statement = "SELECT turn, call, sealed FROM journal WHERE tenant = $1 AND conversation = $2 AND turn < $3";
        Ok(sqlx::query_as(statement).bind(self.tenant).bind(conversation).bind(turns).fetch_all(&self.pool).await?)
    }

    /// The number of the turn that holds the client event `seq`, or else of the last turn.
    pub async fn turn_of_event(&self, conversation: Uuid, seq: i32) -> Result<i32> {
        let query = dynamic_query(format!("SELECT {}", last_turn_within("first_event")));
        Ok(query.bind(self.tenant).bind(conversation).bind(seq).fetch_one(&self.pool).await?.get(0))
    }

    /// The position of that turn.
    pub async fn position_of_event(&self, conversation: Uuid, seq: i32) -> Result<Option<i64>> {
        let query = dynamic_query(format!(
            "SELECT position FROM turns WHERE tenant = $1 AND conversation = $2 AND turn = {}",
            last_turn_within("first_event")
        ));
        let row = query.bind(self.tenant).bind(conversation).bind(seq).fetch_optional(&self.pool).await?;
        Ok(row.map(|row| row.get(0)))
    }

    /// The turns that hold any message in these half-open ranges.
    pub async fn turns_with_messages(
        &self,
        conversation: Uuid,
        ranges: &[(u32, u32)],
        descending: bool,
    ) -> Result<Part<TurnRow>> {
        let order = if descending { "turn DESC" } else { "turn" };
        let (starts, ends): (Vec<i32>, Vec<i32>) =
            ranges.iter().map(|(start, end)| (*start as i32, (*end).min(i32::MAX as u32) as i32)).unzip();
        let query = dynamic_query(format!(
            "SELECT {COLUMNS}, {} FROM turns WHERE tenant = $1 AND conversation = $2 AND turn >= {}
                AND EXISTS (SELECT FROM unnest($4, $5) wanted (first, after) WHERE first < end_message AND first_message < after)
             ORDER BY {order}",
            payload("events", "octet_length(events)", order),
            last_turn_within("first_message")
        ));
        let query = query.bind(self.tenant).bind(conversation).bind(starts.first().copied()).bind(&starts).bind(ends);
        Ok(part(&query.fetch_all(&self.pool).await?, turn))
    }
}

impl Store {
    /// How many turns each of these conversations has committed, in the same order. `None` for one that is gone.
    pub async fn turns_done(&self, conversations: &[(TenantId, Uuid)]) -> Result<Vec<Option<i32>>> {
        let (tenants, ids): (Vec<i32>, Vec<Uuid>) = conversations.iter().map(|(tenant, id)| (tenant.0, *id)).unzip();
        let statement = "SELECT (SELECT done FROM conversations WHERE tenant = t.tenant AND id = t.id) FROM unnest($1, $2) WITH ORDINALITY t (tenant, id, place) ORDER BY place";
        Ok(sqlx::query_scalar(statement).bind(tenants).bind(ids).fetch_all(&self.pool).await?)
    }
}

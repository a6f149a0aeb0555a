//! Reading conversations.

use std::ops::Range;

use chrono::{DateTime, Utc};
use sqlx::Row;
use sqlx::postgres::PgRow;
use uuid::Uuid;

use crate::batch::{Batched, LARGEST_SHARED, by_place, column};
use crate::pool::Pool;
use crate::{Page, Result, TenantStore, dynamic_query, near};

#[derive(Clone, Debug)]
pub struct ConversationRow {
    pub id: Uuid,
    pub version_id: i32,
    pub project: String,
    pub version: i32,
    pub user_id: Option<String>,
    pub updated_at: DateTime<Utc>,
    pub accepted: i32,
    pub done: i32,
    /// What the next commit must find unchanged.
    pub head: i64,
    /// Of the last committed turn.
    pub last_position: Option<i64>,
    /// The model tokens that its conversation tokens spent on the day of `updated_at`.
    pub tokens_today: i64,
    /// Whether a router holds it now.
    pub leased: bool,
    pub events: i32,
    pub trace_events: i32,
    pub format: i16,
    pub status: String,
    /// The agent that has it. Empty until its start has committed.
    pub agent: String,
    pub wrapped_key: Vec<u8>,
    /// Left out of lists, and wherever it is too large for a batch.
    pub state: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ConversationFilter {
    pub project: Option<String>,
    pub version: Option<i32>,
    pub user_id: Option<String>,
    /// Empty for any.
    pub statuses: Vec<String>,
    /// When it started.
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
}

impl ConversationFilter {
    /// An id starts with the time, in milliseconds. No id is equal to either bound.
    fn ids(&self) -> Range<Uuid> {
        let first_at = |time: DateTime<Utc>| Uuid::from_u128((time.timestamp_millis().max(0) as u128) << 80);
        self.since.map_or(Uuid::nil(), first_at)..self.until.map_or(Uuid::max(), first_at)
    }

    pub fn admits(&self, row: &ConversationRow) -> bool {
        self.project.as_ref().is_none_or(|project| *project == row.project)
            && self.version.is_none_or(|version| version == row.version)
            && (self.user_id.is_none() || self.user_id == row.user_id)
            && (self.statuses.is_empty() || self.statuses.contains(&row.status))
            && self.ids().contains(&row.id)
    }
}

const COLUMNS: &str =
    "c.id, version_id, user_id, updated_at, accepted, done, c.events, trace_events, format, c.status, wrapped_key,
    head, tokens_today, coalesce(c.lease_until > now(), false) AS leased, v.project, v.number,
    coalesce(last.agent, '') AS agent, last.position";

/// Follows conversations that are named `c`.
const DETAILS: &str = "JOIN project_versions v ON (v.tenant, v.id) = (c.tenant, c.version_id) LEFT JOIN LATERAL (
    SELECT agent, position FROM turns WHERE (tenant, conversation, turn) = (c.tenant, c.id, c.done - 1) LIMIT 1
) last ON true";

fn conversation(row: &PgRow) -> ConversationRow {
    ConversationRow {
        id: row.get("id"),
        version_id: row.get("version_id"),
        project: row.get("project"),
        version: row.get("number"),
        user_id: row.get("user_id"),
        updated_at: row.get("updated_at"),
        accepted: row.get("accepted"),
        done: row.get("done"),
        head: row.get("head"),
        last_position: row.get("position"),
        tokens_today: row.get("tokens_today"),
        leased: row.get("leased"),
        events: row.get("events"),
        trace_events: row.get("trace_events"),
        format: row.get("format"),
        status: row.get("status"),
        agent: row.get("agent"),
        wrapped_key: row.get("wrapped_key"),
        state: row.get("state"),
    }
}

pub(crate) struct RowRead(i32, Uuid);

impl Batched for RowRead {
    type Answer = Vec<ConversationRow>;

    async fn run(pool: &Pool, reads: &[Self]) -> Result<Vec<Self::Answer>> {
        // The subqueries hide the arrays' sizes, or Postgres would plan the statement afresh for each batch.
        let query = dynamic_query(format!(
            "SELECT place, found.* FROM unnest((SELECT $1), (SELECT $2)) WITH ORDINALITY wanted (tenant, id, place), LATERAL (
                SELECT {COLUMNS}, CASE WHEN octet_length(state) <= {LARGEST_SHARED} THEN state END AS state
                FROM conversations c {DETAILS} WHERE (c.tenant, c.id) = (wanted.tenant, wanted.id) LIMIT 1
            ) found"
        ));
        let rows = query.bind(column(reads, |read| read.0)).bind(column(reads, |read| read.1)).fetch_all(pool).await?;
        Ok(by_place(reads.len(), &rows, conversation))
    }
}

impl TenantStore {
    pub async fn conversation(&self, id: Uuid) -> Result<Option<ConversationRow>> {
        Ok(self.batches.rows.ask(RowRead(self.tenant, id)).await?.pop())
    }

    /// Those that exist, without their states.
    pub async fn conversations_among(&self, ids: &[Uuid]) -> Result<Vec<ConversationRow>> {
        let query = dynamic_query(format!(
            "SELECT {COLUMNS}, NULL::text AS state FROM unnest($2) wanted (id),
                LATERAL (SELECT * FROM conversations WHERE (tenant, id) = ($1, wanted.id) LIMIT 1) c {DETAILS}"
        ));
        Ok(query.bind(self.tenant).bind(ids).fetch_all(&self.pool).await?.iter().map(conversation).collect())
    }

    /// With its state, however large.
    pub async fn whole_conversation(&self, id: Uuid) -> Result<Option<ConversationRow>> {
        let query = dynamic_query(format!(
            "SELECT {COLUMNS}, state FROM conversations c {DETAILS} WHERE (c.tenant, c.id) = ($1, $2)"
        ));
        Ok(query.bind(self.tenant).bind(id).fetch_optional(&self.pool).await?.as_ref().map(conversation))
    }

    /// The id of the version that the conversation's project runs now.
    pub async fn current_version_for(&self, id: Uuid) -> Result<Option<i32>> {
        let query = dynamic_query(format!(
            "SELECT p.version_id FROM conversations c {DETAILS} JOIN projects p ON (p.tenant, p.name) = (v.tenant, v.project) WHERE (c.tenant, c.id) = ($1, $2)"
        ));
        Ok(query.bind(self.tenant).bind(id).fetch_optional(&self.pool).await?.and_then(|row| row.get(0)))
    }

    /// The conversation that a client knows by a name of its own.
    pub async fn named(&self, name: &[u8]) -> Result<Option<Uuid>> {
        let statement = "SELECT id FROM conversations WHERE tenant = $1 AND name = $2";
        Ok(sqlx::query_scalar(statement).bind(self.tenant).bind(name).fetch_optional(&self.pool).await?)
    }

    pub async fn has_turn_under(&self, conversation: Uuid, idempotency_key: &[u8]) -> Result<bool> {
        let statement =
            "SELECT EXISTS (SELECT FROM turns WHERE (tenant, conversation, idempotency_key) = ($1, $2, $3))";
        let query = sqlx::query_scalar(statement).bind(self.tenant).bind(conversation).bind(idempotency_key);
        Ok(query.fetch_one(&self.pool).await?)
    }

    /// The sealed entries with ids up to `last`.
    pub async fn vault(&self, conversation: Uuid, last: u32) -> Result<Vec<(i32, Vec<u8>)>> {
        let statement = "SELECT id, sealed FROM vault WHERE tenant = $1 AND conversation = $2 AND id <= $3 ORDER BY id";
        Ok(sqlx::query_as(statement)
            .bind(self.tenant)
            .bind(conversation)
            .bind(last as i32)
            .fetch_all(&self.pool)
            .await?)
    }

    /// `filter.statuses` must list every status that is wanted.
    pub async fn conversations(&self, filter: &ConversationFilter, page: Page<Uuid>) -> Result<Vec<ConversationRow>> {
        let (beyond, direction) = page.sql();
        let in_order = format!("ORDER BY id {direction}");
        let period = filter.ids();
        let start = if page.descending { page.start().min(period.end) } else { page.start().max(period.start) };
        let of_user = if filter.user_id.is_some() { "user_id = $6" } else { "$6::text IS NULL" };
        let of_version = "($4::text IS NULL OR v.project = $4) AND ($5::int IS NULL OR v.number = $5)";
        let read = async |ids: String| {
            let query = dynamic_query(format!(
                "SELECT {COLUMNS}, NULL::text AS state, matches FROM ({ids}) found,
                    LATERAL (SELECT * FROM conversations WHERE (tenant, id) = ($1, found.id) LIMIT 1) c {DETAILS} ORDER BY c.id {direction}"
            ));
            let query = query.bind(self.tenant).bind(start).bind(page.limit as i64).bind(&filter.project);
            query.bind(filter.version).bind(&filter.user_id).bind(&filter.statuses).fetch_all(&self.pool).await
        };

        let all = format!(
            "SELECT id, status, version_id FROM conversations WHERE tenant = $1 AND {of_user} AND id {beyond} $2"
        );
        let matches = format!(
            "status = ANY ($7) AND ($4::text IS NULL AND $5::int IS NULL
                OR (SELECT {of_version} FROM project_versions v WHERE (v.tenant, v.id) = ($1, version_id)))"
        );
        let of_status = page.of_wanted_status();
        let mut rows = read(match filter {
            ConversationFilter { project: None, version: None, user_id: None, .. } => format!(
                "SELECT c.id, true AS matches FROM unnest($7) wanted (status), LATERAL (
                    SELECT id FROM conversations WHERE tenant = $1 AND format > 0 AND {of_status} LIMIT $3
                ) c {in_order} LIMIT $3"
            ),
            _ => format!("SELECT id, matches FROM ({}) near", near::query(&all, &matches, &in_order, "$3")),
        })
        .await?;
        if !near::is_whole(&rows) {
            rows = read(match filter.user_id {
                Some(_) => format!("SELECT id, true AS matches FROM ({all}) own WHERE {matches} {in_order} LIMIT $3"),
                // Each version and status is one ordered range of an index. Only the ranges that come first can be on the page.
                None => format!(
                    "SELECT c.id, true AS matches FROM (
                        SELECT v.id AS version_id, wanted.status FROM project_versions v, unnest($7) wanted (status), LATERAL (
                            SELECT id FROM conversations WHERE (tenant, version_id) = ($1, v.id) AND {of_status} LIMIT 1
                        ) c WHERE v.tenant = $1 AND {of_version} AND {of_user} ORDER BY c.id {direction} LIMIT $3
                    ) wanted, LATERAL (
                        SELECT id FROM conversations WHERE (tenant, version_id) = ($1, wanted.version_id) AND {of_status} LIMIT $3
                    ) c {in_order} LIMIT $3"
                ),
            })
            .await?;
        }
        Ok(rows.iter().map(conversation).take_while(|row| period.contains(&row.id)).collect())
    }
}

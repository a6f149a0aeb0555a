//! Polling the inbox, at a cost that follows what is waiting.
//!
//! While a dump holds its snapshot, every turn that has passed through the inbox stays there as a dead row. So a poll
//! reads only the rows that the last one could not see, and remembers the conversations that it left waiting.

use std::time::Duration;

use sqlx::Row;
use uuid::Uuid;

use crate::inbox::{BEGUN, waiting};
use crate::{Era, FORMAT, LEASE, Result, Store, WaitingTurn, dynamic_query};

/// The stored turns that have not committed, as of the last poll.
#[derive(Default)]
pub struct Backlog {
    pub turns: i64,
    pub oldest: Duration,
    tenants: Vec<i32>,
    conversations: Vec<Uuid>,
    /// The last poll's snapshot. Its transaction ids mean nothing in another era.
    seen: Option<(Era, String)>,
}

impl Store {
    /// Brings `backlog` up to date, and takes up to `most` conversations that have no live lease, oldest first.
    pub async fn poll_inbox(&self, backlog: &mut Backlog, most: usize) -> Result<Vec<WaitingTurn>> {
        const SEES_NOTHING: &str = "1:1:";
        let query = dynamic_query(format!(
            "WITH named AS (
                SELECT * FROM unnest((SELECT $1), (SELECT $2)) known (tenant, conversation)
                UNION SELECT tenant, conversation FROM inbox WHERE accepted_by >= pg_snapshot_xmax($3::pg_snapshot)
                UNION SELECT tenant, conversation FROM inbox WHERE accepted_by = ANY (ARRAY(SELECT pg_snapshot_xip($3::pg_snapshot)))
            ), backlog AS MATERIALIZED (
                SELECT array_agg(tenant ORDER BY since, conversation) AS tenants, array_agg(conversation ORDER BY since, conversation) AS ids,
                    coalesce(sum(turns), 0) AS turns, coalesce(extract(epoch FROM now() - min(since)), 0)::float8 AS oldest
                FROM named, LATERAL (
                    SELECT accepted - done AS turns, (SELECT accepted_at FROM inbox WHERE (tenant, conversation, turn) = (c.tenant, c.id, c.done)) AS since
                    FROM conversations c WHERE (tenant, id) = (named.tenant, named.conversation) AND accepted > done LIMIT 1
                ) found
            )
            SELECT claimed.*, turns, oldest, CASE WHEN coalesce(nth, 1) = 1 THEN tenants END AS tenants, CASE WHEN coalesce(nth, 1) = 1 THEN ids END AS ids,
                pg_current_snapshot()::text AS snapshot, (SELECT current_era()) AS era
            FROM backlog LEFT JOIN LATERAL (
                SELECT {BEGUN}, row_number() OVER () AS nth FROM claim_turns(tenants, ids, $4, $5, $6) begun WHERE ids IS NOT NULL AND $4 > 0
            ) claimed ON true ORDER BY nth"
        ));
        let era = self.era();
        let seen = backlog.seen.as_ref().filter(|(own, _)| *own == era).map_or(SEES_NOTHING, |(_, seen)| seen);
        let query = query.bind(&backlog.tenants).bind(&backlog.conversations).bind(seen);
        let rows = query.bind(most as i64).bind(LEASE).bind(FORMAT).fetch_all(&self.pool).await?;
        if let Some(summary) = rows.first() {
            *backlog = Backlog {
                turns: summary.get("turns"),
                oldest: Duration::try_from_secs_f64(summary.get("oldest")).unwrap_or_default(),
                tenants: summary.get::<Option<_>, _>("tenants").unwrap_or_default(),
                conversations: summary.get::<Option<_>, _>("ids").unwrap_or_default(),
                seen: (summary.get::<Option<i32>, _>("era") == Some(era.0)).then(|| (era, summary.get("snapshot"))),
            };
        }
        Ok(rows.iter().filter(|row| row.get::<Option<i64>, _>("nth").is_some()).map(waiting).collect())
    }
}

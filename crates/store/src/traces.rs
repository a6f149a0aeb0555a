//! Finding the turns whose trace events match a filter.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::Row;
use uuid::Uuid;

use crate::part::{part, payload};
use crate::pool::Pool;
use crate::{Page, Part, Result, Store, TenantStore, dynamic_query, near};

/// What a filter can ask of one trace event. A part that it lacks is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Facets<'a> {
    pub kind: &'a str,
    pub agent: &'a str,
    pub target: &'a str,
    pub outcome: &'a str,
}

/// The kind of the facets that describe a turn as a whole. Only a filter that names it finds them.
const WHOLE_TURN: &str = "turn";

impl<'a> Facets<'a> {
    pub fn of_turn(outcome: &'a str) -> Facets<'a> {
        Facets { kind: WHOLE_TURN, agent: "", target: "", outcome }
    }
}

/// A turn's distinct trace events, and the hash that names them.
pub struct Shape<'a> {
    pub id: i64,
    pub version_id: i32,
    pub events: Vec<Facets<'a>>,
}

#[derive(Clone, Debug, Default)]
pub struct TraceFilter {
    pub conversation: Option<Uuid>,
    pub user_id: Option<String>,
    pub project: Option<String>,
    pub version: Option<i32>,
    /// This and `outcome` may list several, with commas.
    pub kind: Option<String>,
    pub agent: Option<String>,
    pub target: Option<String>,
    pub outcome: Option<String>,
    pub trace_id: Option<Uuid>,
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
}

impl TraceFilter {
    pub fn admits(&self, event: Facets) -> bool {
        let is = |wanted: &Option<String>, own: &str| wanted.as_ref().is_none_or(|wanted| wanted == own);
        let is_among = |wanted: &Option<String>, own: &str| {
            wanted.as_ref().is_none_or(|wanted| wanted.split(',').any(|wanted| wanted == own))
        };
        is_among(&self.kind, event.kind)
            && is(&self.agent, event.agent)
            && is(&self.target, event.target)
            && is_among(&self.outcome, event.outcome)
    }
}

#[derive(Debug)]
pub struct TraceRow {
    pub position: i64,
    pub conversation: Uuid,
    pub turn: i32,
    pub at: DateTime<Utc>,
    pub trace_id: Uuid,
    pub first_trace_event: i32,
    pub trace: String,
}

/// What a reader should know of a page of traces.
#[derive(Clone, Copy, Debug, Default)]
pub struct TraceNotices {
    /// Turns that have committed may be waiting behind an open transaction.
    pub held_back: bool,
    /// The cursor's own turn was lost in a restore or a failover.
    pub rewound: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Horizon {
    /// No turn can still commit below this position.
    pub settled: i64,
    /// Every turn that has been acknowledged is below this one.
    pub acknowledged: i64,
}

impl Pool {
    /// Only a transaction that is changing conversations can add a turn, and it has locked that table before it gets an id.
    async fn horizon(&self) -> Result<Horizon> {
        let statement = "WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
            SELECT current_era(), position_of(pg_snapshot_xmax(snapshot)), position_of(coalesce((
                SELECT min(open) FROM pg_snapshot_xip(snapshot) open WHERE open::xid IN (
                    SELECT transactionid FROM locks WHERE virtualtransaction IN (
                        SELECT virtualtransaction FROM locks
                        WHERE relation = 'conversations'::regclass AND mode IN ('RowShareLock', 'RowExclusiveLock')
                            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
                    )
                )
            ), pg_snapshot_xmax(snapshot))) FROM pg_current_snapshot() snapshot";
        loop {
            let (era, acknowledged, settled): (_, Option<_>, Option<_>) =
                sqlx::query_as(statement).fetch_one(self).await?;
            if self.confirm_era(era).await? {
                return Ok(Horizon { settled: settled.unwrap_or(0), acknowledged: acknowledged.unwrap_or(0) });
            }
        }
    }

    /// Waits briefly for it to pass the turns that are already acknowledged.
    pub(crate) async fn settled_horizon(&self) -> Result<Horizon> {
        const LOOKS: u32 = 8;
        let mut horizon = self.horizon().await?;
        for look in 0..LOOKS {
            if horizon.settled >= horizon.acknowledged {
                break;
            }
            tokio::time::sleep(Duration::from_millis(1 << look)).await;
            horizon.settled = self.horizon().await?.settled;
        }
        Ok(horizon)
    }
}

/// The rows of `trace_shapes` that match a filter, found from its narrower side: its versions, or else its events.
fn wanted_shapes(filter: &TraceFilter, of_version: &str) -> String {
    let matching = |version_id: &str| {
        format!(
            "(SELECT own.* FROM unnest(coalesce(string_to_array($7, ','), '{{NULL}}')) kinds (kind),
                unnest(coalesce(string_to_array($10, ','), '{{NULL}}')) outcomes (ending), LATERAL (
                    SELECT shape, version_id FROM trace_shapes WHERE (kind IS NOT NULL OR type <> '{WHOLE_TURN}')
                        AND shape_keys(tenant, version_id, type, agent, target, outcome) @> shape_keys($1, {version_id}, kind, $8, $9, ending) OFFSET 0
                ) own OFFSET 0) s"
        )
    };
    let names_an_event =
        [&filter.kind, &filter.agent, &filter.target, &filter.outcome].into_iter().any(Option::is_some);
    if names_an_event && filter.version.is_none() {
        format!(
            "{} WHERE (SELECT true FROM project_versions v WHERE v.id = s.version_id AND {of_version})",
            matching("NULL")
        )
    } else {
        format!("project_versions v, LATERAL {} WHERE {of_version}", matching("v.id"))
    }
}

impl TenantStore {
    pub(crate) async fn add_shape(&self, Shape { id, version_id, events }: &Shape<'_>) -> Result<()> {
        let (kinds, agents, targets, outcomes): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            events.iter().map(|event| (event.kind, event.agent, event.target, event.outcome)).collect();
        let statement =
            "INSERT INTO trace_shapes SELECT $1, $2, $3, * FROM unnest($4, $5, $6, $7) ON CONFLICT DO NOTHING";
        sqlx::query(statement)
            .bind(self.tenant)
            .bind(id)
            .bind(version_id)
            .bind(kinds)
            .bind(agents)
            .bind(targets)
            .bind(outcomes)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Whether the turn at a cursor was lost in a restore or a failover.
    async fn was_lost(&self, conversation: Option<Uuid>, (position, turn): (i64, i32)) -> Result<bool> {
        let statement = "SELECT coalesce(
            (SELECT position > $1 FROM turns WHERE (tenant, conversation, turn) = ($2, $3, $4) AND position >= $1),
            (SELECT last_kept < $1 FROM position_gaps WHERE resumed_at > $1 ORDER BY resumed_at LIMIT 1),
            false
        )";
        let query = sqlx::query_scalar(statement).bind(position).bind(self.tenant).bind(conversation).bind(turn);
        Ok(query.fetch_one(&self.pool).await?)
    }

    /// Turns with a matching event, by position. The cursor is a position and its turn number, and its own turn is included.
    pub async fn traces(&self, filter: &TraceFilter, page: Page<(i64, i32)>) -> Result<(Part<TraceRow>, TraceNotices)> {
        let (beyond, direction) = page.sql();
        let mut notices = TraceNotices::default();
        let mut end = i64::MAX;
        // One conversation's turns commit in order, so none of them needs to be held back.
        if filter.conversation.is_none() && !page.descending {
            let horizon = self.pool.settled_horizon().await?;
            end = horizon.settled;
            notices.held_back = horizon.settled < horizon.acknowledged;
        }
        let outermost = if page.descending { (i64::MAX, i32::MAX) } else { (0, 0) };
        let (start, mut start_turn) = page.after.unwrap_or(outermost);
        if start > 0 && page.after.is_some() && self.was_lost(filter.conversation, (start, start_turn)).await? {
            notices.rewound = true;
            // Its turn's number may have been given to a later turn.
            start_turn = outermost.1;
        }

        let in_range = format!(
            "t.tenant = $1 AND t.position {beyond}= $2 AND t.position >= (SELECT low FROM bounds) AND t.position < (SELECT high FROM bounds)
             AND t.at >= coalesce($11, '-infinity') AND t.at < coalesce($12, 'infinity') AND t.shape IS NOT NULL"
        );
        let of_version = "v.tenant = $1 AND coalesce(v.project = $5, true) AND coalesce(v.number = $6, true)";
        let matches = format!(
            "($15::uuid IS NULL OR trace_id = $15)
            AND ($14::text IS NULL OR $14 = coalesce(own_user, (SELECT user_id FROM conversations WHERE (tenant, id) = ($1, conversation) AND has_old_turns)))
            AND (
                SELECT true FROM trace_shapes s JOIN project_versions v ON v.id = s.version_id
                WHERE s.tenant = $1 AND s.shape = own_shape AND {of_version} AND coalesce(s.agent = $8, true) AND coalesce(target = $9, true)
                    AND coalesce(type = ANY (string_to_array($7, ',')), type <> '{WHOLE_TURN}')
                    AND coalesce(outcome = ANY (string_to_array($10, ',')), true) LIMIT 1
            )"
        );
        let turns = "SELECT position, conversation, turn, at, trace_id, first_trace_event, trace, shape AS own_shape, user_id AS own_user FROM turns t";
        let in_order = format!("ORDER BY position {direction}");
        let read = async |select: String| {
            let query = dynamic_query(format!(
                "WITH bounds AS MATERIALIZED (
                    SELECT coalesce((SELECT lowest_open FROM clock_marks WHERE at < $11 ORDER BY at DESC LIMIT 1), 0) AS low,
                        least($3, (SELECT next_unused FROM clock_marks WHERE at > $12 + interval '1 second' ORDER BY at LIMIT 1)) AS high
                ) SELECT position, conversation, turn, at, trace_id, first_trace_event, matches, {} FROM ({select}) t {in_order}",
                payload("trace", "octet_length(trace)", &format!("position {direction}"))
            ));
            let query = query.bind(self.tenant).bind(start).bind(end).bind(page.limit as i64);
            let query = query.bind(&filter.project).bind(filter.version).bind(&filter.kind).bind(&filter.agent);
            let query = query.bind(&filter.target).bind(&filter.outcome).bind(filter.since).bind(filter.until);
            let query = query.bind(filter.conversation).bind(&filter.user_id).bind(filter.trace_id).bind(start_turn);
            query.fetch_all(&self.pool).await
        };
        // With `+ 0`, Postgres cannot take the index by position where a narrower one is meant.
        let off_index = in_range.replace("t.position", "t.position + 0");
        let of_conversation = |id: &str, first_turn: &str, most: &str| {
            format!(
                "SELECT * FROM ({turns} WHERE conversation = {id} AND {first_turn} AND {off_index} ORDER BY turn {direction} OFFSET 0) own
                WHERE {matches} LIMIT {most}"
            )
        };
        let found = |select: String| format!("SELECT *, true AS matches FROM ({select}) found {in_order} LIMIT $4");

        let mut rows = read(match filter {
            TraceFilter { conversation: Some(_), .. } => {
                found(of_conversation("$13", &format!("turn {beyond}= $16"), "$4"))
            }
            TraceFilter { trace_id: Some(_), .. } => found(format!(
                "SELECT * FROM ({turns} WHERE trace_id = $15 AND {off_index} OFFSET 0) own WHERE {matches}"
            )),
            _ => near::query(&format!("{turns} WHERE {in_range}"), &matches, &in_order, "$4"),
        })
        .await?;
        if !near::is_whole(&rows) {
            // Each user, old conversation or shape is one ordered range of an index. Only those that come first can be on the page.
            rows = read(found(match filter.user_id {
                Some(_) => format!(
                    "(SELECT * FROM (
                        {turns} WHERE user_id BETWEEN $14 AND $14 AND {in_range} ORDER BY user_id {direction}, position {direction} OFFSET 0
                    ) own WHERE {matches} LIMIT $4)
                    UNION ALL SELECT t.* FROM (
                        SELECT c.id FROM conversations c, LATERAL ({}) t WHERE c.tenant = $1 AND c.user_id = $14 AND has_old_turns {in_order} LIMIT $4
                    ) first, LATERAL ({}) t",
                    of_conversation("c.id", "t.user_id IS NULL", "1"),
                    of_conversation("first.id", "t.user_id IS NULL", "$4")
                ),
                None => {
                    // Only the index by shape gives the order by shape, so no shape is sought along the whole order.
                    let of_shape = |most: &str| {
                        format!("{turns} WHERE shape BETWEEN wanted AND wanted AND {in_range} ORDER BY shape {direction}, position {direction} LIMIT {most}")
                    };
                    let wanted_shapes = wanted_shapes(filter, of_version);
                    format!(
                        "SELECT t.* FROM (
                            SELECT wanted FROM (SELECT DISTINCT shape AS wanted FROM {wanted_shapes}) shapes, LATERAL ({}) t {in_order} LIMIT $4
                        ) first, LATERAL ({}) t",
                        of_shape("1"),
                        of_shape("$4")
                    )
                }
            }))
            .await?;
        }
        let turns = part(&rows, |row, trace| TraceRow {
            position: row.get("position"),
            conversation: row.get("conversation"),
            turn: row.get("turn"),
            at: row.get("at"),
            trace_id: row.get("trace_id"),
            first_trace_event: row.get("first_trace_event"),
            trace,
        });
        Ok((turns, notices))
    }
}

impl Store {
    pub async fn horizon(&self) -> Result<Horizon> {
        self.pool.horizon().await
    }

    /// Notes which positions are open now, unless another replica just has.
    pub async fn mark_clock(&self) -> Result<()> {
        let statement = "INSERT INTO clock_marks SELECT clock_timestamp(), position_of(pg_snapshot_xmin(pg_current_snapshot())), position_of(pg_current_xact_id())
            WHERE current_era() IS NOT NULL AND NOT EXISTS (SELECT FROM clock_marks WHERE at > now() - interval '1 second') ON CONFLICT DO NOTHING";
        sqlx::query(statement).execute(&self.pool).await?;
        Ok(())
    }
}

//! Conversations that are due to be closed or erased, and changes to the periods that make them so.

use std::time::Duration;

use serde_json::json;
use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};
use uuid::Uuid;

use crate::{Actor, FORMAT, Result, Store, TenantId, TenantStore, dynamic_query, erasure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    /// Idle for too long, or on a retired version.
    Close,
    Erase,
}

/// One version's conversations of one status, some of which are due.
#[derive(Debug)]
pub struct DueGroup {
    pub tenant: TenantId,
    pub project: String,
    pub version_id: i32,
    pub expiry: Expiry,
    status: String,
    /// How long the first of them has been due. Zero for a retired version.
    pub overdue: Duration,
}

pub struct DueConversation {
    pub conversation: Uuid,
    pub done: i32,
    pub messages: i32,
}

/// What a shorter `keep` would apply to. Both are counted up to [`AtRisk::COUNTED`].
#[derive(Debug)]
pub struct AtRisk {
    pub conversations: i64,
    /// Those that are already past it.
    pub at_once: i64,
}

impl AtRisk {
    pub const COUNTED: i64 = 100_000;
}

/// Every version `v`, with a `rule` for each status that time can end.
const RULES: &str =
    "project_versions v JOIN retention r ON (r.tenant, r.project) = (v.tenant, v.project), LATERAL (VALUES
        (false, 'active', CASE WHEN v.retired IS NULL THEN r.idle_after ELSE '-1 minute' END),
        (true, 'active', r.keep_for), (true, 'escalated', r.keep_for), (true, 'completed', r.keep_for)
    ) rule (erases, status, period)";

/// Picks the conversations that `rule` makes due. Ids start with the time, so the index skips young ones.
fn due() -> String {
    format!(
        "tenant = v.tenant AND version_id = v.id AND status BETWEEN rule.status AND rule.status
        AND updated_at < now() - period AND accepted = done AND (erases OR format <= {FORMAT})
        AND id < rpad(lpad(to_hex(greatest(extract(epoch FROM now() - period) * 1000, 0)::bigint), 12, '0'), 32, '0')::uuid"
    )
}

impl Store {
    pub async fn due_groups(&self) -> Result<Vec<DueGroup>> {
        let query = dynamic_query(format!(
            "SELECT v.tenant, v.project, v.id, erases, rule.status,
                CASE WHEN period > '0' THEN extract(epoch FROM now() - period - updated_at) ELSE 0 END::float8
            FROM {RULES}, LATERAL (SELECT updated_at FROM conversations WHERE {} ORDER BY status, id LIMIT 1) c
            WHERE period IS NOT NULL AND current_era() IS NOT NULL ORDER BY v.retired IS NULL, random()",
            due()
        ));
        let group = |row: &PgRow| DueGroup {
            tenant: TenantId(row.get(0)),
            project: row.get(1),
            version_id: row.get(2),
            expiry: if row.get(3) { Expiry::Erase } else { Expiry::Close },
            status: row.get(4),
            overdue: Duration::try_from_secs_f64(row.get(5)).unwrap_or_default(),
        };
        Ok(query.fetch_all(&self.pool).await?.iter().map(group).collect())
    }
}

impl TenantStore {
    /// The group's due conversations that `condition` picks by `$5`, locked. Those that another holds are left out.
    async fn lock_due<T>(
        &self,
        connection: &mut PgConnection,
        group: &DueGroup,
        (condition, value): (&str, T),
    ) -> Result<Vec<DueConversation>>
    where
        T: for<'q> sqlx::Encode<'q, sqlx::Postgres> + sqlx::Type<sqlx::Postgres>,
    {
        let query = dynamic_query(format!(
            "SELECT c.id, c.done, coalesce((SELECT end_message FROM turns WHERE (tenant, conversation, turn) = ($1, c.id, c.done - 1)), 0)
            FROM {RULES}, LATERAL (
                SELECT id, done FROM conversations WHERE {} AND {condition} ORDER BY status, id LIMIT {} FOR UPDATE SKIP LOCKED
            ) c WHERE (v.tenant, v.id, erases, rule.status) = ($1, $2, $3, $4) AND period IS NOT NULL ORDER BY c.id",
            due(),
            erasure::BATCH
        ));
        let query = query.bind(self.tenant).bind(group.version_id).bind(group.expiry == Expiry::Erase);
        let rows = query.bind(&group.status).bind(value).fetch_all(connection).await?;
        Ok(rows
            .iter()
            .map(|row| DueConversation { conversation: row.get(0), done: row.get(1), messages: row.get(2) })
            .collect())
    }

    /// The next batch of the group's, in order of id.
    pub async fn due_after(&self, group: &DueGroup, after: Uuid) -> Result<Vec<DueConversation>> {
        let mut transaction = self.pool.begin().await?;
        let due = self.lock_due(&mut transaction, group, ("id > $5", after)).await?;
        transaction.roll_back().await?;
        Ok(due)
    }

    /// Erases those that are still due, or none of them. Gives how many.
    pub async fn erase_due(&self, group: &DueGroup, conversations: &[Uuid]) -> Result<usize> {
        let mut transaction = self.pool.begin().await?;
        // One that is stuck behind another session's lock is left for the next sweep.
        let settings = "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '250ms'";
        sqlx::raw_sql(settings).execute(&mut *transaction).await?;
        let due = self.lock_due(&mut transaction, group, ("id = ANY ($5)", conversations)).await?;
        let ids = Vec::from_iter(due.iter().map(|due| due.conversation));
        if ids.is_empty() {
            transaction.roll_back().await?;
            return Ok(0);
        }
        erasure::erase(&mut transaction, self.tenant, &ids).await?;
        let entry = Actor::RETENTION.did("conversations.expired", &group.project);
        self.commit_audited(transaction, entry.with(json!({"conversations": ids.len()}))).await?;
        Ok(ids.len())
    }

    /// `None` unless `keep_for` is shorter than what applies now, and the project has conversations.
    pub(crate) async fn at_risk(
        &self,
        connection: &mut PgConnection,
        project: &str,
        keep_for: Option<Duration>,
    ) -> Result<Option<AtRisk>> {
        let statement = "SELECT count(*), count(*) FILTER (WHERE updated_at < now() - $3) FROM (
                SELECT updated_at FROM retention r JOIN project_versions v ON (v.tenant, v.project) = (r.tenant, r.project),
                    LATERAL (SELECT updated_at FROM conversations WHERE (tenant, version_id) = ($1, v.id) AND status IS NOT NULL OFFSET 0) c
                WHERE (r.tenant, r.project) = ($1, $2) AND $3 IS NOT NULL AND coalesce($3 < r.keep_for, true) ORDER BY v.number LIMIT $4
            ) held";
        let query = sqlx::query_as(statement).bind(self.tenant).bind(project).bind(keep_for).bind(AtRisk::COUNTED);
        let (conversations, at_once) = query.fetch_one(connection).await?;
        Ok((conversations > 0).then_some(AtRisk { conversations, at_once }))
    }
}

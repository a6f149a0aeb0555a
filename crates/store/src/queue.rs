//! The desk's cases as a queue: in order, filtered and counted.

use sqlx::Row;
use sqlx::postgres::PgRow;
use uuid::Uuid;

use crate::escalations::{COLUMNS, escalation};
use crate::part::{part, payload};
use crate::{EscalationRow, Page, Part, Result, TenantStore, dynamic_query};

#[derive(Clone, Copy, Debug, Default)]
pub struct QueueFilter<'a> {
    pub statuses: &'a [&'a str],
    pub conversation: Option<Uuid>,
    pub project: Option<&'a str>,
    /// A credential's id, and whether to list the cases that it holds or all the others.
    pub holder: Option<(&'a str, bool)>,
    /// Otherwise the oldest comes first.
    pub urgent_first: bool,
}

/// Where a case stands in the queue. Ids rise with time, and so with the time at which a case is due.
#[derive(Clone, Copy, Debug)]
pub struct QueuePlace {
    pub urgency: i16,
    pub id: Uuid,
}

/// One project's unresolved cases.
#[derive(Clone, Copy, Debug)]
pub struct QueueCounts {
    pub open: i64,
    pub claimed: i64,
    /// Of those claimed, the ones that the asker holds.
    pub mine: i64,
    pub overdue: i64,
    /// Changes when a case comes, goes, changes hands or has other unread messages.
    pub digest: i64,
}

impl TenantStore {
    pub async fn escalations(&self, filter: QueueFilter<'_>, page: Page<QueuePlace>) -> Result<Part<EscalationRow>> {
        let by_id = Page { after: page.after.map(|place| place.id), limit: page.limit, descending: page.descending };
        let (beyond, direction) = page.sql();
        let (order, in_order) = if filter.urgent_first {
            let order = format!("urgency {direction}, id {direction}");
            let in_order = format!("status = wanted.status AND (urgency, id) {beyond} ($9, $2) ORDER BY {order}");
            (order, in_order)
        } else {
            (format!("id {direction}"), format!("$9::smallint IS NOT NULL AND {}", by_id.of_wanted_status()))
        };
        let of_conversation = if filter.conversation.is_some() { "conversation = $5" } else { "$5::uuid IS NULL" };
        let query = dynamic_query(format!(
            "SELECT {COLUMNS}, {} FROM unnest($4) wanted (status), LATERAL (
                SELECT * FROM escalations WHERE tenant = $1 AND {of_conversation} AND ($6::text IS NULL OR project = $6)
                    AND ($7::text IS NULL OR (holder_id IS NOT DISTINCT FROM $7) = $8) AND {in_order} LIMIT $3
            ) e ORDER BY {order} LIMIT $3",
            payload("details", "octet_length(details)", &order)
        ));
        let first_urgency = if page.descending { i16::MAX } else { i16::MIN };
        let (holder, is_held) = filter.holder.unzip();
        let query = query
            .bind(self.tenant)
            .bind(by_id.start())
            .bind(page.limit as i64)
            .bind(filter.statuses)
            .bind(filter.conversation)
            .bind(filter.project)
            .bind(holder)
            .bind(is_held)
            .bind(page.after.map_or(first_urgency, |place| place.urgency));
        Ok(part(&query.fetch_all(&self.pool).await?, escalation))
    }

    /// For each project that has unresolved cases, by name.
    pub async fn queue_counts(
        &self,
        asker: &str,
        due_after: std::time::Duration,
    ) -> Result<Vec<(String, QueueCounts)>> {
        let statement =
            "SELECT project, count(*) FILTER (WHERE status = 'open'), count(*) FILTER (WHERE status = 'claimed'),
                count(*) FILTER (WHERE holder_id = $2), count(*) FILTER (WHERE created_at < now() - $3),
                sum(hashtext(concat(id, holder_id, claimed_by, unread)))
            FROM escalations WHERE tenant = $1 AND status IN ('open', 'claimed') GROUP BY project ORDER BY project";
        let rows = sqlx::query(statement).bind(self.tenant).bind(asker).bind(due_after).fetch_all(&self.pool).await?;
        let counts = |row: &PgRow| QueueCounts {
            open: row.get(1),
            claimed: row.get(2),
            mine: row.get(3),
            overdue: row.get(4),
            digest: row.get(5),
        };
        Ok(rows.iter().map(|row| (row.get(0), counts(row))).collect())
    }
}

//! The desk's cases, and the webhooks owed to outside desks.

use chrono::{DateTime, Utc};
use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};
use uuid::Uuid;

use crate::part::{part, payload};
use crate::{Page, Part, Result, Store, TenantId, TenantStore, TurnCommit, assembled};

pub struct EscalationChange {
    pub number: i32,
    pub kind: EscalationStep,
    /// Whether an outside desk is to be told.
    pub notifies: bool,
}

pub enum EscalationStep {
    Opened { details: String },
    Resolved { decision: String },
}

#[derive(Clone, Debug)]
pub struct EscalationRow {
    pub id: Uuid,
    pub conversation: Uuid,
    pub number: i32,
    pub status: String,
    pub claimed_by: Option<String>,
    pub decision: Option<String>,
    pub end_message: Option<i32>,
    pub created_at: DateTime<Utc>,
    pub resolved_at: Option<DateTime<Utc>>,
    pub details: String,
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub tenant: TenantId,
    pub escalation: Uuid,
    pub event: String,
    pub attempts: i32,
}

const COLUMNS: &str = "id, conversation, number, e.status, claimed_by, decision, end_message, created_at, resolved_at";

fn escalation(row: &PgRow, details: String) -> EscalationRow {
    EscalationRow {
        id: row.get("id"),
        conversation: row.get("conversation"),
        number: row.get("number"),
        status: row.get("status"),
        claimed_by: row.get("claimed_by"),
        decision: row.get("decision"),
        end_message: row.get("end_message"),
        created_at: row.get("created_at"),
        resolved_at: row.get("resolved_at"),
        details,
    }
}

pub(crate) async fn apply(connection: &mut PgConnection, turn: &TurnCommit, change: &EscalationChange) -> Result<()> {
    let of_case = |statement| sqlx::query(statement).bind(turn.tenant.0).bind(turn.conversation).bind(change.number);
    let (write, event) = match &change.kind {
        EscalationStep::Opened { details } => {
            let open =
                "INSERT INTO escalations (tenant, conversation, number, id, details) VALUES ($1, $2, $3, $4, $5)";
            (of_case(open).bind(Uuid::now_v7()).bind(details), "escalation.opened")
        }
        EscalationStep::Resolved { decision } => {
            let resolve = "UPDATE escalations SET status = 'resolved', decision = $4, end_message = $5, resolved_at = now() WHERE (tenant, conversation, number) = ($1, $2, $3)";
            (of_case(resolve).bind(decision).bind(turn.messages.start), "escalation.resolved")
        }
    };
    write.execute(&mut *connection).await?;
    if change.notifies {
        let owe = "INSERT INTO webhooks (tenant, escalation, event) SELECT tenant, id, $4 FROM escalations WHERE (tenant, conversation, number) = ($1, $2, $3)";
        of_case(owe).bind(event).execute(connection).await?;
    }
    Ok(())
}

impl TenantStore {
    pub async fn escalation(&self, id: Uuid) -> Result<Option<EscalationRow>> {
        let query = assembled(format!("SELECT {COLUMNS}, details FROM escalations e WHERE tenant = $1 AND id = $2"));
        let row = query.bind(self.tenant).bind(id).fetch_optional(&self.pool).await?;
        Ok(row.map(|row| escalation(&row, row.get("details"))))
    }

    pub async fn escalations(
        &self,
        statuses: &[&str],
        conversation: Option<Uuid>,
        page: Page<Uuid>,
    ) -> Result<Part<EscalationRow>> {
        let ((_, direction), of_status) = (page.sql(), page.of_wanted_status());
        let of_conversation = if conversation.is_some() { "conversation = $5" } else { "$5::uuid IS NULL" };
        let query = assembled(format!(
            "SELECT {COLUMNS}, {} FROM unnest($4) wanted (status), LATERAL (
                SELECT * FROM escalations WHERE tenant = $1 AND {of_conversation} AND {of_status} LIMIT $3
            ) e ORDER BY id {direction} LIMIT $3",
            payload("details", "octet_length(details)", &format!("id {direction}"))
        ));
        let query =
            query.bind(self.tenant).bind(page.start()).bind(page.limit as i64).bind(statuses).bind(conversation);
        Ok(part(&query.fetch_all(&self.pool).await?, escalation))
    }

    /// Gives an open case to `person`, or with `None` puts it back in the queue. False if someone else has it, or it is resolved.
    pub async fn claim_escalation(&self, id: Uuid, person: Option<&str>) -> Result<bool> {
        let statement =
            "UPDATE escalations SET claimed_by = $3, status = CASE WHEN $3::text IS NULL THEN 'open' ELSE 'claimed' END
            WHERE tenant = $1 AND id = $2 AND status <> 'resolved' AND coalesce(claimed_by = $3, true)";
        Ok(sqlx::query(statement).bind(self.tenant).bind(id).bind(person).execute(&self.pool).await?.rows_affected()
            == 1)
    }

    pub async fn settle_delivery(&self, delivery: &Delivery, retry_in: Option<std::time::Duration>) -> Result<()> {
        let statement = match retry_in {
            Some(_) => "UPDATE webhooks SET due_at = now() + $4 WHERE (tenant, escalation, event) = ($1, $2, $3)",
            None => "DELETE FROM webhooks WHERE (tenant, escalation, event) = ($1, $2, $3) AND $4::interval IS NULL",
        };
        sqlx::query(statement)
            .bind(self.tenant)
            .bind(delivery.escalation)
            .bind(&delivery.event)
            .bind(retry_in)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}

impl Store {
    /// How many deliveries are owed, and how many of those have been tried more than once. Counted up to a bound.
    pub async fn owed_deliveries(&self) -> Result<(i64, i64)> {
        let statement = "SELECT count(*), count(*) FILTER (WHERE attempts > 1) FROM (SELECT attempts FROM webhooks UNION ALL SELECT attempts FROM event_webhooks LIMIT 100000) owed";
        Ok(sqlx::query_as(statement).fetch_one(&self.pool).await?)
    }

    /// Takes the deliveries that are due. One that is never settled comes due again in a minute.
    pub async fn claim_deliveries(&self, most: usize, except: &[TenantId]) -> Result<Vec<Delivery>> {
        let statement = "UPDATE webhooks SET attempts = attempts + 1, due_at = now() + interval '1 minute'
            WHERE ctid = ANY (ARRAY(SELECT ctid FROM webhooks WHERE due_at <= now() AND tenant <> ALL ($2) ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED))
            RETURNING tenant, escalation, event, attempts";
        let except: Vec<i32> = except.iter().map(|tenant| tenant.0).collect();
        let rows = sqlx::query(statement).bind(most as i64).bind(except).fetch_all(&self.pool).await?;
        let delivery = |row: &PgRow| Delivery {
            tenant: TenantId(row.get(0)),
            escalation: row.get(1),
            event: row.get(2),
            attempts: row.get(3),
        };
        Ok(rows.iter().map(delivery).collect())
    }
}

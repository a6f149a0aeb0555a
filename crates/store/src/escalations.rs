//! The desk's cases, and the webhooks owed to outside desks.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};
use uuid::Uuid;

use crate::{Actor, QueuePlace, Result, Store, TenantId, TenantStore, TurnCommit, dynamic_query};

/// Someone who works at the desk, as their credential names them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SupportAgent {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CaseClaim {
    /// What the customer sees.
    pub name: String,
    /// `None` in a claim that the first version stored.
    pub holder: Option<SupportAgent>,
}

impl CaseClaim {
    pub fn is_held_by(&self, person: &SupportAgent) -> bool {
        self.holder.as_ref().is_some_and(|holder| holder.id == person.id)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClaimAction {
    Claimed,
    TakenOver,
    Released,
}

pub struct EscalationChange {
    pub number: i32,
    pub kind: EscalationStep,
    /// Whether an outside desk is to be told.
    pub notifies: bool,
}

pub enum EscalationStep {
    Opened {
        details: String,
        project: String,
        urgency: i16,
    },
    CustomerWrote {
        message: i32,
    },
    Replied {
        message: i32,
        by: SupportAgent,
    },
    /// By no one, if the customer withdrew it.
    Resolved {
        decision: String,
        by: Option<SupportAgent>,
    },
}

#[derive(Clone, Debug)]
pub struct EscalationRow {
    pub id: Uuid,
    pub place: QueuePlace,
    pub conversation: Uuid,
    pub project: String,
    pub version_id: i32,
    pub user_id: Option<String>,
    pub number: i32,
    pub status: String,
    /// A resolved case keeps its last one.
    pub claim: Option<CaseClaim>,
    pub unread: i32,
    pub decision: Option<String>,
    pub resolved_by: Option<SupportAgent>,
    pub end_message: Option<i32>,
    pub end_turn: Option<i32>,
    pub created_at: DateTime<Utc>,
    pub resolved_at: Option<DateTime<Utc>>,
    pub details: String,
}

impl EscalationRow {
    pub fn is_held_by(&self, person: &SupportAgent) -> bool {
        self.resolved_at.is_none() && self.claim.as_ref().is_some_and(|claim| claim.is_held_by(person))
    }
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub tenant: TenantId,
    pub escalation: Uuid,
    pub event: String,
    pub attempts: i32,
}

/// Of a row `e`, all but its details.
pub(crate) const COLUMNS: &str =
    "id, urgency, conversation, project, number, e.status, claimed_by, holder_id, holder_name,
    cardinality(unread) AS unread, decision, resolver_id, resolver_name, end_message, end_turn, created_at, resolved_at,
    (SELECT version_id FROM conversations c WHERE (c.tenant, c.id) = (e.tenant, e.conversation)) AS version_id,
    (SELECT user_id FROM conversations c WHERE (c.tenant, c.id) = (e.tenant, e.conversation)) AS user_id";

pub(crate) fn escalation(row: &PgRow, details: String) -> EscalationRow {
    let text = |column: &str| row.get::<Option<String>, _>(column);
    let person = |id: &str, name: &str| Some(SupportAgent { id: text(id)?, name: text(name)? });
    EscalationRow {
        id: row.get("id"),
        place: QueuePlace { urgency: row.get("urgency"), id: row.get("id") },
        conversation: row.get("conversation"),
        project: row.get("project"),
        version_id: row.get("version_id"),
        user_id: row.get("user_id"),
        number: row.get("number"),
        status: row.get("status"),
        claim: text("claimed_by").map(|name| CaseClaim { name, holder: person("holder_id", "holder_name") }),
        unread: row.get("unread"),
        decision: row.get("decision"),
        resolved_by: person("resolver_id", "resolver_name"),
        end_message: row.get("end_message"),
        end_turn: row.get("end_turn"),
        created_at: row.get("created_at"),
        resolved_at: row.get("resolved_at"),
        details,
    }
}

async fn audit(
    connection: &mut PgConnection,
    (tenant, case): (i32, Uuid),
    by: &SupportAgent,
    action: &str,
    details: Value,
) -> Result<()> {
    Actor(&by.id).did(action, &format!("esc_{}", case.simple())).with(details).write(connection, tenant).await
}

pub(crate) async fn apply(connection: &mut PgConnection, turn: &TurnCommit, change: &EscalationChange) -> Result<()> {
    let of_case = |statement| sqlx::query(statement).bind(turn.tenant.0).bind(turn.conversation).bind(change.number);
    let (write, event, audited) = match &change.kind {
        EscalationStep::Opened { details, project, urgency } => {
            let open = "INSERT INTO escalations (tenant, conversation, number, id, details, project, urgency)
                VALUES ($1, $2, $3, $4, $5, $6, $7)";
            (of_case(open).bind(Uuid::now_v7()).bind(details).bind(project).bind(urgency), "escalation.opened", None)
        }
        EscalationStep::CustomerWrote { message } => {
            // The newest 100 are kept.
            let add = "UPDATE escalations SET unread = $4::int || unread[:99] WHERE (tenant, conversation, number) = ($1, $2, $3)";
            of_case(add).bind(message).execute(connection).await?;
            return Ok(());
        }
        EscalationStep::Replied { message, by } => {
            let find = "SELECT id FROM escalations WHERE (tenant, conversation, number) = ($1, $2, $3)";
            (of_case(find), "escalation.replied", Some((by, json!({"message": message}))))
        }
        EscalationStep::Resolved { decision, by } => {
            let resolve = "UPDATE escalations SET status = 'resolved', decision = $4, end_message = $5, end_turn = $6,
                    resolver_id = $7, resolver_name = $8, resolved_at = now(), unread = '{}'
                WHERE (tenant, conversation, number) = ($1, $2, $3) RETURNING id";
            let (id, name) = by.as_ref().map(|by| (&by.id, &by.name)).unzip();
            let write = of_case(resolve).bind(decision).bind(turn.messages.start).bind(turn.turn).bind(id).bind(name);
            // A decision can be free text, so it stays with the case, which erasure covers.
            (write, "escalation.resolved", by.as_ref().map(|by| (by, json!({}))))
        }
    };
    if let Some((row, (by, details))) = write.fetch_optional(&mut *connection).await?.zip(audited) {
        audit(connection, (turn.tenant.0, row.get("id")), by, event, details).await?;
    }
    if change.notifies {
        let owe = "INSERT INTO webhooks (tenant, escalation, event) SELECT tenant, id, $4 FROM escalations WHERE (tenant, conversation, number) = ($1, $2, $3)";
        of_case(owe).bind(event).execute(connection).await?;
    }
    Ok(())
}

impl TenantStore {
    pub async fn escalation(&self, id: Uuid) -> Result<Option<EscalationRow>> {
        let query =
            dynamic_query(format!("SELECT {COLUMNS}, details FROM escalations e WHERE tenant = $1 AND id = $2"));
        let row = query.bind(self.tenant).bind(id).fetch_optional(&self.pool).await?;
        Ok(row.map(|row| escalation(&row, row.get("details"))))
    }

    /// False if the case has been resolved, or its claim has changed, since `case` was read.
    pub async fn replace_claim(
        &self,
        case: &EscalationRow,
        claim: Option<&CaseClaim>,
        by: &SupportAgent,
        action: ClaimAction,
    ) -> Result<bool> {
        let statement = "UPDATE escalations
            SET claimed_by = $5, holder_id = $6, holder_name = $7, status = CASE WHEN $5::text IS NULL THEN 'open' ELSE 'claimed' END
            WHERE tenant = $1 AND id = $2 AND status <> 'resolved' AND claimed_by IS NOT DISTINCT FROM $3
                AND (claimed_by IS NULL OR holder_id IS NOT DISTINCT FROM $4)";
        let (former, holder) = (case.claim.as_ref(), claim.and_then(|claim| claim.holder.as_ref()));
        let former_holder = former.and_then(|claim| claim.holder.as_ref());
        let query = sqlx::query(statement)
            .bind(self.tenant)
            .bind(case.id)
            .bind(former.map(|claim| &claim.name))
            .bind(former_holder.map(|holder| &holder.id))
            .bind(claim.map(|claim| &claim.name))
            .bind(holder.map(|holder| &holder.id))
            .bind(holder.map(|holder| &holder.name));
        let mut transaction = self.pool.begin().await?;
        if query.execute(&mut *transaction).await?.rows_affected() == 0 {
            transaction.roll_back().await?;
            return Ok(false);
        }
        let name = claim.map(|claim| &claim.name);
        let (action, details) = match action {
            ClaimAction::Claimed => ("escalation.claimed", json!({"as": name})),
            ClaimAction::TakenOver => ("escalation.taken_over", json!({"as": name, "from": former_holder})),
            ClaimAction::Released => ("escalation.released", json!({})),
        };
        audit(&mut transaction, (self.tenant, case.id), by, action, details).await?;
        transaction.commit().await?;
        Ok(true)
    }

    pub async fn mark_read(&self, id: Uuid, through: i64) -> Result<()> {
        let statement =
            "UPDATE escalations SET unread = ARRAY(SELECT message FROM unnest(unread) message WHERE message > $3)
            WHERE tenant = $1 AND id = $2 AND $3 >= ANY (unread)";
        sqlx::query(statement).bind(self.tenant).bind(id).bind(through).execute(&self.pool).await?;
        Ok(())
    }

    /// `opened` names what was read in plain form, and holds no value.
    pub async fn note_reading(&self, case: &EscalationRow, by: &SupportAgent, opened: Value) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        audit(&mut transaction, (self.tenant, case.id), by, "escalation.read", opened).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn finish_delivery(&self, delivery: &Delivery, retry_in: Option<std::time::Duration>) -> Result<()> {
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
    pub async fn pending_deliveries(&self) -> Result<(i64, i64)> {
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

//! The audit log. An entry commits with the change that it records.

use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::Row;
use sqlx::postgres::PgRow;
use uuid::Uuid;

use crate::pool::PooledConnection;
use crate::{Page, Result, TenantStore, dynamic_query};

/// A key's or a person's id, `cli` for a command that works directly in the database, or `retention` for the sweep.
#[derive(Clone, Copy, Debug)]
pub struct Actor<'a>(pub &'a str);

impl Actor<'_> {
    pub const CLI: Actor<'static> = Actor("cli");
    pub(crate) const RETENTION: Actor<'static> = Actor("retention");
}

#[derive(Debug)]
pub struct AuditRow {
    pub id: Uuid,
    pub at: DateTime<Utc>,
    pub actor: String,
    pub actor_name: Option<String>,
    pub action: String,
    pub subject: String,
    pub subject_name: Option<String>,
    pub details: Value,
}

/// Each that is set must match exactly.
pub struct AuditFilter {
    pub actor: Option<String>,
    pub action: Option<String>,
    pub subject: Option<String>,
}

pub(crate) struct Entry<'a> {
    pub actor: Actor<'a>,
    pub action: &'a str,
    pub subject: &'a str,
    pub details: Value,
}

impl<'a> Actor<'a> {
    pub(crate) fn did(self, action: &'a str, subject: &'a str) -> Entry<'a> {
        Entry { actor: self, action, subject, details: serde_json::json!({}) }
    }
}

impl<'a> Entry<'a> {
    pub fn with(self, details: Value) -> Entry<'a> {
        Entry { details, ..self }
    }
}

impl Entry<'_> {
    pub async fn write(self, connection: &mut sqlx::PgConnection, tenant: i32) -> Result<()> {
        let insert =
            "INSERT INTO audit (tenant, id, actor, action, subject, details) VALUES ($1, $2, $3, $4, $5, $6::json)";
        let query = sqlx::query(insert).bind(tenant).bind(Uuid::now_v7()).bind(self.actor.0).bind(self.action);
        query.bind(self.subject).bind(self.details.to_string()).execute(connection).await?;
        Ok(())
    }
}

impl TenantStore {
    pub(crate) async fn commit_audited(&self, mut transaction: PooledConnection, entry: Entry<'_>) -> Result<()> {
        entry.write(&mut transaction, self.tenant).await?;
        Ok(transaction.commit().await?)
    }

    /// For a change to something that replicas cache.
    pub(crate) async fn commit_revised(&self, mut transaction: PooledConnection, entry: Entry<'_>) -> Result<()> {
        let revise = "UPDATE tenants SET revision = random_id() WHERE id = $1";
        sqlx::query(revise).bind(self.tenant).execute(&mut *transaction).await?;
        self.commit_audited(transaction, entry).await
    }

    pub async fn note_export(&self, actor: Actor<'_>, user_id: &str) -> Result<()> {
        self.commit_audited(self.pool.begin().await?, actor.did("user.exported", user_id)).await
    }

    pub async fn note_replay(&self, actor: Actor<'_>, project: &str, conversations: usize) -> Result<()> {
        let entry = actor.did("project.replayed", project).with(serde_json::json!({"conversations": conversations}));
        self.commit_audited(self.pool.begin().await?, entry).await
    }

    pub async fn audit(&self, filter: AuditFilter, page: Page<Uuid>) -> Result<Vec<AuditRow>> {
        let (beyond, direction) = page.sql();
        let [actor_name, subject_name] = ["actor", "subject"].map(|column| {
            format!(
                "(SELECT n.details ->> 'name' FROM audit n WHERE (n.tenant, n.subject) = (a.tenant, a.{column})
                AND n.action IN ('key.created', 'person.signed_in') ORDER BY n.id DESC LIMIT 1) AS {column}_name"
            )
        });
        let query = dynamic_query(format!(
            "SELECT a.*, {actor_name}, {subject_name} FROM audit a WHERE tenant = $1 AND id {beyond} $2
                AND coalesce(actor = $4, true) AND coalesce(action = $5, true) AND coalesce(subject = $6, true)
            ORDER BY id {direction} LIMIT $3"
        ));
        let entry = |row: &PgRow| AuditRow {
            id: row.get("id"),
            at: row.get("at"),
            actor: row.get("actor"),
            actor_name: row.get("actor_name"),
            action: row.get("action"),
            subject: row.get("subject"),
            subject_name: row.get("subject_name"),
            details: row.get("details"),
        };
        let query = query.bind(self.tenant).bind(page.start()).bind(page.limit as i64);
        let rows = query.bind(filter.actor).bind(filter.action).bind(filter.subject).fetch_all(&self.pool).await?;
        Ok(rows.iter().map(entry).collect())
    }
}

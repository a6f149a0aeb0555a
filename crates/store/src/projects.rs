//! Projects and their immutable versions.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::json;
use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};

use crate::batch::{Batched, column, one_by_place};
use crate::pool::Pool;
use crate::{Actor, AtRisk, Page, Result, TenantStore, dynamic_query};

#[derive(Clone, Debug)]
pub struct VersionRow {
    pub id: i32,
    pub project: String,
    pub number: i32,
    pub created_at: DateTime<Utc>,
    /// These two are as they were when the row was read.
    pub is_current: bool,
    pub is_retired: bool,
}

pub struct NewVersion<'a> {
    pub project: &'a str,
    pub source: &'a str,
    pub idle_after: Option<Duration>,
    pub keep_for: Option<Duration>,
    /// Whether `keep_for` may be shorter than the period that stored conversations have now.
    pub allows_erasure: bool,
}

pub enum AddVersionResult {
    New(VersionRow),
    /// The source is that of the current version.
    Same(VersionRow),
    /// Nothing was changed.
    WouldErase(AtRisk),
}

const VERSIONS: &str =
    "v.id, v.project, v.number, v.created_at, v.id = p.version_id AS current, v.retired IS NOT NULL AS retired
    FROM projects p JOIN project_versions v ON (v.tenant, v.project) = (p.tenant, p.name) WHERE p.tenant = $1";

fn version(row: &PgRow) -> VersionRow {
    VersionRow {
        id: row.get("id"),
        project: row.get("project"),
        number: row.get("number"),
        created_at: row.get("created_at"),
        is_current: row.get("current"),
        is_retired: row.get("retired"),
    }
}

pub(crate) struct CurrentVersionRead {
    tenant: i32,
    project: String,
}

impl Batched for CurrentVersionRead {
    type Answer = Option<i32>;

    async fn run(pool: &Pool, reads: &[Self]) -> Result<Vec<Option<i32>>> {
        let statement = "SELECT place, version_id FROM unnest((SELECT $1), (SELECT $2)) WITH ORDINALITY wanted (tenant, name, place), LATERAL (
                SELECT version_id FROM projects WHERE (tenant, name) = (wanted.tenant, wanted.name) AND version_id IS NOT NULL LIMIT 1
            ) found";
        let query = sqlx::query(statement).bind(column(reads, |read| read.tenant));
        let rows = query.bind(column(reads, |read| &*read.project)).fetch_all(pool).await?;
        Ok(one_by_place(reads.len(), &rows, |row| row.get("version_id")))
    }
}

impl TenantStore {
    /// Makes the source the current version. Its retention then applies to all of the project's conversations.
    pub async fn add_version(&self, actor: Actor<'_>, new: NewVersion<'_>) -> Result<AddVersionResult> {
        let mut transaction = self.pool.begin().await?;
        let lock = "INSERT INTO projects (tenant, name) VALUES ($1, $2) ON CONFLICT (tenant, name) DO UPDATE SET name = excluded.name";
        sqlx::query(lock).bind(self.tenant).bind(new.project).execute(&mut *transaction).await?;
        let at_risk = match self.at_risk(&mut transaction, new.project, new.keep_for).await? {
            Some(at_risk) if !new.allows_erasure => {
                transaction.roll_back().await?;
                return Ok(AddVersionResult::WouldErase(at_risk));
            }
            at_risk => at_risk,
        };
        let deployed = |version: &VersionRow| {
            let mut details = json!({"version": version.number});
            if let Some(at_risk) = &at_risk {
                details["shortens_retention_of"] = at_risk.conversations.into();
            }
            actor.did("project.deployed", new.project).with(details)
        };
        let forget_rollback = "UPDATE projects SET idle_version_id = NULL, keep_version_id = NULL
            WHERE tenant = $1 AND name = $2 AND coalesce(idle_version_id, keep_version_id) IS NOT NULL";
        let forgotten =
            sqlx::query(forget_rollback).bind(self.tenant).bind(new.project).execute(&mut *transaction).await?;
        let same =
            dynamic_query(format!("SELECT {VERSIONS} AND p.name = $2 AND v.id = p.version_id AND v.source::text = $3"));
        if let Some(row) =
            same.bind(self.tenant).bind(new.project).bind(new.source).fetch_optional(&mut *transaction).await?
        {
            let same = version(&row);
            match forgotten.rows_affected() {
                0 => transaction.roll_back().await?,
                _ => self.commit_audited(transaction, deployed(&same)).await?,
            }
            return Ok(AddVersionResult::Same(same));
        }
        let insert = "WITH added AS (
                INSERT INTO project_versions (tenant, project, number, source, idle_after, keep_for)
                SELECT $1, $2, coalesce(max(number), 0) + 1, $3::json, $4, $5 FROM project_versions WHERE tenant = $1 AND project = $2
                RETURNING id, project, number, created_at
            )
            UPDATE projects SET version_id = added.id FROM added WHERE tenant = $1 AND name = $2
            RETURNING added.*, true AS current, false AS retired";
        let query = sqlx::query(insert).bind(self.tenant).bind(new.project).bind(new.source);
        let added = version(&query.bind(new.idle_after).bind(new.keep_for).fetch_one(&mut *transaction).await?);
        self.commit_audited(transaction, deployed(&added)).await?;
        Ok(AddVersionResult::New(added))
    }

    pub async fn current_version_id(&self, project: &str) -> Result<Option<i32>> {
        self.batches.versions.ask(CurrentVersionRead { tenant: self.tenant, project: project.into() }).await
    }

    /// The current version of each project, in name order.
    pub async fn current_versions(&self) -> Result<Vec<VersionRow>> {
        let query = dynamic_query(format!("SELECT {VERSIONS} AND v.id = p.version_id ORDER BY p.name COLLATE \"C\""));
        Ok(query.bind(self.tenant).fetch_all(&self.pool).await?.iter().map(version).collect())
    }

    pub async fn versions(&self, project: &str, page: Page<i32>) -> Result<Vec<VersionRow>> {
        let (beyond, direction) = page.sql();
        let query = dynamic_query(format!(
            "SELECT {VERSIONS} AND p.name = $2 AND coalesce(v.number {beyond} $3, true) ORDER BY v.number {direction} LIMIT $4"
        ));
        let query = query.bind(self.tenant).bind(project).bind(page.after).bind(page.limit as i64);
        Ok(query.fetch_all(&self.pool).await?.iter().map(version).collect())
    }

    pub async fn version_source(&self, id: i32) -> Result<Option<(VersionRow, String)>> {
        let query = dynamic_query(format!("SELECT v.source::text, {VERSIONS} AND v.id = $2"));
        Ok(query
            .bind(self.tenant)
            .bind(id)
            .fetch_optional(&self.pool)
            .await?
            .map(|row| (version(&row), row.get("source"))))
    }

    pub async fn numbered_source(&self, project: &str, number: i32) -> Result<Option<(VersionRow, String)>> {
        let query = dynamic_query(format!("SELECT v.source::text, {VERSIONS} AND p.name = $2 AND v.number = $3"));
        let found = query.bind(self.tenant).bind(project).bind(number).fetch_optional(&self.pool).await?;
        Ok(found.map(|row| (version(&row), row.get("source"))))
    }

    async fn locked_version(
        &self,
        connection: &mut PgConnection,
        project: &str,
        number: i32,
    ) -> Result<Option<VersionRow>> {
        let lock = "SELECT FROM projects WHERE tenant = $1 AND name = $2 FOR UPDATE";
        sqlx::query(lock).bind(self.tenant).bind(project).execute(&mut *connection).await?;
        let query = dynamic_query(format!("SELECT {VERSIONS} AND p.name = $2 AND v.number = $3"));
        Ok(query.bind(self.tenant).bind(project).bind(number).fetch_optional(connection).await?.as_ref().map(version))
    }

    /// Makes an earlier version the current one, unless it is retired. Gives it as it then is.
    /// Where its retention is shorter than what applies now, the longer period stays.
    pub async fn roll_back(&self, actor: Actor<'_>, project: &str, number: i32) -> Result<Option<VersionRow>> {
        let mut transaction = self.pool.begin().await?;
        let found = self.locked_version(&mut transaction, project, number).await?;
        let Some(version) = found.clone().filter(|version| !version.is_retired && !version.is_current) else {
            return Ok(transaction.roll_back().await.map(|()| found)?);
        };
        // A null period is `never`.
        let update = sqlx::query(
            "UPDATE projects p SET version_id = v.id,
                idle_version_id = CASE WHEN v.idle_after IS NOT NULL AND coalesce(v.idle_after < r.idle_after, true) THEN r.idle_version_id END,
                keep_version_id = CASE WHEN v.keep_for IS NOT NULL AND coalesce(v.keep_for < r.keep_for, true) THEN r.keep_version_id END
            FROM project_versions v, retention r
            WHERE (p.tenant, p.name) = ($1, $2) AND (v.tenant, v.id) = ($1, $3) AND (r.tenant, r.project) = ($1, $2)",
        );
        update.bind(self.tenant).bind(project).bind(version.id).execute(&mut *transaction).await?;
        self.commit_audited(transaction, actor.did("project.rolled_back", project).with(json!({"version": number})))
            .await?;
        Ok(Some(VersionRow { is_current: true, ..version }))
    }

    /// Retires a version, unless it is the current one. Gives it as it then is.
    pub async fn retire(
        &self,
        actor: Actor<'_>,
        project: &str,
        number: i32,
        escalates: bool,
    ) -> Result<Option<VersionRow>> {
        let mut transaction = self.pool.begin().await?;
        let found = self.locked_version(&mut transaction, project, number).await?;
        let Some(version) = found.clone().filter(|version| !version.is_retired && !version.is_current) else {
            return Ok(transaction.roll_back().await.map(|()| found)?);
        };
        let then = if escalates { "escalate" } else { "end" };
        let update = sqlx::query("UPDATE project_versions SET retired = $3 WHERE tenant = $1 AND id = $2");
        update.bind(self.tenant).bind(version.id).bind(then).execute(&mut *transaction).await?;
        let details = json!({"version": number, "conversations": then});
        self.commit_revised(transaction, actor.did("project.retired", project).with(details)).await?;
        Ok(Some(VersionRow { is_retired: true, ..version }))
    }
}

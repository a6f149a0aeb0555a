//! Projects and their immutable versions.

use chrono::{DateTime, Utc};
use sqlx::Row;
use sqlx::postgres::PgRow;

use crate::{Result, TenantStore};

#[derive(Clone, Debug)]
pub struct VersionRow {
    pub id: i32,
    pub project: String,
    pub number: i32,
    pub created_at: DateTime<Utc>,
}

fn version(row: &PgRow) -> VersionRow {
    VersionRow {
        id: row.get("id"),
        project: row.get("project"),
        number: row.get("number"),
        created_at: row.get("created_at"),
    }
}

const CURRENT: &str =
    "SELECT v.id, v.project, v.number, v.created_at, v.source::text IS NOT DISTINCT FROM $3 AS unchanged
    FROM projects p JOIN project_versions v ON (v.tenant, v.id) = (p.tenant, p.version_id)
    WHERE p.tenant = $1 AND ($2::text IS NULL OR p.name = $2) ORDER BY p.name COLLATE \"C\"";

impl TenantStore {
    /// Makes `source` the current version. The same source again adds none, and gives false.
    pub async fn add_version(&self, project: &str, source: &str) -> Result<(VersionRow, bool)> {
        let mut transaction = self.pool.begin().await?;
        let lock = "INSERT INTO projects (tenant, name) VALUES ($1, $2) ON CONFLICT (tenant, name) DO UPDATE SET name = excluded.name";
        sqlx::query(lock).bind(self.tenant).bind(project).execute(&mut *transaction).await?;
        let current =
            sqlx::query(CURRENT).bind(self.tenant).bind(project).bind(source).fetch_optional(&mut *transaction).await?;
        if let Some(row) = current.filter(|row| row.get("unchanged")) {
            return Ok((version(&row), false));
        }
        let insert = "WITH added AS (
                INSERT INTO project_versions (tenant, project, number, source)
                SELECT $1, $2, coalesce(max(number), 0) + 1, $3::json FROM project_versions WHERE tenant = $1 AND project = $2
                RETURNING id, project, number, created_at
            )
            UPDATE projects SET version_id = added.id FROM added WHERE tenant = $1 AND name = $2 RETURNING added.*";
        let row = sqlx::query(insert).bind(self.tenant).bind(project).bind(source).fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        Ok((version(&row), true))
    }

    /// The current version of one project, or of each in name order.
    pub async fn current_versions(&self, project: Option<&str>) -> Result<Vec<VersionRow>> {
        Ok(sqlx::query(CURRENT)
            .bind(self.tenant)
            .bind(project)
            .bind(None::<&str>)
            .fetch_all(&self.pool)
            .await?
            .iter()
            .map(version)
            .collect())
    }

    pub async fn version_source(&self, id: i32) -> Result<(VersionRow, String)> {
        let statement =
            "SELECT id, project, number, created_at, source::text FROM project_versions WHERE tenant = $1 AND id = $2";
        let row = sqlx::query(statement).bind(self.tenant).bind(id).fetch_one(&self.pool).await?;
        Ok((version(&row), row.get("source")))
    }
}

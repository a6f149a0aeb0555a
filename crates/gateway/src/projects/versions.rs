//! A project's versions: reading them, going back to one, and retiring one.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use baton_store::VersionRow;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::access::AdminKey;
use crate::access::body::Body;
use crate::app::App;
use crate::http::extract::{Path, Query};
use crate::http::paging::{List, Paging};
use crate::http::problem::{ApiResult, Problem};

#[derive(Serialize, ToSchema)]
pub(crate) struct Version {
    pub project: String,
    version: i32,
    created_at: DateTime<Utc>,
}

impl From<VersionRow> for Version {
    fn from(row: VersionRow) -> Version {
        Version { project: row.project, version: row.number, created_at: row.created_at }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Standing {
    /// New conversations start on it.
    Current,
    /// Its open conversations go on.
    Superseded,
    Retired,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct VersionStanding {
    #[serde(flatten)]
    version: Version,
    status: Standing,
}

impl From<VersionRow> for VersionStanding {
    fn from(row: VersionRow) -> VersionStanding {
        let status = match (row.is_current, row.is_retired) {
            (true, _) => Standing::Current,
            (_, true) => Standing::Retired,
            _ => Standing::Superseded,
        };
        VersionStanding { version: row.into(), status }
    }
}

/// List a project's versions, oldest first
#[utoipa::path(get, path = "/v1/projects/{project}/versions", security(("key" = ["admin"])), params(("project" = String, Path), Paging), responses((status = 200, body = List<VersionStanding>, description = "A page.")))]
pub(crate) async fn list_versions(
    State(app): State<App>,
    key: AdminKey,
    Path(project): Path<String>,
    Query(query): Query<Paging>,
) -> ApiResult<Json<List<VersionStanding>>> {
    let page = query.page(|cursor| cursor.parse().ok())?;
    let versions = app.router.store().tenant(key.0.tenant.id).versions(&project, page).await?;
    if versions.is_empty() && page.after.is_none() {
        return Err(Problem::not_found("project"));
    }
    Ok(List::of(versions.into_iter().map(VersionStanding::from), &page, |listed| listed.version.version.to_string()))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct VersionSource {
    #[serde(flatten)]
    standing: VersionStanding,
    /// Each file's text, by its path in the project's folder.
    files: BTreeMap<String, String>,
    /// The deploy's overrides of `[config]`.
    #[schema(value_type = Object)]
    config: Map<String, Value>,
}

/// Read a version's files
#[utoipa::path(get, path = "/v1/projects/{project}/versions/{version}", security(("key" = ["admin"])), params(("project" = String, Path), ("version" = i32, Path)), responses((status = 200, body = VersionSource, description = "As it was deployed.")))]
pub(crate) async fn get_version(
    State(app): State<App>,
    key: AdminKey,
    Path((project, version)): Path<(String, i32)>,
) -> ApiResult<Json<VersionSource>> {
    let _alone = key.0.tenant.quota.lock_project_work().await;
    let (row, source) = app.router.version_source(key.0.tenant.id, &project, version).await?;
    Ok(Json(VersionSource { standing: row.into(), files: source.files, config: source.config }))
}

/// Roll back to a version
///
/// New conversations use it, and open ones stay on theirs. Where its retention is shorter, the longer period stays.
#[utoipa::path(post, path = "/v1/projects/{project}/versions/{version}/rollback", security(("key" = ["admin"])), params(("project" = String, Path), ("version" = i32, Path)), responses((status = 200, body = VersionStanding, description = "It is the current version.")))]
pub(crate) async fn roll_back(
    State(app): State<App>,
    key: AdminKey,
    Path((project, version)): Path<(String, i32)>,
) -> ApiResult<Json<VersionStanding>> {
    Ok(Json(app.router.roll_back(key.0.tenant.id, key.0.actor(), &project, version).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Retirement {
    /// Give its open conversations to the desk, instead of ending them.
    escalate: Option<bool>,
}

/// Retire a version
///
/// Its agents never run again. Its open conversations end or escalate, and those with a person end when resolved.
#[utoipa::path(post, path = "/v1/projects/{project}/versions/{version}/retire", security(("key" = ["admin"])), params(("project" = String, Path), ("version" = i32, Path)), request_body = Option<Retirement>, responses((status = 200, body = VersionStanding, description = "Retired.")))]
pub(crate) async fn retire(
    State(app): State<App>,
    key: AdminKey,
    Path((project, version)): Path<(String, i32)>,
    Body(retirement): Body<Retirement>,
) -> ApiResult<Json<VersionStanding>> {
    let escalates = retirement.escalate.unwrap_or_default();
    Ok(Json(app.router.retire(key.0.tenant.id, key.0.actor(), &project, version, escalates).await?.into()))
}

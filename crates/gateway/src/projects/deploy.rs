//! Deploying projects, and reading what is deployed.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use baton_abl::flows::{AgentFlows, Flows};
use baton_router::{DeployChecks, MissingSetting, ProjectSource};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::access::body::{BODY_BYTES, Body};
use crate::access::{AdminKey, ChatKey, Uploader};
use crate::app::App;
use crate::http::diagnostic::Diagnostic;
use crate::http::extract::{Path, Query};
use crate::http::paging::{List, Paging};
use crate::http::problem::{ApiResult, Problem};
use crate::http::validate::{checked_depth, checked_name};
use crate::projects::versions::Version;

/// The largest project, with room for JSON's escapes.
pub(crate) const UPLOAD_BYTES: usize = baton_abl::limits::PROJECT_BYTES * 2;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Upload {
    /// Each file's text, by its path in the project's folder.
    files: BTreeMap<String, String>,
    /// Overrides `[config]` in baton.toml.
    #[schema(value_type = Option<Object>)]
    config: Option<Box<RawValue>>,
    /// Lets a shorter `keep` apply to stored conversations. Without it, such a deploy gets `version_would_erase`.
    allow_erasure: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Deployment {
    #[serde(flatten)]
    version: Version,
    /// Warnings and notices.
    diagnostics: Vec<Diagnostic>,
    /// Agents that cannot answer until a model is configured.
    agents_needing_model: Vec<String>,
    /// What can reach each agent that could not in the version that was running, in the form of the project's flows.
    #[schema(value_type = Vec<Object>)]
    new_flows: Vec<AgentFlows>,
}

/// Deploy a new version
///
/// New conversations use it, and open ones stay on theirs. A project that does not compile changes nothing.
#[utoipa::path(
    post, path = "/v1/projects/{project}/versions", operation_id = "deploy_project", security(("key" = ["admin"])), params(("project" = String, Path)), request_body = Upload,
    responses((status = 201, body = Deployment, description = "Deployed."), (status = 200, body = Deployment, description = "The same as the current version."))
)]
pub(crate) async fn deploy(
    State(app): State<App>,
    key: Uploader,
    Path(project): Path<String>,
    Body(upload): Body<Upload, UPLOAD_BYTES>,
) -> ApiResult<(StatusCode, Json<Deployment>)> {
    // Parsed JSON takes many times its length, so the length is checked first.
    let config = upload.config.as_ref().map_or("null", |config| config.get());
    if config.len() > BODY_BYTES {
        return Err(Problem::invalid("invalid_field", format!("`config` may have at most {} KiB", BODY_BYTES >> 10)));
    }
    let config =
        serde_json::from_str(config).map_err(|_| Problem::invalid("invalid_field", "`config` must be an object"))?;
    let source = ProjectSource { files: upload.files, config: checked_depth("config", config)? };
    let checks = DeployChecks { allows_unbound: false, allows_erasure: upload.allow_erasure.unwrap_or_default() };
    let made = app
        .router
        .deploy(&key.caller.tenant, key.caller.actor(), &checked_name("project", project)?, source, checks)
        .await?;
    let diagnostics = made.deployed.diagnostics.iter().cloned().map(Diagnostic::from).collect();
    let lacking_model = |gap| if let MissingSetting::DefaultModel(agent) = gap { Some(agent) } else { None };
    let deployment = Deployment {
        version: made.deployed.version.clone().into(),
        diagnostics,
        agents_needing_model: made.gaps.into_iter().filter_map(lacking_model).collect(),
        new_flows: made.new_flows,
    };
    Ok((if made.is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(deployment)))
}

/// List projects, each with its current version
#[utoipa::path(get, path = "/v1/projects", operation_id = "list_projects", security(("key" = ["admin"])), params(Paging), responses((status = 200, body = List<Version>, description = "A page.")))]
pub(crate) async fn list(
    State(app): State<App>,
    key: AdminKey,
    Query(query): Query<Paging>,
) -> ApiResult<Json<List<Version>>> {
    let versions = app.router.store().tenant(key.0.tenant.id).current_versions().await?;
    Ok(List::within(
        versions.into_iter().map(Version::from).collect(),
        &query.page(|name| Some(name.to_owned()))?,
        |version| version.project.clone(),
    ))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Project {
    #[serde(flatten)]
    version: Version,
    entry: String,
    agents: Vec<String>,
    routes: Vec<Route>,
    diagnostics: Vec<Diagnostic>,
    /// What it needs and does not have now.
    missing: Vec<Missing>,
    /// Under `baton dev`, why the files as they were last saved are not what is running.
    failed_save: Option<FailedSave>,
}

#[derive(Serialize, ToSchema)]
struct Missing {
    /// url, file, model, secret or embeddings.
    kind: &'static str,
    message: String,
}

impl From<MissingSetting> for Missing {
    fn from(gap: MissingSetting) -> Missing {
        let kind = match gap {
            MissingSetting::ToolUrl { .. } | MissingSetting::RemoteUrl(_) | MissingSetting::PublicUrl => "url",
            MissingSetting::NamedModel(_) | MissingSetting::DefaultModel(_) => "model",
            MissingSetting::WebhookSecret | MissingSetting::EventsSecret(_) | MissingSetting::Secret { .. } => "secret",
            MissingSetting::EmbeddingModel => "embeddings",
            MissingSetting::LookupFile { .. } => "file",
        };
        Missing { kind, message: gap.to_string() }
    }
}

#[derive(Serialize, ToSchema)]
struct FailedSave {
    at: DateTime<Utc>,
    reason: String,
    diagnostics: Vec<Diagnostic>,
}

impl From<baton_router::FailedSave> for FailedSave {
    fn from(baton_router::FailedSave { at, reason, errors }: baton_router::FailedSave) -> FailedSave {
        FailedSave { at, reason, diagnostics: errors.into_iter().map(Diagnostic::from).collect() }
    }
}

#[derive(Serialize, ToSchema)]
struct Route {
    from: String,
    to: String,
    /// handoff, return (a handoff that comes back), remote or delegate.
    kind: &'static str,
}

fn routes(agent: &baton_abl::program::Agent) -> impl Iterator<Item = Route> {
    let kind = |to: &str| match agent.routes.iter().find(|route| route.to.name == to) {
        Some(route) if route.remote.is_some() => "remote",
        Some(route) if route.returns => "return",
        None if agent.delegates.iter().any(|entry| entry.to.name == to) => "delegate",
        _ => "handoff",
    };
    let mut seen = std::collections::HashSet::new();
    agent.targets().filter(move |to| seen.insert(*to)).map(move |to| Route {
        from: agent.name.clone(),
        to: to.into(),
        kind: kind(to),
    })
}

/// Read a project's current version
#[utoipa::path(get, path = "/v1/projects/{project}", operation_id = "get_project", security(("key" = ["admin"])), params(("project" = String, Path)), responses((status = 200, body = Project, description = "The project.")))]
pub(crate) async fn get(
    State(app): State<App>,
    key: AdminKey,
    Path(project): Path<String>,
) -> ApiResult<Json<Project>> {
    let deployed = app.router.current_version(key.0.tenant.id, &project).await?;
    let program = &deployed.project.program;
    Ok(Json(Project {
        version: deployed.version.clone().into(),
        entry: program.entry.clone(),
        agents: program.agents.keys().cloned().collect(),
        routes: program.agents.values().flat_map(routes).collect(),
        diagnostics: deployed.diagnostics.iter().cloned().map(Diagnostic::from).collect(),
        missing: app.router.gaps(key.0.tenant.id, &deployed).await?.into_iter().map(Missing::from).collect(),
        failed_save: app.router.failed_save(key.0.tenant.id, &project).map(FailedSave::from),
    }))
}

/// Read what data can reach each agent of the current version
#[utoipa::path(get, path = "/v1/projects/{project}/flows", security(("key" = ["admin"])), params(("project" = String, Path)), responses((status = 200, body = Object, description = "As `baton flows --format json` gives it.")))]
pub(crate) async fn get_flows(
    State(app): State<App>,
    key: AdminKey,
    Path(project): Path<String>,
) -> ApiResult<Json<Flows>> {
    let deployed = app.router.current_version(key.0.tenant.id, &project).await?;
    let alone = key.0.tenant.quota.lock_project_work().await;
    Ok(Json(key.0.tenant.quota.compute(move || (Flows::of(&deployed.project.program, None), alone).0).await?))
}

/// Read the JSON Schema of the handoff object that an agent takes
#[utoipa::path(
    get, path = "/v1/projects/{project}/agents/{agent}/schema", operation_id = "get_agent_schema", security(("key" = ["chat"])),
    params(("project" = String, Path), ("agent" = String, Path)), responses((status = 200, body = Object, description = "From its `ACCEPTS`, or else its `GATHER` and `MEMORY`."))
)]
pub(crate) async fn schema(
    State(app): State<App>,
    key: ChatKey,
    Path((project, agent)): Path<(String, String)>,
) -> ApiResult<Json<Value>> {
    let deployed = app.router.current_version(key.0.tenant.id, &project).await?;
    let mut schema =
        deployed.project.program.agents.get(&agent).ok_or_else(|| Problem::not_found("agent"))?.handoff_schema();
    (schema["$schema"], schema["title"]) = ("https://json-schema.org/draft/2020-12/schema".into(), agent.into());
    Ok(Json(schema))
}

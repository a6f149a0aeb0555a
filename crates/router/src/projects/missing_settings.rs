//! What a project that compiles still needs, from its settings or from its tenant.

use std::collections::BTreeSet;

use baton_abl::Located;
use baton_abl::program::{Agent, Binding, LookupSource, Program, Tool};
use baton_engine::Project;
use baton_store::{SealedKind, TenantId};
use chrono::{DateTime, Utc};

use crate::tenants::secrets::Models;
use crate::{Deployed, Result, Router};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum MissingSetting {
    #[error("the tool `{tool}` needs a `url` under [{table}] in baton.toml")]
    ToolUrl { tool: String, table: String },
    #[error("the lookup table `{table}` needs the file {path}.csv or {path}.json")]
    LookupFile { table: String, path: String },
    #[error("the remote agent `{0}` needs a `url` under [remote.{0}] in baton.toml")]
    RemoteUrl(String),
    #[error("a route has `ASYNC: true`, and the server needs BATON_PUBLIC_URL for its callback")]
    PublicUrl,
    #[error("the model `{0}` is not one of this tenant's; add it, or map it under [model.aliases] in baton.toml")]
    NamedModel(String),
    #[error("a desk's webhook needs a `secret` that this tenant has set, to sign it with")]
    WebhookSecret,
    #[error("the webhook under [events] needs the secret `{0}`, to sign it with")]
    EventsSecret(String),
    #[error("the agent `{0}` cannot answer without a model; add one named `default`, or set BATON_MODEL")]
    DefaultModel(String),
    #[error("`{user}` signs in with the secret `{secret}`, which is not set")]
    Secret { user: String, secret: String },
    #[error(
        "the embedding model could not be loaded, so intents are matched by their words alone; see BATON_EMBEDDINGS"
    )]
    EmbeddingModel,
}

impl MissingSetting {
    /// The others can be supplied after the deploy.
    pub fn refuses_deploy(&self) -> bool {
        !matches!(
            self,
            MissingSetting::DefaultModel(_) | MissingSetting::Secret { .. } | MissingSetting::EmbeddingModel
        )
    }
}

/// Files that `baton dev` saw change, and could not deploy.
#[derive(Clone)]
pub struct FailedSave {
    pub at: DateTime<Utc>,
    pub reason: String,
    pub errors: Vec<Located>,
}

fn missing_secrets(user: &str, named: Vec<&str>, secrets: &BTreeSet<String>) -> Vec<MissingSetting> {
    let missing = named.into_iter().filter(|name| !secrets.contains(*name));
    missing.map(|name| MissingSetting::Secret { user: user.into(), secret: name.into() }).collect()
}

fn tool_gaps(tool: &Tool, program: &Program, secrets: &BTreeSet<String>) -> Vec<MissingSetting> {
    let bound = program.endpoint(tool);
    let auth = bound.and_then(|bound| bound.auth()).unwrap_or_else(|| tool.auth.clone());
    let mut gaps = missing_secrets(&tool.name, auth.secrets(), secrets);
    let table = match &tool.binding {
        Binding::Project => format!("tools.{}", tool.name),
        Binding::Mcp { server, .. } => format!("mcp.{server}"),
        Binding::Http(_) => "http".into(),
        Binding::Knowledge { .. } => return gaps,
    };
    if program.is_unbound(tool) {
        gaps.push(MissingSetting::ToolUrl { tool: tool.name.clone(), table });
    }
    gaps
}

fn remote_gaps(agent: &Agent, program: &Program, secrets: &BTreeSet<String>) -> Vec<MissingSetting> {
    let mut gaps = Vec::new();
    for route in &agent.routes {
        let Some(remote) = &route.remote else { continue };
        let bound = program.settings.remote.get(&route.to.name);
        if remote.endpoint.is_none() && bound.is_none_or(|bound| bound.url.is_none()) {
            gaps.push(MissingSetting::RemoteUrl(route.to.name.clone()));
        }
        let auth = bound.and_then(|bound| bound.auth()).unwrap_or_default();
        let mut named = auth.secrets();
        named.extend(bound.and_then(|bound| bound.signing_secret.as_ref()).map(|name| name.get_ref().as_str()));
        gaps.extend(missing_secrets(&route.to.name, named, secrets));
    }
    gaps
}

fn model_gaps(agent: &Agent, project: &Project, models: &Models) -> Vec<MissingSetting> {
    let unknown = agent.execution.model_names().filter(|name| models.find(Some(project.model_name(name))).is_none());
    let mut gaps: Vec<MissingSetting> = unknown.map(|name| MissingSetting::NamedModel(name.to_string())).collect();
    if agent.needs_model() && agent.execution.model.is_none() && models.find(None).is_none() {
        gaps.push(MissingSetting::DefaultModel(agent.name.clone()));
    }
    gaps
}

impl Router {
    pub(crate) async fn missing_settings_of(
        &self,
        tenant: TenantId,
        project: &Project,
    ) -> Result<BTreeSet<MissingSetting>> {
        // A model that was set a moment ago, on another replica, counts.
        let models = self.models(&*self.refresh(tenant).await?).await?;
        let secrets = self.store.tenant(tenant).sealed(SealedKind::Secrets, None).await?;
        let secrets: BTreeSet<String> = secrets.into_iter().map(|(name, ..)| name).collect();
        let program = &project.program;

        let mut gaps = BTreeSet::from_iter(program.tools().flat_map(|tool| tool_gaps(tool, program, &secrets)));
        for table in program.all_lookup_tables() {
            if let LookupSource::MissingFile(path) = &table.source {
                gaps.insert(MissingSetting::LookupFile { table: table.name.clone(), path: path.clone() });
            }
        }
        for agent in program.agents.values() {
            gaps.extend(remote_gaps(agent, program, &secrets));
            gaps.extend(model_gaps(agent, project, &models));
        }
        let mut remotes = program.agents.values().flat_map(|agent| &agent.routes).flat_map(|route| &route.remote);
        if self.public_url().is_none() && remotes.any(|remote| remote.callback_within_ms.is_some()) {
            gaps.insert(MissingSetting::PublicUrl);
        }
        for desk in program.settings.connections.values().chain([&program.settings.desk]) {
            if desk.webhook.is_some() && !desk.secret.as_ref().is_some_and(|name| secrets.contains(name)) {
                gaps.insert(MissingSetting::WebhookSecret);
            }
        }
        if let Some(events) = program.settings.events.as_ref().filter(|events| !secrets.contains(&events.secret)) {
            gaps.insert(MissingSetting::EventsSecret(events.secret.clone()));
        }
        Ok(gaps)
    }

    /// As things stand now, since a model or a secret can be removed after a deploy.
    pub async fn gaps(&self, tenant: TenantId, deployed: &Deployed) -> Result<BTreeSet<MissingSetting>> {
        let mut gaps = self.missing_settings_of(tenant, &deployed.project).await?;
        if deployed.missing_model.is_some() {
            gaps.insert(MissingSetting::EmbeddingModel);
        }
        Ok(gaps)
    }

    /// `None` once a save has been deployed. Only this process knows, as only it watches the files.
    pub fn note_save(&self, tenant: TenantId, project: &str, failure: Option<FailedSave>) {
        let key = (tenant, project.to_owned());
        match failure {
            Some(failure) => self.failed_saves.lock().insert(key, failure),
            None => self.failed_saves.lock().remove(&key),
        };
    }

    pub fn failed_save(&self, tenant: TenantId, project: &str) -> Option<FailedSave> {
        self.failed_saves.lock().get(&(tenant, project.to_owned())).cloned()
    }
}

//! Deploying projects.

use std::collections::BTreeSet;
use std::sync::Arc;

use baton_abl::flows::{AgentFlows, Flows};
use baton_abl::{Compilation, Sources};
use baton_engine::Refusal;
use baton_store::{Actor, AddVersionResult, AtRisk, NewVersion};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::projects::versions::BuiltProject;
use crate::{Account, Deployed, Error, MissingSetting, Result, Router};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProjectSource {
    pub files: Sources,
    /// Overrides `[config]` in `baton.toml`.
    pub config: Map<String, Value>,
}

impl ProjectSource {
    pub fn compile_within(&self, most_bytes: usize) -> Compilation {
        let mut compilation = baton_abl::compile_within(&self.files, most_bytes);
        compilation.program.settings.config.extend(self.config.clone());
        compilation.program.footprint += self.config.values().map(baton_abl::value::footprint).sum::<usize>();
        compilation
    }
}

pub struct Deployment {
    pub deployed: Arc<Deployed>,
    /// False when the source is that of the current version.
    pub is_new: bool,
    /// What can reach each agent that could not in the version that was running.
    pub new_flows: Vec<AgentFlows>,
    pub gaps: BTreeSet<MissingSetting>,
}

/// What a deploy may do that is otherwise refused.
#[derive(Clone, Copy)]
pub struct DeployChecks {
    pub allows_unbound: bool,
    /// Shortening the `keep` of conversations that are stored.
    pub allows_erasure: bool,
}

fn would_erase(AtRisk { conversations, at_once }: AtRisk) -> Error {
    let at_least = if conversations == AtRisk::COUNTED { "at least " } else { "" };
    let message = format!(
        "its `keep` is shorter than the one in force, and would apply to {at_least}{conversations} stored conversations, \
         erasing {at_least}{at_once} of them at once; to allow that, deploy with `--allow-erasure`, or `allow_erasure` in the API"
    );
    Error::Refused(Refusal::new("version_would_erase", message))
}

impl Router {
    pub async fn deploy(
        &self,
        tenant: &Account,
        actor: Actor<'_>,
        name: &str,
        source: ProjectSource,
        checks: DeployChecks,
    ) -> Result<Deployment> {
        let text = serde_json::to_string(&source)?;
        let running = match self.current_version(tenant.id, name).await {
            Err(Error::NotFound(_)) => None,
            // A version that cannot be loaded must not stand in the way of one that can. Every flow then counts as new.
            Err(Error::Refused(_) | Error::OverLimit(..)) => Some(None),
            running => Some(Some(running?)),
        };
        // This can take minutes, and building holds up the loading of the tenant's other versions.
        self.embed_articles(tenant, &source.files).await?;
        let BuiltProject { project, diagnostics, missing_model, bytes, alone } =
            self.build(tenant, tenant.quota.lock_project_work().await, source, without_errors).await?;
        let gaps = self.missing_settings_of(tenant.id, &project).await?;
        let unbound = Vec::from_iter(gaps.iter().filter(|gap| gap.refuses_deploy()).map(MissingSetting::to_string));
        if !checks.allows_unbound && !unbound.is_empty() {
            return Err(Error::Refused(Refusal::new("unbound", unbound.join("; "))));
        }

        let retention = project.program.settings.retention.unwrap_or_default();
        let new = NewVersion {
            project: name,
            source: &text,
            idle_after: retention.idle,
            keep_for: retention.keep,
            allows_erasure: checks.allows_erasure,
        };
        let (version, is_new) = match self.store.tenant(tenant.id).add_version(actor, new).await? {
            AddVersionResult::New(version) => (version, true),
            AddVersionResult::Same(version) => (version, false),
            AddVersionResult::WouldErase(at_risk) => return Err(would_erase(at_risk)),
        };
        let deployed = Arc::new(Deployed { version, project, diagnostics, missing_model });
        self.current_versions.insert((tenant.id, name.into()), deployed.version.id);
        let (before, after) = (running.filter(|_| is_new), deployed.clone());
        let flows = |deployed: Arc<Deployed>| Flows::of(&deployed.project.program, None);
        let compare = move || {
            (
                before.map(|before| flows(after).new_since(&before.map(flows).unwrap_or_default())).unwrap_or_default(),
                alone,
            )
        };
        let (new_flows, _alone) = tenant.quota.compute(compare).await?;
        // With no room now, it is loaded when it is first used.
        self.keep(tenant.id, &deployed, bytes);
        Ok(Deployment { deployed, is_new, new_flows, gaps })
    }
}

pub(crate) fn without_errors(compilation: &mut Compilation) -> Result<()> {
    if compilation.has_errors() { Err(Error::Invalid(std::mem::take(&mut compilation.diagnostics))) } else { Ok(()) }
}

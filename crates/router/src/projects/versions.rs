//! The project versions that this replica has loaded, within each tenant's memory.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use baton_abl::limits::MEMORY_PER_BYTE;
use baton_abl::{Compilation, Located};
use baton_engine::{Project, Refusal, articles_of};
use baton_nlu::EmbeddingModel;
use baton_nlu::knowledge::Index;
use baton_store::{TenantId, VersionRow};
use parking_lot::{Mutex, RwLock};
use tokio::sync::OwnedMutexGuard;

use crate::{Account, Error, ProjectSource, Result, Router, embedding_model};

/// Past this many times one tenant's room, the versions that nobody is using are unloaded, whoever's they are.
const TENANTS_IN_FULL: usize = 4;

pub struct Deployed {
    pub version: VersionRow,
    pub project: Project,
    pub diagnostics: Vec<Located>,
    /// The embedding model that could not be had when this was built, so it classifies by words alone.
    pub(crate) missing_model: Option<EmbeddingModel>,
}

/// A project that is ready to run. Its tenant builds nothing else until this is dropped or kept.
pub(crate) struct BuiltProject {
    pub project: Project,
    pub diagnostics: Vec<Located>,
    pub missing_model: Option<EmbeddingModel>,
    pub bytes: usize,
    pub alone: OwnedMutexGuard<()>,
}

type Key = (TenantId, i32);

pub(crate) struct LoadedVersion {
    deployed: Arc<Deployed>,
    bytes: usize,
    used_at: Mutex<Instant>,
}

/// A version is here for as long as anything holds it, so this is all the memory that versions take.
pub(crate) type Versions = RwLock<HashMap<Key, LoadedVersion>>;

impl Router {
    /// The size of the largest project that fits in a tenant's memory.
    pub fn largest_project(&self) -> usize {
        self.half_tenant_memory / MEMORY_PER_BYTE
    }

    /// `adjust` sees the compilation first, and may refuse it.
    pub(crate) async fn build(
        &self,
        tenant: &Account,
        alone: OwnedMutexGuard<()>,
        source: ProjectSource,
        adjust: impl FnOnce(&mut Compilation) -> Result<()> + Send + 'static,
    ) -> Result<BuiltProject> {
        let most_bytes = self.largest_project();
        let compile = move || {
            let mut compilation = source.compile_within(most_bytes);
            adjust(&mut compilation)?;
            let model = embedding_model(&compilation.program);
            let articles = Arc::new(articles_of(&mut compilation.program));
            Ok::<_, Error>((compilation, model, articles, alone))
        };
        let (Compilation { program, diagnostics }, model, articles, alone) = tenant.quota.compute(compile).await??;
        let (embedder, missing_model) = match self.embedders.as_ref().zip(model) {
            Some((embedders, model)) => match embedders.get(model).await {
                Some(embedder) => (Some(embedder), None),
                None => (None, Some(model)),
            },
            None => (None, None),
        };
        if let Some(excess) = diagnostics.iter().find(|found| program.is_cut_short && found.code == "LIMIT_EXCEEDED") {
            return Err(Error::Refused(Refusal::new("project_too_large", excess.at.message.clone())));
        }
        let excerpts: usize = diagnostics.iter().map(|found| (1 + found.steps.len()) << 10).sum();
        let other_bytes = excerpts + Index::footprint(&articles);
        let own_embedder = embedder.clone();
        let measure = move || (Project::footprint(&program, own_embedder.as_ref()) + other_bytes, program, alone);
        let (bytes, program, alone) = tenant.quota.compute(measure).await?;
        self.check_room(bytes)?;

        let vectors = match &embedder {
            Some(embedder) => Some((embedder.clone(), self.vectors_of(tenant, articles.clone(), embedder).await?)),
            None => None,
        };
        let build = move || {
            let project =
                Project::new(program, embedder.as_ref()).with_articles(Arc::unwrap_or_clone(articles), vectors);
            BuiltProject { project, diagnostics, missing_model, bytes, alone }
        };
        tenant.quota.compute(build).await
    }

    fn loaded(&self, key: Key) -> Option<Arc<Deployed>> {
        let versions = self.versions.read();
        let loaded = versions.get(&key)?;
        *loaded.used_at.lock() = Instant::now();
        Some(loaded.deployed.clone())
    }

    /// A stored version loads whatever today's compiler has to say about it, unless it is over a limit on size.
    pub(crate) async fn version(&self, tenant: TenantId, id: i32) -> Result<Arc<Deployed>> {
        if let Some(deployed) = self.loaded((tenant, id)) {
            return Ok(deployed);
        }
        Box::pin(async {
            let account = self.account(tenant).await?;
            let alone = account.quota.lock_project_work().await;
            if let Some(deployed) = self.loaded((tenant, id)) {
                return Ok(deployed);
            }
            if self.version_bytes.get(&(tenant, id)).is_some_and(|bytes| !self.make_room(tenant, bytes)) {
                return Err(self.refuse_for_memory(&account));
            }
            let (version, text) =
                self.store.tenant(tenant).version_source(id).await?.ok_or(Error::NotFound("project"))?;
            let source = serde_json::from_str(&text)?;
            drop(text);
            let BuiltProject { project, diagnostics, missing_model, bytes, alone: _alone } =
                self.build(&account, alone, source, |_| Ok(())).await?;
            let deployed = Arc::new(Deployed { version, project, diagnostics, missing_model });
            if self.keep(tenant, &deployed, bytes) { Ok(deployed) } else { Err(self.refuse_for_memory(&account)) }
        })
        .await
    }

    /// False when the tenant's running turns hold too many of its other versions.
    pub(crate) fn keep(&self, tenant: TenantId, deployed: &Arc<Deployed>, bytes: usize) -> bool {
        if self.loaded((tenant, deployed.version.id)).is_some() {
            return true;
        }
        self.version_bytes.insert((tenant, deployed.version.id), bytes);
        let fits = self.make_room(tenant, bytes);
        if fits {
            let loaded = LoadedVersion { deployed: deployed.clone(), bytes, used_at: Instant::now().into() };
            self.versions.write().insert((tenant, deployed.version.id), loaded);
            self.metrics.project_bytes.inc_by(bytes as i64);
        }
        fits
    }

    fn make_room(&self, tenant: TenantId, bytes: usize) -> bool {
        self.unload(None, TENANTS_IN_FULL * self.half_tenant_memory - bytes);
        self.unload(Some(tenant), self.half_tenant_memory - bytes)
    }

    /// Unloads the least recently used until the rest take at most `most` bytes, and says whether they then do.
    fn unload(&self, tenant: Option<TenantId>, most: usize) -> bool {
        let is_counted = |key: &Key| tenant.is_none_or(|tenant| key.0 == tenant);
        let mut oldest: Vec<(Instant, Key, usize)> = (self.versions.read().iter())
            .filter(|(key, _)| is_counted(key))
            .map(|(key, loaded)| (*loaded.used_at.lock(), *key, loaded.bytes))
            .collect();
        let mut total: usize = oldest.iter().map(|(.., bytes)| bytes).sum();
        oldest.sort_unstable_by_key(|(used_at, ..)| std::cmp::Reverse(*used_at));
        while total > most && !oldest.is_empty() {
            let (mut going, mut freed) = (HashSet::new(), 0);
            while let Some((_, key, bytes)) = oldest.pop_if(|_| total - freed > most) {
                going.insert(key);
                freed += bytes;
            }
            total -= self.unload_if_idle(&going);
        }
        total <= most
    }

    /// Unloads the versions whose embedding model can now be had, so that their next turn builds them with it.
    pub(crate) async fn retry_missing_models(&self) {
        let Some(embedders) = &self.embedders else { return };
        let waiting: Vec<(Key, EmbeddingModel)> = self
            .versions
            .read()
            .iter()
            .filter_map(|(key, loaded)| Some((*key, loaded.deployed.missing_model?)))
            .collect();
        let mut going = HashSet::new();
        for (key, model) in waiting {
            if embedders.get(model).await.is_some() {
                going.insert(key);
            }
        }
        if !going.is_empty() {
            self.unload_if_idle(&going);
        }
    }

    /// Even those that running turns hold, which go uncounted until those turns end.
    pub(crate) fn forget_versions(&self) {
        self.version_bytes.invalidate_all();
        let forgotten = std::mem::take(&mut *self.versions.write());
        self.metrics.project_bytes.dec_by(forgotten.values().map(|loaded| loaded.bytes as i64).sum());
        tokio::task::spawn_blocking(|| drop(forgotten));
    }

    /// Gives the bytes freed.
    fn unload_if_idle(&self, going: &HashSet<Key>) -> usize {
        let is_idle = |loaded: &LoadedVersion| Arc::strong_count(&loaded.deployed) == 1;
        if going.iter().any(|key| self.versions.read().get(key).is_some_and(|loaded| !is_idle(loaded))) {
            for mut slot in self.sessions.iter().filter_map(|(_, slot)| slot.try_lock_owned().ok()) {
                slot.take_if(|session| going.contains(&(session.tenant, session.deployed.version.id)));
            }
        }
        let unloaded =
            Vec::from_iter(self.versions.write().extract_if(|key, loaded| going.contains(key) && is_idle(loaded)));
        let bytes = unloaded.iter().map(|(_, loaded)| loaded.bytes).sum();
        self.metrics.project_bytes.dec_by(bytes as i64);
        // Freeing a large project takes a while.
        tokio::task::spawn_blocking(|| drop(unloaded));
        bytes
    }

    /// A version as it was deployed.
    pub async fn version_source(
        &self,
        tenant: TenantId,
        project: &str,
        number: i32,
    ) -> Result<(VersionRow, ProjectSource)> {
        let found = self.store.tenant(tenant).numbered_source(project, number).await?;
        let (version, text) = found.ok_or(Error::NotFound("version"))?;
        Ok((version, serde_json::from_str(&text)?))
    }

    /// The project's current version, as the database has it now.
    pub async fn current_version(&self, tenant: TenantId, name: &str) -> Result<Arc<Deployed>> {
        let id = self.store.tenant(tenant).current_version_id(name).await?.ok_or(Error::NotFound("project"))?;
        self.current_versions.insert((tenant, name.into()), id);
        self.version(tenant, id).await
    }
}

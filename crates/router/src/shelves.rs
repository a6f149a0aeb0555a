//! A tenant's secrets and models, which are sealed in the database.

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_connect::{ModelTarget, Secrets};
use baton_store::{Sealed, Shelf, TenantId};

use crate::{Error, Result, Router};

/// The name under which a tenant's model replaces the server's default.
const DEFAULT: &str = "default";

#[derive(Default)]
pub struct Models(pub BTreeMap<String, ModelTarget>);

impl Models {
    /// A model by the tenant's name for it, or by its own.
    pub fn find(&self, name: Option<&str>) -> Option<&ModelTarget> {
        let name = name.unwrap_or(DEFAULT);
        self.0.get(name).or_else(|| self.0.values().find(|model| model.name == name || model.full_name() == name))
    }
}

fn place(tenant: TenantId, shelf: Shelf, name: &str) -> Vec<u8> {
    format!("{}/{}/{name}", shelf.table(), tenant.0).into_bytes()
}

impl Router {
    async fn shelve(&self, tenant: TenantId, shelf: Shelf, name: &str, plain: &[u8]) -> Result<()> {
        let (wrapped_key, bytes) = self.master_key.seal(&place(tenant, shelf, name), plain);
        self.store.tenant(tenant).put_sealed(shelf, name, Sealed { wrapped_key, bytes }).await?;
        self.models.invalidate(&tenant);
        Ok(())
    }

    async fn opened(&self, tenant: TenantId, shelf: Shelf, name: Option<&str>) -> Result<Vec<(String, Vec<u8>)>> {
        let entries = self.store.tenant(tenant).sealed(shelf, name).await?.into_iter();
        entries
            .map(|(name, _, sealed)| {
                Ok((
                    name.clone(),
                    self.master_key.open(&place(tenant, shelf, &name), &sealed.wrapped_key, &sealed.bytes)?,
                ))
            })
            .collect()
    }

    pub async fn set_secret(&self, tenant: TenantId, name: &str, value: &str) -> Result<()> {
        self.shelve(tenant, Shelf::Secrets, name, value.as_bytes()).await
    }

    pub async fn set_model(&self, tenant: TenantId, name: &str, model: &ModelTarget) -> Result<()> {
        self.shelve(tenant, Shelf::Models, name, &serde_json::to_vec(model)?).await
    }

    pub async fn unshelve(&self, tenant: TenantId, shelf: Shelf, name: &str) -> Result<()> {
        let removed = self.store.tenant(tenant).remove_sealed(shelf, name).await?;
        self.models.invalidate(&tenant);
        removed.then_some(()).ok_or(Error::NotFound(if shelf == Shelf::Models { "model" } else { "secret" }))
    }

    /// The tenant's own models, by name.
    pub async fn own_models(&self, tenant: TenantId) -> Result<BTreeMap<String, ModelTarget>> {
        self.opened(tenant, Shelf::Models, None)
            .await?
            .into_iter()
            .map(|(name, plain)| Ok((name, serde_json::from_slice(&plain)?)))
            .collect()
    }

    pub(crate) async fn models(&self, tenant: TenantId) -> Result<Arc<Models>> {
        if let Some(models) = self.models.get(&tenant) {
            return Ok(models);
        }
        let mut models = Box::pin(self.own_models(tenant)).await?;
        if let Some(default) = &self.default_model {
            models.entry(DEFAULT.into()).or_insert_with(|| default.clone());
        }
        let models = Arc::new(Models(models));
        self.models.insert(tenant, models.clone());
        Ok(models)
    }

    pub(crate) async fn secrets(&self, tenant: TenantId, names: &[&str]) -> Result<Secrets> {
        let mut secrets = Secrets::new();
        for name in names {
            let found = self.opened(tenant, Shelf::Secrets, Some(name)).await?;
            secrets.extend(found.into_iter().map(|(name, plain)| (name, String::from_utf8_lossy(&plain).into_owned())));
        }
        Ok(secrets)
    }
}

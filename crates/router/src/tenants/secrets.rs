//! A tenant's secrets and models, which are sealed in the database.

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_connect::{Finding, ModelTarget, Secrets};
use baton_store::{Actor, Sealed, SealedKind, TenantId};
use serde_json::{Value, json};

use crate::{Account, Error, Result, Router};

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

impl Router {
    pub(crate) async fn put_sealed(
        &self,
        tenant: TenantId,
        actor: Actor<'_>,
        kind: SealedKind,
        name: &str,
        plain: &[u8],
        details: Value,
    ) -> Result<()> {
        let (wrapped_key, bytes) = self.master_key.seal(&kind.keyed_table().place(tenant, &[name]), plain);
        self.store.tenant(tenant).put_sealed(actor, kind, name, Sealed { wrapped_key, bytes }, details).await?;
        self.announce(tenant).await
    }

    async fn opened(&self, tenant: TenantId, kind: SealedKind, name: Option<&str>) -> Result<Vec<(String, Vec<u8>)>> {
        let open = |(name, _, sealed): (String, _, Sealed)| {
            let plain = self.master_key.open(
                &kind.keyed_table().place(tenant, &[&name]),
                &sealed.wrapped_key,
                &sealed.bytes,
            )?;
            Ok((name, plain))
        };
        self.store.tenant(tenant).sealed(kind, name).await?.into_iter().map(open).collect()
    }

    pub async fn set_secret(&self, tenant: TenantId, actor: Actor<'_>, name: &str, value: &str) -> Result<()> {
        self.put_sealed(tenant, actor, SealedKind::Secrets, name, value.as_bytes(), json!({})).await
    }

    pub async fn set_model(&self, tenant: TenantId, actor: Actor<'_>, name: &str, model: &ModelTarget) -> Result<()> {
        let details = json!({"model": model.full_name()});
        self.put_sealed(tenant, actor, SealedKind::Models, name, &serde_json::to_vec(model)?, details).await
    }

    pub async fn remove_sealed(&self, tenant: TenantId, actor: Actor<'_>, kind: SealedKind, name: &str) -> Result<()> {
        if !self.store.tenant(tenant).remove_sealed(actor, kind, name).await? {
            return Err(Error::NotFound(kind.noun()));
        }
        self.announce(tenant).await
    }

    /// The tenant's own models, by name.
    pub async fn own_models(&self, tenant: TenantId) -> Result<BTreeMap<String, ModelTarget>> {
        let opened = self.opened(tenant, SealedKind::Models, None).await?.into_iter();
        opened.map(|(name, plain)| Ok((name, serde_json::from_slice(&plain)?))).collect()
    }

    /// The server's default is left out, since a test is outside the tenant's budget.
    pub async fn test_model(&self, account: &Account, name: &str) -> Result<Vec<Finding>> {
        let target =
            self.own_models(account.id).await?.remove(name).ok_or(Error::NotFound(SealedKind::Models.noun()))?;
        Ok(self.outbound(account).await?.test_model(&account.name, &target).await)
    }

    pub(crate) async fn models(&self, account: &Account) -> Result<Arc<Models>> {
        let load = || async {
            let mut models = self.own_models(account.id).await?;
            if let Some(default) = &self.default_model {
                models.entry(DEFAULT.into()).or_insert_with(|| default.clone());
            }
            Ok(Arc::new(Models(models)))
        };
        account.cached_settings().models.get_or_try_init(|| Box::pin(load())).await.cloned()
    }

    pub(crate) async fn secrets(&self, tenant: TenantId, names: &[&str]) -> Result<Secrets> {
        let mut secrets = Secrets::new();
        for name in names {
            let found = self.opened(tenant, SealedKind::Secrets, Some(name)).await?;
            secrets.extend(found.into_iter().map(|(name, plain)| (name, String::from_utf8_lossy(&plain).into_owned())));
        }
        Ok(secrets)
    }
}

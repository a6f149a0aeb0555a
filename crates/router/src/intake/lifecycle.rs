//! Ending things from outside: a cancelled turn, a retired version, an erasure.

use std::sync::Arc;

use baton_engine::Refusal;
use baton_store::{Actor, TenantId, VersionRow};
use uuid::Uuid;

use crate::queries::conversations::conversation_name;
use crate::{Error, Result, Router};

impl Router {
    /// Stops the outside calls of the running turn, if it is `turn`. Gives its number, or `None` when none runs.
    pub async fn cancel(&self, tenant: TenantId, id: Uuid, turn: Option<i32>) -> Result<Option<i32>> {
        self.row(tenant, id).await?;
        let cancelled = self.store.tenant(tenant).cancel(id, turn).await?;
        Ok(cancelled.inspect(|_| self.hub.alert()))
    }

    pub async fn roll_back(
        &self,
        tenant: TenantId,
        actor: Actor<'_>,
        project: &str,
        number: i32,
    ) -> Result<VersionRow> {
        let version =
            self.store.tenant(tenant).roll_back(actor, project, number).await?.ok_or(Error::NotFound("version"))?;
        if version.is_retired {
            return Err(Error::Refused(Refusal::new("version_retired", "a retired version cannot be made current")));
        }
        Ok(version)
    }

    pub async fn retire(
        &self,
        tenant: TenantId,
        actor: Actor<'_>,
        project: &str,
        number: i32,
        escalates: bool,
    ) -> Result<VersionRow> {
        let retired = self.store.tenant(tenant).retire(actor, project, number, escalates).await?;
        let version = retired.ok_or(Error::NotFound("version"))?;
        if version.is_current {
            let advice = "this is the current version; deploy another or roll back first";
            return Err(Error::Refused(Refusal::new("version_is_current", advice)));
        }
        self.announce(tenant).await?;
        self.hub.wake.sweep.notify_one();
        Ok(version)
    }

    pub async fn erase_conversation(&self, tenant: TenantId, actor: Actor<'_>, id: Uuid) -> Result<()> {
        if !self.store.tenant(tenant).erase_conversation(actor, id, &conversation_name(id)).await? {
            return Err(Error::NotFound("conversation"));
        }
        self.announce(tenant).await
    }

    /// Runs in a task of its own, so that a caller who gives up does not leave it half done.
    pub async fn erase_user(self: &Arc<Self>, tenant: TenantId, actor: Actor<'_>, user_id: String) -> Result<()> {
        let (router, actor) = (self.clone(), actor.0.to_owned());
        let erase = async move {
            router.store.tenant(tenant).erase_user(Actor(&actor), &user_id).await?;
            router.announce(tenant).await
        };
        self.turns.spawn(tracing::Instrument::in_current_span(erase)).await?
    }
}

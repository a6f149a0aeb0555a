//! Persistent memory, sealed with its marks.

use baton_abl::program::MemoryScope;
use baton_engine::{MemoryKey, MemoryWrite};
use baton_privacy::{MasterKey, Portable};
use baton_store::{MemoryChange, MemoryPlace, MemoryValues, Sealed, TenantId};

use crate::turn::session::Session;
use crate::{Result, Router};

const RECALL_BYTES: i64 = 8 << 20;

fn place(session: &Session, key: &MemoryKey) -> MemoryPlace {
    let owner = session.user_id.clone().filter(|_| key.scope == MemoryScope::User).unwrap_or_default();
    MemoryPlace { owner, project: session.deployed.version.project.clone(), path: key.path.clone() }
}

fn label(tenant: TenantId, place: &MemoryPlace) -> Vec<u8> {
    baton_store::KeyedTable::Memory.place(tenant, &[&place.project, &place.path, &place.owner])
}

fn open(master_key: &MasterKey, label: &[u8], sealed: Option<Sealed>) -> Result<Option<Portable>> {
    sealed
        .map(|sealed| Ok(serde_json::from_slice(&master_key.open(label, &sealed.wrapped_key, &sealed.bytes)?)?))
        .transpose()
}

impl Router {
    /// The value of each key, and the same values as they are stored.
    pub(crate) async fn recall(
        &self,
        session: &Session,
        keys: &[MemoryKey],
    ) -> Result<(Vec<Option<Portable>>, MemoryValues)> {
        let places: Vec<MemoryPlace> = keys.iter().map(|key| place(session, key)).collect();
        let stored = self.store.tenant(session.tenant).memory(&places, RECALL_BYTES).await?;
        let too_large =
            || format!("an agent's persistent memory may take at most {} MiB for one user", RECALL_BYTES >> 20);
        let stored =
            stored.ok_or_else(|| crate::Error::Refused(baton_engine::Refusal::new("state_too_large", too_large())))?;
        let open = |(place, sealed): (_, &Option<Sealed>)| {
            open(&self.master_key, &label(session.tenant, place), sealed.clone())
        };
        let values = places.iter().zip(&stored).map(open).collect::<Result<_>>()?;
        Ok((values, places.into_iter().zip(stored).collect()))
    }

    /// All that is remembered of a user, as they may read it.
    pub async fn memory_of(&self, tenant: TenantId, user_id: &str) -> Result<Vec<(MemoryPlace, serde_json::Value)>> {
        let show = |(place, sealed): (MemoryPlace, Sealed)| {
            let (vault, stored) =
                (baton_privacy::Vault::default(), open(&self.master_key, &label(tenant, &place), Some(sealed))?);
            let value = stored.map(|stored| baton_engine::remembered_value(vault.import(&stored))).unwrap_or_default();
            Ok((place, baton_privacy::map_strings(&value, &mut |text| vault.show(text).into())))
        };
        self.store.tenant(tenant).memory_of(user_id).await?.into_iter().map(show).collect()
    }

    pub(crate) fn memory_change(&self, session: &Session, write: MemoryWrite) -> MemoryChange {
        let (place, master_key, ttl_seconds) = (place(session, &write.key), self.master_key.clone(), write.ttl_seconds);
        let label = label(session.tenant, &place);
        let update = move |current| -> Result<Option<Sealed>> {
            let Some(next) = write.apply(open(&master_key, &label, current)?.as_ref()) else { return Ok(None) };
            let (wrapped_key, bytes) = master_key.seal(&label, &serde_json::to_vec(&next)?);
            Ok(Some(Sealed { wrapped_key, bytes }))
        };
        MemoryChange {
            place,
            ttl_seconds,
            update: Box::new(move |current| update(current).map_err(|error| error.to_string())),
        }
    }
}

//! A conversation as a router holds it between turns. It is only a cache: every commit checks its head.

use std::sync::Arc;

use baton_engine::{State, Stored};
use baton_privacy::{DataKey, Vault};
use baton_store::{ConversationRow, FORMAT, KeyedTable, TenantId};
use tokio::sync::OwnedSemaphorePermit;
use uuid::Uuid;

use crate::tenants::budget::DailyTokens;
use crate::turn::recent::RecentTurns;
use crate::{Deployed, Error, Result, Router, Task};

pub(crate) struct Session {
    pub tenant: TenantId,
    pub id: Uuid,
    pub deployed: Arc<Deployed>,
    pub user_id: Option<String>,
    pub key: Arc<DataKey>,
    pub state: State,
    pub vault: Arc<Vault>,
    pub recent: RecentTurns,
    /// How many turns, client events and trace events are committed.
    pub done: i32,
    pub events: i32,
    pub trace_events: i32,
    /// Names its last turn, which a count does not once the database has gone back in time.
    pub head: i64,
    /// The model tokens that its conversation tokens have spent.
    pub spent: DailyTokens,
    /// Its part of the bytes for caching large sessions.
    pub cached_bytes: Option<OwnedSemaphorePermit>,
}

pub(crate) fn vault_place(id: i32) -> Vec<u8> {
    format!("vault/{id}").into_bytes()
}

pub(crate) fn key_place(tenant: TenantId, id: Uuid) -> Vec<u8> {
    KeyedTable::Conversations.place(tenant, &[id.to_string()])
}

pub(crate) fn newer_format() -> Error {
    Error::Unavailable("a newer version of Baton wrote this conversation".into())
}

fn readable(row: Option<ConversationRow>) -> Result<ConversationRow> {
    let row = row.ok_or(Error::NotFound("conversation"))?;
    if row.format > FORMAT { Err(newer_format()) } else { Ok(row) }
}

impl Router {
    pub(crate) async fn row(&self, tenant: TenantId, id: Uuid) -> Result<ConversationRow> {
        readable(self.store.tenant(tenant).conversation(id).await?)
    }

    /// A row comes without a large state, and is then read again with it.
    pub(crate) async fn with_state(
        &self,
        tenant: TenantId,
        mut row: ConversationRow,
    ) -> Result<(ConversationRow, State)> {
        if row.state.is_none() {
            row = readable(self.store.tenant(tenant).whole_conversation(row.id).await?)?;
        }
        let state = match State::parse(&row.state.take().unwrap_or_default())? {
            Stored::Current(state) => *state,
            Stored::Format1(old) => old.convert(&Box::pin(self.version(tenant, row.version_id)).await?.project),
        };
        Ok((row, state))
    }

    pub(crate) fn key_of(&self, tenant: TenantId, row: &ConversationRow) -> Result<Arc<DataKey>> {
        Ok(self.master_key.unwrap(&key_place(tenant, row.id), &row.wrapped_key)?.into())
    }

    pub(crate) async fn key(&self, tenant: TenantId, id: Uuid) -> Result<Arc<DataKey>> {
        if let Some(key) = self.keys.get(&(tenant, id)) {
            return Ok(key);
        }
        let key = self.key_of(tenant, &self.row(tenant, id).await?)?;
        self.keys.insert((tenant, id), key.clone());
        Ok(key)
    }

    /// `last_id` bounds the entries, so that a vault matches the state that was read before it.
    pub(crate) async fn load_vault(
        &self,
        tenant: TenantId,
        id: Uuid,
        key: &DataKey,
        last_id: u32,
    ) -> Result<Arc<Vault>> {
        let sealed = if last_id == 0 { Vec::new() } else { self.store.tenant(tenant).vault(id, last_id).await? };
        let open = |(id, sealed): (i32, Vec<u8>)| {
            Ok((id as u32, serde_json::from_slice(&key.open(&vault_place(id), &sealed)?)?))
        };
        Ok(Vault::restore(sealed.into_iter().map(open).collect::<Result<Vec<_>>>()?, last_id).into())
    }

    pub(crate) async fn load_session(&self, task: &Task, tenant: TenantId, row: ConversationRow) -> Result<Session> {
        task.wait_for_slot(&self.account(tenant).await?.quota).await;
        let (row, state) = self.with_state(tenant, row).await?;
        let key = self.key_of(tenant, &row)?;
        let vault = self.load_vault(tenant, row.id, &key, state.vault).await?;
        let ConversationRow { id, user_id, done, events, trace_events, head, .. } = row;
        Ok(Session {
            tenant,
            id,
            deployed: self.version(tenant, row.version_id).await?,
            user_id,
            key,
            state,
            vault,
            recent: RecentTurns::default(),
            done,
            events,
            trace_events,
            head,
            spent: DailyTokens::new(row.updated_at, row.tokens_today),
            cached_bytes: None,
        })
    }

    /// Whether the session may be cached. Small ones are bounded by their number, and larger ones by their bytes.
    pub(crate) fn fits_cache(&self, session: &mut Session, state_bytes: usize) -> bool {
        const SMALL: usize = 4 << 10;
        const LARGEST: usize = 8 << 20;
        let bytes = state_bytes + session.vault.footprint();
        session.cached_bytes = None;
        if (SMALL..=LARGEST).contains(&bytes) {
            session.cached_bytes = self.session_cache_bytes.clone().try_acquire_many_owned(bytes as u32).ok();
        }
        bytes < SMALL || session.cached_bytes.is_some()
    }
}

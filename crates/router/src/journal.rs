//! What a turn has read and called. Another router that resumes the turn gets the same answers, and repeats no side effect.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use baton_privacy::DataKey;
use baton_store::{Lease, TenantStore};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Result;

#[derive(Serialize, Deserialize)]
struct Entry {
    request: String,
    /// `None` while a side effect has been sent and its result is not known.
    result: Option<Value>,
}

pub(crate) enum Found<T> {
    Nothing,
    Result(T),
    Sent,
    /// The turn is not asking what it asked before.
    Mismatch,
}

pub(crate) struct Journal {
    store: TenantStore,
    lease: Lease,
    turn: i32,
    key: Arc<DataKey>,
    earlier: HashMap<String, Entry>,
    /// Held across a write, so that no side effect overtakes the entries before it.
    unwritten: tokio::sync::Mutex<BTreeMap<String, Vec<u8>>>,
}

fn place(turn: i32, call: &str) -> Vec<u8> {
    format!("journal/{turn}/{call}").into_bytes()
}

impl Journal {
    pub fn open(
        store: TenantStore,
        lease: Lease,
        turn: i32,
        key: Arc<DataKey>,
        entries: Vec<(String, Vec<u8>)>,
    ) -> Result<Journal> {
        let open = |(call, sealed): (String, Vec<u8>)| {
            Ok((call.clone(), serde_json::from_slice(&key.open(&place(turn, &call), &sealed)?)?))
        };
        Ok(Journal {
            earlier: entries.into_iter().map(open).collect::<Result<_>>()?,
            store,
            lease,
            turn,
            key,
            unwritten: Default::default(),
        })
    }

    pub fn hash(&self, request: &impl Serialize) -> Result<String> {
        Ok(hex::encode(&self.key.digest(&serde_json::to_vec(request)?)[..16]))
    }

    pub fn find<T: DeserializeOwned>(&self, call: &str, request: &str) -> Found<T> {
        match self.earlier.get(call) {
            None => Found::Nothing,
            Some(entry) if entry.request != request => Found::Mismatch,
            Some(Entry { result: None, .. }) => Found::Sent,
            Some(Entry { result: Some(result), .. }) => T::deserialize(result).map_or(Found::Mismatch, Found::Result),
        }
    }

    /// The entry is written with the next side effect, or with the commit: until then, making the call again is harmless.
    pub async fn add<T: Serialize>(&self, call: &str, request: &str, result: Option<&T>) -> Result<()> {
        let entry = Entry { request: request.into(), result: result.map(serde_json::to_value).transpose()? };
        self.unwritten
            .lock()
            .await
            .insert(call.into(), self.key.seal(&place(self.turn, call), &serde_json::to_vec(&entry)?));
        Ok(())
    }

    /// False when the lease has been lost.
    pub async fn write(&self) -> Result<bool> {
        let mut unwritten = self.unwritten.lock().await;
        let written = unwritten.is_empty()
            || self.store.write_journal(self.lease, self.turn, unwritten.clone().into_iter().collect()).await?;
        unwritten.retain(|_, _| !written);
        Ok(written)
    }

    pub async fn unwritten(&self) -> Vec<(String, Vec<u8>)> {
        std::mem::take(&mut *self.unwritten.lock().await).into_iter().collect()
    }
}

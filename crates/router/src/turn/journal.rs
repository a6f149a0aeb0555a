//! What a turn has read and called. Another router that resumes the turn gets the same answers, and repeats no side effect.
//! A replay gets them too.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use baton_engine::{EffectId, MemoryKey};
use baton_privacy::DataKey;
use baton_store::{FORMAT, Lease, TenantStore};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Result;
use crate::background::health::RETRY_IN_OUTAGE;

/// What a result answers, in terms that hold for a changed project too.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum EntrySubject {
    Time,
    /// An input that the turn's own events do not give back.
    Input,
    Intent,
    Search,
    Memory(Vec<MemoryKey>),
    Model {
        agent: String,
    },
    Tool {
        name: String,
        arguments: String,
    },
    Remote {
        name: String,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub about: EntrySubject,
    pub request: String,
    /// `None` while a side effect has been sent and its result is not known.
    result: Option<Box<RawValue>>,
    /// Set for a side effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<EffectId>,
    /// Format 1 did not write this, nor `effect`.
    #[serde(default)]
    format: i16,
}

/// Each call's id, and its entry.
pub(crate) type SealedEntries = Vec<(String, Vec<u8>)>;

pub(crate) fn hash(key: &DataKey, request: &impl Serialize) -> Result<String> {
    Ok(hash_and_length(key, request)?.0)
}

pub(crate) fn hash_and_length(key: &DataKey, request: &impl Serialize) -> Result<(String, usize)> {
    let json = serde_json::to_vec(request)?;
    Ok((hex::encode(&key.digest(&json)[..16]), json.len()))
}

fn place(turn: i32, call: &str) -> Vec<u8> {
    format!("journal/{turn}/{call}").into_bytes()
}

impl Entry {
    pub fn new<T: Serialize>(about: EntrySubject, request: &str, result: Option<&T>) -> Result<Entry> {
        let result = result.map(serde_json::value::to_raw_value).transpose()?;
        Ok(Entry { about, request: request.into(), result, effect: None, format: FORMAT })
    }

    /// In format 1, any call to a tool or a remote agent may have been a side effect.
    fn side_effect(&self) -> Option<EffectId> {
        match &self.about {
            EntrySubject::Tool { name, .. } | EntrySubject::Remote { name } if self.format < FORMAT => {
                Some(EffectId { name: name.clone(), ..EffectId::default() })
            }
            _ => self.effect.clone(),
        }
    }

    pub fn result<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.result.as_ref()?.get()).ok()
    }

    pub fn seal(&self, key: &DataKey, turn: i32, call: &str) -> Result<(String, Vec<u8>)> {
        Ok((call.into(), key.seal(&place(turn, call), &serde_json::to_vec(self)?)))
    }

    pub fn open(key: &DataKey, turn: i32, call: &str, sealed: &[u8]) -> Result<Entry> {
        Ok(serde_json::from_slice(&key.open(&place(turn, call), sealed)?)?)
    }
}

pub(crate) enum JournalLookup<T> {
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
    earlier: BTreeMap<String, Entry>,
    /// The calls of `earlier` that this attempt has made again.
    revisited: Mutex<HashSet<String>>,
    /// The side effects that this attempt has sent itself.
    sent: Mutex<Vec<EffectId>>,
    /// Held across a write, so that no side effect overtakes the entries before it.
    unwritten: tokio::sync::Mutex<BTreeMap<String, Vec<u8>>>,
}

impl Journal {
    pub fn open(
        store: TenantStore,
        lease: Lease,
        turn: i32,
        key: Arc<DataKey>,
        entries: SealedEntries,
    ) -> Result<Journal> {
        let open =
            |(call, sealed): (String, Vec<u8>)| Entry::open(&key, turn, &call, &sealed).map(|entry| (call, entry));
        let earlier = entries.into_iter().map(open).collect::<Result<_>>()?;
        let (revisited, sent, unwritten) = Default::default();
        Ok(Journal { earlier, revisited, sent, store, lease, turn, key, unwritten })
    }

    /// Of what earlier attempts left.
    pub fn footprint(&self) -> usize {
        self.earlier.values().filter_map(|entry| entry.result.as_ref()).map(|json| json.get().len()).sum()
    }

    pub fn find<T: DeserializeOwned>(&self, call: &str, request: &str) -> JournalLookup<T> {
        match self.earlier.get(call) {
            None => JournalLookup::Nothing,
            Some(entry) if entry.request != request => JournalLookup::Mismatch,
            Some(entry) => {
                self.revisited.lock().insert(call.into());
                if entry.result.is_none() {
                    JournalLookup::Sent
                } else {
                    entry.result().map_or(JournalLookup::Mismatch, JournalLookup::Result)
                }
            }
        }
    }

    fn unvisited(&self) -> Vec<&Entry> {
        let revisited = self.revisited.lock();
        self.earlier.iter().filter(|(call, _)| !revisited.contains(*call)).map(|(_, entry)| entry).collect()
    }

    /// Whether an older build sent something that this attempt has not come to. That build numbered its calls in its own
    /// way, so a side effect that looks new here may be that one.
    pub fn may_hide_effect(&self) -> bool {
        self.unvisited().into_iter().any(|entry| entry.format < FORMAT && entry.side_effect().is_some())
    }

    /// The side effects of earlier attempts that this one knows nothing of.
    pub fn effects_passed_over(&self) -> Vec<EffectId> {
        self.unvisited().into_iter().filter_map(Entry::side_effect).collect()
    }

    /// Every side effect that any attempt has sent.
    pub fn effects(&self) -> Vec<EffectId> {
        self.earlier.values().filter_map(Entry::side_effect).chain(self.sent.lock().iter().cloned()).collect()
    }

    pub fn note_sent(&self, effect: &EffectId) {
        self.sent.lock().push(effect.clone());
    }

    /// The entry is written with the next side effect, or with the commit: until then, making the call again is harmless.
    pub async fn add(&self, call: &str, entry: Result<Entry>) -> Result<()> {
        let sealed = entry?.seal(&self.key, self.turn, call)?;
        self.unwritten.lock().await.extend([sealed]);
        Ok(())
    }

    /// False when the lease has been lost. It outlasts an outage, since giving up would use one of the turn's attempts.
    pub async fn write(&self) -> Result<bool> {
        let mut unwritten = self.unwritten.lock().await;
        while !unwritten.is_empty() {
            match self.store.write_journal(self.lease, self.turn, unwritten.clone().into_iter().collect()).await {
                Ok(true) => unwritten.clear(),
                Err(error) if error.is_outage() => tokio::time::sleep(RETRY_IN_OUTAGE).await,
                refused => return Ok(refused?),
            }
        }
        Ok(true)
    }

    pub async fn unwritten(&self) -> SealedEntries {
        std::mem::take(&mut *self.unwritten.lock().await).into_iter().collect()
    }
}

//! Session variables as an agent starts, and memory that outlasts a thread.

use std::collections::BTreeMap;

use baton_abl::program::{Append, MemoryScope, Reset};
use baton_abl::value::{below, is_blank};
use baton_privacy::{Entry, LateSecrets, Portable, REDACTED};
use serde_json::{Value, json};

use super::{Result, Scope};
use crate::MemoryKey;
use crate::conceal::Conceal;
use crate::thread::{Arrival, Slot, Source, put};

/// Persistent memory in one turn.
#[derive(Clone, Default)]
pub(crate) struct Memory {
    /// What has been read or written.
    pub recalled: BTreeMap<MemoryKey, Option<Slot>>,
    pub writes: Vec<MemoryWrite>,
}

/// A change to persistent memory. It is kept as an operation, such as an append, and applied at the commit, since other
/// conversations may write the same path meanwhile.
#[derive(Clone, Debug)]
pub struct MemoryWrite {
    pub key: MemoryKey,
    change: Change,
    pub ttl_seconds: Option<u64>,
}

#[derive(Clone, Debug)]
enum Change {
    Put {
        /// The path inside the stored value, or empty for all of it.
        inner: String,
        value: Portable,
        append: Option<Append>,
    },
    /// Puts tokens in place of these words, which have proved secret since they were stored.
    Conceal(Vec<Entry>),
}

/// Persistent values are stored as `[value, hidden]`, so that a hidden value is still hidden when it is read back.
pub(crate) fn pack(value: Value, hidden: bool) -> Value {
    json!([value, hidden])
}

fn unpack(stored: Value) -> Slot {
    Slot { hidden: stored[1] == true, ..Slot::new(stored[0].clone(), Source::System) }
}

pub fn remembered_value(stored: Value) -> Value {
    unpack(stored).value
}

fn updated(mut current: Slot, inner: &str, new: Slot, append: Option<Append>) -> Slot {
    let replaces = inner.is_empty() && append.is_none();
    let value = match append {
        None => new.value,
        Some(Append { unique, max_size }) => {
            let mut items = current.narrowed(inner).and_then(|slot| slot.value.as_array().cloned()).unwrap_or_default();
            if !(unique && items.contains(&new.value)) {
                items.push(new.value);
            }
            items.drain(..items.len().saturating_sub(max_size));
            items.into()
        }
    };
    put(&mut current.value, inner, value);
    Slot { hidden: new.hidden || (current.hidden && !replaces), ..Slot::new(current.value, Source::System) }
}

impl MemoryWrite {
    /// What is stored after this write. `None` when nothing is.
    pub fn apply(&self, current: Option<&Portable>) -> Option<Portable> {
        let vault = baton_privacy::Vault::default();
        let mut slot = current.map(|current| unpack(vault.import(current))).unwrap_or_default();
        match &self.change {
            Change::Put { inner, value, append } => slot = updated(slot, inner, unpack(vault.import(value)), *append),
            Change::Conceal(secrets) => {
                secrets.iter().for_each(|secret| _ = vault.keep(secret.clone()));
                slot.conceal(&LateSecrets::of(&vault));
            }
        }
        let mut stored = (!slot.value.is_null()).then(|| vault.export(&pack(slot.value, slot.hidden)))?;
        for entry in stored.entries.values_mut().filter(|entry| entry.late) {
            // A transient value is never stored. A project's value must stay writable, so it is hidden but not sensitive.
            let value = if entry.transient { REDACTED.into() } else { entry.value.take() };
            let sensitive = !entry.transient && self.key.scope != MemoryScope::Project;
            *entry = Entry { value, sensitive, transient: false, late: false, ..entry.clone() };
        }
        Some(stored)
    }
}

impl Scope<'_> {
    /// `None` when the path lasts only as long as the conversation, as an anonymous user's does.
    fn durable_key(&self, scope: MemoryScope, path: &str) -> Option<MemoryKey> {
        let durable = scope == MemoryScope::Project || (scope == MemoryScope::User && self.identity.user.is_some());
        durable.then(|| MemoryKey { scope, path: path.into() })
    }

    /// Reads the active agent's persistent paths, once a turn.
    pub(crate) async fn load_memory(&mut self) -> Result<()> {
        let declared =
            self.agent().memory.persistent.values().filter_map(|entry| self.durable_key(entry.scope, &entry.path));
        let keys: Vec<MemoryKey> = declared.filter(|key| !self.memory.recalled.contains_key(key)).collect();
        if !keys.is_empty() {
            let id = self.call_id();
            let stored = self.world.recall(&id, &keys).await?;
            let slots = stored.into_iter().map(|stored| stored.map(|stored| unpack(self.vault.import(&stored))));
            let slots = Vec::from_iter(slots);
            slots.iter().flatten().for_each(|slot| _ = self.spend_on_keeping(&slot.value));
            self.memory.recalled.extend(keys.into_iter().zip(slots));
        }
        Ok(())
    }

    /// Where `path` is kept if that is outside the thread: its scope, its key, and the path inside the value.
    fn home<'p>(&self, path: &'p str) -> Option<(MemoryScope, &'p str, &'p str)> {
        let split = |whole: &'p str, rest: &'p str| (whole[..whole.len() - rest.len()].trim_end_matches('.'), rest);
        let (scope, (key, rest)) = if let Some((entry, rest)) = self.agent().memory.persistent_at(path) {
            (entry.scope, split(path, rest))
        } else if let Some(granted) = below(path, "granted_memory") {
            let rest = self.thread.writable_grants.iter().find_map(|grant| below(granted, grant))?;
            (MemoryScope::ExecutionTree, split(granted, rest))
        } else {
            below(path, "execution_tree").filter(|rest| !rest.is_empty())?;
            (MemoryScope::ExecutionTree, (path, ""))
        };
        Some((scope, key, rest))
    }

    /// The outer `None` means that `path` is not stored memory.
    pub(crate) fn stored_value(&self, path: &str) -> Option<Option<Slot>> {
        let (scope, key, rest) = self.home(path)?;
        let entry = self.agent().memory.persistent_at(path).map(|(entry, _)| entry);
        if entry.is_some_and(|entry| !entry.readable) {
            return Some(None);
        }
        let stored = match self.durable_key(scope, key) {
            Some(key) => self.memory.recalled.get(&key).cloned().flatten(),
            None => self.shared.tree.get(key).cloned(),
        };
        let default =
            || Some(Slot::new(self.vault.protect(entry?.default.as_ref()?, &self.project.detector), Source::System));
        let slot = stored.filter(|slot| !slot.value.is_null()).or_else(default);
        let is_hidden = self.agent().is_hidden(path);
        let marked = |slot: Slot| Slot { arrival: Arrival::Unnamed, hidden: slot.hidden || is_hidden, ..slot };
        Some(slot.and_then(|slot| marked(slot).narrowed(rest)))
    }

    /// Writes the slot if `path` is persistent or granted memory. Otherwise it returns the slot, for the thread to
    /// keep.
    pub(crate) fn write_stored(&mut self, path: &str, slot: Slot) -> Option<Slot> {
        if self.home(path).is_none() {
            return Some(slot);
        }
        self.store(path, slot, None, None);
        None
    }

    fn store(&mut self, path: &str, slot: Slot, append: Option<Append>, ttl_seconds: Option<u64>) {
        let Some((scope, key, inner)) = self.home(path) else { return };
        let Some(key) = self.durable_key(scope, key) else {
            let current = self.shared.tree.remove(key).unwrap_or_default();
            self.shared.tree.insert(key.into(), updated(current, inner, slot, append));
            return;
        };
        let value = self.vault.export(&pack(slot.value.clone(), slot.hidden));
        let refused = |entry: &Entry| entry.transient || (entry.sensitive && scope == MemoryScope::Project);
        if value.entries.values().any(refused) {
            return self.note("memory_error", json!({"path": path, "reason": "sensitive_value_not_storable"}));
        }
        let current = self.memory.recalled.remove(&key).flatten().unwrap_or_default();
        self.memory.recalled.insert(key.clone(), Some(updated(current, inner, slot, append)));
        self.note("memory_write", json!({"path": path, "scope": scope}));
        self.memory.writes.push(MemoryWrite {
            key,
            change: Change::Put { inner: inner.into(), value, append },
            ttl_seconds,
        });
    }

    /// Records which paths of persistent memory this turn has written, and for how long.
    pub(crate) fn note_memory_written(&mut self) {
        for MemoryWrite { key, ttl_seconds, .. } in &self.memory.writes {
            self.shared.memory_written.retain(|(written, _)| written != key);
            self.shared.memory_written.push((key.clone(), *ttl_seconds));
        }
    }

    /// Conceals late secrets wherever this conversation has written to persistent memory.
    pub(crate) fn conceal_in_memory(&mut self, secrets: &LateSecrets) {
        self.memory.recalled.conceal(secrets);
        self.note_memory_written();
        let late = Vec::from_iter(self.vault.entries().into_iter().map(|(_, entry)| entry).filter(|entry| entry.late));
        for (key, ttl_seconds) in self.shared.memory_written.clone() {
            self.memory.writes.push(MemoryWrite { key, change: Change::Conceal(late.clone()), ttl_seconds });
        }
    }

    /// Runs the active agent's `remember` entries, each only when its value has changed.
    pub(crate) fn remember(&mut self) {
        for (index, entry) in self.agent().memory.remember.iter().enumerate() {
            if !self.allows(entry.when.as_ref()) {
                continue;
            }
            let (path, mut slot) = (&entry.store.target, self.compute_or_null(&entry.store.value));
            if is_blank(&slot.value) || self.thread.remembered.get(&index) == Some(&slot.value) {
                continue;
            }
            self.thread.remembered.insert(index, slot.value.clone());
            match self.write_fault(path, &if entry.append.is_some() { json!([slot.value]) } else { slot.value.clone() })
            {
                Some(reason) => self.note("memory_error", json!({"path": path, "reason": reason})),
                None => {
                    slot.value = self.sealed_for(self.agent(), path, slot.value);
                    slot.hidden |= self.agent().is_hidden(path);
                    self.store(path, slot, entry.append, entry.ttl_seconds);
                }
            }
        }
    }

    /// Switches on the `recall` entries that wait for `event`.
    pub(crate) fn recall_on(&mut self, event: &str) {
        for (index, entry) in self.agent().memory.recall.iter().enumerate() {
            let matches =
                entry.event.split(':').zip(event.split(':')).all(|(wanted, part)| wanted == "*" || wanted == part);
            if matches && !self.thread.recalled.contains(&index) {
                self.thread.recalled.push(index);
            }
        }
    }

    /// Prepares the variables of a thread that has just become active.
    pub(crate) async fn activate(&mut self) -> Result<()> {
        self.load_memory().await?;
        let agent = self.agent();
        if agent.name == self.project.program.entry {
            for (name, value) in self.shared.session.values.clone() {
                let slot = Slot { hidden: agent.is_hidden(&name), ..Slot::new(value, Source::System) };
                self.thread.values.entry(name).or_insert(slot);
            }
        }
        self.reset_variables(Reset::PerActivation);
        self.recall_on("session:start");
        self.recall_on(&format!("agent:{}:before", agent.name));
        Ok(())
    }

    /// Gives each variable its initial value if it has none, or if it resets at this moment.
    pub(crate) fn reset_variables(&mut self, moment: Reset) {
        for variable in self.agent().memory.session.values() {
            let held = self.thread.values.get(&variable.name);
            let resets = variable.reset == moment
                && (moment == Reset::PerStep || held.is_none_or(|slot| slot.arrival == Arrival::Own));
            if resets || (held.is_none() && moment == Reset::PerActivation) {
                self.reset_variable(&variable.name);
            }
        }
    }

    /// To its initial value, if it has one.
    pub(crate) fn reset_variable(&mut self, name: &str) {
        let initial = self.agent().variable(name).and_then(|variable| variable.initial.as_ref());
        let initial = initial.map(|initial| self.compute_or_null(initial));
        self.write(name, initial.unwrap_or_default());
    }
}

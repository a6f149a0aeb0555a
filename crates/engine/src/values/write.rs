//! Writing a thread's variables, sealed as their declarations ask.

use baton_abl::expr::mask_middle;
use baton_abl::program::{Agent, Assignment, Secrecy, SecretDisplay};
use baton_abl::value::{below, depth, holders, is_blank, root, to_text, weight};
use baton_privacy::{Entry, REDACTED, is_sensitive, pieces};
use serde_json::{Value, json};

use crate::limits;
use crate::state::Slot;
use crate::turn::Turn;

use super::put;

impl Turn<'_> {
    pub fn seal(&self, name: &str, plain: Value, secrecy: &Secrecy, transient: bool) -> Entry {
        let shown = match secrecy.display {
            SecretDisplay::Redact => REDACTED.into(),
            SecretDisplay::Replace => format!("[{}]", name.to_uppercase()),
            SecretDisplay::Mask { first, last, fill } => {
                let text = to_text(&plain);
                let (local, domain) = text.split_at(
                    text.rfind('@').filter(|_| secrecy.pii_type.as_deref() == Some("email")).unwrap_or(text.len()),
                );
                mask_middle(local, first, last, fill) + domain
            }
        };
        Entry { transient, ..Entry::secret(name, plain, shown) }
    }

    /// A stored value as `agent` must hold it under `name`: as a token, if it declares that name sensitive.
    pub fn sealed_for(&self, agent: &Agent, name: &str, stored: Value) -> Value {
        let Some((name, secrecy)) = agent.secret_around(name).filter(|_| !is_blank(&stored)) else { return stored };
        // A token stays as it is, so that a transient value does not outlive its own agent.
        if stored.as_str().is_some_and(|text| pieces(text).count() == 1) && is_sensitive(&stored) {
            return stored;
        }
        let transient = agent.field(name).is_some_and(|field| field.transient);
        self.vault.keep(self.seal(name, self.vault.open(&stored), secrecy, transient)).into()
    }

    /// Why `value` cannot be written to `path`, if it cannot.
    pub fn write_fault(&self, path: &str, value: &Value) -> Option<&'static str> {
        let (agent, thread) = (self.agent(), &self.state.thread);
        let declared =
            agent.memory.persistent_at(path).filter(|(_, rest)| rest.is_empty()).map(|(entry, _)| &entry.kind);
        let declared = declared.or(agent.variable(path).map(|variable| &variable.kind));
        let granted = below(path, "granted_memory");
        if weight(value) + self.vault.bytes_behind(value) > limits::VALUE_BYTES
            || depth(value) > baton_abl::limits::NESTING
        {
            Some("value_too_large")
        } else if declared.is_some_and(|kind| !kind.admits(&self.vault.open(value))) {
            Some("wrong_type")
        } else {
            granted
                .filter(|granted| !thread.writable_grants.iter().any(|grant| below(granted, grant).is_some()))
                .map(|_| "granted_memory_read_only")
        }
    }

    pub fn write(&mut self, path: &str, mut slot: Slot) -> bool {
        let replaced = self.state.thread.values.get(path).map_or(&Value::Null, |old| &old.value);
        let exhausted = (!self.spend_on_replacing(replaced, &slot.value)).then_some("too_much_work");
        if let Some(reason) = exhausted.or_else(|| self.write_fault(path, &slot.value)) {
            self.note("memory_error", json!({"path": path, "reason": reason}));
            return false;
        }
        let agent = self.agent();
        // A sensitive variable is sealed whole.
        if let Some((name, _)) = agent.secret_around(path).filter(|(name, _)| *name != path) {
            let held = self.lookup(name).unwrap_or_default();
            let mut whole = self.vault.open(&held.value);
            put(&mut whole, below(path, name).unwrap_or_default(), self.vault.open(&slot.value));
            return self.write(name, Slot { value: whole, declared: None, hidden: held.hidden || slot.hidden, ..slot });
        }
        slot.hidden |= agent.is_hidden(path);
        slot.value = self.sealed_for(agent, path, slot.value);
        self.are_rules_due = true;
        if self.state.thread.stale.remove(root(path)) {
            self.rearm_triggers(root(path));
        }
        let Some(mut slot) = self.write_stored(path, slot) else { return true };
        let (is_delegate, values) = (self.is_delegate(), &mut self.state.thread.values);
        let key = holders(path).find(|holder| values.contains_key(*holder)).unwrap_or(root(path)).to_owned();
        let rest = below(path, &key).unwrap_or_default();
        // A delegate keeps its nulls, since returning one clears its caller's value.
        if rest.is_empty() && slot.value.is_null() && !is_delegate {
            values.shift_remove(&key);
        } else if rest.is_empty() {
            values.insert(key, slot);
        } else {
            let whole = values.entry(key).or_insert(Slot { value: Value::Null, declared: None, ..slot });
            whole.hidden |= slot.hidden;
            if let Some(declared) = &mut whole.declared {
                put(declared, rest, slot.value.clone());
            }
            put(&mut whole.value, rest, slot.value.take());
        }
        true
    }

    pub fn assign(&mut self, assignment: &Assignment) {
        let slot = self.compute_or_null(&assignment.value);
        let is_dimension = root(&assignment.target) == "_meta" && !slot.hidden;
        let value = is_dimension.then(|| slot.value.clone());
        if self.write(&assignment.target, slot) {
            let source = if self.first_message == 0 && self.heard.is_none() && self.state.thread.step.is_none() {
                "on_start"
            } else {
                "action"
            };
            let mut data = json!({"variable": assignment.target, "source": source});
            value.into_iter().for_each(|value| data["value"] = value);
            self.note("dsl_set", data);
        }
    }

    pub fn clear(&mut self, path: &str) {
        self.write(path, Slot::default());
    }
}

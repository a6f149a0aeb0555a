//! Writing a thread's variables, sealed as their declarations ask.

use baton_abl::expr::mask_middle;
use baton_abl::program::{Agent, Assignment, Op, Secrecy, SecretDisplay};
use baton_abl::value::{below, depth, holders, is_blank, root, to_text, weight};
use baton_privacy::{Entry, REDACTED, is_sensitive, pieces};
use serde_json::{Value, json};

use super::Scope;
use crate::limits;
use crate::thread::{FrameKind, Slot, put};

impl Scope<'_> {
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
        // A value that is already one sensitive token keeps it. A copy of a transient value is then erased with the
        // original.
        if stored.as_str().is_some_and(|text| pieces(text).count() == 1) && is_sensitive(&stored) {
            return stored;
        }
        let transient = agent.field(name).is_some_and(|field| field.transient);
        self.vault.keep(self.seal(name, self.vault.open(&stored), secrecy, transient)).into()
    }

    /// Why `value` cannot be written to `path`, if it cannot.
    pub fn write_fault(&self, path: &str, value: &Value) -> Option<&'static str> {
        let (agent, thread) = (self.agent(), &self.thread);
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

    /// Whether the model may write the variable now. A reasoning step's `CONTEXT_UPDATES` can narrow that.
    pub fn model_may_set(&self, name: &str) -> bool {
        let listed = if let Some(Op::Reason(step)) = self.current_op() { step.context_updates.as_ref() } else { None };
        listed.is_none_or(|listed| listed.iter().any(|named| named.name == name))
            && self.project.program.writers.model_may_set(self.agent(), name)
    }

    pub fn write(&mut self, path: &str, mut slot: Slot) -> bool {
        let replaced = self.thread.values.get(path).map_or(&Value::Null, |old| &old.value);
        let exhausted = (!self.spend_on_replacing(replaced, &slot.value)).then_some("too_much_work");
        if let Some(reason) = exhausted.or_else(|| self.write_fault(path, &slot.value)) {
            self.note("memory_error", json!({"path": path, "reason": reason}));
            return false;
        }
        let agent = self.agent();
        // A sensitive variable is one token, so writing a part of it rewrites the whole.
        if let Some((name, _)) = agent.secret_around(path).filter(|(name, _)| *name != path) {
            let held = self.lookup(name).unwrap_or_default();
            let mut whole = self.vault.open(&held.value);
            put(&mut whole, below(path, name).unwrap_or_default(), self.vault.open(&slot.value));
            return self.write(name, Slot { value: whole, declared: None, hidden: held.hidden || slot.hidden, ..slot });
        }
        slot.hidden |= agent.is_hidden(path);
        slot.value = self.sealed_for(agent, path, slot.value);
        if slot.value.is_null() && self.is_answer(path) && self.thread.values.contains_key(path) {
            self.note_withdrawn(path);
        }
        let key =
            holders(path).find(|holder| self.thread.values.contains_key(*holder)).unwrap_or(root(path)).to_owned();
        self.note_write(path, &key);
        let Some(mut slot) = self.write_stored(path, slot) else { return true };
        let (is_delegate, values) = (self.is_delegate(), &mut self.thread.values);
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

    /// Sets one of the runtime's own variables, such as `_result`, which authors read as `result`.
    pub fn set_own(&mut self, key: &str, slot: Option<Slot>) {
        if slot.is_none() && !self.thread.values.contains_key(key) {
            return;
        }
        self.note_write(if key.ends_with("_result") { "result" } else { key }, key);
        match slot {
            Some(slot) => _ = self.thread.values.insert(key.into(), slot),
            None => _ = self.thread.values.shift_remove(key),
        }
    }

    /// Updates the exemptions and the trail before each write to `path`. `key` is the variable that holds it in the
    /// thread.
    fn note_write(&mut self, path: &str, key: &str) {
        let (name, is_answer) = (root(path), self.is_answer(root(path)));
        self.visit.rules_hold = false;
        let run = &mut self.thread.run;
        run.trail.note_fresh(name);
        // A write by an `ON_FAIL` or a hook, such as to a counter, is not a new result, so the rule stays exempt.
        if (run.is_in_remedy() || run.is_in_hook()) && !is_answer {
            run.exemptions.follow(name, false);
        } else {
            run.exemptions.note_written(name);
        }
        if !run.trail.is_recording() {
            return;
        }
        if !self.touched.written.iter().any(|written| written == name) {
            self.touched.written.push(name.into());
        }
        if self.thread.run.is_inside(FrameKind::is_aside) {
            return;
        }
        let is_readable = self.agent().memory.persistent_at(path).is_none_or(|(entry, _)| entry.readable);
        match self.stored_value(path) {
            None => self.thread.run.trail.log(key, || self.thread.values.get(key).cloned()),
            Some(old) if is_readable => self.thread.run.trail.log(path, || old),
            Some(_) => {}
        }
    }

    /// A refusal fails the current instruction, since the next ones would use the old value.
    pub fn write_or_fail(&mut self, path: &str, slot: Slot) -> bool {
        let is_written = self.write(path, slot);
        if !is_written {
            self.touched.fault = Some(format!("`{path}` cannot take this value"));
        }
        is_written
    }

    /// Stores what a call gave. A refusal empties the variable, or an earlier call's result would pass for this one's.
    pub fn write_result(&mut self, path: &str, slot: Slot) -> bool {
        let is_written = self.write(path, slot);
        if !is_written {
            self.clear(path);
        }
        is_written
    }

    pub fn assign(&mut self, assignment: &Assignment) {
        let Ok(slot) = self.compute(&assignment.value).map_err(|error| self.note_fault(error)) else { return };
        // A hook's counter, such as `turns = turns + 1`, does not void what a person has approved.
        if self.thread.run.is_in_hook() && assignment.value.paths().contains(&assignment.target.as_str()) {
            self.thread.run.exemptions.follow(root(&assignment.target), true);
        }
        let is_dimension = root(&assignment.target) == "_meta" && !slot.hidden;
        let value = is_dimension.then(|| slot.value.clone());
        if self.write_or_fail(&assignment.target, slot) {
            let source = if self.out.first_message == 0 && self.heard.is_none() && self.thread.run.step().is_none() {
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

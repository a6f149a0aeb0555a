//! Reading and writing a thread's variables. Expressions see real values; what they produce stays protected.

use std::ops::Range;

use baton_abl::expr::{EvalError, Expr, Scope, mask_middle};
use baton_abl::program::{Agent, Assignment, Computed, Condition, Secrecy, SecretDisplay};
use baton_abl::template::{Printer, Template};
use baton_abl::value::{below, depth, descend, is_blank, is_truthy, root, to_text, weight};
use baton_privacy::{Entry, REDACTED, Text, is_sensitive};
use chrono::{DateTime, Utc};
use serde_json::{Map, Value, json};

use crate::limits;
use crate::state::{Arrival, Slot, Source, Thread};
use crate::turn::Turn;

impl Thread {
    /// The slot under the longest key that `path` lies in, narrowed to `path`.
    pub fn get(&self, path: &str) -> Option<Slot> {
        let ends = std::iter::once(path.len()).chain(path.rmatch_indices('.').map(|(at, _)| at));
        let (slot, rest) = ends
            .into_iter()
            .find_map(|end| Some((self.values.get(&path[..end])?, path.get(end + 1..).unwrap_or(""))))?;
        slot.narrowed(rest)
    }
}

impl Slot {
    pub fn narrowed(&self, path: &str) -> Option<Slot> {
        let value = descend(&self.value, path).filter(|value| !value.is_null())?.clone();
        let declared = self
            .declared
            .as_ref()
            .and_then(|declared| descend(declared, path))
            .filter(|declared| **declared != value)
            .cloned();
        Some(Slot { value, declared, ..*self })
    }
}

/// Writes `value` at `path` inside `whole`, making objects on the way.
pub(crate) fn put(whole: &mut Value, path: &str, value: Value) {
    let place = path.split('.').filter(|key| !key.is_empty()).fold(whole, |place, key| {
        let index =
            key.parse::<usize>().ok().filter(|index| place.as_array().is_some_and(|items| *index < items.len()));
        if index.is_none() && !place.is_object() {
            *place = Map::new().into();
        }
        match index {
            Some(index) => &mut place[index],
            None => &mut place[key],
        }
    });
    *place = value;
}

/// What an evaluation touched.
#[derive(Clone, Copy, Default)]
struct Marks {
    hidden: bool,
    protected: bool,
    sensitive: bool,
    from_tool: bool,
    from_model: bool,
}

struct Evaluator<'t, 'a> {
    turn: &'t mut Turn<'a>,
    /// When false, tokens are left as they are.
    opens: bool,
    marks: Marks,
    unordered: bool,
}

impl Scope for Evaluator<'_, '_> {
    fn get(&mut self, path: &str) -> Value {
        let Some(slot) = self.turn.lookup(path).filter(|slot| self.turn.spend(weight(&slot.value) >> 10)) else {
            return Value::Null;
        };
        let plain = self.turn.vault.open(&slot.value);
        self.marks.hidden |= slot.hidden;
        self.marks.from_tool |= slot.source == Source::Tool;
        self.marks.from_model |= slot.source == Source::Model;
        self.marks.protected |= plain != slot.value;
        self.marks.sensitive |= is_sensitive(&slot.value);
        if self.opens { plain } else { slot.value }
    }

    fn now(&mut self) -> DateTime<Utc> {
        self.turn.world.now()
    }

    fn random(&mut self) -> u64 {
        self.turn.random()
    }

    fn find_pii(&mut self, text: &str) -> Vec<(String, Range<usize>)> {
        baton_privacy::Detector::default()
            .find(text)
            .into_iter()
            .map(|found| (found.kind.into(), found.range))
            .collect()
    }

    fn matched(&mut self, groups: Value) {
        let (turn, marks) = (&*self.turn, self.marks);
        let stored = |group: &Value| match group {
            Value::String(_) if marks.protected => turn.seal_derived(group.clone(), marks.sensitive, false),
            group => turn.vault.protect(group, &turn.project.detector),
        };
        let is_read = turn.agent().reads.iter().any(|read| root(&read.path) == "match");
        let stored = groups
            .as_object()
            .into_iter()
            .flatten()
            .filter(|_| is_read)
            .map(|(name, group)| (name.clone(), stored(group)))
            .collect();
        if self.opens && !self.marks.hidden {
            self.turn.set_local("match", stored);
        }
    }

    fn unordered(&mut self) {
        self.unordered = true;
    }
}

/// Prints a template in stored form.
struct StoredPrinter<'t, 'a> {
    turn: &'t mut Turn<'a>,
    /// Text that a person or a model will read leaves hidden values out. An assignment keeps them, and their mark.
    keeps_hidden: bool,
    hidden: bool,
    blank: Vec<String>,
}

impl StoredPrinter<'_, '_> {
    fn value(&mut self, expr: &Expr) -> Result<Value, EvalError> {
        let slot = self.turn.evaluate(expr)?;
        self.hidden |= slot.hidden;
        if is_blank(&slot.value) {
            self.blank.extend(expr.as_path().map(String::from));
        }
        Ok(if slot.hidden && !self.keeps_hidden { Value::Null } else { slot.value })
    }
}

impl Printer for StoredPrinter<'_, '_> {
    fn text(&mut self, text: &str, out: &mut String) {
        *out += Text::literal(text).as_stored();
    }

    fn print(&mut self, expr: &Expr, out: &mut String) -> Result<(), EvalError> {
        self.value(expr).map(|value| *out += &to_text(&value))
    }

    fn test(&mut self, expr: &Expr) -> Result<bool, EvalError> {
        self.turn.test(expr)
    }

    fn items(&mut self, expr: &Expr) -> Result<Vec<Value>, EvalError> {
        Ok(if let Value::Array(items) = self.value(expr)? { items } else { Vec::new() })
    }

    fn enter_item(&mut self, item: Value) {
        self.turn.locals.push(("this".into(), item));
    }

    fn leave_item(&mut self) {
        self.turn.drop_local("this");
    }
}

impl Turn<'_> {
    pub fn set_local(&mut self, name: &str, value: Value) {
        self.drop_local(name);
        self.locals.push((name.into(), value));
    }

    pub fn drop_local(&mut self, name: &str) {
        if let Some(index) = self.locals.iter().rposition(|(own, _)| own == name) {
            self.locals.remove(index);
        }
    }

    /// The value at `path`, in stored form. `None` when it is missing or null.
    pub fn lookup(&self, path: &str) -> Option<Slot> {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        let system = |value: &Value| Slot::new(value.clone(), Source::System).narrowed(rest);
        if let Some((_, value)) = self.locals.iter().rfind(|(own, _)| own == name) {
            return system(value);
        }
        let item = self.locals.iter().rfind(|(own, _)| own == "this");
        if let Some(member) = item.and_then(|(_, item)| item.get(name)) {
            return system(member);
        }
        if let Some(stored) = self.stored_value(path) {
            return stored;
        }
        if let Some(slot) = self.state.thread.get(path) {
            return Some(slot);
        }
        // A client's metadata never stands in for a name that the agent could hold itself.
        let from_client = || self.state.session.metadata.get(name).filter(|_| !self.agent().known.contains(name));
        match self.built_in(name, rest) {
            Some(slot) => slot.narrowed(rest),
            None => {
                Slot { arrival: Arrival::Unnamed, ..Slot::new(from_client()?.clone(), Source::User) }.narrowed(rest)
            }
        }
    }

    fn built_in(&self, name: &str, rest: &str) -> Option<Slot> {
        let (session, thread, identity) = (&self.state.session, &self.state.thread, self.identity);
        let channel = || session.channel.as_deref().unwrap_or("digital");
        let missing = || {
            self.unfilled(self.current_fields())
                .filter(|field| self.is_due(field))
                .map(|field| field.name.as_str())
                .collect::<Vec<_>>()
        };
        let value = match name {
            "input" => {
                return Some(Slot::new(self.heard.as_ref().map(|heard| heard.text.clone()).into(), Source::User));
            }
            "intent" => json!(
                thread
                    .intent
                    .as_ref()
                    .map(|intent| json!({"category": intent.category, "confidence": intent.confidence}))
            ),
            "session" | "caller" | "system" => {
                let current =
                    json!({"language": self.language(), "locale": self.language(), "timezone": session.timezone});
                let mut own = json!({
                    "channel": channel(), "channelType": channel(), "isVoice": channel() == "voice", "language": self.language(), "locale": self.language(),
                    "sessionId": identity.conversation, "userId": identity.user, "sessionPrincipalId": identity.user,
                    "tenantId": identity.tenant, "projectId": identity.project, "interaction": {"current": current},
                });
                if let Some(sent) = session.metadata.get(root(rest)).filter(|_| own.get(root(rest)).is_none()) {
                    own[root(rest)] = sent.clone();
                }
                own
            }
            "_metadata" => session.metadata.clone().into(),
            "channel" if !self.agent().known.contains(name) => channel().into(),
            "language" if !self.agent().known.contains(name) => self.language().into(),
            "user_id" => identity.user.into(),
            "session_id" => identity.conversation.into(),
            "tenant_id" => identity.tenant.into(),
            "project_id" => identity.project.into(),
            "handoff_from" => thread.caller.as_deref().into(),
            "all_fields_gathered" => missing().is_empty().into(),
            "_missing" => missing().into(),
            "_missingList" => missing().join(", ").into(),
            "_validation_retries" => {
                thread.counts.iter().filter_map(|(key, count)| Some((key.strip_prefix("invalid:")?, *count))).collect()
            }
            "_clarification_count" => thread
                .counts
                .iter()
                .filter(|(key, _)| key.starts_with("unanswered:"))
                .map(|(_, count)| count)
                .sum::<u32>()
                .into(),
            "tool_failures" => thread.count("failures", "tool").into(),
            "constraint_failures" | "_abl_constraint_fail_count" => thread.count("failures", "constraint").into(),
            "result" | "error" => return thread.get(&format!("_{name}")),
            _ if name.starts_with("last_") && name.ends_with("_result") => return thread.get(&format!("_{name}")),
            // The last result's own keys can be read bare, unless the agent has a variable of that name.
            _ if !self.agent().known.contains(name) => return thread.get(&format!("_result.{name}")),
            _ => return None,
        };
        Some(Slot { arrival: Arrival::Unnamed, ..Slot::new(value, Source::System) })
    }

    pub fn language(&self) -> Option<&str> {
        let session = &self.state.session;
        session.chosen_language.as_deref().or(session.language.as_deref()).or(self.agent().language.as_deref())
    }

    pub fn test(&mut self, expr: &Expr) -> Result<bool, EvalError> {
        let mut evaluator = Evaluator { turn: self, opens: true, marks: Marks::default(), unordered: false };
        let result = expr.evaluate(&mut evaluator).map(|value| is_truthy(&value));
        if evaluator.unordered {
            self.note("condition_unordered", json!({"variables": expr.paths()}));
        }
        if self.spend(1) { result } else { Err(EvalError("the turn has done too much work".into())) }
    }

    /// A condition that fails to evaluate permits nothing.
    pub fn holds(&mut self, expr: &Expr) -> bool {
        self.test(expr).map_err(|error| self.note_error("evaluation", &error.0)).unwrap_or(false)
    }

    pub fn allows(&mut self, condition: Option<&Condition>) -> bool {
        condition.is_none_or(|condition| self.holds(&condition.expr))
    }

    /// The expression's value in stored form, with the marks of all that it read.
    pub fn evaluate(&mut self, expr: &Expr) -> Result<Slot, EvalError> {
        if let Some(path) = expr.as_path() {
            let slot = self.lookup(path).unwrap_or(Slot::new(Value::Null, Source::System));
            self.spend(weight(&slot.value) >> 10);
            return Ok(Slot { arrival: Arrival::Own, ..slot });
        }
        let mut evaluator = Evaluator { turn: self, opens: true, marks: Marks::default(), unordered: false };
        let (plain, marks) = (expr.evaluate(&mut evaluator)?, evaluator.marks);
        let value = if marks.protected {
            // Where working on the tokens themselves gives the same answer, that answer is safe to keep.
            evaluator.opens = false;
            let opaque = expr.evaluate(&mut evaluator).unwrap_or_default();
            let is_masked = matches!(expr, Expr::Call(function, _) if function.name == "MASK");
            self.merge(plain, opaque, marks.sensitive, is_masked)
        } else {
            self.vault.protect(&plain, &self.project.detector)
        };
        self.spend(weight(&value) >> 10);
        let source = if marks.from_model {
            Source::Model
        } else if marks.from_tool {
            Source::Tool
        } else {
            Source::System
        };
        Ok(Slot { hidden: marks.hidden, ..Slot::new(value, source) })
    }

    fn merge(&self, plain: Value, opaque: Value, sensitive: bool, is_masked: bool) -> Value {
        if plain.is_null() || (self.vault.open(&opaque) == plain && (!sensitive || is_sensitive(&opaque))) {
            return if plain.is_null() { plain } else { opaque };
        }
        match (plain, opaque) {
            (Value::Array(plain), opaque) => plain
                .into_iter()
                .enumerate()
                .map(|(index, item)| self.merge(item, opaque[index].clone(), sensitive, false))
                .collect(),
            (Value::Object(plain), Value::Object(mut opaque)) if plain.keys().eq(opaque.keys()) => plain
                .into_iter()
                .map(|(key, item)| (key.clone(), self.merge(item, opaque[&key].take(), sensitive, false)))
                .collect(),
            // Whether a condition held of detected data is a branch on it, not a copy of it.
            (Value::Bool(flag), _) if !sensitive => flag.into(),
            (plain, _) => self.seal_derived(plain, sensitive, is_masked),
        }
    }

    fn seal_derived(&self, plain: Value, sensitive: bool, is_masked: bool) -> Value {
        let has_card = || {
            self.project
                .detector
                .find(&to_text(&plain))
                .iter()
                .any(|found| found.kind == "card" || found.kind == "credential")
        };
        let shown = ((sensitive && !is_masked) || has_card()).then(|| REDACTED.into());
        self.vault.keep(Entry { label: "value".into(), value: plain, shown, sensitive, transient: false }).into()
    }

    pub fn compute(&mut self, computed: &Computed) -> Result<Slot, EvalError> {
        let template = match computed {
            Computed::Expr(expr) => return self.evaluate(expr),
            Computed::Text(template) => template,
        };
        if let Some(expr) = template.as_expr() {
            return self.evaluate(expr);
        }
        let mut printer = StoredPrinter { turn: self, keeps_hidden: true, hidden: false, blank: Vec::new() };
        let text = template.render(&mut printer)?;
        Ok(Slot { hidden: printer.hidden, ..Slot::new(text.into(), Source::System) })
    }

    /// An error leaves the value empty, and a trace event.
    pub fn compute_or_null(&mut self, computed: &Computed) -> Slot {
        self.compute(computed).map_err(|error| self.note_error("evaluation", &error.0)).unwrap_or_default()
    }

    /// The text, and the variables that had no value.
    pub fn render(&mut self, template: &Template) -> Result<(Text, Vec<String>), EvalError> {
        let mut printer = StoredPrinter { turn: self, keeps_hidden: false, hidden: false, blank: Vec::new() };
        let text = template.render(&mut printer)?;
        printer.turn.spend(text.len() >> 10);
        Ok((Text::from_stored(text), printer.blank))
    }

    pub fn render_or_empty(&mut self, template: &Template) -> Text {
        let (text, blank) =
            self.render(template).map_err(|error| self.note_error("evaluation", &error.0)).unwrap_or_default();
        if !blank.is_empty() {
            self.note("template_variable_blank", json!({"variables": blank}));
        }
        text
    }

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
        let field = agent.field(name);
        let declared =
            field.and_then(|field| field.secrecy.as_ref()).or_else(|| agent.variable(name)?.secrecy.as_ref());
        let secrecy = declared.or_else(|| agent.memory.persistent_at(name)?.0.secrecy.as_ref());
        match secrecy.filter(|_| !is_blank(&stored) && !is_sensitive(&stored)) {
            Some(secrecy) => self
                .vault
                .keep(self.seal(name, self.vault.open(&stored), secrecy, field.is_some_and(|field| field.transient)))
                .into(),
            None => stored,
        }
    }

    /// Why `value` cannot be written to `path`, if it cannot.
    pub fn write_fault(&self, path: &str, value: &Value) -> Option<&'static str> {
        let (agent, thread) = (self.agent(), &self.state.thread);
        let declared =
            agent.memory.persistent_at(path).filter(|(_, rest)| rest.is_empty()).map(|(entry, _)| &entry.kind);
        let declared = declared.or(agent.variable(path).map(|variable| &variable.kind));
        let granted = below(path, "granted_memory");
        if weight(value) > limits::VALUE_BYTES || depth(value) > baton_abl::limits::NESTING {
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
        if let Some(reason) = self.write_fault(path, &slot.value) {
            self.note("memory_error", json!({"path": path, "reason": reason}));
            return false;
        }
        let agent = self.agent();
        slot.hidden |= agent.is_hidden(path);
        slot.value = self.sealed_for(agent, path, slot.value);
        let Some(mut slot) = self.write_stored(path, slot) else { return true };
        let values = &mut self.state.thread.values;
        let holder = values.keys().filter(|key| below(path, key).is_some()).max_by_key(|key| key.len());
        let key = holder.map_or(root(path), String::as_str).to_owned();
        let rest = below(path, &key).unwrap_or_default();
        if rest.is_empty() && slot.value.is_null() {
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

//! Looking up a thread's variables.

use baton_abl::template::INDEX;
use baton_abl::value::{below, descend, root, weight};
use serde_json::{Value, json};

use super::Scope;
use crate::thread::{Arrival, Slot, Source};

impl Scope<'_> {
    pub fn set_local(&mut self, name: &str, value: Value) {
        self.drop_local(name);
        self.locals.push((name.into(), value));
    }

    pub fn drop_local(&mut self, name: &str) {
        if let Some(index) = self.locals.iter().rposition(|(own, _)| own == name) {
            self.locals.remove(index);
        }
    }

    /// Makes a list's item readable as `this`, and its keys by their bare names.
    pub fn enter_item(&mut self, item: Value, index: usize) {
        self.locals.extend([("this".into(), item), (INDEX.into(), index.into())]);
    }

    pub fn leave_item(&mut self) {
        self.drop_local(INDEX);
        self.drop_local("this");
    }

    /// The value at `path`, in stored form. `None` when it is missing or null.
    pub fn lookup(&self, path: &str) -> Option<Slot> {
        self.find(path).or_else(|| self.part_of_secret(path))
    }

    /// Reads a part of a sensitive variable, such as `card.expiry`. The variable is one token, so the part gets its
    /// own.
    fn part_of_secret(&self, path: &str) -> Option<Slot> {
        path.contains('.').then_some(())?;
        let (name, _) = self.agent().secret_around(path)?;
        let (whole, rest) = (self.find(name)?, below(path, name)?);
        let opened = Slot { value: self.vault.open(&whole.value), declared: None, ..whole };
        let part = opened.narrowed(rest).filter(|_| self.spend(weight(&opened.value)))?;
        Some(Slot { value: self.sealed_for(self.agent(), name, part.value), ..part })
    }

    fn find(&self, path: &str) -> Option<Slot> {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        let part = |value: &Value| descend(value, rest).filter(|part| !part.is_null()).cloned();
        let system = |value: &Value| Some(Slot::new(part(value)?, Source::System));
        if let Some((_, value)) = self.locals.iter().rfind(|(own, _)| own == name) {
            let is_argument = |hidden: &String| rest.is_empty() || hidden == root(rest);
            let hidden = ["params", "tool_args"].contains(&name) && self.hidden_arguments.iter().any(is_argument);
            return system(value).map(|slot| Slot { hidden, ..slot });
        }
        let item = self.locals.iter().rfind(|(own, _)| own == "this");
        if let Some(member) = item.and_then(|(_, item)| item.get(name)) {
            return system(member);
        }
        if let Some(stored) = self.stored_value(path) {
            return stored;
        }
        if let Some(slot) = self.thread.get(path) {
            return Some(slot);
        }
        // A client's metadata is never read for a name that the agent declares, so a client cannot set `verified`.
        let from_client = || self.shared.session.metadata.get(name).filter(|_| !self.agent().known.contains(name));
        let (thread, is_last) = (&self.thread, name.starts_with("last_") && name.ends_with("_result"));
        if is_last || ["result", "error"].contains(&name) {
            return thread.get(&format!("_{path}"));
        }
        if let Some(slot) = self.built_in(name, rest) {
            self.spend(weight(&slot.value));
            let is_metadata = name == "_metadata"
                || (["session", "caller", "system"].contains(&name) && slot.value.get(root(rest)).is_none());
            return slot.narrowed(rest).or_else(|| self.in_metadata(rest).filter(|_| is_metadata));
        }
        // The last result's own keys can be read bare, unless the agent has a variable of that name.
        let is_bare_key = !self.is_in_rule && !self.agent().known.contains(name) && baton_abl::may_be_result_key(name);
        let in_result = is_bare_key.then(|| thread.get(&format!("_result.{path}"))).flatten();
        in_result.or_else(|| Some(Slot { arrival: Arrival::Unnamed, ..Slot::new(part(from_client()?)?, Source::User) }))
    }

    /// Copies only the part that is read, since a client may send much.
    fn in_metadata(&self, path: &str) -> Option<Slot> {
        let metadata = &self.shared.session.metadata;
        let inner = || descend(metadata.get(root(path))?, below(path, root(path))?);
        let part = metadata.get(path).or_else(inner).filter(|part| !part.is_null())?;
        Some(Slot { arrival: Arrival::Unnamed, ..Slot::new(part.clone(), Source::System) })
    }

    fn built_in(&self, name: &str, rest: &str) -> Option<Slot> {
        let (session, thread, identity) = (&self.shared.session, &self.thread, self.identity);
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
                    .requests
                    .intent
                    .as_ref()
                    .map(|intent| json!({"category": intent.category, "confidence": intent.confidence}))
            ),
            "caller" | "system" if self.agent().known.contains(name) => return None,
            "session" | "caller" | "system" => {
                let current =
                    json!({"language": self.language(), "locale": self.language(), "timezone": session.timezone});
                json!({
                    "channel": channel(), "channelType": channel(), "isVoice": channel() == "voice", "language": self.language(), "locale": self.language(),
                    "sessionId": identity.conversation, "userId": identity.user, "sessionPrincipalId": identity.user,
                    "tenantId": identity.tenant, "projectId": identity.project, "interaction": {"current": current},
                })
            }
            "_metadata" if rest.is_empty() => session.metadata.clone().into(),
            "_metadata" => Value::Null,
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
            "_validation_retries" => json!(thread.counts.invalid),
            "_clarification_count" => thread.counts.unanswered.values().sum::<u32>().into(),
            "tool_failures" => thread.counts.tool_failures.into(),
            "constraint_failures" | "_abl_constraint_fail_count" => thread.counts.breaches.values().sum::<u32>().into(),
            _ => return None,
        };
        Some(Slot { arrival: Arrival::Unnamed, ..Slot::new(value, Source::System) })
    }

    pub fn language(&self) -> Option<&str> {
        let session = &self.shared.session;
        let stated = session
            .chosen_language
            .as_ref()
            .or(session.language.as_ref())
            .or(session.written_language.as_ref())
            .or(self.agent().language.as_ref());
        let default = self.project.program.settings.languages.first().map(|tag| tag.get_ref());
        stated.or(default).map(String::as_str)
    }
}

//! What a person at the desk may read, and what they can decide. `baton flows` and the runtime both use this.

use super::*;
use crate::settings::{Desk, Settings};
use crate::value::root;

/// Names, contact details and addresses.
const CONTACT_KINDS: [&str; 4] = ["name", "email", "phone", "address"];

impl Settings {
    /// The settings of an outside desk, or else of Baton's own.
    pub fn desk_of(&self, connection: Option<&str>) -> &Desk {
        connection.and_then(|name| self.connections.get(name)).unwrap_or(&self.desk)
    }

    /// Whether the holder of a case reads any protected value. `[desk]` can turn that off for every connection.
    pub fn desk_reads_protected(&self, connection: Option<&str>) -> bool {
        self.desk.read_protected && self.desk_of(connection).read_protected
    }
}

impl Program {
    /// The kinds of protected value that the holder of one of `agent`'s cases reads in plain form.
    ///
    /// A policy keeps its field off every route to the desk, but the customer can type the value again while a person
    /// has the conversation. So the kinds that such a field could hold stay tokens.
    pub fn readable_at_desk(&self, agent: &str, connection: Option<&str>) -> Vec<String> {
        if !self.settings.desk_reads_protected(connection) {
            return Vec::new();
        }
        let mut kinds = CONTACT_KINDS.to_vec();
        for policy in &self.settings.policy.never {
            if matches!(policy.reaches.get_ref().as_str(), "human" | "*") {
                let locked = self.kinds_in(policy.field.get_ref(), agent);
                kinds.retain(|kind| !locked.contains(kind));
            }
        }
        kinds.into_iter().map(String::from).collect()
    }

    /// Which of the contact kinds a policy's `field` could share with a case of `agent`.
    fn kinds_in(&self, field: &str, agent: &str) -> &'static [&'static str] {
        let (owner, name) = field.split_once('.').unwrap_or_default();
        if (owner, name) == (agent, "messages") {
            return &CONTACT_KINDS;
        }
        // A sensitive answer is never read, wherever it is repeated.
        let owner = self.agents.get(owner).filter(|owner| !owner.is_sensitive(name));
        match owner.and_then(|owner| owner.field(name).or(owner.field(root(name)))).map(|field| field.kind) {
            Some(FieldKind::Email) => &["email"],
            Some(FieldKind::Phone) => &["phone"],
            Some(FieldKind::String | FieldKind::FreeText | FieldKind::Object | FieldKind::Array) => &CONTACT_KINDS,
            _ => &[],
        }
    }
}

impl AfterHuman {
    /// The words that its condition tests the decision for.
    pub fn decisions(&self) -> Vec<String> {
        let condition = &self.when.expr;
        if !condition.paths().contains(&"decision") {
            return Vec::new();
        }
        let mut of_other_values = condition.comparisons();
        of_other_values.retain(|(path, _)| *path != "decision");
        let mut words = Vec::new();
        condition.walk(&mut |expr| {
            if let Expr::Literal(serde_json::Value::String(word)) = expr
                && !word.trim().is_empty()
                && of_other_values.iter().all(|(_, other)| *other != word.as_str())
            {
                words.push(word.clone());
            }
        });
        words
    }
}

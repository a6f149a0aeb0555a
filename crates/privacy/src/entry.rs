//! A protected value, as the vault keeps it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const REDACTED: &str = "[REDACTED]";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The kind of value, or the name of the sensitive field.
    pub label: String,
    pub value: Value,
    /// What the user sees in its place. `None` restores the value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    /// Erased when its agent finishes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub transient: bool,
    /// It stood in plain form in an earlier message, until a later answer showed it to be sensitive.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub late: bool,
}

impl Entry {
    pub fn detected(kind: &str, value: Value) -> Entry {
        let shown = match kind {
            "card" => Some(format!("****{}", last_digits(&plain_text(&value), 4))),
            "credential" => Some(REDACTED.into()),
            _ => None,
        };
        Entry { label: kind.into(), value, shown, ..Entry::default() }
    }

    pub fn secret(label: &str, value: Value, shown: String) -> Entry {
        Entry { label: label.into(), value, shown: Some(shown), sensitive: true, ..Entry::default() }
    }

    pub fn text(&self) -> Cow<'_, str> {
        plain_text(&self.value)
    }

    /// The kind that the detector gave it. A sensitive or a transient entry has a field's name in its place.
    pub fn kind(&self) -> Option<&str> {
        (!self.sensitive && !self.transient).then_some(&self.label)
    }

    pub(crate) fn identity(&self) -> blake3::Hash {
        blake3::hash(&serde_json::to_vec(self).unwrap_or_default())
    }
}

pub(crate) fn plain_text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

pub(crate) fn last_digits(text: &str, count: usize) -> String {
    let digits: Vec<char> = text.chars().filter(|c| c.is_numeric()).collect();
    digits[digits.len().saturating_sub(count)..].iter().collect()
}

/// A stored value with the entries that it refers to, so that it can move to another conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Portable {
    pub value: Value,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub entries: BTreeMap<u32, Entry>,
}

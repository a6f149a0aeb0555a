//! An agent's texts by key: its translations, and its `MESSAGES`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use indexmap::IndexMap;

use super::{Agent, Tool};
use crate::template::Template;

/// By key, then by language tag in lower case.
pub type Translations = BTreeMap<String, BTreeMap<String, Template>>;

/// Followed by a tool's name, the key of the sentence that asks for its approval.
pub(crate) const CONFIRMATION_PREFIX: &str = "tool_confirmation_";

/// Baton's built-in messages in English, by the key that replaces each.
pub fn stock_lines() -> &'static IndexMap<String, String> {
    static LINES: LazyLock<IndexMap<String, String>> =
        LazyLock::new(|| serde_json::from_str(include_str!("../../../engine/lines/en.json")).unwrap_or_default());
    &LINES
}

/// `KEY`, if the path is `locale.KEY`.
pub(crate) fn locale_key(path: &str) -> Option<&str> {
    path.strip_prefix("locale.")
}

impl Tool {
    /// The key under which its `confirm_prompt` is translated.
    pub fn confirmation_key(&self) -> String {
        format!("{CONFIRMATION_PREFIX}{}", self.name)
    }
}

impl Agent {
    /// The text for `key` in `language`, or in a wider one (`pt` for `pt-BR`), or else in `MESSAGES`.
    pub fn text(&self, key: &str, language: &str) -> Option<&Template> {
        let translated = self.translations.get(key).and_then(|by_tag| {
            let tag = language.trim().to_lowercase().replace('_', "-");
            let mut tags = std::iter::successors(Some(&*tag), |tag| Some(tag.rsplit_once('-')?.0));
            tags.find_map(|tag| by_tag.get(tag))
        });
        translated.or_else(|| self.messages.get(key))
    }

    /// Every text that `key` has, in any language.
    pub(crate) fn texts(&self, key: &str) -> impl Iterator<Item = &Template> + use<'_> {
        self.translations.get(key).into_iter().flat_map(BTreeMap::values).chain(self.messages.get(key))
    }

    pub(crate) fn has_text(&self, key: &str) -> bool {
        self.texts(key).next().is_some()
    }

    /// `KEY`, if the path is `locale.KEY` and the agent has no variable called `locale`.
    pub fn locale_key<'p>(&self, path: &'p str) -> Option<&'p str> {
        locale_key(path).filter(|_| !self.known.contains("locale"))
    }
}

//! The author's own wording, in the conversation's language.

use baton_abl::expr::EvalError;
use baton_abl::program::{Call, Reply};
use baton_abl::template::Template;

use super::Scope;
use crate::thread::{Slot, Source};
use crate::{Failure, FailureKind};

/// The language of a project that lists none.
const DEFAULT_LANGUAGE: &str = "en";

impl<'a> Scope<'a> {
    /// What the author wrote for `key`: in the locale files of the conversation's language, or else in `MESSAGES`.
    pub fn authored(&self, key: &str) -> Option<&'a Template> {
        self.agent().text(key, self.language().unwrap_or(DEFAULT_LANGUAGE))
    }

    /// False of a reply that is only a key with no text in this language.
    pub fn has_text_for(&self, reply: &Reply) -> bool {
        !reply.text.source.is_empty() || reply.message_key.as_ref().is_none_or(|key| self.authored(key).is_some())
    }

    /// The text that a path of the form `locale.KEY` stands for.
    pub(super) fn entry_at(&self, path: &str) -> Option<&'a Template> {
        self.authored(self.agent().locale_key(path)?)
    }

    /// Renders a locale entry. Hidden values are left out, as in a reply, even when the text goes to a tool.
    pub(super) fn fill_entry(&mut self, entry: &Template) -> Result<Slot, EvalError> {
        // The compiler reports this, but a stored version runs even with errors.
        if entry.paths().iter().any(|(path, _)| self.entry_at(path).is_some()) {
            return Err(EvalError("one entry cannot print another".into()));
        }
        let (text, _) = self.render(entry)?;
        Ok(Slot::new(text.into(), Source::System))
    }

    /// Why the call may not be made, if an argument needs an entry that the conversation's language lacks.
    pub fn missing_entry(&self, call: &Call) -> Option<Failure> {
        // A client's metadata or a tool's result may have a `locale` of its own.
        let is_missing = |path: &&str| {
            self.agent().locale_key(path).is_some() && self.entry_at(path).is_none() && self.lookup(path).is_none()
        };
        let path = call.arguments.iter().flat_map(|(_, value)| value.paths()).find(is_missing)?;
        Some(Failure::unsent(FailureKind::LocaleKeyMissing, format!("`{path}` has no text in this language")))
    }
}

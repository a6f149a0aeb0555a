//! The providers' protocols. Each writes a request from a [`Prompt`], and reads a reply's events into a [`Draft`].
//!
//! Replies are read as plain JSON values. Compatible servers leave out or retype so many fields that a strict
//! reading would refuse most of them.

mod chat;
mod converse;
mod gemini;
mod messages;
mod responses;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::draft::Draft;
use super::error;
use super::prompt::Prompt;
use crate::http::Attempt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Chat,
    Responses,
    Messages,
    Gemini,
    Converse,
}

impl Protocol {
    pub(super) fn name(self) -> &'static str {
        match self {
            Protocol::Chat => "OpenAI Chat Completions",
            Protocol::Responses => "OpenAI Responses",
            Protocol::Messages => "Anthropic Messages",
            Protocol::Gemini => "Gemini",
            Protocol::Converse => "Bedrock Converse",
        }
    }

    pub(super) fn write(self, prompt: &Prompt) -> Value {
        match self {
            Protocol::Chat => chat::write(prompt),
            Protocol::Responses => responses::write(prompt),
            Protocol::Messages => messages::write(prompt),
            Protocol::Gemini => gemini::write(prompt),
            Protocol::Converse => converse::write(prompt),
        }
    }

    /// Takes one event of a stream, or a whole reply.
    pub(super) fn read(self, event: &Value, draft: &mut Draft) -> Result<(), Attempt> {
        if !event["error"].is_null() || event["type"] == "error" || event["object"] == "error" {
            return Err(error::in_reply(event));
        }
        match self {
            Protocol::Chat => chat::read(event, draft),
            Protocol::Responses => responses::read(event, draft),
            Protocol::Messages => messages::read(event, draft),
            Protocol::Gemini => gemini::read(event, draft),
            Protocol::Converse => converse::read(event, draft),
        }
    }
}

/// Leaves out the entries that are null or an empty list, which some providers refuse.
fn object<const N: usize>(entries: [(&str, Value); N]) -> Value {
    let is_set = |value: &Value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty());
    entries.into_iter().filter(|(_, value)| is_set(value)).collect()
}

/// Messages as roles and their parts, for the protocols in which the two roles must alternate.
#[derive(Default)]
struct Alternating(Vec<(&'static str, Vec<Value>)>);

impl Alternating {
    fn add(&mut self, role: &'static str, parts: impl IntoIterator<Item = Value>) {
        let parts = Vec::from_iter(parts);
        match self.0.last_mut() {
            _ if parts.is_empty() => {}
            Some((last, earlier)) if *last == role => earlier.extend(parts),
            _ => self.0.push((role, parts)),
        }
    }

    /// Puts `reasoning` before all else in the assistant's message, where Claude requires it.
    fn lead_with(&mut self, reasoning: impl IntoIterator<Item = Value>) {
        if let Some((_, parts)) = self.0.last_mut() {
            parts.splice(..0, reasoning);
        }
    }

    fn into_value(self, key: &str) -> Value {
        self.0.into_iter().map(|(role, parts)| object([("role", role.into()), (key, parts.into())])).collect()
    }
}

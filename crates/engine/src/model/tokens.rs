//! How one request shows protected values, and which of a model's tokens open.

use std::collections::HashMap;
use std::sync::LazyLock;

use baton_privacy::{Detector, Piece, REDACTED, Text, Token, Vault, any_string, map_strings, pieces};
use regex::Regex;
use serde_json::Value;

pub(super) static WRITTEN_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[\[pii:([^\[\]:\s]*):([0-9]{1,9})\]\]").expect("a valid pattern"));

/// What is left of a token when a model drops a bracket, a colon or a part, or encodes it.
static TOKEN_REMAINS: LazyLock<Regex> = LazyLock::new(|| {
    // `[[ pii:` is how typed text that looks like a token is shown, and a model may repeat that.
    let pattern =
        r"(?i)(?:\[|%5b)pii(?:[:_-]|%3a)|(?:^|[^ ]|[^\[] )pii ?[:_] ?[a-z_]+ ?[:_] ?[0-9]|\[\[[a-z_]+:[0-9]+\]\]";
    Regex::new(pattern).expect("a valid pattern")
});

pub(crate) fn has_mangled_token(text: &str) -> bool {
    WRITTEN_TOKEN.split(text).any(|between| TOKEN_REMAINS.is_match(between))
}

/// Numbers tokens by first appearance, so that a request says nothing about values outside it.
#[derive(Default)]
pub(crate) struct Numbering {
    numbers: HashMap<u32, u32>,
    /// By number, from 1: each token in stored form, if a model may use it.
    tokens: Vec<Option<Text>>,
    /// The sensitive entries that the thread holds as values. Seeing one in a message does not open it.
    held: Vec<u32>,
}

impl Numbering {
    pub fn for_holder<'v>(values: impl Iterator<Item = &'v Value>) -> Numbering {
        let mut held = Vec::new();
        for value in values {
            any_string(value, &mut |text| {
                baton_privacy::rewrite(text, |token, _| held.extend(token.sensitive.then_some(token.id)));
                false
            });
        }
        Numbering { held, ..Numbering::default() }
    }

    pub fn write(&mut self, stored: &str) -> String {
        let mut written = String::with_capacity(stored.len());
        for piece in pieces(stored) {
            match piece {
                // Typed text that looks like a token is broken up, so that repeating it opens nothing.
                Piece::Literal(text) => written += &text.replace("[[pii:", "[[ pii:"),
                Piece::Token(token) => {
                    let id = *self.numbers.entry(token.id).or_insert_with(|| {
                        self.tokens.push((!token.sensitive || self.held.contains(&token.id)).then(|| token.into()));
                        self.tokens.len() as u32
                    });
                    written += &Token { id, label: token.label.trim_start_matches('_'), ..token }.to_string();
                }
            }
        }
        written
    }

    pub fn write_value(&mut self, stored: &Value) -> Value {
        map_strings(stored, &mut |text| self.write(text).into())
    }

    /// A token whose label and number disagree could be either of two values, so it opens neither.
    fn known(&self, written: &regex::Captures) -> Option<&Text> {
        let stored = self.tokens.get(written[2].parse::<usize>().ok()?.checked_sub(1)?)?.as_ref()?;
        let has_label =
            |piece| matches!(piece, Piece::Token(token) if token.label.trim_start_matches('_') == &written[1]);
        pieces(stored.as_stored()).any(has_label).then_some(stored)
    }

    pub(super) fn token(&self, written: &regex::Captures) -> Text {
        self.known(written).cloned().unwrap_or_else(|| Text::literal(REDACTED))
    }

    /// Whether every token in a model's value is whole, and is one that it may use.
    pub fn opens(&self, value: &Value) -> bool {
        let is_unknown = |written: regex::Captures| self.known(&written).is_none();
        !any_string(value, &mut |text| has_mangled_token(text) || WRITTEN_TOKEN.captures_iter(text).any(is_unknown))
    }

    /// A model's text in stored form. Protected values that it wrote out itself become tokens too.
    pub fn read(&self, text: &str, vault: &Vault, detector: &Detector) -> Text {
        let (mut stored, mut copied) = (Text::default(), 0);
        for written in WRITTEN_TOKEN.captures_iter(text) {
            stored.push(&vault.protect_text(&text[copied..written.get_match().start()], detector));
            stored.push(&self.token(&written));
            copied = written.get_match().end();
        }
        stored.push(&vault.protect_text(&text[copied..], detector));
        stored
    }

    pub fn read_value(&self, value: &Value, vault: &Vault, detector: &Detector) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.read_value(item, vault, detector)).collect(),
            Value::Object(entries) => entries
                .iter()
                .map(|(key, value)| (Text::literal(key).into_stored(), self.read_value(value, vault, detector)))
                .collect(),
            Value::String(text) => self.read(text, vault, detector).into(),
            other => vault.protect(other, detector),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_token_that_is_copied_exactly_opens() {
        let (vault, mut numbering) = (Vault::default(), Numbering::default());
        let stored = vault.protect_text("ann@example.com", &Detector::new(true, Vec::new()));
        assert_eq!(numbering.write(stored.as_stored()), "[[pii:email:1]]");
        for whole in ["to [[pii:email:1]].", "no PII: none", "[[ pii:email:7]]", "[[1, 2]]"] {
            assert!(numbering.opens(&json!({"to": [whole]})), "{whole}");
        }
        let mangled = "[pii:email:1] [[pii:email:1] [[pii:email]] pii:email:1 [[PII:EMAIL:1]] [[email:1]] [[pii_email_1]] \
            %5B%5Bpii%3Aemail%3A1%5D%5D [[pii:email:2]] [[pii:phone:1]]";
        for text in mangled.split(' ') {
            assert!(!numbering.opens(&json!({"to": [text]})), "{text}");
        }
    }
}

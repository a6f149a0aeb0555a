//! How one request shows protected values, and which of a model's tokens open.

use std::collections::HashMap;
use std::sync::LazyLock;

use baton_privacy::{Detector, Piece, REDACTED, Text, Token, Vault, map_strings, pieces};
use regex::Regex;
use serde_json::Value;

pub(super) static WRITTEN_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[\[pii:[^\[\]:\s]*:([0-9]{1,9})\]\]").expect("a valid pattern"));

/// A reply that ran into its length limit may end inside a token.
pub(crate) fn without_cut_token(text: &str) -> &str {
    text.rsplit_once("[[pii")
        .filter(|(_, rest)| !rest.contains("]]") && !rest.contains(' '))
        .map_or(text, |(whole, _)| whole)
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
            baton_privacy::any_string(value, &mut |text| {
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

    pub(super) fn token(&self, written: &regex::Captures) -> Text {
        let known =
            written[1].parse::<usize>().ok().and_then(|number| self.tokens.get(number.checked_sub(1)?)?.clone());
        known.unwrap_or_else(|| Text::literal(REDACTED))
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

//! Stored text: literals and vault references in one string.
//!
//! A reference is `label:id` between two marks, with `!` before a sensitive one. Another spelling of an earlier value
//! is `label:id=number`. The mark is a Unicode noncharacter and is doubled wherever it occurs in a literal, so nothing
//! typed can pose as a reference.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

const MARK: &str = "\u{FDD0}";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Text(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub label: &'a str,
    /// Its entry in the vault, which has the value exactly as it was written.
    pub id: u32,
    /// What readers see. All spellings of one value have the id of the first.
    pub number: u32,
    pub sensitive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Literal(&'a str),
    Token(Token<'a>),
}

impl Text {
    pub fn literal(text: &str) -> Text {
        let mut stored = Text::default();
        stored.push_literal(text);
        stored
    }

    /// For a string that is already in stored form, such as one inside a stored value.
    pub fn from_stored(stored: impl Into<String>) -> Text {
        Text(stored.into())
    }

    /// Postgres cannot hold NUL, so it becomes U+FFFD here, whatever its source.
    pub fn push_literal(&mut self, text: &str) {
        if text.contains(MARK) || text.contains('\0') {
            self.0 += &text.replace(MARK, &MARK.repeat(2)).replace('\0', "\u{FFFD}");
        } else {
            self.0 += text;
        }
    }

    pub fn push(&mut self, other: &Text) {
        self.0 += &other.0;
    }

    pub fn as_stored(&self) -> &str {
        &self.0
    }

    pub fn into_stored(self) -> String {
        self.0
    }

    pub fn is_blank(&self) -> bool {
        self.0.trim().is_empty()
    }
}

impl From<Token<'_>> for Text {
    fn from(Token { label, id, number, sensitive }: Token) -> Text {
        let bang = if sensitive { "!" } else { "" };
        Text(match number == id {
            true => format!("{MARK}{bang}{label}:{id}{MARK}"),
            false => format!("{MARK}{bang}{label}:{id}={number}{MARK}"),
        })
    }
}

impl From<Text> for Value {
    fn from(text: Text) -> Value {
        Value::String(text.0)
    }
}

/// How operators and models see a token.
impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[[pii:{}:{}]]", self.label, self.number)
    }
}

pub fn pieces(mut stored: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let Some(marked) = stored.strip_prefix(MARK) else {
            let (literal, rest) = stored.split_at(stored.find(MARK).unwrap_or(stored.len()));
            stored = rest;
            return (!literal.is_empty()).then_some(Piece::Literal(literal));
        };
        let (body, rest) = marked.split_once(MARK).unwrap_or((marked, ""));
        stored = rest;
        let token = body.split_once(':').and_then(|(label, ids)| {
            let (id, number) = ids.split_once('=').unwrap_or((ids, ids));
            Some(Token {
                label: label.trim_start_matches('!'),
                id: id.parse().ok()?,
                number: number.parse().ok()?,
                sensitive: label.starts_with('!'),
            })
        });
        Some(token.map_or(Piece::Literal(MARK), Piece::Token))
    })
}

pub fn tokens(stored: &str) -> impl Iterator<Item = Token<'_>> {
    pieces(stored).filter_map(|piece| if let Piece::Token(token) = piece { Some(token) } else { None })
}

/// Plain text, with each token written by `write`.
pub fn rewrite<'a>(stored: &'a str, mut write: impl FnMut(Token, &mut String)) -> Cow<'a, str> {
    if !stored.contains(MARK) {
        return stored.into();
    }
    let mut out = String::with_capacity(stored.len());
    for piece in pieces(stored) {
        match piece {
            Piece::Literal(text) => out += text,
            Piece::Token(token) => write(token, &mut out),
        }
    }
    out.into()
}

pub fn show_tokens(stored: &str) -> Cow<'_, str> {
    rewrite(stored, |token, out| *out += &token.to_string())
}

/// Tests every string in a value, keys included.
pub fn any_string(value: &Value, test: &mut impl FnMut(&str) -> bool) -> bool {
    match value {
        Value::String(text) => test(text),
        Value::Array(items) => items.iter().any(|item| any_string(item, test)),
        Value::Object(entries) => entries.iter().any(|(key, value)| test(key) || any_string(value, test)),
        _ => false,
    }
}

/// Replaces every string in a value, keys included.
pub fn map_strings(value: &Value, map: &mut impl FnMut(&str) -> Value) -> Value {
    match value {
        Value::String(text) => map(text),
        Value::Array(items) => items.iter().map(|item| map_strings(item, map)).collect(),
        Value::Object(entries) => {
            let entry = |(key, value): (&String, &Value)| match map(key) {
                Value::String(key) => (key, map_strings(value, map)),
                other => (other.to_string(), map_strings(value, map)),
            };
            entries.iter().map(entry).collect()
        }
        other => other.clone(),
    }
}

/// The mark is part of the token, so it follows every copy.
pub fn is_sensitive(stored: &Value) -> bool {
    any_string(stored, &mut |text| tokens(text).any(|token| token.sensitive))
}

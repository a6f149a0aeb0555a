//! A reply with a placeholder for each protected value and each quote, so that the parser never sees them.

use baton_engine::may_be_markup;
use baton_privacy::{Piece, Text, pieces};
use url::Url;

/// A placeholder is a value's index between two of these. It is a noncharacter, which Markdown gives no meaning.
const MARK: char = '\u{FDD1}';

struct Value {
    shown: String,
    is_protected: bool,
}

#[derive(Default)]
pub(super) struct Source {
    text: String,
    values: Vec<Value>,
}

fn literals(text: &Text) -> impl Iterator<Item = &str> {
    pieces(text.as_stored()).filter_map(|piece| if let Piece::Literal(literal) = piece { Some(literal) } else { None })
}

impl Source {
    pub fn new(text: &Text, quotes: &[Text], show: &dyn Fn(&Text) -> String) -> Source {
        let mut hidden = Vec::from_iter(quotes.iter().flat_map(literals).filter(|quote| may_be_markup(quote)));
        // One quote may hold another.
        hidden.sort_by_key(|quote| std::cmp::Reverse(quote.len()));
        let mut source = Source::default();
        for piece in pieces(text.as_stored()) {
            match piece {
                Piece::Token(token) => source.push_value(show(&token.into()), true),
                Piece::Literal(literal) => source.push_literal(literal, &hidden),
            }
        }
        source
    }

    fn push_literal(&mut self, mut rest: &str, hidden: &[&str]) {
        while let Some(next) = rest.chars().next() {
            let quote = hidden.iter().find(|quote| rest.starts_with(**quote));
            match quote {
                Some(quote) => self.push_value(quote.to_string(), false),
                None if next == MARK => self.push_value(next.into(), false),
                None => self.text.push(next),
            }
            rest = &rest[quote.map_or(next.len_utf8(), |quote| quote.len())..];
        }
    }

    fn push_value(&mut self, shown: String, is_protected: bool) {
        self.text += &format!("{MARK}{}{MARK}", self.values.len());
        self.values.push(Value { shown, is_protected });
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Each run of text, with the value that follows it.
    fn parts<'s>(&'s self, text: &'s str) -> impl Iterator<Item = (&'s str, Option<&'s Value>)> {
        let mut runs = text.split(MARK);
        std::iter::from_fn(move || {
            Some((runs.next()?, runs.next().and_then(|index| self.values.get(index.parse::<usize>().ok()?))))
        })
    }

    pub fn restore(&self, text: &str) -> String {
        self.parts(text).flat_map(|(run, value)| [run, value.map_or("", |value| &value.shown)]).collect()
    }

    /// Where a link leads, if it may be followed.
    ///
    /// A value cannot choose the site. Nor may a protected value go to one: a model that has been talked into writing
    /// `https://example.com/?q=TOKEN` would pass on what it was never shown itself.
    pub fn address(&self, destination: &str) -> Option<String> {
        let parts = Vec::from_iter(self.parts(destination));
        let encoded = |value: &Value| {
            String::from_iter(url::form_urlencoded::byte_serialize(value.shown.as_bytes())).replace('+', "%20")
        };
        let address = match parts[..] {
            [(whole, None)] => whole.to_owned(),
            [("mailto:", Some(value)), ("", None)] if !value.shown.contains(['?', '[']) => self.restore(destination),
            [("tel:", Some(value)), ("", None)] if !value.shown.contains('[') => self.restore(destination),
            [(start, _), ..] if names_site(start) => {
                let part = |(run, value): &(&str, Option<&Value>)| match value {
                    Some(value) if value.is_protected => None,
                    value => Some(format!("{run}{}", value.map(encoded).unwrap_or_default())),
                };
                parts.iter().map(part).collect::<Option<String>>()?
            }
            _ => return None,
        };
        let url = Url::parse(&address).ok()?;
        // In `https://shop.example@other.example`, the site is not the one that a reader would think.
        let is_safe = ["http", "https", "mailto", "tel"].contains(&url.scheme()) && url.username().is_empty();
        is_safe.then(|| url.into())
    }
}

/// Whether the start of an address goes on past its host.
fn names_site(start: &str) -> bool {
    start.split_once("://").is_some_and(|(_, rest)| rest.trim_start_matches('/').contains(['/', '?']))
}

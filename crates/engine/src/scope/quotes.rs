//! Notes which parts of a reply are printed values, so that a frontend does not take a customer's `*` for Markdown.

use baton_privacy::{Piece, Text, pieces};

use crate::Message;
use crate::thread::Source;

/// With more printed values than this in a turn, each whole reply is marked as plain text.
const MOST_QUOTES: usize = 32;

/// False only of text that means the same with or without Markdown, wherever in a line it stands.
pub fn may_be_markup(text: &str) -> bool {
    text.bytes().any(|byte| b"*_`~[]<>#|&\\\n".contains(&byte)) || text.contains("://")
}

#[derive(Default)]
pub(crate) struct Quotes {
    printed: Vec<Text>,
    has_too_many: bool,
}

impl Quotes {
    /// Records a printed value that must not be read as Markdown. A tool's or a model's text is left as Markdown, and
    /// so is a URL from the author or their backend.
    pub fn note(&mut self, stored: &str, source: Source) {
        let is_address = || stored.starts_with("http") && !stored.contains([' ', '\n', '[', '*']);
        let is_text = source == Source::User || source == Source::System && !is_address();
        let has_markup = || pieces(stored).any(|piece| matches!(piece, Piece::Literal(text) if may_be_markup(text)));
        if !is_text || !has_markup() || self.printed.iter().any(|quote| quote.as_stored() == stored) {
            return;
        }
        if self.printed.len() < MOST_QUOTES {
            self.printed.push(Text::from_stored(stored));
        } else {
            self.has_too_many = true;
        }
    }

    pub fn within(&self, message: &Message) -> Vec<Text> {
        let texts = || message.formats.iter().map(|(_, text)| text).chain([&message.text]);
        if self.has_too_many {
            return texts().cloned().collect();
        }
        let is_printed = |quote: &&Text| texts().any(|text| text.as_stored().contains(quote.as_stored()));
        self.printed.iter().filter(is_printed).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(text: &str) -> Message {
        Message { text: Text::literal(text), ..Message::default() }
    }

    #[test]
    fn a_value_with_markup_is_quoted_unless_it_may_be_markdown() {
        for (value, source, is_quoted) in [
            ("*now*", Source::User, true),
            ("*now*", Source::System, true),
            ("https://example.com/a_b", Source::User, true),
            ("https://example.com/a_b", Source::System, false),
            ("*now*", Source::Tool, false),
            ("now", Source::User, false),
        ] {
            let mut quotes = Quotes::default();
            quotes.note(value, source);
            let found = quotes.within(&reply(&format!("You said {value}.")));
            assert_eq!(found, Vec::from_iter(is_quoted.then(|| Text::literal(value))), "{value} {source:?}");
            assert_eq!(quotes.within(&reply("Something else")), []);
        }
    }

    #[test]
    fn past_the_limit_a_whole_reply_is_quoted() {
        let mut quotes = Quotes::default();
        (0..=MOST_QUOTES).for_each(|number| quotes.note(&format!("*{number}*"), Source::User));
        assert_eq!(quotes.within(&reply("**Yes**")), [Text::literal("**Yes**")]);
    }
}

//! What was typed into a search, and which turns it finds.

use baton_nlu::is_unspaced;
use baton_privacy::show_tokens;
use baton_store::SearchTerm;

use super::words::{each_stored_word, each_word, messages, words_of_turn};

/// A word of this many letters also finds longer ones, as "refund" finds "refunded". One with a digit never does.
const PREFIX_LETTERS: usize = 4;
const PREVIEW_CHARS: usize = 200;
const CHARS_BEFORE_A_MATCH: usize = 40;

#[derive(Debug, Default)]
pub struct SearchQuery {
    pub(super) terms: Vec<SearchTerm>,
}

impl SearchQuery {
    /// `None` when it has no words.
    pub fn parse(text: &str) -> Option<SearchQuery> {
        let mut terms = Vec::new();
        each_word(text, &mut |word| {
            let is_long = word.chars().count() >= PREFIX_LETTERS && !word.contains(char::is_numeric);
            terms.push(SearchTerm { word: word.into(), is_prefix: is_long || word.starts_with(is_unspaced) });
        });
        (!terms.is_empty()).then_some(SearchQuery { terms })
    }

    /// How many of the terms are among the words that `each` gives.
    fn count_found(&self, each: impl FnOnce(&mut dyn FnMut(&str))) -> usize {
        let mut missing = Vec::from_iter(&self.terms);
        each(&mut |word| missing.retain(|term| !(word == term.word || term.is_prefix && word.starts_with(&term.word))));
        self.terms.len() - missing.len()
    }

    pub(super) fn matches(&self, events: &str) -> bool {
        self.count_found(|add| words_of_turn(events, add)) == self.terms.len()
    }

    /// The turn's first message that has the most terms, from shortly before the first of them.
    pub(super) fn preview(&self, events: &str) -> Option<String> {
        let found_in = |stored: &str| self.count_found(|mut add| each_stored_word(stored, &mut add));
        let best = messages(events).min_by_key(|text| std::cmp::Reverse(found_in(text)))?;
        let words = Vec::from_iter(best.split_whitespace());
        let mut first = words.iter().position(|word| found_in(word) > 0).unwrap_or(0);
        let mut before = 0;
        while first > 0 && before + words[first - 1].len() < CHARS_BEFORE_A_MATCH {
            first -= 1;
            before += words[first].len() + 1;
        }
        let start = if first > 0 { "…" } else { "" };
        Some(format!("{start}{}", shortened(&words[first..].join(" "))))
    }
}

/// The start of a stored text, with no token cut in two.
pub(crate) fn shortened(stored: &str) -> String {
    let shown = show_tokens(stored);
    let Some((end, _)) = shown.char_indices().nth(PREVIEW_CHARS) else { return shown.into_owned() };
    let open_token = shown[..end].rfind("[[").filter(|start| !shown[*start..end].contains("]]"));
    format!("{}…", shown[..open_token.unwrap_or(end)].trim_end_matches([' ', '[']))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn turn(texts: &[&str]) -> String {
        json!(Vec::from_iter(texts.iter().map(|text| json!({"role": "user", "text": text})))).to_string()
    }

    #[test]
    fn a_turn_needs_every_word_and_a_long_word_may_go_on() {
        let events = turn(&["My Kettle was refunded", "Order A-10012, 返金をお願い"]);
        for (query, expected) in [
            ("kettle REFUND", true),
            ("kettle a-10012", true),
            ("kettle toaster", false),
            ("ket", false),
            ("A-1001", false),
            ("返金", true),
            ("金返", false),
        ] {
            assert_eq!(SearchQuery::parse(query).unwrap().matches(&events), expected, "{query}");
        }
        assert!(SearchQuery::parse(" ?! ").is_none());
    }

    #[test]
    fn a_preview_shows_the_match_and_whole_tokens() {
        let long = format!("{}the kettle leaks", "well ".repeat(60));
        let preview = SearchQuery::parse("kettle").unwrap().preview(&turn(&["Hello", &long])).unwrap();
        assert_eq!(preview, format!("…{}the kettle leaks", "well ".repeat(7)));
        assert_eq!(SearchQuery::default().preview(&turn(&["Hello", &long])).unwrap(), "Hello");
        let start = "a".repeat(PREVIEW_CHARS - 5);
        assert_eq!(shortened(&format!("{start} \u{FDD0}email:1\u{FDD0}")), format!("{start}…"));
    }
}

//! The values that a field may take, when there are too many to offer as options.

use std::collections::HashMap;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

use super::*;
use crate::limits::LOOKUP_ENTRY_CHARS;

const DEFAULT_TIMEOUT_MS: u64 = 5_000;
/// Failures in a row, and for how long a service is then left alone.
const BREAKER: (u32, u64) = (3, 30_000);

#[derive(Clone, Debug)]
pub struct LookupTable {
    pub name: String,
    pub span: Span,
    pub source: LookupSource,
}

#[derive(Clone, Debug)]
pub enum LookupSource {
    Entries(Arc<LookupEntries>),
    /// A file that the project lacks, by its path with no ending.
    MissingFile(String),
    Service(Box<Tool>),
}

#[derive(Debug, Default)]
pub struct LookupEntries {
    entries: Vec<String>,
    /// The first entry for each spelling that counts as exact.
    places: HashMap<String, usize>,
    is_case_sensitive: bool,
    /// The likeness from which a near entry is suggested. `None` suggests none.
    fuzzy_threshold: Option<f64>,
    bytes: usize,
}

impl LookupTable {
    pub fn entries(&self) -> Option<&LookupEntries> {
        if let LookupSource::Entries(entries) = &self.source { Some(entries) } else { None }
    }

    pub fn service(&self) -> Option<&Tool> {
        if let LookupSource::Service(tool) = &self.source { Some(tool) } else { None }
    }
}

impl Tool {
    /// The call that asks a table's service about a value. Tests and mocks know it as `NAME_table`.
    pub(crate) fn for_lookup_table(name: &str, span: Span, endpoint: Template, field: &str) -> Tool {
        let placeholder = Template::parse("{{value}}").unwrap_or_default();
        let query = vec![("value".into(), placeholder), ("field".into(), Template::literal(field))];
        let member = |name: &str, kind, optional| Member { name: name.into(), kind, optional };
        Tool {
            name: format!("{name}_table"),
            span,
            parameters: vec![Parameter { name: "value".into(), required: true, ..Parameter::default() }],
            returns: Type::Object(vec![
                member("found", Type::Boolean, false),
                member("matched_value", Type::Any, true),
            ]),
            binding: Binding::Http(HttpBinding {
                endpoint,
                method: "GET",
                query,
                body_kind: BodyKind::None,
                body: None,
            }),
            timeout_ms: Some(DEFAULT_TIMEOUT_MS),
            breaker: Some(BREAKER),
            read_only: true,
            ..Tool::default()
        }
    }
}

/// Phones type a curly apostrophe, and macOS may save "ü" as two characters.
fn tidied(text: &str) -> String {
    let plain = String::from_iter(text.nfc().map(|c| if matches!(c, '’' | '‘' | 'ʼ') { '\'' } else { c }));
    Vec::from_iter(plain.split_whitespace()).join(" ")
}

impl LookupEntries {
    pub(crate) fn new(entries: Vec<String>, is_case_sensitive: bool, fuzzy_threshold: Option<f64>) -> LookupEntries {
        let mut table = LookupEntries { is_case_sensitive, fuzzy_threshold, ..LookupEntries::default() };
        for (place, entry) in entries.iter().enumerate() {
            table.bytes += entry.len();
            let key = table.key(entry);
            table.places.entry(key).or_insert(place);
        }
        LookupEntries { entries, ..table }
    }

    fn key(&self, text: &str) -> String {
        if self.is_case_sensitive { tidied(text) } else { tidied(text).to_lowercase() }
    }

    /// The table's own spelling of the text.
    pub fn exact(&self, text: &str) -> Option<&str> {
        Some(&self.entries[*self.places.get(&self.key(text))?])
    }

    /// The most work that [`LookupEntries::near`] takes.
    pub fn cost_of_near(&self, text: &str) -> usize {
        self.fuzzy_threshold.map_or(0, |_| self.bytes * text.len().min(LOOKUP_ENTRY_CHARS))
    }

    /// What the text may have meant: the entry that is spelt most like it, or else the one that shares its words.
    pub fn near(&self, text: &str) -> Option<&str> {
        let is_short = text.chars().count() <= LOOKUP_ENTRY_CHARS;
        is_short
            .then(|| self.most_alike(text).or_else(|| self.only_one_in(text)).or_else(|| self.only_one_with(text)))?
    }

    /// Of equally near entries, the first.
    fn most_alike(&self, text: &str) -> Option<&str> {
        let (threshold, text) = (self.fuzzy_threshold?, tidied(text).to_lowercase());
        let scored = self
            .entries
            .iter()
            .map(|entry| (strsim::normalized_levenshtein(&text, &tidied(entry).to_lowercase()), entry));
        // 1 - 1/5 is a hair under 0.8 as a float.
        let near = scored.filter(|(score, _)| score + 1e-9 >= threshold);
        Some(near.min_by(|a, b| b.0.total_cmp(&a.0))?.1)
    }

    /// The one entry that has the text among its words, as "London Heathrow" has "heathrow".
    fn only_one_with(&self, text: &str) -> Option<&str> {
        self.fuzzy_threshold?;
        let padded = |text: &str| format!(" {} ", tidied(text).to_lowercase());
        let words = padded(text);
        let mut found = self.entries.iter().filter(|entry| padded(entry).contains(&words));
        found.next().filter(|_| found.next().is_none()).map(String::as_str)
    }

    /// The one entry that is among the text's words.
    pub fn only_one_in(&self, text: &str) -> Option<&str> {
        let words = Vec::from_iter(text.split_whitespace().map(|word| word.trim_matches([',', '.', '!', '?', '"'])));
        // The longest comes first, so that "New York" is not also "York".
        let of_length = |length| Vec::from_iter(words.windows(length).filter_map(|run| self.exact(&run.join(" "))));
        let longest = (1..=words.len().min(8)).rev().map(of_length).find(|found| !found.is_empty())?;
        longest.iter().all(|entry| *entry == longest[0]).then_some(longest[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ports(is_case_sensitive: bool, threshold: Option<f64>) -> LookupEntries {
        let entries = ["Bergen", "Burgen", "York", "New York", "Rotterdam", "Dover", "Hook of Holland"];
        LookupEntries::new(entries.map(String::from).into(), is_case_sensitive, threshold)
    }

    #[test]
    fn an_exact_match_gives_the_tables_spelling() {
        assert_eq!(ports(false, None).exact(" new  YORK"), Some("New York"));
        assert_eq!(ports(true, None).exact("new york"), None);
        assert_eq!(ports(true, None).exact("New York"), Some("New York"));
    }

    #[test]
    fn the_form_of_an_apostrophe_or_an_accent_makes_no_difference() {
        let table = LookupEntries::new(vec!["King's Lynn".into(), "Zu\u{308}rich".into()], false, None);
        assert_eq!(table.exact("king’s lynn"), Some("King's Lynn"));
        assert_eq!(table.exact("Zürich"), Some("Zu\u{308}rich"));
    }

    #[test]
    fn a_near_entry_is_alike_enough_or_alone_among_the_words() {
        for (threshold, text, near) in [
            (Some(0.85), "roterdam", Some("Rotterdam")),
            (None, "roterdam", None),
            (Some(0.85), "Dovar", None),
            (Some(0.8), "Dovar", Some("Dover")),
            (Some(0.8), "Bargen", Some("Bergen")),
            (None, "to new york, please", Some("New York")),
            (None, "Dover or Bergen", None),
            (Some(0.85), "holland", Some("Hook of Holland")),
            (None, "holland", None),
        ] {
            assert_eq!(ports(false, threshold).near(text), near, "{text}");
        }
    }
}

//! Authors' translations: `locales/<tag>/<agent>.json` and `locales/<tag>/_shared.json`.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::diagnostic::Diagnostics;
use crate::program::Named;
use crate::template::Template;
use crate::{Program, Span, limits, typed};

const SHARED: &str = "_shared";

/// Whether the path, in lower case, is that of a locale file.
pub(crate) fn is_locale_path(path: &str) -> bool {
    path.starts_with("locales/") && path.ends_with(".json")
}

/// Reports text that does not have the form of a BCP 47 tag, such as `de` or `pt-BR`.
pub(crate) fn check_tag(tag: &str, span: Span, report: &mut Diagnostics) -> bool {
    let mut subtags = tag.split('-');
    let is_language = |own: &str| (2..=3).contains(&own.len()) && own.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_subtag = |own: &str| (1..=8).contains(&own.len()) && own.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_tag = subtags.next().is_some_and(is_language) && subtags.all(is_subtag);
    if !is_tag {
        report
            .error("INVALID_LANGUAGE_TAG", span, format!("`{tag}` is not a language tag"))
            .help("write one such as `de` or `pt-BR`");
    }
    is_tag
}

pub(crate) struct Entry {
    pub text: Template,
    pub span: Span,
}

/// By language tag in lower case, then by key.
pub(crate) type Entries = BTreeMap<String, BTreeMap<String, Entry>>;

/// All of a project's locale files.
#[derive(Default)]
pub(crate) struct Locales {
    /// By the files' name, in lower case and with no ending.
    by_owner: BTreeMap<String, Entries>,
    /// Each file's name as it is written.
    names: Vec<(String, Span)>,
}

impl Locales {
    pub fn shared(&self) -> Option<&Entries> {
        self.by_owner.get(SHARED)
    }

    pub fn of_agent(&self, name: &str) -> Option<&Entries> {
        self.by_owner.get(&name.to_lowercase())
    }

    /// The keys in an agent's own files, or else in the shared ones.
    pub fn keys_of(&self, agent: Option<&str>) -> impl Iterator<Item = Named> {
        let by_tag = agent.map_or(self.shared(), |agent| self.of_agent(agent));
        let entries = by_tag.into_iter().flat_map(Entries::values).flatten();
        entries.map(|(key, entry)| Named { name: key.clone(), span: entry.span })
    }

    pub fn add_file(&mut self, file: usize, path: &str, text: &str, report: &mut Diagnostics) {
        let start = Span { file, start: 0, end: 0 };
        let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        let [_, tag, name] = Vec::from_iter(stem.split('/'))[..] else {
            return report
                .error("INVALID_LOCALE_FILE", start, "a locale file lies directly in its language's folder")
                .help("name it `locales/TAG/AGENT.json` or `locales/TAG/_shared.json`");
        };
        if !check_tag(tag, start, report) {
            return;
        }
        self.names.push((name.into(), start));
        let entries = self.by_owner.entry(name.to_lowercase()).or_default().entry(tag.to_lowercase()).or_default();
        File { file, text, entries, report }.read_object(text, "", 0);
    }

    pub fn check_names(&self, program: &Program, report: &mut Diagnostics) {
        let agents: HashSet<String> = program.agents.keys().map(|name| name.to_lowercase()).collect();
        for (name, span) in &self.names {
            let owner = name.to_lowercase();
            if owner != SHARED && !agents.contains(&owner) {
                report
                    .warning(
                        "LOCALE_UNKNOWN_AGENT",
                        *span,
                        format!("there is no agent `{name}`, so this file is unused"),
                    )
                    .suggest(name, program.agents.keys().map(String::as_str).chain([SHARED]))
                    .or_help("name the file after an agent, or `_shared.json`");
            }
        }
    }
}

/// An object's members with repeats kept. Each value is still a slice of the file, which tells where it is.
struct Members<'t>(Vec<(String, &'t RawValue)>);

impl<'t> Deserialize<'t> for Members<'t> {
    fn deserialize<D: Deserializer<'t>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'t> Visitor<'t> for Members<'t> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object of keys and their texts")
    }

    fn visit_map<A: MapAccess<'t>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

struct File<'a> {
    file: usize,
    text: &'a str,
    entries: &'a mut BTreeMap<String, Entry>,
    report: &'a mut Diagnostics,
}

impl File<'_> {
    /// `part` is a slice of the file's text.
    fn span_of(&self, part: &str) -> Span {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        Span { file: self.file, start, end: start + part.len() }
    }

    fn read_object(&mut self, json: &str, prefix: &str, depth: usize) {
        let members = match serde_json::from_str::<Members>(json) {
            Ok(members) => members.0,
            Err(error) => return self.report_syntax(json, &error),
        };
        for (name, value) in members {
            let key = format!("{prefix}{name}");
            let span = self.span_of(value.get());
            if key.chars().count() > limits::LOCALE_KEY_CHARS || depth == limits::NESTING {
                let (chars, levels) = (limits::LOCALE_KEY_CHARS, limits::NESTING);
                let message = format!("a key may have at most {chars} characters and {levels} levels");
                self.report.error("LIMIT_EXCEEDED", span, message);
            } else if value.get().starts_with('{') {
                self.read_object(value.get(), &format!("{key}."), depth + 1);
            } else {
                self.read_entry(key, value.get(), span);
            }
        }
    }

    fn read_entry(&mut self, key: String, json: &str, span: Span) {
        let Ok(source) = serde_json::from_str::<Option<String>>(json) else {
            return self
                .report
                .error("INVALID_LOCALE_FILE", span, format!("`{key}` is not text"))
                .help("write one text in double quotes");
        };
        // Translation tools export what is not yet translated as an empty text, or as null.
        let Some(source) = source.filter(|source| !source.trim().is_empty()) else { return };
        match Template::parse(&source) {
            Err(error) => _ = self.report.error("INVALID_TEMPLATE", span, error.message),
            Ok(_) if self.entries.contains_key(&key) => {
                self.report.error("DUPLICATE_KEY", span, format!("`{key}` is translated twice"));
            }
            Ok(text) => _ = self.entries.insert(key, Entry { text, span }),
        }
    }

    fn report_syntax(&mut self, json: &str, error: &serde_json::Error) {
        let line = error.line().saturating_sub(1);
        let line_start: usize = json.split_inclusive('\n').take(line).map(str::len).sum();
        let span = self.span_of(json).part(line_start + error.column().saturating_sub(1), 1);
        let described = error.to_string();
        let reason = described.rsplit_once(" at line ").map_or(&*described, |(reason, _)| reason);
        // A curly quote is at home inside a translation, so it is only offered as a possible cause.
        let diagnostic = self.report.error("INVALID_LOCALE_FILE", span, format!("this JSON cannot be read: {reason}"));
        diagnostic.help = typed::pasted_cause(json, line).map(String::from);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_has_the_form_that_bcp_47_gives_it() {
        let is_tag = |tag| check_tag(tag, Span::default(), &mut Diagnostics::default());
        for tag in ["de", "DE", "fil", "pt-BR", "es-419", "zh-Hant-TW", "de-x-shop"] {
            assert!(is_tag(tag), "{tag}");
        }
        for tag in ["", "d", "German", "pt_BR", "de-", "-de", "de DE", "12", "dé", "en,de"] {
            assert!(!is_tag(tag), "{tag}");
        }
    }
}

//! Building a lookup table, which an agent or `baton.toml` declares, and reading `lookups/NAME.csv` and `.json`.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::diagnostic::Diagnostics;
use crate::limits::{self, LOOKUP_ENTRY_CHARS};
use crate::program::{Auth, LookupEntries, LookupSource, LookupTable, Tool};
use crate::read::SizeBudget;
use crate::template::Template;
use crate::value::{Map, Value, to_text};
use crate::{Program, Span};

const FOLDER: &str = "lookups/";
const PROJECT_THRESHOLD: f64 = 0.8;

/// Whether the path, in lower case, is that of a collection.
pub(crate) fn is_collection_path(path: &str) -> bool {
    path.starts_with(FOLDER) && (path.ends_with(".csv") || path.ends_with(".json"))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SourceKind {
    #[default]
    Inline,
    #[serde(alias = "mongodb")]
    Collection,
    #[serde(alias = "http")]
    Api,
}

/// A table's settings, wherever they were written.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Declaration {
    pub name: String,
    pub source: SourceKind,
    pub values: Vec<String>,
    pub map: Map<String, Value>,
    #[serde(alias = "collection")]
    pub table_name: Option<String>,
    pub field: Option<String>,
    pub endpoint: Option<String>,
    pub timeout_ms: Option<u64>,
    pub secret: Option<String>,
    pub header: Option<String>,
    pub case_sensitive: bool,
    pub fuzzy_match: bool,
    pub fuzzy_threshold: Option<f64>,
}

struct File<'a> {
    start: Span,
    text: &'a str,
    is_json: bool,
}

/// The files of `lookups/`, by their name in lower case with no ending.
#[derive(Default)]
pub(crate) struct Collections<'a>(BTreeMap<String, File<'a>>);

impl<'a> Collections<'a> {
    /// `path` is in lower case.
    pub fn add_file(&mut self, start: Span, path: &str, text: &'a str, report: &mut Diagnostics) {
        let (name, ending) = path[FOLDER.len()..].rsplit_once('.').unwrap_or_default();
        if self.0.insert(name.into(), File { start, text, is_json: ending == "json" }).is_some() {
            report.error("INVALID_LOOKUP_TABLE", start, format!("two files are named `{name}`")).help("keep one");
        }
    }
}

impl File<'_> {
    fn column(&self, field: &str) -> Result<Vec<String>, String> {
        if self.is_json { self.json_column(field) } else { self.csv_column(field) }
    }

    fn json_column(&self, field: &str) -> Result<Vec<String>, String> {
        let rows: Vec<Value> =
            serde_json::from_str(self.text).map_err(|error| format!("it is no JSON list: {error}"))?;
        let cell = |(row, number): (&Value, usize)| match if row.is_object() { row.get(field) } else { Some(row) } {
            Some(Value::Array(_) | Value::Object(_)) | None => {
                Err(format!("item {number} has no text under `{field}`"))
            }
            Some(cell) => Ok(to_text(cell).into_owned()),
        };
        rows.iter().zip(1..).map(cell).collect()
    }

    fn csv_column(&self, field: &str) -> Result<Vec<String>, String> {
        // Spreadsheets export with semicolons where a comma is the decimal mark.
        let header = self.text.lines().next().unwrap_or_default();
        let delimiter = [b',', b';', b'\t'].into_iter().find(|mark| header.as_bytes().contains(mark));
        // The reader skips an empty line, but takes one of spaces for a row with too few cells.
        let lines = self.text.lines().map(|line| if line.trim().is_empty() { "" } else { line });
        let text = Vec::from_iter(lines).join("\n");
        let mut reader = csv::ReaderBuilder::new().delimiter(delimiter.unwrap_or(b',')).from_reader(text.as_bytes());
        let names = reader.headers().map_err(|error| error.to_string())?;
        let column = names.iter().position(|name| name.trim().eq_ignore_ascii_case(field));
        let column = column.ok_or_else(|| format!("its first line names no column `{field}`"))?;
        reader.records().map(|row| row.map(|row| row[column].to_owned()).map_err(|error| error.to_string())).collect()
    }
}

/// What is needed to build a table, besides its declaration.
pub(crate) struct Builder<'a> {
    pub collections: &'a Collections<'a>,
    pub size_budget: &'a mut SizeBudget,
    pub report: &'a mut Diagnostics,
    pub default_threshold: f64,
}

impl Builder<'_> {
    pub fn build(&mut self, declared: &Declaration, span: Span) -> LookupTable {
        let source = self.source(declared, span).unwrap_or_else(|(span, problem)| {
            self.report.error(
                "INVALID_LOOKUP_TABLE",
                span,
                format!("the table `{}` cannot be used: {problem}", declared.name),
            );
            LookupSource::Entries(Default::default())
        });
        LookupTable { name: declared.name.clone(), span, source }
    }

    fn source(&mut self, declared: &Declaration, span: Span) -> Result<LookupSource, (Span, String)> {
        if let Some(problem) = declared.problem() {
            return Err((span, problem));
        }
        let field = declared.field.as_deref().unwrap_or("value");
        let (mut entries, place) = match declared.source {
            SourceKind::Inline => (declared.values.iter().chain(declared.map.keys()).cloned().collect(), span),
            SourceKind::Api => return declared.service(field, span).map_err(|problem| (span, problem)),
            SourceKind::Collection => {
                let name = declared.table_name.as_ref().unwrap_or(&declared.name).to_lowercase();
                let Some(file) = self.collections.0.get(&name) else {
                    self.report
                        .warning("LOOKUP_FILE_MISSING", span, format!("there is no `{FOLDER}{name}.csv` or `.json`"))
                        .help("add it, since a deploy needs it");
                    return Ok(LookupSource::MissingFile(format!("{FOLDER}{name}")));
                };
                if !self.size_budget.take(limits::size(file.text) / 4, span, self.report) {
                    return Ok(LookupSource::Entries(Default::default()));
                }
                (file.column(field).map_err(|problem| (file.start, problem))?, file.start)
            }
        };
        entries.iter_mut().for_each(|entry: &mut String| *entry = entry.trim().into());
        entries.retain(|entry| !entry.is_empty());
        if entries.is_empty() {
            return Err((place, "it has no values".into()));
        }
        if entries.iter().any(|entry| entry.chars().count() > LOOKUP_ENTRY_CHARS) {
            return Err((place, format!("a value may have at most {LOOKUP_ENTRY_CHARS} characters")));
        }
        let threshold = declared.fuzzy_match.then_some(declared.fuzzy_threshold.unwrap_or(self.default_threshold));
        Ok(LookupSource::Entries(LookupEntries::new(entries, declared.case_sensitive, threshold).into()))
    }
}

impl Declaration {
    fn problem(&self) -> Option<String> {
        use SourceKind::*;
        let is_name_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        if !self.name.starts_with(|c: char| !c.is_ascii_digit()) || !self.name.chars().all(is_name_letter) {
            return Some("its name may hold `a` to `z`, digits and `_`, and starts with no digit".into());
        }
        if self.fuzzy_threshold.is_some_and(|threshold| !(0.0..=1.0).contains(&threshold)) {
            return Some("`fuzzy_threshold` is a number from 0 to 1".into());
        }
        if self.timeout_ms.is_some_and(|ms| !(1..=limits::TIMEOUT_MS).contains(&ms)) {
            return Some("`timeout_ms` is from 1 ms to 15 minutes".into());
        }
        let needs_source = [
            ("values", !self.values.is_empty() || !self.map.is_empty(), Inline, "inline"),
            ("table_name", self.table_name.is_some(), Collection, "collection"),
            ("endpoint", self.endpoint.is_some(), Api, "api"),
            ("secret", self.secret.is_some(), Api, "api"),
        ];
        let (key, .., source) =
            needs_source.into_iter().find(|(_, is_set, kind, _)| *is_set && *kind != self.source)?;
        Some(format!("`{key}` needs the source `{source}`"))
    }

    fn service(&self, field: &str, span: Span) -> Result<LookupSource, String> {
        let endpoint = Template::parse(self.endpoint.as_deref().ok_or("it has no `endpoint`")?);
        let endpoint = endpoint.map_err(|error| error.message)?;
        let is_url = ["http://", "https://", "{{", "/"].iter().any(|start| endpoint.source.starts_with(start));
        if !is_url || endpoint.paths().iter().any(|(path, _)| !path.starts_with("config.")) {
            return Err("its `endpoint` is a URL or a path, in which only `{{config.NAME}}` may stand".into());
        }
        let mut tool = Tool::for_lookup_table(&self.name, span, endpoint, field);
        tool.timeout_ms = self.timeout_ms.or(tool.timeout_ms);
        tool.auth = Auth::with(self.secret.as_deref(), self.header.as_deref());
        Ok(LookupSource::Service(tool.into()))
    }
}

/// The tables of `baton.toml`, which is the project's file of this number.
pub(crate) fn of_project(
    program: &Program,
    file: usize,
    collections: &Collections,
    size_budget: &mut SizeBudget,
    report: &mut Diagnostics,
) -> IndexMap<String, LookupTable> {
    let mut builder = Builder { collections, size_budget, report, default_threshold: PROJECT_THRESHOLD };
    let mut tables = IndexMap::new();
    for declared in &program.settings.lookup_tables {
        let span = Span { file, start: declared.span().start, end: declared.span().end };
        let table = builder.build(declared.get_ref(), span);
        if let Some(earlier) = tables.insert(table.name.clone(), table) {
            builder.report.error("DUPLICATE_KEY", span, format!("`{}` is declared twice", earlier.name));
        }
    }
    tables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_is_read_as_a_spreadsheet_or_a_script_exports_it() {
        let column = |is_json, text| File { start: Span::default(), text, is_json }.column("port");
        let ports = Ok(vec!["Hull, UK".to_owned(), "7".to_owned()]);
        assert_eq!(column(false, "code,Port\nHUL,\"Hull, UK\"\n\nX,7"), ports);
        assert_eq!(column(false, "port;code\nHull, UK;HUL\n7;X\n"), ports);
        assert_eq!(column(true, r#"[{"port": "Hull, UK"}, {"port": 7}]"#), ports);
        assert_eq!(column(true, r#"["Hull, UK", 7]"#), ports);
        for (is_json, text) in [(false, "code\nHUL"), (false, "code,port\nHUL"), (true, "{}"), (true, "[{}]")] {
            assert!(column(is_json, text).is_err(), "{text}");
        }
    }
}

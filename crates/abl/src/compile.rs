//! A project's files to a [`Program`].

use std::collections::BTreeMap;

use crate::diagnostic::{Diagnostics, locate};
use crate::index::Index;
use crate::knowledge::{self, is_article_path};
use crate::locales::{Locales, check_tag, is_locale_path};
use crate::lookup_tables::{self, Collections, is_collection_path};
use crate::read::{Document, Library, Reading, SizeBudget, Surroundings, documents, read};
use crate::settings::Settings;
use crate::{Located, Program, Severity, Span, check, limits, pattern, syntax, typed};

/// A project's text, by path from its folder with `/` between the parts.
pub type Sources = BTreeMap<String, String>;

pub struct Compilation {
    /// Usable even with errors, so that a stored version always loads.
    pub program: Program,
    pub diagnostics: Vec<Located>,
}

impl Compilation {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }
}

/// Whether a file is part of a project. Hidden files and editors' backups are not.
pub fn is_source_path(path: &str) -> bool {
    let path = path.to_lowercase();
    let hidden = path.split('/').any(|part| part.starts_with(['.', '#', '~']));
    let is_abl = [".abl", ".agent.yaml", ".agent.yml"].iter().any(|ending| path.ends_with(ending));
    let is_data = is_locale_path(&path) || is_article_path(&path) || is_collection_path(&path);
    !hidden && (is_abl || path == "baton.toml" || is_data)
}

pub fn compile(sources: &Sources) -> Compilation {
    compile_within(sources, limits::PROJECT_BYTES)
}

/// With a lower limit on the project's [size](limits::size), which bounds the memory that compiling takes.
pub fn compile_within(sources: &Sources, most_bytes: usize) -> Compilation {
    compile_as(sources, most_bytes.min(limits::PROJECT_BYTES), None)
}

/// Also fills the program's [`Index`], for an editor.
pub fn compile_with_index(sources: &Sources) -> Compilation {
    let mut compilation = compile_as(sources, limits::PROJECT_BYTES, Some(Index::default()));
    let program = &mut compilation.program;
    program.index = program.index.take().map(|index| index.with_names_of(program));
    compilation
}

fn compile_as(sources: &Sources, most_bytes: usize, index: Option<Index>) -> Compilation {
    let (mut compilation, pattern_bytes) = pattern::within_project(|| compile_sources(sources, most_bytes, index));
    compilation.program.footprint += pattern_bytes;
    compilation
}

fn excess(files: &[(&str, &str)]) -> Option<String> {
    use limits::{PATH_BYTES, PROJECT_FILES};
    if files.len() > PROJECT_FILES {
        return Some(format!("a project may have at most {PROJECT_FILES} files"));
    }
    let is_long = files.iter().any(|(path, _)| path.len() > PATH_BYTES);
    is_long.then(|| format!("a file's path may have at most {PATH_BYTES} bytes")).or_else(|| knowledge::excess(files))
}

fn compile_sources(sources: &Sources, most_bytes: usize, index: Option<Index>) -> Compilation {
    let texts: Vec<String> = sources.values().map(|text| typed::lines(text)).collect();
    let files: Vec<(&str, &str)> = sources.keys().map(String::as_str).zip(texts.iter().map(String::as_str)).collect();
    let (mut program, mut report) = (Program { index, ..Program::default() }, Diagnostics::default());
    let whole_project = Span { file: files.len(), start: 0, end: 0 };
    let mut size_budget = SizeBudget::new(most_bytes);
    let code = files.iter().filter(|(path, _)| !is_article_path(path));
    if let Some(message) = excess(&files) {
        report.over_limit(whole_project, message);
    } else if size_budget.take(code.map(|(_, text)| limits::size(text)).sum(), whole_project, &mut report) {
        build(&files, &mut program, &mut size_budget, &mut report);
    }
    program.footprint = limits::MEMORY_PER_BYTE * size_budget.used();
    program.is_cut_short = report.is_over_limit;
    Compilation { diagnostics: locate(report, &files, &program.lines), program }
}

fn build(files: &[(&str, &str)], program: &mut Program, size_budget: &mut SizeBudget, report: &mut Diagnostics) {
    let whole_project = Span { file: files.len(), start: 0, end: 0 };
    program.lines = crate::Lines::of(files);

    let (mut libraries, mut agents, mut settings_file) = (Vec::new(), Vec::new(), whole_project.file);
    let mut locales = Locales::default();
    let mut collections = Collections::default();
    let mut are_settings_readable = true;
    for (file, &(path, text)) in files.iter().enumerate() {
        let (start, name) = (Span { file, start: 0, end: 0 }, path.to_lowercase());
        if text.len() > limits::FILE_BYTES {
            report.error("LIMIT_EXCEEDED", start, format!("a file may have at most {} MiB", limits::FILE_BYTES >> 20));
        } else if let Some(at) = text.find('\0') {
            report
                .error("SYNTAX", Span { file, start: at, end: at }, "this file holds a NUL character")
                .help("save it as UTF-8");
        } else if name == "baton.toml" {
            settings_file = file;
            are_settings_readable = read_settings(file, text, program, report);
        } else if is_article_path(&name) {
            knowledge::add_article(path, text, program);
        } else if is_locale_path(&name) {
            locales.add_file(file, path, text, report);
        } else if is_collection_path(&name) {
            collections.add_file(start, &name, text, report);
        } else if name.ends_with(".tools.abl") {
            libraries.push((path, syntax::parse(file, text, report)));
        } else if name.ends_with(".abl") {
            let lines = syntax::parse(file, text, report);
            agents.extend(documents(lines, report).into_iter().map(|document| (path, document)));
        } else {
            report.error(
                "UNSUPPORTED",
                start,
                "Baton reads `*.agent.abl`, `*.tools.abl`, `baton.toml` and `locales/`, not the YAML form of agents",
            );
        }
    }

    if agents.len() > limits::AGENTS {
        report.over_limit(whole_project, format!("a project may have at most {} agents", limits::AGENTS));
        return;
    }
    // Whatever the settings declare would be reported as missing.
    let report = if are_settings_readable { report } else { &mut report.part() };
    let libraries = libraries.iter().map(|(path, lines)| (*path, Library::of(lines))).collect();
    program.lookup_tables = lookup_tables::of_project(program, settings_file, &collections, size_budget, report);
    read_agents(&agents, &libraries, &locales, &collections, program, size_budget, report);
    if report.is_over_limit {
        return;
    }
    if !program.agents.is_empty() {
        locales.check_names(program, report);
        check::messages::project(program, &locales, report);
        knowledge::bind_searches(program, report);
        program.writers = crate::program::Writers::of(program.agents.values());
        program.entry = check::project(program, settings_file, report);
        program.openings = crate::flows::policy::check(program, settings_file, report);
    } else if report.is_empty() {
        report
            .error("NO_AGENTS", whole_project, "this project has no agents")
            .help("put them in `agents/NAME.agent.abl`");
    }
}

/// An agent is read again if its meaning depends on which names are variables, which the first reading of all finds.
fn read_agents(
    documents: &[(&str, Document)],
    libraries: &BTreeMap<&str, Library>,
    locales: &Locales,
    collections: &Collections,
    program: &mut Program,
    size_budget: &mut SizeBudget,
    report: &mut Diagnostics,
) {
    // Its declaration aside, an agent takes as much memory as this much text.
    const AGENT_BYTES: usize = 120;
    let mut again = size_budget.clone();
    let wants_index = program.index.is_some();
    let read = |(path, document): &(&str, Document), known, size_budget: &mut SizeBudget, mut report: Diagnostics| {
        size_budget.take(AGENT_BYTES, Span::default(), &mut report);
        read(document, Surroundings { path, libraries, locales, collections, known, size_budget, wants_index }, report)
    };
    let readings: Vec<_> = documents.iter().map(|document| read(document, None, size_budget, report.part())).collect();
    let agents = Vec::from_iter(readings.iter().map(|reading| &reading.agent));
    if readings.iter().any(|reading| reading.diagnostics.is_over_limit) || !check::can_compare_routes(&agents, report) {
        return readings.into_iter().for_each(|reading| report.append(reading.diagnostics));
    }
    let known = check::names::known_variables(&agents);
    for ((reading, document), known) in readings.into_iter().zip(documents).zip(&known) {
        let Reading { mut agent, diagnostics, index, .. } =
            if reading.guessed { read(document, Some(known), &mut again, report.part()) } else { reading };
        agent.known = known.clone();
        report.append(diagnostics);
        program.index.iter_mut().zip(index).for_each(|(whole, part)| whole.append(part));
        if program.agents.contains_key(&agent.name) {
            report.error("DUPLICATE_AGENT", agent.span, format!("another agent is also named `{}`", agent.name));
        } else {
            program.agents.insert(agent.name.clone(), agent);
        }
    }
}

/// False if the file cannot be read at all.
fn read_settings(file: usize, text: &str, program: &mut Program, report: &mut Diagnostics) -> bool {
    let span = |range: std::ops::Range<usize>| Span { file, start: range.start, end: range.end };
    match toml::from_str::<Settings>(text) {
        Ok(settings) => program.settings = settings,
        Err(error) => {
            let range = error.span().unwrap_or_default();
            let pasted = typed::pasted_cause(text, text[..text.floor_char_boundary(range.start)].matches('\n').count());
            let message = pasted.map_or(error.message().into(), |cause| format!("{}; {cause}", error.message()));
            report.error("INVALID_SETTINGS", span(range), message);
            return false;
        }
    }

    for tag in &program.settings.languages {
        check_tag(tag.get_ref(), span(tag.span()), report);
    }
    if let Some((_, excess)) = program.settings.pii.patterns.iter().nth(limits::PII_PATTERNS) {
        let message = format!("a project may have at most {} patterns under [pii]", limits::PII_PATTERNS);
        report.error("LIMIT_EXCEEDED", span(excess.span()), message);
    }
    for (kind, source) in &program.settings.pii.patterns {
        let named = kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let compiled = if named {
            pattern::compile(source.get_ref())
        } else {
            Err("its name may hold letters, digits and `_`".into())
        };
        match compiled {
            Ok(pattern) => program.pii_patterns.push((kind.clone(), pattern)),
            Err(reason) => {
                _ = report.error("INVALID_SETTINGS", span(source.span()), format!("invalid pattern: {reason}"))
            }
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_that_cannot_be_read_are_the_only_error() {
        let agent =
            "AGENT: A\nGOAL: \"Ask\"\nGATHER:\n  town:\n    PROMPT: \"Where?\"\n    SEMANTICS: {lookup: towns}\n";
        let errors = |settings: &str| {
            let sources = [("a.agent.abl".into(), agent.into()), ("baton.toml".into(), settings.into())].into();
            let errors =
                compile(&sources).diagnostics.into_iter().filter(|found| found.severity == crate::Severity::Error);
            Vec::from_iter(errors.map(|found| found.code.to_string()))
        };
        assert_eq!(errors(""), ["UNKNOWN_LOOKUP_TABLE"]);
        assert_eq!(errors("lookup_tables = = 3"), ["INVALID_SETTINGS"]);
    }
}

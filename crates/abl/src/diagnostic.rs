//! What the compiler has to say, and how it is shown.

use std::collections::HashMap;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

/// A range of bytes in one of a project's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: usize,
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub(crate) fn part(self, offset: usize, length: usize) -> Span {
        let start = (self.start + offset).min(self.end);
        Span { file: self.file, start, end: (start + length).min(self.end) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Notice,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub code: &'static str,
    pub severity: Severity,
    pub message: String,
    pub span: Span,
    pub help: Option<String>,
}

impl Diagnostic {
    pub(crate) fn help(&mut self, help: impl Into<String>) {
        self.help = Some(help.into());
    }

    /// Offers the closest candidate, if any is close. A long list is only sampled, to stay linear.
    pub(crate) fn suggest<'a>(&mut self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> &mut Self {
        let typed: String = typed.to_lowercase().chars().take(64).collect();
        let distance = |name: &'a str| (strsim::damerau_levenshtein(&typed, &name.to_lowercase()), name);
        let closest = candidates.into_iter().take(300).filter(|name| name.len() <= 64).map(distance).min();
        if let Some((_, name)) = closest.filter(|(distance, _)| *distance <= (typed.len() / 3).max(1)) {
            self.help(format!("did you mean `{name}`?"));
        }
        self
    }

    pub(crate) fn or_help(&mut self, help: impl Into<String>) {
        self.help.get_or_insert_with(|| help.into());
    }
}

#[derive(Default)]
pub(crate) struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    pub fn report(&mut self, severity: Severity, code: &'static str, span: Span, message: String) -> &mut Diagnostic {
        self.0.push_mut(Diagnostic { code, severity, message, span, help: None })
    }

    pub fn error(&mut self, code: &'static str, span: Span, message: impl Into<String>) -> &mut Diagnostic {
        self.report(Severity::Error, code, span, message.into())
    }

    pub fn warning(&mut self, code: &'static str, span: Span, message: impl Into<String>) -> &mut Diagnostic {
        self.report(Severity::Warning, code, span, message.into())
    }

    pub fn notice(&mut self, code: &'static str, span: Span, message: impl Into<String>) -> &mut Diagnostic {
        self.report(Severity::Notice, code, span, message.into())
    }
}

/// A diagnostic with its place in words, which is what tools and the API receive.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Located {
    pub code: String,
    pub severity: Severity,
    pub message: String,
    pub file: String,
    pub line: usize,
    pub column: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    #[serde(skip)]
    excerpt: Option<(String, std::ops::Range<usize>)>,
}

impl Located {
    /// The diagnostic in rustc's layout, with the line it points at.
    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Notice => Level::NOTE.with_name("notice"),
        };
        let excerpt = self.excerpt.as_ref().map(|(line, range)| {
            let mark = AnnotationKind::Primary.span(range.clone());
            Snippet::source(line).line_start(self.line).path(&self.file).annotation(mark)
        });
        let help = self.help.as_ref().map(|help| Level::HELP.message(help));
        let group = level.primary_title(&self.message).id(&self.code).elements(excerpt).elements(help);
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

pub(crate) fn locate(mut diagnostics: Vec<Diagnostic>, files: &[(&str, &str)]) -> Vec<Located> {
    const LONGEST_EXCERPT: usize = 2_000;
    diagnostics.sort_by_key(|diagnostic| (diagnostic.span, diagnostic.code));
    diagnostics.dedup();
    let mut line_starts: HashMap<usize, Vec<usize>> = HashMap::new();
    let locate_one = |Diagnostic { code, severity, message, span, help }| {
        let (path, text) = files.get(span.file).copied().unwrap_or((".", ""));
        let starts = line_starts
            .entry(span.file)
            .or_insert_with(|| std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect());
        let line = starts.partition_point(|&start| start <= span.start);
        let line_start = starts[line - 1];
        let source = text[line_start..starts.get(line).copied().unwrap_or(text.len())].trim_end_matches(['\r', '\n']);
        let within = |offset: usize| source.floor_char_boundary(offset.saturating_sub(line_start));
        let range = within(span.start)..within(span.end);
        let column = source[..range.start].chars().count() + 1;
        let excerpt = (!text.is_empty() && source.len() <= LONGEST_EXCERPT).then(|| (source.to_owned(), range));
        Located { code: code.into(), severity, message, file: path.into(), line, column, help, excerpt }
    };
    diagnostics.into_iter().map(locate_one).collect()
}

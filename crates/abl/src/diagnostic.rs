//! What the compiler has to say, and how it is shown.

use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

use crate::limits;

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

/// Each file's path, and where its lines start.
#[derive(Debug, Default)]
pub struct Lines(Vec<(String, Vec<usize>)>);

impl Lines {
    pub(crate) fn of(files: &[(&str, &str)]) -> Lines {
        let starts = |text: &str| std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Lines(files.iter().map(|(path, text)| (path.to_string(), starts(text))).collect())
    }

    /// The file, which is `.` for the project as a whole, and the line.
    pub fn place(&self, span: Span) -> (&str, usize) {
        self.0
            .get(span.file)
            .map_or((".", 1), |(path, starts)| (path, starts.partition_point(|&start| start <= span.start)))
    }

    fn locate(&self, files: &[(&str, &str)], span: Span, message: String) -> Spot {
        const LONGEST_EXCERPT: usize = 2_000;
        let ((file, line), text) = (self.place(span), files.get(span.file).map_or("", |(_, text)| text));
        let start_of = |line: usize| {
            self.0.get(span.file).and_then(|(_, starts)| starts.get(line - 1).copied()).unwrap_or(text.len())
        };
        let source = text[start_of(line)..start_of(line + 1)].trim_end_matches(['\r', '\n']);
        let within = |offset: usize| source.floor_char_boundary(offset.saturating_sub(start_of(line)));
        let range = within(span.start)..within(span.end);
        let column = source[..range.start].chars().count() + 1;
        let excerpt = (!text.is_empty() && source.len() <= LONGEST_EXCERPT).then(|| (source.to_owned(), range));
        Spot { message, file: file.into(), line, column, span, excerpt }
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
    /// The places that lead to it, in order.
    pub steps: Vec<(Span, String)>,
    may_suggest: bool,
}

/// The closest candidate, if any is close. A long list is only sampled, to stay linear.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(64).collect();
    let distance = |name: &'a str| (strsim::osa_distance(&typed, &name.to_lowercase()), name);
    let (most, length) = ((typed.len() / 3).max(1), typed.chars().count());
    let could_be_close = |name: &&str| name.len() <= 64 && name.chars().count().abs_diff(length) <= most;
    let closest = candidates.into_iter().take(300).filter(could_be_close).map(distance).min();
    closest.filter(|(distance, _)| *distance <= most).map(|(_, name)| name)
}

impl Diagnostic {
    pub(crate) fn help(&mut self, help: impl Into<String>) {
        self.help = Some(help.into());
    }

    pub(crate) fn suggest<'a>(&mut self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> &mut Self {
        if self.may_suggest
            && let Some(name) = closest(typed, candidates)
        {
            self.help(format!("did you mean `{name}`?"));
        }
        self
    }

    pub(crate) fn or_help(&mut self, help: impl Into<String>) {
        self.help.get_or_insert_with(|| help.into());
    }
}

#[derive(Default)]
pub(crate) struct Diagnostics {
    found: Vec<Diagnostic>,
    /// By severity.
    counts: [usize; 3],
    seen: HashSet<(Span, &'static str, String)>,
    /// Holds a diagnostic that is a duplicate or past the limit, so that its caller can still chain `.help()` on it.
    dropped: Option<Diagnostic>,
    /// How many the whole project has had. Suggestions stop after many, since each takes a search.
    reported: Rc<Cell<usize>>,
    pub is_over_limit: bool,
}

impl Diagnostics {
    /// For a part of the same project, which may be appended or dropped.
    pub fn part(&self) -> Diagnostics {
        Diagnostics { reported: self.reported.clone(), ..Diagnostics::default() }
    }

    pub fn append(&mut self, part: Diagnostics) {
        part.found.into_iter().for_each(|diagnostic| _ = self.add(diagnostic));
        self.is_over_limit |= part.is_over_limit;
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn may_suggest(&self) -> bool {
        const WITH_SUGGESTIONS: usize = 1_000;
        self.reported.get() < WITH_SUGGESTIONS
    }

    fn add(&mut self, diagnostic: Diagnostic) -> &mut Diagnostic {
        let count = &mut self.counts[diagnostic.severity as usize];
        // A library's lines are reported for each agent that imports them.
        if *count == limits::DIAGNOSTICS
            || !self.seen.insert((diagnostic.span, diagnostic.code, diagnostic.message.clone()))
        {
            return self.dropped.insert(diagnostic);
        }
        *count += 1;
        self.found.push_mut(diagnostic)
    }

    pub fn report(
        &mut self,
        severity: Severity,
        code: &'static str,
        span: Span,
        mut message: String,
    ) -> &mut Diagnostic {
        const MESSAGE_BYTES: usize = 1_000;
        if message.len() > MESSAGE_BYTES {
            message = format!("{}…", &message[..message.floor_char_boundary(MESSAGE_BYTES)]);
        }
        let may_suggest = self.may_suggest();
        self.reported.set(self.reported.get() + 1);
        self.add(Diagnostic { code, severity, message, span, help: None, steps: Vec::new(), may_suggest })
    }

    /// The project is too large to be checked any further.
    pub fn over_limit(&mut self, span: Span, message: impl Into<String>) -> &mut Diagnostic {
        self.is_over_limit = true;
        self.error("LIMIT_EXCEEDED", span, message)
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

/// A message about one place in the source.
#[derive(Clone, Debug, Serialize)]
pub struct Spot {
    pub message: String,
    pub file: String,
    pub line: usize,
    pub column: usize,
    #[serde(skip)]
    pub span: Span,
    #[serde(skip)]
    excerpt: Option<(String, std::ops::Range<usize>)>,
}

/// A diagnostic with its place in words, which is what tools and the API receive.
#[derive(Clone, Debug, Serialize)]
pub struct Located {
    pub code: String,
    pub severity: Severity,
    #[serde(flatten)]
    pub at: Spot,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Spot>,
}

impl Spot {
    fn snippet(&self) -> Option<Snippet<'_, annotate_snippets::Annotation<'_>>> {
        let (line, range) = self.excerpt.as_ref()?;
        Some(
            Snippet::source(line)
                .line_start(self.line)
                .path(&self.file)
                .annotation(AnnotationKind::Primary.span(range.clone())),
        )
    }
}

impl Located {
    /// The diagnostic in rustc's layout, with the lines that it points at.
    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Notice => Level::NOTE.with_name("notice"),
        };
        let help = self.help.as_ref().map(|help| Level::HELP.message(help));
        let first = level.primary_title(&self.at.message).id(&self.code).elements(self.at.snippet()).elements(help);
        let steps = (1..).zip(&self.steps).map(|(number, step)| {
            Level::NOTE.with_name(format!("step {number}")).secondary_title(&step.message).elements(step.snippet())
        });
        if colour { Renderer::styled() } else { Renderer::plain() }
            .render(&[first].into_iter().chain(steps).collect::<Vec<_>>())
    }
}

pub(crate) fn locate(report: Diagnostics, files: &[(&str, &str)], lines: &Lines) -> Vec<Located> {
    let mut diagnostics = report.found;
    diagnostics.sort_by_key(|diagnostic| (diagnostic.span, diagnostic.code));
    // The line that could not be read may be the one that uses the name.
    let errors = diagnostics.iter().filter(|found| found.severity == Severity::Error);
    let broken: HashSet<usize> = errors.map(|found| found.span.file).collect();
    diagnostics.retain(|found| !(found.code.starts_with("UNUSED_") && broken.contains(&found.span.file)));
    let locate = |Diagnostic { code, severity, message, span, help, steps, .. }| Located {
        code: code.into(),
        severity,
        at: lines.locate(files, span, message),
        help,
        steps: steps.into_iter().map(|(span, message)| lines.locate(files, span, message)).collect(),
    };
    diagnostics.into_iter().map(locate).collect()
}

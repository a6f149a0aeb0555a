//! Builds the tree from indentation. A bad line is reported and skipped, so that it hides no other error.

use std::iter::Peekable;

use super::Line;
use super::scan::{comment_start, open_brackets, split_key, split_top_level, unquote};
use crate::diagnostic::Diagnostics;
use crate::{Span, limits};

/// With this width, a file indented by tabs keeps list properties aligned with their item.
const TAB_WIDTH: usize = 2;

#[derive(Clone, Copy)]
struct Raw<'a> {
    margin: &'a str,
    content: &'a str,
    span: Span,
}

impl Raw<'_> {
    fn indent(&self) -> usize {
        width(self.margin)
    }
}

fn width(margin: &str) -> usize {
    margin.chars().map(|c| if c == '\t' { TAB_WIDTH } else { 1 }).sum()
}

pub fn parse(file: usize, text: &str, diagnostics: &mut Diagnostics) -> Vec<Line> {
    let mut offset = 0;
    let raws = text.split('\n').map(|line| {
        let margin = &line[..line.len() - line.trim_start().len()];
        let (start, content) = (offset + margin.len(), line.trim());
        offset += line.len() + 1;
        Raw { margin, content, span: Span { file, start, end: start + content.len() } }
    });
    let mut raws = raws.peekable();
    let mut tree = Tree { roots: Vec::new(), open: Vec::new() };
    while let Some(raw) = raws.next() {
        if raw.content.is_empty() || raw.content.starts_with('#') {
            continue;
        }
        let line = read_line(raw, &mut raws, diagnostics);
        tree.place(line, raw.margin, diagnostics);
    }
    while tree.close() {}
    tree.roots
}

fn read_line<'a>(raw: Raw<'a>, rest: &mut Peekable<impl Iterator<Item = Raw<'a>>>, report: &mut Diagnostics) -> Line {
    let item = raw.content.strip_prefix('-').filter(|text| text.is_empty() || text.starts_with(char::is_whitespace));
    let text = item.map_or(raw.content, str::trim_start);
    let lead = &raw.content[..raw.content.len() - text.len()];
    let span = raw.span.part(lead.len(), text.len());

    let whole_value = split_key(text).map_or(text, |(_, value)| value);
    let comment = comment_start(whole_value).map(|at| text.len() - whole_value.len() + at);
    if let Some(at) = comment {
        report
            .warning("TRAILING_COMMENT", span.part(at, text.len()), "a comment needs a line to itself")
            .help("move it above this line, or quote the value if the `#` is part of it");
    }
    let mut joined = text[..comment.unwrap_or(text.len())].trim_end().to_owned();
    join_wrapped(&mut joined, raw.indent(), rest);

    let mut line = entry(&joined, span, 0);
    line.indent = raw.indent();
    line.column = raw.indent() + width(lead);
    line.dash = item.is_some();
    if comment.is_some() && !line.value.is_empty() && unquote(&line.value).is_none() {
        line.prose = whole_value.into();
    }
    if ["|", "|-", "|+", ">", ">-", ">+"].contains(&line.value.as_str()) {
        if !["|", "|-"].contains(&line.value.as_str()) {
            report.error("SYNTAX", line.value_span, format!("ABL has no `{}` blocks", line.value)).help("use `|`");
        }
        line.value = block_text(if line.key.is_some() { line.column } else { line.indent }, rest);
        line.prose = line.value.clone();
        line.block = true;
    }
    line
}

/// A tool signature or a bracketed value may go on over the next lines.
fn join_wrapped<'a>(text: &mut String, indent: usize, rest: &mut Peekable<impl Iterator<Item = Raw<'a>>>) {
    let value = split_key(text).map_or(text.as_str(), |(_, value)| value);
    let is_signature =
        text.split_once('(').is_some_and(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'));
    if !is_signature && (!value.starts_with(['[', '{']) || value.starts_with("{{")) {
        return;
    }
    let mut open = open_brackets(value);
    while let Some(next) = rest.next_if(|next| {
        let continues = next.indent() > indent || next.content.starts_with([')', ']', '}']);
        (open > 0 && continues) || (is_signature && (next.content.starts_with("->") || text.ends_with("->")))
    }) {
        if !next.content.starts_with('#') {
            open += open_brackets(next.content);
            text.push(' ');
            text.push_str(next.content);
        }
    }
}

fn block_text<'a>(parent_indent: usize, rest: &mut Peekable<impl Iterator<Item = Raw<'a>>>) -> String {
    let inside = |raw: &Raw| raw.content.is_empty() || raw.indent() > parent_indent;
    let lines: Vec<Raw> = std::iter::from_fn(|| rest.next_if(inside)).collect();
    let common = lines.iter().filter(|raw| !raw.content.is_empty()).map(Raw::indent).min().unwrap_or(0);
    let dedent = |raw: &Raw| match raw.content {
        "" => String::new(),
        content => " ".repeat(raw.indent() - common) + content,
    };
    lines.iter().map(dedent).collect::<Vec<_>>().join("\n").trim_end().to_owned()
}

fn entry(text: &str, span: Span, depth: usize) -> Line {
    let (key, value) = split_key(text).map_or((None, text), |(key, value)| (Some(key.to_owned()), value));
    let value_span = span.part(text.len() - value.len(), value.len());
    let list = value.strip_prefix('[').and_then(|inner| inner.strip_suffix(']'));
    let map = value.strip_prefix('{').filter(|inner| !inner.starts_with('{')).and_then(|inner| inner.strip_suffix('}'));
    let parts = list.or(map).filter(|_| depth < 4).map(|inner| split_top_level(inner, ',')).unwrap_or_default();
    let inline = parts
        .into_iter()
        .map(|(at, part)| Line { dash: list.is_some(), ..entry(part, value_span.part(at + 1, part.len()), depth + 1) })
        .collect();
    Line {
        span,
        text: text.into(),
        key,
        value: value.into(),
        value_span,
        prose: value.into(),
        inline,
        ..Line::default()
    }
}

struct Tree<'a> {
    roots: Vec<Line>,
    /// The lines that may still get children, outermost first, each with its margin.
    open: Vec<(Line, &'a str)>,
}

impl<'a> Tree<'a> {
    fn close(&mut self) -> bool {
        let Some((line, _)) = self.open.pop() else { return false };
        self.open.last_mut().map_or(&mut self.roots, |(parent, _)| &mut parent.children).push(line);
        true
    }

    fn place(&mut self, line: Line, margin: &'a str, report: &mut Diagnostics) {
        let mut sibling_margin = None;
        while let Some((_, closed)) = self.open.last().filter(|(parent, _)| !contains(parent, &line)) {
            sibling_margin = Some(*closed);
            self.close();
        }
        let parent = self.open.last();
        let tabs = |margin: &str| margin.matches('\t').count();
        let sibling = sibling_margin.filter(|sibling| width(sibling) == line.indent);
        let mixed = sibling.is_some_and(|sibling| tabs(sibling) != tabs(margin))
            || parent.is_some_and(|(_, outer)| tabs(outer) > tabs(margin));
        let aligned_with_item = parent.is_some_and(|(parent, _)| parent.dash && parent.column == line.indent);
        if mixed {
            report
                .error("SYNTAX", line.span, "this block mixes tabs and spaces")
                .help("indent it with one or the other");
        } else if sibling_margin.is_some() && sibling.is_none() && !aligned_with_item {
            report
                .error("SYNTAX", line.span, "this line is indented to a column that no open block uses")
                .help("line it up with the entries it belongs with");
        }
        if self.open.len() < limits::NESTING {
            self.open.push((line, margin));
        } else {
            report.error("LIMIT_EXCEEDED", line.span, format!("blocks nest at most {} deep", limits::NESTING));
        }
    }
}

fn contains(parent: &Line, line: &Line) -> bool {
    // As in YAML, a list may sit at the same column as its key.
    let flush_list = line.dash
        && !parent.dash
        && parent.value.is_empty()
        && parent.children.first().is_none_or(|first| first.indent == line.indent);
    line.indent > parent.indent || (line.indent == parent.indent && flush_list)
}

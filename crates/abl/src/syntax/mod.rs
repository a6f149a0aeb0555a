//! Lines to a tree. ABL looks like YAML but is not: keys repeat, and a line may have a value and children.

mod scan;
mod tree;

pub use scan::{slash_comment_start, split_at_word, split_top_level, unquote};
pub use tree::parse;

use crate::Span;
use crate::limits::size;

#[derive(Debug, Default)]
pub struct Line {
    indent: usize,
    /// The column where the text starts, past any dash.
    column: usize,
    dash: bool,
    span: Span,
    /// Everything after the dash, less a trailing comment.
    text: String,
    key: Option<String>,
    value: String,
    value_span: Span,
    /// The value as prose reads it: a `#` in unquoted text is kept.
    prose: String,
    /// The value is the text of a `|` block.
    block: bool,
    children: Vec<Line>,
    /// The entries of a one-line `[..]` or `{..}` value.
    inline: Vec<Line>,
}

impl Line {
    pub fn node(&self) -> Node<'_> {
        Node { line: self, children: &self.children }
    }

    pub fn adopt(&mut self, child: Line) {
        self.children.push(child);
    }
}

/// A line, seen with the children that belong to it in the reader's context.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    line: &'a Line,
    children: &'a [Line],
}

impl<'a> Node<'a> {
    pub fn key(self) -> Option<&'a str> {
        self.line.key.as_deref()
    }

    /// What it adds to a project's size, with all that is under it.
    pub fn size(self) -> usize {
        let own = size(&self.line.text).max(size(&self.line.value)) + size("\n");
        own + self.children.iter().map(|line| line.node().size()).sum::<usize>()
    }

    /// The key, or the whole text of a line that has none.
    pub fn name(self) -> &'a str {
        self.key().unwrap_or(self.text())
    }

    /// Built-in keys match in any letter case, as snake_case or camelCase.
    pub fn is(self, key: &str) -> bool {
        self.key().is_some_and(|own| same_key(own, key))
    }

    pub fn text(self) -> &'a str {
        &self.line.text
    }

    pub fn value(self) -> &'a str {
        &self.line.value
    }

    pub fn prose(self) -> &'a str {
        &self.line.prose
    }

    pub fn is_block(self) -> bool {
        self.line.block
    }

    pub fn is_item(self) -> bool {
        self.line.dash
    }

    pub fn is_indented_under(self, other: Node) -> bool {
        self.line.column > other.line.column
    }

    pub fn is_inline_map(self) -> bool {
        self.value().starts_with('{') && !self.value().starts_with("{{") && !self.is_block()
    }

    pub fn is_inline_list(self) -> bool {
        self.value().starts_with('[') && self.value().ends_with(']') && !self.is_block()
    }

    pub fn span(self) -> Span {
        self.line.span
    }

    pub fn name_span(self) -> Span {
        self.span().part(0, self.name().len())
    }

    pub fn value_span(self) -> Span {
        if self.value().is_empty() { self.span() } else { self.line.value_span }
    }

    pub fn children(self) -> impl DoubleEndedIterator<Item = Node<'a>> + Clone {
        self.children.iter().map(Line::node)
    }

    pub fn has_children(self) -> bool {
        !self.children.is_empty()
    }

    /// The same line with nothing under it, for a reader that has dealt with the children.
    pub fn alone(self) -> Self {
        Node { line: self.line, children: &[] }
    }

    /// What the line contains, whether written beneath it or in brackets.
    pub fn contents(self) -> Vec<Node<'a>> {
        self.line.inline.iter().chain(self.children).map(Line::node).collect()
    }

    /// A list item read as a map: its own line is the first entry, and its properties may sit at either depth.
    pub fn as_map(self) -> Vec<Node<'a>> {
        if self.key().is_none() && self.is_inline_map() {
            return self.contents();
        }
        if self.text().is_empty() {
            return self.children().collect();
        }
        let nested = self.children.iter().take_while(|child| child.indent > self.line.column).count();
        let own = if self.value().is_empty() && self.key().is_some() && !self.is("else") {
            nested
        } else {
            self.children[..nested].iter().take_while(|child| child.key.is_none()).count()
        };
        let head = Node { line: self.line, children: &self.children[..own] };
        std::iter::once(head).chain(self.children[own..].iter().map(Line::node)).collect()
    }
}

pub fn same_key(a: &str, b: &str) -> bool {
    let letters = |key| str::bytes(key).filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase());
    letters(a).eq(letters(b))
}

//! Values that are code: conditions, templates and assignments. Records what each reads and writes.

use super::Reader;
use super::scalars::{bare, is_name};
use crate::Span;
use crate::check::names::is_built_in;
use crate::expr::{self, Expr, SyntaxError};
use crate::program::{Assignment, Computed, Condition, Mapping, Named, Purpose, Read, When};
use crate::syntax::{Node, unquote};
use crate::template::Template;
use crate::value::{Value, root};

/// The text inside quotes that enclose the whole value, which `"a" == "b"` does not have.
fn quoted_whole(source: &str) -> Option<&str> {
    unquote(source).filter(|_| !expr::parse(source).is_ok_and(|parsed| !matches!(parsed.expr, Expr::Literal(_))))
}

impl Reader<'_> {
    pub(super) fn note_read(&mut self, path: &str, purpose: Purpose, span: Span) {
        self.agent.reads.push(Read { path: path.into(), purpose, span });
    }

    pub(super) fn note_write(&mut self, path: &str, span: Span) {
        if self.check_path(path, span) {
            self.agent.writes.push(Named { name: path.into(), span });
        }
    }

    pub(super) fn is_variable(&mut self, path: &str) -> bool {
        self.guessed = true;
        is_built_in(path) || self.surroundings.known.is_none_or(|known| known.contains(root(path)))
    }

    pub(super) fn syntax_error(&mut self, code: &'static str, error: SyntaxError, span: Span) {
        let code = if error.unknown_function { "CEL_CONDITION_UNRESOLVED_CALL" } else { code };
        self.error(code, span.part(error.offset, span.end), error.message);
    }

    pub(super) fn expression(&mut self, source: &str, purpose: Purpose, span: Span) -> Option<Expr> {
        let parsed = expr::parse(source).map_err(|error| self.syntax_error("INVALID_CEL_SYNTAX", error, span)).ok()?;
        if parsed.ambiguous_not {
            self.warning("AMBIGUOUS_NOT", span, "`NOT a == b` means `(NOT a) == b`").help("add parentheses");
        }
        self.check_entries_in(&parsed.expr, purpose != Purpose::Test, span);
        parsed.expr.paths().into_iter().for_each(|path| self.note_read(path, purpose, span));
        Some(parsed.expr)
    }

    /// The value with its continuation lines joined, and `//` comments left out.
    fn joined(&mut self, node: Node) -> String {
        fn continuation<'n>(node: Node<'n>, lines: &mut Vec<&'n str>) {
            for child in node.children() {
                lines.push(child.text());
                continuation(child, lines);
            }
        }
        let mut lines: Vec<&str> = node.value().lines().collect();
        continuation(node, &mut lines);
        if node.has_children() && !node.value().is_empty() {
            self.warning("ROUTE_WHEN_MULTILINE_JOINED", node.span(), "the lines under this condition are joined to it")
                .help("write `|` after the colon and put the whole condition below");
        }
        let uncommented = lines.into_iter().map(|line| line[..crate::syntax::slash_comment_start(line)].trim());
        uncommented.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn condition(&mut self, node: Node) -> Condition {
        let source = self.joined(node);
        self.condition_from(&source, node.value_span())
    }

    pub(super) fn condition_from(&mut self, source: &str, span: Span) -> Condition {
        let expr = match source {
            "always" | "*" => Some(Expr::Literal(true.into())),
            source => self.expression(quoted_whole(source).unwrap_or(source), Purpose::Test, span),
        };
        Condition { expr: expr.unwrap_or(Expr::Literal(false.into())), source: source.into(), span }
    }

    pub(super) fn when(&mut self, node: Node) -> When {
        let (source, span) = (self.joined(node), node.value_span());
        let (expr, phrase) = match quoted_whole(&source) {
            Some(text) if !self.reads_as_expression(text, span) => (None, Some(text.to_owned())),
            _ => split_phrase(self.condition_from(&source, span).expr),
        };
        let tests_intent = expr.iter().flat_map(Expr::paths).any(|path| root(path) == "intent");
        When { expr, phrase, source, span, tests_intent }
    }

    /// Quoted text is an expression only if it parses, has an operator and names only known variables.
    fn reads_as_expression(&mut self, text: &str, span: Span) -> bool {
        let Some(parsed) = expr::parse(text).ok().filter(|parsed| parsed.expr.as_path().is_none()) else {
            return matches!(text, "always" | "*");
        };
        let Some(unknown) = parsed.expr.paths().into_iter().find(|path| !self.is_variable(path)) else { return true };
        self.notice(
            "CONDITION_READ_AS_PHRASE",
            span,
            format!("`{unknown}` is not a variable, so a model judges this text"),
        )
        .help("to make it a hard condition, remove the quotes and declare the variable");
        false
    }

    pub(super) fn template(&mut self, node: Node) -> Template {
        self.template_for(Purpose::Print, node)
    }

    pub(super) fn template_for(&mut self, purpose: Purpose, node: Node) -> Template {
        let source = self.text(node);
        self.template_from(source, purpose, node.value_span())
    }

    pub(super) fn template_from(&mut self, source: &str, purpose: Purpose, span: Span) -> Template {
        let parsed = Template::parse(source).map_err(|error| self.syntax_error("INVALID_TEMPLATE", error, span));
        let template = parsed.unwrap_or_default();
        for (expr, printed) in template.expressions() {
            self.check_entries_in(expr, printed, span);
        }
        for (path, printed) in template.paths() {
            self.note_read(path, if printed || purpose == Purpose::Bind { purpose } else { Purpose::Compute }, span);
        }
        template
    }

    pub(super) fn templates_by_name(&mut self, purpose: Purpose, node: Option<Node>) -> Vec<(String, Template)> {
        let entries = node.map(|node| self.named(node)).unwrap_or_default();
        entries.into_iter().map(|entry| (entry.name().into(), self.template_for(purpose, entry))).collect()
    }

    /// An expression, or a quoted template.
    pub(super) fn computed(&mut self, source: &str, span: Span) -> Computed {
        let template = quoted_whole(source).or(source.starts_with("{{").then_some(source));
        match template {
            Some(text) if text.contains("{{") => Computed::Text(self.template_from(text, Purpose::Compute, span)),
            Some(text) => Computed::Expr(Expr::Literal(text.into())),
            None => {
                let expr = self.expression(source, Purpose::Compute, span).unwrap_or(Expr::Literal(Value::Null));
                Computed::Expr(self.with_placeholders(expr, span))
            }
        }
    }

    /// The texts inside a list or an object may hold placeholders.
    fn with_placeholders(&mut self, expr: Expr, span: Span) -> Expr {
        match expr {
            Expr::List(items) => Expr::List(items.into_iter().map(|item| self.with_placeholders(item, span)).collect()),
            Expr::Object(entries) => Expr::Object(
                entries.into_iter().map(|(key, value)| (key, self.with_placeholders(value, span))).collect(),
            ),
            Expr::Literal(Value::String(text)) if text.contains("{{") => {
                let template = self.template_from(&text, Purpose::Compute, span);
                self.as_part(&template, span)
            }
            other => other,
        }
    }

    fn as_part(&mut self, template: &Template, span: Span) -> Expr {
        template.to_expr().unwrap_or_else(|| {
            self.error("INVALID_TEMPLATE", span, "a text inside a list or an object cannot have a block")
                .help("give the text a `SET` of its own");
            Expr::Literal(Value::Null)
        })
    }

    pub(super) fn computed_value(&mut self, node: Node) -> Computed {
        if node.is_block() {
            return Computed::Text(self.template_for(Purpose::Compute, node));
        }
        if node.has_children() && node.value().is_empty() {
            let mut part = |child: Node| match self.computed_value(child) {
                Computed::Expr(expr) => expr,
                Computed::Text(template) => self.as_part(&template, child.value_span()),
            };
            return Computed::Expr(if node.children().all(Node::is_item) {
                Expr::List(node.children().map(part).collect())
            } else {
                Expr::Object(node.children().map(|child| (child.name().into(), part(child))).collect())
            });
        }
        self.word(node);
        self.computed(node.value(), node.value_span())
    }

    pub(super) fn computed_by_name(&mut self, node: Option<Node>) -> Vec<(String, Computed)> {
        let entries = node.map(|node| self.named(node)).unwrap_or_default();
        entries.into_iter().map(|entry| (entry.name().into(), self.computed_value(entry))).collect()
    }

    /// A lone word is a variable if there is one of that name, and otherwise text.
    pub(super) fn assigned_value(&mut self, source: &str, span: Span) -> Computed {
        let is_keyword = ["true", "false", "null", "undefined"].contains(&source.to_lowercase().as_str());
        if is_name(source) && !is_keyword && !self.is_variable(source) {
            self.warning("UNQUOTED_TEXT", span, format!("`{source}` is not a variable, so it is stored as text"))
                .help(format!("write \"{source}\" in quotes, or declare the variable"));
            return Computed::Expr(Expr::Literal(source.into()));
        }
        self.computed(source, span)
    }

    /// `SET: a = 1`, or a block of `a = 1` or `a: 1` lines. The targets belong to another agent.
    pub(super) fn bindings(&mut self, node: Node) -> Vec<Assignment> {
        let inline = (!node.value().is_empty() && !node.is_inline_map()).then(|| (node.value(), node.value_span()));
        let mut assignments: Vec<_> = inline.and_then(|(text, span)| self.equation(text, span)).into_iter().collect();
        for line in node.contents() {
            assignments.extend(match line.key() {
                Some(target) if line.is_block() || line.has_children() => {
                    Some(Assignment { target: target.into(), value: self.computed_value(line), span: line.name_span() })
                }
                Some(target) => {
                    let value = self.assigned_value(line.value(), line.value_span());
                    Some(Assignment { target: target.into(), value, span: line.name_span() })
                }
                None => {
                    self.word(line);
                    self.equation(line.text(), line.span())
                }
            });
        }
        assignments
    }

    pub(super) fn assignments<'n>(&mut self, nodes: impl IntoIterator<Item = Node<'n>>) -> Vec<Assignment> {
        let assignments: Vec<_> = nodes.into_iter().flat_map(|node| self.bindings(node)).collect();
        assignments.iter().for_each(|assignment| self.note_write(&assignment.target, assignment.span));
        assignments
    }

    fn equation(&mut self, text: &str, span: Span) -> Option<Assignment> {
        let Some((target, value)) = text.split_once('=').filter(|(_, value)| !value.starts_with('=')) else {
            self.error("SYNTAX", span, "expected `name = value`");
            return None;
        };
        let value = value.trim_start();
        let value = self.assigned_value(value, span.part(text.len() - value.len(), value.len()));
        Some(Assignment { target: target.trim().into(), value, span: span.part(0, target.trim_end().len()) })
    }

    /// `theirs: ours` entries that write this agent's variables.
    pub(super) fn mappings(&mut self, node: Option<Node>) -> Vec<Mapping> {
        let entries = node.map(|node| self.named(node)).unwrap_or_default();
        let mapping = |entry: Node| {
            let to = self.word(entry);
            self.note_write(to, entry.value_span());
            Mapping { from: entry.name().into(), to: to.into(), span: entry.name_span() }
        };
        entries.into_iter().map(mapping).collect()
    }

    pub(super) fn quoted_template(&mut self, text: &str, span: Span) -> Option<Template> {
        (!text.is_empty()).then(|| self.template_from(bare(text), Purpose::Print, span))
    }
}

/// In `a == 1 AND "the user sounds lost"`, the quoted term is for a model.
fn split_phrase(expr: Expr) -> (Option<Expr>, Option<String>) {
    let Expr::All(mut terms) = expr else { return (Some(expr), None) };
    let is_phrase = |term: &mut Expr| matches!(term, Expr::Literal(Value::String(_)));
    let phrases: Vec<String> = terms
        .extract_if(.., is_phrase)
        .filter_map(|term| if let Expr::Literal(Value::String(text)) = term { Some(text) } else { None })
        .collect();
    (Some(Expr::All(terms)), (!phrases.is_empty()).then(|| phrases.join(", and ")))
}

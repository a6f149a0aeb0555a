//! Single values: text, flags, numbers, durations, words from a fixed set, and lists of names.

use regex::Regex;

use super::Reader;
use crate::limits::{NAME_CHARS, TIMEOUT_MS};
use crate::program::Named;
use crate::syntax::{Node, same_key, split_top_level, unquote};
use crate::value::Value;
use crate::{Span, pattern};

pub fn bare(text: &str) -> &str {
    unquote(text).unwrap_or(text)
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// The first word, less any colon after it, and the rest.
pub fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    let rest = rest.trim_start();
    (word, rest.strip_prefix(':').unwrap_or(rest).trim_start())
}

impl Reader<'_> {
    fn leaf(&mut self, node: Node) {
        if let Some(child) = node.children().next() {
            self.error(
                "SYNTAX",
                child.span(),
                format!("`{}` takes one value, but this line is indented under it", node.name()),
            )
            .help("indent it less, or write `|` after the colon for text of several lines");
        }
    }

    pub(super) fn text<'n>(&mut self, node: Node<'n>) -> &'n str {
        self.leaf(node);
        let text = node.prose();
        if node.is_block() {
            return text;
        }
        if text.starts_with(['"', '“']) && text.matches(['"', '“', '”']).count() == 1 {
            self.error("SYNTAX", node.value_span(), "this string is never closed")
                .help("end it with a quote on the same line");
        }
        bare(text)
    }

    /// A value that is a keyword or a name rather than prose.
    pub(super) fn word<'n>(&mut self, node: Node<'n>) -> &'n str {
        self.leaf(node);
        bare(node.value())
    }

    pub(super) fn invalid(&mut self, node: Node, expected: &str) {
        self.error("INVALID_VALUE", node.value_span(), format!("`{}` takes {expected}", node.name()));
    }

    pub(super) fn flag(&mut self, node: Node) -> bool {
        let word = self.word(node);
        let (value, spelling) = match word.to_lowercase().as_str() {
            "true" | "yes" => (true, "true"),
            "false" | "no" => (false, "false"),
            _ => {
                self.invalid(node, "`true` or `false`");
                return false;
            }
        };
        if node.value() != spelling {
            self.warning("BOOLEAN_SPELLING", node.value_span(), format!("{} is read as `{spelling}`", node.value()))
                .help(format!("write `{spelling}`, which every ABL runtime reads"));
        }
        value
    }

    pub(super) fn flag_or(&mut self, node: Option<Node>, default: bool) -> bool {
        node.map_or(default, |node| self.flag(node))
    }

    pub(super) fn number(&mut self, node: Node) -> Option<f64> {
        let number = self.word(node).parse().ok().filter(|n: &f64| n.is_finite());
        if number.is_none() {
            self.invalid(node, "a number");
        }
        number
    }

    pub(super) fn fraction(&mut self, node: Node) -> Option<f64> {
        let number = self.number(node)?;
        if !(0.0..=1.0).contains(&number) {
            self.invalid(node, "a number from 0 to 1");
        }
        Some(number)
    }

    pub(super) fn count(&mut self, node: Option<Node>, range: std::ops::RangeInclusive<u32>) -> Option<u32> {
        let count = self.word(node?).parse().ok().filter(|count| range.contains(count));
        if count.is_none() {
            self.invalid(node?, &format!("a whole number from {} to {}", range.start(), range.end()));
        }
        count
    }

    /// In milliseconds. A bare number counts in units of `bare_unit_ms`.
    pub(super) fn duration(&mut self, node: Node, bare_unit_ms: u64) -> Option<u64> {
        let text = self.word(node);
        let (figure, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let units = [("", bare_unit_ms), ("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];
        let scale = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)).map(|(_, scale)| *scale as f64);
        let figure = figure.trim().parse::<f64>().ok().filter(|figure| *figure >= 0.0);
        let duration = figure.zip(scale).map(|(figure, scale)| figure * scale).filter(|ms| *ms < 4e12);
        if duration.is_none() {
            self.error("INVALID_TIMEOUT_SYNTAX", node.value_span(), format!("`{text}` is not a length of time"))
                .help("write a number with ms, s, m, h or d, such as `20s`");
        }
        duration.map(|ms| ms as u64)
    }

    pub(super) fn timeout(&mut self, node: Option<Node>, bare_unit_ms: u64) -> Option<u64> {
        let timeout = self.duration(node?, bare_unit_ms)?;
        if !(1..=TIMEOUT_MS).contains(&timeout) {
            self.invalid(node?, "a time from 1 ms to 15 minutes");
        }
        Some(timeout)
    }

    pub(super) fn choice<T: Clone>(&mut self, node: Option<Node>, choices: &[(&str, T)]) -> Option<T> {
        self.coded_choice("INVALID_VALUE", node?, choices)
    }

    pub(super) fn coded_choice<T: Clone>(
        &mut self,
        code: &'static str,
        node: Node,
        choices: &[(&str, T)],
    ) -> Option<T> {
        let word = self.word(node);
        if let Some(index) = &mut self.index {
            index.choices.push((node.name_span(), choices.iter().map(|(name, _)| name.to_string()).collect()));
        }
        let chosen = choices.iter().find(|(name, _)| same_key(name, word)).map(|(_, value)| value.clone());
        if chosen.is_none() {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            self.error(code, node.value_span(), format!("`{word}` is not a value of `{}`", node.name()))
                .suggest(word, names.iter().copied())
                .or_help(format!("use one of: {}", names.join(", ")));
        }
        chosen
    }

    /// A dash list, `[a, b]`, or bare `a, b`.
    pub(super) fn list(&mut self, node: Node) -> Vec<Named> {
        if node.has_children() || node.is_inline_list() {
            let item = |reader: &mut Self, item: Node| {
                reader.leaf(item);
                Named { name: bare(if item.is_block() { item.value() } else { item.text() }).into(), span: item.span() }
            };
            return self.dashed(node).into_iter().map(|node| item(self, node)).collect();
        }
        if node.value().starts_with('[') {
            self.error("SYNTAX", node.value_span(), "this list is never closed").help("end it with `]`");
            return Vec::new();
        }
        let part =
            |(at, text): (usize, &str)| Named { name: bare(text).into(), span: node.value_span().part(at, text.len()) };
        split_top_level(node.value(), ',').into_iter().map(part).collect()
    }

    pub(super) fn strings(&mut self, node: Option<Node>) -> Vec<String> {
        node.map(|node| self.list(node)).into_iter().flatten().map(|item| item.name).collect()
    }

    /// A list of names or dotted paths.
    pub(super) fn paths(&mut self, node: Option<Node>) -> Vec<Named> {
        let mut paths = node.map(|node| self.list(node)).unwrap_or_default();
        paths.retain(|path| self.check_path(&path.name, path.span));
        paths
    }

    pub(super) fn check_path(&mut self, path: &str, span: Span) -> bool {
        let is_segment = |(index, part): (usize, &str)| is_name(part) || (index > 0 && part.parse::<u32>().is_ok());
        let valid = path.split('.').enumerate().all(is_segment) && path.split('.').count() <= crate::limits::NESTING;
        if path.split('.').count() > crate::limits::NESTING {
            self.error("LIMIT_EXCEEDED", span, format!("a path may have at most {} parts", crate::limits::NESTING));
        } else if !valid {
            self.error("INVALID_NAME", span, format!("`{path}` is not a name or a dotted path"))
                .help("use letters, digits and underscores");
        }
        valid
    }

    pub(super) fn check_name(&mut self, name: &str, span: Span) -> bool {
        if name.chars().count() > NAME_CHARS {
            self.over_limit(span, format!("a name may have at most {NAME_CHARS} characters"));
        }
        let valid = is_name(name) && !name.starts_with('_');
        if !valid {
            self.error("INVALID_NAME", span, format!("`{name}` is not a valid name"))
                .help("start with a letter, then use letters, digits and underscores");
        }
        valid
    }

    /// A fixed value: a number, a boolean, null, a list, a map or text.
    pub(super) fn constant(&mut self, node: Node) -> Value {
        if node.is_inline_list() || node.children().next().is_some_and(Node::is_item) {
            return node.contents().into_iter().map(|item| self.constant(item)).collect();
        }
        if node.is_inline_map() || node.has_children() {
            return node.contents().into_iter().map(|entry| (entry.name(), self.constant(entry))).collect();
        }
        match serde_json::from_str(node.value()) {
            Ok(Value::String(_)) | Err(_) => self.text(node).into(),
            Ok(value) => value,
        }
    }

    pub(super) fn pattern(&mut self, source: &str, span: Span) -> Option<Regex> {
        if source.split(r"\\").skip(1).any(|after| after.starts_with(['d', 'D', 'w', 'W', 's', 'S', 'b'])) {
            self.warning(
                "DOUBLED_BACKSLASH",
                span,
                "ABL strings are not unescaped, so `\\\\` here matches a backslash",
            )
            .help("write one backslash, as in `\\d`");
        }
        let compiled = pattern::compile(source);
        compiled
            .map_err(|reason| _ = self.error("AGENT_COMPILATION_FAILED", span, format!("invalid pattern: {reason}")))
            .ok()
    }
}

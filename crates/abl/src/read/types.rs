//! Declared types, and tool signatures.

use super::Reader;
use super::scalars::{bare, is_name};
use crate::program::{Member, Parameter, Type};
use crate::syntax::{Node, split_top_level};
use crate::{Span, limits};

fn parse(text: &str, depth: usize) -> Option<Type> {
    let text = text.trim();
    let inner = |text| parse(text, depth + 1);
    let listed = |text| split_top_level(str::trim_matches(text, ['[', ']']), ',').into_iter().map(|(_, part)| part);
    if depth > limits::NESTING {
        return None;
    }
    if let [_, _, ..] = split_top_level(text, '|').as_slice() {
        return split_top_level(text, '|')
            .into_iter()
            .map(|(_, part)| inner(part))
            .collect::<Option<_>>()
            .map(Type::Union);
    }
    if let Some(item) = text.strip_suffix("[]") {
        return Some(Type::Array(inner(item)?.into()));
    }
    if let Some(body) = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        let member = |(_, part): (usize, &str)| {
            let (name, kind) = part.split_once(':').unwrap_or((part, "any"));
            let (name, optional) = name.trim().strip_suffix('?').map_or((name.trim(), false), |name| (name, true));
            Some(Member { name: is_name(name).then(|| name.into())?, kind: parse(kind, depth + 1)?, optional })
        };
        return split_top_level(body, ',').into_iter().map(member).collect::<Option<_>>().map(Type::Object);
    }
    if let Some((name, argument)) = text.strip_suffix('>').and_then(|rest| rest.split_once('<')) {
        return match name.to_lowercase().as_str() {
            "array" => Some(Type::Array(inner(argument)?.into())),
            "object" | "nullable" => inner(argument),
            "enum" => Some(Type::Enum(listed(argument).map(|option| bare(option).into()).collect())),
            "union" => listed(argument).map(inner).collect::<Option<_>>().map(Type::Union),
            _ => None,
        };
    }
    Some(match text.to_lowercase().as_str() {
        "string" | "text" | "email" | "phone" => Type::String,
        "number" | "float" | "currency" => Type::Number,
        "integer" => Type::Integer,
        "boolean" => Type::Boolean,
        "date" => Type::Date,
        "datetime" => Type::DateTime,
        "time" => Type::Time,
        "array" => Type::Array(Type::Any.into()),
        "object" => Type::Object(Vec::new()),
        "any" | "json" | "unknown" | "void" => Type::Any,
        "null" => Type::Union(Vec::new()),
        _ if text.starts_with(['"', '\'']) => Type::Enum(vec![bare(text).into()]),
        // Named types cannot be declared, so they stand for any object.
        _ if is_name(text) && text.starts_with(char::is_uppercase) => Type::Object(Vec::new()),
        _ => return None,
    })
}

pub fn is_type_name(text: &str) -> bool {
    let base = text.trim_end_matches("[]");
    let names = ["string", "number", "integer", "boolean", "object", "array", "json", "unknown"];
    names.contains(&base) || (is_name(base) && base.starts_with(char::is_uppercase))
}

impl Reader<'_> {
    pub(super) fn type_from(&mut self, text: &str, span: Span) -> Type {
        parse(text, 0).unwrap_or_else(|| {
            self.error("UNKNOWN_TYPE", span, format!("`{}` is not a type", text.trim()))
                .suggest(
                    text.trim(),
                    ["string", "number", "integer", "boolean", "date", "time", "datetime", "object", "array"],
                )
                .or_help("use string, number, integer, boolean, date, time, datetime, object, `T[]` or `{key: T}`");
            Type::Any
        })
    }

    pub(super) fn declared_type(&mut self, node: Option<Node>) -> Type {
        let Some(node) = node else { return Type::Any };
        if node.has_children() && node.value().is_empty() {
            let mut member = |entry: Node| Member {
                name: entry.name().into(),
                kind: self.declared_type(Some(entry)),
                optional: false,
            };
            return Type::Object(node.children().map(&mut member).collect());
        }
        let text = self.word(node);
        self.type_from(text, node.value_span())
    }

    /// `name(p: type, q: type = default, r?: type) -> result`
    pub(super) fn signature<'n>(&mut self, node: Node<'n>) -> Option<(&'n str, Vec<Parameter>, Type)> {
        let parts = node.text().split_once('(').and_then(|(name, rest)| {
            let (parameters, result) = rest.rsplit_once("->").unwrap_or((rest, "any"));
            Some((
                name.trim(),
                parameters.trim().trim_end_matches(':').strip_suffix(')')?,
                result.trim_end_matches(':'),
            ))
        });
        let Some((name, parameters, result)) = parts else {
            self.error("SYNTAX", node.span(), "expected a tool signature")
                .help("write `name(parameter: type) -> result`");
            return None;
        };
        let parameters =
            split_top_level(parameters, ',').into_iter().map(|(_, text)| self.parameter(text, node.span())).collect();
        Some((name, parameters, self.type_from(result, node.span())))
    }

    fn parameter(&mut self, text: &str, span: Span) -> Parameter {
        let (declaration, default) =
            text.split_once('=').map_or((text, None), |(left, right)| (left, Some(right.trim())));
        let (name, kind) = declaration.split_once(':').unwrap_or((declaration, "any"));
        let (name, optional) = name.trim().strip_suffix('?').map_or((name.trim(), false), |name| (name, true));
        self.check_name(name, span);
        Parameter {
            name: name.into(),
            kind: self.type_from(kind, span),
            required: !optional && default.is_none(),
            default: default.map(|source| self.computed(source, span)),
            ..Parameter::default()
        }
    }
}

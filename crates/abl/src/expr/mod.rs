//! Expressions: one grammar for conditions, assignments and template placeholders.

mod eval;
mod format;
mod functions;
mod lexer;
mod lists;
mod parser;
mod search;
mod similarity;

use chrono::{DateTime, Utc};
pub use format::mask_middle;
pub use functions::Function;
pub use parser::{Parsed, SyntaxError, parse};
use regex::Regex;
pub use search::Search;

use crate::value::Value;

#[derive(Clone, Debug)]
pub enum Expr {
    Literal(Value),
    /// A dotted path; `a[0].b` is held as `a.0.b`.
    Path(String),
    List(Vec<Expr>),
    Object(Vec<(String, Expr)>),
    Member(Box<Expr>, Box<Expr>),
    Not(Box<Expr>),
    IsSet(Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// With the pattern's [`places`](crate::pattern::places).
    Matches(Box<Expr>, Regex, usize),
    All(Vec<Expr>),
    Any(Vec<Expr>),
    /// Condition, value if true, value if false.
    Choice(Box<[Expr; 3]>),
    Call(&'static Function, Vec<Expr>),
    /// A function that takes a pattern, with its other arguments.
    Search(Box<Search>, Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Contains,
    StartsWith,
    EndsWith,
}

/// Messages never hold a value, since they reach traces and logs.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct EvalError(pub String);

/// What an expression may ask of its surroundings.
pub trait Scope {
    /// Null when the path has no value.
    fn get(&mut self, path: &str) -> Value;
    fn now(&mut self) -> DateTime<Utc>;
    fn random(&mut self) -> u64;
    /// The kind and byte range of each protected value in `text`, in order.
    fn find_pii(&mut self, text: &str) -> Vec<(String, std::ops::Range<usize>)>;
    /// Told of work, in bytes copied or the like. An error ends the evaluation.
    fn spend(&mut self, _work: usize) -> Result<(), EvalError> {
        Ok(())
    }
    /// The same for a search with a pattern, by the most that it could take.
    fn spend_on_searching(&mut self, _at_worst: usize) -> Result<(), EvalError> {
        Ok(())
    }
    /// Receives the groups of a successful `matches`.
    fn matched(&mut self, _groups: Value) {}
    /// Called when a comparison such as `<` was false because a side was missing or not comparable.
    fn unordered(&mut self) {}
}

impl Expr {
    fn matches(self, regex: Regex) -> Expr {
        let places = crate::pattern::places(&regex);
        Expr::Matches(self.into(), regex, places)
    }

    /// The parts, joined as one text.
    pub(crate) fn joined(parts: Vec<Expr>) -> Expr {
        let arguments = vec![Expr::List(parts), Expr::Literal("".into())];
        Function::named("JOIN").map_or(Expr::Literal(Value::Null), |join| Expr::Call(join, arguments))
    }

    /// Visits this expression and every one inside it.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        visit(self);
        match self {
            Expr::Literal(_) | Expr::Path(_) => {}
            Expr::Not(inner) | Expr::IsSet(inner) | Expr::Matches(inner, ..) => inner.walk(visit),
            Expr::Member(left, right) | Expr::Binary(_, left, right) => {
                left.walk(visit);
                right.walk(visit);
            }
            Expr::List(items) | Expr::All(items) | Expr::Any(items) | Expr::Call(_, items) | Expr::Search(_, items) => {
                items.iter().for_each(|item| item.walk(visit));
            }
            Expr::Object(entries) => entries.iter().for_each(|(_, value)| value.walk(visit)),
            Expr::Choice(parts) => parts.iter().for_each(|part| part.walk(visit)),
        }
    }

    pub fn paths(&self) -> Vec<&str> {
        let mut paths = Vec::new();
        self.walk(&mut |expr| paths.extend(expr.as_path()));
        paths
    }

    pub fn as_path(&self) -> Option<&str> {
        if let Expr::Path(path) = self { Some(path) } else { None }
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Expr::Literal(Value::Bool(true)))
    }

    /// The paths that the expression expects may be absent: `IS NOT SET`, `== null`, `!= true`, `!= false`.
    pub fn absence_tests(&self) -> Vec<&str> {
        let mut paths = Vec::new();
        self.walk(&mut |expr| match expr {
            Expr::Not(inner) => {
                if let Expr::IsSet(tested) = &**inner {
                    paths.extend(tested.as_path());
                }
            }
            Expr::Binary(operator, left, right) => {
                if let (Operator::Equal, Expr::Literal(Value::Null))
                | (Operator::NotEqual, Expr::Literal(Value::Bool(_))) = (operator, &**right)
                {
                    paths.extend(left.as_path());
                }
            }
            _ => {}
        });
        paths
    }

    /// The strings that `path` is tested against with `==`, `!=` or `IN`.
    pub fn compared_with(&self, path: &str) -> Vec<&str> {
        self.comparisons().into_iter().filter(|(own, _)| *own == path).map(|(_, text)| text).collect()
    }

    /// Each path that is compared with a fixed text, and that text.
    pub fn comparisons(&self) -> Vec<(&str, &str)> {
        let mut found = Vec::new();
        self.walk(&mut |expr| {
            let Expr::Binary(Operator::Equal | Operator::NotEqual | Operator::In, a, b) = expr else { return };
            for (path, other) in [(a, b), (b, a)].into_iter().filter_map(|(side, other)| Some((side.as_path()?, other)))
            {
                other.walk(&mut |part| {
                    if let Expr::Literal(Value::String(text)) = part {
                        found.push((path, text.as_str()));
                    }
                });
            }
        });
        found
    }
}

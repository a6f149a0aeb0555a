//! Recursive descent, one function for each level of precedence, loosest first.

use std::ops::RangeInclusive;

use super::lexer::{Token, tokens};
use super::{Expr, Function, Operator, Search, search};
use crate::value::{Value, number};
use crate::{limits, pattern};

#[derive(Debug, PartialEq)]
pub struct SyntaxError {
    pub offset: usize,
    pub message: String,
    pub unknown_function: bool,
}

impl SyntaxError {
    pub(crate) fn at(offset: usize, message: impl Into<String>) -> Self {
        SyntaxError { offset, message: message.into(), unknown_function: false }
    }
}

pub struct Parsed {
    pub expr: Expr,
    /// Holds `NOT a == b`, which means `(NOT a) == b`.
    pub ambiguous_not: bool,
}

type Parse = Result<Expr, SyntaxError>;

pub fn parse(source: &str) -> Result<Parsed, SyntaxError> {
    let mut parser = Parser { tokens: tokens(source)?, next: 0, depth: 0, chained: 0, ambiguous_not: false };
    let expr = parser.expression()?;
    match parser.peek() {
        Token::End => Ok(Parsed { expr, ambiguous_not: parser.ambiguous_not }),
        Token::Symbol("=") => Err(parser.error("`=` assigns; compare with `==`")),
        Token::Word(word) if ["and", "or", "not", "is"].contains(&word.to_lowercase().as_str()) => {
            Err(parser.error(format!("write `{}` in upper case", word.to_uppercase())))
        }
        _ => Err(parser.error("expected an operator or the end of the expression")),
    }
}

struct Parser<'a> {
    tokens: Vec<(usize, Token<'a>)>,
    next: usize,
    depth: usize,
    chained: usize,
    ambiguous_not: bool,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens.get(self.next).map_or(Token::End, |(_, token)| *token)
    }

    fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError::at(self.tokens.get(self.next).or(self.tokens.last()).map_or(0, |(at, _)| *at), message)
    }

    /// Takes the next tokens if they spell `phrase`.
    fn eat(&mut self, phrase: &str) -> bool {
        let spelled = phrase.split(' ').enumerate().all(|(ahead, part)| {
            matches!(self.tokens.get(self.next + ahead), Some((_, Token::Word(own) | Token::Symbol(own))) if *own == part)
        });
        self.next += if spelled { phrase.split(' ').count() } else { 0 };
        spelled
    }

    fn expect(&mut self, symbol: &str) -> Result<(), SyntaxError> {
        if self.eat(symbol) { Ok(()) } else { Err(self.error(format!("expected `{symbol}`"))) }
    }

    fn nested(&mut self, inner: fn(&mut Self) -> Parse) -> Parse {
        self.depth += 1;
        if self.depth > limits::NESTING + 1 {
            return Err(self.error(format!("an expression nests at most {} deep", limits::NESTING)));
        }
        let parsed = inner(self);
        self.depth -= 1;
        parsed
    }

    /// A chain deepens the tree without deepening the parser, so it has its own bound.
    fn chain(&mut self) -> Result<(), SyntaxError> {
        self.chained += 1;
        if self.chained > limits::ARITHMETIC_OPERATORS {
            return Err(self.error(format!("an expression chains at most {} operations", limits::ARITHMETIC_OPERATORS)));
        }
        Ok(())
    }

    fn expression(&mut self) -> Parse {
        self.nested(|parser| {
            let first = parser.any()?;
            if parser.eat("IMPLIES") {
                return Ok(Expr::Any(vec![Expr::Not(first.into()), parser.expression()?]));
            }
            if !parser.eat("?") {
                return Ok(first);
            }
            let if_true = parser.expression()?;
            parser.expect(":")?;
            Ok(Expr::Choice(Box::new([first, if_true, parser.expression()?])))
        })
    }

    fn any(&mut self) -> Parse {
        self.joined(["OR", "||"], Self::all, Expr::Any)
    }

    fn all(&mut self) -> Parse {
        self.joined(["AND", "&&"], Self::comparison, Expr::All)
    }

    fn joined(&mut self, words: [&str; 2], term: fn(&mut Self) -> Parse, join: fn(Vec<Expr>) -> Expr) -> Parse {
        let mut terms = vec![term(self)?];
        while words.iter().any(|word| self.eat(word)) {
            terms.push(term(self)?);
        }
        Ok(if terms.len() == 1 { terms.swap_remove(0) } else { join(terms) })
    }

    fn operator(&mut self, choices: &[(&str, Operator)]) -> Option<Operator> {
        choices.iter().find(|(spelling, _)| self.eat(spelling)).map(|(_, operator)| *operator)
    }

    fn comparison(&mut self) -> Parse {
        let starts_with_not = matches!(self.peek(), Token::Word("NOT") | Token::Symbol("!"));
        let left = self.sum()?;
        let compared = if self.eat("matches") {
            left.matches(self.pattern()?)
        } else if self.eat("NOT IN") {
            Expr::Not(compare(Operator::In, left, self.sum()?).into())
        } else if let Some(operator) = self.operator(COMPARISONS) {
            compare(operator, left, self.sum()?)
        } else {
            return Ok(left);
        };
        self.ambiguous_not |= starts_with_not;
        if self.operator(COMPARISONS).is_some() {
            return Err(self.error("comparisons do not chain; join them with AND"));
        }
        Ok(compared)
    }

    fn pattern(&mut self) -> Result<regex::Regex, SyntaxError> {
        let (Token::Text(source) | Token::Pattern(source)) = self.peek() else {
            return Err(self.error("`matches` takes a quoted pattern"));
        };
        let regex = pattern::compile(source).map_err(|reason| self.error(reason))?;
        self.next += 1;
        Ok(regex)
    }

    fn sum(&mut self) -> Parse {
        self.arithmetic(&[("+", Operator::Add), ("-", Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Parse {
        self.arithmetic(&[("*", Operator::Multiply), ("/", Operator::Divide), ("%", Operator::Remainder)], Self::unary)
    }

    fn arithmetic(&mut self, operators: &[(&str, Operator)], term: fn(&mut Self) -> Parse) -> Parse {
        let mut left = term(self)?;
        while let Some(operator) = self.operator(operators) {
            self.chain()?;
            left = Expr::Binary(operator, left.into(), term(self)?.into());
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parse {
        if self.eat("NOT") || self.eat("!") {
            return Ok(Expr::Not(self.nested(Self::unary)?.into()));
        }
        if self.eat("-") {
            let zero = Expr::Literal(0.into());
            return Ok(Expr::Binary(Operator::Subtract, zero.into(), self.nested(Self::unary)?.into()));
        }
        let operand = self.postfix()?;
        Ok(if self.eat("IS SET") {
            Expr::IsSet(operand.into())
        } else if self.eat("IS NOT SET") {
            Expr::Not(Expr::IsSet(operand.into()).into())
        } else if self.eat("is_number") {
            Expr::IsSet(call("TO_NUMBER", operand).into())
        } else {
            operand
        })
    }

    fn postfix(&mut self) -> Parse {
        let mut expr = self.primary()?;
        loop {
            let key = if self.eat(".") {
                let Token::Word(name) = self.peek() else { return Err(self.error("expected a name after `.`")) };
                self.next += 1;
                if self.eat("(") {
                    self.chain()?;
                    expr = self.method(expr, name)?;
                    continue;
                }
                if let (Expr::Path(path), "length", Some(first_of)) = (&expr, name, Function::named("COALESCE")) {
                    return Ok(Expr::Call(first_of, vec![Expr::Path(format!("{path}.length")), call("LENGTH", expr)]));
                }
                Expr::Literal(name.into())
            } else if self.eat("[") {
                let index = self.expression()?;
                self.expect("]")?;
                index
            } else {
                return Ok(expr);
            };
            match (&mut expr, &key) {
                (Expr::Path(path), Expr::Literal(key)) => *path += &format!(".{}", crate::value::to_text(key)),
                _ => {
                    self.chain()?;
                    expr = Expr::Member(expr.into(), key.into());
                }
            }
        }
    }

    fn method(&mut self, receiver: Expr, name: &str) -> Parse {
        if receiver.as_path() == Some("abl") {
            return self.function(name, Vec::new());
        }
        let expr = match COMPARISONS.iter().find(|(spelling, _)| *spelling == name) {
            Some((_, operator)) => compare(*operator, receiver, self.expression()?),
            None if name == "matches" => receiver.matches(self.pattern()?),
            None => return self.function(name, vec![receiver]),
        };
        self.expect(")").map(|()| expr)
    }

    /// Reads the arguments after the opening bracket.
    fn function(&mut self, name: &str, mut arguments: Vec<Expr>) -> Parse {
        let offset = self.tokens[self.next - 2].0;
        arguments.extend(self.separated(")", Self::expression)?);
        match (name, arguments.as_slice()) {
            ("has", [_]) => return Ok(Expr::IsSet(arguments.swap_remove(0).into())),
            // In lower case `matches` is the test with a pattern, and not the function `MATCHES`.
            ("matches" | "matches_pattern" | "not_matches_pattern", _) => {
                let regex = take_pattern(name, &mut arguments, 2..=2, offset)?;
                let test = arguments.swap_remove(0).matches(regex);
                return Ok(if name.starts_with("not") { Expr::Not(test.into()) } else { test });
            }
            _ => {}
        }
        if let Some(kind) = search::Kind::named(name) {
            let regex = take_pattern(name, &mut arguments, kind.arity(), offset)?;
            return Ok(Expr::Search(Search::new(kind, regex).into(), arguments));
        }
        let unknown =
            || SyntaxError { offset, message: format!("there is no function `{name}`"), unknown_function: true };
        let function = Function::named(name).ok_or_else(unknown)?;
        check_arity(name, &arguments, &function.arity, offset)?;
        Ok(Expr::Call(function, arguments))
    }

    fn separated<T>(
        &mut self,
        closing: &str,
        item: fn(&mut Self) -> Result<T, SyntaxError>,
    ) -> Result<Vec<T>, SyntaxError> {
        let mut items = Vec::new();
        while !self.eat(closing) {
            items.push(item(self)?);
            if !self.eat(",") {
                self.expect(closing)?;
                break;
            }
        }
        Ok(items)
    }

    fn object_entry(&mut self) -> Result<(String, Expr), SyntaxError> {
        let (Token::Word(key) | Token::Text(key)) = self.peek() else { return Err(self.error("expected a key")) };
        self.next += 1;
        self.expect(":")?;
        Ok((key.into(), self.expression()?))
    }

    fn primary(&mut self) -> Parse {
        let (token, missing) = (self.peek(), self.error("expected a value"));
        self.next += 1;
        Ok(match token {
            Token::Number(n) => Expr::Literal(number(n)),
            Token::Text(text) => Expr::Literal(text.into()),
            Token::Word("true" | "True" | "TRUE") => Expr::Literal(true.into()),
            Token::Word("false" | "False" | "FALSE") => Expr::Literal(false.into()),
            Token::Word("null" | "undefined") => Expr::Literal(Value::Null),
            Token::Word("AND" | "OR" | "IN" | "IS" | "IMPLIES") => return Err(missing),
            Token::Word(name) if self.eat("(") => self.function(name, Vec::new())?,
            Token::Word(name) => Expr::Path(name.into()),
            Token::Symbol("(") => {
                let inner = self.expression()?;
                self.expect(")")?;
                inner
            }
            Token::Symbol("[") => Expr::List(self.separated("]", Self::expression)?),
            Token::Symbol("{") => Expr::Object(self.separated("}", Self::object_entry)?),
            _ => return Err(missing),
        })
    }
}

const COMPARISONS: &[(&str, Operator)] = &[
    ("==", Operator::Equal),
    ("!=", Operator::NotEqual),
    ("<=", Operator::LessOrEqual),
    (">=", Operator::GreaterOrEqual),
    ("<", Operator::Less),
    (">", Operator::Greater),
    ("IN", Operator::In),
    ("in", Operator::In),
    ("contains", Operator::Contains),
    ("CONTAINS", Operator::Contains),
    ("startsWith", Operator::StartsWith),
    ("endsWith", Operator::EndsWith),
];

fn check_arity(
    name: &str,
    arguments: &[Expr],
    arity: &RangeInclusive<usize>,
    offset: usize,
) -> Result<(), SyntaxError> {
    if arity.contains(&arguments.len()) {
        return Ok(());
    }
    let (least, most) = (arity.start(), arity.end());
    let count = if least == most { least.to_string() } else { format!("{least} to {most}") };
    Err(SyntaxError::at(offset, format!("`{name}` takes {count} arguments, not {}", arguments.len())))
}

/// Removes the second argument, and compiles it. A pattern is never a variable, so a user's text cannot become one.
fn take_pattern(
    name: &str,
    arguments: &mut Vec<Expr>,
    arity: RangeInclusive<usize>,
    offset: usize,
) -> Result<regex::Regex, SyntaxError> {
    check_arity(name, arguments, &arity, offset)?;
    let Expr::Literal(Value::String(source)) = arguments.remove(1) else {
        return Err(SyntaxError::at(offset, format!("the second argument of `{name}` is a quoted pattern")));
    };
    pattern::compile(&source).map_err(|reason| SyntaxError::at(offset, reason))
}

fn call(name: &str, argument: Expr) -> Expr {
    Function::named(name).map_or(Expr::Literal(Value::Null), |function| Expr::Call(function, vec![argument]))
}

/// What the user typed is compared with a literal whatever its letter case.
fn compare(operator: Operator, left: Expr, right: Expr) -> Expr {
    fn lower(expr: Expr) -> Expr {
        match expr {
            Expr::Literal(Value::String(text)) => Expr::Literal(text.to_lowercase().into()),
            Expr::List(items) => Expr::List(items.into_iter().map(lower).collect()),
            Expr::Path(path) if path == "input" => call("LOWER", call("TRIM", Expr::Path(path))),
            other => other,
        }
    }
    let is_literal = |expr: &Expr| matches!(expr, Expr::Literal(Value::String(_)) | Expr::List(_));
    let typed_against = |a: &Expr, b: &Expr| a.as_path() == Some("input") && is_literal(b);
    if typed_against(&left, &right) || typed_against(&right, &left) {
        return Expr::Binary(operator, lower(left).into(), lower(right).into());
    }
    Expr::Binary(operator, left.into(), right.into())
}

//! Text with `{{placeholders}}`, `{{#if}}` and `{{#each}}`. Rendering is one pass, so a value is never expanded.

use crate::expr::{self, EvalError, Expr, SyntaxError};
use crate::limits;
use crate::syntax::split_top_level;
use crate::value::Value;

/// The variable behind `@index`.
pub const INDEX: &str = "_index";

#[derive(Clone, Debug, Default)]
pub struct Template {
    pub source: String,
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Print(Expr),
    Block { repeats: bool, subject: Expr, body: Vec<Part>, otherwise: Vec<Part> },
}

/// Supplies a template's values, and decides how text and values are written for their destination.
pub trait Printer {
    fn text(&mut self, text: &str, out: &mut String);
    fn print(&mut self, expr: &Expr, out: &mut String) -> Result<(), EvalError>;
    fn test(&mut self, expr: &Expr) -> Result<bool, EvalError>;
    fn items(&mut self, expr: &Expr) -> Result<Vec<Value>, EvalError>;
    /// Makes `item` readable as `this`, and its place as [`INDEX`], until the matching `leave_item`.
    fn enter_item(&mut self, item: Value, index: usize);
    fn leave_item(&mut self);
}

impl Template {
    pub fn parse(source: &str) -> Result<Template, SyntaxError> {
        let mut parser = Parser { source, at: 0 };
        match parser.parts(0)? {
            (parts, None) => Ok(Template { source: source.into(), parts }),
            (_, Some((at, tag))) => Err(SyntaxError::at(at, format!("`{{{{{tag}}}}}` has no opening block"))),
        }
    }

    pub fn literal(text: &str) -> Template {
        Template { source: text.into(), parts: vec![Part::Text(text.into())] }
    }

    /// The expression, when the template is one placeholder and nothing else.
    pub fn as_expr(&self) -> Option<&Expr> {
        if let [Part::Print(expr)] = self.parts.as_slice() { Some(expr) } else { None }
    }

    /// An expression with the same value. `None` if the template has a block.
    pub(crate) fn to_expr(&self) -> Option<Expr> {
        let part = |part: &Part| match part {
            Part::Text(text) => Some(Expr::Literal(text.as_str().into())),
            Part::Print(expr) => Some(expr.clone()),
            Part::Block { .. } => None,
        };
        self.as_expr().cloned().or_else(|| self.parts.iter().map(part).collect::<Option<_>>().map(Expr::joined))
    }

    /// Each of the template's expressions, and whether its value is printed rather than tested.
    pub(crate) fn expressions(&self) -> Vec<(&Expr, bool)> {
        fn collect<'a>(parts: &'a [Part], found: &mut Vec<(&'a Expr, bool)>) {
            for part in parts {
                match part {
                    Part::Text(_) => {}
                    Part::Print(expr) => found.push((expr, true)),
                    Part::Block { repeats, subject, body, otherwise } => {
                        found.push((subject, *repeats));
                        collect(body, found);
                        collect(otherwise, found);
                    }
                }
            }
        }
        let mut found = Vec::new();
        collect(&self.parts, &mut found);
        found
    }

    /// Each path that the template reads, and whether its value is printed rather than tested.
    pub fn paths(&self) -> Vec<(&str, bool)> {
        let expressions = self.expressions().into_iter();
        expressions.flat_map(|(expr, printed)| expr.paths().into_iter().map(move |path| (path, printed))).collect()
    }

    pub fn render(&self, printer: &mut dyn Printer) -> Result<String, EvalError> {
        let mut out = String::with_capacity(self.source.len());
        render(&self.parts, printer, &mut out, &mut Progress::default())?;
        Ok(out)
    }
}

#[derive(Default)]
struct Progress {
    steps: usize,
    /// Of the output so far.
    bytes: usize,
    chars: usize,
}

fn render(parts: &[Part], printer: &mut dyn Printer, out: &mut String, done: &mut Progress) -> Result<(), EvalError> {
    done.steps += parts.len() + 1;
    if done.steps > limits::TEMPLATE_STEPS {
        return Err(EvalError(format!("a template may take at most {} steps", limits::TEMPLATE_STEPS)));
    }
    for part in parts {
        match part {
            Part::Text(text) => printer.text(text, out),
            Part::Print(expr) => printer.print(expr, out)?,
            Part::Block { repeats: false, subject, body, otherwise } => {
                let chosen = if printer.test(subject)? { body } else { otherwise };
                render(chosen, printer, out, done)?;
            }
            Part::Block { repeats: true, subject, body, otherwise } => {
                let items = printer.items(subject)?;
                if items.is_empty() {
                    render(otherwise, printer, out, done)?;
                }
                for (index, item) in items.into_iter().enumerate() {
                    printer.enter_item(item, index);
                    let rendered = render(body, printer, out, done);
                    printer.leave_item();
                    rendered?;
                }
            }
        }
        done.chars += out[done.bytes..].chars().count();
        done.bytes = out.len();
        if done.chars > limits::STRING_CHARS {
            return Err(EvalError(format!("a template may give at most {} characters", limits::STRING_CHARS)));
        }
    }
    Ok(())
}

/// `{{add @index 1}}` is how Handlebars writes `{{ADD(@index, 1)}}`.
fn helper_call(tag: &str) -> Option<Expr> {
    let words = Vec::from_iter(split_top_level(tag, ' ').into_iter().map(|(_, word)| word));
    let (name, arguments) = words.split_first()?;
    Some(expr::parse(&format!("{name}({})", arguments.join(", "))).ok()?.expr)
}

struct Parser<'a> {
    source: &'a str,
    at: usize,
}

/// The `else` or closing tag that ended a run of parts, with its offset.
type Ending<'a> = Option<(usize, &'a str)>;

impl<'a> Parser<'a> {
    fn parts(&mut self, depth: usize) -> Result<(Vec<Part>, Ending<'a>), SyntaxError> {
        let mut parts = Vec::new();
        loop {
            let rest = &self.source[self.at..];
            // In `{{{x}}` the first brace is text, as in a JSON body.
            let opening =
                rest.find("{{").map(|at| at + rest[at + 2..].bytes().take_while(|&byte| byte == b'{').count());
            let text = &rest[..opening.unwrap_or(rest.len())];
            parts.extend((!text.is_empty()).then(|| Part::Text(text.into())));
            let Some(opening) = opening else { return Ok((parts, None)) };
            let start = self.at + opening;
            let (tag, _) =
                rest[opening + 2..].split_once("}}").ok_or_else(|| SyntaxError::at(start, "`{{` is never closed"))?;
            self.at = start + tag.len() + 4;
            let expression = |source: &str| {
                expr::parse(source).map(|parsed| parsed.expr).map_err(|error| SyntaxError { offset: start, ..error })
            };
            let tag = tag.trim();
            match tag.split_once(char::is_whitespace) {
                Some((word @ ("#if" | "#each"), subject)) => {
                    parts.push(self.block(&word[1..], expression(subject)?, start, depth)?)
                }
                _ if matches!(tag, "else" | "/if" | "/each") => return Ok((parts, Some((start, tag)))),
                _ => parts.push(Part::Print(expression(tag).or_else(|error| helper_call(tag).ok_or(error))?)),
            }
        }
    }

    fn block(&mut self, word: &str, subject: Expr, start: usize, depth: usize) -> Result<Part, SyntaxError> {
        if depth >= limits::NESTING {
            return Err(SyntaxError::at(start, format!("template blocks nest at most {} deep", limits::NESTING)));
        }
        let (body, ending) = self.parts(depth + 1)?;
        let (otherwise, ending) =
            if matches!(ending, Some((_, "else"))) { self.parts(depth + 1)? } else { (Vec::new(), ending) };
        if ending.and_then(|(_, tag)| tag.strip_prefix('/')) != Some(word) {
            return Err(SyntaxError::at(start, format!("this block is never closed with `{{{{/{word}}}}}`")));
        }
        Ok(Part::Block { repeats: word == "each", subject, body, otherwise })
    }
}

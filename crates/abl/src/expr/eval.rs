use super::{EvalError, Expr, Operator, Scope};
use crate::limits;
use crate::value::{Map, Value, as_number, equal, is_blank, is_truthy, member, number, order, to_text, weight};

impl Expr {
    pub fn evaluate(&self, scope: &mut dyn Scope) -> Result<Value, EvalError> {
        Evaluation { scope, spent: 0 }.value(self)
    }
}

pub(super) fn check_length(chars: usize) -> Result<(), EvalError> {
    if chars > limits::STRING_CHARS {
        return Err(EvalError(format!("a string may have at most {} characters", limits::STRING_CHARS)));
    }
    Ok(())
}

struct Evaluation<'a> {
    scope: &'a mut dyn Scope,
    spent: usize,
}

impl Evaluation<'_> {
    fn value(&mut self, expr: &Expr) -> Result<Value, EvalError> {
        let value = self.compute(expr)?;
        if let (Value::String(text), Expr::Call(..) | Expr::Search(..) | Expr::Binary(..)) = (&value, expr) {
            check_length(text.chars().count())?;
        }
        let bytes = weight(&value);
        self.scope.spend(bytes)?;
        self.spent += bytes;
        if self.spent > limits::EVALUATION_BYTES {
            return Err(EvalError("the expression handles too much data".into()));
        }
        Ok(value)
    }

    fn values(&mut self, exprs: &[Expr]) -> Result<Vec<Value>, EvalError> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    fn test(&mut self, expr: &Expr) -> Result<bool, EvalError> {
        Ok(is_truthy(&self.value(expr)?))
    }

    /// Stops at the first term that gives `decisive`.
    fn short_circuit(&mut self, terms: &[Expr], decisive: bool) -> Result<Value, EvalError> {
        for term in terms {
            if self.test(term)? == decisive {
                return Ok(decisive.into());
            }
        }
        Ok((!decisive).into())
    }

    fn compute(&mut self, expr: &Expr) -> Result<Value, EvalError> {
        Ok(match expr {
            Expr::Literal(value) => value.clone(),
            Expr::Path(path) => self.scope.get(path),
            Expr::List(items) => self.values(items)?.into(),
            Expr::Object(entries) => {
                let entries = entries.iter().map(|(key, value)| Ok((key.clone(), self.value(value)?)));
                entries.collect::<Result<Map<_, _>, _>>()?.into()
            }
            Expr::Member(whole, key) => member(&self.value(whole)?, &to_text(&self.value(key)?)).cloned().into(),
            Expr::Not(inner) => (!self.test(inner)?).into(),
            Expr::IsSet(inner) => (!self.value(inner)?.is_null()).into(),
            Expr::All(terms) => self.short_circuit(terms, false)?,
            Expr::Any(terms) => self.short_circuit(terms, true)?,
            Expr::Choice(parts) => {
                let chosen = if self.test(&parts[0])? { &parts[1] } else { &parts[2] };
                self.value(chosen)?
            }
            Expr::Call(function, arguments) => (function.apply)(&self.values(arguments)?, self.scope)?,
            Expr::Search(search, arguments) => search.apply(&self.values(arguments)?, self.scope)?,
            Expr::Binary(operator, left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.binary(*operator, &left, &right)?
            }
            Expr::Matches(subject, regex, places) => {
                let subject = self.value(subject)?;
                let text = to_text(&subject);
                self.scope.spend_on_searching(text.len() * places)?;
                let Some(found) = regex.captures(&text).filter(|_| !subject.is_null()) else { return Ok(false.into()) };
                let mut groups = Map::new();
                for (index, name) in regex.capture_names().enumerate() {
                    let group = Value::from(found.get(index).map(|group| group.as_str()));
                    groups.extend(name.map(|name| (name.to_owned(), group.clone())));
                    groups.insert(index.to_string(), group);
                }
                self.scope.matched(groups.into());
                true.into()
            }
        })
    }

    fn binary(&mut self, operator: Operator, left: &Value, right: &Value) -> Result<Value, EvalError> {
        use std::cmp::Ordering;
        let mut ordered = |test: fn(Ordering) -> bool| {
            let ordering = order(left, right);
            if ordering.is_none() {
                self.scope.unordered();
            }
            ordering.is_some_and(test).into()
        };
        let text_test = |test: fn(&str, &str) -> bool| {
            (!left.is_null() && !right.is_null() && test(&to_text(left), &to_text(right))).into()
        };
        Ok(match operator {
            Operator::Add => add(left, right)?,
            Operator::Subtract => operate("-", left, right, |a, b| a - b)?,
            Operator::Multiply => operate("*", left, right, |a, b| a * b)?,
            Operator::Divide => operate("/", left, right, |a, b| a / b)?,
            Operator::Remainder => operate("%", left, right, |a, b| a % b)?,
            Operator::Equal => equal(left, right).into(),
            Operator::NotEqual => (!equal(left, right)).into(),
            Operator::Less => ordered(Ordering::is_lt),
            Operator::LessOrEqual => ordered(Ordering::is_le),
            Operator::Greater => ordered(Ordering::is_gt),
            Operator::GreaterOrEqual => ordered(Ordering::is_ge),
            Operator::In => contains(right, left).into(),
            Operator::Contains => contains(left, right).into(),
            Operator::StartsWith => text_test(|text, start| text.starts_with(start)),
            Operator::EndsWith => text_test(|text, end| text.ends_with(end)),
        })
    }
}

fn add(left: &Value, right: &Value) -> Result<Value, EvalError> {
    let is_single = |value: &Value| !value.is_array() && !value.is_object();
    match (left, right) {
        (Value::Array(first), Value::Array(second)) => Ok([&first[..], second].concat().into()),
        (Value::Array(items), Value::Null) | (Value::Null, Value::Array(items)) => Ok(items.clone().into()),
        (Value::String(_), other) | (other, Value::String(_)) if is_single(other) => {
            Ok((to_text(left) + to_text(right)).into())
        }
        _ => operate("+", left, right, |a, b| a + b),
    }
}

/// A missing side gives a missing result. A side of another type is an error.
pub(super) fn operate(name: &str, left: &Value, right: &Value, apply: fn(f64, f64) -> f64) -> Result<Value, EvalError> {
    if [left, right].into_iter().any(|side| !is_blank(side) && as_number(side).is_none()) {
        return Err(EvalError(format!("`{name}` cannot take {} and {}", type_of(left), type_of(right))));
    }
    Ok(arithmetic(left, right, apply))
}

pub(super) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "no value",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a text",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

/// Null when a side is not a number, or when the result is not finite.
pub(super) fn arithmetic(left: &Value, right: &Value, apply: fn(f64, f64) -> f64) -> Value {
    as_number(left).zip(as_number(right)).map_or(Value::Null, |(a, b)| number(without_noise(apply(a, b))))
}

/// Keeps the 15 digits that a float holds exactly, so that 3 * 0.1 is 0.3.
fn without_noise(n: f64) -> f64 {
    if n.fract() == 0.0 { n } else { format!("{n:.14e}").parse().unwrap_or(n) }
}

fn contains(whole: &Value, part: &Value) -> bool {
    match whole {
        _ if part.is_null() => false,
        Value::String(text) => text.contains(&*to_text(part)),
        Value::Array(items) => items.iter().any(|item| equal(item, part)),
        Value::Object(entries) => entries.contains_key(&*to_text(part)),
        _ => false,
    }
}

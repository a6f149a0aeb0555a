//! The functions that build a list or add one up. A missing list counts as an empty one.

use super::EvalError;
use super::eval::{operate, type_of};
use crate::value::{Value, descend, equal, is_blank, to_text};

fn items<'v>(function: &str, list: &'v Value) -> Result<&'v [Value], EvalError> {
    match list {
        Value::Array(items) => Ok(items),
        Value::Null => Ok(&[]),
        other => Err(EvalError(format!("`{function}` takes a list, not {}", type_of(other)))),
    }
}

/// The item itself, or with a key, that part of it.
fn part<'v>(item: &'v Value, key: Option<&Value>) -> &'v Value {
    key.map_or(Some(item), |key| descend(item, &to_text(key))).unwrap_or(&Value::Null)
}

pub fn append(list: &Value, item: &Value) -> Result<Value, EvalError> {
    let added = Some(item).filter(|item| !item.is_null());
    Ok(items("APPEND", list)?.iter().chain(added).cloned().collect())
}

pub fn remove(list: &Value, key: Option<&Value>, unwanted: &Value) -> Result<Value, EvalError> {
    Ok(items("REMOVE", list)?.iter().filter(|item| !equal(part(item, key), unwanted)).cloned().collect())
}

pub fn sum(list: &Value, key: Option<&Value>) -> Result<Value, EvalError> {
    let mut terms = items("SUM", list)?.iter().map(|item| part(item, key)).filter(|term| !is_blank(term));
    terms.try_fold(0.into(), |total, term| operate("SUM", &total, term, |a, b| a + b))
}

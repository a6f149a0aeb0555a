//! The built-in functions.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

use super::eval::{arithmetic, check_length, operate};
use super::{EvalError, Scope, format, lists, similarity};
use crate::value::{Map, Value, as_number, equal, is_truthy, member, number, to_text};

type Apply = fn(&[Value], &mut dyn Scope) -> Result<Value, EvalError>;

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub(super) arity: RangeInclusive<usize>,
    /// The parser has checked the arity, so required arguments can be indexed.
    pub(super) apply: Apply,
}

impl Function {
    pub(super) fn named(name: &str) -> Option<&'static Function> {
        let name = if name == "size" { "LENGTH" } else { name };
        FUNCTIONS.iter().find(|function| function.name.eq_ignore_ascii_case(name))
    }
}

const fn function(name: &'static str, arity: RangeInclusive<usize>, apply: Apply) -> Function {
    Function { name, arity, apply }
}

static FUNCTIONS: &[Function] = &[
    function("ADD", 2..=2, |a, _| operate("ADD", &a[0], &a[1], |x, y| x + y)),
    function("SUB", 2..=2, |a, _| operate("SUB", &a[0], &a[1], |x, y| x - y)),
    function("MUL", 2..=2, |a, _| operate("MUL", &a[0], &a[1], |x, y| x * y)),
    function("DIV", 2..=2, |a, _| operate("DIV", &a[0], &a[1], |x, y| x / y)),
    function("MIN", 2..=2, |a, _| Ok(arithmetic(&a[0], &a[1], f64::min))),
    function("MAX", 2..=2, |a, _| Ok(arithmetic(&a[0], &a[1], f64::max))),
    function("ABS", 1..=1, |a, _| Ok(as_number(&a[0]).map(|n| number(n.abs())).into())),
    function("ROUND", 1..=2, |a, _| {
        Ok(arithmetic(&a[0], a.get(1).unwrap_or(&0.into()), |n, p| format::round(n, p as i32)))
    }),
    function("UPPER", 1..=1, |a, _| Ok(text(a, 0).to_uppercase().into())),
    function("LOWER", 1..=1, |a, _| Ok(text(a, 0).to_lowercase().into())),
    function("TRIM", 1..=1, |a, _| Ok(text(a, 0).trim().into())),
    function("SUBSTRING", 2..=3, |a, _| {
        let (from, to) = (count(a, 1).unwrap_or(0), count(a, 2).unwrap_or(usize::MAX));
        Ok(text(a, 0).chars().take(to).skip(from).collect::<String>().into())
    }),
    function("REPLACE", 3..=3, |a, _| {
        let (whole, old, new) = (text(a, 0), text(a, 1), text(a, 2));
        if old.is_empty() {
            return Ok(whole.into());
        }
        check_length(whole.matches(&*old).count().saturating_mul(new.chars().count()))?;
        Ok(whole.replace(&*old, &new).into())
    }),
    function("SPLIT", 2..=2, |a, _| {
        let (whole, separator) = (text(a, 0), text(a, 1));
        Ok(match (&*whole, &*separator) {
            ("", _) => Value::Array(Vec::new()),
            (whole, "") => whole.chars().map(String::from).collect(),
            (whole, separator) => whole.split(separator).collect(),
        })
    }),
    function("JOIN", 2..=2, |a, _| {
        check_length(items(&a[0]).len().saturating_sub(1).saturating_mul(text(a, 1).chars().count()))?;
        Ok(items(&a[0]).iter().map(to_text).collect::<Vec<_>>().join(&text(a, 1)).into())
    }),
    function("PAD_START", 2..=3, |a, _| Ok((padding(a)? + &text(a, 0)).into())),
    function("PAD_END", 2..=3, |a, _| Ok((text(a, 0).into_owned() + &padding(a)?).into())),
    function("REPEAT", 2..=2, |a, _| {
        let times = count(a, 1).unwrap_or(0);
        check_length(text(a, 0).chars().count().max(1).saturating_mul(times))?;
        Ok(text(a, 0).repeat(times).into())
    }),
    function("MASK", 2..=3, |a, _| {
        Ok(format::mask(&text(a, 0), &text(a, 1), text(a, 2).chars().next().unwrap_or('*'))?.into())
    }),
    function("FORMAT_CURRENCY", 2..=3, |a, _| {
        Ok(as_number(&a[0]).map(|n| format::currency(n, &text(a, 1), &text(a, 2))).into())
    }),
    function("FORMAT_DATE", 2..=3, |a, _| Ok(format::date(&a[0], &text(a, 1), &text(a, 2))?.into())),
    function("ORDINAL", 1..=1, |a, _| Ok(as_number(&a[0]).map(|n| format::ordinal(n as i64)).into())),
    function("IS_ARRAY", 1..=1, |a, _| Ok(a[0].is_array().into())),
    function("IS_NUMBER", 1..=1, |a, _| Ok(a[0].is_number().into())),
    function("IS_STRING", 1..=1, |a, _| Ok(a[0].is_string().into())),
    function("TO_NUMBER", 1..=1, |a, _| Ok(as_number(&a[0]).map(number).into())),
    function("TO_STRING", 1..=1, |a, _| Ok(text(a, 0).into())),
    function("LENGTH", 1..=1, |a, _| Ok(a[0].as_str().map_or(items(&a[0]).len(), |text| text.chars().count()).into())),
    function("ARRAY_FIND", 3..=3, |a, _| Ok(position(a).map(|index| items(&a[0])[index].clone()).into())),
    function("ARRAY_FIND_INDEX", 3..=3, |a, _| Ok(position(a).map_or((-1).into(), Value::from))),
    function("APPEND", 2..=2, |a, _| lists::append(&a[0], &a[1])),
    function("REMOVE", 2..=3, |a, _| lists::remove(&a[0], a.get(2).map(|_| &a[1]), &a[a.len() - 1])),
    function("SUM", 1..=2, |a, _| lists::sum(&a[0], a.get(1))),
    function("OBJECT_KEYS", 1..=1, |a, _| Ok(a[0].as_object().into_iter().flat_map(Map::keys).cloned().collect())),
    function("OBJECT_VALUES", 1..=1, |a, _| Ok(a[0].as_object().into_iter().flat_map(Map::values).cloned().collect())),
    function("OBJECT_MERGE", 1..=64, |a, _| Ok(a.iter().filter_map(Value::as_object).flat_map(Map::clone).collect())),
    function("COALESCE", 1..=64, |a, _| Ok(a.iter().find(|value| !value.is_null()).cloned().into())),
    function("FIRST_NON_EMPTY", 1..=64, |a, _| {
        Ok(a.iter().find(|value| !to_text(value).trim().is_empty()).cloned().into())
    }),
    function("IF", 3..=3, |a, _| Ok(a[if is_truthy(&a[0]) { 1 } else { 2 }].clone())),
    function("MATCH_SCORE", 2..=3, |a, scope| Ok(match_score(a, scope)?.into())),
    function("MATCH_RESULT", 2..=3, |a, scope| Ok(similarity::result(match_score(a, scope)?).into())),
    function("MATCHES", 2..=3, |a, scope| Ok((similarity::result(match_score(a, scope)?) == "match").into())),
    function("NOW", 0..=0, |_, scope| Ok(scope.now().to_rfc3339_opts(chrono::SecondsFormat::Millis, true).into())),
    function("UNIQUE_ID", 0..=1, |a, scope| {
        const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
        let length = count(a, 0).unwrap_or(6);
        check_length(length)?;
        let letter = |_| char::from(ALPHABET[scope.random() as usize % ALPHABET.len()]);
        Ok((0..length).map(letter).collect::<String>().into())
    }),
    // Helpers for guardrails, written as `abl.contains_pii(input)`.
    function("contains_pii", 1..=1, |a, scope| Ok((!scope.find_pii(&text(a, 0)).is_empty()).into())),
    function("detect_pii", 1..=1, |a, scope| {
        Ok(scope.find_pii(&text(a, 0)).into_iter().map(|(kind, _)| kind).collect())
    }),
    function("redact_pii", 1..=1, |a, scope| {
        let (whole, mut redacted, mut copied) = (text(a, 0), String::new(), 0);
        for (_, range) in scope.find_pii(&whole) {
            redacted.extend([&whole[copied..range.start], "[REDACTED]"]);
            copied = range.end;
        }
        Ok((redacted + &whole[copied..]).into())
    }),
    function("word_count", 1..=1, |a, _| Ok(text(a, 0).split_whitespace().count().into())),
    function("sentence_count", 1..=1, |a, _| {
        Ok(SENTENCE_END.split(&text(a, 0)).filter(|sentence| !sentence.trim().is_empty()).count().into())
    }),
    function("contains_url", 1..=1, |a, _| Ok(URL.is_match(&text(a, 0)).into())),
    function("contains_email", 1..=1, |a, scope| {
        Ok(scope.find_pii(&text(a, 0)).iter().any(|(kind, _)| kind == "email").into())
    }),
    function("contains_code", 1..=1, |a, _| Ok(CODE.is_match(&text(a, 0)).into())),
];

static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[.!?]+(\s|$)").expect("a valid pattern"));
static URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)\b(https?://|www\.)\S").expect("a valid pattern"));
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"```|(?i:<script\b)|\b(function|def|fn)\s+\w+\s*\(|\bSELECT\b.+\bFROM\b").expect("a valid pattern")
});

fn text(arguments: &[Value], index: usize) -> Cow<'_, str> {
    arguments.get(index).map(to_text).unwrap_or_default()
}

fn count(arguments: &[Value], index: usize) -> Option<usize> {
    arguments.get(index).and_then(as_number).map(|n| n as usize)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn position(arguments: &[Value]) -> Option<usize> {
    let key = text(arguments, 1);
    items(&arguments[0]).iter().position(|item| member(item, &key).is_some_and(|found| equal(found, &arguments[2])))
}

fn padding(arguments: &[Value]) -> Result<String, EvalError> {
    let width = count(arguments, 1).unwrap_or(0);
    check_length(width)?;
    let fill = arguments.get(2).map_or(" ".into(), to_text);
    Ok(fill.chars().cycle().take(width.saturating_sub(text(arguments, 0).chars().count())).collect())
}

fn match_score(arguments: &[Value], scope: &mut dyn Scope) -> Result<i64, EvalError> {
    similarity::score(&text(arguments, 0), &text(arguments, 1), &text(arguments, 2), scope)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reference;

    #[test]
    fn the_reference_has_each_function_with_its_parameters() {
        for function in FUNCTIONS {
            let entry = reference::FUNCTIONS.iter().find(|entry| entry.name() == function.name).expect(function.name);
            let parameters = entry.usage.split(['(', ',', ')']).skip(1).filter(|name| !name.is_empty());
            let required = parameters.filter(|name| !name.ends_with(['?', '.'])).count();
            assert_eq!(required, *function.arity.start(), "{}", function.name);
        }
    }
}

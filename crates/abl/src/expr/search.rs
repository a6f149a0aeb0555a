//! The functions that take a pattern, which is compiled with the project.

use regex::Regex;

use super::eval::check_length;
use super::{EvalError, Scope};
use crate::pattern;
use crate::value::{Value, to_text};

#[derive(Clone, Debug)]
pub struct Search {
    kind: Kind,
    pattern: Regex,
    places: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Extract,
    Replace,
}

impl Kind {
    pub fn named(name: &str) -> Option<Kind> {
        match name.to_uppercase().as_str() {
            "REGEX_EXTRACT" => Some(Kind::Extract),
            "REGEX_REPLACE" => Some(Kind::Replace),
            _ => None,
        }
    }

    pub fn arity(self) -> std::ops::RangeInclusive<usize> {
        match self {
            Kind::Extract => 2..=3,
            Kind::Replace => 3..=3,
        }
    }
}

impl Search {
    pub(super) fn new(kind: Kind, pattern: Regex) -> Search {
        Search { kind, places: pattern::places(&pattern), pattern }
    }

    /// The arguments are the text, and then a group or a replacement.
    pub(super) fn apply(&self, arguments: &[Value], scope: &mut dyn Scope) -> Result<Value, EvalError> {
        let (text, second) = (to_text(&arguments[0]), arguments.get(1).map(to_text));
        scope.spend_on_searching(text.len() * self.places)?;
        match self.kind {
            Kind::Extract => Ok(self.extract(&text, second.as_deref().unwrap_or("0")).into()),
            Kind::Replace => self.replace(&text, &second.unwrap_or_default(), scope).map(Value::from),
        }
    }

    fn extract<'t>(&self, text: &'t str, group: &str) -> Option<&'t str> {
        let groups = self.pattern.captures(text)?;
        let found = group.parse().map_or_else(|_| groups.name(group), |number| groups.get(number));
        Some(found?.as_str())
    }

    fn replace(&self, text: &str, replacement: &str, scope: &mut dyn Scope) -> Result<String, EvalError> {
        let (mut replaced, mut copied) = (String::new(), 0);
        for groups in self.pattern.captures_iter(text) {
            let whole = groups.get_match();
            // The next search may read all the rest of the text again.
            scope.spend_on_searching((text.len() - whole.end()) * self.places + replacement.len())?;
            replaced += &text[copied..whole.start()];
            copied = whole.end();
            let mut letters = replacement.chars().peekable();
            while let Some(letter) = letters.next() {
                match letters.next_if(|next| letter == '$' && ('1'..='9').contains(next)).and_then(|n| n.to_digit(10)) {
                    Some(number) => replaced += groups.get(number as usize).map_or("", |group| group.as_str()),
                    None => replaced.push(letter),
                }
                check_length(replaced.len() / char::MAX.len_utf8())?;
            }
        }
        Ok(replaced + &text[copied..])
    }
}

//! When a message changes a value that the agent already holds.

use std::borrow::Cow;

use baton_abl::program::Field;
use baton_abl::value::to_text;
use baton_nlu::speech;
use baton_nlu::values::{Found, Kind, codes, overlap};

use super::extract::{Pass, Read};
use crate::reply::Stock;
use crate::state::Source;
use crate::turn::Turn;

const SHORT_CORRECTION_WORDS: usize = 8;

/// How many digits and letters a code has.
pub(super) fn shape(code: &str) -> (usize, usize) {
    (code.matches(char::is_numeric).count(), code.matches(char::is_alphabetic).count())
}

fn is_near((digits, letters): (usize, usize), other: (usize, usize)) -> bool {
    digits.abs_diff(other.0) <= 2 && (letters > 0) == (other.1 > 0)
}

impl<'a> Turn<'a> {
    /// The field that the user filled most recently.
    pub(super) fn last_answered(&self) -> Option<&'a Field> {
        let (name, _) = self.state.thread.values.iter().rfind(|(_, slot)| slot.source == Source::User)?;
        self.agent().field(name)
    }

    /// A new request with a code that no field took may be about something else, so the router asks again.
    pub(super) fn drop_values_in_doubt(&mut self, text: &str, fields: &[Cow<Field>], reads: &[Read]) {
        let holds_any = || fields.iter().any(|field| self.state.thread.values.contains_key(&field.name));
        if !self.agent().is_router() || !self.state.thread.asked.is_empty() || !holds_any() {
            return;
        }
        let taken = Vec::from_iter(reads.iter().filter_map(|read| Some(&read.found.as_ref().ok()?.range)));
        let is_free = |code: &Found| !taken.iter().any(|other| overlap(other, &code.range));
        let loose = Vec::from_iter(codes(text).into_iter().filter(is_free).map(|code| &text[code.range]));
        for field in
            fields.iter().filter(|field| !loose.is_empty() && reads.iter().all(|read| read.field.name != field.name))
        {
            let Some(held) = self.held_text(&field.name).filter(|held| !baton_nlu::has_phrase(text, held)) else {
                continue;
            };
            let could_be_it = |code: &&str| match &field.pattern {
                Some(pattern) => pattern.is_match(code),
                None => self.project.reader(field).kind == Kind::Identifier && is_near(shape(&held), shape(code)),
            };
            if loose.iter().any(could_be_it) {
                self.clear(&field.name);
                self.withdraw_answer(&field.name);
                self.forget_findings_about(&field.name);
            }
        }
    }

    pub fn held_text(&self, name: &str) -> Option<String> {
        Some(to_text(&self.vault.open(&self.state.thread.values.get(name)?.value)).into())
    }
}

impl<'f> Pass<'_, 'f, '_> {
    /// The only code like `held`, as "B202" is like "A101". Bare digits could be anything, so they need `any_digits`.
    fn another_like(&self, held: &str, any_digits: bool) -> Option<Found> {
        let (digits, letters) = shape(held);
        let is_like = |found: &Found| {
            let code = &self.text[found.range.clone()];
            shape(code) == (digits, letters) && !code.eq_ignore_ascii_case(held)
        };
        let is_telling = digits > 0 && digits + letters >= 4 && (letters > 0 || any_digits);
        let like: Vec<Found> = codes(self.text).into_iter().filter(|found| is_telling && is_like(found)).collect();
        <[Found; 1]>::try_from(like).ok().map(|[found]| found)
    }

    /// A router's new request replaces a value only with one that can be nothing else.
    pub fn replace_from_request(&mut self, field: &'f Field) {
        match self.turn.project.reader(field).kind {
            Kind::FreeText if field.pattern.is_none() => {}
            Kind::FreeText | Kind::Identifier => {
                self.named(field, false);
                let held = self.turn.held_text(&field.name).filter(|_| self.is_open(field));
                let like = held.and_then(|held| self.another_like(&held, false));
                let is_free =
                    |found: &Found| !self.closed_to(field).iter().any(|other| other.contains(&found.range.start));
                self.add(field, like.filter(is_free), false);
            }
            kind => {
                self.named(field, false);
                if matches!(kind, Kind::Currency | Kind::Figure { money: true } | Kind::Email) && self.is_open(field) {
                    self.evident(field, false);
                }
            }
        }
    }

    /// After a refused call, a value that names no field goes to the only one that it resembles.
    pub fn replace_one_of(&mut self, fields: &[&'f Field]) {
        let named = self.reads.len();
        let mut claims: Vec<Read> = Vec::new();
        for field in fields.iter().filter(|field| self.is_open(field)).collect::<Vec<_>>() {
            let before = self.reads.clone();
            self.answer(field);
            let read = std::mem::replace(&mut self.reads, before).into_iter().skip(named);
            claims.extend(read.filter(|read| read.found.as_ref().is_ok_and(|found| self.resembles(field, found))));
        }
        let range = |read: &Read| read.found.as_ref().map_or(0..0, |found| found.range.clone());
        let rivals = |own: &Read| claims.iter().filter(|other| overlap(&range(other), &range(own))).count();
        self.reads.extend(claims.iter().filter(|read| rivals(read) == 1).cloned());
        if self.reads.is_empty() && !codes(self.text).is_empty() {
            self.reads.push(Read { field: fields[0], found: Err(Stock::WhichField) });
        }
    }

    fn resembles(&self, field: &Field, found: &Found) -> bool {
        let (held, given) =
            (shape(&self.turn.held_text(&field.name).unwrap_or_default()), shape(&to_text(&found.value)));
        match self.turn.project.reader(field).kind {
            Kind::Identifier if field.pattern.is_none() => is_near(held, given),
            Kind::Integer | Kind::Number | Kind::Currency | Kind::Figure { .. } => {
                found.evident || held.0.abs_diff(given.0) <= 2
            }
            _ => true,
        }
    }

    /// "I meant 5 March" is about the last answer, though it would fit the question too.
    pub fn amend_last_answer(&mut self, changeable: &[&'f Field]) {
        let last = self.turn.last_answered().and_then(|last| changeable.iter().find(|field| field.name == last.name));
        let has_tried_since =
            self.turn.state.thread.asked.iter().any(|name| self.turn.state.thread.count("unanswered", name) > 0);
        let Some(last) =
            last.filter(|last| self.reads.is_empty() && !has_tried_since && !self.turn.takes_free_text(last))
        else {
            return;
        };
        let is_about_birth = self.turn.project.reader(last).is_birth_date && baton_nlu::has_phrase(self.text, "born");
        if is_about_birth || speech::amends(self.text) {
            self.answer(last);
            self.reads.retain(|read| read.found.is_ok());
        }
    }

    /// The held value that a correction is about, if it is short and gives a different one.
    pub fn corrected_value(&self) -> Option<&str> {
        let (text, thread) = (self.text, &self.turn.state.thread);
        if text.split_whitespace().count() > SHORT_CORRECTION_WORDS {
            return None;
        }
        let answers = self.reads.iter().any(|read| read.found.is_ok() && thread.asked.contains(&read.field.name));
        // A reply must not depend on a value that is hidden from the user.
        let held = thread.values.iter().filter(|(name, slot)| !thread.asked.contains(name) && !slot.hidden);
        let mut scalars =
            held.filter(|(_, slot)| slot.value.is_string() || slot.value.is_number()).map(|(name, _)| name);
        let is_corrected = |name: &&String| {
            let held = self.turn.held_text(name).unwrap_or_default();
            let is_named = baton_nlu::has_phrase(text, &format!("{} is", name.replace('_', " ")));
            // Comparing with a value that the user did not give would let them test guesses at it.
            if thread.values[*name].source != Source::User {
                return is_named;
            }
            (is_named && !baton_nlu::has_phrase(text, &held)) || (!answers && self.another_like(&held, true).is_some())
        };
        scalars.find(is_corrected).map(String::as_str)
    }
}

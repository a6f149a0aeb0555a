//! Which field each of a message's values goes to, from the surest reading to the loosest.

use std::borrow::Cow;

use baton_abl::program::{Field, FieldKind};
use baton_nlu::acts::Act;
use baton_nlu::speech;
use baton_nlu::values::{Found, Kind};

use super::Words;
use super::extract::{Pass, Read};
use super::free_text::is_invited;
use crate::scope::{Scope, Stock};
use crate::thread::Source;

/// The fields that a message may fill.
struct InPlay<'f> {
    asked: Vec<&'f Field>,
    others: Vec<&'f Field>,
    /// Whether the message is a correction, as one that starts with "no, actually" is.
    corrects: bool,
}

pub(super) fn read_fields<'f>(
    scope: &Scope,
    words: &Words,
    fields: &'f [Cow<Field>],
    asked: &[String],
    protected: &[baton_privacy::Found],
) -> Vec<Read<'f>> {
    let (asked, others): (Vec<&Field>, Vec<&Field>) =
        fields.iter().map(|field| &**field).partition(|field| asked.contains(&field.name));
    // "Evening" is no greeting where it is an option.
    let is_option = |field: &&Field| field.options.iter().any(|own| own.value.eq_ignore_ascii_case(words.text.trim()));
    let is_value = || {
        asked.iter().any(|field| is_invited(scope, field, words))
            || (words.act() == Some(Act::Greet) && others.iter().any(is_option))
    };
    if words.is_about_conversation() && !is_value() {
        // "One sec" gives no number, though "skip" may be one of the options.
        let mut pass = Pass::new(scope, words, protected);
        asked.iter().filter(|field| may_sound_like_a_repair(scope, field, words)).for_each(|field| pass.answer(field));
        pass.reads.retain(|read| read.found.is_ok());
        return pass.reads;
    }
    let corrects = speech::correction_end(words.text).is_some();
    let is_new_request = asked.is_empty() && scope.agent().is_router() && !corrects;
    let (of_last_request, others): (Vec<&Field>, Vec<&Field>) = others.into_iter().partition(|field| {
        let held = scope.thread.values.get(&field.name);
        is_new_request && scope.has_value(field) && held.is_some_and(|slot| slot.source == Source::User)
    });
    let (play, mut pass) = (InPlay { asked, others, corrects }, Pass::new(scope, words, protected));
    pass.by_period(fields);
    pass.by_name(&play);
    pass.by_place(&play.asked);
    pass.by_form(&play, fields.iter().filter(|field| field.kind.is_numeric()).count());
    pass.replace_by_form(&play.others);
    of_last_request.iter().for_each(|field| pass.replace_from_request(field));

    let is_asked = |name: &str| play.asked.iter().any(|field| field.name == name);
    let corrects_another = pass.reads.iter().any(|read| scope.has_value(read.field) && !is_asked(&read.field.name));
    // "Actually my member number is 7" is no answer to the question, even if that number cannot be changed here.
    let restated = if corrects_another { None } else { pass.corrected_value(corrects) };
    let is_fixed = restated.is_some_and(|name| fields.iter().all(|field| field.name != name));
    if let Some(field) = play.asked.first().filter(|_| is_fixed) {
        return vec![Read { field, found: Err(Stock::CannotChange) }];
    }
    let is_for_words = |field: &&&Field| pass.is_open(field) && scope.takes_free_text(field);
    if let Some(field) = play.asked.iter().find(is_for_words).filter(|_| !corrects_another && restated.is_none()) {
        pass.free_text(field, play.asked.len() == 1);
    }
    pass.lone_code(&play);
    pass.without_idle_refusals(&play.asked)
}

fn may_sound_like_a_repair(scope: &Scope, field: &Field, words: &Words) -> bool {
    let is_way_out = matches!(words.act(), Some(Act::Cancel | Act::Person | Act::Restart));
    let reader = scope.project.reader(field);
    match reader.kind {
        Kind::Choice => true,
        // "Cancel" is a no to "Is that right?", and must not be one to "Shall I add insurance?", which goes on to book.
        Kind::Boolean => words.act() != Some(Act::Person) && (reader.is_confirmation || !is_way_out),
        _ => field.kind == FieldKind::Password && words.count() == 1 && !is_way_out,
    }
}

/// The field's kind, with kinds whose values look alike merged: "40" could be a number or an amount of money.
fn lookalike_kind(scope: &Scope, field: &Field) -> Kind {
    match scope.project.reader(field).kind {
        Kind::Figure { money: true } | Kind::Number => Kind::Currency,
        Kind::Time { .. } => Kind::Time { as_typed: false },
        kind => kind,
    }
}

pub(super) fn is_alike(scope: &Scope, field: &Field, other: &Field) -> bool {
    let shares_option = || field.options.iter().any(|own| other.options.iter().any(|option| option.value == own.value));
    let pattern = |field: &Field| field.pattern.as_ref().map(|pattern| pattern.as_str().to_owned());
    lookalike_kind(scope, field) == lookalike_kind(scope, other)
        && pattern(field) == pattern(other)
        && (field.options.is_empty() || shares_option())
}

impl<'f> Pass<'_, 'f, '_> {
    /// "From 3 May to 7 May" fills two dates that are the ends of one period.
    fn by_period(&mut self, fields: &'f [Cow<Field>]) {
        let scope = self.scope;
        let open = || fields.iter().filter(|field| !scope.has_value(field));
        let with_start = |end: &'f Cow<Field>| {
            let name = scope.project.reader(end).start_field.clone()?;
            Some([open().find(|field| field.name == name)?, end])
        };
        let Some(pair) = open().find_map(with_start).filter(|_| !self.words.is_question()) else { return };
        let period = self.message.period(&scope.project.reader(pair[0]).wanted(pair[0]), &self.locale);
        for (field, found) in pair.into_iter().zip(period.into_iter().flatten()) {
            self.add(field, Some(found), scope.thread.asked().contains(&field.name));
        }
    }

    fn by_name(&mut self, InPlay { asked, others, .. }: &InPlay<'f>) {
        others.iter().for_each(|field| self.named(field, false));
        self.amend_last_answer(others);
        self.amend_address(others, asked);
        let nameable = asked.iter().filter(|field| asked.len() > 1 || field.extraction.is_some());
        nameable.for_each(|field| self.named(field, true));
    }

    /// "Boise, ID, 83702" answers three questions that were asked together, in their order.
    fn by_place(&mut self, asked: &[&'f Field]) {
        let parts = Vec::from_iter(self.text.trim_end_matches('.').split([',', ';', '\n']));
        let has_words = asked.iter().any(|field| self.scope.takes_free_text(field));
        let is_simple =
            |field: &&Field| field.secrecy.is_none() && !self.scope.takes_prose(field) && !self.scope.has_value(field);
        if asked.len() < 2
            || parts.len() != asked.len()
            || !has_words
            || !self.reads.is_empty()
            || !asked.iter().all(is_simple)
        {
            return;
        }
        let (mut reads, mut start) = (Vec::new(), 0);
        for (field, part) in asked.iter().zip(parts) {
            let words = Words::new(part);
            let mut pass = Pass::new(self.scope, &words, &[]);
            if self.scope.takes_free_text(field) {
                pass.free_text(field, true)
            } else {
                pass.answer(field)
            }
            let Some(Read { found: Ok(found), .. }) = pass.reads.pop() else { return };
            let range = start + found.range.start..start + found.range.end;
            reads.push(Read { field, found: Ok(Found { range, ..found }) });
            start += part.len() + 1;
        }
        self.reads = reads;
    }

    /// Assigns values by what they look like, such as a date or an amount. First come the asked fields that look like
    /// no other, then values that were volunteered, and then the other asked fields in order.
    fn by_form(&mut self, play: &InPlay<'f>, numeric_fields: usize) {
        let (scope, InPlay { asked, others, corrects }) = (self.scope, play);
        let are_reopened = asked.len() > 1 && asked.iter().all(|field| scope.has_value(field));
        if are_reopened {
            self.replace_one_of(asked);
        }
        let answerable = Vec::from_iter(asked.iter().filter(|field| !are_reopened && !self.is_unclear(field, asked)));
        for field in &answerable {
            if self.is_open(field) && (asked.len() == 1 || !self.has_rival(field, play)) && !self.is_used_up() {
                self.answer(field);
            }
        }
        let numbers = |are_held| {
            others.iter().filter(|field| field.kind.is_numeric() && scope.has_value(field) == are_held).count()
        };
        // As in "actually, make it 4".
        let corrects_the_only_number =
            *corrects && numeric_fields == 1 && numbers(true) == 1 && self.text.split_whitespace().count() <= 5;
        let takes_any_number = corrects_the_only_number || (asked.is_empty() && numbers(false) == 1);
        // Of two answers that look alike, a correction must name the one that it is for.
        let is_corrected = |field: &Field| {
            let is_alike =
                |other: &&Field| other.name != field.name && scope.has_value(other) && is_alike(scope, field, other);
            let is_named = || scope.project.reader(field).cues.are_named_in(self.text);
            (*corrects || (!asked.is_empty() && speech::takes_back(self.text) && is_named()))
                && !others.iter().any(is_alike)
        };
        for field in Vec::from_iter(others.iter().filter(|field| !scope.has_value(field) || is_corrected(field))) {
            if self.is_open(field) && !self.has_rival(field, play) {
                self.evident(field, takes_any_number && field.kind.is_numeric());
            }
        }
        for field in &answerable {
            if self.is_open(field) && !self.is_used_up() {
                self.answer(field);
                if asked.len() > 1 && self.has_rival(field, play) {
                    self.refuse_count_of_something_else(field);
                }
            }
        }
    }

    /// Only its place among the questions gave the number to this field, so "2 weeks" is not enough for a rating.
    fn refuse_count_of_something_else(&mut self, field: &Field) {
        let reader = self.scope.project.reader(field);
        for read in self.reads.iter_mut().filter(|read| read.field.name == field.name) {
            let is_other =
                |found: &Found| self.message.counts_something_else(&reader.wanted(field), &self.locale, found);
            if read.found.as_ref().is_ok_and(is_other) {
                read.found = Err(self.scope.unreadable(field));
            }
        }
    }

    /// Whether another unfilled field takes values that look the same, as an arrival date and a departure date do.
    fn has_rival(&self, field: &Field, play: &InPlay) -> bool {
        let look = lookalike_kind(self.scope, field);
        let is_rival = |other: &&Field| {
            other.name != field.name
                && lookalike_kind(self.scope, other) == look
                && self.is_open(other)
                && !self.scope.has_value(other)
        };
        !matches!(look, Kind::Choice | Kind::Identifier | Kind::FreeText)
            && play.asked.iter().chain(&play.others).any(is_rival)
    }

    /// Whether several fields were asked for and any word could be this one's code: "Jane" is no booking code.
    fn is_unclear(&self, field: &Field, asked: &[&Field]) -> bool {
        let is_code_in_words =
            || lookalike_kind(self.scope, field) == Kind::Identifier && !self.text.contains(char::is_numeric);
        let is_typed_as_a_code = field.secrecy.is_none() && !self.text.contains(char::is_lowercase);
        let is_formless = field.kind == FieldKind::Password || (is_code_in_words() && !is_typed_as_a_code);
        let comes_alone_and_first = asked[0].name == field.name && !self.text.trim().contains(char::is_whitespace);
        asked.len() > 1 && is_formless && field.pattern.is_none() && !comes_alone_and_first
    }

    /// Takes a message that is only a code as a try at the first unfilled field, if that has a pattern and nothing has
    /// been asked yet. The user then hears that the code is not valid.
    fn lone_code(&mut self, play: &InPlay<'f>) {
        let is_lone_code = self.text.split_whitespace().count() == 1 && self.text.contains(char::is_numeric);
        if is_lone_code
            && play.asked.is_empty()
            && self.reads.is_empty()
            && !self.scope.agent().is_router()
            && let Some(first) = self.scope.unfilled(self.scope.current_fields()).next()
            && let Some(field) = play.others.iter().find(|field| field.name == first.name && field.pattern.is_some())
        {
            self.answer(field);
        }
    }

    /// Keeps the complaints about a plain try, such as a date in the past or a malformed e-mail address. A message that
    /// is no plain try and answers nothing gets one complaint, about the first question.
    fn without_idle_refusals(mut self, asked: &[&Field]) -> Vec<Read<'f>> {
        let text = self.text;
        let is_wanted = |read: &Read| {
            matches!(read.found, Ok(_) | Err(Stock::Invalid("future" | "past")))
                || (read.field.kind == FieldKind::Email && text.contains('@'))
        };
        if self.reads.iter().any(is_wanted) {
            self.reads.retain(is_wanted);
        } else if let Some(first) =
            asked.iter().find(|field| self.reads.iter().any(|read| read.field.name == field.name))
        {
            // A failed try at a secret always counts.
            self.reads.retain(|read| read.field.name == first.name || read.field.secrecy.is_some());
        }
        self.reads
    }
}

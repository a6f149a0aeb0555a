//! When a message changes a value that the agent already holds.

use std::borrow::Cow;

use baton_abl::program::{Field, FieldKind};
use baton_nlu::acts::{Assent, assent};
use baton_nlu::speech;
use baton_nlu::tagger::personal::{self, Personal};
use baton_nlu::tagger::{Sought, Tagged};
use baton_nlu::values::{Found, Kind, codes, overlap, shape};

use super::Words;
use super::assign::is_alike;
use super::extract::{Pass, Read, unread_words};
use super::in_play::{awaits_a_yes, has_stopped_at_call};
use crate::scope::{Scope, Stock};
use crate::thread::Source;

pub(super) const SHORT_CORRECTION_WORDS: usize = 8;
const FEWEST_WORDS_IN_STREET: usize = 3;

fn is_near((digits, letters): (usize, usize), other: (usize, usize)) -> bool {
    digits.abs_diff(other.0) <= 2 && (letters > 0) == (other.1 > 0)
}

/// The field that the user filled most recently.
pub(super) fn last_answered<'a>(scope: &Scope<'a>) -> Option<&'a Field> {
    let (name, _) = scope.thread.values.iter().rfind(|(_, slot)| slot.source == Source::User)?;
    scope.agent().field(name)
}

/// Clears a router's saved value when a new request holds a similar code that no field took. It may be about another
/// order, say, so the router asks again.
pub(super) fn drop_values_in_doubt(scope: &mut Scope, text: &str, fields: &[Cow<Field>], reads: &[Read]) {
    let holds_any = || fields.iter().any(|field| scope.thread.values.contains_key(&field.name));
    if !scope.agent().is_router() || !scope.thread.asked().is_empty() || !holds_any() {
        return;
    }
    if speech::points_elsewhere(text) {
        drop_last_request(scope, text, reads);
    }
    let taken = Vec::from_iter(reads.iter().filter_map(|read| Some(&read.found.as_ref().ok()?.range)));
    let is_free = |code: &Found| !taken.iter().any(|other| overlap(other, &code.range));
    let loose = Vec::from_iter(codes(text).into_iter().filter(is_free).map(|code| &text[code.range]));
    for field in
        fields.iter().filter(|field| !loose.is_empty() && reads.iter().all(|read| read.field.name != field.name))
    {
        let Some(held) = scope.held_text(&field.name).filter(|held| !baton_nlu::has_phrase(text, held)) else {
            continue;
        };
        let could_be_it = |code: &&str| match &field.pattern {
            Some(pattern) => pattern.is_match(code),
            None => scope.project.reader(field).kind == Kind::Identifier && is_near(shape(&held), shape(code)),
        };
        if loose.iter().any(could_be_it) {
            scope.withdraw(&field.name);
            scope.forget_findings_about(&field.name);
        }
    }
}

/// "Another order" drops the order number, and all that was asked after it. "Another one" drops all that a request
/// brought, and keeps what a route with no intent took, such as who the customer is.
fn drop_last_request(scope: &mut Scope, text: &str, reads: &[Read]) {
    let agent = scope.agent();
    let given = scope.thread.values.iter().filter(|(_, slot)| slot.source == Source::User);
    let answers = Vec::from_iter(given.filter_map(|(name, _)| agent.field(name)));
    let first = answers.iter().position(|field| scope.project.reader(field).cues.are_named_in(text));
    let of_gates = agent.names_in_gates();
    for (place, field) in answers.iter().enumerate().skip(first.unwrap_or(0)) {
        let is_restated = reads.iter().any(|read| read.field.name == field.name && read.found.is_ok());
        if !is_restated && (Some(place) == first || !of_gates.contains(&field.name.as_str())) {
            scope.withdraw(&field.name);
            scope.forget_findings_about(&field.name);
        }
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

    /// Lets a new request to a router replace a saved value, but only with one that is unmistakably for this field.
    pub fn replace_from_request(&mut self, field: &'f Field) {
        match self.scope.project.reader(field).kind {
            Kind::FreeText if field.pattern.is_none() => {}
            Kind::FreeText | Kind::Identifier => {
                self.named(field, false);
                let held = self.scope.held_text(&field.name).filter(|_| self.is_open(field));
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

    /// After a refused call, a value that names no field goes to the only one that could take it. Otherwise the user is asked which.
    pub fn replace_one_of(&mut self, fields: &[&'f Field]) {
        let named = self.reads.len();
        let mut claims: Vec<Read> = Vec::new();
        for field in fields.iter().filter(|field| self.is_open(field)).collect::<Vec<_>>() {
            let before = self.reads.clone();
            self.answer(field);
            let read = std::mem::replace(&mut self.reads, before).into_iter().skip(named);
            claims.extend(read.filter(|read| read.found.is_ok()));
        }
        let is_evident =
            |read: &Read| read.found.as_ref().is_ok_and(|found| found.evident) && read.field.kind.is_numeric();
        // "$50" is an amount, though its digits could be a code.
        if claims.iter().any(is_evident) {
            claims.retain(is_evident);
        }
        // What could be a secret must not be stored as anything else.
        if claims.iter().any(|read| read.field.secrecy.is_some()) {
            claims.retain(|read| read.field.secrecy.is_some());
        }
        let range = |read: &Read| read.found.as_ref().map_or(0..0, |found| found.range.clone());
        let rivals = |own: &Read| claims.iter().filter(|other| overlap(&range(other), &range(own))).count();
        self.reads.extend(claims.iter().filter(|read| rivals(read) == 1).cloned());
        if self.reads.is_empty() && !codes(self.text).is_empty() {
            self.reads.push(Read { field: fields[0], found: Err(Stock::WhichField) });
        }
    }

    /// A value alone, such as "4 March" where a booking waits for a yes, replaces the one answer that has its form.
    /// At any other question only an e-mail address is beyond doubt.
    pub fn replace_by_form(&mut self, answers: &[&'f Field]) {
        let scope = self.scope;
        let awaits_yes = awaits_a_yes(scope);
        let held = Vec::from_iter(answers.iter().filter(|field| scope.has_value(field) && field.secrecy.is_none()));
        // "Yes, Friday" changes the date. It does not approve the Tuesday that was proposed.
        let gives_more_than_a_yes =
            |read: &Read| read.found.as_ref().is_ok_and(|found| !(awaits_yes && found.value == true));
        // A single digit may be the place of a button.
        if held.is_empty() || self.reads.iter().any(gives_more_than_a_yes) || self.text.trim().len() < 2 {
            return;
        }
        let as_answers = std::mem::take(&mut self.reads);
        let is_only_number = held.iter().filter(|field| field.kind.is_numeric()).count() == 1;
        for field in held.iter().filter(|field| awaits_yes || field.kind == FieldKind::Email) {
            if answers.iter().any(|other| other.name != field.name && is_alike(scope, field, other)) {
                continue;
            }
            let code = scope.held_text(&field.name).filter(|_| scope.project.reader(field).kind == Kind::Identifier);
            match code {
                Some(code) => self.add(field, self.another_like(&code, false), false),
                None => self.evident(field, is_only_number && field.kind.is_numeric()),
            }
        }
        self.reads.retain(|read| read.found.as_ref().is_ok_and(|found| scope.differs(&read.field.name, &found.value)));
        // "Yes, but on Friday" gives a date. "See you tomorrow" and "where is A-2" only hold a value.
        let asks = |clause: &str| Words::new(clause).is_worded_as_question();
        let is_all = || {
            unread_words(self.text, &self.reads).iter().all(|word| assent(word, "") == Assent::PlainYes)
                && !speech::clauses(self.text).into_iter().any(|clause| asks(&self.text[clause]))
        };
        // "I misspelled my email, its kim@example.org" says which answer it gives.
        let is_named = |read: &Read| !awaits_yes && scope.project.reader(read.field).cues.are_named_in(self.text);
        let corrects = || speech::names_a_mistake(self.text) || assent(self.text, "") == Assent::Change;
        let is_meant = || is_all() || corrects() || self.reads.iter().all(is_named);
        if self.reads.is_empty() || !is_meant() || self.agrees_and_adds() {
            self.reads = as_answers;
        }
    }

    /// In "yes, and where is A-2?" the value belongs to a further request, and changes nothing.
    fn agrees_and_adds(&self) -> bool {
        let [first, second, ..] = &speech::clauses(self.text)[..] else { return false };
        let is_joined_by_and = self.text[first.end..second.start].contains(char::is_alphabetic);
        is_joined_by_and && assent(&self.text[first.clone()], "").is_yes() && !speech::takes_back(self.text)
    }

    /// "I meant 5 March" is about the last answer, though it would fit the question too.
    pub fn amend_last_answer(&mut self, changeable: &[&'f Field]) {
        let last = last_answered(self.scope).and_then(|last| changeable.iter().find(|field| field.name == last.name));
        let has_tried_since = self.scope.thread.asked().iter().any(|name| self.scope.thread.unanswered(name) > 0);
        let Some(last) =
            last.filter(|last| self.reads.is_empty() && !has_tried_since && !self.scope.takes_free_text(last))
        else {
            return;
        };
        let is_about_birth = self.scope.project.reader(last).is_birth_date && baton_nlu::has_phrase(self.text, "born");
        if is_about_birth || speech::amends(self.text) {
            self.answer(last);
            self.reads.retain(|read| read.found.is_ok());
        }
    }

    /// "No wait, 14 Elm Street" replaces the street in the one answer that is an address, unless another is being
    /// asked for. Where a yes is awaited or a call has stopped, the address alone is enough.
    pub fn amend_address(&mut self, changeable: &[&'f Field], asked: &[&'f Field]) {
        let scope = self.scope;
        let cue_end = speech::correction_end(self.text);
        if !self.reads.is_empty() || (cue_end.is_none() && !awaits_a_yes(scope) && !has_stopped_at_call(scope)) {
            return;
        }
        let street_in = |text: &str| personal::find(text).into_iter().find(|(kind, _)| *kind == Personal::Address);
        let Some((_, street)) = street_in(self.text) else { return };
        // "Apt 5" is only a part of an address.
        let is_whole = self.text[street.clone()].split_whitespace().count() >= FEWEST_WORDS_IN_STREET;
        if !is_whole || cue_end.map_or(street.start > 0, |cue_end| street.start < cue_end) {
            return;
        }
        // A field that holds an address, and what follows the street there, such as the town.
        let with_street = |field: &&'f Field| {
            let is_address = scope.takes_free_text(field) && !scope.takes_prose(field) && field.secrecy.is_none();
            let held = scope.held_text(&field.name).filter(|_| is_address)?;
            let (_, street) = street_in(&held)?;
            Some((*field, held[street.end..].to_owned()))
        };
        let is_also_asked =
            asked.iter().any(|field| scope.project.reader(field).sought.as_ref().is_some_and(Sought::is_address));
        let addresses = Vec::from_iter(changeable.iter().filter_map(with_street));
        let ([(field, old_town)], false) = (&*addresses, is_also_asked) else { return };
        let reader = scope.project.reader(field);
        let end = match reader.sought.as_ref().map(|sought| sought.in_answer(&self.text[street.start..])) {
            Some(Tagged::Words(words)) => street.end.max(street.start + words.end),
            _ => street.end,
        };
        let other_words = speech::without_taking_back(&[&self.text[..street.start], &self.text[street.end..]].concat());
        let town = if baton_nlu::content_stems(&other_words).is_empty() { old_town.as_str() } else { "" };
        let value = format!("{}{town}", &self.text[street.start..end]).into();
        self.add(field, self.words_at(street.start..end).map(|found| Found { value, ..found }), false);
    }

    /// The held value that a short message gives anew. With no word of correction, the message must call the value by its
    /// whole name and answer nothing, as "my member number is 7" does.
    pub fn corrected_value(&self, corrects: bool) -> Option<&str> {
        let (text, thread) = (self.text, &self.scope.thread);
        if text.split_whitespace().count() > SHORT_CORRECTION_WORDS || thread.values.is_empty() {
            return None;
        }
        let answers = self.reads.iter().any(|read| read.found.is_ok() && thread.asked().contains(&read.field.name));
        let has_number = text.contains(char::is_numeric);
        if !corrects && (answers || !has_number || !text.contains(" is ")) {
            return None;
        }
        // A reply must not depend on a value that is hidden from the user.
        let held = thread.values.iter().filter(|(name, slot)| !thread.asked().contains(name) && !slot.hidden);
        let mut scalars =
            held.filter(|(_, slot)| slot.value.is_string() || slot.value.is_number()).map(|(name, _)| name);
        let is_corrected = |name: &&String| {
            let held = self.scope.held_text(name).unwrap_or_default();
            let says_it_is = |words: &str| baton_nlu::has_phrase(text, &format!("{words} is"));
            // "Sorry, the fine is 60" is about `fine_amount`. "Sorry, the fine is unfair" is not.
            let is_named_in_short = corrects && has_number && !answers && name.split('_').take(1).any(says_it_is);
            let is_named = says_it_is(&name.replace('_', " ")) || is_named_in_short;
            // Comparing with a value that the user did not give would let them test guesses at it.
            if thread.values[*name].source != Source::User {
                return is_named;
            }
            let is_replaced = || self.another_like(&held, true).is_some() || speech::rejects(text, &held);
            (is_named && !baton_nlu::has_phrase(text, &held)) || (corrects && !answers && is_replaced())
        };
        scalars.find(is_corrected).map(String::as_str)
    }
}

//! The ways of finding one field's value in a message's words.

use std::ops::Range;

use baton_abl::program::{Field, FieldKind, Shape};
use baton_abl::value::{as_number, number};
use baton_nlu::acts::{Assent, assent};
use baton_nlu::speech;

use baton_nlu::values::{Found, Kind, Locale, Message, Reading, Wanted};
use chrono::Datelike;
use serde_json::{Value, json};

use super::Words;

use crate::project::Reader;
use crate::scope::{Scope, Stock};

/// Longer messages skip authors' extraction patterns.
const LONGEST_FOR_PATTERNS: usize = 10_000;

/// A field's plain value and where the message gave it, or why its answer was refused.
#[derive(Clone)]
pub(super) struct Read<'f> {
    pub field: &'f Field,
    pub found: Result<Found, Stock>,
}

pub(super) struct Pass<'p, 'f, 'a> {
    pub scope: &'p Scope<'a>,
    pub words: &'p Words<'p>,
    pub text: &'p str,
    pub message: Message<'p>,
    pub locale: Locale<'p>,
    /// What the detector found. An unasked field never takes one of these unless it is of that kind.
    protected: &'p [baton_privacy::Found],
    pub reads: Vec<Read<'f>>,
}

impl<'p, 'f, 'a> Pass<'p, 'f, 'a> {
    pub fn new(scope: &'p Scope<'a>, words: &'p Words<'p>, protected: &'p [baton_privacy::Found]) -> Self {
        let (text, locale) = (words.text, scope.locale());
        Pass { scope, words, text, message: Message::new(text), locale, protected, reads: Vec::new() }
    }

    fn wanted<'w>(&self, reader: &'w Reader, field: &'w Field) -> Wanted<'w> {
        let start = reader.start_field.as_ref().and_then(|name| self.scope.held_text(name));
        Wanted { period_start: start.and_then(|date| date.parse().ok()), ..reader.wanted(field) }
    }

    pub fn taken(&self) -> Vec<Range<usize>> {
        self.reads.iter().filter_map(|read| Some(read.found.as_ref().ok()?.range.clone())).collect()
    }

    pub fn closed_to(&self, field: &Field) -> Vec<Range<usize>> {
        let is_its_kind = |found: &&baton_privacy::Found| match &*found.kind {
            "email" => field.kind == FieldKind::Email || field.name.contains("mail"),
            "phone" => field.kind == FieldKind::Phone || field.name.contains("phone"),
            "name" | "national_id" | "bank_account" => true,
            "address" => !field.kind.is_numeric(),
            "birth_date" => self.scope.project.reader(field).is_birth_date || field.secrecy.is_some(),
            kind => field.secrecy.is_some() || field.name.contains(kind) || field.pattern.is_some(),
        };
        self.protected
            .iter()
            .filter(|found| !is_its_kind(found))
            .map(|found| found.range.clone())
            .chain(self.taken())
            .collect()
    }

    /// Whether other fields have taken every word.
    pub fn is_used_up(&self) -> bool {
        let taken = self.taken();
        let mut letters = self.text.char_indices().filter(|(_, c)| c.is_alphanumeric());
        !taken.is_empty() && letters.all(|(at, _)| taken.iter().any(|range| range.contains(&at)))
    }

    pub fn is_open(&self, field: &Field) -> bool {
        !self.reads.iter().any(|read| read.field.name == field.name && read.found.is_ok())
    }

    pub fn add(&mut self, field: &'f Field, found: Option<Found>, was_asked: bool) {
        let Some(mut found) = found else { return };
        if field.kind.is_numeric() {
            found.value = as_number(&found.value).map_or(found.value, number);
        }
        let checked = self.scope.validate(field, &found.value).map(|()| found);
        if checked.is_ok() || was_asked {
            self.reads.retain(|read| read.field.name != field.name);
            self.reads.push(Read { field, found: checked });
        }
    }

    /// By the author's pattern, or by a cue that names the field.
    pub fn named(&mut self, field: &'f Field, was_asked: bool) {
        let extracted = field.extraction.as_ref().filter(|_| self.text.len() <= LONGEST_FOR_PATTERNS).and_then(
            |(pattern, group)| {
                let groups = pattern.captures(self.text)?;
                let matched = groups.get(*group).unwrap_or(groups.get_match());
                Some(Found { value: matched.as_str().into(), range: matched.range(), evident: true })
            },
        );
        let reader = self.scope.project.reader(field);
        let cued = || match reader.sought.as_ref().filter(|_| self.scope.takes_free_text(field)) {
            // If the message does not name the field and a model will read it, the value is left to the model.
            Some(_)
                if self.scope.heard.is_none()
                    && self.scope.has_model()
                    && !field.local_only
                    && !reader.cues.are_named_in(self.text) =>
            {
                None
            }
            Some(sought) => sought.volunteered(self.text).and_then(|range| self.words_at(range)),
            None => self.message.cued(&self.wanted(&reader, field), &self.locale, &self.closed_to(field)),
        };
        let found = extracted.or_else(|| {
            let has_room = super::words::has_room_for_a_cue(self.text);
            (has_room && field.shape == Shape::Single && !(was_asked && self.scope.takes_prose(field)))
                .then(cued)
                .flatten()
        });
        self.add(field, found, was_asked);
    }

    pub fn evident(&mut self, field: &'f Field, any_number: bool) {
        let reader = self.scope.project.reader(field);
        let found =
            self.message.evident(&self.wanted(&reader, field), &self.locale, &self.closed_to(field), any_number);
        // "Are you open on Saturday?" holds a date, and nobody's date of birth.
        let is_long_ago = |found: &Found| {
            let year = found.value.as_str().and_then(|date| date.get(..4)?.parse::<i32>().ok());
            year.is_some_and(|year| year < self.locale.now.year() - 1)
        };
        let found = found.filter(|found| !reader.is_birth_date || is_long_ago(found));
        let found = found.or_else(|| self.table_entry(field));
        self.add(field, found.filter(|_| field.shape == Shape::Single), false);
    }

    /// The entry of the field's lookup table that the whole message is.
    fn as_table_entry(&self, field: &Field) -> Option<&'a str> {
        let table = self.scope.project.program.lookup_table(self.scope.agent(), field)?;
        table.entries()?.exact(self.text.trim_end_matches(['.', '!']))
    }

    /// Whether the message is a yes to a question that has one option.
    fn takes_only_option(&self, field: &Field) -> bool {
        let is_all_that_is_asked = self.scope.thread.asked().len() == 1;
        field.options.len() == 1 && is_all_that_is_asked && assent(self.text, "").is_yes()
    }

    /// An entry of the field's lookup table. Within a sentence it must be spelt as the table spells it, since "Nice" and
    /// "Reading" are ordinary words too.
    fn table_entry(&self, field: &Field) -> Option<Found> {
        let (agent, program) = (self.scope.agent(), &self.scope.project.program);
        let entries = program.lookup_table(agent, field)?.entries()?;
        let shares_table = |other: &Field| {
            other.name != field.name
                && program
                    .lookup_table(agent, other)
                    .and_then(|own| own.entries())
                    .is_some_and(|own| std::ptr::eq(own, entries))
        };
        if field.kind != FieldKind::String || agent.fields().any(shares_table) || self.words.is_non_answer() {
            return None;
        }
        if let Some(entry) = self.as_table_entry(field) {
            return Some(Found { value: entry.into(), range: 0..self.text.len(), evident: true });
        }
        let entry = entries.only_one_in(self.text).filter(|entry| entry.contains(char::is_uppercase))?;
        let start =
            self.text.find(entry).filter(|start| self.text[..*start].trim_end().ends_with(char::is_alphanumeric))?;
        self.words_at(start..start + entry.len()).filter(|_| !speech::has_negation(self.text))
    }

    /// As the answer to the field's own question. Free text is left to [`Pass::free_text`].
    pub fn answer(&mut self, field: &'f Field) {
        let reader = self.scope.project.reader(field);
        let wanted = self.wanted(&reader, field);
        let whole = |value: Value| Found { value, range: 0..self.text.len(), evident: true };
        let entry = self.as_table_entry(field);
        let reading = match field.shape {
            // An entry of the field's table is an answer, whatever else it looks like.
            Shape::Single if entry.is_some() && field.kind == FieldKind::String => Reading::Value(whole(entry.into())),
            Shape::Single if self.takes_only_option(field) => {
                Reading::Value(whole(field.options[0].value.clone().into()))
            }
            Shape::List if self.takes_only_option(field) => Reading::Value(whole(json!([field.options[0].value]))),
            Shape::List if !field.required && self.message.is_none(&self.locale) => Reading::Value(whole(json!([]))),
            _ if field.kind == FieldKind::Password && self.words.count() > 1 && self.words.is_non_answer() => {
                Reading::Nothing
            }
            Shape::Single if reader.kind == Kind::Boolean => {
                self.yes_or_no(field).map_or(Reading::Nothing, |is_yes| Reading::Value(whole(is_yes.into())))
            }
            _ if field.kind == FieldKind::Password => Reading::Value(whole(self.text.trim().into())),
            Shape::Single if reader.kind == Kind::FreeText && field.pattern.is_none() => return,
            Shape::Single => {
                // What the user calls a secret never answers an ordinary question.
                let is_ordinary = || field.secrecy.is_none() && !baton_privacy::asks_for_secret(&field.name, "");
                let secrets = self.protected.iter().filter(|found| found.kind == "credential" && is_ordinary());
                self.message.answer(
                    &wanted,
                    &self.locale,
                    &secrets.map(|found| found.range.clone()).chain(self.taken()).collect::<Vec<_>>(),
                )
            }
            _ if self.words.is_non_answer() => Reading::Nothing,
            Shape::List => self
                .message
                .list(&wanted, &self.locale)
                .map_or(Reading::Nothing, |items| Reading::Value(whole(items.into()))),
            Shape::Range => self
                .message
                .range(&wanted, &self.locale)
                .map_or(Reading::Ambiguous, |[low, high]| Reading::Value(whole(json!({"low": low, "high": high})))),
            Shape::Preferences if speech::has_negation(self.text) => Reading::Ambiguous,
            Shape::Preferences => {
                let desired =
                    Vec::from_iter(self.message.all(&wanted, &self.locale).into_iter().map(|found| found.value));
                Reading::Value(whole(json!({"accept": [], "desire": desired, "avoid": [], "refuse": []})))
            }
        };
        let trimmed = self.text.trim();
        // "Appeal" is no member number. If the user tries again with such a word, they mean it.
        let is_mere_word = |found: &Found| {
            let code = &self.text[found.range.clone()];
            entry.is_none()
                && reader.is_number_in_name
                && code.contains(char::is_lowercase)
                && !code.contains(char::is_numeric)
        };
        let reading = match reading {
            Reading::Value(found) if is_mere_word(&found) && self.scope.thread.unanswered(&field.name) == 0 => {
                Reading::Nothing
            }
            reading => reading,
        };
        match reading {
            // "500 is not enough" mentions a number, but does not answer with it.
            Reading::Value(found) if field.kind.is_numeric() && is_denied(self.text, &found.range) => {}
            Reading::Value(found) => self.add(field, Some(found), true),
            // A pattern may describe the whole answer, spaces and all.
            _ if field.pattern.as_ref().is_some_and(|pattern| pattern.is_match(trimmed))
                && reader.kind == Kind::FreeText
                && !self.words.is_non_answer() =>
            {
                self.add(field, Some(whole(trimmed.into())), true);
            }
            Reading::Nothing if self.words.is_non_answer() || reader.open_ended => {}
            _ => {
                let reason =
                    if field.pattern.is_some() { Stock::Invalid("value") } else { self.scope.unreadable(field) };
                self.reads.retain(|read| read.field.name != field.name);
                self.reads.push(Read { field, found: Err(reason) });
            }
        }
    }

    fn yes_or_no(&self, field: &Field) -> Option<bool> {
        let question = field.prompt.as_ref().map_or("", |prompt| &prompt.source);
        match assent(self.text, question) {
            Assent::PlainYes | Assent::Yes | Assent::YesAndMore => Some(true),
            // "No, three guests" corrects another answer. It counts as a no only to a question such as "Is that right?"
            _ if !self.scope.project.reader(field).is_confirmation
                && self.reads.iter().any(|read| self.scope.has_value(read.field)) =>
            {
                None
            }
            Assent::No => Some(false),
            Assent::Change if self.scope.project.reader(field).is_confirmation => Some(false),
            Assent::Change | Assent::Unclear => None,
        }
    }
}

/// Whether the value's own clause goes on to deny it.
fn is_denied(text: &str, value: &Range<usize>) -> bool {
    let rest = &text[value.end..];
    let clause = speech::clauses(rest).into_iter().next().filter(|clause| clause.start == 0);
    let next_words = clause.iter().flat_map(|clause| rest[clause.clone()].split_whitespace().take(4));
    let next_words =
        Vec::from_iter(next_words.take_while(|word| !["but", "because", "with", "as", "so"].contains(word)));
    // "4 not 5" and "2 no smoking" go on to something else.
    next_words.len() > 1 && !speech::has_negation(next_words[0]) && speech::has_negation(&next_words.join(" "))
}

/// The stems of the words that carry meaning, and lie outside every value that was read.
pub(super) fn unread_words(text: &str, reads: &[Read]) -> Vec<String> {
    let mut rest = text.to_owned();
    for found in reads.iter().filter_map(|read| read.found.as_ref().ok()) {
        rest.replace_range(found.range.clone(), &" ".repeat(found.range.len()));
    }
    baton_nlu::content_stems(&rest)
}

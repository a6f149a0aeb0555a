//! Reading a message in process, before it is stored, so that a sensitive answer never exists as plain text.

use std::borrow::Cow;
use std::ops::Range;

use baton_abl::program::{Block, Field, FieldKind};
use baton_nlu::speech;
use baton_nlu::values::{Found, Kind, overlap};
use baton_privacy::{Entry, REDACTED, Text};

use super::Answer;
use super::extract::Read;
use crate::reply::Stock;
use crate::state::{Pending, Source};
use crate::turn::{Heard, Turn};

impl<'a> Turn<'a> {
    /// The fields that this message may fill, and which of them were asked for.
    fn fields_in_play(&mut self, text: &str) -> (Vec<Cow<'a, Field>>, Vec<String>) {
        let asked = self.state.thread.asked.clone();
        if let Some(Pending::Argument { name, .. }) = &self.state.thread.pending {
            return (self.field_named(name).into_iter().collect(), asked);
        }
        if let Some(Pending::Confirmation(question)) = &self.state.thread.pending
            && let Some(at) = question.at
        {
            return (self.changeable_inputs(at).into_iter().map(Cow::Borrowed).collect(), asked);
        }
        // A router takes one request after another, and each may name a value of its own.
        let restates = || (self.agent().is_router() && asked.is_empty()) || speech::correction_end(text).is_some();
        let is_asked_again =
            self.state.thread.at.is_some_and(|at| self.state.thread.count("form", &at.to_string()) > 1);
        let corrects = self.current_form().map_or_else(restates, |form| form.corrections);
        let mut fields: Vec<&Field> = self.current_fields().iter().collect();
        let reopened = asked.iter().filter(|name| !fields.iter().any(|field| field.name == **name));
        fields.extend(reopened.filter_map(|name| self.agent().field(name)).collect::<Vec<_>>());
        fields.retain(|field| {
            let held = self.state.thread.values.get(&field.name).filter(|_| self.has_value(field));
            let is_default =
                held.is_some_and(|slot| slot.source == Source::System && Some(&slot.value) == field.default.as_ref());
            let is_left_over = is_asked_again && !field.needs_answer();
            let may_change = (corrects || is_left_over) && self.can_change(&field.name);
            let is_open = held.is_none_or(|slot| is_default || (may_change && slot.source == Source::User));
            (asked.contains(&field.name) || (is_open && !self.project.program.writers.is_read_only(&field.name)))
                && self.is_active(field)
        });
        let mut inputs = self.state.thread.at.map(|at| self.changeable_inputs(at)).unwrap_or_default();
        inputs.retain(|input| fields.iter().all(|field| field.name != input.name));
        (fields.into_iter().chain(inputs).map(Cow::Borrowed).collect(), asked)
    }

    /// The user's answers that the call at this instruction rests on.
    fn changeable_inputs(&self, at: Block) -> Vec<&'a Field> {
        let mut fields = self.fields_behind(&self.inputs_at(at));
        fields.retain(|field| {
            self.state.thread.values.get(&field.name).is_some_and(|slot| slot.source == Source::User)
                && !self.project.program.writers.is_read_only(&field.name)
                && self.can_change(&field.name)
        });
        fields
    }

    fn answer_from(&self, Read { field, found }: Read, text: &str, protected: &[baton_privacy::Found]) -> Answer {
        let stored = |found: Found| {
            let overlaps = |span: &&baton_privacy::Found| overlap(&span.range, &found.range);
            let stored = self.stored_for(field, found.value.clone());
            if field.secrecy.is_some() && !found.value.is_boolean() {
                // Kept as it was typed too, so that a repeat is recognised.
                self.stored_for(field, text[found.range.clone()].into());
            }
            // Some values are only recognised with the words around them, which the value has left behind.
            match protected
                .iter()
                .find(overlaps)
                .filter(|_| self.vault.open(&stored) == stored && !found.value.is_boolean())
            {
                // An answer that only happens to equal a secret is protected, but is still the user's to see.
                Some(span) if span.kind == "secret" => self.vault.keep(Entry::detected("value", found.value)).into(),
                Some(span) if field.options.is_empty() => {
                    self.vault.keep(Entry { value: found.value, ..self.vault.entry_for(text, span) }).into()
                }
                _ => stored,
            }
        };
        Answer { field: field.name.clone(), value: found.map(stored) }
    }

    /// Protects and reads a message that the user has just sent.
    pub fn read_message(&mut self, text: &str) -> Heard {
        self.expect(text.len() * self.project.reading_cost(&self.state.thread.agent));
        // A button's value may hold what was protected by its key or its field, and would not be detected afresh.
        let mut offered = self.state.thread.offers.iter().filter_map(|offer| offer.value.clone());
        match offered.find(|value| self.vault.open_text(value.as_stored()) == text) {
            Some(value) => self.read_stored(&value),
            None => self.read_plain(text, self.vault.find(text, &self.project.detector)),
        }
    }

    pub fn read_stored(&mut self, stored: &Text) -> Heard {
        let (text, protected) = self.vault.reopen(stored.as_stored(), &self.project.detector);
        self.read_plain(&text, protected)
    }

    fn read_plain(&mut self, text: &str, mut protected: Vec<baton_privacy::Found>) -> Heard {
        let (fields, asked) = self.fields_in_play(text);
        if let Some(field) = fields.iter().find(|field| field.secrecy.is_some() && asked.contains(&field.name)) {
            // The secret is read first, and no field that was not asked for takes any of its words.
            let is_first = |field: &Field| field.secrecy.is_some() || asked.contains(&field.name);
            let first: Vec<Cow<Field>> = fields.iter().filter(|field| is_first(field)).cloned().collect();
            let mut reads = self.read_fields(text, &first, &asked, &protected);
            let secrets =
                reads.iter().filter(|read| read.field.secrecy.is_some()).filter_map(|read| read.found.as_ref().ok());
            let secrets: Vec<Range<usize>> = secrets.map(|found| found.range.clone()).collect();
            reads.extend(
                self.read_fields(text, &fields, &asked, &protected).into_iter().filter(|read| !is_first(read.field)),
            );
            let is_apart = |found: &Found| !secrets.iter().any(|secret| overlap(secret, &found.range));
            reads.retain(|read| read.field.secrecy.is_some() || read.found.as_ref().map_or(true, is_apart));
            let asked_fields = first.iter().map(|field| &**field).filter(|field| asked.contains(&field.name));
            let transient = asked_fields.chain(reads.iter().map(|read| read.field)).find(|field| field.transient);
            return self.read_sensitive(text, field, transient, reads, &protected);
        }

        // Whatever a field protects is protected in the message too, even one that is not being gathered now.
        let elsewhere: Vec<Cow<Field>> =
            self.agent().fields().filter(|field| field.secrecy.is_some()).map(Cow::Borrowed).collect();
        let volunteered =
            if elsewhere.is_empty() { Vec::new() } else { self.read_fields(text, &elsewhere, &[], &protected) };
        let is_named = |read: &&Read| {
            matches!(self.project.reader(read.field).kind, Kind::Identifier | Kind::FreeText)
                && read.field.pattern.is_none()
        };
        let named = volunteered.iter().filter(is_named).filter_map(|read| read.found.as_ref().ok());
        let named = named.map(|found| baton_privacy::Found {
            kind: "credential".into(),
            range: found.range.clone(),
            copy_of: None,
        });
        let mut reads =
            self.read_fields(text, &fields, &asked, &named.chain(protected.iter().cloned()).collect::<Vec<_>>());
        self.drop_values_in_doubt(text, &fields, &reads);
        let mut own = Vec::new();
        for (field, found) in
            reads.iter().chain(&volunteered).filter_map(|read| Some((read.field, read.found.as_ref().ok()?)))
        {
            let stored = self.stored_for(field, found.value.clone());
            let is_typed = field.secrecy.is_some() || field.transient || field.kind == FieldKind::Phone;
            let token = baton_privacy::pieces(stored.as_str().unwrap_or_default()).next().filter(|_| is_typed);
            if let Some(baton_privacy::Piece::Token(token)) = token {
                let copy_of = (field.kind != FieldKind::Phone || field.secrecy.is_some()).then_some(token.id);
                own.push(baton_privacy::Found { kind: "phone".into(), range: found.range.clone(), copy_of });
            }
        }
        own.extend(self.phones_given(text, &fields, &asked));
        own.extend(self.lookalikes_of_secrets(text, &elsewhere));
        let is_unread = reads.iter().all(|read| read.found.is_err());
        let is_loose = reads.iter().all(|read| read.found.is_err() || self.takes_free_text(read.field));
        let restated = self.restated_secret(text).filter(|_| is_loose);
        // The user cannot see what is stored, so it is asked for again, and not guessed.
        let doubted = self.last_answered().filter(|last| fields.iter().any(|field| field.name == last.name));
        if let Some(field) = doubted.filter(|_| restated.is_some() && is_unread) {
            self.clear(&field.name);
            reads.clear();
        }
        own.extend(restated);
        // Beside other words or as an answer, such a number is likelier to be an amount or a year.
        if is_unread && (!text.trim().contains(' ') || speech::takes_back(text)) {
            own.extend(self.lookalikes_of_erased(text));
        }
        let spans = baton_privacy::Found::without_overlaps(own.into_iter().chain(protected.iter().cloned()).collect());
        let mut heard = Heard { text: self.vault.swap(text, &spans), ..Heard::default() };
        protected = spans;

        let answers_question = |read: &Read| asked.contains(&read.field.name) && read.found.is_ok();
        let is_all_of_it =
            |read: &Read| read.found.as_ref().is_ok_and(|found| found.range.len() + 2 >= text.trim().len());
        let is_short = text.split_whitespace().count() <= 3;
        let could_model_read = |read: &Read| self.has_model() && !read.field.local_only;
        let is_loose_text = |read: &Read| {
            answers_question(read)
                && self.takes_free_text(read.field)
                && !read.found.as_ref().is_ok_and(|found| found.evident)
        };
        if let Some(index) = reads.iter().position(|read| is_loose_text(read) && could_model_read(read)) {
            heard.tentative = Some(self.answer_from(reads.remove(index), text, &protected));
        }
        // A long message that cannot be read here may be a request, or something that a model can read.
        reads.retain(|read| {
            matches!(read.found, Ok(_) | Err(Stock::CannotChange))
                || is_short
                || !(could_model_read(read) || self.agent().is_router())
        });
        heard.plain_answer = heard.tentative.is_none()
            && reads.iter().any(|read| answers_question(read) || is_all_of_it(read) || read.found.is_err());
        heard.answers = reads.into_iter().map(|read| self.answer_from(read, text, &protected)).collect();
        heard
    }

    /// The whole message becomes one token, whether or not it is a valid answer. It is erased with any `transient` field in it.
    fn read_sensitive(
        &self,
        text: &str,
        field: &Field,
        transient: Option<&Field>,
        mut reads: Vec<Read>,
        protected: &[baton_privacy::Found],
    ) -> Heard {
        let value = reads.iter().find(|read| read.field.name == field.name).and_then(|read| read.found.as_ref().ok());
        let shown = value
            .zip(field.secrecy.as_ref())
            .and_then(|(found, secrecy)| self.seal(&field.name, found.value.clone(), secrecy, false).shown);
        let is_answered = value.is_some();
        // Until the secret is found, any other value read from the message could be it.
        if !is_answered {
            reads.retain(|read| read.field.secrecy.is_some() || read.field.kind == FieldKind::Email);
        }
        let entry = Entry {
            transient: transient.is_some(),
            ..Entry::secret(
                &format!("_{}", transient.unwrap_or(field).name),
                text.into(),
                shown.unwrap_or(REDACTED.into()),
            )
        };
        let reader = self.project.reader(field);
        let has_shape = !matches!(reader.kind, Kind::FreeText | Kind::Choice | Kind::Boolean)
            || (field.pattern.is_some() && reader.kind == Kind::FreeText);
        let is_question =
            reads.is_empty() && has_shape && speech::is_question(text) && text.split_whitespace().count() > 2;
        Heard {
            text: self.vault.keep_apart(entry),
            sensitive: true,
            gives_up: !is_answered && speech::gives_up(text),
            plain_answer: !reads.is_empty(),
            settled: !is_question,
            counted: is_question,
            for_models: is_question.then(|| self.without_values(text, field, protected)),
            answers: reads.into_iter().map(|read| self.answer_from(read, text, protected)).collect(),
            ..Heard::default()
        }
    }

    /// Lets a thread that has just been given the current message take the values that it plainly holds.
    pub fn read_forwarded(&mut self) {
        self.read_passed_on(false);
    }

    /// A message that `is_new` to the thread may replace values. A replayed one is older than they are.
    pub fn read_passed_on(&mut self, is_new: bool) {
        let Some(stored) =
            self.open_request().filter(|heard| !heard.sensitive && !heard.is_summary).map(|heard| heard.text.clone())
        else {
            return;
        };
        self.read_request(&stored, is_new);
    }

    pub fn read_request(&mut self, stored: &Text, is_new: bool) {
        if baton_privacy::is_sensitive(&stored.clone().into()) {
            return;
        }
        self.expect(stored.as_stored().len() * self.project.reading_cost(&self.state.thread.agent));
        let (text, protected) = self.vault.reopen(stored.as_stored(), &self.project.detector);
        let (mut fields, _) = self.fields_in_play("");
        // A secret found now would already be in the stored message, so it is asked for instead.
        fields.retain(|field| {
            field.secrecy.is_none() && field.judged_rule.is_none() && (is_new || !self.has_value(field))
        });
        let reads = self.read_fields(&text, &fields, &[], &protected);
        if is_new {
            self.drop_values_in_doubt(&text, &fields, &reads);
        }
        let found: Vec<(&Field, Answer)> =
            reads.into_iter().map(|read| (read.field, self.answer_from(read, &text, &protected))).collect();
        let mut filled = Vec::new();
        for (field, value) in found.into_iter().filter_map(|(field, answer)| Some((field, answer.value.ok()?))) {
            self.fill(field, value, Source::User);
            filled.push(field.name.as_str());
        }
        self.note_collected(&filled);
    }
}

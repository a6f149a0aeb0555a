//! Collecting fields: which are missing, and storing what the user answers.

mod ask;
mod assign;
mod corrections;
mod extract;
mod read;
mod reader;
mod suspects;
mod validate;

use baton_abl::program::*;
use baton_abl::value::{is_blank, to_text};
use baton_nlu::speech;
use baton_privacy::Entry;
use serde_json::{Map, Value, json};

pub(crate) use self::ask::join;
pub(crate) use self::reader::{Reader, readers};
use crate::flow::Raised;
use crate::model::Thought;
use crate::reply::Stock;
use crate::state::{Pending, Slot, Source};
use crate::turn::{Move, Step, Turn};

/// What a message says about one field: its value in stored form, or why it was refused.
#[derive(Clone, Debug)]
pub(crate) struct Answer {
    pub field: String,
    pub value: Result<Value, Stock>,
}

impl<'a> Turn<'a> {
    /// The form that the agent waits on, if it is in a step that has one.
    pub fn current_form(&self) -> Option<&'a Form> {
        let aside = if let Some(Pending::Form { at }) = self.state.thread.pending { Some(at) } else { None };
        match self.op_at(aside.or(self.state.thread.at))? {
            Op::Gather(form) => Some(form),
            Op::Reason(reasoning) if !reasoning.form.fields.is_empty() => Some(&reasoning.form),
            _ => None,
        }
    }

    pub fn current_fields(&self) -> &'a [Field] {
        self.current_form().map_or(&self.agent().gather, |form| &form.fields)
    }

    pub fn has_value(&self, field: &Field) -> bool {
        self.state.thread.values.get(&field.name).is_some_and(|slot| {
            let satisfier = match slot.source {
                Source::User => Satisfier::UserInput,
                Source::Tool => Satisfier::AuthoritativeTool,
                Source::System | Source::Model => Satisfier::System,
            };
            !is_blank(&slot.value) && (field.satisfied_by.is_empty() || field.satisfied_by.contains(&satisfier))
        })
    }

    pub fn is_active(&mut self, field: &Field) -> bool {
        if let Activation::When(condition) = &field.activation {
            // Remembered, since `all_fields_gathered` is read in the middle of other evaluations.
            self.state.thread.reset_count("inactive", &field.name);
            if !self.holds(&condition.expr) {
                self.state.thread.count_up("inactive", &field.name);
            }
        }
        self.is_due(field)
    }

    /// Whether the field is active, going by when its condition was last tested.
    pub fn is_due(&self, field: &Field) -> bool {
        match &field.activation {
            Activation::Always => true,
            Activation::Progressive => field
                .depends_on
                .iter()
                .all(|on| self.state.thread.get(&on.name).is_some_and(|slot| !is_blank(&slot.value))),
            Activation::When(_) => self.state.thread.count("inactive", &field.name) == 0,
        }
    }

    /// The required fields that have no value, whether or not they are active.
    pub fn unfilled<'f>(&self, fields: &'f [Field]) -> impl Iterator<Item = &'f Field> {
        fields.iter().filter(|field| field.needs_answer() && !field.never_asked && !self.has_value(field))
    }

    /// The fields to ask for, in declared order.
    pub fn missing<'f>(&mut self, fields: &'f [Field]) -> Vec<&'f Field> {
        let mut missing: Vec<&Field> = self.unfilled(fields).collect();
        missing.retain(|field| self.is_active(field));
        missing
    }

    /// Once nothing is missing, the fields that the user left alone take their defaults.
    pub fn store_defaults(&mut self, fields: &[Field]) {
        if self.missing(fields).is_empty() || self.agent().is_router() {
            for (field, default) in fields.iter().filter_map(|field| Some((field, field.default.as_ref()?))) {
                if !self.has_value(field) && self.is_active(field) {
                    self.write(
                        &field.name,
                        Slot::new(self.vault.protect(default, &self.project.detector), Source::System),
                    );
                }
            }
        }
    }

    /// A valid value in stored form. The field's own type may say that it is protected.
    pub fn stored_for(&self, field: &Field, plain: Value) -> Value {
        let kind = [(FieldKind::Email, "email"), (FieldKind::Phone, "phone")]
            .into_iter()
            .find(|(kind, _)| *kind == field.kind);
        match (&field.secrecy, kind.filter(|_| self.project.detector.finds_personal_data())) {
            (Some(secrecy), _) => self.vault.keep(self.seal(&field.name, plain, secrecy, field.transient)).into(),
            _ if field.transient => {
                self.vault.keep(Entry { transient: true, ..Entry::detected(&field.name, plain) }).into()
            }
            (None, Some((_, kind))) if !plain.is_array() => self.vault.keep(Entry::detected(kind, plain)).into(),
            (None, _) => self.vault.protect(&plain, &self.project.detector),
        }
    }

    pub fn fill(&mut self, field: &Field, stored: Value, source: Source) {
        let was_cleared = !self.has_value(field);
        let corrects = !was_cleared && self.state.thread.values[&field.name].value != stored;
        if !self.write(&field.name, Slot::new(stored, source)) {
            return;
        }
        for dependent in self
            .current_fields()
            .iter()
            .filter(|other| corrects && other.depends_on.iter().any(|on| on.name == field.name))
        {
            self.clear(&dependent.name);
            self.withdraw_answer(&dependent.name);
        }
        if corrects {
            self.forget_findings_about(&field.name);
        }
        if corrects || (was_cleared && self.state.thread.built_on.contains_key(&field.name)) {
            self.note_changed(&field.name);
        }
        self.state.thread.waiver.take_if(|waiver| waiver.answers.contains(&field.name));
        self.retire_offers();
        self.state.thread.reset_count("invalid", &field.name);
        self.state.thread.reset_count("unanswered", &field.name);
        self.state.thread.asked.retain(|asked| *asked != field.name);
        self.recall_on(&format!("entity:{}:extracted", field.name));
        self.heard.iter_mut().for_each(|heard| heard.gave_values = true);
    }

    pub fn note_collected(&mut self, fields: &[&str]) {
        if !fields.is_empty() {
            let mode = if self.agent().flow.is_some() { "gather" } else { "reasoning_gather" };
            self.note("dsl_collect", json!({"mode": mode, "fields": fields}));
        }
    }

    pub fn field_declared(&self, name: &str) -> Option<&'a Field> {
        self.current_fields().iter().find(|field| field.name == name).or(self.agent().field(name))
    }

    pub fn field_named(&self, name: &str) -> Option<std::borrow::Cow<'a, Field>> {
        let declared = self.field_declared(name);
        declared.map(std::borrow::Cow::Borrowed).or_else(|| self.argument_field(name).map(std::borrow::Cow::Owned))
    }

    /// Stores what was read from the message. Gives a move when a handler takes over.
    pub async fn apply_answers(&mut self) -> Step<Option<Move>> {
        let answers = self.heard.as_mut().map(|heard| std::mem::take(&mut heard.answers)).unwrap_or_default();
        let (mut filled, mut refused) = (Vec::new(), Vec::new());
        for Answer { field: name, value } in &answers {
            let Some(field) = self.field_named(name) else { continue };
            let value = match value {
                Ok(value) if !self.passes_judgement(&field, value).await? => Err(Stock::Invalid("value")),
                value => value.clone(),
            };
            match value {
                Ok(value) => {
                    self.fill(&field, value, Source::User);
                    filled.push(name.as_str());
                }
                Err(reason) => refused.push(Answer { field: name.clone(), value: Err(reason) }),
            }
        }
        self.note_collected(&filled);
        let Some(heard) = self.heard.as_mut().filter(|_| !refused.is_empty()) else { return Ok(None) };
        // The reasons stay with the message until the question is asked again.
        (heard.answers, heard.counted) = (refused.clone(), true);
        for answer in refused.into_iter().filter(|answer| matches!(answer.value, Err(Stock::Invalid(_)))) {
            if let Some(field) = self.field_named(&answer.field)
                && let Some(next) = self.count_invalid(&field).await?
            {
                return Ok(Some(next));
            }
        }
        Ok(None)
    }

    /// A rule in words fails closed, and a sensitive value is never shown to a model to be judged.
    async fn passes_judgement(&mut self, field: &Field, stored: &Value) -> Step<bool> {
        let Some(rule) = &field.judged_rule else { return Ok(true) };
        let question = format!("Does this value satisfy the rule? Rule: {rule}");
        Ok(field.secrecy.is_none() && self.judge(&question, &to_text(stored)).await? == Some(true))
    }

    pub async fn count_invalid(&mut self, field: &Field) -> Step<Option<Move>> {
        self.state.thread.count_up("unanswered", &field.name);
        if self.agent().flow.is_some() {
            self.count_attempt();
        }
        let count = self.state.thread.count_up("invalid", &field.name);
        self.note("validation_failed", json!({"field": field.name, "count": count}));
        if field.max_retries != Some(count) {
            return Ok(None);
        }
        self.note("validation_max_retries", json!({"field": field.name, "count": count, "limit": count}));
        Ok(match self.raise("validation_error", "max_retries_exceeded", json!({"field": field.name})).await? {
            Raised::Moves(Move::Goto(step)) if Some(&step) == self.state.thread.step.as_ref() => None,
            Raised::Moves(next) => Some(next),
            Raised::Handled | Raised::Unhandled => None,
        })
    }

    /// Counts a message that left the pending question unanswered. A router gives up on a field after three.
    pub async fn count_unanswered(&mut self) -> Step<Option<Move>> {
        let Some(heard) =
            self.heard.as_mut().filter(|heard| heard.number.is_some() && !heard.counted && !heard.gave_values)
        else {
            return Ok(None);
        };
        heard.counted = true;
        let asked = self.state.thread.asked.clone();
        asked.iter().for_each(|name| _ = self.state.thread.count_up("unanswered", name));
        Ok((self.agent().is_router() && asked.iter().any(|name| self.has_given_up_on(name))).then_some(Move::Resume))
    }

    pub fn has_given_up_on(&self, field: &str) -> bool {
        const MOST_ASKS: u32 = 3;
        self.agent().is_router() && self.state.thread.count("unanswered", field) >= MOST_ASKS
    }

    /// Holds values that a model inferred behind one question.
    pub fn confirm_inferred(&mut self, values: Map<String, Value>) -> Move {
        let details: Vec<String> =
            values.iter().map(|(name, value)| format!("{}: {}", name.replace('_', " "), to_text(value))).collect();
        let question = self.stock(Stock::ConfirmInferred, &[("details", details.join(", ").into())]);
        self.say_text(question);
        self.state.thread.asked.clear();
        self.state.thread.pending = Some(Pending::Inferred(values));
        Move::Wait
    }

    pub fn answer_inferred(&mut self, values: Map<String, Value>, assent: Option<bool>) -> Move {
        let Some(confirmed) = assent else { return self.confirm_inferred(values) };
        for (name, value) in values {
            match self.field_named(&name).filter(|_| confirmed) {
                Some(field) => self.fill(&field, value, Source::System),
                None => _ = self.state.thread.count_up("declined", &name),
            }
        }
        self.settle_message();
        Move::Resume
    }

    /// Takes the held-back free-text answer, once a model has passed up the chance to read the message.
    pub async fn take_tentative(&mut self) -> Step<Option<Thought>> {
        let Some(heard) = self.heard.as_mut().filter(|heard| heard.tentative.is_some()) else { return Ok(None) };
        heard.answers.extend(heard.tentative.take());
        heard.plain_answer = true;
        Ok(Some(self.apply_answers().await?.map_or(Thought::Recorded, Thought::Moves)))
    }

    pub fn is_question(&self) -> bool {
        self.request_words().is_some_and(|words| speech::is_non_answer(&words))
    }
}

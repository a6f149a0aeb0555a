//! The agent's fields: which are being gathered, which are missing, and how a value is stored.

use baton_abl::program::*;
use baton_abl::value::{is_blank, to_text};
use baton_nlu::values::{Kind, Locale, shape};
use baton_privacy::Entry;
use serde_json::Value;

use super::Scope;
use crate::thread::{Slot, Source};

impl<'a> Scope<'a> {
    /// The form that the agent waits on: a handler's `COLLECT`, or else the step's own.
    pub fn current_form(&self) -> Option<&'a Form> {
        let waiting = self.thread.run.frames.iter().rfind(|frame| frame.has_begun)?;
        match self.op_at(&waiting.at)? {
            Op::Gather(form) => Some(form),
            Op::Reason(reasoning) if !reasoning.form.fields.is_empty() => Some(&reasoning.form),
            _ => None,
        }
    }

    pub fn current_fields(&self) -> &'a [Field] {
        self.current_form().map_or(&self.agent().gather, |form| &form.fields)
    }

    pub fn has_value(&self, field: &Field) -> bool {
        self.thread.values.get(&field.name).is_some_and(|slot| {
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
            // The result is saved, because `all_fields_gathered` needs it during another evaluation and cannot run a
            // second.
            self.thread.counts.inactive.remove(&field.name);
            if !self.holds(&condition.expr) {
                self.thread.counts.inactive.insert(field.name.clone());
            }
        }
        self.is_due(field)
    }

    /// Whether the field is active, going by when its condition was last tested.
    pub fn is_due(&self, field: &Field) -> bool {
        match &field.activation {
            Activation::Always => true,
            Activation::Progressive => {
                field.depends_on.iter().all(|on| self.thread.get(&on.name).is_some_and(|slot| !is_blank(&slot.value)))
            }
            Activation::When(_) => !self.thread.counts.inactive.contains(&field.name),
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

    /// Once no required field is missing, gives the unanswered ones their defaults.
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
        match (&field.secrecy, kind.filter(|(_, kind)| self.project.detector.protects(kind))) {
            (Some(secrecy), _) => self.vault.keep(self.seal(&field.name, plain, secrecy, field.transient)).into(),
            _ if field.transient => {
                self.vault.keep(Entry { transient: true, ..Entry::detected(&field.name, plain) }).into()
            }
            (None, Some((_, kind))) if !plain.is_array() => self.vault.keep(Entry::detected(kind, plain)).into(),
            (None, _) if field.options.is_empty() => {
                self.vault.protect_field(&field.name, &plain, &self.project.detector)
            }
            (None, _) => self.vault.protect(&plain, &self.project.detector),
        }
    }

    /// A lookup table's spelling of an answer, in stored form. It is protected if the answer was.
    pub fn stored_respelt(&self, field: &Field, answer: &Value, plain: Value) -> Value {
        let typed = self.vault.open(answer);
        let was_detected = typed != *answer && field.secrecy.is_none() && !field.transient && !plain.is_array();
        match plain {
            plain if plain == typed => answer.clone(),
            plain if was_detected => self.vault.keep(Entry::detected("value", plain)).into(),
            plain => self.stored_for(field, plain),
        }
    }

    pub fn field_declared(&self, name: &str) -> Option<&'a Field> {
        self.current_fields().iter().find(|field| field.name == name).or(self.agent().field(name))
    }

    pub fn field_named(&self, name: &str) -> Option<std::borrow::Cow<'a, Field>> {
        let declared = self.field_declared(name);
        declared.map(std::borrow::Cow::Borrowed).or_else(|| self.argument_field(name).map(std::borrow::Cow::Owned))
    }

    pub fn has_given_up_on(&self, field: &str) -> bool {
        const MOST_ASKS: u32 = 3;
        self.agent().is_router() && self.thread.unanswered(field) >= MOST_ASKS
    }

    /// The field through which the user is asked for a tool's missing argument.
    pub fn argument_field(&self, name: &str) -> Option<Field> {
        let parameter =
            self.agent().tools.values().flat_map(|tool| &tool.parameters).find(|parameter| parameter.name == name)?;
        let kinds = [
            (Type::Number, FieldKind::Number),
            (Type::Integer, FieldKind::Integer),
            (Type::Boolean, FieldKind::Boolean),
            (Type::Date, FieldKind::Date),
            (Type::DateTime, FieldKind::DateTime),
            (Type::Time, FieldKind::Time),
        ];
        let kind = kinds
            .into_iter()
            .find(|(declared, _)| *declared == parameter.kind)
            .map_or(FieldKind::String, |(_, kind)| kind);
        let span = baton_abl::Span { file: usize::MAX, ..Default::default() };
        Some(Field {
            name: name.into(),
            span,
            kind,
            required: true,
            secrecy: self.agent().variable(name).and_then(|variable| variable.secrecy.clone()),
            ..Field::default()
        })
    }

    pub fn takes_free_text(&self, field: &Field) -> bool {
        let reader = self.project.reader(field);
        reader.open_ended
            || (reader.kind == Kind::FreeText
                && field.pattern.is_none()
                && field.shape == Shape::Single
                && field.kind != FieldKind::Password)
    }

    /// Whether the field takes a whole message, as a reason does, and not just a name or a place from it.
    pub fn takes_prose(&self, field: &Field) -> bool {
        let reader = self.project.reader(field);
        self.takes_free_text(field) && reader.sought.is_none() && reader.holds.is_none()
    }

    pub fn locale(&self) -> Locale<'_> {
        Locale { now: self.now(), timezone: self.shared.session.timezone.as_deref(), language: self.language() }
    }

    pub fn held_text(&self, name: &str) -> Option<String> {
        Some(to_text(&self.vault.open(&self.thread.values.get(name)?.value)).into())
    }

    /// Erases transient values. Of each code it keeps the number of digits and letters, so that the code is still
    /// protected if the user types it again.
    pub fn erase_transient(&mut self, due: impl Fn(&str) -> bool) {
        let erased = self.vault.erase_transient(due);
        if !erased.is_empty() {
            self.shared.ledger.erase_transient();
        }
        let codes = erased.iter().map(Entry::text).filter(|text| !text.contains(' ')).map(|code| shape(&code));
        let shapes = &mut self.shared.session.erased_shapes;
        shapes.extend(codes.filter(|(digits, _)| *digits > 0));
        shapes.sort_unstable();
        shapes.dedup();
    }
}

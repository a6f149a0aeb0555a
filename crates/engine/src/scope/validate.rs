//! Whether a value suits its field, and what to tell the user if it does not.

use baton_abl::program::{Fault, Field, FieldKind, Shape, Temporal, Type};
use baton_abl::value::{as_time, to_text};
use baton_nlu::values::Kind;
use serde_json::Value;

use super::{Scope, Stock};

impl Scope<'_> {
    pub fn today(&self) -> chrono::NaiveDate {
        let zone =
            self.shared.session.timezone.as_deref().and_then(|zone| zone.parse().ok()).unwrap_or(chrono_tz::Tz::UTC);
        self.now().with_timezone(&zone).date_naive()
    }

    /// Checks a plain value against the field's rules, and says why it fails.
    pub fn validate(&self, field: &Field, plain: &Value) -> Result<(), Stock> {
        let today = || self.today();
        let day = || to_text(plain).get(..10).and_then(|day| as_time(&day.into())).map(|time| time.date_naive());
        let is_past = |temporal| temporal == Some(Temporal::Past) || self.project.reader(field).is_birth_date;
        match (field.check(plain), field.temporal) {
            (Err(Fault::WrongType(_) | Fault::NotAnOption(_)), _) => Err(self.unreadable(field)),
            (Err(_), _) => Err(Stock::Invalid("value")),
            (_, Some(Temporal::Future)) if day().is_some_and(|day| day < today()) => Err(Stock::Invalid("future")),
            (_, temporal) if is_past(temporal) && day().is_some_and(|day| day > today()) => Err(Stock::Invalid("past")),
            _ => Ok(()),
        }
    }

    pub fn unreadable(&self, field: &Field) -> Stock {
        Stock::Invalid(match self.project.reader(field).kind {
            _ if field.shape == Shape::Range => "range",
            Kind::Phone => "phone",
            Kind::Email => "email",
            Kind::Integer | Kind::Number | Kind::Figure { money: false } => "number",
            Kind::Currency | Kind::Figure { money: true } => "currency",
            Kind::Boolean => "boolean",
            Kind::Date if self.project.reader(field).is_birth_date => "birth",
            Kind::Date => "date",
            Kind::DateTime => "datetime",
            Kind::Time { .. } => "time",
            Kind::Choice => "option",
            Kind::FreeText | Kind::Identifier => "value",
        })
    }

    /// A model's value for a field, in stored form, if it passes the same rules as a typed one.
    pub fn checked_for(&self, field: &Field, stored: &Value) -> Result<Value, Stock> {
        let plain = self.vault.open(stored);
        let as_option = field.options.iter().find(|option| {
            std::iter::once(&option.value)
                .chain(&option.synonyms)
                .any(|name| name.eq_ignore_ascii_case(&to_text(&plain)))
        });
        let converted = match as_option.map_or(plain.clone(), |option| option.value.clone().into()) {
            value if field.check(&value).is_ok() => value,
            value if field.kind.is_numeric() => Type::Number.convert(value.clone()).unwrap_or(value),
            value if field.kind == FieldKind::Boolean => Type::Boolean.convert(value.clone()).unwrap_or(value),
            value => Type::String.convert(value.clone()).unwrap_or(value),
        };
        self.validate(field, &converted)?;
        let has_tokens = plain != *stored;
        Ok(if has_tokens && (converted == plain || baton_privacy::is_sensitive(stored)) {
            stored.clone()
        } else {
            self.stored_for(field, converted)
        })
    }
}

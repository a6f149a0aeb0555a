//! Whether a value fits a field or a type, and the same rules as JSON Schema.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::{Agent, Field, FieldKind, Member, Shape, Type};
use crate::value::{Map, TIME_OF_DAY, Value, as_number, as_time, as_time_of_day, is_blank, number, to_text};

/// Why a value does not fit. The wording never quotes the value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("is required")]
    Missing,
    #[error("is not a field of this agent")]
    Undeclared,
    #[error("must be of type {0}")]
    WrongType(&'static str),
    #[error("must be one of: {0}")]
    NotAnOption(String),
    #[error("must have at most {0} characters")]
    TooLong(usize),
    #[error("must be at least {0}")]
    TooSmall(f64),
    #[error("must be at most {0}")]
    TooLarge(f64),
    #[error("does not match its pattern")]
    Mismatch,
}

static EMAIL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[^@\s]+@[^@\s.]+(\.[^@\s.]+)+$").expect("a valid pattern"));

impl FieldKind {
    fn json_type(self) -> &'static str {
        match self {
            FieldKind::Integer => "integer",
            FieldKind::Number | FieldKind::Currency => "number",
            FieldKind::Boolean => "boolean",
            FieldKind::Object => "object",
            FieldKind::Array => "array",
            _ => "string",
        }
    }

    fn format(self) -> Option<&'static str> {
        match self {
            FieldKind::Date => Some("date"),
            FieldKind::DateTime => Some("date-time"),
            FieldKind::Email => Some("email"),
            _ => None,
        }
    }

    /// JSON Schema's own format `time` has seconds and an offset, so a time of day is described by a pattern.
    fn pattern(self) -> Option<&'static str> {
        (self == FieldKind::Time).then_some(TIME_OF_DAY)
    }

    fn described(self) -> &'static str {
        match self {
            FieldKind::Time => "time (HH:MM)",
            _ => self.format().unwrap_or(self.json_type()),
        }
    }

    /// Whether the value is of this kind's JSON type.
    pub(crate) fn holds(self, value: &Value) -> bool {
        match value {
            Value::Number(n) => {
                self.is_numeric() && (self != FieldKind::Integer || n.as_f64().is_some_and(|n| n.fract() == 0.0))
            }
            Value::Bool(_) => self == FieldKind::Boolean,
            Value::Object(_) => self == FieldKind::Object,
            Value::Array(_) => self == FieldKind::Array,
            Value::String(_) => self.json_type() == "string",
            Value::Null => false,
        }
    }
}

impl Field {
    pub fn check(&self, value: &Value) -> Result<(), Fault> {
        match (self.shape, value) {
            (Shape::Single, value) => self.check_one(value),
            (Shape::List, Value::Array(items)) => items.iter().try_for_each(|item| self.check_one(item)),
            (Shape::Range, Value::Object(ends)) => ends.values().try_for_each(|end| self.check_one(end)),
            (Shape::Preferences, Value::Object(groups)) => groups.values().try_for_each(|group| {
                group.as_array().ok_or(Fault::WrongType("array"))?.iter().try_for_each(|item| self.check_one(item))
            }),
            (Shape::List, _) => Err(Fault::WrongType("array")),
            _ => Err(Fault::WrongType("object")),
        }
    }

    fn check_one(&self, value: &Value) -> Result<(), Fault> {
        let text = to_text(value);
        let well_formed = match self.kind {
            FieldKind::Date => text.parse::<chrono::NaiveDate>().is_ok(),
            FieldKind::DateTime => as_time(value).is_some(),
            FieldKind::Time => as_time_of_day(value).is_some(),
            FieldKind::Email => EMAIL.is_match(&text),
            FieldKind::Phone => {
                (7..=15).contains(&text.matches(char::is_numeric).count()) && !text.contains(char::is_alphabetic)
            }
            _ => true,
        };
        if !self.kind.holds(value) || !well_formed {
            return Err(Fault::WrongType(self.kind.described()));
        }
        if !self.options.is_empty() && !self.options.iter().any(|option| option.value == text) {
            return Err(Fault::NotAnOption(
                self.options.iter().map(|option| option.value.as_str()).collect::<Vec<_>>().join(", "),
            ));
        }
        // On text, the bounds apply to its length.
        let length = text.chars().count();
        let size = value.as_f64().unwrap_or(length as f64);
        match (self.max_length, self.min, self.max) {
            (Some(most), ..) if length > most => Err(Fault::TooLong(most)),
            (_, Some(least), _) if size < least => Err(Fault::TooSmall(least)),
            (.., Some(most)) if size > most => Err(Fault::TooLarge(most)),
            _ if self.pattern.as_ref().is_some_and(|pattern| !pattern.is_match(&text)) => Err(Fault::Mismatch),
            _ => Ok(()),
        }
    }

    pub fn json_schema(&self) -> Value {
        let numeric = self.kind.is_numeric();
        let options: Vec<Value> = self
            .options
            .iter()
            .map(|option| serde_json::from_str(&option.value).ok().filter(|_| numeric).unwrap_or(json!(option.value)))
            .collect();
        let one = without_nulls([
            ("type", self.kind.json_type().into()),
            ("format", self.kind.format().into()),
            ("enum", (!options.is_empty()).then_some(options).into()),
            ("pattern", self.pattern.as_ref().map(Regex::as_str).or(self.kind.pattern()).into()),
            (if numeric { "minimum" } else { "minLength" }, self.min.map(number).into()),
            (
                if numeric { "maximum" } else { "maxLength" },
                self.max.map(number).or(self.max_length.filter(|_| !numeric).map(Value::from)).into(),
            ),
        ]);
        let list = json!({"type": "array", "items": one});
        let mut schema = match self.shape {
            Shape::Single => one,
            Shape::List => list,
            Shape::Range => json!({"type": "object", "properties": {"low": one, "high": one}}),
            Shape::Preferences => {
                json!({"type": "object", "properties": {"accept": list, "desire": list, "avoid": list, "refuse": list}})
            }
        };
        let prompt = self.prompt.as_ref().map(|prompt| &prompt.source);
        let notes: Vec<&str> =
            self.description.as_ref().or(prompt).into_iter().chain(&self.hints).map(String::as_str).collect();
        if !notes.is_empty() {
            schema["description"] = notes.join(" ").into();
        }
        schema
    }
}

fn without_nulls<const N: usize>(entries: [(&str, Value); N]) -> Value {
    entries.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

impl Type {
    /// Null fits every type: it is how a value is cleared.
    pub fn admits(&self, value: &Value) -> bool {
        match (self, value) {
            (Type::Any, _) | (_, Value::Null) => true,
            (Type::String, Value::String(_)) | (Type::Number, Value::Number(_)) | (Type::Boolean, Value::Bool(_)) => {
                true
            }
            (Type::Integer, value) => FieldKind::Integer.holds(value),
            (Type::Date | Type::DateTime, value) => as_time(value).is_some(),
            (Type::Time, value) => as_time_of_day(value).is_some(),
            (Type::Enum(options), value) => options.iter().any(|option| *option == to_text(value)),
            (Type::Array(item), Value::Array(items)) => items.iter().all(|value| item.admits(value)),
            (Type::Object(members), Value::Object(entries)) => members
                .iter()
                .all(|member| entries.get(&member.name).map_or(member.optional, |value| member.kind.admits(value))),
            (Type::Union(kinds), value) => kinds.iter().any(|kind| kind.admits(value)),
            _ => false,
        }
    }

    /// Converts between text, numbers and booleans where nothing is lost.
    pub fn convert(&self, value: Value) -> Option<Value> {
        let converted = match (self, &value) {
            (Type::String, Value::Number(_) | Value::Bool(_)) => to_text(&value).into(),
            (Type::Number | Type::Integer, Value::String(_)) => number(as_number(&value)?),
            (Type::Boolean | Type::Array(_) | Type::Object(_), Value::String(text)) => {
                serde_json::from_str(text).ok()?
            }
            _ => value,
        };
        self.admits(&converted).then_some(converted)
    }

    /// The value with only the keys that the type declares.
    pub fn declared_part(&self, value: &Value) -> Value {
        match (self, value) {
            (Type::Array(item), Value::Array(items)) => items.iter().map(|value| item.declared_part(value)).collect(),
            (Type::Object(members), Value::Object(entries)) if !members.is_empty() => {
                let kept = |member: &Member| {
                    Some((member.name.clone(), member.kind.declared_part(entries.get(&member.name)?)))
                };
                members.iter().filter_map(kept).collect()
            }
            _ => value.clone(),
        }
    }

    pub fn json_schema(&self) -> Value {
        match self {
            Type::Any => json!({}),
            Type::String => json!({"type": "string"}),
            Type::Number => json!({"type": "number"}),
            Type::Integer => json!({"type": "integer"}),
            Type::Boolean => json!({"type": "boolean"}),
            Type::Date => json!({"type": "string", "format": "date"}),
            Type::DateTime => json!({"type": "string", "format": "date-time"}),
            Type::Time => json!({"type": "string", "pattern": TIME_OF_DAY}),
            Type::Enum(options) => json!({"type": "string", "enum": options}),
            Type::Array(item) => json!({"type": "array", "items": item.json_schema()}),
            Type::Object(members) if members.is_empty() => json!({"type": "object"}),
            Type::Object(members) => object_schema(
                members.iter().map(|member| (member.name.as_str(), member.kind.json_schema(), !member.optional)),
            ),
            Type::Union(kinds) if kinds.is_empty() => json!({"type": "null"}),
            Type::Union(kinds) => json!({"anyOf": kinds.iter().map(Type::json_schema).collect::<Vec<_>>()}),
        }
    }
}

/// An object's schema from each property's name, schema and whether it is required.
pub fn object_schema<'a>(properties: impl IntoIterator<Item = (&'a str, Value, bool)>) -> Value {
    let (mut schemas, mut required) = (Map::new(), Vec::new());
    for (name, schema, is_required) in properties {
        schemas.entry(name).or_insert(schema);
        required.extend(is_required.then_some(name));
    }
    json!({"type": "object", "properties": schemas, "required": required})
}

impl Agent {
    /// The schema of the handoff object that this agent takes.
    pub fn handoff_schema(&self) -> Value {
        let mut schema = match &self.accepts {
            Some(fields) => {
                object_schema(fields.iter().map(|field| (field.name.as_str(), field.json_schema(), field.required)))
            }
            None => {
                let variables = self
                    .memory
                    .session
                    .values()
                    .filter(|variable| !variable.read_only && !self.keeps_to_itself(&variable.name));
                let fields = self.fields().map(|field| (field.name.as_str(), field.json_schema(), false));
                object_schema(
                    fields
                        .chain(variables.map(|variable| (variable.name.as_str(), variable.kind.json_schema(), false))),
                )
            }
        };
        schema["additionalProperties"] = self.accepts.is_none().into();
        schema
    }

    /// Whether the agent gives the variable its value, as with `verified`, and neither asks for it nor `ACCEPTS` it. An
    /// outside system may not set such a variable.
    pub fn keeps_to_itself(&self, name: &str) -> bool {
        let is_input = self.accepts.is_some() || self.every_field().any(|field| field.name == name);
        let is_written = || self.writes.iter().any(|write| crate::value::root(&write.name) == name);
        !is_input && (self.variable(name).is_some_and(|variable| variable.initial.is_some()) || is_written())
    }

    /// Checks one entry of a handoff object against `ACCEPTS`, or else against `GATHER` and `MEMORY`.
    pub fn check_entry(&self, name: &str, value: &Value) -> Result<(), Fault> {
        match (&self.accepts, self.field(name), self.variable(name)) {
            (Some(fields), ..) => fields.iter().find(|field| field.name == name).ok_or(Fault::Undeclared)?.check(value),
            (None, Some(field), _) => field.check(value),
            (None, None, Some(variable)) if !variable.kind.admits(value) => {
                Err(Fault::WrongType("that its variable declares"))
            }
            _ => Ok(()),
        }
    }

    /// Every way in which a whole handoff object fails its schema.
    pub fn handoff_faults(&self, object: &Map<String, Value>) -> Vec<(String, Fault)> {
        let missing = self
            .accepts
            .iter()
            .flatten()
            .filter(|field| field.required && object.get(&field.name).is_none_or(is_blank));
        let given = object.iter().filter(|(_, value)| !value.is_null());
        let malformed = given.filter_map(|(name, value)| Some((name.clone(), self.check_entry(name, value).err()?)));
        missing.map(|field| (field.name.clone(), Fault::Missing)).chain(malformed).collect()
    }

    /// A value of the type that `name` is declared with, where that is known.
    pub(crate) fn sample_of(&self, name: &str) -> Option<Value> {
        let field =
            self.field(name).filter(|field| field.shape == Shape::Single).map(|field| field.kind.json_type().into());
        let declared: Value = field.or_else(|| Some(self.variable(name)?.kind.json_schema().get("type")?.clone()))?;
        Some(match declared.as_str()? {
            "string" => json!(""),
            "boolean" => json!(true),
            "object" => json!({}),
            "array" => json!([]),
            _ => json!(1),
        })
    }
}

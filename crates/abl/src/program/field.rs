use regex::Regex;

use super::*;
use crate::value::Value;

/// A value to gather, or one that a handoff object may hold.
#[derive(Clone, Debug, Default)]
pub struct Field {
    pub name: String,
    pub span: Span,
    pub prompt: Option<Template>,
    pub message_key: Option<String>,
    pub description: Option<String>,
    pub hints: Vec<String>,
    pub kind: FieldKind,
    pub required: bool,
    pub default: Option<Value>,
    pub options: Vec<FieldOption>,
    /// The list in which the options are found, in place of `options`.
    pub listed: Option<ListedOptions>,
    /// The lookup table that must have the value.
    pub lookup: Option<Named>,
    pub pattern: Option<Regex>,
    /// A rule in words, for a model to judge.
    pub judged_rule: Option<String>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub max_length: Option<usize>,
    pub temporal: Option<Temporal>,
    pub unit: Option<String>,
    pub retry_prompt: Option<Template>,
    pub max_retries: Option<u32>,
    /// The pattern that finds the value in a message, and the group that holds it.
    pub extraction: Option<(Regex, usize)>,
    /// No model may fill the field.
    pub local_only: bool,
    pub infer: Option<Inference>,
    pub never_asked: bool,
    pub activation: Activation,
    pub depends_on: Vec<Named>,
    /// Empty when any source counts.
    pub satisfied_by: Vec<Satisfier>,
    pub shape: Shape,
    pub secrecy: Option<Secrecy>,
    pub transient: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FieldKind {
    /// `string`: one value if its name or prompt asks for one, else free text.
    #[default]
    String,
    FreeText,
    Password,
    Passcode,
    Integer,
    Number,
    Currency,
    Boolean,
    Date,
    DateTime,
    /// A time of day, stored as `HH:MM`.
    Time,
    Email,
    Phone,
    Enum,
    Object,
    Array,
}

impl FieldKind {
    pub fn is_numeric(self) -> bool {
        matches!(self, FieldKind::Integer | FieldKind::Number | FieldKind::Currency)
    }
}

#[derive(Clone, Debug)]
pub struct FieldOption {
    pub value: String,
    pub synonyms: Vec<String>,
}

/// Options that are made from the items of a list, when they are offered.
#[derive(Clone, Debug)]
pub struct ListedOptions {
    pub from: Named,
    /// With none, the item's `id` or `value`, or else the item itself.
    pub id: Option<Template>,
    /// With none, the item's `label`, or else its id.
    pub label: Option<Template>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Temporal {
    Past,
    Future,
}

#[derive(Clone, Copy, Debug)]
pub struct Inference {
    pub confidence: f64,
    pub confirm: bool,
}

#[derive(Clone, Debug, Default)]
pub enum Activation {
    #[default]
    Always,
    /// Active once every field in `depends_on` has a value.
    Progressive,
    When(Condition),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Satisfier {
    UserInput,
    AuthoritativeTool,
    System,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Single,
    List,
    Range,
    Preferences,
}

/// How a sensitive value is shown to its user.
#[derive(Clone, Debug, Default)]
pub struct Secrecy {
    pub display: SecretDisplay,
    pub pii_type: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum SecretDisplay {
    #[default]
    Redact,
    Replace,
    Mask {
        first: usize,
        last: usize,
        fill: char,
    },
}

impl Field {
    /// Whether a value needs a lookup table, a list or a model to check it, and not just the field's own rules.
    pub fn is_checked_late(&self) -> bool {
        self.judged_rule.is_some() || self.lookup.is_some() || self.listed.is_some()
    }

    pub fn needs_answer(&self) -> bool {
        self.required && self.default.is_none()
    }
}

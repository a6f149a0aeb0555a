//! What starts a turn.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::sparse::is_default;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Start(Start),
    Message {
        text: String,
    },
    /// A control that the last reply offered.
    Action {
        id: String,
        value: Option<String>,
    },
    Update(Update),
    /// A person at the desk speaks, in the escalation with this number.
    DeskMessage {
        escalation: u32,
        name: String,
        text: String,
    },
    Resolve {
        escalation: u32,
        decision: String,
        fields: Map<String, Value>,
    },
    /// A remote agent has posted to the callback with this id.
    Callback {
        id: String,
        body: Value,
    },
    /// The callback with this id has not come in time.
    CallbackExpired {
        id: String,
    },
    /// The conversation was found idle when it had this many messages.
    Expire {
        messages: u32,
    },
    /// The system that started the conversation has called it off.
    Withdraw,
}

impl Input {
    /// Roughly the bytes that it takes in memory.
    pub fn footprint(&self) -> usize {
        let of = |map: &Map<String, Value>| map.values().map(baton_abl::value::footprint).sum::<usize>();
        match self {
            Input::Start(Start { update, handoff, referral, .. }) => {
                let object = handoff.as_ref().map_or(0, |(_, object)| of(object));
                let texts = referral.history.iter().map(Said::text).chain(&referral.summary);
                of(&update.values) + of(&update.metadata) + object + texts.map(String::len).sum::<usize>()
            }
            Input::Update(update) => of(&update.values) + of(&update.metadata),
            Input::Withdraw => 0,
            Input::Resolve { fields, .. } => of(fields),
            Input::Message { text } | Input::DeskMessage { text, .. } | Input::Action { value: Some(text), .. } => {
                text.len()
            }
            Input::Callback { body, .. } => baton_abl::value::footprint(body),
            Input::Action { .. } | Input::CallbackExpired { .. } | Input::Expire { .. } => 0,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub channel: Option<String>,
    pub update: Update,
    /// An entry point, and the handoff object that an outside system brings to it.
    pub handoff: Option<(String, Map<String, Value>)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub referral: Box<Referral>,
    /// The user has already written, and their message comes next. It cannot answer a question that they have not seen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub precedes_message: bool,
}

/// The `agent` of a reply that was given elsewhere, and brought along in a [`Referral`]. No ABL name has this form.
pub const OUTSIDE_AGENT: &str = "(outside)";

/// What comes with a handoff object from an outside agent that has talked with the customer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Referral {
    /// The name that the outside agent gives for itself.
    pub from: Option<String>,
    pub summary: Option<String>,
    /// Oldest first. The last of the user's messages is their request.
    pub history: Vec<Said>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Said {
    ByUser(String),
    ToUser(String),
}

impl Said {
    pub fn text(&self) -> &String {
        let (Said::ByUser(text) | Said::ToUser(text)) = self;
        text
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Update {
    pub values: Map<String, Value>,
    pub metadata: Map<String, Value>,
    pub language: Option<String>,
    pub timezone: Option<String>,
}

/// Input that the conversation cannot take. It changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub code: String,
    pub message: String,
    /// Each field at fault, and what is wrong with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<(String, String)>,
}

impl Refusal {
    pub fn new(code: &str, message: impl Into<String>) -> Refusal {
        Refusal { code: code.into(), message: message.into(), fields: Vec::new() }
    }

    pub fn already_resolved() -> Refusal {
        Refusal::new("escalation_already_resolved", "this escalation has been resolved")
    }

    pub(crate) fn of_fields(code: &str, fields: Vec<(String, String)>) -> Result<(), Refusal> {
        let problems: Vec<String> = fields.iter().map(|(field, problem)| format!("`{field}` {problem}")).collect();
        if fields.is_empty() {
            Ok(())
        } else {
            Err(Refusal { code: code.into(), message: problems.join("; "), fields })
        }
    }
}

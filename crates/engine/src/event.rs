//! What a turn leaves behind for the client.

use baton_privacy::Text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Refusal;
use crate::conceal::{Conceal, conceals};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Message(Message),
    AgentChanged {
        from: String,
        to: String,
    },
    Error(Refusal),
    /// The conversation's language has changed, or is first known.
    Language {
        tag: String,
    },
    /// The controls of earlier turns can no longer be used.
    ActionsClosed,
}

impl Event {
    pub fn message(&self) -> Option<&Message> {
        if let Event::Message(message) = self { Some(message) } else { None }
    }

    /// Whether a client gets it as an event of its own. A model's tool calls are history for that model alone.
    pub fn is_for_client(&self) -> bool {
        match self {
            Event::Message(message) => message.role != Role::Tool,
            Event::AgentChanged { .. } | Event::Error(_) => true,
            // These are told with the turn's end.
            Event::Language { .. } | Event::ActionsClosed => false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    #[default]
    Assistant,
    /// A person at the desk.
    Human,
    Tool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    /// Who spoke, or for a user's message, who was listening.
    pub agent: String,
    pub text: Text,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Offer>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub formats: Vec<(String, Text)>,
    /// Printed values that look like Markdown, and must be shown as they are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quotes: Vec<Text>,
    /// The message asks for a sensitive value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    /// The transcript keeps it, but it is in no agent's thread.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unheard: bool,
    /// What models read in place of `text`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_models: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<Box<ToolExchange>>,
}

/// A control on a reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub kind: String,
    pub id: String,
    pub label: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Text>,
    /// Each option's value and label.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<(Text, Text)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolExchange {
    pub call: ModelCall,
    pub result: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelCall {
    pub name: String,
    /// An object, or else what the model wrote in place of one.
    pub arguments: Value,
    /// What led to the call, which some providers want back with it. It is opaque here, and never leaves its thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
}

impl Offer {
    pub(crate) fn button(id: &str, label: Text) -> Offer {
        Offer { kind: "button".into(), id: id.into(), label, value: None, options: Vec::new() }
    }
}

conceals!(Message: text, actions, formats, quotes, for_models, tool);
conceals!(ToolExchange: call, result);
conceals!(ModelCall: arguments);

impl Conceal for Offer {
    fn conceal(&mut self, secrets: &baton_privacy::LateSecrets) {
        let of_options = self.options.iter_mut().flat_map(|(value, label)| [value, label]);
        of_options.chain([&mut self.label]).chain(&mut self.value).for_each(|text| text.conceal(secrets));
    }
}

impl Conceal for Event {
    fn conceal(&mut self, secrets: &baton_privacy::LateSecrets) {
        if let Event::Message(message) = self {
            message.conceal(secrets);
        }
    }
}

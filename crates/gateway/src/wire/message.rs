//! A message and a conversation's status, as a client sees them.

use std::collections::BTreeMap;

use baton_engine::Role;
use baton_privacy::Text;
use baton_router::TurnView;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::wire::markdown;

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Active,
    Escalated,
    Completed,
}

impl From<baton_engine::Status> for Status {
    fn from(status: baton_engine::Status) -> Status {
        match status {
            baton_engine::Status::Active => Status::Active,
            baton_engine::Status::Escalated => Status::Escalated,
            baton_engine::Status::Completed => Status::Completed,
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Speaker {
    User,
    Assistant,
    /// A person at the desk.
    Human,
}

#[derive(Serialize, ToSchema)]
pub struct Message {
    role: Speaker,
    pub(crate) agent: String,
    pub(crate) text: String,
    /// Controls to show. Answer with `action`, or with a label as `text`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub(crate) actions: Vec<Action>,
    /// The same reply in other formats, such as `markdown`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(required = false)]
    formats: BTreeMap<String, String>,
    /// The reply's Markdown, parsed and safe to draw. Without it, `text` says it all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub(crate) tree: Vec<markdown::Node>,
    /// The message asks for a sensitive value, so the input should be masked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub(crate) sensitive: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Action {
    /// `button`, `select` or `input`.
    #[serde(rename = "type")]
    kind: String,
    id: String,
    label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    options: Vec<Choice>,
}

#[derive(Serialize, ToSchema)]
struct Choice {
    value: String,
    label: String,
}

impl Message {
    pub(crate) fn of(message: &baton_engine::Message, show: impl Fn(&Text) -> String) -> Message {
        let action = |offer: &baton_engine::Offer| Action {
            kind: offer.kind.clone(),
            id: offer.id.clone(),
            label: show(&offer.label),
            value: offer.value.as_ref().map(&show),
            options: offer
                .options
                .iter()
                .map(|(value, label)| Choice { value: show(value), label: show(label) })
                .collect(),
        };
        Message {
            role: match message.role {
                Role::User => Speaker::User,
                Role::Human => Speaker::Human,
                Role::Assistant | Role::Tool => Speaker::Assistant,
            },
            agent: message.agent.clone(),
            text: show(&message.text),
            actions: message.actions.iter().map(action).collect(),
            formats: message.formats.iter().map(|(format, text)| (format.clone(), show(text))).collect(),
            tree: markdown::tree(message, &show),
            sensitive: message.sensitive,
        }
    }
}

/// What the agents and the desk said in a turn.
pub(crate) fn turn_replies(turn: &TurnView, for_user: bool) -> Vec<Message> {
    let messages = turn.events().filter_map(|(_, event)| event.message()).filter(|message| message.role != Role::User);
    messages.map(|message| Message::of(message, |text| turn.show(text, for_user).into_owned())).collect()
}

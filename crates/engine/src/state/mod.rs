//! A conversation between turns. Messages and protected values live outside it.

mod format1;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::boundary::Stack;
use crate::ledger::Delivery;
use crate::scope::Shared;
use crate::sparse::{is_default, sparse};
use crate::thread::Thread;
use crate::{CallbackWait, EffectId, Project};

/// The form of the state that this build writes. It is in the state itself, because the format in a conversation's row
/// rises as soon as a turn is accepted, and the state is only written when that turn commits.
const FORMAT: u8 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Active,
    Escalated,
    Completed,
}

impl Status {
    pub const ALL: [Status; 3] = [Status::Active, Status::Escalated, Status::Completed];

    pub fn name(self) -> &'static str {
        ["active", "escalated", "completed"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Format(u8);

impl Default for Format {
    fn default() -> Format {
        Format(FORMAT)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    pub(crate) format: Format,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Status,
    /// The active thread.
    pub(crate) thread: Thread,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) stack: Stack,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) shared: Shared,
    /// How many messages the conversation has.
    pub messages: u32,
    /// The highest id that its vault has given out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vault: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) desk: DeskHistory,
    /// The last turn in which an agent spoke to the customer. The router sets it, to check `answers_turn`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_reply_turn: Option<i32>,
}

sparse! {
    pub(crate) struct DeskHistory {
        pub escalations: u32,
        /// When a person last gave the conversation back.
        pub resolved_at: Option<i64>,
    }
}

/// State as it was read from storage.
pub enum Stored {
    Current(Box<State>),
    /// It names places in the code by index, so only the conversation's project can say what they are.
    Format1(Box<Format1>),
}

pub struct Format1(format1::State);

impl Format1 {
    pub fn convert(self, project: &Project) -> State {
        self.0.convert(project)
    }
}

impl State {
    pub fn parse(json: &str) -> serde_json::Result<Stored> {
        /// Format 1 has no such key.
        #[derive(Deserialize)]
        struct Marked {
            format: Option<u8>,
        }
        serde_json::from_str(json).map(Stored::Current).or_else(|error| match serde_json::from_str(json)? {
            Marked { format: None } => Ok(Stored::Format1(Format1(serde_json::from_str(json)?).into())),
            Marked { format: Some(_) } => Err(error),
        })
    }

    pub fn agent(&self) -> &str {
        &self.thread.agent
    }

    /// The number of the case that a person has.
    pub fn open_case(&self) -> Option<u32> {
        (self.status == Status::Escalated).then_some(self.desk.escalations)
    }

    /// In stored form: each live thread's values by agent, the conversation's memory, and the caller's metadata.
    pub fn values(&self) -> Value {
        let agents = Value::from_iter(self.stack.exported().chain([self.thread.exported()]));
        let memory = Value::from_iter(self.shared.tree.iter().map(|(path, slot)| (path.clone(), slot.value.clone())));
        let session = &self.shared.session;
        json!({"agents": agents, "memory": memory, "metadata": session.metadata, "given": session.values})
    }

    /// Every value that it keeps, to measure its size.
    pub fn held(&self) -> impl Iterator<Item = &Value> {
        let (session, memory) = (&self.shared.session, self.shared.tree.values().map(|slot| &slot.value));
        let given = session.metadata.values().chain(session.values.values());
        self.stack.held().chain(self.thread.held()).chain(memory).chain(given)
    }

    /// The remote agent's callback that it waits for.
    pub fn callback(&self) -> Option<&CallbackWait> {
        self.thread.run.wait.callback()
    }

    pub fn language(&self) -> Option<&str> {
        self.shared.session.language.as_deref()
    }

    /// Side effects that were sent by a turn whose outcome is lost. The user has heard of none of them, so each is
    /// taken as unknown: a repeat needs a warning, and has the same key.
    pub fn keep_effects(&mut self, effects: impl IntoIterator<Item = EffectId>) {
        effects.into_iter().for_each(|effect| self.shared.ledger.record(effect, Delivery::Unknown));
    }
}

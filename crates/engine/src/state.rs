//! A conversation between turns: a stack of threads. Messages and protected values live outside it.

use std::collections::{BTreeMap, BTreeSet};

use baton_abl::program::Block;
use baton_privacy::Text;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Offer, Ranges, RemoteTask};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a stored struct whose fields are left out while they have their default values.
macro_rules! sparse {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident { $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $kind:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        $visibility struct $name {
            $($(#[$field_meta])* #[serde(skip_serializing_if = "is_default")] $field_visibility $field: $kind,)*
        }
    };
}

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

sparse! {
    pub struct State {
        pub status: Status,
        /// The active thread.
        pub(crate) thread: Thread,
        /// Parents that wait for a return, outermost first.
        pub(crate) parents: Vec<Thread>,
        /// Children that returned unfinished, and that their caller can resume.
        pub(crate) paused: Vec<Thread>,
        /// How many messages the conversation has.
        pub messages: u32,
        /// The highest id that its vault has given out.
        pub vault: u32,
        /// The last turn in which an agent spoke to the customer. The router sets it, to check `answers_turn`.
        pub last_reply_turn: Option<i32>,
        pub(crate) session: Session,
        /// Memory that lasts as long as the conversation, by path.
        pub(crate) tree: BTreeMap<String, Slot>,
        pub(crate) escalation: Option<Escalated>,
        pub(crate) escalations: u32,
        /// When a person last gave the conversation back.
        pub(crate) resolved_at: Option<i64>,
    }
}

impl State {
    pub fn agent(&self) -> &str {
        &self.thread.agent
    }

    /// In stored form: each live thread's values by agent, the conversation's memory, and the caller's metadata.
    pub fn values(&self) -> Value {
        let plain = |slots: &mut dyn Iterator<Item = (&String, &Slot)>| {
            Value::from_iter(slots.map(|(name, slot)| (name.clone(), slot.value.clone())))
        };
        let threads = self.parents.iter().chain(&self.paused).chain([&self.thread]);
        let agents = Value::from_iter(threads.map(|thread| (thread.agent.clone(), plain(&mut thread.values.iter()))));
        let Session { metadata, values, .. } = &self.session;
        serde_json::json!({"agents": agents, "memory": plain(&mut self.tree.iter()), "metadata": metadata, "given": values})
    }

    pub fn held(&self) -> impl Iterator<Item = &Value> {
        let threads = self.parents.iter().chain(&self.paused).chain([&self.thread]);
        let totals = threads.clone().flat_map(|thread| &thread.totals_before).map(|(.., before)| before);
        let slots = threads.flat_map(|thread| thread.values.values()).chain(totals).chain(self.tree.values());
        slots.map(|slot| &slot.value).chain(self.session.metadata.values()).chain(self.session.values.values())
    }

    pub fn language(&self) -> Option<&str> {
        self.session.language.as_deref()
    }
}

sparse! {
    /// What the caller's backend said about the conversation.
    pub(crate) struct Session {
        pub channel: Option<String>,
        pub language: Option<String>,
        /// Set by the agent, in place of `language`.
        pub chosen_language: Option<String>,
        pub timezone: Option<String>,
        pub metadata: Map<String, Value>,
        /// How many digits and letters each erased transient code had.
        pub erased_shapes: Vec<(usize, usize)>,
        /// For the entry agent, whenever a thread of it starts.
        pub values: Map<String, Value>,
    }
}

sparse! {
    /// One agent's part of the conversation: all that it can see.
    pub(crate) struct Thread {
        pub agent: String,
        pub values: IndexMap<String, Slot>,
        pub messages: Ranges,
        /// Its model's tool calls, which never cross.
        pub tool_calls: Ranges,
        pub caller: Option<String>,
        /// Whether finishing returns to the parent.
        pub returns: bool,
        /// The caller's messages that `fetch_transcript` may read.
        pub transcript: Option<Ranges>,
        pub writable_grants: Vec<String>,
        /// Set while a child has the conversation.
        pub awaiting: Option<Awaiting>,
        /// The child that most recently finished and returned.
        pub last_child: Option<String>,
        pub remote: Option<RemoteThread>,
        pub intent: Option<HeldIntent>,
        /// What the user wanted, while a route that tests no intent asks for a field.
        pub request_at_gate: Option<Text>,
        /// Requests from the same message that wait their turn.
        pub queue: Vec<HeldIntent>,
        /// The fields that the last reply asked for.
        pub asked: Vec<String>,
        pub pending: Option<Pending>,
        pub offers: Vec<Offer>,
        pub step: Option<String>,
        pub previous_step: Option<String>,
        /// The instruction at which the flow waits.
        pub at: Option<Block>,
        /// The last instruction with a side effect since the step was entered.
        pub last_effect: Option<Block>,
        /// The forms that the flow has passed since its last side effect, in order.
        pub forms: Vec<Block>,
        /// The place in `forms` of the first whose answer has changed since.
        pub first_changed: Option<usize>,
        /// Forms that the flow has gone back behind, and will pass again without asking.
        pub keeping_answers: Vec<Block>,
        /// Each answer that the flow has acted on, with the variables that it worked out from it.
        pub built_on: BTreeMap<String, Vec<String>>,
        /// Variables that were worked out from an answer that has since changed.
        pub stale: BTreeSet<String>,
        /// Running totals as they stood before the answers of a form went into them.
        pub totals_before: Vec<(Block, String, Slot)>,
        pub waiver: Option<Waiver>,
        /// The last side effect in any step, and the last one before a rule was broken.
        pub newest_effect: Option<Block>,
        pub last_refused_effect: Option<Block>,
        /// The arguments that the user was asked for.
        pub arguments: Vec<AskedArgument>,
        /// The user's words left it open what they want, so the next side effect needs their approval.
        pub is_unsure: bool,
        /// A tool and its arguments, when a call with a side effect may or may not have happened.
        pub in_doubt: Option<(String, Value)>,
        /// Failures and attempts, by what they count.
        pub counts: BTreeMap<String, u32>,
        /// The `recall` entries that have fired.
        pub recalled: Vec<usize>,
        /// What each `remember` entry last wrote.
        pub remembered: BTreeMap<usize, Value>,
        /// The completion that fired without ending the conversation.
        pub completed_by: Option<usize>,
    }
}

sparse! {
    /// A rule that sent these values to a person, or to a step of its own. It ends when one of `answers` is given again.
    pub(crate) struct Waiver {
        pub rule: usize,
        pub values: Vec<Value>,
        pub answers: Vec<String>,
        /// The person's decision has sent the flow on.
        pub is_granted: bool,
    }
}

sparse! {
    pub(crate) struct AskedArgument {
        pub name: String,
        /// The call that asked, and the first message of the turn in which it was then made.
        pub at: Block,
        pub sent_in: Option<u32>,
    }
}

impl Thread {
    /// The flow can no longer go back to any form that it has passed.
    pub fn forget_forms(&mut self) {
        (self.forms, self.keeping_answers, self.totals_before) = Default::default();
    }

    pub fn count(&self, what: &str, name: &str) -> u32 {
        self.counts.get(&format!("{what}:{name}")).copied().unwrap_or(0)
    }

    pub fn count_up(&mut self, what: &str, name: &str) -> u32 {
        let count = self.counts.entry(format!("{what}:{name}")).or_default();
        *count = count.saturating_add(1);
        *count
    }

    pub fn reset_count(&mut self, what: &str, name: &str) {
        if !self.counts.is_empty() {
            self.counts.remove(&format!("{what}:{name}"));
        }
    }
}

sparse! {
    /// A value in stored form, with its marks. Whether it is sensitive is written in its tokens.
    pub(crate) struct Slot {
        pub value: Value,
        pub source: Source,
        pub arrival: Arrival,
        /// `MODEL_VISIBLE: false`, or computed from such a value.
        pub hidden: bool,
        /// The part of a tool's result that its signature declares, which is all that a model sees.
        pub declared: Option<Value>,
    }
}

impl Slot {
    pub fn new(value: Value, source: Source) -> Slot {
        Slot { value, source, ..Slot::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    #[default]
    User,
    /// An authored action, or the caller's backend.
    System,
    Tool,
    Model,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Arrival {
    #[default]
    Own,
    /// From another agent, and authorised for this one's model.
    Named,
    /// From another agent, as working data.
    Unnamed,
}

sparse! {
    pub(crate) struct HeldIntent {
        pub category: Option<String>,
        /// The route that a phrase chose, while the router asks for what it needs.
        pub route: Option<usize>,
        pub confidence: f32,
        pub decided_by: Decider,
        /// The user's words that expressed it.
        pub request: Text,
        pub supplied: Map<String, Value>,
        pub queued_at: i64,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decider {
    #[default]
    Classifier,
    Condition,
    Model,
    Fallback,
    Author,
}

sparse! {
    pub(crate) struct Awaiting {
        /// `None` for an authored handoff with no route of its own.
        pub route: Option<usize>,
        pub request: Option<Text>,
        /// The number of the first message after the handoff.
        pub since: u32,
        pub sent_messages: bool,
        /// Where a flow goes on.
        pub resume: Option<Block>,
    }
}

sparse! {
    pub(crate) struct RemoteThread {
        pub route: usize,
        pub task: RemoteTask,
    }
}

/// A question from the runtime that the next message answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pending {
    Confirmation(crate::tools::Confirmation),
    Argument {
        name: String,
        at: Block,
    },
    /// A `GATHER` or `COLLECT` outside a step's main line.
    Form {
        at: Block,
    },
    Inferred(Map<String, Value>),
    /// Whether to take up the first queued request.
    QueuedIntent,
    /// Which queued request to take up.
    Menu,
}

sparse! {
    pub(crate) struct Escalated {
        pub number: u32,
        pub returns: bool,
        pub connection: Option<String>,
        /// Whether a person has spoken yet.
        pub answered: bool,
    }
}

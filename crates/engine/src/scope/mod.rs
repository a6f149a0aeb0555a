//! The active thread during a turn: its variables, its replies, and calls with no side effects, such as to a model.
//!
//! A scope cannot reach another thread, a tool or a remote agent. `boundary` and `effects` do that.

mod answers;
mod budget;
mod code;
mod evaluate;
mod fields;
mod heard;
mod knowledge;
mod labels;
mod lookup;
mod memory;
mod options;
mod output;
mod question;
mod quotes;
mod reply;
mod stock;
mod transform;
mod validate;
mod wording;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_abl::program::Agent;
use baton_abl::settings::Repair;
use baton_nlu::{Classifier, Verdict};
use baton_privacy::{Text, Vault};
use chrono::{DateTime, Utc};
use serde_json::{Map, Value};

pub(crate) use self::answers::is_guessable;
pub(crate) use self::budget::{Budget, Calls, STEP};
pub(crate) use self::code::Touched;
pub(crate) use self::heard::{Answer, Heard};
pub(crate) use self::memory::{Memory, pack};
pub use self::memory::{MemoryWrite, remembered_value};
pub(crate) use self::options::ListedOption;
pub(crate) use self::output::{Escalation, Output};
pub use self::quotes::may_be_markup;
pub(crate) use self::reply::join;
pub(crate) use self::stock::Stock;
use crate::conceal::conceals;
use crate::ledger::Ledger;
use crate::project::{Position, Project};
use crate::sparse::sparse;
use crate::thread::{Proposal, Slot, Thread};
use crate::{Halt, ModelReply, ModelRequest, OnText, Refusal, Timed, Watcher, World};

#[derive(Clone, Copy, Debug, Default)]
pub struct Identity<'a> {
    pub tenant: &'a str,
    pub project: &'a str,
    pub conversation: &'a str,
    pub user: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub struct TurnContext<'a> {
    pub project: &'a Project,
    pub world: &'a dyn World,
    pub vault: &'a Vault,
    pub identity: Identity<'a>,
}

#[derive(Debug)]
pub enum Stop {
    Halted,
    Refused(Refusal),
}

impl From<Halt> for Stop {
    fn from(_: Halt) -> Stop {
        Stop::Halted
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Stop {
        Stop::Refused(refusal)
    }
}

pub(crate) type Result<T> = std::result::Result<T, Stop>;

sparse! {
    /// What is stored for the whole conversation, whichever agent has it.
    pub(crate) struct Shared {
        pub session: Session,
        /// Memory that lasts as long as the conversation, by path.
        pub tree: BTreeMap<String, Slot>,
        pub ledger: Ledger,
        /// By agent, the `MAX_ATTEMPTS` counts of a thread that was left unfinished.
        pub guesses: BTreeMap<String, BTreeMap<String, u32>>,
        /// Each path of persistent memory that the conversation has written, and the seconds that it is kept for.
        pub memory_written: Vec<(crate::MemoryKey, Option<u64>)>,
    }
}

sparse! {
    /// What the caller's backend said about the conversation.
    pub(crate) struct Session {
        pub channel: Option<String>,
        pub language: Option<String>,
        /// Set by the agent, in place of `language`.
        pub chosen_language: Option<String>,
        /// The one of the project's languages that the user last clearly wrote in.
        pub written_language: Option<String>,
        pub timezone: Option<String>,

        pub metadata: Map<String, Value>,
        /// How many digits and letters each erased transient code had.
        pub erased_shapes: Vec<(usize, usize)>,
        /// For the entry agent, whenever a thread of it starts.
        pub values: Map<String, Value>,
    }
}

/// The agents that the conversation has passed through in this turn.
#[derive(Default)]
pub(crate) struct Hops {
    /// The agents that have handed the conversation on, in order.
    pub path: Vec<String>,
    /// The routes taken, by agent and index.
    pub fired: Vec<(String, usize)>,
    /// The children that have returned.
    pub returned: Vec<String>,
    /// Set inside a delegate: the agents above it.
    pub delegators: Vec<String>,
    /// The repair that the message has set off.
    pub repair: Option<Repair>,
}

/// State that is reset at each turn, and whenever another agent takes the conversation.
#[derive(Default)]
pub(crate) struct Visit {
    pub steps_entered: usize,
    pub has_hit_step_limit: bool,
    /// How often its model has been run since the message arrived or the step began.
    pub model_rounds: u32,
    /// The rules with no `BEFORE` have passed, and no value has changed since.
    pub rules_hold: bool,
    /// A digression, a handler or a person has sent the flow elsewhere. A broken rule must not block that way out.
    pub is_leaving: bool,
    /// It has just got the conversation back from a child.
    pub just_returned: bool,
    /// The calls that have failed, each with what a retry would send.
    pub failed_calls: Vec<(Position, Option<Proposal>)>,
    /// An outside system handed over with a request, so the agent need not wait for the user to make one.
    pub has_brief: bool,
    /// The proposal that the message answers, and whether it says yes.
    pub answered: Option<(Proposal, bool)>,
    /// The proposal that the last message said no to.
    pub declined: Option<Proposal>,
    /// The result of each delegate that ran because its `WHEN` held. It is reused if the model calls that delegate too.
    pub delegate_results: Vec<((usize, String), Value)>,
    /// The field, and the entry of its lookup table, that the last reply suggested.
    pub suggestion: Option<(String, Value)>,
    /// The step whose answer the message corrects.
    pub corrected_step: Option<String>,
    /// The earlier message that made the request, if the handoff passed it to this agent.
    pub request: Option<Text>,
}

pub(crate) struct Scope<'a> {
    pub project: &'a Project,
    pub vault: &'a Vault,
    pub identity: Identity<'a>,
    world: &'a dyn World,
    budget: &'a Budget,
    /// Saves looking up the thread's agent, which nearly every instruction needs.
    agent: &'a Agent,
    pub thread: Thread,
    pub shared: Shared,
    pub memory: Memory,
    pub out: Output,
    /// The user's message, while the active thread may see it.
    pub heard: Option<Heard>,
    /// The user's words left doubt, as "not sure, say 500 for now" does, so every side effect in this turn needs a yes.
    pub is_in_doubt: bool,
    /// Names such as `result` and `this`, which last only while they apply.
    pub locals: Vec<(String, Value)>,
    /// The arguments of the current call that come from hidden values.
    pub hidden_arguments: Vec<String>,
    /// A rule is being tested, so a bare name does not read the last tool's result.
    pub is_in_rule: bool,
    pub touched: Touched,
    pub calls: Calls,
    pub hops: Hops,
    pub visit: Visit,
}

impl<'a> Scope<'a> {
    /// `first_message` is the number that the turn's first message will have.
    pub fn new(
        context: TurnContext<'a>,
        budget: &'a Budget,
        thread: Thread,
        shared: Shared,
        first_message: u32,
    ) -> Self {
        let TurnContext { project, world, vault, identity } = context;
        Scope {
            project,
            vault,
            identity,
            world,
            budget,
            agent: project.agent(&thread.agent),
            thread,
            shared,
            memory: Memory::default(),
            out: Output::starting_at(first_message),
            heard: None,
            is_in_doubt: false,
            locals: Vec::new(),
            hidden_arguments: Vec::new(),
            is_in_rule: false,
            touched: Touched::default(),
            calls: Calls::new(String::new(), world.seed(), None),
            hops: Hops::default(),
            visit: Visit::default(),
        }
    }

    /// A scope of its own for a delegate, whose messages stay out of the conversation.
    pub fn branch(&mut self, thread: Thread, ledger: Ledger, timeout_ms: u64) -> Scope<'a> {
        let context =
            TurnContext { project: self.project, world: self.world, vault: self.vault, identity: self.identity };
        let slots = self.shared.tree.values().chain(self.memory.recalled.values().flatten()).map(|slot| &slot.value);
        for copied in slots.chain(self.shared.session.metadata.values()) {
            self.note_kept(copied);
        }
        let shared = Shared {
            session: self.shared.session.clone(),
            tree: self.shared.tree.clone(),
            ledger,
            ..Shared::default()
        };
        let mut branch = Scope::new(context, self.budget, thread, shared, 0);
        branch.calls = Calls::new(format!("{}.", self.call_id()), self.world.seed(), Some(self.timeout(timeout_ms)));
        branch.hops.delegators = [self.hops.delegators.as_slice(), std::slice::from_ref(&self.thread.agent)].concat();
        branch.memory.recalled = self.memory.recalled.clone();
        branch
    }

    pub fn agent(&self) -> &'a Agent {
        if self.agent.name == self.thread.agent { self.agent } else { self.project.agent(&self.thread.agent) }
    }

    pub fn replace_thread(&mut self, thread: Thread) -> Thread {
        self.agent = self.project.agent(&thread.agent);
        std::mem::replace(&mut self.thread, thread)
    }

    pub fn is_delegate(&self) -> bool {
        !self.hops.delegators.is_empty()
    }

    pub fn now(&self) -> DateTime<Utc> {
        self.world.now()
    }

    pub fn fingerprint(&self, value: &impl serde::Serialize) -> String {
        self.world.fingerprint(&serde_json::to_vec(value).unwrap_or_default())
    }

    pub fn has_model(&self) -> bool {
        let execution = &self.agent().execution;
        let named = execution.model.as_ref().or(execution.models.values().next());
        self.world.has_model(named.map(|name| self.project.model_name(name)))
    }

    pub async fn classify(&mut self, classifier: &Arc<Classifier>, words: &str) -> Result<Verdict> {
        let id = self.call_id();
        Ok(self.world.classify(&id, classifier, words).await?)
    }

    pub async fn model(&self, id: &str, request: &ModelRequest, on_text: OnText<'_>) -> Result<Timed<ModelReply>> {
        Ok(self.world.model(id, request, on_text).await?)
    }

    /// Shows the user part of a reply in progress.
    pub fn delta(&self, attempt: u32, piece: crate::Streamed) {
        self.world.delta(&self.thread.agent, attempt, piece);
    }

    pub fn watcher(&self) -> Option<&'a dyn Watcher> {
        self.world.watcher()
    }
}

conceals!(Shared: session, tree);
conceals!(Session: metadata, values);

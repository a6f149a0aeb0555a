//! One agent's part of a conversation, as it is stored between turns. Nothing here does any I/O.

mod exemptions;
mod requests;
mod run;
mod slot;
mod trail;
mod wait;

use std::collections::{BTreeMap, BTreeSet};

use baton_privacy::Text;
use indexmap::IndexMap;
use serde_json::Value;

pub(crate) use self::exemptions::{Check, Exemption, Exemptions, Grant, Tested};
pub(crate) use self::requests::{Decider, HeldIntent, Queued, Requests};
pub(crate) use self::run::{AskedArgument, EarlyAnswer, Frame, FrameKind, Run};
pub(crate) use self::slot::{Arrival, Slot, Source, put};
pub(crate) use self::trail::{Access, Trail, Variables};
pub(crate) use self::wait::{Arguments, Awaiting, Case, Cause, Choice, Proposal, Wait};
use crate::conceal::conceals;
use crate::sparse::sparse;
use crate::{Offer, Ranges};

sparse! {
    /// All that the agent can see.
    pub(crate) struct Thread {
        pub agent: String,
        pub values: IndexMap<String, Slot>,
        pub messages: Ranges,
        /// Its model's tool calls, which are never passed to another agent.
        pub tool_calls: Ranges,
        pub caller: Option<String>,
        /// Whether finishing returns to the parent.
        pub returns: bool,
        /// The caller's messages that `fetch_transcript` may read.
        pub transcript: Option<Ranges>,
        pub writable_grants: Vec<String>,
        /// The child that most recently finished and returned.
        pub last_child: Option<String>,
        pub requests: Requests,
        pub run: Run,
        /// The buttons and lists that the user can still use to answer the open question.
        pub offers: Vec<Offer>,
        /// The number of the message that asks for input.
        pub question: Option<u32>,
        /// The end of what a model, a remote agent or a person last said. If that asked for a PIN, a bare "4821" is
        /// one.
        pub free_question: Text,
        /// The protected values that a remote agent's thread has sent, in order, so that each token keeps its number.
        pub tokens_sent: Vec<Text>,
        pub counts: Counts,
        /// The `recall` entries that have fired.
        pub recalled: Vec<usize>,
        /// What each `remember` entry last wrote.
        pub remembered: BTreeMap<usize, Value>,
        /// The completion that fired without ending the conversation.
        pub completed_by: Option<usize>,
    }
}

sparse! {
    /// Failures and attempts. They are not lowered when a changed answer rewinds the flow.
    pub(crate) struct Counts {
        /// By field, the answers that were refused.
        pub invalid: BTreeMap<String, u32>,
        /// By field, the messages that left it unanswered.
        pub unanswered: BTreeMap<String, u32>,
        /// The fields whose condition was false when it was last tested.
        pub inactive: BTreeSet<String>,
        /// The fields for which the user said that a model had inferred wrongly.
        pub wrongly_inferred: BTreeSet<String>,
        /// By step, towards `MAX_ATTEMPTS`.
        pub attempts: BTreeMap<String, u32>,
        /// By step, how often a rule has sent the flow there.
        pub returns: BTreeMap<String, u32>,
        /// By rule, towards `MAX_REPEATS`.
        pub breaches: BTreeMap<usize, u32>,
        /// The turns spent in the current reasoning step.
        pub reasoning_turns: u32,
        /// The last side effect that the model asked for has not been done.
        pub is_effect_owed: bool,
        pub tool_failures: u32,
        /// Messages in a row that made no progress, such as those that were not understood.
        pub misses: u32,
    }
}

conceals!(Thread: values, requests, run, offers, free_question, remembered);

/// Adds one, and gives the new count.
pub(crate) fn count_up<K: Ord>(counts: &mut BTreeMap<K, u32>, key: K) -> u32 {
    let count = counts.entry(key).or_default();
    *count = count.saturating_add(1);
    *count
}

impl Thread {
    pub fn of(agent: &str) -> Thread {
        Thread { agent: agent.into(), ..Thread::default() }
    }

    /// The slot under the longest key that `path` lies in, narrowed to `path`.
    pub fn get(&self, path: &str) -> Option<Slot> {
        let ends = std::iter::once(path.len()).chain(path.rmatch_indices('.').map(|(at, _)| at));
        let (slot, rest) = ends
            .into_iter()
            .find_map(|end| Some((self.values.get(&path[..end])?, path.get(end + 1..).unwrap_or(""))))?;
        slot.narrowed(rest)
    }

    /// The fields that the next message may answer without naming them.
    pub fn asked(&self) -> &[String] {
        self.run.wait.fields()
    }

    pub fn unanswered(&self, field: &str) -> u32 {
        self.counts.unanswered.get(field).copied().unwrap_or(0)
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.run.wait, Wait::Remote { .. })
    }

    /// Its agent, and its values as an object.
    pub fn exported(&self) -> (String, Value) {
        (self.agent.clone(), self.values.iter().map(|(name, slot)| (name.clone(), slot.value.clone())).collect())
    }

    /// Every value that it stores, including the old ones on the trail. Used to measure the state's size.
    pub fn held(&self) -> impl Iterator<Item = &Value> {
        self.values.values().map(|slot| &slot.value).chain(self.run.trail.held())
    }
}

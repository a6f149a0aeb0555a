//! What the user has asked an agent for.

use std::collections::{BTreeMap, BTreeSet};

use baton_abl::program::Agent;
use baton_privacy::Text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::conceal::conceals;
use crate::sparse::sparse;

sparse! {
    pub(crate) struct Requests {
        /// The one being served.
        pub intent: Option<HeldIntent>,
        /// The last one, if its handoff failed. "Try again" takes it up.
        pub failed: Option<HeldIntent>,
        /// The user's request, saved while a route that tests no intent, such as an identity check, asks for a field.
        pub at_gate: Option<Text>,
        /// Requests from the same message that wait their turn.
        pub queue: Vec<HeldIntent>,
        /// Each answer that a child agent has used in a side effect, such as a refunded order's number, with the index
        /// of the route that passed it.
        pub acted_on: BTreeMap<String, usize>,
        /// The answers that were given for an earlier request, and that the user has not given or agreed to since.
        pub left_over: BTreeSet<String>,
        /// Each `DELEGATE` entry that has run, with a fingerprint of its inputs. The newest are last.
        pub delegated: Vec<(usize, String)>,
        /// The user has left the thread for another subject.
        pub was_interrupted: bool,
    }
}

impl Requests {
    pub fn is_from_earlier(&self, name: &str) -> bool {
        self.left_over.contains(name) || self.acted_on.contains_key(name)
    }

    /// The answer has been given again, confirmed or cleared.
    pub fn note_current(&mut self, name: &str) {
        self.left_over.remove(name);
        self.acted_on.remove(name);
    }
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
        /// The user picked it from a list, since `request` was not understood.
        pub was_picked: bool,
        pub supplied: Map<String, Value>,
        pub queued_at: i64,
        pub queued: Queued,
    }
}

impl HeldIntent {
    /// What the user would have to want for the agent to take this route. `None` if the route does not depend on that.
    pub fn for_route(agent: &Agent, route: usize) -> Option<HeldIntent> {
        let when = agent.routes.get(route)?.when.as_ref().filter(|when| when.tests_intent || when.phrase.is_some())?;
        let category = when.expr.iter().flat_map(|expr| expr.compared_with("intent.category")).next();
        Some(HeldIntent {
            category: category.map(String::from),
            route: Some(route),
            confidence: 1.0,
            ..HeldIntent::default()
        })
    }
}

/// Why a request is in the queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Queued {
    /// The user asked for several things in one message.
    #[default]
    FromMessage,
    /// The user changed the subject, and is asked whether to go back.
    Interrupted,
    /// It is served as soon as a route that must come first, such as an identity check, has returned.
    Next,
    /// The user added it to an answer or to another request, and is offered it when that one is done.
    Later,
}

impl Queued {
    /// Whether it is dropped once the user has moved on to something else.
    pub fn lapses(self) -> bool {
        matches!(self, Queued::Interrupted | Queued::Later)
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

conceals!(Requests: intent, failed, at_gate, queue);
conceals!(HeldIntent: request, supplied);

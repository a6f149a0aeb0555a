//! What the user has asked an agent for.

use std::collections::BTreeMap;

use baton_privacy::Text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::sparse::sparse;

sparse! {
    pub(crate) struct Requests {
        /// The one being served.
        pub intent: Option<HeldIntent>,
        /// What the user wanted, while a route that tests no intent asks for a field.
        pub at_gate: Option<Text>,
        /// Requests from the same message that wait their turn.
        pub queue: Vec<HeldIntent>,
        /// Each answer that a child has had a side effect with, and the route that passed it.
        pub acted_on: BTreeMap<String, usize>,
        /// Each `DELEGATE` entry that has run, with a fingerprint of its inputs. The newest are last.
        pub delegated: Vec<(usize, String)>,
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

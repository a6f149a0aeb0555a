//! Where Baton's repairs may take the user's words, beyond the routes that the author wrote.

use std::collections::HashMap;

use super::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Opening {
    /// A message that changes the subject may go to this agent.
    Router(String),
    /// The agent has no escalation of its own, and may use the project's desk when the user asks for a person.
    Desk,
    /// The remote agent of this name may send the conversation to the agent's desk, with a reason.
    DeskForRemote(String),
    /// A model may be asked whether a reply approves the agent's question.
    Model,
}

/// By agent. An opening that would break a policy is not here.
#[derive(Debug, Default)]
pub struct Openings(pub(crate) HashMap<String, Vec<Opening>>);

impl Openings {
    pub fn of(&self, agent: &str) -> &[Opening] {
        self.0.get(agent).map_or(&[], Vec::as_slice)
    }

    pub fn reaches_router(&self, agent: &str, router: &str) -> bool {
        self.of(agent).iter().any(|opening| matches!(opening, Opening::Router(name) if name == router))
    }
}

impl FromIterator<(String, Vec<Opening>)> for Openings {
    fn from_iter<I: IntoIterator<Item = (String, Vec<Opening>)>>(entries: I) -> Openings {
        Openings(entries.into_iter().collect())
    }
}

impl Agent {
    /// Whether it chooses a route by what the user asks for.
    pub fn routes_requests(&self) -> bool {
        let mut conditions = self.routes.iter().filter_map(|route| route.when.as_ref());
        self.flow.is_none() && conditions.any(|when| when.tests_intent || when.phrase.is_some())
    }

    /// Whether its author has it call for a person in some case.
    pub fn has_desk(&self) -> bool {
        let of_routes = self.routes.iter().map(|route| &route.on_failure);
        let mut on_failures = of_routes.chain(self.delegates.iter().map(|entry| &entry.on_failure)).flatten();
        self.escalate.is_some()
            || on_failures.any(|on_failure| matches!(on_failure, OnFailure::Escalate))
            || self.code.iter().any(|instruction| matches!(instruction.op, Op::Escalate { .. }))
            || self.guardrails.iter().any(|guardrail| matches!(guardrail.action, GuardAction::Escalate))
    }

    /// The first route whose condition names this intent.
    pub fn route_for_intent(&self, intent: &str) -> Option<usize> {
        self.routes.iter().position(|route| {
            let mut conditions = route.when.iter().flat_map(|when| &when.expr);
            conditions.any(|expr| expr.compared_with("intent.category").contains(&intent))
        })
    }

    /// Whether a model may read its thread: to run it, or to fill a field.
    pub fn is_seen_by_model(&self) -> bool {
        (self.runs_on_model() && !self.only_escalates()) || self.lookups().has_open_field
    }
}

//! Who hands off or delegates to whom, and what follows from that.

use std::collections::{HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::program::*;
use crate::{Program, Span};

/// Stands for the entry of a scripted handoff that has none under `HANDOFF`.
static PLAIN_ROUTE: std::sync::LazyLock<Route> = std::sync::LazyLock::new(Route::default);

/// Each way that the agent can hand off, with the target's name and the line that names it.
pub fn routes(agent: &Agent) -> impl Iterator<Item = (&Route, &str, Span)> {
    let unlisted = agent.code.iter().filter_map(|Instruction { op, span }| match op {
        Op::Handoff(to) if !agent.lookups().routed_to.contains(to) => Some((&*PLAIN_ROUTE, to.as_str(), *span)),
        _ => None,
    });
    agent.routes.iter().map(|route| (route, route.to.name.as_str(), route.to.span)).chain(unlisted)
}

pub fn delegated(agent: &Agent) -> impl Iterator<Item = &str> {
    let scripted =
        agent.code.iter().filter_map(|at| if let Op::Delegate { to, .. } = &at.op { Some(to) } else { None });
    agent.delegates.iter().map(|entry| &entry.to.name).chain(scripted).map(String::as_str)
}

pub fn escalates_itself(agent: &Agent) -> bool {
    agent.has_desk()
        || agent.constraints.iter().any(|rule| rule.blocks && (rule.on_fail.is_some() || rule.max_repeats.is_some()))
}

pub fn fans_out(agent: &Agent) -> bool {
    agent.multi_intent.as_ref().is_some_and(|settings| settings.strategy == Strategy::Parallel)
}

/// What follows from how the agents refer to each other.
pub struct Roles<'p> {
    only_delegates: HashSet<&'p str>,
    /// Agents that can ask for a person, themselves or through those that they hand off or delegate to.
    pub raising: HashSet<&'p str>,
    waiting: HashSet<&'p str>,
    /// Agents with the same number can each reach the other.
    circle: HashMap<&'p str, usize>,
}

impl<'p> Roles<'p> {
    pub fn of(program: &'p Program) -> Roles<'p> {
        let agents = || program.agents.values();
        let mut only_delegates: HashSet<&str> = agents().flat_map(delegated).collect();
        let mut callers: HashMap<&str, Vec<&str>> = HashMap::new();
        for agent in agents() {
            routes(agent).for_each(|(_, to, _)| _ = only_delegates.remove(to));
            routes(agent)
                .map(|(_, to, _)| to)
                .chain(delegated(agent))
                .for_each(|to| callers.entry(to).or_default().push(&agent.name));
        }
        let calls = callers.iter().flat_map(|(to, callers)| callers.iter().map(|from| (*from, *to)));
        let circles = kosaraju_scc(&DiGraphMap::<&str, ()>::from_edges(calls)).into_iter().enumerate();
        let circle = circles.flat_map(|(number, names)| names.into_iter().map(move |name| (name, number))).collect();
        only_delegates.retain(|name| *name != program.entry && !program.is_entry_point(name));
        let escalating = agents().filter(|agent| escalates_itself(agent)).map(|agent| &*agent.name);
        let raising = reachable(escalating.collect(), callers);
        let waits = |agent: &&Agent| {
            agent.multi_intent.is_some() || agent.routes.iter().any(|route| route.returns || route.remote.is_some())
        };
        Roles { only_delegates, raising, waiting: agents().filter(waits).map(|agent| &*agent.name).collect(), circle }
    }

    pub fn may_wait(&self, agent: &str) -> bool {
        self.waiting.contains(agent)
    }

    pub fn may_wait_for(&self, agent: &Agent, other: &Agent) -> bool {
        self.may_wait(&agent.name) && self.circle.get(&*agent.name) == self.circle.get(&*other.name)
    }

    pub fn faces_user(&self, agent: &Agent) -> bool {
        !self.only_delegates.contains(&*agent.name)
    }
}

//! What the routes to an agent are checked against, gathered once for all of them.

use std::collections::{HashMap, HashSet};

use crate::program::{Agent, Named, Route};
use crate::value::root;

pub(super) type Outlines<'p> = HashMap<&'p str, Outline<'p>>;

pub(super) struct Outline<'p> {
    /// Every name that its text does something with.
    pub used: HashSet<&'p str>,
    pub targets: HashSet<&'p str>,
    pub granted_writes: Vec<&'p Named>,
    pub has_permanent_route: bool,
}

impl<'p> Outline<'p> {
    pub fn of(agent: &'p Agent) -> Outline<'p> {
        let parameters = agent.tools.values().flat_map(|tool| &tool.parameters).map(|parameter| &*parameter.name);
        let (read, passed_on) = (agent.lookups().read.keys(), agent.routes.iter().flat_map(Route::named_keys));
        Outline {
            used: declared(agent).chain(parameters).chain(read.map(String::as_str)).chain(passed_on).collect(),
            targets: agent.targets().collect(),
            granted_writes: granted_writes(agent).collect(),
            has_permanent_route: agent.routes.iter().any(|route| !route.returns),
        }
    }
}

pub(super) fn declared(agent: &Agent) -> impl Iterator<Item = &str> {
    let fields = agent.fields().chain(agent.accepts.iter().flatten()).map(|field| &field.name);
    fields.chain(agent.memory.session.keys()).map(String::as_str)
}

pub(super) fn granted_writes(agent: &Agent) -> impl Iterator<Item = &Named> {
    agent.writes.iter().filter(|write| root(&write.name) == "granted_memory")
}

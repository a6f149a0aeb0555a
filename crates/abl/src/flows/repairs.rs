//! The ways that Baton's own repairs move data. The runtime takes only those that are listed here.

use std::collections::{HashMap, VecDeque};

use indexmap::IndexSet;

use super::graph::Kind::*;
use super::graph::{Graph, Hidden, Node, Via};
use super::roles::{Roles, routes};
use crate::Program;
use crate::program::{Agent, Opening, Openings};
use crate::settings::Repair;
use crate::value::root;

/// Of the agents above one, how many are looked at for a router.
const MOST_ANCESTORS: usize = 16;

/// Every path for a repair that the project's routes and settings allow, before its policies close any.
pub fn candidates(program: &Program) -> Openings {
    let (roles, is_on) = (Roles::of(program), |repair| program.settings.repairs.is_on(repair));
    let mut callers: HashMap<&str, IndexSet<&str>> = HashMap::new();
    for agent in program.agents.values() {
        routes(agent).for_each(|(_, to, _)| _ = callers.entry(to).or_default().insert(&agent.name));
    }
    let lends_desk = is_on(Repair::Person) && program.agents.values().any(Agent::has_desk);
    let openings_of = |agent: &Agent| {
        let mut routers = ancestors(&agent.name, &callers);
        routers.retain(|name| roles.may_wait(name));
        routers.insert(&program.entry);
        routers.retain(|name| *name != agent.name && program.agents.get(*name).is_some_and(Agent::routes_requests));
        routers.retain(|_| is_on(Repair::ChangeOfSubject));
        let remotes: IndexSet<&String> =
            agent.routes.iter().filter(|route| route.remote.is_some()).map(|route| &route.to.name).collect();
        let asks_approval = agent.may_have_effects() || !remotes.is_empty();
        let mut openings = Vec::from_iter(routers.into_iter().map(|name| Opening::Router(name.into())));
        openings.extend((lends_desk && !agent.has_desk()).then_some(Opening::Desk));
        openings.extend(remotes.into_iter().cloned().map(Opening::DeskForRemote));
        openings.extend((asks_approval || !agent.delegates.is_empty()).then_some(Opening::Model));
        (agent.name.clone(), openings)
    };
    program.agents.values().filter(|agent| roles.faces_user(agent)).map(openings_of).collect()
}

/// Nearest first.
fn ancestors<'p>(agent: &str, callers: &HashMap<&str, IndexSet<&'p str>>) -> IndexSet<&'p str> {
    let (mut found, mut next) = (IndexSet::new(), VecDeque::from([agent]));
    while let Some(name) = next.pop_front() {
        for caller in callers.get(name).into_iter().flatten().take(MOST_ANCESTORS) {
            if found.len() < MOST_ANCESTORS && found.insert(*caller) {
                next.push_back(caller);
            }
        }
    }
    found
}

/// With no `ESCALATE` block to say otherwise, the person reads the agent's whole thread.
fn borrowed_desk(agent: &Agent, via: Via) -> [(Node<'_>, Node<'_>, Via); 3] {
    [
        (Thread.of(agent), Person.of(agent), via),
        (Person.of(agent), PersonReply.of(agent), Via::Within),
        (PersonReply.of(agent), Thread.of(agent), Via::Replied),
    ]
}

impl<'p> Graph<'p> {
    /// The edges that an opening adds.
    pub fn edges_of(&self, agent: &'p Agent, opening: &Opening) -> Vec<(Node<'p>, Node<'p>, Via)> {
        match opening {
            Opening::Router(name) => {
                let router = &self.program.agents[name];
                // Only the intent leaves an agent that asks for a secret, and that is a decision.
                if agent.gathers_sensitive() {
                    return vec![(Heard.of(agent), Decides.of(router), Via::NewSubject)];
                }
                // The router reads its own fields from the message.
                let fields = router.gather.iter().filter(|field| field.secrecy.is_none());
                let places =
                    std::iter::once(Heard.of(router)).chain(fields.map(|own| Typed.named(router, root(&own.name))));
                places.map(|place| (Heard.of(agent), place, Via::NewSubject)).collect()
            }
            Opening::Desk => borrowed_desk(agent, Via::AskedForPerson).into(),
            Opening::DeskForRemote(name) => {
                let Some(route) = agent.routes.iter().find(|route| route.to.name == *name) else { return Vec::new() };
                let reason = RemoteReply.named(agent, &route.to.name);
                // `escalation_format` may print the reason.
                let mut edges =
                    vec![(reason, Person.of(agent), Via::RemoteEscalated), (reason, Spoken.of(agent), Via::Printed)];
                if !agent.has_desk() {
                    edges.extend(borrowed_desk(agent, Via::RemoteEscalated));
                }
                edges
            }
            Opening::Model => {
                [Heard, Spoken].map(|text| (text.of(agent), Requests.of(agent), Via::Judged)).into_iter().collect()
            }
        }
    }

    pub fn add_openings(&mut self, openings: &Openings) {
        for agent in self.program.agents.values() {
            for opening in openings.of(&agent.name) {
                for (from, to, via) in self.edges_of(agent, opening) {
                    self.link(from, to, (via, Hidden::Stays, agent.span));
                }
            }
        }
    }
}

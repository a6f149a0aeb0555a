//! For each agent, what can reach its model, its tools and the outside, and by which path.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::graph::{Graph, Kind, Node};
use super::search::Direction;
use super::wording::{desk_reading, party};
use crate::Program;
use crate::program::{FieldKind, PiiAccess};
use crate::settings::PiiKind;

/// The edges tried and the hops listed for a whole report: this many, and so many more for each edge of the project.
const FULL_REPORT: (usize, usize) = (400_000, 12);
/// The most hops in any report.
const MOST_HOPS: usize = 1_000_000;
/// Where that does not suffice, the edges tried for each receiver, and its nearest sources that are listed.
const SHORT_REPORT: (usize, usize) = (150, 12);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Flows {
    pub agents: Vec<AgentFlows>,
    /// What goes directly from one party to another.
    pub links: Vec<Link>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentFlows {
    pub name: String,
    pub receivers: Vec<Receiver>,
    /// What the agents that hand to this one have, and that reaches none of its receivers.
    pub kept_out: Vec<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReceiverKind {
    Model,
    Tool,
    Remote,
    Person,
    /// The agent has it, and neither shows it to a model nor sends it out.
    Held,
    /// It can only decide which branch the agent takes.
    Influence,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receiver {
    pub kind: ReceiverKind,
    /// The tool's or the remote agent's.
    pub name: Option<String>,
    /// The start of a sentence that its sources end.
    pub title: String,
    /// For the desk: which protected values the holder of a case reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// False when only the nearest sources are listed.
    pub complete: bool,
    /// The kinds of protected value that it gets in plain form, in any of its flows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revealed_kinds: Vec<String>,
    pub flows: Vec<Flow>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    Field,
    Messages,
    Stored,
    ToolResult,
    Backend,
    EntryPoint,
    RemoteReply,
    PersonReply,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    pub kind: SourceKind,
    pub agent: Option<String>,
    pub name: Option<String>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// As it is, except for any protected values inside it.
    Plain,
    /// A token or a mask stands in for it.
    Token,
    /// It is protected, and this receiver gets the real value.
    Revealed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flow {
    pub source: Source,
    pub form: Form,
    pub path: Vec<Hop>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hop {
    pub via: std::borrow::Cow<'static, str>,
    pub text: String,
    pub file: String,
    pub line: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    pub from: String,
    pub to: String,
    pub carries: Vec<String>,
}

/// A field that the user types and the variable that holds it are one source.
fn canonical(node: Node<'_>) -> Node<'_> {
    if node.kind == Kind::Typed { Node { kind: Kind::Own, ..node } } else { node }
}

fn source(node: Node) -> Source {
    let Node { kind, agent, name } = node;
    let (kind, text) = match kind {
        Kind::Said => (SourceKind::Messages, format!("The conversation with {agent}")),
        Kind::Stored => (SourceKind::Stored, format!("The stored {name}")),
        Kind::Result => (SourceKind::ToolResult, format!("What the tool {name} tells {agent}")),
        Kind::Backend => (SourceKind::Backend, "Values from your backend".into()),
        Kind::Outside => (SourceKind::EntryPoint, format!("What an outside system gives {agent}")),
        Kind::RemoteReply => (SourceKind::RemoteReply, format!("What {name} tells {agent}")),
        Kind::PersonReply => (SourceKind::PersonReply, format!("What a person tells {agent}")),
        _ => (SourceKind::Field, format!("{name}, from {agent}")),
    };
    let named = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Source { kind, agent: named(agent), name: named(name), text }
}

/// A receiver, and its sources with the edges that lead from each.
struct Found<'p> {
    kind: ReceiverKind,
    node: Node<'p>,
    complete: bool,
    paths: IndexMap<Node<'p>, (Vec<usize>, bool)>,
}

impl<'p> Graph<'p> {
    fn is_protected(&self, Node { kind, agent, name }: Node) -> bool {
        let detects = |kind| match kind {
            FieldKind::Email => self.program.settings.pii.protects(PiiKind::Email),
            FieldKind::Phone => self.program.settings.pii.protects(PiiKind::Phone),
            _ => false,
        };
        self.program.agents.get(agent).filter(|_| kind == Kind::Own).is_some_and(|agent| {
            agent.is_sensitive(name) || agent.field(name).is_some_and(|field| field.transient || detects(field.kind))
        })
    }

    /// `None` once `budget` is spent. With no budget, only the nearest sources are found.
    fn find(&self, kind: ReceiverKind, node: Node<'p>, mut budget: Option<&mut usize>) -> Option<Found<'p>> {
        let mut found = Found { kind, node, complete: true, paths: IndexMap::new() };
        let revealed = [(Kind::Remote, Kind::RemotePlain), (Kind::Person, Kind::PersonPlain)]
            .into_iter()
            .find(|(own, _)| *own == node.kind);
        // What is revealed comes first, so that its path is the one that is shown.
        for (end, is_revealed) in
            revealed.map(|(_, kind)| (Node { kind, ..node }, true)).into_iter().chain([(node, false)])
        {
            let Some(end) = self.places.get_index_of(&end) else { continue };
            let search = self.search(Direction::Upstream, &[end], budget.as_deref().copied().unwrap_or(SHORT_REPORT.0));
            found.complete &= search.is_complete;
            let mut cost = search.edges_tried;
            for (place, _, at) in search
                .places()
                .filter(|(place, hidden, _)| *hidden == self.places[*place].hides && self.is_source(*place))
            {
                match budget.as_deref() {
                    Some(left) if cost >= *left => return None,
                    None if found.paths.len() == SHORT_REPORT.1 => found.complete = false,
                    _ => {
                        cost += found
                            .paths
                            .entry(canonical(self.node(place)))
                            .or_insert_with(|| (search.path(at), is_revealed))
                            .0
                            .len()
                    }
                }
            }
            if let Some(left) = &mut budget {
                **left = left.checked_sub(cost).filter(|_| search.is_complete)?;
            }
        }
        Some(found)
    }

    fn find_all(&self, only: Option<&str>, mut budget: Option<usize>) -> Option<IndexMap<&'p str, Vec<Found<'p>>>> {
        let wanted = self.program.agents.keys().filter(|name| only.is_none_or(|only| only == *name));
        let mut agents: IndexMap<&str, Vec<Found>> = wanted.map(|name| (name.as_str(), Vec::new())).collect();
        let mut hops = 0;
        for (node, place) in &self.places {
            let kind = match node.kind {
                Kind::Requests => ReceiverKind::Model,
                Kind::Arguments => ReceiverKind::Tool,
                Kind::Remote => ReceiverKind::Remote,
                Kind::Person => ReceiverKind::Person,
                Kind::Holds if node.name.is_empty() => ReceiverKind::Held,
                Kind::Decides => ReceiverKind::Influence,
                _ => continue,
            };
            if let Some(receivers) = agents.get_mut(node.agent).filter(|_| !place.into.is_empty()) {
                let unlisted = Found { kind, node: *node, complete: false, paths: IndexMap::new() };
                let found = if hops < MOST_HOPS { self.find(kind, *node, budget.as_mut())? } else { unlisted };
                hops += found.paths.values().map(|(path, _)| path.len()).sum::<usize>();
                if hops >= MOST_HOPS && budget.is_some() {
                    return None;
                }
                receivers.push(found);
            }
        }
        Some(agents)
    }

    fn receiver(&self, found: Found) -> Receiver {
        let Node { agent, name, .. } = found.node;
        // The service of a lookup table is not among the agent's tools, and always gets the real value.
        let tool = self.program.agents[agent].tools.get(name);
        let opens = found.kind == ReceiverKind::Tool && tool.is_none_or(|tool| tool.pii_access == PiiAccess::Plain);
        let bound = self.program.settings.remote.get(name).filter(|_| found.kind == ReceiverKind::Remote);
        let revealed_kinds = match found.kind {
            // No connection reads more than Baton's own desk does.
            ReceiverKind::Person => self.program.readable_at_desk(agent, None),
            _ => Vec::from_iter(bound.iter().flat_map(|bound| &bound.reveal_kinds).map(|kind| kind.get_ref().clone())),
        };
        let reveals = |kind: &str| revealed_kinds.iter().any(|own| own == kind);
        let is_of_revealed_kind = |node: Node| {
            let agent = &self.program.agents[node.agent];
            let field = agent.field(node.name).filter(|field| !field.transient && !agent.is_sensitive(node.name));
            field.is_some_and(|field| match field.kind {
                FieldKind::Email => reveals("email"),
                FieldKind::Phone => reveals("phone"),
                _ => false,
            })
        };
        let hop = |edge: &usize| {
            let ((via, text), (file, line)) =
                (self.describe(&self.edges[*edge])?, self.program.lines.place(self.edges[*edge].span));
            Some(Hop { via: via.into(), text, file: file.into(), line })
        };
        let flow = |(node, (path, is_revealed)): (Node, (Vec<usize>, bool))| Flow {
            source: source(node),
            form: match self.is_protected(node) && found.kind != ReceiverKind::Influence {
                true if opens || is_revealed || is_of_revealed_kind(node) => Form::Revealed,
                true => Form::Token,
                false => Form::Plain,
            },
            path: path.iter().filter_map(hop).collect(),
        };
        let flows = found.paths.into_iter().map(flow).collect();
        Receiver {
            title: found.kind.title(name, &revealed_kinds),
            note: (found.kind == ReceiverKind::Person).then(|| desk_reading(&revealed_kinds)),
            revealed_kinds,
            kind: found.kind,
            name: (!name.is_empty()).then(|| name.into()),
            complete: found.complete,
            flows,
        }
    }

    fn links(&self) -> IndexMap<(&'p str, &'p str), IndexSet<String>> {
        let mut links: IndexMap<_, IndexSet<String>> = IndexMap::new();
        for edge in &self.edges {
            let (from, to) = (party(self.node(edge.from)), party(self.node(edge.to)));
            if let Some(cargo) = (from != to).then(|| self.cargo(edge)).flatten() {
                links.entry((from, to)).or_default().insert(cargo);
            }
        }
        links
    }
}

impl Flows {
    /// Of every agent, or in full of `only` one.
    pub fn of(program: &Program, only: Option<&str>) -> Flows {
        const MOST_KEPT_OUT: usize = 30;
        let mut graph = Graph::of(program);
        graph.add_openings(&program.openings);
        let budget = FULL_REPORT.1 * graph.edges.len() + if only.is_some() { MOST_HOPS } else { FULL_REPORT.0 };
        let found = graph.find_all(only, Some(budget)).or_else(|| graph.find_all(only, None)).unwrap_or_default();

        let mut sources: HashMap<&str, IndexSet<Node>> = HashMap::new();
        let mut callers: HashMap<&str, IndexSet<&str>> = HashMap::new();
        for node in (0..graph.places.len()).filter(|place| graph.is_source(*place)).map(|place| graph.node(place)) {
            sources.entry(node.agent).or_default().insert(canonical(node));
        }
        for agent in program.agents.values() {
            agent.targets().for_each(|to| _ = callers.entry(to).or_default().insert(&agent.name));
        }
        let describe = |(name, mut found): (&str, Vec<Found>)| {
            found.sort_by_key(|found| found.kind);
            let mut reaching = HashSet::new();
            for found in &mut found {
                match found.kind {
                    ReceiverKind::Held => found.paths.retain(|node, _| node.agent != name && !reaching.contains(node)),
                    ReceiverKind::Influence => found.paths.retain(|node, _| !reaching.contains(node)),
                    _ => {}
                }
                reaching.extend(found.paths.keys().copied());
            }
            let offered = callers.get(name).into_iter().flatten().filter_map(|caller| sources.get(caller)).flatten();
            let is_certain = found.iter().all(|found| found.complete);
            let kept_out = offered
                .filter(|_| is_certain)
                .take(reaching.len() + MOST_KEPT_OUT)
                .filter(|node| !reaching.contains(*node));
            AgentFlows {
                name: name.into(),
                kept_out: kept_out.map(|node| source(*node)).collect(),
                receivers: found
                    .into_iter()
                    // The desk reads what is said during a case, even if nothing else crosses.
                    .filter(|found| !found.paths.is_empty() || !found.complete || found.kind == ReceiverKind::Person)
                    .map(|found| graph.receiver(found))
                    .collect(),
            }
        };
        let links =
            graph.links().into_iter().filter(|((from, to), _)| only.is_none_or(|only| [*from, *to].contains(&only)));
        Flows {
            agents: found.into_iter().map(describe).collect(),
            links: links
                .map(|((from, to), carries)| Link {
                    from: from.into(),
                    to: to.into(),
                    carries: carries.into_iter().collect(),
                })
                .collect(),
        }
    }

    /// Keeps what leaves its own agent, or goes to a tool, and did not in `before`.
    pub fn new_since(mut self, before: &Flows) -> Vec<AgentFlows> {
        let (mut known, mut known_kinds) = (HashSet::new(), HashSet::new());
        for (agent, receiver) in
            before.agents.iter().flat_map(|agent| agent.receivers.iter().map(move |receiver| (agent, receiver)))
        {
            known_kinds.extend(receiver.revealed_kinds.iter().map(|kind| (&receiver.name, kind)));
            known.extend(
                receiver.flows.iter().map(|flow| (&agent.name, receiver.kind, &receiver.name, &flow.source, flow.form)),
            );
        }
        for AgentFlows { name: agent, receivers, kept_out } in &mut self.agents {
            kept_out.clear();
            for Receiver { kind, name, flows, revealed_kinds, .. } in receivers.iter_mut() {
                // Any of its flows may hold a value of a kind that is newly revealed.
                if revealed_kinds.iter().any(|own| !known_kinds.contains(&(&*name, own))) {
                    continue;
                }
                let stays = |flow: &Flow| {
                    *kind == ReceiverKind::Influence
                        || (*kind == ReceiverKind::Model && flow.source.agent.as_ref() == Some(agent))
                };
                flows
                    .retain(|flow| !stays(flow) && !known.contains(&(&*agent, *kind, &*name, &flow.source, flow.form)));
            }
            receivers.retain(|receiver| !receiver.flows.is_empty() || !receiver.complete);
        }
        self.agents.retain(|agent| !agent.receivers.is_empty());
        self.agents
    }
}

impl ReceiverKind {
    fn title(self, name: &str, revealed_kinds: &[String]) -> String {
        match self {
            ReceiverKind::Remote if !revealed_kinds.is_empty() => {
                format!(
                    "The outside agent {name}, which reads each {} in plain form, can be sent",
                    revealed_kinds.join(" and ")
                )
            }
            ReceiverKind::Model => "Its language model can see".into(),
            ReceiverKind::Tool => format!("Its tool {name} can be sent"),
            ReceiverKind::Remote => format!("The outside agent {name} can be sent"),
            ReceiverKind::Person => "A person at the desk can see".into(),
            ReceiverKind::Held => "It also holds, and shows to no model".into(),
            ReceiverKind::Influence => "Its decisions can also depend on".into(),
        }
    }
}

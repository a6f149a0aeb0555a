//! `[[policy.never]]`: no path may carry a field to an agent.

use std::collections::{HashMap, HashSet};

use toml::Spanned;

use super::graph::{Graph, Kind, Node};
use super::reach::{Marks, Reach};
use super::search::Direction;
use super::wording::party;
use crate::diagnostic::Diagnostics;
use crate::program::{Agent, Openings};
use crate::settings::Never;
use crate::value::root;
use crate::{Program, Span, limits};

/// Of one policy that names `*`.
const MOST_VIOLATIONS: usize = 5;

/// A policy with its names resolved.
struct Rule<'p> {
    field: &'p str,
    span: Span,
    owner: &'p str,
    reaches: &'p str,
    starts: Vec<usize>,
}

/// Rules that are tested together, each as one bit.
#[derive(Default)]
struct Batch<'p> {
    by_owner: HashMap<&'p str, Marks>,
    by_target: HashMap<&'p str, Marks>,
}

/// The places that hold `agent`'s `name`. Empty when it has nothing of that name.
fn starts<'p>(agent: &'p Agent, name: &'p str) -> Vec<Node<'p>> {
    if let Some((entry, _)) = agent.memory.persistent_at(name) {
        return vec![Kind::Stored.shared(&entry.path)];
    }
    let stored = agent
        .memory
        .persistent
        .values()
        .filter(|entry| root(&entry.path) == name)
        .map(|entry| Kind::Stored.shared(&entry.path));
    let is_variable = agent.known.contains(root(name))
        && (!name.contains('.') || agent.memory.persistent.values().all(|entry| root(&entry.path) != root(name)));
    match name {
        _ if is_variable => [Kind::Typed, Kind::Own, Kind::Given, Kind::Work]
            .map(|kind| kind.named(agent, root(name)))
            .into_iter()
            .chain(stored)
            .collect(),
        _ if agent.tools.contains_key(name) => vec![Kind::Result.named(agent, name)],
        "messages" => vec![Kind::Said.of(agent)],
        _ => Vec::new(),
    }
}

impl<'p> Batch<'p> {
    fn of(rules: &[Rule<'p>]) -> Batch<'p> {
        let mut batch = Batch::default();
        for (bit, rule) in rules.iter().enumerate() {
            *batch.by_owner.entry(rule.owner).or_default() |= 1 << bit;
            *batch.by_target.entry(rule.reaches).or_default() |= 1 << bit;
        }
        batch
    }

    /// Working data that nothing reads, or that only a condition does, has not reached an agent.
    fn forbidding(&self, node: Node) -> Marks {
        let naming = |target: &str| self.by_target.get(target).copied().unwrap_or_default();
        let of_others = || !self.by_owner.get(node.agent).copied().unwrap_or_default();
        match node.kind {
            Kind::Remote | Kind::RemotePlain => naming("*") | naming("remote") | naming(node.name),
            Kind::Person | Kind::PersonPlain => naming("*") | naming("human"),
            Kind::Model | Kind::Requests | Kind::Arguments => naming(node.agent) | (naming("*") & of_others()),
            Kind::Own | Kind::Given | Kind::Heard | Kind::Thread => (naming(node.agent) | naming("*")) & of_others(),
            _ => 0,
        }
    }
}

/// Each rule that is broken, with a place that breaks it.
fn broken<'r, 'p>(graph: &Graph, rules: &'r [Rule<'p>]) -> Vec<(&'r Rule<'p>, usize)> {
    let reach = Reach::of(graph, &Vec::from_iter(rules.iter().flat_map(|rule| rule.starts.iter().copied())));
    let mut broken = Vec::new();
    for rules in rules.chunks(Marks::BITS as usize) {
        let (batch, mut found) = (Batch::of(rules), 0);
        for (place, marks) in reach.spread(rules.iter().map(|rule| &*rule.starts)) {
            let new = marks & !found & batch.forbidding(graph.node(place));
            if new != 0 {
                broken.extend((0..rules.len()).filter(|bit| new >> bit & 1 == 1).map(|bit| (&rules[bit], place)));
                found |= new;
            }
        }
    }
    broken.sort_by_key(|(rule, _)| rule.span.start);
    broken
}

fn report_violations(graph: &Graph, rules: &[Rule], report: &mut Diagnostics) {
    for (count, (rule, known)) in broken(graph, rules).into_iter().enumerate() {
        let mut report_at = |place: usize, path: Vec<usize>| {
            let message = format!("`{}` can reach {}, which this policy forbids", rule.field, party(graph.node(place)));
            let violation = report.error("POLICY_VIOLATION", rule.span, message);
            let edges = path.into_iter().map(|edge| &graph.edges[edge]);
            violation.steps = edges
                .filter_map(|edge| Some((edge.span, graph.describe(edge)?.1)))
                .take(limits::POLICY_STEPS)
                .collect();
            violation.help(match violation.steps.is_empty() {
                true => "`baton flows` shows how",
                false => "cut one of these steps; `baton flows` shows what else can cross",
            });
        };
        if count >= limits::TRACED_POLICIES {
            report_at(known, Vec::new());
            continue;
        }
        let search = graph.search(Direction::Downstream, &rule.starts, usize::MAX);
        let (alone, mut reported) = (Batch::of(std::slice::from_ref(rule)), HashSet::new());
        let violations = search.places().filter(|(place, ..)| {
            alone.forbidding(graph.node(*place)) != 0 && reported.insert(party(graph.node(*place)))
        });
        violations.take(MOST_VIOLATIONS).for_each(|(place, _, found)| report_at(place, search.path(found)));
    }
}

/// For each batch of rules, and each place, the rules whose field gets there.
fn reached(graph: &Graph, rules: &[Rule]) -> Vec<Vec<Marks>> {
    let reach = Reach::of(graph, &Vec::from_iter(rules.iter().flat_map(|rule| rule.starts.iter().copied())));
    let of_batch = |rules: &[Rule]| {
        let mut reached = vec![0; graph.places.len()];
        reach.spread(rules.iter().map(|rule| &*rule.starts)).for_each(|(place, marks)| reached[place] |= marks);
        reached
    };
    rules.chunks(Marks::BITS as usize).map(of_batch).collect()
}

/// Closes the first opening on each path from a policy's field to a place that it forbids.
/// `before` says where the fields get to with no opening, and `graph` has them all.
fn close_openings(graph: &Graph, rules: &[Rule], before: &[Vec<Marks>], openings: &mut Openings) {
    for ((rules, reached), before) in rules.chunks(Marks::BITS as usize).zip(reached(graph, rules)).zip(before) {
        let batch = Batch::of(rules);
        // For each place, the rules that forbid it or somewhere that its data goes on to.
        let mut leads_on =
            Vec::from_iter((0..reached.len()).map(|place| reached[place] & batch.forbidding(graph.node(place))));
        let mut changed = Vec::from_iter((0..reached.len()).filter(|place| leads_on[*place] != 0));
        while let Some(place) = changed.pop() {
            for from in graph.places[place].into.iter().map(|edge| graph.edges[*edge].from) {
                let new = leads_on[place] & reached[from] & !leads_on[from];
                leads_on[from] |= new;
                changed.extend((new != 0).then_some(from));
            }
        }
        let marks = |marks: &[Marks], node: Node| {
            *graph.places.get_index_of(&node).and_then(|place| marks.get(place)).unwrap_or(&0)
        };
        for (agent, own) in &mut openings.0 {
            own.retain(|opening| {
                let edges = graph.edges_of(&graph.program.agents[agent], opening);
                edges.into_iter().all(|(from, to, _)| marks(before, from) & marks(&leads_on, to) == 0)
            });
        }
    }
}

/// Reports what the author's own routes break, and gives the openings that break nothing.
pub(crate) fn check(program: &Program, settings_file: usize, report: &mut Diagnostics) -> Openings {
    let policies = &program.settings.policy.never;
    let span = |text: &Spanned<String>| Span { file: settings_file, start: text.span().start, end: text.span().end };
    if let Some(excess) = policies.get(limits::POLICIES) {
        report.over_limit(span(&excess.field), format!("a project may have at most {} policies", limits::POLICIES));
    }
    let (mut graph, agents) = (Graph::of(program), || program.agents.keys().map(String::as_str));
    if graph.is_cut_short() {
        let message = format!("data may have at most {} ways to move in one project", limits::DATA_PATHS);
        report.over_limit(graph.edges[limits::DATA_PATHS].span, message);
    }
    if report.is_over_limit {
        return Openings::default();
    }
    let remotes = program.agents.values().flat_map(|agent| &agent.routes).filter(|route| route.remote.is_some());
    let parties: HashSet<&str> =
        remotes.map(|route| &*route.to.name).chain(["*", "remote", "human"]).chain(agents()).collect();
    let mut rules = Vec::new();
    for Never { field, reaches: target } in policies {
        let (reaches, (owner, name)) =
            (target.get_ref().as_str(), field.get_ref().split_once('.').unwrap_or(("", field.get_ref())));
        if !parties.contains(reaches) {
            report
                .error("POLICY_UNKNOWN_AGENT", span(target), format!("there is no agent `{reaches}` in this project"))
                .suggest(reaches, ["remote", "human"].into_iter().chain(agents()))
                .or_help("name an agent, or write \"*\", \"remote\" or \"human\"");
        }
        let Some(agent) = program.agents.get(owner) else {
            let message = if owner.is_empty() {
                format!("say whose `{name}` this is")
            } else {
                format!("there is no agent `{owner}` in this project")
            };
            let holder =
                program.agents.values().find(|agent| agent.known.contains(name)).map_or("Agent", |agent| &agent.name);
            report
                .error("POLICY_UNKNOWN_AGENT", span(field), message)
                .suggest(owner, agents())
                .or_help(format!("write \"{holder}.{name}\""));
            continue;
        };
        let starts = starts(agent, name);
        if starts.is_empty() {
            let stored = agent.memory.persistent.values().map(|entry| &entry.path);
            report
                .error("POLICY_UNKNOWN_FIELD", span(field), format!("`{owner}` has no field `{name}`"))
                .suggest(
                    name,
                    agent.known.iter().chain(stored).chain(agent.tools.keys()).map(String::as_str).chain(["messages"]),
                )
                .or_help("name one of its fields, variables, stored paths or tools, or `messages`");
        }
        let starts = starts.iter().filter_map(|node| graph.places.get_index_of(node)).collect();
        rules.push(Rule { field: field.get_ref(), span: span(field), owner, reaches, starts });
    }
    if !rules.is_empty() {
        report_violations(&graph, &rules, report);
    }
    let mut openings = super::repairs::candidates(program);
    let before = reached(&graph, &rules);
    graph.add_openings(&openings);
    if graph.is_cut_short() {
        return Openings::default();
    }
    if !rules.is_empty() {
        close_openings(&graph, &rules, &before, &mut openings);
    }
    openings
}

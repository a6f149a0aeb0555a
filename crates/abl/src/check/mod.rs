//! Checks that need a whole agent, or the whole project.

mod checklist;
mod code;
mod crossings;
pub(crate) mod messages;
pub(crate) mod names;
mod outline;
mod outside;

use std::collections::{HashMap, HashSet};

use self::outline::{Outline, Outlines};
use crate::diagnostic::Diagnostics;
use crate::limits::ROUTE_COMPARISONS;
use crate::program::{Agent, Named};
use crate::{Program, Span};

/// Each route is checked against its target's names, which is the one cost that is not linear in the text.
pub(crate) fn can_compare_routes(agents: &[&Agent], report: &mut Diagnostics) -> bool {
    let names = |agent: &Agent| {
        let (lookups, granted) = (agent.lookups(), outline::granted_writes(agent).count());
        agent.fields().count() + lookups.accepted.len() + lookups.read.len() + granted + agent.code.len() / 16
    };
    let names: HashMap<&str, usize> = agents.iter().map(|agent| (&*agent.name, names(agent))).collect();
    let mut comparisons = 0;
    for agent in agents {
        let routes = agent.routes.iter().map(|route| (&route.to, &route.grants));
        let granting = routes.chain(agent.delegates.iter().map(|entry| (&entry.to, &entry.grants)));
        let targets = agent.targets().map(|to| (to, 1)).chain(granting.map(|(to, grants)| (&*to.name, grants.len())));
        comparisons += targets.map(|(to, times)| times * names.get(to).unwrap_or(&0)).sum::<usize>();
        if comparisons > ROUTE_COMPARISONS {
            let message =
                format!("routes, times the fields and variables of their targets, may be at most {ROUTE_COMPARISONS}");
            report.over_limit(agent.span, message);
            return false;
        }
    }
    true
}

/// Checks every agent, and returns the name of the entry agent.
pub(crate) fn project(program: &Program, settings_file: usize, report: &mut Diagnostics) -> String {
    let entry = entry_agent(program, settings_file, report);
    checklist::project(program, settings_file, report);
    outside::check(program, settings_file, report);
    let read_by_callers = names::read_by_callers(program);
    let outlines: Outlines = program.agents.values().map(|agent| (&*agent.name, Outline::of(agent))).collect();
    let mut read_only: HashMap<&str, bool> = HashMap::new();
    for agent in program.agents.values() {
        let is_entry = agent.name == entry || program.is_entry_point(&agent.name);
        names::check(agent, is_entry, read_by_callers.get(agent.name.as_str()), report);
        code::check(program, agent, is_entry, report);
        lookup_tables(program, agent, report);
        crossings::check(program, agent, &outlines, report);
        checklist::agent(program, agent, &outlines, report);
        for variable in agent.memory.session.values().filter(|variable| !variable.hidden) {
            if *read_only.entry(&variable.name).or_insert(variable.read_only) != variable.read_only {
                let message =
                    format!("agents disagree on whether `{}` is read-only, so it is for all of them", variable.name);
                report
                    .warning("SESSION_READONLY_DECLARATION_MISMATCH", variable.span, message)
                    .help("declare it the same way everywhere");
            }
        }
    }
    entry
}

fn lookup_tables(program: &Program, agent: &Agent, report: &mut Diagnostics) {
    for table in agent.lookup_tables.values().filter(|table| program.lookup_tables.contains_key(&table.name)) {
        report
            .error("DUPLICATE_KEY", table.span, format!("baton.toml also has a table `{}`", table.name))
            .help("keep one");
    }
    let unknown = agent.every_field().filter(|field| program.lookup_table(agent, field).is_none());
    for Named { name, span } in unknown.filter_map(|field| field.lookup.as_ref()) {
        report
            .error("UNKNOWN_LOOKUP_TABLE", *span, format!("there is no lookup table `{name}`"))
            .suggest(name, agent.lookup_tables.keys().chain(program.lookup_tables.keys()).map(String::as_str))
            .or_help("declare it under [[lookup_tables]] in baton.toml");
    }
}

fn entry_agent<'p>(program: &'p Program, settings_file: usize, report: &mut Diagnostics) -> String {
    let settings = &program.settings;
    for name in settings.entry.iter().chain(&settings.entry_points) {
        let span = Span { file: settings_file, start: name.span().start, end: name.span().end };
        find_agent(program, name.get_ref(), span, "INVALID_SETTINGS", report);
    }
    if let Some(entry) = &settings.entry {
        return entry.get_ref().clone();
    }
    let agents = || program.agents.values();
    let edges: HashSet<(&str, &str)> =
        agents().flat_map(|agent| agent.targets().map(|to| (agent.name.as_str(), to))).collect();
    let returning = |agent: &'p Agent| {
        agent.routes.iter().filter(|route| route.returns).map(|route| (&*agent.name, &*route.to.name))
    };
    let waiting: HashSet<(&str, &str)> = agents().flat_map(returning).collect();
    // Of two agents that target each other, the hand-back is the route to the supervisor or to the waiting parent.
    let is_hand_back = |from: &str, to: &str| {
        let (Some(child), Some(parent)) = (program.agents.get(from), program.agents.get(to)) else { return false };
        let outranks = (parent.is_supervisor, parent.routes.len()) > (child.is_supervisor, child.routes.len());
        edges.contains(&(to, from)) && (outranks || waiting.contains(&(to, from)))
    };
    let targeted: HashSet<&str> =
        edges.iter().filter(|(from, to)| from != to && !is_hand_back(from, to)).map(|(_, to)| *to).collect();
    let roots: Vec<&Agent> = agents().filter(|agent| !targeted.contains(agent.name.as_str())).collect();
    let supervisors: Vec<&Agent> = agents().filter(|agent| agent.is_supervisor).collect();
    if let ([entry], _) | (_, [entry]) = (roots.as_slice(), supervisors.as_slice()) {
        return entry.name.clone();
    }
    let candidates = if roots.is_empty() { agents().collect() } else { roots };
    let names: Vec<&str> = candidates.iter().take(20).map(|agent| agent.name.as_str()).collect();
    report
        .error(
            "AMBIGUOUS_ENTRY",
            candidates[0].span,
            format!("a conversation could start at any of: {}", names.join(", ")),
        )
        .help(format!("put `entry = \"{}\"` in baton.toml", names[0]));
    names[0].into()
}

fn find_agent<'a>(
    program: &'a Program,
    name: &str,
    span: Span,
    code: &'static str,
    report: &mut Diagnostics,
) -> Option<&'a Agent> {
    let agent = program.agents.get(name);
    if agent.is_none() {
        report
            .error(code, span, format!("there is no agent `{name}` in this project"))
            .suggest(name, program.agents.keys().map(String::as_str));
    }
    agent
}

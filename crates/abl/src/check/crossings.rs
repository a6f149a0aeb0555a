//! Routes and delegates, checked against the agents at their far end.

use std::collections::HashSet;

use super::find_agent;
use super::names::{is_built_in, own_variables};
use super::outline::{Outline, Outlines};
use crate::diagnostic::Diagnostics;
use crate::expr::Expr;
use crate::program::*;
use crate::value::{below, root};
use crate::{Program, Span};

pub(super) fn check(program: &Program, agent: &Agent, outlines: &Outlines, report: &mut Diagnostics) {
    if agent.role == Some(Role::Router) && agent.routes.is_empty() {
        report
            .error("AGENT_ROUTER_REQUIRES_HANDOFF", agent.span, "a router needs at least one route")
            .help("add `HANDOFF`");
    }
    if agent.role == Some(Role::Router)
        && !agent.routes.is_empty()
        && agent.routes.iter().all(|route| route.enabled_when.is_some())
    {
        report
            .warning("ENABLED_WHEN_ALL_DISABLED_RISK", agent.span, "every route of this router can be switched off")
            .help("keep one with no `ENABLED_WHEN`");
    }
    for route in &agent.routes {
        disclosure(agent, route, report);
        grants(agent, &route.grants, report);
        if route.remote.is_some() {
            continue;
        }
        let Some(target) = find_agent(program, &route.to.name, route.to.span, "INVALID_HANDOFF_TARGET", report) else {
            continue;
        };
        if target.name == agent.name {
            report.error("INVALID_HANDOFF_TARGET", route.to.span, "an agent cannot hand off to itself");
        }
        accepted(agent, route, target, report);
        granted_writes(&route.grants, &outlines[&*target.name], report);
        let map = route.on_return.iter().flat_map(|on_return| &on_return.map);
        for mapping in map.filter(|mapping| !produces(target, &mapping.from)) {
            report
                .error(
                    "UNKNOWN_HANDOFF_RETURN_FIELD",
                    mapping.span,
                    format!("`{}` has no `{}` to return", target.name, mapping.from),
                )
                .suggest(&mapping.from, own_variables(target))
                .or_help("the child's name goes on the left, and this agent's on the right");
        }
    }
    for entry in &agent.delegates {
        delegate(program, agent, entry, outlines, report);
    }
}

fn produces(agent: &Agent, path: &str) -> bool {
    agent.known.contains(root(path)) || is_built_in(path)
}

/// Reports private values that the route's own text, such as its summary, would pass on.
fn disclosure(agent: &Agent, route: &Route, report: &mut Diagnostics) {
    // What crosses is checked, and put on the receipt, by the names that the route itself prints.
    let in_summary =
        route.summary.iter().flat_map(|(text, span)| text.paths().into_iter().map(|(path, _)| (path, *span)));
    let in_set = route.set.iter().flat_map(|set| set.value.paths().into_iter().map(|path| (path, set.span)));
    for (path, span) in in_summary.chain(in_set) {
        if agent.locale_key(path).is_some_and(|key| agent.has_text(key)) {
            report
                .error("LOCALE_KEY_MISPLACED", span, format!("a route cannot send `{path}`"))
                .help("write the text out, since it is for the next agent and not for the user");
        }
    }
    if let Some((summary, span)) = &route.summary {
        for (path, _) in summary.paths().into_iter().filter(|(_, printed)| *printed) {
            let name = if agent.memory.persistent_at(path).is_some() { path } else { root(path) };
            if agent.is_hidden(name) {
                report
                    .error(
                        "HANDOFF_SUMMARY_PRINTS_HIDDEN",
                        *span,
                        format!("this summary prints `{name}`, which is `MODEL_VISIBLE: false`"),
                    )
                    .help("leave it out");
            } else if agent.is_sensitive(name) {
                report
                    .warning(
                        "HANDOFF_SUMMARY_PRINTS_SENSITIVE",
                        *span,
                        format!("`{name}` is sensitive, so this summary carries a token for it"),
                    )
                    .help("name the case, not the person");
            } else if !produces(agent, name) {
                report
                    .notice(
                        "HANDOFF_SUMMARY_UNKNOWN_VARIABLE",
                        *span,
                        format!("nothing declares `{name}`, so this summary may have a gap"),
                    )
                    .suggest(name, agent.known.iter().map(String::as_str));
            }
        }
    }
    let computed = route.set.iter().flat_map(|set| set.value.paths().into_iter().map(|path| (path, set.span)));
    let named = route
        .pass
        .iter()
        .chain(route.grants.iter().map(|grant| &grant.path))
        .map(|named| (named.name.as_str(), named.span));
    for (path, span) in named.chain(computed).filter(|(path, _)| agent.is_hidden(path)) {
        let message = format!("`{path}` is `MODEL_VISIBLE: false`, but this route names it for `{}`", route.to.name);
        report
            .warning("HANDOFF_PASSES_HIDDEN", span, message)
            .help("leave it out: a target's conditions can read it without this");
    }
    for Named { name, span } in
        route.pass.iter().filter(|named| !produces(agent, &named.name) && !agent.passes_message_as(&named.name))
    {
        report
            .notice(
                "HANDOFF_PASS_UNKNOWN_VARIABLE",
                *span,
                format!("nothing declares `{name}`, so it crosses only if `metadata` or a routing model gives it"),
            )
            .suggest(name, agent.known.iter().map(String::as_str));
    }
    for set in route.set.iter().filter(|set| is_runtime_name(root(&set.target))) {
        report
            .error("RESERVED_NAME", set.span, format!("`{}` belongs to the runtime", set.target))
            .help("use another name");
    }
}

/// A route that can never satisfy its target's `ACCEPTS` does not compile.
fn accepted(agent: &Agent, route: &Route, target: &Agent, report: &mut Diagnostics) {
    let Some(schema) = &target.accepts else { return };
    let mut refuse = |span: Span, problem: String| {
        report
            .error("HANDOFF_ACCEPTS_UNSATISFIABLE", span, problem)
            .help(format!("make the route and the `ACCEPTS` of `{}` agree", target.name));
    };
    let named: HashSet<&str> = route.named_keys().collect();
    for field in schema.iter().filter(|field| field.required && !named.contains(&*field.name)) {
        refuse(route.to.span, format!("`{}` requires `{}`, which this route does not pass", target.name, field.name));
    }
    let passed = route.pass.iter().map(|named| (&named.name, named.span, None));
    for (name, span, value) in passed.chain(route.set.iter().map(|set| (&set.target, set.span, Some(&set.value)))) {
        let Some(field) = target.lookups().accepted.get(name).map(|place| &schema[*place]) else {
            refuse(span, format!("`{}` does not accept `{name}`", target.name));
            continue;
        };
        let problem = match value {
            Some(Computed::Expr(Expr::Literal(value))) => field.check(value).err().map(|fault| fault.to_string()),
            Some(_) => None,
            None => agent
                .sample_of(name)
                .filter(|sample| !field.kind.holds(sample))
                .map(|_| "is of another type here".into()),
        };
        if let Some(problem) = problem {
            refuse(span, format!("`{}` would refuse `{name}`: it {problem}", target.name));
        }
    }
}

fn grants(agent: &Agent, grants: &[Grant], report: &mut Diagnostics) {
    for Grant { path: Named { name: path, span }, writable } in grants {
        let stored = agent.memory.persistent_at(path).map(|(entry, _)| entry);
        let in_tree = below(path, "execution_tree").is_some_and(|rest| !rest.is_empty());
        if !stored.is_some_and(|entry| entry.readable) && !in_tree && agent.variable(root(path)).is_none() {
            report
                .error(
                    "INVALID_HANDOFF_MEMORY_GRANT",
                    *span,
                    format!("`{path}` is not memory that this agent can read"),
                )
                .help("declare it under `MEMORY`");
        } else if *writable && !stored.is_some_and(|entry| entry.scope == MemoryScope::ExecutionTree && entry.writable)
        {
            report
                .error(
                    "INVALID_HANDOFF_MEMORY_GRANT_ACCESS",
                    *span,
                    "only writable memory with `SCOPE: execution_tree` can be granted `readwrite`",
                )
                .help("grant `read`");
        }
    }
}

fn granted_writes(grants: &[Grant], target: &Outline, report: &mut Diagnostics) {
    for grant in grants.iter().filter(|grant| !grant.writable) {
        let granted = format!("granted_memory.{}", grant.path.name);
        for write in target.granted_writes.iter().filter(|write| below(&write.name, &granted).is_some()) {
            report.error(
                "GRANTED_MEMORY_READ_ONLY",
                write.span,
                format!("`{}` is granted for reading only", grant.path.name),
            );
        }
    }
}

fn delegate(program: &Program, agent: &Agent, entry: &Delegate, outlines: &Outlines, report: &mut Diagnostics) {
    let span = entry.to.span;
    if matches!(agent.role, Some(Role::Router | Role::Assistant)) {
        report
            .error("AGENT_RETURNED_WORK_REQUIRES_ORCHESTRATOR", span, "this role cannot delegate")
            .help("use `role: orchestrator`");
    }
    grants(agent, &entry.grants, report);
    let Some(child) = find_agent(program, &entry.to.name, span, "INVALID_DELEGATE_TARGET", report) else { return };
    if child.name == agent.name {
        report.error("SELF_DELEGATE_TARGET", span, "an agent cannot delegate to itself");
    }
    let (outline, mapped) =
        (&outlines[&*child.name], HashSet::<&String>::from_iter(entry.input.iter().map(|input| &input.to)));
    granted_writes(&entry.grants, outline, report);
    let needed = child.fields().chain(child.accepts.iter().flatten()).filter(|field| field.needs_answer());
    for field in needed.filter(|field| !mapped.contains(&field.name)) {
        report
            .error(
                "DELEGATE_CHILD_GATHER_INPUT_UNMAPPED",
                span,
                format!("`{}` needs `{}`, and a delegate cannot ask the user", child.name, field.name),
            )
            .help(format!("add `{}: ...` under `INPUT`", field.name));
    }
    if outline.has_permanent_route {
        report.error(
            "DELEGATE_CHILD_HANDOFF_UNSUPPORTED",
            span,
            format!("`{}` has a permanent handoff, so it may never give a result", child.name),
        );
    }
    for input in entry.input.iter().filter(|input| agent.is_hidden(&input.from)) {
        report.warning(
            "HANDOFF_PASSES_HIDDEN",
            input.span,
            format!("`{}` is `MODEL_VISIBLE: false`, but this names it for `{}`", input.from, child.name),
        );
    }
    let in_envelope =
        |path: &str| ["response", "responseText", "responseData", "returns", "action"].contains(&root(path));
    for mapping in entry.returns.iter().filter(|mapping| !produces(child, &mapping.from) && !in_envelope(&mapping.from))
    {
        report
            .warning(
                "UNKNOWN_DELEGATE_RETURN_FIELD",
                mapping.span,
                format!("`{}` declares no `{}`", child.name, mapping.from),
            )
            .suggest(&mapping.from, own_variables(child));
    }
}

//! Variables: which exist, which may be written, and which may be shown.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::Program;
use crate::diagnostic::Diagnostics;
use crate::program::*;
use crate::value::root;

const BUILT_IN: &[&str] = &[
    "input",
    "intent",
    "session",
    "result",
    "error",
    "params",
    "tool_args",
    "match",
    "all_fields_gathered",
    "constraint_failures",
    "tool_failures",
    "handoff_from",
    "granted_memory",
    "execution_tree",
    "channel",
    "language",
    "user",
    "env",
    "caller",
    "system",
    "decision",
    "human",
    "this",
    "output",
    "content",
    "tool_input",
    "tool_output",
    "handoff",
    "session_state",
    "tool_results",
];
/// What the runtime fills into its own lines, which `MESSAGES` can replace.
const RUNTIME_WORDS: [&str; 10] =
    ["reason", "priority", "agent", "escalated_at", "fields", "tool", "action", "details", "request", "options"];
const IDENTIFIERS: [&str; 4] = ["user_id", "session_id", "tenant_id", "project_id"];

pub(crate) fn is_built_in(path: &str) -> bool {
    let name = root(path);
    let is_tool_result = name.starts_with("last_") && name.ends_with("_result");
    name.starts_with('_')
        || is_tool_result
        || [BUILT_IN, &IDENTIFIERS, &AUTOMATIC_KEYS].iter().any(|list| list.contains(&name))
}

/// Whether a name that the agent does not know is looked for among the keys of the last tool result.
pub fn may_be_result_key(name: &str) -> bool {
    !is_built_in(name)
        || AUTOMATIC_KEYS.contains(&name)
        || ["content", "output", "decision", "human", "_id"].contains(&name)
}

/// The names that an agent declares or assigns itself.
pub(crate) fn own_variables(agent: &Agent) -> impl Iterator<Item = &str> {
    let declared = agent.memory.session.keys().chain(agent.memory.persistent.values().map(|entry| &entry.path));
    let accepted = agent.accepts.iter().flatten().map(|field| &field.name);
    declared.chain(accepted).chain(agent.writes.iter().map(|write| &write.name)).map(|path| root(path))
}

/// For each agent, its own variables and those that its callers can hand it.
pub(crate) fn known_variables(agents: &[&Agent]) -> Vec<BTreeSet<String>> {
    let index: HashMap<&str, usize> =
        agents.iter().enumerate().map(|(index, agent)| (agent.name.as_str(), index)).collect();
    let mut known: Vec<BTreeSet<String>> =
        agents.iter().map(|agent| own_variables(agent).map(String::from).collect()).collect();
    for caller in agents {
        let gathered: HashSet<&str> = caller.fields().map(|field| field.name.as_str()).collect();
        let working_data: HashSet<&str> = own_variables(caller).filter(|name| !gathered.contains(name)).collect();
        for route in &caller.routes {
            let Some(&target) = index.get(route.to.name.as_str()) else { continue };
            let wanted =
                agents[target].lookups().read.keys().map(String::as_str).filter(|name| working_data.contains(name));
            known[target].extend(route.named_keys().map(root).chain(wanted).map(String::from));
        }
        for delegate in &caller.delegates {
            let Some(&target) = index.get(delegate.to.name.as_str()) else { continue };
            known[target].extend(delegate.input.iter().map(|input| root(&input.to).to_owned()));
        }
    }
    known
}

/// For each agent, the names that its callers map back or hand to it.
pub(super) fn read_by_callers(program: &Program) -> HashMap<&str, HashSet<&str>> {
    let mut names: HashMap<&str, HashSet<&str>> = HashMap::new();
    for agent in program.agents.values() {
        for route in &agent.routes {
            let mapped = route.on_return.iter().flat_map(|on_return| &on_return.map).map(|mapping| root(&mapping.from));
            names.entry(&route.to.name).or_default().extend(mapped.chain(route.named_keys()));
        }
        for delegate in &agent.delegates {
            let mapped = delegate.returns.iter().map(|mapping| root(&mapping.from));
            names
                .entry(&delegate.to.name)
                .or_default()
                .extend(mapped.chain(delegate.input.iter().map(|input| root(&input.to))));
        }
    }
    names
}

pub(super) fn check(
    agent: &Agent,
    is_entry: bool,
    shared_with_callers: Option<&HashSet<&str>>,
    report: &mut Diagnostics,
) {
    reads(agent, report);
    writes(agent, report);
    dependencies(agent, report);
    let is_shared = |name: &str| shared_with_callers.is_some_and(|names| names.contains(name));
    let mut read: HashSet<&str> = agent.reads.iter().map(|read| root(&read.path)).collect();
    read.extend(agent.tools.values().flat_map(|tool| &tool.parameters).map(|parameter| parameter.name.as_str()));
    read.extend(agent.fields().flat_map(|field| &field.depends_on).map(|named| named.name.as_str()));
    for field in agent.gather.iter().filter(|field| field.required && !read.contains("all_fields_gathered")) {
        if !read.contains(field.name.as_str()) && !is_shared(&field.name) {
            report
                .warning(
                    "UNUSED_REQUIRED_GATHER_FIELD",
                    field.span,
                    format!("the user is asked for `{}`, but nothing reads it", field.name),
                )
                .help("use it in a condition, a reply or a route, or remove it");
        }
    }
    for field in agent.fields() {
        if IDENTIFIERS.contains(&field.name.as_str()) {
            report
                .warning(
                    "SYSTEM_IDENTIFIER_SHADOW",
                    field.span,
                    format!("`{}` hides the runtime's own value", field.name),
                )
                .help("rename the field");
        }
        if field.secrecy.is_some() && AUTOMATIC_KEYS.contains(&field.name.as_str()) {
            report
                .warning(
                    "SENSITIVE_AUTOMATIC_KEY",
                    field.span,
                    format!("values named `{}` usually cross every handoff", field.name),
                )
                .help("rename the field");
        }
    }
    let written: HashSet<&str> = agent.writes.iter().map(|write| root(&write.name)).collect();
    for variable in agent.memory.session.values().filter(|variable| variable.initial.is_none()) {
        if !written.contains(variable.name.as_str()) && !is_shared(&variable.name) {
            let message = format!("nothing in this project writes `{}`", variable.name);
            if is_entry {
                report.notice("W801", variable.span, message).help("send it in `values` when a conversation starts");
            } else {
                report
                    .warning("W801", variable.span, message)
                    .help("give it an `INITIAL` value, set it, or pass it to this agent");
            }
        }
    }
}

fn reads(agent: &Agent, report: &mut Diagnostics) {
    let conditions = agent
        .constraints
        .iter()
        .flat_map(|rule| rule.guard.iter().chain([&rule.holds]).map(move |own| (own.span, rule)));
    let rules: HashMap<_, _> = conditions.collect();
    let takes = |tool: &str, name: &str| {
        agent.tools.get(tool).is_some_and(|tool| tool.parameters.iter().any(|parameter| parameter.name == name))
    };
    for Read { path, purpose, span } in &agent.reads {
        let name = root(path);
        let is_own = agent.known.contains(name);
        if ["_secret", "secrets"].contains(&name) && !is_own {
            report
                .error("UNSUPPORTED", *span, "secrets cannot be read in text")
                .help("name the secret under the tool's `auth_config`");
        } else if name == "config" && !is_own && *purpose != Purpose::Bind {
            report.error("CONFIG_OUTSIDE_BINDING", *span, "`config` can only be read in a tool's binding");
        } else if let Some(key) = agent.locale_key(path).filter(|_| *purpose != Purpose::Test) {
            if !agent.has_text(key) {
                report
                    .warning("LOCALE_KEY_MISSING", *span, format!("`{}` has no text for `{key}`", agent.name))
                    .suggest(key, agent.translations.keys().chain(agent.messages.keys()).map(String::as_str))
                    .or_help("add it to a file in `locales/`, or to `MESSAGES`");
            }
        } else if *purpose == Purpose::Test && !is_own && !is_built_in(path) {
            let help = match rules.get(span).map(|rule| &rule.checkpoint) {
                Some(Checkpoint::BeforeTool(tool)) if takes(tool, name) => continue,
                Some(_) if !agent.tools.is_empty() => {
                    "a rule never reads a result's keys, so keep the value with `AS` or `on_result`, or declare it"
                }
                _ => "declare it under `MEMORY` or `GATHER`; put a sentence for the model in quotes",
            };
            report
                .warning("UNDEFINED_CONDITION_VAR", *span, format!("nothing declares `{name}`"))
                .suggest(name, agent.known.iter().map(String::as_str))
                .or_help(help);
        } else if *purpose == Purpose::Print
            && !is_own
            && !is_built_in(path)
            && !RUNTIME_WORDS.contains(&name)
            && agent.tools.is_empty()
        {
            report
                .notice(
                    "UNDEFINED_TEMPLATE_VAR",
                    *span,
                    format!("nothing declares `{name}`, so it may print as nothing"),
                )
                .suggest(name, agent.known.iter().map(String::as_str));
        } else if *purpose == Purpose::Print && agent.is_hidden(path) {
            report.warning(
                "HIDDEN_VALUE_PRINTED",
                *span,
                format!("`{name}` is `MODEL_VISIBLE: false`, so it prints as nothing"),
            );
        }
    }
}

fn writes(agent: &Agent, report: &mut Diagnostics) {
    let field_spans: HashSet<_> = agent.fields().map(|field| field.span).collect();
    for Named { name: path, span } in agent.writes.iter().filter(|write| !field_spans.contains(&write.span)) {
        let name = root(path);
        if IDENTIFIERS.contains(&name) {
            report
                .error("IMMUTABLE_SYSTEM_IDENTIFIER", *span, format!("`{name}` cannot be written"))
                .help("use another name");
        } else if is_runtime_name(name) && !["_meta", "granted_memory"].contains(&name) {
            report.error("RESERVED_NAME", *span, format!("`{name}` belongs to the runtime")).help("use another name");
        } else if agent.memory.persistent_at(path).is_some_and(|(entry, _)| !entry.writable) {
            report.error("MEMORY_NOT_WRITABLE", *span, format!("`{path}` is declared with `ACCESS: read`"));
        }
    }
    let sets =
        agent.code.iter().filter_map(|instruction| if let Op::Set(set) = &instruction.op { Some(set) } else { None });
    for remember in
        agent.memory.remember.iter().filter(|remember| agent.memory.persistent_at(&remember.store.target).is_none())
    {
        let message = format!("`{}` is not a persistent path of this agent", remember.store.target);
        report.error("MEMORY_NOT_WRITABLE", remember.store.span, message).help("declare it under `persistent`");
    }
    for store in agent.memory.remember.iter().map(|remember| &remember.store).chain(sets) {
        if agent.memory.persistent_at(&store.target).is_none_or(|(entry, _)| entry.scope != MemoryScope::Project) {
            continue;
        }
        for field in store.value.paths().into_iter().filter_map(|path| agent.field(root(path))) {
            let message = format!("every user of the project would share this user's `{}`", field.name);
            let severity = if field.secrecy.is_some() { crate::Severity::Error } else { crate::Severity::Warning };
            report
                .report(severity, "USER_DATA_IN_PROJECT_MEMORY", store.span, message)
                .help("store it with `SCOPE: user`");
        }
    }
}

fn dependencies(agent: &Agent, report: &mut Diagnostics) {
    let mut waiting: HashMap<&str, &Field> =
        agent.fields().filter(|field| !field.depends_on.is_empty()).map(|field| (field.name.as_str(), field)).collect();
    for missing in
        waiting.values().flat_map(|field| &field.depends_on).filter(|named| !agent.known.contains(root(&named.name)))
    {
        report
            .error("INVALID_DEPENDS_ON_REF", missing.span, format!("there is no field `{}`", missing.name))
            .suggest(&missing.name, agent.known.iter().map(String::as_str));
    }
    // Peels off the fields that can become active; those left wait for each other.
    let mut dependents: HashMap<&str, Vec<&Field>> = HashMap::new();
    waiting
        .values()
        .for_each(|field| field.depends_on.iter().for_each(|on| dependents.entry(&on.name).or_default().push(field)));
    let awaited = |field: &Field| field.depends_on.iter().filter(|on| waiting.contains_key(&*on.name)).count();
    let mut awaited: HashMap<&str, usize> = waiting.iter().map(|(name, field)| (*name, awaited(field))).collect();
    let mut free: Vec<&str> = awaited.iter().filter(|(_, count)| **count == 0).map(|(name, _)| *name).collect();
    while let Some(name) = free.pop() {
        waiting.remove(name);
        for dependent in dependents.remove(name).unwrap_or_default() {
            let count = awaited.entry(&dependent.name).or_default();
            *count -= 1;
            free.extend((*count == 0).then_some(&*dependent.name));
        }
    }
    for field in waiting.values() {
        report.error("CIRCULAR_DEPENDS_ON", field.span, format!("`{}` waits on a circle of `depends_on`", field.name));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reference::{Term, VARIABLES};

    #[test]
    fn the_reference_has_each_built_in_variable_and_no_other() {
        let documented = Vec::from_iter(VARIABLES.iter().flat_map(Term::names));
        for name in [BUILT_IN, &IDENTIFIERS, &AUTOMATIC_KEYS].concat() {
            assert!(documented.contains(&name), "{name}");
        }
        assert!(documented.into_iter().all(is_built_in));
    }
}

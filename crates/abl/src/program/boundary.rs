//! What may cross between agents. The engine and the data-flow analysis both decide by these rules.

use std::collections::{HashMap, HashSet};

use super::*;
use crate::value::root;

/// Keys that reach a target's model without being named, when the caller holds them.
pub const AUTOMATIC_KEYS: [&str; 4] = ["conversationSummary", "user", "gender", "location"];
/// Names in `PASS` that take the user's current message when the caller has no such variable.
const MESSAGE_ALIASES: [&str; 7] =
    ["request", "user_request", "customer_request", "query", "message", "utterance", "latest_user_utterance"];
/// The messages that `HISTORY: auto` sends when a summary will not do.
const AUTO_WINDOW: usize = 5;
pub const SUMMARY_KEY: &str = "_handoff_summary";

/// Names that no author, client or other agent may write.
pub fn is_runtime_name(name: &str) -> bool {
    name.starts_with('_') || ["session", "intent", "input", "handoff_from", "granted_memory"].contains(&name)
}

impl History {
    /// For a crossing with no summary to send instead.
    pub fn without_summary(self) -> History {
        if self == History::Auto { History::Last(AUTO_WINDOW) } else { self }
    }

    /// Of a mode that has been resolved.
    pub fn sends_messages(self) -> bool {
        matches!(self, History::Full | History::Last(1..))
    }
}

impl Route {
    /// `target` is `None` for a remote agent. `short_circuit` says that the caller's pipeline chose the route.
    pub fn resolved_history(&self, target: Option<&Agent>, short_circuit: bool) -> History {
        let summary_suffices =
            self.summary.is_some() && target.is_none_or(|target| target.runs_on_model() && !short_circuit);
        if self.history == History::Auto && summary_suffices {
            History::SummaryOnly
        } else {
            self.history.without_summary()
        }
    }

    /// Whether it passes the variable, or something worked out from it.
    pub fn carries(&self, name: &str) -> bool {
        let computed = self.set.iter().flat_map(|set| set.value.paths());
        let printed = self.summary.iter().flat_map(|(summary, _)| summary.paths()).map(|(path, _)| path);
        self.pass.iter().map(|named| named.name.as_str()).chain(computed).chain(printed).any(|path| root(path) == name)
    }

    /// The most that the route can send.
    pub fn widest_history(&self, caller: &Agent, target: Option<&Agent>) -> History {
        self.resolved_history(target, caller.short_circuits())
    }
}

impl crate::Program {
    /// Whether the route can lead to a side effect whose values the user is not shown first. A remote agent's are
    /// unknown.
    pub fn may_act_unseen(&self, route: &Route) -> bool {
        let shows_values = |tool: &Tool| tool.confirm && tool.confirm_prompt.is_none();
        let (mut pending, mut seen) = (vec![route.to.name.as_str()], HashSet::new());
        while let Some(name) = pending.pop() {
            let Some(agent) = self.agents.get(name) else { return true };
            if agent.tools.values().any(|tool| !tool.read_only && !shows_values(tool)) {
                return true;
            }
            // The entry agent takes the conversation back for a new request, and confirms that one's values itself.
            pending.extend(agent.targets().filter(|target| *target != self.entry && seen.insert(*target)));
        }
        route.remote.is_some()
    }
}

/// What decides whether a value that no route names may still be passed.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub sensitive: bool,
    pub hidden: bool,
    /// It came from another agent.
    pub received: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unnamed {
    /// The target's model is shown it.
    Automatic,
    /// Only the target's own text can read it.
    WorkingData,
}

impl Agent {
    pub fn short_circuits(&self) -> bool {
        self.execution.pipeline.as_ref().is_some_and(|pipeline| pipeline.short_circuit.is_some())
    }

    /// Whether a value that no route names is passed all the same, or the reason why not. Working data goes only to a
    /// `reader`, which is an agent of this project that is handed off to.
    pub fn lets_cross(&self, key: &str, marks: Marks, reader: Option<&Agent>) -> Result<Unnamed, &'static str> {
        match reader {
            _ if marks.sensitive => Err("sensitive"),
            _ if marks.hidden && !reader.is_some_and(|target| target.tests(key)) => Err("hidden"),
            _ if marks.received => Err("received"),
            _ if self.field(key).is_some() => Err("gathered"),
            _ if AUTOMATIC_KEYS.contains(&key) && !marks.hidden => Ok(Unnamed::Automatic),
            // Working data never answers a target's question.
            Some(target) if target.field(key).is_none() => Ok(Unnamed::WorkingData),
            _ => Err("not_named"),
        }
    }

    /// Whether passing `name` passes the user's message.
    pub fn passes_message_as(&self, name: &str) -> bool {
        MESSAGE_ALIASES.contains(&name) && !self.known.contains(name)
    }

    pub fn is_sensitive(&self, name: &str) -> bool {
        self.secrecy(name).is_some()
    }

    pub fn secrecy(&self, path: &str) -> Option<&Secrecy> {
        Some(self.secret_around(path)?.1)
    }

    /// The sensitive variable that `path` is, or lies in.
    pub fn secret_around(&self, path: &str) -> Option<(&str, &Secrecy)> {
        let field = self.field(root(path)).and_then(|field| Some((&*field.name, field.secrecy.as_ref()?)));
        let variable = || self.variable(root(path)).and_then(|own| Some((&*own.name, own.secrecy.as_ref()?)));
        let stored = || self.memory.persistent_at(path).and_then(|(own, _)| Some((&*own.path, own.secrecy.as_ref()?)));
        field.or_else(variable).or_else(stored)
    }
}

/// Which variables models may write. What is read-only in one agent is read-only for every model.
#[derive(Debug, Default)]
pub struct Writers {
    read_only: HashSet<String>,
    limited: HashMap<String, Vec<String>>,
}

impl Writers {
    pub(crate) fn of<'a>(agents: impl Iterator<Item = &'a Agent>) -> Writers {
        let mut writers = Writers::default();
        for variable in agents.flat_map(|agent| agent.memory.session.values()) {
            writers.read_only.extend(variable.read_only.then(|| variable.name.clone()));
            writers.limited.extend(variable.model_writers.clone().map(|agents| (variable.name.clone(), agents)));
        }
        writers
    }

    pub fn is_read_only(&self, path: &str) -> bool {
        self.read_only.contains(root(path))
    }

    pub fn is_limited(&self, path: &str) -> bool {
        self.limited.contains_key(root(path))
    }

    pub fn model_may_write(&self, agent: &Agent, path: &str) -> bool {
        !self.is_read_only(path) && self.limited.get(root(path)).is_none_or(|writers| writers.contains(&agent.name))
    }

    /// A router's variables guard its routes, so its model sets none.
    pub fn model_may_set(&self, agent: &Agent, name: &str) -> bool {
        let is_open =
            agent.variable(name).is_some_and(|variable| variable.secrecy.is_none()) && agent.field(name).is_none();
        is_open && !agent.is_router() && agent.allows_context_update(name) && self.model_may_write(agent, name)
    }

    /// Whether a routing model may give a value for `name`, when a route passes it and the caller lacks it.
    pub fn model_may_fill(&self, caller: &Agent, target: Option<&Agent>, name: &str) -> bool {
        let is_secret = caller.is_sensitive(name) || target.is_some_and(|target| target.is_sensitive(name));
        let is_local = caller.field(name).is_some_and(|field| field.local_only);
        // The target takes what it is passed as it is, so a model's value would get round its table or its list.
        let of_target = target.and_then(|target| target.field(name));
        let is_listed = of_target.is_some_and(|field| field.lookup.is_some() || field.listed.is_some());
        !is_secret && !is_local && !is_listed && !caller.passes_message_as(name) && self.model_may_write(caller, name)
    }
}

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use indexmap::IndexMap;

use super::lookups::Lookups;
use super::*;
use crate::value::{holders, root};

#[derive(Clone, Debug, Default)]
pub struct Agent {
    pub name: String,
    pub span: Span,
    pub is_supervisor: bool,
    pub role: Option<Role>,
    pub language: Option<String>,
    pub brief: Brief,
    pub execution: Execution,
    pub intents: IndexMap<String, Intent>,
    pub keyword_use: KeywordUse,
    pub multi_intent: Option<MultiIntent>,
    /// `MULTI_INTENT` has `enabled: false`.
    pub takes_one_request: bool,
    pub gather: Vec<Field>,
    pub accepts: Option<Vec<Field>>,
    pub lookup_tables: IndexMap<String, LookupTable>,
    pub memory: Memory,
    pub messages: BTreeMap<String, Template>,
    /// Where each of `messages` is written, and the keys that a `MESSAGE_KEY` names.
    pub(crate) message_keys: Vec<Named>,
    pub(crate) used_message_keys: BTreeSet<String>,
    pub translations: Translations,
    pub tools: IndexMap<String, Tool>,
    pub routes: Vec<Route>,
    pub delegates: Vec<Delegate>,
    pub escalate: Option<Escalate>,
    pub completions: Vec<Completion>,
    pub constraints: Vec<Constraint>,
    pub guardrails: Vec<Guardrail>,
    pub flow: Option<Flow>,
    pub on_start: Option<Block>,
    /// For an `ON_START` that calls a tool and says nothing itself.
    pub greeting_from_result: Option<Reply>,
    pub hooks: BTreeMap<HookPoint, Hook>,
    pub error_handlers: Vec<ErrorHandler>,
    pub action_handlers: Vec<ActionHandler>,
    /// Every scripted action of the agent. Steps, hooks and handlers each start at a [`Block`] in it.
    pub code: Vec<Instruction>,
    pub reads: Vec<Read>,
    pub writes: Vec<Named>,
    /// The variables that the agent declares, assigns or can be handed.
    pub known: BTreeSet<String>,
    pub(crate) lookups: OnceLock<Lookups>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Router,
    Orchestrator,
    Assistant,
}

/// What the agent's model is told about itself.
#[derive(Clone, Debug, Default)]
pub struct Brief {
    pub goal: Template,
    pub persona: Option<Template>,
    pub instructions: Option<Template>,
    pub system_prompt: Option<Template>,
    pub limitations: Vec<String>,
    pub glossary: Vec<String>,
}

/// One place where the agent's text reads a variable.
#[derive(Clone, Debug)]
pub struct Read {
    pub path: String,
    pub purpose: Purpose,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Test,
    Print,
    Compute,
    /// In a tool's binding, the only place that may read configuration and secrets.
    Bind,
}

#[derive(Clone, Debug, Default)]
pub struct Intent {
    pub description: String,
    pub examples: Vec<String>,
    pub keywords: Vec<String>,
}

/// When an intent's keywords decide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeywordUse {
    Never,
    #[default]
    WhenUnavailable,
    Always,
}

#[derive(Clone, Debug)]
pub struct MultiIntent {
    pub strategy: Strategy,
    pub max_intents: usize,
    pub confidence_threshold: f32,
    pub queue_max_age_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    PrimaryQueue,
    Sequential,
    Parallel,
    Disambiguate,
}

#[derive(Clone, Debug)]
pub struct Execution {
    pub model: Option<String>,
    /// Models for single operations, such as `extraction`.
    pub models: BTreeMap<String, String>,
    pub fallback_model: Option<String>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub thinking_budget: Option<u32>,
    pub tool_timeout_ms: u64,
    pub model_timeout_ms: u64,
    pub max_reasoning_iterations: usize,
    pub max_flow_iterations: usize,
    /// How many of a thread's newest messages its model sees.
    pub history_window: usize,
    /// Withholds tools from the model until the required fields are filled.
    pub inline_gather: bool,
    pub pipeline: Option<Pipeline>,
}

impl Default for Execution {
    fn default() -> Self {
        Execution {
            model: None,
            models: BTreeMap::new(),
            fallback_model: None,
            temperature: None,
            max_tokens: None,
            thinking_budget: None,
            tool_timeout_ms: 30_000,
            model_timeout_ms: 30_000,
            max_reasoning_iterations: 10,
            max_flow_iterations: 100,
            history_window: 40,
            inline_gather: false,
            pipeline: None,
        }
    }
}

impl Execution {
    pub fn model_names(&self) -> impl Iterator<Item = &String> {
        self.model.iter().chain(self.models.values()).chain(&self.fallback_model)
    }
}

#[derive(Clone, Debug)]
pub struct Pipeline {
    /// The confidence from which the classifier routes without the model. `None` turns that off.
    pub short_circuit: Option<f32>,
    pub veto_keywords: Vec<String>,
    /// The confidence from which the model is told the classifier's guess.
    pub guided_threshold: Option<f32>,
    pub max_tools: Option<usize>,
    pub declines_out_of_scope: bool,
    pub reports_several_intents: bool,
    /// The confidence from which a change of topic sends a child back to this agent.
    pub parent_return: f32,
}

impl Agent {
    /// A router asks only for what its chosen route needs.
    pub fn is_router(&self) -> bool {
        self.role == Some(Role::Router) || (self.is_supervisor && !self.routes.is_empty())
    }

    /// A property of the agent's text, whether or not a model is configured.
    pub fn runs_on_model(&self) -> bool {
        self.flow.is_none() || self.lookups().has_reasoning
    }

    /// Whether the agent can do nothing useful with no model.
    pub fn needs_model(&self) -> bool {
        self.runs_on_model() && (self.flow.is_some() || (self.has_only_a_goal() && !self.only_escalates()))
    }

    fn has_only_a_goal(&self) -> bool {
        self.gather.is_empty() && self.routes.is_empty() && self.completions.is_empty()
    }

    /// Whether it has only a goal and an `ESCALATE` with no triggers. Such an agent escalates as soon as it is entered.
    pub fn only_escalates(&self) -> bool {
        self.has_only_a_goal() && self.escalate.as_ref().is_some_and(|escalate| escalate.triggers.is_empty())
    }

    /// The agents that it can hand off or delegate to, perhaps more than once each.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        let listed =
            self.routes.iter().map(|route| &route.to).chain(self.delegates.iter().map(|delegate| &delegate.to));
        listed.map(|to| to.name.as_str()).chain(self.code.iter().filter_map(|instruction| match &instruction.op {
            Op::Handoff(to) | Op::Delegate { to, .. } => Some(to.as_str()),
            _ => None,
        }))
    }

    /// Whether running it may change something outside, through its own tools or another agent's.
    pub fn may_have_effects(&self) -> bool {
        self.tools.values().any(|tool| !tool.read_only) || self.targets().next().is_some()
    }

    /// The variables that go to an identity check or a like route, or come back from one. They hold for the whole
    /// conversation.
    pub fn names_in_gates(&self) -> Vec<&str> {
        let gates = || self.routes.iter().filter(|route| route.is_gate());
        let returned = gates().flat_map(|gate| &gate.on_return).flat_map(|on_return| &on_return.map);
        gates().flat_map(Route::named_keys).chain(returned.map(|mapping| &*mapping.to)).collect()
    }

    /// The variables that it works out from themselves alone, as in `SET: tries = tries + 1`.
    pub fn counters(&self) -> impl Iterator<Item = &str> {
        self.code.iter().filter_map(|instruction| match &instruction.op {
            Op::Set(set) if set.value.paths() == [set.target.as_str()] => Some(set.target.as_str()),
            _ => None,
        })
    }

    /// The instructions of a step, a hook or a handler.
    pub fn ops_of(&self, block: Block) -> impl Iterator<Item = &Op> {
        self.code[block..].iter().map(|instruction| &instruction.op).take_while(|op| !matches!(op, Op::End))
    }

    /// Top-level fields, then those of flow steps.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        let in_steps = self.code.iter().flat_map(|instruction| match &instruction.op {
            Op::Gather(form) => form.fields.as_slice(),
            _ => &[],
        });
        self.gather.iter().chain(in_steps)
    }

    /// With those of reasoning steps too.
    pub(crate) fn every_field(&self) -> impl Iterator<Item = &Field> {
        let of_reasoning = self.code.iter().flat_map(|instruction| match &instruction.op {
            Op::Reason(step) => step.form.fields.as_slice(),
            _ => &[],
        });
        self.fields().chain(of_reasoning)
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        let (at, place) = *self.lookups().fields.get(name)?;
        self.fields_at(at).get(place)
    }

    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.memory.session.get(name)
    }

    /// Whether it asks for a `SENSITIVE` field. Its messages are then kept out of its parent's history.
    pub fn gathers_sensitive(&self) -> bool {
        self.lookups().first_sensitive.is_some()
    }

    /// Whether one of the agent's conditions reads `name`.
    pub fn tests(&self, name: &str) -> bool {
        self.lookups().read.get(name) == Some(&true)
    }

    pub fn is_hidden(&self, path: &str) -> bool {
        let is_stored_hidden = |holder| self.memory.persistent.get(holder).is_some_and(|entry| entry.hidden);
        self.variable(root(path)).is_some_and(|variable| variable.hidden) || holders(path).any(is_stored_hidden)
    }

    /// Whether the `CONTEXT_UPDATES` of some reasoning step, if it has a flow, leave the variable open to its model.
    pub fn allows_context_update(&self, name: &str) -> bool {
        self.lookups().context_updates.as_ref().is_none_or(|names| names.contains(name))
    }
}

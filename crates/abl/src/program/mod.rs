//! The compiled form of a project. It is immutable, and shared by all its conversations.

mod agent;
mod boundary;
mod desk;
mod field;
mod flow;
mod lookup_table;
mod lookups;
mod memory;
mod openings;
mod results;
mod route;
mod rule;
mod schema;
mod tool;
mod wording;

use indexmap::IndexMap;
use regex::Regex;

pub(crate) use self::lookups::reachable;
pub use self::{
    agent::*, boundary::*, field::*, flow::*, lookup_table::*, memory::*, openings::*, route::*, rule::*, schema::*,
    tool::*, wording::*,
};
use crate::Span;
use crate::expr::Expr;
use crate::settings::Settings;
use crate::template::Template;

#[derive(Debug, Default)]
pub struct Program {
    pub agents: IndexMap<String, Agent>,
    pub entry: String,
    pub settings: Settings,
    /// The project's own kinds of protected value.
    pub pii_patterns: Vec<(String, Regex)>,
    /// Those of `baton.toml`, which every agent may use.
    pub lookup_tables: IndexMap<String, LookupTable>,
    /// Each article's text, by its path in `knowledge/`.
    pub articles: crate::Sources,
    pub writers: Writers,
    pub openings: Openings,
    pub lines: crate::Lines,
    /// Only from [`compile_with_index`](crate::compile_with_index).
    pub index: Option<crate::index::Index>,
    /// A rough measure of the memory that all this takes.
    pub footprint: usize,
    /// The project is over a limit on its size, so this is only part of it.
    pub is_cut_short: bool,
}

impl Program {
    /// The entry of `baton.toml` that binds the tool.
    pub fn endpoint(&self, tool: &Tool) -> Option<&crate::settings::Endpoint> {
        match &tool.binding {
            Binding::Mcp { server, .. } => self.settings.mcp.get(server),
            _ => self.settings.tools.get(&tool.name).or(tool.has_only_a_path().then_some(&self.settings.http)),
        }
    }

    /// Where the tool is, or for one that has only a path, what comes before that.
    pub fn bound_url(&self, tool: &Tool) -> Option<&Template> {
        let shared = || self.settings.http.url.as_ref().filter(|_| tool.has_only_a_path());
        self.endpoint(tool)?.url.as_ref().or_else(shared)
    }

    pub fn is_unbound(&self, tool: &Tool) -> bool {
        (tool.has_only_a_path() || matches!(tool.binding, Binding::Project | Binding::Mcp { .. }))
            && self.bound_url(tool).is_none()
    }

    /// Every agent's tools, and the services of lookup tables.
    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        let declared = self.agents.values().flat_map(|agent| agent.tools.values());
        declared.chain(self.all_lookup_tables().filter_map(LookupTable::service))
    }

    pub fn all_lookup_tables(&self) -> impl Iterator<Item = &LookupTable> {
        self.lookup_tables.values().chain(self.agents.values().flat_map(|agent| agent.lookup_tables.values()))
    }

    pub fn lookup_table<'p>(&'p self, agent: &'p Agent, field: &Field) -> Option<&'p LookupTable> {
        let name = &field.lookup.as_ref()?.name;
        agent.lookup_tables.get(name).or(self.lookup_tables.get(name))
    }

    pub fn is_entry_point(&self, agent: &str) -> bool {
        self.settings.entry_points.contains(agent)
    }

    pub fn entry_points(&self) -> impl Iterator<Item = &Agent> {
        self.agents.values().filter(|agent| self.is_entry_point(&agent.name))
    }
}

#[derive(Clone, Debug)]
pub struct Condition {
    pub expr: Expr,
    pub source: String,
    pub span: Span,
}

/// A condition that may be, or end with, a sentence for a model to judge. Both parts must hold.
#[derive(Clone, Debug)]
pub struct When {
    pub expr: Option<Expr>,
    pub phrase: Option<String>,
    pub source: String,
    pub span: Span,
    pub tests_intent: bool,
}

impl When {
    pub fn is_fallback(&self) -> bool {
        self.phrase.is_none() && self.expr.as_ref().is_some_and(Expr::is_true)
    }
}

#[derive(Clone, Debug)]
pub enum Computed {
    Expr(Expr),
    Text(Template),
}

impl Computed {
    pub fn paths(&self) -> Vec<&str> {
        match self {
            Computed::Expr(expr) => expr.paths(),
            Computed::Text(template) => template.paths().into_iter().map(|(path, _)| path).collect(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub target: String,
    pub value: Computed,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Named {
    pub name: String,
    pub span: Span,
}

/// Copies `from` on one side of a boundary to `to` on the other.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub from: String,
    pub to: String,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: Template,
    /// Names a translation, or an entry of `MESSAGES`, that replaces the text.
    pub message_key: Option<String>,
    pub controls: Vec<Control>,
    /// The same reply in other formats, such as `markdown`.
    pub formats: Vec<(String, Template)>,
    /// A button for each item of a list.
    pub listed_buttons: Option<ListedOptions>,
    /// What models read in its place.
    pub model_context: Option<Template>,
}

/// A button, a list to choose from, or an input box.
#[derive(Clone, Debug)]
pub struct Control {
    pub kind: &'static str,
    pub id: String,
    pub label: Template,
    pub value: Option<Template>,
    /// Each option's value and label.
    pub options: Vec<(String, String)>,
    pub listed: Option<ListedOptions>,
}

//! The compiled form of a project. It is immutable, and shared by all its conversations.

mod agent;
mod boundary;
mod field;
mod flow;
mod lookups;
mod memory;
mod openings;
mod route;
mod rule;
mod schema;
mod tool;
mod wording;

use indexmap::IndexMap;
use regex::Regex;

pub(crate) use self::lookups::reachable;
pub use self::{
    agent::*, boundary::*, field::*, flow::*, memory::*, openings::*, route::*, rule::*, schema::*, tool::*, wording::*,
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
    /// Each article's text, by its path in `knowledge/`.
    pub articles: crate::Sources,
    pub writers: Writers,
    pub openings: Openings,
    pub lines: crate::Lines,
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
            _ => self.settings.tools.get(&tool.name),
        }
    }

    pub fn bound_url(&self, tool: &Tool) -> Option<&Template> {
        self.endpoint(tool)?.url.as_ref()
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
}

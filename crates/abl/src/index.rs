//! What the compiler took each key and name for, so that an editor needs no parser of its own.

use crate::reference::{Key, Keys};
use crate::{Program, Span};

#[derive(Debug, Default)]
pub struct Index {
    pub keys: Vec<KeyUse>,
    /// Where a key was sought in a table that lacks it, and so where any of that table's could stand.
    pub expected: Vec<(Span, &'static Keys)>,
    /// By a key's span, the words that it takes.
    pub choices: Vec<(Span, Vec<String>)>,
    pub names: Vec<Definition>,
}

#[derive(Clone, Copy, Debug)]
pub struct KeyUse {
    pub span: Span,
    pub table: &'static Keys,
    pub key: &'static Key,
}

#[derive(Debug)]
pub struct Definition {
    pub kind: NameKind,
    pub name: String,
    pub span: Span,
    /// The agent that can use it. `None` is all.
    pub agent: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    Agent,
    Step,
    Tool,
    Variable,
    Intent,
    Entity,
    Template,
    ReturnHandler,
    LookupTable,
    Message,
}

impl Index {
    pub(crate) fn define(&mut self, kind: NameKind, name: &str, span: Span, agent: Option<&str>) {
        self.names.push(Definition { kind, name: name.into(), span, agent: agent.map(String::from) });
    }

    pub(crate) fn append(&mut self, part: Index) {
        self.keys.extend(part.keys);
        self.expected.extend(part.expected);
        self.choices.extend(part.choices);
        self.names.extend(part.names);
    }

    /// Adds the names whose places the program keeps. A variable's declaration comes before its assignments.
    pub(crate) fn with_names_of(mut self, program: &Program) -> Index {
        use NameKind::*;
        program.lookup_tables.values().for_each(|table| self.define(LookupTable, &table.name, table.span, None));
        for agent in program.agents.values() {
            self.define(Agent, &agent.name, agent.span, None);
            let fields = agent.every_field().chain(agent.accepts.iter().flatten());
            let mut names = Vec::from_iter(fields.map(|field| (Variable, &field.name, field.span)));
            names.extend(agent.memory.session.values().map(|own| (Variable, &own.name, own.span)));
            names.extend(agent.memory.persistent.values().map(|own| (Variable, &own.path, own.span)));
            names.extend(agent.writes.iter().map(|write| (Variable, &write.name, write.span)));
            names.extend(agent.flow.iter().flat_map(|flow| flow.steps.values()).map(|own| (Step, &own.name, own.span)));
            names.extend(agent.tools.values().map(|tool| (Tool, &tool.name, tool.span)));
            names.extend(agent.lookup_tables.values().map(|table| (LookupTable, &table.name, table.span)));
            names.extend(agent.message_keys.iter().map(|key| (Message, &key.name, key.span)));
            names.into_iter().for_each(|(kind, name, span)| self.define(kind, name, span, Some(&agent.name)));
        }
        self
    }
}

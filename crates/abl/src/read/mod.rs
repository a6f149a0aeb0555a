//! The syntax tree to an [`Agent`], one module for each of the language's concepts.

mod actions;
mod agent;
mod code;
mod complete;
mod delegate;
mod entities;
mod escalate;
mod execution;
mod flow;
mod gather;
mod handoff;
mod intents;
mod keys;
mod library;
mod lifecycle;
mod lookup_tables;
mod memory;
mod options;
mod reply;
mod rules;
mod scalars;
mod search;
mod size_budget;
mod tools;
mod translations;
mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};

pub(crate) use agent::{Document, documents};
pub(crate) use library::Library;
pub(crate) use size_budget::SizeBudget;

use crate::Span;
use crate::diagnostic::Diagnostics;
use crate::index::Index;
use crate::locales::Locales;
use crate::lookup_tables::Collections;
use crate::program::{Agent, Field, OnReturn, Reply};

/// What an agent's text may refer to outside itself.
pub(crate) struct Surroundings<'a> {
    pub path: &'a str,
    pub libraries: &'a BTreeMap<&'a str, Library<'a>>,
    pub locales: &'a Locales,
    pub collections: &'a Collections<'a>,
    /// Every variable that the agent can hold. Unknown on the first reading, which is what finds them.
    pub known: Option<&'a BTreeSet<String>>,
    pub size_budget: &'a mut SizeBudget,
    pub wants_index: bool,
}

pub(crate) struct Reading {
    pub agent: Agent,
    pub diagnostics: Diagnostics,
    /// The text's meaning depends on which names are variables, so it must be read again once that is known.
    pub guessed: bool,
    pub index: Option<Index>,
}

struct Reader<'a> {
    surroundings: Surroundings<'a>,
    diagnostics: Diagnostics,
    guessed: bool,
    has_continue: bool,
    index: Option<Index>,
    templates: Definitions<Reply>,
    entities: Definitions<Field>,
    /// What a step's field of the same name starts from.
    top_level_fields: Definitions<Field>,
    step_fields: Definitions<Field>,
    return_handlers: Definitions<OnReturn>,
    /// By target, the place and the size of each entry of `HANDOFF`.
    listed_routes: BTreeMap<String, Vec<(usize, usize)>>,
    scripted_returns: Vec<handoff::ScriptedReturn>,
    agent: Agent,
}

/// By name, each with its size.
type Definitions<T> = BTreeMap<String, (T, usize)>;

impl Reader<'_> {
    fn may_repeat(&mut self, bytes: usize, span: Span) -> bool {
        self.surroundings.size_budget.take(bytes, span, &mut self.diagnostics)
    }

    fn copy_of<T: Clone + Default>(
        &mut self,
        among: fn(&Self) -> &Definitions<T>,
        name: &str,
        span: Span,
    ) -> Option<T> {
        let bytes = among(self).get(name)?.1;
        Some(if self.may_repeat(bytes, span) { among(self)[name].0.clone() } else { T::default() })
    }
}

impl Deref for Reader<'_> {
    type Target = Diagnostics;

    fn deref(&self) -> &Diagnostics {
        &self.diagnostics
    }
}

impl DerefMut for Reader<'_> {
    fn deref_mut(&mut self) -> &mut Diagnostics {
        &mut self.diagnostics
    }
}

pub(crate) fn read(document: &Document, surroundings: Surroundings, diagnostics: Diagnostics) -> Reading {
    let mut reader = Reader {
        index: surroundings.wants_index.then(Index::default),
        surroundings,
        diagnostics,
        guessed: false,
        has_continue: false,
        templates: BTreeMap::new(),
        entities: BTreeMap::new(),
        top_level_fields: BTreeMap::new(),
        step_fields: BTreeMap::new(),
        return_handlers: BTreeMap::new(),
        listed_routes: BTreeMap::new(),
        scripted_returns: Vec::new(),
        agent: Agent::default(),
    };
    reader.document(document);
    reader.agent.lookups.take();
    Reading { agent: reader.agent, diagnostics: reader.diagnostics, guessed: reader.guessed, index: reader.index }
}

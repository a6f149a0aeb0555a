//! The syntax tree to an [`Agent`], one module for each of the language's concepts.

mod actions;
mod agent;
mod code;
mod complete;
mod delegate;
mod escalate;
mod execution;
mod flow;
mod gather;
mod handoff;
mod intents;
mod keys;
mod lifecycle;
mod memory;
mod reply;
mod rules;
mod scalars;
mod tools;
mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};

pub(crate) use agent::{Document, documents};

use crate::diagnostic::Diagnostics;
use crate::program::{Agent, Field, OnReturn, Reply};
use crate::syntax::Line;

/// What an agent's text may refer to outside itself.
pub(crate) struct Surroundings<'a> {
    pub path: &'a str,
    pub libraries: &'a BTreeMap<&'a str, Vec<Line>>,
    /// Every variable that the agent can hold. Unknown on the first reading, which is what finds them.
    pub known: Option<&'a BTreeSet<String>>,
}

pub(crate) struct Reading {
    pub agent: Agent,
    pub diagnostics: Diagnostics,
    /// The text's meaning depends on which names are variables, so it must be read again once that is known.
    pub guessed: bool,
}

struct Reader<'a> {
    surroundings: Surroundings<'a>,
    diagnostics: Diagnostics,
    guessed: bool,
    templates: BTreeMap<String, Reply>,
    entities: BTreeMap<String, Field>,
    return_handlers: BTreeMap<String, OnReturn>,
    agent: Agent,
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

pub(crate) fn read(document: &Document, surroundings: Surroundings) -> Reading {
    let mut reader = Reader {
        surroundings,
        diagnostics: Diagnostics::default(),
        guessed: false,
        templates: BTreeMap::new(),
        entities: BTreeMap::new(),
        return_handlers: BTreeMap::new(),
        agent: Agent::default(),
    };
    reader.document(document);
    Reading { agent: reader.agent, diagnostics: reader.diagnostics, guessed: reader.guessed }
}

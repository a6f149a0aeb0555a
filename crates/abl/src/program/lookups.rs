//! Indexes over an agent's definition, built once so that no lookup has to walk all of it.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::*;
use crate::value::root;

#[derive(Clone, Debug, Default)]
pub(crate) struct Lookups {
    /// The first field of each name: its instruction, if it is in a step, and its place in the list.
    pub fields: HashMap<String, (Option<Block>, usize)>,
    pub accepted: HashMap<String, usize>,
    /// Each variable that is read, and whether a condition reads it.
    pub read: IndexMap<String, bool>,
    pub routed_to: HashSet<String>,
    /// The first entry of `DELEGATE` for each agent.
    pub delegates: HashMap<String, usize>,
    pub first_sensitive: Option<String>,
    /// Whether a model may be asked to read some field's answer.
    pub has_open_field: bool,
    pub has_reasoning: bool,
    pub guards_handoffs: bool,
    /// All that the reasoning steps let their model write. `None` when that is not limited.
    pub context_updates: Option<HashSet<String>>,
    /// The steps that the flow can reach without a rule's `ON_FAIL`.
    pub ordinary_steps: HashSet<String>,
}

impl Agent {
    pub(crate) fn lookups(&self) -> &Lookups {
        self.lookups.get_or_init(|| {
            let lists = (0..self.code.len()).rev().map(Some).chain([None]);
            // Backwards, so that the first of a name is the one that stays.
            let fields = lists.flat_map(|at| {
                self.fields_at(at).iter().enumerate().rev().map(move |(place, field)| (field.name.clone(), (at, place)))
            });
            let mut read: IndexMap<String, bool> = IndexMap::new();
            for Read { path, purpose, .. } in &self.reads {
                *read.entry(root(path).into()).or_default() |= *purpose == Purpose::Test;
            }
            let is_listed = |route: &&Route| route.only_at.is_none();
            Lookups {
                context_updates: self.context_updates(),
                fields: fields.collect(),
                accepted: self.accepts.iter().flatten().map(|field| field.name.clone()).zip(0..).collect(),
                read,
                routed_to: self.routes.iter().filter(is_listed).map(|route| route.to.name.clone()).collect(),
                delegates: self
                    .delegates
                    .iter()
                    .enumerate()
                    .rev()
                    .map(|(place, entry)| (entry.to.name.clone(), place))
                    .collect(),
                first_sensitive: self.fields().find(|field| field.secrecy.is_some()).map(|field| field.name.clone()),
                has_open_field: self.fields().any(|field| !field.local_only && field.secrecy.is_none()),

                ordinary_steps: self.ordinary_steps(),
                guards_handoffs: self.guardrails.iter().any(|guardrail| guardrail.subjects.contains(&Subject::Handoff)),
                has_reasoning: self.code.iter().any(|instruction| matches!(instruction.op, Op::Reason(_))),
            }
        })
    }

    fn context_updates(&self) -> Option<HashSet<String>> {
        self.flow.as_ref()?;
        let mut names = HashSet::new();
        for instruction in &self.code {
            if let Op::Reason(step) = &instruction.op {
                names.extend(step.context_updates.as_ref()?.iter().map(|named| named.name.clone()));
            }
        }
        Some(names)
    }

    /// Whether only a rule's `ON_FAIL` leads to the step.
    pub fn is_remedy(&self, step: &str) -> bool {
        !self.lookups().ordinary_steps.contains(step)
    }

    fn ordinary_steps(&self) -> HashSet<String> {
        let Some(flow) = self.flow.as_ref().filter(|_| !self.constraints.is_empty()) else { return HashSet::new() };
        let exhausted = self.constraints.iter().filter_map(|rule| rule.max_repeats?.1);
        let of_rules: HashSet<Block> =
            self.constraints.iter().filter_map(|rule| rule.on_fail).chain(exhausted).collect();
        let of_steps: HashMap<Block, &str> = flow.steps.values().map(|step| (step.start, &*step.name)).collect();
        let (mut reached, mut onward) = (vec![&*flow.entry], HashMap::<&str, Vec<&str>>::new());
        let mut start = 0;
        for block in self.code.split_inclusive(|instruction| matches!(instruction.op, Op::End)) {
            let targets = block.iter().filter_map(|own| if let Op::Goto(to) = &own.op { Some(&**to) } else { None });
            match of_steps.get(&start) {
                Some(step) => onward.entry(step).or_default().extend(targets),
                None if of_rules.contains(&start) => {}
                None => reached.extend(targets),
            }
            start += block.len();
        }
        reachable(reached, onward).into_iter().map(String::from).collect()
    }

    pub(super) fn fields_at(&self, at: Option<Block>) -> &[Field] {
        match at.map(|at| &self.code[at].op) {
            None => &self.gather,
            Some(Op::Gather(form)) => &form.fields,
            Some(_) => &[],
        }
    }
}

/// The names in `reached`, and all that `onward` leads to from them.
pub(crate) fn reachable<'a>(mut reached: Vec<&'a str>, mut onward: HashMap<&'a str, Vec<&'a str>>) -> HashSet<&'a str> {
    let mut all = HashSet::new();
    while let Some(name) = reached.pop() {
        all.insert(name);
        reached.extend(onward.remove(name).unwrap_or_default());
    }
    all
}

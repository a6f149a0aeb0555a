//! Names for places in an agent's code that can be stored.
//!
//! A version is compiled again from source by each later build, so an index into its instructions may move.
//! A position names the step or handler, and counts only the instructions that the author wrote in it.

use std::collections::HashMap;
use std::sync::Arc;

use baton_abl::program::{ActionHandler, Agent, Block, Digression, ErrorHandler, Op};
use serde::{Deserialize, Serialize};

/// A step's name, or a description such as `rule 2`, and an ordinal in that block.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Position(Arc<str>, u32);

impl Position {
    #[cfg(test)]
    pub fn new(block: &str, ordinal: u32) -> Position {
        Position(block.into(), ordinal)
    }

    pub fn block(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}#{}", self.0, self.1)
    }
}

/// Converts between one agent's positions and its instructions.
#[derive(Default)]
pub(crate) struct Layout {
    positions: Vec<Position>,
    instructions: HashMap<Arc<str>, Vec<Block>>,
}

impl Layout {
    pub fn of(agent: &Agent) -> Layout {
        let (mut names, mut layout) = (block_names(agent), Layout::default());
        let mut block: Arc<str> = "".into();
        for (index, instruction) in agent.code.iter().enumerate() {
            if let Some(name) = names.remove(&index) {
                block = name.into();
            }
            let instructions = layout.instructions.entry(block.clone()).or_default();
            layout.positions.push(Position(block.clone(), instructions.len() as u32));
            if !matches!(instruction.op, Op::Jump(_)) {
                instructions.push(index);
            }
        }
        // The compiler adds jumps as it sees fit, so a jump has the position of wherever it leads.
        for (index, instruction) in agent.code.iter().enumerate().rev() {
            if let Op::Jump(to) = instruction.op {
                layout.positions[index] = layout.position(to);
            }
        }
        layout
    }

    pub fn position(&self, index: Block) -> Position {
        self.positions.get(index).cloned().unwrap_or_default()
    }

    pub fn index(&self, position: &Position) -> Option<Block> {
        self.instructions.get(&position.0)?.get(position.1 as usize).copied()
    }
}

/// By where each block starts. Only steps have names with no space, so the others cannot collide with them.
fn block_names(agent: &Agent) -> HashMap<Block, String> {
    let mut names = HashMap::new();
    let mut handlers = |owner: &str, digressions: &[Digression], errors: &[ErrorHandler], actions: &[ActionHandler]| {
        names.extend(digressions.iter().enumerate().map(|(n, own)| (own.body, format!("{owner} digression {n}"))));
        names.extend(errors.iter().enumerate().map(|(n, own)| (own.body, format!("{owner} on_error {n}"))));
        names.extend(actions.iter().enumerate().map(|(n, own)| (own.body, format!("{owner} on_action {n}"))));
    };
    let steps = || agent.flow.iter().flat_map(|flow| flow.steps.values());
    let digressions = agent.flow.as_ref().map_or(&[][..], |flow| &flow.digressions);
    handlers("the agent's", digressions, &agent.error_handlers, &agent.action_handlers);
    for step in steps() {
        handlers(&step.name, &step.digressions, &step.error_handlers, &step.action_handlers);
    }
    for step in steps() {
        names.insert(step.start, step.name.clone());
        names.extend(step.attempts.map(|(_, then)| (then, format!("{} on_exhausted", step.name))));
    }
    for (n, rule) in agent.constraints.iter().enumerate() {
        names.extend(rule.on_fail.map(|block| (block, format!("rule {n}"))));
        names
            .extend(rule.max_repeats.and_then(|(_, then)| then).map(|block| (block, format!("rule {n} on_exhausted"))));
    }
    for tool in agent.tools.values() {
        names.extend(tool.on_result.map(|block| (block, format!("tool {} on_result", tool.name))));
        names.extend(tool.on_error.map(|block| (block, format!("tool {} on_error", tool.name))));
    }
    let decisions = agent.escalate.iter().flat_map(|escalate| &escalate.on_human_complete);
    names.extend(decisions.enumerate().map(|(n, rule)| (rule.then, format!("on_human_complete {n}"))));
    names.extend(agent.hooks.iter().map(|(point, hook)| (hook.body, format!("hook {point:?}"))));
    names.extend(agent.on_start.map(|block| (block, "the agent's on_start".to_owned())));
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::for_tests;

    const ORDER: &str = r#"
  order:
    REASONING: false
    BRANCHES:
      - IF: input == "big"
        RESPOND: "A big one."
    RESPOND: "Which colour?"
    ON_INPUT:
      - ELSE:
        THEN: COMPLETE"#;

    fn position_of_the_question(flow: &str) -> Position {
        let project = for_tests(&format!("AGENT: Shop\nGOAL: \"Sell\"\nFLOW:{flow}"));
        let agent = project.agent("Shop");
        let index = agent.code.iter().position(|instruction| matches!(instruction.op, Op::Listen)).unwrap();
        let position = project.layout("Shop").position(index);
        assert_eq!(project.layout("Shop").index(&position), Some(index));
        position
    }

    #[test]
    fn a_position_does_not_depend_on_jumps_or_on_the_code_before_its_step() {
        let greeting = "\n  greet:\n    REASONING: false\n    RESPOND: \"Hello.\"\n    THEN: order";
        assert_eq!(position_of_the_question(ORDER), Position::new("order", 3));
        assert_eq!(position_of_the_question(&format!("{greeting}{ORDER}")), Position::new("order", 3));
    }
}

//! Rules that are enforced: constraints over data, guardrails over text.

use super::*;

#[derive(Clone, Debug)]
pub struct Constraint {
    /// What must hold. A `RESTRICT` rule is stored negated.
    pub holds: Condition,
    pub guard: Option<Condition>,
    pub checkpoint: Checkpoint,
    /// A `WARN` rule is only recorded.
    pub blocks: bool,
    pub on_fail: Option<Block>,
    /// `MAX_REPEATS`: how many failures run `ON_FAIL`, and the block to run for the next one.
    pub max_repeats: Option<(u32, Option<Block>)>,
    /// The rule is skipped while one of these has no value.
    pub waits_for: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Checkpoint {
    Always,
    BeforeTool(String),
    BeforeReply,
}

#[derive(Clone, Debug)]
pub struct Guardrail {
    pub name: String,
    pub subjects: Vec<Subject>,
    pub test: GuardTest,
    pub action: GuardAction,
    pub message: Option<Template>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Input,
    Output,
    ToolInput,
    ToolOutput,
    Handoff,
}

impl Subject {
    const NAMES: [&str; 5] = ["input", "output", "tool_input", "tool_output", "handoff"];

    /// The variable through which a check reads its subject.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// A test that comes out true is a violation.
#[derive(Clone, Debug)]
pub enum GuardTest {
    Expr(Condition),
    Model(String),
}

#[derive(Clone, Debug)]
pub enum GuardAction {
    Block,
    Warn,
    Redact,
    /// Drops the offending sentences, and blocks if fewer characters than this remain.
    Filter(usize),
    Fix(Fix),
    Reask {
        most: u32,
        exhausted: Option<Template>,
    },
    Escalate,
}

#[derive(Clone, Debug)]
pub enum Fix {
    Truncate,
    StripHtml,
    RedactPii,
    Normalize,
    Custom(Expr),
}

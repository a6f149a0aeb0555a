//! What happened in a conversation, as the customer, the desk and the tools saw it.

use std::collections::BTreeMap;
use std::fmt;

use baton_engine::FailureKind;
use serde_json::{Map, Value};

pub type Numbers = BTreeMap<String, i64>;

pub fn numbers(values: &Map<String, Value>) -> Numbers {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    values.iter().filter_map(|(name, value)| Some((name.clone(), number(value)? as i64))).collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Done,
    NotDone,
    Unknown,
}

#[derive(Clone)]
pub struct Call {
    pub tool: String,
    pub arguments: Numbers,
    pub key: String,
    pub failure: Option<FailureKind>,
}

impl Call {
    pub fn ending(&self) -> Ending {
        match self.failure {
            None => Ending::Done,
            Some(FailureKind::Status | FailureKind::Unreachable) => Ending::NotDone,
            Some(_) => Ending::Unknown,
        }
    }

    pub fn is_identical_to(&self, other: &Call) -> bool {
        self.tool == other.tool && self.arguments == other.arguments
    }
}

pub type Change = (&'static str, i64);

/// What starts a turn, by what it means.
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    Start,
    /// An answer to a form or to `ON_INPUT`.
    Answer(String),
    /// Starts a digression, or asks a model or a supervisor for something.
    Request(&'static str),
    Press(&'static str),
    Correct(String),
    Yes(&'static str),
    No(&'static str),
    PressYes,
    PressNo,
    Chatter(&'static str),
    Update(Change),
    Resolve {
        decision: &'static str,
        edit: Option<Change>,
    },
}

impl Move {
    pub fn is_yes(&self) -> bool {
        matches!(self, Move::Yes(_) | Move::PressYes)
    }

    pub fn is_no(&self) -> bool {
        matches!(self, Move::No(_) | Move::PressNo)
    }

    pub fn is_desk_approval(&self) -> bool {
        matches!(self, Move::Resolve { decision, .. } if decision.eq_ignore_ascii_case("approved"))
    }

    pub fn is_desk_refusal(&self) -> bool {
        matches!(self, Move::Resolve { .. }) && !self.is_desk_approval()
    }
}

/// What the conversation seems to wait for, going by its replies.
#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    Fields(Vec<&'static str>),
    Wrap,
    Tip,
    More,
    Approval,
    /// A rule or a `CHECK` has stopped the flow.
    Held,
    Failed,
    /// The case's number, and the values that the desk is shown.
    Desk(u32, Numbers),
    Unclear,
    Ended,
}

#[derive(Clone)]
pub struct Turn {
    pub before: Wait,
    pub input: Move,
    /// Another agent had the conversation when the input came.
    pub is_with_child: bool,
    /// Baton did not take the input.
    pub is_refused: bool,
    pub calls: Vec<Call>,
    pub reply: String,
}

#[derive(Clone, Default)]
pub struct Transcript {
    pub turns: Vec<Turn>,
}

impl Transcript {
    /// Each call, after the number of its turn.
    pub fn calls(&self) -> impl Iterator<Item = (usize, &Call)> {
        self.turns.iter().enumerate().flat_map(|(number, turn)| turn.calls.iter().map(move |call| (number, call)))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {:?}, key {}", self.tool, self.arguments, self.key)?;
        match self.failure {
            Some(kind) => write!(out, ", fails with {kind:?}"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Transcript {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (number, turn) in self.turns.iter().enumerate() {
            if let (Wait::Desk(_, shown), Move::Resolve { .. }) = (&turn.before, &turn.input) {
                writeln!(out, "     the desk sees {shown:?}")?;
            }
            writeln!(out, "{number:>2} > {:?}{}", turn.input, if turn.is_refused { ", refused" } else { "" })?;
            for call in &turn.calls {
                writeln!(out, "     call {call}")?;
            }
            for line in turn.reply.lines() {
                writeln!(out, "   < {line}")?;
            }
        }
        Ok(())
    }
}

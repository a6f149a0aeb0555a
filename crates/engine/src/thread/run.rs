//! Where a thread stands in its agent's code.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Exemptions, Trail, Wait};
use crate::conceal::conceals;
use crate::project::Position;
use crate::sparse::{is_default, sparse};

sparse! {
    pub(crate) struct Run {
        /// A flow's step comes first, and then the handlers that have interrupted it. The last one runs.
        pub frames: Vec<Frame>,
        pub wait: Wait,
        pub trail: Trail,
        pub exemptions: Exemptions,
        /// For `BACKTRACK`.
        pub previous_step: Option<String>,
        pub arguments: Vec<AskedArgument>,
        /// Answers that the user gave before the flow had come to their form.
        pub early: BTreeMap<String, EarlyAnswer>,
        /// The side effects sent for this request: each one's description for the user, and whether it is known to be
        /// done.
        pub acted: Vec<(String, bool)>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Frame {
    pub at: Position,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: FrameKind,
    /// The instruction at `at` has begun, and waits: a form, an `ON_INPUT` or a reasoning step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_begun: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FrameKind {
    #[default]
    Step,
    /// The step's own `ON_ACTION`.
    StepAction,
    /// A digression, or the agent's `ACTION_HANDLERS`.
    Digression,
    Start,
    Hook,
    /// A tool's `on_result`.
    Result,
    /// A handler of an error. The frame below stands at what failed. A call's `ON_FAIL` lies inside its step, so it ends at `until`.
    Failure {
        until: Option<Position>,
    },
    /// The `ON_FAIL` of the rule with this index.
    Remedy(usize),
    /// `ON_EXHAUSTED`, or what follows a person's decision.
    Outcome,
}

impl FrameKind {
    /// Whether it is part of the flow itself, unlike a hook, a digression or the handler of an error.
    pub fn is_part_of_flow(&self) -> bool {
        matches!(self, FrameKind::Step | FrameKind::StepAction | FrameKind::Result)
    }

    /// Whether it runs beside the flow, and so would not run again if the flow went back.
    pub fn is_aside(&self) -> bool {
        matches!(self, FrameKind::Digression | FrameKind::Start | FrameKind::Hook)
    }
}

impl Frame {
    pub fn new(kind: FrameKind, at: Position) -> Frame {
        Frame { at, kind, has_begun: false }
    }
}

sparse! {
    /// A tool's argument that the user was asked for.
    pub(crate) struct AskedArgument {
        pub name: String,
        /// The call that asked.
        pub at: Position,
        /// The first message of the turn in which the call was then made.
        pub sent_in: Option<u32>,
    }
}

sparse! {
    pub(crate) struct EarlyAnswer {
        pub value: Value,
        /// The message may have been about something else, so the user is asked whether it is right.
        pub needs_yes: bool,
    }
}

impl Run {
    pub fn step_frame(&self) -> Option<&Frame> {
        self.frames.first().filter(|frame| frame.kind == FrameKind::Step)
    }

    pub fn step(&self) -> Option<&str> {
        Some(self.step_frame()?.at.block())
    }

    /// Whether the step's own instructions are running, and no handler's.
    pub fn is_in_step(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.kind == FrameKind::Step)
    }

    pub fn is_inside(&self, test: impl Fn(&FrameKind) -> bool) -> bool {
        self.frames.iter().any(|frame| test(&frame.kind))
    }

    pub fn is_in_hook(&self) -> bool {
        self.is_inside(|kind| *kind == FrameKind::Hook)
    }

    pub fn is_in_remedy(&self) -> bool {
        self.is_inside(|kind| matches!(kind, FrameKind::Remedy(_)))
    }

    pub fn is_in_failure(&self) -> bool {
        self.is_inside(|kind| matches!(kind, FrameKind::Failure { .. }))
    }

    /// Drops every handler, and leaves the step where it stands.
    pub fn leave_handlers(&mut self) {
        self.frames.truncate(usize::from(self.step_frame().is_some()));
    }

    /// The frames that the flow would go on from, if it came back to this moment.
    pub fn flow_frames(&self) -> Vec<Frame> {
        self.frames.iter().take_while(|frame| !frame.kind.is_aside()).cloned().collect()
    }

    /// Called when the user, the desk or the API changes a value. Outdates a pending approval, and marks where the flow
    /// must rewind to.
    pub fn note_changed(&mut self, name: &str, is_answer: bool) {
        self.wait.outdate_proposals();
        if !is_answer {
            self.trail.note_changed_variable(name);
        } else if !self.trail.is_asking_for(name) {
            self.trail.note_changed_answer(name);
        }
    }

    /// Makes final all that the flow has read so far, as after a side effect.
    pub fn freeze(&mut self) {
        if self.step_frame().is_some() {
            self.trail.freeze(self.flow_frames());
        }
    }
}

conceals!(Run: wait, trail, exemptions, early);
conceals!(EarlyAnswer: value);

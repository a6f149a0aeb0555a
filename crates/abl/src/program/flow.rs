//! Scripted behaviour, compiled to a flat list of instructions.

use indexmap::IndexMap;

use super::*;

/// The index in [`Agent::code`] where a run of instructions starts.
pub type Block = usize;

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Op {
    Set(Assignment),
    Clear(Vec<String>),
    Log {
        message: Template,
        level: String,
    },
    Say(Reply),
    SetLanguage(Option<Computed>),
    Transform(Box<Transform>),
    Call(Call),
    Delegate {
        to: String,
        map: Vec<Mapping>,
    },
    /// Waits until the form is filled.
    Gather(Form),
    /// Waits for the user's next message.
    Listen,
    Reason(Box<Reasoning>),
    JumpUnless(Condition, Block),
    Jump(Block),
    Goto(String),
    Handoff(String),
    Escalate {
        reason: Option<Template>,
        priority: Option<Priority>,
    },
    Complete,
    /// Runs the current step again from its start.
    RetryStep,
    /// Goes back to the step before the current one.
    Backtrack,
    /// Ends the turn after a failed `CHECK`, which the next message tries again.
    Halt(Block),
    /// The end of a step that names no next one.
    EndOfFlow,
    /// The end of a hook or a handler.
    End,
}

#[derive(Clone, Debug, Default)]
pub struct Flow {
    pub entry: String,
    pub steps: IndexMap<String, Step>,
    pub digressions: Vec<Digression>,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub name: String,
    pub span: Span,
    pub start: Block,
    /// The most attempts, and where to go after them.
    pub attempts: Option<(u32, Block)>,
    pub digressions: Vec<Digression>,
    pub error_handlers: Vec<ErrorHandler>,
    pub action_handlers: Vec<ActionHandler>,
}

#[derive(Clone, Debug, Default)]
pub struct Form {
    pub fields: Vec<Field>,
    /// Asked in place of the fields' own prompts.
    pub prompt: Option<Reply>,
    pub complete_when: Option<Condition>,
    pub corrections: bool,
}

impl Form {
    /// Keeps a `MESSAGE_KEY` that was written before the prompt.
    pub(crate) fn set_prompt(&mut self, prompt: Reply) {
        let earlier_key = self.prompt.take().and_then(|earlier| earlier.message_key);
        self.prompt = Some(Reply { message_key: prompt.message_key.or(earlier_key), ..prompt });
    }
}

#[derive(Clone, Debug, Default)]
pub struct Reasoning {
    pub goal: Option<Template>,
    pub behavior: Option<Template>,
    /// `None` offers every tool.
    pub tools: Option<Vec<Named>>,
    pub exit_when: Option<When>,
    pub max_turns: u32,
    pub form: Form,
    /// The variables that the model may write. `None` is all that are open to it.
    pub context_updates: Option<Vec<Named>>,
    /// What later requests have in place of the model's replies.
    pub model_context: Option<Template>,
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub tool: String,
    /// An argument with no name goes to the parameter in the same position.
    pub arguments: Vec<(Option<String>, Computed)>,
    pub result_name: Option<String>,
    pub on_failure: Option<OnFail>,
}

/// A call's `ON_FAIL`, which lies inside its step.
#[derive(Clone, Copy, Debug)]
pub struct OnFail {
    pub start: Block,
    pub end: Block,
    /// It says `CONTINUE`, so the step goes on even after a side effect has failed.
    pub continues: bool,
}

#[derive(Clone, Debug)]
pub struct Transform {
    pub source: Computed,
    pub item: String,
    pub into: String,
    pub filter: Option<Condition>,
    pub map: Option<Computed>,
    /// The key, and whether the order is descending.
    pub sort: Option<(String, bool)>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Digression {
    pub intent: String,
    pub keywords: Vec<String>,
    pub condition: Option<Condition>,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct ActionHandler {
    pub id: String,
    pub condition: Option<Condition>,
    pub body: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HookPoint {
    BeforeAgent,
    AfterAgent,
    BeforeTurn,
    AfterTurn,
}

#[derive(Clone, Debug)]
pub struct Hook {
    pub body: Block,
    pub critical: bool,
}

#[derive(Clone, Debug)]
pub struct ErrorHandler {
    pub kind: String,
    pub subtypes: Vec<String>,
    pub retry: Retry,
    pub body: Block,
    /// It says `CONTINUE`, so the step goes on even after a side effect has failed.
    pub continues: bool,
}

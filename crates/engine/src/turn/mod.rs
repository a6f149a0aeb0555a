//! One turn: an input, then a series of moves until the conversation waits.

mod close;
mod hear;
mod session;
mod think;
mod work;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};

use baton_abl::program::{Agent, Block, HookPoint};
use baton_privacy::Vault;
use serde_json::{Value, json};

pub use self::close::{keep_message, run_retired};
pub(crate) use self::hear::Heard;
pub(crate) use self::work::STEP;
use crate::escalate::Escalation;
use crate::handoff::Transfer;
use crate::reply::Stock;
use crate::state::{Slot, Thread};
use crate::tools::Arguments;
use crate::*;

#[derive(Clone, Copy, Debug, Default)]
pub struct Identity<'a> {
    pub tenant: &'a str,
    pub project: &'a str,
    pub conversation: &'a str,
    pub user: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub struct TurnContext<'a> {
    pub project: &'a Project,
    pub world: &'a dyn World,
    pub vault: &'a Vault,
    pub identity: Identity<'a>,
}

/// All that a turn changes, to be committed together. New vault entries are in the vault.
#[derive(Debug, Default)]
pub struct Outcome {
    pub state: State,
    pub events: Vec<Event>,
    pub trace: Vec<TraceEvent>,
    pub memory: Vec<MemoryWrite>,
    pub desk: Vec<DeskChange>,
}

#[derive(Debug)]
pub enum DeskChange {
    Opened(Box<DeskCase>),
    Resolved { number: u32, connection: Option<String>, decision: String },
}

#[derive(Debug)]
pub enum Stop {
    Halted,
    Refused(Refusal),
}

impl From<Halt> for Stop {
    fn from(_: Halt) -> Stop {
        Stop::Halted
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Stop {
        Stop::Refused(refusal)
    }
}

pub(crate) type Step<T = Move> = Result<T, Stop>;

/// What the conversation does next.
#[derive(Debug)]
pub(crate) enum Move {
    /// The turn is over.
    Wait,
    /// The active thread has just been given the conversation.
    Enter,
    /// The active thread goes on from wherever it stands.
    Resume,
    Goto(String),
    Run(Block),
    Handoff(Box<Transfer>),
    /// With the `COMPLETE` item that fired, if one did.
    Complete(Option<usize>),
    /// An unfinished child gives the conversation back, with the current message.
    GiveBack,
    Escalate(Box<Escalation>),
}

/// What a turn and its delegates share.
#[derive(Default)]
pub(crate) struct Budget {
    work: AtomicUsize,
    work_at_worst: AtomicUsize,
    is_long: AtomicBool,
    outside_calls: AtomicUsize,
    pub stream_attempts: AtomicU32,
}

pub(crate) struct Turn<'a> {
    pub project: &'a Project,
    pub world: &'a dyn World,
    pub vault: &'a Vault,
    pub identity: Identity<'a>,
    pub budget: &'a Budget,
    pub state: State,
    pub events: Vec<Event>,
    pub trace: Vec<TraceEvent>,
    pub memory_writes: Vec<MemoryWrite>,
    pub desk: Vec<DeskChange>,
    /// The number of this turn's first message.
    pub first_message: u32,
    /// The user's message, while the active thread may see it.
    pub heard: Option<Heard>,
    /// Names such as `result` and `this`, which last only while they apply.
    pub locals: Vec<(String, Value)>,
    /// Persistent memory read or written in this turn.
    pub recalled: BTreeMap<MemoryKey, Option<Slot>>,
    /// The agents that have handed the conversation on in this turn, in order.
    pub path: Vec<String>,
    /// The routes taken for this message, by agent and index.
    pub fired: Vec<(String, usize)>,
    /// A move that a guardrail or a critical hook puts in place of the next one.
    pub diverted: Option<Move>,
    /// A tool call that the user has just answered about.
    pub confirmed: Option<(Arguments, bool)>,
    /// The arguments of the call in hand that come from hidden values.
    pub hidden_arguments: Vec<String>,
    /// The calls that have failed in this turn, by agent and instruction.
    pub failed_calls: Vec<(String, Block)>,
    pub steps: usize,
    pub nested_blocks: usize,
    pub in_hook: bool,
    pub in_rule: bool,
    /// The flow has had a side effect in this turn.
    pub has_acted: bool,
    /// A value may have changed since the unscoped rules last ran.
    pub are_rules_due: bool,
    /// The active thread has just got the conversation back from a child.
    pub just_returned: bool,
    /// A delegate's call for a person, which its caller makes.
    pub raised: Option<Box<Escalation>>,
    pub in_error_handler: bool,
    /// Whether a tool failed with no way to recover.
    pub last_call_failed: bool,
    /// A model's answer was cancelled, so the turn owes no reply.
    pub was_cancelled: bool,
    /// Set inside a delegate: the agents above it.
    pub delegators: Vec<String>,
    /// Time spent in outside calls, and the most that a delegate may spend.
    pub elapsed_ms: u64,
    pub deadline_ms: Option<u64>,
    branch: String,
    calls: u32,
    random: u64,
}

pub async fn run_turn(context: TurnContext<'_>, state: State, input: &Input) -> Result<Outcome, Stop> {
    let budget = Budget::default();
    let mut turn = Turn::new(context, &budget, state, String::new());
    let first = turn.take(input).await?;
    turn.drive(first).await?;
    turn.finish(input).await?;
    Ok(turn.into_outcome())
}

impl<'a> Turn<'a> {
    fn new(context: TurnContext<'a>, budget: &'a Budget, state: State, branch: String) -> Turn<'a> {
        let TurnContext { project, world, vault, identity } = context;
        Turn {
            project,
            world,
            vault,
            identity,
            budget,
            first_message: state.messages,
            state,
            events: Vec::new(),
            trace: Vec::new(),
            memory_writes: Vec::new(),
            desk: Vec::new(),
            heard: None,
            locals: Vec::new(),
            recalled: BTreeMap::new(),
            path: Vec::new(),
            fired: Vec::new(),
            diverted: None,
            confirmed: None,
            hidden_arguments: Vec::new(),
            failed_calls: Vec::new(),
            steps: 0,
            nested_blocks: 0,
            in_hook: false,
            in_rule: false,
            has_acted: false,
            are_rules_due: true,
            just_returned: false,
            raised: None,
            in_error_handler: false,
            last_call_failed: false,
            was_cancelled: false,
            delegators: Vec::new(),
            elapsed_ms: 0,
            deadline_ms: None,
            random: branch.bytes().fold(world.seed(), |seed, byte| seed.rotate_left(7) ^ u64::from(byte)),
            branch,
            calls: 0,
        }
    }

    fn into_outcome(self) -> Outcome {
        let Turn { mut state, events, trace, memory_writes: memory, desk, vault, .. } = self;
        state.vault = vault.last_id();
        Outcome { state, events, trace, memory, desk }
    }

    /// A turn of its own for a delegate, whose messages stay out of the conversation.
    pub fn branch(&mut self, thread: Thread, timeout_ms: u64) -> Turn<'a> {
        let context =
            TurnContext { project: self.project, world: self.world, vault: self.vault, identity: self.identity };
        let slots = self.state.tree.values().chain(self.recalled.values().flatten()).map(|slot| &slot.value);
        slots
            .chain(self.state.session.metadata.values())
            .for_each(|copied| self.world.keeps(&|| baton_abl::value::footprint(copied)));
        let state =
            State { thread, session: self.state.session.clone(), tree: self.state.tree.clone(), ..State::default() };
        let mut branch = Turn::new(context, self.budget, state, format!("{}.", self.call_id()));
        branch.delegators = [self.delegators.as_slice(), std::slice::from_ref(&self.state.thread.agent)].concat();
        branch.deadline_ms = Some(self.timeout(timeout_ms));
        branch.recalled = self.recalled.clone();
        branch
    }

    pub fn agent(&self) -> &'a Agent {
        self.project.agent(&self.state.thread.agent)
    }

    pub fn is_delegate(&self) -> bool {
        !self.delegators.is_empty()
    }

    pub fn note(&mut self, kind: &'static str, data: Value) {
        if self.trace.len() < limits::TRACE_EVENTS {
            self.record(kind, data);
        }
    }

    /// A receipt, which no limit drops.
    pub fn record(&mut self, kind: &'static str, data: Value) {
        self.spend_on_keeping(&data);
        self.trace.push(TraceEvent { kind: kind.into(), agent: self.state.thread.agent.clone(), data });
    }

    pub fn decision(&mut self, name: &str, mut data: Value) {
        data["decision"] = name.into();
        self.note("decision", data);
    }

    pub fn call_id(&mut self) -> String {
        self.calls += 1;
        format!("{}{}", self.branch, self.calls)
    }

    /// The id for an outside call, or why none may be made.
    pub fn outside_call(&mut self) -> Result<String, Failure> {
        if self.is_out_of_time() {
            return Err(Failure::new(FailureKind::Timeout, "the delegate's time is up"));
        }
        if self.budget.outside_calls.fetch_add(1, Ordering::Relaxed) >= limits::OUTSIDE_CALLS {
            return Err(Failure::new(
                FailureKind::Declined,
                format!("a turn makes at most {} outside calls", limits::OUTSIDE_CALLS),
            ));
        }
        Ok(self.call_id())
    }

    pub fn timeout(&self, own_ms: u64) -> u64 {
        self.deadline_ms.map_or(own_ms, |deadline| own_ms.min(deadline.saturating_sub(self.elapsed_ms)))
    }

    pub fn is_out_of_time(&self) -> bool {
        self.deadline_ms.is_some_and(|deadline| self.elapsed_ms >= deadline)
    }

    /// SplitMix64.
    pub fn random(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.random ^ (self.random >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
    }

    pub async fn drive(&mut self, first: Move) -> Step<()> {
        /// Enough for the most steps an agent may allow, after each of the most handoffs.
        const MOST_MOVES: usize = 25_000;
        let mut next = first;
        for _ in 0..MOST_MOVES {
            next = match self.diverted.take().unwrap_or(next) {
                Move::Wait => return Ok(()),
                _ if !self.spend(STEP) => break,
                Move::Enter => Box::pin(self.enter()).await?,
                Move::Resume => Box::pin(self.resume()).await?,
                Move::Goto(step) => Box::pin(self.enter_step(&step)).await?,
                Move::Run(at) => Box::pin(self.run(at)).await?.unwrap_or(Move::Resume),
                Move::Handoff(transfer) => Box::pin(self.hand_off(*transfer)).await?,
                Move::Complete(item) => Box::pin(self.complete(item)).await?,
                Move::GiveBack => Box::pin(self.give_back()).await?,
                Move::Escalate(escalation) => Box::pin(self.escalate(*escalation)).await?,
            };
        }
        let why = "the turn took too many steps, or handled too much data";
        self.note("error", json!({"type": "unknown_error", "subtype": "iteration_limit", "message": why}));
        self.say_stock(Stock::Error);
        Ok(())
    }

    async fn enter(&mut self) -> Step {
        (self.steps, self.just_returned, self.are_rules_due) = (0, false, true);
        self.state.thread.reset_count("model", "");
        self.activate().await?;
        self.hook(HookPoint::BeforeAgent).await?;
        // A flow that was paused may not be where it can take the values of a new request.
        let names_values = self.heard.as_ref().is_some_and(|heard| heard.text.as_stored().contains(char::is_numeric));
        self.state.thread.is_unsure |= self.state.thread.at.is_some() && names_values;
        self.read_forwarded();
        Ok(Move::Resume)
    }

    async fn resume(&mut self) -> Step {
        self.rewind();
        match (&self.agent().flow, self.state.thread.at, self.state.thread.step.clone()) {
            (None, ..) => self.think().await,
            (Some(_), Some(at), _) => self.resume_flow(at).await,
            (Some(flow), None, step) => Ok(Move::Goto(step.unwrap_or_else(|| flow.entry.clone()))),
        }
    }

    async fn finish(&mut self, input: &Input) -> Step<()> {
        if matches!(input, Input::Message { .. } | Input::Action { .. }) && self.state.status == Status::Active {
            if !self.has_spoken() && !self.was_cancelled {
                self.say_stock(if self.path.is_empty() { Stock::Clarify } else { Stock::Prompting });
            }
            self.hook(HookPoint::AfterTurn).await?;
        }
        self.remember();
        if self.state.status != Status::Completed {
            self.show_watcher().await?;
        }
        self.state.thread.reset_count("model", "");
        if self.state.held().map(baton_abl::value::weight).sum::<usize>() + self.vault.bytes() > limits::STATE_BYTES {
            let message = format!("a conversation's values may take at most {} MiB", limits::STATE_BYTES >> 20);
            return Err(Refusal::new("state_too_large", message).into());
        }
        let messages = self.events.iter().filter_map(Event::message);
        let texts = messages.flat_map(|message| message.formats.iter().map(|(_, text)| text).chain([&message.text]));
        let size = |text: &baton_privacy::Text| text.as_stored().len() + self.vault.bytes_behind_text(text.as_stored());
        if texts.map(size).sum::<usize>() > limits::REPLY_BYTES {
            let message = format!("a turn's replies may take at most {} MiB", limits::REPLY_BYTES >> 20);
            return Err(Refusal::new("replies_too_large", message).into());
        }
        let exchanges = self.events.iter().filter_map(|event| event.message()?.tool.as_ref());
        let recorded = exchanges
            .flat_map(|tool| [&tool.call.arguments, &tool.result])
            .chain(self.trace.iter().map(|event| &event.data));
        if recorded.map(baton_abl::value::weight).sum::<usize>() > limits::RECORD_BYTES {
            let message =
                format!("a turn's trace and tool results may take at most {} MiB", limits::RECORD_BYTES >> 20);
            return Err(Refusal::new("turn_too_large", message).into());
        }
        Ok(())
    }
}

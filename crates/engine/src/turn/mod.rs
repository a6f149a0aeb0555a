//! One turn: an input, then a series of moves until the conversation says what it waits for.
//!
//! This folder only decides what happens next. Reading, judging, crossing and sending are each done below it.

mod answers;
mod approval;
mod arrival;
mod ask;
mod calls;
mod close;
mod complete;
mod converse;
mod delegate;
mod desk;
mod due;
mod errors;
mod forms;
mod handoff;
mod hear;
mod holds;
mod interpreter;
mod knowledge;
mod late_checks;
mod model_calls;
mod model_effects;
mod queue;
mod remote;
mod repairs;
mod returns;
mod session;
mod steps;
mod think;
mod ways_out;

use baton_abl::program::HookPoint;
use baton_abl::value::weight;
use baton_privacy::{LateSecrets, Text};
use serde_json::json;

pub use self::close::{keep_message, run_retired};
use crate::boundary::Stack;
use crate::effects::Sender;
use crate::gate::{self, Exit, Permit};
use crate::prompt::show_watcher;
use crate::routing::Transfer;
use crate::scope::{Budget, Escalation, Result, STEP, Scope, Stock};
use crate::state::DeskHistory;
use crate::thread::Wait;
use crate::{
    DeskCase, Event, Input, MemoryWrite, Offer, Refusal, State, Status, Stop, TraceEvent, TurnContext, limits,
};

/// All that a turn changes, to be committed together. New vault entries are in the vault.
#[derive(Debug, Default)]
pub struct Outcome {
    pub state: State,
    pub events: Vec<Event>,
    pub trace: Vec<TraceEvent>,
    pub memory: Vec<MemoryWrite>,
    pub desk: Vec<DeskChange>,
    /// To be concealed in the earlier turns, in the same commit.
    pub late_secrets: Option<Box<LateSecrets>>,
}

#[derive(Debug)]
pub enum DeskChange {
    Opened(Box<DeskCase>),
    Resolved { number: u32, connection: Option<String>, decision: String },
}

/// What the conversation does next.
#[derive(Debug)]
enum Move {
    /// The turn is over.
    Wait(Wait),
    /// The active thread has just been given the conversation.
    Enter,
    /// The active thread goes on from wherever it stands.
    Resume,
    Goto(String),
    /// `is_scripted` says that the running frame stands at the `HANDOFF`.
    Handoff {
        transfer: Transfer,
        is_scripted: bool,
    },
    /// With the `COMPLETE` item that fired, if one did.
    Complete(Box<Permit<Exit>>, Option<usize>),
    /// The user or a person has called the request off.
    Drop,
    /// An unfinished child gives the conversation back, with the current message.
    GiveBack,
    Escalate(Box<Escalation>),
}

impl From<Transfer> for Move {
    fn from(transfer: Transfer) -> Move {
        Move::Handoff { transfer, is_scripted: false }
    }
}

struct Turn<'a> {
    scope: Scope<'a>,
    stack: Stack,
    sender: Sender<'a>,
    status: Status,
    desk_history: DeskHistory,
    desk: Vec<DeskChange>,
}

pub async fn run_turn(context: TurnContext<'_>, state: State, input: &Input) -> std::result::Result<Outcome, Stop> {
    let budget = Budget::default();
    let mut turn = Turn::new(context, &budget, state);
    let is_start = matches!(input, Input::Start(_));
    let language = turn.scope.language().filter(|_| !is_start).map(String::from);
    let offers = turn.scope.thread.offers.clone();
    let first = turn.take(input).await?;
    turn.drive(first).await?;
    turn.finish(input).await?;
    turn.tell_client_of_changes(language.as_deref(), &offers);
    let outcome = turn.into_outcome();
    check_size(&outcome, context)?;
    Ok(outcome)
}

impl<'a> Turn<'a> {
    fn new(context: TurnContext<'a>, budget: &'a Budget, state: State) -> Turn<'a> {
        let State { status, thread, stack, shared, messages, desk: desk_history, .. } = state;
        let mut scope = Scope::new(context, budget, thread, shared, messages);
        gate::bind_exemptions(&mut scope);
        Turn { scope, stack, sender: Sender::new(context.world), status, desk_history, desk: Vec::new() }
    }

    /// `language` and `offers` are as they stood before the turn.
    fn tell_client_of_changes(&mut self, language: Option<&str>, offers: &[Offer]) {
        let scope = &mut self.scope;
        if let Some(tag) = scope.language().filter(|tag| Some(*tag) != language).map(String::from) {
            scope.out.events.push(Event::Language { tag });
        }
        if !offers.is_empty() && !offers.iter().any(|offer| scope.thread.offers.contains(offer)) {
            scope.out.events.push(Event::ActionsClosed);
        }
    }

    fn into_outcome(self) -> Outcome {
        let Turn { scope, stack, status, desk_history, desk, .. } = self;
        let Scope { thread, shared, out, memory, vault, .. } = scope;
        let (messages, vault) = (out.next_message, vault.last_id());
        let state = State {
            status,
            thread,
            stack,
            shared,
            messages,
            vault,
            desk: desk_history,
            format: Default::default(),
            last_reply_turn: None,
        };
        Outcome {
            state,
            events: out.events,
            trace: out.trace,
            memory: memory.writes,
            desk,
            late_secrets: out.late_secrets,
        }
    }

    async fn drive(&mut self, first: Move) -> Result<()> {
        /// Enough for the most steps an agent may allow, after each of the most handoffs.
        const MOST_MOVES: usize = 25_000;
        let mut next = first;
        for _ in 0..MOST_MOVES {
            // A delegate stops when it wants to escalate. Its caller finds that in the output, and does it.
            if self.scope.out.escalation.is_some() && self.scope.is_delegate() {
                return Ok(());
            }
            next = match self.scope.out.escalation.take().map_or(next, Move::Escalate) {
                Move::Wait(wait) => {
                    self.scope.thread.run.wait = wait;
                    return Ok(());
                }
                _ if !self.scope.spend(STEP) => break,
                Move::Enter => Box::pin(self.enter()).await?,
                Move::Resume => Box::pin(self.resume()).await?,
                Move::Goto(step) => Box::pin(self.enter_step(&step)).await?,
                Move::Handoff { transfer, is_scripted } => Box::pin(self.hand_off(transfer, is_scripted)).await?,
                Move::Complete(permit, item) => Box::pin(self.complete(*permit, item)).await?,
                Move::Drop => Box::pin(self.drop_request()).await?,
                Move::GiveBack => Box::pin(self.give_back()).await?,
                Move::Escalate(escalation) => self.escalate(*escalation),
            };
        }
        let why = "the turn took too many steps, or handled too much data";
        self.scope.note("error", json!({"type": "unknown_error", "subtype": "iteration_limit", "message": why}));
        self.scope.say_failure(Stock::Error);
        self.scope.shared.ledger.note_setback();
        self.scope.thread.run.leave_handlers();
        self.scope.thread.run.wait = self.standing_wait();
        Ok(())
    }

    async fn enter(&mut self) -> Result<Move> {
        self.scope.activate().await?;
        self.scope.restore_guesses();
        if let Some(stop) = self.hook(HookPoint::BeforeAgent).await? {
            return Ok(stop);
        }
        // A paused flow is resuming. This message may not be about where it stopped, so a side effect needs a yes.
        self.scope.is_in_doubt |= self.scope.thread.run.step().is_some();
        if let Some(request) = self.scope.visit.request.take() {
            crate::read::read_request(&mut self.scope, &request, false);
        }
        crate::read::read_forwarded(&mut self.scope);
        Ok(Move::Resume)
    }

    async fn resume(&mut self) -> Result<Move> {
        if let Some(next) = self.run_frames(None).await? {
            return Ok(next);
        }
        match &self.scope.agent().flow {
            Some(flow) => Ok(Move::Goto(flow.entry.clone())),
            None => self.think().await,
        }
    }

    async fn finish(&mut self, input: &Input) -> Result<()> {
        if matches!(input, Input::Message { .. } | Input::Action { .. }) && self.status == Status::Active {
            if !self.scope.has_spoken() && !self.scope.out.was_cancelled {
                self.scope.say_stock(if self.scope.hops.path.is_empty() { Stock::Clarify } else { Stock::Prompting });
            }
            self.add_hint_if_stuck();
            self.hook(HookPoint::AfterTurn).await?;
        }
        self.scope.remember();
        self.scope.note_memory_written();
        gate::bind_exemptions(&mut self.scope);
        if self.scope.thread.run.trail.held().map(weight).sum::<usize>() > limits::TRAIL_BYTES {
            self.scope.thread.run.freeze();
        }
        if self.status != Status::Completed {
            show_watcher(&mut self.scope).await?;
        }
        Ok(())
    }
}

fn check_size(outcome: &Outcome, TurnContext { vault, .. }: TurnContext) -> std::result::Result<(), Refusal> {
    let messages = || outcome.events.iter().filter_map(Event::message);
    let state = outcome.state.held().map(weight).sum::<usize>() + vault.bytes();
    let texts = messages().flat_map(|message| message.formats.iter().map(|(_, text)| text).chain([&message.text]));
    let replies = texts.map(Text::as_stored).map(|text| text.len() + vault.bytes_behind_text(text)).sum();
    let exchanges = messages().filter_map(|message| message.tool.as_ref());
    let exchanged = exchanges.flat_map(|tool| [&tool.call.arguments, &tool.result]);
    let reasoning = messages().filter_map(|message| message.tool.as_ref()?.call.reasoning.as_ref()).map(String::len);
    let record = exchanged.chain(outcome.trace.iter().map(|event| &event.data)).map(weight).chain(reasoning).sum();
    for (bytes, limit, code, what) in [
        (state, limits::STATE_BYTES, "state_too_large", "a conversation's values"),
        (replies, limits::REPLY_BYTES, "replies_too_large", "a turn's replies"),
        (record, limits::RECORD_BYTES, "turn_too_large", "a turn's trace and tool results"),
    ] {
        if bytes > limit {
            return Err(Refusal::new(code, format!("{what} may take at most {} MiB", limit >> 20)));
        }
    }
    Ok(())
}

//! Entering a step, going over it again after a change, and reaching the end of a flow.

use baton_abl::program::{Block, Op, Reset};
use serde_json::json;

use super::errors::Raised;
use super::interpreter::Next;
use super::{Move, Turn};
use crate::gate;
use crate::read::classify_without_model;
use crate::routing::{Choice, choose_route, open_routes, take_route};
use crate::scope::{Result, STEP, Stock};
use crate::thread::{Decider, FrameKind, Wait, count_up};

impl Turn<'_> {
    pub(super) async fn enter_step(&mut self, name: &str) -> Result<Move> {
        let scope = &mut self.scope;
        scope.visit.steps_entered += 1;
        if scope.visit.steps_entered > scope.agent().execution.max_flow_iterations {
            return self.stop_looping(name).await;
        }
        let run = &scope.thread.run;
        // A digression or an outcome jumped here. Running forward again would not repeat that jump, so the trail is
        // frozen.
        let is_detour = run.is_inside(|kind| kind.is_aside() || *kind == FrameKind::Outcome);
        // A broken rule must not keep the user from the step that deals with it, or from one that cancels.
        let skips_rules = run.is_inside(|kind| matches!(kind, FrameKind::Digression | FrameKind::Remedy(_)));
        self.scope.visit.is_leaving = self.is_in_way_out();
        if !self.start_step(name) {
            return Ok(Move::Wait(Wait::Request));
        }
        self.scope.retire_offers();
        self.scope.visit.rules_hold |= skips_rules;
        if is_detour || !self.scope.thread.run.trail.is_recording() {
            self.scope.thread.run.freeze();
        }
        self.count_attempt();
        Ok(self.exhausted(name).await?.unwrap_or(Move::Resume))
    }

    /// Puts the flow at the start of the step. False if there is no such step.
    fn start_step(&mut self, name: &str) -> bool {
        let scope = &mut self.scope;
        if let Some(left) = scope.thread.run.step().filter(|left| *left != name).map(String::from) {
            scope.recall_on(&format!("step:exit:{left}"));
            scope.thread.run.previous_step = Some(left);
        }
        scope.thread.run.frames.clear();
        scope.thread.run.wait = Wait::Request;
        scope.thread.run.trail.leave_form();
        scope.touched.tested.clear();
        scope.visit.answered = None;
        let Some(step) = scope.agent().flow.as_ref().and_then(|flow| flow.steps.get(name)) else { return false };
        scope.push_frame(FrameKind::Step, step.start);
        scope.note("flow_step_enter", json!({"step": name}));
        scope.reset_variables(Reset::PerStep);
        scope.recall_on(&format!("step:enter:{name}"));
        true
    }

    /// The turn has entered too many steps. The next message takes the flow on from the one that it was about to enter.
    async fn stop_looping(&mut self, next_step: &str) -> Result<Move> {
        self.start_step(next_step);
        self.scope.visit.steps_entered = 0;
        self.scope.out.has_failed = true;
        self.scope.shared.ledger.note_setback();
        let raised = match std::mem::replace(&mut self.scope.visit.has_hit_step_limit, true) {
            false => self.raise("unknown_error", "iteration_limit", json!({})).await?,
            true => Raised::Unhandled,
        };
        match raised {
            Raised::Moves(next) => return Ok(next),
            Raised::Unhandled => self.scope.say_failure(Stock::Error),
            Raised::Handled { .. } => {}
        }
        Ok(Move::Wait(Wait::held()))
    }

    /// Counts towards the step's `MAX_ATTEMPTS`. Entering it, a failed answer and a correction all count, so that
    /// guessing a code is bounded too.
    pub(super) fn count_attempt(&mut self) {
        if let Some(step) = self.scope.current_step().filter(|step| step.attempts.is_some()) {
            count_up(&mut self.scope.thread.counts.attempts, step.name.clone());
        }
    }

    /// Runs the step's `ON_EXHAUSTED` if it has had more than its `MAX_ATTEMPTS`.
    pub(super) async fn exhausted(&mut self, step: &str) -> Result<Option<Move>> {
        let limit = self.scope.agent().flow.as_ref().and_then(|flow| flow.steps.get(step)?.attempts);
        let attempts = self.scope.thread.counts.attempts.get(step).copied().unwrap_or(0);
        let Some((most, then)) = limit.filter(|(most, _)| attempts > *most) else { return Ok(None) };
        self.give_up_step(step, most, then).await.map(Some)
    }

    /// Runs `then`, which is the step's `ON_EXHAUSTED`.
    pub(super) async fn give_up_step(&mut self, step: &str, most: u32, then: Block) -> Result<Move> {
        self.scope.note("step_exhausted", json!({"step": step, "limit": most}));
        // An answer given past the limit must not rewind the flow, so the trail is frozen, and the step is put back to
        // its start.
        self.scope.thread.run.freeze();
        if self.scope.thread.run.step() != Some(step)
            || self.scope.current_form().is_some()
            || self.scope.visit.corrected_step.is_some()
        {
            self.start_step(step);
        }
        self.scope.visit.corrected_step = None;
        Ok(self.run_block(FrameKind::Outcome, then).await?.unwrap_or(Move::Wait(Wait::held())))
    }

    /// When the flow enters a step or comes back to one: its attempts, the unscoped rules, and delegates that are due.
    pub(super) async fn check_step(&mut self) -> Result<Option<Move>> {
        let (scope, agent) = (&self.scope, self.scope.agent());
        let Some(step) = scope.current_step() else { return Ok(None) };
        let index = scope.here().and_then(|at| scope.index_of(at)).unwrap_or(step.start);
        if index == step.start
            && let Some(next) = self.exhausted(&step.name).await?
        {
            return Ok(Some(next));
        }
        // A form checks the rules itself, after it has reopened the answers that broke one.
        let is_left_to_it = || {
            agent.ops_of(index).any(|op| matches!(op, Op::Gather(_)))
                || matches!(agent.code[index].op, Op::Reason(_))
                || (index > step.start && matches!(agent.code[index].op, Op::Listen | Op::Complete | Op::EndOfFlow))
        };
        if !self.scope.visit.rules_hold
            && !agent.constraints.is_empty()
            && !is_left_to_it()
            && let Some(objection) = gate::rules_at_step(&mut self.scope)
        {
            return self.object(objection).await.map(Some);
        }
        self.run_due_delegate().await
    }

    /// Rewinds over changed answers and runs forward in silence, so that a handler acts on up-to-date values. Returns
    /// false if that reaches a question. The handlers are then dropped, and the flow stands at that question.
    pub(super) async fn catch_up(&mut self) -> Result<bool> {
        if !self.scope.thread.run.trail.must_rewind() {
            return Ok(true);
        }
        let interrupted = self.scope.thread.run.frames.clone();
        self.scope.rewind();
        // What a button's handler has set so far is undone too, so its buttons are offered again.
        if interrupted.iter().any(|frame| frame.kind == FrameKind::StepAction) {
            return Ok(false);
        }
        while let Some(op) = self.scope.current_op() {
            let frames = &self.scope.thread.run.frames;
            if frames.len() == 1 && interrupted.first().is_some_and(|step| step.at == frames[0].at) {
                break;
            }
            self.scope.begin_instruction();
            let next = match op {
                _ if !self.scope.spend(STEP) => return Ok(false),
                Op::Say(_) | Op::Log { .. } => Next::On,
                Op::Goto(step) if self.start_step(step) => Next::Stay,
                Op::Gather(form) if self.pass_form_unasked(form) => Next::On,
                Op::Gather(_) | Op::Listen | Op::Reason(_) => return Ok(false),
                Op::Set(_) | Op::Clear(_) | Op::SetLanguage(_) | Op::Transform(_) | Op::JumpUnless(..) => {
                    Box::pin(self.execute(op)).await?
                }
                Op::Call(_) if !self.scope.is_at_effect() => Box::pin(self.execute(op)).await?,
                // The flow would now have a side effect, or end, before it gets back to where it was. The handler
                // decides instead.
                _ => break,
            };
            if let Next::Leave(_) = next {
                return Ok(false);
            }
            self.follow(next);
        }
        self.scope.thread.run.frames = interrupted;
        self.scope.begin_instruction();
        Ok(true)
    }

    /// At the end of a flow a matching route wins over completion, except in a child that must return.
    pub(super) async fn end_flow(&mut self, is_explicit: bool) -> Result<Move> {
        let (agent, run) = (self.scope.agent(), &self.scope.thread.run);
        // A parent trusts what its child returns, so a child meets the rules even when it leaves by a digression.
        let is_way_out = (self.is_in_way_out() || self.scope.visit.is_leaving) && !self.scope.thread.returns;
        let permit = if is_way_out || run.is_in_failure() || run.is_in_remedy() || self.scope.out.has_failed {
            gate::withdrawal()
        } else {
            match gate::completion(&mut self.scope).await? {
                Ok(permit) => permit,
                Err(objection) => return self.object(objection).await,
            }
        };
        let scope = &mut self.scope;
        let may_route = agent.flow.is_some() && !scope.thread.returns && !scope.is_delegate();
        if may_route && !std::mem::take(&mut scope.visit.just_returned) {
            for (index, route) in open_routes(scope) {
                let Some(when) = route.when.as_ref().filter(|when| when.phrase.is_none()) else { continue };
                if when.tests_intent {
                    classify_without_model(scope).await?;
                }
                if when.expr.as_ref().is_some_and(|expr| scope.holds(expr)) {
                    self.scope.visit.is_leaving |= self.is_in_way_out();
                    return Ok(take_route(&self.scope, index, Decider::Condition).into());
                }
            }
        }
        let item = self.completion_due(if is_explicit { "flow_transition" } else { "terminal_step" });
        if item.is_some() || is_explicit || agent.completions.is_empty() {
            return Ok(Move::Complete(permit.into(), item));
        }
        self.scope.consume_message();
        Ok(match choose_route(&mut self.scope).await? {
            Choice::Go(transfer) => transfer.into(),
            _ => Move::Wait(Wait::Request),
        })
    }
}

//! Runs scripted instructions: a flow's steps, and the hooks and handlers around them.

use std::collections::HashSet;

use baton_abl::program::{Block, HookPoint, Op, Priority};
use baton_abl::template::Template;
use baton_abl::value::{root, to_text};
use futures::future::BoxFuture;
use serde_json::json;

use super::{Move, Turn};
use crate::guardrails::say;
use crate::routing::authored_handoff;
use crate::scope::{Escalation, Result, STEP, Stock};
use crate::thread::{Cause, Check, Frame, FrameKind, Grant, Wait};
use crate::{gate, limits};

/// Where to go after one instruction.
pub(super) enum Next {
    On,
    Jump(Block),
    /// The instruction has moved the frames itself.
    Stay,
    Leave(Move),
}

impl<'a> Turn<'a> {
    /// Runs a hook or a handler on top of whatever is running. `None` when it just ends.
    /// If it waits, its frame stays, and [`Turn::after_frame`] takes over when it ends in a later turn.
    pub(super) async fn run_block(&mut self, kind: FrameKind, start: Block) -> Result<Option<Move>> {
        let depth = self.scope.thread.run.frames.len();
        if depth > limits::NESTED_BLOCKS {
            self.scope.note_error("unknown_error", "handlers and hooks nest too deeply");
            return Ok(None);
        }
        self.scope.push_frame(kind, start);
        self.run_frames(Some(depth)).await
    }

    /// Runs until something takes over, or no frame is left above `floor`.
    pub(super) fn run_frames(&mut self, floor: Option<usize>) -> BoxFuture<'_, Result<Option<Move>>> {
        Box::pin(async move {
            // True when the step has just been entered, or a handler on top of it has just ended.
            let mut is_back = floor.is_none();
            while self.scope.thread.run.frames.len() > floor.unwrap_or(0) {
                if !self.scope.spend(STEP) || self.scope.out.escalation.is_some() {
                    return Ok(Some(Move::Resume));
                }
                if self.scope.thread.run.is_in_step() {
                    self.scope.rewind();
                }
                if self.scope.thread.run.is_in_step()
                    && std::mem::take(&mut is_back)
                    && let Some(next) = Box::pin(self.check_step()).await?
                {
                    return Ok(Some(next));
                }
                let Some(op) = self.next_op() else {
                    let Some(ended) = self.scope.thread.run.frames.pop() else { break };
                    if floor == Some(self.scope.thread.run.frames.len()) {
                        break;
                    }
                    is_back = floor.is_none();
                    if let (FrameKind::Start, Some(greeting)) = (&ended.kind, &self.scope.agent().greeting_from_result)
                    {
                        Box::pin(say(&mut self.scope, greeting)).await?;
                    }
                    match self.after_frame(ended) {
                        Some(next) => return Ok(Some(next)),
                        None => continue,
                    }
                };
                self.scope.begin_instruction();
                match self.execute(op).await? {
                    Next::Leave(next) => return Ok(Some(next)),
                    next => self.follow(next),
                }
            }
            Ok(None)
        })
    }

    /// `None` at the end of the running frame's block.
    fn next_op(&self) -> Option<&'a Op> {
        let frame = self.scope.thread.run.frames.last()?;
        let has_ended = matches!(&frame.kind, FrameKind::Failure { until: Some(end) } if *end == frame.at);
        self.scope.op_at(&frame.at).filter(|op| !has_ended && !matches!(op, Op::End))
    }

    pub(super) fn follow(&mut self, next: Next) {
        self.scope.end_instruction(None);
        match next {
            Next::On => self.scope.advance(),
            Next::Jump(to) => self.scope.jump(to),
            Next::Stay | Next::Leave(_) => {}
        }
    }

    /// What follows a block that ends outside [`Turn::run_block`], as one does after waiting. `None` goes on with the
    /// frame below.
    pub(super) fn after_frame(&mut self, ended: Frame) -> Option<Move> {
        let (is_flow, scope) = (self.scope.agent().flow.is_some(), &mut self.scope);
        match ended.kind {
            FrameKind::Step => return Some(Move::Goto(ended.at.block().into())),
            // A step's own handler that names no next step leaves that to the step.
            FrameKind::StepAction => scope.heard.iter_mut().for_each(|heard| heard.consumed = false),
            // An agent with no flow waits for the user's request, unless it was in the middle of asking for something.
            FrameKind::Digression if !is_flow && scope.thread.asked().is_empty() => {
                return Some(Move::Wait(Wait::Request));
            }
            FrameKind::Start if !is_flow && !scope.visit.has_brief => return Some(Move::Wait(Wait::Request)),
            // The flow is still at a side effect, and a yes to the handler's question does not approve that.
            FrameKind::Failure { .. } | FrameKind::Digression => scope.is_in_doubt |= scope.is_at_effect(),
            FrameKind::Remedy(rule) => {
                let exemptions = &mut scope.thread.run.exemptions;
                if exemptions.iter().any(|own| own.check == Check::Rule(rule) && own.grant == Grant::Remedy) {
                    exemptions.remove(Check::Rule(rule));
                }
                scope.visit.rules_hold = false;
            }
            _ => {}
        }
        scope.visit.is_leaving = false;
        None
    }

    pub(super) async fn execute(&mut self, op: &'a Op) -> Result<Next> {
        let step = self.scope.thread.run.step().map(String::from);
        // A handler that acts or moves on must not do so with values that a changed answer has outdated.
        if matches!(op, Op::Call(_) | Op::Delegate { .. } | Op::Goto(_) | Op::Handoff(_))
            && !self.scope.thread.run.is_in_hook()
            && !Box::pin(self.catch_up()).await?
        {
            return Ok(Next::Leave(Move::Resume));
        }
        Ok(Next::Leave(match op {
            Op::Set(_) | Op::Clear(_) | Op::Log { .. } | Op::SetLanguage(_) | Op::Transform(_) | Op::End => {
                self.act(op);
                return self.continue_unless_failed().await;
            }
            Op::Say(reply) => {
                if let Some(objection) = gate::rules_at_reply(&mut self.scope) {
                    return Ok(Next::Leave(self.object(objection).await?));
                }
                say(&mut self.scope, reply).await?;
                // An answer that the reply prints counts as used, so changing it says the reply again. Other printed
                // variables do not.
                let mut read = std::mem::take(&mut self.scope.touched.read);
                read.retain(|name| self.scope.is_answer(name));
                self.scope.touched.read = read;
                return self.continue_unless_failed().await;
            }
            Op::Call(call) => return Box::pin(self.call_from_code(call)).await,
            Op::Delegate { to, map } => return Box::pin(self.delegate_from_code(to, map)).await,
            Op::JumpUnless(condition, to) => {
                let holds = self.scope.holds(&condition.expr);
                let touched = &mut self.scope.touched;
                let first_tested =
                    Vec::from_iter(touched.read.iter().filter(|name| !touched.tested.contains(name)).cloned());
                touched.tested.extend(first_tested);
                return Ok(if holds { Next::On } else { Next::Jump(*to) });
            }
            Op::Jump(to) => return Ok(Next::Jump(*to)),
            Op::Gather(form) => return Box::pin(self.gather(form)).await,
            Op::Listen => return Box::pin(self.listen()).await,
            Op::Reason(reasoning) => return Box::pin(self.reason(reasoning)).await,
            Op::Goto(step) => Move::Goto(step.clone()),
            Op::Handoff(to) if self.restore_kept() => return Ok(self.pass_handoff(to)),
            Op::Handoff(to) => {
                self.scope.visit.is_leaving |= self.is_in_way_out();
                Move::Handoff { transfer: authored_handoff(&mut self.scope, to), is_scripted: true }
            }
            Op::Escalate { .. } if self.restore_kept() => return Ok(self.pass_review()),
            Op::Escalate { reason, priority } => self.escalate_from_code(reason.as_ref(), *priority),
            Op::Complete | Op::EndOfFlow => Box::pin(self.end_flow(matches!(op, Op::Complete))).await?,
            // What `COLLECT` has just asked for is not asked for again.
            Op::RetryStep if step.is_none() || self.follows_collect() => {
                self.scope.thread.run.leave_handlers();
                Move::Resume
            }
            Op::RetryStep => Move::Goto(step.unwrap_or_default()),
            Op::Backtrack => match self.scope.thread.run.previous_step.clone().or(step) {
                Some(step) => Move::Goto(step),
                None => return Ok(Next::On),
            },
            Op::Halt(check) => self.halt(*check),
        }))
    }

    /// Goes on, unless a value could not be worked out or stored. That is an error, since later steps would use a wrong
    /// one.
    async fn continue_unless_failed(&mut self) -> Result<Next> {
        let Some(detail) = self.scope.touched.fault.take() else { return Ok(Next::On) };
        Ok(Box::pin(self.fail_step("evaluation", &detail)).await?.map_or(Next::On, Next::Leave))
    }

    /// The instructions that only change values or the trace.
    fn act(&mut self, op: &Op) {
        let scope = &mut self.scope;
        match op {
            Op::Set(assignment) => scope.assign(assignment),
            Op::Clear(paths) => paths.iter().for_each(|path| scope.clear(path)),
            Op::Log { message, level } => {
                let message = scope.render_or_empty(message);
                scope.note("dsl_log", json!({"level": level, "message": message}));
                scope.begin_instruction();
            }
            Op::SetLanguage(language) => {
                let tag =
                    language.as_ref().map(|language| to_text(&scope.compute_or_null(language).value).into_owned());
                scope.shared.session.chosen_language =
                    tag.filter(|tag| (2..=35).contains(&tag.len()) && tag.is_ascii());
            }
            Op::Transform(transform) => scope.transform(transform),
            _ => {}
        }
    }

    fn follows_collect(&self) -> bool {
        let index = self.scope.here().and_then(|at| self.scope.index_of(at)?.checked_sub(1));
        !self.scope.thread.run.is_in_step()
            && index.is_some_and(|at| matches!(self.scope.agent().code[at].op, Op::Gather(_)))
    }

    /// Whether the running block is a digression, an `ON_FAIL`, an error's handler or an outcome such as
    /// `ON_EXHAUSTED`.
    pub(super) fn is_in_way_out(&self) -> bool {
        use FrameKind::*;
        self.scope.thread.run.is_inside(|kind| matches!(kind, Digression | Remedy(_) | Failure { .. } | Outcome))
    }

    /// After a rewind, restores the values saved for this instruction, so that it need not run again. False if there
    /// are none.
    pub(super) fn restore_kept(&mut self) -> bool {
        let Some(at) = self.scope.here().cloned() else { return false };
        let Some(values) = self.scope.thread.run.trail.take_kept(&at) else { return false };
        values.into_iter().for_each(|(name, slot)| _ = self.scope.write(&name, slot));
        true
    }

    async fn listen(&mut self) -> Result<Next> {
        let has_begun = self.scope.begin_waiting();
        let has_input = has_begun && self.scope.heard.as_ref().is_some_and(|heard| !heard.consumed);
        self.scope.consume_message();
        if has_input {
            self.scope.thread.run.exemptions.remove(Check::Review);
            return Ok(Next::On);
        }
        if has_begun && !self.scope.hops.path.is_empty() && self.scope.heard.is_none() {
            // The user has come back from another request.
            self.repeat_question().await?;
        } else if !has_begun {
            self.scope.note_question();
        }
        // The user may choose another way this time, so later forms ask again.
        self.scope.thread.run.trail.drop_kept();
        Ok(Next::Leave(Move::Wait(Wait::Input)))
    }

    /// A `CHECK` has failed, and the next message tries it again.
    fn halt(&mut self, check: Block) -> Move {
        if !self.scope.has_spoken() {
            self.scope.say_stock(Stock::Blocked);
        }
        self.keep_count_of_tries(check);
        self.scope.jump(check);
        self.scope.shared.ledger.note_setback();
        match &self.scope.agent().code[check].op {
            Op::JumpUnless(condition, _) => self.hold(&condition.expr.paths()),
            _ => self.hold(&[]),
        }
    }

    /// A counter that the failed check's `ON_FAIL` tests is a count of tries, which a correction must not reset.
    fn keep_count_of_tries(&mut self, check: Block) {
        let (agent, end) = (self.scope.agent(), self.scope.here().and_then(|at| self.scope.index_of(at)));
        let on_fail = agent.code.get(check + 1..end.unwrap_or(check)).unwrap_or_default();
        let tested = HashSet::<&str>::from_iter(on_fail.iter().flat_map(|instruction| match &instruction.op {
            Op::JumpUnless(condition, _) => condition.expr.paths(),
            _ => Vec::new(),
        }));
        for count in agent.counters().filter(|name| tested.contains(name)) {
            self.scope.thread.run.trail.never_undo(root(count));
        }
    }

    fn escalate_from_code(&mut self, reason: Option<&Template>, priority: Option<Priority>) -> Move {
        let escalation = match reason {
            Some(reason) => self.scope.escalation_for(reason),
            None => Escalation::because(Default::default()),
        };
        let (run, agent) = (&self.scope.thread.run, self.scope.agent());
        let is_remedy = run.is_in_remedy() || run.step().is_some_and(|step| agent.is_remedy(step));
        let broken = run.exemptions.iter().rfind(|exemption| is_remedy && exemption.is_for_remedy());
        let cause = match broken {
            Some(broken) => Some(Cause { check: broken.check, values: broken.values.clone() }),
            None if self.is_in_way_out() || run.step().is_none() => None,
            None => Some(Cause { check: Check::Review, values: None }),
        };
        Move::Escalate(Escalation { priority: priority.unwrap_or_default(), cause, ..escalation }.into())
    }

    /// A failing hook is recorded and the turn goes on, unless the hook is critical.
    pub(super) async fn hook(&mut self, point: HookPoint) -> Result<Option<Move>> {
        let Some(hook) = self.scope.agent().hooks.get(&point).filter(|_| !self.scope.thread.run.is_in_hook()) else {
            return Ok(None);
        };
        let (depth, failed_before) =
            (self.scope.thread.run.frames.len(), std::mem::take(&mut self.scope.out.has_failed));
        // A hook can neither wait nor move the conversation, so whatever would do that only ends it.
        self.run_block(FrameKind::Hook, hook.body).await?;
        self.scope.thread.run.frames.truncate(depth);
        if !std::mem::replace(&mut self.scope.out.has_failed, failed_before) {
            return Ok(None);
        }
        self.scope.note("hook_failed", json!({"critical": hook.critical}));
        if !hook.critical {
            return Ok(None);
        }
        self.scope.say_failure(Stock::Error);
        Ok(Some(self.same_wait()))
    }
}

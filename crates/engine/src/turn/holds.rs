//! What happens when the gate objects or something fails: the agent stops, and waits at the same instruction.

use baton_abl::program::{Field, FieldKind, Op};
use baton_privacy::Text;

use super::{Move, Turn};
use crate::gate::{Breach, Objection, Reason};
use crate::guardrails::report;
use crate::scope::{Escalation, Result, Stock, is_guessable};
use crate::thread::{Check, Exemption, FrameKind, Grant, Proposal, Wait, count_up};

/// How often rules may send the flow to one step before a person is called.
const MOST_RETURNS: u32 = 3;

impl<'a> Turn<'a> {
    /// The input changes nothing about what the thread waits for.
    pub(super) fn same_wait(&self) -> Move {
        Move::Wait(self.scope.thread.run.wait.clone())
    }

    /// Ends a turn that could not go on. The question that was open stays open.
    pub(super) fn keep_waiting(&self) -> Move {
        Move::Wait(self.standing_wait())
    }

    pub(super) fn standing_wait(&self) -> Wait {
        let run = &self.scope.thread.run;
        match (run.frames.last(), &run.wait) {
            (Some(frame), _) if !frame.has_begun => Wait::held(),
            (_, wait @ (Wait::Fields(_) | Wait::Held { .. } | Wait::Remote { .. })) => wait.clone(),
            _ if matches!(self.scope.current_op(), Some(Op::Listen)) => Wait::Input,
            _ => Wait::Request,
        }
    }

    /// What the agent does about the gate's objection.
    pub(super) async fn object(&mut self, objection: Objection) -> Result<Move> {
        match objection {
            Objection::Ask(_) if self.scope.out.defers_questions => return Ok(Move::Wait(Wait::Request)),
            Objection::Ask(proposal) => return Ok(self.propose(vec![*proposal])),
            Objection::Broke(breach) => return Box::pin(self.remedy(breach)).await,
            Objection::Escalate(escalation) => return Ok(Move::Escalate(escalation)),
            Objection::Refuse(Reason::SkippedInHook) => return Ok(self.same_wait()),
            Objection::Refuse(Reason::NotApproved) if self.scope.thread.run.is_in_hook() => return Ok(self.same_wait()),
            Objection::Refuse(Reason::NotApproved) => {
                self.scope.say_stock(Stock::NotApproved);
                return Ok(Move::Drop);
            }
            Objection::Refuse(Reason::Guardrail(guarded)) => report(&mut self.scope, guarded),
            Objection::Refuse(Reason::Requirement(message)) => self.scope.say_text(message),
            Objection::Refuse(Reason::CannotAsk | Reason::Invalid(_)) if self.scope.thread.run.is_in_hook() => {}
            Objection::Refuse(Reason::CannotAsk | Reason::Invalid(_)) => self.scope.say_failure(Stock::Error),
        }
        self.scope.out.has_failed = true;
        self.scope.shared.ledger.note_setback();
        Ok(self.hold(&self.scope.current_inputs()))
    }

    /// Runs a broken rule's `ON_FAIL`.
    async fn remedy(&mut self, Breach { rule: index, values }: Breach) -> Result<Move> {
        let (scope, check) = (&mut self.scope, Check::Rule(index));
        let rule = &scope.agent().constraints[index];
        let count = count_up(&mut scope.thread.counts.breaches, index);
        let exhausted = rule.max_repeats.filter(|(most, _)| count > *most);
        scope.shared.ledger.note_setback();
        scope.visit.answered = None;
        // The rule decides where the flow goes, so a change to what it tested rewinds to here.
        if scope.thread.run.is_in_step() {
            scope.thread.run.trail.interrupt_form(scope.thread.run.frames.clone());
        }
        scope.begin_instruction();
        rule.holds.expr.paths().into_iter().chain(scope.current_inputs()).for_each(|path| scope.note_read(path));
        scope.end_instruction(None);
        scope.thread.run.exemptions.add(Exemption { check, grant: Grant::Remedy, values: Some(values) });
        let (said_before, inputs) = (scope.out.events.len(), scope.current_inputs());
        let next = match exhausted.map_or(rule.on_fail, |(_, then)| then) {
            Some(block) => self.run_block(FrameKind::Remedy(index), block).await?,
            None => None,
        };
        let returns = &mut self.scope.thread.counts.returns;
        let gives_up = match &next {
            Some(Move::Goto(step)) => count_up(returns, step.clone()) > MOST_RETURNS,
            Some(_) => false,
            None => exhausted.is_some_and(|(_, then)| then.is_none()),
        };
        if let Some(next) = next.filter(|_| !gives_up) {
            return Ok(next);
        }
        self.scope.thread.run.exemptions.remove(check);
        if gives_up {
            return Ok(Move::Escalate(
                Escalation::because(Text::literal("A business rule could not be satisfied")).into(),
            ));
        }
        if self.scope.out.events.len() == said_before {
            self.scope.say_stock(Stock::Blocked);
        }
        self.scope.out.has_failed = true;
        let paths = rule.holds.expr.paths().into_iter().map(|path| path.strip_prefix("tool_args.").unwrap_or(path));
        let paths = Vec::from_iter(paths);
        // If the rule names only an argument, the answers that went into the call are reopened.
        Ok(self.hold(if self.scope.answers_behind(&paths).is_empty() { &inputs } else { &paths }))
    }

    /// Stops at a check that `paths` have failed. The answers behind them stay open, so the user can put them right.
    pub(super) fn hold(&mut self, paths: &[&str]) -> Move {
        let fields = self.scope.answers_to_reopen(paths);
        for secret in fields.iter().filter(|field| is_guessable(field)) {
            self.scope.thread.run.trail.keep_counts_since(&secret.name);
        }
        self.hold_open(fields, None)
    }

    /// Stops at a call that failed or was declined. A free-text field is not reopened, or "try again" would become its
    /// value. The user can still correct one by naming it.
    pub(super) fn hold_for_retry(&mut self, retry: Option<Proposal>) -> Move {
        let scope = &self.scope;
        let takes_words = |field: &Field| {
            let is_code = || scope.held_text(&field.name).is_some_and(|held| held.contains(char::is_numeric));
            scope.takes_free_text(field)
                || matches!(field.kind, FieldKind::Password | FieldKind::Boolean)
                || (field.secrecy.is_some() && !is_code())
        };
        let mut fields = scope.answers_to_reopen(&scope.current_inputs());
        fields.retain(|field| !takes_words(field));
        self.hold_open(fields, retry)
    }

    fn hold_open(&mut self, mut fields: Vec<&'a Field>, mut retry: Option<Proposal>) -> Move {
        if self.scope.thread.run.is_in_hook() {
            return self.same_wait();
        }
        // Only the flow's own steps can wait here. A handler or a digression is abandoned, and what it interrupted goes
        // on.
        let frames = &mut self.scope.thread.run.frames;
        let in_flow = frames.first().is_some_and(|frame| frame.kind == FrameKind::Step);
        let given_up =
            frames.drain(frames.iter().take_while(|frame| in_flow && frame.kind.is_part_of_flow()).count()..).next();
        match given_up {
            Some(frame) if frame.kind.is_aside() => return self.after_frame(frame).unwrap_or(Move::Resume),
            Some(frame) => {
                self.after_frame(frame);
                retry = None;
            }
            None => {}
        }
        let scope = &self.scope;
        fields.retain(|field| in_flow || scope.current_fields().iter().any(|own| own.name == field.name));
        let fields = match fields.is_empty() && scope.current_op().is_none_or(|_| scope.current_form().is_some()) {
            true => scope.thread.asked().to_vec(),
            false => self.announce(&fields),
        };
        Move::Wait(Wait::Held { fields, retry: retry.filter(|_| in_flow).map(Box::new) })
    }
}

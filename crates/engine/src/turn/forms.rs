//! The instructions that ask the user for values: a form, and a reasoning step.

use baton_abl::program::{Activation, Field, Form, Reasoning};

use serde_json::{Map, json};

use super::converse::ModelOutcome;
use super::interpreter::Next;
use super::{Move, Turn};
use crate::prompt::Task;
use crate::scope::{Result, Stock, is_guessable};
use crate::thread::{Check, Wait};
use crate::{Message, gate, read};

impl<'a> Turn<'a> {
    pub(super) async fn gather(&mut self, form: &'a Form) -> Result<Next> {
        if !self.scope.begin_waiting() {
            self.enter_form(form);
        }
        let is_in_step = self.scope.thread.run.is_in_step();
        if is_in_step && let Some(objection) = gate::rules_at_step(&mut self.scope) {
            return Ok(Next::Leave(self.object(objection).await?));
        }
        if self.is_filled(form) {
            self.pass_form(form);
            self.follow(Next::On);
            return Ok(gate::escalation_due(&mut self.scope)
                .await?
                .map_or(Next::Stay, |due| Next::Leave(Move::Escalate(due))));
        }
        let missing = self.scope.missing(&form.fields);
        let early = missing.iter().filter_map(|field| self.scope.thread.run.early.remove_entry(&field.name));
        let early = Map::from_iter(early.map(|(name, early)| (name, early.value)));
        if !early.is_empty() {
            return Ok(Next::Leave(self.confirm_values(early)));
        }
        if self.scope.may_ask_model() && missing.iter().any(|field| !field.local_only) {
            match Box::pin(self.converse(Task::Extract)).await? {
                ModelOutcome::Moves(next) => return Ok(Next::Leave(next)),
                ModelOutcome::Recorded => return Ok(Next::Stay),
                // "Did you mean…?" is about to follow, and needs no preface.
                ModelOutcome::Replied(_) if self.scope.heard.as_ref().is_some_and(|heard| heard.guess.is_some()) => {}
                ModelOutcome::Replied(text) => self.scope.say_text(text),
                ModelOutcome::Failed(_) => self.scope.say_failure(Stock::ModelFailed),
            }
        }
        if self.count_unanswered() {
            self.count_attempt();
        }
        let step = self.scope.thread.run.step().unwrap_or_default().to_owned();
        if is_in_step && let Some(next) = self.exhausted(&step).await? {
            return Ok(Next::Leave(next));
        }
        let prompt = form.prompt.as_ref().filter(|prompt| self.scope.has_text_for(prompt));
        self.ask(&missing, prompt).await.map(Next::Leave)
    }

    fn enter_form(&mut self, form: &Form) {
        let scope = &mut self.scope;
        let Some(at) = scope.here().cloned() else { return };
        let is_in_step = scope.thread.run.is_in_step();
        let kept = scope.thread.run.trail.take_kept(&at);
        let is_again = !is_in_step || scope.thread.run.trail.enter_form(&at);
        // Coming back to a filled form asks it afresh. An author who has cleared part of it wants only that part.
        if is_again && scope.missing(&form.fields).is_empty() {
            let is_replaced = |field: &Field| kept.iter().flatten().any(|(name, _)| *name == field.name);
            let asked_again = form.fields.iter().filter(|field| kept.is_none() || is_replaced(field));
            asked_again
                .filter(|field| is_in_step || field.needs_answer())
                .for_each(|field| scope.withdraw(&field.name));
            scope.settle_message();
        } else if is_in_step {
            // If a broken rule sent the flow back to a half-filled form, the answers that broke it are asked for again.
            let exemptions = scope.thread.run.exemptions.clone();
            let broke_a_rule =
                |field: &&Field| exemptions.iter().any(|own| own.is_for_remedy() && own.reads(&field.name));
            form.fields.iter().filter(broke_a_rule).for_each(|field| scope.withdraw(&field.name));
        }
        let asks_for_secret = || form.fields.iter().any(|field| is_guessable(field) && !scope.has_value(field));
        // If the flow counts tries itself, earlier answers stay fixed: a rewind would reset that count.
        if is_in_step && is_again && asks_for_secret() && !scope.is_counting() {
            scope.thread.run.trail.retry_guess(&at);
        }
        if is_in_step {
            let asks =
                form.fields.iter().filter(|field| !scope.has_value(field)).map(|field| field.name.clone()).collect();
            scope.thread.run.trail.open_form(at, asks);
        }
        kept.into_iter().flatten().for_each(|(name, slot)| _ = scope.write(&name, slot));
        scope.withdraw_unlisted(&form.fields);
        // The message that brought the flow here may already hold some answers.
        if !is_again && !scope.heard.as_ref().is_some_and(|heard| heard.consumed || heard.gave_values) {
            read::read_forwarded(scope);
        }
        if !is_again {
            scope.take_early_answers(&form.fields);
        } else if is_in_step && !scope.thread.run.acted.is_empty() {
            // After a side effect, early answers from the last round do not carry over to the next.
            scope.thread.run.early.clear();
        }
        if !scope.missing(&form.fields).is_empty() {
            scope.thread.run.exemptions.note_question();
        }
        if let Some(heard) = &mut scope.heard {
            heard.settled = true;
            heard.counted = true;
        }
    }

    fn is_filled(&mut self, form: &Form) -> bool {
        self.scope.missing(&form.fields).is_empty()
            || form.complete_when.as_ref().is_some_and(|condition| self.scope.holds(&condition.expr))
    }

    fn pass_form(&mut self, form: &Form) {
        let scope = &mut self.scope;
        // A changed answer may have switched off a field that was answered before.
        for field in &form.fields {
            if scope.thread.run.trail.is_asking_for(&field.name) && scope.has_value(field) && !scope.is_active(field) {
                scope.withdraw(&field.name);
            }
        }
        scope.store_defaults(&form.fields);
        scope.thread.run.wait = Wait::Request;
        if scope.heard.as_ref().is_some_and(|heard| heard.gave_values && !heard.consumed) {
            scope.thread.run.exemptions.remove(Check::Review);
        }
        scope.consume_message();
        scope.begin_instruction();
        if !scope.thread.run.is_in_step() {
            return;
        }
        scope.thread.run.trail.pass_form(scope.thread.run.frames.clone());
        // These decide which fields the form asks for, so a change to one of them rewinds to here.
        for field in &form.fields {
            field.depends_on.iter().for_each(|on| scope.note_read(&on.name));
            field.listed.iter().for_each(|listed| scope.note_read(&listed.from.name));
            if let Activation::When(condition) = &field.activation {
                condition.expr.paths().into_iter().for_each(|path| scope.note_read(path));
            }
        }
        form.complete_when.iter().flat_map(|condition| condition.expr.paths()).for_each(|path| scope.note_read(path));
    }

    /// Passes the form if the flow has its answers. Otherwise the form is left ready to ask.
    pub(super) fn pass_form_unasked(&mut self, form: &Form) -> bool {
        if !self.scope.begin_waiting() {
            self.enter_form(form);
        }
        let is_filled = self.is_filled(form);
        if is_filled {
            self.pass_form(form);
        }
        is_filled
    }

    pub(super) async fn reason(&mut self, reasoning: &'a Reasoning) -> Result<Next> {
        if !self.scope.begin_waiting() {
            self.begin_reasoning(reasoning);
        }
        if let Some(objection) = gate::rules_at_step(&mut self.scope) {
            return Ok(Next::Leave(self.object(objection).await?));
        }
        if self.has_reached_exit(reasoning) {
            return Ok(self.end_reasoning());
        }
        let is_secret = |heard: &crate::scope::Heard| heard.sensitive && heard.settled && !heard.plain_answer;
        let may_call = self.scope.visit.model_rounds == 0 && !self.scope.heard.as_ref().is_some_and(is_secret);
        if may_call && !self.scope.has_model() && self.scope.missing(&reasoning.form.fields).is_empty() {
            self.needs_model();
            return Ok(Next::Leave(self.keep_waiting()));
        }
        let mut has_asked = false;
        if may_call && self.scope.has_model() {
            match Box::pin(self.converse(Task::Step(reasoning))).await? {
                ModelOutcome::Moves(next) => return Ok(Next::Leave(next)),
                ModelOutcome::Failed(failure) => return self.model_failed(failure).await.map(Next::Leave),
                ModelOutcome::Recorded => {}
                ModelOutcome::Replied(text) => {
                    if let Some(objection) = gate::rules_at_reply(&mut self.scope) {
                        return Ok(Next::Leave(self.object(objection).await?));
                    }
                    has_asked = text.as_stored().contains(['?', '？', '؟']);
                    let for_models = reasoning.model_context.as_ref().map(|own| self.scope.render_or_empty(own));
                    self.scope.say_message(Message { text, for_models, ..Message::default() });
                }
            }
        }
        self.scope.consume_message();
        self.scope.thread.counts.reasoning_turns += 1;
        let is_spent = self.scope.thread.counts.reasoning_turns >= reasoning.max_turns;
        let is_owed = self.scope.thread.counts.is_effect_owed;
        Ok(match self.scope.missing(&reasoning.form.fields).first() {
            _ if self.has_reached_exit(reasoning) => self.end_reasoning(),
            None if reasoning.exit_when.is_none() && !is_owed && (is_spent || !has_asked) => self.end_reasoning(),
            _ if is_spent => Next::Leave(Box::pin(self.run_out_of_turns(reasoning)).await?),
            Some(field) => Next::Leave(self.ask(&[field], None).await?),
            None => Next::Leave(Move::Wait(Wait::Request)),
        })
    }

    /// The step has not reached its exit, got its fields or made its side effect. The next steps would assume that it
    /// had, so its `ON_EXHAUSTED` runs, or else the request ends.
    async fn run_out_of_turns(&mut self, reasoning: &Reasoning) -> Result<Move> {
        if let Some((step, (_, then))) = self.scope.current_step().and_then(|step| Some((step, step.attempts?))) {
            return self.give_up_step(&step.name, reasoning.max_turns, then).await;
        }
        self.scope.note("step_exhausted", json!({"step": self.scope.thread.run.step(), "limit": reasoning.max_turns}));
        self.scope.say_stock(Stock::Blocked);
        Ok(Move::Drop)
    }

    fn begin_reasoning(&mut self, reasoning: &Reasoning) {
        let scope = &mut self.scope;
        scope.out.stood_at = None;
        scope.thread.counts.reasoning_turns = 0;
        scope.thread.counts.is_effect_owed = false;
        scope.visit.model_rounds = 0;
        scope.thread.run.exemptions.note_question();
        // The model sees every answer so far, so a change to any of them runs the step again.
        scope.read_every_answer();
        scope.end_instruction(None);
        let fields = reasoning.form.fields.iter().chain(&scope.agent().gather);
        let asks = fields.filter(|field| !scope.has_value(field)).map(|field| field.name.clone()).collect();
        if let Some(at) = scope.here().cloned() {
            scope.thread.run.trail.open_form(at, asks);
        }
    }

    fn has_reached_exit(&mut self, reasoning: &Reasoning) -> bool {
        let exit =
            reasoning.exit_when.as_ref().filter(|when| when.phrase.is_none()).and_then(|when| when.expr.as_ref());
        exit.is_some_and(|expr| self.scope.holds(expr))
    }

    pub(super) fn end_reasoning(&mut self) -> Next {
        self.scope.thread.run.trail.leave_form();
        self.scope.thread.run.wait = Wait::Request;
        self.scope.begin_instruction();
        Next::On
    }
}

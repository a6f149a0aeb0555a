//! Entering steps, waiting in them, and what may interrupt them.

use baton_abl::program::{self, Block, Checkpoint, Field, Form, Op, Reasoning, Reset};
use serde_json::json;

use super::Raised;
use crate::handoff::Choice;
use crate::model::{Task, Thought};
use crate::reply::Stock;
use crate::state::{Pending, Source};
use crate::turn::{Move, Step, Turn};

impl<'a> Turn<'a> {
    pub fn current_step(&self) -> Option<&'a program::Step> {
        self.agent().flow.as_ref()?.steps.get(self.state.thread.step.as_ref()?)
    }

    /// Entries and failed answers both count, so that guessing a code is bounded too.
    pub fn count_attempt(&mut self) {
        if let Some(step) = self.current_step() {
            self.state.thread.count_up("attempts", &step.name);
        }
    }

    async fn exhausted(&mut self) -> Step<Option<Move>> {
        let Some((step, (most, then))) = self.current_step().and_then(|step| Some((step, step.attempts?))) else {
            return Ok(None);
        };
        if self.state.thread.count("attempts", &step.name) <= most {
            return Ok(None);
        }
        self.note("step_exhausted", json!({"step": step.name, "limit": most}));
        Ok(Some(self.run(then).await?.unwrap_or(Move::Wait)))
    }

    pub async fn enter_step(&mut self, name: &str) -> Step {
        self.steps += 1;
        if self.steps > self.agent().execution.max_flow_iterations {
            let thread = &mut self.state.thread;
            (self.steps, thread.at, self.last_call_failed) = (0, thread.last_effect.and(thread.at), true);
            let may_handle = self.state.thread.count_up("limit", &self.first_message.to_string()) == 1;
            let raised = if may_handle {
                self.raise("unknown_error", "iteration_limit", json!({})).await?
            } else {
                Raised::Unhandled
            };
            if let Raised::Moves(next) = raised {
                return Ok(next);
            }
            self.state.thread.counts.retain(|key, _| !key.starts_with("limit:"));
            if matches!(raised, Raised::Unhandled) {
                self.say_stock(Stock::Error);
            }
            return Ok(Move::Wait);
        }
        self.retire_offers();
        let thread = &mut self.state.thread;
        let left = thread.step.replace(name.into());
        (thread.at, thread.pending, thread.last_effect) = (None, None, None);
        thread.asked.clear();
        if let Some(left) = left.filter(|left| left != name) {
            self.recall_on(&format!("step:exit:{left}"));
            self.state.thread.previous_step = Some(left);
        }
        let Some(step) = self.current_step() else { return Ok(Move::Wait) };
        self.note("flow_step_enter", json!({"step": name}));
        self.reset_variables(Reset::PerStep);
        self.recall_on(&format!("step:enter:{name}"));
        self.count_attempt();
        if let Some(next) = self.exhausted().await? {
            return Ok(next);
        }
        // A step with a form checks the rules there, once the answers that broke one can be given again.
        let has_form = || self.agent().ops_of(step.start).any(|op| matches!(op, Op::Gather(_)));
        if self.are_rules_due && !self.agent().constraints.is_empty() && !has_form() {
            self.state.thread.at = Some(step.start);
            if let Some(next) = self.enforce_at_step().await? {
                return Ok(next);
            }
            self.state.thread.at = None;
        }
        Ok(Move::Run(step.start))
    }

    pub(super) fn wait_at(&mut self, at: Block) -> Move {
        self.state.thread.at = Some(at);
        self.heard.iter_mut().for_each(|heard| heard.consumed = true);
        Move::Wait
    }

    pub fn is_in_main_line(&self, at: Block) -> bool {
        self.current_step().is_some_and(|step| {
            at >= step.start
                && !self.agent().code[step.start..at].iter().any(|instruction| matches!(instruction.op, Op::End))
        })
    }

    pub(super) async fn begin_form(&mut self, form: &Form, at: Block) -> Step {
        let in_main_line = self.is_in_main_line(at);
        // Coming back to a form that is already filled means that its answers were no good.
        let thread = &mut self.state.thread;
        let is_kept = thread.keeping_answers.extract_if(.., |form| *form == at).count() > 0;
        let is_return = (!is_kept && thread.count_up("form", &at.to_string()) > 1) || !in_main_line;
        let follows_effect = in_main_line && !thread.forms.contains(&at);
        let was_given = |field: &Field| thread.values.get(&field.name).is_some_and(|slot| slot.source == Source::User);
        // Straight after a side effect, this may be another try at the same request, so optional answers stay.
        let keeps_optional = follows_effect && self.has_acted;
        thread.is_unsure |=
            is_return && keeps_optional && form.fields.iter().any(|field| !field.needs_answer() && was_given(field));
        if is_return && self.missing(&form.fields).is_empty() {
            form.fields
                .iter()
                .filter(|field| field.needs_answer() || (follows_effect && !keeps_optional))
                .for_each(|field| self.clear(&field.name));
            self.settle_message();
        }
        for field in form.fields.iter().filter(|_| is_return && in_main_line) {
            (!self.has_value(field)).then(|| self.withdraw_answer(&field.name));
        }
        if in_main_line {
            // What the flow asks for afresh makes a new call, and not a repeat.
            let thread = &mut self.state.thread;
            (thread.at, thread.in_doubt, thread.first_changed) = (Some(at), None, None);
            thread.forms.retain(|form| *form != at);
            thread.forms.push(at);
            thread.totals_before.retain(|(form, ..)| *form != at);
        }
        // The message that brought the flow here may already hold some answers.
        if !is_return && !self.heard.as_ref().is_some_and(|heard| heard.consumed || heard.gave_values) {
            self.read_forwarded();
        }
        self.heard.iter_mut().for_each(|heard| (heard.settled, heard.counted) = (true, true));
        self.continue_form(at).await
    }

    pub async fn continue_form(&mut self, at: Block) -> Step {
        let Some(form) = self.form_at(at) else { return Ok(Move::Resume) };
        let in_main_line = self.is_in_main_line(at);
        if in_main_line && let Some(next) = self.enforce(&Checkpoint::Always).await? {
            return Ok(next);
        }
        let missing = self.missing(&form.fields);
        if missing.is_empty() || form.complete_when.as_ref().is_some_and(|condition| self.holds(&condition.expr)) {
            self.store_defaults(&form.fields);
            self.state.thread.asked.clear();
            self.heard.iter_mut().for_each(|heard| heard.consumed = true);
            return Ok(self.escalation_due().await?.unwrap_or(Move::Run(at + 1)));
        }
        if self.may_ask_model() && missing.iter().any(|field| !field.local_only) {
            self.state.thread.pending = (!in_main_line).then_some(Pending::Form { at });
            match Box::pin(self.converse(Task::Extract)).await? {
                Thought::Moves(next) => return Ok(next),
                Thought::Recorded => return Box::pin(self.continue_form(at)).await,
                Thought::Replied(text) if self.is_question() => self.say_text(text),
                Thought::Failed(_) => self.say_stock(Stock::ModelFailed),
                Thought::Replied(_) => {}
            }
        }
        if self.heard.as_ref().is_some_and(|heard| heard.number.is_some() && !heard.counted && !heard.gave_values) {
            self.count_attempt();
            self.count_unanswered().await?;
        }
        if let Some(next) = self.exhausted().await? {
            return Ok(next);
        }
        self.state.thread.pending = (!in_main_line).then_some(Pending::Form { at });
        self.ask(&missing, form.prompt.as_ref()).await
    }

    /// Goes on from the instruction at which the flow waits.
    pub async fn resume_flow(&mut self, at: Block) -> Step {
        match self.op_at(Some(at)) {
            Some(Op::Gather(_)) => self.continue_form(at).await,
            Some(Op::Listen) => match &mut self.heard {
                Some(heard) if !heard.consumed => {
                    heard.consumed = true;
                    Ok(Move::Run(at + 1))
                }
                _ => Ok(Move::Wait),
            },
            Some(Op::Reason(reasoning)) => self.reason(reasoning, at).await,
            _ => self.go_on_from(at).await,
        }
    }

    async fn reason(&mut self, reasoning: &'a Reasoning, at: Block) -> Step {
        self.state.thread.stale.clear();
        if let Some(next) = self.enforce(&Checkpoint::Always).await? {
            return Ok(next);
        }
        let has_ended = |turn: &mut Self| {
            let exit =
                reasoning.exit_when.as_ref().filter(|when| when.phrase.is_none()).and_then(|when| when.expr.as_ref());
            exit.is_some_and(|expr| turn.holds(expr))
        };
        if has_ended(self) {
            return Ok(Move::Run(at + 1));
        }
        let may_call = self.state.thread.count("model", "") == 0
            && !self.heard.as_ref().is_some_and(|heard| heard.sensitive && heard.settled && !heard.plain_answer);
        let next_field = |turn: &mut Self| turn.missing(&reasoning.form.fields).into_iter().next();
        if may_call && !self.has_model() && next_field(self).is_none() {
            self.needs_model();
            return Ok(Move::Wait);
        }
        if may_call && self.has_model() {
            match Box::pin(self.converse(Task::Step(reasoning))).await? {
                Thought::Moves(next) => return Ok(next),
                Thought::Failed(failure) => return self.model_failed(failure).await,
                Thought::Recorded => {}
                Thought::Replied(text) => {
                    if let Some(next) = self.enforce(&Checkpoint::BeforeReply).await? {
                        return Ok(next);
                    }
                    self.say_text(text);
                }
            }
        }
        self.heard.iter_mut().for_each(|heard| heard.consumed = true);
        let step = self.state.thread.step.clone().unwrap_or_default();
        let is_spent = self.state.thread.count_up("turns", &step) >= reasoning.max_turns;
        match next_field(self) {
            _ if is_spent || has_ended(self) => Ok(Move::Run(at + 1)),
            Some(field) => self.ask(&[field], None).await,
            None if reasoning.exit_when.is_none() => Ok(Move::Run(at + 1)),
            None => Ok(Move::Wait),
        }
    }

    /// At the end of a flow a matching route wins over completion, except in a child that must return.
    pub(super) async fn end_flow(&mut self, explicit: bool, at: Block) -> Step {
        let (agent, is_flow) = (self.agent(), self.agent().flow.is_some());
        if is_flow
            && !self.in_error_handler
            && !self.last_call_failed
            && let Some(next) = self.enforce_all(None).await?
        {
            return Ok(next);
        }
        if is_flow && !self.state.thread.returns && !self.is_delegate() && !std::mem::take(&mut self.just_returned) {
            for (index, route) in self.open_routes() {
                let Some(when) = route.when.as_ref().filter(|when| when.phrase.is_none()) else { continue };
                if when.tests_intent {
                    self.classify_without_model().await?;
                }
                if let (Some(true), Move::Handoff(mut transfer)) = (
                    when.expr.as_ref().map(|expr| self.holds(expr)),
                    self.take_route(index, crate::state::Decider::Condition),
                ) {
                    transfer.resume = Some(at);
                    return Ok(Move::Handoff(transfer));
                }
            }
        }
        match self.completion_due(if explicit { "flow_transition" } else { "terminal_step" }) {
            None if !explicit && !agent.completions.is_empty() => {
                self.wait_at(at);
                Ok(if let Choice::Go(next) = self.choose_route().await? { next } else { Move::Wait })
            }
            item => Ok(Move::Complete(item)),
        }
    }

    /// A scripted flow has no model to ask, so it takes a clear best match.
    async fn classify_without_model(&mut self) -> Step<()> {
        let was_plain = self.heard.as_mut().map(|heard| std::mem::replace(&mut heard.plain_answer, false));
        self.classify().await?;
        if let Some((heard, was_plain)) = self.heard.as_mut().zip(was_plain) {
            heard.plain_answer = was_plain;
            if let Some(verdict) = heard.verdict.filter(|verdict| verdict.clear) {
                let category = self
                    .project
                    .agent(&self.state.thread.agent)
                    .intents
                    .get_index(verdict.best)
                    .map(|(name, _)| name.clone());
                self.state.thread.intent = Some(crate::state::HeldIntent {
                    category,
                    confidence: verdict.confidence,
                    request: heard.text.clone(),
                    ..Default::default()
                });
            }
        }
        Ok(())
    }

    /// Triggers and digressions come before the message is taken as an answer.
    pub async fn interrupt_flow(&mut self, text: &str) -> Step<Option<Move>> {
        let (Some(flow), Some(heard)) = (&self.agent().flow, &mut self.heard) else { return Ok(None) };
        if heard.sensitive && heard.plain_answer && heard.answers.iter().all(|answer| answer.value.is_ok()) {
            return Ok(None);
        }
        // Free text is only an answer if it is nothing else, and a refused answer may be a request.
        let asked_free_text = self
            .state
            .thread
            .asked
            .iter()
            .any(|name| self.field_named(name).is_some_and(|field| self.takes_free_text(&field)));
        let was_plain = self.heard.as_ref().is_some_and(|heard| heard.plain_answer);
        let is_typed_answer = was_plain
            && !asked_free_text
            && self.heard.iter().flat_map(|heard| &heard.answers).all(|answer| answer.value.is_ok());
        self.heard.iter_mut().for_each(|heard| heard.plain_answer = is_typed_answer);
        let mut chosen = None;
        for digression in self.current_step().iter().flat_map(|step| &step.digressions).chain(&flow.digressions) {
            let has_words = !digression.keywords.is_empty();
            let by_name = !has_words
                && !is_typed_answer
                && text.split_whitespace().count() <= 4
                && baton_nlu::speech::asks_for(text, &digression.intent);
            let by_condition = !has_words
                && digression.condition.as_ref().is_some_and(|condition| condition.expr.paths().contains(&"input"));
            let by_keyword = by_name
                || by_condition
                || digression.keywords.iter().any(|keyword| baton_nlu::speech::asks_for(text, keyword));
            if (by_keyword || self.says(&digression.intent).await?) && self.allows(digression.condition.as_ref()) {
                chosen = Some(digression);
                break;
            }
        }
        let escalation = if chosen.is_none() { self.escalation_due().await? } else { None };
        let listens = matches!(self.op_at(self.state.thread.at), Some(Op::Listen));
        if listens && self.agent().reads.iter().any(|read| read.path.starts_with("intent.")) {
            self.classify_without_model().await?;
        }
        self.heard.iter_mut().for_each(|heard| heard.plain_answer = was_plain);
        let Some(digression) = chosen else { return Ok(escalation) };
        self.note("digression", json!({"intent": digression.intent}));
        self.run_aside(digression.body).await.map(Some)
    }

    /// Runs a block that the message was meant for, then goes back to where the agent was.
    async fn run_aside(&mut self, body: Block) -> Step {
        self.settle_message();
        self.heard.iter_mut().for_each(|heard| heard.consumed = true);
        let next = self.run(body).await?;
        // A broken rule must not keep the user from the step that they asked for, such as one that cancels.
        self.are_rules_due &= next.is_none();
        Ok(next.unwrap_or(if self.agent().flow.is_some() || !self.state.thread.asked.is_empty() {
            Move::Resume
        } else {
            Move::Wait
        }))
    }

    /// `None` when no handler takes the control, whose value is then read like typed text.
    pub async fn handle_action(&mut self, id: &str) -> Step<Option<Move>> {
        self.set_local("_action", json!({"id": id, "value": self.heard.as_ref().map(|heard| &heard.text)}));
        let handlers =
            self.current_step().into_iter().flat_map(|step| &step.action_handlers).chain(&self.agent().action_handlers);
        let Some(handler) =
            handlers.filter(|handler| handler.id == id).find(|handler| self.allows(handler.condition.as_ref()))
        else {
            return Ok(None);
        };
        self.note("action_handled", json!({"id": id}));
        let next = self.run_aside(handler.body).await?;
        // A step's own handler that names no next step leaves that to the step.
        let is_own =
            self.current_step().is_some_and(|step| step.action_handlers.iter().any(|own| own.body == handler.body));
        self.heard.iter_mut().for_each(|heard| heard.consumed = !(is_own && matches!(next, Move::Resume)));
        Ok(Some(next))
    }
}

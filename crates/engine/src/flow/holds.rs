//! Stopping in the middle of a step, and going on from there.

use baton_abl::program::{Block, Checkpoint, Field, FieldKind, Op, Tool};
use baton_nlu::speech;

use crate::gather::Answer;
use crate::reply::Stock;
use crate::turn::{Move, Step, Turn};

impl<'a> Turn<'a> {
    /// Stops at an instruction that was refused or failed. The next message may correct the fields behind `inputs`,
    /// and then tries it again, and nothing before it. After a mere failure, words must name the field that they correct.
    pub fn hold_at(&mut self, at: Block, inputs: &[&str], was_refused: bool) -> Move {
        if self.is_in_main_line(at) {
            self.state.thread.at = Some(at);
            self.state.thread.is_unsure |= self.waiting_tool().is_some_and(|tool| !tool.read_only);
        } else if self.state.thread.at.is_some() {
            // An aside has failed, and the step's own question still stands.
            return Move::Wait;
        }
        let takes_words = |field: &Field| {
            let is_code = || self.held_text(&field.name).is_some_and(|held| held.contains(char::is_numeric));
            self.takes_free_text(field) || field.kind == FieldKind::Password || (field.secrecy.is_some() && !is_code())
        };
        let mut fields = self.fields_behind(inputs);
        fields.retain(|field| self.can_change(&field.name) && (was_refused || !takes_words(field)));
        if fields.is_empty() { Move::Wait } else { self.await_answer(&fields) }
    }

    /// For a call that changes something, or another agent that may have.
    pub fn note_effect(&mut self, at: Block) {
        let thread = &mut self.state.thread;
        thread.forget_forms();
        (thread.newest_effect, self.has_acted) = (Some(at), true);
        if self.is_in_main_line(at) {
            self.state.thread.last_effect = Some(at);
        }
    }

    /// Whatever stops a step after a side effect, it goes on from there, and not from its start.
    pub(super) fn stay_past_effect(&mut self, at: Block) {
        let thread = &self.state.thread;
        let would_repeat =
            thread.last_effect.is_some_and(|effect| effect < at && thread.at.is_none_or(|from| from <= effect));
        if would_repeat && self.is_in_main_line(at) {
            self.state.thread.at = Some(at);
        }
    }

    pub fn op_at(&self, at: Option<Block>) -> Option<&'a Op> {
        Some(&self.agent().code.get(at?)?.op)
    }

    /// The tool whose call the flow is held at.
    pub fn waiting_tool(&self) -> Option<&'a Tool> {
        let Op::Call(call) = self.op_at(self.state.thread.at)? else { return None };
        self.agent().tools.get(&call.tool)
    }

    /// A side effect follows without a question only on the user's plain word: "500 is not enough" orders nothing.
    pub fn weigh_words(&mut self, text: &str) {
        let answers = self.heard.iter().flat_map(|heard| &heard.answers).filter(|answer| answer.value.is_ok());
        let fields = Vec::from_iter(answers.filter_map(|answer| self.field_named(&answer.field)));
        let is_short = text.split_whitespace().count() <= 3;
        let is_misleading = |field: &Field| {
            (field.kind.is_numeric() && !is_short && (speech::has_negation(text) || speech::only_asks(text)))
                || ((field.kind.is_numeric() || self.takes_free_text(field)) && speech::gives_up(text))
        };
        if fields.iter().any(|field| self.state.thread.asked.contains(&field.name) && is_misleading(field)) {
            self.state.thread.is_unsure = true;
        } else if self.waiting_tool().is_some() && !self.is_awaiting_argument() {
            let is_plain = (is_short && !fields.is_empty() && !speech::gives_up(text)) || speech::asks_to_retry(text);
            self.state.thread.is_unsure &= !is_plain;
        }
    }

    /// What stops a side effect, now that the values that it would act on are known.
    pub async fn stop_before_effect(&mut self, at: Block) -> Step<Option<Move>> {
        if self.in_rule || self.in_hook || self.in_error_handler || !self.is_in_main_line(at) {
            return Ok(None);
        }
        let waited_at = self.state.thread.at.replace(at);
        let stop = self.enforce_all(Some(at)).await?;
        self.state.thread.is_unsure |= matches!(stop, Some(Move::Wait));
        self.state.thread.at = if stop.is_some() { self.state.thread.at } else { waited_at };
        Ok(stop)
    }

    /// The unscoped rules, and then the triggers. `at` is the side effect that would follow.
    pub async fn enforce_all(&mut self, at: Option<Block>) -> Step<Option<Move>> {
        match self.enforce_before_acting(at).await? {
            None => self.escalation_due().await,
            stop => Ok(stop),
        }
    }

    /// The user may have changed a value meanwhile, so the rules are checked again first.
    pub async fn go_on_from(&mut self, at: Block) -> Step {
        let gave_values = self.heard.as_ref().is_some_and(|heard| heard.gave_values);
        let says_no = self.heard.as_ref().filter(|heard| !heard.consumed && !gave_values).is_some_and(|heard| {
            let words = heard.text.as_stored();
            heard.gives_up || speech::assent(words) == Some(false) || speech::gives_up(words)
        });
        if says_no && self.waiting_tool().is_some_and(|tool| !tool.read_only && !tool.confirm) {
            self.say_stock(Stock::Cancelled);
            return Ok(Move::Complete(None));
        }
        // A correction that could not be read must not let the old value through.
        let is_correction = |answer: &&Answer| self.state.thread.values.contains_key(&answer.field);
        let mut corrections = self.heard.iter().flat_map(|heard| &heard.answers).filter(is_correction);
        let refusal = corrections.find_map(|answer| answer.value.clone().err());
        let has_digits = self
            .heard
            .as_ref()
            .is_some_and(|heard| self.vault.open_text(heard.text.as_stored()).contains(char::is_numeric));
        if let Some(reason) = refusal.filter(|_| has_digits && !gave_values && self.waiting_tool().is_some()) {
            self.say_stock(reason);
            return Ok(Move::Wait);
        }
        self.heard.iter_mut().filter(|_| refusal.is_some()).for_each(|heard| heard.answers.clear());
        self.state.thread.asked.clear();
        if !matches!(self.op_at(Some(at)), Some(Op::Complete | Op::EndOfFlow)) {
            if let Some(next) = self.enforce(&Checkpoint::Always).await? {
                return Ok(next);
            }
            if gave_values && let Some(next) = self.escalation_due().await? {
                return Ok(next);
            }
        }
        Ok(Move::Run(at))
    }
}

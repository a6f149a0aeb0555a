//! Storing the values that a message gives, and counting those that it fails to give.

use baton_abl::program::Field;
use serde_json::{Map, Value, json};

use super::approval::Stance;
use super::errors::Raised;
use super::{Move, Turn};
use crate::scope::{Answer, Result, Stock, join};
use crate::thread::{Choice, Source, Wait, count_up};
use crate::{Message, read};

impl Turn<'_> {
    /// Stores what was read from the message. Gives a move when a handler takes over.
    pub(super) async fn apply_answers(&mut self) -> Result<Option<Move>> {
        let answers = self.scope.heard.as_mut().map(|heard| std::mem::take(&mut heard.answers)).unwrap_or_default();
        if let Some(name) = self.scope.heard.as_mut().and_then(|heard| heard.disowned.take()) {
            self.scope.ask_afresh(&name);
        }
        // Decided first, since one change can alter what the thread is waiting for.
        let is_frozen =
            |answer: &&Answer| answer.value.as_ref().is_ok_and(|value| !self.scope.may_change(&answer.field, value));
        let (frozen, open): (Vec<&Answer>, Vec<&Answer>) = answers.iter().partition(is_frozen);
        if !frozen.is_empty() {
            self.scope.refuse_change();
            self.scope.is_in_doubt = true;
        }
        let (mut filled, mut refused, mut changed) = (Vec::new(), Vec::new(), Map::new());
        let asked = if matches!(self.scope.thread.run.wait, Wait::Fields(_)) {
            self.scope.thread.asked().to_vec()
        } else {
            Vec::new()
        };
        for Answer { field: name, value } in open {
            let Some(field) = self.scope.field_named(name) else { continue };
            let value = match value {
                Ok(value) if field.is_checked_late() => Box::pin(self.check_late(&field, value)).await?,
                value => value.clone(),
            };
            match value {
                Ok(value) => {
                    if !asked.is_empty()
                        && !asked.contains(name)
                        && field.secrecy.is_none()
                        && self.scope.differs(name, &value)
                    {
                        changed.insert(name.clone(), value.clone());
                    }
                    self.scope.fill(&field, value, Source::User);
                    filled.push(name.as_str());
                }
                Err(reason) => refused.push(Answer { field: name.clone(), value: Err(reason) }),
            }
        }
        self.scope.note_collected(&filled);
        self.tell_of_changes(changed);
        let early = self.scope.heard.as_mut().map(|heard| std::mem::take(&mut heard.early)).unwrap_or_default();
        self.scope.thread.run.early.extend(early);
        if let Some(step) = self.scope.visit.corrected_step.clone()
            && let Some(next) = Box::pin(self.exhausted(&step)).await?
        {
            return Ok(Some(next));
        }
        let Some(heard) = self.scope.heard.as_mut().filter(|_| !refused.is_empty()) else { return Ok(None) };
        // The reasons are kept with the message, to be said when the question is asked again.
        heard.answers = refused.clone();
        heard.counted = true;
        // Being asked "Did you mean…?" is no failed try.
        let guessed = heard.guess.as_ref().map(|(field, _)| field.clone());
        refused.retain(|answer| Some(&answer.field) != guessed.as_ref());
        if refused.iter().any(|answer| answer.value == Err(Stock::Error))
            && let Raised::Moves(next) = Box::pin(self.raise("api_error", "lookup", json!({}))).await?
        {
            return Ok(Some(next));
        }
        for answer in refused.into_iter().filter(|answer| matches!(answer.value, Err(Stock::Invalid(_)))) {
            if let Some(field) = self.scope.field_named(&answer.field)
                && let Some(next) = Box::pin(self.count_invalid(&field)).await?
            {
                return Ok(Some(next));
            }
        }
        Ok(None)
    }

    /// Tells the user which earlier answers have changed, since the next question would not show it. In a language
    /// other than English, only fields with a translated label are named.
    fn tell_of_changes(&mut self, mut changed: Map<String, Value>) {
        let scope = &mut self.scope;
        let is_english = scope.language().is_none_or(|tag| tag.starts_with("en"));
        changed.retain(|name, _| {
            let is_shown = scope.thread.get(name).is_some_and(|slot| !slot.hidden);
            is_shown && (is_english || scope.authored(&format!("gather_field_label_{name}")).is_some())
        });
        if !changed.is_empty() {
            let details = scope.details(&changed);
            let line = scope.stock(Stock::Changed, &[("details", details.into())]);
            scope.say_text(line);
        }
    }

    /// Tells the user that nothing was changed. Asking for approval again would hide that, and a yes would send the old
    /// values.
    pub(super) fn tell_of_no_change(&mut self) {
        let fields = read::open_to_change(&self.scope);
        let labels = Vec::from_iter(fields.iter().map(|field| self.scope.label("gather_field_label", &field.name)));
        let line = self.scope.stock(Stock::NotChanged, &[("fields", join(labels, ", ").unwrap_or_default().into())]);
        self.scope.say_text(line);
    }

    async fn count_invalid(&mut self, field: &Field) -> Result<Option<Move>> {
        self.count_attempt();
        count_up(&mut self.scope.thread.counts.unanswered, field.name.clone());
        let count = count_up(&mut self.scope.thread.counts.invalid, field.name.clone());
        self.scope.note("validation_failed", json!({"field": field.name, "count": count}));
        if field.max_retries != Some(count) {
            return Ok(None);
        }
        self.scope.note("validation_max_retries", json!({"field": field.name, "count": count, "limit": count}));
        let depth = self.scope.thread.run.frames.len();
        Ok(match self.raise("validation_error", "max_retries_exceeded", json!({"field": field.name})).await? {
            // Retrying the step means asking again, and not starting it over.
            Raised::Moves(Move::Goto(step)) if self.scope.thread.run.step() == Some(&step) => {
                self.scope.thread.run.frames.truncate(depth);
                None
            }
            Raised::Moves(next) => Some(next),
            Raised::Handled { .. } | Raised::Unhandled => None,
        })
    }

    /// Counts a message that left the pending question unanswered, and says whether this was one.
    pub(super) fn count_unanswered(&mut self) -> bool {
        let heard = self.scope.heard.as_mut();
        let Some(heard) = heard.filter(|heard| heard.number.is_some() && !heard.counted && !heard.gave_values) else {
            return false;
        };
        heard.counted = true;
        for name in self.scope.thread.asked().to_vec() {
            count_up(&mut self.scope.thread.counts.unanswered, name);
        }
        true
    }

    /// Whether the router has now given up on a field that the user cannot or will not give.
    pub(super) fn count_skipped(&mut self) -> bool {
        let asked = self.scope.thread.asked().to_vec();
        asked.iter().for_each(|name| _ = count_up(&mut self.scope.thread.counts.unanswered, name.clone()));
        asked.iter().any(|name| self.scope.has_given_up_on(name))
    }

    /// Asks about values that the user did not plainly give: a model inferred them, or an earlier message left them.
    pub(super) fn confirm_values(&mut self, values: Map<String, Value>) -> Move {
        let details = self.scope.details(&values);
        let text = self.scope.stock(Stock::ConfirmInferred, &[("details", details.into())]);
        let actions = self.yes_and_no();
        self.scope.say_message(Message { text, actions, ..Message::default() });
        Move::Wait(Wait::Choice(Choice::Values(values)))
    }

    /// Takes the reply to `confirm_values`. `None` when the message is no yes or no, and is to be read like any other.
    pub(super) fn answer_values(&mut self, values: Map<String, Value>, stance: Stance) -> Option<Move> {
        let scope = &mut self.scope;
        let are_left_over = values.keys().all(|name| scope.thread.requests.is_from_earlier(name));
        if stance == Stance::Neither {
            let gives_values = scope.heard.iter().flat_map(|heard| &heard.answers).any(|answer| answer.value.is_ok());
            scope.heard.iter_mut().for_each(|heard| heard.plain_answer |= gives_values);
            return (!are_left_over && !gives_values).then(|| self.confirm_values(values));
        }
        for (name, value) in values {
            match (stance == Stance::Yes, scope.field_named(&name)) {
                (true, _) if are_left_over => scope.thread.requests.note_current(&name),
                (false, _) if are_left_over => scope.withdraw(&name),
                (true, Some(field)) if field.infer.is_some() => scope.fill(&field, value, Source::System),
                (true, Some(field)) => scope.fill(&field, value, Source::User),
                _ => _ = scope.thread.counts.wrongly_inferred.insert(name),
            }
        }
        scope.settle_message();
        Some(Move::Resume)
    }
}

//! A user's message arrives: it is protected, stored and checked, and then applied to what the thread waits for.

use baton_abl::program::{HookPoint, Subject};
use baton_privacy::Text;
use serde_json::json;

use super::{Move, Turn};
use crate::guardrails::{Guarded, guard_text, report};
use crate::read::{self, Stance};
use crate::scope::{Result, Stock};
use crate::thread::{Choice, FrameKind, Proposal, Wait};
use crate::{Message, Refusal, Role, Status, gate};

/// For this long after a person has left, "thanks" ends the conversation.
const CLOSING_WINDOW_MS: i64 = 5 * 60_000;

impl Turn<'_> {
    pub(super) async fn hear_action(&mut self, id: &str, value: Option<&str>) -> Result<Move> {
        let offer = self.scope.thread.offers.iter().find(|offer| offer.id == id);
        let offer =
            offer.ok_or_else(|| Refusal::new("unknown_action", "the last reply offered no action with this id"))?;
        let open = |value: &Text| self.scope.vault.open_text(value.as_stored()).into_owned();
        let text = match (offer.kind.as_str(), value) {
            ("button", _) => offer.value.as_ref().map_or(id.into(), open),
            ("select", Some(value)) if offer.options.iter().any(|(option, _)| option == value) => value.into(),
            ("input", Some(value)) if !value.trim().is_empty() => value.into(),
            _ => return Err(Refusal::new("invalid_action_value", "this action needs a `value` that it offered").into()),
        };
        self.hear(&text, Some(id)).await
    }

    pub(super) async fn hear(&mut self, text: &str, action: Option<&str>) -> Result<Move> {
        if self.status != Status::Active {
            return Ok(self.hear_with_no_agent(text));
        }
        self.scope.load_memory().await?;
        let typed = read::typed_choice(&self.scope, text).filter(|_| action.is_none());
        let (action, text) = typed.as_ref().map_or((action, text), |(id, value)| (Some(id), value));
        let mut heard = read::read_message(&mut self.scope, text);
        match guard_text(&mut self.scope, Subject::Input, heard.text.clone()).await? {
            Guarded::Passed(passed) if passed == heard.text => {}
            Guarded::Passed(fixed) => heard = read::read_stored(&mut self.scope, &fixed),
            blocked => {
                self.scope.push_message(Message { unheard: true, ..self.users_message(heard.text) });
                report(&mut self.scope, blocked);
                return Ok(self.same_wait());
            }
        }
        heard.number = Some(self.scope.add_message(self.users_message(heard.text.clone())));
        self.scope.heard = Some(heard);

        let now = self.scope.now().timestamp_millis();
        if self.desk_history.resolved_at.take().is_some_and(|at| now - at < CLOSING_WINDOW_MS) && read::is_closing(text)
        {
            return self.end_conversation().await;
        }
        if let Some(permit) = gate::relay(&self.scope) {
            return Box::pin(self.continue_remote(permit)).await;
        }
        if let Some(stop) = self.hook(HookPoint::BeforeTurn).await? {
            return Ok(stop);
        }
        Box::pin(self.apply_message(text, action)).await
    }

    /// A person has the conversation, or it is over.
    fn hear_with_no_agent(&mut self, text: &str) -> Move {
        let scope = &self.scope;
        let found = [scope.vault.find(text, &scope.project.detector), read::lookalikes_of_erased(scope, text)].concat();
        let text = scope.vault.swap(text, &baton_privacy::Found::without_overlaps(found));
        self.scope.add_message(self.users_message(text));
        match &self.scope.thread.run.wait {
            Wait::Person(case) if case.answered => {}
            Wait::Person(_) => self.scope.say_stock(Stock::WaitingForPerson),
            _ => self.scope.say_stock(Stock::Complete),
        }
        self.same_wait()
    }

    pub(super) fn users_message(&self, text: Text) -> Message {
        Message { role: Role::User, agent: self.scope.thread.agent.clone(), text, ..Message::default() }
    }

    /// What the message means depends on what was asked. If it does not answer that, it is taken like any other.
    async fn apply_message(&mut self, text: &str, action: Option<&str>) -> Result<Move> {
        let (was_stopped, mut gives_up) =
            (matches!(self.scope.thread.run.wait, Wait::Held { .. } | Wait::Approval(_)), false);
        self.scope.is_in_doubt = self.scope.agent().flow.is_some() && read::is_misleading(&self.scope, text);
        let next = match self.scope.thread.run.wait.clone() {
            Wait::Approval(proposals) => {
                let stance = read::stance_on_proposal(&self.scope, text);
                self.answer_proposals(proposals, stance).await?
            }
            Wait::Held { retry, .. } => {
                let stance = read::stance_on_retry(&self.scope, text);
                gives_up = stance == Stance::No && self.scope.thread.run.step().is_some();
                self.answer_hold(retry.map(|proposal| *proposal), stance);
                None
            }
            Wait::Choice(choice) => {
                self.scope.thread.run.wait = Wait::Request;
                match choice {
                    Choice::Values(values) => {
                        let stance = read::stance_on_values(&self.scope, text, &values);
                        self.answer_values(values, stance)
                    }
                    Choice::NextRequest => self.answer_offer(read::stance(&self.scope, text)),
                    Choice::Menu => self.answer_menu(text),
                }
            }
            // The caller's backend has answered the question meanwhile, so the message may be about anything.
            Wait::Fields(asked)
                if self.scope.thread.run.step().is_some()
                    && asked.iter().all(|name| self.scope.thread.get(name).is_some()) =>
            {
                self.scope.is_in_doubt |= read::stance(&self.scope, text) != Stance::Yes;
                self.scope.shared.ledger.note_new_request();
                None
            }
            Wait::Request | Wait::Fields(_) | Wait::Input => {
                self.scope.shared.ledger.note_new_request();
                None
            }
            Wait::Child(_) | Wait::Remote { .. } | Wait::Person(_) => Some(self.same_wait()),
        };
        if let Some(next) = next {
            return Ok(next);
        }
        if let Some(next) = self.interruption(text, action, gives_up).await? {
            return Ok(next);
        }
        if gives_up {
            self.scope.say_stock(Stock::Cancelled);
            return Ok(Move::Drop);
        }
        if let Some(next) = self.apply_answers().await? {
            return Ok(next);
        }
        Ok(if was_stopped { self.explain_refusal() } else { Move::Resume })
    }

    /// A retry is an ordinary approval. Without one, only a new value after a broken rule goes straight on.
    fn answer_hold(&mut self, retry: Option<Proposal>, stance: Stance) {
        let mut answers = self.scope.heard.iter().flat_map(|heard| &heard.answers);
        let puts_it_right = retry.is_none() && answers.any(|answer| answer.value.is_ok());
        let is_outdated = retry.as_ref().is_some_and(|proposal| proposal.is_outdated);
        self.scope.visit.declined = retry.clone().filter(|proposal| proposal.was_declined);
        self.scope.is_in_doubt |= is_outdated || !(stance == Stance::Yes || puts_it_right);
        self.scope.visit.answered = retry.filter(|_| !is_outdated).map(|proposal| (proposal, stance == Stance::Yes));
    }

    /// A correction that could not be read must not pass in silence, as if the old value stood by choice.
    fn explain_refusal(&mut self) -> Move {
        let Some(heard) = self.scope.heard.as_mut().filter(|heard| !heard.gave_values) else { return Move::Resume };
        let refusal = heard.answers.iter().find_map(|answer| answer.value.clone().err());
        match refusal.filter(|_| self.scope.current_form().is_none() && self.scope.thread.run.step().is_some()) {
            Some(reason) => {
                self.scope.say_stock(reason);
                if matches!(self.scope.thread.run.wait, Wait::Held { .. }) { self.same_wait() } else { Move::Resume }
            }
            None => Move::Resume,
        }
    }

    /// Controls, a parent, digressions and triggers all come before the message is taken as an answer.
    async fn interruption(&mut self, text: &str, action: Option<&str>, is_leaving: bool) -> Result<Option<Move>> {
        if let Some(id) = action
            && let Some(next) = self.handle_action(id).await?
        {
            return Ok(Some(next));
        }
        let gives_up = self.scope.thread.returns && self.scope.heard.as_ref().is_some_and(|heard| heard.gives_up);
        if gives_up || self.wants_parent().await? {
            return Ok(Some(Move::GiveBack));
        }
        let is_only_an_answer = read::is_only_an_answer(&self.scope);
        let Some(heard) = self.scope.heard.as_mut().filter(|heard| !(heard.sensitive && is_only_an_answer)) else {
            return Ok(None);
        };
        if self.scope.project.agent(&self.scope.thread.agent).flow.is_none() {
            return Ok(None);
        }
        // Free text is only an answer if it is nothing else, and a refused answer may be a request.
        let was_plain = std::mem::replace(&mut heard.plain_answer, is_only_an_answer);
        let digression = read::digression(&mut self.scope, text).await?;
        let escalation =
            if digression.is_none() && !is_leaving { gate::escalation_due(&mut self.scope).await? } else { None };
        let tests_intent = || self.scope.agent().reads.iter().any(|read| read.path.starts_with("intent."));
        if self.scope.thread.run.wait == Wait::Input && tests_intent() {
            read::classify_without_model(&mut self.scope).await?;
        }
        self.scope.heard.iter_mut().for_each(|heard| heard.plain_answer = was_plain);
        let Some(digression) = digression else { return Ok(escalation.map(Move::Escalate)) };
        self.scope.note("digression", json!({"intent": digression.intent}));
        Ok(Some(self.begin_aside(FrameKind::Digression, digression.body)))
    }

    /// `None` when no handler takes the control, whose value is then read like typed text.
    async fn handle_action(&mut self, id: &str) -> Result<Option<Move>> {
        let scope = &mut self.scope;
        scope.set_local("_action", json!({"id": id, "value": scope.heard.as_ref().map(|heard| &heard.text)}));
        let of_step = scope.current_step().into_iter().flat_map(|step| &step.action_handlers);
        let of_agent = scope.agent().action_handlers.iter().map(|handler| (FrameKind::Digression, handler));
        let mut handlers = of_step.map(|handler| (FrameKind::StepAction, handler)).chain(of_agent);
        let chosen = handlers.find(|(_, handler)| handler.id == id && scope.allows(handler.condition.as_ref()));
        let Some((kind, handler)) = chosen else { return Ok(None) };
        scope.thread.run.leave_handlers();
        // A value may have been changed since the buttons were offered.
        if !Box::pin(self.catch_up()).await? {
            self.scope.consume_message();
            return Ok(Some(Move::Resume));
        }
        self.scope.note("action_handled", json!({"id": id}));
        Ok(Some(self.begin_aside(kind, handler.body)))
    }

    /// The message was meant for this block, and not for whatever the agent was asking.
    fn begin_aside(&mut self, kind: FrameKind, body: baton_abl::program::Block) -> Move {
        self.scope.settle_message();
        self.scope.consume_message();
        self.scope.visit.answered = None;
        self.scope.thread.run.leave_handlers();
        self.scope.push_frame(kind, body);
        Move::Resume
    }
}

//! A user's message arrives: it is protected, stored and checked, and then applied to what the thread waits for.

use baton_abl::program::{Digression, HookPoint, Purpose, Read, Subject};
use baton_abl::settings::Repair;
use baton_privacy::Text;
use serde_json::json;

use super::approval::Stance;
use super::{Move, Turn};
use crate::conceal::Conceal;
use crate::guardrails::{Guarded, guard_text, report};
use crate::read::{self, Command, PERSON_BUTTON, Words};
use crate::scope::{Result, Stock};
use crate::thread::{Choice, FrameKind, Proposal, Wait};
use crate::{Message, NUMBER_ACTION, Role, Status, choice_number, gate};

/// For this long after a person has left, "thanks" ends the conversation.
const CLOSING_WINDOW_MS: i64 = 5 * 60_000;

impl Turn<'_> {
    pub(super) async fn hear_action(&mut self, id: &str, value: Option<&str>) -> Result<Move> {
        if let (NUMBER_ACTION, Some(typed)) = (id, value) {
            return Box::pin(self.hear_number(typed)).await;
        }
        let text = read::tapped(&self.scope, id, value)?;
        self.hear(Words::new(&text), Some(id)).await
    }

    /// A number picks from the last list that the customer was shown, while that list is still on offer.
    async fn hear_number(&mut self, typed: &str) -> Result<Move> {
        let list = if self.status == Status::Active { self.scope.last_list().await? } else { None };
        let choices = list.as_ref().map(Message::numbered_choices).unwrap_or_default();
        let choice = choice_number(typed).and_then(|number| choices.get(number - 1));
        let Some(choice) = choice.filter(|choice| self.scope.thread.offers.contains(choice.offer)) else {
            return self.hear(Words::new(typed), None).await;
        };
        let option = choice.option.map(|option| self.scope.vault.open_text(option.as_stored()));
        let text = read::tapped(&self.scope, &choice.offer.id, option.as_deref())?;
        self.hear(Words::new(&text), Some(&choice.offer.id)).await
    }

    pub(super) async fn hear(&mut self, words: Words<'_>, action: Option<&str>) -> Result<Move> {
        if self.status != Status::Active {
            return Box::pin(self.hear_with_no_agent(&words)).await;
        }
        self.scope.load_memory().await?;
        let typed = read::typed_exactly(&self.scope, &words).filter(|_| action.is_none());
        let (action, words) = match &typed {
            Some(press) => (Some(press.id.as_str()), Words::new(&press.value)),
            None => (action, words),
        };
        let mut heard = read::read_message(&mut self.scope, &words, action);
        let question = std::mem::take(&mut self.scope.thread.free_question);
        self.conceal_late_secrets().await?;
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
        self.scope.retire_own_buttons(PERSON_BUTTON);

        let now = self.scope.now().timestamp_millis();
        let is_just_back = self.desk_history.resolved_at.take().is_some_and(|at| now - at < CLOSING_WINDOW_MS);
        if is_just_back && read::is_closing(&words) {
            return Box::pin(self.end_conversation()).await;
        }
        if let Some(permit) = gate::relay(&self.scope) {
            let is_asking = self.scope.thread.run.wait.callback().is_none();
            return match read::repair(&self.scope, &words) {
                Some(Command::Cancel) if is_asking && read::echoes_question(&question, &words) => {
                    Box::pin(self.continue_remote(permit)).await
                }
                Some(way_out @ (Command::Person | Command::Cancel)) => Box::pin(self.repair(way_out, &words)).await,
                _ => Box::pin(self.continue_remote(permit)).await,
            };
        }
        if let Some(stop) = self.hook(HookPoint::BeforeTurn).await? {
            return Ok(stop);
        }
        Box::pin(self.apply_message(&words, action)).await
    }

    /// Protects a secret in earlier messages. "My code is 4821" was plain text until the same digits answered the
    /// question for the code.
    pub(super) async fn conceal_late_secrets(&mut self) -> Result<()> {
        if !self.scope.vault.has_new_secret() {
            return Ok(());
        }
        let Some(secrets) = Box::pin(self.scope.find_late_secrets()).await? else { return Ok(()) };
        self.scope.thread.conceal(&secrets);
        self.scope.shared.conceal(&secrets);
        self.stack.conceal(&secrets);
        self.scope.conceal_in_memory(&secrets);
        self.scope.out.late_secrets = Some(secrets.into());
        Ok(())
    }

    /// A person has the conversation, or it is over.
    async fn hear_with_no_agent(&mut self, words: &Words<'_>) -> Result<Move> {
        self.scope.add_message(self.users_message(read::protect(&self.scope, words)));
        match self.scope.thread.run.wait.clone() {
            Wait::Person(case) if case.answered => {}
            // The user can cancel only an escalation that they asked for. The desk must close one that a rule opened.
            Wait::Person(case) if case.is_requested && read::repair(&self.scope, words) == Some(Command::Cancel) => {
                self.withdraw_case(&case);
                self.scope.load_memory().await?;
                return self.repair(Command::Cancel, words).await;
            }
            Wait::Person(_) => {
                let waits = self.scope.thread.counts.misses;
                self.scope.thread.counts.misses = waits.saturating_add(1);
                self.scope.say_stock(Stock::WaitingForPerson(waits));
            }
            _ => self.scope.say_stock(Stock::Complete),
        }
        Ok(self.same_wait())
    }

    pub(super) fn users_message(&self, text: Text) -> Message {
        Message { role: Role::User, agent: self.scope.thread.agent.clone(), text, ..Message::default() }
    }

    /// What the message means depends on what was asked. If it does not answer that, it is taken like any other.
    async fn apply_message(&mut self, words: &Words<'_>, action: Option<&str>) -> Result<Move> {
        let meant = read::match_by_meaning(&mut self.scope, words).await?;
        let loose = if action.is_none() { read::press_loosely(&mut self.scope, words) } else { None };
        let action = action.or(loose.as_deref());
        let mut command = read::command(&mut self.scope, words, action).await?;
        let wait = self.scope.thread.run.wait.clone();
        let is_unprompted =
            matches!(command, Command::Other | Command::Question | Command::Unclear) && action.is_none();
        let is_for_articles = is_unprompted
            && read::answers_from_articles(&self.scope)
            && Box::pin(read::is_for_articles(&mut self.scope, words)).await?;
        // "Are returns free?" is close to a request for a return, and is no new subject.
        if is_unprompted && self.scope.thread.caller.is_some() && !(is_for_articles && read::asks(words)) {
            if Box::pin(self.keep_for_later(words)).await? {
                // The request may change the call, so the yes before it is asked for again.
                command = if matches!(wait, Wait::Approval(_)) { Command::Unclear } else { Command::Other };
            } else if read::confidence_for_new_subject(&self.scope, words).is_some()
                && let Some(next) = Box::pin(self.leave_for_new_subject(words)).await?
            {
                return Ok(next);
            }
        }
        // A router that is asking for a field must still hear a new request.
        let may_be_a_request = || self.scope.agent().is_router() && !read::asks(words);
        if is_for_articles && !may_be_a_request() && !self.scope.may_ask_model() {
            command = Command::Question;
        }
        self.scope.is_in_doubt |= self.scope.agent().flow.is_some() && read::is_misleading(&self.scope, words);
        // An option was matched by meaning, which can confuse opposites. So the user is told which, and a side effect
        // needs a yes.
        if let Some(option) = meant {
            let label = self.scope.label("option_label", option);
            let line = self.scope.stock(Stock::TakenAs, &[("value", label.into())]);
            self.scope.say_text(line);
            self.scope.is_in_doubt = true;
        }
        self.scope.out.stood_at = self.scope.standing();
        let (was_stopped, is_in_step) =
            (matches!(wait, Wait::Held { .. } | Wait::Approval(_)), self.scope.thread.run.step().is_some());
        let is_unread_change = read::is_unread_change(&self.scope, words, command);
        if read::adds_an_option(&self.scope, words) {
            self.scope.say_stock(Stock::OnlyOne);
        }
        let next = match (wait, command) {
            (Wait::Child(_) | Wait::Remote { .. } | Wait::Person(_), _) => Some(self.same_wait()),
            (Wait::Approval(proposals), Command::Cancel) => Some(Box::pin(self.cancel_at_approval(proposals)).await?),
            (_, command) if command.repair().is_some() => Some(Box::pin(self.repair(command, words)).await?),
            (Wait::Approval(_), Command::Unclear) => {
                self.set_message_aside();
                if is_unread_change {
                    self.tell_of_no_change();
                }
                self.scope.say_stock(Stock::Invalid("boolean"));
                Some(Box::pin(self.ask_again()).await?)
            }
            (Wait::Approval(proposals), command) => Box::pin(self.answer_proposals(proposals, command.into())).await?,
            (Wait::Held { retry, .. }, command) => {
                self.answer_hold(retry.map(|proposal| *proposal), command.into());
                None
            }
            (Wait::Request, _) if read::asks_to_retry(&self.scope, words) => Some(self.retry_request()),
            (Wait::Choice(Choice::Intent { .. }), Command::Other) if read::follows_up(&self.scope, words) => {
                self.close_choice();
                Some(Box::pin(self.answer_follow_up()).await?)
            }
            (Wait::Choice(choice), command) => self.answer_choice(choice, command),
            // The caller's backend has answered the question meanwhile, so the message may be about anything.
            (Wait::Fields(asked), _)
                if is_in_step && asked.iter().all(|name| self.scope.thread.get(name).is_some()) =>
            {
                self.scope.is_in_doubt |= read::yes_or_no(&self.scope, words) != Some(Command::Approve);
                self.scope.shared.ledger.note_new_request();
                None
            }
            (Wait::Request | Wait::Fields(_) | Wait::Input, _) => {
                self.scope.shared.ledger.note_new_request();
                None
            }
        };
        if let Some(next) = next {
            return Ok(next);
        }
        let gives_up = was_stopped && is_in_step && command == Command::Decline;
        if let Some(next) = self.interruption(words, action, gives_up).await? {
            return Ok(next);
        }
        if gives_up {
            self.scope.say_stock(Stock::Cancelled);
            return Ok(Move::Drop);
        }
        if let Some(next) = self.apply_answers().await? {
            return Ok(next);
        }
        if is_unread_change {
            self.tell_of_no_change();
        }
        Ok(if was_stopped { self.explain_refusal() } else { Move::Resume })
    }

    /// Hands the message to another agent if it changes the subject. The author's digressions, `ON_INPUT` branches and
    /// `parent_return` come first.
    async fn leave_for_new_subject(&mut self, words: &Words<'_>) -> Result<Option<Move>> {
        if read::digression(&mut self.scope, words).await?.is_some()
            || read::is_taken_as_input(&mut self.scope).await?
            || self.wants_parent().await?
        {
            return Ok(None);
        }
        self.change_subject(words).await
    }

    async fn repair(&mut self, command: Command, words: &Words<'_>) -> Result<Move> {
        command.repair().into_iter().for_each(|repair| self.note_repair(repair));
        // An author's trigger on such words comes first, but none keeps the user from leaving.
        if !matches!(command, Command::Cancel | Command::StartOver)
            && let Some(escalation) = gate::escalation_due(&mut self.scope).await?
        {
            return Ok(Move::Escalate(escalation));
        }
        self.scope.out.is_miss = self.scope.thread.run.wait == Wait::Request;
        match command {
            Command::Person => self.reach_person(words).await,
            Command::Cancel => self.cancel().await,
            Command::StartOver => self.start_over().await,
            Command::Aside(aside) => self.answer_aside(aside).await,
            _ => self.answer_question().await,
        }
    }

    /// Handles "never mind" at an approval. The author's handlers see a no, and the request ends without a second
    /// question.
    async fn cancel_at_approval(&mut self, proposals: Vec<Proposal>) -> Result<Move> {
        self.note_repair(Repair::Cancel);
        match self.answer_proposals(proposals, Stance::No).await? {
            Some(Move::Wait(Wait::Held { .. }) | Move::Drop) | None => self.leave_request().await,
            Some(next) => Ok(next),
        }
    }

    fn close_choice(&mut self) {
        self.scope.thread.run.wait = Wait::Request;
        self.scope.thread.offers.clear();
    }

    /// `None` when the message is about something else.
    fn answer_choice(&mut self, choice: Choice, command: Command) -> Option<Move> {
        self.close_choice();
        match (choice, command) {
            (Choice::Values(values), command) => self.answer_values(values, command.into()),
            (Choice::NextRequest, command) => self.answer_offer(command.into()),
            (Choice::Menu, Command::Choose(place)) => Some(self.take_from_menu(place)),
            (Choice::Menu, _) => {
                self.scope.thread.requests.queue.clear();
                None
            }
            (Choice::Intent { names, request }, Command::Choose(place)) => {
                Some(self.take_intent(&names[place], request))
            }
            (Choice::Intent { .. }, _) => None,
        }
    }

    /// Takes the reply after the agent has stopped. "Try again" approves the failed call, and a new value after a
    /// broken rule goes straight on. After anything else, a side effect needs a fresh yes.
    fn answer_hold(&mut self, retry: Option<Proposal>, stance: Stance) {
        let mut answers = self.scope.heard.iter().flat_map(|heard| &heard.answers);
        let puts_it_right = retry.is_none() && answers.any(|answer| answer.value.is_ok());
        let is_outdated = retry.as_ref().is_some_and(|proposal| proposal.is_outdated);
        self.scope.visit.declined = retry.clone().filter(|proposal| proposal.was_declined);
        self.scope.is_in_doubt |= is_outdated || !(stance == Stance::Yes || puts_it_right);
        self.scope.visit.answered = retry.filter(|_| !is_outdated).map(|proposal| (proposal, stance == Stance::Yes));
    }

    /// Tells the user why a correction was not accepted, so that they do not assume that it was.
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
    async fn interruption(
        &mut self,
        words: &Words<'_>,
        action: Option<&str>,
        is_leaving: bool,
    ) -> Result<Option<Move>> {
        if let Some(id) = action
            && let Some(next) = Box::pin(self.handle_action(id)).await?
        {
            return Ok(Some(next));
        }
        if self.wants_parent().await? {
            return Ok(Some(Move::GiveBack));
        }
        let is_a_try = || read::is_only_an_answer(&self.scope) && !read::may_be_a_remark(words);
        let is_secret = self.scope.heard.as_ref().is_none_or(|heard| heard.sensitive && is_a_try());
        if is_secret || self.scope.agent().flow.is_none() {
            return Ok(None);
        }
        let digression = read::digression(&mut self.scope, words).await?;
        let was_plain = read::open_unless_only_an_answer(&mut self.scope);
        let escalation =
            if digression.is_none() && !is_leaving { gate::escalation_due(&mut self.scope).await? } else { None };
        // If the agent stores or prints `input`, and does not only test it, any message counts as understood.
        let uses_words = |own: &Read| own.path == "input" && own.purpose != Purpose::Test;
        let is_used = self.scope.thread.run.wait == Wait::Input && self.scope.agent().reads.iter().any(uses_words);
        if read::is_taken_as_input(&mut self.scope).await? || is_used {
            self.scope.out.stood_at = None;
        }
        self.scope.heard.iter_mut().for_each(|heard| heard.plain_answer = was_plain);
        Ok(digression.map(|digression| self.digress(digression)).or(escalation.map(Move::Escalate)))
    }

    pub(super) fn digress(&mut self, digression: &Digression) -> Move {
        self.scope.note("digression", json!({"intent": digression.intent}));
        self.begin_aside(FrameKind::Digression, digression.body)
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

    /// Starts a digression or a button's handler. The message is used up, and is no answer to the open question.
    fn begin_aside(&mut self, kind: FrameKind, body: baton_abl::program::Block) -> Move {
        self.set_message_aside();
        self.scope.out.stood_at = None;
        self.scope.visit.answered = None;
        self.scope.thread.run.leave_handlers();
        self.scope.push_frame(kind, body);
        Move::Resume
    }
}

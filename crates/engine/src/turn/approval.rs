//! Asking the user to approve side effects, and taking the answer.

use baton_abl::program::{Op, Tool};
use baton_privacy::Text;
use serde_json::{Value, json};

use super::interpreter::Next;
use super::{Move, Turn};
use crate::ledger::Repeat;
use crate::read::{Command, NO_BUTTON, YES_BUTTON};
use crate::scope::{Result, Stock, join};
use crate::thread::{Proposal, Source, Wait};
use crate::{Message, Offer};

/// The reply to a yes-or-no question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stance {
    Yes,
    No,
    Neither,
}

impl From<Command> for Stance {
    fn from(command: Command) -> Stance {
        match command {
            Command::Approve => Stance::Yes,
            Command::Decline => Stance::No,
            _ => Stance::Neither,
        }
    }
}

fn is_yes_or_no(offer: &Offer) -> bool {
    [YES_BUTTON, NO_BUTTON].contains(&offer.id.as_str())
}

impl Turn<'_> {
    /// Asks once for all the proposals, a line for each.
    pub(super) fn propose(&mut self, mut proposals: Vec<Proposal>) -> Move {
        for proposal in &mut proposals {
            let is_same =
                |declined: &Proposal| declined.target == proposal.target && declined.prepared == proposal.prepared;
            proposal.was_declined = self.scope.visit.declined.as_ref().is_some_and(is_same);
        }
        for proposal in &proposals {
            self.scope
                .note("tool_confirmation_requested", json!({"tool": proposal.target, "repeat": proposal.warning}));
        }
        self.put_proposals(proposals)
    }

    pub(super) fn yes_and_no(&mut self) -> Vec<Offer> {
        let labels = [(YES_BUTTON, Stock::Yes), (NO_BUTTON, Stock::No)];
        labels.map(|(id, label)| Offer::button(id, self.scope.stock(label, &[]))).into()
    }

    pub(super) fn put_proposals(&mut self, proposals: Vec<Proposal>) -> Move {
        self.retire_yes_and_no();
        for (repeat, warning) in [(Repeat::OfUnknown, Stock::InDoubt), (Repeat::OfDone, Stock::Repeated)] {
            if proposals.iter().any(|proposal| proposal.warning == Some(repeat)) {
                self.scope.say_stock(warning);
            }
        }
        let lines =
            Vec::from_iter(proposals.iter().enumerate().map(|(place, proposal)| self.describe(proposal, place)));
        // When a handler asks, the step's own buttons stay usable.
        let standing =
            if self.scope.thread.run.frames.len() > 1 { self.scope.thread.offers.clone() } else { Vec::new() };
        let text = join(lines, "\n").unwrap_or_default();
        let buttons = self.yes_and_no();
        self.scope.say_message(Message { text, actions: buttons.clone(), ..Message::default() });
        self.scope.thread.offers = [buttons, standing].concat();
        Move::Wait(Wait::Approval(proposals))
    }

    /// Removes an approval's Yes and No buttons, which are the first two. Any others with the same ids are the
    /// author's.
    fn retire_yes_and_no(&mut self) {
        let thread = &mut self.scope.thread;
        let is_approval = matches!(thread.run.wait, Wait::Approval(_));
        if is_approval && thread.offers.get(..2).is_some_and(|first| first.iter().all(is_yes_or_no)) {
            thread.offers.drain(..2);
        }
    }

    /// The tool's `confirm_prompt`. Its placeholders are the call's arguments, and never the agent's variables of the
    /// same names.
    fn authors_question(&mut self, tool: &Tool, proposal: &Proposal) -> Option<Text> {
        let template = self.scope.authored(&tool.confirmation_key()).or(tool.confirm_prompt.as_ref())?;
        let shown = proposal.prepared.shown(tool);
        let arguments =
            tool.parameters.iter().map(|own| (own.name.as_str(), shown.get(&own.name).cloned().unwrap_or_default()));
        self.scope.render_with(template, &Vec::from_iter(arguments))
    }

    fn describe(&mut self, proposal: &Proposal, place: usize) -> Text {
        let tool = self.scope.agent().tools.get(&proposal.target);
        if let Some(sentence) = tool.and_then(|tool| self.authors_question(tool, proposal)) {
            return sentence;
        }
        let (action, shown) = match tool {
            Some(tool) => (tool.action(), proposal.prepared.shown(tool)),
            // An agent may be passed what is hidden from the user, so only their own answers are shown.
            None => {
                let held = &self.scope.thread.values;
                let is_answer =
                    |value: &Value| held.values().any(|slot| slot.source == Source::User && slot.value == *value);
                let passed = proposal.prepared.values.clone().into_iter();
                (baton_nlu::name_as_words(&proposal.target), passed.filter(|(_, value)| is_answer(value)).collect())
            }
        };
        let values = [
            ("tool", proposal.target.clone().into()),
            ("action", Text::literal(&action).into()),
            ("details", self.scope.details(&shown).into()),
        ];
        self.scope.stock(if place == 0 { Stock::Confirm } else { Stock::ConfirmAlso }, &values)
    }

    /// Takes the reply to a request for approval. `None` when it is neither a yes nor a no: the message is then read
    /// like any other, and the call is proposed afresh.
    pub(super) async fn answer_proposals(&mut self, proposals: Vec<Proposal>, stance: Stance) -> Result<Option<Move>> {
        self.retire_yes_and_no();
        let scope = &mut self.scope;
        scope.thread.run.wait = Wait::Request;
        let is_outdated = proposals.iter().any(|proposal| proposal.is_outdated);
        scope.is_in_doubt = stance != Stance::Yes || is_outdated;
        if stance != Stance::Neither {
            scope.settle_message();
            scope.consume_message();
            for proposal in &proposals {
                let approved = stance == Stance::Yes;
                scope.note("tool_confirmation_answered", json!({"tool": proposal.target, "approved": approved}));
            }
        }
        if stance != Stance::Yes {
            scope.shared.ledger.note_setback();
        }
        if stance == Stance::No {
            scope.say_stock(Stock::Cancelled);
        }
        if proposals.iter().any(|proposal| proposal.model_call.is_some()) {
            return self.answer_models_proposals(proposals, stance).await;
        }
        let Some(proposal) = proposals.into_iter().next() else { return Ok(None) };
        if stance == Stance::No {
            return self.decline(proposal).await.map(Some);
        }
        if let Some(asked_at) = proposal.messages.filter(|_| stance == Stance::Yes) {
            scope.thread.messages = scope.thread.messages.within(0, asked_at);
        }
        // The instruction or the route runs again, and the gate finds the answer here.
        scope.visit.answered = Some((proposal, stance == Stance::Yes)).filter(|_| !is_outdated);
        Ok((stance == Stance::Yes).then_some(Move::Resume))
    }

    /// After a no, the flow stays at the call, so the user can still change a value. A second no ends the request.
    async fn decline(&mut self, proposal: Proposal) -> Result<Move> {
        if proposal.was_declined {
            return Ok(Move::Drop);
        }
        // Having said no, the user is asked again before a later yes counts.
        let proposal = Proposal { is_outdated: true, was_declined: true, ..proposal };
        self.scope.thread.requests.intent = None;
        let Some(Op::Call(call)) =
            self.scope.current_op().filter(|_| self.scope.agent().tools.contains_key(&proposal.target))
        else {
            return Ok(self.hold_for_retry(Some(proposal)));
        };
        Ok(match self.call_declined(call, proposal).await? {
            Next::Leave(next) => next,
            next => {
                self.follow(next);
                Move::Resume
            }
        })
    }
}

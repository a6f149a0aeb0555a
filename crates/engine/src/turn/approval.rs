//! Putting side effects to the user, and taking the answer.

use baton_abl::program::Op;
use baton_abl::value::to_text;
use baton_privacy::Text;
use serde_json::{Map, Value, json};

use super::interpreter::Next;
use super::{Move, Turn};
use crate::ledger::Repeat;
use crate::read::Stance;
use crate::scope::{Result, Stock, join};
use crate::thread::{Proposal, Source, Wait};
use crate::{Message, Offer};

/// "order number: A100, bags: 3".
pub(super) fn details(values: &Map<String, Value>) -> Value {
    let pairs = values.iter().map(|(name, value)| format!("{}: {}", name.replace('_', " "), to_text(value)));
    pairs.collect::<Vec<_>>().join(", ").into()
}

fn buttons() -> Vec<Offer> {
    let button = |(id, label): (&str, &str)| Offer {
        kind: "button".into(),
        id: id.into(),
        label: Text::literal(label),
        value: None,
        options: Vec::new(),
    };
    [("yes", "Yes"), ("no", "No")].map(button).into()
}

impl Turn<'_> {
    /// Asks once for all the proposals, a line for each.
    pub(super) fn propose(&mut self, mut proposals: Vec<Proposal>) -> Move {
        for proposal in &mut proposals {
            let is_same =
                |declined: &Proposal| declined.target == proposal.target && declined.prepared == proposal.prepared;
            proposal.was_declined = self.scope.visit.declined.as_ref().is_some_and(is_same);
        }
        for (repeat, warning) in [(Repeat::OfUnknown, Stock::InDoubt), (Repeat::OfDone, Stock::Repeated)] {
            if proposals.iter().any(|proposal| proposal.warning == Some(repeat)) {
                self.scope.say_stock(warning);
            }
        }
        let lines =
            Vec::from_iter(proposals.iter().enumerate().map(|(place, proposal)| self.describe(proposal, place)));
        // The step's own controls still stand while one of its handlers asks.
        let standing =
            if self.scope.thread.run.frames.len() > 1 { self.scope.thread.offers.clone() } else { Vec::new() };
        let text = join(lines, "\n").unwrap_or_default();
        self.scope.say_message(Message { text, actions: buttons(), ..Message::default() });
        self.scope.thread.offers = [buttons(), standing].concat();
        for proposal in &proposals {
            self.scope
                .note("tool_confirmation_requested", json!({"tool": proposal.target, "repeat": proposal.warning}));
        }
        Move::Wait(Wait::Approval(proposals))
    }

    fn describe(&mut self, proposal: &Proposal, place: usize) -> Text {
        let (action, shown) = match self.scope.agent().tools.get(&proposal.target) {
            Some(tool) => (tool.action(), proposal.prepared.shown(tool)),
            // An agent may be passed what is hidden from the user, so only their own answers are shown.
            None => {
                let held = &self.scope.thread.values;
                let is_answer =
                    |value: &Value| held.values().any(|slot| slot.source == Source::User && slot.value == *value);
                let passed = proposal.prepared.values.clone().into_iter();
                (proposal.target.replace('_', " "), passed.filter(|(_, value)| is_answer(value)).collect())
            }
        };
        let values = [
            ("tool", proposal.target.clone().into()),
            ("action", Text::literal(&action).into()),
            ("details", details(&shown)),
        ];
        self.scope.stock(if place == 0 { Stock::Confirm } else { Stock::ConfirmAlso }, &values)
    }

    /// `None` when the message is neither a yes nor a no. It is then taken like any other, and the call is proposed afresh.
    pub(super) async fn answer_proposals(&mut self, proposals: Vec<Proposal>, stance: Stance) -> Result<Option<Move>> {
        let scope = &mut self.scope;
        scope.thread.run.wait = Wait::Request;
        if scope.thread.offers.starts_with(&buttons()) {
            scope.thread.offers.drain(..buttons().len());
        }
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

    /// The flow stays at the effect, so the user can still change a value. A second no ends the request.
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

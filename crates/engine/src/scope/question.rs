//! The open question, which the user has been asked and has not answered, and what else the agent would accept.

use std::mem::Discriminant;

use baton_abl::expr::Expr;
use baton_abl::program::{Digression, Field, Op, Shape};

use super::{Result, Scope};
use crate::thread::Wait;
use crate::{Message, Offer, Ranges, Role};

/// How many messages back to look for the open question.
const LOOK_BACK: usize = 6;

/// Enough of a wait to tell whether a turn has ended where it began.
#[derive(PartialEq)]
pub(crate) struct Standing {
    wait: Discriminant<Wait>,
    /// The index of the instruction that waits.
    at: Option<usize>,
}

pub(crate) struct InputBranches<'a> {
    pub tests: Vec<&'a Expr>,
    /// The step does something with a message that passes no test, in an `ELSE` or by moving on.
    pub takes_rest: bool,
}

impl<'a> Scope<'a> {
    /// `None` when nothing has been asked.
    pub fn standing(&self) -> Option<Standing> {
        let (wait, at) = (&self.thread.run.wait, self.here().and_then(|at| self.index_of(at)));
        (*wait != Wait::Request).then(|| Standing { wait: std::mem::discriminant(wait), at })
    }

    /// Records the last reply as the open question, when a step begins to wait for input.
    pub fn note_question(&mut self) {
        let numbered = (self.out.first_message..).zip(self.out.messages());
        let last = numbered
            .filter(|(number, own)| own.role == Role::Assistant && self.thread.messages.contains(*number))
            .last();
        self.thread.question = last.map(|(number, _)| number).or(self.thread.question);
    }

    /// The message in which the agent last asked something, in an earlier turn.
    pub async fn standing_question(&self) -> Result<Option<Message>> {
        let numbers = match self.thread.question.filter(|_| matches!(self.current_op(), Some(Op::Listen))) {
            Some(number) if !matches!(self.thread.run.wait, Wait::Approval(_)) => Ranges::between(number, number + 1),
            _ => self.thread.messages.within(0, self.out.first_message).newest(LOOK_BACK),
        };
        let mut messages = self.load_messages(&numbers).await?.into_iter().map(|(_, message)| message);
        Ok(messages.rfind(|message| message.role == Role::Assistant))
    }

    /// The latest message with numbered choices, if the thread has any controls on offer.
    pub async fn last_list(&self) -> Result<Option<Message>> {
        if self.thread.offers.is_empty() {
            return Ok(None);
        }
        let recent = self.load_messages(&self.thread.messages.newest(LOOK_BACK)).await?;
        Ok(recent.into_iter().map(|(_, message)| message).rfind(|message| !message.numbered_choices().is_empty()))
    }

    /// `None` unless the thread waits at a step's `ON_INPUT` or its controls.
    pub fn input_branches(&self) -> Option<InputBranches<'a>> {
        let code = &self.agent().code;
        let listen = self.here().and_then(|at| self.index_of(at)).filter(|_| self.thread.run.wait == Wait::Input)?;
        let (mut tests, mut at) = (Vec::new(), listen + 1);
        while let Op::JumpUnless(condition, next) = &code.get(at)?.op {
            tests.push(&condition.expr);
            at = Some(*next).filter(|next| *next > at)?;
        }
        let waits_again = matches!(code[at].op, Op::Jump(to) if to == listen);
        let is_for_controls = tests.is_empty() && !self.thread.offers.is_empty();
        Some(InputBranches { takes_rest: !waits_again && !is_for_controls, tests })
    }

    /// The step's digressions, and then the flow's.
    pub fn open_digressions(&self) -> impl Iterator<Item = &'a Digression> + use<'a> {
        let of_flow = self.agent().flow.iter().flat_map(|flow| &flow.digressions);
        self.current_step().into_iter().flat_map(|step| &step.digressions).chain(of_flow)
    }

    /// Whether this is the button that confirms a "Did you mean…?"
    pub fn is_guess(&self, offer: &Offer) -> bool {
        let may_guess = || self.field_named(&offer.id).is_some_and(|field| self.may_guess_at(&field));
        offer.kind == "button" && self.thread.asked().contains(&offer.id) && may_guess()
    }

    /// Whether an answer to the field may get "Did you mean…?".
    pub fn may_guess_at(&self, field: &Field) -> bool {
        self.takes_free_text(field) || (field.lookup.is_some() && field.shape == Shape::Single)
    }

    /// Asks a lookup table's "Did you mean…?" again, when the message has not answered it.
    pub fn renew_suggestion(&mut self) {
        if let Some((heard, suggestion)) = self.heard.as_mut().zip(self.visit.suggestion.take()) {
            heard.guess = Some(suggestion);
        }
    }

    /// Removes the "Did you mean…?" button and the built-in button with this id. Each is valid for one message only.
    pub fn retire_own_buttons(&mut self, id: &str) {
        let mut offers = std::mem::take(&mut self.thread.offers);
        let is_looked_up = |offer: &&Offer| self.field_declared(&offer.id).is_some_and(|field| field.lookup.is_some());
        let suggestion = offers.iter().filter(is_looked_up).find(|offer| self.is_guess(offer));
        self.visit.suggestion = suggestion.and_then(|offer| Some((offer.id.clone(), offer.value.clone()?.into())));
        offers.retain(|offer| offer.id != id && !self.is_guess(offer));
        self.thread.offers = offers;
    }
}

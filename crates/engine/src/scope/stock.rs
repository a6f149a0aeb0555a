//! The runtime's own lines.

use std::borrow::Cow;

use baton_abl::template::Template;
use baton_privacy::Text;
use serde_json::Value;

use super::Scope;
use crate::ledger::Delivery;

/// `MESSAGES` replaces any of them by its key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stock {
    Error,
    Blocked,
    GuardrailBlocked,
    Complete,
    Clarify,
    Prompting,
    NeedsModel,
    ModelFailed,
    Unavailable,
    Escalated,
    WaitingForPerson,
    Confirm,
    ConfirmAlso,
    ConfirmInferred,
    Cancelled,
    OfferQueued,
    Menu,
    Ask,
    OneAtATime,
    InDoubt,
    Repeated,
    AlreadyDone,
    OutcomeUnknown,
    ErrorAfterEffect,
    NotApproved,
    BranchFailed,
    CannotChange,
    WhichField,
    /// Why an answer was refused, by the kind of field.
    Invalid(&'static str),
}

impl Stock {
    fn key_and_text(self) -> (&'static str, &'static str) {
        match self {
            Stock::Error => ("error_default", "Sorry, something went wrong on our side. Please try again."),
            Stock::Blocked => ("constraint_blocked", "Sorry, I can't go ahead with that request."),
            Stock::GuardrailBlocked => ("guardrail_blocked", "Sorry, I can't help with that."),
            Stock::Complete => ("conversation_complete", "This conversation has been completed."),
            Stock::Clarify => ("clarify", "Could you tell me a little more about what you need help with?"),
            Stock::Prompting => ("prompting", "How can I help you?"),
            Stock::NeedsModel => {
                ("model_unavailable", "This agent needs a language model to answer, and none is configured.")
            }
            Stock::ModelFailed => ("llm_error", "Sorry, I couldn't answer just now. Please try again in a moment."),
            Stock::Unavailable => ("invalid_handoff", "Sorry, that option is not available right now."),
            Stock::Escalated => ("escalation_format", "I have asked a person to take over."),
            Stock::WaitingForPerson => {
                ("escalation_waiting", "Nobody has answered yet. Your message is in the queue for a person to read.")
            }
            Stock::Confirm => {
                ("tool_confirmation_request", "Shall I go ahead? {{action}}{{#if details}} ({{details}}){{/if}}")
            }
            Stock::ConfirmAlso => ("tool_confirmation_also", "And: {{action}}{{#if details}} ({{details}}){{/if}}"),
            Stock::ConfirmInferred => ("gather_infer_confirm", "Is this right? {{details}}"),
            Stock::Cancelled => ("tool_cancelled", "All right, I won't do that."),
            Stock::InDoubt => {
                ("tool_outcome_unknown", "The last attempt may have gone through, so this could do it twice.")
            }
            Stock::Repeated => ("tool_repeat", "That has been done once already, so this would do it twice."),
            Stock::AlreadyDone => ("tool_already_done", "This has already gone through: {{action}}."),
            Stock::OutcomeUnknown => {
                ("tool_unconfirmed", "Sorry, I got no confirmation, so this may have gone through or not: {{action}}.")
            }
            Stock::ErrorAfterEffect => ("error_after_effect", "Sorry, something went wrong on our side after that."),
            Stock::NotApproved => ("escalation_not_approved", "That was not approved, so I won't go ahead with it."),
            Stock::OfferQueued => ("multi_intent_offer", "You also said: \"{{request}}\". Shall I help with that now?"),
            Stock::Menu => ("multi_intent_menu", "Which shall we start with?\n{{options}}"),
            Stock::BranchFailed => ("fan_out_failed", "I couldn't get an answer from {{agent}} just now."),
            Stock::Ask => ("gather_prompt", "Please tell me: {{fields}}"),
            Stock::OneAtATime => {
                ("gather_one_at_a_time", "I couldn't tell those apart, so let's start again, one at a time.")
            }
            Stock::Invalid("phone") => ("gather_invalid_phone", "I need a full phone number, with its country code."),
            Stock::Invalid("email") => ("gather_invalid_email", "That doesn't look like an email address."),
            Stock::Invalid("number") => ("gather_invalid_number", "I couldn't read that as one number."),
            Stock::Invalid("currency") => ("gather_invalid_currency", "I couldn't read that as one amount."),
            Stock::Invalid("range") => ("gather_invalid_range", "I need both ends in full, with \"to\" between them."),
            Stock::Invalid("boolean") => ("gather_invalid_boolean", "Please answer yes or no."),
            Stock::Invalid("date") => {
                ("gather_invalid_date", "I need one date, with its month in words, such as 3 April.")
            }
            Stock::Invalid("birth") => {
                ("gather_invalid_date", "I need the whole date, with its month in words, such as 3 April 1985.")
            }
            Stock::CannotChange => ("gather_cannot_change", "Sorry, I can't change that here."),
            Stock::WhichField => ("gather_which_field", "Which detail is that? Please name it with its value."),
            Stock::Invalid("datetime") => ("gather_invalid_date", "I need a date and a time, such as 3 April at 2 pm."),
            Stock::Invalid("option") => ("gather_invalid_option", "Please choose one of the options."),
            Stock::Invalid("future") => ("gather_date_not_in_future", "That date is in the past."),
            Stock::Invalid("past") => ("gather_date_not_in_past", "That date is in the future."),
            Stock::Invalid(_) => ("gather_invalid_value", "That doesn't look right."),
        }
    }
}

impl Scope<'_> {
    pub fn has_own_wording(&self, stock: Stock) -> bool {
        self.agent().messages.contains_key(stock.key_and_text().0)
    }

    pub fn stock(&mut self, stock: Stock, values: &[(&str, Value)]) -> Text {
        let (key, text) = stock.key_and_text();
        let messages = &self.agent().messages;
        let general = messages.get("error_default").filter(|_| stock == Stock::ModelFailed);
        let built_in = || Cow::Owned(Template::parse(text).unwrap_or_default());
        let outer = self.locals.len();
        self.locals.extend(values.iter().map(|(name, value)| (name.to_string(), value.clone())));
        let rendered =
            self.render(&messages.get(key).or(general).map_or_else(built_in, Cow::Borrowed)).map(|(text, _)| text);
        self.locals.truncate(outer);
        rendered.unwrap_or_else(|_| Text::literal(text))
    }

    pub fn say_stock(&mut self, stock: Stock) {
        let text = self.stock(stock, &[]);
        self.say_text(text);
    }

    /// Says that something failed. The usual line invites another try, which is wrong once something has been done.
    pub fn say_failure(&mut self, stock: Stock) {
        self.tell_of_effects();
        let asked_for = || self.out.effects.iter().filter(|effect| effect.action.is_some());
        if asked_for().any(|effect| effect.delivery == Delivery::Unknown) {
            return;
        }
        let has_acted = asked_for().any(|effect| effect.delivery == Delivery::Done);
        self.say_stock(if has_acted { Stock::ErrorAfterEffect } else { stock });
    }

    /// After a failure, says what has been done in this turn, and what may have been.
    pub fn tell_of_effects(&mut self) {
        self.tell_of(Delivery::Done, Stock::AlreadyDone);
        self.tell_of_unknown_effects();
    }

    pub fn tell_of_unknown_effects(&mut self) {
        self.tell_of(Delivery::Unknown, Stock::OutcomeUnknown);
    }

    fn tell_of(&mut self, delivery: Delivery, stock: Stock) {
        // A delegate's words do not reach the user, so its caller tells.
        if self.is_delegate() {
            return;
        }
        let mut actions = Vec::new();
        for effect in self.out.effects.iter_mut().filter(|effect| effect.delivery == delivery && !effect.is_told) {
            effect.is_told = true;
            actions.extend(effect.action.clone());
        }
        actions.dedup();
        if !actions.is_empty() {
            let text = self.stock(stock, &[("action", Text::literal(&actions.join("; ")).into())]);
            self.say_text(text);
        }
    }
}

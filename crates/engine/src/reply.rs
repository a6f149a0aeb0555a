//! What an agent says: authored replies, and the runtime's own lines.

use std::borrow::Cow;

use baton_abl::program::{Reply, Subject};
use baton_abl::template::Template;
use baton_privacy::Text;
use serde_json::Value;

use crate::rules::Guarded;
use crate::turn::{Step, Turn};
use crate::{Event, Message, Offer, Role, limits};

/// The runtime's own lines. `MESSAGES` replaces any of them by its key.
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
    ConfirmInferred,
    Cancelled,
    OfferQueued,
    Menu,
    Ask,
    OneAtATime,
    InDoubt,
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
            Stock::Escalated => {
                ("escalation_format", "I have asked a person to take over. Reason: {{reason}}. Priority: {{priority}}.")
            }
            Stock::WaitingForPerson => {
                ("escalation_waiting", "Nobody has answered yet. Your message is in the queue for a person to read.")
            }
            Stock::Confirm => {
                ("tool_confirmation_request", "Shall I go ahead? {{action}}{{#if details}} ({{details}}){{/if}}")
            }
            Stock::ConfirmInferred => ("gather_infer_confirm", "Is this right? {{details}}"),
            Stock::Cancelled => ("tool_cancelled", "All right, I won't do that."),
            Stock::InDoubt => {
                ("tool_outcome_unknown", "The last attempt may have gone through, so this could do it twice.")
            }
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

impl Turn<'_> {
    pub fn has_spoken(&self) -> bool {
        self.events.iter().filter_map(Event::message).any(|message| message.role == Role::Assistant)
    }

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

    pub fn say_text(&mut self, text: Text) {
        self.say_message(Message { text, ..Message::default() });
    }

    /// Controls stay valid until the conversation moves on, or a later reply brings its own.
    pub fn retire_offers(&mut self) {
        if self.events.iter().filter_map(Event::message).all(|message| message.actions.is_empty()) {
            self.state.thread.offers.clear();
        }
    }

    pub fn say_message(&mut self, message: Message) {
        // A handler that runs again in one turn still replies once.
        if self.in_error_handler && self.events.iter().filter_map(Event::message).any(|said| said.text == message.text)
        {
            return;
        }
        if message.text.is_blank() && message.actions.is_empty() {
            return;
        }
        if self.events.len() >= limits::REPLIES {
            return self.note_error("reply_limit", "a reply was left out, because the turn has too many");
        }
        self.spend_on_saying(&message);
        if !message.actions.is_empty() {
            self.retire_offers();
        }
        self.state.thread.offers.extend(message.actions.iter().cloned());
        self.add_message(Message { role: Role::Assistant, agent: self.state.thread.agent.clone(), ..message });
    }

    pub fn compose(&mut self, reply: &Reply) -> Message {
        let replacement = reply.message_key.as_ref().and_then(|key| self.agent().messages.get(key));
        let actions = reply.controls.iter().map(|control| Offer {
            kind: control.kind.into(),
            id: control.id.clone(),
            label: self.render_or_empty(&control.label),
            value: control.value.as_ref().map(|value| self.render_or_empty(value)),
            options: control.options.clone(),
        });
        Message {
            actions: actions.collect(),
            formats: reply.formats.iter().map(|(format, text)| (format.clone(), self.render_or_empty(text))).collect(),
            text: self.render_or_empty(replacement.unwrap_or(&reply.text)),
            ..Message::default()
        }
    }

    pub async fn say(&mut self, reply: &Reply) -> Step<()> {
        let message = self.compose(reply);
        self.say_guarded(message).await
    }

    pub async fn say_guarded(&mut self, mut message: Message) -> Step<()> {
        match self.guard_text(Subject::Output, message.text.clone()).await? {
            Guarded::Passed(text) => {
                // The other formats say what the guardrail has just changed.
                message.formats.retain(|_| text == message.text);
                self.say_message(Message { text, ..message });
            }
            blocked => {
                if let escalation @ crate::turn::Move::Escalate(_) = self.stop_for(blocked) {
                    self.diverted = Some(escalation);
                }
            }
        }
        Ok(())
    }
}

//! What a turn has produced so far: messages, trace events and side effects.

use baton_abl::program::Priority;
use baton_abl::template::Template;
use baton_privacy::{LateSecrets, Text};
use serde_json::{Value, json};

use super::question::Standing;
use super::quotes::Quotes;
use super::{Result, Scope};
use crate::conceal::Conceal;
use crate::ledger::Delivery;
use crate::thread::Cause;
use crate::{EffectId, Event, Message, Ranges, Role, TraceEvent, limits};

#[derive(Default)]
pub(crate) struct Output {
    pub events: Vec<Event>,
    pub trace: Vec<TraceEvent>,
    /// The number of this turn's first message, and of its next.
    pub first_message: u32,
    pub next_message: u32,
    /// How many of the events are messages that an outside agent brought with its handoff.
    pub brought: usize,
    pub effects: Vec<SentEffect>,
    /// What each search of the project's articles found.
    pub searches: Vec<baton_nlu::knowledge::Matches>,
    pub quotes: Quotes,
    /// An escalation that a guardrail or a delegate has asked for. It runs in place of whatever would come next.
    pub escalation: Option<Box<Escalation>>,
    /// The last thing that was tried has failed, with no way to recover.
    pub has_failed: bool,
    pub has_error: bool,
    /// A model's answer was cancelled, so the turn owes no reply.
    pub was_cancelled: bool,
    /// The question that was open when the message came. Cleared by any progress, so if it is still set at the end of
    /// the turn, the message may count as not understood.
    pub stood_at: Option<Standing>,
    /// This is a start that [precedes a message](crate::Start::precedes_message), so a question waits for the next turn.
    pub defers_questions: bool,
    /// No question was open, and the message was not understood.
    pub is_miss: bool,
    /// Words in earlier messages that this turn has shown to be secret, such as a PIN typed before it was asked for.
    /// Those messages are still stored in plain form, and must be rewritten.
    pub late_secrets: Option<Box<LateSecrets>>,
}

impl Output {
    pub fn starting_at(first_message: u32) -> Output {
        Output { first_message, next_message: first_message, ..Output::default() }
    }

    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.events.iter().filter_map(Event::message)
    }
}

pub(crate) struct SentEffect {
    pub id: EffectId,
    pub delivery: Delivery,
    /// What the user would call it. A hook's effect has no name, since they did not ask for it.
    pub action: Option<String>,
    /// The user has been told how it went.
    pub is_told: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Escalation {
    pub reason: Text,
    pub priority: Priority,
    pub tags: Vec<String>,
    pub cause: Option<Cause>,
    /// The variables that `reason` prints.
    pub printed: Vec<String>,
    /// The user asked for a person at a place where the author had not planned for one.
    pub is_unplanned: bool,
}

impl Escalation {
    pub fn because(reason: Text) -> Escalation {
        let reason = if reason.is_blank() { Text::literal("The agent asked for a person") } else { reason };
        Escalation { reason, ..Escalation::default() }
    }
}

impl Scope<'_> {
    pub fn note(&mut self, kind: &'static str, data: Value) {
        self.out.has_error |= kind == "error";
        if self.out.trace.len() < limits::TRACE_EVENTS {
            self.record(kind, data);
        }
    }

    /// Adds a trace event even past the limit on their number. For those that must never be lost, such as receipts.
    pub fn record(&mut self, kind: &'static str, data: Value) {
        self.spend_on_keeping(&data);
        self.out.trace.push(TraceEvent { kind: kind.into(), agent: self.thread.agent.clone(), data });
    }

    pub fn decision(&mut self, name: &str, mut data: Value) {
        data["decision"] = name.into();
        self.note("decision", data);
    }

    pub fn note_error(&mut self, kind: &str, detail: &str) {
        self.note("error", json!({"type": kind, "message": detail}));
    }

    /// Stores a message in the conversation, and gives its number.
    pub fn push_message(&mut self, message: Message) -> u32 {
        self.out.events.push(Event::Message(message));
        self.out.next_message += 1;
        self.out.next_message - 1
    }

    /// Stores a message, and gives it to the active thread.
    pub fn add_message(&mut self, message: Message) -> u32 {
        let is_tool_call = message.role == Role::Tool;
        let number = self.push_message(message);
        if is_tool_call { &mut self.thread.tool_calls } else { &mut self.thread.messages }.insert(number);
        number
    }

    /// Adds a note that only this thread's model sees. Like its tool calls, it is never passed to another agent.
    pub fn notify_model(&mut self, text: Text) {
        if self.agent().runs_on_model() && self.has_model() {
            self.add_message(Message {
                role: Role::Tool,
                agent: self.thread.agent.clone(),
                text,
                ..Message::default()
            });
        }
    }

    /// Loads these messages: this turn's from memory, and earlier ones from the `World`.
    pub async fn load_messages(&self, numbers: &Ranges) -> Result<Vec<(u32, Message)>> {
        let earlier = numbers.within(0, self.out.first_message);
        let mut messages = if earlier.is_empty() { Vec::new() } else { self.world.history(&earlier).await? };
        if let Some(secrets) = &self.out.late_secrets {
            messages.conceal(secrets);
        }
        let own = (self.out.first_message..).zip(self.out.messages());
        messages.extend(
            own.filter(|(number, _)| numbers.contains(*number)).map(|(number, message)| (number, message.clone())),
        );
        Ok(messages)
    }

    /// The secrets that this turn has learned, where the user typed them in an earlier turn.
    pub async fn find_late_secrets(&self) -> Result<Option<LateSecrets>> {
        let earlier = self.load_messages(&Ranges::between(0, self.out.first_message)).await?;
        let typed = earlier.iter().map(|(_, message)| message).filter(|message| message.role == Role::User);
        let texts = typed.flat_map(|message| message.for_models.iter().chain([&message.text]));
        Ok(LateSecrets::find(self.vault, texts.map(Text::as_stored)))
    }

    /// Saves the last question in text that is no field's prompt, such as a model's reply. It shows what a bare answer
    /// is.
    pub fn note_free_question(&mut self, text: &Text) {
        const MOST_BYTES: usize = 160;
        let words = baton_privacy::rewrite(text.as_stored(), |_, _| {});
        let asked = words.rfind(['?', '？']).map_or(&*words, |end| &words[..end]).trim_end_matches('.');
        let sentence = asked.rsplit(['.', '!', '?', '\n']).next().unwrap_or_default().trim();
        let start = sentence.ceil_char_boundary(sentence.len().saturating_sub(MOST_BYTES));
        self.thread.free_question = Text::literal(&sentence[start..]);
    }

    pub fn note_effect(&mut self, id: EffectId, delivery: Delivery, action: String) {
        let is_in_hook = self.thread.run.is_in_hook();
        self.add_effect(SentEffect { id, delivery, action: Some(action).filter(|_| !is_in_hook), is_told: false });
    }

    pub fn add_effect(&mut self, effect: SentEffect) {
        // A hook's call is meant to repeat, so the ledger records it only when its outcome is unknown.
        if effect.action.is_some() || effect.delivery == Delivery::Unknown {
            self.shared.ledger.record(effect.id.clone(), effect.delivery);
        }
        if let Some(action) = effect.action.clone().filter(|_| effect.delivery != Delivery::NotSent) {
            let run = &mut self.thread.run;
            run.acted.retain(|(own, _)| *own != action);
            run.acted.push((action, effect.delivery == Delivery::Done));
        }
        self.out.stood_at = None;
        self.out.effects.push(effect);
    }

    pub fn escalation_for(&mut self, reason: &Template) -> Escalation {
        Escalation { printed: self.printed_by(reason), ..Escalation::because(self.render_or_empty(reason)) }
    }
}

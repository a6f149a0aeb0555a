//! A user's message arrives: it is protected, stored, checked and read.

use baton_abl::program::{HookPoint, Subject};
use baton_nlu::{Verdict, speech};
use baton_privacy::Text;
use serde_json::json;

use super::{Move, Step, Turn};
use crate::gather::Answer;
use crate::reply::Stock;
use crate::rules::Guarded;
use crate::state::Pending;
use crate::{Event, Message, Refusal, Role, Status};

/// The user's message as the active thread has it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Heard {
    pub text: Text,
    /// The message's number. A replayed request has none.
    pub number: Option<u32>,
    /// What a model may read of it, when that is not `text`.
    pub for_models: Option<Text>,
    /// It was typed in answer to a sensitive question.
    pub sensitive: bool,
    /// In place of a sensitive answer, the user asked to stop.
    pub gives_up: bool,
    /// It gave values and nothing else, so it needs no classifying and no model.
    pub plain_answer: bool,
    /// No model may be called about it: one has been, or it must not be seen.
    pub settled: bool,
    pub answers: Vec<Answer>,
    /// A free-text answer, held back while a model has the chance to read the message.
    pub tentative: Option<Answer>,
    /// Whether it has filled any field.
    pub gave_values: bool,
    /// Whether it has counted as a failed answer.
    pub counted: bool,
    pub verdict: Option<Verdict>,
    pub phrase: Option<Option<usize>>,
    /// It is a handoff's summary, which may be classified but is not the user's words.
    pub is_summary: bool,
    pub model_replied: bool,
    /// Whether the flow has already acted on it.
    pub consumed: bool,
    /// An agent that just returned unfinished, and so is not offered it again.
    pub declined_by: Option<String>,
}

impl Heard {
    /// A message that was meant for another thread, or said earlier.
    pub fn passed_on(text: Text, number: Option<u32>) -> Heard {
        Heard { text, number, ..Heard::default() }
    }
}

impl Turn<'_> {
    pub(super) async fn hear_action(&mut self, id: &str, value: Option<&str>) -> Step {
        let offer = self.state.thread.offers.iter().find(|offer| offer.id == id);
        let offer =
            offer.ok_or_else(|| Refusal::new("unknown_action", "the last reply offered no action with this id"))?;
        let text = match (offer.kind.as_str(), value) {
            ("button", _) => {
                offer.value.as_ref().map_or(id.into(), |value| self.vault.open_text(value.as_stored()).into_owned())
            }
            ("select", Some(value)) if offer.options.iter().any(|(option, _)| option == value) => value.into(),
            ("input", Some(value)) if !value.trim().is_empty() => value.into(),
            _ => return Err(Refusal::new("invalid_action_value", "this action needs a `value` that it offered").into()),
        };
        self.hear(&text, Some(id)).await
    }

    /// The control whose label the user typed, and the value that it stands for.
    fn typed_choice(&self, text: &str) -> Option<(String, String)> {
        let typed = text.trim().trim_end_matches(['.', '!']).to_lowercase();
        self.state.thread.offers.iter().find_map(|offer| {
            let open = |text: &Text| self.vault.open_text(text.as_stored()).into_owned();
            let button = (offer.kind == "button")
                .then(|| (offer.value.as_ref().map_or(offer.id.clone(), open), open(&offer.label)));
            let mut choices = offer.options.iter().cloned().chain(button);
            let (value, _) =
                choices.find(|(value, label)| label.to_lowercase() == typed || value.to_lowercase() == typed)?;
            Some((offer.id.clone(), value))
        })
    }

    pub(super) async fn hear(&mut self, text: &str, action: Option<&str>) -> Step {
        if self.state.status != Status::Active {
            let found = [self.vault.find(text, &self.project.detector), self.lookalikes_of_erased(text)].concat();
            self.store_user_message(self.vault.swap(text, &baton_privacy::Found::without_overlaps(found)));
            match &self.state.escalation {
                None => self.say_stock(Stock::Complete),
                Some(escalation) if !escalation.answered => self.say_stock(Stock::WaitingForPerson),
                Some(_) => {}
            }
            return Ok(Move::Wait);
        }
        self.load_memory().await?;
        self.state.thread.reset_count("model", "");
        let typed = self.typed_choice(text).filter(|_| action.is_none());
        let (action, text) = typed.as_ref().map_or((action, text), |(id, value)| (Some(id), value));
        let mut heard = self.read_message(text);
        match self.guard_text(Subject::Input, heard.text.clone()).await? {
            Guarded::Passed(passed) if passed == heard.text => {}
            Guarded::Passed(fixed) => heard = self.read_stored(&fixed),
            blocked => {
                self.push_message(Message {
                    unheard: true,
                    role: Role::User,
                    agent: self.state.thread.agent.clone(),
                    text: heard.text,
                    ..Message::default()
                });
                return Ok(self.stop_for(blocked));
            }
        }
        heard.number = Some(self.store_user_message(heard.text.clone()));
        self.heard = Some(heard);

        const CLOSING_WINDOW_MS: i64 = 5 * 60_000;
        let just_resolved = self
            .state
            .resolved_at
            .take()
            .is_some_and(|at| self.world.now().timestamp_millis() - at < CLOSING_WINDOW_MS);
        if just_resolved && speech::is_closing(text) {
            return self.end_conversation().await;
        }
        if self.state.thread.remote.is_some() {
            return Box::pin(self.continue_remote()).await;
        }
        self.hook(HookPoint::BeforeTurn).await?;
        if self.diverted.is_some() {
            return Ok(Move::Wait);
        }
        Box::pin(self.act_on_message(text, action)).await
    }

    async fn act_on_message(&mut self, text: &str, action: Option<&str>) -> Step {
        if self.agent().flow.is_some() {
            self.weigh_words(text);
        }
        if let Some(pending) = self.state.thread.pending.take()
            && let Some(next) = self.answer_pending(pending, text).await?
        {
            return Ok(next);
        }
        if let Some(id) = action
            && let Some(next) = self.handle_action(id).await?
        {
            return Ok(next);
        }
        let gives_up = self.state.thread.returns && self.heard.as_ref().is_some_and(|heard| heard.gives_up);
        if gives_up || self.wants_parent().await? {
            return Ok(Move::GiveBack);
        }
        if self.agent().flow.is_some()
            && let Some(next) = self.interrupt_flow(text).await?
        {
            return Ok(next);
        }
        Ok(self.apply_answers().await?.unwrap_or(Move::Resume))
    }

    /// `None` when the message is not an answer, and is to be treated like any other.
    async fn answer_pending(&mut self, pending: Pending, text: &str) -> Step<Option<Move>> {
        match pending {
            Pending::Confirmation(question) => match speech::approval(text) {
                assent if self.sets_aside(&question, assent) => Ok(None),
                assent => self.answer_confirmation(question, assent).await.map(Some),
            },
            Pending::Argument { at, .. } if self.state.thread.at == Some(at) => Ok(None),
            Pending::Argument { at, .. } => match self.apply_answers().await? {
                Some(next) => Ok(Some(next)),
                None => Ok(self.enforce_all(None).await?.or(Some(Move::Run(at)))),
            },
            Pending::Form { at } => match self.apply_answers().await? {
                Some(next) => Ok(Some(next)),
                None => self.continue_form(at).await.map(Some),
            },
            Pending::Inferred(values) => Ok(Some(self.answer_inferred(values, speech::assent(text)))),
            Pending::QueuedIntent => Ok(self.answer_offer(speech::assent(text))),
            Pending::Menu => Ok(self.answer_menu(text)),
        }
    }

    fn store_user_message(&mut self, text: Text) -> u32 {
        self.add_message(Message {
            role: Role::User,
            agent: self.state.thread.agent.clone(),
            text,
            ..Message::default()
        })
    }

    /// Stores a message in the conversation, and gives its number.
    pub fn push_message(&mut self, message: Message) -> u32 {
        self.events.push(Event::Message(message));
        self.state.messages += 1;
        self.state.messages - 1
    }

    /// Stores a message, and gives it to the active thread.
    pub fn add_message(&mut self, message: Message) -> u32 {
        let is_tool_call = message.role == Role::Tool;
        let number = self.push_message(message);
        let thread = &mut self.state.thread;
        if is_tool_call { &mut thread.tool_calls } else { &mut thread.messages }.insert(number);
        number
    }

    /// The message, if it may still say what the user wants.
    pub fn open_request(&self) -> Option<&Heard> {
        self.heard.as_ref().filter(|heard| !heard.plain_answer && (!heard.sensitive || heard.for_models.is_some()))
    }

    /// The words of the request, less its protected values.
    pub fn request_words(&self) -> Option<String> {
        let heard = self.open_request()?;
        let stored = heard.for_models.as_ref().unwrap_or(&heard.text).as_stored();
        Some(baton_privacy::rewrite(stored, |_, _| {}).into_owned())
    }

    /// Whether a model could still be asked about the message.
    pub fn may_ask_model(&self) -> bool {
        self.heard.as_ref().is_some_and(|heard| !heard.settled && !heard.plain_answer) && self.has_model()
    }

    /// Marks the message as dealt with.
    pub fn settle_message(&mut self) {
        if let Some(heard) = &mut self.heard {
            (heard.plain_answer, heard.gave_values, heard.tentative) = (true, true, None);
            heard.answers.clear();
        }
    }

    pub fn note_error(&mut self, kind: &str, detail: &str) {
        self.note("error", json!({"type": kind, "message": detail}));
    }
}

//! Asking the user for fields.

use baton_abl::program::{Field, Reply, Shape};
use baton_privacy::Text;
use serde_json::json;

use super::converse::ModelOutcome;
use super::{Move, Turn};
use crate::guardrails::say_guarded;
use crate::prompt::{Task, model_words_replies};
use crate::read::PERSON_BUTTON;
use crate::scope::{ListedOption, Result, Stock, join};
use crate::thread::Wait;
use crate::{Event, Message, Offer};

impl Turn<'_> {
    /// Records that the last reply asks for these fields, and returns their names.
    pub(super) fn announce(&mut self, fields: &[&Field]) -> Vec<String> {
        let names = Vec::from_iter(fields.iter().map(|field| field.name.clone()));
        if !names.is_empty() {
            // Asking is progress on a new request.
            self.scope.thread.completed_by = None;
            self.scope.note("dsl_prompt", json!({"mode": "gather", "missingFields": names}));
        }
        if let Some(Event::Message(question)) = self.scope.out.events.last_mut() {
            question.sensitive = fields.iter().any(|field| field.secrecy.is_some());
        }
        names
    }

    /// Asks for the fields, one to a line, each with the reason why its last answer was refused.
    pub(super) async fn ask(&mut self, fields: &[&Field], instead: Option<&Reply>) -> Result<Move> {
        if self.scope.out.defers_questions {
            return Ok(Move::Wait(Wait::Request));
        }
        // A secret is asked for alone, since among other answers it could be stored as one of them. A step's own prompt
        // may ask for several fields at once, until the user fails to give the secret.
        let has_failed = |field: &&Field| field.secrecy.is_some() && self.scope.thread.unanswered(&field.name) > 0;
        let is_in_turn = match instead {
            Some(_) => fields.iter().any(has_failed) && self.scope.current_fields().len() > 1,
            None => fields.iter().any(|field| field.secrecy.is_some()),
        };
        let was_asked_among_others = self.scope.thread.asked().len() > 1
            && fields.iter().any(|field| self.scope.thread.asked().contains(&field.name));
        let starts_over = is_in_turn && was_asked_among_others;
        let (fields, instead) = if is_in_turn { (&fields[..1], None) } else { (fields, instead) };
        let mut lists = fields.iter().filter_map(|field| field.listed.as_ref());
        if let Some(empty) = lists.find(|listed| self.scope.listed_options(listed).is_empty()) {
            let detail = format!("`{}` gives no options", empty.from.name);
            return Ok(Box::pin(self.fail_step("no_options", &detail)).await?.unwrap_or(Move::Wait(Wait::held())));
        }
        if let Some(question) = self.check_guess(fields) {
            Box::pin(say_guarded(&mut self.scope, question)).await?;
            return Ok(Move::Wait(Wait::Fields(self.announce(fields))));
        }
        let refusals = self.scope.heard.as_ref().map(|heard| heard.answers.clone()).unwrap_or_default();
        let mut lines = Vec::from_iter(starts_over.then(|| self.scope.stock(Stock::OneAtATime, &[])));
        let mut message = instead.map(|reply| self.scope.compose(reply)).unwrap_or_default();
        for field in fields {
            let reason =
                refusals.iter().find(|answer| answer.field == field.name).and_then(|answer| answer.value.clone().err());
            if let Some(retry_prompt) =
                field.retry_prompt.as_ref().filter(|_| reason.is_some_and(|own| own != Stock::Error))
            {
                lines.push(self.scope.render_or_empty(retry_prompt));
                continue;
            }
            let reason = reason.filter(|reason| self.scope.can_word(*reason));
            let parts =
                [reason.map(|reason| self.scope.stock(reason, &[])), instead.is_none().then(|| self.prompt_for(field))];
            lines.extend(join(parts.into_iter().flatten(), " "));
        }
        lines.extend((!message.text.is_blank()).then(|| message.text.clone()));
        message.text = join(lines, "\n").unwrap_or_default();
        let has_controls = !message.actions.is_empty()
            || self.scope.thread.offers.iter().any(|offer| offer.id != fields[0].name && offer.id != PERSON_BUTTON);
        // Only the first question gets its options, since a typed "2" could not say which list it is for.
        if !has_controls {
            message.actions.extend(self.select_for(fields[0]));
        }
        if model_words_replies(&self.scope) && self.scope.visit.model_rounds == 0 {
            message = Box::pin(self.reword(message)).await?;
        }
        Box::pin(say_guarded(&mut self.scope, message)).await?;
        Ok(Move::Wait(Wait::Fields(self.announce(fields))))
    }

    /// "Did you mean Paris?", for words that the reader was not sure of. A yes gives them as the answer.
    fn check_guess(&mut self, fields: &[&Field]) -> Option<Message> {
        let (field, value) = self.scope.heard.as_mut()?.guess.take()?;
        let value = Text::from_stored(value.as_str().filter(|_| fields.iter().any(|own| own.name == field))?);
        let text = self.scope.stock(Stock::Guess, &[("value", value.clone().into())]);
        let yes = Offer { value: Some(value), ..Offer::button(&field, self.scope.stock(Stock::Yes, &[])) };
        Some(Message { text, actions: vec![yes], ..Message::default() })
    }

    fn select_for(&mut self, field: &Field) -> Option<Offer> {
        if (field.options.is_empty() && field.listed.is_none()) || field.shape != Shape::Single {
            return None;
        }
        let listed = field.listed.iter().flat_map(|listed| self.scope.offer_listed(listed));
        let mut options = Vec::from_iter(listed.map(ListedOption::into_texts));
        for option in &field.options {
            options.push((Text::literal(&option.value), self.scope.label("option_label", &option.value)));
        }
        let label = self.scope.label("gather_field_label", &field.name);
        Some(Offer { kind: "select".into(), options, ..Offer::button(&field.name, label) })
    }

    /// With `[model] use = "always"`, the model puts an authored line in its own words.
    pub(super) async fn reword(&mut self, message: Message) -> Result<Message> {
        Ok(match self.converse(Task::Reword(message.text.clone())).await? {
            ModelOutcome::Replied(text) => Message { text, ..message },
            _ => message,
        })
    }

    fn prompt_for(&mut self, field: &Field) -> Text {
        let from_catalogue = field.message_key.as_ref().and_then(|key| self.scope.authored(key));
        match from_catalogue.or(field.prompt.as_ref()) {
            Some(prompt) => self.scope.render_or_empty(prompt),
            None => {
                let label = self.scope.label("gather_field_label", &field.name);
                self.scope.stock(Stock::Ask, &[("fields", label.into())])
            }
        }
    }
}

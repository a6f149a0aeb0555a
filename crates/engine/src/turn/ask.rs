//! Asking the user for fields.

use baton_abl::program::{Field, Reply, Shape};
use baton_privacy::Text;
use serde_json::json;

use super::converse::Thought;
use super::{Move, Turn};
use crate::guardrails::say_guarded;
use crate::prompt::{Task, model_words_replies};
use crate::scope::{Result, Stock, join};
use crate::thread::Wait;
use crate::{Event, Message};

impl Turn<'_> {
    /// Notes that the last reply asks for the fields, and gives their names.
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
        // Given among other answers, a secret could be taken for one of them. Only a step's own prompt asks for it so.
        let has_failed = |field: &&Field| field.secrecy.is_some() && self.scope.thread.unanswered(&field.name) > 0;
        let is_in_turn = match instead {
            Some(_) => fields.iter().any(has_failed) && self.scope.current_fields().len() > 1,
            None => fields.iter().any(|field| field.secrecy.is_some()),
        };
        let was_asked_among_others = self.scope.thread.asked().len() > 1
            && fields.iter().any(|field| self.scope.thread.asked().contains(&field.name));
        let starts_over = is_in_turn && was_asked_among_others;
        let (fields, instead) = if is_in_turn { (&fields[..1], None) } else { (fields, instead) };
        let refusals = self.scope.heard.as_ref().map(|heard| heard.answers.clone()).unwrap_or_default();
        let mut lines = Vec::from_iter(starts_over.then(|| self.scope.stock(Stock::OneAtATime, &[])));
        let mut message = instead.map(|reply| self.scope.compose(reply)).unwrap_or_default();
        for field in fields {
            let reason =
                refusals.iter().find(|answer| answer.field == field.name).and_then(|answer| answer.value.clone().err());
            if let Some(retry_prompt) = field.retry_prompt.as_ref().filter(|_| reason.is_some()) {
                lines.push(self.scope.render_or_empty(retry_prompt));
                continue;
            }
            // The stock reasons are in English.
            let reason = reason.filter(|reason| {
                self.scope.language().is_none_or(|tag| tag.starts_with("en")) || self.scope.has_own_wording(*reason)
            });
            let parts =
                [reason.map(|reason| self.scope.stock(reason, &[])), instead.is_none().then(|| self.prompt_for(field))];
            lines.extend(join(parts.into_iter().flatten(), " "));
        }
        lines.extend((!message.text.is_blank()).then(|| message.text.clone()));
        message.text = join(lines, "\n").unwrap_or_default();
        if let ([field], true) = (
            fields,
            message.actions.is_empty() && self.scope.thread.offers.iter().all(|offer| offer.id == fields[0].name),
        ) {
            let options =
                field.options.iter().map(|option| (option.value.clone(), option.value.clone())).collect::<Vec<_>>();
            let offer = crate::Offer {
                kind: "select".into(),
                id: field.name.clone(),
                label: Text::literal(&field.name),
                value: None,
                options,
            };
            message
                .actions
                .extend(Some(offer).filter(|offer| !offer.options.is_empty() && field.shape == Shape::Single));
        }
        if model_words_replies(&self.scope) && self.scope.visit.model_rounds == 0 {
            message = Box::pin(self.reword(message)).await?;
        }
        Box::pin(say_guarded(&mut self.scope, message)).await?;
        Ok(Move::Wait(Wait::Fields(self.announce(fields))))
    }

    /// With `[model] use = "always"`, the model puts an authored line in its own words.
    pub(super) async fn reword(&mut self, message: Message) -> Result<Message> {
        Ok(match self.converse(Task::Reword(message.text.clone())).await? {
            Thought::Replied(text) => Message { text, ..message },
            _ => message,
        })
    }

    fn prompt_for(&mut self, field: &Field) -> Text {
        let from_catalogue = field.message_key.as_ref().and_then(|key| self.scope.agent().messages.get(key));
        match from_catalogue.or(field.prompt.as_ref()) {
            Some(prompt) => self.scope.render_or_empty(prompt),
            None => self.scope.stock(Stock::Ask, &[("fields", field.name.replace('_', " ").into())]),
        }
    }
}

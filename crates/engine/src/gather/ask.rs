//! Asking the user for fields.

use baton_abl::program::{Field, Reply, Shape};
use baton_privacy::Text;
use serde_json::json;

use crate::Message;
use crate::model::{Task, Thought};
use crate::reply::Stock;
use crate::turn::{Move, Step, Turn};

impl Turn<'_> {
    pub fn await_answer(&mut self, fields: &[&Field]) -> Move {
        self.state.thread.asked = fields.iter().map(|field| field.name.clone()).collect();
        // Asking is progress on a new request.
        self.state.thread.completed_by = None;
        self.note("dsl_prompt", json!({"mode": "gather", "missingFields": self.state.thread.asked}));
        if let Some(crate::Event::Message(question)) = self.events.last_mut() {
            question.sensitive = fields.iter().any(|field| field.secrecy.is_some());
        }
        Move::Wait
    }

    /// Asks for the fields, one to a line, each with the reason why its last answer was refused.
    pub async fn ask(&mut self, fields: &[&Field], instead: Option<&Reply>) -> Step {
        // Given among other answers, a secret could be taken for one of them. Only a step's own prompt asks for it so.
        let has_failed =
            |field: &&Field| field.secrecy.is_some() && self.state.thread.count("unanswered", &field.name) > 0;
        let is_in_turn = match instead {
            Some(_) => fields.iter().any(has_failed) && self.current_fields().len() > 1,
            None => fields.iter().any(|field| field.secrecy.is_some()),
        };
        let was_asked_among_others = self.state.thread.asked.len() > 1
            && fields.iter().any(|field| self.state.thread.asked.contains(&field.name));
        let starts_over = is_in_turn && was_asked_among_others;
        let (fields, instead) = if is_in_turn { (&fields[..1], None) } else { (fields, instead) };
        let refusals = self.heard.as_ref().map(|heard| heard.answers.clone()).unwrap_or_default();
        let mut lines = Vec::from_iter(starts_over.then(|| self.stock(Stock::OneAtATime, &[])));
        let mut message = instead.map(|reply| self.compose(reply)).unwrap_or_default();
        for field in fields {
            let reason =
                refusals.iter().find(|answer| answer.field == field.name).and_then(|answer| answer.value.clone().err());
            if let Some(retry_prompt) = field.retry_prompt.as_ref().filter(|_| reason.is_some()) {
                lines.push(self.render_or_empty(retry_prompt));
                continue;
            }
            // The stock reasons are in English.
            let reason = reason.filter(|reason| {
                self.language().is_none_or(|tag| tag.starts_with("en")) || self.has_own_wording(*reason)
            });
            let parts =
                [reason.map(|reason| self.stock(reason, &[])), instead.is_none().then(|| self.prompt_for(field))];
            lines.extend(join(parts.into_iter().flatten(), " "));
        }
        lines.extend((!message.text.is_blank()).then(|| message.text.clone()));
        message.text = join(lines, "\n").unwrap_or_default();
        if let ([field], true) = (
            fields,
            message.actions.is_empty() && self.state.thread.offers.iter().all(|offer| offer.id == fields[0].name),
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
        if self.model_words_replies() && self.state.thread.count("model", "") == 0 {
            message = Box::pin(self.reword(message)).await?;
        }
        Box::pin(self.say_guarded(message)).await?;
        Ok(self.await_answer(fields))
    }

    /// With `[model] use = "always"`, the model puts an authored line in its own words.
    pub async fn reword(&mut self, message: Message) -> Step<Message> {
        Ok(match self.converse(Task::Reword(message.text.clone())).await? {
            Thought::Replied(text) => Message { text, ..message },
            _ => message,
        })
    }

    fn prompt_for(&mut self, field: &Field) -> Text {
        let from_catalogue = field.message_key.as_ref().and_then(|key| self.agent().messages.get(key));
        match from_catalogue.or(field.prompt.as_ref()) {
            Some(prompt) => self.render_or_empty(prompt),
            None => self.stock(Stock::Ask, &[("fields", field.name.replace('_', " ").into())]),
        }
    }
}

pub(crate) fn join(parts: impl IntoIterator<Item = Text>, separator: &str) -> Option<Text> {
    parts.into_iter().reduce(|mut whole, part| {
        whole.push_literal(separator);
        whole.push(&part);
        whole
    })
}

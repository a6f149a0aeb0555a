//! What an agent says.

use baton_abl::program::{Control, Reply};
use baton_privacy::Text;

use super::Scope;
use super::options::ListedOption;
use crate::{Message, Offer, Role, limits};

impl Scope<'_> {
    pub fn has_spoken(&self) -> bool {
        self.out.messages().skip(self.out.brought).any(|message| message.role == Role::Assistant)
    }

    pub fn say_text(&mut self, text: Text) {
        self.say_message(Message { text, ..Message::default() });
    }

    /// Removes the controls of earlier turns, when the conversation moves on or a new reply brings its own.
    pub fn retire_offers(&mut self) {
        if self.out.messages().all(|message| message.actions.is_empty()) {
            self.thread.offers.clear();
        }
    }

    pub fn say_message(&mut self, mut message: Message) {
        self.cite_quotations(&mut message.text);
        // A handler that runs again in one turn still replies once.
        if self.thread.run.is_in_failure() && self.out.messages().any(|said| said.text == message.text) {
            return;
        }
        if message.text.is_blank() && message.actions.is_empty() {
            return;
        }
        if self.out.events.len() >= limits::REPLIES + self.out.brought {
            return self.note_error("reply_limit", "a reply was left out, because the turn has too many");
        }
        self.spend_on_saying(&message);
        if !message.actions.is_empty() {
            self.retire_offers();
        }
        self.thread.offers.extend(message.actions.iter().cloned());
        let quotes = self.out.quotes.within(&message);
        self.add_message(Message { role: Role::Assistant, agent: self.thread.agent.clone(), quotes, ..message });
    }

    pub fn compose(&mut self, reply: &Reply) -> Message {
        let replacement = reply.message_key.as_ref().and_then(|key| self.authored(key));
        let mut actions = Vec::from_iter(reply.controls.iter().filter_map(|control| self.offer(control)));
        let listed = reply.listed_buttons.iter().flat_map(|listed| self.offer_listed(listed));
        actions.extend(listed.zip(1..).map(|(option, number)| listed_button(option, number)));
        Message {
            actions,
            for_models: reply.model_context.as_ref().map(|context| self.render_or_empty(context)),
            formats: reply.formats.iter().map(|(format, text)| (format.clone(), self.render_or_empty(text))).collect(),
            text: self.render_or_empty(replacement.unwrap_or(&reply.text)),
            ..Message::default()
        }
    }

    /// `None` for a select whose list is empty.
    fn offer(&mut self, control: &Control) -> Option<Offer> {
        let written = control.options.iter().map(|(value, label)| (Text::literal(value), Text::literal(label)));
        let listed = control.listed.iter().flat_map(|listed| self.offer_listed(listed));
        let options = Vec::from_iter(written.chain(listed.map(ListedOption::into_texts)));
        (control.listed.is_none() || !options.is_empty()).then(|| Offer {
            kind: control.kind.into(),
            id: control.id.clone(),
            label: self.render_or_empty(&control.label),
            value: control.value.as_ref().map(|value| self.render_or_empty(value)),
            options,
        })
    }
}

/// The button for a list item. A button's id is not protected, and ids that start with `_` are reserved. So the item's
/// id is used only if it is simple, and `option 2` or the like otherwise.
fn listed_button(option: ListedOption, number: usize) -> Offer {
    let (value, label) = option.into_texts();
    let own = value.as_stored();
    let is_simple = !own.starts_with('_') && own.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    let id = if is_simple { own.to_owned() } else { format!("option {number}") };
    Offer { value: Some(value), ..Offer::button(&id, label) }
}

pub(crate) fn join(parts: impl IntoIterator<Item = Text>, separator: &str) -> Option<Text> {
    parts.into_iter().reduce(|mut whole, part| {
        whole.push_literal(separator);
        whole.push(&part);
        whole
    })
}

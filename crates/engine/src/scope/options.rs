//! Options that come from a list variable.

use std::borrow::Cow;
use std::collections::HashSet;

use baton_abl::Span;
use baton_abl::program::{Field, FieldOption, ListedOptions};
use baton_abl::value::{equal, is_blank, to_text};
use baton_privacy::Text;
use serde_json::Value;

use super::Scope;
use crate::limits::{LISTED_OPTIONS, SHOWN_OPTIONS};

/// Both parts are in stored form, so a protected value stays a token.
pub(crate) struct ListedOption {
    pub id: Value,
    pub label: Text,
}

impl ListedOption {
    /// As a control holds it.
    pub fn into_texts(self) -> (Text, Text) {
        (Text::from_stored(to_text(&self.id)), self.label)
    }
}

impl<'a> Scope<'a> {
    /// One for each item that has an id of its own. A hidden list gives none, since it may not be shown.
    pub fn listed_options(&mut self, listed: &ListedOptions) -> Vec<ListedOption> {
        let list = self.read(&listed.from.name).filter(|slot| !slot.hidden);
        let Some(Value::Array(items)) = list.map(|slot| slot.value) else { return Vec::new() };
        let mut ids = HashSet::new();
        let items = items.into_iter().enumerate().take(LISTED_OPTIONS);
        let options = items.filter_map(|(index, item)| self.option_for(listed, item, index));
        options.filter(|option| ids.insert(option.id.clone())).collect()
    }

    /// The options to show in a reply. The trace notes it when the list is missing, or some items are left out.
    pub fn offer_listed(&mut self, listed: &ListedOptions) -> Vec<ListedOption> {
        let (mut options, name) = (self.listed_options(listed), &listed.from.name);
        options.truncate(SHOWN_OPTIONS);
        let items = self.lookup(name).and_then(|slot| slot.value.as_array().map(Vec::len));
        if items != Some(options.len()) {
            self.note("options_left_out", serde_json::json!({"from": name, "items": items, "offered": options.len()}));
        }
        options
    }

    fn option_for(&mut self, listed: &ListedOptions, item: Value, index: usize) -> Option<ListedOption> {
        let own_id = if item.is_object() { item.get("id").or(item.get("value")).cloned() } else { Some(item.clone()) };
        let own_label = item.get("label").map(|label| Text::from_stored(to_text(label)));
        let outer = self.locals.len();
        self.locals.extend((!item.is_object()).then(|| ("value".into(), item.clone())));
        self.enter_item(item, index);
        let id = match &listed.id {
            Some(template) => self.shown_value(template),
            None => own_id,
        };
        let label = listed.label.as_ref().and_then(|label| self.render(label).ok()).map(|(text, _)| text);
        self.locals.truncate(outer);
        let id = id.filter(|id| !is_blank(id) && !id.is_array() && !id.is_object())?;
        let label = label.or(own_label).filter(|label| !label.is_blank());
        let label = label.unwrap_or_else(|| Text::from_stored(to_text(&id)));
        self.spend(label.as_stored().len() + to_text(&id).len()).then_some(ListedOption { id, label })
    }

    /// Evaluates an option's id. A template of one placeholder, such as `{{id}}`, keeps the value's type.
    fn shown_value(&mut self, template: &baton_abl::template::Template) -> Option<Value> {
        match template.as_expr() {
            Some(expr) => self.evaluate(expr).ok().filter(|slot| !slot.hidden).map(|slot| slot.value),
            None => self.render(template).ok().map(|(text, _)| text.into()),
        }
    }

    /// The field as it stands now, with its list's options in plain form, for reading a message.
    pub fn with_listed_options(&mut self, field: Cow<'a, Field>) -> Cow<'a, Field> {
        let Some(listed) = &field.listed else { return field };
        let vault = self.vault;
        let plain = |option: ListedOption| FieldOption {
            value: to_text(&vault.open(&option.id)).into(),
            synonyms: vec![vault.open_text(option.label.as_stored()).into()],
        };
        let options = self.listed_options(listed).into_iter().map(plain).collect();
        // The project caches a reader for each field by its span, without these options. A span that matches none
        // bypasses it.
        let span = Span { file: usize::MAX, ..Span::default() };
        Cow::Owned(Field { options, span, ..field.into_owned() })
    }

    /// The list's own id for each value of an answer, which may give an id or a label. `None` if one is not on offer.
    pub fn among_listed(&mut self, listed: &ListedOptions, stored: &Value) -> Option<Value> {
        let (options, vault) = (self.listed_options(listed), self.vault);
        let id_of = |given: &Value| {
            let text = to_text(given).to_lowercase();
            let is_named = |option: &&ListedOption| {
                let names =
                    [to_text(&vault.open(&option.id)).into_owned(), vault.open_text(option.label.as_stored()).into()];
                names.iter().any(|name| name.to_lowercase() == text)
            };
            let exact = options.iter().find(|option| equal(&vault.open(&option.id), given));
            Some(exact.or_else(|| options.iter().find(is_named))?.id.clone())
        };
        match vault.open(stored) {
            Value::Array(items) => items.iter().map(id_of).collect(),
            one => id_of(&one),
        }
    }

    /// Clears each answer that is not among its field's options, as when the list has changed since it was given.
    pub fn withdraw_unlisted(&mut self, fields: &[Field]) {
        for (field, listed) in fields.iter().filter_map(|field| Some((field, field.listed.as_ref()?))) {
            let held = self.thread.values.get(&field.name).map(|slot| slot.value.clone());
            if held.is_some_and(|held| self.among_listed(listed, &held).is_none()) {
                self.withdraw(&field.name);
            }
        }
    }
}

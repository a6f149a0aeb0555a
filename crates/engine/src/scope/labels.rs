//! Names and values as a customer should read them.

use baton_abl::value::to_text;
use baton_privacy::Text;
use serde_json::{Map, Value};

use super::{Scope, Stock, join};

impl Scope<'_> {
    /// The author's wording under `{kind}_{name}`, or else the name as words: `next_day` gives "next day".
    pub fn label(&mut self, kind: &str, name: &str) -> Text {
        match self.authored(&format!("{kind}_{name}")) {
            Some(label) => self.render_or_empty(label),
            None if kind == "option_label" => Text::literal(&name.replace('_', " ")),
            None => Text::literal(&baton_nlu::name_as_words(name)),
        }
    }

    /// "order number: A100, bags: 3".
    pub fn details(&mut self, values: &Map<String, Value>) -> Text {
        let mut pairs = Vec::new();
        for (name, value) in values.iter().filter(|(_, value)| !value.is_null()) {
            pairs.extend(join([self.label("gather_field_label", name), self.readable(name, value)], ": "));
        }
        join(pairs, ", ").unwrap_or_default()
    }

    fn readable(&mut self, name: &str, value: &Value) -> Text {
        let agent = self.agent();
        let is_option =
            |text: &str| agent.field(name).is_some_and(|own| own.options.iter().any(|own| own.value == text));
        let listed = agent.field(name).and_then(|field| field.listed.as_ref());
        let options = listed.map(|listed| self.listed_options(listed)).unwrap_or_default();
        if let Some(option) = options.into_iter().find(|option| option.id == *value) {
            return option.label;
        }
        match value {
            Value::Bool(is_true) => self.stock(if *is_true { Stock::Yes } else { Stock::No }, &[]),
            Value::String(text) if is_option(text) => self.label("option_label", text),
            Value::Array(items) => {
                let items = Vec::from_iter(items.iter().map(|item| self.readable(name, item)));
                join(items, if value[0].is_object() { "; " } else { " + " }).unwrap_or_default()
            }
            Value::Object(parts) => self.details(parts),
            value => Text::from_stored(to_text(value)),
        }
    }
}

//! Turns plain text and plain values into stored form.

use serde_json::Value;

use crate::names::Names;
use crate::repeats::Repeats;
use crate::text::{Text, map_strings, rewrite};
use crate::vault::MOST_OPENED_BYTES;
use crate::{Detector, Entry, Found, KeyHint, Vault};

/// Given an object's key and a value under it, gives the stored form of any that must not be searched as usual.
pub type Exception<'a> = &'a dyn Fn(&str, &Value) -> Option<Value>;

impl Vault {
    /// What the detector finds, and copies of the conversation's protected values.
    pub fn find(&self, text: &str, detector: &Detector) -> Vec<Found> {
        self.with_copies(text, detector.find(text))
    }

    /// Adds copies of the conversation's protected values to what a detector has found.
    pub fn with_copies(&self, text: &str, detected: Vec<Found>) -> Vec<Found> {
        self.add_copies(text, detected, false)
    }

    fn add_copies(&self, text: &str, detected: Vec<Found>, is_of_things: bool) -> Vec<Found> {
        let (mut names, mut repeats) = (Names::default(), Repeats::default());
        for Found { kind, range, .. } in &detected {
            match &**kind {
                "name" => names.add(&text[range.clone()]),
                kind => repeats.add(kind, &text[range.clone()]),
            }
        }
        let contents = self.contents();
        let mut found = contents.secrets.find(text);
        found.extend(detected);
        // An order number that happens to equal a code is still an order number.
        if !is_of_things {
            found.extend(contents.repeats.find(text).into_iter().chain(repeats.find(text)));
        }
        found.extend(contents.names.find(text, &names, is_of_things));
        Found::without_overlaps(found)
    }

    /// The plain text, and all that is protected in it: what has a token now, and what [`Vault::find`] finds.
    pub fn reopen(&self, stored: &str, detector: &Detector) -> (String, Vec<Found>) {
        let mut spans = Vec::new();
        let plain = rewrite(stored, |token, out| {
            let start = out.len();
            out.extend(self.contents().entries.get(&token.id).filter(|_| start < MOST_OPENED_BYTES).map(Entry::text));
            let span = Found { kind: token.label.to_owned().into(), range: start..out.len(), copy_of: Some(token.id) };
            spans.extend((start < out.len()).then_some(span));
        });
        spans.extend(self.find(&plain, detector));
        (plain.into(), Found::without_overlaps(spans))
    }

    pub fn entry_for(&self, text: &str, found: &Found) -> Entry {
        let copied = found.copy_of.and_then(|id| self.entry(id));
        copied.unwrap_or_else(|| Entry::detected(&found.kind, text[found.range.clone()].into()))
    }

    /// `text` with each span, in order, swapped for a token.
    pub fn swap(&self, text: &str, spans: &[Found]) -> Text {
        let (mut stored, mut copied) = (Text::default(), 0);
        for found in spans {
            stored.push_literal(&text[copied..found.range.start]);
            stored.push(&self.keep(self.entry_for(text, found)));
            copied = found.range.end;
        }
        stored.push_literal(&text[copied..]);
        stored
    }

    pub fn protect_text(&self, text: &str, detector: &Detector) -> Text {
        self.swap(text, &self.find(text, detector))
    }

    /// The entry of a sensitive value that a tool has echoed as a number, or under its field's name. A search of text
    /// would miss those.
    fn echoed(&self, key: &str, value: &Value) -> Option<Entry> {
        let contents = self.contents();
        let mut by_name = contents.secrets.common_in(key).iter().filter_map(|id| contents.entries.get(id));
        let by_digits = || contents.entries.get(&contents.secrets.written_as(value.as_number()?)?);
        let entry = by_name.find(|entry| entry.value == *value).or_else(by_digits)?;
        Some(Entry { value: value.clone(), ..entry.clone() })
    }

    /// A plain value in stored form. A key such as `password` or `surname` says what its value is.
    pub fn protect(&self, value: &Value, detector: &Detector) -> Value {
        self.protect_except(value, detector, &|_, _| None)
    }

    /// The same, for the value of a field with this name.
    pub fn protect_field(&self, field: &str, value: &Value, detector: &Detector) -> Value {
        Walk { vault: self, detector, exception: &|_, _| None }.protect("", field, value)
    }

    pub fn protect_except(&self, value: &Value, detector: &Detector, exception: Exception) -> Value {
        let learned = || {
            let contents = self.contents();
            contents.names.count() + contents.repeats.added()
        };
        let (walk, before) = (Walk { vault: self, detector, exception }, learned());
        let stored = walk.protect("", "", value);
        // Walk again, since a record may mention a name in its `note` before the `surname` key that identifies it.
        let has_learned = (value.is_object() || value.is_array()) && learned() > before;
        if has_learned { walk.protect("", "", value) } else { stored }
    }

    /// For a value that is known not to be personal. A sensitive answer in it is still protected.
    pub fn protect_secrets(&self, value: &Value) -> Value {
        match value.as_number().and_then(|_| self.echoed("", value)) {
            Some(entry) => self.keep(entry).into(),
            None => map_strings(value, &mut |text| self.swap(text, &self.find_secrets(text)).into()),
        }
    }

    pub fn find_secrets(&self, text: &str) -> Vec<Found> {
        Found::without_overlaps(self.contents().secrets.find(text))
    }
}

struct Walk<'a> {
    vault: &'a Vault,
    detector: &'a Detector,
    exception: Exception<'a>,
}

impl Walk<'_> {
    /// The items of a list count as being under the list's key.
    fn protect(&self, parent_key: &str, key: &str, value: &Value) -> Value {
        let Walk { vault, detector, exception } = self;
        if let Some(stored) = exception(key, value) {
            return stored;
        }
        let hint = match value {
            Value::Array(items) => return items.iter().map(|item| self.protect(parent_key, key, item)).collect(),
            Value::Object(entries) => {
                return entries.iter().map(|(own, value)| (self.key(own), self.protect(key, own, value))).collect();
            }
            _ if key.is_empty() => KeyHint::Unknown,
            _ => detector.kind_of_key(parent_key, key, value),
        };
        let is_secret = || value.as_str().is_some_and(|text| !vault.find_secrets(text).is_empty());
        let entry = match (vault.echoed(key, value).filter(|_| !key.is_empty()), &hint, value) {
            (Some(secret), _, _) => secret,
            (_, KeyHint::Kind(kind), _) if !is_secret() => Entry::detected(kind, value.clone()),
            (_, KeyHint::Kind(_), Value::String(text)) => return self.around_secrets(text),
            (_, KeyHint::NotPersonal, Value::String(text)) => {
                return vault.swap(text, &vault.add_copies(text, detector.find_unmistakable(text), true)).into();
            }
            (_, _, Value::String(text)) => return vault.protect_text(text, detector).into(),
            (_, KeyHint::Unknown, Value::Number(number)) if detector.is_card_number(number) => {
                Entry::detected("card", value.clone())
            }
            _ => return value.clone(),
        };
        vault.keep(entry).into()
    }

    /// A value that is protected by its key, and holds a sensitive answer, is sensitive as a whole.
    fn around_secrets(&self, text: &str) -> Value {
        let spans = self.vault.find_secrets(text);
        match spans.as_slice() {
            [only] if only.range.len() == text.len() && only.copy_of.is_some() => self.vault.swap(text, &spans).into(),
            _ => self.vault.keep(Entry::secret("_value", text.into(), crate::REDACTED.into())).into(),
        }
    }

    /// Protects an object's key. A plain word such as `Price` is not searched for names, or paths could no longer find
    /// it.
    fn key(&self, key: &str) -> String {
        match key.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
            true => self.vault.swap(key, &self.vault.find_secrets(key)).into_stored(),
            false => self.vault.protect_text(key, self.detector).into_stored(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{REDACTED, show_tokens};

    fn shown(stored: &Value) -> Value {
        map_strings(stored, &mut |text| show_tokens(text).into())
    }

    #[test]
    fn a_record_has_the_tokens_of_what_the_customer_said_and_opens_as_it_came() {
        let (vault, detector) = (Vault::default(), Detector::default());
        let said = vault.protect_text("my name is jane doe, Jane@Example.org", &detector);
        assert_eq!(show_tokens(said.as_stored()), "my name is [[pii:name:1]] [[pii:name:2]], [[pii:email:3]]");
        let record = json!({"first_name": "Jane", "last_name": "DOE", "email": "jane@example.org", "Doe": 2});
        let stored = vault.protect(&record, &detector);
        let tokens = json!({"first_name": "[[pii:name:1]]", "last_name": "[[pii:name:2]]", "email": "[[pii:email:3]]", "Doe": 2});
        assert_eq!((shown(&stored), vault.open(&stored)), (tokens, record));
    }

    #[test]
    fn a_name_is_protected_before_the_key_that_gives_it_away() {
        let vault = Vault::default();
        let stored = vault.protect(&json!({"note": "okonjo", "surname": "Okonjo"}), &Detector::default());
        assert!(!stored.to_string().to_lowercase().contains("okonjo"), "{stored}");
    }

    #[test]
    fn a_sensitive_answer_stays_sensitive_under_a_telling_key() {
        let vault = Vault::default();
        vault.keep(Entry::secret("street", "12 Elm Street".into(), REDACTED.into()));
        for street in ["12 elm street", "12 Elm Street, Flat 2"] {
            let stored = vault.protect(&json!({"street": street}), &Detector::default());
            assert_eq!(vault.show(stored["street"].as_str().unwrap()), REDACTED);
        }
    }
}

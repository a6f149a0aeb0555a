//! Tools' names and schemas, within what every provider accepts.

use std::borrow::Cow;
use std::collections::HashMap;

use baton_engine::ToolSpec;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

/// Baton checks these itself. Providers disagree on patterns' syntax, and llama.cpp fails on a long length, so the
/// model is told of them in words.
const SAID_IN_WORDS: [(&str, &str); 3] =
    [("pattern", "Matches the pattern"), ("minLength", "Fewest characters:"), ("maxLength", "Most characters:")];

pub(super) struct Tool<'a> {
    pub name: Cow<'a, str>,
    pub description: &'a str,
    pub schema: Value,
}

/// ABL names may be of any length and alphabet, and providers take 64 ASCII characters.
pub(super) fn safe_name(name: &str) -> Cow<'_, str> {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if name.len() <= 64 && name.chars().all(is_safe) {
        return name.into();
    }
    let kept: String = name.chars().map(|c| if is_safe(c) { c } else { '_' }).take(55).collect();
    format!("{kept}_{}", hex::encode(&Sha256::digest(name)[..4])).into()
}

/// The names that a request has changed, so that a reply's can be changed back.
#[derive(Default)]
pub(super) struct Renamed(HashMap<String, String>);

impl Renamed {
    fn add<'n>(&mut self, name: &'n str) -> Cow<'n, str> {
        let safe = safe_name(name);
        if safe != name {
            self.0.insert(safe.to_string(), name.into());
        }
        safe
    }

    pub fn tool<'a>(&mut self, spec: &'a ToolSpec) -> Tool<'a> {
        let description = if spec.description.trim().is_empty() { &spec.name } else { &spec.description };
        Tool { name: self.add(&spec.name), description, schema: self.schema(&spec.parameters) }
    }

    fn schema(&mut self, own: &Value) -> Value {
        let mut schema = Map::new();
        for (key, value) in own.as_object().into_iter().flatten() {
            let list = || value.as_array().into_iter().flatten();
            let portable = match key.as_str() {
                "properties" => {
                    let properties = value.as_object().into_iter().flatten();
                    properties.map(|(name, own)| (self.add(name).into_owned(), self.schema(own))).collect()
                }
                "required" => list().filter_map(Value::as_str).map(|name| Value::from(safe_name(name))).collect(),
                "items" => self.schema(value),
                "anyOf" => list().map(|own| self.schema(own)).collect(),
                "enum" if list().next().is_none() => continue,
                _ => value.clone(),
            };
            schema.insert(key.clone(), portable);
        }
        for (key, words) in SAID_IN_WORDS {
            if let Some(value) = schema.shift_remove(key) {
                let before = schema.get("description").and_then(Value::as_str).unwrap_or_default();
                let all = format!("{before} {words} {}", baton_abl::value::to_text(&value));
                schema.insert("description".into(), all.trim().into());
            }
        }
        match schema.get("type").and_then(Value::as_str) {
            Some("array") if !schema.contains_key("items") => {
                _ = schema.insert("items".into(), self.schema(&Value::Null))
            }
            None if !schema.contains_key("anyOf") => {
                let any = ["string", "number", "boolean", "object"].map(|kind| json!({"type": kind}));
                let list = json!({"type": "array", "items": {"anyOf": any}});
                schema.insert("anyOf".into(), any.into_iter().chain([list]).collect());
            }
            _ => {}
        }
        schema.into()
    }

    pub fn original(&self, name: &str) -> String {
        self.0.get(name).map_or(name, String::as_str).into()
    }

    pub fn restore(&self, arguments: Value) -> Value {
        if self.0.is_empty() { arguments } else { with_keys(arguments, &|key| self.original(&key)) }
    }

    /// An earlier call's arguments, under the names that the model knows.
    pub fn apply(&self, arguments: &Value) -> Value {
        let rename =
            |key: String| Some(safe_name(&key).into_owned()).filter(|safe| self.0.contains_key(safe)).unwrap_or(key);
        with_keys(arguments.clone(), &rename)
    }
}

fn with_keys(value: Value, rename: &impl Fn(String) -> String) -> Value {
    match value {
        Value::Object(entries) => entries.into_iter().map(|(key, own)| (rename(key), with_keys(own, rename))).collect(),
        Value::Array(items) => items.into_iter().map(|item| with_keys(item, rename)).collect(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_list_has_typed_items_and_limits_are_put_in_words() {
        let own = json!({"type": "object", "properties": {
            "bare": {"type": "array"},
            "nested": {"anyOf": [{"type": "array", "items": {}}]},
            "pattern": {"type": "string", "pattern": "(?i)^a\\d$", "maxLength": 9000, "description": "A code."},
        }});
        let properties = Renamed::default().schema(&own)["properties"].take();
        assert_eq!(properties["bare"]["items"]["anyOf"][0], json!({"type": "string"}));
        assert_eq!(properties["nested"]["anyOf"][0], properties["bare"]);
        let description = "A code. Matches the pattern (?i)^a\\d$ Most characters: 9000";
        assert_eq!(properties["pattern"], json!({"type": "string", "description": description}));
    }

    #[test]
    fn a_name_that_providers_refuse_is_changed_and_changed_back() {
        let parameters = json!({"type": "object", "properties": {"größe": {"type": "string"}}, "required": ["größe"]});
        let spec = ToolSpec { name: "prüfen".repeat(20), description: String::new(), parameters };
        let mut renamed = Renamed::default();
        let Tool { name, schema, .. } = renamed.tool(&spec);
        assert!(name.is_ascii() && name.len() == 64 && renamed.original(&name) == spec.name);
        let key = schema["required"][0].as_str().unwrap();
        assert!(key.is_ascii() && schema["properties"].get(key).is_some());
        let (ours, theirs) = (json!({"größe": "M", "ö": 1}), json!({key: "M", "ö": 1}));
        assert_eq!((renamed.apply(&ours), renamed.restore(theirs.clone())), (theirs, ours));
    }
}

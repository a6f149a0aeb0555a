//! A test, as its YAML file has it.

use std::fmt;

use baton_engine::{FailureKind, Status};
use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a block whose keys are all optional, and are written only when they are set.
macro_rules! block {
    ($(#[$meta:meta])* struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $kind:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name { $($(#[$field_meta])* #[serde(skip_serializing_if = "is_default")] pub $field: $kind,)* }
    };
}

type Object = Map<String, Value>;

block! {
    struct Case {
        name: Option<String>,
        user_id: Option<String>,
        channel: Option<String>,
        language: Option<String>,
        timezone: Option<String>,
        now: Option<DateTime<Utc>>,
        values: Object,
        metadata: Object,
        /// What earlier conversations have stored, by path.
        memory: Object,
        agent: Option<String>,
        handoff: Object,
        real_model: bool,
        /// Answers for any step that has none of its own, by tool or remote agent.
        tools: Object,
        steps: Vec<Step>,
    }
}

block! {
    /// A first step with no input is the start of the conversation.
    struct Step {
        say: Option<String>,
        choose: Option<Choice>,
        desk: Option<String>,
        resolve: Option<String>,
        /// What the remote agent that is at work posts to its callback.
        callback: Option<RemoteAnswer>,
        /// The time for that callback runs out.
        callback_expires: bool,
        /// With `resolve`.
        fields: Object,
        model: Option<Vec<ModelAnswer>>,
        tools: Object,
        expect: Expect,
    }
}

block! {
    struct Choice {
        id: String,
        value: Option<String>,
    }
}

block! {
    struct ModelAnswer {
        say: String,
        call: Option<String>,
        with: Object,
        /// Further calls in the same answer.
        also: Vec<ModelAnswer>,
        fail: Option<FailureKind>,
    }
}

block! {
    struct RemoteAnswer {
        say: String,
        values: Object,
        /// The remote agent waits for the user's next message.
        continues: bool,
        /// On an asynchronous route, it will call back.
        working: bool,
        /// It asks for a person, for this reason.
        escalate: Option<String>,
    }
}

block! {
    struct Expect {
        reply: Texts,
        reply_is: Option<String>,
        reply_lacks: Texts,
        agent: Option<String>,
        status: Option<Status>,
        values: Object,
        receipt: Object,
        called: Object,
        not_called: Texts,
        saw: IndexMap<String, Texts>,
        never_saw: IndexMap<String, Texts>,
    }
}

impl Expect {
    pub fn asserts(&self) -> bool {
        let lists = [&self.reply, &self.reply_lacks, &self.not_called]
            .into_iter()
            .chain(self.saw.values())
            .chain(self.never_saw.values());
        let has_text = lists.flat_map(|texts| &texts.0).any(|text| !text.is_empty());
        let has_object = [&self.values, &self.receipt, &self.called].iter().any(|object| !object.is_empty());
        has_text || has_object || self.reply_is.is_some() || self.agent.is_some() || self.status.is_some()
    }
}

/// One text, or a list of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Texts(pub Vec<String>);

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Texts, D::Error> {
        struct OneOrMany;

        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Texts;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text in quotes, or a list of texts")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Texts, E> {
                Ok(Texts(vec![text.into()]))
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Texts, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Texts, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Texts)
            }
        }

        deserializer.deserialize_any(OneOrMany)
    }
}

const MOST_OPEN_BRACKETS: usize = 1_000;

/// The documents of a YAML file, which has `---` between them. Empty ones are left out.
pub fn yaml_documents<T: de::DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    let text = with_plain_indentation(&baton_abl::typed::lines(text));
    // The parser refuses deep nesting too, but only after a scan that is quadratic in it.
    let mut open_brackets = text.bytes().scan(0_usize, |open, byte| {
        *open = (*open + usize::from(b"[{".contains(&byte))).saturating_sub(b"]}".contains(&byte).into());
        Some(*open)
    });
    if open_brackets.any(|open| open > MOST_OPEN_BRACKETS) {
        return Err(format!("this file has over {MOST_OPEN_BRACKETS} brackets open at once"));
    }
    let explained = |error: serde_norway::Error| {
        let line = error.location().map_or(0, |at| at.line().saturating_sub(1));
        let is_tabbed = text.lines().nth(line).is_some_and(|line| line.trim_start_matches(' ').starts_with('\t'));
        let cause = is_tabbed
            .then_some("YAML is indented with spaces, not tabs")
            .or(baton_abl::typed::pasted_cause(&text, line));
        cause.map_or(error.to_string(), |cause| format!("line {}: {cause} ({error})", line + 1))
    };
    let documents = serde_norway::Deserializer::from_str(&text);
    let documents = documents.map(Option::<T>::deserialize).collect::<Result<Vec<_>, _>>().map_err(explained)?;
    Ok(documents.into_iter().flatten().collect())
}

/// Text pasted from a web page is often indented with no-break spaces, which YAML would take for part of a key.
fn with_plain_indentation(text: &str) -> String {
    let plain = |line: &str| {
        let content = line.trim_start_matches([' ', '\u{a0}']);
        line[..line.len() - content.len()].replace('\u{a0}', " ") + content
    };
    text.split_inclusive('\n').map(plain).collect()
}

impl Case {
    /// A file holds one test or several.
    pub fn parse(text: &str) -> Result<Vec<Case>, String> {
        let cases = yaml_documents(text)?;
        if cases.is_empty() { Err("this file holds no test".into()) } else { Ok(cases) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_break_spaces_indent_and_stay_in_a_value() {
        let documents: Vec<Value> = yaml_documents("order:\n\u{a0} total: 5\u{a0}€\n").unwrap();
        assert_eq!(documents, [serde_json::json!({"order": {"total": "5\u{a0}€"}})]);
    }
}

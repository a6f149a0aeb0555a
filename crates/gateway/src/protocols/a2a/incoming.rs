//! Reading an A2A message: its text, and the data part that a task's first message may have.

use ::a2a::{A2AError, Message, PartContent};
use baton_abl::program::{Program, SUMMARY_KEY};
use baton_engine::{Referral, Role, Said, limits};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::errors::Outcome;
use crate::http::problem::{ApiResult, Problem};
use crate::http::validate::{checked_message, checked_name};
use crate::protocols::dialogue::read_object;

pub(super) struct Incoming {
    /// Its idempotency key.
    pub id: String,
    pub text: Option<String>,
    pub data: Map<String, Value>,
}

impl Incoming {
    pub fn read(message: Message) -> Outcome<Incoming> {
        if message.role != ::a2a::Role::User {
            return Err(A2AError::invalid_params("a message's `role` must be ROLE_USER").into());
        }
        let (mut texts, mut data) = (Vec::new(), Map::new());
        for part in message.parts {
            match part.content {
                PartContent::Text(text) => texts.push(text),
                PartContent::Data(Value::Object(fields)) => data.extend(fields),
                PartContent::Data(_) => return Err(A2AError::invalid_params("a data part must be an object").into()),
                PartContent::Raw(_) | PartContent::Url(_) => return Err(A2AError::content_type_not_supported().into()),
            }
        }
        let text = texts.join("\n");
        let is_data_alone = text.trim().is_empty() && !data.is_empty();
        let text = if is_data_alone { None } else { Some(checked_message(text)?) };
        Ok(Incoming { id: checked_name("messageId", message.message_id)?, text, data })
    }
}

/// How a task starts.
#[derive(Debug, PartialEq)]
pub(super) struct Beginning {
    /// Those of `POST /v1/conversations`.
    pub fields: Map<String, Value>,
    pub referral: Referral,
    /// The first message, unless it came with a handoff and so is in the referral.
    pub text: Option<String>,
}

/// The keys that another Baton adds to the fields of a handoff object.
#[derive(Deserialize)]
struct Envelope {
    handoff_from: Option<String>,
    #[serde(rename = "_handoff_summary")]
    summary: Option<String>,
    history: Option<Vec<Earlier>>,
}

#[derive(Deserialize)]
struct Earlier {
    role: Role,
    text: String,
}

impl Beginning {
    pub fn read(program: &Program, text: Option<String>, mut fields: Map<String, Value>) -> ApiResult<Beginning> {
        fields.retain(|_, value| !value.is_null());
        let mut envelope = Map::from_iter(fields.shift_remove_entry("history"));
        if let Some(Value::Object(object)) = fields.get_mut("handoff") {
            envelope.extend(["handoff_from", SUMMARY_KEY].iter().filter_map(|key| object.shift_remove_entry(*key)));
            // The caller's intents are not this project's.
            object.shift_remove("intent");
        }
        let Envelope { handoff_from, summary, history } = read_object(envelope)?;
        let has_values = fields.get("handoff").is_some_and(|object| *object != Value::Object(Map::new()));

        // A route's `TO` may be the caller's own name for this whole project.
        let named = fields.get("agent").and_then(Value::as_str);
        let means_project = named.map_or(fields.contains_key("handoff"), |name| {
            handoff_from.is_some() && (name == program.entry || !program.agents.contains_key(name))
        });
        if means_project || (named.is_none() && history.is_some()) {
            fields.insert("agent".into(), program.entry.clone().into());
            if !program.is_entry_point(&program.entry) && !has_values {
                fields.shift_remove("agent");
                fields.shift_remove("handoff");
            }
        }
        if !fields.contains_key("agent") {
            return Ok(Beginning { fields, referral: Referral::default(), text });
        }

        // Beside a history, the text only repeats a part of the handoff, for agents that read no data.
        let history = match history {
            Some(history) => checked_history(history)?,
            None => Vec::from_iter(text.map(Said::ByUser)),
        };
        let from = handoff_from.map(|name| checked_name("handoff_from", name)).transpose()?;
        let summary = summary.filter(|summary| !summary.trim().is_empty()).map(checked_message).transpose()?;
        Ok(Beginning { fields, referral: Referral { from, summary, history }, text: None })
    }
}

fn checked_history(history: Vec<Earlier>) -> ApiResult<Vec<Said>> {
    if history.len() > limits::TRANSCRIPT_MESSAGES {
        let detail = format!("`history` may have at most {} messages", limits::TRANSCRIPT_MESSAGES);
        return Err(Problem::invalid("invalid_field", detail));
    }
    let turn_replies = history.into_iter().filter(|earlier| !earlier.text.trim().is_empty());
    let checked = |Earlier { role, text }| {
        checked_message(text).map(if role == Role::User { Said::ByUser } else { Said::ToUser })
    };
    turn_replies.map(checked).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn beginning(entry_points: &str, data: Value) -> Beginning {
        let abl = "AGENT: Front\nGOAL: \"Route\"\nHANDOFF:\n  - TO: Back\n    WHEN: true\nAGENT: Back\nGOAL: \"Help\"";
        let settings = format!("entry_points = {entry_points}");
        let files = [("agents/all.agent.abl".into(), abl.into()), ("baton.toml".into(), settings)];
        let program = baton_abl::compile(&files.into()).program;
        Beginning::read(&program, Some("hello".into()), serde_json::from_value(data).unwrap()).unwrap()
    }

    #[test]
    fn a_name_for_the_whole_project_means_its_entry_agent() {
        let empty = json!({"agent": "Partner", "handoff": {"handoff_from": "Hub", "intent": null}, "history": []});
        let filled = json!({"agent": "Partner", "handoff": {"handoff_from": "Hub", "order": 7}, "history": []});
        for (entry_points, data, fields) in [
            ("[]", &empty, json!({})),
            ("[\"Front\"]", &empty, json!({"agent": "Front", "handoff": {}})),
            // The engine refuses this one, so that the value is not dropped in silence.
            ("[]", &filled, json!({"agent": "Front", "handoff": {"order": 7}})),
            // So too a mistyped name, from a caller that is not a route.
            ("[\"Front\"]", &json!({"agent": "Bakc"}), json!({"agent": "Bakc"})),
        ] {
            assert_eq!(json!(beginning(entry_points, data.clone()).fields), fields, "{entry_points} {data}");
        }
    }

    #[test]
    fn text_is_a_message_or_else_the_request_that_comes_with_a_handoff() {
        assert_eq!(beginning("[]", json!({"user_id": "u1"})).text.as_deref(), Some("hello"));
        let with_handoff = beginning("[\"Back\"]", json!({"agent": "Back"}));
        assert_eq!((with_handoff.text, with_handoff.referral.history), (None, vec![Said::ByUser("hello".into())]));
        assert_eq!(beginning("[\"Back\"]", json!({"agent": "Back", "history": []})).referral.history, []);
    }
}

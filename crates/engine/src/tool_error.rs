//! What a tool says when it refuses a call. It is protected and guarded like a result, and then cut to length.

use baton_abl::program::Subject;
use baton_abl::value::{depth, to_text, weight};
use baton_privacy::{Piece, REDACTED, Text, pieces};
use serde_json::{Map, Value};

use crate::Failure;
use crate::guardrails::guard_value;
use crate::scope::{Result, Scope};

const LONGEST_REASON: usize = 2_000;
const LARGEST_BODY: usize = 16 << 10;
/// Where JSON errors keep their sentence: `detail` in RFC 9457, `error_description` in OAuth, and the usual others.
const SENTENCE_KEYS: [&str; 4] = ["message", "detail", "error_description", "error"];
/// A hidden value that is shorter is taken out only where it stands alone, or it would be found in every word.
const SHORTEST_INSIDE: usize = 3;

/// Gives the failure with the tool's reason added to `detail`, and with `said` as JSON in stored form.
/// `sent` are the call's arguments, and `shown` those of them that a model may see.
pub(crate) async fn take_error(
    scope: &mut Scope<'_>,
    mut failure: Failure,
    sent: &Map<String, Value>,
    shown: &Map<String, Value>,
) -> Result<Failure> {
    let said = std::mem::take(&mut failure.said);
    let said = said.trim_start_matches('\u{feff}').trim();
    let parsed = serde_json::from_str(said).ok().filter(|body| depth(body) < baton_abl::limits::NESTING);
    let mut body = parsed.unwrap_or_else(|| Value::from(said));
    if baton_abl::value::is_blank(&body) || body == Value::from(Map::new()) {
        return Ok(failure);
    }
    scope.spend_on_detecting(said.len());

    // A result is limited to what the tool declares. An error declares nothing, and often quotes the request.
    let variables = scope.thread.values.values().filter(|slot| slot.hidden).map(|slot| scope.vault.open(&slot.value));
    let arguments = sent.iter().filter(|(name, _)| !shown.contains_key(*name)).map(|(_, value)| value.clone());
    let mut hidden = Vec::new();
    variables.chain(arguments).for_each(|value| collect_scalars(&value, &mut hidden));
    scope.spend_on_detecting(said.len() * hidden.len() / 64);
    redact(&mut body, &hidden);

    let protected = scope.vault.protect(&body, &scope.project.detector);
    let Ok(body) = guard_value(scope, Subject::ToolOutput, protected).await? else { return Ok(failure) };
    failure.detail = format!("{}: {}", failure.detail, shortened(&reason(&body)).as_stored());
    if weight(&body) <= LARGEST_BODY {
        failure.said = body.to_string();
    }
    Ok(failure)
}

/// The body that [`take_error`] has kept.
pub(crate) fn error_body(failure: &Failure) -> Value {
    serde_json::from_str(&failure.said).unwrap_or_default()
}

fn collect_scalars(value: &Value, into: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_scalars(item, into)),
        Value::Object(entries) => entries.values().for_each(|entry| collect_scalars(entry, into)),
        Value::String(_) | Value::Number(_) => into.push(to_text(value).into()),
        Value::Null | Value::Bool(_) => {}
    }
}

fn redact(value: &mut Value, hidden: &[String]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, hidden)),
        Value::Object(entries) => entries.values_mut().for_each(|entry| redact(entry, hidden)),
        Value::Null | Value::Bool(_) => {}
        _ if hidden.iter().any(|own| *own == to_text(value)) => *value = REDACTED.into(),
        Value::String(text) => {
            for own in hidden.iter().filter(|own| own.len() >= SHORTEST_INSIDE) {
                *text = text.replace(own, REDACTED);
            }
        }
        Value::Number(_) => {}
    }
}

/// The body's own sentence if it has one, and else all of it.
fn reason(body: &Value) -> String {
    fn sentence(object: &Value) -> Option<&str> {
        SENTENCE_KEYS.iter().find_map(|key| object[key].as_str())
    }
    let found = body.as_str().or_else(|| sentence(body)).or_else(|| sentence(&body["error"]));
    found.map_or_else(|| to_text(body).into(), String::from)
}

/// Never ends inside a token.
fn shortened(stored: &str) -> Text {
    let mut text = Text::default();
    for piece in pieces(stored) {
        let room = LONGEST_REASON.saturating_sub(text.as_stored().len());
        match piece {
            Piece::Literal(words) if words.len() > room => {
                text.push_literal(&words[..words.floor_char_boundary(room)]);
                text.push_literal("…");
                break;
            }
            _ if room == 0 => break,
            Piece::Literal(words) => text.push_literal(words),
            Piece::Token(token) => text.push(&token.into()),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_reason_is_the_bodys_sentence_or_else_all_of_it() {
        let cases = [
            (json!("Sold out"), "Sold out"),
            (json!({"error": "conflict", "message": "Sold out"}), "Sold out"),
            (json!({"error": {"message": "Sold out"}}), "Sold out"),
            (json!({"errors": ["Sold out"]}), r#"{"errors":["Sold out"]}"#),
        ];
        for (body, expected) in cases {
            assert_eq!(reason(&body), expected);
        }
        assert_eq!(shortened(&"é".repeat(5_000)).as_stored(), "é".repeat(1_000) + "…");
    }

    #[test]
    fn a_hidden_value_is_taken_out_of_whatever_quotes_it() {
        let mut body = json!({"input": {"customer": "C-77", "risk": 9}, "message": "C-77 has 19 orders", "count": 19});
        redact(&mut body, &["C-77".into(), "9".into()]);
        let message = format!("{REDACTED} has 19 orders");
        assert_eq!(body, json!({"input": {"customer": REDACTED, "risk": REDACTED}, "message": message, "count": 19}));
    }
}

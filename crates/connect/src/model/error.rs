//! What a provider's error says.

use std::time::Duration;

use baton_engine::{ErrorCodes, Failure, FailureKind};
use serde_json::Value;

use crate::http::Attempt;

const LONGEST_MESSAGE: usize = 2_000;
/// Errors in the middle of a stream that another attempt would meet again.
const LASTING: [&str; 4] = ["invalid_request_error", "validationException", "invalid_prompt", "INVALID_ARGUMENT"];

/// A type or a code goes into traces and logs, so anything but a short name is left out.
fn name(value: &Value) -> Option<String> {
    let name = value.as_str()?;
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    (is_name && (1..=64).contains(&name.len())).then(|| name.into())
}

/// Adds what the error object says. Most providers put it under `error`, and Gemini sometimes in a list.
fn explain(attempt: &mut Attempt, body: &Value, named_in_header: Option<&str>) {
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
    let details = || error["details"].as_array().into_iter().flatten();
    let error_type = name(&named_in_header.into()).or_else(|| name(&error["type"])).or_else(|| name(&error["status"]));
    let code = name(&error["code"]).or_else(|| details().find_map(|detail| name(&detail["reason"])));

    let failure = &mut attempt.failure;
    let names = Vec::from_iter(error_type.iter().chain(&code).map(String::as_str));
    if !names.is_empty() {
        failure.detail += &format!(" ({})", names.join(", "));
    }
    if let Some(message) = [&error["message"], &error["Message"], error].into_iter().find_map(Value::as_str) {
        failure.said = message.into();
    }
    failure.said.truncate(failure.said.floor_char_boundary(LONGEST_MESSAGE));
    // OpenAI gives 429 for an empty account too.
    attempt.may_repeat &= !names.contains(&"insufficient_quota");
    failure.codes = Some(ErrorCodes { status: failure.status(), error_type, code }.into());

    // Gemini asks for a pause in the body, and not in a header.
    let pause = details().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok());
    attempt.retry_after = attempt.retry_after.or(pause.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()));
}

pub(super) async fn of_response(response: reqwest::Response) -> Attempt {
    // Bedrock's header holds the type, and then a URL.
    let header = response.headers().get("x-amzn-errortype").and_then(|value| value.to_str().ok());
    let error_type = header.and_then(|header| header.split(':').next()).map(String::from);
    let mut attempt = Attempt::of_response(response).await;
    let body = serde_json::from_str(&attempt.failure.said).unwrap_or_default();
    explain(&mut attempt, &body, error_type.as_deref());
    attempt
}

/// An error that comes after a status of 200, such as Anthropic's "overloaded".
pub(super) fn in_reply(event: &Value) -> Attempt {
    let mut attempt =
        Attempt { may_repeat: true, ..Failure::new(FailureKind::Status, "the model reported an error").into() };
    explain(&mut attempt, event, None);
    attempt.is_bad_request = LASTING.iter().any(|name| attempt.failure.detail.contains(name));
    attempt.may_repeat &= !attempt.is_bad_request;
    attempt
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_providers_error_gives_its_type_its_code_and_its_words() {
        let key = json!([{"reason": "API_KEY_INVALID"}]);
        let cases = [
            (
                json!({"error": {"message": "No", "type": "invalid_request_error", "code": "invalid_api_key"}}),
                "(invalid_request_error, invalid_api_key)",
                false,
            ),
            (
                json!({"type": "error", "error": {"type": "overloaded_error", "message": "No"}}),
                "(overloaded_error)",
                true,
            ),
            (
                json!([{"error": {"code": 400, "message": "No", "status": "INVALID_ARGUMENT", "details": key}}]),
                "(INVALID_ARGUMENT, API_KEY_INVALID)",
                false,
            ),
            (json!({"error": {"message": "No", "code": "insufficient_quota"}}), "(insufficient_quota)", false),
            (json!({"error": "No"}), "an error", true),
            (json!({"message": "No", "code": "ann@example.com is unknown"}), "an error", true),
        ];
        for (body, ending, may_repeat) in cases {
            let attempt = in_reply(&body);
            assert!(attempt.failure.detail.ends_with(ending), "{}", attempt.failure.detail);
            assert_eq!((attempt.failure.said.as_str(), attempt.may_repeat), ("No", may_repeat), "{body}");
        }
    }
}

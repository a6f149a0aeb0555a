//! Why a tool refused a call, and signing in to one.

use crate::support::*;

fn booking(tools: &Mock, more: &str) -> baton_abl::Sources {
    project(&format!(
        r#"
AGENT: A
GOAL: "Book"
TOOLS:
  book(seat: string, customer: string) -> object
    confirm: never
    parameters:
      customer:
        hidden: true
        default: "C-7731"
{more}
---
[tools.book]
url = "{}"
"#,
        tools.url
    ))
}

const FLOW: &str = r#"FLOW:
  ask:
    REASONING: false
    GATHER: seat
    CALL: book(seat)
    ON_FAIL:
      RESPOND: "{{_error.status}} {{_error.body.free}} | {{_error.message}}"
      THEN: COMPLETE
    THEN: COMPLETE
"#;

fn refusal() -> Reply {
    Reply::error(
        422,
        json!({"message": "Seat taken by kim@example.org", "free": "14C", "input": {"customer": "C-7731"}}),
    )
}

#[tokio::test]
async fn a_tools_reason_reaches_the_model_and_the_trace_protected() {
    let (tools, model) = (
        Mock::in_turn([refusal()]).await,
        Mock::in_turn([call("book", json!({"seat": "12A"})), say("Try 14C.")]).await,
    );
    let server = Server::with(&booking(&tools, ""), Some(&model)).await;
    let chat = server.chat().await;
    assert_eq!(chat.say("Book 12A").await, "Try 14C.");
    assert_eq!(tools.requests()[0].json["customer"], "C-7731");
    let seen = model.requests()[1].last_text().to_owned();
    assert!(
        seen.contains("Seat taken by [[pii:email:1]]") && seen.contains("14C") && !seen.contains("C-7731"),
        "{seen}"
    );
    let event = chat.events("tool_call").await.remove(0);
    assert_eq!(
        json!([event["status"], event["message"]]),
        json!([422, "the reply had status 422: Seat taken by [[pii:email:1]]"])
    );
    assert!(!server::dump(&server.database).await.contains("kim@example.org"));
}

#[tokio::test]
async fn on_fail_reads_a_bounded_reason() {
    let page = Reply::Raw(503, vec![("content-type", "text/html".into())], "<h1>Stack trace</h1>".into());
    let long = Reply::Raw(400, Vec::new(), "word ".repeat(10_000));
    let cases = [
        (refusal(), "422 14C | the reply had status 422: Seat taken by", 100),
        (page, "| the reply had status 503", 40),
        (long, "word word", 2_100),
    ];
    for (reply, expected, longest) in cases {
        let tools = Mock::in_turn([reply]).await;
        let said = Talk::new(&booking(&tools, FLOW), None).await.say("12A").await;
        assert!(said.contains(expected) && said.len() < longest, "{said}");
    }
}

#[tokio::test]
async fn a_refused_access_token_is_dropped_and_never_quoted() {
    let grant = |token: &str| Reply::json(json!({"access_token": token, "expires_in": 3600}));
    let issuer = Mock::in_turn([grant("token-1"), grant("token-2"), grant("token-3")]).await;
    let revoked = Reply::error(401, json!({"error": "token-3 is revoked"}));
    let tools = Mock::in_turn([Reply::status(401), Reply::json(json!({})), revoked]).await;
    let mut sources = booking(&tools, FLOW);
    *sources.get_mut("baton.toml").unwrap() += &format!(
        "\noauth = {{ token_url = \"{}\", client_id = \"app\", secret = \"key\", audience = \"seats\", resource = \"https://seats.example\" }}",
        issuer.url
    );
    let server = Server::with(&sources, None).await;
    server.put("/v1/secrets/key", json!({"value": "client-secret"})).await;
    assert!(!server.chat().await.say("12A").await.contains("status"));
    let said = server.chat().await.say("12B").await;
    assert!(said.contains("is revoked") && !said.contains("token-3"), "{said}");

    let bearers = Vec::from_iter(
        tools.requests().iter().map(|request| request.header("authorization").replace("Bearer token-", "")),
    );
    assert_eq!(bearers, ["1", "2", "2", "3"]);
    assert_eq!(
        issuer.requests()[0].text(),
        "grant_type=client_credentials&audience=seats&resource=https%3A%2F%2Fseats.example"
    );
}

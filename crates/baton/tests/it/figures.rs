//! Each usage figure has a list with exactly the rows that it counts.

use crate::support::*;

const SHOP: &str = r#"
SUPERVISOR: Hub
GOAL: "Route"
BEHAVIOR:
  role: router
INTENTS:
  refund: "The customer wants a refund."
  partner: "The customer asks about the partner's warranty."
HANDOFF:
  - TO: Refunds
    WHEN: intent.category == "refund"
  - TO: Partner
    LOCATION: remote
    PROTOCOL: a2a
    ENDPOINT: "PARTNER"
    HISTORY: none
    WHEN: intent.category == "partner"

AGENT: Refunds
GOAL: "Refund"
FLOW:
  offer:
    REASONING: false
    RESPOND: "How shall I pay?"
      ACTIONS:
        - BUTTON: "Voucher" -> voucher
    ON_ACTION:
      voucher:
        THEN: COMPLETE
"#;

#[tokio::test]
async fn each_figure_counts_the_rows_of_a_list() {
    let partner = Mock::start(|_| Reply::status(500)).await;
    let server = Server::with(&project(&SHOP.replace("PARTNER", &partner.url)), None).await;
    let earlier = server.chat().await;
    let between = chrono::Utc::now() + chrono::Duration::milliseconds(1);
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    let chat = server.chat().await;
    for text in ["hello", "blorp zonk", "what about the partner's warranty", "I want a refund", "xyzzy"] {
        chat.say(text).await;
    }

    let usage = server.get("/v1/usage").await.body;
    for (figure, expected, list) in [
        ("conversations", 2, "conversations?"),
        ("not_understood", 2, "turns?outcome=not_understood"),
        ("errors", 1, "turns?outcome=error"),
        ("handoffs", 1, "traces?type=handoff,delegate_start&outcome=success"),
        ("failed_handoffs", 1, "traces?type=handoff_completed&outcome=error,timeout,rejected,blocked"),
    ] {
        let (rows, _) = server.pages(&format!("/v1/{list}&limit=1")).await;
        assert_eq!((&usage["total"][figure], rows.len()), (&json!(expected), expected), "{figure}");
    }
    assert_eq!(usage["routes"], json!([{"from": "Hub", "to": "Refunds", "count": 1}]));
    assert_eq!(server.list("/v1/traces?type=handoff&outcome=error").await[0]["data"]["to"], "Partner");

    let (turns, _) = server.pages("/v1/turns?order=desc&limit=2").await;
    assert_eq!(json!(Vec::from_iter(turns.iter().map(|turn| &turn["turn"]))), json!([5, 4, 3, 2, 1]));
    assert_eq!(usage["total"]["turns"], turns.len() + 2);
    assert_eq!((&turns[1]["message"], &turns[1]["reply"]), (&json!("I want a refund"), &json!("How shall I pay?")));
    assert!(turns[2]["failures"].as_array().unwrap().iter().any(|event| event["type"] == "handoff_completed"));
    assert_eq!(server.as_tenant("second").await.list("/v1/turns").await.len(), 0);
    assert_eq!(server.as_role("chat").await.get("/v1/turns").await.status, 403);

    for order in ["asc", "desc"] {
        for (bound, expected) in [("since", &chat), ("until", &earlier)] {
            let time = between.format("%FT%T%.3fZ");
            let listed = server.list(&format!("/v1/conversations?order={order}&{bound}={time}")).await;
            assert_eq!(Vec::from_iter(listed.iter().map(|own| &own["id"])), [&json!(expected.id)], "{bound} {order}");
        }
    }
}

#[tokio::test]
async fn a_turn_with_no_trace_event_does_not_end_a_page_of_traces() {
    let server = Server::with(&project(COUNTER), None).await;
    let chat = server.chat().await;
    chat.say("one").await;
    for _ in 0..3 {
        server.patch(&chat.path(""), json!({"language": "en"})).await;
    }
    chat.say("two").await;
    assert_eq!(server.pages("/v1/traces?limit=1").await.0, server.list("/v1/traces").await);
    assert_eq!(server.list("/v1/turns").await.len(), 5);
    assert_eq!(server.get(&format!("/v1/traces?type={}", ["handoff"; 11].join(","))).await.status, 400);
}

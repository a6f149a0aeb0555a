//! A person takes a conversation over.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};

use crate::support::*;

fn refunds(escalate: &str, settings: &str) -> baton_abl::Sources {
    project(&format!(
        r#"
AGENT: Refunds
GOAL: "Refund"
GATHER:
  contact:
    TYPE: email
  amount:
    TYPE: number
ESCALATE:
  triggers:
    - WHEN: amount > 100
      REASON: "Over the limit"
      PRIORITY: high
  context_for_human: [contact, amount]
{escalate}
COMPLETE:
  - WHEN: amount <= 100
    RESPOND: "Refunded {{{{amount}}}}."
---
entry = "Refunds"
{settings}"#
    ))
}

async fn escalated(server: &Server) -> (Chat, String) {
    let chat = server.chat().await;
    chat.say("kim@example.org").await;
    assert_eq!(chat.say("500").await, "I have asked a person to take over.");
    let case = server.list(&format!("/v1/escalations?status=open&conversation_id={}", chat.id)).await.remove(0);
    (chat, format!("/v1/escalations/{}", case["id"].as_str().unwrap()))
}

#[tokio::test]
async fn a_person_claims_reads_talks_and_resolves() {
    let server = Server::with(&refunds("  history: last_1\n  routing:\n    connection: unbound\n    queue: \"over_{{amount}}\"\n    post_agent: return", ""), None).await;
    let ((chat, case), desk) = (escalated(&server).await, server.as_role("operator").await);
    let claimed = desk.post(&format!("{case}/claim"), json!({"name": "Night desk"})).await.body;
    assert_eq!(
        (&claimed["context"], &claimed["queue"], &claimed["connection"]),
        (&json!({"contact": "kim@example.org", "amount": 500}), &json!("over_500"), &Value::Null)
    );
    assert_eq!(desk.post(&format!("{case}/claim"), json!({"name": "Day desk"})).await.status, 409);

    assert!(chat.say("anyone there?").await.starts_with("Nobody has answered yet"));
    let mut socket = chat.socket("").await;
    desk.post(&format!("{case}/messages"), json!({"text": "I can do 80."})).await;
    let said = socket.turn().await.remove(0);
    assert_eq!(
        (&said["role"], &said["agent"], &said["text"]),
        (&json!("human"), &json!("Night desk"), &json!("I can do 80."))
    );
    assert_eq!(chat.say("fine").await, "");
    desk.post(&format!("{case}/resolve"), json!({"decision": "reduced", "fields": {"amount": 80}})).await;
    assert_eq!(chat.say("so is it done").await, "Refunded 80.");
    let readable = server::texts(&desk.get(&format!("{case}/messages")).await.body["data"]);
    assert!(readable.starts_with("500\nanyone there?") && readable.ends_with("I can do 80.\nfine"), "{readable}");
}

#[tokio::test]
async fn a_repeated_answer_on_another_replica_changes_nothing() {
    let after = "  on_human_complete:\n    - IF decision == \"approved\": HANDOFF to Payout\n    - IF always: CONTINUE";
    let mut sources = refunds(after, "");
    sources.insert(
        "agents/payout.agent.abl".into(),
        "AGENT: Payout\nGOAL: \"Pay\"\nCOMPLETE:\n  - WHEN: true\n    RESPOND: \"Paid out.\"".into(),
    );
    let first = Server::with(&sources, None).await;
    let (second, (chat, case)) = (first.replica(baton_router::Role::All, None).await, escalated(&first).await);
    let path = format!("{case}/resolve");
    let (one, other) = tokio::join!(
        first.post(&path, json!({"decision": "approved"})),
        second.post(&path, json!({"decision": "approved"}))
    );
    assert_eq!((one.status.min(other.status), one.status.max(other.status)), (200, 409));
    assert_eq!(chat.transcript().await.iter().filter(|text| *text == "Paid out.").count(), 1);

    // One cause raises one request, though its condition stays true.
    let (chat, case) = escalated(&first).await;
    second.post(&format!("{case}/resolve"), json!({"decision": "declined"})).await;
    chat.say("and now?").await;
    assert_eq!(first.list(&format!("/v1/escalations?conversation_id={}", chat.id)).await.len(), 1);
}

/// A server whose desk has a webhook at `outside`, signed with the secret `signing`.
async fn with_webhook(outside: &Mock) -> Server {
    let server = Server::start(None).await;
    server.put("/v1/secrets/signing", json!({"value": "shared-secret"})).await;
    server.deploy(&refunds("", &format!("[desk]\nwebhook = \"{}/hook\"\nsecret = \"signing\"", outside.url))).await;
    server
}

#[tokio::test]
async fn a_webhook_follows_only_a_redirect_that_keeps_its_body() {
    let check = async |status, next| {
        let moved = Reply::Raw(status, vec![("location", "/moved".into())], String::new());
        let outside = Mock::in_turn([moved, Reply::status(200)]).await;
        let server = with_webhook(&outside).await;
        escalated(&server).await;
        let requests = outside.received(2).await;
        assert_eq!((&*requests[1].uri, &requests[1].bytes), (next, &requests[0].bytes), "{status}");
    };
    let cases = [(301, "/hook"), (302, "/hook"), (303, "/hook"), (307, "/moved"), (308, "/moved")];
    futures::future::join_all(cases.map(|(status, next)| check(status, next))).await;
}

#[tokio::test]
async fn the_official_verifier_takes_a_secret_in_any_form() {
    let Some(python) = optional_path("SDK_PYTHON") else { return };
    let outside = Mock::in_turn([Reply::status(200)]).await;
    let server = with_webhook(&outside).await;
    let secrets = [
        "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=",
        "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8",
        "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=",
        "00112233445566778899aabbccddeeff",
        "a-desk_signing secret",
    ];
    for (index, secret) in secrets.iter().enumerate() {
        server.put("/v1/secrets/signing", json!({"value": secret})).await;
        escalated(&server).await;
        let sent = outside.received(index + 1).await.remove(index);
        let headers = ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| (name, sent.header(name)));
        let delivery = json!({"secret": secret, "body": sent.text(), "headers": Value::from_iter(headers)});
        let mut verifier = process::piped(&python);
        verifier.arg(repository().join("crates/baton/tests/peers/verify_webhook.py"));
        let (code, _, errors) = process::finished(&mut verifier, &delivery.to_string()).await;
        assert_eq!(code, 0, "{secret}: {errors}");
    }
}

#[tokio::test]
async fn an_outside_desk_gets_a_signed_webhook_until_it_answers() {
    let outside = Mock::in_turn([Reply::status(500), Reply::status(200)]).await;
    let server = Server::start(None).await;
    server.put("/v1/secrets/signing", json!({"value": "shared-secret"})).await;
    let settings =
        format!("[connections.helpdesk]\nwebhook = \"{}\"\nsecret = \"signing\"\nreveal = [\"contact\"]", outside.url);
    server.deploy(&refunds("  routing:\n    connection: helpdesk", &settings)).await;
    let (chat, case) = escalated(&server).await;
    let deliveries = outside.received(2).await;
    for delivery in &deliveries {
        let signed =
            format!("{}.{}.{}", delivery.header("webhook-id"), delivery.header("webhook-timestamp"), delivery.text());
        let expected = Hmac::<sha2::Sha256>::new_from_slice(b"shared-secret")
            .unwrap()
            .chain_update(signed)
            .finalize()
            .into_bytes();
        let first = delivery.header("webhook-signature").split(' ').next();
        assert_eq!(first, Some(&*format!("v1,{}", BASE64_STANDARD.encode(expected))));
    }
    assert_eq!(deliveries[0].header("webhook-id"), deliveries[1].header("webhook-id"));
    let data = &deliveries[1].json["data"];
    assert_eq!(
        (&data["context"]["contact"], &data["messages"][0]["text"]),
        (&json!("kim@example.org"), &json!("[[pii:email:1]]"))
    );
    assert_eq!(chat.events("pii_plaintext_dispensed").await, [json!({"to": "human", "fields": ["contact"]})]);
    assert!(!server::dump(&server.database).await.contains("kim@"));

    assert_eq!(server.post(&format!("{case}/resolve"), json!({"decision": "done"})).await.body["status"], "completed");
    assert_eq!(outside.received(3).await[2].json["type"], "escalation.resolved");
}

#[tokio::test]
async fn a_model_escalates_for_a_phrase_trigger() {
    let abl = "AGENT: A\nGOAL: \"Help\"\nESCALATE:\n  triggers:\n    - WHEN: \"the user is very upset\"\n      REASON: \"Upset\"\n      TAGS: [care]";
    let model = Mock::in_turn([
        call("__escalate__", json!({"reason": "no"})),
        call("__escalate__", json!({"reason": "Very upset", "priority": "critical"})),
    ])
    .await;
    let mut talk = Talk::new(&project(abl), Some(&model)).await;
    talk.expect(&[("this is awful", "a person to take over")]).await;
    let case = talk.event("escalation").to_string();
    assert!(case.contains("Very upset") && case.contains("critical"), "{case}");
    assert_eq!(talk.event("escalation_rejected")["reasonCode"], "INVALID_ESCALATION_REASON");
}

#[tokio::test]
async fn a_long_case_is_read_whole_in_pages() {
    let server = Server::with(&refunds("", ""), None).await;
    let (chat, case) = escalated(&server).await;
    for number in 0..14 {
        chat.say(&format!("line {number}")).await;
    }
    let lists = ["asc", "desc"].map(|order| format!("{case}/messages?order={order}"));
    let read = async || futures::future::join_all(lists.iter().map(|path| server.pages(path))).await;
    let small = read().await;
    server.execute("UPDATE turns SET events = events || repeat(' ', 1 << 20)").await;
    for ((small, _), (large, pages)) in small.iter().zip(read().await) {
        assert_eq!((small, small.len() > 14, pages), (&large, true, 2));
    }
}

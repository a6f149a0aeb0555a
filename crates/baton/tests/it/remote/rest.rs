//! `PROTOCOL: rest`.

use super::*;

const REST: &str = "PROTOCOL: rest";

#[tokio::test]
async fn an_agent_gets_the_handoff_object_once_and_each_message_and_returns_values() {
    let agent = Mock::in_turn([answer("continue", "Which colour?"), Reply::json(found())]).await;
    let mut talk = Talk::new(&front_desk(&agent.url, REST, ""), None).await;
    talk.say("my account is overdrawn").await;
    assert_eq!(talk.say("where is my parcel").await, "Which colour?");
    assert_eq!(talk.agent(), "Tracer");
    assert_eq!(talk.say("blue").await, "Found it.\nIt arrives on Friday.");

    let [first, second] = &agent.requests()[..] else { panic!("{:?}", agent.requests()) };
    let session = &first.json["session_id"];
    assert_eq!(
        first.json,
        json!({
            "version": 1, "type": "handoff", "session_id": session, "agent": "Tracer", "text": "where is my parcel",
            "handoff": {"handoff_from": "Front", "parcel_id": "P-7", "intent": null},
            "history": [{"role": "user", "text": "where is my parcel"}],
        })
    );
    assert_eq!(
        second.json,
        json!({"version": 1, "type": "message", "session_id": session, "agent": "Tracer", "text": "blue"})
    );
    assert!(!first.header("idempotency-key").is_empty());
    assert_ne!(first.header("idempotency-key"), second.header("idempotency-key"));
    assert_eq!(talk.event("thread_return")["context"], json!({"eta": "Friday"}));
}

#[tokio::test]
async fn a_streamed_answer_reaches_the_customer_in_pieces_with_its_tokens_opened() {
    let pieces = [
        "We wrote to ",
        "[[pii:em",
        "ail:1]] about the card 4111 1111 ",
        "1111 1111 and will write to you again soon.",
    ];
    let stream = pieces.map(|delta| json!({"delta": delta})).into_iter().chain([json!({"status": "continue"})]);
    let agent = Mock::in_turn([events(stream)]).await;
    let chat = Server::with(&front_desk(&agent.url, REST, ""), None).await.chat().await;
    let mut socket = chat.socket("").await;
    socket.send(json!({"type": "message", "text": "my parcel, kim@example.org"})).await;
    let mut turn = socket.turn().await;
    if turn.iter().all(|event| event["agent"] != "Tracer") {
        turn = socket.turn().await;
    }
    let said_in = |kind: &str| {
        let own = turn.iter().filter(|event| event["type"] == kind && event["agent"] == "Tracer");
        Vec::from_iter(own.map(|event| event["text"].as_str().unwrap()))
    };
    let whole = "We wrote to kim@example.org about the card ****1111 and will write to you again soon.";
    assert_eq!((said_in("delta").concat().as_str(), said_in("message")), (whole, vec![whole]));
}

#[tokio::test]
async fn an_answer_that_breaks_the_contract_runs_on_failure_and_the_trace_says_why() {
    for (reply, why) in [
        (Reply::status(500), "status 500"),
        (Reply::json(json!({"text": "Hello"})), "`status` must be"),
        (Reply::json(json!({"status": "complete", "values": [1]})), "`values` must be"),
        (Reply::Raw(200, Vec::new(), "<html>".into()), "not JSON"),
        (Reply::Raw(200, Vec::new(), "x".repeat(2 << 20)), "over 1 MiB"),
        (events([json!({"delta": "Half an ans"})]), "no `status`"),
        (answer("working", "Later."), "needs `ASYNC: true`"),
        (answer("failed", "Sorry."), "`failed`"),
    ] {
        let agent = Mock::in_turn([reply]).await;
        let mut talk = Talk::new(&front_desk(&agent.url, REST, ""), None).await;
        assert!(talk.say("my parcel").await.ends_with("The tracer is away."), "{why}");
        assert_eq!(talk.agent(), "Front");
        assert!(talk.event("error")["message"].as_str().unwrap().contains(why), "{}", talk.event("error"));
    }
}

#[tokio::test]
async fn a_request_that_was_turned_away_is_sent_again_with_the_same_key() {
    let agent = Mock::in_turn([Reply::status(503), Reply::json(found())]).await;
    let mut talk = Talk::new(&front_desk(&agent.url, REST, ""), None).await;
    talk.expect(&[("my parcel", "Friday")]).await;
    let [first, second] = &agent.requests()[..] else { panic!("{:?}", agent.requests()) };
    assert_eq!((first.header("idempotency-key"), &first.json), (second.header("idempotency-key"), &second.json));
}

#[tokio::test]
async fn an_agent_that_does_not_answer_in_time_is_told_to_cancel() {
    let agent = Mock::in_turn([Reply::json(found()).held()]).await;
    let mut talk = Talk::new(&front_desk(&agent.url, "PROTOCOL: rest\n    TIMEOUT: 1", ""), None).await;
    talk.expect(&[("my parcel", "The tracer is away.")]).await;
    assert_eq!(talk.event("handoff_completed")["outcome"], "timeout");
    assert_eq!(request_of(&agent, "cancel").await.json["session_id"], agent.requests()[0].json["session_id"]);
}

#[tokio::test]
async fn cancel_and_a_request_for_a_person_leave_the_agent_and_tell_it_so() {
    for (words, status, reason) in
        [("cancel", "active", "cancel"), ("I want to talk to a person", "escalated", "person")]
    {
        let agent = Mock::in_turn([answer("continue", "Which colour?")]).await;
        let mut talk = Talk::new(&front_desk(&agent.url, REST, DESK), None).await;
        talk.say("my parcel").await;
        talk.say(words).await;
        assert_eq!((talk.agent(), talk.status()), ("Front", status));
        assert_eq!(talk.event("remote_cancelled"), json!({"to": "Tracer", "reason": reason}));
        assert_eq!(kinds(&agent.received(2).await), ["handoff", "cancel"]);
    }
}

#[tokio::test]
async fn cancel_is_an_answer_when_the_agent_has_just_offered_it() {
    for (words, agent_after) in [("cancel", "Tracer"), ("never mind", "Front")] {
        let agent = Mock::in_turn([answer("continue", "Shall I cancel the delivery, or move it?")]).await;
        let mut talk = Talk::new(&front_desk(&agent.url, REST, ""), None).await;
        talk.say("my parcel").await;
        talk.say(words).await;
        assert_eq!(talk.agent(), agent_after, "{words}");
    }
}

fn escalation() -> Reply {
    Reply::json(
        json!({"status": "escalate", "text": "One moment.", "reason": "Lost twice", "values": {"eta": "never", "other": 1}}),
    )
}

#[tokio::test]
async fn an_agent_escalates_to_its_callers_desk_with_what_the_route_lets_back() {
    for (desk, context) in [(DESK, json!({"eta": "never"})), ("", json!({}))] {
        let agent = Mock::in_turn([answer("continue", "Which colour?"), escalation()]).await;
        let server = Server::with(&front_desk(&agent.url, REST, desk), None).await;
        let chat = server.chat().await;
        chat.say("my parcel").await;
        assert!(chat.say("blue").await.starts_with("One moment.\n"));
        let case = &server.list("/v1/escalations").await[0];
        assert_eq!(
            (&case["agent"], &case["reason"], &case["context"]),
            (&json!("Front"), &json!("Lost twice"), &context)
        );
        let read = server.list(&format!("/v1/escalations/{}/messages", case["id"].as_str().unwrap())).await;
        assert!(read.iter().any(|message| message["text"] == "blue"), "{read:?}");
    }
}

#[tokio::test]
async fn a_policy_that_an_escalation_would_break_turns_it_into_a_failure() {
    let agent = Mock::in_turn([escalation()]).await;
    let policy = "---\n[[policy.never]]\nfield = \"Front.parcel_id\"\nreaches = \"human\"";
    let mut talk = Talk::new(&front_desk(&agent.url, REST, policy), None).await;
    talk.expect(&[("my parcel", "The tracer is away.")]).await;
    assert_eq!(
        (talk.status(), &talk.event("handoff_completed")["code"]),
        ("active", &json!("remote_escalation_forbidden"))
    );
}

#[tokio::test]
async fn each_kind_of_request_fits_the_published_schema_and_passes_the_standard_verifier() {
    const SECRET: &str = "whsec_c2lnbmluZy1rZXktZm9yLXRoZS10cmFjZXI=";
    let Some(python) = optional_path("SDK_PYTHON") else { return };
    let agent = Mock::in_turn([answer("continue", "Which colour?")]).await;
    let sources =
        front_desk(&agent.url, "PROTOCOL: rest\n    ASYNC: true", "---\n[remote.Tracer]\nsigning_secret = \"tracer\"");
    let server = Server::start(None).await;
    server.deploy(&sources).await;
    assert_eq!(server.chat().await.say("my parcel").await, "The tracer is away.");
    assert!(agent.requests().is_empty());
    server.put("/v1/secrets/tracer", json!({"value": SECRET})).await;
    let chat = server.chat().await;
    for words in ["my parcel", "blå", "cancel"] {
        chat.say(words).await;
    }
    let sent = agent.received(3).await.into_iter().map(|request| {
        let headers = ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| (name, request.header(name)));
        json!({"headers": Value::from_iter(headers), "body": request.text()})
    });
    let mut check = process::piped(python);
    check.arg(repository().join("crates/baton/tests/peers/rest_contract.py"));
    let input = json!({"secret": SECRET, "requests": Value::from_iter(sent), "replies": [found(), {"delta": "Hi"}]});
    let (status, checked, faults) = process::finished(&mut check, &input.to_string()).await;
    assert_eq!((status, checked.trim()), (0, "handoff message cancel"), "{faults}");
}

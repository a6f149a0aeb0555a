//! `answers_turn`: a message never answers a question that its writer has not read.

use baton_router::Role;
use reqwest::Method;

use crate::support::*;

fn lockers(after_pin: &str, url: &str) -> baton_abl::Sources {
    project(&format!(
        r#"
AGENT: Lockers
GOAL: "Unlock a locker"
MEMORY:
  session:
    - branch
TOOLS:
  look_up() -> object
    side_effects: false
FLOW:
  welcome:
    REASONING: false
    RESPOND: "Welcome."
      ACTIONS:
        - BUTTON: "Unlock" -> unlock
    ON_ACTION:
      unlock:
        THEN: identify
  identify:
    REASONING: false
    GATHER:
      - pin:
        prompt: "What is your PIN?"
        sensitive: true
    THEN: {after_pin}
  check:
    REASONING: false
    CALL: look_up()
    THEN: label
  label:
    REASONING: false
    GATHER:
      - label:
        prompt: "What is on the label?"
    THEN: offer
  offer:
    REASONING: false
    RESPOND: "Open {{{{label}}}}?"
      ACTIONS:
        - BUTTON: "Yes" -> yes
    ON_ACTION:
      yes:
        THEN: fee
  fee:
    REASONING: false
    RESPOND: "Pay the fee?"
      ACTIONS:
        - BUTTON: "Yes" -> yes
    ON_ACTION:
      yes:
        THEN: review
  review:
    REASONING: false
    ESCALATE: "The fee needs a person"
  close:
    REASONING: false
    GATHER:
      - rating:
        prompt: "How did we do?"
    THEN: COMPLETE
ESCALATE:
  on_human_complete:
    - IF always: GOTO close
---
[tools.look_up]
url = "{url}"
"#
    ))
}

const PIN: &str = "quince-4821";

/// Turn 1 has asked for the PIN. With a `tool`, the turn that takes the PIN calls it, and so goes through the inbox.
async fn asked_for_pin(tool: Option<&Mock>) -> Chat {
    let (step, url) = tool.map_or(("label", "https://lockers.example.com"), |tool| ("check", &tool.url));
    let chat = Server::with(&lockers(step, url), None).await.chat().await;
    assert_eq!(chat.say("Unlock").await, "What is your PIN?");
    chat
}

fn answer(chat: &Chat, text: &str, turn: i32) -> reqwest::RequestBuilder {
    chat.server.request(Method::POST, &chat.path("/messages")).json(&json!({"text": text, "answers_turn": turn}))
}

async fn tap_yes(chat: &Chat, turn: i32) -> String {
    told(chat.server.post(&chat.path("/messages"), json!({"action": {"id": "yes"}, "answers_turn": turn})).await)
}

/// The reply's text, or the problem's status and code.
fn told(answer: server::Answer) -> String {
    match answer.body["code"].as_str() {
        Some(code) => format!("{} {code}", answer.status),
        None => server::texts(&answer.body["messages"]),
    }
}

async fn sent(request: reqwest::RequestBuilder) -> String {
    told(Server::send(request).await)
}

async fn assert_pin_was_taken_once(chat: &Chat) {
    let transcript = chat.transcript().await;
    assert_eq!((transcript.len(), &*transcript[4]), (5, "What is on the label?"), "{transcript:?}");
    assert!(!server::dump(&chat.server.database).await.contains(PIN));
}

#[tokio::test]
async fn a_pin_sent_twice_and_a_double_tap_answer_one_question_each() {
    let chat = asked_for_pin(None).await;
    assert_eq!(sent(answer(&chat, PIN, 1)).await, "What is on the label?");
    let stored = server::rows_of(&chat.server.database, &["conversations", "turns", "vault"]).await;
    for (name, value) in [("accept", "*/*"), ("accept", "text/event-stream"), ("prefer", "respond-async")] {
        assert_eq!(sent(answer(&chat, PIN, 1).header(name, value)).await, "409 stale_answer");
    }
    assert_eq!(server::rows_of(&chat.server.database, &["conversations", "turns", "vault"]).await, stored);

    assert_eq!(sent(answer(&chat, "B7", 2)).await, "Open B7?");
    assert_eq!(tap_yes(&chat, 3).await, "Pay the fee?");
    assert_eq!(tap_yes(&chat, 3).await, "409 stale_answer");
    assert_eq!(chat.transcript().await.last().unwrap(), "Pay the fee?");
}

#[tokio::test]
async fn of_copies_sent_to_several_replicas_at_once_one_is_taken() {
    let chat = asked_for_pin(None).await;
    let (other, gateway) = (chat.server.replica(Role::All, None).await, chat.server.replica(Role::Gateway, None).await);
    let copies = [&chat.server, &other, &gateway].repeat(2);
    let copies = copies.into_iter().map(|server| sent(answer(&chat.via(server), PIN, 1)));
    let mut replies = futures::future::join_all(copies).await;
    replies.sort();
    assert_eq!(replies, [vec!["409 stale_answer"; 5], vec!["What is on the label?"]].concat());
    assert_pin_was_taken_once(&chat).await;
}

#[tokio::test]
async fn a_copy_that_waits_in_the_inbox_is_refused_when_its_turn_comes() {
    let tool = Mock::in_turn([Reply::json(json!({})).held()]).await;
    let chat = asked_for_pin(Some(&tool)).await;
    let mut socket = chat.socket("").await;
    let first = tokio::spawn(sent(answer(&chat, PIN, 1)));
    tool.received(1).await;
    let gateway = chat.via(&chat.server.replica(Role::Gateway, None).await);
    assert_eq!(Server::send(answer(&gateway, PIN, 1).header("prefer", "respond-async")).await.status, 202);
    let stream = answer(&gateway, PIN, 1).header("accept", "text/event-stream").send().await.unwrap();
    tool.release();

    assert_eq!(first.await.unwrap(), "What is on the label?");
    assert!(stream.text().await.unwrap().contains(r#""code":"stale_answer""#));
    socket.turn().await;
    assert_eq!(socket.turn().await[0]["code"], "stale_answer");
    assert_pin_was_taken_once(&chat).await;
    // The refused turns said nothing, and are no failures of the server's.
    assert_eq!(sent(answer(&chat, "B7", 2)).await, "Open B7?");
    let turns = async |outcome: &str| {
        chat.server.metric(&format!("baton_turn_duration_seconds_count{{outcome=\"{outcome}\"}}")).await
    };
    assert_eq!((turns("refused").await, turns("failed").await), (Some(2.0), Some(0.0)));
}

#[tokio::test]
async fn a_repeat_under_its_key_gets_the_first_reply() {
    let chat = asked_for_pin(None).await;
    for turn in [1, 1, 2] {
        assert_eq!(sent(answer(&chat, PIN, turn).header("idempotency-key", "first")).await, "What is on the label?");
    }
    assert_eq!(sent(answer(&chat, PIN, 1).header("idempotency-key", "second")).await, "409 stale_answer");
    assert_pin_was_taken_once(&chat).await;
}

#[tokio::test]
async fn a_socket_is_told_which_frame_was_refused_and_again_when_it_repeats_it() {
    let chat = asked_for_pin(None).await;
    let mut socket = chat.socket("").await;
    let frame = |id: &str| json!({"type": "message", "id": id, "text": PIN, "answers_turn": 1});
    socket.send(frame("first")).await;
    socket.send(frame("second")).await;
    assert_eq!(socket.turn().await[1]["text"], "What is on the label?");
    let refused = socket.turn().await.remove(0);
    socket.send(frame("second")).await;
    for error in [refused, socket.next().await] {
        assert_eq!((&error["code"], &error["id"]), (&json!("stale_answer"), &json!("second")));
    }
    assert_pin_was_taken_once(&chat).await;
}

#[tokio::test]
async fn ag_ui_takes_it_among_the_forwarded_properties() {
    let chat = asked_for_pin(None).await;
    let run = async |id: &str, properties: Value| {
        let messages = json!([{"id": id, "role": "user", "content": PIN}]);
        let input = json!({"threadId": "t", "runId": id, "messages": messages, "forwardedProps": properties});
        let response = chat.server.request(Method::POST, &chat.path("/ag-ui")).json(&input).send().await.unwrap();
        response.text().await.unwrap()
    };
    assert!(run("a", json!({"answers_turn": "1"})).await.contains("invalid_field"));
    assert!(run("b", json!({"answers_turn": 1, "theme": "dark"})).await.contains("RUN_FINISHED"));
    assert!(run("c", json!({"answers_turn": 1})).await.contains("stale_answer"));
    assert!(run("b", json!("no object")).await.contains("RUN_FINISHED"));
    assert_pin_was_taken_once(&chat).await;
}

#[tokio::test]
async fn a_turn_that_does_not_exist_is_an_error_and_an_update_outdates_nothing() {
    let chat = asked_for_pin(None).await;
    for turn in [2, i32::MAX, -1] {
        assert_eq!(sent(answer(&chat, PIN, turn)).await, "422 unknown_turn");
    }
    let update = chat.server.request(Method::PATCH, &chat.path("")).json(&json!({"values": {"branch": "north"}}));
    assert_eq!(Server::send(update).await.body["turn"], 2);
    assert_eq!(sent(answer(&chat, PIN, 1)).await, "What is on the label?");
}

#[tokio::test]
async fn a_conversation_stored_without_its_last_reply_takes_any_turn_that_it_has() {
    let chat = asked_for_pin(None).await;
    chat.server.execute("UPDATE conversations SET state = (state::jsonb - 'last_reply_turn')::text").await;
    let chat = chat.via(&chat.server.replica(Role::All, None).await);
    assert_eq!(sent(answer(&chat, PIN, 0)).await, "What is on the label?");
    assert_eq!(sent(answer(&chat, PIN, 0)).await, "409 stale_answer");
}

#[tokio::test]
async fn every_line_reaches_a_person_until_an_agent_speaks_again() {
    let chat = asked_for_pin(None).await;
    for text in [PIN, "B7", "Yes"] {
        chat.say(text).await;
    }
    assert!(tap_yes(&chat, 4).await.contains("a person"));
    assert_eq!(sent(answer(&chat, "meant for the agent", 4)).await, "409 stale_answer");

    let case = chat.server.list("/v1/escalations").await.remove(0);
    let desk = async |action: &str, body: Value| {
        let path = format!("/v1/escalations/{}/{action}", case["id"].as_str().unwrap());
        assert!(chat.server.post(&path, body).await.status < 300);
    };
    for line in ["one", "two"] {
        assert_eq!(Server::send(answer(&chat, line, 5)).await.status, 200);
    }
    desk("claim", json!({"name": "Night desk"})).await;
    desk("messages", json!({"text": "Shall I waive it?"})).await;
    assert_eq!(Server::send(answer(&chat, "three", 5)).await.status, 200);

    desk("resolve", json!({"decision": "waived"})).await;
    assert_eq!(sent(answer(&chat, "meant for the person", 9)).await, "409 stale_answer");
    assert!(chat.transcript().await.ends_with(&["three".into(), "How did we do?".into()]));
}

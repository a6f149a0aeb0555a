//! Scripted flows, and the rules around them.
//!
//! The conversations are projects in `tests/fixtures/flows`. These tests check what `baton test` cannot.

use crate::support::*;

#[tokio::test]
async fn a_templates_markdown_goes_with_its_text() {
    let mut talk = Talk::new(&flow_project("steps"), None).await;
    talk.say_each(&["0", "5", "again", "forty dollars"]).await;
    assert_eq!(talk.last.events[1].message().unwrap().formats[0].1.as_stored(), "**2**");
}

#[tokio::test]
async fn the_api_lists_buttons_and_takes_a_click() {
    let chat = Server::with(&flow_project("buttons"), None).await.chat().await;
    assert_eq!(
        chat.server.list(&chat.path("/messages")).await[0]["actions"][0],
        json!({"type": "button", "id": "am", "label": "Morning slot"})
    );
    assert_eq!(
        chat.server.post(&chat.path("/messages"), json!({"action": {"id": "am"}})).await.body["messages"][0]["text"],
        "Morning it is."
    );
}

#[tokio::test]
async fn a_field_that_runs_out_of_retries_is_traced() {
    let mut talk = Talk::new(&flow_project("field-retries"), None).await;
    talk.say_each(&["hello", "X1", "what is that?", "X2"]).await;
    assert_eq!(talk.event("validation_max_retries"), json!({"field": "ticket", "count": 2, "limit": 2}));
}

#[tokio::test]
async fn a_loop_ends_the_turn_and_not_the_conversation() {
    let abl = r#"
AGENT: A
GOAL: "Spin on request"
FLOW:
  wait:
    REASONING: false
    ON_INPUT:
      - IF: input == "spin"
        THEN: spin
      - ELSE:
        RESPOND: "Here."
        THEN: wait
  spin:
    REASONING: false
    SET: has_spun = true
    ON_RESULT:
      - IF: input == "spin"
        THEN: spin
    THEN: wait
"#;
    let mut talk = Talk::new(&project(abl), None).await;
    for _ in 0..120 {
        talk.expect(&[("hi", "Here.")]).await;
    }
    talk.expect(&[("spin", "went wrong"), ("hi", "tell me a little more"), ("hi", "Here.")]).await;
    assert_eq!(talk.event("error")["subtype"], "iteration_limit");
}

#[tokio::test]
async fn a_value_that_grows_too_large_stops_the_flow() {
    let abl = r#"
AGENT: A
GOAL: "Double a list for ever"
FLOW:
  spin:
    REASONING: false
    SET: big = [big, big]
    THEN: spin
"#;
    let talk = Talk::new(&project(abl), None).await;
    assert!(talk.greeting.contains("went wrong"));
    assert_eq!(talk.event("error")["subtype"], "evaluation");
    assert_eq!(talk.event("memory_error")["reason"], "value_too_large");
}

#[tokio::test]
async fn guardrails_block_and_mend_and_a_blocked_message_reaches_no_model() {
    let abl = r#"
AGENT: A
GOAL: "Talk"
GUARDRAILS:
  no_secrets:
    kind: input
    check: input contains "launch codes"
    action: block
    message: "Not that."
  no_links:
    kind: output
    check: abl.contains_url(output)
    action: reask
    max_reasks: 1
    reask_exhausted_message: "No link-free answer."
  short:
    kind: output
    check: abl.word_count(output) > 3
    action: fix
    fix_strategy: truncate
"#;
    let model =
        Mock::in_turn([say("See https://example.org"), say("one two three four five"), say("www.example.org")]).await;
    let chat = Server::with(&project(abl), Some(&model)).await.chat().await;
    assert_eq!(chat.say("the Launch Codes please").await, "Not that.");
    let events = chat.socket("").await.say("hello").await;
    assert!(events.iter().all(|event| event["type"] != "delta") && events[1]["text"] == "one two three");
    assert_eq!(chat.say("again").await, "No link-free answer.");
    assert!(!model.text_seen_by("A").contains("Launch"));
}

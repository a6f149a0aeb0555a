//! What becomes of a side effect that fails, or may have: what the customer is told, and what a repeat sends.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;

use crate::support::*;

/// Books a van, and then tells the depot. `more` ends the flow's last step.
fn vans(url: &str, more: &str) -> baton_abl::Sources {
    project(&format!(
        r#"AGENT: A
GOAL: "Book vans"
TOOLS:
  book_van(days: number) -> object
    side_effects: true
    confirm: never
    retry: 2
  tell_depot() -> object
    side_effects: true
    confirm: never
FLOW:
  ask:
    REASONING: false
    GATHER:
      - days:
          PROMPT: "How many days?"
          TYPE: number
    THEN: book
  book:
    REASONING: false
    CALL: book_van(days)
    THEN: finish
  finish:
    REASONING: false
    {more}
    RESPOND: "Booked."
    THEN: COMPLETE
---
tools.book_van.url = "{url}/book"
tools.tell_depot.url = "{url}/depot""#
    ))
}

fn keys(tools: &Mock) -> Vec<String> {
    tools.requests().iter().map(|request| request.header("idempotency-key").into()).collect()
}

#[tokio::test]
async fn a_dropped_connection_is_unknown_and_its_repeat_keeps_the_key() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, keys) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
    let seen = keys.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let mut lines = BufReader::new(stream).lines();
            while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
                seen.lock().unwrap().extend(line.strip_prefix("idempotency-key: ").map(String::from));
            }
        }
    });
    let chat = Server::with(&vans(&url, ""), None).await.chat().await;
    assert_eq!(chat.say("3").await, "Sorry, I got no confirmation, so this may have gone through or not: book van.");
    assert!(chat.say("try again").await.contains("could do it twice"));
    assert_eq!(keys.lock().unwrap().len(), 1);
    chat.say("yes").await;
    assert!(chat.say("try again").await.contains("could do it twice"), "each repeat has its own warning");
    let keys = keys.lock().unwrap();
    assert!(keys.len() == 2 && keys[0] == keys[1], "{keys:?}");
}

#[tokio::test]
async fn a_gateways_error_is_unknown_and_a_changed_value_has_a_new_key() {
    for (status, repeat, keeps_key) in [(502, "try again", true), (504, "try again", true), (504, "make it 4", false)] {
        let tools = Mock::in_turn([Reply::status(status), Reply::json(json!({}))]).await;
        let mut talk = Talk::new(&vans(&tools.url, ""), None).await;
        talk.expect(&[("3", "may have gone through"), (repeat, "could do it twice"), ("yes", "Booked")]).await;
        let keys = keys(&tools);
        assert_eq!((keys.len(), keys[0] == keys[1]), (2, keeps_key), "{status}, {repeat}");
    }
}

#[tokio::test]
async fn a_failure_after_an_effect_says_what_was_done_and_a_retry_does_not_repeat_it() {
    let tools = Mock::in_turn([Reply::json(json!({})), Reply::status(400), Reply::json(json!({}))]).await;
    let mut talk = Talk::new(&vans(&tools.url, "CALL: tell_depot()"), None).await;
    let reply = talk.say("3").await;
    assert!(reply.contains("already gone through: book van") && !reply.contains("try again"), "{reply}");
    talk.expect(&[("try again", "Booked")]).await;
    assert_eq!(Vec::from_iter(tools.requests().into_iter().map(|request| request.uri)), ["/book", "/depot", "/depot"]);
}

#[tokio::test]
async fn a_turn_that_is_refused_after_its_effect_still_remembers_it() {
    let tools = Mock::start(|_| Reply::json(json!({}))).await;
    let too_much = "SET: filler = REPEAT(\"x\", 60000)\n".to_owned() + &"    RESPOND: \"{{filler}}\"\n".repeat(40);
    let too_much =
        format!("DO:\n{}", String::from_iter(too_much.lines().map(|line| format!("      - {}\n", line.trim()))));
    let chat = Server::with(&vans(&tools.url, too_much.trim_end()), None).await.chat().await;
    let refused = chat.server.post(&chat.path("/messages"), json!({"text": "3"})).await;
    assert_eq!(refused.status, 422, "{}", refused.body);
    assert!(chat.say("3").await.contains("twice"));
    assert_eq!(tools.requests().len(), 1);
}

const CLERK: &str = r#"AGENT: A
GOAL: "Book vans"
TOOLS:
  book_van(days: number) -> object
    description: "Book a van"
    side_effects: true
    confirm: always
---
tools.book_van.url = "#;

#[tokio::test]
async fn each_of_a_models_calls_is_proposed_and_it_hears_of_those_that_did_not_run() {
    for (answer, reply, sent) in [("yes", "Noted", 2), ("no", "I won't do that", 0)] {
        let tools = Mock::start(|_| Reply::json(json!({}))).await;
        let both = call("book_van", json!({"days": 2})).and_call("book_van", json!({"days": 5}));
        let model = Mock::in_turn([both, say("Noted."), say("Noted.")]).await;
        let mut talk = Talk::new(&project(&format!("{CLERK}\"{}\"", tools.url)), Some(&model)).await;
        let question = talk.say("one van for two days and one for five").await;
        assert!(question.contains("days: 2") && question.contains("days: 5"), "{question}");
        talk.expect(&[(answer, reply), ("what now?", "Noted")]).await;
        let not_run = model.requests().pop().unwrap().text().matches("did not run").count();
        assert_eq!((tools.requests().len(), not_run), (sent, 2 - sent));
    }
}

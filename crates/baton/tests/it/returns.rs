//! Children that give the conversation back, and memory that outlasts a thread.

use crate::support::*;

fn shop(history: &str, secrecy: &str, on_return: &str) -> baton_abl::Sources {
    project(&format!(
        r#"
AGENT: Parent
GOAL: "Sell"
MEMORY:
  session:
    - postcode
    - stale
      INITIAL: "old"
RETURN_HANDLERS:
  thank:
    RESPOND: "Shipping to {{{{postcode}}}}{{{{stale}}}}."
    CLEAR: [stale]
HANDOFF:
  - TO: Child
    WHEN: postcode IS NOT SET
    SUMMARY: "Get the postcode."
    HISTORY: {history}
    RETURN: true
    ON_RETURN:
      {on_return}
      MAP:
        postcode: postcode
AGENT: Child
GOAL: "Ask"
GATHER:
  postcode:
    PROMPT: "Postcode?"
  door_code:
    PROMPT: "Door code?"
    SENSITIVE: {secrecy}
COMPLETE:
  - WHEN: postcode IS SET AND door_code IS SET
"#
    ))
}

async fn round_trip(history: &str, secrecy: &str, on_return: &str) -> (Talk, Mock, String) {
    let model = Mock::in_turn([say("Parent speaks.")]).await;
    let mut talk = Talk::new(&shop(history, secrecy, on_return), Some(&model)).await;
    talk.expect(&[("I want a lamp", "Postcode?"), ("N1 9GU", "Door code?")]).await;
    let reply = talk.say("D-4471").await;
    assert_eq!(talk.agent(), "Parent");
    (talk, model, reply)
}

#[tokio::test]
async fn a_childs_messages_come_back_only_if_messages_went_in_and_it_is_not_sensitive() {
    let whole = ["I want a lamp", "Postcode?", "N1 9GU", "Door code?", "[[pii:code:1]]"];
    for (history, secrecy, expected) in
        [("full", "false", &whole[..]), ("none", "false", &whole[..1]), ("full", "true", &whole[..1])]
    {
        let (talk, model, _) = round_trip(history, secrecy, "action: resume_intent").await;
        let request = model.seen_by("Parent").remove(0);
        assert_eq!(request.conversation(), expected, "{history} {secrecy}");
        assert!(request.system().contains(r#""postcode":"N1 9GU""#) && !request.system().contains("door_code"));
        assert_eq!(talk.event("thread_return")["context"], json!({"postcode": "N1 9GU"}));
        assert_eq!(talk.event("resume_intent")["resumeMessage"], "I want a lamp");
    }
}

#[tokio::test]
async fn a_sensitive_answer_is_never_the_replayed_message() {
    let on_return = "action: resume_intent
      resume_with: latest_child_user_utterance";
    let (talk, ..) = round_trip("none", "true", on_return).await;
    assert_eq!(talk.event("resume_intent")["resumeMessageSource"], "original_handoff_utterance");
    let (_, model, _) = round_trip("none", "false", on_return).await;
    assert_eq!(model.seen_by("Parent")[0].last_text(), "[[pii:code:1]]");
}

#[tokio::test]
async fn a_return_handler_clears_maps_and_responds_with_no_model_call() {
    let (talk, model, reply) = round_trip("none", "false", "handler: thank").await;
    assert_eq!((reply.as_str(), model.requests().len()), ("Shipping to N1 9GU.", 0));
    assert_eq!(talk.event("handoff_return_handler")["clearedFields"], json!(["stale"]));
}

#[tokio::test]
async fn walking_out_at_a_gate_drops_the_request_once() {
    let mut talk = Talk::new(&flow_project("pin-gate"), None).await;
    talk.say_each(&["open it", "1111", "cancel", "open it", "4821"]).await;
    assert_eq!(talk.events("request_dropped").len(), 1);
}

#[tokio::test]
async fn a_ring_of_handoffs_is_traced_with_its_path() {
    let mut talk = Talk::new(&flow_project("ring-of-handoffs"), None).await;
    talk.say("go").await;
    let refusal = talk.event("handoff_completed");
    assert_eq!((&refusal["code"], &refusal["path"]), (&json!("recursion"), &json!(["A", "B"])));
}

#[tokio::test]
async fn a_chain_of_handoffs_stops_at_the_limit() {
    let link = |number: usize| {
        let next = number + 1;
        format!(
            r#"
AGENT: N{number}
GOAL: "Pass"
HANDOFF:
  - TO: N{next}
    WHEN: input != "stay"
"#
        )
    };
    let last = r#"
AGENT: N12
GOAL: "End"
"#;
    let chain: String = (0..12).map(link).collect();
    let mut talk = Talk::new(&project(&(chain + last)), None).await;
    talk.say("go").await;
    assert_eq!((talk.agent(), &talk.event("handoff_completed")["code"]), ("N10", &json!("handoff_limit")));
}

#[tokio::test]
async fn a_permanent_target_hands_back_with_the_new_request() {
    let abl = r#"SUPERVISOR: Hub
GOAL: "Route"
HANDOFF:
  - TO: Loans
    WHEN: "loans"
  - TO: Rooms
    WHEN: "rooms"

AGENT: Loans
GOAL: "Loans"
HANDOFF:
  - TO: Hub
    WHEN: "anything else"

AGENT: Rooms
GOAL: "Rooms"
"#;
    let model = Mock::start(|request| match (request.is_for("Hub"), request.is_for("Loans"), request.last_text()) {
        (true, _, text) => call(&format!("handoff_to_{text}"), json!({})),
        (_, true, "Rooms") => call("handoff_to_Hub", json!({})),
        _ => say("Here."),
    })
    .await;
    let mut talk = Talk::new(&project(abl), Some(&model)).await;
    talk.expect(&[("Loans", "Here."), ("Rooms", "Here.")]).await;
    assert_eq!(model.seen_by("Rooms")[0].conversation(), ["Loans", "Here.", "Rooms"]);
}

#[tokio::test]
async fn many_returns_store_and_show_each_message_once_on_any_replica() {
    let abl = r#"AGENT: Parent
GOAL: "Talk"
HANDOFF:
  - TO: Child
    WHEN: input startsWith "down"
    RETURN: true

AGENT: Child
GOAL: "Ask"
GATHER:
  n:
    PROMPT: "Number?"
    TYPE: integer
    strategy: pattern
COMPLETE:
  - WHEN: n IS SET
    RESPOND: "Got {{n}}."
"#;
    let model = Mock::in_turn([say("Parent.")]).await;
    let first = Server::with(&project(abl), Some(&model)).await;
    let (second, chat) = (first.replica(baton_router::Role::All, Some(&model)).await, first.chat().await);
    for round in 0..6 {
        chat.say("down we go").await;
        assert_eq!(chat.via(&second).say(&round.to_string()).await, format!("Got {round}."));
    }
    chat.say("and now?").await;
    let mut transcript = chat.transcript().await;
    transcript.pop();
    assert_eq!(
        (model.seen_by("Parent")[0].conversation(), transcript.len()),
        (transcript.iter().map(String::as_str).collect(), 25)
    );
}

const REMEMBERING: &str = r#"
AGENT: A
GOAL: "Talk"
MEMORY:
  persistent:
    - PATH: user.contacts
    - PATH: user.unrecalled
      DEFAULT_VALUE: "not-for-the-model"
    - PATH: project.visits
  remember:
    - WHEN: contact IS SET
      STORE:
        value: contact
        target: user.contacts
        operation: append
        unique: true
    - STORE:
        value: session_id
        target: project.visits
        operation: append
  recall:
    - ON: session:start
      ACTION: inject_context
      PATHS: [user.contacts]
GATHER:
  contact:
    TYPE: email
    REQUIRED: false
ON_START:
  RESPOND: "{{LENGTH(project.visits)}} {{JOIN(user.contacts, ' ')}}"
"#;

#[tokio::test]
async fn persistent_memory_is_scoped_sealed_and_safe_under_concurrent_writes() {
    let model = Mock::in_turn([say("Noted.")]).await;
    let server = Server::with(&project(REMEMBERING), Some(&model)).await;
    let visit = async |user: Option<&str>, text: String| {
        let chat = server.chat_with(json!({"user_id": user})).await;
        chat.say(&text).await;
        chat
    };
    futures::future::join_all((0..8).map(|n| visit(Some("ada"), format!("ada{}@example.org", n % 4)))).await;
    visit(None, "anonymous@example.org".into()).await;
    let again = visit(Some("ada"), "what do you know?".into()).await;
    let mut words: Vec<&str> = again.greeting.split(' ').collect();
    words.sort_unstable();
    assert_eq!(words, ["9", "ada0@example.org", "ada1@example.org", "ada2@example.org", "ada3@example.org"]);
    let request = model.requests().pop().unwrap();
    assert!(
        request.system().contains(r#"{"user.contacts":["[[pii:email:"#)
            && !request.text().contains("not-for-the-model")
    );
    assert_eq!(
        (server.chat_with(json!({"user_id": "bob"})).await.greeting.trim(), server.chat().await.greeting.trim()),
        ("10", "11")
    );
    assert!(!server::dump(&server.database).await.contains("example.org"));
}

#[test]
fn a_read_grant_cannot_be_written() {
    let abl = r#"
AGENT: Parent
GOAL: "Keep a total"
MEMORY:
  persistent:
    - PATH: work.total
      SCOPE: execution_tree
HANDOFF:
  - TO: Child
    WHEN: true
    RETURN: true
    CONTEXT:
      memory_grants:
        - path: work.total
          access: read

AGENT: Child
GOAL: "Add to the total"
COMPLETE:
  - WHEN: true
    SET: granted_memory.work.total = granted_memory.work.total + 4
"#;
    assert!(complaint_codes(&project(abl)).contains(&"GRANTED_MEMORY_READ_ONLY".into()));
}

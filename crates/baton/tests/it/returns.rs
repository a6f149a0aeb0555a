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
    let (talk, ..) =
        round_trip("none", "true", "action: resume_intent\n      resume_with: latest_child_user_utterance").await;
    assert_eq!(talk.event("resume_intent")["resumeMessageSource"], "original_handoff_utterance");
    let (_, model, _) =
        round_trip("none", "false", "action: resume_intent\n      resume_with: latest_child_user_utterance").await;
    assert_eq!(model.seen_by("Parent")[0].last_text(), "[[pii:code:1]]");
}

#[tokio::test]
async fn a_return_handler_clears_maps_and_responds_with_no_model_call() {
    let (talk, model, reply) = round_trip("none", "false", "handler: thank").await;
    assert_eq!((reply.as_str(), model.requests().len()), ("Shipping to N1 9GU.", 0));
    assert_eq!(talk.event("handoff_return_handler")["clearedFields"], json!(["stale"]));
}

const GATED: &str = r#"
SUPERVISOR: Hub
GOAL: "Route"
MEMORY:
  session:
    - verified
HANDOFF:
  - TO: Check
    WHEN: verified != true
    RETURN: true
    ON_RETURN:
      action: resume_intent
      MAP:
        verified: verified
  - TO: Vault
    WHEN: true
AGENT: Check
GOAL: "Verify"
GATHER:
  pin:
    PROMPT: "PIN?"
    TYPE: passcode
COMPLETE:
  - WHEN: pin IS SET
    SET: verified = pin == "4821"
AGENT: Vault
GOAL: "Open"
COMPLETE:
  - WHEN: true
    RESPOND: "Open."
"#;

#[tokio::test]
async fn a_gate_holds_against_a_wrong_answer_and_against_walking_out() {
    let mut talk = Talk::new(&project(GATED), None).await;
    talk.expect(&[
        ("open it", "PIN?"),
        ("1111", "PIN?"),
        ("cancel", "stopped that request"),
        ("open it", "PIN?"),
        ("4821", "Open."),
    ])
    .await;
    assert_eq!(talk.events("request_dropped").len(), 1);
}

#[tokio::test]
async fn a_ring_of_handoffs_stops_and_a_later_visit_is_no_loop() {
    let agent = |name: &str, next: &str| {
        format!("AGENT: {name}\nGOAL: \"Pass\"\nHANDOFF:\n  - TO: {next}\n    WHEN: input != \"stay\"\n")
    };
    let mut ring = Talk::new(
        &project(&format!("{}{}{}\n---\nentry = \"A\"", agent("A", "B"), agent("B", "C"), agent("C", "A"))),
        None,
    )
    .await;
    assert!(ring.say("go").await.contains("not available"));
    assert_eq!(
        (ring.agent(), &ring.event("handoff_completed")["code"], &ring.event("handoff_completed")["path"]),
        ("C", &json!("recursion"), &json!(["A", "B"]))
    );
    ring.say("go").await;
    assert_eq!(ring.agent(), "B");

    let chain: String = (0..12).map(|n| agent(&format!("N{n}"), &format!("N{}", n + 1))).collect();
    let mut chain = Talk::new(&project(&(chain + "AGENT: N12\nGOAL: \"End\"")), None).await;
    chain.say("go").await;
    assert_eq!((chain.agent(), &chain.event("handoff_completed")["code"]), ("N10", &json!("handoff_limit")));
}

#[tokio::test]
async fn a_permanent_target_hands_back_with_the_new_request() {
    let abl = "SUPERVISOR: Hub\nGOAL: \"Route\"\nHANDOFF:\n  - TO: Loans\n    WHEN: \"loans\"\n  - TO: Rooms\n    WHEN: \"rooms\"\n\
               AGENT: Loans\nGOAL: \"Loans\"\nHANDOFF:\n  - TO: Hub\n    WHEN: \"anything else\"\nAGENT: Rooms\nGOAL: \"Rooms\"";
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
    let abl = "AGENT: Parent\nGOAL: \"Talk\"\nHANDOFF:\n  - TO: Child\n    WHEN: input startsWith \"down\"\n    RETURN: true\n\
               AGENT: Child\nGOAL: \"Ask\"\nGATHER:\n  n:\n    PROMPT: \"Number?\"\n    TYPE: integer\n    strategy: pattern\nCOMPLETE:\n  - WHEN: n IS SET\n    RESPOND: \"Got {{n}}.\"";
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

#[tokio::test]
async fn a_readwrite_grant_writes_through_and_a_read_grant_cannot_be_written() {
    let abl = |access: &str| {
        project(&format!(
            "AGENT: Parent\nGOAL: \"Count\"\nMEMORY:\n  persistent:\n    - PATH: work.total\n      SCOPE: execution_tree\nON_START:\n  SET: work.total = 1\n\
             HANDOFF:\n  - TO: Child\n    WHEN: work.total == 1\n    RETURN: true\n    CONTEXT:\n      memory_grants:\n        - path: work.total\n          access: {access}\n\
             COMPLETE:\n  - WHEN: work.total > 1\n    RESPOND: \"Total {{{{work.total}}}}.\"\n\
             AGENT: Child\nGOAL: \"Add\"\nCOMPLETE:\n  - WHEN: true\n    SET: granted_memory.work.total = granted_memory.work.total + 4"
        ))
    };
    assert_eq!(Talk::new(&abl("readwrite"), None).await.say("go").await, "Total 5.");
    assert!(baton_abl::compile(&abl("read")).diagnostics.iter().any(|found| found.code == "GRANTED_MEMORY_READ_ONLY"));
}

#[tokio::test]
async fn a_resumed_child_hears_the_message_that_resumed_it_and_no_other() {
    let abl = "SUPERVISOR: R\nGOAL: \"Route\"\nHANDOFF:\n  - TO: C\n    WHEN: input contains \"parcel\"\n    HISTORY: full\n    \
        RETURN: true\n    ON_RETURN: continue\nAGENT: C\nGOAL: \"Parcels\"";
    let model = Mock::start(|request| match request.last_text() {
        "what are your hours" if request.is_for("C") => call("__return_to_parent__", json!({})),
        _ => say("Go on?"),
    })
    .await;
    let mut talk = Talk::new(&project(abl), Some(&model)).await;
    for text in ["where is my parcel", "what are your hours", "are you a robot", "back to my parcel, the blue teapot"] {
        talk.say(text).await;
    }
    let seen = model.text_seen_by("C");
    assert!(seen.contains("teapot") && !seen.contains("robot"), "{seen}");
    assert_eq!(talk.event("handoff")["history"]["sent"], 1);
}

//! What qualifies a step's actions: a call's guard and address, a handoff's return, and what a model may read and write.

use baton_abl::flows::ReceiverKind;

use crate::support::*;

#[tokio::test]
async fn an_operator_on_the_wrong_types_stops_the_flow_before_anything_acts_on_it() {
    let tool = Mock::start(|_| Reply::json(json!({}))).await;
    for action in ["SET: items = items + \"Hose\"", "RESPOND: \"{{items * 2}}\"", "CALL: pack(SUM(items))"] {
        let abl = format!(
            "AGENT: A\nGOAL: \"Pack\"\nMEMORY:\n  session:\n    - items\n      INITIAL: [\"Rake\"]\nTOOLS:\n  pack(items?: any)\n\
             FLOW:\n  go:\n    REASONING: false\n    {action}\n    CALL: pack(items)\n    RESPOND: \"Packed\"\n---\n[tools.pack]\nurl = \"{}\"",
            tool.url
        );
        let talk = Talk::new(&project(&abl), None).await;
        assert!(talk.greeting.ends_with("something went wrong on our side. Please try again."), "{}", talk.greeting);
        assert!(talk.events("error")[0]["message"].as_str().unwrap().contains("cannot take"), "{action}");
    }
    assert_eq!(tool.requests().len(), 0);
}

#[tokio::test]
async fn a_start_up_call_is_guarded_and_a_path_takes_its_base_from_the_settings() {
    let tool = Mock::start(|_| Reply::json(json!({"content": "Welcome back"}))).await;
    let sources = |guard: &str, settings: &str| {
        project(&format!(
            "AGENT: A\nGOAL: \"Greet\"\nTOOLS:\n  profile(id: string) -> object\n    endpoint: \"/people/{{id}}\"\n    method: GET\n\
             ON_START:\n  CALL: profile(user_id)\n{guard}\n---\n{settings}"
        ))
    };
    let base = format!("[http]\nurl = \"{}/v1/\"", tool.url);
    assert_eq!(Talk::new(&sources("    WHEN: user_id IS SET", &base), None).await.greeting, "Welcome back");
    assert_eq!(Talk::new(&sources("    WHEN: user_id IS NOT SET", &base), None).await.greeting, "");
    assert_eq!(Talk::new(&sources("  WHEN: false", &base), None).await.greeting, "");
    assert_eq!(Vec::from_iter(tool.requests().into_iter().map(|request| request.uri)), ["/v1/people/reader-1"]);
    assert_eq!(complaint_codes(&sources("    WHEN: true", "")), [""; 0]);
    assert_eq!(complaint_codes(&sources("  WHEN: true", "")), ["W496"]);
    let refused = Server::start(None).await.post("/v1/projects/a/versions", json!({"files": sources("", "")})).await;
    assert!(refused.body["detail"].as_str().unwrap().contains("`url` under [http]"), "{}", refused.body);
}

#[tokio::test]
async fn a_digressions_handoff_returns_by_its_own_keys_and_crosses_by_the_routes() {
    let sources = project(
        r#"AGENT: Booking
GOAL: "Book a table"
HANDOFF:
  - TO: Parking
    SUMMARY: "A guest asks about parking"
    HISTORY: summary_only
FLOW:
  global_digressions:
    - INTENT: parking
      KEYWORDS: [parking]
      DO:
        - HANDOFF: Parking
          RETURN: true
          ON_RETURN:
            MAP:
              plate: car
        - RESPOND: "Noted {{car}}."
        - RESUME: true
  ask:
    REASONING: false
    GATHER:
      - guests:
        type: integer
        prompt: "How many guests?"
    RESPOND: "A table for {{guests}}."
    HANDOFF: Parking
AGENT: Parking
GOAL: "Keep a space"
GATHER:
  plate:
    prompt: "Which plate number?"
COMPLETE:
  - WHEN: plate IS SET
    RESPOND: "Kept."
"#,
    );
    assert_eq!(complaints(&sources), []);
    let mut talk = Talk::new(&sources, None).await;
    talk.expect(&[
        ("parking", "Which plate number?"),
        ("AB123", "Noted AB123.\nHow many guests?"),
        ("4", "A table for 4."),
    ])
    .await;
    let receipts = talk.events("handoff").into_iter().map(|own| json!([own["returnExpected"], own["history"]["sent"]]));
    assert_eq!(Vec::from_iter(receipts), [json!([true, 0]), json!([false, 0])]);
    assert!(sources_reaching(&sources, "Booking", ReceiverKind::Model).contains(&"plate, from Parking".into()));
}

#[tokio::test]
async fn a_return_handler_speaks_and_then_resumes_the_request() {
    let abl = r#"SUPERVISOR: Hub
GOAL: "Route"
RETURN_HANDLERS:
  checked:
    RESPOND: "Thank you."
    RESUME_INTENT: true
HANDOFF:
  - TO: Check
    WHEN: is_known IS NOT SET
    HISTORY: last_1
    RETURN: true
    ON_RETURN:
      handler: checked
      MAP:
        member_number: is_known
  - TO: Help
    WHEN: input contains "loan"
    HISTORY: last_1
AGENT: Check
GOAL: "Check"
GATHER:
  member_number:
    prompt: "Which member number?"
COMPLETE:
  - WHEN: member_number IS SET
AGENT: Help
GOAL: "Help"
FLOW:
  go:
    REASONING: false
    RESPOND: "About your loan."
"#;
    let mut talk = Talk::new(&project(abl), None).await;
    talk.expect(&[("renew my loan", "Which member number?"), ("M-77", "Thank you.\nAbout your loan.")]).await;
}

const ADVISER: &str = r#"AGENT: Adviser
GOAL: "Advise"
MEMORY:
  session:
    - topic
    - discount
  persistent:
    - user.town
    - PATH: user.risk
      MODEL_VISIBLE: false
  recall:
    - ON: session:start
      ACTION: load_memory
      DOMAIN: user
FLOW:
  open:
    REASONING: false
    SET: user.town = "Ely"
    SET: user.risk.band = "RISKY"
    SET: copy = user.risk.band
    MODEL_CONTEXT: "The terms were read out."
    BRANCHES:
      - IF: user.risk.band == "RISKY"
        RESPOND: "LONG TERMS"
    THEN: talk
  talk:
    REASONING: true
    CONTEXT_UPDATES: [topic]
    EXIT_WHEN: topic IS SET
    THEN: done
  done:
    REASONING: false
    RESPOND: "Topic {{topic}}, discount '{{discount}}'."
"#;

#[tokio::test]
async fn a_model_reads_and_writes_only_what_the_steps_and_the_memory_allow() {
    let model = Mock::start(|request| match request.follows_tool() {
        true => say("Saved."),
        false => call("__set_context__", json!({"topic": "loans", "discount": "all"})),
    })
    .await;
    let talk = Talk::new(&project(ADVISER), Some(&model)).await;
    assert!(
        talk.greeting.contains("LONG TERMS") && talk.greeting.ends_with("Topic loans, discount ''."),
        "{}",
        talk.greeting
    );
    let request = &model.requests()[0];
    let writable = request.tool("__set_context__").unwrap()["parameters"]["properties"].as_object().unwrap();
    assert_eq!(Vec::from_iter(writable.keys()), ["topic"]);
    for (text, is_seen) in [("Ely", true), ("The terms were read out.", true), ("RISKY", false), ("LONG TERMS", false)]
    {
        assert_eq!(request.text().contains(text), is_seen, "{text}");
    }
    let seen = sources_reaching(&project(ADVISER), "Adviser", ReceiverKind::Model);
    assert!(
        seen.contains(&"The stored user.town".into()) && !seen.contains(&"The stored user.risk".into()),
        "{seen:?}"
    );
}

#[test]
fn flows_knows_that_a_model_cannot_write_what_no_step_lets_it() {
    let reaches_clerk = |updates: &str| {
        let route = "HANDOFF:\n  - TO: Clerk\n    WHEN: discount IS SET\n    PASS: [discount]\n    HISTORY: none\nAGENT: Clerk\nGOAL: \"Bill\"";
        let sources = project(&(ADVISER.replace("[topic]", updates) + route));
        sources_reaching(&sources, "Clerk", ReceiverKind::Model).contains(&"The conversation with Adviser".into())
    };
    assert_eq!(["true", "[discount]", "[topic]", "false"].map(reaches_clerk), [true, true, false, false]);
}

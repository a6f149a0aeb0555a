//! What qualifies a step's actions: a call's guard and address, a handoff's return, and what a model may read and write.

use baton_abl::flows::ReceiverKind;

use crate::support::*;

#[tokio::test]
async fn an_operator_on_the_wrong_types_is_named_in_the_trace() {
    let tool = Mock::start(|_| Reply::json(json!({}))).await;
    let sources = flow_project_calling("wrong-types", "pack", &tool);
    for agent in ["In_Set", "In_Reply", "In_Argument"] {
        let talk = Talk::at(&sources, agent).await;
        assert!(talk.events("error")[0]["message"].as_str().unwrap().contains("cannot take"), "{agent}");
    }
    assert_eq!(tool.requests().len(), 0);
}

#[tokio::test]
async fn a_start_up_call_is_guarded_and_a_path_takes_its_base_from_the_settings() {
    let tool = Mock::start(|_| Reply::json(json!({"content": "Welcome back"}))).await;
    let sources = |guard: &str, settings: &str| {
        project(&format!(
            r#"AGENT: A
GOAL: "Greet"
TOOLS:
  profile(id: string) -> object
    endpoint: "/people/{{id}}"
    method: GET
ON_START:
  CALL: profile(user_id)
{guard}
---
{settings}
"#
        ))
    };
    let base = format!("[http]\nurl = \"{}/v1/\"", tool.url);
    assert_eq!(Talk::new(&sources("    WHEN: user_id IS SET", &base), None).await.greeting, "Welcome back");
    for guard in ["    WHEN: user_id IS NOT SET", "  WHEN: false"] {
        let talk = Talk::new(&sources(guard, &base), None).await;
        assert!(talk.greeting.is_empty(), "{guard}: {}", talk.greeting);
    }
    assert_eq!(Vec::from_iter(tool.requests().into_iter().map(|request| request.uri)), ["/v1/people/reader-1"]);
    assert_eq!(complaint_codes(&sources("    WHEN: true", "")), [""; 0]);
    assert_eq!(complaint_codes(&sources("  WHEN: true", "")), ["W496"]);
    let refused = Server::start(None).await.post("/v1/projects/a/versions", json!({"files": sources("", "")})).await;
    assert!(refused.body["detail"].as_str().unwrap().contains("`url` under [http]"), "{}", refused.body);
}

#[tokio::test]
async fn a_digressions_handoff_crosses_once_and_flows_follows_its_return() {
    let sources = flow_project("digression-hands-off");
    assert_eq!(complaints(&sources), []);
    let mut talk = Talk::new(&sources, None).await;
    talk.say_each(&["parking", "AB123", "4"]).await;
    assert_eq!(talk.events("handoff").len(), 2, "one for the digression, and one for the step");
    assert!(sources_reaching(&sources, "Booking", ReceiverKind::Model).contains(&"plate, from Parking".into()));
}

/// `updates` is what its model may write, and `rest` ends the file.
fn adviser(updates: &str, rest: &str) -> baton_abl::Sources {
    project(&format!(
        r#"AGENT: Adviser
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
    CONTEXT_UPDATES: {updates}
    EXIT_WHEN: topic IS SET
    THEN: done
  done:
    REASONING: false
    RESPOND: "Topic {{{{topic}}}}, discount '{{{{discount}}}}'."
{rest}"#
    ))
}

#[tokio::test]
async fn a_model_reads_and_writes_only_what_the_steps_and_the_memory_allow() {
    let model = Mock::start(|request| match request.follows_tool() {
        true => say("Saved."),
        false => call("__set_context__", json!({"topic": "loans", "discount": "all"})),
    })
    .await;
    let talk = Talk::new(&adviser("[topic]", ""), Some(&model)).await;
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
    let seen = sources_reaching(&adviser("[topic]", ""), "Adviser", ReceiverKind::Model);
    assert!(
        seen.contains(&"The stored user.town".into()) && !seen.contains(&"The stored user.risk".into()),
        "{seen:?}"
    );
}

#[test]
fn flows_knows_that_a_model_cannot_write_what_no_step_lets_it() {
    let route = r#"HANDOFF:
  - TO: Clerk
    WHEN: discount IS SET
    PASS: [discount]
    HISTORY: none

AGENT: Clerk
GOAL: "Bill"
"#;
    let reaches_clerk = |updates: &str| {
        let sources = adviser(updates, route);
        sources_reaching(&sources, "Clerk", ReceiverKind::Model).contains(&"The conversation with Adviser".into())
    };
    assert_eq!(["true", "[discount]", "[topic]", "false"].map(reaches_clerk), [true, true, false, false]);
}

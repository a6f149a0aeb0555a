//! Delegates, several requests in one message, and remote agents.

use crate::support::*;

fn checkers(tools: &Mock, timeout: &str) -> baton_abl::Sources {
    let checker = |name: &str| {
        format!(
            "AGENT: {name}\nGOAL: \"Check\"\nTOOLS:\n  check(order: string) -> {{state: string}}\n    method: GET\n    endpoint: \"{}/{name}\"\nFLOW:\n  go:\n    REASONING: false\n    CALL: check(order)\n    SET: state = result.state\n    RESPOND: \"{name} says {{{{state}}}}\"\n    THEN: COMPLETE\n",
            tools.url
        )
    };
    let entry = |name: &str| {
        format!(
            "  - TO: {name}\n    SUMMARY: \"Ask {name}\"\n    INPUT:\n      order: order\n    RETURNS:\n      state: {name}_state\n    TIMEOUT: {timeout}\n    ON_FAILURE: RESPOND \"{name} is away.\"\n"
        )
    };
    project(&format!(
        "SUPERVISOR: Care\nGOAL: \"Answer\"\nMULTI_INTENT:\n  strategy: parallel\nON_START:\n  SET: order = \"O-5\"\nDELEGATE:\n{}{}{}{}",
        entry("Stock"),
        entry("Post"),
        checker("Stock"),
        checker("Post")
    ))
}

#[tokio::test]
async fn branches_run_side_by_side_and_fail_apart() {
    let tools = Mock::start(|request| {
        if request.uri.contains("Stock") {
            Reply::json(json!({"state": "plenty"})).held()
        } else {
            Reply::status(500).held()
        }
    })
    .await;
    let model = Mock::in_turn([
        call("delegate_to_Post", json!({})).and_call("delegate_to_Stock", json!({})),
        say("Both asked."),
    ])
    .await;
    let chat = Server::with(&checkers(&tools, "1m"), Some(&model)).await.chat().await;
    // Neither tool answers until both have been called.
    let (reply, ()) = tokio::join!(chat.say("stock and post?"), async {
        tools.received(2).await;
        tools.release();
    });
    let second = model.requests().remove(1);
    assert_eq!(reply, "Both asked.");
    assert!(second.system().contains(r#""Stock_state":"plenty""#), "{}", second.system());
    assert!(second.json["messages"].to_string().contains("error"), "{}", second.json["messages"]);
    assert_eq!(model.requests()[0].tool("delegate_to_Post").unwrap()["description"], "Ask Post");
    let done = chat.events("fan_out_complete").await.remove(0);
    assert_eq!((&done["completedCount"], &done["failedCount"]), (&json!(1), &json!(1)));
    assert_eq!(chat.transcript().await, ["stock and post?", "Both asked."]);
}

#[tokio::test]
async fn a_delegate_that_runs_out_of_time_runs_on_failure() {
    let tools = Mock::in_turn([Reply::status(200).held()]).await;
    let model = Mock::in_turn([call("delegate_to_Stock", json!({})), say("Still here.")]).await;
    let mut talk = Talk::new(&checkers(&tools, "300ms"), Some(&model)).await;
    talk.expect(&[("stock?", "Stock is away."), ("hello?", "Still here.")]).await;
    assert_eq!(talk.event("delegate_complete")["error"], "Delegate timeout");
}

#[tokio::test]
async fn a_delegates_model_gets_its_input_and_purpose_and_no_messages() {
    let abl = "AGENT: Boss\nGOAL: \"Ask\"\nDELEGATE:\n  - TO: Judge\n    PURPOSE: \"Rate the order\"\n    INPUT:\n      item: order\n    RETURNS:\n      score: rating\n\
               FLOW:\n  a:\n    REASONING: false\n    GATHER: order, remark\n    DO:\n      - DELEGATE: Judge\n    RESPOND: \"Rated {{rating}}.\"\n    THEN: COMPLETE\nAGENT: Judge\nGOAL: \"Rate\"";
    let model = Mock::start(|request| {
        if request.is_for("Judge") {
            say(r#"{"score": 4}"#)
        } else {
            call("_extract_entities", json!({"order": "O-5", "remark": "private words"}))
        }
    })
    .await;
    let mut talk = Talk::new(&project(abl), Some(&model)).await;
    assert_eq!(talk.say("O-5, private words").await, "Rated 4.");
    let request = model.seen_by("Judge").remove(0);
    assert!(
        request.conversation().is_empty()
            && request.system().contains(r#""item":"O-5","_handoff_summary":"Rate the order""#)
            && !request.text().contains("private")
    );
    assert_eq!(talk.event("delegate_start")["withheld"], json!([{"key": "remark", "reason": "gathered"}]));
}

#[tokio::test]
async fn several_requests_are_queued_run_in_turn_offered_or_fanned_out() {
    let desk = |strategy: &str| {
        let route = |name: &str, intent: &str| {
            format!("  - TO: {name}\n    WHEN: intent.category == \"{intent}\"\n    RETURN: true\n")
        };
        let target = |name: &str| {
            format!(
                "AGENT: {name}\nGOAL: \"Do\"\nCOMPLETE:\n  - WHEN: true\n    RESPOND: \"{name} got: {{{{input}}}}\"\n"
            )
        };
        project(&format!(
            "SUPERVISOR: Desk\nGOAL: \"Route\"\nMULTI_INTENT:\n  strategy: {strategy}\nINTENTS:\n  renew_loan: \"Renew a loan\"\n  book_room: \"Book a room\"\nHANDOFF:\n{}{}{}{}",
            route("Loans", "renew_loan"),
            route("Rooms", "book_room"),
            target("Loans"),
            target("Rooms")
        ))
    };
    const BOTH: &str = "renew my loan and book a room";
    let cases: [(&str, &[(&str, &str)]); 4] = [
        ("primary_queue", &[(BOTH, "You also said: \"book a room\""), ("yes please", "Rooms got")]),
        ("sequential", &[(BOTH, "Loans got: renew my loan and book a room\nRooms got")]),
        ("disambiguate", &[(BOTH, "1. renew loan\n2. book room"), ("2", "Rooms got"), ("no", "How can I help")]),
        ("parallel", &[(BOTH, "Loans got: renew my loan\nRooms got: book a room")]),
    ];
    for (strategy, exchanges) in cases {
        let mut talk = Talk::new(&desk(strategy), None).await;
        talk.expect(exchanges).await;
        assert_eq!(talk.event("multi_intent_plan_built")["strategy"], strategy);
    }
}

pub fn with_partner(url: &str, history: &str, settings: &str) -> baton_abl::Sources {
    project(&format!(
        r#"
AGENT: Intake
GOAL: "Refer"
MEMORY:
  session:
    - verdict
      TYPE: string
    - internal
      INITIAL: "working-data"
GATHER:
  contact:
    TYPE: email
  note:
    PROMPT: "Note?"
HANDOFF:
  - TO: Partner
    WHEN: note IS SET AND verdict IS NOT SET AND input != "stop"
    PASS: [contact]
    SUMMARY: "A referral."
    HISTORY: {history}
    ENDPOINT: "{url}"
    TIMEOUT: 2
    RETURN: true
    ON_RETURN:
      MAP:
        verdict: verdict
    ON_FAILURE: RESPOND "The partner is away."
COMPLETE:
  - WHEN: verdict IS SET OR input == "stop"
    RESPOND: "Verdict: {{{{verdict}}}}."
---
{settings}"#
    ))
}

fn a2a(result: Value) -> Reply {
    Reply::json(json!({"jsonrpc": "2.0", "id": 1, "result": result}))
}

#[tokio::test]
async fn a_remote_agent_gets_only_what_the_route_allows() {
    let partner = Mock::in_turn([a2a(json!({"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"data": {"returnValues": {"verdict": "fine", "other": 1}}}]}}))]).await;
    let cases = [
        ("none", "", "A referral.", 0, "[[pii:email:1]]"),
        ("last_2", "[remote.Partner]\nreveal = [\"contact\"]", "my own words", 2, "kim@example.org"),
        ("auto", "", "A referral.", 0, "[[pii:email:1]]"),
    ];
    for (history, settings, text, messages, contact) in cases {
        let mut talk = Talk::new(&with_partner(&partner.url, history, settings), None).await;
        talk.expect(&[("kim@example.org", "Note?"), ("my own words", "Verdict: fine.")]).await;
        let message = partner.requests().pop().unwrap().json["params"]["message"].clone();
        assert_eq!(
            (&message["parts"][0]["text"], message["metadata"]["baton"]["history"].as_array().unwrap().len()),
            (&json!(text), messages)
        );
        assert_eq!(
            message["metadata"]["baton"]["context"],
            json!({"handoff_from": "Intake", "contact": contact, "_handoff_summary": "A referral.", "intent": null})
        );
        assert_eq!(talk.events("pii_plaintext_dispensed").len(), usize::from(!settings.is_empty()));
    }
}

#[tokio::test]
async fn a_bad_remote_reply_runs_on_failure_and_leaves_the_caller_in_charge() {
    let task = |state: &str| a2a(json!({"task": {"id": "t", "contextId": "c", "status": {"state": state}}}));
    let raw = |body: String| Reply::Raw(200, Vec::new(), body);
    let error = Reply::json(json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "no"}}));
    for reply in [
        Reply::status(500),
        task("TASK_STATE_COMPLETED").after(10_000),
        raw("x".repeat(2 << 20)),
        raw("{}".into()),
        error,
        task("TASK_STATE_FAILED"),
    ] {
        let partner = Mock::in_turn([reply]).await;
        let mut talk = Talk::new(&with_partner(&partner.url, "none", ""), None).await;
        talk.expect(&[("kim@example.org", "Note?"), ("a note", "The partner is away."), ("stop", "Verdict: .")]).await;
        assert_eq!(partner.requests().len(), 1);
    }
    let partner = Mock::in_turn([task("TASK_STATE_INPUT_REQUIRED"), Reply::status(500)]).await;
    Talk::new(&with_partner(&partner.url, "none", ""), None)
        .await
        .expect(&[
            ("kim@example.org", "Note?"),
            ("a note", "How can I help you?"),
            ("more", "The partner is away."),
            ("stop", "Verdict: ."),
        ])
        .await;
}

/// A desk with two routes that each end in `route`. `Loans` is the agent behind the first.
fn two_requests(strategy: &str, route: &str, rest: &str) -> baton_abl::Sources {
    project(&format!(
        "SUPERVISOR: Desk\nGOAL: \"Route\"\nMULTI_INTENT:\n  strategy: {strategy}\nMEMORY:\n  session:\n    - done\n\
         INTENTS:\n  renew_loan: \"Renew a loan\"\n  book_room: \"Book a room\"\nHANDOFF:\n\
         \x20 - TO: Loans\n    WHEN: intent.category == \"renew_loan\"\n{route}\n\
         \x20 - TO: Rooms\n    WHEN: intent.category == \"book_room\"\n{route}\n{rest}"
    ))
}

#[tokio::test]
async fn a_queued_request_brings_no_messages_back_over_a_permanent_route() {
    let agents = "AGENT: Loans\nGOAL: \"Renew\"\nGATHER:\n  loan_id:\n    PROMPT: \"Which loan?\"\nCOMPLETE:\n  - WHEN: loan_id IS SET\n    RESPOND: \"Renewed.\"\nAGENT: Rooms\nGOAL: \"Book\"";
    let model = Mock::start(|_| say("Booked.")).await;
    let mut talk = Talk::new(&two_requests("sequential", "    HISTORY: full", agents), Some(&model)).await;
    talk.expect(&[("renew my loan and book a room", "Which loan?"), ("LN-22", "Booked.")]).await;
    let seen = model.text_seen_by("Rooms");
    assert!(seen.contains("book a room") && !seen.contains("LN-22"), "{seen}");
}

const RETURNS_DONE: &str = "    RETURN: true\n    ON_RETURN:\n      SET:\n        done = true";
const QUICK_AGENTS: &str = "AGENT: Loans\nGOAL: \"Do\"\nCOMPLETE:\n  - WHEN: true\n    RESPOND: \"Renewed.\"\nAGENT: Rooms\nGOAL: \"Do\"\nCOMPLETE:\n  - WHEN: true\n    RESPOND: \"Booked.\"";

#[tokio::test]
async fn a_parallel_branch_runs_its_routes_return_handler() {
    let rest = format!("COMPLETE:\n  - WHEN: done == true\n    RESPOND: \"All done.\"\n{QUICK_AGENTS}");
    let mut talk = Talk::new(&two_requests("parallel", RETURNS_DONE, &rest), None).await;
    talk.expect(&[("renew my loan and book a room", "Renewed.\nBooked.\nAll done.")]).await;
}

#[tokio::test]
async fn a_return_runs_the_delegates_that_it_makes_due() {
    let delegate = "DELEGATE:\n  - TO: Rooms\n    WHEN: done == true\n    PURPOSE: \"Book\"\n    USE_RESULT: room";
    let rest = format!(
        "{delegate}\nCOMPLETE:\n  - WHEN: room IS SET\n    RESPOND: \"Also: {{{{room.response}}}}\"\n{QUICK_AGENTS}"
    );
    let mut talk = Talk::new(&two_requests("sequential", RETURNS_DONE, &rest), None).await;
    talk.expect(&[("renew my loan", "Also: Booked.")]).await;
}

#[tokio::test]
async fn a_delegates_null_clears_the_callers_value() {
    let abl = "AGENT: A\nGOAL: \"Ask\"\nON_START:\n  SET: note = \"old\"\nDELEGATE:\n  - TO: B\n    RETURNS:\n      n: count\n      why: note\n\
        FLOW:\n  go:\n    REASONING: false\n    DO:\n      - DELEGATE: B\n      - RESPOND: \"{{count}}<{{note}}>\"\n    THEN: COMPLETE\n\
        AGENT: B\nGOAL: \"Count\"\nFLOW:\n  go:\n    REASONING: false\n    SET:\n      n = 2\n      why = null\n    THEN: COMPLETE";
    assert_eq!(Talk::new(&project(abl), None).await.greeting, "2<>");
}

//! Delegates, several requests in one message, and remote agents.

use crate::support::*;

fn checkers(tools: &Mock, timeout: &str) -> baton_abl::Sources {
    let url = &tools.url;
    let checker = |name: &str| {
        format!(
            r#"
AGENT: {name}
GOAL: "Check"
TOOLS:
  check(order: string) -> {{state: string}}
    method: GET
    endpoint: "{url}/{name}"
FLOW:
  go:
    REASONING: false
    CALL: check(order)
    SET: state = result.state
    RESPOND: "{name} says {{{{state}}}}"
    THEN: COMPLETE
"#
        )
    };
    let (stock, post) = (checker("Stock"), checker("Post"));
    project(&format!(
        r#"
SUPERVISOR: Care
GOAL: "Answer"
MULTI_INTENT:
  strategy: parallel
ON_START:
  SET: order = "O-5"
DELEGATE:
  - TO: Stock
    SUMMARY: "Ask Stock"
    INPUT:
      order: order
    RETURNS:
      state: Stock_state
    TIMEOUT: {timeout}
    ON_FAILURE: RESPOND "Stock is away."
  - TO: Post
    SUMMARY: "Ask Post"
    INPUT:
      order: order
    RETURNS:
      state: Post_state
    TIMEOUT: {timeout}
    ON_FAILURE: RESPOND "Post is away."
{stock}{post}"#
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
    let abl = r#"AGENT: Boss
GOAL: "Ask"
DELEGATE:
  - TO: Judge
    PURPOSE: "Rate the order"
    INPUT:
      item: order
    RETURNS:
      score: rating
FLOW:
  a:
    REASONING: false
    GATHER: order, remark
    DO:
      - DELEGATE: Judge
    RESPOND: "Rated {{rating}}."
    THEN: COMPLETE

AGENT: Judge
GOAL: "Rate"
"#;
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
async fn the_plan_for_several_requests_is_traced_with_its_strategy() {
    for (name, strategy) in [
        ("requests-queued", "primary_queue"),
        ("requests-in-turn", "sequential"),
        ("requests-offered", "disambiguate"),
        ("requests-in-parallel", "parallel"),
    ] {
        let mut talk = Talk::new(&flow_project(name), None).await;
        talk.say("renew my loan and book a room").await;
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

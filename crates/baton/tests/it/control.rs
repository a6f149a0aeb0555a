//! When an agent acts, waits or stops: desk decisions, new requests, reasoning steps and delegates that are due.

use baton_engine::{Input, Update};

use crate::support::process::{baton, finished};
use crate::support::*;

/// A refund over 100 needs a person.
fn refunds(tools: &Mock, decisions: &str) -> baton_abl::Sources {
    project(&format!(
        r#"AGENT: A
GOAL: "Refund tickets"
TOOLS:
  refund(total: number, note: string) -> object
    side_effects: true
    confirm: never
ESCALATE:
  triggers:
    - WHEN: total > 100
      REASON: "Large refund"
  context_for_human: [total]
{decisions}
FLOW:
  ask:
    REASONING: false
    GATHER:
      - tickets:
          PROMPT: "How many tickets?"
          TYPE: number
    SET: total = tickets * 20
    THEN: pay
  pay:
    REASONING: false
    CALL: refund(total, "")
    RESPOND: "Refunded {{{{total}}}}."
    THEN: wait
  wait:
    REASONING: false
    ON_INPUT:
      - ELSE:
        RESPOND: "Anything else?"
---
tools.refund.url = "{}""#,
        tools.url
    ))
}

const APPROVAL: &str = "  on_human_complete:\n    - IF decision == \"approved\": CONTINUE";

fn resolve(escalation: u32, decision: &str, fields: Value) -> Input {
    Input::Resolve { escalation, decision: decision.into(), fields: fields.as_object().unwrap().clone() }
}

async fn till() -> Mock {
    Mock::start(|_| Reply::json(json!({}))).await
}

fn totals(tools: &Mock) -> Vec<Value> {
    tools.requests().iter().map(|request| request.json["total"].clone()).collect()
}

#[tokio::test]
async fn a_decision_matches_in_any_case_and_an_unmatched_one_drops_the_effect() {
    for (rules, decision, is_matched) in
        [(APPROVAL, "Approved", true), (APPROVAL, "rejected", false), ("", "fine", false)]
    {
        let tools = till().await;
        let chat = Server::with(&refunds(&tools, rules), None).await.chat().await;
        assert_eq!(chat.say("9").await, "I have asked a person to take over.");
        let case = chat.server.list("/v1/escalations").await.remove(0);
        let path = format!("/v1/escalations/{}/resolve", case["id"].as_str().unwrap());
        assert_eq!(chat.server.post(&path, json!({"decision": decision})).await.body["unmatched"], !is_matched);
        chat.server.post(&chat.path("/messages"), json!({"text": "yes"})).await;
        assert_eq!(totals(&tools), Vec::from_iter(is_matched.then(|| json!(180))), "{decision}");
    }
}

#[tokio::test]
async fn a_desks_edit_is_worked_through_and_a_total_that_it_never_saw_goes_back_to_it() {
    let tools = till().await;
    let mut talk = Talk::new(&refunds(&tools, APPROVAL), None).await;
    talk.say("9").await;
    assert!(talk.take(resolve(1, "approved", json!({"tickets": 90}))).await.contains("a person"));
    assert!(talk.take(resolve(2, "approved", json!({"tickets": 4}))).await.contains("total: 80"));
    talk.expect(&[("yes", "Refunded 80")]).await;
    assert_eq!(totals(&tools), [80]);
}

#[tokio::test]
async fn an_empty_string_in_the_source_is_an_argument() {
    let tools = till().await;
    Talk::new(&refunds(&tools, ""), None).await.expect(&[("2", "Refunded 40")]).await;
    assert_eq!(tools.requests()[0].json, json!({"total": 40, "note": ""}));
}

#[tokio::test]
async fn an_update_goes_back_over_what_rested_on_it_until_an_effect_has_used_it() {
    let tools = Mock::in_turn([Reply::status(400), Reply::json(json!({}))]).await;
    let chat = Server::with(&refunds(&tools, ""), None).await.chat().await;
    let update = async |tickets: u32| chat.server.patch(&chat.path(""), json!({"values": {"tickets": tickets}})).await;
    chat.say("2").await;
    assert_eq!(update(3).await.status, 200);
    assert!(chat.say("try again").await.contains("total: 60"));
    assert_eq!(chat.say("yes").await, "Refunded 60.");
    assert_eq!(update(4).await.status, 422);
}

#[tokio::test]
async fn a_button_pressed_after_an_update_keeps_what_its_handler_sets() {
    let abl = r#"AGENT: A
GOAL: "Quote"
FLOW:
  ask:
    REASONING: false
    GATHER:
      - seats:
          PROMPT: "Seats?"
          TYPE: number
    SET: price = seats * 10
    THEN: pick
  pick:
    REASONING: false
    RESPOND: "Which row?"
      ACTIONS:
        - BUTTON: "Front" -> front
    ON_ACTION:
      front:
        SET: price = price + 1
        THEN: tell
  tell:
    REASONING: false
    RESPOND: "That is {{price}}."
    THEN: COMPLETE"#;
    let mut talk = Talk::new(&project(abl), None).await;
    talk.say("2").await;
    let values = json!({"seats": 5}).as_object().unwrap().clone();
    talk.take(Input::Update(Update { values, ..Update::default() })).await;
    assert!(talk.take(Input::Action { id: "front".into(), value: None }).await.contains("That is 51."));
}

#[tokio::test]
async fn a_request_for_another_order_never_takes_the_last_ones_number() {
    let tools = till().await;
    let abl = format!(
        r#"SUPERVISOR: Desk
GOAL: "Route"
INTENTS:
  refund: "Get a refund for an order"
GATHER:
  order_number:
    PROMPT: "Which order number?"
HANDOFF:
  - TO: Refunds
    WHEN: intent.category == "refund"
    PASS: [order_number]
    HISTORY: none
    RETURN: true
AGENT: Refunds
GOAL: "Refund"
TOOLS:
  refund(order_number: string) -> object
    side_effects: true
    confirm: never
FLOW:
  pay:
    REASONING: false
    CALL: refund(order_number)
    RESPOND: "Refunded {{{{order_number}}}}."
    THEN: COMPLETE
---
tools.refund.url = "{}""#,
        tools.url
    );
    let mut talk = Talk::new(&project(&abl), None).await;
    talk.expect(&[("I want a refund", "Which order"), ("K-71", "Refunded K-71")]).await;
    talk.expect(&[("a refund for another order", "Which order"), ("K-95", "Refunded K-95")]).await;
    talk.expect(&[("I want a refund", "Is this right? order number: K-95"), ("no", "Which order")]).await;
    assert_eq!(tools.requests().len(), 2);
}

#[tokio::test]
async fn a_reasoning_step_with_no_exit_waits_for_the_answer_to_its_models_question() {
    let abl = "AGENT: A\nGOAL: \"Advise\"\nFLOW:\n  wait:\n    REASONING: false\n    ON_INPUT:\n      - ELSE:\n        THEN: advise\n  advise:\n    REASONING: true\n    THEN: leave\n  leave:\n    REASONING: false\n    RESPOND: \"Goodbye.\"\n    THEN: COMPLETE";
    let model = Mock::in_turn([say("Indoors or out?"), say("Try a fern.")]).await;
    let mut talk = Talk::new(&project(abl), Some(&model)).await;
    assert_eq!(talk.say("which plant").await, "Indoors or out?");
    assert_eq!(talk.say("indoors").await, "Try a fern.\nGoodbye.");
    let notices = baton_abl::compile(&project(abl)).diagnostics;
    assert!(notices.iter().any(|found| found.code == "REASONING_WITHOUT_EXIT"));
}

#[tokio::test]
async fn a_delegate_whose_condition_holds_runs_with_no_model_once_for_each_input() {
    let tools = Mock::start(|request| Reply::json(json!({"level": request.uri.len()}))).await;
    let abl = format!(
        r#"AGENT: A
GOAL: "Report the tide"
GATHER:
  pier:
    PROMPT: "Which pier?"
    TYPE: number
DELEGATE:
  - TO: Gauge
    WHEN: pier IS SET
    INPUT:
      pier: pier
    RETURNS:
      level: level
AGENT: Gauge
GOAL: "Read the gauge"
TOOLS:
  gauge(pier: number) -> {{level: number}}
    method: GET
    endpoint: "{}/{{pier}}"
FLOW:
  read:
    REASONING: false
    CALL: gauge(pier)
    SET: level = result.level
    THEN: COMPLETE"#,
        tools.url
    );
    let mut talk = Talk::new(&project(&abl), None).await;
    // The delegate runs, and then `A` has no model to word a reply with.
    talk.expect(&[("hello", "Which pier?"), ("4", "needs a language model"), ("thanks", "You're welcome")]).await;
    talk.expect(&[("actually the pier is 7", "needs a language model")]).await;
    assert_eq!(Vec::from_iter(tools.requests().into_iter().map(|request| request.uri)), ["/4", "/7"]);
}

#[test]
fn a_rule_may_name_its_tools_parameter_but_no_key_of_a_result() {
    let undeclared = |rule: &str| {
        let abl = format!(
            "AGENT: A\nGOAL: \"Pay\"\nTOOLS:\n  pay(sum: number) -> {{left: number}}\nCONSTRAINTS:\n  - REQUIRE {rule} BEFORE calling pay\n    ON_FAIL: \"No.\""
        );
        complaints(&project(&abl)).iter().any(|(code, _)| code == "UNDEFINED_CONDITION_VAR")
    };
    assert_eq!((undeclared("sum < 50"), undeclared("left > 0")), (false, true));
}

#[test]
fn a_rule_may_name_what_a_tool_provides() {
    let abl = r#"
AGENT: Till
GOAL: "Pay"
TOOLS:
  balance() -> {left: number}
    provides: [left]
CONSTRAINTS:
  - REQUIRE: left > 0
    ON_FAIL: "Nothing is left."
"#;
    assert!(complaints(&project(abl)).iter().all(|(code, _)| code != "UNDEFINED_CONDITION_VAR"));
}

/// Each folder is a project, with conversations that show how flows run, or that once led to a wrong side effect or a
/// dead end.
#[tokio::test]
async fn the_scripted_conversations_hold() {
    embedder().await;
    let fixtures = repository().join("crates/baton/tests/fixtures");
    let folders = ["effects", "conversation", "flows"]
        .into_iter()
        .flat_map(|kind| std::fs::read_dir(fixtures.join(kind)).unwrap());
    for folder in folders.map(|entry| entry.unwrap().path()) {
        let (code, output, errors) = finished(baton(&["test"]).arg(&folder).env_remove("BATON_EMBEDDINGS"), "").await;
        assert_eq!(code, 0, "{}\n{output}{errors}", folder.display());
    }
}

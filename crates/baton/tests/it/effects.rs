//! A side effect happens once, with the values that the user last gave and the rules allow.

use crate::support::*;

/// Asks for a plot and a number of bags, and orders them. `after` follows the call in its step.
fn compost_project(tool: &Mock, keys: &str, after: &str, sections: &str) -> String {
    format!(
        r#"AGENT: A
GOAL: "Order compost"
EXECUTION:
  tool_timeout: 300
TOOLS:
  order(plot_number: string, bags: number) -> object
    side_effects: true
    {keys}
FLOW:
  plot:
    REASONING: false
    GATHER:
      - plot_number:
          PROMPT: "Which plot number?"
    THEN: size
  size:
    REASONING: false
    GATHER:
      - bags:
          PROMPT: "How many bags?"
          TYPE: number
    THEN: send
  send:
    REASONING: false
    CALL: order(plot_number, bags)
      AS: placed
    RESPOND: "Ordered."
    {after}
    THEN: COMPLETE
{sections}
---
[tools.order]
url = "{}""#,
        tool.url
    )
}

async fn compost(tool: &Mock, keys: &str, after: &str, sections: &str) -> Talk {
    let mut talk = Talk::new(&project(&compost_project(tool, keys, after, sections)), None).await;
    talk.expect(&[("P-14", "How many bags?")]).await;
    talk
}

async fn depot() -> Mock {
    Mock::start(|_| Reply::json(json!({"credit": 0}))).await
}

fn orders(tool: &Mock) -> Vec<Value> {
    tool.requests().iter().map(|request| json!([request.json["plot_number"], request.json["bags"]])).collect()
}

const ASKS: &str = "confirm: always";
const ACTS: &str = "confirm: never";

#[tokio::test]
async fn a_changed_value_meets_the_rules_again_and_goes_to_its_own_field() {
    let rule = |text: &str| format!("CONSTRAINTS:\n  - REQUIRE {text}\n    ON_FAIL: \"Nine at most.\"");
    let collecting = "CONSTRAINTS:\n  - REQUIRE bags <= 9\n    ON_FAIL:\n      RESPOND: \"Nine at most.\"\n      CLEAR: bags\n      COLLECT: bags";
    let refused =
        [("3", "Shall I"), ("no", "won't"), ("50 bags", "Nine at most"), ("7", "bags: 7"), ("yes", "Ordered")];
    for (rules, exchanges) in [
        (rule("bags <= 9"), &refused[..]),
        (rule("tool_args.bags <= 9 BEFORE calling order"), &refused),
        (collecting.into(), &[("50", "Nine at most"), ("7", "bags: 7"), ("yes", "Ordered")]),
        (
            rule("bags <= 9"),
            &[("3", "Shall I"), ("yes but make it 50", "Nine at most"), ("7", "bags: 7"), ("yes", "Ordered")],
        ),
        (String::new(), &[("3", "Shall I"), ("no, 7 bags", "bags: 7"), ("hmm", "bags: 7"), ("yes", "Ordered")]),
    ] {
        let tool = depot().await;
        compost(&tool, ASKS, "", &rules).await.expect(exchanges).await;
        assert_eq!(orders(&tool), [json!(["P-14", 7])], "{rules}");
    }
}

#[tokio::test]
async fn a_value_that_could_be_either_argument_is_sent_as_neither() {
    let tool = Mock::in_turn([Reply::status(404), Reply::json(json!({}))]).await;
    let mut talk = compost(&tool, ACTS, "", "").await;
    talk.expect(&[("3", "went wrong"), ("7700145", "Which detail"), ("plot 7700145", "Shall I"), ("yes", "Ordered")])
        .await;
    assert_eq!(orders(&tool), [json!(["P-14", 3]), json!(["7700145", 3])]);
}

#[tokio::test]
async fn what_was_worked_out_from_an_answer_is_worked_out_again_when_it_changes() {
    let tool = depot().await;
    let text = compost_project(&tool, ASKS, "", "")
        .replace("    THEN: size", "    SET: label = plot_number + \"/A\"\n    THEN: size")
        .replace(
            "    THEN: send",
            "    THEN: limit\n  limit:\n    REASONING: false\n    CHECK: bags <= 9\n    THEN: send",
        )
        .replace("RESPOND: \"Ordered.\"", "RESPOND: \"Ordered for {{label}}.\"");
    let mut talk = Talk::new(&project(&text), None).await;
    talk.expect(&[("P-14", ""), ("3", "Shall I"), ("no, make it 50", "can't go ahead"), ("4", "bags: 4")]).await;
    talk.expect(&[("no, the plot number is P-15", "bags: 4"), ("yes", "Ordered for P-15/A.")]).await;
    assert_eq!(orders(&tool), [json!(["P-15", 4])]);
}

#[tokio::test]
async fn a_persons_approval_does_not_cover_a_changed_value() {
    let trigger = "ESCALATE:\n  triggers:\n    - WHEN: bags > 9\n      REASON: \"Many\"\n  on_human_complete:\n    - IF always: CONTINUE";
    let mut talk = compost(&depot().await, ASKS, "", trigger).await;
    talk.say("20").await;
    talk.take(baton_engine::Input::Resolve { escalation: 1, decision: "approved".into(), fields: Default::default() })
        .await;
    talk.expect(&[("hello", "bags: 20"), ("no, make it 90", "a person")]).await;
}

#[tokio::test]
async fn a_trigger_is_heard_while_a_call_waits_for_approval() {
    for (when, message) in [("bags > 9", "sorry, make it 50"), ("input contains \"human\"", "get me a human")] {
        let (tool, trigger) =
            (depot().await, format!("ESCALATE:\n  triggers:\n    - WHEN: {when}\n      REASON: \"Help\""));
        let mut talk = compost(&tool, ASKS, "", &trigger).await;
        talk.expect(&[("3", "Shall I"), (message, "a person")]).await;
        assert_eq!((talk.status(), orders(&tool).len()), ("escalated", 0));
    }
}

#[tokio::test]
async fn what_stops_a_step_after_its_side_effect_does_not_repeat_it() {
    let closed = "HANDOFF:\n  - TO: B\n    WHEN: false\n    ENABLED_WHEN: bags > 99\n    HISTORY: none\nAGENT: B\nGOAL: \"Help\"";
    for (after, sections) in
        [("", "CONSTRAINTS:\n  - REQUIRE placed.credit > 0\n    ON_FAIL: \"Low.\""), ("HANDOFF: B", closed)]
    {
        let tool = depot().await;
        let mut talk = compost(&tool, ACTS, after, sections).await;
        talk.expect(&[("3", "Ordered"), ("oh", ""), ("right", "")]).await;
        assert_eq!(orders(&tool).len(), 1, "{sections}");
    }
}

#[tokio::test]
async fn a_call_that_may_have_happened_is_repeated_only_on_the_users_word() {
    for (exchanges, calls) in [
        (&[("thanks", "try again"), ("try again", "could do it twice"), ("yes", "Ordered")][..], 2),
        (&[("no, stop", "stopped")], 1),
    ] {
        let tool = Mock::in_turn([Reply::json(json!({})).held(), Reply::json(json!({}))]).await;
        let mut talk = compost(&tool, ACTS, "", "").await;
        talk.expect(&[("3", "may have gone through")]).await;
        talk.expect(exchanges).await;
        assert_eq!(orders(&tool).len(), calls);
    }
}

#[tokio::test]
async fn a_completion_that_is_not_terminal_serves_one_request_after_another() {
    let (tool, done) =
        (depot().await, "COMPLETE:\n  - WHEN: placed IS SET\n    RESPOND: \"More?\"\n    TERMINAL: false");
    let mut talk = compost(&tool, ACTS, "", done).await;
    talk.expect(&[("3", "More?"), ("yes please", "Which plot"), ("P-15", ""), ("4", "More?")]).await;
    assert_eq!((talk.status(), orders(&tool)), ("active", vec![json!(["P-14", 3]), json!(["P-15", 4])]));
}

/// The compost flow, with `step` between the last answer and the order.
fn with_step(tool: &Mock, keys: &str, step: &str, sections: &str) -> String {
    let between = format!("    THEN: between\n  between:\n    REASONING: false\n    {step}\n    THEN: send");
    compost_project(tool, keys, "", sections).replace("    THEN: send", &between)
}

#[tokio::test]
async fn a_rule_on_a_worked_out_value_comes_before_the_side_effect_and_can_be_put_right() {
    let (rule, set) = ("CONSTRAINTS:\n  - REQUIRE cost <= 90\n    ON_FAIL: \"Too dear.\"", "SET: cost = bags * 10");
    let form = format!(
        "{set}\n    THEN: gate\n  gate:\n    REASONING: false\n    GATHER:\n      - gate_number:\n          PROMPT: \"Gate?\""
    );
    for (step, exchanges) in [
        (set, &[("4", "Ordered")][..]),
        (
            &format!("{set}\n    THEN: say\n  say:\n    REASONING: false\n    RESPOND: \"Approved.\""),
            &[("4", "Approved")],
        ),
        (&form, &[("4", "Gate?"), ("G-7", "Ordered")]),
    ] {
        let tool = depot().await;
        let mut talk = Talk::new(&project(&with_step(&tool, ACTS, step, rule)), None).await;
        talk.say("P-14").await;
        assert_eq!(talk.say("50").await, "Too dear.");
        talk.expect(exchanges).await;
        assert_eq!(orders(&tool), [json!(["P-14", 4])], "{step}");
    }
}

#[tokio::test]
async fn a_trigger_on_a_worked_out_value_comes_before_the_side_effect() {
    let (tool, trigger) = (depot().await, "ESCALATE:\n  triggers:\n    - WHEN: cost > 90\n      REASON: \"Dear\"");
    let mut talk = Talk::new(&project(&with_step(&tool, ACTS, "SET: cost = bags * 10", trigger)), None).await;
    talk.expect(&[("P-14", ""), ("50", "a person")]).await;
    assert!(orders(&tool).is_empty());
}

#[tokio::test]
async fn words_that_leave_doubt_order_nothing() {
    for (message, is_ordered) in
        [("try again", true), ("4 bags", false), ("try again in 10 minutes", false), ("cancel the 3", false)]
    {
        let tool = Mock::in_turn([Reply::status(404), Reply::json(json!({}))]).await;
        let mut talk = compost(&tool, ACTS, "", "").await;
        talk.expect(&[("3", "went wrong"), (message, if is_ordered { "Ordered" } else { "Shall I" })]).await;
        assert_eq!(orders(&tool).len(), 1 + usize::from(is_ordered), "{message}");
    }
    let tool = depot().await;
    compost(&tool, ACTS, "", "")
        .await
        .expect(&[("9 is not enough for me", "How many"), ("not sure, say 9 for now", "Shall I"), ("no", "won't")])
        .await;
    assert!(orders(&tool).is_empty());
}

#[tokio::test]
async fn an_answer_that_an_earlier_side_effect_rested_on_stays() {
    let tool = depot().await;
    let text = with_step(&tool, ASKS, "CALL: reserve(plot_number)", "")
        .replace("TOOLS:\n", "TOOLS:\n  reserve(plot_number: string) -> object\n    confirm: never\n");
    let mut talk = Talk::new(&project(&format!("{text}\n[tools.reserve]\nurl = \"{}\"", tool.url)), None).await;
    talk.expect(&[("P-14", ""), ("3", "Shall I"), ("actually the plot number is P-15", "P-14")]).await;
    talk.expect(&[("no, 4 bags", "bags: 4"), ("yes", "Ordered")]).await;
    assert_eq!(orders(&tool), [json!(["P-14", null]), json!(["P-14", 4])]);
}

#[tokio::test]
async fn a_second_order_keeps_nothing_of_the_first() {
    let again = "THEN: more\n  more:\n    REASONING: false\n    RESPOND: \"More?\"\n    ON_INPUT:\n      - IF: input contains \"yes\"\n        THEN: plot";
    let tool = depot().await;
    let asks_at_the_call = compost_project(&tool, ACTS, again, "").replace("THEN: size", "THEN: send");
    let mut talk = Talk::new(&project(&asks_at_the_call.replace("      - bags:", "      - sacks:")), None).await;
    talk.expect(&[("P-14", "bags"), ("3", "More?"), ("yes", "Which plot"), ("P-15", "bags"), ("4", "More?")]).await;
    assert_eq!(orders(&tool), [json!(["P-14", 3]), json!(["P-15", 4])]);

    let (tool, default) =
        (depot().await, "      - bags:\n          TYPE: number\n          DEFAULT: 1\n    THEN: send");
    let text = compost_project(&tool, ACTS, again, "").replace("    THEN: size", default);
    let mut talk = Talk::new(&project(&text), None).await;
    talk.expect(&[("P-14, 6 bags", "More?"), ("yes", "Which plot"), ("P-15", "More?")]).await;
    assert_eq!(orders(&tool), [json!(["P-14", 6]), json!(["P-15", 1])]);
}

#[tokio::test]
async fn a_digression_is_heard_while_an_argument_is_asked_for() {
    let tool = depot().await;
    let digression =
        "  global_digressions:\n    - INTENT: hours\n      KEYWORDS: [\"open\"]\n      RESPOND: \"Until six.\"";
    let text = compost_project(&tool, ACTS, "", digression).replace("THEN: size", "THEN: send");
    let mut talk = Talk::new(&project(&text), None).await;
    talk.expect(&[("P-14", "How many"), ("open at 8", "Until six"), ("3", "Ordered")]).await;
    assert_eq!(orders(&tool), [json!(["P-14", 3])]);
}

#[tokio::test]
async fn a_code_typed_again_after_a_failed_call_goes_to_its_own_secret() {
    let tool = Mock::in_turn([Reply::status(403), Reply::json(json!({}))]).await;
    let text = compost_project(&tool, ACTS, "", "").replace("TYPE: number", "TYPE: number\n          SENSITIVE: true");
    let mut talk = Talk::new(&project(&text), None).await;
    talk.expect(&[("P-14", ""), ("4821", "went wrong"), ("4812", "Shall I"), ("yes", "Ordered")]).await;
    assert_eq!(orders(&tool), [json!(["P-14", 4821]), json!(["P-14", 4812])]);
}

#[tokio::test]
async fn a_rule_stands_aside_for_its_own_remedy_and_for_a_persons_decision() {
    let rule = |on_fail: &str| format!("CONSTRAINTS:\n  - REQUIRE bags <= 9\n    ON_FAIL: {on_fail}");
    let remedy = "  bulk:\n    REASONING: false\n    CALL: order(plot_number, 9)\n    RESPOND: \"Nine it is.\"\n    THEN: COMPLETE";
    let tool = depot().await;
    compost(&tool, ACTS, "", &format!("{remedy}\n{}", rule("GOTO bulk"))).await.expect(&[("50", "Nine it is")]).await;
    assert_eq!(orders(&tool), [json!(["P-14", 9])]);

    let (tool, desk) = (depot().await, "ESCALATE:\n  on_human_complete:\n    - IF decision == \"approved\": GOTO send");
    let mut talk = compost(&tool, ACTS, "", &format!("{}\n{desk}", rule("ESCALATE Many"))).await;
    talk.expect(&[("50", "a person")]).await;
    talk.take(approval()).await;
    assert_eq!((talk.status(), orders(&tool)), ("completed", vec![json!(["P-14", 50])]));
}

fn approval() -> baton_engine::Input {
    baton_engine::Input::Resolve { escalation: 1, decision: "approved".into(), fields: Default::default() }
}

#[tokio::test]
async fn a_side_effect_that_waited_for_a_person_is_put_to_the_user() {
    let trigger = "ESCALATE:\n  triggers:\n    - WHEN: cost > 90\n      REASON: \"Dear\"\n  on_human_complete:\n    - IF always: CONTINUE";
    let tool = depot().await;
    let mut talk = Talk::new(&project(&with_step(&tool, ACTS, "SET: cost = bags * 10", trigger)), None).await;
    talk.expect(&[("P-14", ""), ("50", "a person")]).await;
    talk.take(approval()).await;
    talk.expect(&[("thanks", "Shall I"), ("yes", "Ordered")]).await;
    assert_eq!(orders(&tool), [json!(["P-14", 50])]);
}

#[tokio::test]
async fn a_changed_answer_goes_into_a_running_total_once() {
    let (tool, memory) = (depot().await, "MEMORY:\n  session:\n    - total\n      INITIAL: 10");
    let text = with_step(&tool, ASKS, "SET: total = total + bags", memory)
        .replace("order(plot_number, bags)", "order(plot_number, total)");
    let mut talk = Talk::new(&project(&text), None).await;
    talk.expect(&[("P-14", ""), ("3", "bags: 13"), ("no, make it 4", "bags: 14"), ("yes", "Ordered")]).await;
}

#[tokio::test]
async fn a_collected_field_keeps_its_type_and_is_asked_for_once() {
    for then in ["", "\n      THEN: retry"] {
        let rule = format!("CONSTRAINTS:\n  - REQUIRE cost <= 90\n    ON_FAIL:\n      COLLECT: bags{then}");
        let tool = depot().await;
        let text = with_step(&tool, ACTS, "SET: cost = bags + 5", &rule)
            .replace("order(plot_number, bags)", "order(plot_number, cost)");
        let mut talk = Talk::new(&project(&text), None).await;
        talk.expect(&[("P-14", ""), ("500", "How many bags?"), ("4", "Ordered")]).await;
        assert_eq!(orders(&tool), [json!(["P-14", 9])], "{then}");
    }
}

#[tokio::test]
async fn a_rule_on_a_calls_result_lets_that_call_be_tried_with_a_new_answer() {
    let replies = [json!({"free": false}), json!({"free": true}), json!({})];
    let tool = Mock::in_turn(replies.map(Reply::json)).await;
    let rule = "CONSTRAINTS:\n  - REQUIRE is_free == true\n    ON_FAIL:\n      RESPOND: \"Taken.\"\n      GOTO: size";
    let text = with_step(&tool, ACTS, "CALL: reserve(bags)\n      AS: stock\n    SET: is_free = stock.free", rule)
        .replace("TOOLS:\n", "TOOLS:\n  reserve(bags: number) -> object\n    confirm: never\n");
    let mut talk = Talk::new(&project(&format!("{text}\n[tools.reserve]\nurl = \"{}\"", tool.url)), None).await;
    talk.expect(&[("P-14", ""), ("8", "Taken"), ("3", "Ordered")]).await;
    assert_eq!(orders(&tool), [json!([null, 8]), json!([null, 3]), json!(["P-14", 3])]);
}

#[tokio::test]
async fn a_rule_on_what_the_last_order_left_stops_the_next() {
    let again = "THEN: more\n  more:\n    REASONING: false\n    RESPOND: \"More?\"\n    ON_INPUT:\n      - ELSE:\n        THEN: size";
    for (set, test) in [("used = used + bags", "used + bags <= 9"), ("used = placed.credit + 6", "bags <= 9 - used")] {
        let sections = format!(
            "MEMORY:\n  session:\n    - used\n      INITIAL: 0\nCONSTRAINTS:\n  - REQUIRE {test}\n    ON_FAIL: \"Too many.\""
        );
        let tool = depot().await;
        let mut talk = compost(&tool, ACTS, &format!("SET: {set}\n    {again}"), &sections).await;
        talk.expect(&[("6", "More?"), ("yes", "How many"), ("5", "Too many"), ("4", "Too many"), ("3", "Ordered")])
            .await;
        assert_eq!(orders(&tool), [json!(["P-14", 6]), json!(["P-14", 3])], "{set}");
    }
}

#[tokio::test]
async fn a_tools_lockout_stands_whatever_is_answered_next() {
    let tool = Mock::start(|_| Reply::json(json!({"left": 0}))).await;
    let rule = "CONSTRAINTS:\n  - REQUIRE check.left > 0\n    ON_FAIL: \"Locked.\"";
    let text = with_step(&tool, ACTS, "CALL: verify(bags)\n      AS: check", rule)
        .replace("TOOLS:\n", "TOOLS:\n  verify(bags: number) -> object\n    side_effects: false\n")
        .replace("TYPE: number", "TYPE: number\n          SENSITIVE: true");
    let mut talk = Talk::new(&project(&format!("{text}\n[tools.verify]\nurl = \"{}\"", tool.url)), None).await;
    talk.expect(&[("P-14", ""), ("1", "Locked"), ("2", "Locked"), ("3", "Locked")]).await;
    assert_eq!(tool.requests().len(), 1);
}

#[tokio::test]
async fn a_remedy_that_asks_again_is_held_to_the_rule() {
    let remedy = "  fewer:\n    REASONING: false\n    CLEAR: bags\n    COLLECT: bags\n    CALL: order(plot_number, bags)\n    THEN: COMPLETE";
    let tool = depot().await;
    let mut talk =
        compost(&tool, ACTS, "", &format!("{remedy}\nCONSTRAINTS:\n  - REQUIRE bags <= 9\n    ON_FAIL: GOTO fewer"))
            .await;
    talk.expect(&[("50", "How many"), ("50", "How many"), ("4", "")]).await;
    assert_eq!(orders(&tool), [json!(["P-14", 4])]);
}

/// Asks for a number of bags, and hands it to `B`, which approves it at once.
fn relay(own_rule: &str, childs_rule: &str) -> baton_abl::Sources {
    let rules = |test: &str| format!("CONSTRAINTS:\n  - REQUIRE {test}\n    ON_FAIL: \"Too many.\"");
    project(&format!(
        "AGENT: A\nGOAL: \"Ask\"\nHANDOFF:\n  - TO: B\n    WHEN: false\n    PASS: [bags]\n    HISTORY: none\n{}\nFLOW:\n  ask:\n    REASONING: false\n    \
         GATHER:\n      - bags:\n          TYPE: number\n    SET: bags = bags * 10\n    HANDOFF: B\n\
         AGENT: B\nGOAL: \"Approve\"\n{}\nFLOW:\n  tell:\n    REASONING: false\n    RESPOND: \"Approved {{{{bags}}}}.\"\n    THEN: COMPLETE",
        rules(own_rule),
        rules(childs_rule)
    ))
}

#[tokio::test]
async fn a_rule_on_a_passed_value_holds_on_either_side_of_a_handoff() {
    for (own, childs) in [("bags <= 9 OR bags == 12", "bags > 0"), ("bags > 0", "bags <= 9")] {
        let mut talk = Talk::new(&relay(own, childs), None).await;
        assert_eq!(talk.say("5").await, "Too many.", "{own}; {childs}");
    }
}

#[tokio::test]
async fn a_total_from_before_a_reasoning_step_outlasts_a_later_correction() {
    let (tool, model) = (depot().await, Mock::start(|_| say("Noted.")).await);
    let steps = "SET: total = total + bags\n    THEN: think\n  think:\n    REASONING: true\n    GOAL: \"Acknowledge\"\n    THEN: gate\n  \
                 gate:\n    REASONING: false\n    GATHER:\n      - gate_number:\n          PROMPT: \"Gate?\"";
    let text = with_step(&tool, ASKS, steps, "MEMORY:\n  session:\n    - total\n      INITIAL: 10");
    let mut talk =
        Talk::new(&project(&text.replace("order(plot_number, bags)", "order(gate_number, total)")), Some(&model)).await;
    talk.expect(&[("P-14", ""), ("3", "Gate?"), ("G-7", "bags: 13"), ("no, the gate number is G-8", "G-8, bags: 13")])
        .await;
}

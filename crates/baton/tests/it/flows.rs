//! Scripted flows, and the rules around them.

use baton_engine::Input;

use crate::support::*;

async fn agent(body: &str) -> Talk {
    Talk::new(&project(&format!("AGENT: A\nGOAL: \"Test\"\n{}", body.replace("STEP", "REASONING: false"))), None).await
}

#[tokio::test]
async fn steps_chain_branch_and_transform() {
    let mut talk = agent(
        r#"
TEMPLATES:
  offer:
    DEFAULT: "{{#each cheap}}{{name}} {{this.price}}; {{else}}None{{/each}}"
    MARKDOWN: "**{{cheap.length}}**"
FLOW:
  ask -> list
ask:
  STEP
  GATHER:
    - budget: required
      type: currency
  CHECK: budget > 0
  ON_FAIL: "A budget is more than nothing."
  THEN: list
list:
  STEP
  SET: boats = [{name: "Tern", price: 30}, {name: "Gull", price: 10}, {name: "Swan", price: 90}]
  TRANSFORM: boats AS boat INTO cheap
    FILTER: boat.price <= budget
    SORT_BY: price asc
  RESPOND: TEMPLATE(offer)
  ON_INPUT:
    - IF: input matches "take (?P<boat>\w+)"
      RESPOND: "{{match.boat}} is yours."
      THEN: COMPLETE
    - IF: input == "again"
      THEN: ask
"#,
    )
    .await;
    talk.expect(&[
        ("0", "more than nothing"),
        ("5", "None"),
        (" Again ", "budget"),
        ("forty dollars", "Gull 10; Tern 30; "),
    ])
    .await;
    assert_eq!(talk.last.events[1].message().unwrap().formats[0].1.as_stored(), "**2**");
    talk.expect(&[("eh", "again"), ("take Tern", "Tern is yours.")]).await;
    assert_eq!(talk.status(), "completed");
}

#[tokio::test]
async fn attempts_bound_guessing() {
    let flow = "FLOW:\n  guess:\n    STEP\n    MAX_ATTEMPTS: 2\n    ON_EXHAUSTED: locked\n    GATHER:\n      - code:\n          prompt: \"Code?\"\n    CHECK: code == \"77\"\n    ON_FAIL: guess\n    THEN: COMPLETE\n  locked:\n    STEP\n    RESPOND: \"Locked.\"\n    THEN: COMPLETE";
    agent(flow).await.expect(&[("11", "Code?"), ("22", "Locked.")]).await;
    agent(flow).await.expect(&[("11", "Code?"), ("77", "has been completed")]).await;
}

#[tokio::test]
async fn controls_survive_a_digression_and_take_a_click_or_a_label() {
    let flow = r#"
FLOW:
  global_digressions:
    - INTENT: opening_hours
      KEYWORDS: [open]
      RESPOND: "Nine to five."
      RESUME: true
  pick:
    STEP
    RESPOND: "Which?"
      ACTIONS:
        - BUTTON: "Morning slot" -> am
        - BUTTON: "Evening slot" -> pm
    ON_ACTION:
      am:
        RESPOND: "Morning it is."
        THEN: COMPLETE
      pm:
        RESPOND: "Evening it is."
        THEN: COMPLETE
"#;
    agent(flow)
        .await
        .expect(&[("when are you open?", "Nine to five."), ("what", "again"), ("EVENING SLOT", "Evening it is.")])
        .await;
    let chat =
        Server::with(&project(&format!("AGENT: A\nGOAL: \"Test\"{}", flow.replace("STEP", "REASONING: false"))), None)
            .await
            .chat()
            .await;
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
async fn fields_activate_default_and_take_corrections() {
    let mut talk = agent(
        r#"
ENTITIES:
  size:
    TYPE: enum
    VALUES: [small, large]
    SYNONYMS:
      large: [big, "extra roomy"]
FLOW:
  order:
    STEP
    CORRECTIONS: true
    GATHER:
      - size:
          entity_ref: size
          prompt: "Size?"
      - guests:
          type: integer
          prompt: "Guests?"
          activation: progressive
          depends_on: [size]
      - deposit:
          type: boolean
          prompt: "Deposit?"
          activation:
            when: guests > 4
      - floor: default=ground
    RESPOND: "{{size}} {{guests}} {{deposit}} {{floor}}"
    THEN: COMPLETE
"#,
    )
    .await;
    assert_eq!(talk.greeting, "Size?");
    talk.expect(&[
        ("the first one", "Guests?"),
        ("6", "Deposit?"),
        ("actually make it a big one", "Guests?"),
        ("4.5", "one number"),
        ("five", "Deposit?"),
        ("yep", "large 5 true ground"),
    ])
    .await;
}

#[tokio::test]
async fn a_top_level_field_retries_and_then_runs_its_handler() {
    let mut talk = agent("GATHER:\n  ticket:\n    prompt: \"Ticket number?\"\n    validate: \"^T[0-9]+$\"\n    retry_prompt: \"Like T12.\"\n    max_retries: 2\nON_ERROR:\n  validation_error:\n    RESPOND: \"Giving up.\"\n    THEN: COMPLETE\nCOMPLETE:\n  - WHEN: ticket IS SET").await;
    talk.expect(&[
        ("hello", "Ticket number?"),
        ("X1", "Like T12."),
        ("what is that?", "Ticket number?"),
        ("X2", "Giving up."),
    ])
    .await;
    assert_eq!(talk.event("validation_max_retries"), json!({"field": "ticket", "count": 2, "limit": 2}));
}

#[tokio::test]
async fn start_and_hooks_run_in_their_order() {
    let mut talk = agent(
        r#"
ON_START:
  RESPOND: "Plain {{log}}"
  BRANCHES:
    - IF: session.channel == "digital"
      RESPOND: "Digital {{log}}"
  SET: log = log + "s"
HOOKS:
  before_agent:
    SET: log = "a"
  before_turn:
    SET: log = log + "b"
  after_turn:
    SET: log = log + "t"
  after_agent:
    RESPOND: "Bye {{log}}"
COMPLETE:
  - WHEN: input == "end"
    RESPOND: "Done."
"#,
    )
    .await;
    assert_eq!(talk.greeting, "Digital as");
    talk.expect(&[("one", "needs a language model"), ("end", "Done.\nBye asbtb")]).await;
}

#[tokio::test]
async fn a_loop_ends_the_turn_and_not_the_conversation() {
    let mut talk = agent("FLOW:\n  wait:\n    STEP\n    ON_INPUT:\n      - IF: input == \"spin\"\n        THEN: spin\n      - ELSE:\n        RESPOND: \"Here.\"\n        THEN: wait\n  spin:\n    STEP\n    SET: has_spun = true\n    ON_RESULT:\n      - IF: input == \"spin\"\n        THEN: spin\n    THEN: wait").await;
    for _ in 0..120 {
        talk.expect(&[("hi", "Here.")]).await;
    }
    talk.expect(&[("spin", "went wrong"), ("hi", "tell me a little more"), ("hi", "Here.")]).await;
    assert_eq!(talk.event("error")["subtype"], "iteration_limit");
}

#[tokio::test]
async fn a_value_that_grows_too_large_stops_the_flow() {
    let talk = agent("FLOW:\n  spin:\n    STEP\n    SET: big = [big, big]\n    THEN: spin").await;
    assert!(talk.greeting.contains("went wrong"));
    assert_eq!(talk.event("error")["subtype"], "evaluation");
    assert_eq!(talk.event("memory_error")["reason"], "value_too_large");
}

#[tokio::test]
async fn a_reasoning_step_runs_on_the_model_until_its_exit() {
    let flow = "AGENT: A\nGOAL: \"Test\"\nMEMORY:\n  session:\n    - plan\nFLOW:\n  think:\n    REASONING: true\n    GOAL: \"Agree a plan\"\n    EXIT_WHEN: plan IS SET\n    THEN: done\n  done:\n    REASONING: false\n    RESPOND: \"Plan: {{plan}}\"\n    THEN: COMPLETE";
    let model =
        Mock::in_turn([say("What plan?"), call("__set_context__", json!({"plan": "walk"})), say("Good.")]).await;
    let mut talk = Talk::new(&project(flow), Some(&model)).await;
    assert!(talk.greeting == "What plan?" && model.requests()[0].system().contains("Goal: Agree a plan"));
    talk.expect(&[("a walk", "Plan: walk")]).await;
}

#[tokio::test]
async fn a_broken_constraint_holds_completion_until_it_is_put_right() {
    let rules = "GATHER:\n  guests:\n    type: integer\nCONSTRAINTS:\n  - WARN guests < 3\n  - REQUIRE guests < 5\n    ON_FAIL:\n      RESPOND: \"Too many.\"\n      MAX_REPEATS: 2\nCOMPLETE:\n  - WHEN: guests IS SET\n    RESPOND: \"Booked {{guests}}.\"";
    agent(rules).await.expect(&[("7", "Too many."), ("just do it", "Too many."), ("4", "Booked 4.")]).await;
    agent(rules).await.expect(&[("7", "Too many."), ("8", "Too many."), ("9", "asked a person")]).await;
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

#[tokio::test]
async fn a_model_check_fails_closed() {
    let abl = project(
        "AGENT: A\nGOAL: \"Talk\"\nGUARDRAILS:\n  rude:\n    kind: input\n    llm_check: \"Is it rude?\"\n    action: block\nCOMPLETE:\n  - WHEN: true\n    RESPOND: \"Passed.\"",
    );
    for (verdict, expected) in [
        (say("No."), "Passed."),
        (say("YES"), "can't help"),
        (say("Perhaps"), "can't help"),
        (Reply::status(400), "can't help"),
    ] {
        Talk::new(&abl, Some(&Mock::in_turn([verdict]).await)).await.expect(&[("hello", expected)]).await;
    }
    Talk::new(&abl, None).await.expect(&[("hello", "can't help")]).await;
}

#[tokio::test]
async fn a_completion_that_is_not_terminal_takes_a_new_request() {
    let mut talk = agent("GATHER:\n  amount:\n    type: number\nCOMPLETE:\n  - WHEN: amount IS SET\n    RESPOND: \"Paid {{amount * 0.1}}.\"\n    TERMINAL: false").await;
    talk.expect(&[("3", "Paid 0.3."), ("20", "Paid 2.")]).await;
    assert!(talk.take(Input::Message { text: "hello".into() }).await.contains("amount") && talk.status() == "active");
}

fn form(fields: &str, shown: &str) -> String {
    format!(
        "  ask:\n    STEP\n    CORRECTIONS: true\n    GATHER:\n{fields}\n    THEN: tell\n  tell:\n    STEP\n    RESPOND: \"{shown}\"\n    THEN: COMPLETE"
    )
}

#[tokio::test]
async fn a_form_keeps_a_dates_digits_and_takes_an_unnamed_correction() {
    let fields = "      - guests:\n        type: integer\n        prompt: \"Guests?\"\n      - day:\n        type: date\n        prompt: \"Day?\"";
    let flow = format!("FLOW:\n{}", form(fields, "{{guests}} on {{day}}"));
    agent(&flow).await.expect(&[("6 May 2031", "Guests?"), ("3", "3 on 2031-05-06")]).await;
    agent(&flow).await.expect(&[("3", "Day?"), ("actually make it 4", "Day?"), ("6 May 2031", "4 on")]).await;
}

#[tokio::test]
async fn a_list_is_taken_whole_and_a_range_by_its_ends() {
    let list =
        "      - v:\n        prompt: \"Which?\"\n        type: enum\n        options: [tea, milk]\n        list: true";
    let mut talk = agent(&format!("FLOW:\n{}", form(list, "{{JOIN(v, '+')}}"))).await;
    talk.expect(&[("tea, gin", "Which?"), ("ok, tea and milk please", "tea+milk")]).await;
    let range = "      - v:\n        prompt: \"Budget?\"\n        type: currency\n        range: true";
    let mut talk = agent(&format!("FLOW:\n{}", form(range, "{{v.low}}..{{v.high}}"))).await;
    talk.expect(&[("200", "both ends"), ("$100-$200", "100..200")]).await;
}

#[tokio::test]
async fn a_question_passes_guardrails_and_a_negated_request_is_no_digression() {
    let guardrail = "GUARDRAILS:\n  plain:\n    kind: output\n    check: output.contains(\"<b>\")\n    action: fix\n    fix_strategy: strip_html";
    let digression =
        "  global_digressions:\n    - INTENT: cancel_request\n      RESPOND: \"Cancelled\"\n      GOTO: COMPLETE";
    let step = form("      - issue:\n        prompt: \"<b>Issue</b>?\"", "Logged");
    let mut talk = agent(&format!("{guardrail}\nFLOW:\n{digression}\n{step}")).await;
    assert_eq!(talk.greeting, "Issue?");
    talk.expect(&[("don't cancel my request, the box was broken", "Logged")]).await;
}

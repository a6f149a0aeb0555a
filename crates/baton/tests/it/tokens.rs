//! Tokens do not get in a conversation's way: models can work with them, and customers never read one.

use crate::support::process::{baton, finished};
use crate::support::*;

/// Each token of this kind in the text, in order.
fn tokens(text: &str, kind: &str) -> Vec<String> {
    let opening = format!("[[pii:{kind}:");
    let whole = |(at, _): (usize, &str)| text[at..].split_inclusive("]]").next().unwrap().to_owned();
    text.match_indices(&opening).map(whole).collect()
}

fn shop(tools: &str, settings: &str) -> baton_abl::Sources {
    project(&format!(
        r#"
AGENT: Shop
GOAL: "Help with orders"
TOOLS:
  find(first_name: string, last_name: string, postcode: string) -> object
    side_effects: false
  ship_to(customer: string, street: string) -> object
    confirm: always
---
[tools.find]
url = "{tools}/find"
[tools.ship_to]
url = "{tools}/ship_to"
{settings}"#
    ))
}

fn record() -> Reply {
    Reply::json(json!({"id": "marisol_okonkwo_31", "first_name": "Marisol", "last_name": "Okonkwo",
        "email": "m.okonkwo@example.org", "phone": "+14155550100", "card": "4111111111111111", "voucher": "5555555555554444"}))
}

/// Works from the tokens that it is shown, as a real one must.
async fn shop_model() -> Mock {
    Mock::start(|request| {
        let said = request.last_text();
        match (tokens(said, "name").as_slice(), tokens(said, "address").as_slice()) {
            ([first, ..], _) if request.follows_tool() => say(&format!("Found you, {first}.")),
            _ if request.follows_tool() => say(&format!("It will go to {}.", tokens(&request.text(), "address")[0])),
            ([first, last], _) => call("find", json!({"first_name": first, "last_name": last, "postcode": "97205"})),
            (_, [street]) => {
                call("ship_to", json!({"customer": tokens(&request.text(), "value")[0], "street": street}))
            }
            _ => say("Use voucher 5555555555554444."),
        }
    })
    .await
}

async fn shop_tools() -> Mock {
    Mock::start(|request| if request.uri == "/find" { record() } else { Reply::json(json!({"moved": true})) }).await
}

#[tokio::test]
async fn a_model_that_sees_only_tokens_finds_an_order_and_changes_its_address() {
    let (tools, model) = (shop_tools().await, shop_model().await);
    let server = Server::with(&shop(&tools.url, ""), Some(&model)).await;
    let chat = server.chat().await.via(&server.as_role("chat").await);
    let opening = "I'm Marisol Okonkwo, postcode 97205. M.Okonkwo@Example.org, phone (415) 555-0100";
    assert_eq!(chat.say(opening).await, "Found you, Marisol.");
    assert!(chat.say("Please send it to 48 Larkspur Avenue").await.contains("48 Larkspur Avenue"));
    assert_eq!(chat.say("yes").await, "It will go to 48 Larkspur Avenue.");

    let sent = Vec::from_iter(tools.requests().into_iter().map(|request| request.json));
    assert_eq!(sent[0], json!({"first_name": "Marisol", "last_name": "Okonkwo", "postcode": "97205"}));
    assert_eq!(sent[1], json!({"customer": "marisol_okonkwo_31", "street": "48 Larkspur Avenue"}));
    let seen = model.text_seen_by("Shop").to_lowercase();
    assert!(
        ["marisol", "okonkwo", "larkspur", "555-0100", "ending"].iter().all(|plain| !seen.contains(plain)),
        "{seen}"
    );
    let with_record = model.requests()[1].json["messages"].as_array().unwrap()[1..].to_vec();
    for kind in ["email", "phone"] {
        let found = tokens(&json!(with_record).to_string(), kind);
        assert!(found.len() == 2 && found[0] == found[1], "{found:?}");
    }
    chat.say("and M.OKONKWO@EXAMPLE.ORG is still right").await;
    let stored = "SELECT count(*) FROM messages WHERE role = 'user' AND text LIKE '%[[pii:email:3]]%'";
    assert_eq!(server.count(stored).await, 2);
}

#[tokio::test]
async fn a_project_can_allow_a_kind_mark_a_field_and_show_card_endings() {
    let tools = shop_tools().await;
    let find = call("find", json!({"first_name": "Marisol", "last_name": "Okonkwo", "postcode": "1"}));
    let model = Mock::in_turn([find, say("Use voucher 5555555555554444 with [[pii:card_ending_1111:3]].")]).await;
    let settings = "[pii]\nallow = [\"name\"]\nnot_personal = [\"find.voucher\"]\ncard_endings = true";
    let mut talk = Talk::new(&shop(&tools.url, settings), Some(&model)).await;
    assert_eq!(talk.say("I'm Marisol Okonkwo").await, "Use voucher 5555555555554444 with ****1111.");
    let seen = model.requests().pop().unwrap().text();
    assert!(seen.contains("I'm Marisol Okonkwo") && !seen.contains("example.org") && !seen.contains("41111111"));

    for wrong in ["allow = [\"names\"]", "not_personal = [\"lookup.voucher\"]", "not_personal = [\"voucher\"]"] {
        let complaints = complaints(&shop(&tools.url, &format!("[pii]\n{wrong}")));
        assert!(complaints.iter().any(|(code, _)| code == "INVALID_SETTINGS"), "{wrong}");
    }
}

#[tokio::test]
async fn the_question_says_what_a_bare_answer_is() {
    let form = r#"
AGENT: Form
GOAL: "Check in"
FLOW:
  who:
    REASONING: false
    GATHER:
      - surname:
        prompt: "What is your surname?"
    THEN: born
  born:
    REASONING: false
    GATHER:
      - dob:
        prompt: "When were you born?"
        type: date
    THEN: check
  check:
    REASONING: false
    GATHER:
      - code:
        prompt: "What is the verification code that we sent you?"
    THEN: where
  where:
    REASONING: false
    GATHER:
      - destination:
        prompt: "Where are you flying to?"
    THEN: done
  done:
    REASONING: false
    RESPOND: "{{surname}} {{dob}} {{destination}} {{code == '482913'}}"
    THEN: COMPLETE
"#;
    let mut talk = Talk::new(&project(form), None).await;
    let answers = ["brightwater", "3 May 1980", "482913"];
    for answer in answers {
        talk.say(answer).await;
    }
    assert_eq!(talk.say("Jordan").await, "brightwater 1980-05-03 Jordan true");
    let stored = json!([talk.messages(), talk.trace()]).to_string();
    assert!(
        answers.iter().chain(&["1980-05"]).all(|plain| !stored.contains(plain)) && stored.contains("Jordan"),
        "{stored}"
    );

    let model = Mock::in_turn([say("Of course. What is your last name?"), say("Thanks.")]).await;
    let mut talk = Talk::new(&project("AGENT: A\nGOAL: \"Talk\""), Some(&model)).await;
    talk.expect(&[
        ("I need a table", "last name"),
        ("brightwater", "Thanks."),
        ("put it under brightwater", "Thanks."),
    ])
    .await;
    assert!(!model.text_seen_by("A").contains("brightwater"));
}

#[tokio::test]
async fn a_token_that_a_remote_agent_a_person_or_a_tool_writes_back_is_opened() {
    let partner = Mock::start(|request| {
        let said = request.json["params"]["message"]["parts"][0]["text"].as_str().unwrap_or_default();
        let text = if said.contains("also") { "[[pii:email:1]], [[pii:email:2]], [[pii:email:3]]" } else { "Which address?" };
        let status = json!({"state": "TASK_STATE_INPUT_REQUIRED", "message": {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": text}]}});
        Reply::json(json!({"jsonrpc": "2.0", "id": 1, "result": {"task": {"id": "t", "contextId": "c", "status": status}}}))
    })
    .await;
    let abl = "AGENT: Front\nGOAL: \"Pass on\"\nHANDOFF:\n  - TO: Partner\n    LOCATION: remote\n    PROTOCOL: a2a\n    WHEN: input contains \"claim\"\n    HISTORY: last_1";
    let mut talk = Talk::new(&project(&format!("{abl}\n---\n[remote.Partner]\nurl = \"{}\"", partner.url)), None).await;
    talk.expect(&[("a claim", "Which address?"), ("kim@example.org", "Which address?")]).await;
    assert_eq!(talk.say("also lee@example.org").await, "kim@example.org, lee@example.org, [REDACTED]");

    let echo =
        Mock::start(|request| Reply::json(json!({"line": format!("Noted {}", request.json["to"].as_str().unwrap())})))
            .await;
    let abl = r#"
AGENT: Notes
GOAL: "Note an address"
TOOLS:
  note(to: string) -> {line: string}
    side_effects: false
    pii_access: llm
FLOW:
  ask:
    REASONING: false
    GATHER:
      - to:
        type: email
    THEN: send
  send:
    REASONING: false
    CALL: note(to)
    RESPOND: "{{result.line}}"
    THEN: person
  person:
    REASONING: false
    THEN: ESCALATE
"#;
    let server = Server::with(&project(&format!("{abl}---\n[tools.note]\nurl = \"{}\"", echo.url)), None).await;
    let chat = server.chat().await.via(&server.as_role("chat").await);
    assert!(chat.say("kim@example.org").await.starts_with("Noted kim@example.org"));
    assert_eq!(echo.requests()[0].json["to"], "[[pii:email:1]]");
    let case = format!("/v1/escalations/{}", server.list("/v1/escalations").await[0]["id"].as_str().unwrap());
    server.post(&format!("{case}/claim"), json!({"name": "Night desk"})).await;
    server.post(&format!("{case}/messages"), json!({"text": "I wrote to [[pii:email:1]], not [[pii:email:9]]."})).await;
    assert_eq!(chat.transcript().await.last().unwrap(), "I wrote to kim@example.org, not [REDACTED].");
}

const GATED: &str = r#"
AGENT: Front
GOAL: "Take a request, and check who asks"
FLOW:
  ask:
    REASONING: false
    GATHER:
      - reason:
        prompt: "How can I help?"
        type: text
    THEN: think
  think:
    REASONING: true
    THEN: check
  check:
    REASONING: false
    GATHER:
      - word:
        prompt: "What is your memorable word?"
        sensitive: true
    THEN: help
  help:
    REASONING: false
    RESPOND: "About: {{reason}}"
    THEN: HANDOFF Adviser
HANDOFF:
  - TO: Adviser
    WHEN: word IS SET
    PASS: [reason]
    HISTORY: full
AGENT: Adviser
GOAL: "Advise"
"#;

#[tokio::test]
async fn a_value_typed_before_its_sensitive_question_is_protected_in_the_earlier_turn() {
    let model =
        Mock::start(|request| say(if request.is_for("Front") { "So it is blueberry." } else { "Go on." })).await;
    let first = Server::with(&project(GATED), Some(&model)).await;
    // The second replica has not seen the earlier message, and has to read it.
    for answering in [first.clone(), first.replica(baton_router::Role::All, Some(&model)).await] {
        let chat = first.chat().await;
        chat.say("Refund please, and you will ask for BLUEBERRY").await;
        assert!(server::dump(&first.database).await.contains("BLUEBERRY"));
        let asked = model.requests().len();
        chat.via(&answering).say("blueberry").await;
        chat.say("well?").await;

        let calls = first.list(&chat.path("/model-calls")).await;
        assert!(calls.len() > 1 && calls.iter().all(|call| call["exact"] == true), "{calls:?}");
        let later = String::from_iter(model.requests()[asked..].iter().map(mock::Request::text));
        assert!(later.contains("Refund please"));
        for place in [server::dump(&first.database).await, later, json!(calls).to_string()] {
            assert!(!place.to_lowercase().contains("blueberry"), "{place}");
        }
    }
    let replayed = first.post("/v1/projects/test/replays", json!({"files": project(GATED)})).await.body;
    let results = replayed["conversations"].as_array().unwrap();
    assert!(
        results.len() == 2 && results.iter().all(|own| own["turns"] == 4 && own["differences"] == json!([])),
        "{replayed}"
    );
}

#[tokio::test]
async fn a_saved_chat_has_made_up_values_and_still_passes() {
    let (tools, model) = (shop_tools().await, shop_model().await);
    let folder = written(&shop(&tools.url, ""));
    let said = "I'm Marisol Okonkwo, postcode 97205, phone (415) 555-0100\nPlease send it to 48 Larkspur Avenue\nyes\n";
    let mut chat = baton(&["chat", "--save", "tests/move.yaml"]);
    chat.envs([("BATON_MODEL", "openai/m"), ("BATON_MODEL_URL", &model.url)]).current_dir(folder.path());
    assert_eq!(finished(&mut chat, said).await.0, 0);
    let saved = std::fs::read_to_string(folder.path().join("tests/move.yaml")).unwrap().to_lowercase();
    assert!(saved.contains("it will go to") && saved.contains("97205"), "{saved}");
    for real in ["marisol", "okonkwo", "larkspur", "555-0100", "5550100", "4111111111111111"] {
        assert!(!saved.contains(real), "{real} in {saved}");
    }
    let (code, output, _) = finished(baton(&["test"]).arg(folder.path()), "").await;
    assert_eq!(code, 0, "{output}\n{saved}");
}

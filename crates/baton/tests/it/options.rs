//! Options and buttons that come from data.

use baton_abl::flows::ReceiverKind;
use baton_engine::Input;

use crate::support::*;

fn shop(choice: &str, tool: &Mock) -> baton_abl::Sources {
    project(&format!(
        r#"AGENT: Shop
GOAL: "Pick an order"
TOOLS:
  orders(shop: string) -> {{list: array}}
    side_effects: false
FLOW:
  where:
    REASONING: false
    GATHER:
      - shop:
        options: [north, south]
    THEN: find
  find:
    REASONING: false
    CALL: orders(shop)
      AS: found
    THEN: choose
  choose:
    REASONING: false
{choice}
  count:
    REASONING: false
    GATHER:
      - bags:
        type: integer
        prompt: "Order {{{{order}}}}. How many bags?"
    THEN: COMPLETE
---
[tools.orders]
url = "{}"
"#,
        tool.url
    ))
}

const FIELD: &str = r#"    GATHER:
      - order:
        prompt: "Which order?"
        options:
          from: found.list
          template:
            id: "{{number}}"
            label: "{{title}}"
    THEN: count"#;

fn choices(talk: &Talk) -> Vec<String> {
    let choices = talk.messages().last().unwrap().choices();
    choices.map(|choice| baton_privacy::show_tokens(choice.label.as_stored()).into()).collect()
}

const NORTH: [&str; 2] = ["Garden hose", "Gift for [[pii:email:1]]"];

async fn orders() -> Mock {
    Mock::start(|request| match request.json["shop"].as_str() {
        Some("north") => Reply::json(json!({"list": [
            {"number": 1041, "title": "Garden hose"},
            {"number": "ada@example.org", "title": "Gift for ada@example.org"},
            {"number": 1041, "title": "The same again"},
        ]})),
        _ => Reply::json(json!({"list": [{"number": 2077, "title": "Rake"}]})),
    })
    .await
}

#[tokio::test]
async fn a_field_takes_one_of_its_lists_options_however_the_user_names_it() {
    let sources = shop(FIELD, &orders().await);
    assert_eq!(complaints(&sources), []);
    for (answer, reply) in [
        ("garden hose", "Order 1041."),
        ("the hose please", "Order 1041."),
        ("1041", "Order 1041."),
        ("the second one", "Order ada@example.org."),
        ("Rake", "Please choose one of the options."),
    ] {
        let mut talk = Talk::new(&sources, None).await;
        talk.say("north").await;
        assert_eq!(choices(&talk), NORTH);
        talk.expect(&[(answer, reply)]).await;
        assert!(!json!(talk.messages()).to_string().contains("ada@"), "{answer}");
    }
}

#[tokio::test]
async fn a_choice_is_asked_again_when_a_correction_changes_its_list() {
    let mut talk = Talk::new(&shop(FIELD, &orders().await), None).await;
    talk.expect(&[("north", "Which order?"), ("1041", "bags"), ("actually the shop is south", "Which order?")]).await;
    assert_eq!(choices(&talk), ["Rake"]);
    talk.expect(&[("rake", "Order 2077.")]).await;
}

#[tokio::test]
async fn a_protected_option_is_shown_to_its_user_and_can_be_sent_back() {
    let server = Server::with(&shop(FIELD, &orders().await), None).await;
    let chat = server.chat().await;
    let asked = server.post(&chat.path("/messages"), json!({"text": "north"})).await.body;
    let option = &asked["messages"][0]["actions"][0]["options"][1];
    assert_eq!(option, &json!({"value": "ada@example.org", "label": "Gift for ada@example.org"}));
    let choose =
        async |value| server.post(&chat.path("/messages"), json!({"action": {"id": "order", "value": value}})).await;
    assert_eq!(choose("2077").await.body["code"], "invalid_action_value");
    assert_eq!(choose("ada@example.org").await.body["messages"][0]["text"], "Order ada@example.org. How many bags?");
    assert!(!server::dump(&server.database).await.contains("ada@example"));
}

#[tokio::test]
async fn an_empty_list_is_an_error_and_not_a_question_with_no_answer() {
    let tool = Mock::start(|_| Reply::json(json!({"list": []}))).await;
    let mut talk = Talk::new(&shop(FIELD, &tool), None).await;
    talk.expect(&[("north", "something went wrong")]).await;
    assert_eq!(talk.event("error")["subtype"], "no_options");
}

#[tokio::test]
async fn buttons_and_a_select_come_from_a_list_and_flows_follows_the_choice() {
    let listed = "from: \"{{found.list}}\"\n          template:\n            id: \"{{number}}\"\n            label: \"{{title}}\"";
    let buttons = format!(
        "    RESPOND: \"Which?\"\n      QUICK_REPLIES:\n          {listed}\n    ON_INPUT:\n      - ELSE:\n        SET: order = input\n        THEN: count"
    );
    let select = format!(
        "    RESPOND: \"Which?\"\n    ACTIONS:\n      - SELECT: \"Order\" -> pick\n        options:\n          {listed}\n    \
         ON_ACTION:\n      pick:\n        SET: order = _action.value\n        THEN: count"
    );
    for (choice, id, value) in [(buttons, "1041", None), (select, "pick", Some("1041".into()))] {
        let mut sources = shop(&choice, &orders().await);
        let mut talk = Talk::new(&sources, None).await;
        talk.say("north").await;
        assert_eq!(choices(&talk), NORTH);
        assert!(talk.take(Input::Action { id: id.into(), value }).await.contains("Order 1041."));

        let route = "HANDOFF:\n  - TO: Packer\n    WHEN: true\n    PASS: [order]\n    HISTORY: none\nAGENT: Packer\nGOAL: \"Pack\"";
        sources.get_mut("agents/all.agent.abl").unwrap().push_str(&format!("\n{route}"));
        let seen = sources_reaching(&sources, "Packer", ReceiverKind::Model);
        assert!(seen.contains(&"What the tool orders tells Shop".into()), "{seen:?}");
    }
}

//! Options and buttons that come from data: what is offered and what is stored.
//!
//! The conversations are in `tests/fixtures/flows/options`.

use baton_abl::flows::ReceiverKind;

use crate::support::*;

fn shop(tool: &Mock) -> baton_abl::Sources {
    flow_project_calling("options", "orders", tool)
}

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
async fn a_field_offers_each_option_once_and_stores_none_in_plain_form() {
    let sources = shop(&orders().await);
    assert_eq!(complaints(&sources), []);
    for answer in ["garden hose", "the hose please", "1041", "the second one", "Rake"] {
        let mut talk = Talk::new(&sources, None).await;
        talk.say("north").await;
        assert_eq!(choices(&talk), NORTH);
        talk.say(answer).await;
        assert!(!json!(talk.messages()).to_string().contains("ada@"), "{answer}");
    }
}

#[tokio::test]
async fn a_correction_that_changes_a_list_changes_what_is_offered() {
    let mut talk = Talk::new(&shop(&orders().await), None).await;
    talk.say_each(&["north", "1041", "actually the shop is south"]).await;
    assert_eq!(choices(&talk), ["Rake"]);
}

#[tokio::test]
async fn a_protected_option_is_shown_to_its_user_and_can_be_sent_back() {
    let server = Server::with(&shop(&orders().await), None).await;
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
async fn an_empty_list_is_traced_as_having_no_options() {
    let tool = Mock::start(|_| Reply::json(json!({"list": []}))).await;
    let mut talk = Talk::new(&shop(&tool), None).await;
    talk.say("north").await;
    assert_eq!(talk.event("error")["subtype"], "no_options");
}

#[tokio::test]
async fn buttons_and_a_select_offer_a_list_and_flows_follows_the_choice() {
    let sources = shop(&orders().await);
    for agent in ["Buttons", "Select"] {
        let mut talk = Talk::at(&sources, agent).await;
        talk.say("north").await;
        assert_eq!(choices(&talk), NORTH);

        let seen = sources_reaching(&sources, &format!("{agent}_Packer"), ReceiverKind::Model);
        assert!(seen.contains(&format!("What the tool orders tells {agent}")), "{seen:?}");
    }
}

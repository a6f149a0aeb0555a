//! A project as an A2A agent.

use baton_router::Role;
use reqwest::Method;

use crate::support::process::{run_client, sdk_python};
use crate::support::*;

const PATH: &str = "/v1/projects/test/a2a";
pub const APPEAL_FILED: &str = "Your appeal against the fine of $4.00 is filed for member M-5521.";
const ADVISER: &str = "AGENT: Adviser\nGOAL: \"Advise\"\n---\nentry_points = [\"Adviser\"]";

pub fn conversation(server: &Server, id: &Value) -> Chat {
    Chat { server: server.clone(), id: id.as_str().unwrap().into(), greeting: String::new() }
}

fn request(server: &Server, method: &str, params: Value) -> reqwest::RequestBuilder {
    server.request(Method::POST, PATH).json(&json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}))
}

async fn rpc(server: &Server, method: &str, params: Value) -> Value {
    Server::send(request(server, method, params)).await.body
}

/// With a new id, and the fields in `more`.
fn message(parts: Value, more: Value) -> Value {
    let mut message = json!({"messageId": format!("{:x}", rand::random::<u64>()), "role": "ROLE_USER", "parts": parts});
    message.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"message": message})
}

fn text(text: &str, more: Value) -> Value {
    message(json!([{"text": text}]), more)
}

async fn send(server: &Server, params: Value) -> Value {
    let mut response = rpc(server, "SendMessage", params).await;
    assert!(response["error"].is_null(), "{response}");
    response["result"]["task"].take()
}

fn said(task: &Value) -> &str {
    let parts = task["status"]["message"].get("parts").unwrap_or(&task["artifacts"][0]["parts"]);
    parts[0]["text"].as_str().unwrap_or_default()
}

fn results(stream: &str) -> Vec<Value> {
    let data = stream.lines().filter_map(|line| line.strip_prefix("data: "));
    data.map(|data| serde_json::from_str::<Value>(data).unwrap()["result"].take()).collect()
}

fn fine(amount: u32) -> Value {
    json!({"agent": "Fines_Desk", "handoff": {"member_number": "M-5521", "fine_amount": amount}})
}

#[tokio::test]
async fn the_official_client_holds_a_conversation_with_a_handoff() {
    let Some(python) = sdk_python() else { return };
    let server = Server::with(&library(), None).await;
    let heard = run_client(python, "a2a_client.py", &server.as_role("chat").await).await;
    assert_eq!(heard["skills"], json!(["renew_loan", "appeal_fine", "Fines_Desk"]));
    for run in heard["runs"].as_array().unwrap() {
        let (appeal, handoff) = (&run["appeal"], &run["handoff"]);
        let greeting = "Welcome to the library. I can renew a loan or take an appeal against a fine.";
        let first = format!("{greeting}\n\nWhat is your member number?");
        assert_eq!(
            appeal["replies"],
            json!([first, "How much is the fine?", "Why should the fine be lifted?", APPEAL_FILED])
        );
        assert_eq!((&appeal["state"], &appeal["history"]), (&json!("TASK_STATE_COMPLETED"), &json!(2)));
        assert_eq!(conversation(&server, &appeal["id"]).events("handoff").await[0]["to"], "Fines_Desk");

        assert_eq!(handoff["refusal"], "`fine_amount` must be of type number");
        assert_eq!(handoff["reply"], "Why should the fine be lifted?");
        assert_eq!(handoff["state"], "TASK_STATE_CANCELED");
        let handed = conversation(&server, &handoff["id"]);
        assert_eq!(handed.events("handoff").await[0]["context"]["member_number"], "M-7");
        assert_eq!(handed.events("conversation_closed").await, [json!({"reason": "withdrawn"})]);
    }
}

/// Asks for an e-mail address and a member number, and then hands off to the project `test` of `partner`.
async fn town_hall(partner: &Server, route: &str) -> Chat {
    let abl = format!(
        r#"
AGENT: Town_Hall
GOAL: "Pass library matters on"
GATHER:
  email:
    PROMPT: "Your e-mail address?"
    TYPE: email
  member_number:
    PROMPT: "Your member number?"
HANDOFF:
  - {route}
    LOCATION: remote
    PROTOCOL: a2a
    WHEN: email IS SET AND member_number IS SET
---
[remote.{to}]
url = "{url}{PATH}"
secret = "partner_key"
"#,
        to = route.split_whitespace().nth(1).unwrap(),
        url = partner.url,
    );
    let server = Server::start(None).await;
    server.put("/v1/secrets/partner_key", json!({"value": partner.as_role("chat").await.key})).await;
    server.deploy(&project(&abl)).await;
    let chat = server.chat().await;
    chat.say("hello").await;
    chat.say("kim@example.org").await;
    chat
}

#[tokio::test]
async fn one_baton_hands_off_to_another_with_a_receipt_on_both_sides() {
    let library = Server::with(&library(), None).await;
    let route = "TO: Fines_Desk
    CONTEXT:
      pass: [member_number]
      set:
        fine_amount: 4
      summary: \"A resident appeals a fine.\"
      history: summary_only";
    let chat = town_hall(&library, route).await;
    assert_eq!(chat.say("M-5521").await, "Why should the fine be lifted?");
    assert_eq!(chat.say("I was in hospital").await, APPEAL_FILED);

    let theirs = conversation(&library, &library.list("/v1/conversations").await[0]["id"]);
    let (sent, received) = (&chat.events("handoff").await[0], &theirs.events("handoff").await[0]);
    for key in ["from", "to", "context"] {
        assert_eq!(sent[key], received[key], "{key}");
    }
    assert_eq!(sent["context"]["member_number"], "M-5521");
    assert_eq!((&sent["history"]["sent"], &received["history"]["sent"]), (&json!(0), &json!(0)));
    assert_eq!(theirs.transcript().await, ["Why should the fine be lifted?", "I was in hospital", APPEAL_FILED]);
}

#[tokio::test]
async fn cancelling_a_task_also_cancels_the_one_that_it_has_handed_on() {
    let library = Server::with(&library(), None).await;
    let chat = town_hall(&library, "TO: Library\n    HISTORY: none").await;
    chat.say("M-5521").await;
    let cancelled = rpc(&chat.server, "CancelTask", json!({"id": chat.id})).await;
    assert_eq!(cancelled["result"]["status"]["state"], "TASK_STATE_CANCELED");
    let theirs = json!({"id": library.list("/v1/conversations").await[0]["id"]});
    let state = async || rpc(&library, "GetTask", theirs.clone()).await["result"]["status"]["state"].take();
    eventually("the cancellation", async || (state().await == "TASK_STATE_CANCELED").then_some(())).await;
}

#[tokio::test]
async fn choices_are_numbered_and_a_number_picks_one() {
    let abl = r#"
AGENT: Laundry
GOAL: "Take an order"
FLOW:
  service:
    REASONING: false
    RESPOND: "Which service?"
      ACTIONS:
        - BUTTON: "Wash and fold" -> wash
        - BUTTON: "Dry cleaning" -> dry
    ON_ACTION:
      wash:
        RESPOND: "Washing it is."
      dry:
        RESPOND: "Dry cleaning it is."
"#;
    let server = Server::with(&project(abl), None).await;
    let task = send(&server, message(json!([{"data": {"language": "en"}}]), json!({}))).await;
    assert_eq!(said(&task), "Which service?\n\n1. Wash and fold\n2. Dry cleaning");
    assert!(said(&send(&server, text("2", json!({"taskId": task["id"]}))).await).starts_with("Dry cleaning it is."));
}

#[tokio::test]
async fn the_history_that_a_route_sends_reaches_the_other_batons_model_and_tokens_come_back() {
    let model = Mock::start(|request| say(&format!("I will write to {}", request.conversation()[2]))).await;
    let partner = Server::with(&project(ADVISER), Some(&model)).await;
    let chat = town_hall(&partner, "TO: Partner\n    HISTORY: full").await;
    assert_eq!(chat.say("M-5521").await, "I will write to kim@example.org");

    let seen = &model.seen_by("Adviser")[0];
    assert_eq!(
        seen.conversation(),
        ["hello", "Your e-mail address?", "[[ pii:email:1]]", "Your member number?", "M-5521"]
    );
    let theirs = conversation(&partner, &partner.list("/v1/conversations").await[0]["id"]);
    for side in [chat, theirs] {
        assert_eq!(side.events("handoff").await[0]["history"]["sent"], 5);
    }
}

#[tokio::test]
async fn what_comes_with_a_handoff_is_protected_and_guarded_and_leaves_room_for_a_reply() {
    let guarded = ADVISER.replace(
        "\n---",
        "\nGUARDRAILS:\n  no_bribes:\n    kind: input\n    check: input contains \"bribe\"\n    action: block\n---",
    );
    let model = Mock::in_turn([say("Noted.")]).await;
    let server = Server::with(&project(&guarded), Some(&model)).await;
    let mut history = vec![json!({"role": "assistant", "text": "Go on."}); 198];
    history.extend(["take this bribe", "write to kim@example.org"].map(|text| json!({"role": "user", "text": text})));
    let handoff = json!({"_handoff_summary": "Card 4111 1111 1111 1111"});
    let data = |history: &[Value]| {
        message(json!([{"data": {"agent": "Adviser", "handoff": handoff, "history": history}}]), json!({}))
    };
    let task = send(&server, data(&history)).await;
    assert_eq!(said(&task), "Noted.");
    let receipt = &conversation(&server, &task["id"]).events("handoff").await[0];
    assert_eq!((&receipt["history"]["sent"], &receipt["history"]["withheld"]), (&json!(199), &json!(1)));
    let (seen, stored) = (model.text_seen_by("Adviser"), server::dump(&server.database).await);
    assert!(seen.contains("write to") && !seen.contains("this bribe"));
    for value in ["kim@example.org", "4111 1111"] {
        assert!(!seen.contains(value) && !stored.contains(value), "{value}");
    }

    history.push(history[0].clone());
    assert_eq!(
        rpc(&server, "SendMessage", data(&history)).await["error"]["message"],
        "`history` may have at most 200 messages"
    );
}

#[tokio::test]
async fn text_beside_a_handoff_is_no_answer_to_a_question_that_has_not_been_asked() {
    let server = Server::with(&library(), None).await;
    let task = send(&server, message(json!([{"text": "Please deal with this"}, {"data": fine(4)}]), json!({}))).await;
    assert_eq!(said(&task), "Why should the fine be lifted?");
}

#[tokio::test]
async fn the_card_has_the_servers_address_and_the_schemas_of_entry_points() {
    let server = Server::with(&library(), None).await;
    let card = server.get(&format!("{PATH}/.well-known/agent-card.json")).await.body;
    assert_eq!(card["supportedInterfaces"][0]["url"], format!("{}{PATH}", server.url));
    let schemas = &card["capabilities"]["extensions"][0]["params"]["agents"];
    assert_eq!(schemas["Fines_Desk"]["required"], json!(["member_number", "fine_amount"]));
    assert_eq!(card["skills"][0]["examples"][0], "renew my book");
}

#[tokio::test]
async fn a_repeated_message_runs_nothing_even_when_it_ended_the_task() {
    let server = Server::with(&library(), None).await;
    for first in [text("I want to appeal a fine", json!({})), message(json!([{"data": fine(4)}]), json!({}))] {
        let copies = futures::future::join_all((0..4).map(|_| send(&server, first.clone()))).await;
        assert!(
            copies.iter().all(|copy| (&copy["id"], said(copy)) == (&copies[0]["id"], said(&copies[0]))),
            "{copies:?}"
        );
    }
    let id = server.list("/v1/conversations").await[1]["id"].take();
    let last = text("I was in hospital", json!({"contextId": id}));
    for _ in 0..2 {
        assert_eq!(said(&send(&server, last.clone()).await), APPEAL_FILED);
    }
    assert_eq!(server.list("/v1/conversations").await.len(), 2);
    assert_eq!(rpc(&server, "SendMessage", text("more", json!({"taskId": id}))).await["error"]["code"], -32004);
    assert_eq!(server.patch(&conversation(&server, &id).path(""), json!({"language": "de"})).await.status, 200);
    assert_eq!(said(&rpc(&server, "GetTask", json!({"id": id})).await["result"]), APPEAL_FILED);
    assert_eq!(rpc(&server, "CancelTask", json!({"id": id})).await["error"]["code"], -32002);

    let next = send(&server, text("I want to appeal a fine", json!({"contextId": id}))).await;
    assert!(next["id"] != id && next["contextId"] == id, "{next}");
    let answered = send(&server, text("M-1", json!({"taskId": next["id"], "contextId": id}))).await;
    assert_eq!(said(&answered), "How much is the fine?");
}

#[tokio::test]
async fn bad_requests_get_the_protocols_errors_and_start_nothing() {
    let server = Server::with(&library(), None).await;
    let data = |data: Value| message(json!([{"data": data}]), json!({}));
    for (method, params, code) in [
        ("SendMessage", json!({}), -32602),
        ("SendMessage", text(" ", json!({})), -32602),
        ("SendMessage", text("hello", json!({"role": "ROLE_AGENT"})), -32602),
        ("SendMessage", text("hello", json!({"messageId": "m".repeat(201)})), -32602),
        ("SendMessage", text("hello", json!({"taskId": "nothing"})), -32001),
        ("SendMessage", message(json!([{"raw": "aGk="}]), json!({})), -32005),
        ("SendMessage", data(json!({"colour": "red"})), -32602),
        ("SendMessage", data(json!({"agent": "Renewals_Desk", "handoff": {}})), -32602),
        ("SendStreamingMessage", data(json!({"agent": "Fines_Desk", "handoff": {"_intent": 1}})), -32602),
        ("GetTask", json!({"id": "conv_00000000000000000000000000000000"}), -32001),
        ("CreateTaskPushNotificationConfig", json!({}), -32003),
        ("message/send", json!({}), -32009),
        ("Sing", json!({}), -32601),
    ] {
        let response = rpc(&server, method, params.clone()).await;
        assert_eq!(
            (&response["id"], &response["error"]["code"]),
            (&json!(7), &json!(code)),
            "{method} {params}: {response}"
        );
    }
    for (body, code) in [("{", -32700), ("{}", -32600)] {
        assert_eq!(Server::send(server.request(Method::POST, PATH).body(body)).await.body["error"]["code"], code);
    }
    let long = Server::send(request(&server, "SendMessage", text(&"x".repeat(32_001), json!({})))).await;
    assert_eq!((long.status, &long.body["code"]), (413, &json!("message_too_long")));
    assert_eq!(server.list("/v1/conversations").await.len(), 0);
}

#[tokio::test]
async fn a_task_belongs_to_its_project_and_tenant_and_is_erased_with_its_user() {
    let server = Server::with(&project(COUNTER), None).await;
    let parts = json!([{"text": "kim@example.org"}, {"data": {"user_id": "kim"}}]);
    let task = send(&server, message(parts, json!({}))).await;
    assert_eq!(said(&task), "1:kim@example.org");
    let named = json!({"id": task["id"]});
    assert_eq!(
        said(&rpc(&server.as_role("chat").await, "GetTask", named.clone()).await["result"]),
        "1:kim@example.org"
    );
    assert!(!rpc(&server.as_role("operator").await, "GetTask", named.clone()).await.to_string().contains("kim@"));

    let stranger = server.as_tenant("second").await;
    stranger.deploy(&project(COUNTER)).await;
    server.post("/v1/projects/other/versions", json!({"files": project(COUNTER)})).await;
    for (method, params) in [
        ("GetTask", named.clone()),
        ("CancelTask", named.clone()),
        ("SubscribeToTask", named.clone()),
        ("SendMessage", text("b", json!({"taskId": task["id"]}))),
        ("SendMessage", text("b", json!({"contextId": task["id"]}))),
    ] {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        for (caller, path) in [(&stranger, PATH), (&server, "/v1/projects/other/a2a")] {
            assert_eq!(caller.post(path, body.clone()).await.body["error"]["code"], -32001, "{method} at {path}");
        }
    }
    assert_eq!(server.delete("/v1/users/kim").await, 204);
    assert_eq!(rpc(&server, "GetTask", named).await["error"]["code"], -32001);
}

#[tokio::test]
async fn a_models_reply_is_streamed_and_a_client_can_poll_for_it_through_a_gateway() {
    let model = Mock::in_turn([say("Lock it to the rack."), say("Or take it inside.").held()]).await;
    let server = Server::with(&project(ADVISER), Some(&model)).await;
    let stream =
        request(&server, "SendStreamingMessage", text("Where do I leave it?", json!({}))).send().await.unwrap();
    let events = results(&stream.text().await.unwrap());
    let [first, pieces @ .., last] = &events[..] else { panic!("{events:?}") };
    assert_eq!(first["task"]["status"]["state"], "TASK_STATE_WORKING");
    assert_eq!(String::from_iter(pieces.iter().map(|piece| said(&piece["statusUpdate"]))), "Lock it to the rack.");
    assert_eq!(last["statusUpdate"]["status"]["state"], "TASK_STATE_INPUT_REQUIRED");
    assert_eq!(said(&last["statusUpdate"]), "Lock it to the rack.");

    let (gateway, id) = (server.replica(Role::Gateway, None).await, &first["task"]["id"]);
    let mut params = text("And at night?", json!({"taskId": id}));
    params["configuration"] = json!({"returnImmediately": true});
    assert_eq!(send(&gateway, params).await["status"]["state"], "TASK_STATE_WORKING");
    let poll = async || rpc(&gateway, "GetTask", json!({"id": id})).await["result"].take();
    assert_eq!(poll().await["status"]["state"], "TASK_STATE_WORKING");
    model.release();
    let task = eventually("the reply", async || Some(poll().await).filter(|task| !said(task).is_empty())).await;
    assert_eq!((said(&task), task["history"].as_array().unwrap().len()), ("Or take it inside.", 4));
}

#[tokio::test]
async fn cancelling_stops_a_running_turn() {
    let model = Mock::in_turn([say("Too late.").held()]).await;
    let server = Server::with(&project(ADVISER), Some(&model)).await;
    let mut params = text("Where do I leave it?", json!({}));
    params["configuration"] = json!({"returnImmediately": true});
    let named = json!({"id": send(&server, params).await["id"]});
    model.received(1).await;
    for method in ["CancelTask", "CancelTask", "GetTask"] {
        assert_eq!(
            rpc(&server, method, named.clone()).await["result"]["status"]["state"],
            "TASK_STATE_CANCELED",
            "{method}"
        );
    }
}

#[tokio::test]
async fn a_persons_reply_reaches_a_subscriber_a_poll_and_the_next_message() {
    let server = Server::with(&library(), None).await;
    let task = send(&server, message(json!([{"data": fine(90)}]), json!({}))).await;
    assert_eq!(task["metadata"]["baton"]["status"], "escalated");
    let named = json!({"id": task["id"]});
    assert_eq!(rpc(&server, "CancelTask", named.clone()).await["error"]["code"], -32002);

    let mut stream = request(&server, "SubscribeToTask", named.clone()).send().await.unwrap();
    let case = format!("/v1/escalations/{}", server.list("/v1/escalations").await[0]["id"].as_str().unwrap());
    server.post(&format!("{case}/messages"), json!({"name": "Desk", "text": "I am looking at it."})).await;
    let mut heard = String::new();
    while !heard.contains("I am looking at it.") {
        heard += std::str::from_utf8(&stream.chunk().await.unwrap().unwrap()).unwrap();
    }
    assert!(said(&rpc(&server, "GetTask", named).await["result"]).ends_with("I am looking at it."));
    assert_eq!(said(&send(&server, text("Any news?", json!({"taskId": task["id"]}))).await), "I am looking at it.");
    assert_eq!(said(&send(&server, text("Hello?", json!({"taskId": task["id"]}))).await), "");
}

//! The A2A client.

use super::*;

pub fn result(result: Value) -> Reply {
    Reply::json(json!({"jsonrpc": "2.0", "id": 1, "result": result}))
}

pub fn task(state: &str, parts: Value) -> Value {
    let message = json!({"messageId": "m", "role": "ROLE_AGENT", "parts": parts});
    json!({"id": "t", "contextId": "c", "status": {"state": format!("TASK_STATE_{state}"), "message": message}})
}

pub fn sent(state: &str, parts: Value) -> Reply {
    result(json!({"task": task(state, parts)}))
}

pub fn eta() -> Value {
    json!([{"data": {"returnValues": {"eta": "Friday"}}}])
}

pub fn card(capabilities: Value) -> Value {
    let interface = json!({"url": "/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "north"});
    json!({"supportedInterfaces": [interface], "capabilities": capabilities, "defaultInputModes": ["application/json"]})
}

#[tokio::test]
async fn the_card_says_where_to_call_and_for_which_tenant_and_a_failed_poll_is_survived() {
    let busy = Reply::json(json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "busy"}}));
    let replies = [sent("WORKING", json!([])), Reply::status(503), busy, result(task("COMPLETED", eta()))];
    let agent = Mock::in_turn(replies).await.with_card(card(json!({})));
    Talk::new(&front_desk(&agent.url, "", ""), None).await.expect(&[("my parcel", "It arrives on Friday.")]).await;
    let requests = agent.requests();
    assert_eq!(kinds(&requests), ["SendMessage", "GetTask", "GetTask", "GetTask"]);
    assert!(requests.iter().all(|request| request.uri == "/rpc" && request.json["params"]["tenant"] == "north"));
}

#[tokio::test]
async fn the_handoff_object_is_a_part_in_a_form_that_the_card_takes() {
    let handoff = json!({
        "agent": "Tracer", "handoff": {"handoff_from": "Front", "parcel_id": "P-7", "intent": null},
        "history": [{"role": "user", "text": "my parcel"}],
    });
    for mode in ["application/json", "text/plain"] {
        let mut own = card(json!({}));
        own["defaultInputModes"] = json!([mode]);
        let agent = Mock::in_turn([sent("COMPLETED", eta())]).await.with_card(own);
        Talk::new(&front_desk(&agent.url, "", ""), None).await.say("my parcel").await;
        let parts = &agent.requests()[0].json["params"]["message"]["parts"];
        let got = match mode {
            "text/plain" => serde_json::from_str(parts[1]["text"].as_str().unwrap()).unwrap(),
            _ => parts[1]["data"].clone(),
        };
        assert_eq!((&parts[0]["text"], &got), (&json!("my parcel"), &handoff));
    }
}

#[tokio::test]
async fn a_plain_message_keeps_its_context_until_it_returns_values() {
    let message =
        |parts| result(json!({"message": {"messageId": "m", "contextId": "c9", "role": "ROLE_AGENT", "parts": parts}}));
    let agent = Mock::in_turn([message(json!([{"text": "Which colour?"}])), message(eta())]).await;
    let mut talk = Talk::new(&front_desk(&agent.url, "", ""), None).await;
    talk.expect(&[("my parcel", "Which colour?"), ("blue", "It arrives on Friday.")]).await;
    let second = &agent.requests()[1].json["params"]["message"];
    assert_eq!(
        (&second["contextId"], &second["taskId"], &second["parts"]),
        (&json!("c9"), &Value::Null, &json!([{"text": "blue"}]))
    );
}

#[tokio::test]
async fn a_task_is_cancelled_after_a_timeout_and_when_the_customer_leaves() {
    for (state, words) in [("WORKING", &["my parcel"][..]), ("INPUT_REQUIRED", &["my parcel", "cancel"])] {
        let agent =
            Mock::in_turn([sent(state, json!([{"text": "Which colour?"}])), result(task(state, json!([])))]).await;
        let agent = agent.with_card(card(json!({})));
        let mut talk = Talk::new(&front_desk(&agent.url, "TIMEOUT: 2", ""), None).await;
        for message in words {
            talk.say(message).await;
        }
        assert_eq!(talk.agent(), "Front");
        assert_eq!(request_of(&agent, "CancelTask").await.json["params"], json!({"id": "t", "tenant": "north"}));
    }
}

#[tokio::test]
async fn a_stream_is_read_past_the_last_question_and_polled_if_it_ends_early() {
    let stream =
        |results: Vec<Value>| events(results.into_iter().map(|own| json!({"jsonrpc": "2.0", "id": 1, "result": own})));
    let status = |state, parts| json!({"statusUpdate": {"taskId": "t", "status": task(state, parts)["status"]}});
    let asked = || json!([{"text": "Which colour?"}]);
    let agent = Mock::in_turn([
        stream(vec![json!({"task": task("SUBMITTED", json!([]))}), status("INPUT_REQUIRED", asked())]),
        stream(vec![
            json!({"task": task("INPUT_REQUIRED", asked())}),
            status("WORKING", json!([{"text": "Looking."}])),
        ]),
        result(task("COMPLETED", eta())),
    ]);
    let agent = agent.await.with_card(card(json!({"streaming": true})));
    let mut talk = Talk::new(&front_desk(&agent.url, "", ""), None).await;
    assert_eq!(talk.say("my parcel").await, "Which colour?");
    assert_eq!(talk.say("blue").await, "It arrives on Friday.");
    assert_eq!(kinds(&agent.requests()), ["SendStreamingMessage", "SendStreamingMessage", "GetTask"]);
}

#[tokio::test]
async fn a_data_part_escalates() {
    let agent = Mock::in_turn([sent("COMPLETED", json!([{"data": {"escalate": {"reason": "Lost twice"}}}]))]).await;
    let mut talk = Talk::new(&front_desk(&agent.url, "", DESK), None).await;
    talk.say("my parcel").await;
    assert_eq!((talk.status(), &talk.event("escalation")["reason"]), ("escalated", &json!("Lost twice")));
}

//! What a model is told of its situation, and what an operator sees of its calls.

use baton_engine::{Start, Update};

use crate::support::process::{Process, baton, finished};
use crate::support::providers::{ANSWER, SIGNATURE, answer, clock_agent};
use crate::support::*;

const TALKER: &str = "AGENT: A\nGOAL: \"Talk\"";

async fn clock() -> Mock {
    Mock::in_turn([Reply::json(json!({"time": "12:00"}))]).await
}

#[tokio::test]
async fn a_model_is_told_the_date_the_zone_the_channel_and_whether_markdown_is_shown() {
    let sources = project(&format!("{TALKER}\n---\n[model]\nmarkdown_channels = [\"slack\"]"));
    for (channel, told) in [("slack", "\"slack\". It shows Markdown."), ("sms", "write no Markdown")] {
        let model = Mock::in_turn([say("Hello.")]).await;
        let update = Update { timezone: Some("Pacific/Auckland".into()), ..Update::default() };
        let start = Start { channel: Some(channel.into()), update, ..Start::default() };
        let today = || chrono::Utc::now().with_timezone(&chrono_tz::Pacific::Auckland).format("%Y-%m-%d").to_string();
        let before = today();
        Talk::starting(&sources, Some(&model), start).await.say("Can I still return it?").await;
        let system = model.requests()[0].system().to_owned();
        assert!(system.contains(told) && system.contains("Pacific/Auckland"), "{system}");
        assert!(system.contains(&before) || system.contains(&today()), "{system}");
    }
}

#[tokio::test]
async fn a_model_is_told_that_its_call_waits_or_was_dropped_and_how_a_person_decided() {
    let (tools, model) = (clock().await, Mock::in_turn([call("clock", json!({"city": "Oslo"})), say("Noted.")]).await);
    let escalate = "ESCALATE:\n  triggers:\n    - WHEN: \"the user is upset\"\n      REASON: \"Upset\"";
    let server = Server::with(&clock_agent(&tools, &format!("    confirm: always\n{escalate}")), Some(&model)).await;
    let chat = server.chat().await;
    chat.say("Set the clock").await;
    chat.say("I want to talk to a person").await;
    let case = server.list("/v1/escalations").await.remove(0)["id"].as_str().unwrap().to_owned();
    server.post(&format!("/v1/escalations/{case}/resolve"), json!({"decision": "set it by hand"})).await;
    chat.say("So what has become of my clock?").await;
    let seen = model.requests().pop().unwrap().text();
    assert!(seen.contains("your call to clock has not run") && seen.contains("it was dropped"), "{seen}");
    assert!(seen.contains("resolved the case") && seen.contains("set it by hand"), "{seen}");
    assert!(tools.requests().is_empty() && !chat.transcript().await.concat().contains("resolved the case"));
}

#[tokio::test]
async fn an_operator_reads_each_exact_request_and_reply_until_the_conversation_is_erased() {
    let tools = clock().await;
    let replies = [call("clock", json!({"city": "Oslo"})), say("Noon. Ask bo@example.org."), Reply::status(401)];
    let model = Mock::in_turn(replies).await;
    let server = Server::with(&clock_agent(&tools, "    side_effects: false"), Some(&model)).await;
    let chat = server.chat().await;
    chat.say("Time? I am ann@example.com").await;
    chat.say("And in Rome?").await;

    let operator = server.as_role("operator").await;
    let (calls, pages) = operator.pages(&chat.path("/model-calls?limit=2")).await;
    assert_eq!((calls.len(), pages), (3, 2));
    for (call, sent) in calls.iter().zip(model.requests()) {
        assert_eq!((&call["exact"], &call["request"]["system"]), (&json!(true), &json!(sent.system())));
        let texts =
            call["request"]["messages"].as_array().unwrap().iter().filter_map(|message| message["text"].as_str());
        assert_eq!(Vec::from_iter(texts), sent.conversation());
    }
    assert_eq!(calls[0]["reply"]["calls"], json!([{"name": "clock", "arguments": {"city": "Oslo"}}]));
    assert_eq!(calls[1]["reply"]["text"], "Noon. Ask [[pii:email]].");
    assert_eq!(
        json!([calls[2]["turn"], calls[2]["reply"]["error"]["status"], calls[2]["trace"]["success"]]),
        json!([2, 401, false])
    );
    assert!(!json!(calls).to_string().contains("@example"));
    assert_eq!(operator.list(&chat.path("/model-calls?turn=2")).await, calls[2..]);

    let mut traces = baton(&["traces", "--conversation", &chat.id, "--model-calls", "--format", "text"]);
    let (_, shown, _) = finished(traces.env("BATON_URL", &server.url).env("BATON_API_KEY", &server.key), "").await;
    assert!(shown.contains("Time? I am [[pii:email:1]]") && shown.contains(r#"clock({"city":"Oslo"})"#), "{shown}");

    server.delete(&chat.path("")).await;
    assert_eq!(operator.get(&chat.path("/model-calls")).await.status, 404);
}

#[tokio::test]
async fn a_verbose_chat_shows_each_model_call() {
    let model = Mock::start(answer).await;
    let folder = written(&clock_agent(&clock().await, "    side_effects: false"));
    let mut chat = baton(&["chat", "--verbose", folder.path().to_str().unwrap()]);
    let (_, shown, _) = finished(
        chat.env("BATON_MODEL", "gemini/m").env("BATON_MODEL_URL", &model.url),
        "Time? I am ann@example.com\n",
    )
    .await;
    let expected = ["Goal: Tell the time", "I am [[pii:email:1]]", r#"clock({"city":"Lima"})"#, ANSWER];
    assert!(
        expected.iter().all(|part| shown.contains(part)) && !shown.contains("ann@") && !shown.contains(SIGNATURE),
        "{shown}"
    );
}

#[tokio::test]
async fn usage_has_tokens_and_money_by_model_and_by_agent() {
    let model = Mock::start(answer).await;
    let server = Server::with(&clock_agent(&clock().await, "    side_effects: false"), None).await;
    let prices = json!({"input": 10_000, "cached": 1_000, "output": 100_000});
    for settings in [
        json!({"model": "anthropic/m", "url": model.url, "prices": prices}),
        json!({"model": "gemini/m", "url": model.url}),
    ] {
        server.put("/v1/models/default", settings).await;
        server.chat().await.say("Time?").await;
    }
    let usage = server.get("/v1/usage").await.body;
    let row = |model, cost: Value| json!({"model": model, "agent": "A", "calls": 2, "input_tokens": 200, "cached_tokens": 120, "output_tokens": 14, "cost": cost});
    assert_eq!(usage["models"], json!([row("anthropic/m", json!(2.32)), row("gemini/m", json!(null))]));
    assert_eq!(json!([usage["total"]["cached_tokens"], usage["total"]["cost"]]), json!([240, 2.32]));
}

#[tokio::test]
async fn a_wrong_key_is_traced_counted_and_logged_once() {
    let error =
        json!({"error": {"type": "invalid_request_error", "code": "invalid_api_key", "message": "sk-wrong is no key"}});
    let model = Mock::in_turn([Reply::error(401, error)]).await;
    let settings = [("BATON_MODEL", "openai/m"), ("BATON_MODEL_URL", &model.url), ("BATON_MODEL_API_KEY", "sk-wrong")];
    let (process, server) = Process::serve(&Server::prepared().await, &settings).await;
    server.deploy(&project(TALKER)).await;
    let chat = server.chat().await;
    for message in ["one", "two", "three"] {
        chat.say(message).await;
    }
    let event = chat.events("llm_call").await.remove(0);
    assert_eq!(
        json!([event["status"], event["errorType"], event["errorCode"]]),
        json!([401, "invalid_request_error", "invalid_api_key"])
    );
    assert_eq!(server.get("/v1/usage").await.body["total"]["model_failures"], 3);
    assert_eq!(server.metric("baton_turn_duration_seconds_count{outcome=\"model_failed\"}").await, Some(3.0));
    let line = process.line_with("invalid_api_key").await;
    assert!(line.contains("\"tenant\"") && line.contains("openai/m"), "{line}");
    assert_eq!(process.output().matches("a model call failed").count(), 1);
    assert!(
        !(process.output() + &json!(server.list(&chat.path("/model-calls")).await).to_string()).contains("sk-wrong")
    );
}

#[tokio::test]
async fn the_model_test_passes_a_good_model_and_explains_a_bad_one() {
    let good = || [call("find_parcel", json!({"parcel_id": "P-204"})), say("It is in Tromsø.")];
    let cases = [
        (Mock::in_turn(good()).await, 0, "It is in Tromsø."),
        (Mock::in_turn([say("I cannot look.")]).await, 1, "made no valid tool call"),
        (Mock::in_turn([Reply::error(404, json!({"error": "model 'm' not found"}))]).await, 1, "model 'm' not found"),
        (Mock::in_turn([good()[0].clone(), Reply::status(401)]).await, 1, "Check the key"),
    ];
    for (model, code, words) in cases {
        let (status, shown, _) =
            finished(baton(&["model", "test"]).env("BATON_MODEL", "openai/m").env("BATON_MODEL_URL", &model.url), "")
                .await;
        assert!(status == code && shown.contains(words) && model.requests()[0].json["stream"] == true, "{shown}");
    }

    let (server, model) = (Server::start(None).await, Mock::in_turn(good()).await);
    server.put("/v1/models/own", json!({"model": "openai/m", "url": model.url})).await;
    let mut test = baton(&["model", "test", "own"]);
    let (status, shown, _) = finished(test.env("BATON_URL", &server.url).env("BATON_API_KEY", &server.key), "").await;
    assert!(status == 0 && shown.contains("It is in Tromsø."), "{shown}");
}

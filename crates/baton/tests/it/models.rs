//! Talking to models: when they are asked, their failures, and what their calls may do.

use baton_router::Role;

use crate::support::*;

const TALKER: &str = "AGENT: A\nGOAL: \"Talk\"\nPERSONA: \"Brief\"\n";

fn with_clock(tools: &Mock) -> baton_abl::Sources {
    project(&format!(
        "{TALKER}TOOLS:\n  clock(city: string) -> {{time: string}}\n---\n[tools.clock]\nurl = \"{}\"",
        tools.url
    ))
}

fn openai(request: &mock::Request) -> Reply {
    if request.follows_tool() { say("It is noon.") } else { call("clock", json!({"city": "Oslo"})) }
}

#[tokio::test]
async fn deltas_reach_a_client_on_another_replica() {
    let model = Mock::in_turn([say("A reply that is streamed.")]).await;
    let base = Server::prepared().await;
    let gateway = base.replica(Role::Gateway, Some(&model)).await;
    base.replica(Role::Router, Some(&model)).await;
    gateway.deploy(&project(TALKER)).await;
    let events = gateway.chat().await.socket("").await.say("hello").await;
    assert_eq!(
        events
            .iter()
            .filter(|event| event["type"] == "delta")
            .map(|event| event["text"].as_str().unwrap())
            .collect::<String>(),
        "A reply that is streamed."
    );
}

#[tokio::test]
async fn a_model_that_is_down_slow_or_senseless_leaves_the_conversation_usable() {
    let nonsense = Reply::Raw(200, vec![("content-type", "text/event-stream".into())], "data: {not json\n\n".into());
    let failures = [
        vec![Reply::status(500); 3],
        vec![Reply::status(401)],
        vec![say("late").held()],
        vec![nonsense],
        vec![say(" "); 2],
        vec![call("invented", json!({})); 2],
    ];
    for failure in failures {
        let model = Mock::in_turn(failure.into_iter().chain([say("Back.")])).await;
        let mut talk = Talk::new(&project(&format!("{TALKER}EXECUTION:\n  llm_timeout: 2500")), Some(&model)).await;
        talk.expect(&[("hello", "couldn't answer just now"), ("again", "Back.")]).await;
    }
}

#[tokio::test]
async fn retry_after_is_honoured_and_then_the_fallback_model_answers() {
    let busy = |seconds: &str| Reply::Raw(429, vec![("retry-after", seconds.into())], String::new());
    let model = Mock::in_turn([busy("1"), say("First."), busy("3600")]).await;
    let spare = Mock::in_turn([say("Spare.")]).await;
    let server = Server::start(Some(&model)).await;
    let sources = project(&format!(
        "{TALKER}EXECUTION:\n  fallback_model: backup\n  temperature: 0.25\n  max_tokens: 99\n---\n[model.aliases]\nbackup = \"spare\""
    ));
    assert_eq!(server.post("/v1/projects/test/versions", json!({"files": sources})).await.body["code"], "unbound");
    server.put("/v1/models/spare", json!({"model": "openai/spare", "url": spare.url})).await;
    server.deploy(&sources).await;
    let chat = server.chat().await;
    assert_eq!(chat.say("one").await, "First.");
    assert!(chat.events("llm_call").await[0]["durationMs"].as_u64().unwrap() >= 1_000);
    assert_eq!((chat.say("two").await.as_str(), model.requests().len()), ("Spare.", 3));
    assert_eq!(
        (&spare.requests()[0].json["temperature"], &spare.requests()[0].json["max_tokens"]),
        (&json!(0.25), &json!(99))
    );
}

#[tokio::test]
async fn with_no_model_a_goal_only_agent_says_so() {
    let server = Server::start(None).await;
    assert_eq!(server.deploy(&project(TALKER)).await["agents_needing_model"], json!(["A"]));
    let chat = server.chat().await;
    assert!(
        chat.say("hello").await.contains("needs a language model") && chat.events("model_unavailable").await.len() == 1
    );
}

#[tokio::test]
async fn a_long_thread_is_windowed_without_parting_a_call_from_its_result() {
    let (tools, model) = (Mock::in_turn([Reply::json(json!({"time": "12:00"}))]).await, Mock::start(openai).await);
    let mut sources = with_clock(&tools);
    *sources.get_mut("agents/all.agent.abl").unwrap() += "\nEXECUTION:\n  conversation_history_window: 2";
    let chat = Server::with(&sources, Some(&model)).await.chat().await;
    for turn in 0..8 {
        chat.say(&format!("message {turn}")).await;
    }
    assert!(!model.requests().pop().unwrap().text().contains("message 5"));
    for request in model.requests() {
        let messages = request.json["messages"].as_array().unwrap();
        assert!(messages.len() <= 8 && messages[1]["role"] == "user");
        for pair in messages.windows(2) {
            assert_eq!(pair[0]["tool_calls"][0]["id"], pair[1]["tool_call_id"]);
        }
    }
}

#[tokio::test]
async fn the_model_is_called_only_for_what_cannot_be_read_in_process() {
    let model = Mock::in_turn([call("_extract_entities", json!({"grounds": "returned on time"}))]).await;
    let mut talk = Talk::new(&library(), Some(&model)).await;
    talk.expect(&[
        ("I want to appeal a fine", "member number"),
        ("it's M-12", "How much"),
        ("twelve dollars", "Why should"),
    ])
    .await;
    assert!(model.requests().is_empty());
    talk.expect(&[("Well, I dropped it in the box on the due date", "is filed")]).await;
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_question_is_answered_and_the_pending_one_is_asked_again() {
    let model = Mock::in_turn([say("Fines are a dollar a week.")]).await;
    let mut talk = Talk::new(&library(), Some(&model)).await;
    talk.expect(&[
        ("I want to appeal a fine of $5, member M-12", "Why should"),
        ("How are fines worked out?", "Fines are a dollar a week.\nWhy should the fine be lifted?"),
    ])
    .await;
}

#[tokio::test]
async fn use_always_has_the_model_word_each_reply() {
    let model = Mock::in_turn([say("In my own words.")]).await;
    let abl = "AGENT: A\nGOAL: \"Take an amount\"\nGATHER:\n  amount:\n    TYPE: number\nCOMPLETE:\n  - WHEN: amount IS SET\n    RESPOND: \"Paid {{amount}}.\"\n---\n[model]\nuse = \"always\"";
    assert_eq!(Talk::new(&project(abl), Some(&model)).await.say("12").await, "In my own words.");
    assert!(model.requests()[0].system().contains("Paid 12."));
}

fn hub(tools: &str) -> baton_abl::Sources {
    project(&format!(
        r#"
SUPERVISOR: Hub
GOAL: "Route"
TOOLS:
  note(text: string) -> object
MEMORY:
  session:
    - vip
HANDOFF:
  - TO: Billing
    WHEN: "the request is about money"
  - TO: Billing_EU
    WHEN: "the request is about money in Europe"
  - TO: Lounge
    WHEN: vip == true AND "the user wants the lounge"
AGENT: Billing
GOAL: "Talk"
AGENT: Billing_EU
GOAL: "Talk"
AGENT: Lounge
GOAL: "Talk"
---
[tools.note]
url = "{tools}"
"#
    ))
}

#[tokio::test]
async fn of_several_calls_tools_run_first_and_only_the_earliest_route_is_taken() {
    let tools = Mock::in_turn([Reply::json(json!({"saved": "tool-output"}))]).await;
    let several = call("handoff_to_Billing_EU", json!({}))
        .and_call("handoff_to_Billing", json!({}))
        .and_call("note", json!({"text": "x"}));
    let model = Mock::in_turn([several, say("Hello.")]).await;
    let mut talk = Talk::new(&hub(&tools.url), Some(&model)).await;
    talk.say("money").await;
    assert_eq!((talk.agent(), tools.requests().len(), talk.events("handoff").len()), ("Billing", 1, 1));
    assert_eq!(talk.event("model_call_not_taken")["tool"], "handoff_to_Billing_EU");
    assert_eq!(
        talk.last.trace.iter().find(|event| event.kind == baton_engine::TraceKind::ToolCall).unwrap().agent,
        "Hub"
    );
    let seen = model.text_seen_by("Billing");
    assert!(!seen.contains("Billing_EU") && !seen.contains("tool-output"));
}

#[tokio::test]
async fn an_agent_is_matched_by_its_whole_name_and_a_false_guard_holds() {
    let model =
        Mock::in_turn([call("handoff_to_Lounge", json!({})), call("handoff_to_Billing_EU", json!({})), say("Hello.")])
            .await;
    let mut talk = Talk::new(&hub("http://127.0.0.1:9"), Some(&model)).await;
    talk.say("lounge, or else money").await;
    assert!(talk.agent() == "Billing_EU" && model.requests()[0].tool("handoff_to_Lounge").is_none());
}

#[tokio::test]
async fn an_unsure_router_asks_the_models_question() {
    let model = Mock::in_turn([call("__clarify_routing__", json!({"message": "A loan or a fine?"}))]).await;
    let mut talk = Talk::new(&library(), Some(&model)).await;
    talk.expect(&[("hello", "A loan or a fine?"), ("I want to renew a loan", "member number")]).await;
    assert_eq!((model.requests().len(), &model.requests()[0].json["tool_choice"]), (1, &json!("required")));
}

#[tokio::test]
async fn an_inferred_value_waits_for_the_users_word() {
    let abl = "AGENT: A\nGOAL: \"Book\"\nGATHER:\n  city:\n    PROMPT: \"Which city?\"\n    infer: true\nCOMPLETE:\n  - WHEN: city IS SET\n    RESPOND: \"Booked {{city}}.\"";
    for (answer, expected) in [("yes", "Booked Paris."), ("no", "Which city?")] {
        let model =
            Mock::in_turn([call("_extract_entities", json!({"city": "Paris", "_inferred": {"city": 0.9}}))]).await;
        Talk::new(&project(abl), Some(&model))
            .await
            .expect(&[("near the Louvre", "city: Paris"), ("hmm", "city: Paris"), (answer, expected)])
            .await;
    }
}

#[tokio::test]
async fn a_filtered_or_cut_off_reply_goes_to_the_fallback_model() {
    let spare = Mock::in_turn([say("From the spare.")]).await;
    let server = Server::start(None).await;
    server.put("/v1/models/spare", json!({"model": "openai/m", "url": spare.url})).await;
    server.deploy(&project(&format!("{TALKER}EXECUTION:\n  fallback_model: spare"))).await;
    let ending = |text: &str, reason: &str| json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": reason}]});
    let blocked = json!({"promptFeedback": {"blockReason": "SAFETY"}});
    for reply in [ending("The way is", "SAFETY"), ending("The way", "MAX_TOKENS"), blocked] {
        let model = Mock::in_turn([Reply::events([format!("data: {reply}")])]).await;
        server.put("/v1/models/default", json!({"model": "gemini/m", "url": model.url})).await;
        assert_eq!(
            (server.chat().await.say("Hello?").await.as_str(), model.requests().len()),
            ("From the spare.", 1),
            "{reply}"
        );
    }
}

#[tokio::test]
async fn a_tenants_model_keeps_its_query_and_is_not_followed_to_another_origin() {
    let elsewhere = Mock::in_turn([say("Hello.")]).await;
    let model = Mock::in_turn([Reply::Raw(307, vec![("location", elsewhere.url.clone())], String::new())]).await;
    let server = Server::with(&project(TALKER), None).await;
    server
        .put("/v1/models/default", json!({"model": "openai/m", "url": format!("{}/v2?api-version=7", model.url)}))
        .await;
    server.chat().await.say("Hello?").await;
    assert_eq!(
        (model.requests()[0].uri.as_str(), elsewhere.requests().len()),
        ("/v2/chat/completions?api-version=7", 0)
    );
}

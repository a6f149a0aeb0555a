//! Limits, suspension, revocation, versions and the audit log.

use baton_router::Role;

use crate::support::process::{baton, finished};
use crate::support::*;

const TALKER: &str = "AGENT: A\nGOAL: \"Talk\"";

async fn tenant(server: &Server, arguments: &str) -> Value {
    let arguments: Vec<&str> = ["tenant"].into_iter().chain(arguments.split(' ')).collect();
    let (code, output, complaint) = finished(baton(&arguments).env("DATABASE_URL", &server.database), "").await;
    assert_eq!(code, 0, "{complaint}");
    serde_json::from_str(&output).unwrap()
}

/// Returns once the replica has heard of it.
async fn limit(server: &Server, name: &str, most: u64) {
    tenant(server, &format!("limit first --{} {most}", name.replace('_', "-"))).await;
    eventually("the limit", async || (server.get("/v1/usage").await.body["limits"][name] == most).then_some(())).await;
}

fn assert_refused(answer: &server::Answer, code: &str) {
    assert_eq!((answer.status, &answer.body["code"]), (429, &json!(code)));
    assert!(answer.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap() >= 1);
}

#[tokio::test]
async fn a_tenant_past_its_rate_is_refused_and_another_is_not() {
    let server = Server::with(&library(), None).await;
    let (other, mut socket) = (server.as_tenant("second").await, server.chat().await.socket("").await);
    limit(&server, "requests_per_second", 1).await;
    let burst =
        async |server: &Server| futures::future::join_all([0; 30].map(|_| server.get("/v1/conversations"))).await;
    assert_refused(
        burst(&server).await.iter().find(|answer| answer.status != 200).unwrap(),
        "requests_per_second_exceeded",
    );
    assert!(burst(&other).await.iter().all(|answer| answer.status == 200));
    for _ in 0..30 {
        socket.send(json!({"type": "message", "text": "hello"})).await;
    }
    while socket.next().await["code"] != "requests_per_second_exceeded" {}
    let usage =
        eventually("the rate to allow a request", async || server.get("/v1/usage").await.body.get("total").cloned())
            .await;
    assert!(usage["refused"].as_u64().unwrap() >= 2);
}

#[tokio::test]
async fn a2a_and_mcp_count_against_the_same_rate() {
    let server = Server::with(&library(), None).await;
    limit(&server, "requests_per_second", 1).await;
    for path in ["/v1/projects/test/a2a", "/v1/projects/test/mcp"] {
        let burst = futures::future::join_all([0; 30].map(|_| server.post(path, json!({})))).await;
        assert_refused(burst.iter().find(|answer| answer.status == 429).unwrap(), "requests_per_second_exceeded");
    }
}

#[tokio::test]
async fn connections_and_turns_are_counted_across_replicas_until_they_end() {
    let model = Mock::in_turn([say("Done.").held()]).await;
    let server = Server::with(&project(TALKER), Some(&model)).await;
    let (gateway, chat, other) = (server.replica(Role::Gateway, None).await, server.chat().await, server.chat().await);
    for name in ["connections", "concurrent_turns"] {
        limit(&server, name, 1).await;
        limit(&gateway, name, 1).await;
    }
    let current_is = async |count: u64| {
        for replica in [&server, &gateway] {
            let expected = json!({"connections": count, "concurrent_turns": count});
            eventually("the load", async || (replica.get("/v1/usage").await.body["current"] == expected).then_some(()))
                .await;
        }
    };
    current_is(0).await;
    let socket = chat.socket("").await;
    chat.via(&gateway).leave("one").await;
    assert_refused(&Server::send(other.via(&gateway).message("two")).await, "concurrent_turns_exceeded");
    current_is(1).await;
    assert_refused(&Server::send(other.message("two")).await, "concurrent_turns_exceeded");
    assert_refused(&gateway.get(&chat.path("/events")).await, "connections_exceeded");

    drop(socket);
    model.release();
    current_is(0).await;
    assert_eq!([other.say("two").await, other.say("three").await], ["Done."; 2]);
}

#[tokio::test]
async fn model_tokens_are_counted_and_limited_by_the_day() {
    let model = Mock::in_turn([say("Hello.")]).await;
    let server = Server::with(&project(TALKER), Some(&model)).await;
    limit(&server, "tokens_per_day", 30).await;
    let chat = server.chat().await;
    chat.say("one").await;
    chat.say("two").await;
    assert_refused(&Server::send(chat.message("three")).await, "tokens_per_day_exceeded");
    let total = &server.get("/v1/usage").await.body["total"];
    let counted =
        ["conversations", "turns", "model_calls", "input_tokens", "output_tokens", "refused"].map(|name| &total[name]);
    assert_eq!(json!(counted), json!([1, 3, 2, 22, 14, 1]));
    assert_refused(
        &Server::send(chat.via(&server.replica(Role::Gateway, None).await).message("three")).await,
        "tokens_per_day_exceeded",
    );
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
async fn one_conversations_token_has_limits_of_its_own_and_ends_with_the_conversation() {
    let server = Server::with(&library(), None).await;
    limit(&server, "connections", 10).await;
    limit(&server, "requests_per_second", 200).await;
    let (greedy, other) = (server.chat().await, server.chat().await);
    let [visitor, neighbour] = [greedy.token().await, other.token().await].map(|token| server.using(&token));
    let mut sockets = Vec::new();
    for _ in 0..5 {
        sockets.push(greedy.socket("").await);
    }
    assert_refused(&visitor.get(&greedy.path("/events")).await, "connections_exceeded");
    sockets.push(other.socket("").await);

    let path = greedy.path("");
    let flood = futures::future::join_all((0..300).map(|_| visitor.get(&path))).await;
    let refused = flood.iter().find(|answer| answer.status != 200).unwrap();
    assert_refused(refused, "requests_per_second_exceeded");
    assert!(flood.iter().all(|answer| !answer.body.to_string().contains("the tenant")));
    other.via(&neighbour).say("hello").await;

    assert_eq!(server.delete(&path).await, 204);
    assert_eq!(visitor.get(&path).await.status, 401);
}

#[tokio::test]
async fn the_budget_is_checked_at_each_call_and_stops_no_turn_that_needs_no_model() {
    let model = Mock::start(|_| say("Hello.").held()).await;
    let server = Server::with(&project(COUNTER), Some(&model)).await;
    let scripted = server.chat().await;
    server.deploy(&project(TALKER)).await;
    // Each call costs 18, so a conversation's tokens may make one, and the tenant six.
    limit(&server, "tokens_per_day", 100).await;
    let (by_token, by_key) = (server.chat().await, server.chat().await);
    let visitor = by_token.via(&server.using(&by_token.token().await));
    for _ in 0..4 {
        visitor.leave("hello").await;
    }
    model.release();
    let answer = Server::send(visitor.message("hello")).await;
    assert_refused(&answer, "tokens_per_day_exceeded");
    assert!(answer.body["detail"].as_str().unwrap().starts_with("this conversation"));
    assert_eq!(model.requests().len(), 1);

    for _ in 0..10 {
        Server::send(by_key.message("hello").header("prefer", "respond-async")).await;
    }
    assert_refused(&Server::send(by_key.message("hello")).await, "tokens_per_day_exceeded");
    assert_eq!((model.requests().len(), scripted.say("still here").await.as_str()), (6, "1:still here"));
}

#[tokio::test]
async fn a_revoked_key_and_its_tokens_stop_on_every_replica_and_on_open_sockets() {
    let server = Server::with(&library(), None).await;
    let made = server.post("/v1/keys", json!({"role": "chat"})).await.body;
    let chat = server.replica(Role::All, None).await.using(made["key"].as_str().unwrap()).chat().await;
    let (mut socket, mut bystander) = (chat.socket("").await, chat.via(&server).socket("").await);
    assert_eq!(server.delete(&format!("/v1/keys/{}", made["id"].as_str().unwrap())).await, 204);
    assert_eq!((&socket.next().await["code"], socket.close_code().await), (&json!("unauthorized"), 1008));
    assert_eq!(chat.server.get(&chat.path("")).await.status, 401);
    assert_eq!(bystander.say("hello").await[0]["text"], "hello");
}

#[tokio::test]
async fn tenants_are_created_suspended_and_deleted_and_each_step_can_be_repeated() {
    let server = Server::with(&library(), None).await;
    let neighbour = server.chat().await;
    let create = "create acme --key a-key-from-a-secret-store-0001 --connections none --tokens-per-day 9";
    assert_eq!(tenant(&server, create).await, tenant(&server, create).await);
    let limits =
        json!({"requests_per_second": 2000, "connections": null, "concurrent_turns": 5000, "tokens_per_day": 9});
    assert_eq!(tenant(&server, "list").await[0]["limits"], limits);
    let acme = server.using("a-key-from-a-secret-store-0001");
    assert_eq!(acme.list("/v1/keys").await.len(), 1);
    acme.deploy(&library()).await;
    acme.put("/v1/secrets/crm", json!({"value": "x"})).await;
    let chat = acme
        .chat_with(
            json!({"user_id": "u", "agent": "Fines_Desk", "handoff": {"member_number": "M-1", "fine_amount": 90}}),
        )
        .await;
    let mut socket = chat.socket("").await;

    let comes_to = async |status| {
        eventually("the change", async || (acme.get(&chat.path("")).await.status == status).then_some(())).await
    };
    assert_eq!(tenant(&server, "suspend acme").await, tenant(&server, "suspend acme").await);
    assert_eq!(socket.next().await["code"], "tenant_suspended");
    comes_to(403).await;
    tenant(&server, "resume acme").await;
    comes_to(200).await;
    let id = server.count("SELECT id::bigint FROM tenants WHERE name = 'acme'").await;
    assert_eq!(tenant(&server, "delete acme --yes").await["deleted"], true);
    assert_eq!(tenant(&server, "delete acme --yes").await["deleted"], false);
    comes_to(401).await;
    let dump = server::dump(&server.database).await;
    assert!(dump.lines().all(|row| !row.contains(&format!(" ({id},"))), "{dump}");
    assert_eq!(neighbour.transcript().await.len(), 1);
}

#[tokio::test]
async fn a_retired_version_runs_no_agent_again_and_a_rollback_serves_new_conversations() {
    let model = Mock::in_turn([say("Hello.")]).await;
    let version = |goal: &str| project(&format!("AGENT: A\nGOAL: \"{goal}\""));
    let server = Server::with(&version("sound"), Some(&model)).await;
    let mut chats = Vec::new();
    for goal in ["leaky", "leakier"] {
        server.deploy(&version(goal)).await;
        chats.extend([server.chat().await, server.chat().await]);
    }
    let versions = async |arguments: &[&str]| {
        finished(
            baton(&["versions"]).args(arguments).env("BATON_URL", &server.url).env("BATON_API_KEY", &server.key),
            "",
        )
        .await
    };
    assert!(versions(&["retire", "test", "3"]).await.2.contains("roll back first"));
    assert_eq!(versions(&["rollback", "test", "1"]).await.0, 0);
    assert_eq!(server.post("/v1/projects/test/versions/2/retire", json!({})).await.status, 200);
    assert_eq!(chats[0].say("anyone there?").await, "This conversation has been completed.");
    assert_eq!(versions(&["retire", "test", "3", "--escalate"]).await.0, 0);
    assert!(versions(&["rollback", "test", "2"]).await.2.contains("retired"));
    let listed: Value = serde_json::from_str(&versions(&["list", "test"]).await.1).unwrap();
    assert_eq!(json!([0, 1, 2].map(|index| &listed[index]["status"])), json!(["current", "retired", "retired"]));

    for (chat, status) in chats.iter().zip(["completed", "completed", "escalated", "escalated"]) {
        eventually(status, async || (server.get(&chat.path("")).await.body["status"] == status).then_some(())).await;
    }
    let case = format!("/v1/escalations/{}", server.list("/v1/escalations").await[0]["id"].as_str().unwrap());
    assert_eq!(server.post(&format!("{case}/messages"), json!({"text": "I am here."})).await.status, 200);
    assert_eq!(server.post(&format!("{case}/resolve"), json!({"decision": "done"})).await.body["status"], "completed");
    server.chat().await.say("hello").await;
    assert!(matches!(&model.requests()[..], [only] if only.system().contains("sound")));
}

#[tokio::test]
async fn the_audit_log_names_who_did_what_and_no_secret() {
    let server = Server::with(&library(), None).await;
    let key = server.post("/v1/keys", json!({"role": "chat"})).await.body["id"].as_str().unwrap().to_owned();
    server.put("/v1/secrets/crm", json!({"value": "hunter2"})).await;
    let chat = server.chat().await;
    for path in [&format!("/v1/keys/{key}"), "/v1/secrets/crm", "/v1/secrets/none", &chat.path(""), "/v1/users/u-1"] {
        server.delete(path).await;
    }
    let log = server.list("/v1/audit").await;
    let admin = &log[0]["subject"];
    let expected = json!([
        ["cli", "key.created", admin],
        [admin, "project.deployed", "test"],
        [admin, "key.created", key],
        [admin, "secret.set", "crm"],
        [admin, "key.revoked", key],
        [admin, "secret.removed", "crm"],
        [admin, "conversation.erased", chat.id],
        [admin, "user.erased", "u-1"],
    ]);
    assert_eq!(
        Value::from_iter(log.iter().map(|entry| json!([entry["actor"], entry["action"], entry["subject"]]))),
        expected
    );
    assert!(!json!(log).to_string().contains("hunter2"));
}

#[tokio::test]
async fn a_cancelled_call_is_charged_and_a_spent_budget_leaves_what_needs_no_model() {
    let model = Mock::start(|_| say("Hello.").held()).await;
    let abl = "AGENT: A\nGOAL: \"Book\"\nFLOW:\n  ask:\n    REASONING: false\n    GATHER:\n      - city:\n        prompt: \"Which city?\"\n    THEN: tell\n  tell:\n    REASONING: false\n    RESPOND: \"To {{city}}.\"\n    THEN: COMPLETE";
    let server = Server::with(&project(abl), Some(&model)).await;
    limit(&server, "tokens_per_day", 30).await;
    let chat = server.chat().await;
    chat.leave("I would like to go to Paris").await;
    model.received(1).await;
    server.post(&chat.path("/cancel"), json!({})).await;
    eventually("the cancelled turn", async || chat.events("llm_call").await.pop()).await;

    assert_eq!(server.chat().await.say("I would like to go to Paris").await, "To Paris.");
    assert_eq!(model.requests().len(), 1);
}

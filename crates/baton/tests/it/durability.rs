//! Turns are ordered, and survive their replica.

use baton_router::Role;
use nix::sys::signal::Signal;

use crate::support::process::Process;
use crate::support::*;

const UNCONFIRMED: &str = "Sorry, I got no confirmation, so this may have gone through or not: ship.";

fn booking(tools: &Mock) -> baton_abl::Sources {
    project(&format!(
        r#"
AGENT: Booker
GOAL: "Charge, then ship"
TOOLS:
  charge() -> {{receipt: string}}
  ship() -> {{parcel: string}}
FLOW:
  wait:
    REASONING: false
    ON_INPUT:
      - IF: input == "buy"
        THEN: buy
      - ELSE:
        RESPOND: "Still here."
  buy:
    REASONING: false
    CALL: charge
      AS: paid
    CALL: ship
      AS: sent
    ON_SUCCESS:
      RESPOND: "{{{{paid.receipt}}}} {{{{sent.parcel}}}}"
    ON_FAILURE:
      RESPOND: "{{{{paid.receipt}}}} {{{{error.code}}}}"
      THEN: wait
    THEN: wait
---
[tools.charge]
url = "{0}/charge"
[tools.ship]
url = "{0}/ship"
"#,
        tools.url
    ))
}

async fn slow_shipping() -> Mock {
    Mock::start(|request| {
        if request.uri == "/charge" {
            Reply::json(json!({"receipt": "R-1"}))
        } else {
            Reply::json(json!({"parcel": "P-1"})).held()
        }
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_run_one_conversations_messages_one_at_a_time() {
    let first = Server::with(&project(COUNTER), None).await;
    let servers = [first.replica(Role::All, None).await, first.replica(Role::Gateway, None).await, first];
    let chat = servers[0].chat().await;
    let replies =
        futures::future::join_all((0..60).map(async |n| chat.via(&servers[n % 3]).say(&format!("m{n}")).await)).await;
    let mut numbers: Vec<usize> = replies
        .iter()
        .enumerate()
        .map(|(n, reply)| reply.strip_suffix(&format!(":m{n}")).unwrap().parse().unwrap())
        .collect();
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(1..=60));
    for (index, pair) in chat.transcript().await.chunks(2).enumerate() {
        assert_eq!(pair[1], format!("{}:{}", index + 1, pair[0]));
    }
}

#[tokio::test]
async fn messages_wait_in_order_behind_a_slow_turn_that_its_client_has_left() {
    let model = Mock::start(|request| say(&format!("re {}", request.last_text())).held()).await;
    let chat = Server::with(&project("AGENT: A\nGOAL: \"Talk\""), Some(&model)).await.chat().await;
    let impatient = tokio::spawn(chat.message("one").send());
    model.received(1).await;
    impatient.abort();
    chat.leave("two").await;
    chat.leave("three").await;
    let state = chat.server.get(&chat.path("")).await.body;
    assert_eq!((&state["running_turn"], &state["queued"]), (&json!(1), &json!(2)));
    model.release();
    assert_eq!(chat.say("four").await, "re four");
    assert_eq!(chat.transcript().await, ["one", "re one", "two", "re two", "three", "re three", "four", "re four"]);
}

#[tokio::test]
async fn a_turn_resumes_after_a_crash_and_repeats_no_side_effect() {
    let (tools, base) = (slow_shipping().await, Server::prepared().await);
    let (mut doomed, server) = Process::serve(&base, &[]).await;
    server.deploy(&booking(&tools)).await;
    let chat = server.chat().await;
    chat.leave("buy").await;
    tools.received(2).await;
    doomed.stop(Signal::SIGKILL).await;

    let chat = chat.via(&base.replica(Role::All, None).await);
    assert_eq!(chat.say("hello?").await, "Still here.");
    assert_eq!(chat.transcript().await, ["buy", UNCONFIRMED, "R-1 unknown_outcome", "hello?", "Still here."]);
    let keys: Vec<String> = tools.requests().iter().map(|request| request.header("idempotency-key").into()).collect();
    assert!(keys.len() == 2 && keys[0] != keys[1] && !keys[0].is_empty());
}

#[tokio::test]
async fn a_replaced_replica_that_wakes_can_write_nothing() {
    let (tools, base) = (slow_shipping().await, Server::prepared().await);
    let (frozen, server) = Process::serve(&base, &[]).await;
    server.deploy(&booking(&tools)).await;
    let chat = server.chat().await;
    chat.leave("buy").await;
    tools.received(2).await;
    frozen.signal(Signal::SIGSTOP);
    let elsewhere = chat.via(&base.replica(Role::All, None).await);
    elsewhere.say("hello?").await;

    tools.release();
    frozen.signal(Signal::SIGCONT);
    assert_eq!(chat.say("and you?").await, "Still here.");
    assert_eq!(
        chat.transcript().await,
        ["buy", UNCONFIRMED, "R-1 unknown_outcome", "hello?", "Still here.", "and you?", "Still here."]
    );
}

#[tokio::test]
async fn a_call_that_outlasts_the_lease_keeps_its_conversation() {
    let tools = slow_shipping().await;
    let server = Server::with(&booking(&tools), None).await;
    server.replica(Role::Router, None).await;
    let chat = server.chat().await;
    chat.leave("buy").await;
    tools.received(2).await;
    tokio::time::sleep(baton_store::LEASE + std::time::Duration::from_secs(2)).await;
    tools.release();
    chat.say("done?").await;
    assert_eq!((chat.transcript().await[1].as_str(), tools.requests().len()), ("R-1 P-1", 2));
}

#[tokio::test]
async fn dropped_connections_are_replaced() {
    let chat = Server::with(&project(COUNTER), None).await.chat().await;
    chat.say("before").await;
    let mut connection = <sqlx::PgConnection as sqlx::Connection>::connect(&chat.server.database).await.unwrap();
    sqlx::raw_sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()").execute(&mut connection).await.unwrap();
    let reply = eventually("the server to recover", async || {
        let answer = Server::send(chat.message("after").header("idempotency-key", "again")).await;
        assert!([200, 503].contains(&answer.status), "{}", answer.body);
        (answer.status == 200).then_some(answer.body)
    });
    assert_eq!(reply.await["messages"][0]["text"], "2:after");
}

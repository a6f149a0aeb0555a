//! Cancelling, shutting down, outages, poolers and upgrades.

use baton_router::Role;
use nix::sys::signal::Signal;

use crate::support::cluster::{Cluster, Pooler};
use crate::support::process::{Process, baton, finished};
use crate::support::*;

const TALKER: &str = "AGENT: A\nGOAL: \"Talk\"";

async fn held_model() -> Mock {
    Mock::start(|request| {
        let reply = say(&format!("re {}", request.last_text()));
        if request.last_text() == "slow" { reply.held() } else { reply }
    })
    .await
}

#[tokio::test]
async fn a_turn_is_cancelled_from_another_replica_and_the_next_one_works() {
    let model = held_model().await;
    let server = Server::with(&project(TALKER), Some(&model)).await;
    let chat = server.chat().await;
    let elsewhere = server.replica(Role::Gateway, None).await.using(&chat.token().await);
    let cancel = async |body| elsewhere.post(&chat.path("/cancel"), body).await.body["turn"].clone();
    assert_eq!(cancel(json!({})).await, Value::Null);

    let waiting = tokio::spawn(Server::send(chat.message("slow")));
    model.received(1).await;
    chat.leave("next").await;
    assert_eq!((cancel(json!({"turn": 2})).await, cancel(json!({})).await), (Value::Null, json!(1)));
    let answer = waiting.await.unwrap();
    assert_eq!((answer.status, &answer.body["code"]), (409, &json!("turn_cancelled")));
    chat.say("last").await;
    assert_eq!(chat.transcript().await, ["slow", "next", "re next", "last", "re last"]);
}

#[tokio::test]
async fn a_cancelled_tool_call_is_closed_with_a_result_that_says_so() {
    let tool = Mock::in_turn([Reply::json(json!({})).held()]).await;
    let model =
        Mock::start(|request| if request.last_text() == "book" { call("book", json!({})) } else { say("Fine.") }).await;
    let sources = project(&format!("{TALKER}\nTOOLS:\n  book() -> object\n---\n[tools.book]\nurl = \"{}\"", tool.url));
    let chat = Server::with(&sources, Some(&model)).await.chat().await;
    chat.leave("book").await;
    tool.received(1).await;
    chat.server.post(&chat.path("/cancel"), json!({})).await;
    assert_eq!(chat.say("did it work?").await, "Fine.");
    assert!(model.requests()[1].text().contains("may or may not have been carried out"));
    assert_eq!((tool.requests().len(), model.requests().len()), (1, 2));
}

#[tokio::test]
async fn sigterm_fails_readiness_finishes_the_turn_and_sends_sockets_elsewhere() {
    let (model, base) = (held_model().await, Server::prepared().await);
    let (mut process, server) =
        Process::serve(&base, &[("BATON_MODEL", "openai/m"), ("BATON_MODEL_URL", &model.url)]).await;
    server.deploy(&project(TALKER)).await;
    let chat = server.chat().await;
    let mut socket = chat.socket("").await;
    let waiting = tokio::spawn(Server::send(chat.message("slow")));
    model.received(1).await;

    process.signal(Signal::SIGTERM);
    assert_eq!((&socket.next().await["code"], socket.close_code().await), (&json!("restarting"), 1012));
    assert_eq!((server.get("/readyz").await.status, server.get("/healthz").await.status), (503, 200));
    model.release();
    assert_eq!(waiting.await.unwrap().body["messages"][0]["text"], "re slow");
    assert_eq!(process.stop(Signal::SIGTERM).await, Some(0));
    assert!(!process.output().contains("ERROR") && !process.output().contains("WARN"), "{}", process.output());

    let events = chat.via(&base.replica(Role::Gateway, None).await).socket("?after=1").await.turn().await;
    assert_eq!(server::texts(&json!(events)), "slow\nre slow");
}

#[tokio::test]
async fn while_postgres_is_away_it_answers_503_and_then_recovers() {
    let (model, mut cluster) = (held_model().await, Cluster::start().await);
    let server = Server::prepared_on(cluster.url.clone()).await.replica(Role::All, Some(&model)).await;
    server.deploy(&project(TALKER)).await;
    let chat = server.chat().await;
    let mut socket = chat.socket("").await;
    chat.leave("slow").await;
    model.received(1).await;
    let open =
        "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction' AND now() - xact_start > '1s'";
    tokio::time::sleep(std::time::Duration::from_millis(1_100)).await;
    assert_eq!(server.count(open).await, 0);

    cluster.crash();
    for answer in
        [Server::send(chat.message("lost")).await, server.get(&chat.path("")).await, server.get("/readyz").await]
    {
        assert_eq!((answer.status, answer.headers["retry-after"].to_str().unwrap()), (503, "1"));
    }
    assert_eq!(server.get("/healthz").await.status, 200);
    cluster.recover().await;
    server.until_readiness_is(200).await;
    model.release();
    // A stream that is catching up may read the stored turn before the last delta.
    let stored = Vec::from_iter(socket.turn().await.into_iter().filter(|event| event["type"] != "delta"));
    assert_eq!(server::texts(&json!(stored)), "slow\nre slow");
    assert_eq!(chat.say("back").await, "re back");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn everything_works_through_pgbouncer_with_or_without_notifications() {
    let Some(program) = optional_path("PGBOUNCER") else { return };
    let direct = server::empty_database().await;
    let pooler = Pooler::start(program, &direct).await;
    let migrate = async |_| finished(baton(&["migrate"]).env("DATABASE_URL", &pooler.url), "").await;
    let migrations = futures::future::join_all([0; 3].map(migrate)).await;
    assert!(migrations.iter().all(|(code, ..)| *code == 0), "{migrations:?}");
    let (model, base) = (held_model().await, Server::prepared_on(pooler.url.clone()).await);

    for notify_url in ["", &direct] {
        let settings = |role| {
            [
                ("BATON_ROLE", role),
                ("BATON_NOTIFY_URL", notify_url),
                ("BATON_MODEL", "openai/m"),
                ("BATON_MODEL_URL", &model.url),
            ]
        };
        let (gateway_settings, router_settings) = (settings("gateway"), settings("router"));
        let ((gateway, first), (router, _)) =
            tokio::join!(Process::serve(&base, &gateway_settings), Process::serve(&base, &router_settings));
        let second = first.as_tenant("second").await;
        first.deploy(&project(TALKER)).await;
        second.deploy(&library()).await;
        let converse = async |number| {
            let (talk, renewal) = (first.chat_with(json!({"user_id": "u"})).await, second.chat().await);
            assert_eq!(talk.say(&format!("m{number}")).await, format!("re m{number}"));
            assert!(renewal.say("I want to renew a loan, member M-1").await.contains("Which book"));
            assert_eq!(renewal.events("handoff").await.len(), 1);
        };
        futures::future::join_all((0..12).map(converse)).await;
        assert_eq!(first.delete("/v1/users/u").await, 204);
        assert_eq!(first.list("/v1/conversations").await.len(), 0);
        assert!(
            ![gateway.output(), router.output()].concat().contains("WARN"),
            "{}{}",
            gateway.output(),
            router.output()
        );
    }
    assert_eq!(base.count("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())").await, 0);
}

#[tokio::test]
async fn a_conversation_in_a_newer_format_is_refused_and_left_as_it_is() {
    let model = held_model().await;
    let server = Server::with(&library(), Some(&model)).await;
    let (cached, waiting) = (server.chat().await, server.chat().await);
    server.execute("UPDATE conversations SET format = format + 1, state = '[\"from the future\"]'").await;
    let id = waiting.id.trim_start_matches("conv_");
    server.execute(&format!("UPDATE conversations SET accepted = 2 WHERE id = '{id}'; INSERT INTO inbox (tenant, turn, conversation, sealed) SELECT id, 1, '{id}', 'new' FROM tenants")).await;
    let stored = async || server::rows_of(&server.database, &["conversations", "turns", "inbox", "journal"]).await;
    let before = stored().await;

    // One message is answered in process, and the other needs a model.
    for text in ["I want to renew a loan", "what a day"] {
        assert_eq!(Server::send(cached.message(text)).await.status, 503);
    }
    tokio::time::sleep(std::time::Duration::from_millis(1_500)).await;
    assert_eq!(server.list("/v1/conversations").await.len(), 2);
    assert_eq!(stored().await, before);
}

#[tokio::test]
async fn a_message_whose_turn_can_never_finish_stays_in_the_transcript() {
    let (model, base) = (held_model().await, Server::prepared().await);
    let gateway = base.replica(Role::Gateway, None).await;
    gateway.deploy(&project(TALKER)).await;
    let chat = gateway.chat().await;
    chat.leave("write to kim@example.org").await;
    base.execute("UPDATE inbox SET attempts = 4").await;
    base.replica(Role::Router, Some(&model)).await;
    assert_eq!(chat.say("again").await, "re again");
    assert_eq!(chat.transcript().await, ["write to [[pii:email:1]]", "again", "re again"]);
    assert_eq!(chat.events("turn_failed").await.len(), 1);
}

#[tokio::test]
async fn a_client_that_stops_reading_is_dropped() {
    use tokio::io::AsyncWriteExt;
    let echo = "AGENT: A\nGOAL: \"Echo\"\nFLOW:\n  listen:\n    REASONING: false\n    ON_INPUT:\n      - ELSE:\n        RESPOND: \"{{input}}{{input}}{{input}}\"";
    let server = Server::with(&project(echo), None).await;
    let chat = server.chat().await;
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4_096).unwrap();
    let mut stalled = socket.connect(server.url.trim_start_matches("http://").parse().unwrap()).await.unwrap();
    // A stream is counted before it knows where it starts, so without `after` the reply could slip in ahead of it.
    let path = chat.path("/events?after=0");
    let request = format!("GET {path} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {}\r\n\r\n", server.key);
    stalled.write_all(request.as_bytes()).await.unwrap();
    let has_streams =
        async |count: u64| (server.get("/v1/usage").await.body["current"]["connections"] == count).then_some(());
    eventually("the stream to open", async || has_streams(1).await).await;
    chat.say(&"word ".repeat(6_000)).await;
    eventually("the stream to be dropped", async || has_streams(0).await).await;
}

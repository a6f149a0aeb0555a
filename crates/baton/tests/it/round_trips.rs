//! How often a turn goes to Postgres, and what it takes for that to be seldom: caches, swaps and batches that overlap.

use std::time::Duration;

use baton_router::Role;
use futures::future::join_all;
use reqwest::Method;

use crate::support::cluster::Pooler;
use crate::support::link::Link;
use crate::support::server::texts;
use crate::support::*;

const TALKER: &str = "AGENT: A\nGOAL: \"Talk\"";

const DIARY: &str = r#"
AGENT: Diary
GOAL: "Keep a user's lines"
MEMORY:
  persistent:
    - PATH: user.lines
      TYPE: array
      DEFAULT_VALUE: []
  remember:
    - WHEN: line IS SET
      STORE:
        value: line
        target: user.lines
        operation: append
        maxSize: 100
FLOW:
  listen:
    REASONING: false
    ON_INPUT:
      - IF: input == "count"
        RESPOND: "{{LENGTH(user.lines)}}"
      - ELSE:
        SET: line = input
        RESPOND: "Noted."
"#;

const PAYER: &str = r#"
AGENT: Payer
GOAL: "Pay when asked"
TOOLS:
  pay() -> object
    side_effects: true
    confirm: never
FLOW:
  listen:
    REASONING: false
    ON_INPUT:
      - ELSE:
        THEN: pay
  pay:
    REASONING: false
    CALL: pay()
    RESPOND: "Paid."
    THEN: COMPLETE
"#;

/// A migrated database, reached through a link.
async fn linked(round_trip: Duration) -> (Link, Server) {
    let base = Server::prepared().await;
    let link = Link::to(&base.database, round_trip);
    let base = Server::at(String::new(), link.url.clone(), base.key);
    (link, base)
}

/// The first turns prepare their statements, and background jobs add to some of the others.
async fn round_trips_a_turn(link: &Link, chat: &Chat) -> usize {
    let mut fewest = usize::MAX;
    for turn in 0..30 {
        fewest = fewest.min(link.round_trips_in(chat.say(&format!("line {turn}"))).await);
    }
    fewest
}

#[tokio::test]
async fn a_turn_takes_one_round_trip_and_one_more_for_a_model_or_for_memory() {
    let ((link, base), model) = (linked(Duration::ZERO).await, Mock::start(|_| say("Fine.")).await);
    let server = base.replica(Role::All, Some(&model)).await;
    for (abl, expected) in [(COUNTER, 1), (TALKER, 2), (DIARY, 2)] {
        server.deploy(&project(abl)).await;
        let chat = server.chat_with(json!({"user_id": "kim"})).await;
        assert_eq!(round_trips_a_turn(&link, &chat).await, expected, "{abl}");
    }
}

#[tokio::test]
async fn an_event_webhook_adds_no_round_trip_to_a_turn() {
    let ((link, base), backend) = (linked(Duration::ZERO).await, Mock::start(|_| Reply::json(json!({})).held()).await);
    let server = base.replica(Role::All, None).await;
    server.put("/v1/secrets/signing", json!({"value": "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="})).await;
    let settings = format!("[events]\nwebhook = \"{}\"\nsecret = \"signing\"", backend.url);
    server.deploy(&project(&format!("{COUNTER}\n---\n{settings}"))).await;
    // The second is the look for deliveries that the commit sets off, which the reply does not wait for.
    assert!(round_trips_a_turn(&link, &server.chat().await).await <= 2);
    backend.release();
    eventually("the last turn", async || backend.requests().into_iter().find(|sent| sent.json["data"]["turn"] == 30))
        .await;
}

#[tokio::test]
async fn a_pooler_that_keeps_prepared_statements_adds_no_round_trip_once_it_has_the_settings() {
    let Some(program) = optional_path("PGBOUNCER") else { return };
    let base = Server::prepared().await;
    let name = base.database.rsplit('/').next().unwrap();
    for has_settings in [false, true] {
        for setting in ["statement_timeout = '7s'", "enable_seqscan = off", "jit = off"].iter().filter(|_| has_settings)
        {
            base.execute(&format!("ALTER ROLE CURRENT_USER IN DATABASE {name} SET {setting}")).await;
        }
        let pooler = Pooler::start(program.clone(), &base.database).await;
        let link = Link::to(&pooler.url, Duration::ZERO);
        let server = Server::at(String::new(), link.url.clone(), base.key.clone());
        let (_process, server) = process::Process::serve(&server, &[("BATON_NOTIFY_URL", &base.database)]).await;
        server.deploy(&project(COUNTER)).await;
        let expected = if has_settings && pooler.keeps_statements { 1 } else { 4 };
        assert_eq!(round_trips_a_turn(&link, &server.chat().await).await, expected);
        let converse = async |_| {
            let chat = server.chat().await;
            assert_eq!((chat.say("hello").await.as_str(), chat.transcript().await.len()), ("1:hello", 2));
        };
        join_all((0..16).map(converse)).await;
    }
}

#[tokio::test]
async fn far_from_postgres_a_commit_does_not_wait_for_the_one_in_flight() {
    let (_link, base) = linked(Duration::from_millis(4)).await;
    let server = base.replica(Role::All, None).await;
    server.deploy(&project(COUNTER)).await;
    let (first, second) = (server.chat().await, server.chat().await);
    let hold = "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END $$;
        CREATE TRIGGER hold BEFORE INSERT ON turns FOR EACH ROW WHEN (NEW.events LIKE '%slow%') EXECUTE FUNCTION hold()";
    server.execute(hold).await;
    let lock = server.open_transaction("SELECT pg_advisory_xact_lock(1)").await;
    let slow = tokio::spawn(async move { first.say("slow").await });
    let waiting =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    eventually("the first commit", async || (server.count(waiting).await == 1).then_some(())).await;

    assert_eq!(second.say("quick").await, "1:quick");
    drop(lock);
    assert_eq!(slow.await.unwrap(), "1:slow");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn conversations_that_write_the_same_memory_at_once_lose_no_write() {
    let (_link, base) = linked(Duration::from_millis(2)).await;
    let servers = [base.replica(Role::All, None).await, base.replica(Role::All, None).await];
    servers[0].deploy(&project(DIARY)).await;
    let chats = join_all((0..12).map(|number| servers[number % 2].chat_with(json!({"user_id": "kim"})))).await;
    let write = async |(number, chat): (usize, &Chat)| {
        for turn in 0..5 {
            chat.say(&format!("line {turn} of {number}")).await;
        }
    };
    join_all(chats.iter().enumerate().map(write)).await;
    assert_eq!(chats[0].say("count").await, "60");
}

#[tokio::test]
async fn turns_that_read_memory_together_each_get_their_own_however_large() {
    let server = Server::with(&project(DIARY), None).await;
    let chats = join_all((0..8).map(|user| server.chat_with(json!({"user_id": format!("u{user}")})))).await;
    // From the third line on, a user's memory is too large for a batch.
    let write = async |(lines, chat): (usize, &Chat)| {
        for line in 0..lines {
            chat.say(&format!("line {line}{}", " of text".repeat(3_500))).await;
        }
    };
    join_all(chats.iter().enumerate().map(write)).await;
    assert_eq!(join_all(chats.iter().map(|chat| chat.say("count"))).await, ["0", "1", "2", "3", "4", "5", "6", "7"]);
}

async fn until_one_waits_for_a_lock(server: &Server) {
    let waiting =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    eventually("a wait for a lock", async || (server.count(waiting).await == 1).then_some(())).await;
}

/// The text is also the idempotency key.
fn post_to_thread(server: &Server, thread: &str, text: &str) -> impl Future<Output = String> + use<> {
    let request = server.request(Method::POST, &format!("/v1/projects/test/threads/{thread}/messages"));
    let answer = Server::send(request.header("idempotency-key", text).json(&json!({"text": text})));
    async { texts(&answer.await.body["messages"]) }
}

#[tokio::test]
async fn a_threads_message_takes_three_round_trips_and_three_more_to_start_a_conversation() {
    let (link, base) = linked(Duration::ZERO).await;
    let server = base.replica(Role::All, None).await;
    server.deploy(&project(COUNTER)).await;
    let mut fewest = [usize::MAX; 2];
    for thread in 0..30 {
        for (fewest, text) in fewest.iter_mut().zip(["first", "second"]) {
            *fewest = link.round_trips_in(post_to_thread(&server, &format!("t{thread}"), text)).await.min(*fewest);
        }
    }
    assert_eq!(fewest, [6, 3]);
}

#[tokio::test]
async fn a_locked_conversation_holds_up_no_other_threads_message() {
    let server = Server::with(&project(COUNTER), None).await;
    post_to_thread(&server, "kim", "one").await;
    let lock = server.open_transaction("SELECT FROM conversations FOR UPDATE").await;
    let held_up = tokio::spawn(post_to_thread(&server, "kim", "two"));
    until_one_waits_for_a_lock(&server).await;

    let others = join_all(["lee", "max", "lee"].map(|thread| post_to_thread(&server, thread, thread))).await;
    assert_eq!(others, ["1:lee", "1:max", "1:lee"]);
    drop(lock);
    assert_eq!(held_up.await.unwrap(), "2:two");
}

#[tokio::test]
async fn a_locked_conversation_holds_up_no_other_side_effect() {
    let tool = Mock::in_turn([Reply::json(json!({})).held(), Reply::json(json!({}))]).await;
    let server = Server::with(&project(&format!("{PAYER}\n---\n[tools.pay]\nurl = \"{}\"", tool.url)), None).await;
    let held_up = tokio::spawn(Server::send(server.chat().await.message("pay")));
    tool.received(1).await;
    let lock = server.open_transaction("SELECT FROM conversations FOR UPDATE").await;
    tool.release();
    until_one_waits_for_a_lock(&server).await;

    assert_eq!(server.chat().await.say("pay").await, "Paid.");
    drop(lock);
    assert_eq!(texts(&held_up.await.unwrap().body["messages"]), "Paid.");
}

#[tokio::test]
async fn a_locked_row_of_memory_holds_up_no_other_users_turn() {
    let server = Server::with(&project(DIARY), None).await;
    let [kim, lee] =
        [server.chat_with(json!({"user_id": "kim"})).await, server.chat_with(json!({"user_id": "lee"})).await];
    kim.say("one").await;
    let lock = server.open_transaction("SELECT FROM memory FOR UPDATE").await;
    let held_up = tokio::spawn(Server::send(kim.message("two")));
    until_one_waits_for_a_lock(&server).await;

    assert_eq!(lee.say("one").await, "Noted.");
    drop(lock);
    assert_eq!((held_up.await.unwrap().status, kim.say("count").await.as_str()), (200, "2"));
}

#[tokio::test]
async fn a_model_gets_the_turns_that_another_replica_has_run_since() {
    let model = Mock::start(|request| say(&format!("re {}", request.last_text()))).await;
    let server = Server::with(&project(TALKER), Some(&model)).await;
    let (chat, other) = (server.chat().await, server.replica(Role::All, Some(&model)).await);
    for (text, replica) in [("apples", &server), ("pears", &other), ("plums", &server), ("figs", &server)] {
        chat.via(replica).say(text).await;
    }
    let requests = model.requests();
    assert_eq!(requests.len(), 4);
    assert!(["re apples", "re pears", "re plums"].iter().all(|earlier| requests[3].text().contains(earlier)));
}

//! A database that is slow, locked, full, or not set up as Baton expects.

use std::time::Duration;

use baton_router::Role;
use futures::future::join_all;
use reqwest::Method;

use crate::support::cluster::Cluster;
use crate::support::process::{Process, baton, finished};
use crate::support::*;

const OWN_SESSIONS: &str = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'baton'";
/// A test server's pool, its two reserved connections, and its listener.
const MOST_CONNECTIONS: i64 = 8 + 3;

/// Makes each insert into `table` fail with this SQLSTATE, until the function `refuse` is dropped.
async fn refuse_inserts(server: &Server, table: &str, code: &str) {
    let statements = format!(
        "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE USING ERRCODE = '{code}'; END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION refuse()"
    );
    server.execute(&statements).await;
}

/// Asks for tokens, and hangs up on each request that is not answered at once.
async fn ask_and_hang_up(chat: &Chat, count: usize) {
    let ask = |_| chat.server.request(Method::POST, &chat.path("/tokens")).timeout(Duration::from_millis(400)).send();
    join_all((0..count).map(ask)).await;
}

#[tokio::test]
async fn a_connection_outlives_a_failed_statement() {
    let chat = Server::with(&project(COUNTER), None).await.chat().await;
    refuse_inserts(&chat.server, "conversation_tokens", "P0001").await;
    let sessions = async || chat.server.count(&format!("SELECT count(*) {OWN_SESSIONS}")).await;
    let ended = "SELECT sessions_abandoned FROM pg_stat_database WHERE datname = current_database()";
    let before = chat.server.count(ended).await;
    for _ in 0..40 {
        assert_eq!(chat.server.post(&chat.path("/tokens"), json!({})).await.status, 500);
    }
    // The test's own sessions end too.
    assert!(chat.server.count(ended).await < before + 10 && sessions().await <= MOST_CONNECTIONS);
}

#[tokio::test]
async fn while_commits_wait_for_a_standby_the_pool_keeps_its_size_and_the_replica_is_not_ready() {
    let cluster = Cluster::start().await;
    let server = Server::prepared_on(cluster.url.clone()).await.replica(Role::All, None).await;
    server.deploy(&project(COUNTER)).await;
    let chat = server.chat().await;
    let wait_for = async |standby: &str| {
        server.execute(&format!("ALTER SYSTEM SET synchronous_standby_names = '{standby}'")).await;
        server.execute("SELECT pg_reload_conf()").await;
    };
    wait_for("gone").await;
    server.until_readiness_is(503).await;
    for _ in 0..4 {
        ask_and_hang_up(&chat, 20).await;
    }
    assert!(server.count(&format!("SELECT count(*) {OWN_SESSIONS} AND wait_event = 'SyncRep'")).await >= 6);
    assert!(server.count(&format!("SELECT count(*) {OWN_SESSIONS}")).await <= MOST_CONNECTIONS);
    wait_for("").await;
    server.until_readiness_is(200).await;
    assert_eq!(chat.say("back").await, "1:back");
}

#[tokio::test]
async fn one_tenants_stuck_statements_leave_connections_for_another() {
    let server = Server::with(&project(COUNTER), None).await;
    let other = server.as_tenant("second").await;
    other.deploy(&project(COUNTER)).await;
    let stuck = server.chat().await;
    let _lock = server.open_transaction("SELECT FROM conversations FOR UPDATE").await;
    ask_and_hang_up(&stuck, 40).await;
    let blocked = format!("SELECT count(*) {OWN_SESSIONS} AND wait_event_type = 'Lock'");
    eventually("the pool to fill", async || (server.count(&blocked).await == 6).then_some(())).await;

    let chat = other.chat().await;
    assert_eq!((chat.say("hello").await.as_str(), chat.transcript().await.len()), ("1:hello", 2));
    assert_eq!(server.get("/readyz").await.status, 200);
    eventually("the metric", async || server.metric("baton_pool_in_use").await.filter(|used| *used >= 6.0)).await;
}

#[tokio::test]
async fn turns_commit_when_postgres_allows_fewer_connections_than_the_pool() {
    let cluster = Cluster::start().await;
    let admin = Server::prepared_on(cluster.url.clone()).await;
    let role =
        "CREATE ROLE few LOGIN PASSWORD 'few' CONNECTION LIMIT 5; GRANT ALL ON ALL TABLES IN SCHEMA public TO few";
    admin.execute(role).await;
    let mut url = url::Url::parse(&cluster.url).unwrap();
    url.set_username("few").and(url.set_password(Some("few"))).unwrap();
    let server = Server::at(String::new(), url.into(), admin.key).replica(Role::All, None).await;
    server.deploy(&project(COUNTER)).await;
    let converse = async |_| {
        let chat = server.chat().await;
        (chat.transcript().await.len(), chat.say("hello").await)
    };
    assert!(join_all((0..32).map(converse)).await.iter().all(|seen| *seen == (0, "1:hello".into())));
}

#[tokio::test]
async fn a_full_disk_uses_up_no_attempt_and_repeats_no_call() {
    let tool = Mock::in_turn([Reply::json(json!({}))]).await;
    let model =
        Mock::start(|request| if request.last_text() == "book" { call("book", json!({})) } else { say("Done.") }).await;
    let abl = "AGENT: A\nGOAL: \"Book\"\nTOOLS:\n  book() -> object\n---\n[tools.book]\nurl = ";
    let server = Server::with(&project(&format!("{abl}\"{}\"", tool.url)), Some(&model)).await;
    let (talk, booking) = (server.chat().await, server.chat().await);
    for table in ["turns", "journal"] {
        refuse_inserts(&server, table, "53100").await;
    }
    talk.leave("hello").await;
    booking.leave("book").await;
    let oldest = async || server.metric("baton_oldest_waiting_turn_seconds").await.filter(|age| *age >= 4.0);
    eventually("the turns to have waited", oldest).await;
    assert_eq!((server.metric("baton_held_conversations").await, tool.requests().len()), (Some(2.0), 0));

    server.execute("DROP FUNCTION refuse CASCADE").await;
    for chat in [talk, booking] {
        eventually("the reply", async || chat.transcript().await.pop().filter(|last| last == "Done.")).await;
    }
    assert_eq!((model.requests().len(), tool.requests().len()), (3, 1));
    assert_eq!(server.metric("baton_resumed_turns_total").await, Some(0.0));
}

#[tokio::test]
async fn a_read_only_database_serves_reads_and_is_not_ready() {
    let server = Server::with(&project(COUNTER), None).await;
    let (chat, name) = (server.chat().await, server.database.rsplit('/').next().unwrap());
    let set_read_only = async |is_on: bool| {
        let alter = format!("ALTER DATABASE {name} SET default_transaction_read_only = {is_on}");
        server.execute(&format!("BEGIN READ WRITE; {alter}; COMMIT")).await;
    };
    set_read_only(true).await;
    server.execute(&format!("SELECT pg_terminate_backend(pid, 5000) {OWN_SESSIONS}")).await;
    eventually("a read", async || (server.get(&chat.path("/messages")).await.status == 200).then_some(())).await;
    assert_eq!((server.get("/readyz").await.status, Server::send(chat.message("no")).await.status), (503, 503));

    // Its open sessions stay read-only, as those to a demoted primary do.
    set_read_only(false).await;
    server.until_readiness_is(200).await;
    let send = async || Some(Server::send(chat.message("yes")).await).filter(|answer| answer.status == 200);
    assert_eq!(eventually("a turn", send).await.body["messages"][0]["text"], "1:yes");
}

#[tokio::test]
async fn an_open_transaction_holds_traces_back_only_if_it_could_add_one_and_then_says_so() {
    let server = Server::with(&project(COUNTER), None).await;
    let earlier = server.chat().await;
    let traces_of_a_new_user = async |user: &str| {
        server.chat_with(json!({"user_id": user})).await.say("hello").await;
        server.get(&format!("/v1/traces?user_id={user}")).await.body
    };
    let _analyst = server.open_transaction("CREATE TEMP TABLE copy AS SELECT * FROM messages").await;
    let page = traces_of_a_new_user("kim").await;
    assert!(page["data"][0].is_object() && page["held_back"].is_null(), "{page}");

    let touch = format!("UPDATE conversations SET done = done WHERE id = '{}'", &earlier.id["conv_".len()..]);
    let writer = server.open_transaction(&touch).await;
    assert_eq!(traces_of_a_new_user("lee").await, json!({"data": [], "next_cursor": null, "held_back": true}));
    eventually("the lag", async || server.metric("baton_trace_lag_seconds").await.filter(|lag| *lag > 0.0)).await;
    drop(writer);
    eventually("the events", async || server.list("/v1/traces?user_id=lee").await.pop()).await;
}

#[tokio::test]
async fn a_database_with_a_publication_of_all_tables_is_served() {
    let database = server::empty_database().await;
    Server::at(String::new(), database.clone(), String::new()).execute("CREATE PUBLICATION copy FOR ALL TABLES").await;
    let base = Server::prepared_on(database).await;
    // As after a restart of Postgres.
    base.execute("TRUNCATE era").await;
    let (_process, server) = Process::serve(&base, &[]).await;
    server.deploy(&project(COUNTER)).await;
    assert_eq!(server.chat().await.say("hello").await, "1:hello");
    let without_identity = "SELECT count(*) FROM pg_publication_tables p JOIN pg_class c ON c.relname = p.tablename
        WHERE relreplident <> 'f' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)";
    assert_eq!(server.count(without_identity).await, 0);
}

#[tokio::test]
async fn a_database_that_is_not_utf8_is_refused_by_name() {
    let database = server::empty_database().await;
    let name = database.rsplit('/').next().unwrap();
    let create = format!("CREATE DATABASE {name}_latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    Server::at(String::new(), database.clone(), String::new()).execute(&create).await;
    let (code, _, log) = finished(baton(&["migrate"]).env("DATABASE_URL", format!("{database}_latin")), "").await;
    assert!(code == 1 && log.contains("its encoding is LATIN1, and Baton needs UTF8"), "{log}");
}

#[tokio::test]
async fn sslrootcert_system_trusts_the_systems_authorities_and_no_others() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    let (cluster, issued) = (Cluster::start().await, rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let (certificate, key) = (cluster.data().join("server.crt"), cluster.data().join("server.key"));
    std::fs::write(&certificate, issued.cert.pem()).unwrap();
    std::fs::write(&key, issued.signing_key.serialize_pem()).unwrap();
    std::fs::set_permissions(&key, std::fs::Permissions::from_mode(0o600)).unwrap();
    chown(&key, Some(cluster.data().metadata().unwrap().uid()), None).unwrap();
    let admin = Server::at(String::new(), cluster.url.clone(), String::new());
    admin.execute("ALTER SYSTEM SET ssl = on").await;
    admin.execute("SELECT pg_reload_conf()").await;

    let mut migrate = baton(&["migrate"]);
    migrate.env("DATABASE_URL", format!("{}?sslrootcert=system", cluster.url));
    let (code, _, log) = finished(&mut migrate, "").await;
    assert!(code == 1 && log.contains("certificate"), "{log}");
    let (code, _, log) = finished(migrate.env("SSL_CERT_FILE", certificate), "").await;
    assert_eq!(code, 0, "{log}");
}

#[tokio::test]
async fn owed_webhooks_are_counted() {
    let server = Server::with(&project(COUNTER), None).await;
    server.chat().await;
    let owe = "INSERT INTO escalations (tenant, id, conversation, number, details) SELECT tenant, id, id, 1, '' FROM conversations;
        INSERT INTO webhooks SELECT tenant, id, tries::text, tries, now() + '1 hour' FROM escalations, generate_series(0, 2) tries";
    server.execute(owe).await;
    let gateway = server.replica(Role::Gateway, None).await;
    for (metric, count) in [("baton_owed_webhooks", 3.0), ("baton_failing_webhooks", 1.0)] {
        eventually(metric, async || gateway.metric(metric).await.filter(|shown| *shown == count)).await;
    }
}

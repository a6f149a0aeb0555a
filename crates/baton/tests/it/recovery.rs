//! The database goes back in time under replicas that keep running.

use baton_router::Role;

use crate::support::cluster::Cluster;
use crate::support::*;

const PAYER: &str = r#"
AGENT: Payer
GOAL: "Send money"
TOOLS:
  pay(payee: string, amount: string) -> object
    confirm: never
FLOW:
  who:
    REASONING: false
    ON_INPUT:
      - ELSE:
        SET: payee = input
        THEN: sum
  sum:
    REASONING: false
    RESPOND: "How much?"
    ON_INPUT:
      - ELSE:
        SET: amount = input
        THEN: send
  send:
    REASONING: false
    CALL: pay(payee, amount)
    RESPOND: "Sent to {{payee}}."
    THEN: COMPLETE
---
[tools.pay]
url = "#;

async fn serving(cluster: &Cluster, abl: &str) -> Server {
    let server = Server::prepared_on(cluster.url.clone()).await.replica(Role::All, None).await;
    server.deploy(&project(abl)).await;
    server
}

async fn until_healed(server: &Server) {
    eventually("the change", async || server.metric("baton_database_changes_total").await.filter(|seen| *seen > 0.0))
        .await;
    server.until_readiness_is(200).await;
}

fn answering(word: &str) -> String {
    COUNTER.replace("{{count}}:{{input}}", word)
}

#[tokio::test]
async fn after_a_failover_a_tool_gets_what_the_transcript_shows_under_a_new_key() {
    let (mut cluster, bank) = (Cluster::start().await, Mock::in_turn([Reply::json(json!({}))]).await);
    let first = serving(&cluster, &format!("{PAYER}\"{}\"", bank.url)).await;
    let second = first.replica(Role::All, None).await;
    let (cached, paid) = (first.chat().await, first.chat().await);
    cluster.make_standby().await;
    cached.say("lost").await;
    paid.say("lost").await;
    assert_eq!(paid.say("50").await, "Sent to lost.");
    cluster.fail_over().await;
    until_healed(&second).await;

    for chat in [&cached, &paid] {
        chat.via(&second).say("kept").await;
        first.until_readiness_is(200).await;
        assert_eq!(chat.say("50").await, "Sent to kept.");
        assert_eq!(chat.transcript().await, ["kept", "How much?", "50", "Sent to kept."]);
    }
    let requests = bank.requests();
    assert_eq!(Vec::from_iter(requests.iter().map(|request| &request.json["payee"])), ["lost", "kept", "kept"]);
    assert_ne!(requests[0].header("idempotency-key"), requests[2].header("idempotency-key"));
}

#[tokio::test]
async fn streams_and_cursors_from_a_lost_future_are_told_so_and_others_go_on() {
    let mut cluster = Cluster::start().await;
    let server = serving(&cluster, COUNTER).await;
    let (chat, untouched) = (server.chat().await, server.chat().await);
    let (mut socket, mut bystander) = (chat.socket("").await, untouched.socket("").await);
    let token = server.using(&chat.token().await);
    let cursor_of = |events: Vec<Value>| events.last().unwrap()["cursor"].as_str().unwrap().to_owned();
    let kept = cursor_of(socket.say("kept").await);
    let kept_trace = cursor_of(server.list("/v1/traces").await);
    cluster.make_standby().await;
    let lost = cursor_of(socket.say("lost").await);
    let lost_trace = cursor_of(server.list("/v1/traces").await);
    let lost_page = server.get(&chat.path("/messages?limit=3")).await.body["next_cursor"].as_str().unwrap().to_owned();
    cluster.fail_over().await;
    until_healed(&server).await;
    assert_eq!((&socket.next().await["code"], socket.close_code().await), (&json!("history_rewound"), 1008));
    assert_eq!(bystander.say("hello").await[1]["text"], "1:hello");

    // The lost numbers are given out again.
    assert_eq!([chat.say("new").await, chat.say("newer").await], ["2:new", "3:newer"]);
    for path in [format!("/events?cursor={lost}"), format!("/messages?cursor={lost_page}")] {
        let answer = token.get(&chat.path(&path)).await;
        assert_eq!((answer.status, &answer.body["code"]), (409, &json!("history_rewound")), "{path}");
    }
    assert_eq!(chat.socket(&format!("?cursor={lost}")).await.next().await["code"], "history_rewound");
    assert_eq!(chat.socket(&format!("?cursor={kept}")).await.next().await["text"], "new");
    for filter in [String::new(), format!("&conversation_id={}", chat.id)] {
        let after = async |cursor| server.get(&format!("/v1/traces?cursor={cursor}{filter}")).await.body;
        let (from_kept, from_lost) = (after(&kept_trace).await, after(&lost_trace).await);
        assert_eq!((&from_kept["rewound"], &from_lost["rewound"]), (&Value::Null, &json!(true)));
        assert!(from_kept["data"][0].is_object() && from_lost["data"] == from_kept["data"], "{from_lost}");
    }
}

#[tokio::test]
async fn after_a_restore_no_lost_version_or_key_works_and_traces_stay_in_order() {
    let cluster = Cluster::start().await;
    let server = serving(&cluster, &answering("sound")).await;
    let early = server.chat().await;
    early.say("hello").await;
    let (traces, dump) = (server.list("/v1/traces").await, cluster.dump().await);
    server.deploy(&project(&answering("faulty"))).await;
    let late = server.as_tenant("late").await;
    late.deploy(&project(&answering("the late tenant's"))).await;
    assert_eq!(late.chat().await.say("hello").await, "the late tenant's");
    cluster.restore(&dump).await;
    until_healed(&server).await;

    assert_eq!(server.chat().await.say("hello").await, "sound");
    assert_eq!(server.deploy(&project(&answering("mended"))).await["version"], 2);
    assert_eq!(server.chat().await.say("hello").await, "mended");
    let newer = server.as_tenant("newer").await;
    newer.deploy(&project(&answering("the newer tenant's"))).await;
    assert_eq!(newer.chat().await.say("hello").await, "the newer tenant's");
    eventually("the lost key to stop", async || (late.get("/v1/conversations").await.status == 401).then_some(()))
        .await;
    let all = server.list("/v1/traces").await;
    assert!(all.starts_with(&traces) && all.len() > traces.len());
}

#[tokio::test]
async fn another_database_with_the_same_ids_runs_its_own_agents() {
    let cluster = Cluster::start().await;
    let server = serving(&cluster, &answering("from the first")).await;
    assert_eq!(server.chat().await.say("hello").await, "from the first");
    cluster.restore(&cluster.dump().await.replace("from the first", "from the second")).await;
    until_healed(&server).await;
    assert_eq!(server.chat().await.say("hello").await, "from the second");
}

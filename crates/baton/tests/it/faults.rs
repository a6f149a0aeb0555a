//! Real processes on one Postgres, killed, frozen, failed over and restored under load.
//!
//! `FAULT_MESSAGES` and `FAULT_SEED` make a longer or another run. The seed fixes the faults and the messages.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use crate::support::cluster::Cluster;
use crate::support::process::Process;
use crate::support::*;

const SHOP: &str = r#"
AGENT: Shop
GOAL: "Number each message, and sell or answer"
TOOLS:
  charge(item: string) -> {receipt: string}
ON_START:
  SET: count = 0
FLOW:
  listen:
    REASONING: false
    ON_INPUT:
      - IF: input contains "buy"
        SET: count = count + 1
        SET: item = input
        THEN: buy
      - IF: input contains "ask"
        SET: count = count + 1
        THEN: answer
      - ELSE:
        SET: count = count + 1
        RESPOND: "{{count}}:{{input}}"
  buy:
    REASONING: false
    CALL: charge
    ON_SUCCESS:
      RESPOND: "{{count}}:{{item}} paid"
    ON_FAILURE:
      RESPOND: "{{count}}:{{item}} {{error.code}}"
      THEN: listen
    THEN: listen
  answer:
    REASONING: true
    THEN: listen
---
[tools.charge]
url = "#;

const PATIENCE: Duration = Duration::from_secs(4);
const MESSAGES_EACH: usize = 25;
/// Sent in each conversation once the faults are over.
const LAST: &str = "say c0m0";

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Stop(Signal),
    Freeze,
    DatabaseCrash,
    /// These two lose what was written since the standby or the dump was made.
    Failover,
    Restore,
}

const LOSSLESS: [Fault; 4] =
    [Fault::Stop(Signal::SIGTERM), Fault::Stop(Signal::SIGKILL), Fault::DatabaseCrash, Fault::Freeze];

#[derive(Default)]
struct Fleet {
    gateways: Mutex<HashMap<usize, Server>>,
    acknowledged: AtomicUsize,
    retries: AtomicUsize,
    reconnections: AtomicUsize,
    rewound_streams: AtomicUsize,
    /// Odd while what is written is going to be lost.
    losses: AtomicUsize,
    /// Holds new messages back while a copy is made, or the load would be over before it.
    copying: tokio::sync::RwLock<()>,
}

struct Sent {
    text: String,
    /// Unless it failed.
    turn: Option<u64>,
    may_be_lost: bool,
}

impl Fleet {
    fn any(&self) -> Server {
        let gateways = self.gateways.lock().unwrap();
        gateways[&rand::random_range(0..gateways.len())].clone()
    }

    /// Tries until a replica acknowledges the message.
    async fn deliver(&self, chat: &Chat, text: String, waits: bool) -> Sent {
        drop(self.copying.read().await);
        loop {
            let losses = self.losses.load(Relaxed);
            let request = chat.via(&self.any()).message(&text).header("idempotency-key", &text).timeout(PATIENCE);
            let request = if waits { request } else { request.header("prefer", "respond-async") };
            let answer = async { request.send().await?.json::<Value>().await };
            match answer.await {
                Ok(body) if body["turn"].is_u64() || body["code"] == "turn_failed" => {
                    self.acknowledged.fetch_add(1, Relaxed);
                    let may_be_lost = losses % 2 == 1 || losses != self.losses.load(Relaxed);
                    return Sent { text, turn: body["turn"].as_u64(), may_be_lost };
                }
                Ok(body) => assert_eq!(body["status"], 503, "{body}"),
                Err(_) => {}
            }
            self.retries.fetch_add(1, Relaxed);
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// Adds each stored event to `events`, over as many sockets as it takes, until the turn of the message `LAST` ends.
    async fn follow(&self, chat: &Chat, events: &mut Vec<Value>) {
        loop {
            let start = events.last().map_or("after=0".into(), |event| format!("cursor={}", text_of(&event["cursor"])));
            let server = self.any();
            let url = format!("{}{}?{start}", server.url.replace("http", "ws"), chat.path("/ws"));
            let mut request = url.into_client_request().unwrap();
            request.headers_mut().insert("authorization", format!("Bearer {}", server.key).parse().unwrap());
            if let Ok(Ok((mut socket, _))) = timeout(PATIENCE, tokio_tungstenite::connect_async(request)).await {
                while let Ok(Some(Ok(Message::Text(text)))) = timeout(PATIENCE, socket.next()).await {
                    let event: Value = serde_json::from_str(&text).unwrap();
                    if event["code"] == "history_rewound" {
                        self.rewound_streams.fetch_add(1, Relaxed);
                        events.clear();
                    }
                    let is_last = event["type"] == "turn_completed" && events.iter().any(|seen| seen["text"] == LAST);
                    events.extend(Some(event).filter(|event| event["seq"].is_u64()));
                    if is_last {
                        return;
                    }
                }
            }
            self.reconnections.fetch_add(1, Relaxed);
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// Adds the cursor of each trace event after the last in `seen`. False when there was none.
    async fn follow_traces(&self, seen: &mut Vec<String>) -> Option<bool> {
        let cursor = seen.last().map(|cursor| format!("&cursor={cursor}")).unwrap_or_default();
        let request = self.any().request(reqwest::Method::GET, &format!("/v1/traces?limit=1000{cursor}"));
        let page: Value = request.timeout(PATIENCE).send().await.ok()?.json().await.ok()?;
        let events = page["data"].as_array()?;
        seen.extend(events.iter().map(|event| text_of(&event["cursor"]).to_owned()));
        Some(!events.is_empty() || page["held_back"] == true)
    }
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap()
}

async fn survives(roles: &[&str], kinds: [Fault; 4]) {
    let setting = |name, default| std::env::var(name).map_or(default, |value: String| value.parse().unwrap());
    let (messages, seed) = (setting("FAULT_MESSAGES", 500), setting("FAULT_SEED", 1) as u64);
    let model = Mock::start(|request| say(&format!("re {}", request.last_text())).after(150)).await;
    let tool = Mock::start(|_| Reply::json(json!({"receipt": "R"})).after(60)).await;
    let mut cluster = Cluster::start().await;
    let base = Server::prepared_on(cluster.url.clone()).await;
    let fleet = Arc::<Fleet>::default();
    let start = async |index: usize| {
        let settings = [
            ("BATON_ROLE", roles[index]),
            ("BATON_MODEL", "openai/scripted"),
            ("BATON_MODEL_URL", &model.url),
            ("BATON_GRACE_SECONDS", "1"),
        ];
        let (process, server) = Process::serve(&base, &settings).await;
        fleet.gateways.lock().unwrap().extend((roles[index] != "router").then_some((index, server)));
        process
    };
    let mut replicas = join_all((0..roles.len()).map(start)).await;
    fleet.any().deploy(&project(&format!("{SHOP}\"{}\"", tool.url))).await;
    let chats = join_all((0..messages / MESSAGES_EACH).map(async |_| fleet.any().chat().await)).await;

    let converse = |(number, chat): (usize, &Chat)| {
        let (fleet, chat) = (fleet.clone(), chat.clone());
        tokio::spawn(async move {
            let mut random = StdRng::seed_from_u64(seed << 32 | number as u64);
            let send = async {
                let mut sent = Vec::new();
                for turn in 1..=MESSAGES_EACH as u64 {
                    let text = format!("{} c{number}m{turn}", ["buy", "ask", "say"][random.random_range(0..3)]);
                    sent.push(fleet.deliver(&chat, text, random.random_bool(0.7)).await);
                }
                sent
            };
            let mut events = Vec::new();
            let sent = tokio::select! {
                sent = send => sent,
                () = fleet.follow(&chat, &mut events) => unreachable!("the last message has not been sent"),
            };
            (sent, events)
        })
    };
    let is_over = AtomicBool::new(false);
    let load = async {
        // A few dozen at a time, so that a longer run is longer and not just heavier.
        let results: Vec<_> =
            futures::stream::iter(chats.iter().enumerate()).map(converse).buffered(40).collect().await;
        is_over.store(true, Relaxed);
        results
    };
    let faults = 4.max(messages / 400);
    let until_acknowledged = async |count: usize| {
        while fleet.acknowledged.load(Relaxed) < count && !is_over.load(Relaxed) {
            sleep(Duration::from_millis(5)).await;
        }
    };
    let chaos = async {
        let mut random = StdRng::seed_from_u64(seed);
        for fault in 0..faults {
            until_acknowledged((fault + 1) * messages / (faults + 2)).await;
            // The first round falls on replicas that run turns.
            let victim = random.random_range(if fault < 4 { roles.len() - 2 } else { 0 }..roles.len());
            match kinds[fault % 4] {
                Fault::Stop(signal) => {
                    replicas[victim].stop(signal).await;
                    replicas[victim] = start(victim).await;
                }
                Fault::Freeze => {
                    replicas[victim].signal(Signal::SIGSTOP);
                    sleep(baton_store::LEASE + Duration::from_secs(2)).await;
                    replicas[victim].signal(Signal::SIGCONT);
                }
                Fault::DatabaseCrash => {
                    cluster.crash();
                    cluster.recover().await;
                }
                lossy => {
                    let copying = fleet.copying.write().await;
                    fleet.losses.fetch_add(1, Relaxed);
                    let dump = if lossy == Fault::Restore {
                        Some(cluster.dump().await)
                    } else {
                        cluster.make_standby().await;
                        None
                    };
                    drop(copying);
                    until_acknowledged(fleet.acknowledged.load(Relaxed) + 40).await;
                    match dump {
                        Some(dump) => cluster.restore(&dump).await,
                        None => cluster.fail_over().await,
                    }
                    fleet.losses.fetch_add(1, Relaxed);
                }
            }
        }
    };
    let mut traces = Vec::new();
    let export = async {
        while !is_over.load(Relaxed) {
            fleet.follow_traces(&mut traces).await;
            sleep(Duration::from_millis(200)).await;
        }
    };
    let run = async {
        let (results, (), ()) = tokio::join!(load, chaos, export);
        let finish = async |(chat, (mut sent, mut events)): (&Chat, (Vec<Sent>, Vec<Value>))| {
            sent.push(tokio::join!(fleet.deliver(chat, LAST.into(), true), fleet.follow(chat, &mut events)).0);
            (sent, events)
        };
        futures::stream::iter(chats.iter().zip(results.into_iter().map(Result::unwrap)))
            .map(finish)
            .buffered(40)
            .collect::<Vec<_>>()
            .await
    };
    let results =
        timeout(Duration::from_secs(180 + messages as u64 / 10), run).await.expect("every message is answered");

    while fleet.follow_traces(&mut traces).await != Some(false) {}
    let (stored, _) = fleet.any().pages("/v1/traces?limit=1000").await;
    let followed = HashSet::<&str>::from_iter(traces.iter().map(String::as_str));
    assert_eq!(stored.len() as i64, base.count("SELECT count(*) FROM trace_events").await);
    assert_eq!(followed.len(), traces.len(), "the follower of traces got an event twice");
    assert!(stored.iter().all(|event| followed.contains(text_of(&event["cursor"]))), "the follower skipped an event");

    let is_lossy = kinds != LOSSLESS;
    let (mut charges, mut items_by_key) = (HashSet::new(), HashMap::new());
    for request in tool.requests() {
        let item = text_of(&request.json["item"]).to_owned();
        let first_item = items_by_key.entry(request.header("idempotency-key").to_owned()).or_insert(item.clone());
        assert_eq!(*first_item, item, "one idempotency key was used for two charges");
        // A database that has lost a journal cannot know what was sent.
        assert!(charges.insert(item) || is_lossy, "an item was charged twice");
    }
    let (mut failed, mut unknown, mut lost) = (0, 0, 0);
    for (chat, (mut sent, events)) in chats.iter().zip(results) {
        assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq), "a stream has a gap or a repeat");
        let streamed: Vec<&str> = events.iter().filter_map(|event| event["text"].as_str()).collect();
        let stored = eventually("a transcript", async || {
            fleet.any().get(&chat.path("/messages?limit=1000")).await.body.get("data").cloned()
        });
        assert_eq!(streamed.join("\n"), server::texts(&stored.await));

        lost += sent.extract_if(.., |sent| sent.may_be_lost && !streamed.contains(&sent.text.as_str())).count();
        let (mut count, turns) = (0, events.split_inclusive(|event| event["type"] == "turn_completed").skip(1));
        assert_eq!(turns.clone().count(), sent.len());
        for ((Sent { text, turn: acknowledged, may_be_lost }, turn), number) in sent.iter().zip(turns).zip(1..) {
            assert!(*may_be_lost || acknowledged.is_none_or(|own| own == number), "{text} was given {acknowledged:?}");
            let says = |event: &Value, words: &str| event["text"].as_str().is_some_and(|text| text.contains(words));
            let is_warned = turn.iter().any(|event| says(event, "may have gone through"));
            let notices = ["may have gone through", "yes or no", "haven't changed anything"];
            let is_notice = |event: &Value| notices.iter().any(|notice| says(event, notice));
            let turn = Vec::from_iter(turn.iter().filter(|event| !is_notice(event)));
            assert_eq!((turn.len(), &turn[0]["text"]), (3, &json!(text)), "{turn:?}");
            let Some(reply) = turn[1]["text"].as_str() else {
                assert_eq!(turn[1]["code"], "turn_failed");
                failed += 1;
                continue;
            };
            // A charge after one of unknown outcome waits for a yes, which this customer never gives.
            if is_warned && reply.starts_with("Shall I go ahead?") {
                assert!(is_lossy || !charges.contains(text));
                continue;
            }
            count += 1;
            let expected = match &text[..3] {
                "ask" => format!("re {text}"),
                "buy" if reply.ends_with("paid") && charges.contains(text) => format!("{count}:{text} paid"),
                "buy" => (unknown += 1, format!("{count}:{text} unknown_outcome")).1,
                _ => format!("{count}:{text}"),
            };
            assert_eq!(reply, expected);
        }
    }
    let (retries, reconnections) = (fleet.retries.load(Relaxed), fleet.reconnections.load(Relaxed));
    assert!(retries > 0 && reconnections > 0, "the faults missed the load");
    let rewound = fleet.rewound_streams.load(Relaxed);
    assert_eq!((lost > 0, rewound > 0), (is_lossy, is_lossy), "{lost} messages were lost, and {rewound} streams told");
    println!(
        "{roles:?}: {messages} messages, {faults} faults, {retries} retries, {reconnections} reconnections, {} charges, \
         {unknown} of unknown outcome, {failed} failed turns, {lost} lost with the database, {rewound} streams told so",
        charges.len()
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_gateways_and_two_routers_lose_nothing() {
    survives(&["gateway", "gateway", "router", "router"], LOSSLESS).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn three_whole_replicas_lose_nothing() {
    survives(&["all"; 3], LOSSLESS).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn failovers_and_restores_lose_only_what_the_database_lost() {
    let faults = [Fault::Failover, Fault::Stop(Signal::SIGKILL), Fault::Restore, Fault::Failover];
    survives(&["gateway", "all", "all"], faults).await;
}

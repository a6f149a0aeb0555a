//! Real processes on one Postgres, killed, frozen and restarted under load.
//!
//! `FAULT_MESSAGES` and `FAULT_SEED` make a longer or another run. The seed fixes the faults and the messages.

use std::collections::HashMap;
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

struct Fleet {
    gateways: Mutex<HashMap<usize, Server>>,
    acknowledged: AtomicUsize,
    retries: AtomicUsize,
    reconnections: AtomicUsize,
}

impl Fleet {
    fn any(&self) -> Server {
        let gateways = self.gateways.lock().unwrap();
        gateways[&rand::random_range(0..gateways.len())].clone()
    }

    /// Tries until a replica acknowledges the message, and gives its turn unless that failed.
    async fn deliver(&self, chat: &Chat, text: &str, waits: bool) -> Option<u64> {
        loop {
            let request = chat.via(&self.any()).message(text).header("idempotency-key", text).timeout(PATIENCE);
            let request = if waits { request } else { request.header("prefer", "respond-async") };
            let answer = async { request.send().await?.json::<Value>().await };
            match answer.await {
                Ok(body) if body["turn"].is_u64() || body["code"] == "turn_failed" => {
                    self.acknowledged.fetch_add(1, Relaxed);
                    return body["turn"].as_u64();
                }
                Ok(body) => assert_eq!(body["status"], 503, "{body}"),
                Err(_) => {}
            }
            self.retries.fetch_add(1, Relaxed);
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// Every stored event up to the end of the last turn, over as many sockets as that takes.
    async fn follow(&self, chat: &Chat) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        loop {
            let (server, after) = (self.any(), events.last().map_or(0, |event| event["seq"].as_u64().unwrap()));
            let url = format!("{}{}?after={after}", server.url.replace("http", "ws"), chat.path("/ws"));
            let mut request = url.into_client_request().unwrap();
            request.headers_mut().insert("authorization", format!("Bearer {}", server.key).parse().unwrap());
            if let Ok(Ok((mut socket, _))) = timeout(PATIENCE, tokio_tungstenite::connect_async(request)).await {
                while let Ok(Some(Ok(Message::Text(text)))) = timeout(PATIENCE, socket.next()).await {
                    let event: Value = serde_json::from_str(&text).unwrap();
                    let is_last = event["type"] == "turn_completed" && event["turn"] == MESSAGES_EACH;
                    events.extend(Some(event).filter(|event| event["seq"].is_u64()));
                    if is_last {
                        return events;
                    }
                }
            }
            self.reconnections.fetch_add(1, Relaxed);
            sleep(Duration::from_millis(100)).await;
        }
    }
}

async fn survives(roles: &[&str]) {
    let setting = |name, default| std::env::var(name).map_or(default, |value: String| value.parse().unwrap());
    let (messages, seed) = (setting("FAULT_MESSAGES", 500), setting("FAULT_SEED", 1) as u64);
    let model = Mock::start(|request| say(&format!("re {}", request.last_text())).after(150)).await;
    let tool = Mock::start(|_| Reply::json(json!({"receipt": "R"})).after(60)).await;
    let mut cluster = Cluster::start().await;
    let base = Server::prepared_on(cluster.url.clone()).await;
    let fleet = Arc::new(Fleet {
        gateways: Mutex::default(),
        acknowledged: 0.into(),
        retries: 0.into(),
        reconnections: 0.into(),
    });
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
                    let acknowledged = fleet.deliver(&chat, &text, random.random_bool(0.7)).await;
                    assert!(acknowledged.is_none_or(|own| own == turn), "{text} was given turn {acknowledged:?}");
                    sent.push(text);
                }
                sent
            };
            tokio::join!(send, fleet.follow(&chat))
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
    let chaos = async {
        let mut random = StdRng::seed_from_u64(seed);
        for fault in 0..faults {
            while fleet.acknowledged.load(Relaxed) < (fault + 1) * messages / (faults + 2) && !is_over.load(Relaxed) {
                sleep(Duration::from_millis(5)).await;
            }
            // The first round falls on replicas that run turns.
            let victim = random.random_range(if fault < 4 { roles.len() - 2 } else { 0 }..roles.len());
            match fault % 4 {
                0 | 1 => {
                    replicas[victim].stop([Signal::SIGTERM, Signal::SIGKILL][fault % 4]).await;
                    replicas[victim] = start(victim).await;
                }
                2 => {
                    cluster.crash();
                    cluster.recover().await;
                }
                _ => {
                    replicas[victim].signal(Signal::SIGSTOP);
                    sleep(baton_store::LEASE + Duration::from_secs(2)).await;
                    replicas[victim].signal(Signal::SIGCONT);
                }
            }
        }
    };
    let limit = Duration::from_secs(180 + messages as u64 / 10);
    let (results, ()) = timeout(limit, async { tokio::join!(load, chaos) }).await.expect("every message is answered");

    let mut charges: HashMap<String, usize> = HashMap::new();
    tool.requests()
        .iter()
        .for_each(|request| *charges.entry(request.json["item"].as_str().unwrap().into()).or_default() += 1);
    assert!(charges.values().all(|times| *times == 1), "an item was charged twice");
    let (mut failed, mut unknown) = (0, 0);
    for (chat, result) in chats.iter().zip(results) {
        let (sent, events) = result.unwrap();
        assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq), "a stream has a gap or a repeat");
        let streamed: Vec<&str> = events.iter().filter_map(|event| event["text"].as_str()).collect();
        let stored = eventually("a transcript", async || {
            fleet.any().get(&chat.path("/messages")).await.body.get("data").cloned()
        });
        assert_eq!(streamed.join("\n"), server::texts(&stored.await));

        let (mut count, turns) = (0, events.split_inclusive(|event| event["type"] == "turn_completed").skip(1));
        assert_eq!(turns.clone().count(), sent.len());
        for (text, turn) in sent.iter().zip(turns) {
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
                assert!(!charges.contains_key(text));
                continue;
            }
            count += 1;
            let expected = match &text[..3] {
                "ask" => format!("re {text}"),
                "buy" if reply.ends_with("paid") && charges.contains_key(text) => format!("{count}:{text} paid"),
                "buy" => (unknown += 1, format!("{count}:{text} unknown_outcome")).1,
                _ => format!("{count}:{text}"),
            };
            assert_eq!(reply, expected);
        }
    }
    let (retries, reconnections) = (fleet.retries.load(Relaxed), fleet.reconnections.load(Relaxed));
    assert!(retries > 0 && reconnections > 0, "the faults missed the load");
    println!(
        "{roles:?}: {messages} messages, {faults} faults, {retries} retries, {reconnections} reconnections, {} charges, \
         {unknown} of unknown outcome, {failed} failed turns",
        charges.len()
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_gateways_and_two_routers_lose_nothing() {
    survives(&["gateway", "gateway", "router", "router"]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn three_whole_replicas_lose_nothing() {
    survives(&["all"; 3]).await;
}

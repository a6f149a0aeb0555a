//! The ways that a turn can take. Each ratio is to plain REST on the same Postgres, measured just before.

use std::cell::RefCell;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::json;

use crate::channels::{Channel, Chat};
use crate::client::Client;
use crate::load::*;
use crate::site::{Replica, Site};
use crate::stand_ins::{self, MODEL_REPLY};
use crate::{period, report};

pub async fn plain_rate(site: &Site) -> f64 {
    let server = site.serve(&[]).await;
    measure(&mut server.clients().await, claim).await.rate()
}

pub fn against(timings: &Timings, plain: f64) -> String {
    format!("{timings}; {:.2} of REST's {plain:.0}", timings.rate() / plain)
}

pub async fn rest() {
    let site = Site::new().await;
    let server = site.serve(&[]).await;
    let timings = measure(&mut server.clients().await, claim).await;
    report("REST, 64 clients", format!("{timings}; {:.0} MB", server.resident_mb()));
    let alone = measure(&mut [server.client().await], claim).await;
    report("REST, 1 client", format!("p50 {:.2} ms", alone.ms(0.5)));
}

pub async fn sockets() {
    let site = Site::new().await;
    let (plain, server) = (plain_rate(&site).await, site.serve(&[]).await);
    let timings = measure(&mut server.clients().await, async |client: &mut Client, timings: &Timings| {
        let conversation = client.start(json!({"project": "claims"})).await;
        let mut socket = client.socket(&conversation).await;
        for (text, expected) in claim_script(&plain_opening()) {
            timings.time(socket.say(&text, &expected)).await;
        }
    })
    .await;
    report("WebSocket, a new one for each 4 turns", against(&timings, plain));

    let parrot = async |over_socket: bool, client: &mut Client, timings: &Timings| {
        let conversation = client.start(json!({"project": "parrot"})).await;
        let mut socket = if over_socket { Some(client.socket(&conversation).await) } else { None };
        for turn in 0..40 {
            let text = format!("line {turn}");
            match &mut socket {
                Some(socket) => timings.time(socket.say(&text, &text)).await,
                None => timings.time(client.say(&conversation, &text, &text)).await,
            }
        }
    };
    let plain = measure(&mut server.clients().await, async |client: &mut Client, timings: &Timings| {
        parrot(false, client, timings).await
    })
    .await;
    let timings = measure(&mut server.clients().await, async |client: &mut Client, timings: &Timings| {
        parrot(true, client, timings).await
    })
    .await;
    report("WebSocket, a new one for each 40 turns", against(&timings, plain.rate()));
}

pub async fn otlp() {
    let (site, (url, handoffs)) = (Site::new().await, stand_ins::collector());
    let (plain, server) = (plain_rate(&site).await, site.serve(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &url)]).await);
    let timings = measure(&mut server.clients().await, claim).await;
    tokio::time::sleep(Duration::from_secs(6)).await;
    let mut client = server.client().await;
    let made = client
        .succeed("GET", "/metrics", "")
        .await
        .lines()
        .find_map(|line| line.strip_prefix("baton_handoffs_total{outcome=\"success\"} "));
    let exported = 100.0 * handoffs.load(Ordering::Relaxed) as f64 / made.unwrap().parse::<f64>().unwrap();
    report(
        "OTLP export of every span",
        format!("{}; {exported:.1}% of handoff spans arrived", against(&timings, plain)),
    );
}

pub async fn split() {
    let site = Site::new().await;
    let plain = plain_rate(&site).await;
    let (gateway, _router) =
        (site.serve(&[("BATON_ROLE", "gateway")]).await, site.serve(&[("BATON_ROLE", "router")]).await);
    report("Separate gateway and router", against(&measure(&mut gateway.clients().await, claim).await, plain));
}

pub async fn embedding() {
    const DAMAGE: [&str; 4] = ["a storm wrecked my", "hail smashed our", "a flood ruined my", "a fire destroyed the"];
    const THINGS: [&str; 4] = ["roof", "garage", "kitchen", "shed"];
    let site = Site::new().await;
    let (plain, server) = (plain_rate(&site).await, site.serve(&[]).await);
    let timings = measure(&mut server.clients().await, async |client: &mut Client, timings: &Timings| {
        let (damage, thing, days) =
            (DAMAGE[rand::random_range(0..4)], THINGS[rand::random_range(0..4)], rand::random_range(2..999));
        claim_opening_with(
            &format!("{damage} {thing} {days} days ago and I need the insurance to pay"),
            client,
            timings,
        )
        .await;
    })
    .await;
    report("First message needs the embedding model", against(&timings, plain));
}

async fn with_model(site: &Site, pause: Duration) -> Replica {
    site.serve(&[("BATON_MODEL", "openai/stand-in"), ("BATON_MODEL_URL", &stand_ins::model(pause))]).await
}

pub async fn model() {
    let site = Site::new().await;
    let (plain, server) = (plain_rate(&site).await, with_model(&site, Duration::ZERO).await);
    let timings = measure(&mut server.clients().await, async |client: &mut Client, timings: &Timings| {
        let conversation = client.start(json!({"project": "talk"})).await;
        for turn in 0..4 {
            timings.time(client.say(&conversation, &format!("Could you help me with item {turn}?"), MODEL_REPLY)).await;
        }
    })
    .await;
    report("One call to an instant model in each turn", against(&timings, plain));
}

pub async fn memory() {
    let site = Site::new().await;
    let (plain, server) = (plain_rate(&site).await, site.serve(&[]).await);
    for (whose, reader) in [("its user's", "me"), ("the same row of the project's", "everyone")] {
        let timings = measure(&mut server.clients().await, async |client: &mut Client, timings: &Timings| {
            let user = format!("u{}", rand::random_range(0..100_000));
            let conversation = client.start(json!({"project": "diary", "user_id": user})).await;
            for turn in 0..4 {
                timings.time(client.say(&conversation, &format!("line {turn} for {reader}"), "Noted")).await;
            }
        })
        .await;
        report(&format!("Each turn writes {whose} persistent memory"), against(&timings, plain));
    }
}

async fn started(server: &Replica, project: &str, count: usize) -> Vec<String> {
    let paths = RefCell::new(Vec::new());
    let start = async |client: &mut Client, _: &Timings| {
        let path = client.start(json!({"project": project})).await;
        paths.borrow_mut().push(path);
    };
    closed_loop(&mut server.clients().await, |_| paths.borrow().len() < count, start).await;
    paths.into_inner()[..count].to_vec()
}

pub async fn slow_model() {
    const RATE: usize = 1_000;
    let (site, period) = (Site::new().await, period() + Duration::from_secs(10));
    let server = with_model(&site, Duration::from_secs(5)).await;
    let conversations = started(&server, "talk", RATE * 7).await;
    let say = async |client: &mut Client, number: usize| {
        client.say(&conversations[number % conversations.len()], "Hello?", MODEL_REPLY).await
    };
    let timings = open_loop(&server.client().await, usize::MAX, RATE, period, say).await;
    report("1,000 turns a second on a 5 s model", format!("{timings}; {:.0} MB", server.resident_mb()));
}

pub async fn long() {
    let site = Site::new().await;
    report("Turn 1,000 against turn 10", late_against_early(&site.serve(&[]).await, Channel::Rest).await);
}

pub async fn late_against_early(server: &Replica, channel: Channel) -> String {
    let (early, late) = (Timings::default(), Timings::default());
    let mut client = server.client().await;
    for _ in 0..5 {
        let mut chat = Chat::new(channel, "parrot");
        for turn in 1..=1_000 {
            let (text, other) = (format!("This is line {turn}"), Timings::default());
            let timings = if (2..=10).contains(&turn) {
                &early
            } else if turn > 991 {
                &late
            } else {
                &other
            };
            timings.time(chat.say(&mut client, &text, &text)).await;
        }
    }
    format!("{:.2} ms against {:.2} ms; {:.2}", late.ms(0.5), early.ms(0.5), late.ms(0.5) / early.ms(0.5))
}

pub async fn idle_sockets() {
    const SOCKETS: usize = 10_000;
    let site = Site::new().await;
    let conversations = started(&site.serve(&[]).await, "claims", SOCKETS).await;
    let server = site.serve(&[]).await;
    let (client, before) = (server.client().await, server.resident_mb());
    let sockets: Vec<_> =
        stream::iter(&conversations).map(|path| client.socket(path)).buffer_unordered(32).collect().await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    report(
        "10,000 idle WebSockets",
        format!("{:.1} KB each", (server.resident_mb() - before) * 1_024.0 / sockets.len() as f64),
    );
}

pub async fn soak() {
    let site = Site::new().await;
    let server = site.serve(&[]).await;
    let mut clients = server.clients().await;
    for minute in 1..=10 {
        let timings = run_for(Duration::from_secs(60), &mut clients, claim).await;
        report(&format!("Soak, minute {minute}"), format!("{timings}; {:.0} MB", server.resident_mb()));
    }
}

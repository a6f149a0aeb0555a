//! Postgres across a network: what the distance costs, and how many round trips each kind of turn takes.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;

use crate::client::Client;
use crate::link::Link;
use crate::load::*;
use crate::report;
use crate::site::{Replica, Site};
use crate::stand_ins::{self, MODEL_REPLY};

async fn claims(server: &Replica, clients: usize) -> Timings {
    measure(&mut join_all((0..clients).map(|_| server.client())).await, claim).await
}

/// A client waits for each reply, so it takes more of them to keep a server busy the further away Postgres is.
pub async fn distance() {
    let site = Site::new().await;
    for (ms, counts) in [(2, [64, 256]), (20, [64, 256])] {
        let link = Link::to(&site.database.url, Duration::from_millis(ms));
        for clients in counts {
            let local = claims(&site.serve(&[]).await, clients).await.rate();
            let timings = claims(&site.serve(&[("DATABASE_URL", &link.url)]).await, clients).await;
            let (share, round_trips) = (timings.rate() / local, timings.ms(0.5) / ms as f64);
            report(
                &format!("Postgres {ms} ms away, {clients} clients"),
                format!("{timings}; {share:.2} of the local {local:.0}; a median of {round_trips:.2} round trips"),
            );
        }
    }
}

/// Counts the statements of a lone client's turns, and times them in units of a long round trip. Only the time has the
/// hints between replicas in it.
async fn count(name: &str, link: &Link, server: &Replica, project: &str, expected: &str) {
    let mut client = server.client().await;
    let conversation = client.start(json!({"project": project, "user_id": "counted"})).await;
    let (timings, mut counts) = (Timings::default(), Vec::new());
    for turn in 0..40 {
        let text = format!("line {turn}");
        counts.push(link.round_trips_in(timings.time(client.say(&conversation, &text, expected))).await);
    }
    // Background jobs only ever add to a count.
    let (fewest, waited) = (counts.iter().min().unwrap(), timings.ms(0.5) / (FAR.as_secs_f64() * 1e3));
    report(&format!("Round trips: {name}"), format!("{fewest}; a turn takes as long as {waited:.1}"));
}

const FAR: Duration = Duration::from_millis(20);

pub async fn round_trips() {
    let (site, model) = (Site::new().await, stand_ins::model(Duration::ZERO));
    let link = Link::to(&site.database.url, FAR);
    let far = ("DATABASE_URL", &*link.url);
    let server = site.serve(&[far, ("BATON_MODEL", "openai/stand-in"), ("BATON_MODEL_URL", &model)]).await;
    count("a plain turn", &link, &server, "parrot", "I heard").await;
    count("a call to a model", &link, &server, "talk", MODEL_REPLY).await;
    count("a write to persistent memory", &link, &server, "diary", "Noted").await;
    drop(server);

    let gateway = site.serve(&[far, ("BATON_ROLE", "gateway")]).await;
    let _router = site.serve(&[far, ("BATON_ROLE", "router")]).await;
    count("separate gateway and router", &link, &gateway, "parrot", "I heard").await;
}

/// The time from a message to its first delta, when the model's own first word takes no time.
pub async fn first_word() {
    let (site, model) = (Site::new().await, stand_ins::streaming_model(Duration::from_millis(20)));
    let near = Link::to(&site.database.url, Duration::from_millis(2));
    for (place, url) in [("local", &site.database.url), ("2 ms away", &near.url)] {
        let settings = [("DATABASE_URL", &**url), ("BATON_MODEL", "openai/stand-in"), ("BATON_MODEL_URL", &model)];
        let server = site.serve(&settings).await;
        let timings = measure(&mut [server.client().await], async |client: &mut Client, timings: &Timings| {
            let conversation = client.start(json!({"project": "talk"})).await;
            let mut socket = client.socket(&conversation).await;
            for turn in 0..4 {
                timings.time(socket.until_first_word(&format!("Could you help me with item {turn}?"))).await;
                socket.until_end(MODEL_REPLY).await;
            }
        })
        .await;
        report(
            &format!("Added to a streamed reply's first word, Postgres {place}"),
            format!("p50 {:.1} ms, p99 {:.1} ms", timings.ms(0.5), timings.ms(0.99)),
        );
    }
}

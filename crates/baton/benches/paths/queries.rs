//! Operators' queries, as the stored turns grow.

use std::process::{Command, Stdio};

use chrono::Utc;
use serde_json::json;

use crate::channels::{Channel, Chat};
use crate::client::Client;
use crate::load::*;
use crate::report;
use crate::site::{Site, deploy};

async fn p95(client: &mut Client, path: &str) -> f64 {
    let timings = Timings::default();
    for _ in 0..20 {
        timings.time(client.succeed("GET", path, "")).await;
    }
    timings.ms(0.95)
}

/// Each console page's p95 in a browser. This needs `npm ci` in `web/`, and Chromium.
fn pages(client: &Client, conversation: &str) -> Vec<(String, f64)> {
    let one = format!("conversations/{conversation}");
    let pages = ["", "conversations", &one, "traces", "traces?type=escalation", "projects?name=claims", "desk"];
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../web/bench/pages.js")).stderr(Stdio::inherit());
    node.args([format!("http://{}", client.address), client.key.clone()])
        .args(pages.map(|page| format!("/console/{page}")));
    let times: Vec<[Vec<f64>; 2]> = serde_json::from_slice(&node.output().unwrap().stdout).expect("the browser ran");
    let p95 = |mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        times[((times.len() - 1) as f64 * 0.95).round() as usize]
    };
    let rows = pages.into_iter().zip(times).flat_map(|(page, [followed, loaded])| {
        let page = page.replace(conversation, "ID");
        [
            (format!("/console/{page}, by a link"), p95(followed)),
            (format!("/console/{page}, loaded afresh"), p95(loaded)),
        ]
    });
    rows.collect()
}

pub async fn queries() {
    let site = Site::new().await;
    let server = site.serve(&[]).await;

    let now = || Utc::now().format("%FT%T%.3fZ").to_string();
    let (mut stored, mut results) = (0, Vec::<(String, Vec<f64>)>::new());
    let mut rare = None;
    for size in [100_000, 1_000_000] {
        for share in [2, 1] {
            let mut clients = server.clients().await;
            stored += closed_loop(&mut clients, |timings| stored + timings.count() < size / share, claim).await.count();
            // One conversation, early on, is unlike all the others.
            if rare.is_none() {
                let client = &mut clients[0];
                let path = client.start(json!({"project": "claims", "user_id": "rare"})).await;
                client.say(&path, "I want to cancel my policy", "policy number?").await;
                client.say(&path, "PN-1", "person").await;
                rare = Some((path, now()));
            }
        }
        let mut client = server.client().await;
        let (path, then) = rare.as_ref().unwrap();
        let id = path.rsplit('/').next().unwrap();
        let trace =
            client.json("GET", &format!("/v1/traces?conversation_id={id}"), json!(null)).await["data"][0]["trace_id"]
                .take();
        let traces = format!(
            "| conversation_id={id}| user_id=rare| user_id=u7| project=claims| project=parrot| version=1| type=handoff| type=escalation| agent=Claims_Hub\
             | agent=Cancellations| to=Assessor| to=Cancellations| outcome=success| outcome=timeout| trace_id={}| since={then}| until={then}\
             | type=escalation&since={then}| type=handoff&to=Cancellations&project=claims",
            trace.as_str().unwrap()
        );
        let conversations =
            "| project=claims| project=parrot| user_id=rare| version=1| status=completed| status=escalated";
        let searches = format!(
            "q=branch| q=cancel+policy| q=absent| q=branch&status=escalated| q=roof+plot| q={}",
            &id[id.len() - 8..]
        );
        let both_orders = |list: &str, filters: &str| -> Vec<(String, String)> {
            let paths = filters
                .split('|')
                .flat_map(|filter| ["asc", "desc"].map(|order| format!("/v1/{list}?order={order}&{}", filter.trim())));
            paths.map(|path| (format!("Slowest query of {list}"), path)).collect()
        };
        let mut worst = indexmap::IndexMap::<String, f64>::new();
        let searches =
            both_orders("conversations", &searches).into_iter().map(|(_, path)| ("Slowest search".into(), path));
        let lists = [both_orders("traces", &traces), both_orders("conversations", conversations)].concat();
        for (group, path) in lists.into_iter().chain(searches) {
            let ms = p95(&mut client, &path).await;
            if ms > 20.0 {
                eprintln!("{size} turns: {ms:.0} ms for {path}");
            }
            let slowest = worst.entry(group).or_default();
            *slowest = slowest.max(ms);
        }
        worst.extend(pages(&client, id));
        results.resize(worst.len(), Default::default());
        for (result, (group, ms)) in results.iter_mut().zip(worst) {
            result.0 = group;
            result.1.push(ms);
        }
    }
    for (group, ms) in results {
        report(&group, format!("p95 {:.1} ms at 100,000 turns, {:.1} ms at 1,000,000", ms[0], ms[1]));
    }
}

/// What the desk's page reads, as the queue grows.
pub async fn desk() {
    let site = Site::new().await;
    let server = site.serve(&[]).await;
    deploy(&mut server.client().await, "help", include_str!("projects/help.agent.abl")).await;
    let escalate = async |client: &mut Client, timings: &Timings| {
        timings.time(Chat::new(Channel::Rest, "help").say(client, "My parcel has not come", "person")).await
    };
    let mut open = 0;
    for size in [100, 10_000] {
        open +=
            closed_loop(&mut server.clients().await, |timings| open + timings.count() < size, escalate).await.count();
        let mut client = server.client().await;
        let mut times = Vec::new();
        for (name, query) in [
            ("the most urgent", "?status=open&sort=priority"),
            ("the oldest", "?status=open"),
            ("those of a project with none", "?status=open&sort=priority&project=claims"),
            ("the counts", "/counts"),
        ] {
            times.push(format!("{:.1} ms for {name}", p95(&mut client, &format!("/v1/escalations{query}")).await));
        }
        report(&format!("The desk's queue, {open} waiting"), format!("p95 {}", times.join(", ")));
    }
}

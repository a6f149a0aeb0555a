//! The other ways in and out: A2A, MCP, threads, event webhooks and remote agents. Each ratio is to the same
//! messages over plain REST, measured just before.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::client::Client;
use crate::load::*;
use crate::report;
use crate::site::{PARROT, Replica, Site, deploy_with};
use crate::stand_ins::{self, MODEL_REPLY};
use crate::turns::{against, late_against_early};

#[derive(Clone, Copy)]
pub enum Channel {
    Rest,
    A2a,
    Mcp,
    Thread,
}

/// A conversation that starts with its first message.
pub struct Chat {
    channel: Channel,
    project: &'static str,
    /// What its channel calls it.
    name: Option<String>,
}

fn unique() -> String {
    format!("n{}", rand::random::<u64>())
}

impl Chat {
    pub fn new(channel: Channel, project: &'static str) -> Chat {
        Chat { channel, project, name: None }
    }

    pub async fn say(&mut self, client: &mut Client, text: &str, expected: &str) {
        let project = format!("/v1/projects/{}", self.project);
        let call = |method, params| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let (path, headers, body) = match self.channel {
            Channel::Rest => {
                if self.name.is_none() {
                    self.name = Some(client.start(json!({"project": self.project})).await);
                }
                return client.say(self.name.as_ref().unwrap(), text, expected).await;
            }
            Channel::A2a => {
                let message =
                    json!({"messageId": unique(), "taskId": self.name, "role": "ROLE_USER", "parts": [{"text": text}]});
                (format!("{project}/a2a"), String::new(), call("SendMessage", json!({"message": message})))
            }
            Channel::Mcp => {
                let params = match &self.name {
                    Some(id) => json!({"name": "send_message", "arguments": {"conversation_id": id, "message": text}}),
                    None => json!({"name": "start_conversation", "arguments": {"message": text}}),
                };
                let headers = "content-type: application/json\r\naccept: application/json, text/event-stream\r\n";
                (format!("{project}/mcp"), headers.into(), call("tools/call", params))
            }
            Channel::Thread => {
                let path = format!("{project}/threads/{}/messages", self.name.get_or_insert_with(unique));
                (path, format!("idempotency-key: {}\r\n", unique()), json!({"text": text}))
            }
        };
        let (status, reply) = client.send("POST", &path, &headers, &body.to_string()).await;
        assert!(status == 200 && reply.contains(expected), "POST {path}: {reply}");
        self.name.get_or_insert_with(|| {
            let result = &serde_json::from_str::<Value>(reply).unwrap()["result"];
            result["task"]["id"].as_str().or(result["structuredContent"]["conversation_id"].as_str()).unwrap().into()
        });
    }
}

const HEARD: &str = "I heard";

async fn say_to_parrot(chat: &mut Chat, client: &mut Client, text: &str) {
    chat.say(client, text, HEARD).await;
}

/// Conversations of four turns, in which every message is `text`.
async fn converse(
    server: &Replica,
    (channel, project): (Channel, &'static str),
    text: &str,
    say: impl AsyncFn(&mut Chat, &mut Client, &str),
) -> Timings {
    measure(&mut server.clients().await, async |client: &mut Client, timings: &Timings| {
        let mut chat = Chat::new(channel, project);
        for _ in 0..4 {
            timings.time(say(&mut chat, client, text)).await;
        }
    })
    .await
}

async fn compare(
    name: &str,
    server: &Replica,
    route: (Channel, &'static str),
    say: impl AsyncFn(&mut Chat, &mut Client, &str),
) {
    for sentences in [1, 100] {
        let text = "The parcel that I ordered has not come. ".repeat(sentences);
        let plain = converse(server, (Channel::Rest, "parrot"), &text, say_to_parrot).await;
        let timings = converse(server, route, &text, &say).await;
        report(&format!("{name}, {} characters a message", text.len()), against(&timings, plain.rate()));
    }
}

async fn channel(name: &str, channel: Channel) {
    let site = Site::new().await;
    let server = site.serve(&[]).await;
    compare(name, &server, (channel, "parrot"), say_to_parrot).await;
    report(&format!("{name}, turn 1,000 against turn 10"), late_against_early(&server, channel).await);
}

pub async fn a2a() {
    channel("The A2A server", Channel::A2a).await;
}

pub async fn mcp() {
    channel("The MCP server", Channel::Mcp).await;
}

pub async fn threads() {
    channel("A thread, with idempotency keys", Channel::Thread).await;
}

/// With a project that may call the stand-ins, and sign what it sends with the secret `signing`.
async fn calling_out(site: &Site, project: &str, source: &str, settings: &str) -> Replica {
    let server = site.serve(&[("BATON_ALLOW_OUTBOUND", "127.0.0.1/32")]).await;
    let mut client = server.client().await;
    client.succeed("PUT", "/v1/secrets/signing", &json!({"value": unique()}).to_string()).await;
    deploy_with(&mut client, project, source, settings).await;
    server
}

/// A turn is timed until its delivery has arrived, so a backlog cannot pass for speed.
pub async fn webhooks() {
    let awaited = Arc::new(Mutex::new(HashMap::<Vec<u8>, oneshot::Sender<()>>::new()));
    let (own, mark) = (awaited.clone(), regex::bytes::Regex::new("I heard: ([a-z]+)").unwrap());
    let url = stand_ins::receiver(move |body| {
        if let Some(arrived) = mark.captures(body).and_then(|found| own.lock().remove(&found[1])) {
            _ = arrived.send(());
        }
    });
    let site = Site::new().await;
    let settings = format!("[events]\nwebhook = \"{url}\"\nsecret = \"signing\"");
    let server = calling_out(&site, "announced", PARROT, &settings).await;
    let say = async |chat: &mut Chat, client: &mut Client, text: &str| {
        // Letters, since a long number might be protected as a card's.
        let word: String = (0..12).map(|_| rand::random_range('a'..='z')).collect();
        let (arrived, arrival) = oneshot::channel();
        awaited.lock().insert(word.clone().into(), arrived);
        chat.say(client, &format!("{word} {text}"), HEARD).await;
        arrival.await.unwrap();
    };
    compare("Each turn delivered to an event webhook", &server, (Channel::Rest, "announced"), say).await;
}

pub async fn remote() {
    let site = Site::new().await;
    let settings = format!("[remote.Tracer]\nurl = \"{}\"\nsigning_secret = \"signing\"", stand_ins::remote_agent());
    let server = calling_out(&site, "relay", include_str!("projects/relay.agent.abl"), &settings).await;
    let say = async |chat: &mut Chat, client: &mut Client, text: &str| chat.say(client, text, MODEL_REPLY).await;
    compare("An instant remote agent in each turn", &server, (Channel::Rest, "relay"), say).await;
}

//! The fixture's files, and databases made from them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use baton::folder::Folder;
use baton_abl::Sources;
use chrono::Utc;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::outside::{MODEL_URL, Outside};
use super::script::Script;
use crate::support::process::{Process, finished, isolated};
use crate::support::*;

const API_KEY: &str = "the-admin-key-of-the-format-1-fixture";

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format1").join(name)
}

pub fn read(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

pub fn project(name: &str) -> Sources {
    Folder::read(&path("projects").join(name)).unwrap().sources
}

pub fn current() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_baton"))
}

pub async fn run(program: &Path, database: &str, arguments: &[&str]) {
    let (code, _, log) = finished(isolated(program).args(arguments).env("DATABASE_URL", database), "").await;
    assert_eq!(code, 0, "{log}");
}

/// A server with the fixture's projects, on a new database that only `program` has written to.
pub async fn install(program: &Path, outside: &Outside) -> (Process, Server) {
    let base = Server::at(String::new(), server::empty_database().await, API_KEY.into());
    run(program, &base.database, &["migrate"]).await;
    run(program, &base.database, &["tenant", "create", "first", "--key", API_KEY]).await;
    let (process, server) = outside.serve(program, &base, "all").await;
    // It is not the default model, so the agents that do not name it run with none.
    server.put("/v1/models/scripted", json!({"model": "openai/scripted", "url": MODEL_URL})).await;
    let names = std::collections::BTreeSet::from_iter(Script::all().into_iter().map(|script| script.project));
    for name in names {
        let answer = server.post(&format!("/v1/projects/{name}/versions"), json!({"files": project(&name)})).await;
        assert_eq!(answer.status, 201, "{name}: {:#}", answer.body);
    }
    (process, server)
}

/// The contents of `captured.json`.
#[derive(Serialize, Deserialize)]
pub struct Captured {
    pub at_ms: i64,
    /// What the released build served of each, by name.
    pub conversations: BTreeMap<String, Opened>,
}

/// What the API gives of a conversation.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Opened {
    pub id: String,
    status: String,
    agent: String,
    pub turn: u32,
    values: Value,
    transcript: Vec<String>,
    /// The status of each.
    escalations: Vec<String>,
    /// The types of its events, in order.
    trace: String,
}

impl Opened {
    /// Reads the export, and checks that the endpoint for each of its parts agrees with it.
    pub async fn read(chat: &Chat, script: &Script) -> Opened {
        let name = &script.name;
        let export = chat.server.get(&format!("/v1/users/{name}/export")).await.body;
        let exported = &export["conversations"][0];
        let state = chat.server.get(&chat.path("")).await.body;
        for field in ["id", "status", "agent", "turn"] {
            assert_eq!(state[field], exported[field], "{name}: {field}");
        }
        let traces = chat.server.list(&format!("/v1/traces?conversation_id={}&limit=1000", chat.id)).await;
        assert_eq!(json!(traces), exported["traces"], "{name}");
        let as_user = chat.via(&chat.server.using(&chat.token().await));
        let transcript = as_user.transcript().await;
        assert_eq!(transcript, each(&exported["messages"], "text"), "{name}");
        Opened {
            id: chat.id.clone(),
            status: state["status"].as_str().unwrap().into(),
            agent: state["agent"].as_str().unwrap().into(),
            turn: state["turn"].as_u64().unwrap() as u32,
            values: exported["values"].clone(),
            transcript,
            escalations: each(&exported["escalations"], "status"),
            trace: each(&exported["traces"], "type").join(" "),
        }
    }
}

fn each(items: &Value, field: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().into()).collect()
}

/// A server on the captured database.
pub struct Restored {
    pub server: Server,
    pub outside: Outside,
    pub captured: BTreeMap<String, Opened>,
    _process: Process,
}

impl Restored {
    pub async fn start(role: &str) -> Restored {
        Restored::start_with(current(), role).await
    }

    pub async fn start_with(program: &Path, role: &str) -> Restored {
        let captured: Captured = serde_json::from_str(&read("captured.json")).unwrap();
        let base = Server::at(String::new(), server::empty_database().await, API_KEY.into());
        base.execute(&move_timers(&read("database.sql"), Utc::now().timestamp_millis() - captured.at_ms)).await;
        // The killed replica's lease has lapsed, whatever this machine's clock says.
        base.execute("UPDATE conversations SET lease_until = now() WHERE lease_until IS NOT NULL").await;
        run(program, &base.database, &["migrate"]).await;
        let outside = Outside::working().await;
        let (process, server) = outside.serve(program, &base, role).await;
        Restored { server, outside, captured: captured.conversations, _process: process }
    }

    pub fn chat(&self, script: &Script) -> Chat {
        Chat { server: self.server.clone(), id: self.captured[&script.name].id.clone(), greeting: String::new() }
    }
}

/// Makes approvals and queued requests as young as they were at the capture. The projects turn idle expiry off.
fn move_timers(dump: &str, elapsed_ms: i64) -> String {
    let timers = Regex::new(r#""(expires|queued_at|resolved_at)":([0-9]+)"#).unwrap();
    let moved = |timer: &Captures| format!(r#""{}":{}"#, &timer[1], timer[2].parse::<i64>().unwrap() + elapsed_ms);
    timers.replace_all(dump, moved).into()
}

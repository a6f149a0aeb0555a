//! Makes the fixture with the released build.

use std::collections::BTreeMap;

use chrono::Utc;
use futures::future::join_all;
use nix::sys::signal::Signal;
use sqlx::{Connection, PgConnection};

use super::assert_no_differences;
use super::fixture::{self, Captured, Opened, Restored};
use super::outside::Outside;
use super::script::{Conversation, Interruption, Script};
use crate::support::process::{finished, piped};
use crate::support::*;

#[tokio::test]
#[ignore = "rewrites the fixture"]
async fn capture_format_1() {
    let released = optional_path("BATON_RELEASED").expect("BATON_RELEASED names the released build");
    let outside = Outside::failing().await;
    let (mut process, server) = fixture::install(&released, &outside).await;
    let scripts = Script::all();
    let conversations = join_all(scripts.iter().map(|script| Conversation::begin(script, &server))).await;

    for Conversation { script, chat, .. } in &conversations {
        if let Some(Interruption::Killed { killed_in }) = &script.interruption {
            chat.leave(killed_in).await;
            eventually("its calls", async || (outside.effects_of(chat) == script.sent).then_some(())).await;
        }
    }
    process.stop(Signal::SIGKILL).await;

    // With no router left, a message stays in the inbox.
    let (_process, gateway) = outside.serve(&released, &server, "gateway").await;
    let mut opened = BTreeMap::new();
    let mut differences = Vec::new();
    for conversation in &conversations {
        let script = conversation.script;
        let chat = conversation.chat.via(&gateway);
        if let Some(Interruption::Waiting { in_inbox }) = &script.interruption {
            chat.leave(in_inbox).await;
        }
        differences.push(difference_at_capture(script, &chat, &outside).await);
        opened.insert(script.name.clone(), Opened::read(&chat, script).await);
    }
    let captured = Captured { at_ms: Utc::now().timestamp_millis(), conversations: opened };
    std::fs::write(fixture::path("captured.json"), serde_json::to_string_pretty(&captured).unwrap() + "\n").unwrap();
    std::fs::write(fixture::path("database.sql"), dump(&server.database).await).unwrap();

    // Each end in the scripts is the one that the released build reaches from these very files.
    let restored = Restored::start_with(&released, "all").await;
    for script in &scripts {
        let mut conversation = Conversation::new(script, restored.chat(script));
        conversation.finish().await;
        assert_eq!(conversation.extra_approvals, 0, "{} leaves out a yes", script.name);
        differences.push(conversation.difference(&restored.outside, &script.end.effects).await);
    }
    assert_no_differences(differences);
}

/// `None` when the conversation is in the wait that its script names, and has sent what the script says.
async fn difference_at_capture(script: &Script, chat: &Chat, outside: &Outside) -> Option<String> {
    let mut connection = PgConnection::connect(&chat.server.database).await.unwrap();
    let query = sqlx::query_scalar("SELECT state FROM conversations WHERE user_id = $1").bind(&script.name);
    let state: String = query.fetch_one(&mut connection).await.unwrap();
    let sent = outside.effects_of(chat);
    if sent == script.sent && script.stored.iter().all(|fragment| state.contains(fragment)) {
        return None;
    }
    Some(format!("{} sent {sent:?}, and is stored as {state}\n{:#?}", script.name, chat.transcript().await))
}

/// Plain statements, without the comments, settings and psql commands that vary with the version of Postgres.
async fn dump(database: &str) -> String {
    let mut command = piped("pg_dump");
    command.args(["--inserts", "--no-owner", "--no-privileges", "--dbname", database]);
    command.args(
        ["replicas", "usage", "clock_marks", "conversation_tokens"]
            .map(|table| format!("--exclude-table-data={table}")),
    );
    let (code, output, log) = finished(&mut command, "").await;
    assert_eq!(code, 0, "{log}");
    let is_noise = |line: &str| {
        let is_setting = line.starts_with("SET ") && line.ends_with(';');
        line.is_empty() || line.starts_with("--") || line.starts_with('\\') || is_setting
    };
    let head = "-- Written by the test `capture_format_1`.\nSET check_function_bodies = false;";
    let lines = [head].into_iter().chain(output.lines().filter(|line| !is_noise(line)));
    lines.flat_map(|line| [line, "\n"]).collect()
}

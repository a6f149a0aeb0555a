//! What one tenant may hold in a replica's memory.

use baton_router::Role;

use crate::support::*;

const TENANT_MIB: usize = 16;

async fn small_replica() -> Server {
    Server::prepared().await.replica_with_memory(Role::All, None, TENANT_MIB).await
}

/// Takes about `mib` when loaded, and answers each message with `name` after calling `tool`, if there is one.
fn padded(name: &str, mib: usize, set: &str, tool: Option<&Mock>) -> baton_abl::Sources {
    let (padding, call) =
        ("x".repeat((mib << 20) / baton_abl::limits::MEMORY_PER_BYTE), tool.map_or("", |_| "CALL: look()"));
    project(&format!(
        r#"AGENT: A
GOAL: "Help {padding}"
TOOLS:
  look() -> object
    side_effects: false
FLOW:
  wait:
    REASONING: false
    ON_INPUT:
      - ELSE:
        THEN: work
  work:
    REASONING: false
    {set}
    {call}
    RESPOND: "{name}"
    THEN: wait
---
[tools.look]
url = "{}"
"#,
        tool.map_or("https://example.com", |tool| &tool.url)
    ))
}

#[tokio::test]
async fn old_versions_are_unloaded_and_their_conversations_go_on() {
    let (server, mut chats) = (small_replica().await, Vec::new());
    for number in 0..6 {
        server.deploy(&padded(&format!("Version {number}"), 3, "", None)).await;
        chats.push(server.chat().await);
    }
    for (number, chat) in chats.iter().enumerate() {
        assert_eq!(chat.say("hello").await, format!("Version {number}"));
        let loaded = server.metric("baton_loaded_project_bytes").await.unwrap() as usize;
        assert!((3 << 20..=TENANT_MIB << 19).contains(&loaded), "{loaded}");
    }
    let refused = server.post("/v1/projects/large/versions", json!({"files": padded("Large", 9, "", None)})).await;
    assert_eq!((refused.status, &refused.body["diagnostics"][0]["code"]), (422, &json!("LIMIT_EXCEEDED")));
}

#[tokio::test]
async fn a_version_waits_while_running_turns_hold_the_others() {
    let (server, tool) = (small_replica().await, Mock::in_turn([Reply::json(json!({})).held()]).await);
    server.deploy(&padded("Old", 5, "", Some(&tool))).await;
    let old = server.chat().await;
    let path = format!("/v1/projects/{}", server.list("/v1/projects").await[0]["project"].as_str().unwrap());
    old.leave("hello").await;
    tool.received(1).await;
    server.deploy(&padded("New", 5, "", None)).await;
    assert_eq!(server.get(&path).await.body["code"], "memory_mib_exceeded");
    server.deploy(&padded("Small", 1, "", None)).await;
    assert_eq!(server.chat().await.say("hello").await, "Small");
    server.deploy(&padded("New", 5, "", None)).await;
    tool.release();
    eventually("room for the new version", async || (server.get(&path).await.status == 200).then_some(())).await;
    assert_eq!(server.chat().await.say("hello").await, "New");
}

#[tokio::test]
async fn large_turns_past_the_room_are_put_off_and_another_tenant_is_served() {
    const TURNS: usize = 12;
    let (server, tool) = (small_replica().await, Mock::start(|_| Reply::json(json!({})).after(1_500)).await);
    server.deploy(&padded("Done", 0, "SET: items = SPLIT(REPEAT(\"a,\", 8000), \",\")", Some(&tool))).await;
    let other = server.as_tenant("second").await;
    other.deploy(&padded("Served", 0, "", None)).await;
    let mut chats = Vec::new();
    for _ in 0..TURNS {
        chats.push(server.chat().await);
    }
    for chat in &chats {
        chat.leave("hello").await;
    }
    let refusals = async || server.metric("baton_refusals_total{limit=\"memory_mib\"}").await;
    eventually("a turn to be put off", refusals).await;
    assert_eq!(other.chat().await.say("hello").await, "Served");
    for chat in &chats {
        let is_answered = async || chat.transcript().await.iter().any(|line| line.contains("Done")).then_some(());
        eventually("each turn to finish", is_answered).await;
    }
}

#[tokio::test]
async fn a_turn_that_outgrows_the_room_by_itself_fails_at_once() {
    let (server, tool) = (small_replica().await, Mock::start(|_| Reply::json(json!({}))).await);
    let sets = Vec::from_iter((0..10).map(|number| format!("SET: items{number} = SPLIT(REPEAT(\"a,\", 8000), \",\")")));
    server.deploy(&padded("Done", 0, &sets.join("\n    "), Some(&tool))).await;
    let answer = Server::send(server.chat().await.message("hello")).await;
    assert!(answer.body.to_string().contains("turn_too_large"), "{}", answer.body);
    assert!(tool.requests().is_empty());
}

#[tokio::test]
async fn sockets_with_large_frames_count_until_they_close() {
    let server = small_replica().await;
    server.deploy(&padded("Served", 0, "", None)).await;
    let (chat, mut sockets) = (server.chat().await, Vec::new());
    let frame = json!({"type": "message", "text": "x".repeat(520_000)});
    // Each counts for nearly 1 MiB, of 8.
    for _ in 0..8 {
        let socket = sockets.push_mut(chat.socket("").await);
        socket.send(frame.clone()).await;
        while socket.next().await["code"] != "message_too_long" {}
    }
    let last = sockets.push_mut(chat.socket("").await);
    last.send(json!({"type": "message", "text": "x".repeat(200_000)})).await;
    while last.next().await["code"] != "memory_mib_exceeded" {}
    drop(sockets);
    let large = async || (Server::send(chat.message(&"x".repeat(500_000))).await.status == 413).then_some(());
    eventually("room again", large).await;
}

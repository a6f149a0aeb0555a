//! Erasure, export, retention and the master key.

use baton_router::Role;
use nix::sys::signal::Signal;

use crate::support::process::{Process, baton, finished};
use crate::support::server::{MASTER_KEY, dump};
use crate::support::*;

const CONCIERGE: &str = r#"
AGENT: Concierge
GOAL: "Help a guest"
MEMORY:
  persistent:
    - PATH: user.email
  remember:
    - WHEN: email IS SET
      STORE: email -> user.email
GATHER:
  email:
    PROMPT: "Your e-mail address?"
    TYPE: email
ESCALATE:
  triggers:
    - WHEN: input contains "manager"
      REASON: "The guest asked for a manager"
"#;

async fn guest(server: &Server, user: &str) -> Chat {
    let chat = server.chat_with(json!({"user_id": user, "metadata": {"room": format!("{user}-room")}})).await;
    chat.say(&format!("{user}@example.org")).await;
    chat
}

async fn hotel() -> (Server, Mock) {
    let model =
        Mock::start(|request| if request.last_text().contains("slow") { say("Late.").held() } else { say("Noted.") })
            .await;
    (Server::with(&project(CONCIERGE), Some(&model)).await, model)
}

#[tokio::test]
async fn erasing_a_user_during_a_model_call_with_a_message_queued_leaves_only_the_audit_entry() {
    let (server, model) = hotel().await;
    let elsewhere = server.replica(Role::All, Some(&model)).await;
    let (kept, idle, escalated, busy) = (
        guest(&server, "stays").await,
        guest(&elsewhere, "erased").await,
        guest(&server, "erased").await,
        guest(&elsewhere, "erased").await,
    );
    escalated.say("get me the manager").await;
    let (mut socket, asked) = (busy.socket("").await, model.requests().len());
    let waiting = tokio::spawn(Server::send(busy.message("slow and erased")));
    model.received(asked + 1).await;
    busy.leave("queued and erased").await;
    let tables = async |marks: &[&str]| {
        let rows = dump(&server.database).await.replace('-', "");
        let own = rows.lines().filter(|row| marks.iter().any(|mark| row.contains(mark)));
        Vec::from_iter(std::collections::BTreeSet::from_iter(own.map(|row| row.split(' ').next().unwrap().to_owned())))
    };
    let marks = ["erased", &idle.id[5..], &escalated.id[5..], &busy.id[5..]];
    assert_eq!(
        tables(&marks).await,
        ["conversation_tokens", "conversations", "escalations", "inbox", "journal", "memory", "turns", "vault"]
    );
    assert_eq!(elsewhere.metric("baton_cached_conversations").await.map(|count| count <= 2.0), Some(true));

    assert_eq!(server.delete("/v1/users/erased").await, 204);
    model.release();
    assert_eq!(waiting.await.unwrap().status, 404);
    while socket.next().await["type"] == "delta" {}
    assert_eq!(socket.close_code().await, 1008);
    for gauge in ["baton_cached_conversations", "baton_held_conversations", "baton_unfinished_turns"] {
        eventually(gauge, async || (elsewhere.metric(gauge).await == Some(0.0)).then_some(())).await;
    }
    assert_eq!(Server::send(idle.message("hello?")).await.status, 404);
    assert_eq!(tables(&marks).await, ["audit"]);
    assert_eq!(model.requests().len(), asked + 1);
    assert_eq!(tables(&["stays", &kept.id[5..]]).await, ["conversations", "journal", "memory", "turns", "vault"]);
}

#[tokio::test]
async fn erasing_a_conversation_drops_another_replicas_copy_of_it_alone() {
    let (server, model) = hotel().await;
    let elsewhere = server.replica(Role::All, Some(&model)).await;
    let (erased, kept) = (guest(&elsewhere, "kim").await, guest(&elsewhere, "kim").await);
    let caches = async |count| {
        eventually("the cache", async || {
            elsewhere.metric("baton_cached_conversations").await.filter(|own| *own == count)
        })
        .await
    };
    caches(2.0).await;
    assert_eq!([server.delete(&erased.path("")).await, server.delete(&erased.path("")).await], [204, 404]);
    caches(1.0).await;
    assert_eq!(kept.say("still here?").await, "Noted.");
}

#[tokio::test]
async fn an_export_holds_one_users_data_as_they_would_read_it() {
    let (server, _model) = hotel().await;
    let (first, second) = (guest(&server, "kim").await, guest(&server, "kim").await);
    guest(&server, "lee").await;
    second.say("charge 4111 1111 1111 1111 and get the manager").await;
    let export = server.get("/v1/users/kim/export").await.body;
    assert_eq!(export["memory"], json!([{"project": "test", "path": "user.email", "value": "kim@example.org"}]));
    let conversations = export["conversations"].as_array().unwrap();
    assert_eq!(
        json!([conversations.len(), conversations[0]["id"], conversations[1]["id"]]),
        json!([2, first.id, second.id])
    );
    assert_eq!(conversations[0]["messages"][0]["text"], "kim@example.org");
    assert_eq!(conversations[0]["values"]["agents"]["Concierge"]["email"], "kim@example.org");
    assert_eq!(conversations[0]["values"]["metadata"]["room"], "kim-room");
    assert_eq!(conversations[1]["escalations"][0]["reason"], "The guest asked for a manager");
    assert_eq!(
        conversations[1]["traces"],
        json!(server.list(&format!("/v1/traces?conversation_id={}", second.id)).await)
    );
    assert!(!export.to_string().contains("lee@") && !export.to_string().contains("4111 1111 1111"));
    assert_eq!(
        server.get("/v1/users/nobody/export").await.body,
        json!({"user_id": "nobody", "memory": [], "conversations": []})
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn idle_conversations_end_and_old_ones_are_erased_but_not_under_a_running_turn() {
    let (server, model) = hotel().await;
    server.post("/v1/projects/other/versions", json!({"files": project(CONCIERGE)})).await;
    let unrelated = server.post("/v1/conversations", json!({"project": "other"})).await.body["id"].clone();
    let (idle, busy) = (guest(&server, "idle").await, guest(&server, "busy").await);
    let mut socket = idle.socket("").await;
    busy.leave("slow").await;
    // More than one batch.
    for _ in 0..21 {
        futures::future::join_all([0; 10].map(|_| server.chat())).await;
    }
    server.deploy(&project(&format!("{CONCIERGE}\n---\n[retention]\nidle = \"1s\""))).await;
    let expiry = socket.turn().await;
    assert_eq!((expiry.len(), &expiry[0]["status"]), (1, &json!("completed")));
    assert_eq!(idle.events("conversation_closed").await, [json!({"reason": "idle"})]);

    let files = project(&format!("{CONCIERGE}\n---\n[retention]\nkeep = \"2s\""));
    server.post("/v1/projects/test/versions", json!({"files": files, "allow_erasure": true})).await;
    let left =
        eventually("the sweep", async || Some(server.list("/v1/conversations").await).filter(|left| left.len() == 2))
            .await;
    assert_eq!(json!([left[0]["id"], left[1]["id"], left[1]["status"]]), json!([unrelated, busy.id, "active"]));
    assert!(!dump(&server.database).await.replace('-', "").contains(&idle.id[5..]));
    model.release();
    assert_eq!(busy.say("thanks").await, "Noted.");
    assert!(busy.transcript().await.contains(&"Late.".into()));
}

#[test]
fn a_period_that_could_be_misread_is_refused() {
    let codes = |period: &str| {
        complaints(&project(&format!(
            r#"AGENT: A
GOAL: "Talk"
---
[retention]
keep = "{period}"
"#
        )))
        .len()
    };
    assert_eq!(["90d", "90 Days", "6months", "never", "6m", "6M", "90", "0s"].map(codes), [0, 0, 0, 0, 1, 1, 1, 1]);
}

#[tokio::test]
async fn a_late_turn_writes_no_more_than_an_early_one() {
    let (server, _model) = hotel().await;
    let chat = guest(&server, "kim").await;
    for _ in 0..120 {
        chat.say("one more thing").await;
    }
    let written = async |turn: u32| {
        server.count(&format!("SELECT (length(events) + length(trace))::bigint FROM turns WHERE turn = {turn}")).await
    };
    assert!(written(120).await <= written(5).await + 10);
    assert!(server.count("SELECT length(state)::bigint FROM conversations").await < 1_000);
}

#[tokio::test]
async fn the_master_key_is_rotated_while_a_replica_serves_and_a_wrong_one_is_refused() {
    const NEW: &str = "bmV3IG1hc3RlciBrZXkgb2YgdGhpcnR5LXR3byBiISE=";
    let both = format!("{NEW},{MASTER_KEY}");
    let (model, base) = (Mock::in_turn([say("Noted.")]).await, Server::prepared().await);
    let run = async |command, keys: &str| {
        finished(baton(&[command]).env("DATABASE_URL", &base.database).env("BATON_MASTER_KEY", keys), "").await
    };
    let (mut old, server) = Process::serve(&base, &[]).await;
    server.put("/v1/models/default", json!({"model": "openai/m", "url": model.url})).await;
    server.put("/v1/secrets/crm", json!({"value": "x"})).await;
    server.deploy(&project(CONCIERGE)).await;
    let mut chats = vec![guest(&server, "before").await];
    let (code, _, complaint) = run("serve", NEW).await;
    assert!(code == 1 && complaint.contains("BATON_MASTER_KEY: it lacks the key"), "{complaint}");
    assert!(run("rotate-master-key", &both).await.2.contains("1 of the running replicas do not have the new key"));

    let (mut rolled, server) = Process::serve(&base, &[("BATON_MASTER_KEY", &both)]).await;
    old.stop(Signal::SIGTERM).await;
    let mut rotation = std::pin::pin!(run("rotate-master-key", &both));
    let (code, _, complaint) = loop {
        let next = async {
            tokio::join!(guest(&server, "during"), tokio::time::sleep(std::time::Duration::from_millis(100))).0
        };
        chats.push(next.await);
        if let Some(ended) = futures::FutureExt::now_or_never(&mut rotation) {
            break ended;
        }
    };
    assert_eq!(code, 0, "{complaint}");
    rolled.stop(Signal::SIGTERM).await;

    assert_eq!(run("serve", MASTER_KEY).await.0, 1);
    let (_new, server) = Process::serve(&base, &[("BATON_MASTER_KEY", NEW)]).await;
    let reader = server.as_role("chat").await;
    for chat in &chats {
        assert!(chat.via(&reader).transcript().await[0].ends_with("@example.org"));
    }
    assert_eq!(chats[0].via(&server).say("and now?").await, "Noted.");
    assert_eq!(server.get("/v1/users/before/export").await.body["memory"][0]["value"], "before@example.org");
}

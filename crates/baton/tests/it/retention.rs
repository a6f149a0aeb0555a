//! Nothing is erased by surprise, and what is due is erased.

use baton_router::Role;

use crate::support::process::{baton, finished};
use crate::support::*;

fn keeping(period: &str) -> baton_abl::Sources {
    project(&format!("{COUNTER}\n---\n[retention]\nkeep = \"{period}\"\nidle = \"never\""))
}

/// Makes every conversation `days` old. An id starts with its time.
async fn age(server: &Server, days: u32) {
    let older = |column| format!("{column} = overlay({column}::text PLACING '00' FROM 1)::uuid");
    let (conversation, id) = (older("conversation"), older("id"));
    let statements = format!(
        "UPDATE turns SET {conversation}; UPDATE conversations SET {id}, updated_at = now() - interval '{days} days'"
    );
    server.execute(&statements).await;
}

/// A router sweeps as it starts.
async fn sweep_until(server: &Server, left: i64) -> Server {
    let router = server.replica(Role::Router, None).await;
    let count = async || (server.count("SELECT count(*) FROM conversations").await == left).then_some(());
    eventually("the sweep", count).await;
    router
}

#[tokio::test]
async fn a_rollback_keeps_the_longer_period_and_a_deploy_needs_a_flag_to_shorten_it() {
    let server = Server::prepared().await.replica(Role::Gateway, None).await;
    let witness = server.as_tenant("second").await;
    for tenant in [&server, &witness] {
        tenant.deploy(&keeping("30d")).await;
    }
    server.deploy(&keeping("never")).await;
    for tenant in [&server, &server, &witness] {
        tenant.chat().await;
    }
    age(&server, 40).await;
    server.chat().await;
    assert_eq!(server.post("/v1/projects/test/versions/1/rollback", json!({})).await.status, 200);
    sweep_until(&server, 3).await;
    assert_eq!(server.list("/v1/conversations").await.len(), 3);

    let mut sources = keeping("30d");
    sources.entry("baton.toml".into()).and_modify(|settings| settings.insert_str(0, "name = \"test\"\n"));
    let folder = written(&sources);
    let deploy = async |flags: &[&str]| {
        let mut command = baton(&["deploy"]);
        command.arg(folder.path()).args(flags).env("BATON_URL", &server.url).env("BATON_API_KEY", &server.key);
        finished(&mut command, "").await
    };
    let (code, _, log) = deploy(&[]).await;
    assert!(code == 1 && log.contains("3 stored conversations, erasing 2 of them at once"), "{log}");
    assert_eq!(deploy(&["--allow-erasure"]).await.0, 0);
    sweep_until(&server, 1).await;
    let entry = server.list("/v1/audit").await.pop().unwrap();
    assert_eq!(
        json!([entry["actor"], entry["action"], entry["subject"], entry["details"]]),
        json!(["retention", "conversations.expired", "test", {"conversations": 2}])
    );
}

#[tokio::test]
async fn a_conversation_that_cannot_be_erased_holds_up_no_other_and_shows_as_lag() {
    let server = Server::prepared().await.replica(Role::Gateway, None).await;
    server.deploy(&keeping("30d")).await;
    for _ in 0..20 {
        server.chat().await;
    }
    age(&server, 31).await;
    let lock = server.open_transaction("SELECT FROM turns ORDER BY conversation LIMIT 1 FOR UPDATE").await;
    let router = sweep_until(&server, 1).await;
    assert!(router.metric("baton_retention_lag_seconds").await >= Some(86_400.0));
    drop(lock);
    sweep_until(&server, 0).await;
}

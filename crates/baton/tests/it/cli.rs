use nix::sys::signal::Signal;

use crate::support::process::{Process, baton, finished};
use crate::support::*;

fn library_path() -> String {
    repository().join("examples/library").to_str().unwrap().into()
}

async fn dev(folder: &std::path::Path, data: &std::path::Path) -> (Process, Server, String) {
    let process =
        Process::spawn(baton(&["dev"]).arg(folder).env("BATON_DATA_DIR", data).env("BATON_API_KEY", "dev-key"));
    let curl = process.line_with("curl ").await;
    let url = curl.split_whitespace().nth(1).unwrap().replace("/v1/conversations", "");
    (process, Server::at(url, String::new(), "dev-key".into()), curl)
}

#[tokio::test]
async fn dev_serves_reloads_stops_cleanly_and_keeps_conversations() {
    let (folder, data) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let write = |reply: &str| {
        std::fs::write(
            folder.path().join("a.agent.abl"),
            format!("AGENT: A\nGOAL: \"Reply\"\nCOMPLETE:\n  - WHEN: true\n    RESPOND: \"{reply}\""),
        )
        .unwrap()
    };
    std::fs::write(folder.path().join("baton.toml"), "name = \"test\"").unwrap();
    write("one");
    let (mut process, server, curl) = dev(folder.path(), data.path()).await;
    let printed = tokio::process::Command::new("sh").args(["-c", &curl]).env("no_proxy", "*").output().await.unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&printed.stdout).unwrap()["agent"], "A");

    write("{{");
    process.line_with("the running version stays").await;
    let chat = server.chat().await;
    assert_eq!(chat.say("hi").await, "one");
    write("two");
    process.line_with("version 2").await;
    assert_eq!(server.chat().await.say("hi").await, "two");

    let cluster = data.path().join("postgres").canonicalize().unwrap();
    let postgres_is_running = || cluster.join("data/postmaster.pid").exists();
    assert!(postgres_is_running());
    assert_eq!(process.stop(Signal::SIGINT).await, Some(0));
    assert!(!postgres_is_running());

    let (mut process, server, _) = dev(folder.path(), data.path()).await;
    assert_eq!(chat.via(&server).transcript().await, ["hi", "one"]);
    process.stop(Signal::SIGKILL).await;
    eventually("Postgres to follow its parent", async || (!postgres_is_running()).then_some(())).await;
    std::fs::remove_dir_all(cluster).unwrap();
}

#[tokio::test]
async fn a_save_under_dev_prints_only_what_is_new() {
    let abl = "AGENT: A\nGOAL: \"Reply\"\nTOOLS:\n  stock()\nMESSAGES:\n  first: \"Unused\"";
    let (folder, data) = (written(&project(&format!("{abl}\n---\nname = \"test\""))), tempfile::tempdir().unwrap());
    let (mut process, ..) = dev(folder.path(), data.path()).await;
    let moved_down = format!("# A comment\n{abl}\n  second: \"Unused\"");
    std::fs::write(folder.path().join("agents/all.agent.abl"), moved_down).unwrap();
    process.line_with("version 2").await;
    process.stop(Signal::SIGINT).await;
    let output = process.output();
    for text in ["`first`", "`stock` needs a `url`", "`second`"] {
        assert_eq!(output.lines().filter(|line| line.contains(text)).count(), 1, "{text}: {output}");
    }
}

#[tokio::test]
async fn an_operator_migrates_makes_a_tenant_serves_and_deploys() {
    let database = server::empty_database().await;
    let with_database = async |arguments: &[&str]| finished(baton(arguments).env("DATABASE_URL", &database), "").await;
    assert!(with_database(&["tenant", "create", "acme"]).await.2.contains("baton migrate"));
    let migrations = futures::future::join_all([0; 3].map(|_| with_database(&["migrate"]))).await;
    assert!(migrations.iter().all(|(code, ..)| *code == 0), "{migrations:?}");
    let (code, _, complaint) = with_database(&["serve"]).await;
    assert!(code == 2 && complaint.contains("--master-key"));

    let tenant: Value = serde_json::from_str(&with_database(&["tenant", "create", "acme"]).await.1).unwrap();
    let (mut process, server) =
        Process::serve(&Server::at(String::new(), database.clone(), tenant["key"].as_str().unwrap().into()), &[]).await;
    let client = async |arguments: &[&str], input| {
        let (code, output, complaint) =
            finished(baton(arguments).env("BATON_URL", &server.url).env("BATON_API_KEY", &server.key), input).await;
        assert_eq!(code, 0, "{complaint}");
        serde_json::from_str::<Value>(&output).unwrap_or_default()
    };
    assert_eq!(client(&["deploy", &library_path()], "").await["version"], 1);
    let key = client(&["key", "create", "--role", "chat"], "").await;
    assert_eq!(
        server
            .using(key["key"].as_str().unwrap())
            .post("/v1/conversations", json!({"project": "library"}))
            .await
            .status,
        201
    );
    client(&["key", "revoke", key["id"].as_str().unwrap()], "").await;
    assert_eq!(client(&["key", "list"], "").await.as_array().unwrap().len(), 1);
    client(&["secret", "set", "crm"], "value\n").await;
    assert_eq!(client(&["secret", "list"], "").await[0]["name"], "crm");
    client(&["model", "set", "fast", "anthropic/small"], "").await;
    assert_eq!(client(&["model", "list"], "").await[0]["model"], "anthropic/small");

    assert_eq!((server.get("/healthz").await.status, server.get("/readyz").await.status), (200, 200));
    assert_eq!(process.stop(Signal::SIGTERM).await, Some(0));
    assert!(process.output().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}

#[tokio::test]
async fn check_reports_every_error_with_its_place() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("a.agent.abl"),
        "AGENT: A\nGOAL: \"Route\"\nHANDOFF:\n  - TO: Nobody\n    HISTORY: nnoe\n",
    )
    .unwrap();
    let (code, text, _) = finished(baton(&["check"]).arg(folder.path()), "").await;
    assert!(
        code == 1
            && text.contains("5 |     HISTORY: nnoe\n  |              ^^^^")
            && text.contains("did you mean `none`?"),
        "{text}"
    );
    let report: Value =
        serde_json::from_str(&finished(baton(&["check", "--format", "json"]).arg(folder.path()), "").await.1).unwrap();
    let errors: Vec<Value> = report["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|found| found["severity"] == "error")
        .map(|found| json!([found["code"], found["file"], found["line"], found["column"]]))
        .collect();
    assert_eq!(errors, [json!(["INVALID_HANDOFF_TARGET", "a.agent.abl", 4, 9]), json!(["E330", "a.agent.abl", 5, 14])]);
    assert!(finished(&mut baton(&["check", &library_path()]), "").await.1.contains("0 errors, 0 warnings, 0 notices"));
    assert_eq!(finished(&mut baton(&["check", "--colour"]), "").await.0, 2);
}

#[tokio::test]
async fn chat_shows_each_handoff() {
    let (code, text, _) =
        finished(&mut baton(&["chat", &library_path()]), "I want to renew a loan\nIt's M-9\nThe Overstory\n12\n4711\n")
            .await;
    let expected = [
        "[handoff] Front_Desk -> Renewals_Desk",
        "member_number = \"M-9\"",
        "0 sent, 4 withheld",
        "withheld: late_returns (hidden)",
        "Your PIN is the four digits",
        "The Overstory to be renewed for member M-9",
        "[completed]",
    ];
    assert!(code == 0 && expected.iter().all(|line| text.contains(line)) && !text.contains("How much"), "{text}");
}

//! Against servers built with the protocols' official Python SDKs. `SDK_PYTHON` is a Python that has them.

use std::process::Stdio;

use crate::remote::transcript_ending;
use crate::support::process::Process;
use crate::support::*;

async fn peer(script: &str) -> Option<(Process, String)> {
    let python = optional_path("SDK_PYTHON")?;
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = tokio::process::Command::new(python);
    command
        .arg(repository().join("crates/baton/tests/peers").join(script))
        .arg(port.to_string())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let process = Process::spawn(&mut command);
    process.line_with("Uvicorn running").await;
    Some((process, format!("http://127.0.0.1:{port}")))
}

#[tokio::test]
async fn mcp_tools_work_against_the_official_sdk() {
    let Some((_process, url)) = peer("mcp_server.py").await else { return };
    let abl = format!(
        r#"
AGENT: A
GOAL: "Look up"
TOOLS:
  shelf(isbn: string) -> {{shelf: string, copies: number}}
    type: mcp
    server: catalogue
    server_tool: find_book
  double(n: number) -> number
    type: mcp
    server: catalogue
FLOW:
  ask:
    REASONING: false
    GATHER: isbn
    CALL: shelf(isbn)
      AS: book
    ON_FAILURE:
      RESPOND: "No such book."
      THEN: ask
    CALL: double(book.copies)
    RESPOND: "{{{{book.shelf}}}} has half of {{{{result}}}}."
    THEN: COMPLETE
---
[mcp.catalogue]
url = "{url}/mcp"
"#
    );
    let chat = Server::with(&project(&abl), None).await.chat().await;
    assert!(chat.say("000").await.starts_with("No such book."));
    assert_eq!(chat.say("978-1").await, "S-978-1 has half of 6.");
}

#[tokio::test]
async fn a_remote_handoff_runs_over_several_turns_against_the_official_sdk() {
    let Some((process, url)) = peer("a2a_server.py").await else { return };
    let server = Server::start(None).await;
    for (path, timeout) in [("polled", "TIMEOUT: 30"), ("streaming", "TIMEOUT: 30"), ("pushing", "ASYNC: true")] {
        let mut sources = crate::delegates::with_partner(&format!("{url}/{path}"), "none", "");
        sources.values_mut().for_each(|text| *text = text.replace("TIMEOUT: 2", timeout));
        server.deploy(&sources).await;
        let chat = server.chat().await;
        chat.say("kim@example.org").await;
        chat.say("a note").await;
        transcript_ending(&chat, "You owe 1000.\nIntake sent you. Was the card with you?").await;
        assert_eq!(chat.server.get(&chat.path("")).await.body["agent"], "Partner");
        chat.say("yes").await;
        let said = transcript_ending(&chat, "Verdict: cleared after yes.").await;
        assert_eq!(said[said.len() - 2], "Reviewed.", "{path}");
    }

    let mut talk = Talk::new(&crate::delegates::with_partner(&format!("{url}/polled"), "last_1", ""), None).await;
    talk.expect(&[("kim@example.org", "Note?"), ("a slow review", "The partner is away.")]).await;
    process.line_with("cancelled a task").await;
}

#[tokio::test]
async fn requests_and_the_stand_ins_replies_fit_the_types_of_the_providers_sdks() {
    let Some(python) = optional_path("SDK_PYTHON") else { return };
    let (tools, model) =
        (Mock::in_turn([Reply::json(json!({"time": "12:00"}))]).await, Mock::start(providers::answer).await);
    let server = Server::start(None).await;
    let router = "INTENTS:\n  time: \"Asks the time\"\nBEHAVIOR:\n  role: router\nHANDOFF:\n  - TO: B\n    WHEN: \"it is late\"\nAGENT: B\nGOAL: \"Talk\"";
    for more in ["", "EXECUTION:\n  max_tokens: 500\n  enable_thinking: true\n  thinking_budget: 3000", router] {
        for name in providers::MODELS {
            server.put("/v1/models/default", json!({"model": name, "url": model.url, "api_key": "AKID:secret"})).await;
            server.deploy(&providers::clock_agent(&tools, &format!("    side_effects: false\n{more}"))).await;
            let chat = server.chat().await;
            chat.say("What do the clocks show?").await;
            chat.say("And what about tomorrow?").await;
        }
    }
    let exchanges = model.requests().into_iter().map(|request| {
        let headers = Value::from_iter(request.headers.keys().map(|name| (name.as_str(), request.header(name.as_str()))));
        let (protocol, url) = (providers::protocol_of(&request), format!("{}{}", model.url, request.uri));
        json!({"protocol": protocol, "url": url, "headers": headers, "body": request.text(), "events": providers::events(&request)})
    });
    let mut check = process::piped(python);
    check.arg(repository().join("crates/baton/tests/peers/provider_types.py"));
    let (status, checked, faults) = process::finished(&mut check, &Value::from_iter(exchanges).to_string()).await;
    assert_eq!((status, checked.trim()), (0, "chat converse gemini messages responses"), "{faults}");
}

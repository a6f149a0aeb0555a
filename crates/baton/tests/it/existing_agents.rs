//! `examples/existing-agents`, with the real frameworks and a scripted model behind them.

use baton::folder::Folder;

use crate::docs::{blocks, run_as_written};
use crate::support::process::{Process, sdk_python};
use crate::support::*;

const SIGNING_SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

fn example() -> std::path::PathBuf {
    repository().join("examples/existing-agents")
}

fn example_on(port: &str) -> baton_abl::Sources {
    let mut sources = Folder::read(&example()).unwrap().sources;
    sources.values_mut().for_each(|text| *text = text.replace("9001", port));
    sources
}

fn free_port() -> String {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string()
}

fn is_for_rebooking(request: &mock::Request) -> bool {
    request.tool("change_flight").is_some()
}

/// Each specialist asks a question, calls its tool with the answer, and then tells the result.
async fn specialists_model() -> Mock {
    Mock::start(|request| match (is_for_rebooking(request), request.conversation().len(), request.follows_tool()) {
        (true, 1, _) => say("Which day would you like to fly?"),
        (true, _, false) => call("change_flight", json!({"booking_reference": "QX7P2L", "day": request.last_text()})),
        (true, _, true) => say(&format!("You now fly on {}.", request.last_text())),
        (false, 1, _) => say("What does the bag look like?"),
        (false, _, false) => call("file_claim", json!({"description": request.last_text()})),
        (false, _, true) => say(&format!("Your claim is {}. We will write to [[pii:email:1]].", request.last_text())),
    })
    .await
}

fn model_settings(model: &Mock) -> [(&'static str, &str); 3] {
    [("OPENAI_BASE_URL", &model.url), ("OPENAI_API_KEY", "unused"), ("OPENAI_DEFAULT_MODEL", "scripted")]
}

#[tokio::test]
async fn neither_specialist_receives_what_its_route_withholds() {
    let Some(mut python) = sdk_python() else { return };
    let (model, port) = (specialists_model().await, free_port());
    python.args(["-m", "uvicorn", "adapters:app", "--port", &port]).current_dir(example().join("specialists"));
    let specialists = Process::spawn(python.envs(model_settings(&model)).env("BATON_SIGNING_SECRET", SIGNING_SECRET));
    let server = Server::start(None).await;
    server.put("/v1/secrets/specialists_signing_key", json!({"value": SIGNING_SECRET})).await;
    server.deploy(&example_on(&port)).await;
    specialists.line_with("Uvicorn running").await;

    let chat = server.chat_with(json!({"values": {"email": "kim@example.org"}})).await;
    chat.say("I need to change my flight, because I am having surgery").await;
    assert_eq!(chat.say("QX7P2L").await, "Which day would you like to fly?");
    assert!(chat.say("Friday").await.starts_with("You now fly on Friday at 09:40."));
    assert_eq!(chat.say("My suitcase is lost, with my insulin in it").await, "What does the bag look like?");
    assert!(chat.say("Green, with a dent").await.starts_with("Your claim is BAG-1. We will write to kim@example.org."));
    chat.say("I need to change my flight").await;

    let (rebooking, luggage): (Vec<_>, Vec<_>) = model.requests().into_iter().partition(is_for_rebooking);
    let never_sent = ["surgery", "insulin", "kim@example.org"];
    for (requests, given, withheld) in [
        (rebooking, ["QX7P2L", "Friday"], ["\\\"email\\\"", "Green", "BAG-1"]),
        (luggage, ["\\\"email\\\": \\\"[[pii:email:1]]", "Green"], ["QX7P2L", "Friday", "09:40"]),
    ] {
        let seen = String::from_iter(requests.iter().map(mock::Request::text));
        given.iter().for_each(|text| assert!(seen.contains(text), "{text} is not in {seen}"));
        withheld.iter().chain(&never_sent).for_each(|text| assert!(!seen.contains(text), "{text} is in {seen}"));
    }
    let receipts = chat.events("handoff").await;
    for (receipt, to, key) in
        [(&receipts[0], "Rebooking", "email"), (&receipts[1], "Lost_Luggage", "booking_reference")]
    {
        assert_eq!((&receipt["to"], &receipt["history"]["sent"]), (&json!(to), &json!(0)));
        assert!(receipt["withheld"].as_array().unwrap().iter().any(|withheld| withheld["key"] == key), "{receipt}");
    }
    let returned =
        Vec::from_iter(chat.events("thread_return").await.into_iter().map(|mut receipt| receipt["context"].take()));
    assert_eq!(returned, [json!({"departure": "Friday at 09:40"}), json!({"claim_number": "BAG-1"})]);

    let unsigned = Server::at(format!("http://127.0.0.1:{port}"), String::new(), String::new());
    assert_eq!(
        unsigned.post("/rebooking", json!({"type": "message", "session_id": "s", "text": "hi"})).await.status,
        401
    );
}

#[tokio::test]
async fn the_guide_quotes_the_example_and_runs_as_written() {
    let page = std::fs::read_to_string(repository().join("docs/existing-agents.md")).unwrap();
    let adapters = std::fs::read_to_string(example().join("specialists/adapters.py")).unwrap();
    blocks(&page, "python").iter().for_each(|quoted| assert!(adapters.contains(quoted), "{quoted}"));

    let Some(python) = optional_path("SDK_PYTHON") else { return };
    let (model, port) = (specialists_model().await, free_port());
    let folder = written(&example_on(&port));
    std::os::unix::fs::symlink(example().join("specialists"), folder.path().join("specialists")).unwrap();
    let path = format!("{}:{}", python.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let settings = [&model_settings(&model)[..], &process::NO_TELEMETRY, &[("PATH", &path)]].concat();
    let (output, _) = run_as_written(&page.replace("9001", &port), folder.path(), &settings).await;
    for shown in
        ["You now fly on Friday at 09:40.", r#""booking_reference":"QX7P2L""#, r#""sent":0"#, r#""key":"email""#]
    {
        assert!(output.contains(shown), "{shown}: {output}");
    }
}

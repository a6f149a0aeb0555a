//! `baton test`, `init`, `chat --save`, `traces` and `replay`.

use crate::support::process::{Process, baton, finished};
use crate::support::*;

async fn test_library(yaml: &str, arguments: &[&str]) -> (i32, String, tempfile::TempDir) {
    let mut sources = library();
    sources.insert("tests/one.yaml".into(), yaml.into());
    let folder = written(&sources);
    let (code, output, _) = finished(baton(&["test"]).args(arguments).current_dir(folder.path()), "").await;
    (code, output, folder)
}

#[tokio::test]
async fn every_example_is_clean_and_passes_its_tests_on_every_route() {
    embedder().await;
    let examples: Vec<_> =
        std::fs::read_dir(repository().join("examples")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(examples.len() >= 3);
    for example in examples {
        assert!(
            finished(baton(&["check"]).arg(&example), "").await.1.ends_with("0 errors, 0 warnings, 0 notices.\n"),
            "{example:?}"
        );
        let (code, output, _) = finished(baton(&["test"]).arg(&example).env_remove("BATON_EMBEDDINGS"), "").await;
        assert!(code == 0 && !output.contains("No test took"), "{output}");
    }
}

#[tokio::test]
async fn each_kind_of_assertion_can_fail_and_says_how() {
    for (expect, complaint) in [
        ("reply: Goodbye", "expected: \"Goodbye\"\n          actual: \"Which book would you like to renew?\""),
        ("reply_is: Which book", "the reply\n"),
        ("reply_lacks: [BOOK]", "should not contain"),
        ("agent: Fines_Desk", "the active agent"),
        ("status: completed", "the status"),
        ("values: {member_number: M-2}", "values.member_number"),
        ("receipt: {history: {sent: 1}}", "receipt.history.sent"),
        ("receipt: {context: {}}", "receipt.context.member_number\n        expected: nothing"),
        ("called: {Fines_Desk: {}}", "was not called"),
        ("not_called: [renw]", "no agent or tool `renw`"),
        ("saw: {Renewals_Desk: on holiday}", "Renewals_Desk never saw"),
        ("never_saw: {Renewals_Desk: m-1}", "Renewals_Desk saw \"m-1\""),
        ("never_saw: {Renewals_Desk: on holliday}", "occurs nowhere"),
        ("never_saw: {Fines_Desk: on holiday}", "has had no part"),
        ("never_saw: {Renewal_Desk: on holiday}", "did you mean `Renewals_Desk`?"),
        ("reply: []", "asserts nothing"),
        ("replies: Which", "unknown field `replies`"),
    ] {
        let yaml = format!(
            "steps:\n  - say: I want to renew a loan, member M-1, I am on holiday\n    expect:\n      {expect}"
        );
        let (code, output, _) = test_library(&yaml, &[]).await;
        assert!(code == 1 && output.contains(complaint), "{expect}: {output}");
    }
}

#[tokio::test]
async fn a_protected_value_that_crosses_counts_as_seen() {
    for (passed, code) in [("PASS: [word]", 1), ("SUMMARY: \"Checked\"", 0)] {
        let mut sources = project(&format!(
            "AGENT: A\nGOAL: \"Ask\"\nGATHER:\n  word:\n    PROMPT: \"Your word?\"\n    SENSITIVE: true\n\
             HANDOFF:\n  - TO: B\n    WHEN: word IS SET\n    {passed}\n    HISTORY: full\nAGENT: B\nGOAL: \"Help\""
        ));
        let steps = "steps:\n  - say: hello\n  - say: marzipan\n    expect:\n      never_saw: {B: marzipan}";
        sources.insert("tests/one.yaml".into(), steps.into());
        let (status, output, _) = finished(baton(&["test"]).arg(written(&sources).path()), "").await;
        assert_eq!((status, output.contains("B saw \"marzipan\"")), (code, code == 1), "{output}");
    }
}

#[tokio::test]
async fn an_unreadable_test_file_is_refused_with_its_cause() {
    for (yaml, cause) in [
        (format!("values: {}", "[".repeat(300_000)).as_str(), "over 1000 brackets open"),
        ("```yaml\nname: pasted\nsteps: []\n```", "line 1: this line is a Markdown code fence"),
        ("name:\u{a0}pasted\nsteps: []", "line 1: this line has a no-break"),
        ("name: pasted\nsteps:\n\t- say: hello", "line 3: YAML is indented with spaces"),
    ] {
        let (code, output, _) = test_library(yaml, &[]).await;
        assert!(code == 1 && output.contains(cause), "{output}");
    }
}

#[tokio::test]
async fn a_failure_shows_the_transcript_and_is_written_as_junit() {
    let yaml = "name: <good> & \"fine\"\nsteps:\n  - expect: {reply: Welcome}\n---\nsteps:\n  - say: I want to renew a loan, member M-1\n    expect: {agent: Nobody}";
    let (code, output, folder) = test_library(yaml, &["--junit", "out/junit.xml"]).await;
    assert!(
        code == 1 && output.contains("> I want to renew") && output.contains("[handoff] Front_Desk -> Renewals_Desk"),
        "{output}"
    );
    assert!(
        output.contains("No test took:\n  Front_Desk -> Fines_Desk when") && output.contains("1 passed, 1 failed"),
        "{output}"
    );
    let xml = std::fs::read_to_string(folder.path().join("out/junit.xml")).unwrap();
    assert!(
        xml.contains("tests=\"2\"") && xml.contains("failures=\"1\"") && xml.contains("&lt;good&gt; &amp;"),
        "{xml}"
    );
}

fn forecaster(tool: &Mock, goal: &str, more: &str) -> baton_abl::Sources {
    let abl = format!(
        "AGENT: A\nGOAL: \"{goal}\"\nTOOLS:\n  forecast(city: string) -> {{sky: string}}\n    side_effects: false\n{more}"
    );
    project(&format!("{abl}\n---\nname = \"test\"\n[tools.forecast]\nurl = \"{}\"", tool.url))
}

async fn weather() -> (Mock, Mock) {
    let model = Mock::start(|request| {
        if request.follows_tool() { say("It is clear.") } else { call("forecast", json!({"city": "Oslo"})) }
    });
    (model.await, Mock::in_turn([Reply::json(json!({"sky": "clear"}))]).await)
}

#[tokio::test]
async fn a_saved_chat_passes_with_no_model_or_tool_and_can_use_the_real_model_again() {
    let (model, tool) = weather().await;
    let folder = written(&forecaster(&tool, "Forecast", ""));
    let with_model = [("BATON_MODEL", "openai/m"), ("BATON_MODEL_URL", &model.url)];
    let chat = finished(
        baton(&["chat", "--save", "tests/oslo.yaml"]).envs(with_model).current_dir(folder.path()),
        "weather: #1?\n007\n",
    )
    .await;
    assert_eq!((chat.0, model.requests().len(), tool.requests().len()), (0, 4, 2));
    let (code, output, _) = finished(baton(&["test"]).arg(folder.path()), "").await;
    assert_eq!((code, model.requests().len()), (0, 4), "{output}");
    assert_eq!(finished(baton(&["test", "--real-model"]).envs(with_model).arg(folder.path()), "").await.0, 0);
    assert_eq!((model.requests().len(), tool.requests().len()), (8, 2));
}

#[tokio::test]
async fn init_replaces_nothing_and_completions_name_the_commands() {
    let folder = tempfile::tempdir().unwrap();
    let run = async |arguments: &[&str]| finished(baton(arguments).current_dir(folder.path()), "").await;
    assert_eq!(
        [run(&["init"]).await.0, run(&["check"]).await.0, run(&["test"]).await.0, run(&["init"]).await.0],
        [0, 0, 0, 1]
    );
    assert!(run(&["completions", "bash"]).await.1.contains("rotate-master-key"));
}

#[tokio::test]
async fn traces_shows_the_newest_events_and_follows_new_ones() {
    let server = Server::with(&library(), None).await;
    let renew = async |member: &str| server.chat().await.say(&format!("I want to renew a loan, member {member}")).await;
    let command = |arguments: &[&str]| {
        let mut command = baton(&["traces", "--type", "handoff", "--since", "1h"]);
        command.args(arguments).env("BATON_URL", &server.url).env("BATON_API_KEY", &server.key);
        command
    };
    for member in ["M-1", "M-2", "M-3"] {
        renew(member).await;
    }
    let members = |output: &str| {
        Vec::from_iter(
            output
                .lines()
                .map(|line| serde_json::from_str::<Value>(line).unwrap()["data"]["context"]["member_number"].clone()),
        )
    };
    assert_eq!(members(&finished(&mut command(&["-n", "2"]), "").await.1), ["M-2", "M-3"]);
    let following = Process::spawn(&mut command(&["-n", "1", "--follow"]));
    following.line_with("M-3").await;
    renew("M-4").await;
    following.line_with("M-4").await;
    assert_eq!(members(&following.output()), ["M-3", "M-4"]);
}

async fn replay(server: &Server, sources: &baton_abl::Sources) -> Value {
    let answer = server.post("/v1/projects/test/replays", json!({"files": sources})).await;
    assert_eq!(answer.status, 200, "{}", answer.body);
    answer.body["conversations"][0].clone()
}

fn changed(sources: &baton_abl::Sources, from: &str, to: &str) -> baton_abl::Sources {
    sources.iter().map(|(name, text)| (name.clone(), text.replace(from, to))).collect()
}

#[tokio::test]
async fn a_replay_reports_changed_routes_replies_and_crossings_and_stores_nothing() {
    let server = Server::with(&library(), None).await;
    let chat = server.chat().await;
    for text in ["I want to appeal a fine, write to kim@example.org", "M-5521", "4 dollars", "The drop box was locked"]
    {
        chat.say(text).await;
    }
    let stored = async || {
        server::rows_of(&server.database, &["conversations", "turns", "vault", "journal", "escalations"]).await
    };
    let (before, same) = (stored().await, replay(&server, &library()).await);
    assert_eq!(json!([same["turns"], same["differences"], same["uncovered"]]), json!([5, [], null]));
    let aspects = async |from, to| {
        let replayed = replay(&server, &changed(&library(), from, to)).await;
        assert!(!replayed.to_string().contains("kim@"), "{replayed}");
        Value::from_iter(
            replayed["differences"].as_array().unwrap().iter().map(|found| json!([found["turn"], found["aspect"]])),
        )
    };
    assert_eq!(aspects("How much is the fine?", "What does it come to, {{input}}?").await, json!([[2, "replies"]]));
    assert_eq!(aspects("HISTORY: summary_only", "HISTORY: full").await, json!([[3, "crossed"]]));
    assert_eq!(
        aspects("fine_amount > 50", "fine_amount > 1").await,
        json!([[3, "routing"], [3, "crossed"], [3, "replies"]])
    );
    assert_eq!(aspects("[retention]", "[pii]\ndetect = false\n[retention]").await, json!([[1, "protection"]]));
    assert_eq!(stored().await, before);
}

#[tokio::test]
async fn a_replay_answers_from_the_recording_and_says_where_that_gives_out() {
    let (model, tool) = weather().await;
    let remembers = "MEMORY:\n  session:\n    - home\n  persistent:\n    - user.town\nON_START:\n  - SET: before = user.town\n  - SET: user.town = home\n  - RESPOND: \"{{home}} {{before}} {{UNIQUE_ID()}}\"";
    let sources = forecaster(&tool, "Forecast", remembers);
    let server = Server::with(&sources, Some(&model)).await;
    server.chat_with(json!({"user_id": "u", "values": {"home": "Bergen"}})).await;
    let chat = server.chat_with(json!({"user_id": "u", "values": {"home": "Oslo"}})).await;
    assert!(chat.greeting.starts_with("Oslo Bergen"), "{}", chat.greeting);
    chat.say("weather?").await;

    let outcome = async |from, to| {
        let replayed = replay(&server, &changed(&sources, from, to)).await;
        json!([replayed["differences"], replayed["assumed_turns"], replayed["uncovered"]["turn"]])
    };
    assert_eq!(outcome("Forecast", "Forecast").await, json!([[], [], null]));
    assert_eq!(outcome("Forecast", "Forecast briefly").await, json!([[], [1], null]));
    assert_eq!(outcome("city: string", "city: string, days: number = 3").await, json!([[], [], 1]));
    assert_eq!(outcome("user.town", "user.place").await, json!([[], [], 0]));
    assert_eq!((model.requests().len(), tool.requests().len()), (2, 1));

    let folder = written(&changed(&sources, "{{home}} ", "Hello "));
    let (code, output, _) = finished(
        baton(&["replay"]).arg(folder.path()).env("BATON_URL", &server.url).env("BATON_API_KEY", &server.key),
        "",
    )
    .await;
    assert!(
        code == 1
            && output.contains("    - Oslo Bergen")
            && output.contains("    + Hello Bergen")
            && output.contains("2 different"),
        "{output}"
    );
}

//! `--mocks`, through the real binary.

use nix::sys::signal::Signal;

use crate::support::process::{Process, baton, finished};
use crate::support::*;

const LOCKERS: &str = r#"AGENT: Lockers
GOAL: "Say whether a locker is free"
TOOLS:
  locker(number: integer) -> {state: string}
    side_effects: false
FLOW:
  ask:
    REASONING: false
    GATHER:
      - number:
        prompt: "Which locker?"
        type: integer
    THEN: look
  look:
    REASONING: false
    CALL: locker(number)
    ON_SUCCESS:
      RESPOND: "It is {{result.state}}."
      THEN: ask
    ON_FAIL:
      RESPOND: "It failed: {{error.code}}."
      THEN: ask"#;

const MOCKS: &str = "tools:
  locker:
    $cases:
      - when: {number: 1}
        then: {state: free}
      - when: {number: 2}
        then: {$each: [{$fail: timeout}, {state: jammed}]}
      - then: {state: taken}
";

fn lockers(settings: &str, mocks: &str) -> tempfile::TempDir {
    let mut sources = project(&format!("{LOCKERS}\n---\nname = \"test\"\n{settings}"));
    sources.insert("mocks.yaml".into(), mocks.into());
    written(&sources)
}

async fn chat(folder: &std::path::Path, flags: &[&str], input: &str) -> (i32, String, String) {
    finished(baton(&["chat"]).args(flags).arg(folder), input).await
}

fn outcomes(output: &str) -> Vec<&str> {
    output.lines().filter_map(|line| line.strip_prefix("Lockers: It ")).collect()
}

#[tokio::test]
async fn a_tool_with_no_address_answers_by_its_arguments() {
    let folder = lockers("", MOCKS);
    let (code, output, log) = chat(folder.path(), &["--mocks"], "1\n2\n7\n2\n2\n").await;
    assert_eq!(code, 0, "{log}");
    assert_eq!(outcomes(&output), ["is free.", "failed: timeout.", "is taken.", "is jammed.", "failed: timeout."]);
}

#[tokio::test]
async fn mocks_answer_only_when_asked_to_and_then_nothing_is_called() {
    let real = Mock::in_turn([Reply::json(json!({"state": "real"}))]).await;
    let folder = lockers(&format!("[tools.locker]\nurl = \"{}\"", real.url), MOCKS);
    let flag_for = |text: &str| {
        std::fs::write(folder.path().join("other.yaml"), text).unwrap();
        format!("--mocks={}", folder.path().join("other.yaml").display())
    };
    for (text, outcome, logged) in [
        ("tools:\n  locker: {state: other}", "is other.", None),
        ("tools:\n  lockr: {state: other}", "failed: not_configured.", Some("did you mean `locker`?")),
        ("tools: {}", "failed: not_configured.", Some("`locker` has no mock; add it under `tools` in")),
        (
            "tools:\n  locker: {$cases: [{when: {number: 5}, then: {}}]}",
            "failed: not_configured.",
            Some("no case of `locker`"),
        ),
    ] {
        let (_, output, log) = chat(folder.path(), &[&flag_for(text)], "1\n").await;
        assert_eq!(outcomes(&output), [outcome], "{text}");
        assert!(logged.is_none_or(|line| log.contains(line)) && !log.contains("--mocks"), "{log}");
    }
    assert!(real.requests().is_empty());

    let (_, output, log) = chat(folder.path(), &[], "1\n").await;
    assert_eq!(outcomes(&output), ["is real."]);
    assert!(log.contains("add --mocks"), "{log}");
    let (code, _, log) = finished(&mut baton(&["serve", "--mocks"]), "").await;
    assert!(code == 2 && log.contains("unexpected argument '--mocks'"), "{log}");
}

#[tokio::test]
async fn a_faulty_file_stops_the_command_and_says_why() {
    for (mocks, complaint) in [
        ("locker: {state: free}", "unknown field `locker`, expected `tools`"),
        ("tools:\n\tlocker: {}", "line 2: YAML is indented with spaces"),
        ("tools:\n  locker: {$fail: broken}", "under `locker`: `$fail`: unknown variant `broken`"),
        ("tools:\n  locker: {$cases: [{when: {numbr: 1}, then: {}}]}", "no parameter `numbr`; did you mean `number`?"),
    ] {
        let (code, _, log) = chat(lockers("", mocks).path(), &["--mocks"], "").await;
        assert!(code == 1 && log.contains("mocks.yaml") && log.contains(complaint), "{log}");
    }
    let (code, _, log) = chat(lockers("", MOCKS).path(), &["--mocks=absent.yaml"], "").await;
    assert!(code == 1 && log.contains("absent.yaml is not a file"), "{log}");
}

#[tokio::test]
async fn dev_follows_edits_to_mocks_and_to_translations() {
    let (folder, data) = (lockers("", MOCKS), tempfile::tempdir().unwrap());
    let mut command = baton(&["dev", "--mocks"]);
    command.arg(folder.path()).env("BATON_DATA_DIR", data.path()).env("BATON_API_KEY", "dev-key");
    let mut process = Process::spawn(command.env("DATABASE_URL", server::empty_database().await));
    let listening = process.line_with("Baton is listening on").await;
    let server = Server::at(listening.rsplit(' ').next().unwrap().into(), String::new(), "dev-key".into());
    let chat = server.chat().await;
    assert!(chat.say("1").await.starts_with("It is free."));
    std::fs::write(folder.path().join("mocks.yaml"), MOCKS.replace("free", "reserved")).unwrap();
    assert!(chat.say("1").await.starts_with("It is reserved."));

    let with_key = LOCKERS.replace("}}.\"\n      THEN: ask\n", "}}.\"\n      MESSAGE_KEY: state\n      THEN: ask\n");
    std::fs::write(folder.path().join("agents/all.agent.abl"), with_key).unwrap();
    process.line_with("version 2").await;
    std::fs::create_dir_all(folder.path().join("locales/fr")).unwrap();
    std::fs::write(folder.path().join("locales/fr/lockers.json"), r#"{"state": "État : {{result.state}}"}"#).unwrap();
    process.line_with("version 3").await;
    assert!(server.chat_with(json!({"language": "fr"})).await.say("1").await.starts_with("État : reserved"));
    assert_eq!(process.stop(Signal::SIGINT).await, Some(0));
}

#[tokio::test]
async fn the_examples_can_be_tried_as_their_mocks_say() {
    embedder().await;
    let verified = "I want a refund\nkim@example.org\n482913";
    for (example, input, replies) in [
        (
            "support-desk",
            format!("{verified}\nA-1001\nyes\nwhere is my parcel?\nA-1002"),
            &["I have refunded $40.00", "Order A-1002 is on its way."][..],
        ),
        (
            "support-desk",
            format!("{verified}\nA-7\nA-5000"),
            &["cannot find order A-7", "could not look that order up"],
        ),
        ("support-desk", format!("{verified}\nA-2002"), &["[escalated"]),
        ("support-desk", "I want a refund\ndown@example.org\n482913".into(), &["could not check your code"]),
        ("clinic", "I need to refill my prescription\nInsulin\n3 April 1980\npens".into(), &["or vials?", "on Friday"]),
        ("clinic", "I need to refill my prescription\nCodeine\n3 April 1980".into(), &["cannot be reached"]),
    ] {
        let mut command = baton(&["chat", "--mocks"]);
        command.arg(repository().join("examples").join(example)).env_remove("BATON_EMBEDDINGS");
        let (code, output, log) = finished(&mut command, &input).await;
        assert_eq!((code, &*log), (0, ""));
        assert!(replies.iter().all(|reply| output.contains(reply)), "{output}");
    }
}

//! What a real HTTP tool is sent, and how its failures reach the user.
//!
//! The conversations about side effects are projects in `tests/fixtures/effects`. Their tools are scripted, and
//! `called` takes `"3"` for `3`, so these tests cover what those cannot.

use crate::support::*;

/// The fixture project of this name, with its `order` tool at `tool`, which has 300 ms to answer.
async fn ordering_from(fixture: &str, tool: &Mock) -> Talk {
    let folder = repository().join("crates/baton/tests/fixtures/effects").join(fixture);
    let abl = std::fs::read_to_string(folder.join("main.agent.abl")).unwrap();
    let text = format!("{abl}EXECUTION:\n  tool_timeout: 300\n---\n[tools.order]\nurl = \"{}\"", tool.url);
    Talk::new(&project(&text), None).await
}

fn bodies(tool: &Mock) -> Vec<Value> {
    tool.requests().iter().map(|request| request.json.clone()).collect()
}

#[tokio::test]
async fn a_corrected_argument_is_sent_with_its_declared_type() {
    let tool = Mock::in_turn([Reply::status(404), Reply::json(json!({}))]).await;
    let mut talk = ordering_from("after-a-failed-call", &tool).await;
    talk.expect(&[("P-14", "How many bags?"), ("3", "went wrong"), ("7700145", "Which detail")]).await;
    talk.expect(&[("plot 7700145", "Shall I"), ("yes", "Ordered")]).await;
    let sent = [json!({"plot_number": "P-14", "bags": 3}), json!({"plot_number": "7700145", "bags": 3})];
    assert_eq!(bodies(&tool), sent);
}

#[tokio::test]
async fn a_sensitive_number_is_sent_as_a_number() {
    let tool = Mock::in_turn([Reply::status(403), Reply::json(json!({}))]).await;
    let mut talk = ordering_from("secret-typed-again", &tool).await;
    talk.expect(&[("P-14", "gate code"), ("4821", "went wrong"), ("4812", "Shall I"), ("yes", "Ordered")]).await;
    let sent = [json!({"plot_number": "P-14", "code": 4821}), json!({"plot_number": "P-14", "code": 4812})];
    assert_eq!(bodies(&tool), sent);
}

#[tokio::test]
async fn a_call_that_timed_out_is_repeated_only_after_a_warning_and_a_yes() {
    let tool = Mock::in_turn([Reply::json(json!({})).held(), Reply::json(json!({}))]).await;
    let mut talk = ordering_from("after-a-failed-call", &tool).await;
    talk.expect(&[("P-14", "How many bags?"), ("3", "may have gone through"), ("thanks", "try again")]).await;
    talk.expect(&[("try again", "could do it twice"), ("yes", "Ordered")]).await;
    assert_eq!(tool.requests().len(), 2);
}

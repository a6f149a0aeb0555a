//! Intents, answers and personal data, read with no language model.
//!
//! How each type of answer is read is tested in `tests/fixtures/flows/typed-answers`.

use baton_engine::Start;

use crate::support::process::{baton, finished};
use crate::support::*;

const GYM: &str = r#"SUPERVISOR: Gym
GOAL: "Route"
INTENTS:
  cancel_membership: "The customer wants to end their membership."
  book_class: "The customer wants to reserve a place in a fitness class."
  lost_property: "The customer left something at the gym."
"#;

fn lines(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn gym() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("gym.agent.abl"), GYM).unwrap();
    folder
}

#[tokio::test]
async fn classify_routes_paraphrases_and_leaves_the_rest() {
    let cases = [
        ("I'd like to quit and stop being a member", Some("cancel_membership")),
        ("can I get a spot in the aerobics lesson", Some("book_class")),
        ("I think I forgot my jacket in the locker room", Some("lost_property")),
        ("book a class", Some("book_class")),
        ("I don't want to cancel my membership", None),
        ("renew my membership", None),
        ("good evening", None),
        ("will it rain tomorrow", None),
        ("", None),
        (&"zq ".repeat(10_000), None),
    ];
    embedder().await;
    let (folder, input) = (gym(), cases.map(|(message, _)| message).join("\r\n"));
    let (code, output, errors) =
        finished(baton(&["classify"]).arg(folder.path()).env_remove("BATON_EMBEDDINGS"), &input).await;
    assert_eq!(code, 0, "{errors}");
    let categories: Vec<Value> = lines(&output).iter().map(|line| line["category"].clone()).collect();
    assert_eq!(categories, cases.map(|(_, category)| json!(category)), "{output}");
}

#[tokio::test]
async fn a_model_that_cannot_be_had_is_reported_once_and_words_still_route() {
    let (folder, hub) = (gym(), Mock::start(|_| Reply::json(json!("not the model"))).await);
    let mut command = baton(&["classify"]);
    command.arg(folder.path()).env_remove("BATON_EMBEDDINGS").env("HF_ENDPOINT", &hub.url);
    command.env("HOME", folder.path()).env("XDG_CACHE_HOME", folder.path());
    let (code, output, errors) = finished(&mut command, "book a class\nhello\n").await;
    assert_eq!((code, errors.matches("words alone").count()), (0, 1), "{errors}");
    assert!(errors.contains("SHA-256") && lines(&output)[0]["category"] == "book_class");

    let (code, _, errors) = finished(command.env("BATON_EMBEDDINGS", folder.path()), "").await;
    assert!(code == 1 && errors.contains("model_quantized.onnx"), "{errors}");
}

#[tokio::test]
async fn examples_teach_an_intent_its_own_words() {
    let taught = r#"SUPERVISOR: Gym
GOAL: "Route"
INTENTS:
  a: "First"
    EXAMPLES: ["the treadmill is broken", "a machine is out of order"]
  b: "Second"
    EXAMPLES: ["when do you open", "are you closed on Sunday"]
HANDOFF:
  - TO: Staff
    WHEN: intent.category == "b"

AGENT: Staff
GOAL: "Help"
"#;
    let mut talk = Talk::with_embedder(&project(taught), None, Start::default(), Some(&embedder().await)).await;
    for (message, category) in [("the rowing machine stopped working", "a"), ("what are your weekend hours", "b")] {
        talk.say(message).await;
        assert_eq!(talk.event("pipeline_classify")["intents"][0]["category"], category);
    }
}

#[tokio::test]
async fn redact_finds_each_kind_and_leaves_orders_amounts_and_dates() {
    let found = [
        ("card", "4111-1111-1111-1111"),
        ("card", "3782 822463 10005"),
        ("email", "a.b+c@mail.example.org"),
        ("phone", "+44 20 7946 0958"),
        ("phone", "(415) 555-0132"),
        ("email", "ann%40example.org"),
        ("phone", "415–555–0132"),
        ("ssn", "536-22-8174"),
        ("iban", "GB82 WEST 1234 5698 7654 32"),
        ("ip", "203.0.113.9"),
        ("ip", "2001:db8::7"),
    ];
    let kept = [
        "order 4155550132 cost $1,234.50",
        "on 2031-05-06 at 10:30",
        "invoice INV-2031-000482",
        "tracking number 9400111899223197428491",
        "version 1.2.3",
    ];
    let texts = found.iter().map(|(_, value)| format!("é: {value}.")).chain(kept.map(String::from));
    let input: String = texts.map(|text| format!("{}\n", json!(text))).collect();
    let output = lines(&finished(&mut baton(&["redact"]), &input).await.1);
    for ((kind, value), line) in found.iter().zip(&output) {
        assert_eq!(line["spans"], json!([{"kind": kind, "start": 4, "end": 4 + value.len()}]), "{value}");
        assert!(!line["text"].as_str().unwrap().contains(value));
    }
    assert_eq!(output[found.len()..].iter().map(|line| line["text"].as_str().unwrap()).collect::<Vec<_>>(), kept);

    let (_, output, _) = finished(&mut baton(&["redact"]), "\"4111111111111111 12/28 123\"").await;
    assert_eq!(lines(&output)[0]["text"], "[CARD] 12/28 [CREDENTIAL]");

    let (code, _, errors) = finished(&mut baton(&["redact"]), "\"fine\"\n4111111111111111\n").await;
    assert!(code == 1 && errors.contains("line 2") && !errors.contains("4111"), "{errors}");
}

#[tokio::test]
async fn an_answer_to_a_phone_question_is_protected_even_when_it_is_refused() {
    let abl = r#"AGENT: A
GOAL: "Ask"
GATHER:
  callback:
    PROMPT: "Where?"
    TYPE: phone
"#;
    let mut talk = Talk::new(&project(abl), None).await;
    talk.expect(&[("hi", "Where?"), ("07700900123", "Where?")]).await;
    assert_eq!(baton_privacy::show_tokens(&talk.message(2)), "[[pii:phone:1]]");
}

#[tokio::test]
async fn a_correction_of_a_passed_value_is_not_taken_as_the_answer() {
    let exchanges = [
        ("I want to renew a loan", "member number?"),
        ("M-1", "Which book"),
        ("actually my member number is M-2", "Which book"),
    ];
    Talk::new(&library(), None).await.expect(&exchanges).await;
}

//! Intents, answers and personal data, read with no language model.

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
    let taught = "SUPERVISOR: Gym\nGOAL: \"Route\"\nINTENTS:\n  a: \"First\"\n    EXAMPLES: [\"the treadmill is broken\", \"a machine is out of order\"]\n  b: \"Second\"\n    EXAMPLES: [\"when do you open\", \"are you closed on Sunday\"]\nHANDOFF:\n  - TO: Staff\n    WHEN: intent.category == \"b\"\nAGENT: Staff\nGOAL: \"Help\"";
    let mut talk = Talk::with_embedder(&project(taught), None, Start::default(), Some(&embedder().await)).await;
    for (message, category) in [("the rowing machine stopped working", "a"), ("what are your weekend hours", "b")] {
        talk.say(message).await;
        assert_eq!(talk.event("pipeline_classify")["intents"][0]["category"], category);
    }
}

#[tokio::test]
async fn answers_are_read_as_people_type_them_and_never_guessed() {
    let colours = "enum\n    options: [red, green, blue]";
    let cases = [
        ("order_number", "string", "my order is A100 and it arrived broken", Some("A100")),
        ("order_number", "string", "not A100, I mean A200", Some("A200")),
        ("order_number", "string", "either A100 or A200", None),
        ("order_number", "string", "I ordered 2 shirts", None),
        ("order_number", "string", "I bought it on 12/05/2030", None),
        ("order_number", "string", "it's 42", Some("42")),
        ("account_id", "string", "use account 5512", Some("5512")),
        ("order_number", "string", "I don't have it, my zip is 94107", None),
        ("price", "currency", "12 euros 50", Some("12.5")),
        ("price", "currency", "half of the $80", None),
        ("count", "integer", "3 hundred", Some("300")),
        ("count", "integer", "2 adults and 2 children", None),
        ("count", "integer", "me plus 3", None),
        ("day", "date", "12 March 85", Some("1985-03-12")),
        ("day", "date", "15-Jan-2031", Some("2031-01-15")),
        ("day", "date", "Fri pls", Some("a Friday")),
        ("day", "date", "first Monday of February", None),
        ("time", "datetime", "6 May 2031 in the evening at 8:30", Some("2031-05-06T20:30:00Z")),
        ("time", "datetime", "6 May 2031 at 3.30pm", Some("2031-05-06T15:30:00Z")),
        ("time", "datetime", "6 May 2031 at three pm", Some("2031-05-06T15:00:00Z")),
        ("time", "datetime", "2031-05-06 14:00", Some("2031-05-06T14:00:00Z")),
        ("time", "datetime", "6 May 2031 at 9", None),
        ("time", "datetime", "6 May 2031 2-4pm", None),
        ("time", "datetime", "6 May 2031 3pm EST", None),
        ("agreed", "boolean", "that works, thanks", Some("true")),
        ("phone", "phone", "+44 (0)20 7946 0958", Some("+442079460958")),
        ("email", "email", "it's...kim@example.org", Some("kim@example.org")),
        ("price", "currency", "two grand", Some("2000")),
        ("price", "currency", "half a million", None),
        ("price", "currency", "one sec", None),
        ("price", "currency", "I bought 2 tickets", None),
        ("price", "currency", "40 thanks", Some("40")),
        ("count", "integer", "I want 3", Some("3")),
        ("count", "integer", "57cm", Some("57")),
        ("count", "integer", "May 6", None),
        ("day", "date", "any day but Monday", None),
        ("day", "date", "I can't do Friday", None),
        ("day", "date", "a week from tomorrow", None),
        ("day", "date", "March 3rd, no the 4th", None),
        ("day", "date", "Monday 6 May 2031", None),
        ("day", "date", "Tuesday 6 May 2031", Some("2031-05-06")),
        ("agreed", "boolean", "right now I can't", None),
        ("agreed", "boolean", "ok let me think", None),
        ("agreed", "boolean", "yes if it's free", None),
        ("agreed", "boolean", "no worries, go ahead", Some("true")),
        ("agreed", "boolean", "yes I have one", Some("true")),
        ("agreed", "boolean", "absolutely not", Some("false")),
        ("agreed", "boolean", "I do not", Some("false")),
        ("colour", colours, "anything but red", None),
        ("colour", colours, "red is too loud, green", Some("green")),
        ("colour", colours, "I want blue", Some("blue")),
        ("price", "currency", "it's forty-two dollars", Some("42")),
        ("price", "currency", "1.234,50 €", Some("1234.5")),
        ("price", "currency", "$1,234.50", Some("1234.5")),
        ("price", "currency", "maybe 20 or 30", None),
        ("count", "integer", "１２", Some("12")),
        ("count", "integer", "3, no wait, 4", Some("4")),
        ("count", "integer", "I don't know", None),
        ("day", "date", "on the 6th of May 2031", Some("2031-05-06")),
        ("day", "date", "31 February 2031", None),
        ("agreed", "boolean", "yep", Some("true")),
        ("agreed", "boolean", "nah, thanks", Some("false")),
        ("agreed", "boolean", "not sure", None),
        ("colour", colours, "the second one", Some("green")),
        ("colour", colours, "BLUE please", Some("blue")),
        ("colour", colours, "red or blue?", None),
        ("phone", "phone", "call +44 20 7946 0958 thanks", Some("+442079460958")),
    ];
    let mut misread = Vec::new();
    for (name, kind, answer, expected) in cases.into_iter().chain([("day", "date", "next Friday", Some("a Friday"))]) {
        let abl = format!(
            "AGENT: A\nGOAL: \"Ask\"\nFLOW:\n  ask:\n    REASONING: false\n    GATHER:\n      - {name}:\n        prompt: \"Which {name}?\"\n        type: {}\n    THEN: tell\n  tell:\n    REASONING: false\n    RESPOND: \"={{{{{name}}}}}\"\n    THEN: COMPLETE",
            kind.replace('\n', "\n    ")
        );
        let reply = Talk::new(&project(&abl), None).await.say(answer).await;
        let is_friday =
            |day: &str| day.parse::<chrono::NaiveDate>().is_ok_and(|day| day.format("%a").to_string() == "Fri");
        let read = reply.strip_prefix('=').map(|value| if is_friday(value) { "a Friday" } else { value });
        misread.extend((read != expected).then(|| format!("{answer:?} gave {reply:?}")));
    }
    assert!(misread.is_empty(), "{}", misread.join("\n"));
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
    let abl = "AGENT: A\nGOAL: \"Ask\"\nGATHER:\n  callback:\n    PROMPT: \"Where?\"\n    TYPE: phone";
    let mut talk = Talk::new(&project(abl), None).await;
    talk.expect(&[("hi", "Where?"), ("07700900123", "Where?")]).await;
    assert_eq!(baton_privacy::show_tokens(&talk.message(2)), "[[pii:phone:1]]");
}

#[tokio::test]
async fn odd_fields_and_answers_are_read_like_any_other() {
    let abl = r#"AGENT: A
GOAL: "Test"
GATHER:
  order_number:
    PROMPT: "What is your order number?"
  price:
    PROMPT: "Price?"
    TYPE: enum
    OPTIONS: ["$", "$$"]
  system:
    PROMPT: "Which system is down?"
    TYPE: text
ESCALATE:
  triggers:
    - WHEN: system IS SET
      REASON: "Outage""#;
    let exchanges = [
        ("hello", "order number?"),
        ("it is ", "order number"),
        ("A-77", "Price?"),
        ("option 2", "Which system"),
        ("payroll", "person"),
    ];
    Talk::new(&project(abl), None).await.expect(&exchanges).await;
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

//! Authors' translations, `TYPE: time` and `confirm_prompt`.

use baton_abl::Sources;
use baton_engine::{Start, Update};

use crate::support::process::{baton, finished};
use crate::support::*;

fn with_files(abl: &str, files: &[(&str, &str)]) -> Sources {
    let mut sources = project(abl);
    sources.extend(files.iter().map(|(path, text)| (path.to_string(), text.to_string())));
    sources
}

async fn talk_in(language: &str, sources: &Sources) -> Talk {
    let update = Update { language: Some(language.into()), ..Update::default() };
    Talk::starting(sources, None, Start { update, ..Start::default() }).await
}

/// Each error and warning as `CODE file:line`.
fn findings(sources: &Sources) -> Vec<String> {
    let found = baton_abl::compile(sources).diagnostics.into_iter();
    let serious = found.filter(|found| found.severity != baton_abl::Severity::Notice);
    serious.map(|found| format!("{} {}:{}", found.code, found.at.file, found.at.line)).collect()
}

const FERRY: &str = r#"AGENT: Ferry_Desk
GOAL: "Greet a passenger"
MESSAGES:
  deck: "deck from messages"
ON_START:
  - SET: pier = 4
  - RESPOND: "hello beside the key"
    MESSAGE_KEY: greeting.hello
  - RESPOND: "deck beside the key"
    MESSAGE_KEY: deck
  - RESPOND: "bye beside the key"
    MESSAGE_KEY: bye"#;

#[tokio::test]
async fn the_most_specific_text_wins() {
    let folder = written(&with_files(
        FERRY,
        &[
            ("locales/pt-BR/_shared.json", r#"{"greeting": {"hello": "oi, cais {{pier}}"}, "deck": ""}"#),
            ("locales/pt/FERRY_DESK.json", "\u{feff}{\r\n\"greeting.hello\": \"olá\",\r\n\"bye\": \"adeus\"}"),
            ("locales/pt/_shared.json", r#"{"bye": "tchau", "deck": "convés"}"#),
            ("locales/en/ferry_desk.json", r#"{"bye": "cheerio"}"#),
        ],
    ));
    for (arguments, expected) in [
        (&["--language", "pt-BR"][..], ["oi, cais 4", "convés", "adeus"]),
        (&["--language", "PT_br"], ["oi, cais 4", "convés", "adeus"]),
        (&["--language", "pt-PT"], ["olá", "convés", "adeus"]),
        (&["--language", "fi"], ["hello beside the key", "deck from messages", "bye beside the key"]),
        (&[], ["hello beside the key", "deck from messages", "cheerio"]),
    ] {
        let (code, output, log) = finished(baton(&["chat"]).arg(folder.path()).args(arguments), "").await;
        assert_eq!((code, log.contains("warning")), (0, false), "{log}");
        assert_eq!(Vec::from_iter(output.lines()), expected.map(|text| format!("Ferry_Desk: {text}")), "{arguments:?}");
    }
}

#[tokio::test]
async fn the_first_listed_language_is_the_default() {
    let abl = format!("{FERRY}\n---\nlanguages = [\"nl\", \"en\"]");
    let sources = with_files(&abl, &[("locales/nl/_shared.json", r#"{"bye": "doei"}"#)]);
    assert!(Talk::new(&sources, None).await.greeting.ends_with("doei"));
    assert!(talk_in("en", &sources).await.greeting.ends_with("bye beside the key"));
}

#[tokio::test]
async fn a_deployed_version_keeps_its_translations() {
    let server = Server::start(None).await;
    let folder = written(&with_files(
        &format!("{FERRY}\n---\nname = \"test\""),
        &[("locales/it/_shared.json", r#"{"bye": "arrivederci"}"#)],
    ));
    let mut deploy = baton(&["deploy"]);
    deploy.arg(folder.path()).env("BATON_URL", &server.url).env("BATON_API_KEY", &server.key);
    let (code, _, log) = finished(&mut deploy, "").await;
    assert_eq!(code, 0, "{log}");
    let greeting = server.chat_with(json!({"language": "it"})).await.greeting;
    assert!(greeting.ends_with("arrivederci"), "{greeting}");
}

#[tokio::test]
async fn a_message_key_rewords_the_text_beside_it_wherever_it_stands() {
    let step = |body: &str| format!("FLOW:\n  only:\n    REASONING: false\n{body}\n    THEN: COMPLETE");
    let aside = |kind: &str| {
        let entry = "      - INTENT: prices\n        KEYWORDS: [prices]\n        MESSAGE_KEY: line\n        RESPOND: \"Original\"";
        step(&format!("    GATHER:\n      - seats:\n        type: integer\n    {kind}:\n{entry}"))
    };
    let fields = "      FIELDS:\n        - seats:\n          prompt: \"Seats?\"";
    let branch = "  BRANCHES:\n    - IF: true\n      MESSAGE_KEY: line";
    for (body, message) in [
        (step("    RESPOND: \"Original\"\n    MESSAGE_KEY: line"), Some("hi")),
        (step("    MESSAGE_KEY: line\n    RESPOND: \"Original\""), Some("hi")),
        (step("    MESSAGE_KEY: line\n    PROMPT: \"Original\"\n    GATHER: [seats]"), Some("hi")),
        (step(&format!("    GATHER:\n      PROMPT: \"Original\"\n      MESSAGE_KEY: line\n{fields}")), Some("hi")),
        (step(&format!("    GATHER:\n      MESSAGE_KEY: line\n      PROMPT: \"Original\"\n{fields}")), Some("hi")),
        (step(&format!("    GATHER:\n      MESSAGE_KEY: line\n{}", fields.replace("Seats?", "Original"))), Some("hi")),
        (aside("DIGRESSIONS"), Some("prices")),
        (aside("SUB_INTENTS"), Some("prices")),
        ("ON_START:\n  MESSAGE_KEY: line\n  RESPOND: \"Original\"".into(), None),
        (format!("ON_START:\n  RESPOND: \"Other\"\n{branch}\n      RESPOND: \"Original\""), None),
        (format!("ON_START:\n  RESPOND: \"Original\"\n{branch}"), None),
    ] {
        let sources =
            with_files(&format!("AGENT: A\nGOAL: \"g\"\n{body}"), &[("locales/de/a.json", r#"{"line": "Übersetzt"}"#)]);
        for (language, said, unsaid) in [("de", "Übersetzt", "Original"), ("fr", "Original", "Übersetzt")] {
            let mut talk = talk_in(language, &sources).await;
            let mut replies = talk.greeting.clone();
            if let Some(message) = message.filter(|_| talk.status() == "active") {
                replies += &talk.say(message).await;
            }
            assert!(replies.contains(said) && !replies.contains(unsaid), "{language}: {replies:?}\n{body}");
        }
    }
}

fn texter(value: &str, shop: &Mock) -> Sources {
    let abl = format!(
        r#"AGENT: Texter
GOAL: "Send a text"
MEMORY:
  session:
    - margin
      MODEL_VISIBLE: false
TOOLS:
  send_text(body: string) -> {{sent: boolean}}
FLOW:
  ask:
    REASONING: false
    SET: margin = 37
    GATHER:
      - note:
        prompt: "{{{{locale.ask}}}}"
        type: text
    THEN: send
  send:
    REASONING: false
    CALL: send_text
      WITH:
        body: {value}
    ON_SUCCESS:
      RESPOND: "Sent."
      THEN: COMPLETE
    ON_FAIL:
      RESPOND: "Failed with {{{{error.code}}}}."
      THEN: COMPLETE
---
[tools.send_text]
url = "{}/send""#,
        shop.url
    );
    with_files(
        &abl,
        &[("locales/es/texter.json", r#"{"ask": "¿Qué nota?", "sms": {"body": "Nota: {{note}}{{margin}}"}}"#)],
    )
}

#[tokio::test]
async fn an_argument_prints_an_entry_and_the_tool_is_not_called_without_one() {
    for (value, sent) in [
        ("locale.sms.body", "Nota: {{locale.ask}}"),
        ("\"{{locale.sms.body}}\"", "Nota: {{locale.ask}}"),
        ("\"[{{locale.sms.body}}]\"", "[Nota: {{locale.ask}}]"),
    ] {
        let shop = Mock::in_turn([Reply::json(json!({"sent": true}))]).await;
        let sources = texter(value, &shop);
        let mut talk = talk_in("es", &sources).await;
        assert_eq!(talk.greeting, "¿Qué nota?");
        talk.expect(&[("{{locale.ask}}", "Sent.")]).await;
        assert_eq!(shop.requests()[0].json, json!({"body": sent}), "{value}");

        talk_in("fr", &sources).await.expect(&[("ready at noon", "Failed with LOCALE_KEY_MISSING.")]).await;
        assert_eq!(shop.requests().len(), 1, "{value}");
    }
}

#[test]
fn a_faulty_file_is_reported_with_its_line() {
    for (path, text, expected) in [
        ("locales/de/ferry_desk.json", "{\n\"bye\": \"a\",\n}", "INVALID_LOCALE_FILE locales/de/ferry_desk.json:3"),
        ("locales/de/_shared.json", "", "INVALID_LOCALE_FILE locales/de/_shared.json:1"),
        ("locales/de/_shared.json", "[\"bye\"]", "INVALID_LOCALE_FILE locales/de/_shared.json:1"),
        ("locales/de/_shared.json", "{\"a\": {\r\n\"b\": 4}}", "INVALID_LOCALE_FILE locales/de/_shared.json:2"),
        ("locales/de/_shared.json", "{\n\n\"bye\": \"{{pier\"}", "INVALID_TEMPLATE locales/de/_shared.json:3"),
        (
            "locales/de/_shared.json",
            "{\"a.b\": \"x\",\n\"a\": {\"b\": \"y\"}}",
            "DUPLICATE_KEY locales/de/_shared.json:2",
        ),
        ("locales/de/_shared.json", "{\n\"a\": \"{{locale.a}}\"}", "LOCALE_KEY_MISPLACED locales/de/_shared.json:2"),
        ("locales/de/_shared.json", "{\0\"\0", "SYNTAX locales/de/_shared.json:1"),
        ("locales/de/ferry-desk.json", "{}", "LOCALE_UNKNOWN_AGENT locales/de/ferry-desk.json:1"),
        ("locales/German/_shared.json", "{}", "INVALID_LANGUAGE_TAG locales/German/_shared.json:1"),
        ("locales/de.json", "{}", "INVALID_LOCALE_FILE locales/de.json:1"),
        ("baton.toml", "languages = [\"en\",\n\"pt_BR\"]", "INVALID_LANGUAGE_TAG baton.toml:2"),
    ] {
        let mut found = findings(&with_files(FERRY, &[(path, text)]));
        // No agent uses these keys.
        found.retain(|finding| !finding.starts_with("UNKNOWN_MESSAGE_KEY"));
        assert_eq!(found, [expected], "{text}");
    }
}

#[test]
fn locale_files_count_towards_the_limits() {
    let deep = format!("{}\"x\"{}", "{\"a\":".repeat(5_000), "}".repeat(5_000));
    let long_key = format!("{{\"{}\": \"x\"}}", "k".repeat(300));
    for text in [deep, long_key] {
        let sources = with_files(FERRY, &[("locales/de/_shared.json", &text)]);
        assert_eq!(findings(&sources), ["LIMIT_EXCEEDED locales/de/_shared.json:1"]);
    }
    let shared = Value::from_iter((0..1_000).map(|number| (format!("key{number}"), "text"))).to_string();
    let is_over = |agents: usize| {
        let abl = String::from_iter((0..agents).map(|number| format!("AGENT: A{number}\nGOAL: \"g\"\n")));
        let sources = with_files(&abl, &[("locales/de/_shared.json", &shared)]);
        baton_abl::compile_within(&sources, 1 << 20).program.is_cut_short
    };
    assert_eq!((is_over(1), is_over(100)), (false, true));
}

#[test]
fn a_key_may_only_be_printed_whole() {
    for (lines, expected) in [
        ("  - RESPOND: \"{{locale.deck}}\"", &[][..]),
        ("  - RESPOND: \"{{locale.decks}}\"", &["LOCALE_KEY_MISSING"]),
        ("  - RESPOND: \"{{UPPER(locale.deck)}}\"", &["LOCALE_KEY_MISPLACED"]),
        ("  - RESPOND: \"{{#if locale.deck}}a{{/if}}\"", &["LOCALE_KEY_MISPLACED"]),
        ("  - SET: sign = locale.deck + \"!\"", &["LOCALE_KEY_MISPLACED"]),
        ("  - SET: locale = {deck: 1}\n  - SET: sign = locale.deck + 1", &[]),
    ] {
        let found = complaints(&project(&format!("{FERRY}\n{lines}")));
        assert_eq!(Vec::from_iter(found.iter().map(|(code, _)| code.as_str())), expected, "{lines}");
    }
}

#[test]
fn a_translation_cannot_carry_a_value_past_a_policy() {
    let abl = |route: &str| {
        format!(
            r#"AGENT: Gate
GOAL: "Board a passenger"
MEMORY:
  session:
    - fare
    - sign
    - risk
      MODEL_VISIBLE: false
FLOW:
  board:
    REASONING: false
    SET:
      fare = 12
      risk = 3
      sign = locale.sign
    RESPOND: "Welcome"
    MESSAGE_KEY: hello
    THEN: HANDOFF Cafe
HANDOFF:
  - TO: Cafe
    WHEN: input == "coffee"
    {route}

AGENT: Cafe
GOAL: "Sell coffee"
ACCEPTS:
  sign:
    TYPE: string
    REQUIRED: false
---
[[policy.never]]
field = "Gate.fare"
reaches = "Cafe""#
        )
    };
    let (talks, passes) = ("HISTORY: full", "HISTORY: none\n    PASS: [sign]");
    let summarises = "HISTORY: none\n    SUMMARY: \"{{locale.sign}}\"";
    for (route, owner, entries, expected) in [
        (talks, "gate", r#"{"hello": "Hallo", "sign": "A"}"#, None),
        (talks, "gate", r#"{"hello": "Hallo, {{fare}}", "sign": "A"}"#, Some("POLICY_VIOLATION")),
        (talks, "gate", r#"{"hello": "Hallo, {{risk}}", "sign": "A"}"#, Some("HIDDEN_VALUE_PRINTED")),
        (talks, "_shared", r#"{"hello": "Hallo, {{risk}}", "sign": "A"}"#, Some("HIDDEN_VALUE_PRINTED")),
        (passes, "gate", r#"{"hello": "Hallo, {{fare}}", "sign": "A"}"#, None),
        (passes, "gate", r#"{"hello": "Hallo", "sign": "{{fare}}"}"#, Some("POLICY_VIOLATION")),
        // The cafe has this line too, and would fill it from the gate's working data.
        (passes, "_shared", r#"{"clarify": "Wie bitte? {{fare}}", "sign": "A"}"#, Some("POLICY_VIOLATION")),
        (summarises, "gate", r#"{"sign": "A"}"#, Some("LOCALE_KEY_MISPLACED")),
    ] {
        let found = complaints(&with_files(&abl(route), &[(&format!("locales/de/{owner}.json"), entries)]));
        let codes = Vec::from_iter(found.iter().map(|(code, _)| code.as_str()));
        assert_eq!(codes, Vec::from_iter(expected), "{route}, {owner}: {entries}");
    }
}

#[tokio::test]
async fn a_time_is_hours_and_minutes() {
    let sources = project(
        r#"AGENT: Crossing
GOAL: "Book a crossing"
ACCEPTS:
  leaves:
    TYPE: time
ON_START:
  - RESPOND: "{{'09:05' < '17:30'}} {{'17:30' < '09:05'}}""#,
    );
    let program = baton_abl::compile(&sources).program;
    let agent = &program.agents["Crossing"];
    let schema = &agent.handoff_schema()["properties"]["leaves"];
    let pattern = regex::Regex::new(schema["pattern"].as_str().unwrap()).unwrap();
    for (text, fits) in
        [("00:00", true), ("23:59", true), ("24:00", false), ("9:05", false), ("09:05:00", false), ("2 pm", false)]
    {
        assert_eq!((agent.check_entry("leaves", &json!(text)).is_ok(), pattern.is_match(text)), (fits, fits), "{text}");
    }
    assert_eq!(Talk::new(&sources, None).await.greeting, "true false");

    let by_entity = "AGENT: A\nGOAL: \"g\"\nENTITIES:\n  slot:\n    type: time\nGATHER:\n  at:\n    entity_ref: slot";
    let program = baton_abl::compile(&project(by_entity)).program;
    assert_eq!(program.agents["A"].gather[0].kind, baton_abl::program::FieldKind::Time);
}

#[test]
fn an_approval_prints_only_the_parameters_that_the_user_may_see() {
    let sources = |prompt: &str, translated: &str| {
        let library = format!(
            "TOOLS:\n  pay(amount: number, till: string = \"7\") -> {{}}\n    confirm_prompt: \"{prompt}\"\n    \
             parameters:\n      till:\n        hidden: true"
        );
        let entries = json!({"tool_confirmation_pay": translated}).to_string();
        let abl = "AGENT: A\nGOAL: \"g\"\nTOOLS:\n  file: \"./till.tools.abl\"";
        with_files(abl, &[("agents/till.tools.abl", &library), ("locales/de/_shared.json", &entries)])
    };
    let sound = sources("Pay {{ROUND(amount)}}?", "{{amount}} zahlen?");
    assert_eq!(findings(&sound), [""; 0]);
    let program = baton_abl::compile(&sound).program;
    assert_eq!(program.agents["A"].tools["pay"].confirm_prompt.as_ref().unwrap().source, "Pay {{ROUND(amount)}}?");
    for (prompt, translated, expected) in [
        ("Pay at {{till}}?", "", "INVALID_CONFIRM_PROMPT agents/till.tools.abl:3"),
        ("Pay{{#if balance}} all{{/if}}?", "", "INVALID_CONFIRM_PROMPT agents/till.tools.abl:3"),
        ("Pay {{amount?", "", "INVALID_TEMPLATE agents/till.tools.abl:3"),
        ("Pay?", "An Kasse {{till}} zahlen?", "INVALID_CONFIRM_PROMPT locales/de/_shared.json:1"),
    ] {
        assert_eq!(findings(&sources(prompt, translated)), [expected], "{prompt}");
    }
}

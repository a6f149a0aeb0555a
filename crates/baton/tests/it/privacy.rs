//! Protected values are tokens everywhere but in front of their owner.

use nix::sys::signal::Signal;

use crate::support::process::Process;
use crate::support::*;

const CARD: &str = "4111 1111 1111 1111";
const EMAIL: &str = "robin.planted@example.org";
const PASSCODE: &str = "917304";
/// A sentence for each other kind, and the part of it that must not be found anywhere.
const OTHER_KINDS: [(&str, &str); 11] = [
    ("my name is Marisol Okonkwo", "Okonkwo"),
    ("I live at 48 Larkspur Avenue", "Larkspur"),
    ("I was born on 17 March 1974", "March 1974"),
    ("my passport number is X4471902", "X4471902"),
    ("my SSN is 219-09-9471", "219-09-9471"),
    ("my bank account number is 73310482", "73310482"),
    ("the routing number is 021000021", "021000021"),
    ("my IBAN is DE89370400440532013000", "DE8937"),
    ("call me on +44 20 7946 0958", "7946 0958"),
    ("I connect from 203.0.113.77", "203.0.113.77"),
    ("my access code is 604417", "604417"),
];

fn bank(tools: &str) -> baton_abl::Sources {
    project(&format!(
        r#"
AGENT: Verifier
GOAL: "Verify"
TOOLS:
  verify(code: string) -> object
GATHER:
  code:
    PROMPT: "What is your passcode?"
    TYPE: passcode
    VALIDATE: "^[0-9]{{6}}$"
    sensitive_display: mask
HANDOFF:
  - TO: Adviser
    WHEN: LENGTH(code) == 6
    HISTORY: full
AGENT: Adviser
GOAL: "Advise"
TOOLS:
  send(to: string) -> object
---
[tools.verify]
url = "{tools}/verify"
[tools.send]
url = "{tools}/send"
"#
    ))
}

#[tokio::test]
async fn planted_values_are_nowhere_at_rest_in_logs_spans_or_model_requests() {
    let collector = Mock::in_turn([Reply::Raw(200, Vec::new(), String::new())]).await;
    let tools = Mock::start(|request| {
        if request.uri == "/send" { Reply::json(json!({"sent_to": EMAIL, "card": CARD, "owner": {"surname": "Vasquez", "street": "Birkenweg 9", "dob": "1969-11-23"}})) } else { Reply::status(500) }
    })
    .await;
    let model = Mock::start(|request| match request.last_text() {
        _ if request.is_for("Verifier") => say("Thanks."),
        "mail me" => call("send", json!({"to": "[[pii:email:2]]"})),
        _ if request.follows_tool() => say(&format!("Sent to {EMAIL}.")).held(),
        _ => say("Verified."),
    })
    .await;
    let settings = [
        ("BATON_MODEL", "openai/m"),
        ("BATON_MODEL_URL", &model.url),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url),
        ("RUST_LOG", "debug"),
    ];
    let (mut process, server) = Process::serve(&Server::prepared().await, &settings).await;
    server.deploy(&bank(&tools.url)).await;
    let chat = server.chat_with(json!({"metadata": {"contact": EMAIL}})).await;
    chat.say(&format!("My card is {CARD} and my address is {EMAIL}")).await;
    assert_eq!(chat.say(&format!("it is {PASSCODE}")).await, "Verified.");
    chat.leave("mail me").await;
    model.received(4).await;
    chat.leave(&format!("I said {PASSCODE}, {EMAIL} and 4111-1111-1111-1111")).await;

    let in_flight = server::dump(&server.database).await;
    assert!(in_flight.lines().filter(|row| row.starts_with("inbox")).count() == 2 && in_flight.contains("journal"));
    model.release();
    chat.say(&OTHER_KINDS.map(|(sentence, _)| sentence).join(". ")).await;
    let (as_user, as_operator) = (chat.via(&server.as_role("chat").await).transcript().await, chat.transcript().await);
    assert_eq!(
        (as_user[0].as_str(), as_user[3].as_str()),
        (format!("My card is ****1111 and my address is {EMAIL}").as_str(), "***304")
    );
    assert_eq!(tools.requests()[0].json, json!({"to": EMAIL}));
    assert_eq!(chat.events("pii_plaintext_dispensed").await, [json!({"tool": "send", "fields": ["to"]})]);
    let traces = json!(server.list("/v1/traces?limit=1000").await).to_string();
    process.stop(Signal::SIGTERM).await;

    let sent = |mock: &Mock| mock.requests().iter().map(mock::Request::text).collect::<String>();
    let places = [
        in_flight,
        server::dump(&server.database).await,
        process.output(),
        sent(&collector),
        sent(&model),
        traces,
        as_operator.concat(),
    ];
    for (place, text) in places.iter().enumerate() {
        assert!(text.len() > 100, "place {place} is empty");
        let typed = [CARD, "4111-1111", "4111111111111111", "robin.planted", PASSCODE];
        let from_tool = ["Vasquez", "Birkenweg", "1969-11-23"];
        for planted in typed.into_iter().chain(from_tool).chain(OTHER_KINDS.map(|(_, part)| part)) {
            // Digits turn up by chance inside hashes, ids and times.
            let stands_alone =
                |(at, _): (usize, &str)| !text[..at].ends_with(|c: char| c.is_ascii_hexdigit() || c == '.');
            assert!(!text.match_indices(planted).any(stands_alone), "{planted} is in place {place}");
        }
    }
}

#[tokio::test]
async fn a_streamed_reply_is_protected_like_a_whole_one() {
    let reply = "Card [[pii:card:1]] and 5555 5555 5555 4444 belong to [[pii:email:2]], whose password is hunter22 as of today. That is all that I have on record for you.";
    let model = Mock::in_turn([say(reply)]).await;
    let chat = Server::with(&project("AGENT: A\nGOAL: \"Talk\""), Some(&model)).await.chat().await;
    let mut operator = chat.via(&chat.server.as_role("operator").await).socket("").await;
    let events = chat.via(&chat.server.as_role("chat").await).socket("").await.say(&format!("{CARD} {EMAIL}")).await;
    let seen = operator.turn().await;
    let seen: String =
        seen.iter().filter(|event| event["type"] == "delta").filter_map(|event| event["text"].as_str()).collect();
    assert!(
        seen.starts_with("Card [[pii:card:0]] and [[pii:card:0]] belong to [[pii:email:0]], whose password is [[pii:"),
        "{seen}"
    );
    let deltas: Vec<&str> =
        events.iter().filter(|event| event["type"] == "delta").map(|event| event["text"].as_str().unwrap()).collect();
    let expected = format!(
        "Card ****1111 and ****4444 belong to {EMAIL}, whose password is [REDACTED] as of today. That is all that I have on record for you."
    );
    assert!(deltas.len() > 2);
    assert_eq!((deltas.concat(), &events[events.len() - 2]["text"]), (expected.clone(), &json!(expected)));
}

#[tokio::test]
async fn a_token_opens_only_for_an_agent_that_holds_it_and_never_when_typed() {
    let tools = Mock::in_turn([Reply::json(json!({}))]).await;
    let model = Mock::start(|request| match request.last_text().strip_prefix("send ") {
        Some("secret") => call("send", json!({"to": "[[pii:code:2]]"})),
        Some(typed) => call("send", json!({"to": typed})),
        None => say("Noted."),
    })
    .await;
    let mut talk = Talk::new(&bank(&tools.url), Some(&model)).await;
    for text in [EMAIL, PASSCODE, "send secret", "send [[pii:email:1]]", "send \u{FDD0}email:1\u{FDD0}"] {
        talk.say(text).await;
    }
    assert!(model.seen_by("Adviser")[0].conversation().contains(&"[[pii:code:2]]"));
    let sent: Vec<Value> = tools.requests().iter().map(|request| request.json["to"].clone()).collect();
    assert_eq!(sent, ["[[ pii:email:1]]", "\u{FDD0}email:1\u{FDD0}"]);
}

#[tokio::test]
async fn a_sensitive_answer_is_read_locally_and_a_question_loses_its_digits() {
    let model = Mock::in_turn([say("Noted.")]).await;
    let mut talk = Talk::new(&bank("http://127.0.0.1:9"), Some(&model)).await;
    talk.expect(&[("hello", "passcode?"), ("12345", "doesn't look right")]).await;
    assert_eq!(model.requests().len(), 1);
    talk.expect(&[("Is it something like 55512 or five five?", "Noted.\nWhat is your passcode?")]).await;
    let asked = model.requests().pop().unwrap();
    assert_eq!(asked.last_text(), "Is it something like [[pii:value:2]] or [[pii:value:3]] [[pii:value:4]]");
    assert!(!asked.text().contains("12345") && asked.tool("_extract_entities").is_none());
    assert_eq!(talk.events("validation_failed").len(), 1);
}

const FORM: &str = r#"
AGENT: A
GOAL: "Collect"
GATHER:
  pin:
    TYPE: passcode
    sensitive_display: replace
  born:
    TYPE: date
    SENSITIVE: true
    TRANSIENT: true
  amount:
    TYPE: number
COMPLETE:
  - WHEN: amount IS SET AND born < "2000-01-01" AND SUBSTRING(pin, 0, 2) == "77"
    SET: copy = pin + "!"
    RESPOND: "{{amount}} {{pin}} {{copy}} {{MASK(pin, 'last2')}}"
---
[pii]
detect = false
"#;

#[tokio::test]
async fn sensitive_fields_stay_protected_through_corrections_repeats_and_computation() {
    let server = Server::with(&project(FORM), None).await;
    let chat = server.chat().await;
    for text in ["hello", "664422", "7 March 1984", "I said 7 march 1984", "no wait, my passcode should be 775533"] {
        chat.say(text).await;
    }
    let vault_rows =
        async || server::dump(&server.database).await.lines().filter(|row| row.starts_with("vault")).count();
    let before = vault_rows().await;
    assert_eq!(chat.say("20").await, "20 [PIN] [PIN]! ****33");
    let stored: String = server::dump(&server.database)
        .await
        .lines()
        .filter(|row| row.starts_with("turns") || row.starts_with("conversations"))
        .collect();
    assert!(["664422", "775533", "arch 1984", "1984-03"].iter().all(|value| !stored.contains(value)), "{stored}");
    // The date and its answer are erased, and two computed values are added.
    assert!(vault_rows().await < before + 2);
}

#[tokio::test]
async fn a_projects_own_pattern_becomes_a_token() {
    let model = Mock::in_turn([say("Noted [[pii:member:1]].")]).await;
    let mut talk =
        Talk::new(&project("AGENT: A\nGOAL: \"Talk\"\n---\n[pii.patterns]\nmember = 'LIB [0-9]{4}'"), Some(&model))
            .await;
    assert_eq!(talk.say("I am LIB 2291").await, "Noted LIB 2291.");
    assert_eq!(model.requests()[0].conversation(), ["I am [[pii:member:1]]"]);
}

#[tokio::test]
async fn a_secret_stays_from_the_model_when_it_is_corrected_or_repeated_in_another_form() {
    let abl = "AGENT: A\nGOAL: \"Verify\"\nGATHER:\n  card_last4:\n    PROMPT: \"Last four digits?\"\n    SENSITIVE: true\n\
        \x20 word:\n    PROMPT: \"Word?\"\n    SENSITIVE: true\n  pin:\n    PROMPT: \"PIN?\"\n    TYPE: passcode";
    let model = Mock::start(|_| say("Noted.")).await;
    let mut talk = Talk::new(&project(abl), Some(&model)).await;
    let later = ["sorry, those were actually 9876", "is bluewhale right?", "I typed 739104"];
    for message in ["hi", "4242", "My word is bluewhale.", "739 104"].iter().chain(&later) {
        talk.say(message).await;
    }
    let seen = model.text_seen_by("A");
    assert!(["those were actually", " right?", "I typed"].iter().all(|words| seen.contains(words)), "{seen}");
    assert!(["4242", "9876", "bluewhale", "739104"].iter().all(|secret| !seen.contains(secret)), "{seen}");
}

const MEMORABLE: &str = r#"
AGENT: A
GOAL: "Take a comment"
MEMORY:
  persistent:
    - user.note
    - project.note
  remember:
    - WHEN: note IS SET
      STORE: note -> user.note
    - WHEN: note IS SET
      STORE: note -> project.note
ON_START:
  RESPOND: "{{user.note}}|{{project.note}}"
FLOW:
  comment:
    REASONING: false
    GATHER:
      - note:
          PROMPT: "Any comment?"
          TYPE: text
    THEN: word
  word:
    REASONING: false
    GATHER:
      - word:
          PROMPT: "What is your memorable word?"
          SENSITIVE: true
    THEN: card
  card:
    REASONING: false
    GATHER:
      - cvv:
          PROMPT: "Which three digits are on the back?"
    RESPOND: "Thank you."
"#;

#[tokio::test]
async fn a_late_secret_is_concealed_in_the_memory_that_its_conversation_wrote() {
    let server = Server::with(&project(MEMORABLE), None).await;
    let chat = server.chat_with(json!({"user_id": "ada"})).await;
    chat.say("I love marzipan cake").await;
    chat.say("marzipan").await;
    let next = server.chat_with(json!({"user_id": "ada"})).await;
    assert!(next.greeting.starts_with("I love [REDACTED] cake|I love [REDACTED] cake"), "{}", next.greeting);
}

#[tokio::test]
async fn an_amended_secret_and_the_answer_to_a_field_named_as_one_are_stored_as_tokens() {
    for cvv in ["737", "it's 737."] {
        let mut talk = Talk::new(&project(MEMORABLE), None).await;
        talk.expect(&[("The queue was long", "memorable word"), ("marzipan", "three digits")]).await;
        talk.expect(&[(cvv, "Thank you.")]).await;
        assert!(talk.messages().iter().all(|message| !message.text.as_stored().contains("737")), "{cvv}");
    }
    let mut talk = Talk::new(&project(MEMORABLE), None).await;
    talk.expect(&[("The queue was long", "memorable word"), ("marzipan", "three digits")]).await;
    talk.say("oops I meant nougat").await;
    assert!(talk.messages().iter().all(|message| !message.text.as_stored().contains("nougat")));
}

//! Protected values on their way to a remote agent and back.

use baton_abl::flows::{Flows, Form, ReceiverKind};

use super::*;

const REVEALS_EMAIL: &str = "---\n[remote.Tracer]\nreveal_kinds = [\"email\"]";

#[tokio::test]
async fn an_agent_asks_for_an_address_and_gets_it_plain_only_if_its_kind_is_revealed() {
    for (settings, got, releases) in [
        ("", "[[pii:email:1]] or [[pii:phone:2]]", json!([])),
        (
            REVEALS_EMAIL,
            "kim@example.org or [[pii:phone:1]]",
            json!([{"to": "Tracer", "fields": [], "kinds": ["email"], "tokens": ["[[pii:email:1]]"]}]),
        ),
    ] {
        let agent = Mock::start(|request| match request.json["text"].as_str().unwrap().split_once(" or ") {
            None => answer("continue", "What is your e-mail address?"),
            Some((address, _)) => {
                Reply::json(json!({"status": "complete", "text": address, "values": {"eta": address}}))
            }
        })
        .await;
        let mut talk = Talk::new(&front_desk(&agent.url, "PROTOCOL: rest", settings), None).await;
        talk.say("my parcel").await;
        assert_eq!(
            talk.say("kim@example.org or +1 415 555 0100").await,
            "kim@example.org\nIt arrives on kim@example.org."
        );
        assert_eq!(agent.requests()[1].json["text"], got);
        assert_eq!(json!(talk.events("pii_plaintext_dispensed")), releases);
        assert!(!json!([talk.trace(), talk.messages()]).to_string().contains("kim@"));
    }
}

fn intake(url: &str, settings: &str) -> baton_abl::Sources {
    project(&format!(
        r#"AGENT: Intake
GOAL: "Refer"
GATHER:
  contact:
    TYPE: email
  login:
    SENSITIVE: true
HANDOFF:
  - TO: Tracer
    WHEN: all_fields_gathered
    PASS: [contact, login]
    HISTORY: full
    PROTOCOL: rest
    ENDPOINT: "{url}"
{settings}"#
    ))
}

#[tokio::test]
async fn a_revealed_kind_covers_fields_and_history_but_no_sensitive_answer_and_flows_says_so() {
    let agent = Mock::in_turn([Reply::json(found())]).await;
    let mut talk = Talk::new(&intake(&agent.url, REVEALS_EMAIL), None).await;
    talk.expect(&[("hello", "contact"), ("kim@example.org", "login"), ("secret@example.org", "Found it.")]).await;
    let sent = &agent.requests()[0];
    assert_eq!([&sent.json["handoff"]["contact"], &sent.json["history"][2]["text"]], ["kim@example.org"; 2]);
    assert!(!sent.text().contains("secret@"));

    let flows = |settings| Flows::of(&baton_abl::compile(&intake(&agent.url, settings)).program, None);
    let new = flows(REVEALS_EMAIL).new_since(&flows(""));
    let [receiver] = &new[0].receivers[..] else { panic!("{new:#?}") };
    let form = |name| receiver.flows.iter().find(|flow| flow.source.name.as_deref() == name).unwrap().form;
    assert_eq!((receiver.kind, &receiver.revealed_kinds[..]), (ReceiverKind::Remote, &["email".to_owned()][..]));
    assert_eq!([Some("contact"), Some("login")].map(form), [Form::Revealed, Form::Token]);
    assert!(flows(REVEALS_EMAIL).new_since(&flows(REVEALS_EMAIL)).is_empty());
}

#[test]
fn a_setting_that_reveals_nothing_is_reported_at_its_line() {
    let plain = complaints(&intake("https://tracer.example", ""));
    for (settings, code) in [
        ("[remote.Tracer]\nreveal = [\"contact\"]", None),
        ("[remote.Tracer]\nreveal = [\"email\"]", Some("REVEAL_UNKNOWN_FIELD")),
        ("[remote.Tracker]\nreveal = [\"contact\"]", Some("REVEAL_UNKNOWN_FIELD")),
        ("[desk]\nreveal = [\"contact\"]", Some("REVEAL_UNKNOWN_FIELD")),
        ("[remote.Tracer]\nreveal_kinds = [\"credential\"]", Some("INVALID_SETTINGS")),
        ("[remote.Tracer]\nreveal_kinds = [\"badge\"]\n[pii.patterns]\nbadge = \"B[0-9]{6}\"", None),
        ("[tools.look]\nreveal_kinds = [\"email\"]", Some("UNSUPPORTED")),
    ] {
        let mut found = complaints(&intake("https://tracer.example", &format!("---\n{settings}")));
        found.retain(|own| !plain.contains(own));
        assert_eq!(found, Vec::from_iter(code.map(|code| (code.to_owned(), 2))), "{settings}");
    }
}

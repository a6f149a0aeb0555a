//! The compiler. The values of expressions and templates are tested in `tests/fixtures/flows/expressions`.

use rand::prelude::*;

use crate::support::*;

#[test]
fn every_error_in_a_file_is_reported() {
    let abl = r#"AGENT: A
GOAL: "Test"
GATHR:
  x:
    type: string
HANDOFF:
  - TO: Nobody
    WHEN: true
COMPLETE:
  - WHEN: NOSUCH(1) > 2
"#;
    let lines: Vec<usize> = complaints(&project(abl)).into_iter().map(|(_, line)| line).collect();
    assert!([3, 7, 10].iter().all(|line| lines.contains(line)), "{lines:?}");
}

#[tokio::test]
async fn a_file_reads_the_same_however_an_editor_saved_it() {
    let savings: [fn(&str) -> String; 5] = [
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "  \n"),
        |text| text.trim_end().into(),
    ];
    let mut clean = Talk::new(&library(), None).await;
    let expected = (clean.greeting.clone(), clean.say("I want to appeal a fine").await);
    for save in savings {
        let sources = library().into_iter().map(|(path, text)| (path, save(&text))).collect();
        assert_eq!(complaints(&sources), []);
        let mut talk = Talk::new(&sources, None).await;
        assert_eq!((talk.greeting.clone(), talk.say("I want to appeal a fine").await), expected);
    }
}

#[test]
fn a_damaged_file_gives_diagnostics_that_render() {
    let (mut random, clean) = (StdRng::seed_from_u64(7), library());
    let splinters = ["\"", ":", "\n", "\t", "- ", "{{", "}}", "[", "(", "|", "é", "#", "  ", "\r"];
    let mut refused = 0;
    for _ in 0..400 {
        let mut sources = clean.clone();
        let text = sources.values_mut().choose(&mut random).unwrap();
        for _ in 0..3 {
            let start = text.floor_char_boundary(random.random_range(0..text.len()));
            let end = text.floor_char_boundary(start + random.random_range(0..12));
            text.replace_range(start..end, splinters.choose(&mut random).unwrap());
        }
        let compilation = baton_abl::compile(&sources);
        assert!(compilation.diagnostics.iter().all(|found| found.render(false).contains(&found.code)));
        refused += usize::from(compilation.has_errors());
    }
    assert!(refused > 200, "only {refused} were refused");
}

#[test]
fn nesting_past_the_limit_is_an_error() {
    let abl = format!(
        r#"AGENT: A
GOAL: "Test"
ON_START:
  SET: x = {}1{}
"#,
        "(".repeat(5000),
        ")".repeat(5000)
    );
    assert!(baton_abl::compile(&project(&abl)).has_errors());
}

#[test]
fn a_route_that_gives_nothing_warns_and_one_that_cannot_satisfy_its_target_is_refused() {
    let codes = |target: &str| {
        let abl = format!(
            r#"AGENT: A
GOAL: "Route"
HANDOFF:
  - TO: B
    WHEN: true
    HISTORY: none

AGENT: B
GOAL: "Help"
{target}
"#
        );
        complaints(&project(&abl)).into_iter().map(|(code, _)| code).collect::<Vec<_>>()
    };
    assert_eq!(codes(""), ["HANDOFF_WITHOUT_CONTEXT"]);
    let accepts = "
ACCEPTS:
  case_id:
    TYPE: string
    REQUIRED: true";
    let demanding = codes(accepts);
    assert!(demanding.contains(&"HANDOFF_ACCEPTS_UNSATISFIABLE".into()), "{demanding:?}");
}

#[test]
fn a_message_key_that_nothing_asks_for_is_reported() {
    let codes = |key: &str| {
        let abl = format!(
            r#"AGENT: A
GOAL: "Greet"
MESSAGES:
  {key}: "Text"
ON_START:
  RESPOND: "Hello"
  MESSAGE_KEY: hello
"#
        );
        let found = baton_abl::compile(&project(&abl)).diagnostics.into_iter();
        Vec::from_iter(found.map(|found| format!("{:?}: {}", found.severity, found.help.unwrap_or_default())))
    };
    assert_eq!(codes("error_default"), [""; 0]);
    assert_eq!(codes("hello"), [""; 0]);
    assert_eq!(codes("error_defualt"), ["Error: did you mean `error_default`?"]);
    assert_eq!(codes("helo"), ["Warning: did you mean `hello`?"]);
    assert_eq!(codes("intent_label_refund").len(), 1);
}

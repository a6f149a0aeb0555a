//! The compiler, expressions and templates.

use rand::prelude::*;

use crate::support::*;

async fn rendered(setup: &str, template: &str) -> String {
    let abl = format!("AGENT: A\nGOAL: \"Test\"\nON_START:\n  SET: x = {setup}\n  RESPOND: \"={template}\"");
    Talk::new(&project(&abl), None).await.greeting[1..].to_owned()
}

#[tokio::test]
async fn expressions_have_their_values() {
    let cases = [
        ("1 + 2 * 3", "7"),
        ("(1 + 2) * 3 > 8 AND NOT false", "true"),
        ("\"b\" IN [\"a\", \"b\"]", "true"),
        ("\"tea\" + \"pot\"", "teapot"),
        ("UPPER(TRIM(\" é \"))", "É"),
        ("ROUND(2.345, 1)", "2.3"),
        ("LENGTH([1, 2, 3])", "3"),
        ("COALESCE(null, 4)", "4"),
        ("2 > 1 ? \"yes\" : \"no\"", "yes"),
        ("[1] + [2, 3] + nothing.yet", "[1,2,3]"),
        ("APPEND(APPEND(nothing.yet, 'a'), ['b'])", r#"["a",["b"]]"#),
        ("REMOVE([1, 2, 1], 1)", "[2]"),
        ("REMOVE([{sku: 'a'}, {sku: 'b'}], 'sku', 'a')", r#"[{"sku":"b"}]"#),
        ("SUM([0.1, '0.2', null])", "0.3"),
        ("SUM([{price: 2}, {price: 3}], 'price')", "5"),
        ("[{note: 'Hi {{1 + 1}}', count: '{{2}}'}]", r#"[{"note":"Hi 2","count":2}]"#),
        ("FIRST_NON_EMPTY(null, ' ', 0, 'a')", "0"),
        ("IF(1 > 2, 'a', 'b')", "b"),
        ("REGEX_EXTRACT('order AB-12', '([A-Z]+)-([0-9]+)', 2)", "12"),
        ("REGEX_EXTRACT('order', '[0-9]+')", ""),
        ("REGEX_REPLACE('a1 b2', '([a-z])([0-9])', '$2$1x$')", "1ax$ 2bx$"),
        ("MATCH_SCORE('4821', '4812', 'digits')", "50"),
        ("MATCH_SCORE('', 'Ada')", "-1"),
        ("MATCH_RESULT('Smyth Jon', 'John Smith', 'name')", "match"),
        ("MATCHES('abc', 'a.*')", "false"),
        ("matches('abc', 'a.*')", "true"),
    ];
    for (expression, value) in cases {
        assert_eq!(rendered(expression, "{{x}}").await, value, "{expression}");
    }
}

#[tokio::test]
async fn templates_branch_and_repeat_and_a_value_is_never_a_template() {
    assert_eq!(rendered("[{n: 1}, {n: 2}]", "{{#each x}}<{{n}}>{{/each}}").await, "<1><2>");
    assert_eq!(rendered("['a', 'b']", "{{#each x}}{{add @index 1}}{{this}}{{@index}} {{/each}}.").await, "1a0 2b1 .");
    assert_eq!(rendered("false", "{{#if x}}a{{else}}b{{/if}}").await, "b");
    assert_eq!(rendered("\"{\" + \"{x}\" + \"}\"", "{{x}}").await, "{{x}}");
}

#[test]
fn every_error_in_a_file_is_reported() {
    let abl = "AGENT: A\nGOAL: \"Test\"\nGATHR:\n  x:\n    type: string\nHANDOFF:\n  - TO: Nobody\n    WHEN: true\nCOMPLETE:\n  - WHEN: NOSUCH(1) > 2\n";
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
    let abl = format!("AGENT: A\nGOAL: \"Test\"\nON_START:\n  SET: x = {}1{}", "(".repeat(5000), ")".repeat(5000));
    assert!(baton_abl::compile(&project(&abl)).has_errors());
}

#[test]
fn a_route_that_gives_nothing_warns_and_one_that_cannot_satisfy_its_target_is_refused() {
    let codes = |target: &str| {
        let abl = format!(
            "AGENT: A\nGOAL: \"Route\"\nHANDOFF:\n  - TO: B\n    WHEN: true\n    HISTORY: none\nAGENT: B\nGOAL: \"Help\"\n{target}"
        );
        complaints(&project(&abl)).into_iter().map(|(code, _)| code).collect::<Vec<_>>()
    };
    assert_eq!(codes(""), ["HANDOFF_WITHOUT_CONTEXT"]);
    let demanding = codes("ACCEPTS:\n  case_id:\n    TYPE: string\n    REQUIRED: true");
    assert!(demanding.contains(&"HANDOFF_ACCEPTS_UNSATISFIABLE".into()), "{demanding:?}");
}

#[test]
fn a_message_key_that_nothing_asks_for_is_reported() {
    let codes = |key: &str| {
        let abl = format!(
            "AGENT: A\nGOAL: \"Greet\"\nMESSAGES:\n  {key}: \"Text\"\nON_START:\n  RESPOND: \"Hello\"\n  MESSAGE_KEY: hello"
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

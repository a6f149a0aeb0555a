//! The language reference: its tables are the compiler's own, and its examples use every key in them.
//!
//! `UPDATE_REFERENCE=1` writes the tables again.

use std::collections::BTreeSet;
use std::path::PathBuf;

use baton_abl::Sources;
use baton_abl::program::stock_lines;
use baton_abl::reference::{self, FIELD_TYPES, FUNCTIONS, Key, Keys, Support, TYPES, Term, VARIABLES, takes};
use regex::{Captures, Regex};

use crate::support::process::{baton, finished};
use crate::support::*;

fn pages() -> Vec<(PathBuf, String)> {
    let files = std::fs::read_dir(repository().join("docs/reference")).unwrap().map(|entry| entry.unwrap().path());
    files.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn markdown_table(heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| {
        let cells = cells.iter().map(|cell| cell.replace('|', r"\|").replace('\n', r"\n"));
        format!("| {} |\n", Vec::from_iter(cells).join(" | "))
    };
    let heading_line = line(heading.iter().map(|cell| cell.to_string()).collect());
    format!("{heading_line}|{}\n{}", "---|".repeat(heading.len()), String::from_iter(rows.map(line)))
}

fn as_code<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(names.map(|name| format!("`{name}`"))).join(", ")
}

fn keys_where(is_wanted: fn(Support) -> bool) -> impl Iterator<Item = (&'static Keys, &'static Key)> {
    let all = reference::tables().flat_map(|table| table.own.iter().map(move |key| (table, key)));
    all.filter(move |(_, key)| is_wanted(key.support))
}

fn running_keys() -> impl Iterator<Item = (&'static Keys, &'static Key)> {
    keys_where(|support| support == Support::Runs)
}

/// What stands between `<!-- table: IDS -->` and `<!-- end -->`.
fn generated(ids: &str) -> String {
    let terms = |heading, terms: &[Term]| {
        markdown_table(&[heading, "Holds"], terms.iter().map(|term| vec![as_code(term.names()), term.about.into()]))
    };
    match ids {
        "field types" => terms("Type", FIELD_TYPES),
        "types" => terms("Type", TYPES),
        "variables" => terms("Name", VARIABLES),
        "functions" => {
            let rows = FUNCTIONS.iter().map(|own| {
                let gives = if own.gives.is_empty() { String::new() } else { format!(" gives `{}`", own.gives) };
                vec![format!("`{}`", own.usage), own.about.into(), format!("`{}`{gives}", own.example)]
            });
            markdown_table(&["Function", "Gives", "Example"], rows)
        }
        "messages" => {
            let rows = stock_lines().iter().map(|(key, line)| vec![format!("`{key}`"), line.clone()]);
            markdown_table(&["Key", "Default"], rows)
        }
        "unsupported" => {
            let rows = keys_where(|support| support != Support::Runs).map(|(table, key)| {
                let result = match key.support {
                    Support::Ignored => "Warning",
                    Support::Retired => "Old or misplaced",
                    _ => "Error",
                };
                vec![as_code(key.spellings()), table.place.into(), result.into(), key.about.into()]
            });
            markdown_table(&["Key", "In", "Result", "Instead"], rows)
        }
        ids => {
            let of_table = |id| running_keys().filter(move |(table, _)| table.id == id).map(|(_, key)| key);
            let row =
                |key: &Key| vec![as_code(key.spellings()), key.takes.into(), key.default.into(), key.about.into()];
            markdown_table(&["Key", "Takes", "Default", "Meaning"], ids.split(' ').flat_map(of_table).map(row))
        }
    }
}

/// The code under each heading is one project. A block's path may follow its language.
fn examples() -> Vec<(String, Sources)> {
    let block = Regex::new(r"(?ms)^```(abl|toml|yaml|csv|markdown) ?([^\n]*)\n(.*?)^```").unwrap();
    let file = |found: Captures| {
        let path = match (&found[1], &found[2]) {
            ("abl", "") => "agents/example.agent.abl",
            ("toml", "") => "baton.toml",
            ("yaml", "") => "tests/example.yaml",
            (_, path) => path,
        };
        (path.to_owned(), found[3].to_owned())
    };
    let mut examples = Vec::new();
    for (path, page) in pages() {
        for section in page.split("\n## ") {
            let title = format!("{}: {}", path.display(), section.lines().next().unwrap());
            let sources = Sources::from_iter(block.captures_iter(section).map(file));
            assert_eq!(sources.len(), block.find_iter(section).count(), "{title}: two blocks have one path");
            examples.extend((!sources.is_empty()).then_some((title, sources)));
        }
    }
    examples
}

fn compiled_part(sources: &Sources) -> Sources {
    sources.clone().into_iter().filter(|(path, _)| baton_abl::is_source_path(path)).collect()
}

#[test]
fn the_reference_has_every_key_that_the_compiler_accepts() {
    let region = Regex::new(r"(?s)<!-- table: ([^\n]+) -->\n.*?<!-- end -->").unwrap();
    let mut shown = BTreeSet::new();
    for (path, page) in pages() {
        let fresh = region.replace_all(&page, |found: &Captures| {
            shown.extend(found[1].split(' ').map(String::from));
            format!("<!-- table: {} -->\n{}<!-- end -->", &found[1], generated(&found[1]))
        });
        if std::env::var_os("UPDATE_REFERENCE").is_some() {
            std::fs::write(&path, &*fresh).unwrap();
        } else {
            assert!(fresh == page, "{} is out of date; run this test with UPDATE_REFERENCE=1", path.display());
        }
    }
    let wanted =
        running_keys().map(|(table, _)| table.id).chain(["types", "variables", "functions", "messages", "unsupported"]);
    assert_eq!(
        BTreeSet::from_iter(wanted.filter(|id| !shown.contains(*id))),
        BTreeSet::new(),
        "no page has these tables"
    );

    // A reader could also pick a key out by its name, before any table has seen it.
    let files = walkdir::WalkDir::new(repository().join("crates/abl/src/read")).into_iter().flatten();
    let source = String::from_iter(files.filter_map(|file| std::fs::read_to_string(file.path()).ok()));
    let spellings =
        BTreeSet::from_iter(keys_where(|_| true).flat_map(|(_, key)| key.spellings()).map(str::to_lowercase));
    let picked = Regex::new(r#"(?:\.is|find_key)\(\s*"([^"]+)""#).unwrap();
    for found in picked.captures_iter(&source) {
        // `always` is a label that authors may put above their rules, and not a key.
        let mut names = found[1].split([' ', '|']).map(str::to_lowercase).filter(|name| name != "always");
        assert_eq!(names.find(|name| !spellings.contains(name)), None);
    }
}

#[test]
fn the_examples_compile_and_use_every_key_whose_words_the_reference_lists() {
    let (mut used, mut problems) = (BTreeSet::new(), Vec::new());
    for (title, sources) in examples() {
        let compilation = baton_abl::compile_with_index(&compiled_part(&sources));
        let is_complaint = |found: &&baton_abl::Located| {
            found.severity != baton_abl::Severity::Notice && found.code != "AGENT_LOOKUP_TABLE_EXPERIMENTAL"
        };
        problems.extend(
            compilation.diagnostics.iter().filter(is_complaint).map(|own| format!("{title}\n{}", own.render(false))),
        );
        let index = compilation.program.index.unwrap();
        used.extend(index.keys.iter().map(|own| (own.table.id, own.key.name())));
        for (span, words) in &index.choices {
            let key = index.keys.iter().find(|own| own.span == *span).unwrap().key;
            let is_listed = |word: &&String| match key.takes {
                takes::FIELD_TYPE => FIELD_TYPES.iter().flat_map(Term::names).any(|name| name == *word),
                takes => [takes, key.about].iter().any(|text| text.contains(&format!("`{word}`"))),
            };
            problems.extend(
                words.iter().filter(|word| !is_listed(word)).map(|word| format!("{} lacks `{word}`", key.name())),
            );
        }
    }
    let unused = running_keys().filter(|(table, key)| !used.contains(&(table.id, key.name())));
    problems.extend(unused.map(|(table, key)| format!("no example has `{}` in {}", key.name(), table.place)));
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[tokio::test]
async fn each_recipe_passes_its_own_test() {
    let recipes =
        Vec::from_iter(examples().into_iter().filter(|(_, sources)| sources.contains_key("tests/example.yaml")));
    assert!(recipes.len() >= 10);
    let mut failures = Vec::new();
    for (title, sources) in recipes {
        let folder = written(&sources);
        let (code, output, log) = finished(baton(&["test"]).current_dir(folder.path()), "").await;
        failures.extend((code != 0).then(|| format!("{title}\n{output}{log}")));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
async fn each_functions_example_gives_what_the_reference_says() {
    for function in FUNCTIONS {
        let abl =
            format!("AGENT: A\nGOAL: \"Test\"\nON_START:\n  SET: x = {}\n  RESPOND: \"{{{{x}}}}\"", function.example);
        let printed = Talk::new(&project(&abl), None).await.greeting;
        assert!(
            printed == function.gives || (function.gives.is_empty() && !printed.is_empty()),
            "{}: {printed}",
            function.example
        );
    }
}

#[test]
fn each_type_and_each_message_key_compiles() {
    let variables =
        TYPES.iter().flat_map(Term::names).enumerate().map(|(n, kind)| format!("    - v{n}\n      type: {kind}\n"));
    let messages = stock_lines().iter().map(|(key, line)| format!("  {key}: \"{}\"\n", line.replace('\n', " ")));
    let abl = format!(
        "AGENT: A\nGOAL: \"Test\"\nMEMORY:\n  session:\n{}MESSAGES:\n{}",
        String::from_iter(variables),
        String::from_iter(messages)
    );
    assert_eq!(complaints(&project(&abl)), []);
}

#[test]
fn the_manual_has_every_key_of_the_settings() {
    let docs = walkdir::WalkDir::new(repository().join("docs")).into_iter().flatten();
    let manual = String::from_iter(docs.filter_map(|file| std::fs::read_to_string(file.path()).ok()));
    let quoted = Regex::new("`([a-z_]+)`").unwrap();
    let tables =
        ["", "[model]", "[pii]", "[repairs]", "[tools.a]", "[desk]", "[frontend]", "[retention]", "[[lookup_tables]]"];
    for table in tables {
        // The error for an unknown key lists the known ones.
        let compilation = baton_abl::compile(&project(&format!("AGENT: A\nGOAL: \"Test\"\n---\n{table}\nnone = 1")));
        let (_, known) = compilation.diagnostics[0].at.message.split_once("expected").unwrap();
        for key in quoted.captures_iter(known) {
            let written = Regex::new(&format!(r"`{0}`|\b{0} = |\[{0}[\].]", &key[1])).unwrap();
            assert!(written.is_match(&manual), "{table} {}", &key[1]);
        }
    }
}

#[test]
fn what_baton_leaves_out_is_unsupported_with_advice_and_never_a_syntax_error() {
    let step = |keys: &str| format!("FLOW:\n  go:\n    REASONING: false\n    RESPOND: \"Hello\"\n    {keys}");
    let field = |keys: &str| step(&format!("GATHER:\n      - bag:\n        {keys}"));
    for (text, advice) in [
        (
            "BEHAVIOR_PROFILE: phone\nPRIORITY: 1\nWHEN: channel.name == \"voice\"\nINSTRUCTIONS: \"Be brief\"".into(),
            "INSTRUCTIONS",
        ),
        ("USE BEHAVIOR_PROFILE: phone".into(), "INSTRUCTIONS"),
        (step("USE BEHAVIOR_PROFILE: phone"), "GOAL"),
        ("ATTACHMENTS:\n  photo:\n    category: image".into(), "URL"),
        (step("AWAIT_ATTACHMENT:\n      name: photo"), "URL"),
        (field("type: attachment"), "URL"),
        ("VOICE:\n  speed: 2".into(), "speech service"),
        (step("VOICE:\n      ssml: \"<speak/>\""), "speech service"),
        (step("CAROUSEL:\n      from: offers"), "QUICK_REPLIES"),
        (field("semantics:\n          convert_to: kg"), "SET"),
    ] {
        let found = baton_abl::compile(&project(&format!("AGENT: A\nGOAL: \"Test\"\nINSTRUCTIONS: \"Help\"\n{text}")))
            .diagnostics;
        let found =
            Vec::from_iter(found.into_iter().map(|own| (own.code, own.help.is_some_and(|help| help.contains(advice)))));
        assert_eq!(found, [("UNSUPPORTED".to_owned(), true)], "{text}");
    }
}

//! Lookup tables: in the source, in a file, and behind a service.
//!
//! The conversations about a table in the source are in `tests/fixtures/flows/lookups`.

use baton_abl::flows::ReceiverKind;

use crate::support::*;

fn ferry(table: &str, field: &str, settings: &str) -> baton_abl::Sources {
    project(&format!(
        r#"AGENT: Ferry
GOAL: "Book a crossing"
FLOW:
  ask:
    REASONING: false
    GATHER:
      - port:
        prompt: "Which port?"
        semantics:
          lookup: {table}
        {field}
    THEN: done
  done:
    REASONING: false
    RESPOND: "Sailing to {{{{port}}}}."
    THEN: COMPLETE
---
[[lookup_tables]]
name = "ports"
{settings}"#
    ))
}

#[tokio::test]
async fn a_miss_is_traced_with_its_field_and_table() {
    let mut talk = Talk::at(&flow_project("lookups"), "Cruise").await;
    talk.say("bergen, oslo").await;
    assert_eq!(talk.event("lookup_validation_failed"), json!({"field": "port", "table": "ports"}));
}

#[tokio::test]
async fn a_sensitive_answer_stays_out_of_the_trace() {
    let mut talk = Talk::at(&flow_project("lookups"), "Secret_Ferry").await;
    talk.expect(&[("Roterdam", "can't find"), ("rotterdam", "Sailing to")]).await;
    assert!(!json!(talk.trace()).to_string().to_lowercase().contains("erdam"));
}

#[tokio::test]
async fn a_models_value_is_looked_up_too_and_it_hears_of_the_near_entry() {
    let abl = r#"AGENT: Ferry
GOAL: "Book a crossing"
LOOKUP_TABLES:
  ports:
    values: [Rotterdam, Bergen]
    fuzzy_match: true
GATHER:
  port:
    prompt: "Which port?"
    semantics:
      lookup: ports
COMPLETE:
  - WHEN: port IS SET
    RESPOND: "Sailing to {{port}}."
"#;
    assert_eq!(complaint_codes(&project(abl)), ["AGENT_LOOKUP_TABLE_EXPERIMENTAL"]);
    let model = Mock::start(|request| match request.follows_tool() {
        true => say("One moment."),
        false => call("_extract_entities", json!({"port": "Roterdam"})),
    })
    .await;
    let mut talk = Talk::new(&project(abl), Some(&model)).await;
    talk.expect(&[
        ("could we go over to that big Dutch harbour?", "Did you mean \"Rotterdam\"?"),
        ("yes", "Sailing to Rotterdam."),
    ])
    .await;
    assert!(
        model.requests().iter().any(|request| request.last_text().contains(r#""perhapsMeant":{"port":"Rotterdam"}"#))
    );
}

#[tokio::test]
async fn a_collection_is_a_file_of_the_project_which_a_deploy_needs() {
    let mut sources = ferry("ports", "", "source = \"collection\"\nfield = \"name\"");
    assert_eq!(complaint_codes(&sources), ["LOOKUP_FILE_MISSING"]);
    let server = Server::start(None).await;
    let refused = server.post("/v1/projects/ferry/versions", json!({"files": sources})).await;
    assert!(refused.body["detail"].as_str().unwrap().contains("lookups/ports.csv"), "{}", refused.body);
    sources.insert("lookups/ports.csv".into(), "\u{feff}code,name\r\n  \r\nBGO,Bergen\r\n".into());
    assert_eq!(baton::folder::Folder::read(written(&sources).path()).unwrap().sources, sources);
    server.deploy(&sources).await;
    assert_eq!(server.chat().await.say("BERGEN").await, "Sailing to Bergen.");
}

#[tokio::test]
async fn a_service_decides_and_its_failure_is_neither_a_match_nor_a_miss() {
    let service = Mock::start(|request| match &*request.uri {
        "/ports?value=Bergen&field=name" => Reply::json(json!({"found": true, "matched_value": "Bergen (NO)"})),
        "/ports?value=Oslo&field=name" => Reply::json(json!({"found": false})),
        "/ports?value=Hull&field=name" => Reply::json(json!([])),
        _ => Reply::status(500),
    })
    .await;
    let settings = format!("source = \"api\"\nendpoint = \"{}/ports\"\nfield = \"name\"", service.url);
    let sources = ferry("ports", "max_retries: 5", &settings);
    let mut talk = Talk::new(&sources, None).await;
    talk.expect(&[
        ("Dover", "something went wrong on our side. Please try again. Which port?"),
        ("Hull", "something went wrong"),
        ("Oslo", "can't find"),
        ("Bergen", "Sailing to Bergen (NO)."),
    ])
    .await;
    assert_eq!(talk.events("validation_failed").len(), 1);
    assert_eq!(sources_reaching(&sources, "Ferry", ReceiverKind::Tool), ["port, from Ferry"]);
}

#[test]
fn a_table_that_cannot_work_does_not_compile() {
    for settings in ["", "values = [\"a\"]\nsource = \"api\"", "values = [\"a\"]\nfuzzy_threshold = 2.0"] {
        assert_eq!(complaint_codes(&ferry("ports", "", settings)), ["INVALID_LOOKUP_TABLE"], "{settings}");
    }
    let misnamed = ferry("port", "", r#"values = ["Bergen"]"#);
    assert_eq!(complaint_codes(&misnamed), ["UNKNOWN_LOOKUP_TABLE"]);
}

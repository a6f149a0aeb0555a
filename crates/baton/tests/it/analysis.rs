//! `baton flows`, policies and the checklist's diagnostics.

use baton_abl::flows::{Flows, Form, ReceiverKind};

use crate::support::process::{baton, finished};
use crate::support::*;

fn bank(route: &str, target: &str, settings: &str) -> baton_abl::Sources {
    project(&format!(
        r#"AGENT: Hub
GOAL: "Route"
MEMORY:
  session:
    - risk
      MODEL_VISIBLE: false
ON_START:
  SET: risk = 12
GATHER:
  case_id:
    PROMPT: "Which case?"
  contact:
    TYPE: email
HANDOFF:
  - TO: Clerk
    WHEN: case_id IS SET AND contact IS SET
{route}
AGENT: Clerk
GOAL: "Help"
{target}
---
entry = "Hub"
{settings}"#
    ))
}

fn never(field: &str, reaches: &str) -> String {
    format!("[[policy.never]]\nfield = \"{field}\"\nreaches = \"{reaches}\"")
}

fn found(sources: &baton_abl::Sources, code: &str) -> Vec<baton_abl::Located> {
    baton_abl::compile(sources).diagnostics.into_iter().filter(|found| found.code == code).collect()
}

fn reaching(sources: &baton_abl::Sources, agent: &str, kind: ReceiverKind) -> Vec<(String, Form)> {
    let report = Flows::of(&baton_abl::compile(sources).program, Some(agent)).agents.remove(0);
    let flows =
        report.receivers.into_iter().filter(|receiver| receiver.kind == kind).flat_map(|receiver| receiver.flows);
    flows
        .filter(|flow| flow.source.agent.as_ref().is_some_and(|own| own != agent && own != "Partner"))
        .map(|flow| (flow.source.text, flow.form))
        .collect()
}

#[test]
fn the_published_payments_project_keeps_its_messages_and_risk_score_until_the_route_says_full() {
    let Some(samples) = optional_path("ABL_SAMPLES") else { return };
    let mut sources = baton::folder::Folder::read(&samples.join("seed-payments")).unwrap().sources;
    let seen = |sources: &baton_abl::Sources| {
        Vec::from_iter(reaching(sources, "Card_Dispute_Agent", ReceiverKind::Model).into_iter().map(|(text, _)| text))
    };
    assert_eq!(seen(&sources), ["dispute_id, from Payments_Hub"]);
    sources.values_mut().for_each(|text| *text = text.replace("HISTORY: none", "HISTORY: full"));
    assert_eq!(seen(&sources), ["dispute_id, from Payments_Hub", "The conversation with Payments_Hub"]);
}

#[test]
fn a_policy_fails_for_each_way_that_its_field_can_cross_and_not_for_a_branch() {
    let onward = |route: &str| format!("HANDOFF:\n  - TO: Far\n    WHEN: true\n{route}\nAGENT: Far\nGOAL: \"Help\"");
    let tests_risk = "COMPLETE:\n  - WHEN: risk > 5";
    for (route, target, field, reaches, steps) in [
        ("    HISTORY: none\n    PASS: [case_id]", "", "Hub.risk", "*", 0),
        ("    HISTORY: full", tests_risk, "Hub.risk", "Clerk", 0),
        ("    HISTORY: none\n    PASS: [case_id]", "", "Hub.messages", "Clerk", 0),
        ("    HISTORY: none\n    PASS: [case_id]", &onward("    HISTORY: none"), "Hub.case_id", "Far", 0),
        ("    HISTORY: none\n    PASS: [risk]", "", "Hub.risk", "Clerk", 1),
        ("    CONTEXT:\n      history: none\n      set:\n        band: ROUND(risk / 10)", "", "Hub.risk", "*", 1),
        ("    HISTORY: last_2", "", "Hub.contact", "Clerk", 2),
        ("    HISTORY: none\n    TRANSCRIPT: on_request", "", "Hub.messages", "Clerk", 1),
        // The clerk's model may repeat the case, and its reply is in the history that goes on.
        ("    HISTORY: none\n    PASS: [case_id]", &onward("    HISTORY: full"), "Hub.case_id", "Far", 4),
        (
            "    HISTORY: none\n    PASS: [case_id]",
            "ESCALATE:\n  context_for_human: [case_id]",
            "Hub.case_id",
            "human",
            2,
        ),
    ] {
        let violations = found(&bank(route, target, &never(field, reaches)), "POLICY_VIOLATION");
        assert_eq!(
            violations.first().map_or(0, |found| found.steps.len()),
            steps,
            "{route}\n{target}\n{violations:#?}"
        );
    }
    let sources = bank("    HISTORY: none\n    PASS: [case_id]", tests_risk, "");
    assert_eq!(reaching(&sources, "Clerk", ReceiverKind::Influence), [("risk, from Hub".into(), Form::Plain)]);
}

#[test]
fn a_protected_field_is_a_token_for_a_remote_agent_until_it_is_revealed() {
    let remote =
        "HANDOFF:\n  - TO: Partner\n    ENDPOINT: \"https://partner.example\"\n    PASS: [contact]\n    HISTORY: none";
    for (settings, form) in [("", Form::Token), ("[remote.Partner]\nreveal = [\"contact\"]", Form::Revealed)] {
        let sources = bank("    HISTORY: none\n    PASS: [contact]", remote, settings);
        assert_eq!(reaching(&sources, "Clerk", ReceiverKind::Remote), [("contact, from Hub".into(), form)]);
    }
}

#[test]
fn a_policy_that_names_nothing_real_is_an_error() {
    for (field, reaches, code, help) in [
        ("Hub.rsk", "Clerk", "POLICY_UNKNOWN_FIELD", "did you mean `risk`?"),
        ("Hubb.risk", "Clerk", "POLICY_UNKNOWN_AGENT", "did you mean `Hub`?"),
        ("risk", "Clerk", "POLICY_UNKNOWN_AGENT", "write \"Hub.risk\""),
        ("Hub.risk", "Clerc", "POLICY_UNKNOWN_AGENT", "did you mean `Clerk`?"),
    ] {
        assert_eq!(found(&bank("    HISTORY: full", "", &never(field, reaches)), code)[0].help.as_deref(), Some(help));
    }
}

#[tokio::test]
async fn a_deploy_refuses_a_violation_with_its_steps_and_reports_what_newly_crosses() {
    let server = Server::with(&bank("    HISTORY: none\n    PASS: [case_id]", "", ""), None).await;
    let wider = "    HISTORY: full\n    PASS: [case_id]";
    let refused = server
        .post("/v1/projects/test/versions", json!({"files": bank(wider, "", &never("Hub.contact", "Clerk"))}))
        .await;
    let violation = refused.body["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .find(|found| found["code"] == "POLICY_VIOLATION")
        .unwrap();
    assert_eq!(
        (refused.status, json!([violation["steps"][0]["line"], violation["steps"][1]["line"]])),
        (422, json!([12, 17]))
    );

    let new = server.deploy(&bank(wider, "", "")).await["new_flows"].take();
    let mut sources: Vec<&str> = new[0]["receivers"][0]["flows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|flow| flow["source"]["text"].as_str().unwrap())
        .collect();
    sources.sort_unstable();
    assert_eq!((&new[0]["name"], sources), (&json!("Clerk"), vec!["The conversation with Hub", "contact, from Hub"]));
    assert_eq!(server.deploy(&bank("    HISTORY: none\n    PASS: [case_id]", "", "")).await["new_flows"], json!([]));
}

#[test]
fn each_checklist_item_is_reported_and_its_fix_silences_it() {
    const NONE: &str = "    HISTORY: none\n    PASS: [case_id]";
    let scripted = "FLOW:\n  say:\n    REASONING: false\n    RESPOND: \"Hi\"";
    let summary = |text: &str| format!("{NONE}\n    SUMMARY: \"{text}\"");
    let asks = |field: &str, more: &str| {
        format!("GATHER:\n  {field}:\n    PROMPT: \"?\"{more}\nCOMPLETE:\n  - WHEN: {field} IS SET")
    };
    let onward = |history: &str| {
        format!("{}\nHANDOFF:\n  - TO: Hub\n    HISTORY: {history}", asks("pin", "\n    SENSITIVE: true"))
    };
    let optional = |text: &str| {
        format!(
            "{}\nHANDOFF:\n  - TO: Hub\n    HISTORY: none\n    SUMMARY: \"{text}\"",
            asks("note", "\n    REQUIRED: false")
        )
    };
    let returning = |name: &str| format!("{NONE}\n    RETURN: true\n    ON_RETURN:\n      MAP:\n        {name}: got");
    let grants = |access: &str| {
        format!(
            "MEMORY:\n  persistent:\n    - PATH: cart\n      SCOPE: execution_tree\nHANDOFF:\n  - TO: Hub\n    CONTEXT:\n      memory_grants:\n        - path: cart\n          access: {access}"
        )
    };
    let holds = |name: &str| format!("MEMORY:\n  session:\n    - {name}\nHANDOFF:\n  - TO: Hub");
    let sets = |name: &str| format!("ON_START:\n  SET: {name} = 1\nHANDOFF:\n  - TO: Hub");
    let secret = asks("pin", "\n    SENSITIVE: true");
    for (code, wrong, right) in [
        ("HANDOFF_HISTORY_FULL", bank("    HISTORY: full", "", ""), bank("    HISTORY: last_3", "", "")),
        (
            "HANDOFF_AUTO_SENDS_MESSAGES",
            bank("    HISTORY: auto\n    SUMMARY: \"Hi\"", scripted, ""),
            bank("    HISTORY: auto\n    SUMMARY: \"Hi\"", "", ""),
        ),
        ("HANDOFF_HISTORY_AFTER_SENSITIVE", bank(NONE, &onward("last_2"), ""), bank(NONE, &onward("none"), "")),
        ("HANDOFF_SUMMARY_NOT_GENERATED", bank(&summary("auto"), "", ""), bank(&summary("A case"), "", "")),
        (
            "HANDOFF_SUMMARY_PRINTS_PERSONAL",
            bank(&summary("{{contact}}"), "", ""),
            bank(&summary("{{case_id}}"), "", ""),
        ),
        (
            "HANDOFF_SUMMARY_MAY_HAVE_GAP",
            bank(NONE, &optional("{{note}}"), ""),
            bank(NONE, &optional("{{#if note}}{{note}}{{/if}}"), ""),
        ),
        ("HANDOFF_PASS_UNUSED", bank(NONE, &asks("case_no", ""), ""), bank(NONE, &asks("case_id", ""), "")),
        ("HANDOFF_TARGET_ASKS_AGAIN", bank(NONE, &asks("contact", ""), ""), bank(NONE, &asks("case_id", ""), "")),
        (
            "HANDOFF_RETURN_WIDER_THAN_ROUTE",
            bank(&returning("pin"), &secret, ""),
            bank(&returning("case_id"), &secret, ""),
        ),
        ("HANDOFF_GRANT_NEVER_WRITTEN", bank(NONE, &grants("readwrite"), ""), bank(NONE, &grants("read"), "")),
        ("AUTOMATIC_KEY_CROSSES", bank(NONE, &holds("location"), ""), bank(NONE, &holds("branch"), "")),
        ("AUTOMATIC_KEY_CROSSES", bank(NONE, &sets("user"), ""), bank(NONE, &sets("profile"), "")),
        ("FIELD_LOOKS_SENSITIVE", bank(NONE, &asks("pin", ""), ""), bank(NONE, &asks("shipping", ""), "")),
        ("PII_DETECTION_OFF", bank(NONE, "", "[pii]\ndetect = false"), bank(NONE, "", "")),
        ("RETENTION_NOT_SET", bank(NONE, &secret, ""), bank(NONE, &secret, "[retention]\nkeep = \"never\"")),
        (
            "ENTRY_POINT_WITHOUT_ACCEPTS",
            bank(NONE, "", "entry_points = [\"Clerk\"]"),
            bank(NONE, "ACCEPTS:\n  case_id:\n    TYPE: string", "entry_points = [\"Clerk\"]"),
        ),
    ] {
        assert_eq!((found(&wrong, code).len(), found(&right, code).len()), (1, 0), "{code}");
    }
}

#[test]
fn every_code_has_an_explanation_and_every_explanation_a_code() {
    let files = walkdir::WalkDir::new(repository().join("crates/abl/src")).into_iter().flatten();
    let source: String = files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect();
    let reported = regex::Regex::new(r#"(?:error|warning|notice)\(\s*"([A-Z_0-9]+)"|"((?:INVALID|UNKNOWN|UNSUPPORTED|POLICY)_[A-Z_]+|[EW][0-9]{3})""#).unwrap();
    let codes = reported.captures_iter(&source).map(|found| found.get(1).or(found.get(2)).unwrap().as_str());
    assert_eq!(Vec::from_iter(codes.filter(|code| baton_abl::explain(code).is_err())), [""; 0]);
    let unused =
        baton_abl::explanations().map(|known| known.code).filter(|code| !source.contains(&format!("\"{code}\"")));
    assert_eq!(Vec::from_iter(unused), [""; 0]);
}

#[tokio::test]
async fn a_violation_is_shown_as_text_sarif_a_table_and_a_diagram() {
    let folder = written(&bank("    HISTORY: last_2", "", &never("Hub.contact", "Clerk")));
    let run = async |arguments: &[&str]| finished(baton(arguments).current_dir(folder.path()), "").await;
    let (code, text, _) = run(&["check"]).await;
    assert!(
        code == 1
            && text.contains("step 2: Hub sends Clerk the last 2 messages")
            && text.contains("17 |     HISTORY: last_2"),
        "{text}"
    );
    let sarif: Value = serde_json::from_str(&run(&["check", "--format", "sarif"]).await.1).unwrap();
    let result =
        sarif["runs"][0]["results"].as_array().unwrap().iter().find(|result| result["level"] == "error").unwrap();
    let hop = &result["codeFlows"][0]["threadFlows"][0]["locations"][1]["location"]["physicalLocation"];
    assert_eq!(
        json!([result["ruleId"], hop["artifactLocation"]["uri"], hop["region"]["startLine"]]),
        json!(["POLICY_VIOLATION", "agents/all.agent.abl", 17])
    );
    assert!(run(&["check", "--explain", "policy_violation"]).await.1.contains("Fix: Cut one of the steps"));
    assert!(run(&["check", "--explain", "POLICY_VIOLATON"]).await.2.contains("did you mean `POLICY_VIOLATION`?"));
    let summary = run(&["flows"]).await.1;
    assert!(
        summary.contains("Clerk  model  Hub: messages, case_id, contact*") && summary.lines().count() < 10,
        "{summary}"
    );
    let (code, table, _) = run(&["flows", "--paths"]).await;
    assert!(
        code == 0
            && table.contains("contact, from Hub (only as a token)")
            && table.contains("It can never get:\n  risk, from Hub"),
        "{table}"
    );
    let diagram = run(&["flows", "--format", "mermaid"]).await.1;
    assert!(diagram.contains("n0 -->|\"the last 2 messages<br>working data\"| n1"), "{diagram}");
}

#[test]
fn a_project_too_tangled_to_list_says_so_and_its_policies_are_still_exact() {
    const AGENTS: usize = 600;
    let agent = |at: usize| {
        format!(
            "AGENT: A{at}\nGOAL: \"Ask\"\nGATHER:\n  f{at}:\n    PROMPT: \"?\"\nHANDOFF:\n  - TO: A{}\n    WHEN: f{at} IS SET\n",
            at + 1
        )
    };
    let text = format!(
        "{}AGENT: A{AGENTS}\nGOAL: \"End\"\n---\n{}",
        String::from_iter((0..AGENTS).map(agent)),
        never("A0.f0", &format!("A{AGENTS}"))
    );
    let compilation = baton_abl::compile(&project(&text));
    assert!(compilation.diagnostics.iter().any(|found| found.code == "POLICY_VIOLATION"));
    let last = |only| Flows::of(&compilation.program, only).agents.pop().unwrap();
    let (short, full) = (last(None), last(Some("A600")));
    assert!(!short.receivers[0].complete && short.kept_out.is_empty());
    assert!(full.receivers[0].complete && full.receivers[0].flows.len() > 2 * AGENTS);
}

#[test]
fn a_policy_follows_a_results_key_under_any_name_and_a_guardrails_fix() {
    let fix = "GUARDRAILS:\n  swap:\n    kind: tool_output\n    check: true\n    action: fix\n    fix_strategy: custom\n    fix_expression: input\n";
    let cases = ["total", "content", "_id", "decision"].map(|key| (key, "", "A.look"));
    for (key, guardrails, field) in cases.into_iter().chain([("total", fix, "A.messages")]) {
        let sources = project(&format!(
            "AGENT: A\nGOAL: \"Test\"\nTOOLS:\n  look() -> object\nON_START:\n  CALL: look()\n{guardrails}HANDOFF:\n  - TO: B\n    WHEN: true\n    \
             HISTORY: none\n    CONTEXT:\n      set:\n        note: \"{{{{{key}}}}}\"\nAGENT: B\nGOAL: \"Test\"\n---\n{}",
            never(field, "B")
        ));
        let errors = baton_abl::compile(&sources)
            .diagnostics
            .into_iter()
            .filter(|found| found.severity == baton_abl::Severity::Error);
        assert_eq!(errors.map(|found| found.code).collect::<Vec<_>>(), ["POLICY_VIOLATION"], "{key} {field}");
    }
}

#[test]
fn each_of_many_policies_is_judged_by_itself() {
    const FIELDS: usize = 300;
    let names = || (0..FIELDS).map(|number| format!("f{number}"));
    let (fields, passed) =
        (String::from_iter(names().map(|name| format!("  {name}:\n"))), Vec::from_iter(names().step_by(7)));
    let policies = String::from_iter(names().map(|name| never(&format!("A.{name}"), "C") + "\n"));
    let route = |to: &str| format!("HANDOFF:\n  - TO: {to}\n    PASS: [{}]\n    HISTORY: none\n", passed.join(", "));
    let text = format!(
        "AGENT: A\nGOAL: \"Ask\"\nGATHER:\n{fields}{}AGENT: B\nGOAL: \"Relay\"\n{}AGENT: C\nGOAL: \"Loop\"\n{}---\nentry = \"A\"\n{policies}",
        route("B"),
        route("C"),
        route("B"),
    );
    let diagnostics = baton_abl::compile(&project(&text)).diagnostics;
    let violations = Vec::from_iter(diagnostics.iter().filter(|found| found.code == "POLICY_VIOLATION"));
    let expected = passed.iter().map(|name| format!("`A.{name}` can reach C, which this policy forbids"));
    assert_eq!(Vec::from_iter(violations.iter().map(|found| found.at.message.clone())), Vec::from_iter(expected));
    assert_eq!(violations.iter().filter(|found| !found.steps.is_empty()).count(), baton_abl::limits::TRACED_POLICIES);
}

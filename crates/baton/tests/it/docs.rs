//! The manual's examples are real.

use crate::support::*;

/// The blocks of one language on a page.
pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn every_abl_example_compiles_without_a_warning() {
    let docs = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut compiled = 0;
    for path in docs.chain([repository().join("README.md")]).filter(|path| path.extension() == Some("md".as_ref())) {
        let page = std::fs::read_to_string(&path).unwrap();
        for example in blocks(&page, "abl") {
            assert_eq!(complaints(&project(example)), [], "{}:\n{example}", path.display());
            compiled += 1;
        }
    }
    assert!(compiled >= 5, "only {compiled} examples were found");
    assert_eq!(complaints(&library()), []);
}

#[tokio::test]
async fn each_alert_is_in_the_runbook_and_each_metric_that_deploy_names_exists() {
    let read = |path| std::fs::read_to_string(repository().join(path)).unwrap();
    let (alerts, runbook) = (read("deploy/helm/baton/files/alerts.yml"), read("docs/runbook.md"));
    for alert in alerts.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(runbook.contains(&format!("`{alert}`")), "{alert}");
    }
    let server = Server::start(None).await;
    server.get("/healthz").await;
    let served = server.request(reqwest::Method::GET, "/metrics").send().await.unwrap().text().await.unwrap();
    let named = [alerts, runbook, read("deploy/grafana-dashboard.json")].concat();
    for metric in regex::Regex::new(r"\b(baton_\w+?)(_total|_count|_bucket)?\b").unwrap().captures_iter(&named) {
        assert!(served.contains(&metric[1]), "{}", &metric[0]);
    }
}

/// Runs a page's shell blocks in `home`, with a database and a port of their own. Gives their output and their log.
pub async fn run_as_written(page: &str, home: &std::path::Path, settings: &[(&str, &str)]) -> (String, String) {
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_baton")).parent().unwrap();
    let script = format!(
        "trap 'kill $(jobs -p) 2> /dev/null || :; wait' EXIT\nPATH=$PROGRAMS:$PATH\n{}",
        blocks(page, "sh").concat().replace("127.0.0.1:8080", &address)
    );
    let mut shell = process::isolated("bash");
    shell.args(["-euo", "pipefail", "-c", &script]).current_dir(home);
    shell.env("PROGRAMS", programs).envs(settings.iter().copied());
    shell.env("BATON_LISTEN", &address).env("BATON_URL", format!("http://{address}"));
    shell.env("DATABASE_URL", server::empty_database().await).env("BATON_DATA_DIR", home.join("data"));
    let (code, output, log) = process::finished(&mut shell, "").await;
    assert_eq!(code, 0, "{output}\n{log}");
    (output, log)
}

#[tokio::test]
async fn the_tutorial_runs_as_written() {
    let (page, home) =
        (std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap(), tempfile::tempdir().unwrap());
    let (output, log) = run_as_written(&page, home.path(), &[]).await;
    for shown in [
        "POLICY_VIOLATION",
        "the policy is broken",
        "2 passed",
        "\"version\":2",
        "Where was it taken from?",
        "\"to\":\"Insurance\"",
    ] {
        assert!(output.contains(shown), "{shown}: {output}");
    }
    assert!(log.contains("Reception: frame_number"), "{log}");
}

//! Runs a project's conversation tests.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use baton_abl::Program;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{counted, print};
use crate::folder::{Folder, files_in, read_text};
use crate::mocks::with_every_tool_bound;
use crate::settings::Outside;
use crate::testing::case::Case;
use crate::testing::{self, Route};

#[derive(clap::Args)]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Run only the tests whose file or name holds this text
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Ask BATON_MODEL in every test, in place of the answers under `model`
    #[arg(long)]
    real_model: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    outside: Outside,
}

/// Each test under `tests/` with its file's name, or why a file cannot be read.
fn read_tests(folder: &Path) -> Result<Vec<(String, Result<Case, String>)>> {
    let is_test = |name: &str| {
        let name = name.to_lowercase();
        name.starts_with("tests/")
            && (name.ends_with(".yaml") || name.ends_with(".yml"))
            && !name.contains("/#")
            && !name.contains("/~")
    };
    let mut tests = Vec::new();
    for (name, path) in files_in(folder, is_test)? {
        match read_text(&name, &path).map_err(|error| format!("{error:#}")).and_then(|text| Case::parse(&text)) {
            Ok(cases) => tests.extend(cases.into_iter().map(|case| (name.clone(), Ok(case)))),
            Err(problem) => tests.push((name, Err(problem))),
        }
    }
    Ok(tests)
}

fn untaken_routes(program: &Program, taken: &HashSet<Route>) -> Vec<String> {
    let mut lines = Vec::new();
    for agent in program.agents.values() {
        let routes = agent.routes.iter().map(|route| (&route.to, route.when.as_ref().map(|when| when.source.clone())));
        for (to, condition) in routes.chain(agent.delegates.iter().map(|entry| (&entry.to, None))) {
            // A parallel branch's receipt names no condition.
            let was_taken = |condition| taken.contains(&(agent.name.clone(), to.name.clone(), condition));
            if !was_taken(condition.clone()) && !was_taken(None) {
                let ((file, line), when) =
                    (program.lines.place(to.span), condition.map(|when| format!(" when {when}")).unwrap_or_default());
                lines.push(format!("  {} -> {}{when} ({file}:{line})", agent.name, to.name));
            }
        }
    }
    lines
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("      {line}\n")).collect()
}

pub async fn run(Arguments { folder, only, real_model, junit, outside }: Arguments) -> Result<()> {
    let source = Folder::read(&folder)?;
    let mut tests = read_tests(&folder)?;
    let program = baton_abl::compile(&with_every_tool_bound(&source.sources, &source.compile()?.program)?).program;
    let title = |file: &str, case: &Result<Case, String>| match case.as_ref().ok().and_then(|case| case.name.as_ref()) {
        Some(name) => format!("{file}: {name}"),
        None => file.to_owned(),
    };
    tests.retain(|(file, case)| only.as_ref().is_none_or(|text| title(file, case).contains(text)));
    ensure!(
        !tests.is_empty(),
        "there is no {} under {}",
        if only.is_some() { "such test" } else { "test" },
        folder.join("tests").display()
    );
    let needs_live = real_model || tests.iter().flat_map(|(_, case)| case).any(|case| case.real_model);
    let live = needs_live.then(|| outside.live()).transpose()?.filter(|live| live.model.is_some());
    ensure!(!real_model || live.is_some(), "--real-model needs BATON_MODEL");
    let (project, text) =
        (outside.embeddings.prepare(program).await?, Vec::from_iter(source.sources.into_values()).join("\n"));

    let (mut suite, mut taken, began) = (TestSuite::new(folder.to_string_lossy()), HashSet::new(), Instant::now());
    for (file, case) in &tests {
        let (title, started) = (title(file, case), Instant::now());
        let problem = |kind, message: &str, details: String| {
            let mut status = TestCaseStatus::non_success(kind);
            status.set_message(message.lines().next().unwrap_or_default()).set_description(details.as_str());
            (format!("FAIL  {title}\n{}", indented(&details)), status)
        };
        let (line, status) = match case {
            Err(unreadable) => problem(NonSuccessKind::Error, unreadable, unreadable.clone()),
            Ok(case) if case.real_model && live.is_none() => {
                (format!("skip  {title} (needs BATON_MODEL)"), TestCaseStatus::skipped())
            }
            Ok(case) => {
                let verdict =
                    testing::run(&project, &text, case, live.as_ref().filter(|_| real_model || case.real_model)).await;
                taken.extend(verdict.routes_taken);
                match verdict.failures.first() {
                    None => (format!("ok    {title}"), TestCaseStatus::success()),
                    Some(first) => problem(
                        NonSuccessKind::Failure,
                        first,
                        format!("{}\n\n{}", verdict.failures.join("\n"), verdict.transcript.join("\n")),
                    ),
                }
            }
        };
        print(line)?;
        let mut result = TestCase::new(title, status);
        result.set_classname(file.as_str()).set_time(started.elapsed());
        suite.add_test_case(result);
    }

    let untaken = untaken_routes(&project.program, &taken);
    if !untaken.is_empty() && only.is_none() {
        print(format_args!("\nNo test took:\n{}", untaken.join("\n")))?;
    }
    let (failed, skipped) = (suite.failures + suite.errors, suite.skipped);
    let skips = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
    print(format_args!(
        "\n{} passed, {failed} failed{skips}, in {} ms.",
        suite.tests - failed - skipped,
        began.elapsed().as_millis()
    ))?;
    if let Some(file) = junit {
        let mut report = Report::new("baton");
        report.add_test_suite(suite);
        file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(&file, report.to_string()?).with_context(|| format!("could not write {}", file.display()))?;
    }
    if failed > 0 {
        bail!("{} failed", counted(failed, "test"));
    }
    Ok(())
}

//! `--mocks`: tools and remote agents answer from a file, so that a project can be tried with nothing behind it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use baton_abl::program::Binding;
use baton_abl::{Program, Sources, closest};
use baton_connect::StandIn;
use baton_engine::{Failure, FailureKind, RemoteReply, RemoteRequest, ToolRequest};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use crate::folder::read_text;
use crate::testing::answers::{Answer, Answers, remote_arguments, remote_reply};
use crate::testing::case::yaml_documents;

const FILE_NAME: &str = "mocks.yaml";

#[derive(clap::Args)]
pub struct MockFlag {
    /// Answer tools and remote agents from the project's mocks.yaml, or from this file, and call none of them
    #[arg(long, value_name = "FILE", require_equals = true)]
    mocks: Option<Option<PathBuf>>,
}

impl MockFlag {
    /// `None` unless mocks were asked for.
    pub fn open(self, folders: &[PathBuf]) -> Result<Option<Arc<Mocks>>> {
        let shipped = Vec::from_iter(folders.iter().map(|folder| folder.join(FILE_NAME)).filter(|file| file.exists()));
        let Some(file) = self.mocks else {
            for file in shipped {
                eprintln!("note: tools are really called; add --mocks to answer them from {}", file.display());
            }
            return Ok(None);
        };
        if let Some(file) = &file {
            ensure!(file.is_file(), "{} is not a file", file.display());
        }
        Ok(Some(Arc::new(Mocks { file, files: Mutex::default(), calls: Mutex::default() })))
    }
}

pub struct Mocks {
    /// For every project, in place of each one's own.
    file: Option<PathBuf>,
    /// By project.
    files: Mutex<HashMap<String, PathBuf>>,
    /// How often each case has answered, by project, tool and place.
    calls: Mutex<HashMap<(String, String, usize), usize>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "`tools:`, with the results below it")]
struct MockFile {
    tools: IndexMap<String, Value>,
}

fn read(file: &Path) -> Result<IndexMap<String, Answers>> {
    let name = file.display().to_string();
    let text = read_text(&name, file)?;
    let documents = yaml_documents::<MockFile>(&text).map_err(|problem| anyhow!("{name}: {problem}"))?;
    let parse = |(tool, written): (String, Value)| match Answers::parse(&written) {
        Ok(answers) => Ok((tool, answers)),
        Err(problem) => Err(anyhow!("{name}, under `{tool}`: {problem}")),
    };
    documents.into_iter().flat_map(|document| document.tools).map(parse).collect()
}

fn remote_agents(program: &Program) -> impl Iterator<Item = &str> {
    let routes = program.agents.values().flat_map(|agent| &agent.routes);
    routes.filter(|route| route.remote.is_some()).map(|route| route.to.name.as_str())
}

fn suggestion<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    closest(typed, names).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// Finds what would otherwise show only as a case that never fits, or as a failed call.
fn check(name: &str, answers: &Answers, program: &Program) -> Result<()> {
    if remote_agents(program).any(|remote| remote == name) {
        return answers.results().try_for_each(|result| remote_reply(result).map(drop)).map_err(anyhow::Error::msg);
    }
    // Two agents may each declare a tool of this name.
    let declared = Vec::from_iter(program.tools().filter(|tool| tool.name == name));
    if declared.is_empty() {
        let names = program.tools().map(|tool| tool.name.as_str()).chain(remote_agents(program));
        tracing::warn!("the mock `{name}` is for no tool or remote agent of this project{}", suggestion(name, names));
        return Ok(());
    }
    let parameters = || {
        let signatures = declared.iter().flat_map(|tool| &tool.parameters).map(|parameter| parameter.name.as_str());
        signatures.chain(declared.iter().flat_map(|tool| &tool.before.compute).map(|(name, _)| name.as_str()))
    };
    match answers.tested().find(|tested| !parameters().any(|own| own == *tested)) {
        Some(unknown) => bail!("the tool has no parameter `{unknown}`{}", suggestion(unknown, parameters())),
        None => Ok(()),
    }
}

/// The engine makes no request for a tool that has no address, so each such tool gets one that leads nowhere.
pub fn with_every_tool_bound(sources: &Sources, program: &Program) -> Result<Sources> {
    let mut sources = sources.clone();
    let unbound = Vec::from_iter(program.tools().filter(|tool| program.is_unbound(tool)));
    if unbound.is_empty() {
        return Ok(sources);
    }
    let path = sources.keys().find(|path| path.eq_ignore_ascii_case("baton.toml")).cloned();
    let text = sources.entry(path.unwrap_or("baton.toml".into())).or_default();
    let mut settings: toml::Table = baton_abl::typed::lines(text).parse()?;
    for tool in unbound {
        let keys = match &tool.binding {
            Binding::Mcp { server, .. } => ["mcp", server],
            _ => ["tools", &tool.name],
        };
        let mut table = &mut settings;
        for key in keys {
            let inner = table.entry(key).or_insert_with(|| toml::Table::new().into());
            table = inner.as_table_mut().with_context(|| format!("`{key}` in baton.toml is not a table"))?;
        }
        table.insert("url".into(), "https://mock.invalid/".into());
    }
    *text = settings.to_string();
    Ok(sources)
}

impl Mocks {
    /// Checks the project's file, and answers the project's calls from it.
    pub fn add(&self, project: &str, folder: &Path, program: &Program) -> Result<()> {
        let file = self.file.clone().unwrap_or_else(|| folder.join(FILE_NAME));
        if file.exists() {
            for (name, answers) in read(&file)? {
                check(&name, &answers, program).with_context(|| format!("{}, under `{name}`", file.display()))?;
            }
        } else if program.tools().next().is_some() || remote_agents(program).next().is_some() {
            tracing::warn!("there is no {}, so every call will fail", file.display());
        }
        self.files.lock().insert(project.into(), file);
        Ok(())
    }

    /// The file is read for each call, so an edit counts at once.
    fn find(&self, project: &str, name: &str, arguments: &Value) -> Result<Answer> {
        let file = self.files.lock().get(project).cloned();
        let file =
            file.with_context(|| format!("`{name}` has no mock, since `{project}` is not served from a folder"))?;
        let mocks = if file.exists() { read(&file)? } else { IndexMap::new() };
        let file = file.display();
        let answers =
            mocks.get(name).with_context(|| format!("`{name}` has no mock; add it under `tools` in {file}"))?;
        let (place, then) = answers.case_for(arguments).with_context(|| {
            format!("no case of `{name}` in {file} fits this call; end with one that has no `when`")
        })?;
        let mut calls = self.calls.lock();
        let count = calls.entry((project.into(), name.into(), place)).or_default();
        let turn = count.checked_rem(then.all().len());
        *count += 1;
        turn.map(|turn| then.all()[turn].clone()).with_context(|| format!("`$each` of `{name}` in {file} is empty"))
    }

    fn answer(&self, project: &str, name: &str, arguments: &Value) -> Result<Value, Failure> {
        self.find(project, name, arguments).map_err(|problem| unanswered(&format!("{problem:#}")))?
    }
}

/// The problem may quote the file, so it goes to the author's terminal and not into the trace.
fn unanswered(problem: &str) -> Failure {
    tracing::error!("{problem}");
    Failure::unsent(FailureKind::NotConfigured, "no mock answers this call")
}

impl StandIn for Mocks {
    fn tool(&self, project: &str, request: &ToolRequest) -> Result<Value, Failure> {
        self.answer(project, &request.name, &request.arguments.clone().into())
    }

    fn remote(&self, project: &str, request: &RemoteRequest) -> Result<RemoteReply, Failure> {
        let result = self.answer(project, &request.name, &remote_arguments(request))?;
        remote_reply(&result).map_err(|problem| unanswered(&problem))
    }
}

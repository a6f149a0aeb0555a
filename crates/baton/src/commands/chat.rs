//! A conversation in the terminal, showing each crossing.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use baton_engine::{Identity, Input, LocalConversation, Start, Status, Stop, Update, shown_reply, shown_request};
use baton_privacy::Entry;
use serde_json::{Map, Value};
use tokio::io::{AsyncBufReadExt, BufReader, Lines, Stdin};

use super::{named_value, print};
use crate::folder::Folder;
use crate::live::{Live, PROJECT, TENANT};
use crate::mocks::{MockFlag, Mocks, with_every_tool_bound};
use crate::settings::Outside;
use crate::testing::case::Case;
use crate::testing::made_up;
use crate::testing::recorder::Recorder;

#[derive(clap::Args)]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Fills one of the entry agent's variables
    #[arg(long = "value", value_name = "NAME=VALUE", value_parser = named_value)]
    values: Vec<(String, Value)>,
    #[arg(long, value_name = "NAME=VALUE", value_parser = named_value)]
    metadata: Vec<(String, Value)>,
    #[arg(long)]
    user_id: Option<String>,
    #[arg(long)]
    channel: Option<String>,
    #[arg(long)]
    language: Option<String>,
    /// Show every trace event
    #[arg(long)]
    trace: bool,
    /// Show each model call's request and reply
    #[arg(long, short)]
    verbose: bool,
    /// Write the conversation to this new file as a test, with made-up values in place of protected ones
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    mocks: MockFlag,
    #[command(flatten)]
    outside: Outside,
}

/// `None` at the end of the input.
async fn next_message(lines: &mut Lines<BufReader<Stdin>>) -> Result<Option<String>> {
    loop {
        if std::io::stdin().is_terminal() {
            eprint!("> ");
            std::io::stderr().flush()?;
        }
        let Some(text) = lines.next_line().await? else { return Ok(None) };
        let text = text.trim_start_matches('\u{feff}');
        if text.chars().count() > baton_gateway::MESSAGE_CHARS {
            eprintln!("a message may have at most {} characters", baton_gateway::MESSAGE_CHARS);
        } else if !text.trim().is_empty() {
            return Ok(Some(text.into()));
        }
    }
}

fn live(outside: &Outside, mocks: Option<Arc<Mocks>>) -> Result<Live> {
    let Some(mocks) = mocks else { return outside.live() };
    let outbound = outside.outbound()?.with_stand_in(mocks);
    Ok(Live { outbound: outbound.into(), model: outside.default_model()? })
}

fn with_made_up_values(case: &Case, conversation: &LocalConversation) -> Result<Value> {
    let kept = conversation.vault.entries().into_iter().map(|(_, entry)| entry);
    // An option is the author's own word, and no other would be taken in its place.
    let fields = conversation.project.program.agents.values().flat_map(|agent| agent.fields());
    let options = Vec::from_iter(fields.flat_map(|field| &field.options).map(|option| &option.value));
    let is_private = |entry: &Entry| !options.iter().any(|option| option.eq_ignore_ascii_case(&entry.text()));
    let entries = Vec::from_iter(kept.chain(conversation.erased.iter().cloned()).filter(is_private));
    let mut random = rand::make_rng();
    let mut saved =
        made_up::replace(&serde_json::to_value(case)?, &entries, &conversation.project.detector, &mut random);
    // The clock is nobody's data, even if its year is someone's PIN.
    saved["now"] = serde_json::to_value(case.now)?;
    Ok(saved)
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { folder, values, metadata, user_id, channel, language, trace, verbose, save, mocks, outside } =
        arguments;
    if let Some(file) = &save {
        ensure!(!file.exists(), "{} exists already", file.display());
        file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    }
    let folder = Folder::read(&folder)?;
    let mut program = folder.compile()?.program;
    let mocks = mocks.open(std::slice::from_ref(&folder.path))?;
    if let Some(mocks) = &mocks {
        mocks.add(PROJECT, &folder.path, &program)?;
        program = baton_abl::compile(&with_every_tool_bound(&folder.sources, &program)?).program;
    }
    let project = outside.embeddings.prepare(program).await?;
    let (recorder, id) = (Recorder::new(live(&outside, mocks)?), format!("local_{:016x}", rand::random::<u64>()));
    let identity = Identity { tenant: TENANT, project: PROJECT, conversation: &id, user: user_id.as_deref() };
    let mut conversation = LocalConversation::new(&project, identity);

    let (values, metadata) = (Map::from_iter(values), Map::from_iter(metadata));
    let update =
        Update { values: values.clone(), metadata: metadata.clone(), language: language.clone(), timezone: None };
    let mut input = Input::Start(Start { channel: channel.clone(), update, ..Start::default() });
    let now = chrono::DateTime::from_timestamp(chrono::Utc::now().timestamp(), 0);
    let mut case = Case { user_id: user_id.clone(), channel, language, values, metadata, now, ..Case::default() };
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    loop {
        let said = if let Input::Message { text } = &input { Some(text.clone()) } else { None };
        let taken = conversation.take(&input, &recorder).await;
        for (request, result) in recorder.take_calls().into_iter().filter(|_| verbose) {
            print(format!("  [model] {}", request.agent))?;
            let reply = shown_reply(&result, &conversation.vault, &project.detector);
            crate::model_call::lines(&shown_request(&request), &reply).into_iter().try_for_each(print)?;
        }
        match taken {
            Err(Stop::Refused(refusal)) if said.is_some() => eprintln!("{}", refusal.message),
            Err(Stop::Refused(refusal)) => bail!(refusal.message),
            Err(Stop::Halted) => bail!("the turn was halted"),
            Ok(outcome) => {
                crate::transcript::lines(&conversation, &outcome, trace).into_iter().try_for_each(print)?;
                case.steps.push(recorder.step(said, &conversation, &outcome));
                // Written after each turn, so that Ctrl-C loses nothing.
                if let Some(file) = &save {
                    std::fs::write(file, serde_norway::to_string(&with_made_up_values(&case, &conversation)?)?)
                        .with_context(|| format!("could not write {}", file.display()))?;
                }
                let ending = match outcome.state.status {
                    Status::Active => None,
                    Status::Escalated => {
                        Some("[escalated: the desk is part of the server, so run `baton dev` to answer it]")
                    }
                    Status::Completed => Some("[completed]"),
                };
                if let Some(line) = ending {
                    print(line)?;
                    break;
                }
            }
        }
        let Some(text) = next_message(&mut lines).await? else { break };
        input = Input::Message { text };
    }
    if let Some(file) = &save {
        let saved = serde_norway::from_str(&std::fs::read_to_string(file)?)?;
        let source = Vec::from_iter(folder.sources.into_values()).join("\n");
        if let Some(failure) = crate::testing::run(&project, &source, &saved, None).await.failures.first() {
            eprintln!("{} needs an edit, since it fails with its made-up values:\n{failure}", file.display());
        }
    }
    Ok(())
}

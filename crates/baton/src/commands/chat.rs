//! A conversation in the terminal, showing each crossing.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use baton_engine::{Event, Input, Outcome, Project, Role, Start, Status, TraceEvent, Update};
use baton_privacy::show_tokens;
use serde_json::{Map, Value};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{named_value, print};
use crate::folder::Folder;
use crate::local::LocalConversation;
use crate::settings::Outside;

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
    #[command(flatten)]
    outside: Outside,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { folder, values, metadata, user_id, channel, language, trace, mut outside } = arguments;
    outside.allow_loopback();
    let program = Folder::read(&folder)?.compile()?.program;
    let project = Arc::new(Project::new(program, outside.embeddings.load().await?.as_ref()));
    let mut conversation =
        LocalConversation::new(project, outside.outbound()?.into(), outside.default_model()?, user_id);
    let update =
        Update { values: Map::from_iter(values), metadata: Map::from_iter(metadata), language, timezone: None };
    let mut outcome = conversation
        .take(&Input::Start(Start { channel, update, handoff: None }))
        .await
        .map_err(|refusal| anyhow!(refusal.message))?;
    let (mut lines, is_interactive) = (BufReader::new(tokio::io::stdin()).lines(), std::io::stdin().is_terminal());
    loop {
        show(&conversation, &outcome, trace)?;
        match outcome.state.status {
            Status::Active => {}
            Status::Escalated => {
                return print("[escalated: the desk is part of the server, so run `baton dev` to answer it]");
            }
            Status::Completed => return print("[completed]"),
        }
        outcome = loop {
            if is_interactive {
                eprint!("> ");
                std::io::stderr().flush()?;
            }
            let Some(text) = lines.next_line().await? else { return Ok(()) };
            let text = text.trim_start_matches('\u{feff}').to_owned();
            if text.chars().count() > baton_gateway::MESSAGE_CHARS {
                eprintln!("a message may have at most {} characters", baton_gateway::MESSAGE_CHARS);
            } else if !text.trim().is_empty() {
                match conversation.take(&Input::Message { text }).await {
                    Ok(outcome) => break outcome,
                    Err(refusal) => eprintln!("{}", refusal.message),
                }
            }
        };
    }
}

fn show(conversation: &LocalConversation, outcome: &Outcome, every_event: bool) -> Result<()> {
    let is_notable = |event: &TraceEvent| {
        let failed = event.data["success"] == false
            || event.data["outcome"]
                .as_str()
                .is_some_and(|outcome| outcome != "success" && event.kind == "handoff_completed");
        failed
            || ["error", "handoff_context_validation_rejected", "delegate_start", "escalation"].contains(&&*event.kind)
    };
    for event in outcome.trace.iter().filter(|event| every_event || is_notable(event)) {
        print(format_args!("  [{}] {} {}", event.kind, event.agent, show_tokens(&event.data.to_string())))?;
    }
    let mut receipts = outcome.trace.iter().filter(|event| ["handoff", "thread_return"].contains(&&*event.kind));
    for event in &outcome.events {
        match event {
            Event::AgentChanged { from, to } => {
                print(format_args!("  [handoff] {from} -> {to}"))?;
                receipts
                    .find(|receipt| receipt.data["from"] == *from && receipt.data["to"] == *to)
                    .map_or(Ok(()), |receipt| show_receipt(&receipt.data))?;
            }
            Event::Message(message) if message.role == Role::Assistant => {
                print(format_args!("{}: {}", message.agent, conversation.vault.show(message.text.as_stored())))?;
                let buttons = message
                    .actions
                    .iter()
                    .filter(|offer| offer.kind == "button")
                    .map(|offer| conversation.vault.show(offer.label.as_stored()).into_owned());
                let labels: Vec<String> = buttons
                    .chain(message.actions.iter().flat_map(|offer| &offer.options).map(|(_, label)| label.clone()))
                    .collect();
                if !labels.is_empty() {
                    print(format_args!("  ({})", labels.join(" | ")))?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn show_receipt(receipt: &Value) -> Result<()> {
    for (key, value) in receipt["context"].as_object().into_iter().flatten().filter(|(key, _)| *key != "handoff_from") {
        print(format_args!("    {key} = {}", show_tokens(&value.to_string())))?;
    }
    let history = &receipt["history"];
    let mode = history["mode"].as_str().map(|mode| format!(" ({mode})")).unwrap_or_default();
    print(format_args!("    messages{mode}: {} sent, {} withheld", history["sent"], history["withheld"]))?;
    for entry in receipt["withheld"].as_array().into_iter().flatten() {
        print(format_args!(
            "    withheld: {} ({})",
            entry["key"].as_str().unwrap_or_default(),
            entry["reason"].as_str().unwrap_or_default()
        ))?;
    }
    Ok(())
}

use std::path::PathBuf;

use anyhow::Result;
use baton_abl::flows::AgentFlows;
use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::client::Client;
use crate::flow_summary::{KEY, Scope, summary};
use crate::folder::Folder;

#[derive(clap::Args)]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Overrides an entry of [config] in baton.toml
    #[arg(long, value_name = "NAME=VALUE", value_parser = super::named_value)]
    config: Vec<(String, Value)>,
    /// Let a shorter `keep` under [retention] erase stored conversations
    #[arg(long)]
    allow_erasure: bool,
    #[command(flatten)]
    client: Client,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let folder = Folder::read(&arguments.folder)?;
    let name = folder.name(&folder.compile()?)?;
    crate::articles::embed_on_server(&arguments.client, &folder.sources).await?;
    let mut upload = json!({"files": folder.sources, "config": Map::from_iter(arguments.config)});
    // An older server refuses the field.
    if arguments.allow_erasure {
        upload["allow_erasure"] = true.into();
    }
    let deployed = arguments.client.send(Method::POST, &["projects", &name, "versions"], &[], Some(upload)).await?;
    let needing_model = &deployed["agents_needing_model"];
    if needing_model.as_array().is_some_and(|agents| !agents.is_empty()) {
        tracing::warn!("these agents cannot answer until a model is configured: {needing_model}");
    }
    let new_flows = &deployed["new_flows"];
    show_new_flows(&serde_json::from_value::<Vec<AgentFlows>>(new_flows.clone())?)?;
    super::print(
        json!({"project": name, "version": deployed["version"], "agents_needing_model": needing_model, "new_flows": new_flows}),
    )
}

pub fn show_new_flows(agents: &[AgentFlows]) -> std::io::Result<()> {
    let rows = summary(agents, Scope::Everything);
    if rows.is_empty() {
        return Ok(());
    }
    let heading = "This can cross now, and could not in the version that was running:";
    let advice = "`baton flows --agent NAME` shows how.";
    std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{heading}\n\n{rows}\n{KEY}\n{advice}\n"))
}

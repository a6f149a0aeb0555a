//! What an agent's classifier makes of each message.

use std::path::PathBuf;

use anyhow::{Context, Result};

use serde_json::json;

use super::answer_lines;
use crate::embeddings::Embeddings;
use crate::folder::Folder;

#[derive(clap::Args)]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// The agent whose intents to use, if not the entry agent
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    embeddings: Embeddings,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let mut program = Folder::read(&arguments.folder)?.compile()?.program;
    program.articles.clear();
    let name = arguments.agent.unwrap_or_else(|| program.entry.clone());
    let project = arguments.embeddings.prepare(program).await?;
    let agent = project.program.agents.get(&name).with_context(|| format!("the project has no agent `{name}`"))?;
    let classifier = project
        .intent_classifier(&name)
        .with_context(|| format!("`{name}` has no INTENTS; choose another with --agent"))?;
    answer_lines(|text| {
        let found = classifier.classify(text);
        let [(verdict, _), (with_model, _)] =
            [false, true].map(|has_model| project.settle(agent, found, text, has_model));
        let name_of = |intent: usize| agent.intents.get_index(intent).map(|(name, _)| name);
        let best = name_of(verdict.best);
        let sure = with_model.sure;
        let confidence = (f64::from(verdict.confidence) * 1e4).round() / 1e4;
        let category = best.filter(|_| verdict.clear);
        let likely: Vec<_> = verdict.likely.into_iter().flatten().map(|intent| name_of(intent.into())).collect();
        Ok(json!({"best": best, "category": category, "confidence": confidence, "sure": sure, "likely": likely}))
    })
}

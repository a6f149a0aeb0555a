//! What a project's articles say to each question.

use std::path::PathBuf;

use anyhow::{Context, Result};
use baton_nlu::knowledge::Query;

use super::answer_lines;
use crate::embeddings::Embeddings;
use crate::folder::Folder;

#[derive(clap::Args)]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    #[command(flatten)]
    embeddings: Embeddings,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    // Articles can be tried before any agent is written.
    let folder = Folder::read(&arguments.folder)?;
    let compilation = baton_abl::compile(&folder.sources);
    let has_only_articles = compilation.diagnostics.iter().all(|found| found.code == "NO_AGENTS");
    let program = if has_only_articles { compilation.program } else { folder.compile()?.program };
    let project = arguments.embeddings.prepare(program).await?;
    let index = project.knowledge.context("the project has no Markdown or text files in `knowledge/`")?;
    answer_lines(|question| Ok(serde_json::to_value(index.search(&Query::new(question)))?))
}

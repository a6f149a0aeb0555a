//! Rebuilds the weights that read a message's action: `cargo run --release --example train_actions`.

use std::path::Path;

use anyhow::{Context, Result};
use baton::embeddings::Embeddings;
use baton_nlu::EmbeddingModel;
use clap::Parser;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    embeddings: Embeddings,
}

#[tokio::main]
async fn main() -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let Arguments { embeddings } = Arguments::parse();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../nlu/src/intent");
    for (model, name) in [(EmbeddingModel::English, "english"), (EmbeddingModel::Multilingual, "multilingual")] {
        let embedder = embeddings.load(model).await?.context("training needs the embedding models")?;
        std::fs::write(folder.join(format!("actions-{name}.bin")), embedder.train_actions())?;
    }
    Ok(())
}

//! Trains the weights in `crates/nlu/weights`, except the adapters: `cargo run --release --example train -- DATA`.
//!
//! The action and object probes learn from the embedding models, so their files can differ between machines.

mod acts;
mod personal;
mod tagger;
mod templates;

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use baton::embeddings::Embeddings;
use baton_nlu::EmbeddingModel;
use clap::Parser;

#[derive(Parser)]
struct Arguments {
    /// A folder with the public data that crates/nlu/training/acts/README.md lists
    data: PathBuf,
    #[command(flatten)]
    embeddings: Embeddings,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let Arguments { data, embeddings } = Arguments::parse();
    let crate_dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../nlu");
    for (model, name) in [(EmbeddingModel::English, "english"), (EmbeddingModel::Multilingual, "multilingual")] {
        tracing::info!("training the action and object probes of the {name} model");
        let embedder = embeddings.load(model).await?.ok_or("training needs the embedding models")?;
        fs::write(crate_dir.join(format!("weights/actions-{name}.bin")), embedder.train_actions())?;
        fs::write(crate_dir.join(format!("weights/objects-{name}.bin")), embedder.train_objects())?;
    }
    tracing::info!("training the act and assent classifiers");
    acts::train(&data, &crate_dir)?;
    tracing::info!("training the tagger");
    tagger::train(&data, &crate_dir)?;
    tracing::info!("training the tagger of names and addresses");
    personal::train(&data, &crate_dir)
}

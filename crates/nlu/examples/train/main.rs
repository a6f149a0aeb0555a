//! Rebuilds the files in `weights/`: `cargo run --release -p baton-nlu --example train -- DATA`.

mod acts;
mod tagger;
mod templates;

use std::error::Error;
use std::path::{Path, PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    let data = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: train DATA (see training/acts/README.md)")?);
    let crate_dir = Path::new(env!("CARGO_MANIFEST_DIR"));
    acts::train(&data, crate_dir)?;
    tagger::train(&data, crate_dir)
}

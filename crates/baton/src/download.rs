//! Fetches the files that Baton needs and does not ship.

use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};

use crate::settings::CaBundle;

/// Stops reading once it has `most_bytes`, which leaves a file that fails its checksum.
pub async fn download(url: &str, most_bytes: u64, ca_bundle: &CaBundle) -> Result<Vec<u8>> {
    let client = reqwest::Client::builder()
        .tls_certs_merge(ca_bundle.certificates()?)
        .connect_timeout(Duration::from_secs(5))
        .read_timeout(Duration::from_secs(60));
    let mut response = client.build()?.get(url).send().await?.error_for_status()?;
    let style = ProgressStyle::with_template("Downloading {msg} {bar:30} {bytes}/{total_bytes}")?;
    let name = url.rsplit('/').next().unwrap_or(url).to_owned();
    let bar = ProgressBar::new(response.content_length().unwrap_or(most_bytes)).with_style(style).with_message(name);
    let mut content = Vec::new();
    while let Some(chunk) = response.chunk().await?.filter(|_| bar.position() < most_bytes) {
        bar.inc(chunk.len() as u64);
        content.extend(chunk);
    }
    Ok(content)
}

pub fn is_not_found(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(reqwest::Error::status) == Some(reqwest::StatusCode::NOT_FOUND)
}

pub fn check_sha256(name: &str, content: &[u8], expected: &str) -> Result<()> {
    let matches = hex::encode(Sha256::digest(content)).eq_ignore_ascii_case(expected);
    ensure!(matches, "{name} does not have the SHA-256 {expected}");
    Ok(())
}

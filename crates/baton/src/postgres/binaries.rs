//! Finds Postgres's programs: those already installed, or else a download.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::release;
use crate::settings::CaBundle;

const OLDEST_MAJOR: u32 = 15;

fn output(program: &Path, argument: &str) -> Option<String> {
    String::from_utf8(Command::new(program).arg(argument).output().ok()?.stdout).ok()
}

fn is_usable(folder: &Path) -> bool {
    let major = || {
        output(&folder.join("postgres"), "--version")?
            .split(|c: char| !c.is_ascii_digit())
            .find(|part| !part.is_empty())?
            .parse::<u32>()
            .ok()
    };
    folder.join("initdb").is_file() && major().is_some_and(|major| major >= OLDEST_MAJOR)
}

/// Debian's, Homebrew's and Red Hat's folders, each of which holds a folder for every version.
fn packaged() -> impl Iterator<Item = PathBuf> {
    let places = [
        ("/usr/lib/postgresql", ""),
        ("/opt/homebrew/opt", "postgresql"),
        ("/usr/local/opt", "postgresql"),
        ("/usr", "pgsql-"),
    ];
    places.into_iter().flat_map(|(parent, prefix)| {
        let versions = std::fs::read_dir(parent)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
        let mut folders: Vec<PathBuf> = versions.map(|entry| entry.path().join("bin")).collect();
        // Oldest first, so that installing a newer version does not strand an existing database.
        folders.sort();
        folders
    })
}

pub async fn find_programs(ca_bundle: &CaBundle) -> Result<PathBuf> {
    let on_path: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let configured = std::iter::once_with(|| output(Path::new("pg_config"), "--bindir"))
        .flatten()
        .map(|folder| PathBuf::from(folder.trim()));
    if let Some(folder) = on_path.into_iter().chain(configured).chain(packaged()).find(|folder| is_usable(folder)) {
        return Ok(folder);
    }
    let cache = if nix::unistd::Uid::effective().is_root() { Some("/var/cache".into()) } else { dirs::cache_dir() };
    let cache = cache.context("there is no home folder to download Postgres into")?.join("baton");
    release::install(release::RELEASES, &cache, ca_bundle).await
}

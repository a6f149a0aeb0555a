//! Reads a project's folder.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use baton_abl::{Compilation, Located, Severity, Sources, is_source_path, limits};
use walkdir::{DirEntry, WalkDir};

#[derive(PartialEq)]
pub struct Folder {
    pub path: PathBuf,
    pub sources: Sources,
}

impl Folder {
    pub fn read(path: &Path) -> Result<Folder> {
        if !path.is_dir() {
            bail!("{} is not a folder; give the one that holds `agents/`", path.display());
        }
        let is_skipped = |entry: &DirEntry| {
            entry.depth() > 0
                && entry
                    .file_name()
                    .to_str()
                    .is_some_and(|name| name.starts_with('.') || ["node_modules", "target", "__MACOSX"].contains(&name))
        };
        let mut sources = Sources::new();
        for entry in WalkDir::new(path).follow_links(true).into_iter().filter_entry(|entry| !is_skipped(entry)) {
            let name_of = |file: &Path| file.strip_prefix(path).unwrap_or(file).to_string_lossy().into_owned();
            let entry = match entry {
                // A dangling link, such as an editor's lock, is no part of the project.
                Err(error) if error.path().is_some_and(|file| file.is_symlink() && !is_source_path(&name_of(file))) => {
                    continue;
                }
                entry => entry?,
            };
            let name = name_of(entry.path());
            if entry.file_type().is_file() && is_source_path(&name) {
                if entry.metadata()?.len() > limits::FILE_BYTES as u64 {
                    bail!("{name} is over the limit of {} MiB for a file", limits::FILE_BYTES >> 20);
                }
                let bytes = std::fs::read(entry.path()).with_context(|| format!("could not read {name}"))?;
                sources.insert(
                    name.clone(),
                    String::from_utf8(bytes)
                        .ok()
                        .with_context(|| format!("{name} is not UTF-8 text; save it as UTF-8"))?,
                );
            }
        }
        Ok(Folder { path: path.into(), sources })
    }

    /// `name` in baton.toml, or else the folder's.
    pub fn name(&self, compilation: &Compilation) -> Result<String> {
        let own = || Some(self.path.canonicalize().ok()?.file_name()?.to_str()?.to_owned());
        compilation.program.settings.name.clone().or_else(own).context("set `name` in baton.toml")
    }

    /// Compiles the project, showing its errors and warnings on stderr. Fails if it has an error.
    pub fn compile(&self) -> Result<Compilation> {
        let compilation = baton_abl::compile(&self.sources);
        let worth_showing = compilation.diagnostics.iter().filter(|diagnostic| diagnostic.severity != Severity::Notice);
        eprint!("{}", self.render(worth_showing, std::io::stderr().is_terminal()));
        if compilation.has_errors() {
            bail!("{} does not compile", self.path.display());
        }
        Ok(compilation)
    }

    /// With paths that a terminal can open.
    pub fn render<'a>(&self, diagnostics: impl Iterator<Item = &'a Located>, is_terminal: bool) -> String {
        let colour = is_terminal && std::env::var_os("NO_COLOR").is_none();
        let render = |diagnostic: &Located| {
            let mut placed = diagnostic.clone();
            placed.file = self.path.join(&diagnostic.file).to_string_lossy().into_owned();
            placed.render(colour) + "\n\n"
        };
        diagnostics.map(render).collect()
    }
}

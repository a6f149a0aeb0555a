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

#[derive(Debug, thiserror::Error)]
#[error("{} does not compile", folder.display())]
pub struct CompileError {
    folder: PathBuf,
    pub errors: Vec<Located>,
}

/// The files whose path from `folder` is `wanted`, in order, each by that path and by its whole one.
pub fn files_in(folder: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vec<(String, PathBuf)>> {
    let is_skipped = |entry: &DirEntry| {
        let is_foreign = |name: &str| name.starts_with('.') || ["node_modules", "target", "__MACOSX"].contains(&name);
        entry.depth() > 0 && entry.file_name().to_str().is_some_and(is_foreign)
    };
    let name_of = |file: &Path| file.strip_prefix(folder).unwrap_or(file).to_string_lossy().into_owned();
    let mut files = Vec::new();
    for entry in
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(|entry| !is_skipped(entry))
    {
        let entry = match entry {
            // A dangling link, such as an editor's lock, is no part of the project.
            Err(error)
                if error.path().is_some_and(|file| {
                    file.is_symlink() && (!wanted(&name_of(file)) || name_of(file).contains("/."))
                }) =>
            {
                continue;
            }
            entry => entry?,
        };
        let name = name_of(entry.path());
        files.extend((entry.file_type().is_file() && wanted(&name)).then(|| (name, entry.into_path())));
    }
    Ok(files)
}

pub fn read_text(name: &str, path: &Path) -> Result<String> {
    if path.metadata()?.len() > limits::FILE_BYTES as u64 {
        bail!("{name} is over the limit of {} MiB for a file", limits::FILE_BYTES >> 20);
    }
    let bytes = std::fs::read(path).with_context(|| format!("could not read {name}"))?;
    String::from_utf8(bytes).ok().with_context(|| format!("{name} is not UTF-8 text; save it as UTF-8"))
}

impl Folder {
    pub fn read(path: &Path) -> Result<Folder> {
        if !path.is_dir() {
            bail!("{} is not a folder; give the one that holds `agents/`", path.display());
        }
        // Windows hides the ending that Notepad adds. Going on would silently drop the project's policies.
        if path.join("baton.toml.txt").exists() && !path.join("baton.toml").exists() {
            bail!("{} is not read; rename it to baton.toml", path.join("baton.toml.txt").display());
        }
        let read = |(name, file): (String, PathBuf)| read_text(&name, &file).map(|text| (name, text));
        Ok(Folder {
            path: path.into(),
            sources: files_in(path, is_source_path)?.into_iter().map(read).collect::<Result<_>>()?,
        })
    }

    /// `name` in baton.toml, or else the folder's.
    pub fn name(&self, compilation: &Compilation) -> Result<String> {
        let own = || Some(self.path.canonicalize().ok()?.file_name()?.to_str()?.to_owned());
        compilation.program.settings.name.clone().or_else(own).context("set `name` in baton.toml")
    }

    /// Compiles the project, showing its errors and warnings on stderr. Fails if it has an error.
    pub fn compile(&self) -> Result<Compilation> {
        self.compile_despite("")
    }

    pub fn compile_despite(&self, code: &str) -> Result<Compilation> {
        self.compile_showing(code, |_| true)
    }

    /// Shows only the warnings that are `wanted`.
    pub fn compile_showing(&self, code: &str, wanted: impl Fn(&Located) -> bool) -> Result<Compilation> {
        let compilation = baton_abl::compile(&self.sources);
        let worth_showing = compilation.diagnostics.iter().filter(|found| match found.severity {
            Severity::Error => true,
            Severity::Warning => wanted(found),
            Severity::Notice => false,
        });
        eprint!("{}", self.render(worth_showing, std::io::stderr().is_terminal()));
        let errors =
            compilation.diagnostics.iter().filter(|found| found.severity == Severity::Error && found.code != code);
        let errors: Vec<Located> = errors.cloned().collect();
        if !errors.is_empty() {
            bail!(CompileError { folder: self.path.clone(), errors });
        }
        Ok(compilation)
    }

    /// With paths that a terminal can open.
    pub fn render<'a>(&self, diagnostics: impl Iterator<Item = &'a Located>, is_terminal: bool) -> String {
        let colour = is_terminal && std::env::var_os("NO_COLOR").is_none();
        let render = |diagnostic: &Located| {
            let mut placed = diagnostic.clone();
            for spot in placed.steps.iter_mut().chain([&mut placed.at]) {
                spot.file = self.path.join(&spot.file).to_string_lossy().into_owned();
            }
            placed.render(colour) + "\n\n"
        };
        diagnostics.map(render).collect()
    }
}

//! The open documents, and the projects that they belong to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use baton_abl::index::{Definition, Index, KeyUse};
use baton_abl::{Located, Program, Severity, Sources, Span, is_source_path, typed};
use serde_json::{Value, json};
use url::Url;

use super::text::{self, Position};
use crate::folder::{files_in, read_text};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Root {
    Folder(PathBuf),
    /// A document that is in no project is checked by itself.
    Lone(Url),
}

#[derive(Default)]
pub struct Workspace {
    open: BTreeMap<Url, String>,
    changed: BTreeSet<Root>,
    /// The files of each project for which the editor shows diagnostics.
    marked: BTreeMap<Root, BTreeSet<Url>>,
}

/// A project as the editor has it, unsaved changes included.
#[derive(Default)]
pub struct Files {
    pub sources: Sources,
    uris: BTreeMap<String, Url>,
    /// Files that could not be read, and why.
    unread: Vec<(Url, String)>,
}

/// A place in a document, and what the compiler makes of its project.
pub struct Cursor {
    pub files: Files,
    /// The document's path in the project, and its number there.
    pub path: String,
    pub file: usize,
    pub offset: usize,
}

/// A project compiled for one question.
pub struct Analysis<'c> {
    cursor: &'c Cursor,
    pub program: Program,
    pub index: Index,
}

/// The folder with `baton.toml`, or else the one with `agents/`.
fn root_of(uri: &Url) -> Root {
    let folder_of = |file: PathBuf| {
        let folders = || file.ancestors().skip(1);
        let beside_agents = || folders().find(|folder| folder.ends_with("agents"))?.parent();
        let folder = folders().find(|folder| folder.join("baton.toml").is_file()).or_else(beside_agents)?;
        is_source_path(&name_in(folder, &file)?).then(|| folder.to_owned())
    };
    uri.to_file_path().ok().and_then(folder_of).map_or_else(|| Root::Lone(uri.clone()), Root::Folder)
}

fn name_in(folder: &Path, file: &Path) -> Option<String> {
    Some(file.strip_prefix(folder).ok()?.to_string_lossy().into_owned())
}

impl Workspace {
    pub fn set_text(&mut self, uri: Url, text: &str) {
        self.changed.insert(root_of(&uri));
        self.open.insert(uri, typed::lines(text));
    }

    pub fn close(&mut self, uri: &Url) {
        self.changed.insert(root_of(uri));
        self.open.remove(uri);
    }

    /// For a change on disk, which may even have moved a document into another project.
    pub fn mark_all_changed(&mut self) {
        self.changed.extend(self.open.keys().map(root_of).chain(self.marked.keys().cloned()));
    }

    /// Empty once none of the project's documents is open.
    fn files(&self, root: &Root) -> Files {
        let open = Vec::from_iter(self.open.iter().filter(|(uri, _)| root_of(uri) == *root));
        let mut files = Files::default();
        if let (Root::Folder(folder), Some((first, _))) = (root, open.first()) {
            files.read(folder).unwrap_or_else(|error| files.unread.push(((*first).clone(), format!("{error:#}"))));
        }
        for (uri, text) in open {
            let name = match root {
                Root::Folder(folder) => uri.to_file_path().ok().and_then(|file| name_in(folder, &file)),
                Root::Lone(_) if uri.path().ends_with(".tools.abl") => Some("lone.tools.abl".into()),
                Root::Lone(_) => Some("lone.agent.abl".into()),
            };
            name.into_iter().for_each(|name| files.add(name, uri.clone(), text.clone()));
        }
        files
    }

    /// The parameters of a `publishDiagnostics` for each file of each changed project that needs one.
    pub fn check_changed(&mut self) -> Vec<Value> {
        let mut published = Vec::new();
        for root in std::mem::take(&mut self.changed) {
            let mut by_file = self.files(&root).diagnostics(|uri| self.open.contains_key(uri));
            let marked = BTreeSet::from_iter(by_file.keys().cloned());
            for cleared in self.marked.insert(root, marked).unwrap_or_default() {
                by_file.entry(cleared).or_default();
            }
            published.extend(by_file.into_iter().map(|(uri, found)| json!({"uri": uri, "diagnostics": found})));
        }
        self.marked.retain(|_, files| !files.is_empty());
        // A file that has moved to another project must not lose that one's diagnostics.
        published.sort_by_key(|params| params["diagnostics"] != json!([]));
        published
    }

    pub fn cursor(&self, uri: &Url, position: Position) -> Option<Cursor> {
        let files = self.files(&root_of(uri));
        let (file, (path, _)) = files.uris.iter().enumerate().find(|(_, (_, own))| *own == uri)?;
        let offset = text::offset(&files.sources[path], position);
        Some(Cursor { path: path.clone(), file, offset, files })
    }
}

impl Files {
    fn add(&mut self, name: String, uri: Url, text: String) {
        self.uris.insert(name.clone(), uri);
        self.sources.insert(name, text);
    }

    fn read(&mut self, folder: &Path) -> anyhow::Result<()> {
        for (name, file) in files_in(folder, is_source_path)? {
            let Ok(uri) = Url::from_file_path(&file) else { continue };
            match read_text(&name, &file) {
                Ok(text) => self.add(name, uri, typed::lines(&text)),
                Err(error) => self.unread.push((uri, format!("{error:#}"))),
            }
        }
        Ok(())
    }

    pub fn location(&self, span: Span) -> Option<(&Url, Value)> {
        let (uri, source) = self.uris.values().zip(self.sources.values()).nth(span.file)?;
        Some((uri, text::range(source, span.start..span.end)))
    }

    /// An open file is listed even when it has none.
    fn diagnostics(&self, is_open: impl Fn(&Url) -> bool) -> BTreeMap<Url, Vec<Value>> {
        let open = Vec::from_iter(self.uris.values().filter(|uri| is_open(uri)));
        let mut by_file = BTreeMap::from_iter(open.iter().map(|uri| ((*uri).clone(), Vec::new())));
        let Some(first_open) = open.first() else { return by_file };
        let start = || text::range("", 0..0);
        for found in baton_abl::compile(&self.sources).diagnostics {
            // What concerns the whole project has no file of its own.
            let (uri, range) = self.location(found.at.span).unwrap_or((*first_open, start()));
            by_file.entry(uri.clone()).or_default().push(self.diagnostic(&found, range));
        }
        for (uri, problem) in &self.unread {
            let unread = json!({"range": start(), "severity": 1, "source": "baton", "message": problem});
            by_file.entry(uri.clone()).or_default().push(unread);
        }
        by_file
    }

    fn diagnostic(&self, found: &Located, range: Value) -> Value {
        let severity = match found.severity {
            Severity::Error => 1,
            Severity::Warning => 2,
            Severity::Notice => 3,
        };
        let steps = found.steps.iter().filter_map(|step| {
            let (uri, range) = self.location(step.span)?;
            Some(json!({"location": {"uri": uri, "range": range}, "message": step.message}))
        });
        let help = found.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
        json!({
            "range": range, "severity": severity, "code": found.code, "source": "baton",
            "message": format!("{}{help}", found.at.message), "relatedInformation": Vec::from_iter(steps),
        })
    }
}

impl Cursor {
    pub fn text(&self) -> &str {
        &self.files.sources[&self.path]
    }

    pub fn line(&self) -> std::ops::Range<usize> {
        text::line_around(self.text(), self.offset)
    }

    pub fn analyse(&self) -> Analysis<'_> {
        self.analyse_sources(&self.files.sources)
    }

    /// As if the cursor's line read otherwise.
    pub fn analyse_with_line(&self, line: &str) -> Analysis<'_> {
        let mut sources = self.files.sources.clone();
        sources.entry(self.path.clone()).or_default().replace_range(self.line(), line);
        self.analyse_sources(&sources)
    }

    fn analyse_sources(&self, sources: &Sources) -> Analysis<'_> {
        let mut program = baton_abl::compile_with_index(sources).program;
        Analysis { cursor: self, index: program.index.take().unwrap_or_default(), program }
    }
}

impl Analysis<'_> {
    /// Whether the span starts on the cursor's line, and not after the cursor.
    pub fn leads_to_cursor(&self, span: Span) -> bool {
        span.file == self.cursor.file && (self.cursor.line().start..=self.cursor.offset).contains(&span.start)
    }

    /// The key that the cursor is on, or in the value of.
    pub fn key(&self) -> Option<&KeyUse> {
        let used = self.index.keys.iter().filter(|used| self.leads_to_cursor(used.span));
        // A key that is sought in two tables belongs to the first.
        used.rev().max_by_key(|used| used.span.start)
    }

    /// The names that the agent around the cursor can use.
    pub fn names(&self) -> impl Iterator<Item = &Definition> {
        let Cursor { file, offset, .. } = self.cursor;
        let above =
            self.program.agents.values().filter(|agent| agent.span.file == *file && agent.span.start <= *offset);
        let agent = above.max_by_key(|agent| agent.span.start).map(|agent| &agent.name);
        self.index.names.iter().filter(move |name| name.agent.is_none() || name.agent.as_ref() == agent)
    }
}

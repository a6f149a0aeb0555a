//! The help articles in `knowledge/`, and the tools that search them.

use crate::diagnostic::Diagnostics;
use crate::program::Binding;
use crate::{Program, Span, limits};

const FOLDER: &str = "knowledge/";

/// Whether the file is a Markdown or text file in `knowledge/`.
pub fn is_article_path(path: &str) -> bool {
    let path = path.to_lowercase();
    path.starts_with(FOLDER) && [".md", ".markdown", ".txt"].iter().any(|ending| path.ends_with(ending))
}

pub(crate) fn add_article(path: &str, text: &str, program: &mut Program) {
    program.articles.insert(path.get(FOLDER.len()..).unwrap_or(path).into(), text.into());
}

/// Articles take far less memory than ABL does, so they have a limit of their own.
pub(crate) fn excess(files: &[(&str, &str)]) -> Option<String> {
    let bytes: usize = files.iter().filter(|(path, _)| is_article_path(path)).map(|(_, text)| text.len()).sum();
    let most = limits::KNOWLEDGE_BYTES;
    (bytes > most).then(|| format!("the articles in `{FOLDER}` may have at most {} MiB in all", most >> 20))
}

/// Warns of a search that can find nothing, and drops an `index_id` that names no folder.
pub(crate) fn bind_searches(program: &mut Program, report: &mut Diagnostics) {
    let articles = &program.articles;
    for tool in program.agents.values_mut().flat_map(|agent| agent.tools.values_mut()) {
        let Binding::Knowledge { path_prefix } = &mut tool.binding else { continue };
        if articles.is_empty() {
            warn(report, tool.span, "this project has no articles to search".into(), FOLDER);
        } else if !articles.keys().any(|path| path.starts_with(path_prefix.as_str())) {
            let folder = format!("{FOLDER}{}", std::mem::take(path_prefix));
            warn(report, tool.span, format!("`{folder}` has no articles, so this tool searches them all"), &folder);
        }
    }
}

fn warn(report: &mut Diagnostics, span: Span, message: String, folder: &str) {
    report.warning("NO_ARTICLES", span, message).help(format!("put Markdown or text files in `{folder}`"));
}

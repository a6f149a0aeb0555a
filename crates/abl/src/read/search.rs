//! Tools of `type: searchai`, which search the project's articles.

use serde_json::json;

use super::Reader;
use super::keys::Entries;
use crate::program::*;

impl Reader<'_> {
    pub(super) fn search_binding(&mut self, entries: &Entries) -> Binding {
        let folder = entries.get("index_id").map(|node| self.word(node).trim_matches('/'));
        Binding::Knowledge { path_prefix: folder.map(|folder| format!("{folder}/")).unwrap_or_default() }
    }

    /// Baton itself answers the tool, so what it declares must fit what a search takes and gives.
    pub(super) fn search_tool(&mut self, tool: &mut Tool, entries: &Entries) {
        if let Some(node) = entries.get("search_instructions") {
            tool.description = format!("{}\n{}", tool.description, self.text(node));
        }
        if tool.parameters.is_empty() {
            let (name, kind) = ("query".into(), Type::String);
            tool.parameters.push(Parameter { name, kind, required: true, ..Parameter::default() });
        }
        let query = tool.search_query_name();
        let is_used = |name: &str| name == query || [TOP_K, SIMILARITY_THRESHOLD].contains(&name);
        for parameter in tool.parameters.iter().filter(|parameter| !is_used(&parameter.name)) {
            let message = format!("a search does not use `{}`", parameter.name);
            let help = format!("it takes `query`, `{TOP_K}` and `{SIMILARITY_THRESHOLD}`");
            self.diagnostics.warning("SEARCH_SIGNATURE", tool.span, message).help(help);
        }
        let result = json!({"source": "", "title": "", "section": "", "url": "", "text": "", "score": 0.5});
        if !tool.returns.admits(&json!({"results": [result], "sure": true})) {
            let message = "a search gives `{results, sure}`, and not what this tool declares";
            self.diagnostics.warning("SEARCH_SIGNATURE", tool.span, message).help("declare it as `-> object`");
            tool.returns = Type::Any;
        }
    }
}

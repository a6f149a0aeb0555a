//! Tool libraries, and importing from them.

use std::collections::HashMap;

use super::Reader;
use super::keys::find_key;
use super::scalars::{bare, first_word};
use crate::syntax::{Line, Node, split_top_level};

const DEFAULTS: &str = "base_url auth auth_config timeout retry retry_delay rate_limit headers";

/// Resolves `relative` against the folder of `file`. `None` if that leaves the project.
fn resolve(file: &str, relative: &str) -> Option<String> {
    let mut parts: Vec<&str> = file.split('/').collect();
    parts.pop();
    for part in relative.split(['/', '\\']).filter(|part| *part != ".") {
        match part {
            ".." => parts.truncate(parts.len().checked_sub(1)?),
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

pub(crate) struct Library<'a> {
    /// Settings that each of its tools starts with.
    defaults: Vec<Node<'a>>,
    defaults_size: usize,
    tools: Vec<Node<'a>>,
    places: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Library<'a> {
    pub fn of(lines: &'a [Line]) -> Library<'a> {
        let nodes =
            lines.iter().map(Line::node).flat_map(|root| if root.is("tools") { root.contents() } else { vec![root] });
        let (defaults, tools): (Vec<_>, Vec<_>) = nodes.partition(|node| find_key(DEFAULTS, *node).is_some());
        let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
        for (place, tool) in tools.iter().enumerate() {
            places.entry(first_word(tool.text()).0).or_default().push(place);
        }
        Library { defaults_size: defaults.iter().map(|node| node.size()).sum(), defaults, tools, places }
    }
}

impl Reader<'_> {
    /// `file: "path" [a, b]`
    pub(super) fn import(&mut self, node: Node) {
        let (path, names) =
            node.value().strip_suffix(']').and_then(|text| text.rsplit_once('[')).unwrap_or((node.value(), ""));
        let (path, libraries, span) = (bare(path.trim()), self.surroundings.libraries, node.value_span());
        let Some(library) = resolve(self.surroundings.path, path).and_then(|path| libraries.get(path.as_str())) else {
            return self
                .error("UNKNOWN_LIBRARY", span, format!("there is no tool library `{path}` in this project"))
                .help("the path is relative to this file, and the name ends in `.tools.abl`");
        };
        let names: indexmap::IndexSet<&str> =
            split_top_level(names, ',').into_iter().map(|(_, name)| bare(name)).collect();
        let mut wanted = Vec::new();
        for name in &names {
            match library.places.get(name) {
                Some(places) if self.may_repeat(0, span) => wanted.extend(places),
                Some(_) => return,
                None => _ = self.error("UNKNOWN_TOOL", span, format!("`{path}` has no tool `{name}`")),
            }
        }
        wanted.sort_unstable();
        let all = 0..if names.is_empty() { library.tools.len() } else { 0 };
        for tool in all.chain(wanted).map(|place| library.tools[place]) {
            if !self.may_repeat(tool.size() + library.defaults_size, span) {
                return;
            }
            self.tool(tool, &library.defaults);
        }
    }
}

//! `LOOKUP_TABLES`: an agent's own tables.

use super::Reader;
use super::keys::Entries;
use crate::lookup_tables::{Builder, Declaration, SourceKind};
use crate::program::{LookupSource, Purpose};
use crate::reference;
use crate::syntax::Node;

const AGENT_THRESHOLD: f64 = 0.85;

impl Reader<'_> {
    pub(super) fn lookup_tables(&mut self, node: Node) {
        self.warning("AGENT_LOOKUP_TABLE_EXPERIMENTAL", node.name_span(), "only this agent can use these tables")
            .help("declare them under [[lookup_tables]] in baton.toml");
        for entry in self.named(node) {
            // A block with none of the settings is short for `map`.
            let is_map = entry.contents().into_iter().all(|line| self.key_of(line, &reference::LOOKUP_TABLE).is_none());
            let entries = match is_map {
                _ if entry.is_inline_list() => Entries(vec![("values", entry)]),
                true => Entries(vec![("map", entry)]),
                false => self.block(entry, &reference::LOOKUP_TABLE),
            };
            let declared = self.table_settings(entry.name(), &entries);
            let mut builder = Builder {
                collections: self.surroundings.collections,
                size_budget: self.surroundings.size_budget,
                report: &mut self.diagnostics,
                default_threshold: AGENT_THRESHOLD,
            };
            let mut table = builder.build(&declared, entry.name_span());
            if let LookupSource::Service(tool) = &mut table.source {
                tool.headers = self.templates_by_name(Purpose::Bind, entries.get("headers"));
            }
            let of_services = ["headers", "timeout_ms", "header"];
            let of_lists = ["fuzzy_match", "fuzzy_threshold", "case_sensitive"];
            let unused = if declared.source == SourceKind::Api { of_lists } else { of_services };
            for node in unused.into_iter().filter_map(|key| entries.get(key)) {
                self.ignored(node.name_span(), &format!("`{}` on a table with this source", node.name()));
            }
            self.agent.lookup_tables.insert(entry.name().into(), table);
        }
    }

    fn table_settings(&mut self, name: &str, entries: &Entries) -> Declaration {
        let sources = [
            ("inline", SourceKind::Inline),
            ("collection", SourceKind::Collection),
            ("api", SourceKind::Api),
            ("mongodb", SourceKind::Collection),
            ("http", SourceKind::Api),
        ];
        let [table_name, field, endpoint, secret, header] = ["table_name", "field", "endpoint", "secret", "header"]
            .map(|key| entries.get(key).map(|node| self.word(node).to_owned()));
        let mapped = entries.get("map").map(|node| self.contents(node)).unwrap_or_default();
        // A key of a map may have spaces in it, which a key of the language may not.
        let key_of = |line: Node| super::scalars::bare(line.name().split(':').next().unwrap_or_default().trim()).into();
        Declaration {
            name: name.into(),
            source: self.choice(entries.get("source"), &sources).unwrap_or_default(),
            values: self.strings(entries.get("values")).into_iter().chain(mapped.into_iter().map(key_of)).collect(),
            map: Default::default(),
            table_name,
            field,
            endpoint,
            timeout_ms: self.timeout(entries.get("timeout_ms"), 1),
            secret,
            header,
            case_sensitive: self.flag_or(entries.get("case_sensitive"), false),
            fuzzy_match: self.flag_or(entries.get("fuzzy_match"), false),
            fuzzy_threshold: entries.get("fuzzy_threshold").and_then(|node| self.number(node)),
        }
    }
}

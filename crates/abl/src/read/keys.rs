//! Reading a block of built-in keys, so that none is ever ignored in silence.

use super::Reader;
use crate::Span;
use crate::index::{KeyUse, NameKind};
use crate::reference::{Key, Keys, Support};
use crate::syntax::{Node, same_key};

/// The usual spelling of the key in `list` that `node` uses. It reports nothing, so it is only for keys that a table
/// checks.
pub fn find_key(list: &'static str, node: Node) -> Option<&'static str> {
    let key = node.key()?;
    let entry = list.split_whitespace().find(|entry| entry.split('|').any(|spelling| same_key(spelling, key)))?;
    entry.split('|').next()
}

#[derive(Default)]
pub struct Entries<'n>(pub Vec<(&'static str, Node<'n>)>);

impl<'n> Entries<'n> {
    pub fn get(&self, key: &str) -> Option<Node<'n>> {
        self.all(key).next()
    }

    pub fn all(&self, key: &str) -> impl Iterator<Item = Node<'n>> {
        self.0.iter().filter(move |(own, _)| *own == key).map(|(_, node)| *node)
    }
}

impl Reader<'_> {
    pub(super) fn unsupported(&mut self, span: Span, what: &str, advice: &str) {
        self.error("UNSUPPORTED", span, format!("Baton does not run {what}")).help(advice);
    }

    pub(super) fn ignored(&mut self, span: Span, what: &str) {
        self.warning("UNSUPPORTED", span, format!("{what} has no effect in Baton")).help("remove it");
    }

    /// The entries of a `key:` block or of a one-line map.
    pub(super) fn block<'n>(&mut self, node: Node<'n>, keys: &'static Keys) -> Entries<'n> {
        let contents = self.contents(node);
        self.entries(contents, keys)
    }

    /// What is under a key that takes a block or a list, not a value.
    pub(super) fn contents<'n>(&mut self, node: Node<'n>) -> Vec<Node<'n>> {
        if node.key().is_some() && !node.value().is_empty() && !node.is_inline_map() && !node.is_inline_list() {
            let message = format!("`{}` takes a block, not a value", node.name());
            self.error("INVALID_VALUE", node.value_span(), message).help("put its entries on indented lines below");
        }
        node.contents()
    }

    /// The entries of each `- key: value` item under `node`.
    pub(super) fn items<'n>(&mut self, node: Node<'n>, keys: &'static Keys) -> Vec<(Span, Entries<'n>)> {
        let items = self.dashed(node);
        items.into_iter().map(|item| (item.span(), self.entries(item.as_map(), keys))).collect()
    }

    pub(super) fn dashed<'n>(&mut self, node: Node<'n>) -> Vec<Node<'n>> {
        let (items, strays): (Vec<_>, Vec<_>) = self.contents(node).into_iter().partition(|item| item.is_item());
        if let Some(stray) = strays.first() {
            let message = format!("`{}` is a list, so each entry starts with `- `", node.name());
            self.error("SYNTAX", stray.span(), message).help("add the dash, or indent this line under its entry");
        }
        items
    }

    /// Keeps the known keys, in order, and reports the rest. Only `SET` may repeat.
    pub(super) fn entries<'n>(&mut self, nodes: Vec<Node<'n>>, keys: &'static Keys) -> Entries<'n> {
        let mut entries = Entries::default();
        for node in nodes {
            match self.recognise(node, keys) {
                Some(key) if !key.eq_ignore_ascii_case("set") && entries.get(key).is_some() => {
                    self.error("DUPLICATE_KEY", node.name_span(), format!("`{key}` is set twice")).help("keep one");
                }
                Some(key) => entries.0.push((key, node)),
                None => {}
            }
        }
        entries
    }

    /// Looks a name up in a table. An editor is told what it found, or else what could stand there.
    pub(super) fn key_named(&mut self, name: &str, span: Span, keys: &'static Keys) -> Option<&'static Key> {
        let found = keys.find(name);
        match (&mut self.index, found) {
            (Some(index), Some((table, key))) => index.keys.push(KeyUse { span, table, key }),
            (Some(index), None) => index.expected.push((span, keys)),
            (None, _) => {}
        }
        found.map(|(_, key)| key)
    }

    pub(super) fn key_of(&mut self, node: Node, keys: &'static Keys) -> Option<&'static Key> {
        match node.key() {
            Some(name) => self.key_named(name, node.name_span(), keys),
            // `USE BEHAVIOR_PROFILE: name` is the one key with a space in it.
            None => {
                let name = node.text().split_once(':')?.0.replace(' ', "_");
                Some(keys.find(&name)?.1).filter(|key| key.support == Support::Refused)
            }
        }
    }

    /// Reports a key that Baton does not run, and says whether it does.
    pub(super) fn runs(&mut self, node: Node, key: &Key) -> bool {
        let (span, name) = (node.name_span(), node.name().split(':').next().unwrap_or_default());
        match key.support {
            Support::Runs | Support::Retired => return true,
            Support::Refused => self.unsupported(span, &format!("`{name}`"), &key.advice()),
            Support::Ignored => {
                self.warning("UNSUPPORTED", span, format!("`{name}` has no effect in Baton")).help(key.advice())
            }
        }
        false
    }

    pub(super) fn recognise(&mut self, node: Node, keys: &'static Keys) -> Option<&'static str> {
        match self.key_of(node, keys) {
            Some(key) => return self.runs(node, key).then(|| key.name()),
            None if node.key().is_none() => {
                self.error("SYNTAX", node.span(), "expected `key: value`")
                    .help("a key is one word followed by a colon");
            }
            None => {
                let names = Vec::from_iter(keys.names());
                self.error(
                    "UNKNOWN_KEY",
                    node.name_span(),
                    format!("`{}` is not a key of {}", node.name(), keys.place),
                )
                .suggest(node.name(), names.iter().copied())
                .or_help(format!("it takes {}", names.join(", ")));
            }
        }
        None
    }

    /// Takes the table's keys out of `nodes`, and leaves the rest.
    pub(super) fn take<'n>(&mut self, nodes: &mut Vec<Node<'n>>, keys: &'static Keys) -> Entries<'n> {
        let taken = nodes.extract_if(.., |node| self.key_of(*node, keys).is_some()).collect();
        self.entries(taken, keys)
    }

    /// Tells an editor of a definition whose place the program does not keep.
    pub(super) fn define(&mut self, kind: NameKind, node: Node) {
        if let Some(index) = &mut self.index {
            index.define(kind, node.name(), node.name_span(), Some(&self.agent.name));
        }
    }

    pub(super) fn required<'n>(&mut self, entries: &Entries<'n>, key: &str, span: Span) -> Option<Node<'n>> {
        let node = entries.get(key);
        if node.is_none() {
            self.error("MISSING_KEY", span, format!("this entry has no `{key}`")).help(format!("add `{key}:`"));
        }
        node
    }

    /// The entries of a block whose keys the author chooses.
    pub(super) fn named<'n>(&mut self, node: Node<'n>) -> Vec<Node<'n>> {
        let mut seen = std::collections::HashSet::new();
        let mut entries = self.contents(node);
        entries.retain(|entry| {
            let problem = match entry.key() {
                None => ("SYNTAX", "expected `name:` here".to_owned()),
                Some(name) if !seen.insert(name) => ("DUPLICATE_KEY", format!("`{name}` is declared twice")),
                Some(_) => return true,
            };
            self.error(problem.0, entry.name_span(), problem.1);
            false
        });
        entries
    }
}

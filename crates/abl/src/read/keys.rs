//! Reading a block of built-in keys, so that none is ever ignored in silence.

use super::Reader;
use crate::Span;
use crate::syntax::{Node, same_key};

/// The keys that a block may hold, each list separated by spaces. `a|b` makes `b` another spelling of `a`.
#[derive(Clone, Copy)]
pub struct Keys {
    known: &'static str,
    unsupported: &'static str,
    cosmetic: &'static str,
}

impl Keys {
    pub const fn known(known: &'static str) -> Keys {
        Keys { known, unsupported: "", cosmetic: "" }
    }

    /// Documented keys that Baton does not run, and that guard data, control or side effects.
    pub const fn unsupported(self, unsupported: &'static str) -> Keys {
        Keys { unsupported, ..self }
    }

    /// Documented keys that Baton does not run, and that only affect presentation or tuning.
    pub const fn cosmetic(self, cosmetic: &'static str) -> Keys {
        Keys { cosmetic, ..self }
    }
}

/// The first spelling of the key in `list` that `node` uses.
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
    pub(super) fn unsupported(&mut self, span: Span, what: &str) {
        self.error("UNSUPPORTED", span, format!("Baton does not run {what}")).help("remove it");
    }

    pub(super) fn ignored(&mut self, span: Span, what: &str) {
        self.warning("UNSUPPORTED", span, format!("{what} has no effect in Baton")).help("remove it");
    }

    /// The entries of a `key:` block or of a one-line map.
    pub(super) fn block<'n>(&mut self, node: Node<'n>, keys: Keys) -> Entries<'n> {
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
    pub(super) fn items<'n>(&mut self, node: Node<'n>, keys: Keys) -> Vec<(Span, Entries<'n>)> {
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
    pub(super) fn entries<'n>(&mut self, nodes: Vec<Node<'n>>, keys: Keys) -> Entries<'n> {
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

    pub(super) fn recognise(&mut self, node: Node, keys: Keys) -> Option<&'static str> {
        let (key, span, name) = (find_key(keys.known, node), node.name_span(), node.name());
        if key.is_some() {
        } else if find_key(keys.unsupported, node).is_some() {
            self.unsupported(span, &format!("`{name}`"));
        } else if find_key(keys.cosmetic, node).is_some() {
            self.ignored(span, &format!("`{name}`"));
        } else if node.key().is_none() {
            self.error("SYNTAX", node.span(), "expected `key: value`").help("a key is one word followed by a colon");
        } else {
            let names: Vec<&str> = keys.known.split_whitespace().filter_map(|key| key.split('|').next()).collect();
            self.error("UNKNOWN_KEY", span, format!("`{name}` is not a key of this block"))
                .suggest(name, names.iter().copied())
                .or_help(format!("it takes {}", names.join(", ")));
        }
        key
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

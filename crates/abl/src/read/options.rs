//! Options and buttons that come from a list variable.

use super::Reader;
use super::scalars::{bare, is_name};
use crate::program::{ListedOptions, Named, Purpose};
use crate::reference;
use crate::syntax::{Node, unquote};
use crate::template::Template;

fn without_braces(text: &str) -> Option<&str> {
    Some(bare(text).strip_prefix("{{")?.strip_suffix("}}")?.trim())
}

impl Reader<'_> {
    /// A variable's name, `"{{path}}"`, or a block with `from`. `None` when the options are written out.
    pub(super) fn listed_options(&mut self, node: Node) -> Option<ListedOptions> {
        if node.contents().iter().any(|entry| entry.key().is_some() && !entry.is_item()) {
            return self.listed_block(node);
        }
        let path = without_braces(node.value()).or_else(|| self.lone_variable(node))?;
        Some(ListedOptions { from: self.list_path(path, node), id: None, label: None })
    }

    fn lone_variable<'n>(&mut self, node: Node<'n>) -> Option<&'n str> {
        let word = node.value();
        if unquote(word).is_some() || !word.split('.').all(is_name) {
            return None;
        }
        if !self.is_variable(word) {
            self.warning(
                "UNQUOTED_TEXT",
                node.value_span(),
                format!("`{word}` is not a variable, so it is the only option"),
            )
            .help(format!("write [{word}], or declare the variable"));
            return None;
        }
        Some(word)
    }

    fn listed_block(&mut self, node: Node) -> Option<ListedOptions> {
        let entries = self.block(node, &reference::LISTED);
        let item = &reference::OPTION;
        let template = self.optional_block(&entries, "template", item);
        let [id, label] = ["id", "label"].map(|key| template.get(key).map(|node| self.item_template(node)));
        let from = self.required(&entries, "from", node.span())?;
        let word = self.word(from);
        Some(ListedOptions { from: self.list_path(without_braces(word).unwrap_or(word), from), id, label })
    }

    fn list_path(&mut self, path: &str, node: Node) -> Named {
        if self.check_path(path, node.value_span()) {
            self.note_read(path, Purpose::Print, node.value_span());
        }
        Named { name: path.into(), span: node.value_span() }
    }

    /// A name that is no variable is a key of the item, which only the data can tell.
    fn item_template(&mut self, node: Node) -> Template {
        let earlier_reads = self.agent.reads.len();
        let template = self.template(node);
        for read in self.agent.reads.split_off(earlier_reads) {
            if self.is_variable(&read.path) {
                self.agent.reads.push(read);
            }
        }
        template
    }
}

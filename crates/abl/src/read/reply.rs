//! Replies and their controls, `TEMPLATES` and `MESSAGES`.

use super::Reader;
use super::keys::Entries;
use super::scalars::{bare, first_word};
use crate::index::NameKind;
use crate::program::{Control, Named, Purpose, Reply};
use crate::reference;
use crate::syntax::Node;
use crate::template::Template;

impl Reader<'_> {
    pub(super) fn reply(&mut self, node: Node) -> Reply {
        let text = self.text(node.alone());
        let mut reply = match node.value().strip_prefix("TEMPLATE(").and_then(|rest| rest.strip_suffix(')')) {
            Some(name) => self.named_template(bare(name.trim()), node),
            None => Reply { text: self.template_from(text, Purpose::Print, node.value_span()), ..Reply::default() },
        };
        let extras = self.entries(node.children().collect(), &reference::REPLY);
        self.add_extras(&mut reply, &extras);
        reply
    }

    /// The `RESPOND` among `entries`, with the extras written beside it.
    pub(super) fn reply_in(&mut self, entries: &Entries) -> Option<Reply> {
        let mut reply = self.reply(entries.get("RESPOND")?);
        self.add_extras(&mut reply, entries);
        Some(reply)
    }

    fn named_template(&mut self, name: &str, node: Node) -> Reply {
        self.copy_of(|reader| &reader.templates, name, node.value_span()).unwrap_or_else(|| {
            self.diagnostics
                .error("UNKNOWN_TEMPLATE", node.value_span(), format!("there is no template `{name}`"))
                .suggest(name, self.templates.keys().map(String::as_str));
            Reply::default()
        })
    }

    pub(super) fn add_extras(&mut self, reply: &mut Reply, entries: &Entries) {
        for &(key, node) in &entries.0 {
            match key {
                "MESSAGE_KEY" => reply.message_key = Some(self.message_key(node)),
                "MODEL_CONTEXT" => reply.model_context = Some(self.template(node)),
                "QUICK_REPLIES" => self.quick_replies(reply, node),
                "DEFAULT" => reply.text = self.template(node),
                "MARKDOWN" => reply.formats.push(("markdown".into(), self.template(node))),
                "ACTIONS" => {
                    let items = self.dashed(node);
                    reply.controls.extend(items.into_iter().map(|item| self.control(item)));
                }
                "FORMATS" => {
                    let formats = self.block(node, &reference::FORMATS);
                    self.add_extras(reply, &formats);
                }
                _ => {}
            }
        }
    }

    /// `- BUTTON: "Label" -> id`, or a map with `id`, `type` and `label`.
    fn control(&mut self, item: Node) -> Control {
        let keys = &reference::CONTROL;
        let entries = self.entries(item.as_map(), keys);
        let kinds = [("button", "button"), ("select", "select"), ("input", "input")];
        let short = kinds.iter().find_map(|(kind, _)| Some((*kind, entries.get(&kind.to_uppercase())?)));
        let (kind, label, id) = match short {
            Some((kind, node)) => {
                let (label, id) = node.value().rsplit_once("->").unwrap_or((node.value(), ""));
                (Some(kind), bare(label.trim()), first_word(id.trim()).0)
            }
            None => (self.choice(entries.get("type"), &kinds), "", ""),
        };
        let id = entries.get("id").map_or(id, |node| self.word(node));
        let label = entries.get("label").map_or(label, |node| self.text(node));
        if id.is_empty() || label.is_empty() {
            self.error("MISSING_KEY", item.span(), "a control needs an id and a label")
                .help("write `- BUTTON: \"Label\" -> id`");
        }
        let listed = entries.get("options").and_then(|options| self.listed_options(options));
        let written = entries.get("options").filter(|_| listed.is_none());
        let options = written.map(|options| self.contents(options)).unwrap_or_default();
        Control {
            kind: kind.unwrap_or("button"),
            id: id.into(),
            label: self.template_from(label, Purpose::Print, item.span()),
            value: entries.get("value").map(|node| self.template(node)),
            options: options.into_iter().map(|option| self.control_option(option)).collect(),
            listed,
        }
    }

    fn quick_replies(&mut self, reply: &mut Reply, node: Node) {
        reply.listed_buttons = self.listed_options(node);
        if reply.listed_buttons.is_some() {
            return;
        }
        for item in self.dashed(node) {
            let (id, label) = self.control_option(item);
            let label = self.template_from(&label, Purpose::Print, item.span());
            reply.controls.push(Control { kind: "button", id, label, value: None, options: Vec::new(), listed: None });
        }
    }

    fn control_option(&mut self, option: Node) -> (String, String) {
        if option.key().is_none() && !option.is_inline_map() {
            let (label, id) = option.text().rsplit_once("->").unwrap_or((option.text(), option.text()));
            return (bare(id.trim()).into(), bare(label.trim()).into());
        }
        let entries = self.entries(option.as_map(), &reference::OPTION);
        let id = self.required(&entries, "id", option.span()).map(|id| self.word(id)).unwrap_or_default();
        (id.into(), entries.get("label").map_or(id, |label| self.text(label)).into())
    }

    pub(super) fn named_templates(&mut self, node: Node) {
        for entry in self.named(node) {
            let mut reply = Reply::default();
            if entry.has_children() {
                let variants = self.block(entry, &reference::FORMATS);
                self.required(&variants, "DEFAULT", entry.span());
                self.add_extras(&mut reply, &variants);
            } else {
                reply.text = self.template(entry);
            }
            self.define(NameKind::Template, entry);
            self.templates.insert(entry.name().into(), (reply, entry.size()));
        }
    }

    pub(super) fn message_key(&mut self, node: Node) -> String {
        let key = self.word(node).to_owned();
        self.agent.used_message_keys.insert(key.clone());
        key
    }

    pub(super) fn messages(&mut self, node: Node) {
        let messages: Vec<(String, Template)> = self.templates_by_name(Purpose::Print, Some(node));
        self.agent.messages.extend(messages.iter().cloned());
        let keys =
            node.contents().into_iter().map(|entry| Named { name: entry.name().into(), span: entry.name_span() });
        self.agent.message_keys.extend(keys);
        for (_, text) in &messages {
            self.refuse_entries_in(text, node.name_span());
        }
    }
}

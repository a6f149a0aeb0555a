//! `MEMORY`: session variables, persistent paths, `remember` and `recall`.

use super::Reader;
use super::scalars::bare;
use crate::expr::{self, Expr};
use crate::program::*;
use crate::reference;
use crate::syntax::Node;
use crate::value::root;

/// Whether each mode allows reading and writing.
const ACCESS: [(&str, (bool, bool)); 3] =
    [("read", (true, false)), ("write", (false, true)), ("readwrite", (true, true))];

impl Reader<'_> {
    pub(super) fn memory(&mut self, node: Node) {
        for (key, block) in self.block(node, &reference::MEMORY).0 {
            if let "reads" | "writes" = key {
                self.access_list(block);
                continue;
            }
            for item in self.contents(block) {
                match key {
                    "session" => self.variable(item),
                    "persistent" if !item.is_item() && (item.is("reads") || item.is("writes")) => {
                        self.access_list(item)
                    }
                    "persistent" => self.persistent(item),
                    "remember" => self.remember(item),
                    _ => self.recall(item),
                }
            }
        }
    }

    fn variable(&mut self, item: Node) {
        let keyed = item.is("name") && !item.value().is_empty();
        let entries = self.entries(if keyed { item.as_map() } else { item.contents() }, &reference::VARIABLE);
        let (name, span) =
            if keyed { (bare(item.value()), item.value_span()) } else { (item.name(), item.name_span()) };
        let shorthand =
            (!keyed && item.key().is_some() && !item.value().is_empty() && !item.is_inline_map()).then(|| item.alone());
        let hidden = !self.flag_or(entries.get("model_visible"), true);
        let writable = self.choice(entries.get("access"), &ACCESS).is_none_or(|(_, writable)| writable);
        let resets = [
            ("per_session", Reset::PerSession),
            ("per_activation", Reset::PerActivation),
            ("per_step", Reset::PerStep),
            ("never", Reset::PerSession),
        ];
        if let Some(reset) = entries.get("reset").filter(|reset| bare(reset.value()).eq_ignore_ascii_case("never")) {
            self.warning("RESET_NEVER", reset.value_span(), "the value still ends with the conversation")
                .help("use persistent memory to keep it");
        }
        let variable = Variable {
            name: name.into(),
            span,
            kind: self.declared_type(entries.get("type").or(shorthand)),
            description: entries.get("description").map(|node| self.text(node).into()),
            initial: entries.get("initial").map(|node| self.initial_value(node)),
            reset: self.choice(entries.get("reset"), &resets).unwrap_or_default(),
            hidden,
            read_only: self.flag_or(entries.get("readonly"), false) || !writable || hidden,
            model_writers: entries.get("model_writers").map(|node| self.strings(Some(node))),
            secrecy: self.secrecy(&entries, None, false),
        };
        if self.check_name(name, span) && self.agent.memory.session.insert(name.into(), variable).is_some() {
            self.error("DUPLICATE_KEY", span, format!("`{name}` is declared twice"));
        }
    }

    /// A call such as `NOW()`, or else a fixed value.
    fn initial_value(&mut self, node: Node) -> Computed {
        match expr::parse(node.value()) {
            Ok(parsed) if matches!(parsed.expr, Expr::Call(..)) => self.computed_value(node),
            _ => Computed::Expr(Expr::Literal(self.constant(node))),
        }
    }

    fn access_list(&mut self, node: Node) {
        for Named { name, span } in self.paths(Some(node)) {
            let new = Persistent { scope: default_scope(&name), path: name.clone(), span, ..Persistent::default() };
            let entry = self.agent.memory.persistent.entry(name).or_insert(new);
            entry.readable |= node.is("reads");
            entry.writable |= node.is("writes");
        }
    }

    fn persistent(&mut self, item: Node) {
        let keyed = item.key().is_some() && !item.value().is_empty();
        let entries = self.entries(if keyed { item.as_map() } else { item.contents() }, &reference::PERSISTENT);
        let path = if keyed {
            self.required(&entries, "path", item.span()).map(|node| self.word(node))
        } else {
            Some(item.name())
        };
        let Some(path) = path.filter(|path| self.check_path(path, item.span())) else { return };
        let scopes = [
            ("user", MemoryScope::User),
            ("project", MemoryScope::Project),
            ("execution_tree", MemoryScope::ExecutionTree),
        ];
        let (readable, writable) = self.choice(entries.get("access"), &ACCESS).unwrap_or((true, true));
        let entry = Persistent {
            path: path.into(),
            span: item.span(),
            scope: self.choice(entries.get("scope"), &scopes).unwrap_or(default_scope(path)),
            readable,
            writable,
            hidden: !self.flag_or(entries.get("model_visible"), true),
            kind: self.declared_type(entries.get("type")),
            default: entries.get("default_value").map(|node| self.constant(node)),
            secrecy: self.secrecy(&entries, None, false),
        };
        if self.agent.memory.persistent.insert(path.into(), entry).is_some() {
            self.error("DUPLICATE_KEY", item.span(), format!("`{path}` is declared twice"));
        }
    }

    fn remember(&mut self, item: Node) {
        let entries = self.entries(item.as_map(), &reference::REMEMBER);
        let Some(store) = self.required(&entries, "STORE", item.span()) else { return };
        let (value, target, append) = if store.has_children() || store.is_inline_map() {
            let block = self.block(store, &reference::STORE);
            let appends =
                self.choice(block.get("operation"), &[("overwrite", false), ("set", false), ("append", true)]);
            let unique = self.flag_or(block.get("unique"), false);
            let max_size = self.count(block.get("maxSize"), 1..=1_000).unwrap_or(1_000) as usize;
            let (Some(value), Some(target)) =
                (self.required(&block, "value", store.span()), self.required(&block, "target", store.span()))
            else {
                return;
            };
            (
                self.computed_value(value),
                self.word(target),
                (appends == Some(true)).then_some(Append { unique, max_size }),
            )
        } else {
            let Some((value, target)) = store.value().rsplit_once("->") else {
                return self.invalid(store, "`value -> path`");
            };
            (self.computed(value.trim(), store.value_span()), target.trim(), None)
        };
        self.note_write(target, store.value_span());
        let remember = Remember {
            when: entries.get("WHEN").map(|node| self.condition(node)),
            store: Assignment { target: target.into(), value, span: store.value_span() },
            append,
            ttl_seconds: entries.get("TTL").and_then(|node| self.duration(node, 1_000)).map(|ms| ms.div_ceil(1_000)),
        };
        self.agent.memory.remember.push(remember);
    }

    fn recall(&mut self, item: Node) {
        let entries = self.entries(item.as_map(), &reference::RECALL);
        let Some(on) = self.required(&entries, "ON", item.span()) else { return };
        let event = self.word(on);
        let is_event = matches!(
            event.split(':').collect::<Vec<_>>().as_slice(),
            ["session", "start" | "end"]
                | ["agent", _, "before" | "after"]
                | ["tool", _, "after"]
                | ["entity", _, "extracted"]
                | ["step", "enter" | "exit", _]
        );
        if !is_event {
            self.error("INVALID_VALUE", on.value_span(), format!("`{event}` is not an event"))
                .help("use one such as session:start, agent:*:before, tool:NAME:after, entity:FIELD:extracted or step:enter:NAME");
        }
        let actions = [("inject_context", "PATHS"), ("load_memory", "DOMAIN"), ("prompt_llm", "INSTRUCTION")];
        let needed = self.choice(entries.get("ACTION"), &actions).unwrap_or("INSTRUCTION");
        self.required(&entries, needed, item.span());
        let mut paths = self.strings(entries.get("PATHS"));
        paths.extend(entries.get("DOMAIN").map(|node| self.word(node).to_owned()));
        let instruction = entries.get("INSTRUCTION").map(|node| self.text(node).into());
        self.agent.memory.recall.push(Recall { event: event.into(), paths, instruction });
    }
}

fn default_scope(path: &str) -> MemoryScope {
    match root(path) {
        "project" => MemoryScope::Project,
        "execution_tree" => MemoryScope::ExecutionTree,
        _ => MemoryScope::User,
    }
}

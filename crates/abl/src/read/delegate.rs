//! `DELEGATE`: agents that run once, out of sight, and give back a result.

use super::Reader;
use super::scalars::{bare, is_name};
use super::types::is_type_name;
use crate::program::{Delegate, Mapping, Named, OnFailure, Purpose};
use crate::reference;
use crate::syntax::Node;

impl Reader<'_> {
    pub(super) fn delegates(&mut self, node: Node) {
        for (span, entries) in self.items(node, &reference::DELEGATE) {
            let Some(to) = self.required(&entries, "TO", span) else { continue };
            for (_, old) in entries.0.iter().filter(|(_, node)| node.is("on_fail") || node.is("failure_message")) {
                self.warning("DEPRECATED", old.name_span(), "this is an old spelling")
                    .help("write `ON_FAILURE: RESPOND \"text\"`");
            }
            let mut on_failure =
                entries.get("ON_FAILURE").map(|node| self.on_failure(node, "INVALID_DELEGATE_FAILURE_ACTION"));
            if let (Some(message), None | Some(OnFailure::Respond(None))) =
                (entries.get("FAILURE_MESSAGE"), &on_failure)
            {
                on_failure = Some(OnFailure::Respond(Some(self.template(message))));
            }
            let is_schema = |returns: &Node| {
                returns
                    .contents()
                    .iter()
                    .map(|entry| bare(entry.value()))
                    .all(|name| is_type_name(name) && !name.contains('_'))
            };
            let delegate = Delegate {
                to: Named { name: self.word(to).into(), span: to.value_span() },
                when: entries.get("WHEN").map(|node| self.when(node)),
                enabled_when: entries.get("ENABLED_WHEN").map(|node| self.enabled_when(node)),
                purpose: entries.get("PURPOSE").map(|node| self.template(node)),
                input: entries.get("INPUT").map(|node| self.delegate_input(node)).unwrap_or_default(),
                returns: self.mappings(entries.get("RETURNS").filter(|returns| !is_schema(returns))),
                result_name: self.result_name(entries.get("USE_RESULT")),
                timeout_ms: self.timeout(entries.get("TIMEOUT"), 1),
                on_failure,
                grants: self.grants(entries.get("MEMORY_GRANTS")),
            };
            self.note_write(&delegate.result_name, span);
            self.agent.delegates.push(delegate);
        }
    }

    fn result_name(&mut self, node: Option<Node>) -> String {
        match node.map(|node| (self.word(node), node)) {
            Some((name, _)) if is_name(name) => return name.into(),
            Some((_, node)) => {
                self.warning("DEPRECATED", node.value_span(), "a sentence here stores nothing").help("name a variable")
            }
            None => {}
        }
        "delegate_result".into()
    }

    /// `child_field: caller_path` entries, or a list of names that are the same on both sides.
    fn delegate_input(&mut self, node: Node) -> Vec<Mapping> {
        let mut input = Vec::new();
        for entry in self.contents(node) {
            let source = if entry.key().is_some() { self.word(entry) } else { bare(entry.text()) };
            let source = source.strip_prefix("{{").and_then(|inner| inner.strip_suffix("}}")).unwrap_or(source).trim();
            if source.split('.').all(is_name) {
                self.note_read(source, Purpose::Compute, entry.value_span());
                input.push(Mapping { from: source.into(), to: bare(entry.name()).into(), span: entry.span() });
            } else {
                self.warning(
                    "CEL_IN_INPUT_MAPPING",
                    entry.value_span(),
                    "`INPUT` copies paths and computes nothing, so this is not sent",
                )
                .help("compute it with `SET` first");
            }
        }
        input
    }
}

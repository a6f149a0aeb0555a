//! `ESCALATE`: when a person takes over, what they see, and what follows.

use super::Reader;
use super::scalars::bare;
use crate::Span;
use crate::program::*;
use crate::reference;
use crate::syntax::Node;
use crate::template::Template;
use crate::value::root;

impl Reader<'_> {
    pub(super) fn escalate(&mut self, node: Node) {
        let entries = self.block(node, &reference::ESCALATE);
        let escalate = Escalate {
            triggers: entries.get("triggers").map(|node| self.triggers(node)).unwrap_or_default(),
            context: entries.get("context_for_human").map(|node| self.context_for_human(node)).unwrap_or_default(),
            history: entries.get("history").map(|node| self.history(node)).unwrap_or_default(),
            routing: entries.get("routing").map(|node| self.desk_routes(node)).unwrap_or_default(),
            on_human_complete: entries.get("on_human_complete").map(|node| self.after_human(node)).unwrap_or_default(),
        };
        self.agent.escalate = Some(escalate);
    }

    fn triggers(&mut self, node: Node) -> Vec<Trigger> {
        let mut triggers = Vec::new();
        for (span, entries) in self.items(node, &reference::TRIGGER) {
            let Some(when) = self.required(&entries, "WHEN", span) else { continue };
            if when.name() != "WHEN" {
                self.warning("W355", when.name_span(), "other ABL runtimes skip a trigger whose key is not upper case")
                    .help("write `WHEN`");
            }
            let priority = entries.get("PRIORITY").map(|node| (self.word(node), node.value_span()));
            triggers.push(Trigger {
                when: self.when(when),
                reason: entries
                    .get("REASON")
                    .map_or(Template::literal("An escalation rule matched"), |node| self.template(node)),
                priority: priority.map(|(text, span)| self.priority(text, span)).unwrap_or_default(),
                tags: self.strings(entries.get("TAGS")),
                set: self.assignments(entries.all("SET")),
            });
        }
        triggers
    }

    pub(super) fn priority(&mut self, text: &str, span: Span) -> Priority {
        Priority::parse(bare(text)).unwrap_or_else(|| {
            self.warning("W351", span, format!("`{text}` is not a priority, so `medium` is used"))
                .help("use low, medium, high or critical");
            Priority::Medium
        })
    }

    fn context_for_human(&mut self, node: Node) -> Vec<Named> {
        if let Some(old) = node.children().find(|item| item.key().is_some()) {
            self.warning("W357", old.span(), "this list takes plain variable names, so nothing is sent")
                .help("write `- order_id`");
            return Vec::new();
        }
        let context = self.paths(Some(node));
        context.iter().for_each(|named| self.note_read(&named.name, Purpose::Compute, named.span));
        context
    }

    fn desk_routes(&mut self, node: Node) -> Vec<DeskRoute> {
        let is_list = node.children().next().is_some_and(Node::is_item);
        let items = if is_list {
            self.items(node, &reference::DESK_ROUTE)
        } else {
            vec![(node.span(), self.block(node, &reference::DESK_ROUTE))]
        };
        let mut routes: Vec<DeskRoute> = Vec::new();
        for (span, entries) in items {
            if routes.last().is_some_and(|earlier| earlier.when.is_none()) {
                self.error("ESCALATE_ROUTING_UNREACHABLE", span, "this entry follows the default one")
                    .help("keep one entry with no `when`, and put it last");
            }
            let when = entries.get("when").map(|node| self.when(node));
            if let Some(when) = when.as_ref().filter(|when| when.phrase.is_some()) {
                self.error(
                    "ESCALATE_ROUTING_WHEN_PROMPT_ONLY",
                    when.span,
                    "a routing entry is chosen by an expression, not by a sentence",
                );
            }
            routes.push(DeskRoute {
                id: entries.get("id").map(|node| self.word(node).into()),
                when: when
                    .filter(|when| !when.is_fallback())
                    .and_then(|When { expr, source, span, .. }| Some(Condition { expr: expr?, source, span })),
                connection: entries.get("connection").map(|node| self.word(node).into()),
                queue: entries.get("queue").map(|node| self.template(node)),
                skills: self.strings(entries.get("skills")),
                priority: entries.get("priority").and_then(|node| self.number(node)),
                returns: self.choice(entries.get("post_agent"), &[("end", false), ("return", true)]) == Some(true),
                metadata: self.templates_by_name(Purpose::Print, entries.get("metadata")),
                user_info: self.templates_by_name(Purpose::Print, entries.get("user_info")),
            });
        }
        routes
    }

    /// `- IF condition: ACTION`
    fn after_human(&mut self, node: Node) -> Vec<AfterHuman> {
        let mut rules = Vec::new();
        for item in self.dashed(node) {
            let Some((condition, action)) = item.text().strip_prefix("IF").and_then(|rest| rest.rsplit_once(':'))
            else {
                self.error("SYNTAX", item.span(), "expected `IF condition: ACTION`")
                    .help("write `- IF decision == \"approved\": COMPLETE`");
                continue;
            };
            let when = self.condition_from(condition.trim_start_matches(':').trim(), item.span());
            if when.expr.paths().iter().any(|path| root(path) == "human") {
                self.warning("DEPRECATED", item.span(), "`human.*` is never set, so this never matches")
                    .help("test `decision`");
            }
            let then = self.block_of(item.span(), |reader| reader.transition(action.trim(), item.span()));
            rules.push(AfterHuman { when, then });
        }
        rules
    }
}

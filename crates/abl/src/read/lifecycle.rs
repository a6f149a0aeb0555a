//! `ON_START`, `HOOKS` and `ON_ERROR`.

use super::Reader;
use super::keys::{Entries, find_key};
use super::scalars::bare;
use crate::program::*;
use crate::reference;
use crate::syntax::Node;
use crate::template::Template;

impl Reader<'_> {
    /// The order is fixed: assignments, the call, language, then branches and the greeting.
    pub(super) fn on_start(&mut self, node: Node) {
        let nodes =
            self.contents(node).into_iter().flat_map(|node| if node.is_item() { node.as_map() } else { vec![node] });
        let mut results = vec!["result"];
        let mut after_call = false;
        let mut stage = |node: Node<'_>| match find_key(
            "SET CALL|WITH|AS|WHEN|DELEGATE SET_INTERACTION_LANGUAGE|CLEAR_INTERACTION_LANGUAGE BRANCHES",
            node,
        ) {
            Some("SET") if !after_call => 0,
            Some("SET") => 2,
            Some("CALL") => {
                after_call = true;
                1
            }
            Some("SET_INTERACTION_LANGUAGE") => 3,
            Some(_) => 5,
            None => 4,
        };
        let mut staged: Vec<(u8, Node)> = nodes.map(|node| (stage(node), node)).collect();
        // An assignment written after the call runs before it, unless it reads the call's result.
        let qualifiers = staged.iter().flat_map(|(_, node)| std::iter::once(*node).chain(node.children()));
        results.extend(qualifiers.filter(|node| node.is("as")).map(Node::value));
        let delegates = staged.iter().any(|(_, node)| node.is("delegate"));
        for (stage, node) in staged.iter_mut().filter(|(stage, _)| *stage == 2 && !delegates) {
            let mut lines = std::iter::once(*node).chain(node.children()).map(Node::text);
            *stage = if lines.any(|line| results.iter().any(|result| line.contains(result))) { 2 } else { 0 };
        }
        staged.sort_by_key(|(stage, _)| *stage);
        let branches = staged.iter().position(|(stage, _)| *stage == 5).map(|at| staged.remove(at).1);
        let (set_up, greeting): (Vec<_>, Vec<_>) = staged.into_iter().partition(|(stage, _)| *stage < 4);
        let nodes = |staged: Vec<(u8, _)>| staged.into_iter().map(|(_, node)| node).collect::<Vec<_>>();
        let (set_up, greeting) = (nodes(set_up), nodes(greeting));
        let start = self.block_of(node.span(), |reader| {
            reader.actions(set_up);
            match branches {
                Some(branches) => reader.start_branches(branches, &greeting),
                None => reader.actions(greeting),
            }
        });
        self.agent.on_start = Some(start);
        let has = |test: fn(&Op) -> bool| self.agent.ops_of(start).any(test);
        if has(|op| matches!(op, Op::Call(_))) && !has(|op| matches!(op, Op::Say(_))) {
            let text =
                Template::parse("{{#if IS_STRING(result.content)}}{{result.content}}{{/if}}").unwrap_or_default();
            self.agent.greeting_from_result = Some(Reply { text, ..Reply::default() });
        }
    }

    /// In the chosen branch: its `DO` items up to the last language directive, the greeting, then the rest.
    fn start_branches(&mut self, node: Node, greeting: &[Node]) {
        self.branches_with(
            node,
            |reader, body| {
                let (lists, mut own): (Vec<_>, Vec<_>) = body.into_iter().partition(|node| node.is("do"));
                let items: Vec<Node> = lists.into_iter().flat_map(|list| reader.contents(list)).collect();
                let is_directive =
                    |node: &Node| find_key("SET_INTERACTION_LANGUAGE|CLEAR_INTERACTION_LANGUAGE", *node).is_some();
                let (early, late) = items.split_at(items.iter().rposition(is_directive).map_or(0, |at| at + 1));
                early.iter().for_each(|item| reader.actions(vec![*item]));
                if !own.iter().any(|node| node.is("respond")) {
                    // A branch that only has a key rewords the greeting.
                    let key = own.extract_if(.., |node| node.is("message_key"));
                    reader.actions(greeting.iter().copied().chain(key).collect());
                }
                reader.actions(own);
                late.iter().for_each(|item| reader.actions(vec![*item]));
            },
            |reader| reader.actions(greeting.to_vec()),
        );
    }

    pub(super) fn hooks(&mut self, node: Node) {
        for (key, hook) in self.block(node, &reference::HOOKS).0 {
            let point = match key {
                "before_agent" => HookPoint::BeforeAgent,
                "after_agent" => HookPoint::AfterAgent,
                "before_turn" => HookPoint::BeforeTurn,
                _ => HookPoint::AfterTurn,
            };
            let mut nodes = self.contents(hook);
            let critical = self.take(&mut nodes, &reference::HOOK).get("critical");
            let hook = Hook {
                critical: self.flag_or(critical, false),
                body: self.block_of(hook.span(), |reader| reader.actions(nodes)),
            };
            let moves = |at: &&Instruction| {
                use Op::*;
                matches!(
                    at.op,
                    Gather(_) | Listen | Goto(_) | Handoff(_) | Escalate { .. } | Complete | RetryStep | Backtrack
                )
            };
            if let Some(span) = self.agent.code[hook.body..].iter().find(moves).map(|at| at.span) {
                self.error("UNKNOWN_KEY", span, "a hook cannot ask the user or move the conversation")
                    .help("it takes SET, CALL and RESPOND");
            }
            self.agent.hooks.insert(point, hook);
        }
    }

    pub(super) fn error_handlers(&mut self, node: Node) -> Vec<ErrorHandler> {
        let mut handlers = Vec::new();
        for entry in self.contents(node) {
            let listed = entry.is_item() && entry.is("type");
            let mut nodes = if listed { entry.as_map() } else { entry.children().collect() };
            let settings = self.take(&mut nodes, &reference::ERROR_HANDLER);
            let (written, span) =
                if listed { (bare(entry.value()), entry.value_span()) } else { (entry.name(), entry.name_span()) };
            let known = self.key_named(written, span, &reference::ERROR_TYPE).map(reference::Key::name);
            let kind = known.unwrap_or(written);
            if known.is_none() {
                self.warning(
                    "UNKNOWN_ERROR_TYPE",
                    entry.span(),
                    format!("Baton never raises `{kind}`, so this handler never runs"),
                )
                .suggest(kind, reference::ERROR_TYPE.names());
            }
            let backoffs =
                [("fixed", Backoff::Fixed), ("linear", Backoff::Linear), ("exponential", Backoff::Exponential(2.0))];
            let retry = Retry {
                count: self.count(settings.get("RETRY"), 0..=10).unwrap_or(0),
                delay_ms: settings.get("RETRY_DELAY").and_then(|node| self.duration(node, 1)).unwrap_or(0),
                max_delay_ms: self.timeout(settings.get("RETRY_MAX_DELAY"), 1),
                backoff: self.choice(settings.get("RETRY_BACKOFF"), &backoffs).unwrap_or_default(),
                jitter: false,
            };
            let mut continues = false;
            let body = self.block_of(entry.span(), |reader| {
                continues = reader.says_continue(|reader| {
                    if !listed && !entry.value().is_empty() {
                        reader.one_line_outcome(entry.value(), entry.value_span());
                    }
                    reader.handler_actions(nodes, &settings);
                });
            });
            handlers.push(ErrorHandler {
                kind: kind.into(),
                subtypes: self.strings(settings.get("SUBTYPE")),
                retry,
                body,
                continues,
            });
        }
        handlers
    }

    /// `HANDOFF_TARGET` and `BACKTRACK_TO` complete a `THEN` that names no target.
    fn handler_actions(&mut self, mut nodes: Vec<Node>, settings: &Entries) {
        let target = settings.get("HANDOFF_TARGET").map(|node| (Op::Handoff(self.word(node).into()), node));
        let target = target.or(settings.get("BACKTRACK_TO").map(|node| (Op::Goto(self.word(node).into()), node)));
        nodes.retain(|node| target.is_none() || !node.is("then"));
        self.actions(nodes);
        if let Some((op, node)) = target {
            self.emit(op, node.value_span());
        }
    }
}

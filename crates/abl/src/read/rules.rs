//! `CONSTRAINTS` and `GUARDRAILS`.

use super::Reader;
use super::keys::Entries;
use super::scalars::first_word;
use crate::expr::Expr;
use crate::program::*;
use crate::reference;
use crate::syntax::Node;
use crate::value::root;

impl Reader<'_> {
    pub(super) fn constraints(&mut self, node: Node) {
        for entry in self.contents(node) {
            if entry.is_item() {
                self.constraint(entry);
                continue;
            }
            if !entry.is("always") {
                self.warning("W823", entry.name_span(), "a label does not limit when its rules apply")
                    .help("scope a rule with `WHEN` or `BEFORE`");
            }
            self.dashed(entry).into_iter().for_each(|rule| self.constraint(rule));
        }
    }

    fn constraint(&mut self, item: Node) {
        let ((verb, text), span) = (first_word(item.text()), item.span());
        let verb = verb.to_uppercase();
        if self.key_named(&verb, span.part(0, verb.len()), &reference::RULE_VERB).is_none() {
            return self
                .error("SYNTAX", span, "this is not a rule")
                .help("start it with REQUIRE, LIMIT, RESTRICT or WARN");
        }
        let entries = self.entries(item.children().collect(), &reference::RULE);
        let split = |text, keyword| {
            crate::syntax::split_at_word(text, keyword).map_or((text, None), |(rule, rest)| (rule, Some(rest)))
        };
        let (text, inline_guard) = split(text, "WHEN");
        let (text, before) = split(text, "BEFORE");
        let checkpoint = match before
            .or(entries.get("BEFORE").map(Node::value))
            .map(|text| text.split_whitespace().collect::<Vec<_>>())
            .as_deref()
        {
            None => Checkpoint::Always,
            Some(["returning", "results"]) => Checkpoint::BeforeReply,
            Some(["calling" | "tool", tool]) => Checkpoint::BeforeTool(tool.trim_end_matches("()").into()),
            Some(_) => {
                return self
                    .error("W824", span, "this is not a checkpoint")
                    .help("write `BEFORE calling TOOL` or `BEFORE returning results`");
            }
        };
        let mut holds = self.condition_from(text, span);
        let mut tests_presence = matches!(holds.expr, Expr::Any(_));
        holds.expr.walk(&mut |expr| tests_presence |= matches!(expr, Expr::IsSet(_)));
        let waits = checkpoint == Checkpoint::Always && !tests_presence;
        let waits_for: Vec<String> = holds.expr.paths().into_iter().filter(|_| waits).map(String::from).collect();
        let is_sure_to_be_set = |path: &str| {
            self.agent.field(root(path)).is_some()
                || self.agent.variable(root(path)).is_some_and(|variable| variable.initial.is_some())
        };
        if let Some(path) =
            waits_for.iter().find(|path| !is_sure_to_be_set(path) && !crate::check::names::is_built_in(path))
        {
            self.warning(
                "CONSTRAINT_SKIPPED_WHILE_UNSET",
                span,
                format!("this rule passes for as long as nothing sets `{path}`"),
            )
            .help(format!("add `{path} IS SET AND` to the rule, or scope it with `BEFORE`"));
        }
        if verb == "RESTRICT" {
            holds.expr = Expr::Not(holds.expr.into());
        }
        let guard = entries
            .get("WHEN")
            .map(|node| self.condition(node))
            .or(inline_guard.map(|text| self.condition_from(text, span)));
        let mut constraint = Constraint {
            holds,
            guard,
            checkpoint,
            blocks: verb != "WARN",
            on_fail: None,
            max_repeats: None,
            waits_for,
        };
        if let Some(node) = entries.get("ON_FAIL") {
            self.on_fail(node, &mut constraint);
        }
        self.agent.constraints.push(constraint);
    }

    fn on_fail(&mut self, node: Node, constraint: &mut Constraint) {
        if node.value() == "REDACT" {
            return self.unsupported(
                node.value_span(),
                "`REDACT` on a constraint",
                "write a guardrail with `action: redact`",
            );
        }
        let mut nodes: Vec<Node> = node.children().collect();
        let limit = self.take(&mut nodes, &reference::REPEATS);
        let exhausted = limit.get("ON_EXHAUSTED").map(|node| self.block_of(node.span(), |reader| reader.outcome(node)));
        constraint.max_repeats = self.count(limit.get("MAX_REPEATS"), 0..=1_000).map(|most| (most, exhausted));
        constraint.on_fail = Some(self.block_of(node.span(), |reader| {
            if node.is_block() {
                let reply = reader.reply(node);
                reader.emit(Op::Say(reply), node.span());
            } else if !node.value().is_empty() {
                reader.one_line_outcome(node.value(), node.value_span());
            }
            reader.actions(nodes);
        }));
    }

    pub(super) fn guardrails(&mut self, node: Node) {
        let mut ranked = Vec::new();
        for entry in self.named(node) {
            let entries = self.block(entry, &reference::GUARDRAIL);
            for (key, default) in
                [("kind", "output"), ("action", "warn")].into_iter().filter(|(key, _)| entries.get(key).is_none())
            {
                self.warning(
                    "GUARDRAIL_DEFAULT",
                    entry.name_span(),
                    format!("this guardrail sets no `{key}`, so it is `{default}`"),
                )
                .help(format!("state `{key}`"));
            }
            let priority = entries.get("priority").and_then(|node| self.number(node)).unwrap_or(100.0);
            ranked.extend(self.guardrail(entry, &entries).map(|guardrail| (priority, guardrail)));
        }
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.agent.guardrails = ranked.into_iter().map(|(_, guardrail)| guardrail).collect();
    }

    fn guardrail(&mut self, entry: Node, entries: &Entries) -> Option<Guardrail> {
        use Subject::*;
        let kinds: [(&str, &[Subject]); 6] = [
            ("input", &[Input]),
            ("output", &[Output]),
            ("both", &[Input, Output]),
            ("tool_input", &[ToolInput]),
            ("tool_output", &[ToolOutput]),
            ("handoff", &[Handoff]),
        ];
        let subjects = self.choice(entries.get("kind"), &kinds).unwrap_or(&[Output]).to_vec();
        let action = self.guard_action(entries);
        let rewrites = matches!(action, GuardAction::Fix(_) | GuardAction::Filter(_));
        if (rewrites && subjects == [Handoff]) || (matches!(action, GuardAction::Reask { .. }) && subjects != [Output])
        {
            self.error("INVALID_VALUE", entry.name_span(), "this action does not apply to this kind of guardrail");
        }
        let test = match entries.get("llm_check") {
            Some(node) if entries.get("check").is_none() => GuardTest::Model(self.text(node).into()),
            Some(node) => {
                self.error("DUPLICATE_KEY", node.name_span(), "a guardrail has one test")
                    .help("put `llm_check` in a guardrail of its own");
                return None;
            }
            None => {
                let node = self.required(entries, "check", entry.name_span())?;
                let check = self.condition(node);
                let is_bound = |name| {
                    subjects.iter().any(|subject| subject.name() == name)
                        || ["content", "session_state", "tool_results"].contains(&name)
                };
                for name in check.expr.paths().into_iter().map(root).filter(|name| !is_bound(*name)) {
                    self.error("UNDEFINED_CONDITION_VAR", check.span, format!("a guardrail cannot read `{name}`"))
                        .help(format!("the text is `{}`, and a true check is a violation", subjects[0].name()));
                }
                GuardTest::Expr(check)
            }
        };
        Some(Guardrail {
            name: entry.name().into(),
            subjects,
            test,
            action,
            message: entries.get("message").map(|node| self.template(node)),
        })
    }

    fn guard_action(&mut self, entries: &Entries) -> GuardAction {
        let custom = entries.get("fix_expression").map(|node| Fix::Custom(self.condition(node).expr));
        let fixes = [
            ("truncate", Some(Fix::Truncate)),
            ("strip_html", Some(Fix::StripHtml)),
            ("redact_pii", Some(Fix::RedactPii)),
            ("normalize", Some(Fix::Normalize)),
            ("custom", custom),
        ];
        let reask = GuardAction::Reask {
            most: self.count(entries.get("max_reasks"), 1..=5).unwrap_or(2),
            exhausted: entries.get("reask_exhausted_message").map(|node| self.template(node)),
        };
        let actions = [
            ("block", GuardAction::Block),
            ("warn", GuardAction::Warn),
            ("redact", GuardAction::Redact),
            (
                "filter",
                GuardAction::Filter(self.count(entries.get("filter_min_length"), 0..=100_000).unwrap_or(1) as usize),
            ),
            (
                "fix",
                self.choice(entries.get("fix_strategy"), &fixes).flatten().map_or(GuardAction::Block, GuardAction::Fix),
            ),
            ("reask", reask),
            ("escalate", GuardAction::Escalate),
        ];
        self.choice(entries.get("action"), &actions).unwrap_or(GuardAction::Warn)
    }
}

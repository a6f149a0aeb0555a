//! Scripted actions, compiled to instructions. Steps, branches, hooks and handlers all use these.

use super::Reader;
use super::keys::{Entries, find_key};
use super::scalars::{bare, first_word, is_name};
use crate::Span;
use crate::program::*;
use crate::reference;
use crate::syntax::{Node, split_top_level};
use crate::template::Template;

/// Keys that qualify an action rather than being one, with the actions they can follow.
const QUALIFIERS: [(&str, &[&str]); 4] = [
    ("WITH AS WHEN ON_SUCCESS ON_FAILURE", &["CALL"]),
    ("ON_FAILURE", &["CHECK"]),
    ("RETURN ON_RETURN", &["DELEGATE", "HANDOFF"]),
    ("ACTIONS QUICK_REPLIES FORMATS MESSAGE_KEY MODEL_CONTEXT", &["RESPOND"]),
];

struct Action<'n> {
    key: &'static str,
    node: Node<'n>,
    qualifiers: Entries<'n>,
}

/// Attaches a `MESSAGE_KEY` that follows no `RESPOND` to the next one, or else to the form's prompt. With neither, it
/// is a reply of its own. Its action stays in the list, empty, since stored conversations find their place by counting
/// instructions.
fn place_message_key<'n>(actions: &mut [Action<'n>], form_settings: &mut Entries<'n>) {
    let is_loose_key = |action: &Action| action.key == "EXTRAS" && action.qualifiers.get("MESSAGE_KEY").is_some();
    let Some(at) = actions.iter().position(is_loose_key) else { return };
    let has_prompt = |action: &Action| action.key == "GATHER" && action.node.children().any(is_form_prompt);
    let asks = form_settings.get("PROMPT").is_some() || actions.iter().any(has_prompt);
    if let Some(reply) = actions.iter().position(|action| ["RESPOND", "PROMPT"].contains(&action.key)) {
        let key = std::mem::take(&mut actions[at].qualifiers.0);
        actions[reply].qualifiers.0.splice(..0, key);
    } else if asks {
        form_settings.0.append(&mut actions[at].qualifiers.0);
    }
}

fn is_form_prompt(node: Node) -> bool {
    node.is("prompt") && !node.is_item() && !node.value().is_empty()
}

impl Reader<'_> {
    pub(super) fn emit(&mut self, op: Op, span: Span) -> Block {
        self.agent.code.push(Instruction { op, span });
        self.agent.code.len() - 1
    }

    /// Points the jump at `from` to the next instruction.
    pub(super) fn land(&mut self, from: Block) {
        let here = self.agent.code.len();
        if let Op::Jump(to) | Op::JumpUnless(_, to) = &mut self.agent.code[from].op {
            *to = here;
        }
    }

    /// Compiles a hook or a handler.
    pub(super) fn block_of(&mut self, span: Span, body: impl FnOnce(&mut Self)) -> Block {
        let start = self.agent.code.len();
        body(self);
        self.emit(Op::End, span);
        start
    }

    /// Compiles `body`, and says whether it has a `CONTINUE`, which compiles to nothing.
    pub(super) fn says_continue(&mut self, body: impl FnOnce(&mut Self)) -> bool {
        let outer = std::mem::take(&mut self.has_continue);
        body(self);
        std::mem::replace(&mut self.has_continue, outer)
    }

    /// Compiles keys or dash items in written order, except that branches and `THEN` come last.
    pub(super) fn actions(&mut self, nodes: Vec<Node>) {
        let nodes = nodes.into_iter().flat_map(|node| if node.is_item() { node.as_map() } else { vec![node] });
        let mut actions = self.group(nodes.collect());
        actions.sort_by_key(|action| ["ON_RESULT", "ON_INPUT", "THEN"].iter().position(|late| *late == action.key));
        let asks = |key| actions.iter().any(|action| action.key == key);
        if let Some(input) = actions.iter().find(|action| action.key == "ON_INPUT" && asks("GATHER")) {
            self.warning(
                "FLOW_ON_INPUT_GATHER_ORDER_AMBIGUITY",
                input.node.name_span(),
                "`ON_INPUT` here tests the message that completed `GATHER`",
            )
            .help("move it to a step of its own");
        }
        let (gathers, moves_on) = (asks("GATHER"), asks("THEN"));
        let form_keys = ["PROMPT", "COMPLETE_WHEN", "CORRECTIONS"];
        let form_settings = actions.extract_if(.., |action| gathers && form_keys.contains(&action.key));
        let mut form_settings = Entries(form_settings.map(|action| (action.key, action.node)).collect());
        place_message_key(&mut actions, &mut form_settings);
        let mut form_at = None;
        for action in actions {
            match action.key {
                "GATHER" => {
                    let form = self.form_with(action.node, &form_settings);
                    form_at = Some(self.emit(Op::Gather(form), action.node.span()));
                }
                "ON_INPUT" => self.on_input(action.node, form_at, moves_on),
                _ => self.action(action),
            }
        }
    }

    fn group<'n>(&mut self, nodes: Vec<Node<'n>>) -> Vec<Action<'n>> {
        let (mut actions, mut last_of) = (Vec::<Action>::new(), std::collections::HashMap::new());
        for node in nodes {
            last_of.extend(actions.last().map(|last| (last.key, actions.len() - 1)));
            // `- RESUME` and `- COMPLETE` need no colon.
            let bare_word =
                ["RESUME", "COMPLETE", "ESCALATE"].into_iter().find(|word| node.text().eq_ignore_ascii_case(word));
            let Some(key) = bare_word.or_else(|| self.recognise(node, &reference::ACTION)) else { continue };
            let owners = QUALIFIERS.iter().filter(|(keys, _)| keys.split(' ').any(|qualifier| qualifier == key));
            let owners: Vec<&str> = owners.flat_map(|(_, owners)| *owners).copied().collect();
            match owners.iter().filter_map(|owner| last_of.get(owner)).max() {
                Some(owner) => actions[*owner].qualifiers.0.push((key, node)),
                None if owners.is_empty() => actions.push(Action { key, node, qualifiers: Entries::default() }),
                None if owners == ["RESPOND"] => {
                    actions.push(Action { key: "EXTRAS", node, qualifiers: Entries(vec![(key, node)]) })
                }
                None => {
                    self.error(
                        "UNKNOWN_KEY",
                        node.name_span(),
                        format!("`{}` must follow {}", node.name(), owners.join(" or ")),
                    );
                }
            }
        }
        actions
    }

    pub(super) fn form_with(&mut self, node: Node, settings: &Entries) -> Form {
        let mut form = self.form(node);
        if let Some(node) = settings.get("PROMPT") {
            form.set_prompt(self.reply(node));
        }
        if let Some(node) = settings.get("MESSAGE_KEY") {
            form.prompt.get_or_insert_default().message_key = Some(self.message_key(node));
        }
        form.complete_when = settings.get("COMPLETE_WHEN").map(|node| self.condition(node));
        form.corrections = self.flag_or(settings.get("CORRECTIONS"), false);
        form
    }

    fn action(&mut self, Action { key, node, qualifiers }: Action) {
        let span = node.span();
        let switched_on = |reader: &mut Self| node.key().is_none() || node.value().is_empty() || reader.flag(node);
        let op = match key {
            "SET" => return self.assignments([node]).into_iter().for_each(|set| _ = self.emit(Op::Set(set), span)),
            "CLEAR" => {
                let paths = self.paths(Some(node));
                paths.iter().for_each(|path| self.note_write(&path.name, path.span));
                Op::Clear(paths.into_iter().map(|path| path.name).collect())
            }
            "LOG" => self.log(node),
            "RESPOND" | "PROMPT" | "EXTRAS" => {
                let mut reply = if key == "EXTRAS" { Reply::default() } else { self.reply(node) };
                self.add_extras(&mut reply, &qualifiers);
                Op::Say(reply)
            }
            "CALL" => return self.call(node, qualifiers),
            "CHECK" => return self.check(node, qualifiers.get("ON_FAILURE")),
            "DO" => return self.contents(node).into_iter().for_each(|item| self.actions(vec![item])),
            "BRANCHES" | "ON_RESULT" => return self.branches(node),
            "TRANSFORM" => return self.transform(node),
            "DELEGATE" => return self.delegate_action(node, qualifiers),
            "HANDOFF" => return self.handoff_action(node, qualifiers),
            "THEN" => {
                self.word(node);
                return self.transition(node.value(), node.value_span());
            }
            "ESCALATE" => self.escalation(if node.key().is_some() { node.value() } else { "" }, span),
            "COMPLETE" if switched_on(self) => Op::Complete,
            "RETRY" if switched_on(self) => Op::RetryStep,
            "RESUME" if switched_on(self) => Op::End,
            "COMPLETE" | "RETRY" | "RESUME" => return,
            "SET_INTERACTION_LANGUAGE" if is_name(&node.value().replace('-', "")) && node.value().len() <= 5 => {
                Op::SetLanguage(Some(Computed::Text(Template::literal(node.value()))))
            }
            "SET_INTERACTION_LANGUAGE" => Op::SetLanguage(Some(self.computed_value(node))),
            "CLEAR_INTERACTION_LANGUAGE" => Op::SetLanguage(None),
            _ => {
                return self
                    .error("UNKNOWN_KEY", node.name_span(), format!("`{key}` needs a `GATHER` in the same step"))
                    .help("add one");
            }
        };
        self.emit(op, span);
    }

    fn log(&mut self, node: Node) -> Op {
        if !node.has_children() {
            return Op::Log { message: self.template(node), level: "info".into() };
        }
        let entries = self.block(node, &reference::LOG);
        let message =
            self.required(&entries, "MESSAGE", node.span()).map(|node| self.template(node)).unwrap_or_default();
        Op::Log { message, level: entries.get("LEVEL").map_or("info", |node| self.word(node)).to_lowercase() }
    }

    fn is_step(&self, name: &str) -> bool {
        self.agent.flow.as_ref().is_some_and(|flow| flow.steps.contains_key(name))
    }

    /// The value of `THEN`: a step, or an ending such as `COMPLETE` or `HANDOFF Name`.
    pub(super) fn transition(&mut self, text: &str, span: Span) {
        let is_step = self.is_step(bare(text));
        let (word, rest) = first_word(bare(text));
        let op = match word.to_uppercase().as_str() {
            _ if is_step => Op::Goto(bare(text).into()),
            "COMPLETE" => Op::Complete,
            "ESCALATE" => self.escalation(rest, span),
            "HANDOFF" => {
                Op::Handoff(bare(rest.strip_prefix("to ").or(rest.strip_prefix("TO ")).unwrap_or(rest)).into())
            }
            "GOTO" => Op::Goto(bare(rest).into()),
            "RETRY_STEP" | "RETRY" => Op::RetryStep,
            "BACKTRACK" => Op::Backtrack,
            "CONTINUE" | "RESUME" => {
                self.has_continue = true;
                return;
            }
            _ => Op::Goto(bare(text).into()),
        };
        self.emit(op, span);
    }

    /// `[WITH] [REASON: "text"] [PRIORITY: level]`, or a bare reason.
    pub(super) fn escalation(&mut self, text: &str, span: Span) -> Op {
        fn after<'t>(keyword: &str, text: &'t str) -> &'t str {
            Some(first_word(text)).filter(|(word, _)| word.eq_ignore_ascii_case(keyword)).map_or(text, |(_, rest)| rest)
        }
        let text = after("with", text);
        let outside_quotes = |(_, level): &(&str, &str)| !level.trim_matches([':', ' ', '"']).contains([' ', '"']);
        let (reason, priority) = text.rsplit_once("PRIORITY").filter(outside_quotes).unwrap_or((text, ""));
        let priority = priority.trim_start_matches([':', ' ']);
        Op::Escalate {
            reason: self.quoted_template(after("reason", reason).trim_end_matches([' ', ',']), span),
            priority: (!priority.is_empty()).then(|| self.priority(priority, span)),
        }
    }

    fn branches(&mut self, node: Node) {
        self.branches_with(node, Self::actions, |_| {});
    }

    /// `- IF:` items and a final `- ELSE:`. `unmatched` compiles what happens when none holds.
    pub(super) fn branches_with(
        &mut self,
        node: Node,
        chosen: impl Fn(&mut Self, Vec<Node>),
        unmatched: impl FnOnce(&mut Self),
    ) {
        let mut exits = Vec::new();
        for item in self.dashed(node) {
            let mut body = item.as_map();
            let test = body
                .iter()
                .position(|entry| self.key_of(*entry, &reference::BRANCH).is_some() || entry.text() == "ELSE");
            let test = test.map(|at| body.remove(at)).filter(|test| !test.name().eq_ignore_ascii_case("else"));
            let skip = test.map(|test| {
                let condition = self.condition(test);
                self.emit(Op::JumpUnless(condition, 0), test.span())
            });
            chosen(self, body);
            exits.push(self.emit(Op::Jump(0), item.span()));
            skip.into_iter().for_each(|skip| self.land(skip));
        }
        unmatched(self);
        exits.into_iter().for_each(|exit| self.land(exit));
    }

    /// With no branch that leaves and no `THEN`, the step waits again: at its form, if it has one.
    fn on_input(&mut self, node: Node, form_at: Option<Block>, moves_on: bool) {
        let waits_at = form_at.unwrap_or_else(|| self.emit(Op::Listen, node.span()));
        self.branches(node);
        if !moves_on {
            self.emit(Op::Jump(waits_at), node.span());
        }
    }

    /// A block of actions, a list of branches, or the name of a step.
    pub(super) fn outcome(&mut self, node: Node) {
        let is_branch = |item: Node| item.is_item() && find_key("IF|CONDITION|ELSE", item).is_some();
        if node.children().next().is_some_and(is_branch) {
            self.branches(node);
        } else if node.has_children() {
            let body = self.contents(node);
            self.actions(body);
        } else {
            self.one_line_outcome(node.value(), node.value_span());
        }
    }

    pub(super) fn one_line_outcome(&mut self, text: &str, span: Span) {
        let spoken = match first_word(text) {
            ("RESPOND" | "respond" | "BLOCK", rest) => rest,
            _ if bare(text) != text && !self.is_step(bare(text)) => text,
            _ => return self.transition(text, span),
        };
        if let Some(text) = self.quoted_template(spoken, span) {
            self.emit(Op::Say(Reply { text, ..Reply::default() }), span);
        }
    }

    fn check(&mut self, node: Node, on_fail: Option<Node>) {
        let condition = self.condition(node);
        let failed = self.emit(Op::JumpUnless(condition, 0), node.span());
        let passed = self.emit(Op::Jump(0), node.span());
        self.land(failed);
        on_fail.into_iter().for_each(|node| self.outcome(node));
        self.emit(Op::Halt(failed), node.span());
        self.land(passed);
    }

    fn call<'n>(&mut self, node: Node<'n>, mut qualifiers: Entries<'n>) {
        qualifiers.0.extend(self.entries(node.children().collect(), &reference::CALL_OPTIONS).0);
        let guards = Vec::from_iter(qualifiers.all("WHEN").map(|when| self.call_guard(node, when)));
        let span = node.value_span();
        let (tool, inline) =
            node.value().strip_suffix(')').and_then(|call| call.split_once('(')).unwrap_or((node.value(), ""));
        let mut call = Call { tool: bare(tool.trim()).into(), ..Call::default() };
        for (_, argument) in split_top_level(inline, ',') {
            let named =
                argument.split_once(['=', ':']).filter(|(name, value)| is_name(name.trim()) && !value.starts_with('='));
            let (name, source) =
                named.map_or((None, argument), |(name, value)| (Some(name.trim().into()), value.trim()));
            call.arguments.push((name, self.computed(source, span)));
        }
        call.arguments
            .extend(self.computed_by_name(qualifiers.get("WITH")).into_iter().map(|(name, value)| (Some(name), value)));
        if let Some(node) = qualifiers.get("AS") {
            let name = self.word(node);
            self.note_write(name, node.value_span());
            call.result_name = Some(name.into());
        }
        let at = self.emit(Op::Call(call), span);
        qualifiers.all("ON_SUCCESS").for_each(|node| self.outcome(node));
        if let Some(on_failure) = qualifiers.get("ON_FAILURE") {
            let succeeded = self.emit(Op::Jump(0), span);
            let continues = self.says_continue(|reader| reader.outcome(on_failure));
            self.land(succeeded);
            let on_fail = OnFail { start: succeeded + 1, end: self.agent.code.len(), continues };
            if let Op::Call(call) = &mut self.agent.code[at].op {
                call.on_failure = Some(on_fail);
            }
        }
        guards.into_iter().for_each(|guard| self.land(guard));
    }

    /// The jump that skips a call.
    fn call_guard(&mut self, call: Node, when: Node) -> Block {
        if !when.is_indented_under(call) {
            self.warning(
                "W496",
                when.name_span(),
                "this guards only the call above it, and other ABL runtimes ignore it",
            )
            .help("indent it under `CALL`");
        }
        let condition = self.condition(when);
        self.emit(Op::JumpUnless(condition, 0), when.span())
    }

    fn handoff_action<'n>(&mut self, node: Node<'n>, mut qualifiers: Entries<'n>) {
        qualifiers.0.extend(self.entries(node.children().collect(), &reference::WAY_BACK).0);
        let to = Named { name: bare(node.value()).into(), span: node.value_span() };
        let at = self.emit(Op::Handoff(to.name.clone()), node.span());
        if !qualifiers.0.is_empty() {
            self.scripted_return(at, to, &qualifiers);
        }
    }

    fn delegate_action<'n>(&mut self, node: Node<'n>, mut qualifiers: Entries<'n>) {
        qualifiers.0.extend(self.entries(node.children().collect(), &reference::WAY_BACK).0);
        self.flag_or(qualifiers.get("RETURN"), true);
        let on_return = self.optional_block(&qualifiers, "ON_RETURN", &reference::DELEGATE_RETURN);
        let map = self.mappings(on_return.get("MAP"));
        self.emit(Op::Delegate { to: bare(node.value()).into(), map }, node.value_span());
    }

    /// `list AS item INTO out`, or the same as keys.
    fn transform(&mut self, node: Node) {
        let entries = self.entries(node.children().collect(), &reference::TRANSFORM);
        let inline =
            node.value().split_once(" AS ").and_then(|(source, rest)| Some((source, rest.split_once(" INTO ")?)));
        let keyed =
            || Some((entries.get("SOURCE")?.value(), (entries.get("AS")?.value(), entries.get("INTO")?.value())));
        let Some((source, (item, into))) = inline.or_else(keyed) else {
            return self.invalid(node, "`list AS item INTO result`");
        };
        let (item, into, span) = (item.trim(), into.trim(), node.value_span());
        self.note_write(item, span);
        self.note_write(into, span);
        let transform = Transform {
            source: self.computed(source.trim(), span),
            item: item.into(),
            into: into.into(),
            filter: entries.get("FILTER").map(|node| self.condition(node)),
            map: entries.get("MAP").map(|node| self.computed_value(node)),
            sort: entries.get("SORT_BY").map(|node| {
                let (key, direction) = self.word(node).split_once(' ').unwrap_or((node.value(), "asc"));
                if !["asc", "desc"].contains(&direction.trim().to_lowercase().as_str()) {
                    self.invalid(node, "a key, then `asc` or `desc`");
                }
                (crate::value::below(key, item).unwrap_or(key).into(), direction.trim().eq_ignore_ascii_case("desc"))
            }),
            limit: self.count(entries.get("LIMIT"), 0..=1_000_000).map(|limit| limit as usize),
        };
        self.emit(Op::Transform(transform.into()), span);
    }
}

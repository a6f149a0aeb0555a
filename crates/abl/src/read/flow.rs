//! `FLOW`: its steps, their digressions and their handlers for controls.

use super::Reader;
use super::keys::{Entries, find_key};
use crate::program::*;
use crate::reference;
use crate::syntax::Node;

impl Reader<'_> {
    pub(super) fn flow(&mut self, node: Node) {
        let mut nodes = self.contents(node);
        let settings = self.take(&mut nodes, &reference::FLOW);
        let mut listed = Vec::new();
        match settings.get("steps") {
            Some(steps) if steps.children().any(|step| !step.is_item()) => nodes.extend(steps.children()),
            steps => listed = self.paths(steps),
        }
        for arrow in nodes.extract_if(.., |node| node.key().is_none()) {
            listed.extend(arrow.text().split("->").map(|name| Named { name: name.trim().into(), span: arrow.span() }));
        }
        let mut flow = Flow::default();
        nodes.retain(|step| {
            let repeated = flow.steps.insert(step.name().into(), Step::default()).is_some();
            if repeated {
                self.error("DUPLICATE_KEY", step.name_span(), format!("the step `{}` is defined twice", step.name()));
            }
            self.check_name(step.name(), step.name_span()) && !repeated
        });
        let entry_point =
            settings.get("entry_point").map(|node| Named { name: self.word(node).into(), span: node.value_span() });
        let first = entry_point.iter().chain(&listed).map(|step| &step.name).chain(flow.steps.keys()).next();
        flow.entry = first.cloned().unwrap_or_default();
        if flow.steps.is_empty() {
            self.error("MISSING_KEY", node.span(), "this flow has no steps").help("add a step, or remove `FLOW`");
        }
        for step in entry_point
            .iter()
            .chain(&listed)
            .filter(|step| !flow.steps.contains_key(&step.name) && step.name != "COMPLETE")
        {
            self.error("UNKNOWN_STEP", step.span, format!("there is no step `{}`", step.name))
                .suggest(&step.name, flow.steps.keys().map(String::as_str));
        }
        // Transitions need the steps' names before any step is compiled.
        self.agent.flow = Some(flow.clone());
        flow.digressions = self.digressions(settings.get("global_digressions"));
        for step in nodes {
            flow.steps.insert(step.name().into(), self.step(step));
        }
        self.agent.flow = Some(flow);
    }

    fn step(&mut self, node: Node) -> Step {
        let span = node.name_span();
        let mut nodes = self.contents(node);
        let settings = self.take(&mut nodes, &reference::STEP_SETTINGS);
        let reasons = self.required(&settings, "REASONING", span).is_some_and(|node| self.flag(node));
        let mut step = Step { name: node.name().into(), span, ..Step::default() };
        step.digressions =
            [self.digressions(settings.get("SUB_INTENTS")), self.digressions(settings.get("DIGRESSIONS"))].concat();
        step.error_handlers = settings.get("ON_ERROR").map(|node| self.error_handlers(node)).unwrap_or_default();
        step.action_handlers = settings.get("ON_ACTION").map(|node| self.action_handlers(node)).unwrap_or_default();
        step.attempts = match (self.count(settings.get("MAX_ATTEMPTS"), 1..=1_000), settings.get("ON_EXHAUSTED")) {
            (Some(most), Some(then)) => Some((most, self.block_of(then.span(), |reader| reader.outcome(then)))),
            (None, None) => None,
            _ => {
                self.error("MISSING_KEY", span, "`MAX_ATTEMPTS` and `ON_EXHAUSTED` go together")
                    .help("set both, or neither");
                None
            }
        };

        step.start = self.agent.code.len();
        let skip = settings.get("WHEN").map(|when| {
            let condition = self.condition(when);
            self.emit(Op::JumpUnless(condition, 0), when.span())
        });
        let then = nodes.iter().copied().find(|node| find_key("THEN|GOTO|TRANSITION", *node).is_some());
        if reasons {
            let reasoning = self.take(&mut nodes, &reference::REASONING);
            let after = nodes
                .extract_if(.., |node| find_key("THEN|GOTO|TRANSITION|ON_INPUT|ON_RESULT", *node).is_some())
                .collect();
            self.actions(nodes);
            let context_updates = settings.get("CONTEXT_UPDATES").and_then(|node| self.context_updates(node));
            let reasoning = Reasoning { context_updates, ..self.reasoning(&reasoning) };
            if reasoning.exit_when.is_none() {
                self.notice(
                    "REASONING_WITHOUT_EXIT",
                    span,
                    "this step ends with its model's first reply that asks nothing",
                )
                .help("add `EXIT_WHEN`, so that the flow goes on only when the step's work is done");
            }
            self.emit(Op::Reason(reasoning.into()), span);
            nodes = after;
        } else if !step.action_handlers.is_empty() && !nodes.iter().any(|node| node.is("on_input") || node.is("gather"))
        {
            // The step waits for one of its controls, whose handler decides where to go.
            nodes.retain(|node| find_key("THEN|GOTO|TRANSITION", *node).is_none());
            self.actions(nodes);
            let listen = self.emit(Op::Listen, span);
            if then.is_none() {
                self.emit(Op::Jump(listen), span);
            }
            nodes = then.into_iter().collect();
        }
        self.actions(nodes);
        self.emit(Op::EndOfFlow, span);
        if let Some(skip) = skip {
            self.land(skip);
            self.actions(then.into_iter().collect());
            self.emit(Op::EndOfFlow, span);
        }
        // The block that is compiled next is no part of the step.
        self.emit(Op::End, span);
        if let Some(node) = settings.get("MODEL_CONTEXT") {
            self.set_model_context(step.start, node);
        }
        if let Some(node) = settings.get("CONTEXT_UPDATES").filter(|_| !reasons) {
            self.ignored(node.name_span(), "`CONTEXT_UPDATES` on a step that has no model");
        }
        self.check_exit(&step);
        step
    }

    /// `true`, `false` or a list. `None` sets no limit.
    fn context_updates(&mut self, node: Node) -> Option<Vec<Named>> {
        if ["true", "false", "yes", "no"].contains(&node.value().to_lowercase().as_str()) {
            return (!self.flag(node)).then(Vec::new);
        }
        let names = self.paths(Some(node));
        for Named { name, span } in names.iter().filter(|named| self.agent.variable(&named.name).is_none()) {
            self.diagnostics
                .warning("CONTEXT_UPDATES_UNKNOWN_FIELD", *span, format!("`{name}` is not a session variable"))
                .suggest(name, self.agent.memory.session.keys().map(String::as_str))
                .or_help("declare it under `MEMORY`");
        }
        Some(names)
    }

    /// Stands for each reply that the step's text gives, or with none, for those of its model.
    fn set_model_context(&mut self, start: Block, node: Node) {
        let context = self.template(node);
        let (mut written, mut of_model) = (Vec::new(), Vec::new());
        for instruction in &mut self.agent.code[start..] {
            match &mut instruction.op {
                Op::Say(reply) => written.push(&mut reply.model_context),
                Op::Reason(reasoning) => of_model.push(&mut reasoning.model_context),
                _ => {}
            }
        }
        let replaced = if written.is_empty() { of_model } else { written };
        if replaced.is_empty() {
            return self.ignored(node.name_span(), "`MODEL_CONTEXT` on a step that has no reply");
        }
        if self.surroundings.size_budget.take(replaced.len() * node.size(), node.span(), &mut self.diagnostics) {
            replaced.into_iter().for_each(|own| _ = own.get_or_insert_with(|| context.clone()));
        }
    }

    fn reasoning(&mut self, entries: &Entries) -> Reasoning {
        Reasoning {
            goal: entries.get("GOAL").map(|node| self.template(node)),
            behavior: entries.get("BEHAVIOR").map(|node| self.guidance(node)),
            tools: entries.get("AVAILABLE_TOOLS").map(|node| self.list(node)),
            exit_when: entries.get("EXIT_WHEN").map(|node| self.when(node)),
            max_turns: self.count(entries.get("MAX_TURNS"), 1..=1_000).unwrap_or(10),
            form: entries.get("GATHER").map(|node| self.form_with(node, entries)).unwrap_or_default(),
            ..Reasoning::default()
        }
    }

    fn check_exit(&mut self, step: &Step) {
        let forms = self.agent.code[step.start..]
            .iter()
            .filter_map(|at| if let Op::Gather(form) = &at.op { Some(form) } else { None });
        let unbounded =
            forms.flat_map(|form| &form.fields).find(|field| field.pattern.is_some() && field.max_retries.is_none());
        if let Some(span) = unbounded.filter(|_| step.attempts.is_none()).map(|field| field.span) {
            self.notice("GATHER_WITHOUT_EXIT", span, "a user who cannot give a valid answer is asked for ever")
                .help("add `max_retries` with an `ON_ERROR` handler, or `MAX_ATTEMPTS` and `ON_EXHAUSTED`");
        }
    }

    fn digressions(&mut self, node: Option<Node>) -> Vec<Digression> {
        let mut digressions = Vec::new();
        for item in node.map(|node| self.dashed(node)).unwrap_or_default() {
            let mut nodes = item.as_map();
            let settings = self.take(&mut nodes, &reference::DIGRESSION);
            let Some(intent) = self.required(&settings, "INTENT", item.span()) else { continue };
            digressions.push(Digression {
                intent: self.text(intent).into(),
                keywords: self.strings(settings.get("KEYWORDS")),
                condition: settings.get("CONDITION").map(|node| self.condition(node)),
                body: self.block_of(item.span(), |reader| reader.actions(nodes)),
            });
        }
        digressions
    }

    /// A map by control id, or a list of `- ACTION: id` items.
    pub(super) fn action_handlers(&mut self, node: Node) -> Vec<ActionHandler> {
        let mut handlers = Vec::new();
        for entry in self.contents(node) {
            let mut nodes = if entry.is_item() { entry.as_map() } else { self.contents(entry) };
            let settings = self.take(&mut nodes, &reference::ACTION_HANDLER);
            let id = if entry.is_item() {
                self.required(&settings, "ACTION", entry.span()).map(|id| self.word(id))
            } else {
                Some(entry.name())
            };
            handlers.push(ActionHandler {
                id: id.unwrap_or_default().into(),
                condition: settings.get("CONDITION").map(|node| self.condition(node)),
                body: self.block_of(entry.span(), |reader| reader.actions(nodes)),
            });
        }
        handlers
    }
}

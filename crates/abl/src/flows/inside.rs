//! How data moves inside one agent: between its variables, its messages, its model and its tools.

use std::collections::HashSet;

use super::graph::Kind::*;
use super::graph::{Graph, Hidden, Node, Via, Way};
use crate::Span;
use crate::check::names::{is_built_in, own_variables};
use crate::program::{self, *};
use crate::template::Template;
use crate::value::{below, holders, root};

impl<'p> Graph<'p> {
    /// Links everything that `agent` can find at `path` to `to`.
    pub fn read(&mut self, agent: &'p Agent, path: &'p str, to: Node<'p>, way: Way) {
        if let Some(key) = agent.locale_key(path).filter(|key| agent.has_text(key)) {
            let entry = Holds.named(agent, path);
            if !self.places.contains_key(&entry) {
                self.place(entry);
                self.fill_entry(agent, key, entry, way.2);
            }
            self.link(entry, to, way);
        }
        self.read_variable(agent, path, to, way);
    }

    /// `locale.KEY` holds what its text prints in any language.
    fn fill_entry(&mut self, agent: &'p Agent, key: &str, entry: Node<'p>, span: Span) {
        for (path, _) in agent.texts(key).flat_map(Template::paths).filter(|(_, is_printed)| *is_printed) {
            self.read_variable(agent, path, entry, (Via::Within, Hidden::Blocked, span));
        }
    }

    fn read_variable(&mut self, agent: &'p Agent, path: &'p str, to: Node<'p>, way: Way) {
        if self.is_cut_short() {
            return;
        }
        let (name, (via, _, span)) = (root(path), way);
        if let Some(stored) = stored_at(agent, path) {
            let recalled = Given.named(agent, stored.name);
            if !self.places.contains_key(&recalled) && to.kind != Decides {
                self.link(stored, recalled, (Via::Recalled, Hidden::Stays, span));
            }
            return self.link(if to.kind == Decides { stored } else { recalled }, to, way);
        }
        let is_known = agent.known.contains(name);
        if is_known
            || AUTOMATIC_KEYS.contains(&name)
            || [SUMMARY_KEY, "granted_memory", "match", "_meta"].contains(&name)
            || !is_built_in(path)
        {
            [Own, Given, Work].into_iter().for_each(|kind| self.link(kind.named(agent, name), to, way));
        }
        let is_result = name.trim_start_matches('_').starts_with("last_") && name.ends_with("_result");
        match name {
            "input" | "_action" => self.link(Heard.of(agent), to, way),
            "result" | "_result" | "tool_results" | "tool_output" | "error" | "_error" => {
                self.link(AnyResult.of(agent), to, way)
            }
            _ if is_result => self.link(AnyResult.of(agent), to, way),
            // These are copies that have lost their marks.
            "params" | "tool_args" | "tool_input" => self.link(AnyArguments.of(agent), to, (via, Hidden::Shown, span)),
            "session_state" => self.link(Holds.named(agent, "all"), to, (via, Hidden::Shown, span)),
            "decision" | "human" => self.link(PersonReply.of(agent), to, way),
            "_metadata" | "session" | "caller" | "system" | "user_id" | "channel" | "language" => {
                self.link(Backend.shared(""), to, way);
                self.link(Language.shared(""), to, way);
            }
            _ => {}
        }
        if !is_known && crate::may_be_result_key(name) {
            self.link(AnyResult.of(agent), to, way);
            self.link(Backend.shared(""), to, way);
        }
    }

    /// The place that writing `path` changes. `kind` is what it would be as a variable.
    pub fn written(&mut self, agent: &'p Agent, path: &'p str, kind: super::graph::Kind, span: Span) -> Node<'p> {
        let Some(stored) = stored_at(agent, path) else {
            return if root(path) == "granted_memory" { Given } else { kind }.named(agent, root(path));
        };
        let staged = Storing.named(agent, stored.name);
        self.link(staged, stored, (Via::Stored, Hidden::Stays, span));
        staged
    }

    pub fn compute(&mut self, agent: &'p Agent, value: &'p Computed, to: Node<'p>, way: Way) {
        match value {
            Computed::Expr(expr) => expr.paths().into_iter().for_each(|path| self.read(agent, path, to, way)),
            Computed::Text(template) => self.fill(agent, template, to, way),
        }
    }

    fn fill(&mut self, agent: &'p Agent, template: &'p Template, to: Node<'p>, way: Way) {
        for (path, is_printed) in template.paths() {
            let (to, way) =
                if is_printed { (to, way) } else { (Decides.of(agent), (Via::Tested, Hidden::Stays, way.2)) };
            self.read(agent, path, to, way);
        }
    }

    /// Text that a person or a model reads leaves hidden values out.
    pub fn print(&mut self, agent: &'p Agent, template: &'p Template, to: Node<'p>, via: Via, span: Span) {
        self.fill(agent, template, to, (via, Hidden::Blocked, span));
    }

    pub fn say(&mut self, agent: &'p Agent, template: &'p Template, span: Span) {
        self.print(agent, template, Spoken.of(agent), Via::Printed, span);
    }

    pub fn reply(&mut self, agent: &'p Agent, reply: &'p Reply, span: Span) {
        let formats = reply.formats.iter().map(|(_, text)| text);
        let labels = reply.controls.iter().map(|control| &control.label);
        formats
            .chain(labels)
            .chain([&reply.text])
            .chain(&reply.model_context)
            .for_each(|text| self.say(agent, text, span));
        for listed in reply.controls.iter().flat_map(|control| &control.listed).chain(&reply.listed_buttons) {
            self.offer(agent, listed, Heard.of(agent));
        }
        // A button's value comes back as the user's message.
        for value in reply.controls.iter().filter_map(|control| control.value.as_ref()) {
            self.print(agent, value, Heard.of(agent), Via::Printed, span);
        }
    }

    /// The user is shown options from a list, and the one that they take goes to `chosen`.
    fn offer(&mut self, agent: &'p Agent, listed: &'p ListedOptions, chosen: Node<'p>) {
        let span = listed.from.span;
        for to in [Spoken.of(agent), chosen] {
            self.read(agent, &listed.from.name, to, (Via::Offered, Hidden::Blocked, span));
            listed.id.iter().chain(&listed.label).for_each(|text| self.print(agent, text, to, Via::Offered, span));
        }
    }

    pub fn assign(&mut self, agent: &'p Agent, set: &'p Assignment) {
        let target = self.written(agent, &set.target, Own, set.span);
        self.compute(agent, &set.value, target, (Via::Computed, Hidden::Stays, set.span));
    }

    pub fn add_inside(&mut self, agent: &'p Agent, faces_user: bool) {
        let stored_roots: HashSet<&str> =
            agent.memory.persistent.keys().map(|path| root(path)).chain(["execution_tree", "granted_memory"]).collect();
        let written: HashSet<&str> = agent.writes.iter().map(|write| root(&write.name)).collect();
        let is_variable = |name: &&str| agent.variable(name).is_some() || !stored_roots.contains(name);
        let is_only_accepted = |name: &str| {
            agent.lookups().accepted.contains_key(name) && agent.variable(name).is_none() && !written.contains(name)
        };
        let own = own_variables(agent).filter(is_variable).filter(|name| !is_only_accepted(name));
        self.own.extend(own.map(|name| Own.named(agent, name)));

        for (from, to) in [(Heard, Thread), (Spoken, Thread), (Spoken, Branch), (Model, Requests), (Thread, Holds)] {
            self.join(from.of(agent), to.of(agent));
        }
        if faces_user {
            self.join(Said.of(agent), Heard.of(agent));
        }
        self.add_fields(agent, faces_user);
        for Instruction { op, span } in &agent.code {
            self.add_instruction(agent, op, *span, faces_user);
        }
        self.add_declarations(agent);
        agent.tools.values().for_each(|tool| self.add_tool(agent, tool));
        agent.guardrails.iter().for_each(|guardrail| self.add_guardrail(agent, guardrail));
        if agent.is_seen_by_model() {
            self.add_model(agent);
        }
        let reads_match = agent.lookups().read.contains_key("match");
        for Read { path, purpose, span } in &agent.reads {
            if *purpose == Purpose::Test {
                self.read(agent, path, Decides.of(agent), (Via::Tested, Hidden::Stays, *span));
            }
            if reads_match && *purpose != Purpose::Bind && root(path) != "match" {
                self.read(agent, path, Work.named(agent, "match"), (Via::Computed, Hidden::Blocked, *span));
            }
        }
    }

    fn typed(&mut self, agent: &'p Agent, name: &'p str, span: Span) {
        let target = self.written(agent, name, Own, span);
        self.join(Typed.named(agent, root(name)), target);
        self.link(Typed.named(agent, root(name)), Heard.of(agent), (Via::Typed, Hidden::Stays, span));
    }

    fn add_fields(&mut self, agent: &'p Agent, faces_user: bool) {
        let mut asked_tables = HashSet::new();
        for field in agent.every_field() {
            if let Some(listed) = &field.listed {
                self.offer(agent, listed, Typed.named(agent, root(&field.name)));
            }
            if let Some(service) = self.program.lookup_table(agent, field).and_then(LookupTable::service) {
                if asked_tables.insert(&service.name) {
                    self.add_request(agent, service);
                }
                let (typed, stays) = (Typed.named(agent, root(&field.name)), Hidden::Stays);
                self.link(typed, Arguments.named(agent, &service.name), (Via::Argument, stays, field.span));
                let kept = self.written(agent, &field.name, Own, field.span);
                self.link(Result.named(agent, &service.name), kept, (Via::ToolResult, stays, field.span));
                if field.infer.is_some() {
                    let arguments = Arguments.named(agent, &service.name);
                    self.link(Model.of(agent), arguments, (Via::ModelFilled, stays, field.span));
                }
            }
            if faces_user && (field.satisfied_by.is_empty() || field.satisfied_by.contains(&Satisfier::UserInput)) {
                self.typed(agent, &field.name, field.span);
            }
            field.prompt.iter().chain(&field.retry_prompt).for_each(|prompt| self.say(agent, prompt, field.span));
            if field.infer.is_some() {
                self.link(
                    Model.of(agent),
                    Own.named(agent, root(&field.name)),
                    (Via::ModelFilled, Hidden::Stays, field.span),
                );
            }
            if field.judged_rule.is_some() && field.secrecy.is_none() {
                self.link(
                    Typed.named(agent, root(&field.name)),
                    Requests.of(agent),
                    (Via::Judged, Hidden::Stays, field.span),
                );
            }
        }
    }

    fn add_instruction(&mut self, agent: &'p Agent, op: &'p Op, span: Span, faces_user: bool) {
        let computed = (Via::Computed, Hidden::Stays, span);
        match op {
            Op::Set(set) => self.assign(agent, set),
            Op::Say(reply) => self.reply(agent, reply, span),
            Op::SetLanguage(Some(tag)) => {
                self.compute(agent, tag, Language.shared(""), (Via::Language, Hidden::Shown, span))
            }
            Op::Transform(transform) => {
                let into = self.written(agent, &transform.into, Own, span);
                transform
                    .map
                    .iter()
                    .chain([&transform.source])
                    .for_each(|value| self.compute(agent, value, into, computed));
            }
            Op::Call(call) => self.add_call(agent, call, span, faces_user),
            Op::Gather(form) => form.prompt.iter().for_each(|prompt| self.reply(agent, prompt, span)),
            Op::Reason(step) => {
                step.goal
                    .iter()
                    .chain(&step.behavior)
                    .for_each(|text| self.print(agent, text, Model.of(agent), Via::Prompt, span));
                step.model_context.iter().for_each(|text| self.say(agent, text, span));
            }
            Op::Escalate { reason: Some(reason), .. } => {
                self.print(agent, reason, Reason.of(agent), Via::Printed, span)
            }
            // Crossings are added with the routes, and a log goes only to the trace.
            Op::Delegate { .. } | Op::Handoff(_) | Op::Log { .. } => {}
            Op::SetLanguage(None)
            | Op::Escalate { reason: None, .. }
            | Op::Clear(_)
            | Op::Listen
            | Op::JumpUnless(..)
            | Op::Jump(_) => {}
            Op::Goto(_) | Op::Complete | Op::RetryStep | Op::Backtrack | Op::Halt(_) | Op::EndOfFlow | Op::End => {}
        }
    }

    fn add_call(&mut self, agent: &'p Agent, call: &'p Call, span: Span, faces_user: bool) {
        let Some(tool) = agent.tools.get(&call.tool) else { return };
        let (arguments, way) = (Arguments.named(agent, &tool.name), (Via::Argument, Hidden::Stays, span));
        call.arguments.iter().for_each(|(_, value)| self.compute(agent, value, arguments, way));
        // A parameter that is left empty takes the variable of its name, or else the user is asked for it.
        for parameter in tool
            .parameters
            .iter()
            .filter(|parameter| !parameter.hidden && (parameter.required || call.arguments.is_empty()))
        {
            self.read(agent, &parameter.name, arguments, way);
            if faces_user
                && parameter.required
                && !agent.known.contains(&parameter.name)
                && call.arguments.len() < tool.parameters.len()
            {
                self.typed(agent, &parameter.name, span);
            }
        }
        if let Some(name) = &call.result_name {
            let target = self.written(agent, name, Own, span);
            self.link(Result.named(agent, &tool.name), target, (Via::ToolResult, Hidden::Stays, span));
        }
    }

    fn add_declarations(&mut self, agent: &'p Agent) {
        for variable in agent.memory.session.values() {
            let way = (Via::Computed, Hidden::Stays, variable.span);
            variable
                .initial
                .iter()
                .for_each(|initial| self.compute(agent, initial, Own.named(agent, &variable.name), way));
        }
        agent.memory.remember.iter().for_each(|entry| self.assign(agent, &entry.store));
        let translations = agent.translations.values().flat_map(|by_tag| by_tag.values());
        agent.messages.values().chain(translations).for_each(|text| self.say(agent, text, agent.span));
        for Completion { when, respond, set, .. } in &agent.completions {
            set.iter().for_each(|set| self.assign(agent, set));
            respond.iter().for_each(|reply| self.reply(agent, reply, when.span));
        }
        agent.greeting_from_result.iter().for_each(|reply| self.reply(agent, reply, agent.span));
    }

    /// What a tool is sent besides the arguments of its call.
    fn add_request(&mut self, agent: &'p Agent, tool: &'p Tool) {
        let (arguments, way) = (Arguments.named(agent, &tool.name), (Via::Argument, Hidden::Stays, tool.span));
        let defaults = tool.parameters.iter().filter_map(|parameter| parameter.default.as_ref());
        let is_local = |path: &str| {
            ["config", "input"]
                .into_iter()
                .chain(tool.parameters.iter().map(|own| &*own.name))
                .any(|local| local == root(path))
        };
        let mut templates: Vec<&Template> = tool.headers.iter().map(|(_, text)| text).collect();
        if let Binding::Http(http) = &tool.binding {
            templates.extend(http.query.iter().map(|(_, text)| text).chain(&http.body).chain([&http.endpoint]));
        }
        templates.extend(self.program.bound_url(tool));
        let bound =
            templates.into_iter().flat_map(Template::paths).map(|(path, _)| path).filter(|path| !is_local(path));
        let computed = defaults.chain(tool.before.compute.iter().map(|(_, value)| value)).flat_map(Computed::paths);
        bound
            .chain(computed.filter(|path| root(path) != "config"))
            .for_each(|path| self.read(agent, path, arguments, way));
    }

    fn add_tool(&mut self, agent: &'p Agent, tool: &'p Tool) {
        let (arguments, result) = (Arguments.named(agent, &tool.name), Result.named(agent, &tool.name));
        self.join(arguments, AnyArguments.of(agent));
        self.join(result, AnyResult.of(agent));
        self.add_request(agent, tool);
        for (_, value) in &tool.after.compute {
            self.compute(agent, value, result, (Via::Computed, Hidden::Blocked, tool.span));
        }
        for name in &tool.provides {
            let target = self.written(agent, name, Own, tool.span);
            self.link(result, target, (Via::ToolResult, Hidden::Stays, tool.span));
        }
        tool.before.message.iter().for_each(|text| self.say(agent, text, tool.span));
        if tool.confirm || tool.confirm_prompt.is_some() || agent.has_text(&tool.confirmation_key()) {
            self.link(arguments, Spoken.of(agent), (Via::Printed, Hidden::Blocked, tool.span));
        }
        if agent.runs_on_model() {
            self.link(result, Model.of(agent), (Via::Shown, Hidden::Blocked, tool.span));
            if tool.parameters.iter().any(|parameter| !parameter.hidden) {
                self.link(Model.of(agent), arguments, (Via::ModelFilled, Hidden::Stays, tool.span));
            }
        }
    }

    fn add_guardrail(&mut self, agent: &'p Agent, guardrail: &'p Guardrail) {
        let exhausted =
            if let GuardAction::Reask { exhausted, .. } = &guardrail.action { exhausted.as_ref() } else { None };
        guardrail.message.iter().chain(exhausted).for_each(|text| self.say(agent, text, agent.span));
        let fix =
            if let GuardAction::Fix(program::Fix::Custom(fix)) = &guardrail.action { fix.paths() } else { Vec::new() };
        let is_checked = |path: &str| {
            root(path) == "content" || guardrail.subjects.iter().any(|subject| subject.name() == root(path))
        };
        let (is_judged, fix) = (
            matches!(guardrail.test, GuardTest::Model(_)),
            Vec::from_iter(fix.into_iter().filter(|path| !is_checked(path))),
        );
        for subject in guardrail.subjects.iter().filter(|_| is_judged || !fix.is_empty()) {
            let program = self.program;
            let services = agent.every_field().filter_map(|field| program.lookup_table(agent, field)?.service());
            let tools = agent.tools.values().chain(services);
            let of_tools = |kind: super::graph::Kind| tools.map(|tool| kind.named(agent, &tool.name)).collect();
            let checked: Vec<Node> = match subject {
                Subject::Input => vec![Heard.of(agent)],
                Subject::Output => vec![Spoken.of(agent)],
                Subject::ToolInput => of_tools(Arguments),
                Subject::ToolOutput => of_tools(Result),
                Subject::Handoff => vec![Outgoing.of(agent)],
            };
            for checked in checked {
                if self.is_cut_short() {
                    return;
                }
                if is_judged {
                    self.link(checked, Requests.of(agent), (Via::Judged, Hidden::Stays, agent.span));
                }
                fix.iter()
                    .for_each(|path| self.read(agent, path, checked, (Via::Computed, Hidden::Blocked, agent.span)));
            }
        }
    }

    /// Its variables are added once all that it can be given is known.
    fn add_model(&mut self, agent: &'p Agent) {
        let (model, brief, shown) = (Model.of(agent), &agent.brief, (Via::Shown, Hidden::Blocked, agent.span));
        self.link(Thread.of(agent), model, shown);
        self.link(Language.shared(""), model, shown);
        self.link(model, Spoken.of(agent), (Via::ModelWrote, Hidden::Stays, agent.span));
        for text in
            [&brief.persona, &brief.instructions, &brief.system_prompt].into_iter().flatten().chain([&brief.goal])
        {
            self.print(agent, text, model, Via::Prompt, agent.span);
        }
        let wanted = || agent.memory.recall.iter().flat_map(|entry| &entry.paths).map(String::as_str);
        let (named, holding): (HashSet<&str>, HashSet<&str>) =
            (wanted().collect(), wanted().flat_map(holders).collect());
        let is_wanted = |entry: &&Persistent| {
            holding.contains(&*entry.path) || entry.path.split('.').any(|part| named.contains(part))
        };
        for entry in agent.memory.persistent.values().filter(is_wanted) {
            self.read(agent, &entry.path, model, (Via::Shown, Hidden::Blocked, entry.span));
        }
        let settable =
            agent.memory.session.values().filter(|variable| self.program.writers.model_may_set(agent, &variable.name));
        for variable in settable.filter(|_| agent.runs_on_model()).collect::<Vec<_>>() {
            self.link(model, Own.named(agent, &variable.name), (Via::ModelFilled, Hidden::Stays, variable.span));
        }
    }
}

/// Scopes are not told apart, since an anonymous user's memory lives in the conversation under the same path.
fn stored_at<'p>(agent: &'p Agent, path: &'p str) -> Option<Node<'p>> {
    let undeclared = || below(path, "execution_tree").filter(|rest| !rest.is_empty()).map(|_| path);
    agent
        .memory
        .persistent_at(path)
        .map(|(entry, _)| entry.path.as_str())
        .or_else(undeclared)
        .map(|path| Stored.shared(path))
}

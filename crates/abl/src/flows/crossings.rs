//! How data moves from one agent to another, to a remote agent and to a person.

use std::collections::{HashMap, HashSet};

use super::graph::Kind::*;
use super::graph::{Graph, Hidden, Node, Via};
use super::roles::{Roles, delegated, escalates_itself, fans_out, routes};
use crate::Span;
use crate::expr::Expr;
use crate::program::*;
use crate::settings::Name;
use crate::value::root;

/// The receiver of a handoff: an agent of the project, or an outside party.
#[derive(Clone, Copy)]
enum Far<'p> {
    Agent(&'p Agent),
    /// A remote agent or a person: the node for what it gets, the node for what it gets in plain form, and the revealed
    /// keys.
    Party(Node<'p>, Node<'p>, &'p [Name]),
}

/// The names that have a value whenever the condition holds.
fn required(expr: &Expr) -> Vec<&str> {
    match expr {
        Expr::All(terms) => terms.iter().flat_map(required).collect(),
        Expr::IsSet(tested) => tested.as_path().into_iter().collect(),
        _ => Vec::new(),
    }
}

impl<'p> Graph<'p> {
    /// Adds one named entry of a handoff object. `fill` links whatever its value is made from to the place that it is given.
    fn name(&mut self, caller: &'p Agent, far: Far<'p>, key: &'p str, span: Span, fill: impl Fn(&mut Self, Node<'p>)) {
        match far {
            Far::Agent(target) => fill(self, Given.named(target, root(key))),
            Far::Party(party, plain, reveal) if reveal.iter().any(|revealed| revealed.get_ref() == key) => {
                let revealed = Revealed.named(caller, key);
                fill(self, revealed);
                self.link(revealed, plain, (Via::Reveal, Hidden::Shown, span));
                self.join(plain, party);
            }
            Far::Party(party, ..) => fill(self, party),
        }
        if caller.lookups().guards_handoffs {
            fill(self, Outgoing.of(caller));
        }
    }

    fn copy(&mut self, caller: &'p Agent, far: Far<'p>, path: &'p str, key: &'p str, via: Via, span: Span) {
        self.name(caller, far, key, span, |graph, to| graph.read(caller, path, to, (via, Hidden::Shown, span)));
    }

    fn add_common(&mut self, caller: &'p Agent, far: Far<'p>, grants: &'p [Grant], span: Span) {
        for Grant { path, writable } in grants {
            let key = match far {
                // An outside party gets each grant under a key of its own, which `reveal` can name.
                Far::Party(.., reveal) => {
                    let mut revealed = reveal.iter().map(|key| key.get_ref().as_str());
                    revealed.find(|key| key.strip_prefix("granted_memory.") == Some(&path.name))
                }
                Far::Agent(_) => None,
            };
            self.copy(caller, far, &path.name, key.unwrap_or("granted_memory"), Via::Grant, path.span);
            if let (Far::Agent(target), true) = (far, writable) {
                let written = self.written(caller, &path.name, Own, path.span);
                self.link(Given.named(target, "granted_memory"), written, (Via::Grant, Hidden::Stays, path.span));
            }
        }
        let is_entry = caller.name == self.program.entry;
        for key in AUTOMATIC_KEYS {
            let (own, marks) =
                (Own.named(caller, key), Marks { sensitive: caller.is_sensitive(key), ..Marks::default() });
            if (is_entry || self.own.contains(&own)) && caller.lets_cross(key, marks, None) == Ok(Unnamed::Automatic) {
                self.name(caller, far, key, span, |graph, to| {
                    graph.link(own, to, (Via::Automatic, Hidden::Blocked, span))
                });
            }
        }
    }

    fn add_history(&mut self, caller: &'p Agent, far: Far<'p>, history: History, span: Span) {
        let way = (Via::History(history), Hidden::Stays, span);
        match far {
            _ if !history.sends_messages() => {}
            Far::Party(party, ..) => self.link(Thread.of(caller), party, way),
            Far::Agent(target) => {
                self.link(Thread.of(caller), Thread.of(target), way);
                self.link(Heard.of(caller), Heard.of(target), way);
                for field in target
                    .fields()
                    .filter(|field| self.places.contains_key(&Typed.named(caller, &field.name)))
                    .collect::<Vec<_>>()
                {
                    self.link(
                        Typed.named(caller, &field.name),
                        Typed.named(target, &field.name),
                        (Via::Reread, Hidden::Stays, span),
                    );
                }
            }
        }
    }

    pub fn add_crossings(&mut self, agent: &'p Agent, roles: &Roles) {
        if agent.name == self.program.entry {
            for key in AUTOMATIC_KEYS {
                self.link(Backend.shared(""), Own.named(agent, key), (Via::Backend, Hidden::Stays, agent.span));
            }
        }
        if self.program.is_entry_point(&agent.name) {
            let accepted = agent
                .accepts
                .iter()
                .flatten()
                .chain(agent.fields())
                .map(|field| &field.name)
                .chain(agent.memory.session.keys())
                .map(String::as_str)
                .chain([SUMMARY_KEY]);
            for name in accepted.filter(|name| !agent.is_hidden(name)) {
                self.link(
                    Outside.of(agent),
                    Given.named(agent, root(name)),
                    (Via::EntryPoint, Hidden::Stays, agent.span),
                );
            }
        }
        let scripted: HashSet<&str> =
            agent.code.iter().filter_map(|at| if let Op::Handoff(to) = &at.op { Some(&**to) } else { None }).collect();
        for (route, to, span) in routes(agent) {
            self.add_route(agent, route, (to, span), scripted.contains(to), roles);
        }
        agent.delegates.iter().for_each(|entry| self.add_delegate(agent, entry));
        for Instruction { op, span } in &agent.code {
            let Op::Delegate { to, map } = op else { continue };
            let Some(child) = self.program.agents.get(to) else { continue };
            let entry = agent.lookups().delegates.get(to).map(|place| &agent.delegates[*place]);
            if entry.is_none() {
                self.add_common(agent, Far::Agent(child), &[], *span);
            }
            self.add_result(
                agent,
                child,
                map,
                Some(entry.map_or("delegate_result", |entry| &entry.result_name)),
                *span,
            );
        }
        self.add_escalation(agent, roles);
    }

    fn add_route(
        &mut self,
        caller: &'p Agent,
        route: &'p Route,
        (to, span): (&'p str, Span),
        is_scripted: bool,
        roles: &Roles,
    ) {
        let program = self.program;
        let target = program.agents.get(to).filter(|_| route.remote.is_none());
        let reveal = program.settings.remote.get(to).map_or(&[][..], |bound| &bound.reveal);
        let far = match target {
            Some(target) => Far::Agent(target),
            None if route.remote.is_some() => {
                Far::Party(Remote.named(caller, to), RemotePlain.named(caller, to), reveal)
            }
            None => return,
        };
        let held: HashSet<&str> =
            route.when.iter().flat_map(|when| &when.expr).filter(|_| !is_scripted).flat_map(required).collect();
        for Named { name, span } in &route.pass {
            self.copy(caller, far, name, name, Via::Pass, *span);
            if caller.passes_message_as(name) {
                self.copy(caller, far, "input", name, Via::Pass, *span);
            }
            // A value for one of the caller's own fields is the user's answer, whoever reads it from the message.
            let is_fillable = caller.runs_on_model() && program.writers.model_may_fill(caller, target, name);
            if is_fillable
                && !held.contains(&**name)
                && !caller.lookups().fields.get(name).is_some_and(|(step, _)| step.is_none())
            {
                self.name(caller, far, name, *span, |graph, to| {
                    graph.link(Model.of(caller), to, (Via::ModelFilled, Hidden::Stays, *span))
                });
            }
        }
        for set in &route.set {
            self.name(caller, far, &set.target, set.span, |graph, to| {
                graph.compute(caller, &set.value, to, (Via::Set, Hidden::Shown, set.span))
            });
        }
        if let Some((summary, span)) = &route.summary {
            self.name(caller, far, SUMMARY_KEY, *span, |graph, to| {
                graph.print(caller, summary, to, Via::Summary, *span)
            });
            // A router with no message routes by the summary.
            target
                .filter(|target| target.is_router())
                .into_iter()
                .for_each(|target| self.join(Given.named(target, SUMMARY_KEY), Heard.of(target)));
        }
        self.add_common(caller, far, &route.grants, span);
        let history = route.widest_history(caller, target);
        self.add_history(caller, far, history, route.history_span.unwrap_or(span));
        self.add_failure(caller, route.on_failure.as_ref(), span);
        if let Some(on_return) = route.on_return.as_ref().filter(|_| route.returns) {
            on_return.set.iter().for_each(|set| self.assign(caller, set));
            on_return.respond.iter().for_each(|reply| self.reply(caller, reply, span));
        }
        match target {
            Some(target) => self.add_way_back(caller, route, target, span, roles),
            None => self.add_remote_reply(caller, route),
        }
        if let Some(target) = target.filter(|target| route.transcript_on_request && target.runs_on_model()) {
            self.link(Thread.of(caller), Model.of(target), (Via::Transcript, Hidden::Stays, span));
        }
    }

    fn add_failure(&mut self, agent: &'p Agent, on_failure: Option<&'p OnFailure>, span: Span) {
        if let Some(OnFailure::Respond(Some(text))) = on_failure {
            self.say(agent, text, span);
        }
    }

    fn returned(&mut self, caller: &'p Agent, mapping: &'p Mapping) -> Node<'p> {
        // Writing into part of a variable leaves it the caller's own.
        self.written(caller, &mapping.to, if mapping.to.contains('.') { Own } else { Given }, mapping.span)
    }

    fn add_way_back(&mut self, caller: &'p Agent, route: &'p Route, child: &'p Agent, span: Span, roles: &Roles) {
        self.join(Branch.of(child), Branch.of(caller));
        self.join(Raised.of(child), Raised.of(caller));
        let (on_return, forwarded) =
            (route.on_return.as_ref().filter(|_| route.returns), (Via::Forwarded, Hidden::Stays, span));
        // A route to an agent that waits gives the conversation back to it, with the user's message.
        if roles.may_wait_for(child, caller) && !caller.gathers_sensitive() {
            self.link(Heard.of(caller), Heard.of(child), forwarded);
        }
        if !child.gathers_sensitive() && (route.returns || caller.multi_intent.is_some()) {
            if on_return.is_none_or(|on_return| on_return.resumes_intent) {
                self.link(Heard.of(child), Heard.of(caller), forwarded);
            }
            if route.returns && route.widest_history(caller, Some(child)).sends_messages() {
                self.link(Thread.of(child), Thread.of(caller), (Via::ReturnedMessages, Hidden::Stays, span));
            }
        }
        let map = on_return.map_or(&[][..], |on_return| &on_return.map);
        if route.returns && fans_out(caller) {
            self.link(Branch.of(child), Spoken.of(caller), (Via::Replied, Hidden::Stays, span));
            return self.add_result(caller, child, map, None, span);
        }
        for mapping in map {
            let to = self.returned(caller, mapping);
            self.read(child, &mapping.from, to, (Via::Returned, Hidden::Stays, mapping.span));
        }
    }

    fn add_remote_reply(&mut self, caller: &'p Agent, route: &'p Route) {
        let (Named { name, span }, stays) = (&route.to, Hidden::Stays);
        let (reply, said) = (RemoteReply.named(caller, name), Node { kind: Said, agent: name, name: "" });
        self.join(Remote.named(caller, name), reply);
        self.join(said, Remote.named(caller, name));
        self.join(reply, Branch.of(caller));
        if !route.returns && caller.multi_intent.is_none() {
            return;
        }
        self.link(reply, AnyResult.of(caller), (Via::Replied, stays, *span));
        for mapping in route.on_return.iter().flat_map(|on_return| &on_return.map) {
            let to = self.returned(caller, mapping);
            self.link(reply, to, (Via::Returned, stays, mapping.span));
        }
        if route.on_return.as_ref().is_some_and(|on_return| on_return.resumes_intent) {
            self.link(said, Heard.of(caller), (Via::Forwarded, stays, *span));
        }
        if route.widest_history(caller, None).sends_messages() {
            [reply, said]
                .into_iter()
                .for_each(|from| self.link(from, Thread.of(caller), (Via::ReturnedMessages, stays, *span)));
        }
    }

    fn add_delegate(&mut self, caller: &'p Agent, entry: &'p Delegate) {
        let (Some(child), span) = (self.program.agents.get(&entry.to.name), entry.to.span) else { return };
        for Mapping { from, to, span } in &entry.input {
            self.read(caller, from, Given.named(child, root(to)), (Via::DelegateInput, Hidden::Shown, *span));
        }
        if let Some(purpose) = &entry.purpose {
            self.print(caller, purpose, Given.named(child, SUMMARY_KEY), Via::Summary, span);
            if caller.runs_on_model() {
                self.print(caller, purpose, Model.of(caller), Via::Prompt, span);
            }
        }
        self.add_common(caller, Far::Agent(child), &entry.grants, span);
        self.add_failure(caller, entry.on_failure.as_ref(), span);
        self.add_result(caller, child, &entry.returns, Some(&entry.result_name), span);
    }

    /// A mapped value comes from the delegate's variable, or from its reply if that is JSON.
    fn add_result(
        &mut self,
        caller: &'p Agent,
        child: &'p Agent,
        map: &'p [Mapping],
        name: Option<&'p str>,
        span: Span,
    ) {
        let replied = (Via::Replied, Hidden::Stays, span);
        let envelope = name.map(|name| self.written(caller, name, if name.contains('.') { Own } else { Given }, span));
        envelope.into_iter().for_each(|envelope| self.link(Branch.of(child), envelope, replied));
        for mapping in map {
            let to = self.returned(caller, mapping);
            self.link(Branch.of(child), to, replied);
            self.read(child, &mapping.from, to, (Via::Returned, Hidden::Stays, mapping.span));
            envelope.into_iter().for_each(|envelope| {
                self.read(child, &mapping.from, envelope, (Via::Returned, Hidden::Blocked, mapping.span))
            });
        }
        self.link(Raised.of(child), Reason.of(caller), replied);
    }

    fn add_escalation(&mut self, agent: &'p Agent, roles: &Roles) {
        let (reason, span) = (Reason.of(agent), agent.span);
        self.join(reason, Raised.of(agent));
        for trigger in agent.escalate.iter().flat_map(|escalate| &escalate.triggers) {
            trigger.set.iter().for_each(|set| self.assign(agent, set));
            self.print(agent, &trigger.reason, reason, Via::Printed, trigger.when.span);
            if trigger.when.phrase.is_some() && agent.runs_on_model() {
                self.link(Model.of(agent), reason, (Via::ModelFilled, Hidden::Stays, trigger.when.span));
            }
        }
        if agent.only_escalates() {
            self.print(agent, &agent.brief.goal, reason, Via::Printed, span);
        }
        let branches = routes(agent).filter(|(route, ..)| route.returns && fans_out(agent)).map(|(_, to, _)| to);
        let is_raised = delegated(agent).chain(branches).any(|child| roles.raising.contains(child));
        if !roles.faces_user(agent) || !(is_raised || escalates_itself(agent)) {
            return;
        }
        let (person, settings, block) = (Person.of(agent), &self.program.settings, agent.escalate.as_ref());
        let routing = || block.iter().flat_map(|block| &block.routing);
        let connections = routing().filter_map(|route| settings.connections.get(route.connection.as_ref()?));
        for desk in connections.chain([&settings.desk]) {
            if self.is_cut_short() {
                return;
            }
            let far = Far::Party(person, PersonPlain.of(agent), &desk.reveal);
            block
                .iter()
                .flat_map(|block| &block.context)
                .for_each(|named| self.copy(agent, far, &named.name, &named.name, Via::Desk, named.span));
        }
        self.add_history(
            agent,
            Far::Party(person, person, &[]),
            block.map_or(History::Full, |block| block.history.without_summary()),
            span,
        );
        for route in routing() {
            let texts = route.metadata.iter().chain(&route.user_info).map(|(_, text)| text).chain(&route.queue);
            texts.for_each(|text| self.print(agent, text, person, Via::Desk, span));
        }
        self.link(reason, person, (Via::Desk, Hidden::Stays, span));
        self.join(reason, Spoken.of(agent));
        self.join(person, PersonReply.of(agent));
        self.link(PersonReply.of(agent), Thread.of(agent), (Via::Replied, Hidden::Stays, span));
    }

    /// Comes last, when every variable that an agent holds or reads has its place.
    pub fn add_working_data(&mut self) {
        let program = self.program;
        let variables = self.places.keys().chain(&self.own).filter(|node| matches!(node.kind, Own | Given | Work));
        let mut read: HashMap<&str, Vec<&str>> = HashMap::new();
        for node in variables.copied().collect::<indexmap::IndexSet<_>>() {
            let agent = &program.agents[node.agent];
            let is_stored = agent.memory.persistent_at(node.name).is_some() || node.name.starts_with("execution_tree.");
            let is_shown = node.kind == Given || (node.kind == Own && !node.name.starts_with('_'));
            if is_shown && !is_stored && agent.is_seen_by_model() {
                self.link(node, Model.of(agent), (Via::Shown, Hidden::Blocked, agent.span));
            }
            if self.places.contains_key(&Holds.named(agent, "all")) {
                self.join(node, Holds.named(agent, "all"));
            }
            let marks = Marks { sensitive: agent.is_sensitive(node.name), ..Marks::default() };
            match node.kind {
                Own if !node.name.starts_with('_')
                    && agent.lets_cross(node.name, marks, Some(&Agent::default())).is_ok() =>
                {
                    self.link(node, Working.of(agent), (Via::Within, Hidden::Blocked, agent.span));
                }
                Own => {}
                Work => read.entry(node.agent).or_default().push(node.name),
                _ => self.join(node, Holds.of(agent)),
            }
        }
        for caller in program.agents.values() {
            let mut seen = HashSet::new();
            for (_, to, span) in routes(caller).filter(|(route, to, _)| route.remote.is_none() && seen.insert(*to)) {
                let Some(target) = program.agents.get(to).filter(|_| !self.is_cut_short()) else { continue };
                self.link(Working.of(caller), Holds.of(target), (Via::WorkingData, Hidden::Stays, span));
                let reads_all = self.places.contains_key(&Holds.named(target, "all"));
                reads_all.then(|| {
                    self.link(Working.of(caller), Holds.named(target, "all"), (Via::WorkingData, Hidden::Stays, span))
                });
                for &name in read.get(to).into_iter().flatten().filter(|name| !name.starts_with('_')) {
                    let own = Own.named(caller, name);
                    let marks = |hidden| Marks { sensitive: caller.is_sensitive(name), hidden, received: false };
                    let crosses = |hidden| caller.lets_cross(name, marks(hidden), Some(target)).is_ok();
                    if self.places.contains_key(&own) && crosses(false) {
                        let hidden = if crosses(true) { Hidden::Stays } else { Hidden::Blocked };
                        self.link(own, Work.named(target, name), (Via::WorkingData, hidden, span));
                    }
                }
            }
        }
    }
}

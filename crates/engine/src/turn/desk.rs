//! A person takes the conversation over, and gives it back.

use baton_abl::expr::Expr;
use baton_abl::program::{AfterHuman, Agent, DeskRoute, Op};
use baton_abl::settings::Repair;
use baton_abl::value::root;
use baton_privacy::Text;
use serde_json::{Map, Value, json};

use super::interpreter::Next;
use super::{DeskChange, Move, Turn};
use crate::boundary::cross_to_desk;
use crate::model::{Numbering, has_written_token};
use crate::scope::{Escalation, Result, Scope, Stock};
use crate::thread::{Case, Cause, Check, Exemption, FrameKind, Grant, Slot, Source, Wait, put};
use crate::{DeskCase, Message, Receipt, Refusal, Role, Status, gate};

/// The first of the agent's desk routes that applies.
fn desk_route<'a>(scope: &mut Scope<'a>, escalation: &Escalation) -> Option<&'a DeskRoute> {
    let routes = scope.agent().escalate.as_ref().map_or(&[][..], |block| &block.routing);
    if !scope.agent().known.contains("system") {
        let mut system = scope.lookup("system").unwrap_or_default().value;
        put(&mut system, "triggerPriority", json!(escalation.priority));
        scope.set_local("system", system);
    }
    let route = routes.iter().find(|route| {
        let matches = scope.allows(route.when.as_ref());
        scope.note(
            "escalation_routing_check",
            json!({"id": route.id, "outcome": if matches { "match" } else { "skip" }}),
        );
        matches
    });
    scope.drop_local("system");
    if route.is_none() && !routes.is_empty() {
        scope.note("escalation_routing_no_match", json!({}));
    }
    route
}

/// The first rule that takes the decision, which matches in any letter case.
fn rule_for<'a>(scope: &mut Scope<'a>, decision: &Text) -> Option<&'a AfterHuman> {
    let rules = scope.agent().escalate.as_ref().map_or(&[][..], |block| &block.on_human_complete);
    let typed = decision.as_stored().trim().to_lowercase();
    let mut as_written = None;
    for rule in rules {
        rule.when.expr.walk(&mut |expr| {
            if let Expr::Literal(Value::String(word)) = expr
                && word.to_lowercase() == typed
            {
                as_written.get_or_insert(word.clone());
            }
        });
    }
    scope.set_local("decision", as_written.map_or(decision.clone().into(), Value::from));
    rules.iter().find(|rule| scope.holds(&rule.when.expr))
}

/// Whether the rule sends the flow somewhere, as `IF decision == "approved": GOTO pay` does. Such a rule assumes the
/// checks that come before the flow's own escalation, so it is ignored when the customer asked for the person.
fn skips_ahead(agent: &Agent, rule: &AfterHuman) -> bool {
    !matches!(agent.code[rule.then].op, Op::End | Op::Complete)
}

/// The decisions to offer the person. `has_failed_check` when a rule or a trigger stopped the agent.
fn decisions(agent: &Agent, is_unplanned: bool, has_failed_check: bool) -> Vec<String> {
    let mut offered: Vec<String> = Vec::new();
    for rule in agent.escalate.iter().flat_map(|block| &block.on_human_complete) {
        if is_unplanned && skips_ahead(agent, rule) {
            continue;
        }
        let takes_any_yes = has_failed_check && rule.when.expr.is_true() && matches!(agent.code[rule.then].op, Op::End);
        let words = if takes_any_yes { vec!["approved".into(), "declined".into()] } else { rule.decisions() };
        for word in words {
            if offered.iter().all(|known| known.to_lowercase() != word.to_lowercase()) {
                offered.push(word);
            }
        }
    }
    offered
}

/// Whether the rule lets through what the person was asked about. `is_review` when a step asked, and no check failed.
fn is_approval(agent: &Agent, rule: &AfterHuman, decision: &Text, is_review: bool) -> bool {
    let is_effect =
        |op: &Op| matches!(op, Op::Call(call) if agent.tools.get(&call.tool).is_some_and(|tool| !tool.read_only));
    let acts_at_once = |rule: &AfterHuman| match &agent.code[rule.then].op {
        Op::End => true,
        Op::Goto(step) => {
            let step = agent.flow.as_ref().and_then(|flow| flow.steps.get(step));
            step.is_some_and(|step| agent.ops_of(step.start).any(is_effect))
        }
        _ => false,
    };
    let mut named =
        agent.escalate.iter().flat_map(|block| &block.on_human_complete).filter(|own| !own.when.expr.is_true());
    match &agent.code[rule.then].op {
        // A catch-all rule does not show whether the decision was a yes, so the decision's own words must agree.
        Op::End => is_review || !rule.when.expr.is_true() || crate::read::agrees(decision.as_stored()),
        // If another decision leads straight to a side effect, one that leads elsewhere is the refusal.
        Op::Goto(_) | Op::RetryStep | Op::Backtrack => is_review || acts_at_once(rule) || !named.any(acts_at_once),
        _ => false,
    }
}

/// Whether the check is about the request's own data, and not about how the conversation is going.
fn is_about_data(scope: &Scope, check: Check) -> bool {
    let is_data = |path: &str| scope.agent().known.contains(root(path)) || baton_abl::may_be_result_key(root(path));
    let reads_data = |expr: &Expr| expr.paths().into_iter().any(|path| is_data(path) || root(path).ends_with("result"));
    !matches!(check, Check::Trigger(_)) || check.condition(scope.agent()).is_some_and(reads_data)
}

impl Turn<'_> {
    pub(super) fn escalate(&mut self, mut escalation: Escalation) -> Move {
        let scope = &mut self.scope;
        if scope.is_delegate() {
            // A delegate's caller does the escalating, and does not know this agent's rules and variables.
            scope.out.escalation = Some(Escalation { cause: None, printed: Vec::new(), ..escalation }.into());
            return Move::Resume;
        }
        // Escalating ends any running handler, unless it is a step's own `ESCALATE`, after which the step goes on.
        let (cause, is_unplanned) = (escalation.cause.take(), escalation.is_unplanned);
        if cause.as_ref().is_none_or(|cause| cause.check != Check::Review) {
            let frames = &mut scope.thread.run.frames;
            frames.truncate(frames.iter().take_while(|frame| frame.kind.is_part_of_flow()).count());
        }
        let (block, settings) = (scope.agent().escalate.as_ref(), &scope.project.program.settings);
        let route = desk_route(scope, &escalation);
        // A connection that the project does not bind means Baton's own desk.
        let bound = route.and_then(|route| settings.connections.get_key_value(route.connection.as_ref()?));
        let (case, receipt) =
            cross_to_desk(scope, escalation, block, route, &bound.map_or(&settings.desk, |(_, desk)| desk).reveal);
        let has_failed_check = cause.as_ref().is_some_and(|own| own.check != Check::Review);
        let decisions = decisions(scope.agent(), is_unplanned, has_failed_check);
        let case = DeskCase { connection: bound.map(|(name, _)| name.clone()), decisions, ..case };
        let opened = self.open_case(case, receipt);
        let is_requested = self.scope.hops.repair == Some(Repair::Person) && !has_failed_check;
        Move::Wait(Wait::Person(Case {
            returns: route.is_none_or(|route| route.returns),
            cause,
            is_requested,
            is_unplanned,
            ..opened
        }))
    }

    pub(super) fn open_case(&mut self, case: DeskCase, receipt: Receipt) -> Case {
        let scope = &mut self.scope;
        self.desk_history.escalations += 1;
        scope.record("escalation", receipt.into());
        scope.note("escalation_triggered", json!({"hasAgentTransfer": true}));
        let provider = case.connection.as_deref().unwrap_or("baton");
        scope.note("agent_transfer_initiated", json!({"success": true, "provider": provider, "queue": case.queue}));

        let values = [
            ("reason", Text::from_stored(case.reason.as_stored().trim_end_matches('.')).into()),
            ("priority", json!(case.priority)),
            ("agent", json!({"name": case.agent})),
            ("escalated_at", scope.now().to_rfc3339().into()),
        ];
        let confirmation = scope.stock(Stock::Escalated, &values);
        scope.say_text(confirmation);
        scope.thread.requests.intent = None;
        scope.thread.counts.misses = 0;
        self.status = Status::Escalated;
        let opened =
            Case { number: self.desk_history.escalations, connection: case.connection.clone(), ..Case::default() };
        self.desk
            .push(DeskChange::Opened(DeskCase { number: opened.number, since: scope.out.next_message, ..case }.into()));
        opened
    }

    pub(super) fn open_escalation(&mut self, number: u32) -> std::result::Result<&mut Case, Refusal> {
        match &mut self.scope.thread.run.wait {
            Wait::Person(case) if case.number == number => Ok(case),
            _ => Err(Refusal::already_resolved()),
        }
    }

    pub(super) fn close_case(&mut self, case: &Case, decision: &Text, is_matched: bool) {
        self.status = Status::Active;
        self.scope.thread.counts.misses = 0;
        self.scope.thread.run.wait = Wait::Request;
        self.desk.push(DeskChange::Resolved {
            number: case.number,
            connection: case.connection.clone(),
            decision: baton_privacy::show_tokens(decision.as_stored()).into(),
        });
        let outcome = if is_matched { "matched" } else { crate::UNMATCHED };
        self.scope.record("escalation_resolved", json!({"decision": decision, "outcome": outcome}));
    }

    /// The customer asked for a person, and no longer wants one.
    pub(super) fn withdraw_case(&mut self, case: &Case) {
        self.close_case(case, &Text::literal("withdrawn"), true);
    }

    pub(super) async fn desk_message(&mut self, number: u32, name: &str, text: &str) -> Result<Move> {
        self.open_escalation(number)?.answered = true;
        // The desk sees tokens, and may use one in its reply. The token is resolved if this thread holds it and it is
        // not hidden.
        let mut seen = Vec::new();
        if has_written_token(text) {
            let thread = &self.scope.thread;
            let messages = self.scope.load_messages(&thread.messages).await?;
            seen.extend(messages.into_iter().map(|(_, message)| Value::from(message.text)));
            seen.extend(thread.values.values().filter(|slot| !slot.hidden).map(|slot| slot.value.clone()));
        }
        let (vault, detector) = (self.scope.vault, &self.scope.project.detector);
        let text = Numbering::as_stored(&seen.into()).read_with(text, |words| {
            // A password that the person gives the customer is protected in storage, but is shown to the customer.
            let mut spans = vault.find(words, detector);
            spans.iter_mut().filter(|span| span.kind == "credential").for_each(|span| span.kind = "value".into());
            vault.swap(words, &spans)
        });
        self.scope.note_free_question(&text);
        self.scope.add_message(Message { role: Role::Human, agent: name.into(), text, ..Message::default() });
        Ok(self.same_wait())
    }

    fn apply_edits(&mut self, fields: &Map<String, Value>) -> std::result::Result<(), Refusal> {
        let (agent, scope) = (self.scope.agent(), &mut self.scope);
        let stored = |value: &Value| scope.vault.protect(value, &scope.project.detector);
        let faults = fields.iter().filter_map(|(name, value)| {
            let is_declared = agent.field(name).is_some() || agent.variable(name).is_some();
            let fault = match is_declared && agent.check_entry(name, value).is_ok() {
                false => "is not a value that the agent declares",
                true if !scope.may_change(name, &stored(value)) => super::session::ACTED_ON,
                true => return None,
            };
            Some((name.clone(), fault.into()))
        });
        Refusal::of_fields("invalid_values", faults.collect())?;
        for (name, value) in Vec::from_iter(fields.iter().map(|(name, value)| (name, stored(value)))) {
            // An answer stays the user's to correct, whoever last wrote it.
            let source = scope.thread.values.get(name).filter(|_| scope.is_answer(name)).map(|held| held.source);
            scope.change_answer(name, Slot::new(value, source.unwrap_or(Source::System)));
        }
        Ok(())
    }

    pub(super) async fn resolve(&mut self, number: u32, decision: &str, fields: &Map<String, Value>) -> Result<Move> {
        let (agent, case) = (self.scope.agent(), self.open_escalation(number)?.clone());
        self.scope.load_memory().await?;
        self.apply_edits(fields)?;
        let decision = self.scope.vault.protect_text(decision, &self.scope.project.detector);
        let rule = rule_for(&mut self.scope, &decision).filter(|rule| !(case.is_unplanned && skips_ahead(agent, rule)));
        self.close_case(&case, &decision, rule.is_some() || case.is_unplanned);
        let mut notice =
            Text::literal("a person has resolved the case and given the conversation back. Their decision: ");
        notice.push(&decision);
        self.scope.notify_model(notice);
        let has_rules = agent.escalate.as_ref().is_some_and(|block| !block.on_human_complete.is_empty());
        if !has_rules && !case.returns {
            return self.end_conversation().await;
        }

        let action = rule.map(|rule| &agent.code[rule.then].op);
        let is_review = case.cause.as_ref().is_some_and(|cause| cause.check == Check::Review);
        let approves = rule.is_some_and(|rule| is_approval(agent, rule, &decision, is_review));
        let is_under_review = case.cause.as_ref().is_some_and(|cause| is_about_data(&self.scope, cause.check));
        if let Some(Cause { check, mut values }) = case.cause.filter(|_| !(is_review && approves)) {
            let grant = if approves || !is_under_review { Grant::Approved } else { Grant::Refused };
            // The decision covers the values that the person saw or edited. If one is computed again and differs, it is
            // escalated again.
            for (path, value) in values.iter_mut().flatten() {
                let name = path.strip_prefix("tool_args.").unwrap_or(path);
                if fields.contains_key(root(name)) {
                    *value = self.scope.lookup(name).unwrap_or_default().value;
                }
            }
            self.scope.thread.run.exemptions.add(Exemption { check, grant, values });
        }
        if is_review && matches!(action, None | Some(Op::End)) {
            self.resume_after_review();
        }
        let (is_held, is_at_end) = (self.scope.is_at_effect(), matches!(self.scope.current_op(), Some(Op::EndOfFlow)));
        match (rule, action) {
            (_, Some(Op::Complete)) if (is_held || case.is_unplanned) && self.scope.thread.returns => Ok(Move::Drop),
            // A person's decision to finish is final: no rule or route is tested again.
            (_, Some(Op::Complete)) => Ok(Move::Complete(gate::withdrawal().into(), None)),
            (None, _) if (is_held && !case.is_unplanned) || (has_rules && is_under_review && !is_at_end) => {
                self.scope.say_stock(Stock::NotApproved);
                Ok(Move::Drop)
            }
            (None, _) | (_, Some(Op::End)) => {
                // `was_running` means that a check interrupted the flow between questions, so the customer is waiting
                // for it to go on.
                let was_running = self.scope.thread.run.frames.last().is_some_and(|frame| !frame.has_begun);
                Ok(self.go_on_after_person(is_held || (was_running && approves && is_under_review && !is_review)))
            }
            (Some(rule), _) => {
                if !self.catch_up().await? {
                    let problem = "cannot change with this decision, since the customer would have to be asked again";
                    Refusal::of_fields(
                        "invalid_values",
                        fields.keys().map(|name| (name.clone(), problem.into())).collect(),
                    )?;
                }
                self.scope.push_frame(FrameKind::Outcome, rule.then);
                Ok(Move::Resume)
            }
        }
    }

    /// Goes on after a person's decision. The user is asked to approve a side effect that was waiting. Otherwise the
    /// agent waits for the next message.
    fn go_on_after_person(&mut self, is_held: bool) -> Move {
        if is_held || self.scope.thread.run.trail.must_rewind() {
            self.scope.is_in_doubt = true;
            return Move::Resume;
        }
        self.desk_history.resolved_at = Some(self.scope.now().timestamp_millis());
        self.keep_waiting()
    }

    /// Goes on past a step's `ESCALATE`. If the person changed an answer, the flow rewinds first, and does not escalate
    /// again when it gets back here.
    fn resume_after_review(&mut self) {
        match self.scope.here().cloned().filter(|_| self.scope.thread.run.trail.must_rewind()) {
            Some(at) => self.scope.thread.run.trail.keep(at, Vec::new()),
            None => _ = self.pass_review(),
        }
    }

    /// Moves past a step's `ESCALATE`. The person saw every answer, so a later change to any rewinds the flow to here.
    pub(super) fn pass_review(&mut self) -> Next {
        self.scope.begin_instruction();
        self.scope.read_every_answer();
        self.follow(Next::On);
        Next::Stay
    }
}

//! A person takes the conversation over, and gives it back.

use baton_abl::program::{Priority, Trigger};
use baton_privacy::Text;
use serde_json::{Map, Value, json};

use crate::reply::Stock;
use crate::state::{Escalated, Slot, Source, Waiver};
use crate::turn::{DeskChange, Move, Step, Turn};
use crate::{DeskCase, Message, Refusal, Role, Status};

#[derive(Debug, Default)]
pub(crate) struct Escalation {
    pub reason: Text,
    pub priority: Priority,
    pub tags: Vec<String>,
}

impl Escalation {
    pub fn because(reason: Text) -> Escalation {
        let reason = if reason.is_blank() { Text::literal("The agent asked for a person") } else { reason };
        Escalation { reason, ..Escalation::default() }
    }
}

impl Turn<'_> {
    pub fn fire(&mut self, trigger: &Trigger) -> Escalation {
        trigger.set.iter().for_each(|set| self.assign(set));
        Escalation {
            priority: trigger.priority,
            tags: trigger.tags.clone(),
            ..Escalation::because(self.render_or_empty(&trigger.reason))
        }
    }

    /// A person who has dealt with one value has not seen the next.
    pub fn rearm_triggers(&mut self, field: &str) {
        for (index, trigger) in self.agent().escalate.iter().flat_map(|escalate| &escalate.triggers).enumerate() {
            if trigger.when.expr.iter().flat_map(|expr| expr.paths()).any(|path| baton_abl::value::root(path) == field)
            {
                self.state.thread.reset_count("trigger", &index.to_string());
            }
        }
    }

    /// The first trigger that holds. One that a person has dealt with stays quiet until it has been false again.
    pub async fn escalation_due(&mut self) -> Step<Option<Move>> {
        let agent = self.agent();
        for (index, trigger) in agent.escalate.iter().flat_map(|escalate| &escalate.triggers).enumerate() {
            let (when, key) = (&trigger.when, index.to_string());
            if when.tests_intent {
                self.classify().await?;
            }
            let model_judges = self.has_model() && agent.flow.is_none();
            let holds = when.expr.as_ref().is_none_or(|expr| self.holds(expr))
                && match &when.phrase {
                    Some(phrase) => !model_judges && self.says(phrase).await?,
                    None => true,
                };
            if !holds {
                self.state.thread.reset_count("trigger", &key);
            }
            let is_quiet =
                holds && when.phrase.is_none() && !when.tests_intent && self.state.thread.count_up("trigger", &key) > 1;
            let outcome = if is_quiet {
                "suppressed"
            } else if holds {
                "match"
            } else if when.phrase.is_some() && model_judges {
                "prompt_only"
            } else {
                "skip"
            };
            self.decision("escalation_trigger_check", json!({"condition": when.source, "outcome": outcome}));
            if holds && !is_quiet {
                return Ok(Some(Move::Escalate(self.fire(trigger).into())));
            }
        }
        Ok(None)
    }

    pub async fn escalate(&mut self, escalation: Escalation) -> Step {
        if self.is_delegate() {
            self.raised = Some(escalation.into());
            return Ok(Move::Wait);
        }
        let Escalation { reason, priority, tags } = escalation;
        let (block, settings) = (self.agent().escalate.as_ref(), &self.project.program.settings);
        let mut system = self.lookup("system").unwrap_or_default().value;
        if !self.agent().known.contains("system") {
            crate::values::put(&mut system, "triggerPriority", json!(priority));
            self.set_local("system", system);
        }
        let route = block.iter().flat_map(|block| &block.routing).find(|route| {
            let matches = self.allows(route.when.as_ref());
            self.note(
                "escalation_routing_check",
                json!({"id": route.id, "outcome": if matches { "match" } else { "skip" }}),
            );
            matches
        });
        self.drop_local("system");
        if route.is_none() && block.is_some_and(|block| !block.routing.is_empty()) {
            self.note("escalation_routing_no_match", json!({}));
        }
        // A connection that the project does not bind means Baton's own desk.
        let bound = route.and_then(|route| settings.connections.get_key_value(route.connection.as_ref()?));
        let (case, receipt) = self.cross_to_desk(block, route, &bound.map_or(&settings.desk, |(_, desk)| desk).reveal);
        let case = DeskCase { reason, priority, tags, connection: bound.map(|(name, _)| name.clone()), ..case };
        self.open_case(case, receipt, route.is_none_or(|route| route.returns));
        Ok(Move::Wait)
    }

    pub fn open_case(&mut self, case: DeskCase, mut receipt: Map<String, Value>, returns: bool) {
        self.state.escalations += 1;
        let (priority, case) = (case.priority, DeskCase { number: self.state.escalations, ..case });
        receipt.extend([("reason".into(), case.reason.clone().into()), ("priority".into(), json!(priority))]);
        self.record("escalation", receipt.into());
        self.note("escalation_triggered", json!({"hasAgentTransfer": true}));
        self.note(
            "agent_transfer_initiated",
            json!({"success": true, "provider": case.connection.as_deref().unwrap_or("baton"), "queue": case.queue}),
        );

        let values = [
            ("reason", Text::from_stored(case.reason.as_stored().trim_end_matches('.')).into()),
            ("priority", json!(priority)),
            ("agent", json!({"name": case.agent})),
            ("escalated_at", self.world.now().to_rfc3339().into()),
        ];
        let confirmation = self.stock(Stock::Escalated, &values);
        self.say_text(confirmation);
        self.state.status = Status::Escalated;
        self.state.escalation =
            Some(Escalated { number: case.number, returns, connection: case.connection.clone(), answered: false });
        (self.state.thread.pending, self.state.thread.intent) = (None, None);
        self.state.thread.asked.clear();
        self.desk.push(DeskChange::Opened(DeskCase { since: self.state.messages, ..case }.into()));
    }

    /// Gives the decision in stored form.
    pub fn close_case(&mut self, number: u32, connection: Option<String>, decision: &str) -> Text {
        (self.state.status, self.state.escalation) = (Status::Active, None);
        let decision = self.vault.protect_text(decision, &self.project.detector);
        self.desk.push(DeskChange::Resolved {
            number,
            connection,
            decision: baton_privacy::show_tokens(decision.as_stored()).into(),
        });
        self.record("escalation_resolved", json!({"decision": decision}));
        decision
    }

    pub fn open_escalation(&mut self, number: u32) -> Result<&mut Escalated, Refusal> {
        let open = self.state.escalation.as_mut().filter(|open| open.number == number);
        open.ok_or_else(Refusal::already_resolved)
    }

    pub fn desk_message(&mut self, number: u32, name: &str, text: &str) -> Step {
        self.open_escalation(number)?.answered = true;
        // A password that a person gives the customer is sealed like any other, but is theirs to read.
        let mut spans = self.vault.find(text, &self.project.detector);
        spans.iter_mut().filter(|span| span.kind == "credential").for_each(|span| span.kind = "value".into());
        let text = self.vault.swap(text, &spans);
        self.add_message(Message { role: Role::Human, agent: name.into(), text, ..Message::default() });
        Ok(Move::Wait)
    }

    pub async fn resolve(&mut self, number: u32, decision: &str, fields: &Map<String, Value>) -> Step {
        let (agent, Escalated { returns, connection, .. }) = (self.agent(), self.open_escalation(number)?.clone());
        let undeclared = fields.iter().filter(|(name, value)| {
            (agent.field(name).is_none() && agent.variable(name).is_none()) || agent.check_entry(name, value).is_err()
        });
        Refusal::of_fields(
            "invalid_values",
            undeclared.map(|(name, _)| (name.clone(), "is not a value that the agent declares".into())).collect(),
        )?;
        self.load_memory().await?;
        for (name, value) in fields {
            self.write(name, Slot::new(self.vault.protect(value, &self.project.detector), Source::System));
        }
        let decision = self.close_case(number, connection, decision);
        self.set_local("decision", decision.into());
        let rules = agent.escalate.as_ref().map_or(&[][..], |block| &block.on_human_complete);
        let next = match rules
            .iter()
            .find(|rule| self.holds(&rule.when.expr))
            .map(|rule| (rule.then, &agent.code[rule.then].op))
        {
            // A person's decision to finish is final: no rule or route is tested again.
            Some((_, baton_abl::program::Op::Complete)) => Some(Move::Complete(None)),
            Some((then, _)) => self.run(then).await?,
            None if rules.is_empty() && !returns => return self.end_conversation().await,
            None => None,
        };
        let waiver =
            self.state.thread.waiver.take().filter(|waiver| waiver.is_granted || matches!(next, Some(Move::Goto(_))));
        self.state.thread.waiver = waiver.map(|waiver| Waiver { is_granted: true, ..waiver });
        // A side effect that waited for the person is put to the user, and not left hanging.
        if next.is_none() && self.waiting_tool().is_some_and(|tool| !tool.read_only) {
            self.state.thread.is_unsure = true;
            return Ok(Move::Resume);
        }
        self.state.resolved_at = Some(self.world.now().timestamp_millis()).filter(|_| next.is_none());
        Ok(next.unwrap_or(Move::Wait))
    }
}

//! Taking an input: starting a conversation, and what its caller's backend may tell it.

use baton_abl::program::{AUTOMATIC_KEYS, Agent, HookPoint};
use baton_abl::value::root;
use serde_json::{Map, Value, json};

use super::{Move, Turn};
use crate::boundary::open_thread;
use crate::read::Words;
use crate::scope::Result;
use crate::thread::{FrameKind, Slot, Source, Wait};
use crate::{Input, Refusal, Start, Update};

pub(super) const ACTED_ON: &str = "can no longer change, since the conversation has acted on it";

impl Turn<'_> {
    pub(super) async fn take(&mut self, input: &Input) -> Result<Move> {
        match input {
            Input::Start(start) => Box::pin(self.start(start)).await,
            Input::Withdraw => Box::pin(self.close("withdrawn")).await,
            Input::Message { text } => Box::pin(self.hear(Words::new(text), None)).await,
            Input::Action { id, value } => Box::pin(self.hear_action(id, value.as_deref())).await,
            Input::Expire { messages } => Box::pin(self.expire(*messages)).await,
            Input::Callback { id, body } => Box::pin(self.take_callback(id, body)).await,
            Input::CallbackExpired { id } => Box::pin(self.expire_callback(id)).await,
            Input::Update(update) => self.update(update).map(|()| self.same_wait()),
            Input::DeskMessage { escalation, name, text } => Box::pin(self.desk_message(*escalation, name, text)).await,
            Input::Resolve { escalation, decision, fields } => {
                Box::pin(self.resolve(*escalation, decision, fields)).await
            }
        }
    }

    async fn start(&mut self, start: &Start) -> Result<Move> {
        self.scope.shared.session.channel.clone_from(&start.channel);
        self.scope.out.defers_questions = start.precedes_message;
        match &start.handoff {
            Some((agent, object)) => Box::pin(self.arrive_at(agent, object, &start.referral)).await?,
            None => open_thread(&mut self.scope),
        }
        self.update(&start.update)?;
        self.scope.recall_on("session:start");
        self.scope.activate().await?;
        if let Some(stop) = self.hook(HookPoint::BeforeAgent).await? {
            return Ok(stop);
        }
        crate::read::read_forwarded(&mut self.scope);
        let agent = self.scope.agent();
        self.scope.visit.has_brief = start.handoff.is_some();
        agent.on_start.into_iter().for_each(|block| self.scope.push_frame(FrameKind::Start, block));
        // An agent with no flow waits for the user's request, unless a handoff object has brought it.
        let runs = agent.on_start.is_some() || agent.flow.is_some() || self.scope.visit.has_brief;
        Ok(if runs { Move::Resume } else { Move::Wait(Wait::Request) })
    }

    fn update(&mut self, update: &Update) -> Result<()> {
        let scope = &mut self.scope;
        let (entry, active) = (scope.project.agent(&scope.project.program.entry), scope.agent());
        let protect =
            |values: &Map<String, Value>| match scope.vault.protect(&values.clone().into(), &scope.project.detector) {
                Value::Object(protected) => protected,
                _ => Map::new(),
            };
        let (metadata, values) = (protect(&update.metadata), protect(&update.values));
        let faults = values.iter().filter_map(|(name, stored)| {
            let is_acted_on = || {
                !scope.may_change(name, stored) || self.stack.has_handed_on_another(scope, &entry.name, name, stored)
            };
            let problem = match [active, entry].into_iter().find(|agent| takes_value(agent, name)) {
                None => "is not a variable of the entry agent",
                Some(agent) if agent.variable(name).is_some_and(|own| !own.kind.admits(&scope.vault.open(stored))) => {
                    "is not of the type that its variable declares"
                }
                Some(_) if is_acted_on() => ACTED_ON,
                Some(_) => return None,
            };
            Some((name.clone(), problem.to_owned()))
        });
        Refusal::of_fields("invalid_values", faults.collect())?;

        let session = &mut scope.shared.session;
        session.metadata.extend(metadata);
        session.metadata.retain(|_, value| !value.is_null());
        session.language = update.language.clone().or(session.language.take());
        session.timezone = update.timezone.clone().or(session.timezone.take());
        for (name, value) in values {
            let value = scope.sealed_for(if takes_value(active, &name) { active } else { entry }, &name, value);
            let slot = Slot::new(value.clone(), Source::System);
            if takes_value(entry, &name) {
                self.stack.give_to_waiting(
                    scope,
                    &entry.name,
                    &name,
                    &Slot { hidden: entry.is_hidden(&name), ..slot.clone() },
                );
                scope.shared.session.values.insert(name.clone(), value);
            }
            if takes_value(active, &name) {
                scope.change_answer(&name, slot);
            }
        }
        if scope.out.next_message > 0 {
            scope.note("session_updated", json!({"values": update.values.keys().collect::<Vec<_>>()}));
        }
        Ok(())
    }
}

/// A declared variable, or one that the agent reads and expects from elsewhere.
fn takes_value(agent: &Agent, name: &str) -> bool {
    let is_expected =
        || agent.reads.iter().any(|read| root(&read.path) == name) && agent.memory.persistent_at(name).is_none();
    !baton_abl::program::is_runtime_name(name)
        && (agent.variable(name).is_some()
            || agent.field(name).is_some()
            || AUTOMATIC_KEYS.contains(&name)
            || is_expected())
}

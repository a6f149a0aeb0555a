//! A conversation held in memory, with no database. Models, tools and remote agents are real.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use baton_abl::program::Auth;
use baton_connect::{Caller, ModelTarget, Outbound, Secrets};
use baton_engine::*;
use baton_nlu::{Classifier, Verdict};
use baton_privacy::{Portable, Vault};
use chrono::{DateTime, Utc};
use serde_json::Value;

pub struct LocalConversation {
    project: Arc<Project>,
    outbound: Arc<Outbound>,
    model: Option<ModelTarget>,
    user: Option<String>,
    id: String,
    turn: u32,
    state: State,
    pub vault: Vault,
    messages: Vec<Message>,
    memory: BTreeMap<MemoryKey, Portable>,
}

impl LocalConversation {
    pub fn new(
        project: Arc<Project>,
        outbound: Arc<Outbound>,
        model: Option<ModelTarget>,
        user: Option<String>,
    ) -> Self {
        let id = format!("local_{:016x}", rand::random::<u64>());
        LocalConversation {
            project,
            outbound,
            model,
            user,
            id,
            turn: 0,
            state: State::default(),
            vault: Vault::default(),
            messages: Vec::new(),
            memory: BTreeMap::new(),
        }
    }

    pub async fn take(&mut self, input: &Input) -> Result<Outcome, Refusal> {
        let identity =
            Identity { tenant: "local", project: "local", conversation: &self.id, user: self.user.as_deref() };
        let context = TurnContext { project: &self.project, world: self, vault: &self.vault, identity };
        let outcome = run_turn(context, self.state.clone(), input).await.map_err(|stop| {
            self.vault.roll_back();
            if let Stop::Refused(refusal) = stop { refusal } else { Refusal::new("turn_failed", "the turn was halted") }
        })?;
        self.vault.commit();
        self.messages.extend(outcome.events.iter().filter_map(Event::message).cloned());
        for write in &outcome.memory {
            let next = write.apply(self.memory.remove(&write.key).as_ref());
            self.memory.extend(next.map(|next| (write.key.clone(), next)));
        }
        (self.state, self.turn) = (outcome.state.clone(), self.turn + 1);
        Ok(outcome)
    }

    /// The secret `crm_token` comes from `BATON_SECRET_CRM_TOKEN`.
    fn credentials(&self, id: &str, auth: &Auth) -> (Secrets, String) {
        let from_environment = |name: &str| {
            Some((
                name.to_owned(),
                std::env::var(format!("BATON_SECRET_{}", name.to_uppercase().replace('-', "_"))).ok()?,
            ))
        };
        (auth.secrets().into_iter().filter_map(from_environment).collect(), format!("{}-{}-{id}", self.id, self.turn))
    }
}

#[async_trait]
impl World for LocalConversation {
    fn now(&self) -> DateTime<Utc> {
        Utc::now()
    }

    fn seed(&self) -> u64 {
        rand::random()
    }

    /// The one model stands in for any that the agents name.
    fn has_model(&self, _: Option<&str>) -> bool {
        self.model.is_some()
    }

    async fn history(&self, numbers: &Ranges) -> Result<Vec<(u32, Message)>, Halt> {
        let numbers = numbers.spans().iter().flat_map(|(start, end)| *start..*end);
        Ok(numbers.filter_map(|number| Some((number, self.messages.get(number as usize)?.clone()))).collect())
    }

    async fn recall(&self, _: &str, keys: &[MemoryKey]) -> Result<Vec<Option<Portable>>, Halt> {
        Ok(keys.iter().map(|key| self.memory.get(key).cloned()).collect())
    }

    async fn classify(&self, _: &str, classifier: &Arc<Classifier>, text: &str) -> Result<Verdict, Halt> {
        Ok(classifier.classify(text))
    }

    async fn model(&self, _: &str, request: &ModelRequest, on_text: OnText<'_>) -> Result<Timed<ModelReply>, Halt> {
        Ok(self.outbound.model(self.model.as_ref().ok_or(Halt)?, request, on_text).await)
    }

    async fn tool(&self, id: &str, request: &ToolRequest) -> Result<Timed<Value>, Halt> {
        let (secrets, key) = self.credentials(id, &request.auth);
        Ok(self
            .outbound
            .tool(request, &Caller { tenant: "local", idempotency_key: &key, traceparent: None, secrets: &secrets })
            .await)
    }

    async fn remote(&self, id: &str, request: &RemoteRequest) -> Result<Timed<RemoteReply>, Halt> {
        let (secrets, key) = self.credentials(id, &request.auth);
        Ok(self
            .outbound
            .remote(request, &Caller { tenant: "local", idempotency_key: &key, traceparent: None, secrets: &secrets })
            .await)
    }

    fn delta(&self, _: &str, _: u32, _: &str) {}
}

//! A conversation held in memory, for a chat in the terminal, a test or a replay.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use baton_nlu::{Classifier, Verdict};
use baton_privacy::{Entry, Portable, Vault};
use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::*;

/// The part of the [`World`] that is not the conversation's own.
#[async_trait]
pub trait Outside: Sync {
    fn now(&self) -> DateTime<Utc>;
    fn seed(&self) -> u64;
    fn has_model(&self, name: Option<&str>) -> bool;
    async fn model(&self, request: &ModelRequest) -> Result<Timed<ModelReply>, Halt>;
    /// `key` is the call's idempotency key.
    async fn tool(&self, key: &str, request: &ToolRequest) -> Result<Timed<Value>, Halt>;
    async fn remote(&self, key: &str, request: &RemoteRequest) -> Result<Timed<RemoteReply>, Halt>;

    async fn cancel_remote(&self, _request: &RemoteRequest) {}

    /// `written` is what this conversation has stored there itself.
    fn recall(&self, _key: &MemoryKey, written: Option<&Portable>) -> Result<Option<Portable>, Halt> {
        Ok(written.cloned())
    }

    fn watcher(&self) -> Option<&dyn Watcher> {
        None
    }
}

pub struct LocalConversation<'p> {
    pub project: &'p Project,
    pub identity: Identity<'p>,
    pub vault: Vault,
    pub messages: Vec<Message>,
    /// The transient values that have left the vault.
    pub erased: Vec<Entry>,
    state: State,
    turn: u32,
    memory: BTreeMap<MemoryKey, Portable>,
}

impl<'p> LocalConversation<'p> {
    pub fn new(project: &'p Project, identity: Identity<'p>) -> Self {
        let (vault, messages, erased, state, memory) = Default::default();
        LocalConversation { project, identity, vault, messages, erased, state, turn: 0, memory }
    }

    /// Stands for what earlier conversations have stored.
    pub fn remember(&mut self, key: MemoryKey, plain: &Value) {
        let stored = self.vault.protect(plain, &self.project.detector);
        self.memory.insert(key, self.vault.export(&crate::scope::pack(stored, false)));
    }

    /// The remote agent's callback that it waits for.
    pub fn callback(&self) -> Option<&CallbackWait> {
        self.state.callback()
    }

    pub async fn take(&mut self, input: &Input, outside: &dyn Outside) -> Result<Outcome, Stop> {
        let world = LocalWorld { conversation: self, outside, sent: Mutex::default() };
        let context = TurnContext { project: self.project, world: &world, vault: &self.vault, identity: self.identity };
        let outcome = run_turn(context, self.state.clone(), input).await;
        let sent = world.sent.into_inner().unwrap_or_default();
        let outcome = outcome.inspect_err(|_| {
            self.vault.roll_back();
            self.turn += u32::from(!sent.is_empty());
            self.state.keep_effects(sent);
        })?;
        self.erased.extend(self.vault.erased());
        self.vault.commit();
        if let Some(secrets) = &outcome.late_secrets {
            self.messages.conceal(secrets);
        }
        self.messages.extend(outcome.events.iter().filter_map(Event::message).cloned());
        for write in &outcome.memory {
            let next = write.apply(self.memory.remove(&write.key).as_ref());
            self.memory.extend(next.map(|next| (write.key.clone(), next)));
        }
        self.state = outcome.state.clone();
        self.turn += 1;
        Ok(outcome)
    }
}

struct LocalWorld<'a> {
    conversation: &'a LocalConversation<'a>,
    outside: &'a dyn Outside,
    /// The turn's side effects, which stand even if it is refused afterwards.
    sent: Mutex<Vec<EffectId>>,
}

impl LocalWorld<'_> {
    fn note_sent(&self, effect: &EffectId) {
        self.sent.lock().iter_mut().for_each(|sent| sent.push(effect.clone()));
    }
}

#[async_trait]
impl World for LocalWorld<'_> {
    fn now(&self) -> DateTime<Utc> {
        self.outside.now()
    }

    fn seed(&self) -> u64 {
        self.outside.seed()
    }

    fn idempotency_key(&self, id: &str) -> String {
        format!("{}-{}-{id}", self.conversation.identity.conversation, self.conversation.turn)
    }

    /// Nothing here is stored, so the hash needs no key.
    fn fingerprint(&self, bytes: &[u8]) -> String {
        let mut hasher = DefaultHasher::new();
        hasher.write(bytes);
        format!("{:x}", hasher.finish())
    }

    fn has_model(&self, name: Option<&str>) -> bool {
        self.outside.has_model(name)
    }

    async fn history(&self, numbers: &Ranges) -> Result<Vec<(u32, Message)>, Halt> {
        let numbers = numbers.spans().iter().flat_map(|(start, end)| *start..*end);
        Ok(numbers
            .filter_map(|number| Some((number, self.conversation.messages.get(number as usize)?.clone())))
            .collect())
    }

    async fn recall(&self, _: &str, keys: &[MemoryKey]) -> Result<Vec<Option<Portable>>, Halt> {
        keys.iter().map(|key| self.outside.recall(key, self.conversation.memory.get(key))).collect()
    }

    async fn classify(&self, _: &str, classifier: &Arc<Classifier>, text: &str) -> Result<Verdict, Halt> {
        Ok(classifier.classify(text))
    }

    async fn model(&self, _: &str, request: &ModelRequest, _: OnText<'_>) -> Result<Timed<ModelReply>, Halt> {
        self.outside.model(request).await
    }

    async fn tool(&self, id: &str, request: &ToolRequest) -> Result<Timed<Value>, Halt> {
        request.effect.iter().for_each(|effect| self.note_sent(effect));
        let key = request.effect.as_ref().map_or_else(|| self.idempotency_key(id), |effect| effect.key.clone());
        self.outside.tool(&key, request).await
    }

    async fn remote(&self, _: &str, request: &RemoteRequest, _: OnText<'_>) -> Result<Timed<RemoteReply>, Halt> {
        if request.posted.is_none() {
            self.note_sent(&request.effect);
        }
        self.outside.remote(&request.effect.key, request).await
    }

    async fn cancel_remote(&self, request: &RemoteRequest) -> Result<(), Halt> {
        self.outside.cancel_remote(request).await;
        Ok(())
    }

    fn delta(&self, _: &str, _: u32, _: crate::Streamed) {}

    fn watcher(&self) -> Option<&dyn Watcher> {
        self.outside.watcher()
    }
}

//! The engine's view of the outside, for one attempt at one turn.

mod budget;
mod outside;
mod reasoning;

use std::sync::Arc;

use async_trait::async_trait;
use baton_abl::value::footprint;
use baton_engine::*;
use baton_nlu::knowledge::{Index, Matches, Query};
use baton_nlu::{Classifier, Verdict};
use baton_privacy::{DataKey, Portable};
use baton_store::MemoryValues;
use chrono::{DateTime, Utc};
use futures::future::Abortable;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::intake::stale_answers;
use crate::intake::submit::{IfCompleted, QueuedInput};
use crate::tenants::quota::TurnMemory;
use crate::tenants::secrets::Models;
use crate::turn::calls::{Callee, LeasedTurn};
use crate::turn::journal::{Entry, EntrySubject, JournalLookup, SealedEntries, hash};
use crate::turn::session::Session;
use crate::{Account, Delta, Error, Result, Router, Task};

/// How one attempt at a turn ended.
pub(crate) enum RunResult {
    Done(Box<Outcome>, Reads),
    Refused(Refusal),
    /// The turn calls outside, which takes a lease that this attempt does not hold.
    NeedsLease,
}

/// What an attempt has read, for its commit.
#[derive(Default)]
pub(crate) struct Reads {
    /// What a replay will need, and a lease's journal does not hold already.
    pub journal: SealedEntries,
    /// The stored memory, which the commit expects to find unchanged.
    pub memory: MemoryValues,
}

/// The same on every attempt and in a replay, and unpredictable without the conversation's key.
pub(crate) fn seed(key: &DataKey, turn: i32) -> u64 {
    u64::from_le_bytes(key.digest(format!("\0seed {turn}").as_bytes()).first_chunk().copied().unwrap_or_default())
}

pub(crate) fn about_tool(key: &DataKey, request: &ToolRequest) -> Result<EntrySubject> {
    Ok(EntrySubject::Tool { name: request.name.clone(), arguments: hash(key, &request.arguments)? })
}

struct TurnWorld<'a> {
    router: &'a Router,
    task: &'a Task,
    account: Arc<Account>,
    session: &'a Session,
    conversation: String,
    queued: &'a QueuedInput,
    leased: Option<&'a LeasedTurn>,
    models: Arc<Models>,
    now: DateTime<Utc>,
    reads: Mutex<Reads>,
    /// Only a turn under a lease waits for long.
    memory: Option<TurnMemory>,
    /// Why the attempt was halted.
    halted: Mutex<Option<Result<RunResult>>>,
}

impl Router {
    async fn world<'a>(
        &'a self,
        task: &'a Task,
        session: &'a Session,
        queued: &'a QueuedInput,
        leased: Option<&'a LeasedTurn>,
    ) -> Result<TurnWorld<'a>> {
        let account = self.account(session.tenant).await?;
        let models = self.models(&account).await?;
        task.wait_for_slot(&account.quota).await;
        Ok(TurnWorld {
            router: self,
            task,
            models,
            account,
            session,
            conversation: crate::queries::conversations::conversation_name(session.id),
            queued,
            leased,
            now: Utc::now(),
            reads: Mutex::default(),
            memory: None,
            halted: Mutex::default(),
        })
    }

    pub(crate) async fn run(
        &self,
        task: &Task,
        session: &Session,
        queued: &QueuedInput,
        leased: Option<&LeasedTurn>,
    ) -> Result<RunResult> {
        if queued.if_completed == IfCompleted::Refuse && session.state.status == Status::Completed {
            return Ok(RunResult::Refused(crate::intake::threads::conversation_completed()));
        }
        if let Err(refusal) = stale_answers::check(queued.answers_turn, &session.state, session.done) {
            return Ok(RunResult::Refused(refusal));
        }
        let mut world = self.world(task, session, queued, leased).await?;
        let (now, state) = (world.now, session.state.clone());
        let (memory, stopped) = leased.map(|_| world.account.quota.reserve_for_turn()).unzip();
        if let Some((memory, leased)) = memory.as_ref().zip(leased) {
            // The session has one copy of the state, and the turn another.
            let state_bytes = 2 * state.held().map(footprint).sum::<usize>();
            memory.grow(state_bytes + session.vault.footprint() + leased.journal.footprint());
        }
        world.memory = memory;
        match &queued.input {
            Input::Message { .. } | Input::Expire { .. } => {}
            Input::Start(start) if *start == Start::default() => {}
            input => world.keep_for_replay("input", EntrySubject::Input, input)?,
        }
        let result = match world.read("0", EntrySubject::Time, &(), async { Ok(now) }).await {
            Ok(now) => {
                world.now = now;
                match (world.retirement(), stopped) {
                    (Some(escalates), _) => {
                        Box::pin(run_retired(world.context(), state, &queued.input, escalates)).await
                    }
                    (None, None) => run_turn(world.context(), state, &queued.input).await,
                    (None, Some(stopped)) => {
                        let result =
                            Abortable::new(Box::pin(run_turn(world.context(), state, &queued.input)), stopped).await;
                        let Ok(result) = result else { return Box::pin(world.postpone()).await };
                        result
                    }
                }
            }
            Err(Halt) => Err(Stop::Halted),
        };
        match result {
            Ok(outcome) => Ok(match world.refusal_for_budget(&outcome) {
                Some(refusal) => RunResult::Refused(refusal),
                None => RunResult::Done(outcome.into(), world.reads.into_inner()),
            }),
            Err(Stop::Refused(refusal)) => Ok(RunResult::Refused(refusal)),
            Err(Stop::Halted) => world.halted.into_inner().unwrap_or(Ok(RunResult::NeedsLease)),
        }
    }

    pub(crate) async fn keep_message(&self, task: &Task, session: &Session, queued: &QueuedInput) -> Result<Outcome> {
        // A PIN that was sent twice would be kept as the plain answer to the next question.
        if stale_answers::check(queued.answers_turn, &session.state, session.done).is_err() {
            return Ok(Outcome { state: session.state.clone(), ..Outcome::default() });
        }
        let world = self.world(task, session, queued, None).await?;
        let kept = keep_message(world.context(), session.state.clone(), &queued.input).await;
        kept.map_err(|_| Error::Unavailable("the conversation's earlier messages could not be read".into()))
    }
}

type Halting<T> = std::result::Result<T, Halt>;

/// After a failover a turn's number can come round again. So that the other side drops only a true repeat, the key
/// that it gets also names what is asked.
fn sent_key(effect: &EffectId, fingerprint: &str) -> String {
    format!("{}-{fingerprint:.12}", effect.key)
}

fn failed<T>(kind: FailureKind, detail: &str) -> Timed<T> {
    Timed { result: Err(Failure::new(kind, detail)), elapsed_ms: 0 }
}

impl TurnWorld<'_> {
    fn context(&self) -> TurnContext<'_> {
        let Session { deployed, user_id, vault, .. } = self.session;
        let identity = Identity {
            tenant: &self.account.name,
            project: &deployed.version.project,
            conversation: &self.conversation,
            user: user_id.as_deref(),
        };
        TurnContext { project: &deployed.project, world: self, vault, identity }
    }

    fn retirement(&self) -> Option<bool> {
        self.account.retirement(self.session.deployed.version.id)
    }

    /// The lease lapses, and the turn is resumed from its journal.
    async fn postpone(&self) -> Result<RunResult> {
        if self.memory.as_ref().is_some_and(TurnMemory::is_over_the_limit_alone) {
            return Ok(RunResult::Refused(Refusal::new(
                "turn_too_large",
                "the turn holds more than its tenant's memory",
            )));
        }
        if let Some(leased) = self.leased {
            leased.journal.write().await?;
        }
        Err(self.router.refuse_for_memory(&self.account))
    }

    fn halt(&self, why: Result<RunResult>) -> Halt {
        self.halted.lock().get_or_insert(why);
        Halt
    }

    fn or_halt<T>(&self, result: Result<T>) -> Halting<T> {
        result.map_err(|error| match error {
            Error::Refused(refusal) => self.halt(Ok(RunResult::Refused(refusal))),
            error => self.halt(Err(error)),
        })
    }

    fn leased(&self) -> Halting<&LeasedTurn> {
        self.leased.ok_or_else(|| self.halt(Ok(RunResult::NeedsLease)))
    }

    fn mismatch(&self) -> Halt {
        self.halt(Ok(RunResult::Refused(Refusal::new(
            "turn_failed",
            "the turn could not be resumed where it was interrupted",
        ))))
    }

    fn keep_for_replay(&self, id: &str, about: EntrySubject, result: &impl Serialize) -> Result<()> {
        let sealed = Entry::new(about, "", Some(result))?.seal(&self.session.key, self.session.done, id)?;
        self.reads.lock().journal.push(sealed);
        Ok(())
    }

    /// The tenant may have become heavy meanwhile.
    async fn wait_for<T>(&self, call: impl Future<Output = T>) -> T {
        let result = call.await;
        self.task.wait_for_slot(&self.account.quota).await;
        result
    }

    /// A call that is harmless to repeat.
    async fn read<T: Serialize + DeserializeOwned>(
        &self,
        id: &str,
        about: EntrySubject,
        request: &impl Serialize,
        call: impl Future<Output = Result<T>>,
    ) -> Halting<T> {
        let Some(LeasedTurn { journal, .. }) = self.leased else {
            let result = self.or_halt(self.wait_for(call).await)?;
            if let EntrySubject::Memory(_) | EntrySubject::Model { .. } = about {
                self.or_halt(self.keep_for_replay(id, about, &result))?;
            }
            return Ok(result);
        };
        let hash = self.or_halt(hash(&self.session.key, request))?;
        match journal.find(id, &hash) {
            JournalLookup::Result(result) => Ok(result),
            JournalLookup::Mismatch => Err(self.mismatch()),
            JournalLookup::Nothing | JournalLookup::Sent => {
                let result = self.or_halt(self.wait_for(call).await)?;
                self.or_halt(journal.add(id, Entry::new(about, &hash, Some(&result))).await).map(|()| result)
            }
        }
    }
}

#[async_trait]
impl World for TurnWorld<'_> {
    fn now(&self) -> DateTime<Utc> {
        self.now
    }

    fn seed(&self) -> u64 {
        seed(&self.session.key, self.session.done)
    }

    fn idempotency_key(&self, id: &str) -> String {
        format!("{}-{}-{id}", self.session.id.simple(), self.session.done)
    }

    fn fingerprint(&self, bytes: &[u8]) -> String {
        hex::encode(&self.session.key.digest(bytes)[..16])
    }

    fn has_model(&self, name: Option<&str>) -> bool {
        self.models.find(name).is_some()
    }

    async fn history(&self, numbers: &Ranges) -> Halting<Vec<(u32, Message)>> {
        if let Some(messages) = self.session.recent.messages(numbers) {
            return Ok(messages);
        }
        self.or_halt(self.wait_for(self.router.newest_messages(self.session.tenant, self.session.id, numbers)).await)
    }

    async fn recall(&self, id: &str, keys: &[MemoryKey]) -> Halting<Vec<Option<Portable>>> {
        let recall = async {
            let (values, stored) = self.router.recall(self.session, keys).await?;
            self.reads.lock().memory.extend(stored);
            Ok(values)
        };
        self.read(id, EntrySubject::Memory(keys.into()), &keys, recall).await
    }

    async fn classify(&self, id: &str, classifier: &Arc<Classifier>, text: &str) -> Halting<Verdict> {
        let classify = async {
            if let Some(verdict) = classifier.at_once(text) {
                return Ok(verdict);
            }
            let (classifier, text) = (classifier.clone(), text.to_owned());
            self.account.quota.compute(move || classifier.classify(&text)).await
        };
        self.read(id, EntrySubject::Intent, &text, classify).await
    }

    async fn search(&self, id: &str, index: &Arc<Index>, query: &Query) -> Halting<Matches> {
        let (index, own_query) = (index.clone(), query.clone());
        self.read(id, EntrySubject::Search, query, self.account.quota.compute(move || index.search(&own_query))).await
    }

    async fn model(&self, id: &str, request: &ModelRequest, on_text: OnText<'_>) -> Halting<Timed<ModelReply>> {
        let about = EntrySubject::Model { agent: request.agent.clone() };
        // Nothing leaves the server, so the turn needs no lease.
        if let (Err(declined), None) = (self.within_budget(), self.leased) {
            return self.read(id, about, request, async { Ok(declined) }).await;
        }
        let leased = self.leased()?;
        let Some(target) = self.models.find(request.model.as_deref()) else {
            return self
                .read(id, about, request, async {
                    Ok(failed(FailureKind::NotConfigured, "no such model is configured"))
                })
                .await;
        };
        let outbound = self.or_halt(self.router.outbound(&self.account).await)?;
        let (mut was_sent, mut streamed_bytes) = (false, 0);
        let call = async {
            if let Err(declined) = self.within_budget() {
                return declined;
            }
            was_sent = true;
            let on_text = &mut |text: &str| {
                streamed_bytes += text.len();
                on_text(text);
            };
            let opened = reasoning::opened(request, &self.session.key);
            let mut reply =
                outbound.model(&self.account.name, target, &opened, on_text, &|bytes| self.count_reply(bytes)).await;
            if let Ok(reply) = &mut reply.result {
                self.count_tokens(target, request, Some(reply));
                reasoning::seal(reply, &self.session.key);
            }
            reply
        };
        let reply = self.call_outside(id, about, request, None, Box::pin(call)).await?;
        if let (Err(failure), true) = (&reply.result, was_sent) {
            // The provider charges for a reply that nobody waited for, so cancelling must not get round a budget.
            let has_run = streamed_bytes > 0 || matches!(failure.kind, FailureKind::Cancelled | FailureKind::Timeout);
            let part = ModelReply { output_tokens: Some((streamed_bytes / 4) as u32), ..ModelReply::default() };
            self.count_tokens(target, request, has_run.then_some(&part));
        }
        let tokens = reply.result.as_ref().ok().map(|reply| (reply.input_tokens, reply.output_tokens));
        leased.note(
            id,
            &request.agent,
            Callee::Model { provider: target.provider, name: target.name.clone(), tokens },
            &reply,
        );
        Ok(reply)
    }

    async fn tool(&self, id: &str, request: &ToolRequest) -> Halting<Timed<Value>> {
        let key = request.effect.as_ref().map(|effect| sent_key(effect, &effect.fingerprint));
        let credentials = self.credentials(id, &request.auth.secrets(), key.unwrap_or_default()).await?;
        let intake = |bytes| self.count_reply(bytes);
        let caller = self.caller(&credentials, &intake);
        let about = self.or_halt(about_tool(&self.session.key, request))?;
        let call = Box::pin(async {
            let is_mcp = matches!(request.transport, baton_engine::Transport::Mcp { .. });
            let _slot = if is_mcp { self.account.quota.wait_for_mcp_call().await } else { None };
            let reply = credentials.outbound.tool(request, &caller).await;
            reply.result.iter().filter(|_| is_mcp).for_each(|value| self.keeps(&|| footprint(value)));
            reply
        });
        let reply = self.call_outside(id, about, request, request.effect.as_ref(), call).await?;
        self.leased()?.note(id, &request.agent, Callee::Tool(request.name.clone()), &reply);
        Ok(reply)
    }

    async fn remote(&self, id: &str, request: &RemoteRequest, on_text: OnText<'_>) -> Halting<Timed<RemoteReply>> {
        let key = sent_key(&request.effect, &self.or_halt(hash(&self.session.key, request))?);
        let credentials = self.credentials(id, &request.secrets(), key).await?;
        let intake = |bytes| self.count_reply(bytes);
        let caller = self.caller(&credentials, &intake);
        let callback = request.callback.as_ref().and_then(|id| self.router.callback(self.session, id));
        let call = Box::pin(credentials.outbound.remote(request, &caller, callback.as_ref(), on_text));
        // Reading a callback changes nothing outside, so after a crash it is read again.
        let effect = Some(&request.effect).filter(|_| request.posted.is_none());
        let reply =
            self.call_outside(id, EntrySubject::Remote { name: request.name.clone() }, request, effect, call).await?;
        self.leased()?.note(id, &request.agent, Callee::Remote(request.name.clone(), request.protocol), &reply);
        Ok(reply)
    }

    async fn cancel_remote(&self, request: &RemoteRequest) -> Halting<()> {
        let credentials = self.credentials("cancel", &request.secrets(), request.effect.key.clone()).await?;
        credentials.outbound.cancel_remote(request, &self.caller(&credentials, &drop)).await;
        Ok(())
    }

    fn runs_long(&self) {
        self.task.expect_long_step()
    }

    fn keeps(&self, bytes: &dyn Fn() -> usize) {
        self.memory.iter().for_each(|memory| memory.grow(bytes()));
    }

    fn delta(&self, agent: &str, attempt: u32, baton_engine::Streamed { text, values }: baton_engine::Streamed) {
        let earlier = self.leased.map_or(0, |leased| leased.attempt as u32 - 1);
        let attempt = earlier * limits::OUTSIDE_CALLS as u32 + attempt;
        let delta = Delta { turn: self.session.done, attempt, agent: agent.into(), offset: 0, text, values };
        self.router.hub.stream((self.session.tenant, self.session.id), &self.session.key, delta);
    }
}

//! The engine's view of the outside, for one attempt at one turn.

use std::sync::Arc;

use async_trait::async_trait;
use baton_abl::program::Auth;
use baton_connect::{Caller, Secrets};
use baton_engine::*;
use baton_nlu::{Classifier, Verdict};
use baton_privacy::Portable;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::journal::{Found, Journal};
use crate::session::Session;
use crate::shelves::Models;
use crate::submit::Queued;
use crate::{Delta, Error, Result, Router};

pub(crate) enum Ran {
    Done(Box<Outcome>),
    Refused(Refusal),
    /// The turn calls outside, which takes a lease that this attempt does not hold.
    NeedsLease,
}

/// What a turn reads before anything else.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Moment {
    now: DateTime<Utc>,
    seed: u64,
}

struct TurnWorld<'a> {
    router: &'a Router,
    session: &'a Session,
    queued: &'a Queued,
    journal: Option<&'a Journal>,
    models: Arc<Models>,
    moment: Moment,
    attempt: i32,
    /// Why the attempt was halted.
    halted: Mutex<Option<Result<Ran>>>,
}

impl Router {
    pub(crate) async fn run_locally(&self, session: &Session, queued: &Queued) -> Result<Ran> {
        self.run(session, queued, None, 1).await
    }

    pub(crate) async fn run(
        &self,
        session: &Session,
        queued: &Queued,
        journal: Option<&Journal>,
        attempt: i32,
    ) -> Result<Ran> {
        let moment = Moment { now: Utc::now(), seed: rand::random() };
        let mut world = TurnWorld {
            router: self,
            session,
            queued,
            journal,
            models: self.models(session.tenant).await?,
            moment,
            attempt,
            halted: Mutex::default(),
        };
        let conversation = crate::read::conversation_name(session.id);
        let identity = Identity {
            tenant: &queued.tenant_name,
            project: &session.deployed.version.project,
            conversation: &conversation,
            user: session.user_id.as_deref(),
        };
        let ran = match world.read("0", &(), async { Ok(moment) }).await {
            Ok(moment) => {
                world.moment = moment;
                let context =
                    TurnContext { project: &session.deployed.project, world: &world, vault: &session.vault, identity };
                run_turn(context, session.state.clone(), &queued.input).await
            }
            Err(Halt) => Err(Stop::Halted),
        };
        match ran {
            Ok(outcome) => Ok(Ran::Done(outcome.into())),
            Err(Stop::Refused(refusal)) => Ok(Ran::Refused(refusal)),
            Err(Stop::Halted) => world.halted.into_inner().unwrap_or(Ok(Ran::NeedsLease)),
        }
    }
}

type Halting<T> = std::result::Result<T, Halt>;

impl TurnWorld<'_> {
    fn halt(&self, why: Result<Ran>) -> Halt {
        self.halted.lock().get_or_insert(why);
        Halt
    }

    fn or_halt<T>(&self, result: Result<T>) -> Halting<T> {
        result.map_err(|error| self.halt(Err(error)))
    }

    fn leased(&self) -> Halting<&Journal> {
        self.journal.ok_or_else(|| self.halt(Ok(Ran::NeedsLease)))
    }

    fn mismatch(&self) -> Halt {
        self.halt(Ok(Ran::Refused(Refusal::new(
            "turn_failed",
            "the turn could not be resumed where it was interrupted",
        ))))
    }

    /// A call that is harmless to repeat.
    async fn read<T: Serialize + DeserializeOwned>(
        &self,
        id: &str,
        request: &impl Serialize,
        call: impl Future<Output = Result<T>>,
    ) -> Halting<T> {
        let Some(journal) = self.journal else { return self.or_halt(call.await) };
        let hash = self.or_halt(journal.hash(request))?;
        match journal.find(id, &hash) {
            Found::Result(result) => Ok(result),
            Found::Mismatch => Err(self.mismatch()),
            Found::Nothing | Found::Sent => {
                let result = self.or_halt(call.await)?;
                self.or_halt(journal.add(id, &hash, Some(&result)).await).map(|()| result)
            }
        }
    }

    /// A side effect is journaled before it is sent. If a crash hid its result, it is reported as unknown and not sent again.
    async fn cause<T: Serialize + DeserializeOwned>(
        &self,
        id: &str,
        request: &impl Serialize,
        call: impl Future<Output = Timed<T>>,
    ) -> Halting<Timed<T>> {
        let journal = self.leased()?;
        let hash = self.or_halt(journal.hash(request))?;
        let result = match journal.find(id, &hash) {
            Found::Result(result) => return Ok(result),
            Found::Mismatch => return Err(self.mismatch()),
            Found::Sent => Timed {
                result: Err(Failure::new(
                    FailureKind::UnknownOutcome,
                    "the call was interrupted, and may or may not have been carried out",
                )),
                elapsed_ms: 0,
            },
            Found::Nothing => {
                self.or_halt(journal.add(id, &hash, None::<&()>).await)?;
                if !self.or_halt(journal.write().await)? {
                    return Err(self.halt(Ok(Ran::NeedsLease)));
                }
                call.await
            }
        };
        self.or_halt(journal.add(id, &hash, Some(&result)).await)?;
        // If this write fails, the entry goes out with the next one.
        _ = journal.write().await;
        Ok(result)
    }

    fn caller<'c>(&'c self, secrets: &'c Secrets, idempotency_key: &'c str, traceparent: &'c str) -> Caller<'c> {
        Caller { tenant: &self.queued.tenant_name, idempotency_key, traceparent: Some(traceparent), secrets }
    }

    /// The secrets, the idempotency key and the trace context of an outside call.
    async fn credentials(&self, id: &str, auth: &Auth) -> Halting<(Secrets, String, String)> {
        self.leased()?;
        let secrets = self.or_halt(self.router.secrets(self.session.tenant, &auth.secrets()).await)?;
        Ok((
            secrets,
            format!("{}-{}-{id}", self.session.id.simple(), self.session.done),
            self.queued.trace.traceparent(),
        ))
    }
}

#[async_trait]
impl World for TurnWorld<'_> {
    fn now(&self) -> DateTime<Utc> {
        self.moment.now
    }

    fn seed(&self) -> u64 {
        self.moment.seed
    }

    fn has_model(&self, name: Option<&str>) -> bool {
        self.models.find(name).is_some()
    }

    async fn history(&self, numbers: &Ranges) -> Halting<Vec<(u32, Message)>> {
        self.or_halt(self.router.messages(self.session.tenant, self.session.id, numbers).await)
    }

    async fn recall(&self, id: &str, keys: &[MemoryKey]) -> Halting<Vec<Option<Portable>>> {
        self.read(id, &keys, self.router.recall(self.session, keys)).await
    }

    async fn classify(&self, id: &str, classifier: &Arc<Classifier>, text: &str) -> Halting<Verdict> {
        let classify = async {
            if let Some(verdict) = classifier.at_once(text) {
                return Ok(verdict);
            }
            let (classifier, text) = (classifier.clone(), text.to_owned());
            tokio::task::spawn_blocking(move || classifier.classify(&text)).await.map_err(Error::from)
        };
        self.read(id, &text, classify).await
    }

    async fn model(&self, id: &str, request: &ModelRequest, on_text: OnText<'_>) -> Halting<Timed<ModelReply>> {
        self.leased()?;
        let call = async {
            Ok(match self.models.find(request.model.as_deref()) {
                Some(target) => self.router.outbound.model(target, request, on_text).await,
                None => Timed {
                    result: Err(Failure::new(FailureKind::NotConfigured, "no such model is configured")),
                    elapsed_ms: 0,
                },
            })
        };
        self.read(id, request, call).await
    }

    async fn tool(&self, id: &str, request: &ToolRequest) -> Halting<Timed<Value>> {
        let (secrets, key, traceparent) = self.credentials(id, &request.auth).await?;
        let caller = self.caller(&secrets, &key, &traceparent);
        let call = self.router.outbound.tool(request, &caller);
        if request.read_only {
            self.read(id, request, async { Ok(call.await) }).await
        } else {
            self.cause(id, request, call).await
        }
    }

    async fn remote(&self, id: &str, request: &RemoteRequest) -> Halting<Timed<RemoteReply>> {
        let (secrets, key, traceparent) = self.credentials(id, &request.auth).await?;
        let caller = self.caller(&secrets, &key, &traceparent);
        self.cause(id, request, self.router.outbound.remote(request, &caller)).await
    }

    fn delta(&self, agent: &str, attempt: u32, text: &str) {
        let attempt = (self.attempt as u32 - 1) * limits::OUTSIDE_CALLS as u32 + attempt;
        let delta = Delta { turn: self.session.done, attempt, agent: agent.into(), text: text.into() };
        self.router.hub.stream((self.session.tenant, self.session.id), &self.session.key, delta);
    }
}

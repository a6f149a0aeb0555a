//! Taking a message in. A turn that calls nothing outside is computed and committed at once; any other goes to the inbox.

use std::pin::pin;
use std::sync::Arc;

use baton_engine::Input;
use baton_privacy::DataKey;
use baton_store::{Accepted, IdempotencyClaim, Lease, SupportAgent};
use serde::{Deserialize, Serialize};
use tracing::Instrument;
use uuid::Uuid;

use crate::commit::Attempt;
use crate::telemetry::{TraceContext, TraceParent};
use crate::turn::session::{Session, newer_format};
use crate::turn::worker::{AcceptedTurn, NextTurn};
use crate::turn::world::RunResult;
use crate::{Account, Address, Error, Follower, Permit, Result, Role, Router, Task, TurnView};

pub(crate) const INBOX: &[u8] = b"inbox";

#[derive(Clone)]
pub struct Submission {
    pub input: Input,
    /// The turn whose reply the customer had read when they wrote this.
    pub answers_turn: Option<i32>,
    /// Whether a conversation token sent it, which holds it to that conversation's own budget.
    pub by_token: bool,
    pub idempotency_key: Option<String>,
    pub parent: Option<TraceParent>,
}

pub enum Submitted {
    Done(TurnView),
    /// The turn is stored, and is the next that the follower gives.
    Accepted(Box<Follower>),
}

impl Submitted {
    pub fn turn(&self) -> i32 {
        match self {
            Submitted::Done(view) => view.turn(),
            Submitted::Accepted(follower) => follower.next_turn(),
        }
    }
}

/// What becomes of a message whose conversation is over when its turn comes.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum IfCompleted {
    /// The customer is told that it is over.
    #[default]
    Answer,
    /// Its thread takes it to the next conversation.
    Refuse,
}

/// What the router's own callers add to a submission.
#[derive(Default)]
pub(crate) struct Handling {
    pub if_completed: IfCompleted,
    /// The person at the desk who sent it.
    pub by: Option<SupportAgent>,
}

/// What the inbox holds, sealed.
#[derive(Serialize, Deserialize)]
pub(crate) struct QueuedInput {
    pub input: Input,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answers_turn: Option<i32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_token: bool,
    #[serde(default)]
    pub if_completed: IfCompleted,
    /// The person at the desk who sent it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<SupportAgent>,
    pub trace: TraceContext,
}

impl QueuedInput {
    pub fn seal(&self, key: &DataKey) -> Result<Vec<u8>> {
        Ok(key.seal(INBOX, &serde_json::to_vec(self)?))
    }

    /// The digest leaves `answers_turn` out, since a client may have seen more turns by the time that it retries.
    pub fn claim(&self, key: &DataKey, idempotency_key: Option<&String>) -> Result<Option<IdempotencyClaim>> {
        let Some(name) = idempotency_key else { return Ok(None) };
        let digest = short_digest(key, &serde_json::to_vec(&self.input)?);
        Ok(Some(IdempotencyClaim { key: short_digest(key, name.as_bytes()), digest }))
    }
}

pub(crate) fn short_digest(key: &DataKey, bytes: &[u8]) -> Vec<u8> {
    key.digest(bytes)[..16].to_vec()
}

impl Router {
    /// For a turn that has just been stored, with the epoch of its lease if this replica took one.
    pub(crate) fn start_accepted(
        self: &Arc<Self>,
        address: Address,
        epoch: Option<i32>,
        session: Option<Session>,
        accepted: AcceptedTurn,
        permit: Permit,
    ) {
        let (tenant, conversation) = address;
        self.hub.unfinished.hold(address, accepted.turn, permit);
        let Some(epoch) = epoch else {
            self.telemetry.iter().for_each(|telemetry| telemetry.export_queued(conversation, &accepted.queued.trace));
            return self.hub.hint_work(address);
        };
        self.dispatch(Lease { tenant, conversation, epoch }, session, NextTurn::Accepted(accepted.into()));
    }

    pub(crate) fn takes_work(&self) -> bool {
        self.role != Role::Gateway && !self.draining.is_cancelled()
    }

    pub async fn submit(
        self: &Arc<Self>,
        tenant: &Arc<Account>,
        id: Uuid,
        submission: Submission,
    ) -> Result<Submitted> {
        self.submit_as(tenant, id, submission, Handling::default()).await
    }

    /// Runs in a task of its own, so that a client that disconnects cannot cut a commit off from what follows it.
    pub(crate) async fn submit_as(
        self: &Arc<Self>,
        tenant: &Arc<Account>,
        id: Uuid,
        submission: Submission,
        handling: Handling,
    ) -> Result<Submitted> {
        let permit = self.admit_turn(tenant, &submission.input)?;
        let (router, tenant) = (self.clone(), tenant.id);
        let slot = self.sessions.get_with((tenant, id), Arc::default);
        let mut held = slot.lock_owned().await;
        let work = async move {
            let task = Task::default();
            let submitted = task
                .run(pin!(router.run_or_enqueue(&task, (tenant, id), submission, handling, &mut held, permit)))
                .await;
            if held.is_none() && Arc::strong_count(tokio::sync::OwnedMutexGuard::mutex(&held)) <= 2 {
                router.sessions.invalidate(&(tenant, id));
            }
            submitted
        };
        // Spawning copies a future several times, and this one is large.
        self.turns.spawn(Box::pin(work).in_current_span()).await?
    }

    async fn run_or_enqueue(
        self: &Arc<Self>,
        task: &Task,
        (tenant, id): Address,
        submission: Submission,
        handling: Handling,
        cache: &mut Option<Session>,
        permit: Permit,
    ) -> Result<Submitted> {
        let Submission { input, answers_turn, by_token, idempotency_key, parent } = submission;
        let queued = QueuedInput {
            input,
            answers_turn,
            by_token,
            if_completed: handling.if_completed,
            by: handling.by,
            trace: TraceContext::within(parent, self.telemetry.as_ref()),
        };
        let (key, session) = loop {
            let was_cached = cache.is_some();
            let mut session = match cache.take() {
                Some(session) => session,
                None if self.role == Role::Gateway => break (Box::pin(self.key(tenant, id)).await?, None),
                None => {
                    let row = Box::pin(self.row(tenant, id)).await?;
                    if row.accepted > row.done {
                        break (self.key_of(tenant, &row)?, None);
                    }
                    Box::pin(self.load_session(task, tenant, row)).await?
                }
            };
            let attempt = Attempt::new(queued.trace, queued.claim(&session.key, idempotency_key.as_ref())?);
            match self.run(task, &session, &queued, None).await? {
                RunResult::Done(outcome, reads) => {
                    if let Some(recorded) = self
                        .commit_turn(task, &mut session, *outcome, Attempt { reads, by: queued.by.clone(), ..attempt })
                        .await?
                    {
                        *cache = recorded.worth_caching.then_some(session);
                        return Ok(Submitted::Done(recorded.view));
                    }
                }
                RunResult::NeedsLease => break (session.key.clone(), session.vault.roll_back().then_some(session)),
                // A cache never refuses by itself, and a repeated key may belong to a turn that was taken.
                RunResult::Refused(refusal) if !was_cached && attempt.claim.is_none() => {
                    self.count_if_over_budget(&*self.account(tenant).await?, &refusal);
                    return Err(Error::Refused(refusal));
                }
                RunResult::Refused(_) => {}
            }
            if !was_cached {
                break (session.key, None);
            }
        };
        Box::pin(self.enqueue((tenant, id), &key, queued, idempotency_key, session, permit)).await
    }

    pub(crate) async fn enqueue(
        self: &Arc<Self>,
        (tenant, id): Address,
        key: &Arc<DataKey>,
        queued: QueuedInput,
        idempotency_key: Option<String>,
        session: Option<Session>,
        permit: Permit,
    ) -> Result<Submitted> {
        let claim = queued.claim(key, idempotency_key.as_ref())?;
        // Following starts first, so that a new turn's end cannot be missed.
        let follower = self.follow((tenant, id), key.clone());
        let follower = match self
            .store
            .tenant(tenant)
            .accept(id, claim.clone(), queued.seal(key)?, self.takes_work())
            .await?
        {
            Accepted::NoConversation => return Err(Error::NotFound("conversation")),
            Accepted::NewerFormat => return Err(newer_format()),
            Accepted::Full => return Err(Error::Busy),
            Accepted::Known { digest, .. } if claim.as_ref().is_some_and(|claim| claim.digest != digest) => {
                return Err(Error::KeyReused);
            }
            Accepted::Known { turn, .. } => follower.awaiting_own(turn).catching_up(),
            Accepted::New { turn, epoch, head } => {
                self.start_accepted((tenant, id), epoch, session, AcceptedTurn { turn, head, queued, claim }, permit);
                follower.awaiting_own(turn)
            }
        };
        Ok(Submitted::Accepted(follower.into()))
    }
}

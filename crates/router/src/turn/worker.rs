//! Runs a conversation's waiting turns in order, under a lease whose epoch fences every write.

use std::sync::Arc;
use std::time::Duration;

use baton_engine::{Event, Outcome, Refusal, TraceEvent, TraceKind, TurnFailure};
use baton_store::{IdempotencyClaim, Interruption, LEASE, Lease, WaitingTurn};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::commit::Attempt;
use crate::intake::submit::{INBOX, QueuedInput};
use crate::turn::calls::LeasedTurn;
use crate::turn::journal::Journal;
use crate::turn::session::Session;
use crate::turn::world::{Reads, RunResult};
use crate::{Error, Result, Router, Task};

/// The first run of a turn, and three resumptions.
const MOST_ATTEMPTS: i32 = 4;

/// A turn that this replica has just accepted, and so need not read back.
pub(crate) struct AcceptedTurn {
    pub turn: i32,
    pub head: Option<i64>,
    pub queued: QueuedInput,
    pub claim: Option<IdempotencyClaim>,
}

pub(crate) enum NextTurn {
    Accepted(Box<AcceptedTurn>),
    Stored(WaitingTurn),
}

impl NextTurn {
    /// The turn's number, and the conversation's head before it.
    fn place(&self) -> (i32, Option<i64>) {
        match self {
            NextTurn::Accepted(accepted) => (accepted.turn, accepted.head),
            NextTurn::Stored(waiting) => (waiting.turn, waiting.head),
        }
    }
}

/// How a worker hears what has happened to its conversation meanwhile.
#[derive(Clone)]
pub(crate) struct CancelHandle {
    cancelled: watch::Sender<i32>,
    lost: CancellationToken,
}

/// Gives the lease up when the worker ends, even by a panic, so that it lapses.
struct LeaseGuard(Arc<Router>, Lease);

impl Drop for LeaseGuard {
    fn drop(&mut self) {
        self.0.leases.lock().remove(&self.1);
        self.0.metrics.held_conversations.dec();
    }
}

/// Tells the client and the trace why the turn stopped short.
fn with_error(mut outcome: Outcome, kind: TraceKind, refusal: Refusal) -> Outcome {
    let data = TurnFailure { code: refusal.code.clone() }.into();
    outcome.trace.push(TraceEvent { kind, agent: outcome.state.agent().into(), data });
    outcome.events.push(Event::Error(refusal));
    outcome
}

impl Router {
    pub(crate) fn dispatch(self: &Arc<Self>, lease: Lease, session: Option<Session>, first: NextTurn) {
        let cancel = CancelHandle { cancelled: watch::Sender::new(-1), lost: CancellationToken::new() };
        self.leases.lock().insert(lease, cancel.clone());
        self.metrics.held_conversations.inc();
        let held = LeaseGuard(self.clone(), lease);
        self.turns.spawn(async move {
            let LeaseGuard(router, lease) = &held;
            let task = Task::default();
            let work = task.run(Box::pin(router.work(&task, *lease, &cancel, session, first)));
            let drained = router.stopped.run_until_cancelled(work).await;
            if let Some(Err(error)) = drained.filter(|drained| !matches!(drained, Err(Error::NotFound(_)))) {
                tracing::warn!(conversation = %lease.conversation, %error, "a turn was left for a later attempt");
            }
        });
    }

    pub(crate) async fn renew_leases(&self) -> Result<()> {
        let held: Vec<Lease> = self.leases.lock().keys().copied().collect();
        let interruptions = if held.is_empty() { Vec::new() } else { self.heartbeat.renew(&held, LEASE).await? };
        for (lease, interruption) in interruptions {
            match (self.leases.lock().get(&lease), interruption) {
                (Some(cancel), Interruption::Cancelled(turn)) => _ = cancel.cancelled.send_replace(turn),
                (Some(cancel), Interruption::Lost) => cancel.lost.cancel(),
                (None, _) => {}
            }
        }
        Ok(())
    }

    async fn work(
        &self,
        task: &Task,
        lease: Lease,
        cancel: &CancelHandle,
        mut cached: Option<Session>,
        mut next: NextTurn,
    ) -> Result<()> {
        let (store, address) = (self.store.tenant(lease.tenant), (lease.tenant, lease.conversation));
        loop {
            let (turn, head) = next.place();
            let is_current = |session: &Session| session.done == turn && Some(session.head) == head;
            let kept = || self.sessions.get(&address)?.try_lock().ok()?.take();
            let mut session = match cached.take().or_else(kept).filter(is_current) {
                Some(session) => session,
                None => {
                    self.load_session(task, lease.tenant, self.row(lease.tenant, lease.conversation).await?).await?
                }
            };
            let (queued, claim, attempts, entries) = match next {
                NextTurn::Accepted(accepted) => (accepted.queued, accepted.claim, 1, Vec::new()),
                NextTurn::Stored(waiting) => {
                    if waiting.cancelled {
                        cancel.cancelled.send_replace(turn);
                    }
                    let queued = serde_json::from_slice(&session.key.open(INBOX, &waiting.sealed)?)?;
                    (queued, waiting.claim, waiting.attempts, waiting.journal)
                }
            };
            if session.done != turn {
                return Ok(());
            }
            self.metrics.resumed_turns.inc_by((attempts > 1).into());

            let journal = Journal::open(store.clone(), lease, turn, session.key.clone(), entries)?;
            let leased = LeasedTurn::new(journal, turn, attempts, cancel.cancelled.subscribe());
            let Some(outcome) =
                cancel.lost.run_until_cancelled(self.run_leased(task, &mut session, &queued, &leased)).await
            else {
                return Ok(());
            };
            let (mut outcome, mut reads) = outcome?;
            let (was_cancelled, calls) = leased.take_calls();
            if was_cancelled {
                let refusal = Refusal::new("turn_cancelled", "the turn was cancelled");
                outcome = with_error(outcome, TraceKind::TurnCancelled, refusal);
            }
            reads.journal.extend(leased.journal.unwritten().await);
            let (epoch, spent) = (Some(lease.epoch), leased.spent());
            let attempt = Attempt { epoch, reads, calls, spent, by: queued.by, ..Attempt::new(queued.trace, claim) };
            let recording = queued.trace.attach(session.id, self.commit_turn(task, &mut session, outcome, attempt));
            let Some(recorded) = recording.await? else { return Ok(()) };

            if recorded.more_waiting && self.takes_work() {
                let Some(waiting) = store.begin_waiting(lease).await? else { return Ok(()) };
                cached = Some(session);
                next = NextTurn::Stored(waiting);
                continue;
            }
            if recorded.more_waiting {
                self.heartbeat.renew(&[lease], Duration::ZERO).await?;
                self.hub.hint_work(address);
            } else if recorded.worth_caching
                && let Ok(mut slot) = self.sessions.get_with(address, Arc::default).try_lock()
            {
                *slot = Some(session);
            }
            return Ok(());
        }
    }

    /// An accepted turn always has an outcome, if only an error.
    async fn run_leased(
        &self,
        task: &Task,
        session: &mut Session,
        queued: &QueuedInput,
        leased: &LeasedTurn,
    ) -> Result<(Outcome, Reads)> {
        let _draft = self.hub.drafts.keep((session.tenant, session.id));
        let result = match leased.attempt {
            ..=MOST_ATTEMPTS => queued.trace.attach(session.id, self.run(task, session, queued, Some(leased))).await?,
            _ => {
                RunResult::Refused(Refusal::new("turn_failed", "the turn could not be finished after several attempts"))
            }
        };
        let refusal = match result {
            RunResult::Done(mut outcome, reads) => {
                outcome.state.keep_effects(leased.journal.effects_passed_over());
                return Ok((*outcome, reads));
            }
            RunResult::Refused(refusal) => refusal,
            RunResult::NeedsLease => {
                return Err(Error::Unavailable("another router has taken the conversation".into()));
            }
        };
        self.count_if_over_budget(&*self.account(session.tenant).await?, &refusal);
        if !session.vault.roll_back() {
            session.vault = self.load_vault(session.tenant, session.id, &session.key, session.state.vault).await?;
        }
        // The message stays in the transcript, unless even reading it keeps crashing routers: then it is dropped.
        let mut outcome = match refusal.code == "turn_failed" && leased.attempt <= 3 * MOST_ATTEMPTS {
            true => self.keep_message(task, session, queued).await?,
            false => Outcome { state: session.state.clone(), ..Outcome::default() },
        };
        // The turn is undone, but what it has sent is not.
        outcome.state.keep_effects(leased.journal.effects());
        Ok((with_error(outcome, TraceKind::TurnFailed, refusal), Reads::default()))
    }
}

//! Runs a conversation's waiting turns in order, under a lease whose epoch fences every write.

use std::sync::Arc;

use baton_engine::Refusal;
use baton_store::{Claim, Lease};

use crate::journal::Journal;
use crate::record::{Attempt, failed_outcome};
use crate::session::Session;
use crate::submit::{INBOX, Queued};
use crate::world::Ran;
use crate::{Error, Result, Router};

/// The first run of a turn, and three resumptions.
const MOST_ATTEMPTS: i32 = 4;

/// A turn that this replica has just accepted, and so need not read back.
type AtHand = (i32, Queued, Option<Claim>);

/// Gives the lease up when the worker ends, even by a panic, so that it lapses.
struct Held(Arc<Router>, Lease);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.leases.lock().remove(&self.1);
    }
}

impl Router {
    /// With a lease, starts a worker. Without, the conversation is someone else's, or the routers are told of it.
    pub(crate) fn dispatch(self: &Arc<Self>, lease: Option<Lease>, session: Option<Session>, first: Option<AtHand>) {
        let Some(lease) = lease else { return self.hub.hint_work() };
        self.leases.lock().insert(lease);
        let held = Held(self.clone(), lease);
        self.turns.spawn(async move {
            let Held(router, lease) = &held;
            if let Some(Err(error)) =
                router.stopped.run_until_cancelled(Box::pin(router.drain(*lease, session, first))).await
            {
                tracing::warn!(conversation = %lease.conversation, %error, "a turn was left for a later attempt");
            }
        });
    }

    async fn drain(&self, lease: Lease, mut cached: Option<Session>, mut first: Option<AtHand>) -> Result<()> {
        let store = self.store.tenant(lease.tenant);
        loop {
            let waiting = if first.is_none() { store.begin_waiting(lease).await? } else { None };
            let Some(turn) = first.as_ref().map(|(turn, ..)| *turn).or(waiting.as_ref().map(|waiting| waiting.turn))
            else {
                return Ok(());
            };
            let mut session = match cached.take().filter(|session| session.done == turn) {
                Some(session) => session,
                None => self.load_session(lease.tenant, self.row(lease.tenant, lease.conversation).await?).await?,
            };
            let (queued, claim, attempts, entries) = match (first.take(), waiting) {
                (Some((_, queued, claim)), _) => (queued, claim, 1, Vec::new()),
                (_, Some(waiting)) => (
                    serde_json::from_slice(&session.key.open(INBOX, &waiting.sealed)?)?,
                    waiting.claim,
                    waiting.attempts,
                    waiting.journal,
                ),
                (None, None) => return Ok(()),
            };
            if session.done != turn {
                return Ok(());
            }

            let mut attempt = Attempt { epoch: Some(lease.epoch), ..Attempt::new(queued.trace, claim) };
            let journal = Journal::open(store.clone(), lease, turn, session.key.clone(), entries)?;
            let failure = |message| Ran::Refused(Refusal::new("turn_failed", message));
            let ran = if attempts > MOST_ATTEMPTS {
                Ok(failure("the turn could not be finished after several attempts"))
            } else {
                self.run(&session, &queued, Some(&journal), attempts).await
            };
            let outcome = match ran {
                Ok(Ran::Done(outcome)) => *outcome,
                Ok(Ran::Refused(refusal)) => {
                    if !session.vault.roll_back() {
                        session.vault =
                            self.load_vault(lease.tenant, session.id, &session.key, session.state.vault).await?;
                    }
                    failed_outcome(&session, refusal)
                }
                Ok(Ran::NeedsLease) => {
                    return Err(Error::Unavailable("another router has taken the conversation".into()));
                }
                Err(error) => return Err(error),
            };
            attempt.journal = journal.unwritten().await;
            let Some(recorded) = self.record(&mut session, outcome, attempt).await? else { return Ok(()) };
            if recorded.more_waiting && self.takes_work() {
                cached = Some(session);
                continue;
            }
            if recorded.more_waiting {
                self.store.renew(&[lease], std::time::Duration::ZERO).await?;
                self.hub.hint_work();
            } else if let Ok(mut slot) =
                self.sessions.get_with((lease.tenant, lease.conversation), Arc::default).try_lock()
            {
                *slot = recorded.worth_caching.then_some(session);
            }
            return Ok(());
        }
    }
}

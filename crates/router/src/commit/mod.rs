//! Turns an engine's outcome into one commit, and tells everyone once it holds.

mod counts;
pub(crate) mod late_secrets;
pub(crate) mod outcomes;
mod recovery;
mod shape;

use std::borrow::Cow;
use std::sync::Arc;

use baton_engine::Outcome;
use baton_store::{Committed, IdempotencyClaim, NewConversation, SupportAgent, TurnCommit};

use self::late_secrets::ConcealSecrets;
use self::outcomes::{TurnOutcome, mark_failed_receipts};
pub(crate) use self::shape::facets;
use self::shape::shape;
use crate::delivery::hub::Signal;
use crate::intake::stale_answers;
use crate::queries::conversations::TurnRecord;
use crate::telemetry::TraceContext;
use crate::turn::calls::Call;
use crate::turn::session::{Session, vault_place};
use crate::turn::world::Reads;
use crate::{Result, Router, Task, TurnView};

/// What is known of a turn apart from its outcome.
pub(crate) struct Attempt {
    pub calls: Vec<Call>,
    pub trace: TraceContext,
    pub claim: Option<IdempotencyClaim>,
    pub epoch: Option<i32>,
    pub creates: Option<NewConversation>,
    pub reads: Reads,
    /// Model tokens, against the conversation's own budget.
    pub spent: i64,
    /// The person at the desk whose input it took.
    pub by: Option<SupportAgent>,
}

impl Attempt {
    pub fn new(trace: TraceContext, claim: Option<IdempotencyClaim>) -> Attempt {
        Attempt {
            calls: Vec::new(),
            trace,
            claim,
            epoch: None,
            creates: None,
            reads: Reads::default(),
            spent: 0,
            by: None,
        }
    }
}

pub(crate) struct CommittedTurn {
    pub view: TurnView,
    pub more_waiting: bool,
    /// Whether the session is small enough, and live enough, to keep.
    pub worth_caching: bool,
}

/// With room for the usual size, which saves copying the text as it grows.
fn to_json(value: &impl serde::Serialize, usual_bytes: usize) -> serde_json::Result<String> {
    let mut bytes = Vec::with_capacity(usual_bytes);
    serde_json::to_writer(&mut bytes, value)?;
    String::from_utf8(bytes).map_err(serde::ser::Error::custom)
}

fn with_tokens_shown(stored: String) -> String {
    match baton_privacy::show_tokens(&stored) {
        Cow::Owned(shown) => shown,
        Cow::Borrowed(_) => stored,
    }
}

impl Router {
    /// Commits the turn and advances the session. `None` when the conversation had moved on, which leaves the session stale.
    pub(crate) async fn commit_turn(
        &self,
        task: &Task,
        session: &mut Session,
        mut outcome: Outcome,
        attempt: Attempt,
    ) -> Result<Option<CommittedTurn>> {
        outcome.state.last_reply_turn = stale_answers::last_reply_turn(&session.state, &outcome, session.done);
        mark_failed_receipts(&mut outcome.trace);
        let Outcome { state, events, trace, memory, desk, late_secrets } = outcome;
        let account = self.account(session.tenant).await?;
        let (added, erased) = session.vault.changes();
        let seal = |(id, entry): (u32, _)| {
            Ok((id as i32, session.key.seal(&vault_place(id as i32), &serde_json::to_vec(&entry)?)))
        };
        let escalations = crate::desk::escalation_changes(session, &events, desk, attempt.by)?;
        // Each turn ends with one more client event, `turn_completed`.
        let client_events = events.iter().filter(|event| event.is_for_client()).count() as i32 + 1;
        let turn_outcome = TurnOutcome::of(&trace);
        let shape = shape(session.deployed.version.id, &trace, turn_outcome.marks(session.done));
        let commit = Arc::new(TurnCommit {
            tenant: session.tenant,
            conversation: session.id,
            turn: session.done,
            epoch: attempt.epoch,
            user_id: session.user_id.clone(),
            creates: attempt.creates,
            head: session.head,
            spent: attempt.spent,
            status: state.status.name(),
            agent: state.agent().into(),
            state: to_json(&state, 1 << 10)?,
            events: session.events..session.events + client_events,
            messages: session.state.messages as i32..state.messages as i32,
            trace_events: session.trace_events..session.trace_events + trace.len() as i32,
            events_json: to_json(&events, 1 << 9)?,
            trace_json: with_tokens_shown(to_json(&trace, 1 << 11)?),
            shape: shape.as_ref().map(|shape| shape.id),
            trace_id: attempt.trace.trace_id,
            claim: attempt.claim,
            vault: added.into_iter().map(seal).collect::<Result<_>>()?,
            journal: attempt.reads.journal,
            recalled: attempt.reads.memory,
            erased: erased.into_iter().map(|id| id as i32).collect(),
            memory: memory.into_iter().map(|write| self.memory_change(session, write)).collect(),
            escalations,
            deadline: crate::intake::callbacks::deadline_change(&session.state, &state),
            rewrite: late_secrets.map(|secrets| Box::new(ConcealSecrets(*secrets)) as _),
            notifies: session.deployed.project.program.settings.events.is_some(),
        });
        if !commit.is_large() {
            task.release_slot();
        }
        let committed = match self.committer.commit(&commit, shape.as_ref()).await {
            Err(error) if error.is_outage() => Box::pin(self.recover_commit(&commit, shape.as_ref(), error)).await?,
            committed => committed?,
        };
        let Committed::Yes { position, more_waiting } = committed else { return Ok(None) };
        let record = Arc::new(TurnRecord {
            turn: session.done,
            position,
            at: chrono::Utc::now(),
            first_event: session.events + 1,
            first_message: session.state.messages,
            status: state.status,
            agent: commit.agent.clone(),
            events,
        });

        session.head = position;
        if commit.rewrite.is_some() {
            // The earlier turns are now stored with a secret concealed.
            session.recent = Default::default();
        }
        session.recent.push(record.clone(), commit.events_json.len(), &self.recent_turn_bytes);
        session.spent.add(record.at, attempt.spent);
        session.vault.commit();
        let before = std::mem::replace(&mut session.state, state);
        session.done += 1;
        session.events += client_events;
        session.trace_events += trace.len() as i32;
        let view = TurnView { conversation: session.id, record, vault: Some(session.vault.clone()) };
        self.count_turn(&account, session, &attempt.trace, &trace, &turn_outcome);
        self.publish_turn(&commit, &view);
        if let Some(telemetry) = &self.telemetry {
            telemetry.export(session, before.agent(), &attempt.trace, &trace, &attempt.calls);
        }
        Ok(Some(CommittedTurn {
            view,
            more_waiting,
            worth_caching: session.state.status != baton_engine::Status::Completed
                && self.fits_cache(session, commit.state.len()),
        }))
    }

    /// Tells followers, the other replicas and the webhook jobs of a committed turn.
    fn publish_turn(&self, commit: &TurnCommit, view: &TurnView) {
        let address = (commit.tenant, commit.conversation);
        let done = commit.turn + 1;
        if commit.epoch.is_some() {
            self.hub.unfinished.release(address, done);
        }
        self.hub.followers.publish(address, || Signal::Turn(view.clone()));
        self.hub.hint_done(address, done);
        if commit.escalations.iter().any(|change| change.notifies) {
            self.hub.wake.webhooks.notify_one();
        }
        if commit.notifies {
            self.hub.wake.event_webhooks.notify_one();
        }
    }
}

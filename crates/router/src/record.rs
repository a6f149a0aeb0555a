//! Turns an engine's outcome into one commit, and tells everyone once it holds.

use std::borrow::Cow;
use std::sync::Arc;

use baton_engine::{HandoffOutcome, Outcome, TraceEvent, TraceKind};
use baton_store::{Claim, Committed, Facets, NewConversation, Page, Shape, StoreError, SupportAgent, TurnCommit};

use crate::calls::Call;
use crate::hub::Signal;
use crate::late_secrets::Concealing;
use crate::outcomes::{TurnOutcome, mark_failed_receipts};
use crate::read::TurnRecord;
use crate::session::{Session, vault_place};
use crate::telemetry::TraceContext;
use crate::{Account, Result, Router, Task, TurnMark, TurnView, answers};

/// What is known of a turn apart from its outcome.
pub(crate) struct Attempt {
    pub calls: Vec<Call>,
    pub trace: TraceContext,
    pub claim: Option<Claim>,
    pub epoch: Option<i32>,
    pub creates: Option<NewConversation>,
    pub journal: Vec<(String, Vec<u8>)>,
    /// Model tokens, against the conversation's own budget.
    pub spent: i64,
    /// The person at the desk whose input it took.
    pub by: Option<SupportAgent>,
}

impl Attempt {
    pub fn new(trace: TraceContext, claim: Option<Claim>) -> Attempt {
        Attempt { calls: Vec::new(), trace, claim, epoch: None, creates: None, journal: Vec::new(), spent: 0, by: None }
    }
}

pub(crate) struct Recorded {
    pub view: TurnView,
    pub more_waiting: bool,
    /// Whether the session is small enough, and live enough, to keep.
    pub worth_caching: bool,
}

pub(crate) fn facets(event: &TraceEvent) -> Facets<'_> {
    Facets {
        kind: event.kind.name(),
        agent: &event.agent,
        target: event.target().unwrap_or_default(),
        outcome: event.outcome().unwrap_or_default(),
    }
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

/// Names the turn's set of trace events, and its marks.
fn shape(version_id: i32, trace: &[TraceEvent], marks: impl Iterator<Item = TurnMark>) -> Option<Shape<'_>> {
    let mut events: Vec<Facets> = trace.iter().map(facets).chain(marks.map(|mark| mark.facets())).collect();
    events.sort_unstable();
    events.dedup();
    let mut described = version_id.to_le_bytes().to_vec();
    events
        .iter()
        .flat_map(|event| [event.kind, event.agent, event.target, event.outcome])
        .for_each(|part| described.extend(part.bytes().chain([0])));
    let id = i64::from_le_bytes(blake3::hash(&described).as_bytes().first_chunk().copied().unwrap_or_default());
    (!events.is_empty()).then_some(Shape { id, version_id, events })
}

impl Router {
    fn count(
        &self,
        account: &Account,
        session: &Session,
        context: &TraceContext,
        trace: &[TraceEvent],
        outcome: &TurnOutcome,
    ) {
        let seconds = context.received.elapsed().unwrap_or_default().as_secs_f64();
        account.count(&session.deployed.version.project, |counts| {
            counts.add_turn(seconds);
            counts.conversations += u64::from(session.done == 1);
            for event in trace {
                match event.kind {
                    TraceKind::Handoff | TraceKind::DelegateStart
                        if event.outcome() == Some(HandoffOutcome::Success.name()) =>
                    {
                        match (event.source(), event.target()) {
                            (Some(from), Some(to)) => counts.add_route(from, to, 1),
                            _ => counts.handoffs_from_outside += 1,
                        }
                    }
                    TraceKind::HandoffCompleted => {
                        let outcome = event.handoff_outcome().unwrap_or(HandoffOutcome::Error);
                        counts.failed_handoffs += u64::from(outcome != HandoffOutcome::Success);
                        self.metrics.handoffs.get_or_create(&[("outcome", outcome.name())]).inc();
                    }
                    TraceKind::Escalation => {
                        counts.escalations += 1;
                        self.metrics.escalations.inc();
                    }
                    TraceKind::LlmCall => counts.model_calls += 1,
                    _ => {}
                }
            }
            counts.model_failures += u64::from(outcome.name == "model_failed");
            counts.errors += u64::from(outcome.is_error);
            counts.not_understood += u64::from(outcome.is_not_understood);
        });
        self.metrics.turns.get_or_create(&[("outcome", outcome.name)]).observe(seconds);
        if outcome.name == "failed" {
            let code = trace.iter().find_map(TraceEvent::turn_failure).map(|failure| failure.code);
            tracing::warn!(tenant = account.name, project = session.deployed.version.project, code, "a turn failed");
        }
    }

    /// Commits the turn and advances the session. `None` when the conversation had moved on, which leaves the session stale.
    pub(crate) async fn record(
        &self,
        task: &Task,
        session: &mut Session,
        mut outcome: Outcome,
        attempt: Attempt,
    ) -> Result<Option<Recorded>> {
        outcome.state.last_reply_turn = answers::last_reply_turn(&session.state, &outcome, session.done);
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
            journal: attempt.journal,
            erased: erased.into_iter().map(|id| id as i32).collect(),
            memory: memory.into_iter().map(|write| self.memory_change(session, write)).collect(),
            escalations,
            deadline: crate::callbacks::deadline_change(&session.state, &state),
            rewrite: late_secrets.map(|secrets| Box::new(Concealing(*secrets)) as _),
            notifies: session.deployed.project.program.settings.events.is_some(),
        });
        let (owes_webhook, state_bytes) = (commit.escalations.iter().any(|change| change.notifies), commit.state.len());
        if !commit.is_large() {
            task.release_slot();
        }
        let committed = match self.committer.commit(&commit, shape.as_ref()).await {
            Err(away) if away.is_outage() => Box::pin(self.settle_commit(&commit, shape.as_ref(), away)).await?,
            committed => committed?,
        };
        let Committed::Yes { position, more_waiting } = committed else { return Ok(None) };
        let record = TurnRecord {
            turn: session.done,
            position,
            at: chrono::Utc::now(),
            first_event: session.events + 1,
            first_message: session.state.messages,
            status: state.status,
            agent: commit.agent.clone(),
            events,
        };

        session.head = position;
        session.earlier_words.add(&record.events);
        session.spent.add(record.at, attempt.spent);
        session.vault.commit();
        let before = std::mem::replace(&mut session.state, state);
        (session.done, session.events) = (session.done + 1, session.events + client_events);
        session.trace_events += trace.len() as i32;
        let view = TurnView { conversation: session.id, record: Arc::new(record), vault: Some(session.vault.clone()) };
        self.count(&account, session, &attempt.trace, &trace, &turn_outcome);
        if attempt.epoch.is_some() {
            self.hub.settle((session.tenant, session.id), session.done);
        }
        self.hub.publish((session.tenant, session.id), || Signal::Turn(view.clone()));
        self.hub.hint_done((session.tenant, session.id), session.done);
        if owes_webhook {
            self.hub.webhooks_due.notify_one();
        }
        if commit.notifies {
            self.hub.event_webhooks_due.notify_one();
        }
        if let Some(telemetry) = &self.telemetry {
            telemetry.export(session, before.agent(), &attempt.trace, &trace, &attempt.calls);
        }
        Ok(Some(Recorded {
            view,
            more_waiting,
            worth_caching: session.state.status != baton_engine::Status::Completed
                && self.fits_cache(session, state_bytes),
        }))
    }

    /// After a commit of unknown outcome. A turn under a lease has paid for its calls, so it outlasts the outage.
    async fn settle_commit(
        &self,
        commit: &Arc<TurnCommit>,
        shape: Option<&Shape<'_>>,
        error: StoreError,
    ) -> Result<Committed> {
        /// If other turns can commit and this one cannot, it is left for its lease to lapse.
        const TRIES_WHILE_READY: u32 = 3;
        let (mut outcome, mut tries) = (Err(error), 0);
        loop {
            if let Some(position) = self.position_if_committed(commit).await {
                // Any turns that wait behind it are picked up when its lease lapses.
                return Ok(Committed::Yes { position, more_waiting: false });
            }
            if commit.epoch.is_none()
                || tries == TRIES_WHILE_READY
                || !outcome.as_ref().is_err_and(StoreError::is_outage)
            {
                return Ok(outcome?);
            }
            self.until_ready().await;
            // A full disk may have room for the test, and none for a turn.
            tries += u32::from(!matches!(outcome, Err(StoreError::DiskFull(_))));
            outcome = self.committer.commit(commit, shape).await;
            if let Ok(committed @ Committed::Yes { .. }) = outcome {
                return Ok(committed);
            }
        }
    }

    async fn position_if_committed(&self, commit: &TurnCommit) -> Option<i64> {
        let its_place = Page { after: Some(commit.turn - 1), limit: 1, descending: false };
        let rows = self.store.tenant(commit.tenant).turns(commit.conversation, its_place).await.ok()?;
        rows.items.first().filter(|row| row.events == commit.events_json).map(|row| row.position)
    }
}

//! Turns an engine's outcome into one commit, and tells everyone once it holds.

use std::sync::Arc;
use std::time::SystemTime;

use baton_engine::{DeskChange, Event, Outcome, Refusal, TraceEvent};
use baton_store::{
    Claim, Committed, EscalationChange, EscalationStep, Facets, NewConversation, Page, StoreError, TurnCommit,
};

use crate::hub::Signal;
use crate::read::TurnRecord;
use crate::session::{Session, vault_place};
use crate::telemetry::TraceContext;
use crate::{FORMAT, Result, Router, TurnView};

/// What is known of a turn apart from its outcome.
pub(crate) struct Attempt {
    pub started: SystemTime,
    pub trace: TraceContext,
    pub claim: Option<Claim>,
    pub epoch: Option<i32>,
    pub creates: Option<NewConversation>,
    pub journal: Vec<(String, Vec<u8>)>,
}

impl Attempt {
    pub fn new(trace: TraceContext, claim: Option<Claim>) -> Attempt {
        Attempt { started: SystemTime::now(), trace, claim, epoch: None, creates: None, journal: Vec::new() }
    }
}

pub(crate) struct Recorded {
    pub view: TurnView,
    pub more_waiting: bool,
    /// Whether the session is small enough, and live enough, to keep.
    pub worth_caching: bool,
}

pub(crate) fn facets(event: &TraceEvent) -> Facets<'_> {
    let text = |key: &str| event.data.get(key).and_then(|value| value.as_str());
    // A receipt is only written for a handoff that was let through.
    let outcome = text("outcome").or((event.kind == "handoff").then_some("success"));
    Facets {
        kind: &event.kind,
        agent: &event.agent,
        target: text("to").or(text("target")).unwrap_or_default(),
        outcome: outcome.unwrap_or_default(),
    }
}

/// A turn that changes nothing, and tells the client why.
pub(crate) fn failed_outcome(session: &Session, refusal: Refusal) -> Outcome {
    let trace = vec![TraceEvent {
        kind: "turn_failed".into(),
        agent: session.state.agent().into(),
        data: serde_json::json!({"code": refusal.code}),
    }];
    Outcome { state: session.state.clone(), events: vec![Event::Error(refusal)], trace, ..Outcome::default() }
}

impl Router {
    /// Names the turn's set of trace events, and stores that set the first time it is seen.
    async fn shape(&self, session: &Session, trace: &[TraceEvent]) -> Result<Option<i64>> {
        if trace.is_empty() {
            return Ok(None);
        }
        let mut events: Vec<Facets> = trace.iter().map(facets).collect();
        events.sort_unstable();
        events.dedup();
        let mut described = session.deployed.version.id.to_le_bytes().to_vec();
        events
            .iter()
            .flat_map(|event| [event.kind, event.agent, event.target, event.outcome])
            .for_each(|part| described.extend(part.bytes().chain([0])));
        let shape = i64::from_le_bytes(blake3::hash(&described).as_bytes().first_chunk().copied().unwrap_or_default());
        if !self.shapes.contains_key(&(session.tenant, shape)) {
            Box::pin(self.store.tenant(session.tenant).add_shape(shape, session.deployed.version.id, &events)).await?;
            self.shapes.insert((session.tenant, shape), ());
        }
        Ok(Some(shape))
    }

    fn escalation_change(session: &Session, change: DeskChange) -> Result<EscalationChange> {
        let notifies = |connection: Option<&String>| session.deployed.desk(connection).webhook.is_some();
        Ok(match change {
            DeskChange::Opened(case) => EscalationChange {
                number: case.number as i32,
                notifies: notifies(case.connection.as_ref()),
                kind: EscalationStep::Opened { details: serde_json::to_string(&case)? },
            },
            DeskChange::Resolved { number, decision, connection } => EscalationChange {
                number: number as i32,
                notifies: notifies(connection.as_ref()),
                kind: EscalationStep::Resolved { decision },
            },
        })
    }

    /// Commits the turn and advances the session. `None` when the conversation had moved on, which leaves the session stale.
    pub(crate) async fn record(
        &self,
        session: &mut Session,
        outcome: Outcome,
        attempt: Attempt,
    ) -> Result<Option<Recorded>> {
        const LARGEST_CACHED: usize = 64 << 10;
        let Outcome { state, events, trace, memory, desk } = outcome;
        let (added, erased) = session.vault.changes();
        let seal = |(id, entry): (u32, _)| {
            Ok((id as i32, session.key.seal(&vault_place(id as i32), &serde_json::to_vec(&entry)?)))
        };
        let escalations =
            desk.into_iter().map(|change| Self::escalation_change(session, change)).collect::<Result<_>>()?;
        // Each turn ends with one more client event, `turn_completed`.
        let client_events = events.iter().filter(|event| event.is_for_client()).count() as i32 + 1;
        let commit = TurnCommit {
            tenant: session.tenant,
            conversation: session.id,
            turn: session.done,
            epoch: attempt.epoch,
            creates: attempt.creates,
            format: FORMAT,
            status: state.status.name(),
            agent: state.agent().into(),
            state: serde_json::to_string(&state)?,
            events: session.events..session.events + client_events,
            messages: session.state.messages as i32..state.messages as i32,
            trace_events: session.trace_events..session.trace_events + trace.len() as i32,
            events_json: serde_json::to_string(&events)?,
            trace_json: baton_privacy::show_tokens(&serde_json::to_string(&trace)?).into_owned(),
            shape: self.shape(session, &trace).await?,
            trace_id: attempt.trace.trace_id,
            claim: attempt.claim,
            vault: added.into_iter().map(seal).collect::<Result<_>>()?,
            journal: attempt.journal,
            erased: erased.into_iter().map(|id| id as i32).collect(),
            memory: memory.into_iter().map(|write| self.memory_change(session, write)).collect(),
            escalations,
        };
        let (owes_webhook, state_bytes) = (commit.escalations.iter().any(|change| change.notifies), commit.state.len());
        let record = TurnRecord {
            turn: session.done,
            at: chrono::Utc::now(),
            first_event: session.events + 1,
            first_message: session.state.messages,
            status: state.status,
            agent: commit.agent.clone(),
            events,
        };
        let more_waiting = match self.committer.commit(commit).await {
            Ok(Committed::Yes { more_waiting }) => more_waiting,
            Ok(Committed::No) => return Ok(None),
            Err(away @ StoreError::Unavailable(_)) if !Box::pin(self.was_committed(session, &record)).await => {
                return Err(away.into());
            }
            // Any turns that wait behind it are picked up when its lease lapses.
            Err(StoreError::Unavailable(_)) => false,
            Err(failed) => return Err(failed.into()),
        };

        session.vault.commit();
        (session.state, session.done, session.events) = (state, session.done + 1, session.events + client_events);
        session.trace_events += trace.len() as i32;
        let view = TurnView { conversation: session.id, record: Arc::new(record), vault: Some(session.vault.clone()) };
        self.hub.publish((session.tenant, session.id), || Signal::Turn(view.clone()));
        self.hub.hint_done((session.tenant, session.id), session.done);
        if owes_webhook {
            self.hub.webhooks_due.notify_one();
        }
        if let Some(telemetry) = &self.telemetry {
            telemetry.export(session, &attempt.trace, attempt.started, &trace);
        }
        Ok(Some(Recorded {
            view,
            more_waiting,
            worth_caching: state_bytes <= LARGEST_CACHED && session.state.status != baton_engine::Status::Completed,
        }))
    }

    /// After a commit of unknown outcome, looks for the turn.
    async fn was_committed(&self, session: &Session, record: &TurnRecord) -> bool {
        let rows = self
            .store
            .tenant(session.tenant)
            .turns(session.id, Page { after: Some(record.turn - 1), limit: 1, descending: false })
            .await;
        rows.is_ok_and(|rows| {
            rows.first()
                .is_some_and(|row| serde_json::to_string(&record.events).is_ok_and(|events| events == row.events))
        })
    }
}

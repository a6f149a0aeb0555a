//! Adds a committed turn to its tenant's usage and to the replica's metrics.

use baton_engine::{HandoffOutcome, TraceEvent, TraceKind};

use super::outcomes::TurnOutcome;
use crate::telemetry::TraceContext;
use crate::turn::session::Session;
use crate::{Account, Router};

impl Router {
    pub(super) fn count_turn(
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
}

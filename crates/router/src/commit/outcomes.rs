//! How a turn and its handoffs came out. Usage counts by this, and lists filter by it, so that they agree.

use baton_engine::{HandoffOutcome, TraceEvent, TraceKind};
use baton_store::Facets;

use crate::{BUDGET_SPENT, CONVERSATION_COMPLETED, STALE_ANSWER};

/// What a list of turns can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TurnMark {
    /// Every turn but a conversation's start.
    Taken,
    Error,
    NotUnderstood,
}

impl TurnMark {
    pub(crate) fn facets(self) -> Facets<'static> {
        Facets::of_turn(match self {
            TurnMark::Taken => "taken",
            TurnMark::Error => "error",
            TurnMark::NotUnderstood => "not_understood",
        })
    }
}

pub(crate) struct TurnOutcome {
    /// The label in the metrics.
    pub name: &'static str,
    pub is_error: bool,
    pub is_not_understood: bool,
}

impl TurnOutcome {
    pub fn of(trace: &[TraceEvent]) -> TurnOutcome {
        let (mut name, mut has_failure, mut is_not_understood) = ("ok", false, false);
        for event in trace {
            match event.kind {
                TraceKind::TurnCancelled => name = "cancelled",
                // A customer's double tap, or a spent budget, is no failure of the server.
                TraceKind::TurnFailed
                    if event.turn_failure().is_some_and(|why| {
                        [STALE_ANSWER, BUDGET_SPENT, CONVERSATION_COMPLETED].contains(&&*why.code)
                    }) =>
                {
                    name = "refused";
                }
                TraceKind::TurnFailed => name = "failed",
                TraceKind::ValidationFailed => is_not_understood = true,
                TraceKind::Decision => match event.data["decision"].as_str() {
                    Some("clarify") => is_not_understood = true,
                    // A router that found no route may go on to take the message as a greeting.
                    Some("repair") => is_not_understood = event.data["repair"] == "not_understood",
                    _ => {}
                },
                _ if event.is_model_failure() => name = "model_failed",
                _ => {}
            }
            has_failure |= event.is_failure();
        }
        TurnOutcome { name, is_error: has_failure && !matches!(name, "cancelled" | "refused"), is_not_understood }
    }

    pub fn marks(&self, turn: i32) -> impl Iterator<Item = TurnMark> {
        let marks = [
            (turn > 0, TurnMark::Taken),
            (self.is_error, TurnMark::Error),
            (self.is_not_understood, TurnMark::NotUnderstood),
        ];
        marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark))
    }
}

/// A receipt is written before its target is called. This gives it the `outcome` of a call that then went wrong.
pub(crate) fn mark_failed_receipts(trace: &mut [TraceEvent]) {
    for index in 0..trace.len() {
        let (earlier, later) = trace.split_at_mut(index);
        let ending = &later[0];
        let (kind, outcome) = match ending.kind {
            TraceKind::HandoffCompleted => (TraceKind::Handoff, ending.handoff_outcome().unwrap_or_default()),
            TraceKind::DelegateComplete if ending.is_failure() => {
                let timed_out = ending.data["error"] == "timeout";
                (TraceKind::DelegateStart, if timed_out { HandoffOutcome::Timeout } else { HandoffOutcome::Error })
            }
            _ => continue,
        };
        if outcome == HandoffOutcome::Success {
            continue;
        }
        // An attempt that was refused has no receipt, and must not mark that of an earlier one.
        let is_of_attempt = |event: &&mut TraceEvent| {
            (event.kind == kind || event.kind == ending.kind) && event.target() == ending.target()
        };
        if let Some(receipt) = earlier.iter_mut().rfind(is_of_attempt).filter(|event| event.kind == kind) {
            receipt.data["outcome"] = outcome.name().into();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn trace(events: &[(&'static str, Value)]) -> Vec<TraceEvent> {
        let event = |(kind, data): &(&'static str, Value)| TraceEvent {
            kind: (*kind).into(),
            agent: "Hub".into(),
            data: data.clone(),
        };
        events.iter().map(event).collect()
    }

    #[test]
    fn a_receipt_takes_the_outcome_of_its_own_attempt() {
        let ended = |to: &str, outcome: &str| ("handoff_completed", json!({"to": to, "outcome": outcome}));
        let mut trace = trace(&[
            ("handoff", json!({"to": "Fees"})),
            ended("Fees", "success"),
            ended("Fees", "rejected"),
            ("handoff", json!({"to": "Partner"})),
            ended("Partner", "timeout"),
            ("delegate_start", json!({"to": "Pricer"})),
            ("delegate_start", json!({"to": "Stock"})),
            ("delegate_complete", json!({"to": "Pricer", "success": false, "error": "failed"})),
            ("delegate_complete", json!({"to": "Stock", "success": true})),
        ]);
        mark_failed_receipts(&mut trace);
        let outcomes = trace.iter().filter(|event| event.is_crossing()).filter_map(TraceEvent::outcome);
        assert_eq!(Vec::from_iter(outcomes), ["success", "timeout", "error", "success"]);
    }

    #[test]
    fn a_turn_is_marked_by_what_the_customer_met() {
        use TurnMark::*;
        let clarify = || ("decision", json!({"decision": "clarify"}));
        let repair = |name: &str| ("decision", json!({"decision": "repair", "repair": name}));
        for (events, marks) in [
            (vec![], vec![Taken]),
            (vec![clarify()], vec![Taken, NotUnderstood]),
            (vec![clarify(), repair("not_understood")], vec![Taken, NotUnderstood]),
            (vec![clarify(), repair("small_talk")], vec![Taken]),
            (vec![("validation_failed", json!({}))], vec![Taken, NotUnderstood]),
            (vec![("tool_call", json!({"success": false}))], vec![Taken, Error]),
            (vec![("turn_failed", json!({"code": STALE_ANSWER}))], vec![Taken]),
        ] {
            assert_eq!(Vec::from_iter(TurnOutcome::of(&trace(&events)).marks(1)), marks, "{events:?}");
        }
    }
}

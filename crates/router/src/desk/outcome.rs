//! What followed a decision, as far as the desk may know it.

use baton_engine::{Event, Message, Role, Status, TraceEvent, TraceKind, UNMATCHED};
use baton_store::{Page, TenantId};

use crate::queries::conversations::TurnRecord;
use crate::{Case, Error, Result, Router};

pub struct CaseOutcome {
    /// No rule took the decision.
    pub is_unmatched: bool,
    /// Each tool that was called, and whether it succeeded.
    pub calls: Vec<(String, bool)>,
    /// Only the escalating agent's, and none if it kept its messages from the desk.
    pub messages: Vec<Message>,
    pub agent: String,
    pub status: Status,
}

impl Router {
    /// `turn` is the one that resolved the case.
    pub async fn case_outcome(&self, tenant: TenantId, case: &Case, turn: i32) -> Result<CaseOutcome> {
        let (store, conversation) = (self.store.tenant(tenant), case.row.conversation);
        let row =
            store.turns(conversation, Page { after: Some(turn - 1), limit: 1, descending: false }).await?.items.pop();
        let (row, trace) = row.zip(store.turn_trace(conversation, turn).await?).ok_or(Error::NotFound("escalation"))?;
        let TurnRecord { events, agent, status, .. } = TurnRecord::read(row)?;
        let trace: Vec<TraceEvent> = serde_json::from_str(&trace)?;

        let is_unmatched =
            trace.iter().any(|event| event.kind == TraceKind::EscalationResolved && event.outcome() == Some(UNMATCHED));
        let calls = trace.iter().filter(|event| event.kind == TraceKind::ToolCall).filter_map(TraceEvent::call_result);
        let calls = calls.filter_map(|call| Some((call.tool?, call.success))).collect();
        let is_readable = |message: &&Message| {
            message.role == Role::Assistant && message.agent == case.details.agent && !case.details.messages.is_empty()
        };
        let messages = events.iter().filter_map(Event::message).filter(is_readable).cloned().collect();
        Ok(CaseOutcome { is_unmatched, calls, messages, agent, status })
    }
}

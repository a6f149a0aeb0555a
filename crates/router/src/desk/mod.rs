//! The human desk: what a person may read of an escalation, and what they may do.

mod changes;
mod claims;
mod outcome;
mod reading;

use std::sync::Arc;

use baton_engine::{DeskCase, Input, Message, Ranges, Refusal, Role, limits};
use baton_store::{EscalationRow, Page, Part, QueueFilter, QueuePlace, SupportAgent, TenantId};
use serde_json::{Map, Value};
use uuid::Uuid;

pub(crate) use self::changes::escalation_changes;
pub use self::claims::ClaimRequest;
pub use self::outcome::CaseOutcome;
pub use self::reading::{Readable, Reader, Reading};
use crate::intake::submit::Handling;
use crate::{Account, Error, Result, Router, Submission, TurnView};

/// An escalation. Its values are in stored form, and a [`Reading`] shows them.
pub struct Case {
    pub row: EscalationRow,
    pub details: DeskCase,
}

impl Case {
    fn read(row: EscalationRow) -> Result<Case> {
        Ok(Case { details: serde_json::from_str(&row.details)?, row })
    }
}

pub enum DeskAction {
    Say { name: Option<String>, text: String },
    Resolve { decision: String, fields: Map<String, Value> },
}

impl Router {
    pub async fn case(&self, tenant: TenantId, id: Uuid) -> Result<Case> {
        Case::read(self.store.tenant(tenant).escalation(id).await?.ok_or(Error::NotFound("escalation"))?)
    }

    pub async fn cases(&self, tenant: TenantId, filter: QueueFilter<'_>, page: Page<QueuePlace>) -> Result<Part<Case>> {
        let Part { items, is_cut } = self.store.tenant(tenant).escalations(filter, page).await?;
        Ok(Part { items: items.into_iter().map(Case::read).collect::<Result<_>>()?, is_cut })
    }

    /// What the escalation let through of the earlier messages, and all that has been said during it.
    pub async fn case_messages(
        &self,
        tenant: TenantId,
        case: &Case,
        mut page: Page<u32>,
    ) -> Result<Part<(u32, Message)>> {
        let mut numbers = case.details.messages.newest(limits::TRANSCRIPT_MESSAGES);
        numbers.add(&Ranges::between(case.details.since, case.row.end_message.map_or(u32::MAX, |end| end as u32)));
        loop {
            let wanted = match page.after {
                Some(after) if page.descending => numbers.within(0, after),
                after => numbers.within(after.map_or(0, |after| after.saturating_add(1)), u32::MAX),
            };
            let mut read = self.messages(tenant, case.row.conversation, &wanted, page.descending).await?;
            page.after = read.items.last().map(|(number, _)| *number);
            read.items.retain(|(_, message)| message.role != Role::Tool);
            if !read.items.is_empty() || !read.is_cut || page.after.is_none() {
                return Ok(read);
            }
        }
    }

    /// Goes through the same ordering as the customer's messages.
    pub async fn act_on_case(
        self: &Arc<Self>,
        tenant: &Arc<Account>,
        id: Uuid,
        person: SupportAgent,
        action: DeskAction,
        idempotency_key: Option<String>,
    ) -> Result<TurnView> {
        let row = self.store.tenant(tenant.id).escalation(id).await?.ok_or(Error::NotFound("escalation"))?;
        if row.resolved_at.is_some() && idempotency_key.is_none() {
            return Err(Error::Refused(Refusal::already_resolved()));
        }
        claims::check_may_act(row.claim.as_ref(), &person).map_err(Error::Refused)?;
        let escalation = row.number as u32;
        let input = match action {
            DeskAction::Say { name, text } => {
                let name = name.or(row.claim.map(|claim| claim.name)).unwrap_or("Support".into());
                Input::DeskMessage { escalation, name, text }
            }
            DeskAction::Resolve { decision, fields } => Input::Resolve { escalation, decision, fields },
        };
        let submission = Submission { input, answers_turn: None, by_token: false, idempotency_key, parent: None };
        let submitted = self
            .submit_as(tenant, row.conversation, submission, Handling { by: Some(person), ..Handling::default() })
            .await?;
        submitted.outcome().await
    }
}

//! The human desk: what a person may read of an escalation, and what they may do.

use std::sync::Arc;

use baton_abl::settings::Desk;
use baton_engine::{DeskCase, Input, Message, Ranges, Refusal, Role, limits};
use baton_privacy::{map_strings, show_tokens};
use baton_store::{EscalationRow, Page, Part, TenantId};
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::{Account, Deployed, Error, Result, Router, Submission, TurnView};

/// An escalation. Its values hold tokens, except those that the project reveals to its desk.
pub struct Case {
    pub row: EscalationRow,
    pub details: DeskCase,
}

pub enum DeskAction {
    Say { name: Option<String>, text: String },
    Resolve { decision: String, fields: Map<String, Value> },
}

impl Deployed {
    /// The settings of an outside desk, or else of Baton's own.
    pub(crate) fn desk(&self, connection: Option<&String>) -> &Desk {
        let settings = &self.project.program.settings;
        connection.and_then(|name| settings.connections.get(name)).unwrap_or(&settings.desk)
    }
}

impl Router {
    /// Revealed values are opened only for one case at a time, never for a list.
    async fn case_from(&self, tenant: TenantId, row: EscalationRow, reveals: bool) -> Result<Case> {
        let mut details: DeskCase = serde_json::from_str(&row.details)?;
        let vault = if reveals && !details.revealed.is_empty() {
            Some(self.vault(tenant, row.conversation).await?)
        } else {
            None
        };
        let with_tokens = |value: &Value| map_strings(value, &mut |text| show_tokens(text).into());
        for (key, value) in &mut details.context {
            *value = vault
                .as_ref()
                .filter(|_| details.revealed.contains(key))
                .map_or_else(|| with_tokens(value), |vault| vault.open(value));
        }
        details
            .metadata
            .values_mut()
            .chain(details.user_info.values_mut())
            .for_each(|value| *value = with_tokens(value));
        Ok(Case { row, details })
    }

    pub async fn case(&self, tenant: TenantId, id: Uuid, reveals: bool) -> Result<Case> {
        let row = self.store.tenant(tenant).escalation(id).await?.ok_or(Error::NotFound("escalation"))?;
        self.case_from(tenant, row, reveals).await
    }

    pub async fn cases(
        &self,
        tenant: TenantId,
        statuses: &[&str],
        conversation: Option<Uuid>,
        page: Page<Uuid>,
    ) -> Result<Part<Case>> {
        let Part { items, is_cut } = self.store.tenant(tenant).escalations(statuses, conversation, page).await?;
        let cases = items.into_iter().map(|row| self.case_from(tenant, row, false));
        Ok(Part { items: futures::future::try_join_all(cases).await?, is_cut })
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

    /// With no `person`, puts the case back in the queue.
    pub async fn claim_case(&self, tenant: TenantId, id: Uuid, person: Option<&str>, reveals: bool) -> Result<Case> {
        let claimed = self.store.tenant(tenant).claim_escalation(id, person).await?;
        let case = self.case(tenant, id, reveals).await?;
        match case.row.resolved_at {
            _ if claimed => Ok(case),
            Some(_) => Err(Error::Refused(Refusal::already_resolved())),
            None => Err(Error::Refused(Refusal::new(
                "escalation_already_claimed",
                "someone else has claimed this escalation",
            ))),
        }
    }

    /// Goes through the same ordering as the customer's messages.
    pub async fn act_on_case(
        self: &Arc<Self>,
        tenant: &Arc<Account>,
        id: Uuid,
        action: DeskAction,
        idempotency_key: Option<String>,
    ) -> Result<TurnView> {
        let row = self.store.tenant(tenant.id).escalation(id).await?.ok_or(Error::NotFound("escalation"))?;
        if row.resolved_at.is_some() && idempotency_key.is_none() {
            return Err(Error::Refused(Refusal::already_resolved()));
        }
        let escalation = row.number as u32;
        let input = match action {
            DeskAction::Say { name, text } => {
                Input::DeskMessage { escalation, name: name.or(row.claimed_by).unwrap_or("Support".into()), text }
            }
            DeskAction::Resolve { decision, fields } => Input::Resolve { escalation, decision, fields },
        };
        let submission = Submission { input, answers_turn: None, by_token: false, idempotency_key, parent: None };
        let submitted = self.submit(tenant, row.conversation, submission).await?;
        submitted.outcome().await
    }
}

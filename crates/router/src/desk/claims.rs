//! Who holds a case. A claim belongs to the credential that made it.

use baton_engine::Refusal;
use baton_store::{CaseClaim, ClaimAction, EscalationRow, SupportAgent, TenantId};
use uuid::Uuid;

use crate::{Case, Error, Result, Router};

pub struct ClaimRequest {
    /// What the customer sees. The credential's own name, unless set.
    pub name: Option<String>,
    pub takes_over: bool,
}

fn taken(claim: &CaseClaim) -> Refusal {
    let who = claim.holder.as_ref().map_or(&claim.name, |holder| &holder.name);
    Refusal::new("escalation_already_claimed", format!("{who} has claimed this escalation"))
}

/// Anyone may act on a case that no credential holds, as an outside desk does that never claims.
pub(super) fn check_may_act(claim: Option<&CaseClaim>, person: &SupportAgent) -> std::result::Result<(), Refusal> {
    match claim {
        Some(claim) if claim.holder.is_some() && !claim.is_held_by(person) => Err(taken(claim)),
        _ => Ok(()),
    }
}

/// The claim that follows `request`, and what to record it as.
fn next_claim(
    current: Option<&CaseClaim>,
    person: &SupportAgent,
    request: &ClaimRequest,
) -> std::result::Result<(CaseClaim, ClaimAction), Refusal> {
    let own_name = current.filter(|claim| claim.is_held_by(person)).map(|claim| &claim.name);
    let name = request.name.as_ref().or(own_name).unwrap_or(&person.name).clone();
    // An outside desk may have one key for all its people, and tell them apart by name.
    let rival = current.filter(|claim| claim.name != name || check_may_act(current, person).is_err());
    let action = match rival {
        None => ClaimAction::Claimed,
        Some(_) if request.takes_over => ClaimAction::TakenOver,
        Some(claim) => return Err(taken(claim)),
    };
    Ok((CaseClaim { name, holder: Some(person.clone()) }, action))
}

impl Router {
    pub async fn claim_case(
        &self,
        tenant: TenantId,
        id: Uuid,
        person: &SupportAgent,
        request: ClaimRequest,
    ) -> Result<Case> {
        let change = |row: &EscalationRow| {
            next_claim(row.claim.as_ref(), person, &request).map(|(claim, action)| (Some(claim), action))
        };
        self.change_claim(tenant, id, person, change).await
    }

    /// Puts the case back in the queue.
    pub async fn release_case(&self, tenant: TenantId, id: Uuid, person: &SupportAgent) -> Result<Case> {
        let change =
            |row: &EscalationRow| check_may_act(row.claim.as_ref(), person).map(|()| (None, ClaimAction::Released));
        self.change_claim(tenant, id, person, change).await
    }

    /// Decides again whenever a colleague has changed the claim in between.
    async fn change_claim(
        &self,
        tenant: TenantId,
        id: Uuid,
        person: &SupportAgent,
        change: impl Fn(&EscalationRow) -> std::result::Result<(Option<CaseClaim>, ClaimAction), Refusal>,
    ) -> Result<Case> {
        loop {
            let case = self.case(tenant, id).await?;
            if case.row.resolved_at.is_some() {
                return Err(Error::Refused(Refusal::already_resolved()));
            }
            let (claim, action) = change(&case.row).map_err(Error::Refused)?;
            if claim == case.row.claim {
                return Ok(case);
            }
            if self.store.tenant(tenant).replace_claim(&case.row, claim.as_ref(), person, action).await? {
                return self.case(tenant, id).await;
            }
        }
    }

    /// Notes that the holder has read the messages up to the number `through`.
    pub async fn mark_case_read(&self, tenant: TenantId, id: Uuid, person: &SupportAgent, through: u32) -> Result<()> {
        let case = self.case(tenant, id).await?;
        check_may_act(case.row.claim.as_ref(), person).map_err(Error::Refused)?;
        Ok(self.store.tenant(tenant).mark_read(id, through.into()).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn person(id: &str) -> SupportAgent {
        SupportAgent { id: id.into(), name: format!("{id} shift") }
    }

    #[test]
    fn a_claim_changes_hands_only_on_purpose() {
        use ClaimAction::*;
        let claim = |holder: Option<&str>| Some(CaseClaim { name: "Support".into(), holder: holder.map(person) });
        for (current, name, takes_over, expected) in [
            (None, None, false, Some(("day shift", Claimed))),
            (None, Some("Support"), true, Some(("Support", Claimed))),
            (claim(Some("day")), None, false, Some(("Support", Claimed))),
            (claim(Some("day")), Some("Billing"), false, None),
            (claim(Some("night")), Some("Support"), false, None),
            (claim(Some("night")), None, true, Some(("day shift", TakenOver))),
            // The first version kept only the name.
            (claim(None), Some("Support"), false, Some(("Support", Claimed))),
            (claim(None), None, false, None),
        ] {
            let request = ClaimRequest { name: name.map(String::from), takes_over };
            let next = next_claim(current.as_ref(), &person("day"), &request).ok();
            let next = next.as_ref().map(|(claim, action)| (claim.name.as_str(), *action));
            assert_eq!(next, expected, "{current:?} {name:?} {takes_over}");
        }
    }
}

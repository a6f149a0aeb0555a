//! Single sign-on: a tenant's identity provider, and the role that a person's groups give them.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use baton_connect::{OidcChallenge, OidcClient, OidcError, Profile};
use baton_engine::Refusal;
use baton_store::{Actor, Person, SealedKind, TenantId};
use chrono::{DateTime, Duration, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::{Account, Error, Result, Router};

pub const SIGN_IN_RATE_EXCEEDED: &str = "sign_in_rate_exceeded";

const SHELF: SealedKind = SealedKind::IdentityProviders;
/// A tenant has one provider, which is stored under this name.
const NAME: &str = "oidc";
const TICKET_LIFE: Duration = Duration::minutes(15);

#[derive(Serialize, Deserialize)]
pub struct IdentityProvider {
    pub client: OidcClient,
    pub groups: Groups,
}

/// The groups that give each role.
#[derive(Serialize, Deserialize)]
pub struct Groups {
    pub admin: Vec<String>,
    pub operator: Vec<String>,
    pub desk: Vec<String>,
}

impl Groups {
    fn strongest_role(&self, own: &[String]) -> Option<&'static str> {
        let roles = [("admin", &self.admin), ("operator", &self.operator), ("desk", &self.desk)];
        roles.into_iter().find(|(_, groups)| groups.iter().any(|group| own.contains(group))).map(|(role, _)| role)
    }
}

/// A sign-in that is under way. The browser holds it sealed, so any replica can finish it and nothing is stored.
#[derive(Serialize, Deserialize)]
struct Ticket {
    challenge: OidcChallenge,
    provider_updated_at: DateTime<Utc>,
    expires_at: DateTime<Utc>,
}

fn ticket_place(tenant: TenantId) -> Vec<u8> {
    format!("sign-in\0{}", tenant.0).into_bytes()
}

fn refused(code: &str, message: impl Into<String>) -> Error {
    Error::Refused(Refusal::new(code, message.into()))
}

impl From<OidcError> for Error {
    fn from(error: OidcError) -> Error {
        refused("identity_provider_failed", error.to_string())
    }
}

fn no_role(Profile { name, groups, .. }: &Profile, claim: &str) -> Error {
    const MOST_SHOWN: usize = 10;
    let sent = match groups.as_deref() {
        None => format!("sent no claim named `{claim}`"),
        Some([]) => "listed no groups".into(),
        Some(groups) => format!("listed {}", groups[..groups.len().min(MOST_SHOWN)].join(", ")),
    };
    refused("no_role", format!("no group gives {name} a role here, so ask an admin for one. The provider {sent}"))
}

impl Router {
    /// With the time when it was last set.
    pub async fn identity_provider(&self, tenant: TenantId) -> Result<Option<(IdentityProvider, DateTime<Utc>)>> {
        let found = self.store.tenant(tenant).sealed(SHELF, Some(NAME)).await?.pop();
        let Some((_, updated_at, sealed)) = found else { return Ok(None) };
        let plain =
            self.master_key.open(&SHELF.keyed_table().place(tenant, &[NAME]), &sealed.wrapped_key, &sealed.bytes)?;
        Ok(Some((serde_json::from_slice(&plain)?, updated_at)))
    }

    /// Refused unless a sign-in could start with it.
    pub async fn set_identity_provider(
        &self,
        account: &Account,
        actor: Actor<'_>,
        provider: &IdentityProvider,
    ) -> Result<()> {
        self.outbound(account).await?.start_sign_in(&provider.client).await?;
        let details = json!({"issuer": provider.client.issuer, "roles": provider.groups});
        self.put_sealed(account.id, actor, SHELF, NAME, &serde_json::to_vec(provider)?, details).await
    }

    pub async fn remove_identity_provider(&self, tenant: TenantId, actor: Actor<'_>) -> Result<()> {
        self.remove_sealed(tenant, actor, SHELF, NAME).await
    }

    /// An unknown tenant gets the same answer as one with no provider.
    async fn provider_of(&self, tenant: &str) -> Result<(Arc<Account>, IdentityProvider, DateTime<Utc>)> {
        let missing = || Error::NotFound("tenant with single sign-on");
        let alone = self.tenant_lookup.lock().await;
        let row = self.store.tenants_named(Some(tenant)).await?.pop().ok_or_else(missing)?;
        let (provider, updated_at) = self.identity_provider(row.id).await?.ok_or_else(missing)?;
        drop(alone);
        let account = self.account(row.id).await?;
        if !account.meter.lock().admits_sign_in() {
            return Err(refused(SIGN_IN_RATE_EXCEEDED, "too many people are signing in; try again in a moment"));
        }
        Ok((account, provider, updated_at))
    }

    fn seal_ticket(&self, tenant: TenantId, ticket: &Ticket) -> Result<String> {
        let (key, bytes) = self.master_key.seal(&ticket_place(tenant), &serde_json::to_vec(ticket)?);
        Ok([key, bytes].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join("."))
    }

    fn open_ticket(&self, tenant: TenantId, sealed: &str) -> Option<Ticket> {
        let (key, bytes) = sealed.split_once('.')?;
        let [key, bytes] = [key, bytes].map(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
        serde_json::from_slice(&self.master_key.open(&ticket_place(tenant), &key?, &bytes?).ok()?).ok()
    }

    /// Gives the provider's page, and the ticket that finishes the sign-in.
    pub async fn start_sign_in(&self, tenant: &str) -> Result<(String, String)> {
        let (account, provider, provider_updated_at) = self.provider_of(tenant).await?;
        let (url, challenge) = self.outbound(&account).await?.start_sign_in(&provider.client).await?;
        let ticket = Ticket { challenge, provider_updated_at, expires_at: Utc::now() + TICKET_LIFE };
        Ok((url, self.seal_ticket(account.id, &ticket)?))
    }

    pub async fn finish_sign_in(
        &self,
        tenant: &str,
        ticket: &str,
        state: &str,
        code: String,
    ) -> Result<(Arc<Account>, Person)> {
        let (account, IdentityProvider { client, groups }, provider_updated_at) = self.provider_of(tenant).await?;
        let is_valid = |ticket: &Ticket| {
            ticket.challenge.state == state
                && ticket.provider_updated_at == provider_updated_at
                && ticket.expires_at > Utc::now()
        };
        let ticket = self.open_ticket(account.id, ticket).filter(is_valid);
        let ticket =
            ticket.ok_or_else(|| refused("sign_in_expired", "this sign-in has expired, or began elsewhere"))?;

        let profile = self.outbound(&account).await?.finish_sign_in(&client, ticket.challenge, code).await?;
        let role = groups.strongest_role(profile.groups.as_deref().unwrap_or_default());
        let role = role.ok_or_else(|| no_role(&profile, &client.groups_claim))?;
        // Only the issuer and the subject together never change, and never pass to someone else.
        let mut id = [0; 16];
        blake3::Hasher::new()
            .update(&serde_json::to_vec(&(&client.issuer, &profile.subject))?)
            .finalize_xof()
            .fill(&mut id);
        let Profile { name, email, .. } = profile;
        Ok((
            account,
            Person { id: Uuid::from_bytes(id), name, email, issuer: client.issuer, role, provider_updated_at },
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_strongest_role_of_a_persons_groups_is_theirs() {
        let names = |text: &str| Vec::from_iter(text.split_whitespace().map(String::from));
        let groups = Groups { admin: names("platform"), operator: names("leads qa"), desk: names("support leads") };
        for (own, role) in [
            ("support", Some("desk")),
            ("support qa", Some("operator")),
            ("leads", Some("operator")),
            ("support platform", Some("admin")),
            ("Platform admin", None),
            ("", None),
        ] {
            assert_eq!(groups.strongest_role(&names(own)), role, "{own}");
        }
    }
}

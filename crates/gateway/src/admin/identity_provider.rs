//! The settings of a tenant's OpenID Connect provider.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use baton_connect::OidcClient;
use baton_router::Groups;
use chrono::{DateTime, Utc};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use crate::access::AdminKey;
use crate::access::body::Body;
use crate::app::App;
use crate::http::problem::{ApiResult, Problem};
use crate::http::validate::checked_name;

const BODY_BYTES: usize = 32 << 10;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProviderSettings {
    /// Exactly as the provider's `/.well-known/openid-configuration` gives it.
    issuer: String,
    client_id: String,
    /// Left out, the stored one stays, if the issuer and the client id do. An empty one is none.
    client_secret: Option<String>,
    /// The server's address as people reach it, then `/console/sso/` and the tenant's name.
    redirect_uri: String,
    /// Asked for beside `openid`. `profile` and `email` unless set.
    scopes: Option<Vec<String>>,
    /// The claim that lists a person's groups, or a path such as `realm_access.roles`. `groups` unless set.
    groups_claim: Option<String>,
    roles: RoleGroups,
}

/// The groups that give each role. A person in none of them cannot sign in.
#[derive(Default, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct RoleGroups {
    admin: Vec<String>,
    operator: Vec<String>,
    desk: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct IdentityProvider {
    issuer: String,
    client_id: String,
    has_client_secret: bool,
    redirect_uri: String,
    scopes: Vec<String>,
    groups_claim: String,
    roles: RoleGroups,
    updated_at: DateTime<Utc>,
}

/// Each tenant has an address of its own, so that a code from one tenant's provider is never sent to another's.
fn is_redirect_of(tenant: &str, uri: &str) -> bool {
    let Ok(url) = Url::parse(uri) else { return false };
    let named = url.path().strip_prefix("/console/sso/").filter(|name| !name.contains('/'));
    ["http", "https"].contains(&url.scheme())
        && url.query().is_none()
        && url.fragment().is_none()
        && named.is_some_and(|name| percent_decode_str(name).eq(tenant.bytes()))
}

fn checked_names(what: &str, names: Vec<String>) -> ApiResult<Vec<String>> {
    names.into_iter().map(|name| checked_name(what, name)).collect()
}

impl ProviderSettings {
    fn checked(self, tenant: &str, stored: Option<OidcClient>) -> ApiResult<baton_router::IdentityProvider> {
        if !is_redirect_of(tenant, &self.redirect_uri) {
            let detail = format!("`redirect_uri` must be the server's address, followed by /console/sso/{tenant}");
            return Err(Problem::invalid("invalid_field", detail));
        }
        let RoleGroups { admin, operator, desk } = self.roles;
        if admin.is_empty() && operator.is_empty() && desk.is_empty() {
            return Err(Problem::invalid("invalid_field", "`roles` names no group, so no one could sign in"));
        }
        let groups = Groups {
            admin: checked_names("roles.admin", admin)?,
            operator: checked_names("roles.operator", operator)?,
            desk: checked_names("roles.desk", desk)?,
        };
        let same = stored.filter(|stored| stored.issuer == self.issuer && stored.client_id == self.client_id);
        let mut scopes = self.scopes.unwrap_or_else(|| vec!["profile".into(), "email".into()]);
        scopes.retain(|scope| scope != "openid");
        let client = OidcClient {
            issuer: self.issuer,
            client_id: checked_name("client_id", self.client_id)?,
            client_secret: self.client_secret.or_else(|| same?.client_secret).filter(|secret| !secret.is_empty()),
            redirect_uri: self.redirect_uri,
            scopes: checked_names("scopes", scopes)?,
            groups_claim: checked_name("groups_claim", self.groups_claim.unwrap_or("groups".into()))?,
        };
        Ok(baton_router::IdentityProvider { client, groups })
    }
}

/// Set the identity provider that people sign in to the console with
///
/// Refused if its configuration cannot be read. Everyone who signed in under the earlier settings is signed out.
#[utoipa::path(put, path = "/v1/identity-provider", operation_id = "set_identity_provider", security(("key" = ["admin"])), request_body = ProviderSettings, responses((status = 204, description = "Sealed and stored.")))]
pub(crate) async fn set(
    State(app): State<App>,
    key: AdminKey,
    Body(settings): Body<ProviderSettings, BODY_BYTES>,
) -> ApiResult<StatusCode> {
    key.0.require_recent_sign_in()?;
    let tenant = &key.0.tenant;
    let stored = app.router.identity_provider(tenant.id).await?.map(|(stored, _)| stored.client);
    app.router.set_identity_provider(tenant, key.0.actor(), &settings.checked(&tenant.name, stored)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read the identity provider's settings
#[utoipa::path(get, path = "/v1/identity-provider", operation_id = "get_identity_provider", security(("key" = ["admin"])), responses((status = 200, body = IdentityProvider, description = "Without the client's secret.")))]
pub(crate) async fn get(State(app): State<App>, key: AdminKey) -> ApiResult<Json<IdentityProvider>> {
    let found = app.router.identity_provider(key.0.tenant.id).await?;
    let (provider, updated_at) = found.ok_or_else(|| Problem::not_found("identity provider"))?;
    let OidcClient { issuer, client_id, client_secret, redirect_uri, scopes, groups_claim } = provider.client;
    let Groups { admin, operator, desk } = provider.groups;
    Ok(Json(IdentityProvider {
        issuer,
        client_id,
        has_client_secret: client_secret.is_some(),
        redirect_uri,
        scopes,
        groups_claim,
        roles: RoleGroups { admin, operator, desk },
        updated_at,
    }))
}

/// Turn single sign-on off
#[utoipa::path(delete, path = "/v1/identity-provider", operation_id = "remove_identity_provider", security(("key" = ["admin"])), responses((status = 204, description = "Removed. Everyone who signed in with it is signed out.")))]
pub(crate) async fn remove(State(app): State<App>, key: AdminKey) -> ApiResult<StatusCode> {
    app.router.remove_identity_provider(key.0.tenant.id, key.0.actor()).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_must_be_the_tenants_own() {
        assert!(is_redirect_of("acme", "https://baton.example.com/console/sso/acme"));
        assert!(is_redirect_of("a/b c", "http://localhost:8080/console/sso/a%2Fb%20c"));
        for uri in [
            "https://baton.example.com/console/sso/other",
            "https://baton.example.com/console/sso/acme/../other",
            "https://baton.example.com/console/sso/acme?next=x",
            "https://baton.example.com/console",
            "ftp://baton.example.com/console/sso/acme",
            "/console/sso/acme",
        ] {
            assert!(!is_redirect_of("acme", uri), "{uri}");
        }
    }
}

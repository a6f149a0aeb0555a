//! Signing a person in with OpenID Connect: the authorization code flow, with PKCE.

use std::error::Error;

use futures::future::BoxFuture;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim, CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce,
    OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::http::{Attempt, body_of};
use crate::{Outbound, within};

/// Baton, as it is registered with a provider.
#[derive(Serialize, Deserialize)]
pub struct OidcClient {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub redirect_uri: String,
    /// Beside `openid`.
    pub scopes: Vec<String>,
    /// A claim's name, or a path such as `realm_access.roles`.
    pub groups_claim: String,
}

/// The random values that are made when a sign-in starts, and checked when it finishes.
#[derive(Serialize, Deserialize)]
pub struct OidcChallenge {
    pub state: String,
    nonce: String,
    verifier: String,
}

/// A person, as the provider describes them.
pub struct Profile {
    pub subject: String,
    pub name: String,
    pub email: Option<String>,
    /// `None` when the provider sent no such claim.
    pub groups: Option<Vec<String>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OidcError(String);

/// Names the step that failed, and then each cause.
fn failed<E: Error + 'static>(step: &'static str) -> impl FnOnce(E) -> OidcError {
    const MOST_CHARS: usize = 400;
    move |error| {
        let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
        let causes = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        OidcError(format!("{step}: {}", causes.chars().take(MOST_CHARS).collect::<String>()))
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    claims: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

type WholeIdToken = IdToken<OtherClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;
type Discovered =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

impl Profile {
    fn read(claims: &Value, groups_claim: &str) -> Profile {
        const MOST_CHARS: usize = 200;
        let text = |claim: &str| {
            let printable = claims[claim].as_str()?.trim().chars().filter(|character| !character.is_control());
            Some(printable.take(MOST_CHARS).collect::<String>()).filter(|text| !text.is_empty())
        };
        // A claim's own name may have dots, as in `https://example.com/groups`.
        let nested = || groups_claim.split('.').try_fold(claims, |value, key| value.get(key));
        let groups = claims.get(groups_claim).or_else(nested).map(|groups| {
            let listed = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
            listed.iter().filter_map(Value::as_str).map(String::from).collect()
        });
        Profile {
            subject: claims["sub"].as_str().unwrap_or_default().into(),
            name: ["name", "preferred_username", "email", "sub"].into_iter().find_map(text).unwrap_or_default(),
            email: text("email"),
            groups,
        }
    }
}

/// Sends the library's requests through the guard.
struct Transport<'a>(&'a Outbound);

impl<'c> AsyncHttpClient<'c> for Transport<'_> {
    type Error = OidcError;
    type Future = BoxFuture<'c, Result<HttpResponse, OidcError>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        const LIMIT_MS: u64 = 10_000;
        let Transport(outbound) = self;
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let url = outbound.guard.url(&head.uri.to_string()).await.map_err(|failure| OidcError(failure.detail))?;
            if url.scheme() != "https" && !outbound.guard.is_internal(&url).await {
                return Err(OidcError("a provider outside BATON_ALLOW_OUTBOUND must use https".into()));
            }
            let exchange = async {
                let sent = outbound.pinned.request(head.method, url).headers(head.headers).body(body).send().await;
                let reply = sent.map_err(|error| Attempt::from(error).failure)?;
                let mut response = HttpResponse::default();
                *response.status_mut() = reply.status();
                *response.headers_mut() = reply.headers().clone();
                *response.body_mut() = body_of(reply, &drop).await.map_err(|attempt| attempt.failure)?;
                Ok(response)
            };
            within(LIMIT_MS, exchange).await.map_err(|failure| OidcError(failure.detail))
        })
    }
}

impl Outbound {
    /// Read at each step, so that a key which the provider has just changed is known.
    async fn discover(&self, client: &OidcClient) -> Result<Discovered, OidcError> {
        let issuer = IssuerUrl::new(client.issuer.clone()).map_err(failed("the issuer is not a URL"))?;
        let redirect = RedirectUrl::new(client.redirect_uri.clone()).map_err(failed("the redirect is not a URL"))?;
        let metadata = CoreProviderMetadata::discover_async(issuer, &Transport(self))
            .await
            .map_err(failed("the provider's configuration could not be read"))?;

        // The browser is sent there, so it must not be a `javascript:` address.
        if !["https", metadata.issuer().url().scheme()].contains(&metadata.authorization_endpoint().url().scheme()) {
            return Err(OidcError("the provider's sign-in page must use https".into()));
        }
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let (id, secret) = (ClientId::new(client.client_id.clone()), client.client_secret.clone());
        Ok(CoreClient::from_provider_metadata(metadata, id, secret.map(ClientSecret::new))
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(redirect))
    }

    /// The provider's page to send the person to.
    pub async fn start_sign_in(&self, client: &OidcClient) -> Result<(String, OidcChallenge), OidcError> {
        let provider = self.discover(client).await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state, nonce) = provider
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(client.scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        let (state, nonce, verifier) = (state.into_secret(), nonce.secret().clone(), verifier.into_secret());
        Ok((url.into(), OidcChallenge { state, nonce, verifier }))
    }

    /// Trades the code that the person came back with for who they are.
    pub async fn finish_sign_in(
        &self,
        client: &OidcClient,
        challenge: OidcChallenge,
        code: String,
    ) -> Result<Profile, OidcError> {
        let (provider, transport) = (self.discover(client).await?, Transport(self));
        let tokens = provider
            .exchange_code(AuthorizationCode::new(code))
            .map_err(failed("the provider gives no tokens"))?
            .set_pkce_verifier(PkceCodeVerifier::new(challenge.verifier))
            .request_async(&transport)
            .await
            .map_err(failed("the provider did not take the code"))?;

        // The library's own type for the token drops every claim that is not standard.
        let token = tokens.id_token().ok_or_else(|| OidcError("the provider sent no ID token".into()))?;
        let token: WholeIdToken = token.to_string().parse().map_err(failed("the ID token is malformed"))?;
        let verified = token
            .into_claims(&provider.id_token_verifier(), &Nonce::new(challenge.nonce))
            .map_err(failed("the ID token is not valid"))?;
        let mut claims = json!(verified);

        // Many providers keep the ID token small, and give the rest only when asked.
        let is_whole = claims["name"].is_string() && Profile::read(&claims, &client.groups_claim).groups.is_some();
        if !is_whole && provider.user_info_url().is_some() {
            let info: UserInfoClaims<OtherClaims, CoreGenderClaim> = provider
                .user_info(tokens.access_token().clone(), Some(verified.subject().clone()))
                .map_err(failed("the provider describes no one"))?
                .request_async(&transport)
                .await
                .map_err(failed("the provider did not describe the person"))?;
            for (name, value) in json!(info).as_object().into_iter().flatten() {
                if claims[name].is_null() {
                    claims[name] = value.clone();
                }
            }
        }
        Ok(Profile::read(&claims, &client.groups_claim))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_found_by_name_or_by_path_as_a_list_or_as_one() {
        let claims = json!({
            "groups": ["a", 7, "b"],
            "https://example.com/groups": ["c"],
            "realm_access": {"roles": ["d"]},
            "hd": "example.com",
        });
        let groups = |claim| Profile::read(&claims, claim).groups.map(|groups| groups.join(" "));
        assert_eq!(groups("groups").as_deref(), Some("a b"));
        assert_eq!(groups("https://example.com/groups").as_deref(), Some("c"));
        assert_eq!(groups("realm_access.roles").as_deref(), Some("d"));
        assert_eq!(groups("hd").as_deref(), Some("example.com"));
        assert_eq!(groups("roles"), None);
    }

    #[test]
    fn a_person_is_called_by_the_best_name_that_the_provider_gave() {
        let name = |claims| Profile::read(&claims, "groups").name;
        assert_eq!(name(json!({"sub": "7", "name": "Kim\u{0} Lee", "email": "kim@example.org"})), "Kim Lee");
        assert_eq!(name(json!({"sub": "7", "name": " ", "email": "kim@example.org"})), "kim@example.org");
        assert_eq!(name(json!({"sub": "7"})), "7");
    }
}

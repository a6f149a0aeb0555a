//! OAuth 2.0's client credentials grant, and the tokens that it has given.

use std::time::{Duration, Instant};

use baton_abl::program::{Auth, OAuthClient};
use baton_engine::Failure;

use crate::http::{malformed, send};
use crate::{Caller, Outbound};

/// The cache key of an access token: the tenant, and the credentials that it was issued for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Grant {
    tenant: String,
    client: OAuthClient,
    secret: String,
}

impl Grant {
    pub fn new(caller: &Caller, client: &OAuthClient, secret: String) -> Grant {
        Grant { tenant: caller.tenant.into(), client: client.clone(), secret }
    }
}

impl Outbound {
    pub(crate) async fn access_token(&self, grant: Grant) -> Result<String, Failure> {
        const MARGIN: Duration = Duration::from_secs(30);
        const LONGEST_LIFE: u64 = 86_400;
        if let Some((token, _)) = self.access_tokens.get(&grant).filter(|(_, lapses)| Instant::now() + MARGIN < *lapses)
        {
            return Ok(token);
        }
        let client = &grant.client;
        let scope = Some(client.scopes.join(" ")).filter(|scope| !scope.is_empty());
        let form = [
            ("grant_type", Some("client_credentials")),
            ("scope", scope.as_deref()),
            ("audience", client.audience.as_deref()),
            ("resource", client.resource.as_deref()),
        ];
        let form = Vec::from_iter(form.into_iter().filter_map(|(name, value)| Some((name, value?))));
        let encoded = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let request = self.pinned.post(self.guard.url(&client.token_url).await?).form(&form);
        let request = request.basic_auth(encoded(&client.client_id), Some(encoded(&grant.secret)));
        let given: serde_json::Value =
            serde_json::from_slice(&send(request, &drop).await.map_err(|attempt| attempt.failure)?).unwrap_or_default();
        let token =
            given["access_token"].as_str().ok_or_else(|| malformed("the token endpoint gave no access token"))?;
        let lifetime = Duration::from_secs(given["expires_in"].as_u64().unwrap_or(0).min(LONGEST_LIFE));
        self.access_tokens.insert(grant, (token.into(), Instant::now() + lifetime));
        Ok(token.into())
    }

    /// Whether a token was held, so that a call would now be made with another.
    pub(crate) fn drop_access_token(&self, auth: &Auth, caller: &Caller) -> bool {
        let Auth::ClientCredentials(client) = auth else { return false };
        let secret = caller.secrets.get(&client.secret).cloned().unwrap_or_default();
        self.access_tokens.remove(&Grant::new(caller, client, secret)).is_some()
    }
}

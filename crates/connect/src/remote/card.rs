//! An A2A agent's card, which says where and how to call it. An agent need not have one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use baton_engine::Failure;
use futures::TryStreamExt;
use moka::sync::Cache;
use serde_json::Value;
use url::Url;

use super::Call;
use crate::{CACHED, within};

const PATH: &str = "/.well-known/agent-card.json";
const FRESH_FOR: Duration = Duration::from_secs(60);
const LONGEST_WAIT_MS: u64 = 3_000;

/// What Baton uses of a card.
#[derive(Debug, PartialEq)]
pub(super) struct Card {
    /// Of the JSON-RPC interface.
    pub url: Url,
    pub tenant: Option<String>,
    pub streams: bool,
    pub pushes: bool,
    pub takes_data: bool,
}

/// By tenant and endpoint, each card and when it was read.
pub(crate) struct Cards(Cache<(String, Url), (Arc<Card>, Instant)>);

impl Default for Cards {
    fn default() -> Cards {
        Cards(Cache::new(CACHED))
    }
}

/// The endpoint may be the card's own address.
fn without_card_path(endpoint: &Url) -> Url {
    let mut base = endpoint.clone();
    base.set_path(endpoint.path().strip_suffix(PATH).unwrap_or(endpoint.path()));
    base
}

fn bare_path(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

impl Card {
    fn missing(endpoint: Url) -> Card {
        Card { url: endpoint, tenant: None, streams: false, pushes: false, takes_data: true }
    }

    /// `is_own` when it lies right under the endpoint. The card at the root of a host may be another agent's.
    fn parse(json: &Value, endpoint: &Url, is_own: bool) -> Option<Card> {
        let is_spoken = |interface: &&Value| {
            interface["protocolBinding"] == "JSONRPC"
                && interface["protocolVersion"].as_str().is_none_or(|version| version.starts_with('1'))
        };
        let interfaces = json["supportedInterfaces"].as_array()?.iter().filter(is_spoken);
        let interfaces = Vec::from_iter(
            interfaces.filter_map(|interface| Some((endpoint.join(interface["url"].as_str()?).ok()?, interface))),
        );
        let at_endpoint = interfaces.iter().find(|(url, _)| bare_path(url) == bare_path(endpoint));
        let (url, interface) = at_endpoint.or(interfaces.first().filter(|_| is_own))?;
        // Credentials go only to the host that the project names, whatever the card says.
        let moves = at_endpoint.is_none() && url.origin() == endpoint.origin();
        let is_json = |mode: &Value| {
            mode.as_str().is_some_and(|mode| mode.contains("json") || ["*/*", "application/*", "data"].contains(&mode))
        };
        Some(Card {
            url: if moves { url.clone() } else { endpoint.clone() },
            tenant: interface["tenant"].as_str().filter(|tenant| !tenant.is_empty()).map(String::from),
            streams: json["capabilities"]["streaming"] == true,
            pushes: json["capabilities"]["pushNotifications"] == true,
            takes_data: json["defaultInputModes"]
                .as_array()
                .is_none_or(|modes| modes.is_empty() || modes.iter().any(is_json)),
        })
    }
}

impl Call<'_> {
    /// With no card to be had, the endpoint is taken to be the JSON-RPC interface.
    pub(super) async fn card(&self) -> Arc<Card> {
        let (cards, endpoint) = (&self.outbound.cards.0, without_card_path(&self.url));
        let key = (self.caller.tenant.to_owned(), endpoint.clone());
        let known = cards.get(&key);
        if let Some((card, _)) = known.as_ref().filter(|(_, read_at)| read_at.elapsed() < FRESH_FOR) {
            return card.clone();
        }
        // The agent itself must be left time to answer.
        match within(LONGEST_WAIT_MS.min(self.request.timeout_ms / 3), self.find_card(&endpoint)).await {
            Ok(found) => {
                let card = Arc::new(found.unwrap_or_else(|| Card::missing(endpoint)));
                cards.insert(key, (card.clone(), Instant::now()));
                card
            }
            // An open task is still at the old card's address, and under its tenant.
            Err(_) => known.map_or_else(|| Card::missing(endpoint).into(), |(card, _)| card),
        }
    }

    /// Fetches the card. An error may be temporary, so the caller does not cache it as "no card".
    async fn find_card(&self, endpoint: &Url) -> Result<Option<Card>, Failure> {
        let version = [(a2a::SVC_PARAM_VERSION.into(), a2a::VERSION.into())];
        let headers = self.outbound.headers(&version, &self.request.auth, self.caller).await?;
        let own = bare_path(endpoint);
        for folder in std::iter::once(own).chain((!own.is_empty()).then_some("")) {
            let mut url = endpoint.clone();
            url.set_path(&format!("{folder}{PATH}"));
            let response = match self.send(self.outbound.pinned.get(url).headers(headers.clone())).await {
                Ok(response) => response,
                Err(attempt) if matches!(attempt.failure.status(), None | Some(401 | 429 | 502..=504)) => {
                    return Err(attempt.failure);
                }
                Err(_) => continue,
            };
            let json = self.documents(response).try_next().await.ok().flatten();
            if let Some(card) = json.and_then(|json| Card::parse(&json, endpoint, folder == own)) {
                return Ok(Some(card));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_card_moves_the_call_only_within_the_host_and_only_if_it_is_the_agents_own() {
        let endpoint = Url::parse("https://agents.example/claims").unwrap();
        for (listed, is_own, called) in [
            ("https://agents.example/claims/rpc", true, Some("https://agents.example/claims/rpc")),
            ("https://elsewhere.example/rpc", true, Some("https://agents.example/claims")),
            ("http://agents.example/rpc", true, Some("https://agents.example/claims")),
            ("http://localhost:9999/claims/", false, Some("https://agents.example/claims")),
            ("https://agents.example/loans", false, None),
        ] {
            let card = json!({"supportedInterfaces": [
                {"url": "https://agents.example/claims", "protocolBinding": "GRPC"},
                {"url": "https://agents.example/claims", "protocolBinding": "JSONRPC", "protocolVersion": "0.3"},
                {"url": listed, "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "north"},
            ]});
            let card = Card::parse(&card, &endpoint, is_own);
            assert_eq!(card.as_ref().map(|card| card.url.as_str()), called, "{listed}");
            assert!(card.is_none_or(|card| card.tenant.as_deref() == Some("north")));
        }
    }
}

//! Models, HTTP and MCP tools, and remote agents, behind one guarded outbound client. Knows nothing of the store.

mod authorities;
mod guard;
mod http;
mod intake;
mod mcp;
mod model;
mod oauth;
mod oidc;
mod proxy;
mod remote;
mod signature;
mod stand_in;
mod tool;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use authorities::read_authorities;
use baton_engine::{Failure, FailureKind, Timed};
pub use intake::Intake;
pub use ipnet::IpNet;
pub use model::{Finding, ModelTarget, Owner, Prices, Protocol, Provider, read_stream, write_follow_up};
use moka::sync::Cache;
pub use oidc::{OidcChallenge, OidcClient, OidcError, Profile};
pub use remote::{Callback, is_news};
pub use reqwest::Certificate;
pub use signature::signed_headers;
pub use stand_in::StandIn;

use self::guard::{Guard, Redirects};

/// The most that is read of any reply.
pub const REPLY_BYTES: usize = 1 << 20;

/// The most entries in each cache.
const CACHED: u64 = 10_000;

/// The plain values of the secrets that one request names.
pub type Secrets = HashMap<String, String>;

/// Who makes a call, and under which key a repeat of it can be recognised.
pub struct Caller<'a> {
    /// Keeps one tenant's breakers and tokens apart from another's.
    pub tenant: &'a str,
    pub project: &'a str,
    pub idempotency_key: &'a str,
    pub traceparent: Option<&'a str>,
    pub secrets: &'a Secrets,
    pub intake: Intake<'a>,
}

pub struct Outbound {
    guard: Guard,
    authorities: Vec<Certificate>,
    /// Follows redirects anywhere that the guard allows.
    roaming: reqwest::Client,
    /// For requests with credentials, which must not follow a redirect to another origin.
    pinned: reqwest::Client,
    /// Made when the first webhook is sent, since most tenants have none.
    webhooks: tokio::sync::OnceCell<reqwest::Client>,
    /// For the operator's own model, which may be at any address.
    unguarded: reqwest::Client,
    models: model::Models,
    /// Failures in a row, and when the last was.
    breakers: Cache<[String; 3], (u32, Instant)>,
    /// OAuth access tokens and when they expire, by the credentials that they were issued for.
    access_tokens: Cache<oauth::Grant, (String, Instant)>,
    cards: remote::Cards,
    stand_in: Option<Arc<dyn StandIn>>,
}

#[derive(Debug, thiserror::Error)]
#[error("the outbound client could not be set up: {0}")]
pub struct SetupError(String);

impl Outbound {
    /// Tenants reach public addresses, and the private ranges in `allowed`. `authorities` are trusted beside the system's.
    pub fn new(allowed: Vec<IpNet>, authorities: Vec<Certificate>) -> Result<Outbound, SetupError> {
        let guard = Guard::new(allowed);
        let failed = |error: &dyn std::error::Error| SetupError(error.to_string());
        let [roaming, pinned] = [Redirects::Anywhere, Redirects::SameOrigin]
            .map(|follows| guard.client(follows, &authorities).map_err(|error| failed(&error)));
        let unguarded = guard::builder(&authorities).redirect(guard::within_origin()).build();
        Ok(Outbound {
            unguarded: unguarded.map_err(|error| failed(&error))?,
            models: model::Models::default(),
            roaming: roaming?,
            pinned: pinned?,
            webhooks: Default::default(),
            guard,
            breakers: Cache::new(CACHED),
            access_tokens: Cache::new(CACHED),
            cards: remote::Cards::default(),
            authorities,
            stand_in: None,
        })
    }

    /// A client with connections of its own, so that none opened for one tenant's ranges serves another.
    pub fn also_allowing(&self, ranges: Vec<IpNet>) -> Result<Outbound, SetupError> {
        let widened = Outbound::new([self.guard.allowed(), &ranges].concat(), self.authorities.clone())?;
        Ok(Outbound { stand_in: self.stand_in.clone(), ..widened })
    }
}

fn timeout() -> Failure {
    Failure::new(FailureKind::Timeout, "no answer came in time")
}

async fn within<T>(limit_ms: u64, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(Duration::from_millis(limit_ms), work).await.unwrap_or_else(|_| Err(timeout()))
}

async fn timed<T>(limit_ms: u64, work: impl Future<Output = Result<T, Failure>>) -> Timed<T> {
    let started = Instant::now();
    let result = within(limit_ms, work).await;
    Timed { result, elapsed_ms: started.elapsed().as_millis() as u64 }
}

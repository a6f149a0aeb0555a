//! Who is calling. A handler's signature names the access that it needs.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use axum::http::request::Parts;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use baton_store::{KeyRow, Store, StoreError, Tenant, TenantId};
use chrono::{DateTime, Utc};
use moka::sync::Cache;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::extract::Path;
use crate::problem::{Answer, Problem};
use crate::{App, ids};

pub(crate) const TOKEN_PREFIX: &str = "btc_";
/// How long a revoked key may keep working on another replica.
pub(crate) const TRUSTED_FOR: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Chat,
    Operator,
    Admin,
}

impl Role {
    pub fn name(self) -> &'static str {
        ["chat", "operator", "admin"][self as usize]
    }

    /// A role that this version does not know gets the least access.
    pub(crate) fn stored(name: &str) -> Role {
        [Role::Admin, Role::Operator].into_iter().find(|role| role.name() == name).unwrap_or(Role::Chat)
    }
}

pub(crate) fn new_secret(prefix: &str) -> String {
    format!("{prefix}{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

pub fn new_key() -> String {
    new_secret("btk_")
}

/// Credentials are long and random, so a fast hash is enough.
pub(crate) fn hash(secret: &str) -> [u8; 32] {
    blake3::hash(secret.as_bytes()).into()
}

/// `None` when the key already belongs to another tenant.
pub async fn add_key(
    store: &Store,
    tenant: TenantId,
    key: &str,
    role: Role,
    name: &str,
) -> Result<Option<KeyRow>, StoreError> {
    store.tenant(tenant).add_key(&hash(key), role.name(), name).await
}

pub(crate) struct Caller {
    pub tenant: Tenant,
    pub role: Role,
    /// For a token: its conversation, and when it expires.
    token: Option<(Uuid, DateTime<Utc>)>,
    hash: [u8; 32],
}

impl Caller {
    /// Operators and admins read transcripts as tokens.
    pub fn is_user(&self) -> bool {
        self.role == Role::Chat
    }

    fn has_expired(&self) -> bool {
        self.token.is_some_and(|(_, expires_at)| expires_at <= Utc::now())
    }
}

#[derive(Clone)]
pub(crate) struct Credentials(Cache<[u8; 32], Arc<Caller>>);

impl Default for Credentials {
    fn default() -> Self {
        Credentials(Cache::builder().max_capacity(50_000).time_to_live(TRUSTED_FOR).build())
    }
}

impl Credentials {
    pub fn forget(&self, hash: &[u8]) {
        hash.try_into().into_iter().for_each(|hash: &[u8; 32]| self.0.invalidate(hash));
    }
}

fn unauthorized(detail: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail)
}

/// The subprotocol in which a browser sends its token.
pub(crate) fn token_protocol(parts: &axum::http::HeaderMap) -> Option<(&str, &str)> {
    let offered = parts
        .get_all(SEC_WEBSOCKET_PROTOCOL)
        .into_iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','));
    offered.map(str::trim).find_map(|protocol| Some((protocol, &protocol[protocol.find(TOKEN_PREFIX)?..])))
}

impl App {
    async fn look_up(&self, hash: [u8; 32], is_token: bool) -> Answer<Arc<Caller>> {
        if let Some(caller) = self.credentials.0.get(&hash).filter(|caller| !caller.has_expired()) {
            return Ok(caller);
        }
        let store = self.router.store();
        let found = if is_token {
            Box::pin(store.find_token(&hash)).await?.map(|(tenant, id, expires_at)| Caller {
                tenant,
                role: Role::Chat,
                token: Some((id, expires_at)),
                hash,
            })
        } else {
            Box::pin(store.find_key(&hash)).await?.map(|(tenant, key)| Caller {
                tenant,
                role: Role::stored(&key.role),
                token: None,
                hash,
            })
        };
        let caller = Arc::new(found.ok_or_else(|| unauthorized("the key or token is unknown, revoked or expired"))?);
        self.credentials.0.insert(hash, caller.clone());
        Ok(caller)
    }

    async fn authenticate(&self, parts: &Parts) -> Answer<Arc<Caller>> {
        let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let bearer =
            header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret.trim());
        let secret = bearer
            .or_else(|| Some(token_protocol(&parts.headers)?.1))
            .ok_or_else(|| unauthorized("send `Authorization: Bearer KEY`"))?;
        self.look_up(hash(secret), secret.starts_with(TOKEN_PREFIX)).await
    }

    /// For a stream that outlives its request. A database that is away revokes nothing.
    pub(crate) async fn has_lost_access(&self, caller: &Caller) -> bool {
        caller.has_expired()
            || (caller.token.is_none()
                && self.look_up(caller.hash, false).await.is_err_and(|problem| problem.code == "unauthorized"))
    }
}

/// An API key with at least the role whose rank is `LEAST`.
pub(crate) struct Key<const LEAST: u8>(pub Arc<Caller>);
pub(crate) type ChatKey = Key<{ Role::Chat as u8 }>;
pub(crate) type OperatorKey = Key<{ Role::Operator as u8 }>;
pub(crate) type AdminKey = Key<{ Role::Admin as u8 }>;

impl<const LEAST: u8> FromRequestParts<App> for Key<LEAST> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        let caller = app.authenticate(parts).await?;
        if caller.token.is_some() || (caller.role as u8) < LEAST {
            let needed = [Role::Chat, Role::Operator, Role::Admin][LEAST as usize].name();
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "forbidden",
                format!("this needs an API key with the role `{needed}` or higher"),
            ));
        }
        Ok(Key(caller))
    }
}

/// Any key, or the token for the conversation in the path.
pub(crate) struct Participant {
    pub caller: Arc<Caller>,
    pub conversation: Uuid,
}

impl FromRequestParts<App> for Participant {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        let caller = app.authenticate(parts).await?;
        let conversation = ids::CONVERSATION.find(&Path::<String>::from_request_parts(parts, app).await?.0)?;
        match caller.token {
            Some((own, _)) if own != conversation => Err(ids::CONVERSATION.missing()),
            _ => Ok(Participant { caller, conversation }),
        }
    }
}

//! API keys and conversation tokens: making them, and finding whose one is.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use baton_router::{Account, Error, Router};
pub(crate) use baton_store::CredentialKind as Kind;
use baton_store::{Actor, Credential, Holder, KeyRow, Store, StoreError, TenantId};
use chrono::{DateTime, Utc};
use moka::sync::Cache;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::http::problem::{ApiResult, Problem};

pub(crate) const TOKEN_PREFIX: &str = "btc_";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Chat,
    Desk,
    Operator,
    Admin,
}

impl Role {
    pub(crate) const ALL: [Role; 4] = [Role::Chat, Role::Desk, Role::Operator, Role::Admin];

    pub fn name(self) -> &'static str {
        ["chat", "desk", "operator", "admin"][self as usize]
    }

    /// Whether this role may do all that `other` may. Neither of `chat` and `desk` includes the other.
    pub(crate) fn includes(self, other: Role) -> bool {
        match self {
            Role::Admin => true,
            Role::Operator => other != Role::Admin,
            Role::Chat | Role::Desk => other == self,
        }
    }

    /// A role that this version does not know gets the least access.
    pub(crate) fn stored(name: &str) -> Role {
        Role::ALL.into_iter().find(|role| role.name() == name).unwrap_or(Role::Chat)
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
    actor: Actor<'_>,
    key: &str,
    role: Role,
    name: &str,
) -> Result<Option<KeyRow>, StoreError> {
    store.tenant(tenant).add_key(actor, &hash(key), role.name(), name).await
}

/// Who is behind a credential. A key's sessions and tokens have the key's identity.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Identity {
    /// `key_...`, or `person_...` after single sign-on. The same at every sign-in. Claims and the audit log hold it.
    pub id: String,
    /// What colleagues see.
    pub name: String,
}

pub(crate) struct Caller {
    pub tenant: Arc<Account>,
    pub role: Role,
    holder: Holder,
    pub identity: Identity,
    /// The only conversation that a token opens.
    pub conversation: Option<Uuid>,
    pub expires_at: Option<DateTime<Utc>>,
    presented: (Kind, [u8; 32]),
    /// The tenant's revision from before this was looked up.
    revision: Option<Revision>,
}

/// Changes with any revocation, and for a token with any erasure too.
type Revision = (i32, Option<i32>);

fn revision(account: &Account, kind: Kind) -> Revision {
    let row = account.row();
    (row.revision, (kind == Kind::Token).then_some(row.erasures))
}

impl Caller {
    /// Operators and admins read transcripts as tokens.
    pub fn is_user(&self) -> bool {
        self.role == Role::Chat
    }

    /// Outside a case that it holds, the console reads tokens, even in the replies to its own messages.
    pub fn may_read_plain(&self) -> bool {
        !self.is_console()
    }

    pub fn is_console(&self) -> bool {
        self.presented.0 == Kind::Session
    }

    pub fn holds_token(&self) -> bool {
        self.conversation.is_some()
    }

    /// For what holds protected values, or gives access to them.
    pub fn refuse_console(&self) -> ApiResult<()> {
        let detail = "this gives access to protected values, so it needs an API key and not the console";
        if self.is_console() { Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", detail)) } else { Ok(()) }
    }

    /// The key to make a token or a session from. A session makes neither.
    pub fn api_key(&self) -> ApiResult<Uuid> {
        match self.holder {
            Holder::Key(id) if !self.is_console() => Ok(id),
            _ => Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", "this needs an API key, and not a session")),
        }
    }

    /// For what gives lasting access, which a stolen cookie or an unattended screen must not.
    pub fn require_recent_sign_in(&self) -> ApiResult<()> {
        const FRESH_FOR: chrono::Duration = chrono::Duration::minutes(10);
        let signed_in_at = self.expires_at.unwrap_or_default() - crate::auth::cookie::SESSION_LIFETIME;
        match self.holder {
            Holder::Key(_) => self.api_key().map(drop),
            Holder::Person(_) if Utc::now() - signed_in_at < FRESH_FOR => Ok(()),
            Holder::Person(_) => {
                let detail = "this needs a sign-in from the last 10 minutes";
                Err(Problem::new(StatusCode::FORBIDDEN, "sign_in_too_old", detail))
            }
        }
    }

    pub fn actor(&self) -> Actor<'_> {
        Actor(&self.identity.id)
    }
}

/// Finds whose a key, a token or a session is, and caches the answer.
pub(crate) struct Credentials {
    router: Arc<Router>,
    cache: Cache<(Kind, [u8; 32]), Arc<Caller>>,
}

pub(crate) fn unauthorized(detail: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail)
}

fn unknown() -> Problem {
    unauthorized("the key or token is unknown, revoked or expired")
}

pub(crate) fn refuse_suspended(tenant: &Account) -> ApiResult<()> {
    if tenant.row().terms.suspended {
        return Err(Problem::new(StatusCode::FORBIDDEN, "tenant_suspended", "this tenant is suspended"));
    }
    Ok(())
}

impl Credentials {
    pub fn new(router: Arc<Router>) -> Credentials {
        let cache = Cache::builder().max_capacity(50_000).time_to_live(Duration::from_secs(600)).build();
        Credentials { router, cache }
    }

    async fn account(&self, tenant: TenantId) -> ApiResult<Arc<Account>> {
        self.router
            .account(tenant)
            .await
            .map_err(|error| if let Error::NotFound(_) = error { unknown() } else { error.into() })
    }

    pub(crate) async fn identify(&self, presented: (Kind, [u8; 32])) -> ApiResult<Arc<Caller>> {
        let caller = match self.cache.get(&presented) {
            Some(known) => {
                let account = self.account(known.tenant.id).await?;
                let revision = Some(revision(&account, presented.0));
                let is_current = known.revision == revision && Arc::ptr_eq(&account, &known.tenant);
                if is_current { known } else { Box::pin(self.look_up(presented, revision)).await? }
            }
            None => Box::pin(self.look_up(presented, None)).await?,
        };
        if caller.expires_at.is_some_and(|expires_at| expires_at <= Utc::now()) {
            return Err(unknown());
        }
        refuse_suspended(&caller.tenant)?;
        Ok(caller)
    }

    async fn look_up(&self, presented: (Kind, [u8; 32]), revision: Option<Revision>) -> ApiResult<Arc<Caller>> {
        let found = self.router.store().find_credential(presented.0, presented.1).await?;
        let Some(Credential { tenant, holder, name, role, conversation, expires_at }) = found else {
            self.cache.invalidate(&presented);
            return Err(unknown());
        };
        let role = Role::stored(&role);
        let caller = Arc::new(Caller {
            tenant: self.account(tenant).await?,
            // An operator's token reads no more than their key does. An admin could make a `chat` key anyway.
            role: if conversation.is_some() && role == Role::Admin { Role::Chat } else { role },
            holder,
            identity: Identity { id: holder.id(), name },
            conversation,
            expires_at,
            presented,
            revision,
        });
        self.cache.insert(presented, caller.clone());
        Ok(caller)
    }

    /// For a stream, whose key may be revoked while it is open. A database outage does not end the stream.
    pub(crate) async fn lost_access(&self, caller: &Caller) -> Option<Problem> {
        self.identify(caller.presented).await.err().filter(Problem::is_client_error)
    }
}

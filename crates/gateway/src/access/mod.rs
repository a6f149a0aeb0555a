//! Who is calling. A handler's signature names the access that it needs.

pub(crate) mod body;
pub(crate) mod origins;

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request};
use axum::http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use baton_router::Task;
use uuid::Uuid;

use crate::access::body::has_large_body;
use crate::app::App;
use crate::auth::credentials::{Caller, Kind, Role, TOKEN_PREFIX, hash, unauthorized};
use crate::http::extract::Path;
use crate::http::ids;
use crate::http::problem::{ApiResult, Problem};
use crate::http::request_log::RequestContext;

/// The subprotocol in which a browser sends its token.
pub(crate) fn token_protocol(parts: &axum::http::HeaderMap) -> Option<(&str, &str)> {
    let values = parts.get_all(SEC_WEBSOCKET_PROTOCOL).into_iter().filter_map(|value| value.to_str().ok());
    let mut offered = values.flat_map(|value| value.split(',')).map(str::trim);
    offered.find_map(|protocol| Some((protocol, &protocol[protocol.find(TOKEN_PREFIX)?..])))
}

pub(crate) fn bearer(headers: &axum::http::HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(secret.trim())
}

impl App {
    async fn admit(&self, parts: &mut Parts) -> ApiResult<Arc<Caller>> {
        let (kind, secret) = match bearer(&parts.headers).or_else(|| Some(token_protocol(&parts.headers)?.1)) {
            Some(token) if token.starts_with(TOKEN_PREFIX) => (Kind::Token, token),
            Some(key) => (Kind::Key, key),
            None => (
                Kind::Session,
                crate::auth::cookie::presented(parts)?
                    .ok_or_else(|| unauthorized("send `Authorization: Bearer KEY`"))?,
            ),
        };
        let caller = self.credentials.identify((kind, hash(secret))).await?;
        RequestContext::name_tenant(&parts.extensions, &caller.tenant.name);
        self.router.admit_request(&caller.tenant, caller.conversation)?;
        if has_large_body(&parts.headers) {
            parts.extensions.insert(caller.clone());
        }
        if let Some(task) = parts.extensions.get::<Arc<Task>>() {
            task.wait_for_slot(&caller.tenant.quota).await;
        }
        Ok(caller)
    }
}

/// Reads can be long. A request that changes something is metered by the router, which knows when it only waits.
pub(crate) async fn meter_reads(mut request: Request, next: Next) -> Response {
    if request.method() != Method::GET {
        return next.run(request).await;
    }
    let task = Arc::new(Task::default());
    request.extensions_mut().insert(task.clone());
    task.run(std::pin::pin!(next.run(request))).await
}

/// An API key or a session whose role includes `Role::ALL[ROLE]`.
pub(crate) struct Key<const ROLE: u8>(pub Arc<Caller>);

pub(crate) type ChatKey = Key<{ Role::Chat as u8 }>;
pub(crate) type DeskKey = Key<{ Role::Desk as u8 }>;
pub(crate) type OperatorKey = Key<{ Role::Operator as u8 }>;
pub(crate) type AdminKey = Key<{ Role::Admin as u8 }>;

fn needs(role: Role) -> Problem {
    let roles = Role::ALL.into_iter().filter(|other| other.includes(role)).map(|role| format!("`{}`", role.name()));
    let detail = format!("this needs an API key with the role {}", roles.collect::<Vec<_>>().join(" or "));
    Problem::new(StatusCode::FORBIDDEN, "forbidden", detail)
}

impl<const ROLE: u8> FromRequestParts<App> for Key<ROLE> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> ApiResult<Self> {
        let caller = app.admit(parts).await?;
        let needed = Role::ALL[ROLE as usize];
        if caller.holds_token() || !caller.role.includes(needed) {
            return Err(needs(needed));
        }
        crate::access::origins::refuse_cross_origin(&parts.headers)?;
        Ok(Key(caller))
    }
}

/// An admin who sends a project. A tenant's uploads are read and compiled one at a time.
pub(crate) struct Uploader {
    pub caller: Arc<Caller>,
    _turn: tokio::sync::OwnedMutexGuard<()>,
}

impl FromRequestParts<App> for Uploader {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> ApiResult<Self> {
        let Key(caller) = AdminKey::from_request_parts(parts, app).await?;
        Ok(Uploader { _turn: caller.tenant.quota.lock_uploads().await, caller })
    }
}

/// A key that may chat, or the token for the conversation in the path.
pub(crate) struct Participant {
    pub caller: Arc<Caller>,
    pub conversation: Uuid,
}

impl FromRequestParts<App> for Participant {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> ApiResult<Self> {
        let caller = app.admit(parts).await?;
        if !caller.role.includes(Role::Chat) {
            return Err(needs(Role::Chat));
        }
        let conversation = ids::CONVERSATION.find(&Path::<String>::from_request_parts(parts, app).await?.0)?;
        if caller.conversation.is_some_and(|own| own != conversation) {
            return Err(ids::CONVERSATION.missing());
        }
        app.admit_origin(&parts.headers, &caller, conversation).await?;
        Ok(Participant { caller, conversation })
    }
}

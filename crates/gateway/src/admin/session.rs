//! Console sessions: a cookie that stands for a key or a person, so that the browser never keeps the key.

use axum::Json;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Duration, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::access::DeskKey;
use crate::app::App;
use crate::auth::cookie::{SESSION_LIFETIME, cookie, csrf_token, secret_in};
use crate::auth::credentials::{Caller, Identity, Kind, Role, hash, new_secret, unauthorized};
use crate::http::problem::{ApiResult, Problem};

#[derive(Serialize, ToSchema)]
pub(crate) struct Session {
    role: Role,
    tenant: String,
    identity: Identity,
    /// Send it as `X-CSRF-Token` with every method but GET.
    csrf_token: String,
    expires_at: DateTime<Utc>,
}

impl Session {
    fn of(caller: &Caller, secret: &str, expires_at: DateTime<Utc>) -> Json<Session> {
        let (tenant, csrf_token) = (caller.tenant.row().name.clone(), csrf_token(secret).to_string());
        Json(Session { role: caller.role, tenant, identity: caller.identity.clone(), csrf_token, expires_at })
    }
}

pub(crate) struct NewSession {
    pub secret: String,
    pub expires_at: DateTime<Utc>,
}

impl NewSession {
    pub fn generate() -> NewSession {
        NewSession { secret: new_secret("bts_"), expires_at: Utc::now() + SESSION_LIFETIME }
    }

    /// Once it is stored.
    pub async fn into_response(self, app: &App, request: &HeaderMap) -> ApiResult<Response> {
        let caller = app.credentials.identify((Kind::Session, hash(&self.secret))).await?;
        let cookie = [(SET_COOKIE, cookie(&self.secret, SESSION_LIFETIME, request))];
        Ok((StatusCode::CREATED, cookie, Session::of(&caller, &self.secret, self.expires_at)).into_response())
    }
}

/// Exchange a key for a session cookie
///
/// For 12 hours the cookie has the key's role, except that it opens no WebSocket, and reads protected values only in a case that it holds.
#[utoipa::path(post, path = "/v1/session", security(("key" = ["desk"])), responses((status = 201, body = Session, description = "Signed in.")))]
pub(crate) async fn sign_in(State(app): State<App>, key: DeskKey, headers: HeaderMap) -> ApiResult<impl IntoResponse> {
    if key.0.is_console() {
        return Err(unauthorized("a session is made from a key: send `Authorization: Bearer KEY`"));
    }
    let session = NewSession::generate();
    let store = app.router.store().tenant(key.0.tenant.id);
    store.add_session(&hash(&session.secret), key.0.api_key()?, session.expires_at).await?;
    session.into_response(&app, &headers).await
}

fn own_secret<'a>(caller: &Caller, headers: &'a HeaderMap) -> ApiResult<&'a str> {
    secret_in(headers).filter(|_| caller.is_console()).ok_or_else(|| Problem::not_found("session"))
}

/// Read the cookie's session
#[utoipa::path(get, path = "/v1/session", security(("key" = ["desk"])), responses((status = 200, body = Session, description = "Signed in.")))]
pub(crate) async fn get_session(key: DeskKey, headers: HeaderMap) -> ApiResult<impl IntoResponse> {
    let session = Session::of(&key.0, own_secret(&key.0, &headers)?, key.0.expires_at.unwrap_or_default());
    Ok(([(CACHE_CONTROL, "no-store")], session))
}

/// End the cookie's session
#[utoipa::path(delete, path = "/v1/session", security(("key" = ["desk"])), responses((status = 204, description = "Signed out. Other replicas follow within seconds.")))]
pub(crate) async fn sign_out(State(app): State<App>, key: DeskKey, headers: HeaderMap) -> ApiResult<impl IntoResponse> {
    app.router.store().tenant(key.0.tenant.id).end_session(&hash(own_secret(&key.0, &headers)?)).await?;
    app.router.announce(key.0.tenant.id).await?;
    Ok((StatusCode::NO_CONTENT, [(SET_COOKIE, cookie("", Duration::zero(), &headers))]))
}

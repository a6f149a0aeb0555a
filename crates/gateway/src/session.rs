//! Console sessions: a cookie that stands for a key or a person, so that the browser never keeps the key.

use axum::Json;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Duration, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::App;
use crate::access::DeskKey;
use crate::credentials::{Caller, Identity, Kind, Role, hash, new_secret, unauthorized};
use crate::extract::header;
use crate::problem::{Answer, Problem};

const NAME: &str = "baton_session";
pub(crate) const LIFE: Duration = Duration::hours(12);

fn secret_in(headers: &HeaderMap) -> Option<&str> {
    let cookies = headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    cookies.flat_map(|line| line.split(';')).find_map(|cookie| cookie.trim().strip_prefix(NAME)?.strip_prefix('='))
}

fn csrf_token(secret: &str) -> blake3::Hash {
    blake3::derive_key("baton console csrf token", secret.as_bytes()).into()
}

/// A browser adds the cookie to requests that other pages make, so a write must also show what only the console can read.
/// A WebSocket has no way to show it.
pub(crate) fn presented(parts: &Parts) -> Answer<Option<&str>> {
    let Some(secret) = secret_in(&parts.headers).filter(|_| !parts.headers.contains_key("upgrade")) else {
        return Ok(None);
    };
    let shown = header(&parts.headers, "x-csrf-token").and_then(|token| blake3::Hash::from_hex(token).ok());
    if !parts.method.is_safe() && shown != Some(csrf_token(secret)) {
        let detail = "send the session's `csrf_token` as `X-CSRF-Token`";
        return Err(Problem::new(StatusCode::FORBIDDEN, "csrf_token_invalid", detail));
    }
    Ok(Some(secret))
}

fn cookie(secret: &str, life: Duration, request: &HeaderMap) -> String {
    let is_secure = header(request, "origin").is_some_and(|origin| origin.starts_with("https:"));
    let (seconds, secure) = (life.num_seconds(), if is_secure { "; Secure" } else { "" });
    format!("{NAME}={secret}; Path=/v1; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}")
}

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
        NewSession { secret: new_secret("bts_"), expires_at: Utc::now() + LIFE }
    }

    /// Once it is stored.
    pub async fn into_answer(self, app: &App, request: &HeaderMap) -> Answer<Response> {
        let caller = app.identify((Kind::Session, hash(&self.secret))).await?;
        let cookie = [(SET_COOKIE, cookie(&self.secret, LIFE, request))];
        Ok((StatusCode::CREATED, cookie, Session::of(&caller, &self.secret, self.expires_at)).into_response())
    }
}

/// Exchange a key for a session cookie
///
/// For 12 hours the cookie has the key's role, except that it opens no WebSocket, and reads protected values only in a case that it holds.
#[utoipa::path(post, path = "/v1/session", security(("key" = ["desk"])), responses((status = 201, body = Session, description = "Signed in.")))]
pub(crate) async fn sign_in(State(app): State<App>, key: DeskKey, headers: HeaderMap) -> Answer<impl IntoResponse> {
    if key.0.is_console() {
        return Err(unauthorized("a session is made from a key: send `Authorization: Bearer KEY`"));
    }
    let session = NewSession::generate();
    let store = app.router.store().tenant(key.0.tenant.id);
    store.add_session(&hash(&session.secret), key.0.api_key()?, session.expires_at).await?;
    session.into_answer(&app, &headers).await
}

fn own_secret<'a>(caller: &Caller, headers: &'a HeaderMap) -> Answer<&'a str> {
    secret_in(headers).filter(|_| caller.is_console()).ok_or_else(|| Problem::not_found("session"))
}

/// Read the cookie's session
#[utoipa::path(get, path = "/v1/session", security(("key" = ["desk"])), responses((status = 200, body = Session, description = "Signed in.")))]
pub(crate) async fn get_session(key: DeskKey, headers: HeaderMap) -> Answer<impl IntoResponse> {
    let session = Session::of(&key.0, own_secret(&key.0, &headers)?, key.0.expires_at.unwrap_or_default());
    Ok(([(CACHE_CONTROL, "no-store")], session))
}

/// End the cookie's session
#[utoipa::path(delete, path = "/v1/session", security(("key" = ["desk"])), responses((status = 204, description = "Signed out. Other replicas follow within seconds.")))]
pub(crate) async fn sign_out(State(app): State<App>, key: DeskKey, headers: HeaderMap) -> Answer<impl IntoResponse> {
    app.router.store().tenant(key.0.tenant.id).end_session(&hash(own_secret(&key.0, &headers)?)).await?;
    app.router.announce(key.0.tenant.id).await?;
    Ok((StatusCode::NO_CONTENT, [(SET_COOKIE, cookie("", Duration::zero(), &headers))]))
}

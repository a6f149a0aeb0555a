//! Signing in to the console through a tenant's identity provider.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::body::Body;
use crate::access::origins::refuse_cross_origin;
use crate::admin::session::{NewSession, Session};
use crate::app::App;
use crate::auth::credentials::{hash, refuse_suspended};
use crate::http::problem::ApiResult;
use crate::http::validate::checked_name;

/// No key has been shown, so a body counts against no tenant's memory.
const BODY_BYTES: usize = 16 << 10;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SignInStart {
    tenant: String,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct SignInTicket {
    /// The provider's page, to send the browser to.
    url: String,
    /// Keep it in that browser tab. It finishes this sign-in, within 15 minutes.
    ticket: String,
}

/// Start a sign-in with the tenant's identity provider
#[utoipa::path(post, path = "/v1/session/sso/start", request_body = SignInStart, responses((status = 200, body = SignInTicket, description = "Started.")))]
pub(crate) async fn start_sign_in(
    State(app): State<App>,
    headers: HeaderMap,
    Body(start): Body<SignInStart, BODY_BYTES>,
) -> ApiResult<Json<SignInTicket>> {
    refuse_cross_origin(&headers)?;
    let (url, ticket) = app.router.start_sign_in(&checked_name("tenant", start.tenant)?).await?;
    Ok(Json(SignInTicket { url, ticket }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SignInFinish {
    /// The one in the address that the provider sent the browser back to.
    tenant: String,
    ticket: String,
    /// From the query of that address.
    code: String,
    /// From the same.
    state: String,
}

/// Finish a sign-in with the tenant's identity provider
///
/// Sets a session cookie, with the strongest role that the person's groups give them.
#[utoipa::path(post, path = "/v1/session/sso/finish", request_body = SignInFinish, responses((status = 201, body = Session, description = "Signed in.")))]
pub(crate) async fn finish_sign_in(
    State(app): State<App>,
    headers: HeaderMap,
    Body(SignInFinish { tenant, ticket, code, state }): Body<SignInFinish, BODY_BYTES>,
) -> ApiResult<Response> {
    // Another site could otherwise sign its visitors in as someone of its own.
    refuse_cross_origin(&headers)?;
    let (account, person) = app.router.finish_sign_in(&checked_name("tenant", tenant)?, &ticket, &state, code).await?;
    refuse_suspended(&account)?;
    let session = NewSession::generate();
    let store = app.router.store().tenant(account.id);
    store.add_person_session(&hash(&session.secret), &person, session.expires_at).await?;
    session.into_response(&app, &headers).await
}

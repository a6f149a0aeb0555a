//! Where a remote agent on an asynchronous route posts its result.

use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use baton_router::CallbackAddress;
use serde_json::Value;

use crate::access::bearer;
use crate::access::body::Body;
use crate::app::App;
use crate::auth::credentials::unauthorized;
use crate::http::extract::{Path, TurnHeaders};
use crate::http::header::header;
use crate::http::problem::{ApiResult, Problem};
use crate::http::request_log::RequestContext;

/// The holder of the token for the callback in the path.
pub(crate) struct RemoteAgent(CallbackAddress);

impl FromRequestParts<App> for RemoteAgent {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> ApiResult<Self> {
        let Path(name) = Path::<String>::from_request_parts(parts, app).await?;
        // Some A2A servers send the token only in a header of their own.
        let token = bearer(&parts.headers).or(header(&parts.headers, "x-a2a-notification-token"));
        let address = app.router.open_callback(&name, token.unwrap_or_default()).await?;
        let address = address.ok_or_else(|| unauthorized("send `Authorization: Bearer` with this callback's token"))?;
        RequestContext::name_tenant(&parts.extensions, &address.account.name);
        app.router.admit_request(&address.account, None)?;
        Ok(RemoteAgent(address))
    }
}

/// Post a remote agent's result
///
/// An agent on a route with `ASYNC: true` is given this URL and its token. One that is no longer awaited gets a 409.
#[utoipa::path(
    post, path = "/v1/callbacks/{id}", security(("callback" = [])), params(("id" = String, Path)),
    request_body(content = std::collections::HashMap<String, Value>, description = "A reply of `PROTOCOL: rest`, or an A2A push notification."),
    responses((status = 202, description = "Stored. It counts once, however often it is sent."))
)]
pub(crate) async fn call_back(
    State(app): State<App>,
    RemoteAgent(address): RemoteAgent,
    headers: TurnHeaders,
    Body(body): Body<Value>,
) -> ApiResult<StatusCode> {
    app.router.take_callback(address, body, headers.parent).await?;
    Ok(StatusCode::ACCEPTED)
}

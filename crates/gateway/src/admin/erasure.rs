//! Erasing a conversation or an end user.

use axum::extract::State;
use axum::http::StatusCode;

use crate::access::AdminKey;
use crate::app::App;
use crate::http::extract::Path;
use crate::http::ids;
use crate::http::problem::ApiResult;
use crate::http::validate::checked_name;

/// Erase a conversation
///
/// Its messages, values, traces, vault and escalations go, and a running turn stops.
#[utoipa::path(delete, path = "/v1/conversations/{id}", security(("key" = ["admin"])), params(("id" = String, Path)), responses((status = 204, description = "Erased.")))]
pub(crate) async fn erase_conversation(
    State(app): State<App>,
    key: AdminKey,
    Path(id): Path<String>,
) -> ApiResult<StatusCode> {
    app.router.erase_conversation(key.0.tenant.id, key.0.actor(), ids::CONVERSATION.find(&id)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Erase an end user
///
/// Their conversations in every project go, and their persistent memory.
#[utoipa::path(delete, path = "/v1/users/{user_id}", security(("key" = ["admin"])), params(("user_id" = String, Path)), responses((status = 204, description = "Nothing of this user is left.")))]
pub(crate) async fn erase_user(
    State(app): State<App>,
    key: AdminKey,
    Path(user_id): Path<String>,
) -> ApiResult<StatusCode> {
    app.router.erase_user(key.0.tenant.id, key.0.actor(), checked_name("user_id", user_id)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

//! A tenant's API keys.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use baton_store::KeyRow;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::AdminKey;
use crate::access::body::Body;
use crate::app::App;
use crate::auth::credentials::{Role, add_key, new_key};
use crate::http::extract::{Path, Query};
use crate::http::ids;
use crate::http::paging::{List, Paging};
use crate::http::problem::ApiResult;
use crate::http::validate::checked_name;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewKey {
    role: Role,
    /// What the key is for.
    name: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ApiKey {
    id: String,
    role: Role,
    name: String,
    created_at: DateTime<Utc>,
    /// Shown only when the key is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

impl From<KeyRow> for ApiKey {
    fn from(row: KeyRow) -> ApiKey {
        ApiKey {
            id: ids::KEY.write(row.id),
            role: Role::stored(&row.role),
            name: row.name,
            created_at: row.created_at,
            key: None,
        }
    }
}

/// Make a key
///
/// A console session may do so only within 10 minutes of a single sign-on.
#[utoipa::path(post, path = "/v1/keys", operation_id = "create_key", security(("key" = ["admin"])), request_body = NewKey, responses((status = 201, body = ApiKey, description = "Made.")))]
pub(crate) async fn create(
    State(app): State<App>,
    admin: AdminKey,
    Body(new): Body<NewKey>,
) -> ApiResult<(StatusCode, Json<ApiKey>)> {
    admin.0.require_recent_sign_in()?;
    let (key, name) = (new_key(), checked_name("name", new.name.unwrap_or(new.role.name().into()))?);
    let row = add_key(app.router.store(), admin.0.tenant.id, admin.0.actor(), &key, new.role, &name)
        .await?
        .ok_or_else(|| ids::KEY.missing())?;
    Ok((StatusCode::CREATED, Json(ApiKey { key: Some(key), ..row.into() })))
}

/// List keys
#[utoipa::path(get, path = "/v1/keys", operation_id = "list_keys", security(("key" = ["admin"])), params(Paging), responses((status = 200, body = List<ApiKey>, description = "A page.")))]
pub(crate) async fn list(
    State(app): State<App>,
    admin: AdminKey,
    Query(query): Query<Paging>,
) -> ApiResult<Json<List<ApiKey>>> {
    let page = query.page(|cursor| ids::KEY.parse(cursor))?;
    let keys = app.router.store().tenant(admin.0.tenant.id).keys(page).await?;
    Ok(List::of(keys.into_iter().map(ApiKey::from), &page, |key| key.id.clone()))
}

/// Revoke a key
#[utoipa::path(delete, path = "/v1/keys/{id}", operation_id = "revoke_key", security(("key" = ["admin"])), params(("id" = String, Path)), responses((status = 204, description = "Revoked, with the tokens that it made. Other replicas follow within seconds.")))]
pub(crate) async fn revoke(State(app): State<App>, admin: AdminKey, Path(id): Path<String>) -> ApiResult<StatusCode> {
    if !app.router.store().tenant(admin.0.tenant.id).revoke_key(admin.0.actor(), ids::KEY.find(&id)?).await? {
        return Err(ids::KEY.missing());
    }
    app.router.announce(admin.0.tenant.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

//! The audit log.

use axum::Json;
use axum::extract::State;
use baton_store::{AuditFilter, AuditRow};
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::access::AdminKey;
use crate::app::App;
use crate::http::extract::Query;
use crate::http::ids;
use crate::http::paging::{List, list_query};
use crate::http::problem::ApiResult;

#[derive(Serialize, ToSchema)]
pub(crate) struct AuditEntry {
    id: String,
    at: DateTime<Utc>,
    /// A key's or a person's id, `cli` for a command that works directly in the database, or `retention` for the sweep.
    actor: String,
    /// The key's or the person's name.
    actor_name: Option<String>,
    /// Such as `key.revoked`, `project.deployed`, `secret.set` or `user.erased`.
    action: String,
    subject: String,
    /// When the subject is a key or a person.
    subject_name: Option<String>,
    #[schema(value_type = Object)]
    details: Value,
}

list_query! {
    struct AuditQuery {
        actor: String,
        action: String,
        subject: String,
    }
}

/// Read the audit log, oldest first
#[utoipa::path(get, path = "/v1/audit", security(("key" = ["admin"])), params(AuditQuery), responses((status = 200, body = List<AuditEntry>, description = "A page.")))]
pub(crate) async fn list_audit(
    State(app): State<App>,
    key: AdminKey,
    Query(query): Query<AuditQuery>,
) -> ApiResult<Json<List<AuditEntry>>> {
    let page = query.page(|cursor| ids::AUDIT.parse(cursor))?;
    let entry = |AuditRow { id, at, actor, actor_name, action, subject, subject_name, details }| AuditEntry {
        id: ids::AUDIT.write(id),
        at,
        actor,
        actor_name,
        action,
        subject,
        subject_name,
        details,
    };
    let filter = AuditFilter { actor: query.actor, action: query.action, subject: query.subject };
    let entries = app.router.store().tenant(key.0.tenant.id).audit(filter, page).await?;
    Ok(List::of(entries.into_iter().map(entry), &page, |entry| entry.id.clone()))
}

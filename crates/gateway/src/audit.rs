//! The audit log.

use axum::Json;
use axum::extract::State;
use baton_store::AuditRow;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::access::AdminKey;
use crate::extract::Query;
use crate::paging::{List, Paging};
use crate::problem::Answer;
use crate::{App, ids};

#[derive(Serialize, ToSchema)]
pub(crate) struct AuditEntry {
    id: String,
    at: DateTime<Utc>,
    /// A key's id, `cli` for a command that works directly in the database, or `retention` for the sweep.
    actor: String,
    /// Such as `key.revoked`, `project.deployed`, `secret.set` or `user.erased`.
    action: String,
    subject: String,
    #[schema(value_type = Object)]
    details: Value,
}

/// Read the audit log, oldest first
#[utoipa::path(get, path = "/v1/audit", security(("key" = ["admin"])), params(Paging), responses((status = 200, body = List<AuditEntry>, description = "A page.")))]
pub(crate) async fn list_audit(
    State(app): State<App>,
    key: AdminKey,
    Query(query): Query<Paging>,
) -> Answer<Json<List<AuditEntry>>> {
    let page = query.page(|cursor| ids::AUDIT.parse(cursor))?;
    let entry = |AuditRow { id, at, actor, action, subject, details }| AuditEntry {
        id: ids::AUDIT.write(id),
        at,
        actor,
        action,
        subject,
        details,
    };
    let entries = app.router.store().tenant(key.0.tenant.id).audit(page).await?;
    Ok(List::of(entries.into_iter().map(entry), &page, |entry| entry.id.clone()))
}

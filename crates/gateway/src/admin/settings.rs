//! A tenant's secrets and models. They can be written and listed, and their secret parts never read back.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use baton_connect::{ModelTarget, Owner};
use baton_store::SealedKind;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::AdminKey;
use crate::access::body::Body;
use crate::app::App;
use crate::http::extract::{Path, Query};
use crate::http::paging::{List, Paging};
use crate::http::problem::{ApiResult, Problem};
use crate::http::validate::{checked_message, checked_name};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SecretValue {
    value: String,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Secret {
    name: String,
    updated_at: DateTime<Utc>,
}

/// Set a secret, for tools, remote agents and webhooks to name
#[utoipa::path(put, path = "/v1/secrets/{name}", security(("key" = ["admin"])), params(("name" = String, Path)), request_body = SecretValue, responses((status = 204, description = "Sealed and stored.")))]
pub(crate) async fn set_secret(
    State(app): State<App>,
    key: AdminKey,
    Path(name): Path<String>,
    Body(secret): Body<SecretValue>,
) -> ApiResult<StatusCode> {
    let value = checked_message(secret.value)
        .map_err(|_| Problem::invalid("invalid_field", "`value` must have 1 to 32000 characters"))?;
    app.router.set_secret(key.0.tenant.id, key.0.actor(), &checked_name("name", name)?, &value).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Remove a secret
#[utoipa::path(delete, path = "/v1/secrets/{name}", security(("key" = ["admin"])), params(("name" = String, Path)), responses((status = 204, description = "Removed.")))]
pub(crate) async fn remove_secret(
    State(app): State<App>,
    key: AdminKey,
    Path(name): Path<String>,
) -> ApiResult<StatusCode> {
    app.router.remove_sealed(key.0.tenant.id, key.0.actor(), SealedKind::Secrets, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List secrets by name
#[utoipa::path(get, path = "/v1/secrets", security(("key" = ["admin"])), params(Paging), responses((status = 200, body = List<Secret>, description = "A page.")))]
pub(crate) async fn list_secrets(
    State(app): State<App>,
    key: AdminKey,
    Query(query): Query<Paging>,
) -> ApiResult<Json<List<Secret>>> {
    let secrets = app.router.store().tenant(key.0.tenant.id).sealed(SealedKind::Secrets, None).await?;
    let secrets = secrets.into_iter().map(|(name, updated_at, _)| Secret { name, updated_at }).collect();
    Ok(List::within(secrets, &query.page(|name| Some(name.to_owned()))?, |secret| secret.name.clone()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelSettings {
    /// `provider/name`, where the provider is openai, openai-responses, anthropic, gemini, azure, bedrock or vertex.
    model: String,
    /// A base URL, when it is not the provider's own.
    url: Option<String>,
    api_key: Option<String>,
    prices: Option<Prices>,
}

/// What a million tokens cost, in one currency for all of the tenant's models.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Prices {
    input: f64,
    output: f64,
    /// Input that is read from the provider's cache. The same as `input` unless set.
    cached: Option<f64>,
    /// Input that is written to that cache. The same as `input` unless set.
    cache_write: Option<f64>,
}

impl ModelSettings {
    fn into_target(self) -> Result<ModelTarget, String> {
        let mut target = ModelTarget::parse(&self.model, self.url.as_deref(), self.api_key.as_deref(), Owner::Tenant)?;
        if let Some(Prices { input, output, cached, cache_write }) = self.prices {
            target.prices = Some(baton_connect::Prices { input, output, cached, cache_write }.checked()?);
        }
        Ok(target)
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Model {
    name: String,
    model: String,
    url: Option<String>,
    /// Setting the model again replaces its key too.
    has_api_key: bool,
    prices: Option<Prices>,
}

/// Set one of the tenant's own models
///
/// ABL refers to it by `name`. The one named `default` replaces the server's.
#[utoipa::path(put, path = "/v1/models/{name}", security(("key" = ["admin"])), params(("name" = String, Path)), request_body = ModelSettings, responses((status = 204, description = "Sealed and stored.")))]
pub(crate) async fn set_model(
    State(app): State<App>,
    key: AdminKey,
    Path(name): Path<String>,
    Body(settings): Body<ModelSettings>,
) -> ApiResult<StatusCode> {
    let model = settings.into_target().map_err(|reason| Problem::invalid("invalid_field", reason))?;
    app.router.set_model(key.0.tenant.id, key.0.actor(), &checked_name("name", name)?, &model).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
struct Finding {
    ok: bool,
    text: String,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ModelTest {
    /// They end at the first that is not `ok`, which says what to do.
    findings: Vec<Finding>,
}

/// Test one of the tenant's own models
///
/// Has it make a streamed tool call and take the result.
#[utoipa::path(post, path = "/v1/models/{name}/test", security(("key" = ["admin"])), params(("name" = String, Path)), responses((status = 200, body = ModelTest, description = "What worked, and what did not.")))]
pub(crate) async fn test_model(
    State(app): State<App>,
    key: AdminKey,
    Path(name): Path<String>,
) -> ApiResult<Json<ModelTest>> {
    let findings = app.router.test_model(&key.0.tenant, &name).await?.into_iter();
    Ok(Json(ModelTest { findings: findings.map(|baton_connect::Finding { ok, text }| Finding { ok, text }).collect() }))
}

/// Remove a model
#[utoipa::path(delete, path = "/v1/models/{name}", security(("key" = ["admin"])), params(("name" = String, Path)), responses((status = 204, description = "Removed.")))]
pub(crate) async fn remove_model(
    State(app): State<App>,
    key: AdminKey,
    Path(name): Path<String>,
) -> ApiResult<StatusCode> {
    app.router.remove_sealed(key.0.tenant.id, key.0.actor(), SealedKind::Models, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the tenant's own models
#[utoipa::path(get, path = "/v1/models", security(("key" = ["admin"])), params(Paging), responses((status = 200, body = List<Model>, description = "A page.")))]
pub(crate) async fn list_models(
    State(app): State<App>,
    key: AdminKey,
    Query(query): Query<Paging>,
) -> ApiResult<Json<List<Model>>> {
    let models = app.router.own_models(key.0.tenant.id).await?.into_iter().map(|(name, model)| Model {
        name,
        model: model.full_name(),
        has_api_key: model.api_key.is_some(),
        url: model.url,
        prices: model.prices.map(|baton_connect::Prices { input, output, cached, cache_write }| Prices {
            input,
            output,
            cached,
            cache_write,
        }),
    });
    Ok(List::within(models.collect(), &query.page(|name| Some(name.to_owned()))?, |model| model.name.clone()))
}

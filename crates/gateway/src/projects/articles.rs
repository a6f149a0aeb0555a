//! Embedding a project's articles ahead of its deploy.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::Uploader;
use crate::access::body::Body;
use crate::app::App;
use crate::http::problem::ApiResult;
use crate::projects::deploy::UPLOAD_BYTES;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ArticleBatch {
    /// Some files of `knowledge/`, by their path in the project's folder, and `baton.toml` if the project has one.
    files: BTreeMap<String, String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct EmbeddedArticles {
    /// How many of the files were articles.
    articles: usize,
}

/// Embed articles ahead of a deploy
///
/// A deploy embeds whatever is new, which takes minutes for thousands of articles. Sending them here first, a few at a
/// time, keeps each request short. It changes no project.
#[utoipa::path(
    post, path = "/v1/article-embeddings", operation_id = "embed_articles", security(("key" = ["admin"])), request_body = ArticleBatch,
    responses((status = 200, body = EmbeddedArticles, description = "Embedded, now or earlier."))
)]
pub(crate) async fn embed(
    State(app): State<App>,
    key: Uploader,
    Body(batch): Body<ArticleBatch, UPLOAD_BYTES>,
) -> ApiResult<Json<EmbeddedArticles>> {
    let articles = app.router.embed_articles(&key.caller.tenant, &batch.files).await?;
    Ok(Json(EmbeddedArticles { articles }))
}

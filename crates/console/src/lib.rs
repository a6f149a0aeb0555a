//! Serves the operators' console and the chat widget. Both are static files that call the API like any other client.

mod widget;

use std::borrow::Cow;

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use rust_embed::{Embed, EmbeddedFile};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'";

#[derive(Embed)]
#[folder = "pages"]
struct Pages;

/// What is served at one path.
struct Asset {
    bytes: Cow<'static, [u8]>,
    media_type: String,
    /// Changes whenever the bytes do.
    hash: [u8; 32],
}

fn page_file(path: &str) -> Option<Asset> {
    let EmbeddedFile { data, metadata } = Pages::get(path)?;
    Some(Asset { bytes: data, media_type: metadata.mimetype().into(), hash: metadata.sha256_hash() })
}

pub fn routes<State: Clone + Send + Sync + 'static>() -> Router<State> {
    let start = async |headers| served(page_file("index.html"), &headers);
    // Any other path is one of the console's own, which its script reads.
    let page = async |Path(path): Path<String>, headers| {
        served(page_file(&path).or_else(|| page_file("index.html")), &headers)
    };
    Router::new()
        .route("/console", get(start))
        .route("/console/", get(start))
        .route("/console/{*path}", get(page))
        .route("/baton-chat.js", get(async |headers| served(widget::script(), &headers)))
}

fn served(file: Option<Asset>, request: &HeaderMap) -> Response {
    let Some(Asset { bytes, media_type, hash }) = file else { return StatusCode::NOT_FOUND.into_response() };
    let tag = format!("\"{}\"", hex::encode(&hash[..16]));
    let is_cached = request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag);
    let headers = [
        (header::CONTENT_TYPE, format!("{media_type}; charset=utf-8")),
        (header::ETAG, tag),
        (header::CACHE_CONTROL, "no-cache".into()),
        (header::CONTENT_SECURITY_POLICY, POLICY.into()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (header::REFERRER_POLICY, "same-origin".into()),
    ];
    if is_cached { (StatusCode::NOT_MODIFIED, headers).into_response() } else { (headers, bytes).into_response() }
}

//! Reading a JSON body, within a size, a time and its tenant's memory.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode};
use futures::StreamExt;
use serde::de::DeserializeOwned;

use crate::app::App;
use crate::auth::credentials::Caller;
use crate::http::extract::parse_json;
use crate::http::header::header;
use crate::http::problem::{ApiResult, Problem};

/// Room for the longest message with every character escaped.
pub(crate) const BODY_BYTES: usize = 512 << 10;

/// Whether the body may take more than a connection does anyway, and so counts against its tenant's memory.
pub(crate) fn has_large_body(headers: &HeaderMap) -> bool {
    const SMALL: usize = 16 << 10;
    let declared = header(headers, "content-length").and_then(|length| length.parse::<usize>().ok());
    declared.is_some_and(|bytes| bytes > SMALL) || headers.contains_key("transfer-encoding")
}

pub(crate) struct Body<T, const MOST_BYTES: usize = BODY_BYTES>(pub T);

impl<T: DeserializeOwned, const MOST_BYTES: usize> FromRequest<App> for Body<T, MOST_BYTES> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> ApiResult<Self> {
        let (head, body) = request.into_parts();
        let mut pieces = body.into_data_stream();
        let mut body = Vec::new();
        let counted =
            head.extensions.get::<Arc<Caller>>().map(|caller| (&caller.tenant, caller.tenant.quota.reserve()));
        let read = async {
            while let Some(piece) = pieces.next().await {
                let piece = piece.map_err(|_| Problem::bad_request("malformed_json", "the body broke off"))?;
                if body.len() + piece.len() > MOST_BYTES {
                    let detail = format!("the body may have at most {} KiB", MOST_BYTES >> 10);
                    return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", detail));
                }
                if let Some((tenant, memory)) = &counted {
                    app.router.admit_bytes(tenant, memory, piece.len())?;
                }
                body.extend_from_slice(&piece);
            }
            Ok(())
        };
        let too_slow =
            |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "body_too_slow", "the body did not arrive within a minute");
        tokio::time::timeout(Duration::from_secs(60), read).await.map_err(too_slow)??;
        parse_json(if body.is_empty() { b"{}" } else { &body }).map(Body)
    }
}

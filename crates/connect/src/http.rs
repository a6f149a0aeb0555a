//! What every outside request shares: credentials, bounded replies, and failures.

use std::error::Error;
use std::time::{Duration, SystemTime};

use baton_abl::program::Auth;
use baton_engine::{ErrorCodes, Failure, FailureKind};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{RequestBuilder, StatusCode};

use crate::guard::{Redirects, Refused};
use crate::oauth::Grant;
use crate::{Caller, Intake, Outbound, REPLY_BYTES, intake, within};

/// One failed attempt.
pub(crate) struct Attempt {
    pub failure: Failure,
    /// The failure may be temporary, so another attempt could work.
    pub may_repeat: bool,
    pub retry_after: Option<Duration>,
    pub is_bad_request: bool,
}

impl From<Failure> for Attempt {
    fn from(failure: Failure) -> Attempt {
        Attempt { failure, may_repeat: false, retry_after: None, is_bad_request: false }
    }
}

impl From<reqwest::Error> for Attempt {
    fn from(error: reqwest::Error) -> Attempt {
        Attempt::of_transport(&error)
    }
}

impl Attempt {
    /// Errors can quote URLs and bodies, so only their kind is kept.
    pub fn of_transport(error: &(dyn Error + 'static)) -> Attempt {
        let causes = || std::iter::successors(Some(error), |error| (*error).source());
        if causes().any(|cause| cause.is::<Refused>()) {
            return Failure::from(Refused).into();
        }
        let never_sent =
            causes().filter_map(|cause| cause.downcast_ref::<reqwest::Error>()).any(reqwest::Error::is_connect);
        let detail = if never_sent { "could not connect" } else { "the connection broke" };
        let failure = Failure { may_have_acted: Some(!never_sent), ..Failure::new(FailureKind::Unreachable, detail) };
        Attempt { may_repeat: never_sent, ..failure.into() }
    }

    pub fn of_status(status: StatusCode, headers: Option<&HeaderMap>) -> Attempt {
        let retry_after = headers.and_then(|headers| headers.get(RETRY_AFTER)?.to_str().ok()).and_then(|value| {
            let until_date =
                || Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
            value.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until_date)
        });
        let may_repeat = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
        let detail = format!("the reply had status {}", status.as_u16());
        let codes = Some(ErrorCodes { status: Some(status.as_u16()), ..ErrorCodes::default() }.into());
        Attempt {
            failure: Failure { codes, ..Failure::new(FailureKind::Status, detail) },
            may_repeat,
            retry_after,
            is_bad_request: status == StatusCode::BAD_REQUEST,
        }
    }

    /// Keeps the error's body too, unless it is a web page, is too long, or is slow to come.
    pub async fn of_response(response: reqwest::Response, intake: Intake<'_>) -> Attempt {
        const LONGEST_WAIT: Duration = Duration::from_secs(1);
        const LONGEST_BODY: usize = 64 << 10;
        let mut attempt = Attempt::of_status(response.status(), Some(response.headers()));
        let is_page =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        if let Ok(Ok(body)) = tokio::time::timeout(LONGEST_WAIT, body_of(response, intake)).await
            && !is_page
            && body.len() <= LONGEST_BODY
        {
            attempt.failure.said = String::from_utf8_lossy(&body).into();
        }
        attempt
    }
}

pub(crate) fn malformed(detail: &str) -> Failure {
    Failure::new(FailureKind::Malformed, detail)
}

pub(crate) fn too_large() -> Failure {
    Failure::new(FailureKind::TooLarge, format!("the reply is over {} MiB", REPLY_BYTES >> 20))
}

/// The body of a successful reply.
pub(crate) async fn send(request: RequestBuilder, intake: Intake<'_>) -> Result<Vec<u8>, Attempt> {
    let response = request.send().await?;
    if !response.status().is_success() {
        return Err(Attempt::of_response(response, intake).await);
    }
    body_of(response, intake).await
}

pub(crate) async fn body_of(mut response: reqwest::Response, intake: Intake<'_>) -> Result<Vec<u8>, Attempt> {
    const UNCHECKED_BYTES: usize = 4 << 10;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > REPLY_BYTES {
            return Err(too_large().into());
        }
        intake(intake::parsed_size(&chunk));
        body.extend_from_slice(&chunk);
        if body.len() > UNCHECKED_BYTES {
            // Yield, so that a caller that is now over its memory limit can cancel before the reply is parsed.
            tokio::task::yield_now().await;
        }
    }
    Ok(body)
}

impl Caller<'_> {
    pub(crate) fn secret(&self, name: &str) -> Result<String, Failure> {
        let missing = || Failure::new(FailureKind::NotConfigured, format!("the secret `{name}` is not set"));
        self.secrets.get(name).cloned().ok_or_else(missing)
    }
}

impl Outbound {
    /// The author's headers, the credentials, and the caller's trace.
    pub(crate) async fn headers(
        &self,
        own: &[(String, String)],
        auth: &Auth,
        caller: &Caller<'_>,
    ) -> Result<HeaderMap, Failure> {
        let secret = |name: &String| caller.secret(name);
        let bearer = |token: String| vec![("authorization".to_owned(), format!("Bearer {token}"))];
        let credentials = match auth {
            Auth::None => Vec::new(),
            Auth::Bearer { secret: name } => bearer(secret(name)?),
            Auth::Headers(headers) => headers
                .iter()
                .map(|(header, name)| Ok((header.clone(), secret(name)?)))
                .collect::<Result<_, Failure>>()?,
            Auth::ClientCredentials(client) => {
                let token = self.access_token(Grant::new(caller, client, secret(&client.secret)?)).await;
                bearer(token.map_err(|failure| Failure::unsent(failure.kind, failure.detail))?)
            }
        };
        let trace = caller.traceparent.map(|traceparent| ("traceparent".to_owned(), traceparent.to_owned()));
        let header = |(name, value): (String, String)| {
            let parsed = HeaderName::try_from(&name).ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
            parsed.ok_or_else(|| Failure::new(FailureKind::InvalidInput, format!("`{name}` is not a valid header")))
        };
        own.iter().cloned().chain(credentials).chain(trace).map(header).collect()
    }

    /// Delivers a webhook once.
    pub async fn post(&self, url: &str, headers: &[(&str, String)], body: String) -> Result<(), Failure> {
        const LIMIT_MS: u64 = 15_000;
        let client =
            self.webhooks.get_or_try_init(async || self.guard.client(Redirects::SameRequest, &self.authorities));
        let client = client.await.map_err(|error| Attempt::from(error).failure)?;
        let request = client.post(self.guard.url(url).await?).header("content-type", "application/json").body(body);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        within(LIMIT_MS, async { send(request, &drop).await.map(drop).map_err(|attempt| attempt.failure) }).await
    }
}

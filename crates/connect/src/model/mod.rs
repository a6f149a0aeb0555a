//! Language models: one call, with its retries, in whichever protocol the model speaks.

pub(crate) mod body;
mod credentials;
mod draft;
mod endpoint;
mod error;
mod probe;
mod prompt;
mod protocol;
mod quirks;
mod schema;
mod target;
mod think_tags;
mod workarounds;

use std::time::{Duration, Instant};

use baton_engine::{Failure, FailureKind, ModelReply, ModelRequest, OnText, Timed};
use futures::TryStreamExt;
use http::header::CONTENT_TYPE;
use moka::sync::Cache;
use serde_json::Value;

use self::body::{BodyError, Framing};
use self::credentials::{Cloud, CloudSigner, Source};
use self::draft::Draft;
use self::endpoint::Endpoint;
pub use self::probe::Finding;
use self::prompt::Prompt;
pub use self::protocol::Protocol;
use self::quirks::Quirks;
pub use self::target::{ModelTarget, Owner, Prices, Provider};
use self::workarounds::{Workaround, Workarounds};
use crate::http::Attempt;
use crate::{CACHED, Intake, Outbound, timed};

/// A model's failures of one kind are logged once in this time, for each tenant.
const LOG_EVERY: Duration = Duration::from_secs(60);

/// What lasts from one call to the next.
pub(crate) struct Models {
    quirks: Quirks,
    signers: Cache<(Cloud, bool), CloudSigner>,
    logged: Cache<(String, String, Option<u16>), ()>,
}

impl Default for Models {
    fn default() -> Models {
        let logged = Cache::builder().max_capacity(CACHED).time_to_live(LOG_EVERY).build();
        Models { quirks: Quirks::default(), signers: Cache::new(CACHED), logged }
    }
}

/// A transport error. It may always be retried, since a model call has no side effects.
fn broken(error: reqwest::Error) -> Attempt {
    Attempt { may_repeat: true, ..error.into() }
}

fn misconfigured(reason: String) -> Failure {
    Failure::unsent(FailureKind::NotConfigured, reason)
}

impl Outbound {
    /// Tries up to three times within the request's timeout, but never once text has been shown.
    pub async fn model(
        &self,
        tenant: &str,
        target: &ModelTarget,
        request: &ModelRequest,
        on_text: OnText<'_>,
        intake: Intake<'_>,
    ) -> Timed<ModelReply> {
        let call = async {
            let endpoint = Endpoint::of(target, request.streams).map_err(misconfigured)?;
            let source = Source::of(target, &endpoint).map_err(misconfigured)?;
            Call { outbound: self, tenant, target, request, endpoint, source, on_text, intake, shown: 0 }.make().await
        };
        let mut reply = timed(request.timeout_ms, call).await;
        if let Err(failure) = &mut reply.result {
            failure.hide(&target.api_key);
            self.log(tenant, target, failure);
        }
        reply
    }

    /// The provider's own words stay out of the log, since they may quote the request.
    fn log(&self, tenant: &str, target: &ModelTarget, failure: &Failure) {
        let model = target.full_name();
        if self.models.logged.entry((tenant.into(), model.clone(), failure.status())).or_default().is_fresh() {
            let codes = failure.codes.clone().unwrap_or_default();
            let (status, error_type, code) = (codes.status, codes.error_type, codes.code);
            tracing::warn!(tenant, model, status, error_type, code, "a model call failed: {}", failure.detail);
        }
    }
}

struct Call<'a, 't> {
    outbound: &'a Outbound,
    tenant: &'a str,
    target: &'a ModelTarget,
    request: &'a ModelRequest,
    endpoint: Endpoint,
    source: Source,
    on_text: OnText<'t>,
    intake: Intake<'a>,
    /// The bytes of text that `on_text` has had.
    shown: usize,
}

impl<'a> Call<'a, '_> {
    async fn make(mut self) -> Result<ModelReply, Failure> {
        const PAUSES_MS: [u64; 2] = [200, 800];
        let deadline = Instant::now() + Duration::from_millis(self.request.timeout_ms);
        let (quirks, mut pauses) = (&self.outbound.models.quirks, PAUSES_MS.into_iter());
        let known = quirks.workarounds(self.tenant, self.target, self.request);
        let (mut applied, mut has_guessed) = (known, false);
        loop {
            let failed = match self.attempt(applied).await {
                Ok(reply) => {
                    // A guessed fix is remembered only the second time that it works, since one unexplained refusal may
                    // have been temporary.
                    let is_proved =
                        || !has_guessed || quirks.has_guessed_before(self.tenant, self.target, self.request);
                    if applied.lasting() != known && is_proved() {
                        let settings = Vec::from_iter(applied.lasting().all().map(Workaround::describe)).join("; ");
                        let (tenant, model) = (self.tenant, self.target.full_name());
                        tracing::info!(
                            tenant,
                            model,
                            settings,
                            "a model refuses some settings, which are left out for an hour"
                        );
                        quirks.remember_workarounds(self.tenant, self.target, self.request, applied.lasting());
                    }
                    return Ok(reply);
                }
                Err(failed) if self.shown > 0 => return Err(failed.failure),
                Err(failed) => failed,
            };
            if let Some(more) = self.with_next_workaround(applied, &failed, true) {
                has_guessed |= self.with_next_workaround(applied, &failed, false).is_none();
                applied = more;
                continue;
            }
            let own_pause = |ms| Duration::from_millis(rand::random_range(ms / 2..=ms));
            let pause = pauses.next().map(|ms| failed.retry_after.unwrap_or_else(|| own_pause(ms)));
            let is_worth_it = failed.may_repeat && failed.failure.kind != FailureKind::Unsafe;
            match pause.filter(|pause| is_worth_it && *pause < deadline.saturating_duration_since(Instant::now())) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(failed.failure),
            }
        }
    }

    fn prompt(&self, applied: Workarounds) -> Prompt<'a> {
        Prompt::new(self.target, self.endpoint.protocol, self.request, applied)
    }

    fn with_next_workaround(&self, applied: Workarounds, failed: &Attempt, may_guess: bool) -> Option<Workarounds> {
        // Bedrock refuses caching with a 403.
        if !failed.is_bad_request && !matches!(failed.failure.status(), Some(403 | 422)) {
            return None;
        }
        let has_other_cause =
            failed.failure.codes.as_ref().and_then(|codes| codes.code.as_deref()).is_some_and(|code| {
                ["context_length_exceeded", "content_filter", "API_KEY_INVALID", "model_not_found"].contains(&code)
            });
        let write = |applied| self.endpoint.protocol.write(&self.prompt(applied));
        applied.after(&failed.failure.said, may_guess && failed.is_bad_request && !has_other_cause, write)
    }

    async fn attempt(&mut self, applied: Workarounds) -> Result<ModelReply, Attempt> {
        let (prompt, protocol) = (self.prompt(applied), self.endpoint.protocol);
        let body = protocol.write(&prompt).to_string();
        // The rest of the prompt is not held while the model works.
        let Prompt { renamed, .. } = { prompt };
        let response = self.send(body).await?;
        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let framing = Framing::of(content_type.unwrap_or_default(), self.request.streams);

        let quirks = &self.outbound.models.quirks;
        let is_safe_to_stream = quirks.marks_its_reasoning(self.tenant, self.target);
        let chunks = response.bytes_stream().map_err(BodyError::from);
        let intake = self.intake;
        let show = |draft: &Draft| {
            if (is_safe_to_stream || !draft.reasoning.is_empty()) && !draft.words.began_inside {
                self.show(&draft.words.text);
            }
        };
        let draft = body::read(chunks, (protocol, framing), intake, show).await?;
        let began_inside = draft.words.began_inside;
        let reply = draft.finish(self.target, protocol, &renamed)?;
        if reply.unfinished.is_none() {
            // A reply that is only a call shows nothing of how the model writes.
            if began_inside || (!is_safe_to_stream && !reply.text.trim().is_empty()) {
                quirks.note_reasoning(self.tenant, self.target, began_inside);
            }
            if !began_inside || self.shown == 0 {
                self.show(&reply.text);
            }
        }
        Ok(reply)
    }

    /// `text` is all of it so far.
    fn show(&mut self, text: &str) {
        if let Some(new) = text.get(self.shown..).filter(|new| self.request.streams && !new.is_empty()) {
            (self.on_text)(new);
            self.shown = text.len();
        }
    }

    async fn send(&mut self, body: String) -> Result<reqwest::Response, Attempt> {
        let (outbound, owner) = (self.outbound, self.target.owner);
        let (client, url) = match owner {
            Owner::Operator => (&outbound.unguarded, self.endpoint.url.clone()),
            Owner::Tenant => (&outbound.pinned, outbound.guard.url(self.endpoint.url.as_str()).await?),
        };
        let mut request = client.post(url).header(CONTENT_TYPE, "application/json");
        if self.endpoint.protocol == Protocol::Messages {
            request = request.header("anthropic-version", "2023-06-01");
        }
        let signer_key = |cloud: &Cloud| (cloud.clone(), owner == Owner::Operator);
        match &self.source {
            Source::None => {}
            Source::Key(header, key) => request = request.header(*header, key),
            Source::Cloud(cloud) => {
                let signer =
                    outbound.models.signers.get_with(signer_key(cloud), || CloudSigner::new(cloud, owner, client));
                request = request.headers(Box::pin(signer.headers(&self.endpoint.url, body.as_bytes())).await?);
            }
        }
        let response = request.body(body).send().await.map_err(broken)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let mut failed = error::of_response(response, self.intake).await;
        if let (Source::Cloud(cloud), Some(401 | 403)) = (&self.source, failed.failure.status()) {
            // The credentials may have been revoked before their time.
            outbound.models.signers.invalidate(&signer_key(cloud));
            failed.may_repeat = failed.failure.status() == Some(401);
        }
        Err(failed)
    }
}

/// Reads a streamed reply that has already come, for tests and for fuzzing. It needs a Tokio runtime with timers.
pub async fn read_stream(protocol: Protocol, chunks: Vec<Vec<u8>>) -> Result<ModelReply, Failure> {
    let framing = if protocol == Protocol::Converse { Framing::Aws } else { Framing::ServerSent };
    let chunks = futures::stream::iter(chunks.into_iter().map(|chunk| Ok(chunk.into())));
    let target = ModelTarget::parse("openai/m", None, None, Owner::Tenant).map_err(misconfigured)?;
    let draft = body::read(chunks, (protocol, framing), &drop, |_| {}).await;
    draft.and_then(|draft| draft.finish(&target, protocol, &Default::default())).map_err(|attempt| attempt.failure)
}

/// Writes the request that would follow `reply`, which is how a stream's reasoning and ids get used.
pub fn write_follow_up(protocol: Protocol, reply: ModelReply) -> Option<Value> {
    let results = reply.calls.into_iter().map(|call| baton_engine::ModelMessage::Tool { call, result: "{}".into() });
    let request = ModelRequest { messages: results.collect(), ..ModelRequest::default() };
    let target = ModelTarget::parse("openai/m", None, None, Owner::Tenant).ok()?;
    Some(protocol.write(&Prompt::new(&target, protocol, &request, Workarounds::default())))
}

//! Remote agents: what both protocols share.

mod a2a;
mod card;
mod post;
mod rest;
mod task;

use baton_abl::program::RemoteProtocol;
use baton_engine::{Failure, FailureKind, OnText, RemoteReply, RemoteRequest, Timed};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use reqwest::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, Response};
use serde_json::{Map, Value, json};
use url::Url;

pub(crate) use self::card::Cards;
use self::post::{CancelOnDrop, Post};
use crate::http::{Attempt, body_of, malformed, too_large};
use crate::model::body::{BodyError, server_sent};
use crate::{Caller, Outbound, REPLY_BYTES, intake, timed};

/// A streamed reply, with its framing.
const STREAM_BYTES: usize = 4 * REPLY_BYTES;

/// Where an agent on an asynchronous route posts its result, and the bearer token that it sends.
#[derive(serde::Serialize)]
pub struct Callback {
    pub url: String,
    pub token: String,
}

/// Whether what was posted to a callback needs a turn. A2A agents also post each small step, which does not.
/// The error says what is wrong with it.
pub fn is_news(posted: &Value) -> Result<bool, String> {
    match task::is_event(posted) {
        true => a2a::is_news(posted),
        false => rest::is_news(posted),
    }
}

/// One call to one agent, at an address that the guard allows.
struct Call<'a> {
    outbound: &'a Outbound,
    request: &'a RemoteRequest,
    caller: &'a Caller<'a>,
    url: Url,
}

impl Outbound {
    /// `callback` is `None` where nothing could receive one. If the call times out or is dropped, the agent is told to cancel.
    pub async fn remote(
        &self,
        request: &RemoteRequest,
        caller: &Caller<'_>,
        callback: Option<&Callback>,
        on_text: OnText<'_>,
    ) -> Timed<RemoteReply> {
        if let Some(stand_in) = &self.stand_in {
            return Timed { result: stand_in.remote(caller.project, request), elapsed_ms: 0 };
        }
        let converse = async {
            let call = Call::new(self, request, caller).await?;
            let reply = match (request.protocol, &request.posted) {
                (RemoteProtocol::A2a, Some(posted)) => a2a::read_callback(&call, posted).await,
                (RemoteProtocol::Rest, Some(posted)) => rest::read_callback(&call, posted),
                (RemoteProtocol::A2a, None) => a2a::send(&call, call.usable(callback).await?, on_text).await,
                (RemoteProtocol::Rest, None) => rest::send(&call, call.usable(callback).await?, on_text).await,
            }?;
            if reply.text.len() > REPLY_BYTES { Err(too_large()) } else { Ok(reply) }
        };
        timed(request.timeout_ms, converse).await
    }

    /// Tells a remote agent to cancel, without waiting for its reply. If that is lost, the agent only keeps an unused
    /// task.
    pub async fn cancel_remote(&self, request: &RemoteRequest, caller: &Caller<'_>) {
        const LONGEST_MS: u64 = 5_000;
        if self.stand_in.is_some() {
            return;
        }
        let prepare = async {
            let call = Call::new(self, request, caller).await?;
            match request.protocol {
                RemoteProtocol::A2a => a2a::cancellation(&call).await,
                RemoteProtocol::Rest => rest::cancellation(&call).await.map(Some),
            }
        };
        if let Ok(Some(cancellation)) = crate::within(LONGEST_MS, prepare).await {
            cancellation.send_in_background();
        }
    }
}

impl<'a> Call<'a> {
    async fn new(outbound: &'a Outbound, request: &'a RemoteRequest, caller: &'a Caller<'a>) -> Result<Self, Failure> {
        let url = outbound.guard.url(&request.url).await?;
        if url.scheme() != "https" && !outbound.guard.is_internal(&url).await {
            return Err(Failure::new(FailureKind::Unsafe, "a remote agent outside the allowed ranges needs https"));
        }
        Ok(Call { outbound, request, caller, url })
    }

    /// An asynchronous route fails rather than hand out work whose result could never come back.
    async fn usable<'c>(&self, callback: Option<&'c Callback>) -> Result<Option<&'c Callback>, Failure> {
        let needs = |what| Err(Failure::unsent(FailureKind::NotConfigured, format!("`ASYNC: true` needs {what}")));
        match callback {
            _ if self.request.callback.is_none() => Ok(None),
            None => needs("a server with BATON_PUBLIC_URL"),
            Some(own) if own.url.starts_with("https:") || self.outbound.guard.is_internal(&self.url).await => {
                Ok(callback)
            }
            Some(_) => needs("a BATON_PUBLIC_URL with https, for an agent outside the allowed ranges"),
        }
    }

    /// The first message's `agent`, `handoff` and `history`.
    fn handoff(&self) -> Option<Map<String, Value>> {
        let (object, history) = self.request.handoff()?;
        let entries = [("agent", json!(self.request.name)), ("handoff", object.clone()), ("history", history.clone())];
        Some(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// `key` tells this request from any other, and stays the same when it is sent again.
    async fn prepare(&self, url: &Url, own: &[(&str, &str)], key: &str, body: &Value) -> Result<Post, Failure> {
        let common = [("content-type", "application/json"), ("idempotency-key", key)];
        let own = Vec::from_iter(own.iter().chain(&common).map(|(name, value)| (name.to_string(), value.to_string())));
        Ok(Post {
            client: self.outbound.pinned.clone(),
            url: url.clone(),
            headers: self.outbound.headers(&own, &self.request.auth, self.caller).await?,
            secret: self.request.signing_secret.as_deref().map(|name| self.caller.secret(name)).transpose()?,
            key: key.into(),
            body: body.to_string(),
        })
    }

    /// Nothing reads a remote agent's error, so only its status is kept.
    async fn send(&self, request: RequestBuilder) -> Result<Response, Attempt> {
        let response = request.send().await?;
        if response.status() == reqwest::StatusCode::UNAUTHORIZED {
            self.outbound.drop_access_token(&self.request.auth, self.caller);
        }
        match response.status().is_success() {
            true => Ok(response),
            false => Err(Attempt::of_status(response.status(), Some(response.headers()))),
        }
    }

    /// The JSON of each server-sent event, or else of the whole body. An empty body gives none.
    fn documents(&self, response: Response) -> BoxStream<'a, Result<Value, Failure>> {
        let (count, not_json) = (self.caller.intake, || malformed("the reply is not JSON"));
        let kind = response.headers().get(CONTENT_TYPE);
        if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            let whole = async move {
                let body = body_of(response, count).await.map_err(|attempt| attempt.failure)?;
                let parse = || serde_json::from_slice(&body).map_err(|_| not_json());
                (!body.trim_ascii().is_empty()).then(parse).transpose()
            };
            return stream::once(whole).try_filter_map(|document| async { Ok(document) }).boxed();
        }
        let mut total = 0;
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk?;
            total += chunk.len();
            count(intake::parsed_size(&chunk));
            if total > STREAM_BYTES { Err(BodyError::TooLarge) } else { Ok(chunk) }
        });
        let failure = move |error| match error {
            BodyError::Transport(error) => Attempt::from(error).failure,
            BodyError::TooLarge => too_large(),
            BodyError::Unreadable => not_json(),
        };
        server_sent(chunks).map_err(failure).try_filter_map(|document| async { Ok(document) }).boxed()
    }
}

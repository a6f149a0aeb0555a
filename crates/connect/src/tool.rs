//! Tool calls: retries, the circuit breaker, and plain HTTP.

use std::time::{Duration, Instant};

use baton_abl::program::Auth;
use baton_engine::{Failure, FailureKind, Timed, ToolRequest, Transport};
use futures::TryFutureExt;
use reqwest::Method;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use serde_json::Value;
use url::Url;

use crate::http::{Attempt, malformed, send};
use crate::{Caller, Outbound, timed, timeout};

/// A server that asks for a longer pause than this is not tried again.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

impl Outbound {
    pub async fn tool(&self, request: &ToolRequest, caller: &Caller<'_>) -> Timed<Value> {
        const HOUR_MS: u64 = 3_600_000;
        if let Some(stand_in) = &self.stand_in {
            return Timed { result: stand_in.tool(caller.project, request), elapsed_ms: 0 };
        }
        let breaker =
            request.breaker.map(|rule| (rule, [caller.tenant, caller.project, &request.name].map(String::from)));
        let failures = breaker.as_ref().and_then(|(_, key)| self.breakers.get(key));
        let is_open = breaker.as_ref().zip(failures).is_some_and(|(((threshold, reset_ms), _), (count, last))| {
            count >= *threshold && last.elapsed() < Duration::from_millis(*reset_ms)
        });
        if is_open {
            return Timed {
                result: Err(Failure::new(FailureKind::Unreachable, "the tool's circuit breaker is open")),
                elapsed_ms: 0,
            };
        }
        let mut was_refused = false;
        let call = self.with_retries(request, caller).map_err(|failed| {
            was_refused = failed.failure.kind == FailureKind::Status && !failed.may_repeat;
            failed.failure
        });
        let reply = timed(request.budget_ms.unwrap_or(HOUR_MS), call).await;
        match (breaker, &reply.result) {
            // One user's bad input, answered with a 404, must not shut the tool for everyone.
            _ if was_refused => {}
            (Some((_, key)), Ok(_)) => self.breakers.invalidate(&key),
            (Some((_, key)), Err(_)) => self
                .breakers
                .insert(key.clone(), (self.breakers.get(&key).map_or(0, |(count, _)| count) + 1, Instant::now())),
            (None, _) => {}
        }
        reply
    }

    /// A call with side effects is repeated only if it was turned away, or if the tool itself answered 500 and so is no
    /// longer at work on it. Every attempt has the same key.
    async fn with_retries(&self, request: &ToolRequest, caller: &Caller<'_>) -> Result<Value, Attempt> {
        let (mut retries, mut may_have_acted) = (0, false);
        loop {
            let attempt =
                tokio::time::timeout(Duration::from_millis(request.timeout_ms), self.attempt(request, caller)).await;
            let mut failed = match attempt.unwrap_or_else(|_| Err(timeout().into())) {
                Ok(result) => return Ok(result),
                Err(failed) => failed,
            };
            let is_transient = match request.read_only {
                true => {
                    failed.may_repeat || matches!(failed.failure.kind, FailureKind::Timeout | FailureKind::Unreachable)
                }
                false => {
                    failed.may_repeat && (!failed.failure.is_outcome_unknown() || failed.failure.status() == Some(500))
                }
            };
            // A refusal of the second attempt does not undo the first.
            may_have_acted |= failed.failure.is_outcome_unknown();
            failed.failure.may_have_acted = Some(may_have_acted);
            let policy =
                if failed.failure.kind == FailureKind::Timeout { request.retry_on_timeout } else { request.retry };
            retries += 1;
            let own_pause = policy
                .delays()
                .nth(retries - 1)
                .filter(|_| is_transient)
                .map(|ms| Duration::from_millis(if policy.jitter { rand::random_range(0..=ms) } else { ms }));
            match own_pause.filter(|_| failed.retry_after.is_none_or(|asked| asked <= LONGEST_PAUSE)) {
                Some(pause) => tokio::time::sleep(pause.max(failed.retry_after.unwrap_or_default())).await,
                None => return Err(failed),
            }
        }
    }

    /// A token can be revoked before it lapses. The tool has done nothing then, so it is called again with a new one.
    async fn attempt(&self, request: &ToolRequest, caller: &Caller<'_>) -> Result<Value, Attempt> {
        let is_token_refused = |result: &Result<Value, Attempt>| {
            let is_unauthorized = result.as_ref().is_err_and(|failed| failed.failure.status() == Some(401));
            is_unauthorized && self.drop_access_token(&request.auth, caller)
        };
        let first = self.call(request, caller).await;
        if !is_token_refused(&first) {
            return first;
        }
        let second = Box::pin(self.call(request, caller)).await;
        is_token_refused(&second);
        second
    }

    async fn call(&self, request: &ToolRequest, caller: &Caller<'_>) -> Result<Value, Attempt> {
        let url = self.guard.url(&request.url).await?;
        let headers = self.headers(&request.headers, &request.auth, caller).await?;
        let bearer =
            headers.get(AUTHORIZATION).and_then(|value| Some(value.to_str().ok()?.split_once(' ')?.1.to_owned()));
        let mut result = self.send_call(request, caller, url, headers).await;
        if let Err(failed) = &mut result {
            failed.failure.hide(bearer.iter().chain(caller.secrets.values()));
        }
        result
    }

    async fn send_call(
        &self,
        request: &ToolRequest,
        caller: &Caller<'_>,
        url: Url,
        mut headers: HeaderMap,
    ) -> Result<Value, Attempt> {
        if let Some(key) = caller.idempotency_key.parse().ok().filter(|_| !request.read_only) {
            headers.entry("idempotency-key").or_insert(key);
        }
        let (method, body) = match &request.transport {
            Transport::Mcp { tool, arguments, returns } => {
                return self.call_mcp(url, headers, tool, arguments, returns).await;
            }
            Transport::Http { method, body } => (method, body),
            Transport::Search(_) => unreachable!("a search never leaves the engine"),
        };
        let client =
            if request.auth == Auth::None && request.headers.is_empty() { &self.roaming } else { &self.pinned };
        let mut builder = client
            .request(Method::from_bytes(method.as_bytes()).unwrap_or(Method::GET), url)
            .header("accept", "application/json, */*;q=0.5");
        if let Some((content_type, body)) = body {
            builder = builder.header("content-type", *content_type).body(body.clone());
        }
        Ok(parse_result(&String::from_utf8_lossy(&send(builder.headers(headers), caller.intake).await?))?)
    }
}

/// JSON, or else text. Text that starts like JSON and is not is a broken reply.
fn parse_result(body: &str) -> Result<Value, Failure> {
    let body = body.trim_start_matches('\u{feff}').trim();
    match serde_json::from_str(body) {
        Ok(value) => Ok(value),
        Err(_) if body.starts_with(['{', '[']) => Err(malformed("the reply is not valid JSON")),
        Err(_) => Ok(Some(body).filter(|body| !body.is_empty()).into()),
    }
}

//! The only way to a tool or a remote agent. Each call takes a permit, and goes into the ledger.

use baton_abl::program::{Auth, Binding, PiiAccess, Retry, Route, Subject, Tool, Type};
use baton_abl::value::{depth, weight};
use baton_privacy::{Text, any_string, map_strings, rewrite};
use serde_json::{Value, json};

use crate::boundary::{Crossing, remote_envelope, remote_message};
use crate::gate::{Permit, ToolCall};
use crate::guardrails::{guard_value, report};
use crate::ledger::Delivery;
use crate::model::{Numbering, StreamGuard};
use crate::scope::{Result, Scope};
use crate::thread::{Check, Slot, Source, put};
use crate::tool_error::take_error;
use crate::{EffectId, Failure, FailureKind, RemoteReply, RemoteRequest, RemoteTask, Timed, Transport, World, limits};

const REMOTE_TIMEOUT_MS: u64 = 30_000;

/// What came of a call, or why nothing did.
pub(crate) type Reply<T> = std::result::Result<T, Failure>;

/// The retries after an error, and after a timeout.
pub(crate) type Retries = (Retry, Retry);

/// A remote agent's reply, and the id of the callback that it was offered.
pub(crate) struct Answered {
    pub reply: RemoteReply,
    pub callback: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Sender<'a>(&'a dyn World);

fn delivery<T>(reply: &Reply<T>) -> Delivery {
    match reply {
        Ok(_) => Delivery::Done,
        Err(failure) if failure.is_outcome_unknown() => Delivery::Unknown,
        Err(_) => Delivery::NotSent,
    }
}

impl<'a> Sender<'a> {
    pub fn new(world: &'a dyn World) -> Sender<'a> {
        Sender(world)
    }

    /// The id of an effect. An identical repeat of a call that may have happened reuses that call's idempotency key.
    fn identify<T>(self, scope: &Scope, permit: &Permit<T>, call_id: &str) -> EffectId {
        let (name, fingerprint) = (&permit.proposal().target, permit.fingerprint());
        let earlier = scope.shared.ledger.key_to_reuse(name, fingerprint);
        EffectId {
            name: name.clone(),
            fingerprint: fingerprint.into(),
            key: earlier.map_or_else(|| self.0.idempotency_key(call_id), String::from),
            is_transient: holds_transient(scope, &permit.proposal().prepared.values.clone().into()),
        }
    }

    /// Calls a tool, and returns the result in stored form. The call can be done and still fail, as when a guardrail
    /// blocks its result.
    pub async fn tool(
        self,
        scope: &mut Scope<'_>,
        permit: Permit<ToolCall<'_>>,
        retries: Retries,
    ) -> Result<(Delivery, Reply<Slot>)> {
        let id = match scope.outside_call() {
            Ok(id) => id,
            Err(failure) => return Ok((Delivery::NotSent, Err(failure))),
        };
        let effect = (!permit.effect().tool.read_only).then(|| self.identify(scope, &permit, &id));
        let shown = permit.proposal().prepared.shown(permit.effect().tool);
        let echoes = match permit.effect().tool.pii_access {
            PiiAccess::Tokens => Some(Numbering::as_stored(&permit.proposal().prepared.values.clone().into())),
            _ => None,
        };
        let ToolCall { tool, mut request, released } = permit.into_effect();
        request.effect = effect;
        (request.retry, request.retry_on_timeout) = retries;
        if !released.is_empty() {
            scope.record("pii_plaintext_dispensed", json!({"tool": tool.name, "fields": released}));
        }
        let reply = match &request.transport {
            Transport::Search(query) => {
                Timed { result: Ok(json!(Box::pin(scope.search(query)).await?)), elapsed_ms: 0 }
            }
            _ => self.0.tool(&id, &request).await?,
        };
        scope.calls.elapsed_ms += reply.elapsed_ms;
        let result = match reply.result.and_then(|result| check_shape(tool, result)) {
            Err(failure) => Err(Box::pin(take_error(scope, failure, &request.arguments, &shown)).await?),
            result => result,
        };

        let mut event =
            json!({"tool": tool.name, "arguments": shown, "success": result.is_ok(), "durationMs": reply.elapsed_ms});
        if let Err(failure) = &result {
            event["error"] = json!(failure.kind);
            event["message"] = failure.detail.clone().into();
            failure.status().into_iter().for_each(|status| event["status"] = status.into());
        }
        let delivery = delivery(&result);
        if let Some(effect) = request.effect {
            event["effect"] = json!(delivery);
            scope.note_effect(effect, delivery, tool.action());
        }
        scope.note("tool_call", event);
        if delivery == Delivery::Done {
            spend_exemptions(scope, tool);
        }
        Ok(match result {
            Ok(result) => (delivery, take_result(scope, tool, &result, echoes.map(Box::new)).await?),
            Err(failure) => (delivery, Err(failure)),
        })
    }

    /// The first message to a remote agent, which is made from the crossing and nothing else.
    pub async fn hand_off(
        self,
        scope: &mut Scope<'_>,
        route: &Route,
        permit: &Permit<Crossing>,
        numbering: &mut Numbering,
    ) -> Result<Reply<Answered>> {
        let reveal = scope.project.program.settings.remote.get(&route.to.name).map_or(&[][..], |bound| &bound.reveal);
        let (text, metadata) = remote_envelope(scope, permit.effect(), reveal, numbering).await?;
        let id = match scope.outside_call() {
            Ok(id) => id,
            Err(failure) => return Ok(Err(failure)),
        };
        let effect = self.identify(scope, permit, &id);
        let request = RemoteRequest { text, metadata: Some(metadata), ..remote_request(scope, route, effect) };
        let reply = self.remote(scope, &id, &request, numbering).await?;
        // Only an unknown outcome is reported to the user. A delivered handoff just goes into the ledger.
        match delivery(&reply) {
            Delivery::Unknown => scope.note_effect(request.effect, Delivery::Unknown, route.to.name.replace('_', " ")),
            delivery => scope.shared.ledger.record(request.effect, delivery),
        }
        Ok(reply)
    }

    /// The user's message goes to the remote agent that has the conversation.
    pub async fn relay(
        self,
        scope: &mut Scope<'_>,
        route: &Route,
        permit: Permit<RemoteTask>,
        numbering: &mut Numbering,
    ) -> Result<Reply<Answered>> {
        let text = remote_message(scope, &route.to.name, numbering);
        let id = match scope.outside_call() {
            Ok(id) => id,
            Err(failure) => return Ok(Err(failure)),
        };
        let effect = EffectId { name: route.to.name.clone(), key: self.0.idempotency_key(&id), ..EffectId::default() };
        let request = RemoteRequest { text, task: permit.into_effect(), ..remote_request(scope, route, effect) };
        let reply = self.remote(scope, &id, &request, numbering).await?;
        if delivery(&reply) == Delivery::Unknown {
            scope.note_effect(request.effect, Delivery::Unknown, route.to.name.replace('_', " "));
        }
        Ok(reply)
    }

    /// The reply in what a remote agent has posted to its callback.
    pub async fn read_callback(
        self,
        scope: &mut Scope<'_>,
        route: &Route,
        permit: Permit<RemoteTask>,
        posted: &Value,
        numbering: &Numbering,
    ) -> Result<Reply<Answered>> {
        let (id, request) = (scope.call_id(), remote_request(scope, route, EffectId::default()));
        let request = RemoteRequest { posted: Some(posted.clone()), task: permit.into_effect(), ..request };
        self.remote(scope, &id, &request, numbering).await
    }

    pub async fn cancel(self, scope: &Scope<'_>, route: &Route, permit: Permit<RemoteTask>) -> Result<()> {
        let effect = EffectId { key: self.0.idempotency_key("cancel"), ..EffectId::default() };
        let request = RemoteRequest { task: permit.into_effect(), ..remote_request(scope, route, effect) };
        Ok(self.0.cancel_remote(&request).await?)
    }

    async fn remote(
        self,
        scope: &mut Scope<'_>,
        id: &str,
        request: &RemoteRequest,
        numbering: &Numbering,
    ) -> Result<Reply<Answered>> {
        let (attempt, mut guard) =
            (scope.next_stream(), StreamGuard::new(scope.vault, &scope.project.detector, numbering));
        let show = |piece: crate::Streamed| {
            if !piece.text.is_empty() {
                self.0.delta(&request.name, attempt, piece);
            }
        };
        let Timed { result, elapsed_ms } = self.0.remote(id, request, &mut |chunk| show(guard.push(chunk))).await?;
        let result = result.and_then(check_values);
        if result.is_ok() {
            show(guard.finish());
        }
        scope.calls.elapsed_ms += elapsed_ms;
        let result = result.inspect_err(|failure| scope.note_error("remote_error", &failure.detail));
        Ok(result.map(|reply| Answered { reply, callback: request.callback.clone() }))
    }
}

fn remote_request(scope: &Scope, route: &Route, effect: EffectId) -> RemoteRequest {
    let remote = route.remote.clone().unwrap_or_default();
    let bound = scope.project.program.settings.remote.get(&route.to.name).cloned().unwrap_or_default();
    let secret = bound.secret.as_deref().or(remote.needs_credential.then_some(route.to.name.as_str()));
    let header = bound.header.as_deref().or(remote.auth_header.as_deref());
    // Each round of work has a callback of its own, so that a repeat of an earlier one cannot end it.
    let awaited = scope.thread.run.wait.callback().map(|awaited| awaited.id.clone());
    RemoteRequest {
        agent: scope.thread.agent.clone(),
        name: route.to.name.clone(),
        protocol: remote.protocol,
        url: bound.url.as_ref().map(|url| url.source.clone()).or(remote.endpoint).unwrap_or_default(),
        auth: bound.oauth.clone().map_or_else(|| Auth::with(secret, header), Auth::ClientCredentials),
        signing_secret: bound.signing_secret.as_ref().map(|name| name.get_ref().clone()),
        is_working: awaited.is_some(),
        callback: remote.callback_within_ms.map(|_| awaited.unwrap_or_else(|| scope.fingerprint(&effect.key))),
        timeout_ms: scope.timeout(remote.timeout_ms.unwrap_or(REMOTE_TIMEOUT_MS)),
        effect,
        ..RemoteRequest::default()
    }
}

fn check_values(reply: RemoteReply) -> Reply<RemoteReply> {
    if reply.return_values.values().all(fits_limits) {
        Ok(reply)
    } else {
        Err(Failure::new(FailureKind::TooLarge, "a returned value is too large, or nests too deeply"))
    }
}

fn fits_limits(value: &Value) -> bool {
    weight(value) <= limits::VALUE_BYTES && depth(value) <= baton_abl::limits::NESTING
}

pub(crate) fn holds_transient(scope: &Scope, stored: &Value) -> bool {
    any_string(stored, &mut |text| {
        let mut is_transient = false;
        rewrite(text, |token, _| is_transient |= scope.vault.entry(token.id).is_some_and(|entry| entry.transient));
        is_transient
    })
}

/// Uses up the approvals for this call. A person who let one call past a rule has not approved the next.
fn spend_exemptions(scope: &mut Scope, tool: &Tool) {
    let is_parameter =
        |name: &str| tool.parameters.iter().any(|own| own.name == name) && !scope.thread.values.contains_key(name);
    if !tool.read_only && !scope.thread.run.is_in_hook() {
        scope.thread.run.exemptions.spend(|name| ["tool_args", "params"].contains(&name) || is_parameter(name));
    }
    for (index, rule) in scope.agent().constraints.iter().enumerate() {
        if matches!(&rule.checkpoint, baton_abl::program::Checkpoint::BeforeTool(name) if *name == tool.name) {
            scope.thread.run.exemptions.remove(Check::Rule(index));
        }
    }
}

fn check_shape(tool: &Tool, result: Value) -> Reply<Value> {
    if !fits_limits(&result) {
        Err(Failure::new(FailureKind::TooLarge, "the result is too large, or nests too deeply"))
    } else if !tool.returns.admits(&result) || (result.is_null() && tool.returns != Type::Any) {
        Err(Failure::new(FailureKind::Malformed, "the result does not have the shape that the tool declares"))
    } else {
        Ok(result)
    }
}

/// `echoes` has the tokens that the tool was given in place of values, and may send back.
async fn take_result(
    scope: &mut Scope<'_>,
    tool: &Tool,
    plain: &Value,
    echoes: Option<Box<Numbering>>,
) -> Result<Reply<Slot>> {
    let stopped = |detail| Ok(Err(Failure::new(FailureKind::Malformed, detail)));
    scope.spend_on_detecting(weight(plain));
    let (vault, detector) = (scope.vault, &scope.project.detector);
    let not_personal = &scope.project.program.settings.pii.not_personal;
    let exception = |key: &str, value: &Value| {
        let is_marked = not_personal.iter().any(|field| field.get_ref().split_once('.') == Some((&tool.name, key)));
        is_marked.then(|| vault.protect_secrets(value)).or_else(|| echoes.as_ref()?.read_tokens(value, vault, detector))
    };
    let protected = match tool.binding {
        // The phone number in an article is the author's own text, as one in a reply is.
        Binding::Knowledge { .. } => map_strings(plain, &mut |text| Text::literal(text).into()),
        _ => vault.protect_except(plain, detector, &exception),
    };
    let mut value = match guard_value(scope, Subject::ToolOutput, protected).await? {
        Ok(value) => value,
        Err(guarded) => {
            report(scope, guarded);
            return stopped("a guardrail stopped the result");
        }
    };
    let mut declared = tool.returns.declared_part(&value);
    scope.locals.push(("result".into(), value.clone()));
    for (name, computed) in &tool.after.compute {
        let slot = scope.compute_or_null(computed);
        if !slot.hidden {
            put(&mut value, name, slot.value.clone());
            put(&mut declared, name, slot.value);
        }
    }
    let unmet = scope.unmet(&tool.after);
    scope.drop_local("result");
    if unmet.is_some() {
        return stopped("the result's requirements are not met");
    }
    Ok(Ok(Slot { declared: (declared != value).then_some(declared), ..Slot::new(value, Source::Tool) }))
}

//! A turn's calls to models, tools and remote agents: journaled, counted, and made with the tenant's credentials.

use std::sync::Arc;

use baton_connect::{Caller, Intake, ModelTarget, Outbound, Secrets};
use baton_engine::{EffectId, Failure, FailureKind, ModelReply, ModelRequest, Timed};
use futures::future::OptionFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Halting, RunResult, TurnWorld, failed};
use crate::Tally;
use crate::turn::journal::{Entry, EntrySubject, JournalLookup, hash_and_length};

const CONNECTION_BYTES: usize = 16 << 10;

/// What an outside call is made with.
pub(super) struct Credentials {
    pub outbound: Arc<Outbound>,
    secrets: Secrets,
    idempotency_key: String,
    traceparent: String,
}

impl TurnWorld<'_> {
    /// A side effect is journaled before it is sent. If a crash hid its result, it is reported as unknown and not sent again.
    /// `call` comes pinned, since each function that wraps a future doubles its size.
    pub(super) async fn call_outside<T: Serialize + DeserializeOwned>(
        &self,
        id: &str,
        about: EntrySubject,
        request: &impl Serialize,
        effect: Option<&EffectId>,
        call: impl Future<Output = Timed<T>> + Unpin,
    ) -> Halting<Timed<T>> {
        let (leased, has_effects) = (self.leased()?, effect.is_some());
        let (journal, (hash, length)) = (&leased.journal, self.or_halt(hash_and_length(&self.session.key, request))?);
        let bytes = CONNECTION_BYTES + 2 * length;
        let _open = OptionFuture::from(self.memory.as_ref().map(|memory| memory.open_call(bytes, has_effects))).await;
        let entry = |result: Option<&Timed<T>>| {
            let mut entry = Entry::new(about.clone(), &hash, result)?;
            entry.effect = effect.cloned();
            Ok(entry)
        };
        let result = match journal.find(id, &hash) {
            JournalLookup::Result(result) => return Ok(result),
            JournalLookup::Mismatch => return Err(self.mismatch()),
            JournalLookup::Sent => failed(
                FailureKind::UnknownOutcome,
                "the call was interrupted, and may or may not have been carried out",
            ),
            JournalLookup::Nothing if leased.is_cancelled() || self.retirement().is_some() => {
                let failure =
                    Failure::unsent(FailureKind::Cancelled, "the turn was cancelled before the call was made");
                Timed { result: Err(failure), elapsed_ms: 0 }
            }
            JournalLookup::Nothing if has_effects && journal.may_hide_effect() => return Err(self.mismatch()),
            JournalLookup::Nothing => {
                if let Some(effect) = effect {
                    journal.note_sent(effect);
                    self.or_halt(journal.add(id, entry(None)).await)?;
                    if !self.or_halt(journal.write().await)? {
                        return Err(self.halt(Ok(RunResult::NeedsLease)));
                    }
                }
                let result = self.wait_for(self.task.call_outside(leased.unless_cancelled(call))).await;
                let kind = match about {
                    EntrySubject::Model { .. } => "model",
                    EntrySubject::Tool { .. } => "tool",
                    _ => "remote",
                };
                let labels = [("kind", kind), ("outcome", if result.result.is_ok() { "ok" } else { "error" })];
                self.router.metrics.calls.get_or_create(&labels).observe(result.elapsed_ms as f64 / 1e3);
                result
            }
        };
        self.or_halt(journal.add(id, entry(Some(&result))).await)?;
        if has_effects {
            // If this write is refused, so is the commit.
            _ = journal.write().await;
        }
        Ok(result)
    }

    /// A reply is copied while it is checked and protected.
    pub(super) fn count_reply(&self, bytes: usize) {
        self.memory.iter().for_each(|memory| memory.grow(2 * bytes));
    }

    pub(super) async fn credentials(
        &self,
        id: &str,
        secrets: &[&str],
        idempotency_key: String,
    ) -> Halting<Credentials> {
        self.leased()?;
        Ok(Credentials {
            outbound: self.or_halt(self.router.outbound(&self.account).await)?,
            secrets: self.or_halt(self.router.secrets(self.session.tenant, secrets).await)?,
            idempotency_key,
            traceparent: self.queued.trace.traceparent_of(id),
        })
    }

    pub(super) fn caller<'c>(&'c self, credentials: &'c Credentials, intake: Intake<'c>) -> Caller<'c> {
        let Credentials { secrets, idempotency_key, traceparent, .. } = credentials;
        Caller {
            tenant: &self.account.name,
            project: &self.session.deployed.version.project,
            idempotency_key,
            traceparent: Some(traceparent),
            secrets,
            intake,
        }
    }

    pub(super) fn count_tokens(&self, target: &ModelTarget, request: &ModelRequest, reply: Option<&ModelReply>) {
        let tally = Tally::of_call(request, reply);
        self.account.count(&self.session.deployed.version.project, |counts| {
            counts.input_tokens += tally.input_tokens;
            counts.output_tokens += tally.output_tokens;
            counts.models.add(&target.full_name(), &request.agent, &tally);
        });
        self.spend(tally.input_tokens + tally.output_tokens);
        for (direction, tokens) in [("input", tally.input_tokens), ("output", tally.output_tokens)] {
            self.router.metrics.tokens.get_or_create(&[("direction", direction)]).inc_by(tokens);
        }
    }
}

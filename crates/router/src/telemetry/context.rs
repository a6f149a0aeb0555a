//! A turn's place in a trace. It is stored with a waiting turn, and passed on explicitly.

use std::time::SystemTime;

use opentelemetry::Context;
use opentelemetry::context::FutureExt;
use opentelemetry::trace::{SpanContext, SpanKind, TraceContextExt, TraceFlags, TraceId, TraceState};
use opentelemetry_sdk::trace::{IdGenerator, SamplingDecision, ShouldSample};
use serde::{Deserialize, Serialize};
use tracing::{Instrument, Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use uuid::Uuid;

use super::live::TimeOrderedIds;
use super::{LIVE_SPANS, LOG_CONTEXT, Telemetry};
use crate::queries::conversations::conversation_name;

/// The trace that a turn joins: a caller's W3C `traceparent`, or a request's own.
#[derive(Clone, Copy, Debug)]
pub struct TraceParent {
    trace_id: TraceId,
    /// `None` in a trace that has no span yet.
    span_id: Option<u64>,
    sampled: bool,
}

impl TraceParent {
    /// `None` for an invalid header, which the standard says to ignore.
    pub fn parse(header: &str) -> Option<TraceParent> {
        use opentelemetry::propagation::TextMapPropagator;
        let headers = std::collections::HashMap::from([("traceparent".to_owned(), header.to_owned())]);
        let propagator = opentelemetry_sdk::propagation::TraceContextPropagator::new();
        TraceParent::of(&propagator.extract_with_context(&Context::new(), &headers))
    }

    /// Starts a request's live span inside the caller's trace, and gives what its turns are to join.
    pub fn of_request(span: &Span, caller: Option<TraceParent>) -> TraceParent {
        if span.is_disabled() {
            return caller.unwrap_or_else(TraceParent::new_trace);
        }
        _ = span.set_parent(caller.map(TraceParent::context).unwrap_or_default());
        match TraceParent::of(&span.context()) {
            Some(own) if own.sampled => own,
            // A handoff's span is exported all the same, and must not hang from a span that never was.
            Some(own) => caller.unwrap_or(TraceParent { span_id: None, ..own }),
            None => caller.unwrap_or_else(TraceParent::new_trace),
        }
    }

    pub fn trace_id(&self) -> impl std::fmt::Display + use<> {
        Uuid::from_bytes(self.trace_id.to_bytes()).simple()
    }

    fn new_trace() -> TraceParent {
        TraceParent { trace_id: TimeOrderedIds.new_trace_id(), span_id: None, sampled: true }
    }

    fn of(context: &Context) -> Option<TraceParent> {
        let span = context.span();
        let span = span.span_context();
        span.is_valid().then(|| TraceParent {
            trace_id: span.trace_id(),
            span_id: Some(u64::from_be_bytes(span.span_id().to_bytes())),
            sampled: span.is_sampled(),
        })
    }

    fn context(self) -> Context {
        let Some(span_id) = self.span_id else { return Context::new() };
        let flags = TraceFlags::default().with_sampled(self.sampled);
        let span = SpanContext::new(self.trace_id, span_id.into(), flags, true, TraceState::NONE);
        Context::new().with_remote_span_context(span)
    }

    fn is_sampled_by(self, sampler: &dyn ShouldSample) -> bool {
        let result = sampler.should_sample(Some(&self.context()), self.trace_id, "turn", &SpanKind::Server, &[], &[]);
        result.decision == SamplingDecision::RecordAndSample
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TraceContext {
    pub trace_id: Uuid,
    pub(super) span_id: u64,
    pub(super) parent: Option<u64>,
    pub(super) sampled: bool,
    pub received: SystemTime,
}

impl TraceContext {
    pub fn within(parent: Option<TraceParent>, telemetry: Option<&Telemetry>) -> TraceContext {
        let parent = parent.unwrap_or_else(TraceParent::new_trace);
        TraceContext {
            trace_id: Uuid::from_bytes(parent.trace_id.to_bytes()),
            span_id: rand::random::<u64>().max(1),
            parent: parent.span_id,
            sampled: telemetry.map_or(parent.sampled, |telemetry| parent.is_sampled_by(&*telemetry.sampler)),
            received: SystemTime::now(),
        }
    }

    /// For a turn's work away from its request. Its log lines name the trace, and its time in Postgres joins it.
    pub fn attach<F: Future>(&self, conversation: Uuid, work: F) -> impl Future<Output = F::Output> + use<F> {
        let mut context = Context::new();
        if tracing::span_enabled!(target: LIVE_SPANS, Level::INFO) {
            let (trace_id, span_id) = (self.trace_id.as_u128().into(), self.parent.or(Some(self.span_id)));
            context = TraceParent { trace_id, span_id, sampled: self.sampled }.context();
        }
        let (trace_id, conversation) = (self.trace_id.simple(), conversation_name(conversation));
        work.with_context(context).instrument(tracing::info_span!(target: LOG_CONTEXT, "turn", %trace_id, conversation))
    }

    /// The id of one of the turn's spans. It is the same on every attempt, so a tool's own spans keep their parent.
    pub(super) fn span_of(&self, name: &str) -> u64 {
        let hash = blake3::Hasher::new().update(&self.span_id.to_le_bytes()).update(name.as_bytes()).finalize();
        u64::from_le_bytes(hash.as_bytes().first_chunk().copied().unwrap_or_default()).max(1)
    }

    pub fn traceparent_of(&self, call: &str) -> String {
        format!("00-{}-{:016x}-0{}", self.trace_id.simple(), self.span_of(call), u8::from(self.sampled))
    }
}

#[cfg(test)]
mod tests {
    use opentelemetry_sdk::trace::Sampler;

    use super::*;

    #[test]
    fn a_ratio_keeps_that_share_of_new_traces() {
        const TRACES: usize = 20_000;
        for ratio in [0.01, 0.1, 0.5, 0.6, 0.9] {
            let sampler = Sampler::ParentBased(Sampler::TraceIdRatioBased(ratio).into());
            let kept = (0..TRACES).filter(|_| TraceParent::new_trace().is_sampled_by(&sampler)).count();
            let standard_error = (ratio * (1.0 - ratio) / TRACES as f64).sqrt();
            assert!((kept as f64 / TRACES as f64 - ratio).abs() < 6.0 * standard_error, "{kept} at {ratio}");
        }
    }

    #[test]
    fn only_a_parent_based_sampler_follows_the_caller() {
        let parent_based = |root: Sampler| Sampler::ParentBased(root.into());
        for (sampler, flags, expected) in [
            (Sampler::AlwaysOff, "01", false),
            (Sampler::TraceIdRatioBased(0.0), "01", false),
            (Sampler::AlwaysOn, "00", true),
            (parent_based(Sampler::AlwaysOff), "01", true),
            (parent_based(Sampler::AlwaysOn), "00", false),
        ] {
            let caller = TraceParent::parse(&format!("00-{}-{}-{flags}", "a".repeat(32), "b".repeat(16))).unwrap();
            assert_eq!(caller.is_sampled_by(&sampler), expected, "{sampler:?} {flags}");
        }
    }
}

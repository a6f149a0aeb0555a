//! How live spans get their ids, and which of them are kept.

use opentelemetry::trace::{Link, SpanId, SpanKind, TraceId};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::{IdGenerator, Sampler, SamplingResult, ShouldSample};

#[derive(Debug)]
pub(super) struct TimeOrderedIds;

impl IdGenerator for TimeOrderedIds {
    /// It starts with the time, which keeps inserts at the end of its index. Samplers need the rest to be random,
    /// so it has none of a UUID's fixed bits.
    fn new_trace_id(&self) -> TraceId {
        let milliseconds = chrono::Utc::now().timestamp_millis() as u128;
        TraceId::from(milliseconds << 80 | rand::random::<u128>() >> 48)
    }

    fn new_span_id(&self) -> SpanId {
        SpanId::from(rand::random::<u64>().max(1))
    }
}

/// Asks the operator's sampler about a request. Any other span follows its parent, so a poll starts no trace.
#[derive(Clone, Debug)]
pub(super) struct RequestSampler(pub Box<dyn ShouldSample>);

impl ShouldSample for RequestSampler {
    fn should_sample(
        &self,
        parent: Option<&Context>,
        trace_id: TraceId,
        name: &str,
        kind: &SpanKind,
        attributes: &[KeyValue],
        links: &[Link],
    ) -> SamplingResult {
        let as_parent = Sampler::ParentBased(Sampler::AlwaysOff.into());
        let sampler = if *kind == SpanKind::Server { &*self.0 } else { &as_parent };
        sampler.should_sample(parent, trace_id, name, kind, attributes, links)
    }
}

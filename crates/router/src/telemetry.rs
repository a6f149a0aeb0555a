//! OpenTelemetry spans, made from a turn's trace events once it has committed. They hold names and counts, never values.

use std::time::{Duration, SystemTime};

use baton_engine::TraceEvent;
use opentelemetry::trace::{SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState};
use opentelemetry::{InstrumentationScope, KeyValue, StringValue};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, SpanData, SpanProcessor};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::read::conversation_name;
use crate::session::Session;

/// A caller's W3C `traceparent`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TraceParent {
    trace_id: Uuid,
    span_id: u64,
    sampled: bool,
}

impl TraceParent {
    /// `None` for an invalid header, which the standard says to ignore.
    pub fn parse(header: &str) -> Option<TraceParent> {
        use opentelemetry::propagation::TextMapPropagator;
        use opentelemetry::trace::TraceContextExt;
        let headers = std::collections::HashMap::from([("traceparent".to_owned(), header.to_owned())]);
        let context = opentelemetry_sdk::propagation::TraceContextPropagator::new()
            .extract_with_context(&opentelemetry::Context::new(), &headers);
        let span = context.span().span_context().clone();
        span.is_valid().then(|| TraceParent {
            trace_id: Uuid::from_bytes(span.trace_id().to_bytes()),
            span_id: u64::from_be_bytes(span.span_id().to_bytes()),
            sampled: span.is_sampled(),
        })
    }
}

/// A turn's place in a trace. It is stored with a waiting turn, and passed on explicitly.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TraceContext {
    pub trace_id: Uuid,
    span_id: u64,
    parent: Option<TraceParent>,
}

fn new_span_id() -> u64 {
    rand::random::<u64>().max(1)
}

impl TraceContext {
    pub fn within(parent: Option<TraceParent>) -> TraceContext {
        // An id that starts with the time keeps inserts at the end of its index.
        let own = || {
            uuid::Builder::from_unix_timestamp_millis(chrono::Utc::now().timestamp_millis() as u64, &rand::random())
                .into_uuid()
        };
        TraceContext { trace_id: parent.map_or_else(own, |parent| parent.trace_id), span_id: new_span_id(), parent }
    }

    pub fn traceparent(&self) -> String {
        format!(
            "00-{}-{:016x}-0{}",
            self.trace_id.simple(),
            self.span_id,
            u8::from(self.parent.is_none_or(|parent| parent.sampled))
        )
    }
}

pub struct Telemetry {
    processor: BatchSpanProcessor,
    scope: InstrumentationScope,
}

impl Telemetry {
    /// Set up from the standard `OTEL_*` variables. `None` when they name no endpoint, or turn export off.
    pub fn from_environment() -> Result<Option<Telemetry>, String> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let for_traces = |name: &str| {
            variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
                .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
        };
        let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
            || variable("OTEL_TRACES_EXPORTER").as_deref() == Some("none");
        if is_off || for_traces("ENDPOINT").is_none() {
            return Ok(None);
        }
        let exporter = match for_traces("PROTOCOL").as_deref() {
            Some("grpc") => SpanExporter::builder().with_tonic().build(),
            Some("http/json") => SpanExporter::builder().with_http().with_protocol(Protocol::HttpJson).build(),
            None | Some("http/protobuf") => {
                SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary).build()
            }
            Some(other) => {
                return Err(format!("OTEL_EXPORTER_OTLP_PROTOCOL is `{other}`; use grpc, http/protobuf or http/json"));
            }
        };
        // The processor's queue is bounded and drained by its own thread, so a collector that is away costs a turn nothing.
        let mut processor = BatchSpanProcessor::builder(exporter.map_err(|error| error.to_string())?).build();
        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
        processor.set_resource(
            &if is_named { Resource::builder() } else { Resource::builder().with_service_name("baton") }.build(),
        );
        Ok(Some(Telemetry {
            processor,
            scope: InstrumentationScope::builder("baton").with_version(env!("CARGO_PKG_VERSION")).build(),
        }))
    }

    pub(crate) fn flush(&self) {
        _ = self.processor.shutdown_with_timeout(Duration::from_secs(2));
    }

    /// One span for each handoff decision, whatever the caller's sampling, under a span for the turn.
    pub(crate) fn export(&self, session: &Session, context: &TraceContext, started: SystemTime, trace: &[TraceEvent]) {
        let decisions = || trace.iter().enumerate().filter(|(_, event)| event.kind == "handoff_completed");
        if decisions().next().is_none() && !context.parent.is_some_and(|parent| parent.sampled) {
            return;
        }
        let (ended, conversation) =
            (SystemTime::now(), KeyValue::new("gen_ai.conversation.id", conversation_name(session.id)));
        let emit = |name: String, span_id: u64, parent: Option<u64>, start_time, attributes, status| {
            let trace_id = TraceId::from_bytes(context.trace_id.into_bytes());
            let is_turn = span_id == context.span_id;
            self.processor.on_end(SpanData {
                span_context: SpanContext::new(
                    trace_id,
                    SpanId::from(span_id),
                    TraceFlags::SAMPLED,
                    false,
                    TraceState::NONE,
                ),
                parent_span_id: parent.map_or(SpanId::INVALID, SpanId::from),
                parent_span_is_remote: is_turn && parent.is_some(),
                span_kind: if is_turn { SpanKind::Server } else { SpanKind::Internal },
                name: name.into(),
                start_time,
                end_time: ended,
                attributes,
                dropped_attributes_count: 0,
                events: Default::default(),
                links: Default::default(),
                status,
                instrumentation_scope: self.scope.clone(),
            });
        };
        for (index, event) in decisions() {
            let text = |key: &str| event.data[key].as_str().unwrap_or_default().to_owned();
            let attempt = trace[..index].iter().rev().take_while(|earlier| earlier.kind != "handoff_completed");
            let receipt = attempt
                .filter(|earlier| earlier.kind == "handoff")
                .map(|receipt| &receipt.data)
                .next()
                .unwrap_or(&Value::Null);
            let names = |names: Vec<&str>| {
                opentelemetry::Value::Array(
                    names.into_iter().map(|name| StringValue::from(name.to_owned())).collect::<Vec<_>>().into(),
                )
            };
            let passed = receipt["context"]
                .as_object()
                .into_iter()
                .flat_map(|context| context.keys())
                .map(String::as_str)
                .filter(|key| *key != "handoff_from");
            let withheld =
                receipt["withheld"].as_array().into_iter().flatten().filter_map(|entry| entry["key"].as_str());
            let attributes = vec![
                conversation.clone(),
                KeyValue::new("baton.handoff.from", event.agent.clone()),
                KeyValue::new("baton.handoff.to", text("to")),
                KeyValue::new("baton.handoff.outcome", text("outcome")),
                KeyValue::new(
                    "baton.handoff.history.mode",
                    receipt["history"]["mode"].as_str().unwrap_or("none").to_owned(),
                ),
                KeyValue::new("baton.handoff.history.sent", receipt["history"]["sent"].as_i64().unwrap_or(0)),
                KeyValue::new("baton.handoff.passed", names(passed.collect())),
                KeyValue::new("baton.handoff.withheld", names(withheld.collect())),
            ];
            let status = if matches!(&*text("outcome"), "error" | "timeout") {
                Status::error(text("code"))
            } else {
                Status::Unset
            };
            let start = ended - Duration::from_millis(event.data["durationMs"].as_u64().unwrap_or(0));
            emit(
                format!("handoff {}", text("to")),
                new_span_id(),
                Some(context.span_id),
                start.max(started),
                attributes,
                status,
            );
        }
        let version = &session.deployed.version;
        let attributes = vec![
            conversation,
            KeyValue::new("baton.project", version.project.clone()),
            KeyValue::new("baton.turn", i64::from(session.done - 1)),
        ];
        emit(
            "turn".into(),
            context.span_id,
            context.parent.map(|parent| parent.span_id),
            started,
            attributes,
            Status::Unset,
        );
    }
}

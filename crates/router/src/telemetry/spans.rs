//! The spans of one turn: the turn, each agent that ran, their calls, and each handoff decision.

use std::time::{Duration, SystemTime};

use baton_connect::Provider;
use baton_engine::{TraceEvent, TraceKind};
use opentelemetry::trace::{SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState};
use opentelemetry::{KeyValue, StringValue};
use opentelemetry_sdk::trace::{SpanData, SpanProcessor};
use uuid::Uuid;

use super::{Telemetry, TraceContext};
use crate::queries::conversations::conversation_name;
use crate::turn::calls::{Call, Callee};
use crate::turn::session::Session;

struct Span {
    name: String,
    id: u64,
    parent: Option<u64>,
    kind: SpanKind,
    time: (SystemTime, SystemTime),
    attributes: Vec<KeyValue>,
    error: Option<String>,
}

/// A span of the GenAI conventions, which is named by its operation and what that acts on.
fn operation(operation: &'static str, key: &'static str, subject: &str) -> (String, Vec<KeyValue>) {
    let attributes = vec![KeyValue::new("gen_ai.operation.name", operation), KeyValue::new(key, subject.to_owned())];
    (format!("{operation} {subject}"), attributes)
}

fn agent_operation(agent: &str, provider: &'static str) -> (String, Vec<KeyValue>) {
    let (name, mut attributes) = operation("invoke_agent", "gen_ai.agent.name", agent);
    attributes.push(KeyValue::new("gen_ai.provider.name", provider));
    (name, attributes)
}

fn call_span(context: &TraceContext, call: &Call) -> Span {
    let ((name, attributes), kind) = match &call.callee {
        Callee::Model { provider, name, tokens } => {
            let (name, mut attributes) = operation("chat", "gen_ai.request.model", name);
            let provider = match provider {
                Provider::OpenAi | Provider::OpenAiResponses => "openai",
                Provider::Azure => "azure.ai.openai",
                Provider::Bedrock => "aws.bedrock",
                Provider::Vertex => "gcp.vertex_ai",
                Provider::Anthropic => "anthropic",
                Provider::Gemini => "gcp.gemini",
            };
            attributes.push(KeyValue::new("gen_ai.provider.name", provider));
            let (input, output) = tokens.unwrap_or_default();
            attributes.extend(input.map(|count| KeyValue::new("gen_ai.usage.input_tokens", i64::from(count))));
            attributes.extend(output.map(|count| KeyValue::new("gen_ai.usage.output_tokens", i64::from(count))));
            ((name, attributes), SpanKind::Client)
        }
        Callee::Tool(name) => (operation("execute_tool", "gen_ai.tool.name", name), SpanKind::Internal),
        Callee::Remote(name, protocol) => (agent_operation(name, protocol.name()), SpanKind::Client),
    };
    Span {
        name,
        id: context.span_of(&call.id),
        parent: Some(context.span_of(&call.agent)),
        kind,
        time: (call.started.max(context.received), call.ended),
        attributes,
        error: call.failure.and_then(|kind| serde_json::json!(kind).as_str().map(String::from)),
    }
}

/// An agent's own work takes microseconds, so its span reaches over its calls, or to the turn's edge if it was there.
fn agent_spans(
    context: &TraceContext,
    agents: [&str; 2],
    trace: &[TraceEvent],
    calls: &[Call],
    ended: SystemTime,
) -> Vec<Span> {
    let [first, last] = agents;
    let others = trace.iter().map(|event| event.agent.as_str()).chain(calls.iter().map(|call| call.agent.as_str()));
    let (mut seen, mut spans, mut reached) = (Vec::new(), Vec::new(), context.received);
    for agent in [first].into_iter().chain(others).chain([last]).filter(|agent| !agent.is_empty()) {
        if seen.contains(&agent) {
            continue;
        }
        seen.push(agent);
        let own = || calls.iter().filter(|call| call.agent == agent);
        let start = own().map(|call| call.started).fold(reached, SystemTime::min).max(context.received);
        reached = own().map(|call| call.ended).fold(start, SystemTime::max);
        let (name, attributes) = agent_operation(agent, "baton");
        let (id, time) = (context.span_of(agent), (start, if agent == last { ended } else { reached }));
        spans.push(Span {
            name,
            id,
            parent: Some(context.span_id),
            kind: SpanKind::Internal,
            time,
            attributes,
            error: None,
        });
    }
    spans
}

fn names<'a>(names: impl Iterator<Item = &'a String>) -> opentelemetry::Value {
    let names: Vec<StringValue> = names.cloned().map(StringValue::from).collect();
    opentelemetry::Value::Array(names.into())
}

/// `None` unless `event` ends a handoff decision. One that was refused has no receipt among the `earlier` events.
fn handoff_span(context: &TraceContext, earlier: &[TraceEvent], event: &TraceEvent, ended: SystemTime) -> Option<Span> {
    let completed = event.handoff_completed()?;
    let mut attempt = earlier.iter().rev().take_while(|earlier| earlier.kind != TraceKind::HandoffCompleted);
    let handoff = attempt.find(|earlier| earlier.kind == TraceKind::Handoff);
    let receipt = handoff.and_then(TraceEvent::receipt).unwrap_or_default();
    let start = ended - Duration::from_millis(completed.duration_ms);
    Some(Span {
        name: format!("handoff {}", completed.to),
        id: context.span_of(&format!("handoff {}", earlier.len())),
        parent: Some(context.span_id),
        kind: SpanKind::Internal,
        time: (start.max(context.received), ended),
        attributes: vec![
            KeyValue::new("baton.handoff.from", event.agent.clone()),
            KeyValue::new("baton.handoff.to", completed.to),
            KeyValue::new("baton.handoff.outcome", completed.outcome.name()),
            KeyValue::new("baton.handoff.history.mode", receipt.history.mode.as_deref().unwrap_or("none").to_owned()),
            KeyValue::new("baton.handoff.history.sent", receipt.history.sent as i64),
            KeyValue::new("baton.handoff.passed", names(receipt.passed().map(|(key, _)| key))),
            KeyValue::new("baton.handoff.withheld", names(receipt.withheld.iter().map(|withheld| &withheld.key))),
        ],
        error: completed.outcome.is_failure().then(|| completed.code.unwrap_or_default()),
    })
}

impl Telemetry {
    fn emit(&self, context: &TraceContext, conversation: Uuid, spans: impl IntoIterator<Item = Span>) {
        let (trace_id, conversation) =
            (TraceId::from_bytes(context.trace_id.into_bytes()), conversation_name(conversation));
        let conversation = KeyValue::new("gen_ai.conversation.id", std::sync::Arc::<str>::from(conversation));
        for Span { name, id, parent, kind, time, mut attributes, error } in spans {
            attributes.push(conversation.clone());
            attributes.extend(error.clone().map(|error| KeyValue::new("error.type", error)));
            self.processor.on_end(SpanData {
                span_context: SpanContext::new(
                    trace_id,
                    SpanId::from(id),
                    TraceFlags::SAMPLED,
                    false,
                    TraceState::NONE,
                ),
                parent_span_id: parent.map_or(SpanId::INVALID, SpanId::from),
                parent_span_is_remote: parent.is_some() && parent == context.parent,
                span_kind: kind,
                name: name.into(),
                start_time: time.0,
                end_time: time.1.max(time.0),
                attributes,
                dropped_attributes_count: 0,
                events: Default::default(),
                links: Default::default(),
                status: error.map_or(Status::Unset, Status::error),
                instrumentation_scope: self.scope.clone(),
            });
        }
    }

    /// On a replica that stores a turn for another to run. The span is a sibling of the turn's, or else its child.
    pub(crate) fn export_queued(&self, conversation: Uuid, context: &TraceContext) {
        let span = Span {
            name: "accept".into(),
            id: context.span_of("accept turn"),
            parent: context.parent.or(Some(context.span_id)),
            kind: SpanKind::Producer,
            time: (context.received, SystemTime::now()),
            attributes: Vec::new(),
            error: None,
        };
        self.emit(context, conversation, context.sampled.then_some(span));
    }

    /// Handoff decisions, and the turn above them, are exported whatever the sampling.
    pub(crate) fn export(
        &self,
        session: &Session,
        first_agent: &str,
        context: &TraceContext,
        trace: &[TraceEvent],
        calls: &[Call],
    ) {
        let ended = SystemTime::now();
        let events = trace.iter().enumerate();
        let mut spans: Vec<Span> =
            events.filter_map(|(index, event)| handoff_span(context, &trace[..index], event, ended)).collect();
        if context.sampled {
            spans.extend(agent_spans(context, [first_agent, session.state.agent()], trace, calls, ended));
            spans.extend(calls.iter().map(|call| call_span(context, call)));
        }
        let failure = trace.last().filter(|event| event.kind == TraceKind::TurnFailed);
        let turn = (!spans.is_empty()).then(|| Span {
            name: "turn".into(),
            id: context.span_id,
            parent: context.parent,
            kind: SpanKind::Server,
            time: (context.received, ended),
            attributes: vec![
                KeyValue::new("baton.project", session.deployed.version.project.clone()),
                KeyValue::new("baton.turn", i64::from(session.done - 1)),
            ],
            error: failure.and_then(TraceEvent::turn_failure).map(|failure| failure.code),
        });
        self.emit(context, session.id, spans.into_iter().chain(turn));
    }
}

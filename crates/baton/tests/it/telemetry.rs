use nix::sys::signal::Signal;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use tokio::sync::mpsc;

use crate::support::process::Process;
use crate::support::*;

const TRACE_ID: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER_SPAN: &str = "b7ad6b7169203331";

/// Hands off inside a caller's trace that is not sampled, then stops the server, which flushes its spans.
async fn hand_off(endpoint: &str, protocol: &str) -> (Chat, Value) {
    let settings = [("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint), ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)];
    let (mut process, server) = Process::serve(&Server::prepared().await, &settings).await;
    server.deploy(&library()).await;
    let chat = server.chat().await;
    let reply = Server::send(
        chat.message("I want to renew a loan, member M-31337")
            .header("traceparent", format!("00-{TRACE_ID}-{CALLER_SPAN}-00")),
    )
    .await;
    assert_eq!(reply.body["agent"], "Renewals_Desk");
    let event = server.list("/v1/traces?type=handoff").await.remove(0);
    assert_eq!(process.stop(Signal::SIGTERM).await, Some(0));
    (chat, event)
}

fn attribute(span: &Span, key: &str) -> Value {
    fn plain(value: &Any) -> Value {
        match value {
            Any::StringValue(text) => json!(text),
            Any::IntValue(number) => json!(number),
            Any::ArrayValue(list) => list.values.iter().map(|item| plain(item.value.as_ref().unwrap())).collect(),
            other => panic!("{other:?}"),
        }
    }
    plain(
        span.attributes
            .iter()
            .find(|attribute| attribute.key == key)
            .unwrap()
            .value
            .as_ref()
            .unwrap()
            .value
            .as_ref()
            .unwrap(),
    )
}

fn check(export: ExportTraceServiceRequest, chat: &Chat, event: &Value) {
    assert!(!format!("{export:?}").contains("M-31337"));
    let spans: Vec<Span> = export
        .resource_spans
        .into_iter()
        .flat_map(|resource| resource.scope_spans)
        .flat_map(|scope| scope.spans)
        .collect();
    let named = |name: &str| spans.iter().find(|span| span.name == name).unwrap();
    let (handoff, turn) = (named("handoff Renewals_Desk"), named("turn"));
    assert_eq!((hex::encode(&handoff.trace_id), &event["trace_id"]), (TRACE_ID.into(), &json!(TRACE_ID)));
    assert_eq!((&handoff.parent_span_id, hex::encode(&turn.parent_span_id)), (&turn.span_id, CALLER_SPAN.into()));
    let keys = ["from", "to", "outcome", "history.mode", "history.sent", "passed", "withheld"];
    let expected = json!([
        "Front_Desk",
        "Renewals_Desk",
        "success",
        "none",
        0,
        ["member_number", "_handoff_summary"],
        ["late_returns"]
    ]);
    assert_eq!(json!(keys.map(|key| attribute(handoff, &format!("baton.handoff.{key}")))), expected);
    assert_eq!(attribute(handoff, "gen_ai.conversation.id"), chat.id);
}

#[tokio::test]
async fn a_handoff_is_exported_over_http() {
    let collector = Mock::in_turn([Reply::Raw(200, Vec::new(), String::new())]).await;
    let (chat, event) = hand_off(&collector.url, "http/protobuf").await;
    let request = collector.received(1).await.remove(0);
    assert_eq!(request.uri, "/v1/traces");
    check(ExportTraceServiceRequest::decode(request.bytes).unwrap(), &chat, &event);
}

struct Collector(mpsc::UnboundedSender<ExportTraceServiceRequest>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> Result<tonic::Response<ExportTraceServiceResponse>, tonic::Status> {
        self.0.send(request.into_inner()).unwrap();
        Ok(ExportTraceServiceResponse::default().into())
    }
}

#[tokio::test]
async fn a_handoff_is_exported_over_grpc() {
    let (sender, mut exports) = mpsc::unbounded_channel();
    let incoming = tonic::transport::server::TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let endpoint = format!("http://{}", incoming.local_addr().unwrap());
    tokio::spawn(
        tonic::transport::Server::builder().serve_with_incoming(TraceServiceServer::new(Collector(sender)), incoming),
    );
    let (chat, event) = hand_off(&endpoint, "grpc").await;
    check(exports.try_recv().unwrap(), &chat, &event);
}

#[tokio::test]
async fn turns_go_on_while_the_collector_never_answers() {
    let collector = Mock::in_turn([Reply::status(200).held()]).await;
    let settings = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.as_str()),
        ("OTEL_BSP_SCHEDULE_DELAY", "1"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "4"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "600000"),
    ];
    let (_process, server) = Process::serve(&Server::prepared().await, &settings).await;
    server.deploy(&library()).await;
    for _ in 0..20 {
        assert_eq!(
            server.chat().await.say("I want to renew a loan, member M-1").await,
            "Which book would you like to renew?"
        );
        assert_eq!(collector.received(1).await.len(), 1);
    }
}

#[tokio::test]
async fn a_refused_handoff_has_a_span_too() {
    let collector = Mock::in_turn([Reply::Raw(200, Vec::new(), String::new())]).await;
    let (_process, server) = Process::serve(
        &Server::prepared().await,
        &[("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url), ("OTEL_BSP_SCHEDULE_DELAY", "10")],
    )
    .await;
    server.deploy(&library()).await;
    assert!(
        server
            .chat()
            .await
            .say("I want to appeal a fine of $5, member M-123456789012345678901234")
            .await
            .contains("not available")
    );
    let export = ExportTraceServiceRequest::decode(collector.received(1).await.remove(0).bytes).unwrap();
    assert_eq!(attribute(&export.resource_spans[0].scope_spans[0].spans[0], "baton.handoff.outcome"), "rejected");
}

use nix::sys::signal::Signal;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use tokio::sync::mpsc;

use crate::networks::certified;
use crate::support::process::{Process, baton, finished};
use crate::support::*;

const TRACE_ID: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER_SPAN: &str = "b7ad6b7169203331";

/// Hands off inside a caller's trace that is not sampled, then stops the server, which flushes its spans.
async fn hand_off(endpoint: &str, protocol: &str, more: &[(&str, &str)]) -> (Chat, Value) {
    let settings =
        [&[("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint), ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)], more].concat();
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

fn spans_of(exports: impl IntoIterator<Item = ExportTraceServiceRequest>) -> Vec<Span> {
    let resources = exports.into_iter().flat_map(|export| export.resource_spans);
    resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
}

fn exported_to(collector: &Mock) -> Vec<Span> {
    spans_of(collector.requests().into_iter().map(|request| ExportTraceServiceRequest::decode(request.bytes).unwrap()))
}

async fn http_collector() -> Mock {
    Mock::in_turn([Reply::Raw(200, Vec::new(), String::new())]).await
}

fn check(mut spans: Vec<Span>, chat: &Chat, event: &Value) {
    assert!(!format!("{spans:?}").contains("M-31337"));
    spans.retain(|span| hex::encode(&span.trace_id) == TRACE_ID);
    assert_eq!(spans.len(), 2, "an unsampled trace has only the handoff and its turn");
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
    let collector = http_collector().await;
    let (chat, event) = hand_off(&collector.url, "http/protobuf", &[]).await;
    assert_eq!(collector.received(1).await[0].uri, "/v1/traces");
    check(exported_to(&collector), &chat, &event);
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

/// Its URL, and what takes the spans that it has been sent.
fn grpc_collector() -> (String, impl FnMut() -> Vec<Span>) {
    let (sender, mut exports) = mpsc::unbounded_channel();
    let incoming = tonic::transport::server::TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let endpoint = format!("http://{}", incoming.local_addr().unwrap());
    tokio::spawn(
        tonic::transport::Server::builder().serve_with_incoming(TraceServiceServer::new(Collector(sender)), incoming),
    );
    (endpoint, move || spans_of(std::iter::from_fn(|| exports.try_recv().ok())))
}

#[tokio::test]
async fn a_handoff_is_exported_over_grpc() {
    let (endpoint, mut exported) = grpc_collector();
    let (chat, event) = hand_off(&endpoint, "grpc", &[]).await;
    check(exported(), &chat, &event);
}

#[tokio::test]
async fn a_collector_with_a_private_certificate_is_trusted_by_either_setting() {
    let certified = certified("localhost");
    for setting in ["BATON_CA_BUNDLE", "OTEL_EXPORTER_OTLP_CERTIFICATE"] {
        let trust = [(setting, certified.authority.path().to_str().unwrap())];
        let (http, (grpc, mut exported)) = (http_collector().await, grpc_collector());
        let (chat, event) = hand_off(&certified.in_front_of(&http.url).await, "http/protobuf", &trust).await;
        check(exported_to(&http), &chat, &event);
        let (chat, event) = hand_off(&certified.in_front_of(&grpc).await, "grpc", &trust).await;
        check(exported(), &chat, &event);

        let mut command = baton(&["dev"]);
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &http.url).env(setting, repository().join("README.md"));
        let (code, _, errors) = finished(&mut command, "").await;
        assert!(code == 1 && errors.contains(setting) && errors.contains("holds no certificates"), "{errors}");
    }
}

#[tokio::test]
async fn a_collector_that_is_not_trusted_gets_nothing_and_the_log_says_so() {
    let collector = http_collector().await;
    let url = certified("localhost").in_front_of(&collector.url).await;
    let settings = [("OTEL_EXPORTER_OTLP_ENDPOINT", url.as_str()), ("OTEL_BSP_SCHEDULE_DELAY", "10")];
    let (process, server) = Process::serve(&Server::prepared().await, &settings).await;
    server.get("/v1/conversations").await;
    let line = process.line_with("spans are being dropped").await;
    assert!(collector.requests().is_empty(), "{line}");
}

#[tokio::test]
async fn always_off_leaves_only_handoffs_even_in_a_sampled_trace() {
    let collector = http_collector().await;
    let settings = [("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.as_str()), ("OTEL_TRACES_SAMPLER", "always_off")];
    let (mut process, server) = Process::serve(&Server::prepared().await, &settings).await;
    server.deploy(&library()).await;
    let message = server.chat().await.message("I want to renew a loan, member M-1");
    Server::send(message.header("traceparent", format!("00-{TRACE_ID}-{CALLER_SPAN}-01"))).await;
    process.stop(Signal::SIGTERM).await;
    let names: Vec<String> = exported_to(&collector).into_iter().map(|span| span.name).collect();
    assert_eq!(names, ["handoff Renewals_Desk", "turn"]);
}

#[tokio::test]
async fn a_ratio_keeps_some_requests_each_whole_with_its_turn_and_its_time_in_postgres() {
    const REQUESTS: usize = 60;
    let collector = http_collector().await;
    let settings = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.as_str()),
        ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"),
        ("OTEL_TRACES_SAMPLER_ARG", "0.5"),
    ];
    let (mut process, server) = Process::serve(&Server::prepared().await, &settings).await;
    server.deploy(&library()).await;
    for _ in 0..REQUESTS {
        tokio::join!(server.chat(), server.get("/v1/conversations?user_id=hush"), server.get("/healthz"));
    }
    process.stop(Signal::SIGTERM).await;

    let spans = exported_to(&collector);
    assert!(!format!("{spans:?}").contains("hush"));
    let named = |name: &str| -> Vec<&Span> { spans.iter().filter(|span| span.name == name).collect() };
    let children = |parent: &Span| -> Vec<&str> {
        spans.iter().filter(|span| span.parent_span_id == parent.span_id).map(|span| &*span.name).collect()
    };
    let (starts, lists) = (named("POST /v1/conversations"), named("GET /v1/conversations"));
    assert!([&starts, &lists].iter().all(|kept| (1..REQUESTS).contains(&kept.len())));
    assert_eq!(named("turn").len(), starts.len());
    assert!(starts.iter().all(|span| ["turn", "postgres batch"].iter().all(|name| children(span).contains(name))));
    assert!(lists.iter().all(|span| ["postgres acquire", "postgres"].iter().all(|name| children(span).contains(name))));
    assert!(spans.iter().all(|span| !span.parent_span_id.is_empty() || span.name.contains(" /v1/")));
    assert_eq!(
        json!(["http.route", "http.response.status_code", "baton.tenant"].map(|key| attribute(starts[0], key))),
        json!(["/v1/conversations", 201, "first"])
    );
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
        assert_eq!(collector.received(2).await.len(), 2, "one for turns, and one for requests");
    }
}

#[tokio::test]
async fn a_refused_handoff_has_a_span_too() {
    let collector = http_collector().await;
    let (_process, server) = Process::serve(
        &Server::prepared().await,
        &[
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url),
            ("OTEL_BSP_SCHEDULE_DELAY", "10"),
            ("OTEL_TRACES_SAMPLER", "always_off"),
        ],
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

#[tokio::test]
async fn one_trace_runs_from_the_gateway_through_the_router_to_the_tool_and_survives_a_crash() {
    let collector = http_collector().await;
    let tool = Mock::in_turn([Reply::json(json!({"due": "Friday"}))]).await;
    let model =
        Mock::in_turn([call("find_loan", json!({})), say("Never sent.").held(), say("It is due on Friday.")]).await;
    let base = Server::prepared().await;
    let serve = async |role| {
        let otel = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.url), ("OTEL_BSP_SCHEDULE_DELAY", "10")];
        let own = [
            ("BATON_ROLE", role),
            ("BATON_MODEL", "openai/scripted"),
            ("BATON_MODEL_URL", &model.url),
            ("BATON_GRACE_SECONDS", "0"),
        ];
        Process::serve(&base, &[&otel[..], &own].concat()).await
    };
    let ((mut gateway, server), (mut doomed, _)) = tokio::join!(serve("gateway"), serve("router"));
    let abl = "AGENT: Loans\nGOAL: \"Answer\"\nTOOLS:\n  find_loan() -> {due: string}";
    server.deploy(&project(&format!("{abl}\n---\n[tools.find_loan]\nurl = \"{}\"", tool.url))).await;
    let chat = server.chat().await;
    let reply = tokio::spawn(Server::send(
        chat.message("my secret question").header("traceparent", format!("00-{TRACE_ID}-{CALLER_SPAN}-01")),
    ));
    model.received(2).await;
    doomed.stop(Signal::SIGTERM).await;
    let (mut router, _) = serve("router").await;
    assert_eq!(reply.await.unwrap().status, 200);
    tokio::join!(gateway.stop(Signal::SIGTERM), router.stop(Signal::SIGTERM));

    let exports =
        collector.requests().into_iter().map(|request| ExportTraceServiceRequest::decode(request.bytes).unwrap());
    let scopes: Vec<_> =
        exports.flat_map(|export| export.resource_spans).flat_map(|resource| resource.scope_spans).collect();
    assert!(scopes.iter().all(|scope| scope.schema_url == "https://opentelemetry.io/schemas/1.41.0"));
    assert!(!format!("{scopes:?}").contains("secret") && !format!("{scopes:?}").contains("Friday"));
    let spans: Vec<&Span> =
        scopes.iter().flat_map(|scope| &scope.spans).filter(|span| hex::encode(&span.trace_id) == TRACE_ID).collect();
    let parent = |span: &Span| {
        spans
            .iter()
            .find(|own| own.span_id == span.parent_span_id)
            .map_or(hex::encode(&span.parent_span_id), |own| own.name.clone())
    };
    let request = "POST /v1/conversations/{id}/messages";
    let (in_postgres, others): (Vec<&Span>, Vec<&Span>) =
        spans.iter().partition(|span| span.name.starts_with("postgres"));
    assert!(!in_postgres.is_empty() && in_postgres.iter().all(|span| parent(span) == request));
    let mut tree: Vec<String> = others.iter().map(|span| format!("{} < {}", span.name, parent(span))).collect();
    tree.sort();
    let expected = [
        &format!("{request} < {CALLER_SPAN}"),
        &format!("accept < {request}"),
        "chat scripted < invoke_agent Loans",
        "chat scripted < invoke_agent Loans",
        "execute_tool find_loan < invoke_agent Loans",
        "invoke_agent Loans < turn",
        &format!("turn < {request}"),
    ];
    assert_eq!(tree, expected);
    let named = |name: &str| spans.iter().find(|span| span.name == name).unwrap();
    let sent: Vec<String> = tool.requests().iter().map(|request| request.header("traceparent").into()).collect();
    assert_eq!(sent, [format!("00-{TRACE_ID}-{}-01", hex::encode(&named("execute_tool find_loan").span_id))]);
    let keys = [
        "operation.name",
        "provider.name",
        "request.model",
        "usage.input_tokens",
        "usage.output_tokens",
        "conversation.id",
    ];
    assert_eq!(
        json!(keys.map(|key| attribute(named("chat scripted"), &format!("gen_ai.{key}")))),
        json!(["chat", "openai", "scripted", 11, 7, chat.id])
    );
}

#[tokio::test]
async fn metrics_name_nothing_of_a_tenants_and_can_be_kept_off_the_public_port() {
    let (process, server) = Process::serve(&Server::prepared().await, &[("BATON_METRICS_LISTEN", "127.0.0.1:0")]).await;
    server.deploy(&library()).await;
    let chat = server.chat().await;
    chat.say("I want to renew a loan, member M-1").await;
    assert_eq!([server.get("/metrics").await.status, server.get("/made/up/path").await.status], [404; 2]);

    let line: Value = serde_json::from_str(&process.line_with("serving metrics").await).unwrap();
    let private =
        Server::at(format!("http://{}", line["address"].as_str().unwrap()), String::new(), server.key.clone());
    assert_eq!(private.get("/v1/conversations").await.status, 404);
    assert_eq!(private.metric("baton_handoffs_total{outcome=\"success\"}").await, Some(1.0));
    assert_eq!(private.metric("baton_turn_duration_seconds_count{outcome=\"ok\"}").await, Some(2.0));
    let text = private.request(reqwest::Method::GET, "/metrics").send().await.unwrap().text().await.unwrap();
    assert!(text.contains("route=\"/v1/conversations/{id}/messages\",status=\"200\""));
    assert!([&chat.id, "Front_Desk", "first", "made/up"].iter().all(|word| !text.contains(word)), "{text}");
}

//! The connection to the collector, as the standard `OTEL_EXPORTER_OTLP_*` variables describe it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use opentelemetry_otlp::tonic_types::transport::{Certificate, ClientTlsConfig};
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SpanData, SpanExporter};

use super::variable;

/// The SDK's default holds a tenth of a second of a busy replica's spans.
const QUEUED_SPANS: usize = 32_768;

fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

pub(super) struct Collector {
    endpoint: String,
    /// In PEM form. They are trusted beside the system's.
    authorities: Vec<u8>,
}

impl Collector {
    /// `None` when no endpoint is named.
    pub fn from_environment(ca_bundle: &[u8]) -> Result<Option<Collector>, String> {
        let Some(endpoint) = setting("ENDPOINT") else { return Ok(None) };
        let own = setting("CERTIFICATE").map(|file| baton_connect::read_authorities(file.as_ref())).transpose();
        let own = own.map_err(|reason| format!("OTEL_EXPORTER_OTLP_CERTIFICATE: {reason}"))?.unwrap_or_default();
        Ok(Some(Collector { endpoint, authorities: [ca_bundle, b"\n", &own].concat() }))
    }

    /// A bounded queue that its own thread drains, so a collector that is away costs a request nothing.
    pub fn queue(&self) -> Result<BatchSpanProcessor, String> {
        let exporter = match setting("PROTOCOL").as_deref() {
            Some("grpc") => self.over_grpc(),
            Some("http/json") => self.over_http(Protocol::HttpJson),
            None | Some("http/protobuf") => self.over_http(Protocol::HttpBinary),
            Some(other) => {
                return Err(format!("OTEL_EXPORTER_OTLP_PROTOCOL is `{other}`; use grpc, http/protobuf or http/json"));
            }
        };
        let exporter = exporter.map_err(|error| format!("could not set up the export of spans: {error}"))?;
        let batches = match variable("OTEL_BSP_MAX_QUEUE_SIZE") {
            Some(_) => BatchConfigBuilder::default(),
            None => BatchConfigBuilder::default().with_max_queue_size(QUEUED_SPANS),
        };
        let exporter = LoggingExporter { exporter, is_failing: false.into() };
        Ok(BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build())
    }

    fn over_grpc(&self) -> Result<opentelemetry_otlp::SpanExporter, Box<dyn std::error::Error>> {
        let uses_tls = match self.endpoint.split_once("://") {
            Some((scheme, _)) => scheme.eq_ignore_ascii_case("https"),
            None => setting("INSECURE").is_none_or(|value| !value.eq_ignore_ascii_case("true")),
        };
        let mut builder = opentelemetry_otlp::SpanExporter::builder().with_tonic();
        if uses_tls {
            // Left to itself, the exporter trusts no authority.
            let tls = ClientTlsConfig::new().with_enabled_roots();
            builder = builder.with_tls_config(tls.ca_certificate(Certificate::from_pem(&self.authorities)));
        }
        Ok(builder.build()?)
    }

    fn over_http(&self, protocol: Protocol) -> Result<opentelemetry_otlp::SpanExporter, Box<dyn std::error::Error>> {
        let timeout = setting("TIMEOUT").and_then(|ms| ms.parse().ok()).map(Duration::from_millis);
        let client = reqwest::blocking::Client::builder()
            .timeout(timeout.unwrap_or(opentelemetry_otlp::OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT))
            .tls_certs_merge(reqwest::Certificate::from_pem_bundle(&self.authorities)?);
        // A blocking client cannot be made on a thread of the async runtime.
        let client = std::thread::spawn(|| client.build()).join().map_err(|_| "its HTTP client panicked")??;
        let builder = opentelemetry_otlp::SpanExporter::builder().with_http();
        Ok(builder.with_protocol(protocol).with_http_client(client).build()?)
    }
}

/// The SDK drops a batch in silence. This logs the first failure, and the recovery.
#[derive(Debug)]
struct LoggingExporter {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for LoggingExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.exporter.export(batch).await;
        match (&result, self.is_failing.swap(result.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => {
                tracing::warn!(%error, "spans are being dropped; check the collector, and OTEL_EXPORTER_OTLP_CERTIFICATE if its certificate is a private one")
            }
            (Ok(()), true) => tracing::info!("spans are being exported again"),
            _ => {}
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

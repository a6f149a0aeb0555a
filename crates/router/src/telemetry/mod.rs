//! OpenTelemetry spans. They hold names and counts, never values.
//!
//! A turn's spans are made once it has committed, so that each ends once. Those of a request and its time in Postgres
//! are live: they are `tracing` spans with the target [`LIVE_SPANS`].

mod context;
mod exporter;
mod live;
mod spans;

use std::time::Duration;

pub use baton_store::LIVE_SPANS;
pub(crate) use context::TraceContext;
pub use context::TraceParent;
use opentelemetry::InstrumentationScope;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, Config, SdkTracerProvider, ShouldSample, SpanProcessor};
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::registry::LookupSpan;

use self::exporter::Collector;
use self::live::{RequestSampler, TimeOrderedIds};

/// The revision of the semantic conventions that the spans follow.
const SCHEMA_URL: &str = "https://opentelemetry.io/schemas/1.41.0";

/// The target of the `tracing` spans whose fields go on each log line within them. They are made whatever `RUST_LOG` says.
pub const LOG_CONTEXT: &str = "log_context";

pub struct Telemetry {
    processor: BatchSpanProcessor,
    /// With a queue of its own, so that a flood of requests cannot push out a handoff's span.
    live: SdkTracerProvider,
    scope: InstrumentationScope,
    /// What `OTEL_TRACES_SAMPLER` says.
    sampler: Box<dyn ShouldSample>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Telemetry {
    /// Set up from the standard `OTEL_*` variables. `None` when they name no endpoint, or turn export off.
    pub fn from_environment(ca_bundle: &[u8]) -> Result<Option<Telemetry>, String> {
        let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
            || variable("OTEL_TRACES_EXPORTER").as_deref() == Some("none");
        if is_off {
            return Ok(None);
        }
        let Some(collector) = Collector::from_environment(ca_bundle)? else { return Ok(None) };
        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
        let resource =
            if is_named { Resource::builder() } else { Resource::builder().with_service_name("baton") }.build();
        let sampler = Config::default().sampler;
        let mut processor = collector.queue()?;
        processor.set_resource(&resource);
        let live = SdkTracerProvider::builder()
            .with_span_processor(collector.queue()?)
            .with_resource(resource)
            .with_sampler(RequestSampler(sampler.clone()))
            .with_id_generator(TimeOrderedIds);
        let scope =
            InstrumentationScope::builder("baton").with_version(env!("CARGO_PKG_VERSION")).with_schema_url(SCHEMA_URL);
        Ok(Some(Telemetry { processor, live: live.build(), scope: scope.build(), sampler }))
    }

    /// Exports the live spans. It is shown no log line, since those hold more than names and counts.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        tracing_opentelemetry::layer()
            .with_tracer(self.live.tracer_with_scope(self.scope.clone()))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_filter(filter_fn(|metadata| metadata.target() == LIVE_SPANS))
    }

    pub(crate) fn flush(&self) {
        const LONGEST_WAIT: Duration = Duration::from_secs(2);
        std::thread::scope(|threads| {
            threads.spawn(|| _ = self.live.shutdown_with_timeout(LONGEST_WAIT));
            _ = self.processor.shutdown_with_timeout(LONGEST_WAIT);
        });
    }
}

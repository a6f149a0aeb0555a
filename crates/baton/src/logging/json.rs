//! Log lines as flat JSON objects, each with the fields of the spans around it.
//!
//! tracing-subscriber's own format nests those fields, and it serialises and parses them again whenever one is set.
//! Every request has a span and few write a line, so here the work waits for the line.

use std::io::Write;

use baton_router::telemetry::LOG_CONTEXT;
use chrono::{SecondsFormat, Utc};
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

pub struct JsonLines;

#[derive(Default)]
struct Fields(Vec<(&'static str, Value)>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.push((field.name(), value.into()));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0.push((field.name(), value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.push((field.name(), value.into()));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0.push((field.name(), value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.push((field.name(), value.into()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.0.push((field.name(), format!("{value:?}").into()));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for JsonLines {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        if let Some(span) = context.span(id).filter(|span| span.metadata().target() == LOG_CONTEXT) {
            let mut fields = Fields(Vec::with_capacity(attributes.fields().len()));
            attributes.record(&mut fields);
            span.extensions_mut().insert(fields);
        }
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        if let Some(span) = context.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            values.record(fields);
        }
    }

    fn on_event(&self, event: &Event, context: Context<S>) {
        let mut fields = Fields(vec![
            ("timestamp", Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true).into()),
            ("level", event.metadata().level().as_str().into()),
        ]);
        event.record(&mut fields);
        fields.0.push(("target", event.metadata().target().into()));
        for span in context.event_scope(event).into_iter().flatten() {
            fields.0.extend(span.extensions().get::<Fields>().into_iter().flat_map(|own| own.0.iter().cloned()));
        }
        let mut line = Map::new();
        // Where two have the same name, the nearer one holds.
        for (name, value) in fields.0 {
            line.entry(name).or_insert(value);
        }
        _ = std::io::stderr().write_all(format!("{}\n", Value::Object(line)).as_bytes());
    }
}

//! How long requests take.

use std::time::Duration;

use axum::http::{Method, StatusCode};
use baton_router::metrics::{Durations, durations, registered};
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::registry::Registry;

/// The route is its template, so the labels are as few as the API's operations.
#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct RequestLabels {
    method: &'static str,
    route: String,
    status: u16,
}

pub(crate) struct Metrics {
    pub registry: Registry,
    requests: Durations<RequestLabels>,
}

impl Default for Metrics {
    fn default() -> Metrics {
        let mut registry = Registry::with_prefix("baton");
        let help = "Requests, until their response begins";
        Metrics { requests: registered(&mut registry, "request_duration_seconds", help, durations()), registry }
    }
}

impl Metrics {
    pub fn record(&self, method: &Method, route: String, status: StatusCode, elapsed: Duration) {
        let method = ["POST", "GET", "PUT", "PATCH", "DELETE"].into_iter().find(|known| method == *known);
        let labels = RequestLabels { method: method.unwrap_or("other"), route, status: status.as_u16() };
        self.requests.get_or_create(&labels).observe(elapsed.as_secs_f64());
    }
}

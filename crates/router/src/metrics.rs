//! Prometheus metrics. Every label's values are fixed here, so no tenant, agent or text can become one.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::Limit;

pub type Labels<const N: usize> = [(&'static str, &'static str); N];
pub type Durations<L> = Family<L, Histogram, fn() -> Histogram>;

pub fn durations<L: Clone + std::hash::Hash + Eq>() -> Durations<L> {
    const BUCKETS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0];
    Family::new_with_constructor(|| Histogram::new(BUCKETS))
}

pub fn registered<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

pub(crate) struct Metrics {
    pub registry: Registry,
    pub turns: Durations<Labels<1>>,
    pub calls: Durations<Labels<2>>,
    pub tokens: Family<Labels<1>, Counter>,
    pub handoffs: Family<Labels<1>, Counter>,
    pub escalations: Counter,
    pub refusals: Family<Labels<1>, Counter>,
    pub resumed_turns: Counter,
    pub job_failures: Family<Labels<1>, Counter>,
    pub unfinished_turns: Gauge,
    pub held_conversations: Gauge,
    pub waiting_turns: Gauge,
    pub open_streams: Gauge,
    pub cached_conversations: Gauge,
    pub project_bytes: Gauge,
    pub database_up: Gauge,
}

impl Default for Metrics {
    fn default() -> Metrics {
        let mut registry = Registry::with_prefix("baton");
        let all = &mut registry;
        let metrics = Metrics {
            turns: registered(
                all,
                "turn_duration_seconds",
                "Committed turns, from their acceptance, by outcome",
                durations(),
            ),
            calls: registered(all, "call_duration_seconds", "Calls to models, tools and remote agents", durations()),
            tokens: registered(all, "model_tokens", "Tokens sent to models and received from them", Family::default()),
            handoffs: registered(all, "handoffs", "Handoff decisions, by outcome", Family::default()),
            escalations: registered(all, "escalations", "Conversations given to a person", Counter::default()),
            refusals: registered(all, "refusals", "Work refused, by the limit that it met", Family::default()),
            resumed_turns: registered(
                all,
                "resumed_turns",
                "Turns taken up again after an interruption",
                Counter::default(),
            ),
            job_failures: registered(all, "job_failures", "Failed runs of background jobs", Family::default()),
            unfinished_turns: registered(
                all,
                "unfinished_turns",
                "Turns that this replica accepted and that have not committed",
                Gauge::default(),
            ),
            held_conversations: registered(
                all,
                "held_conversations",
                "Conversations that this replica runs under a lease",
                Gauge::default(),
            ),
            waiting_turns: registered(
                all,
                "waiting_turns",
                "Stored turns that have not committed, on all replicas",
                Gauge::default(),
            ),
            open_streams: registered(all, "open_streams", "Open WebSockets and event streams", Gauge::default()),
            project_bytes: registered(
                all,
                "loaded_project_bytes",
                "An upper estimate of the memory that loaded versions take",
                Gauge::default(),
            ),
            cached_conversations: registered(
                all,
                "cached_conversations",
                "Conversations held in memory",
                Gauge::default(),
            ),
            database_up: registered(all, "database_up", "Whether the last poll of Postgres worked", Gauge::default()),
            registry,
        };
        // A series that began at 1 would show no increase, and its first alert would be missed.
        for outcome in ["ok", "cancelled", "refused", "failed", "model_failed"] {
            _ = metrics.turns.get_or_create(&[("outcome", outcome)]);
        }
        for (kind, outcome) in ["model", "tool", "remote"].into_iter().flat_map(|kind| [(kind, "ok"), (kind, "error")])
        {
            _ = metrics.calls.get_or_create(&[("kind", kind), ("outcome", outcome)]);
        }
        for limit in [Limit::Requests, Limit::Connections, Limit::Turns, Limit::Tokens]
            .map(Limit::name)
            .into_iter()
            .chain(["replica"])
        {
            _ = metrics.refusals.get_or_create(&[("limit", limit)]);
        }
        for outcome in baton_engine::HandoffOutcome::ALL {
            _ = metrics.handoffs.get_or_create(&[("outcome", outcome.name())]);
        }
        metrics
    }
}

//! Prometheus metrics. Every label's values are fixed here, so no tenant, agent or text can become one.

use baton_store::PoolStatus;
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
    pub database_changes: Counter,
    pub oldest_waiting_turn: Gauge,
    pub trace_lag: Gauge,
    pub retention_lag: Gauge,
    pub expired_conversations: Counter,
    pub owed_webhooks: Gauge,
    pub failing_webhooks: Gauge,
    pool_size: Gauge,
    pool_in_use: Gauge,
    pool_waiting: Gauge,
    pool_timeouts: Counter,
    database_connections: Gauge,
}

fn plain<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    registered(registry, name, help, M::default())
}

impl Metrics {
    pub fn show_pool(&self, pool: &PoolStatus) {
        self.pool_size.set(pool.size as i64);
        self.pool_in_use.set(pool.in_use as i64);
        self.pool_waiting.set(pool.waiting as i64);
        self.pool_timeouts.inc_by(pool.timeouts - self.pool_timeouts.get());
        self.database_connections.set(pool.open as i64);
    }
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
            tokens: plain(all, "model_tokens", "Tokens sent to models and received from them"),
            handoffs: plain(all, "handoffs", "Handoff decisions, by outcome"),
            escalations: plain(all, "escalations", "Conversations given to a person"),
            refusals: plain(all, "refusals", "Work refused, by the limit that it met"),
            resumed_turns: plain(all, "resumed_turns", "Turns taken up again after an interruption"),
            job_failures: plain(all, "job_failures", "Failed runs of background jobs"),
            unfinished_turns: plain(
                all,
                "unfinished_turns",
                "Turns that this replica accepted and that have not committed",
            ),
            held_conversations: plain(all, "held_conversations", "Conversations that this replica runs under a lease"),
            waiting_turns: plain(all, "waiting_turns", "Stored turns that have not committed, on all replicas"),
            open_streams: plain(all, "open_streams", "Open WebSockets and event streams"),
            project_bytes: plain(
                all,
                "loaded_project_bytes",
                "An upper estimate of the memory that loaded versions take",
            ),
            cached_conversations: plain(all, "cached_conversations", "Conversations held in memory"),
            database_up: plain(all, "database_up", "Whether a turn can commit"),
            database_changes: plain(all, "database_changes", "Restarts, failovers and restores of Postgres"),
            oldest_waiting_turn: plain(
                all,
                "oldest_waiting_turn_seconds",
                "The age of the oldest stored turn that has not committed",
            ),
            trace_lag: plain(all, "trace_lag_seconds", "How long an open transaction has held trace queries back"),
            retention_lag: plain(
                all,
                "retention_lag_seconds",
                "How long a conversation has been due to be closed or erased",
            ),
            expired_conversations: plain(all, "expired_conversations", "Conversations erased by retention"),
            owed_webhooks: plain(all, "owed_webhooks", "Webhooks that have not been delivered, on all replicas"),
            failing_webhooks: plain(all, "failing_webhooks", "Owed webhooks that have been tried more than once"),
            pool_size: plain(all, "pool_size", "The connections that requests may use"),
            pool_in_use: plain(all, "pool_in_use", "Those of them that are in use"),
            pool_waiting: plain(all, "pool_waiting", "Statements that wait for one of them"),
            pool_timeouts: plain(all, "pool_timeouts", "Statements that got no connection in time"),
            database_connections: plain(all, "database_connections", "Open connections, with the two reserved ones"),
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
        for direction in ["input", "output"] {
            _ = metrics.tokens.get_or_create(&[("direction", direction)]);
        }
        for outcome in baton_engine::HandoffOutcome::ALL {
            _ = metrics.handoffs.get_or_create(&[("outcome", outcome.name())]);
        }
        metrics
    }
}

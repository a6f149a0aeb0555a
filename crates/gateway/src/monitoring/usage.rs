//! A tenant's limits, and what it has used.

use axum::Json;
use axum::extract::State;
use baton_router::{Counts, Tally};
use chrono::{DateTime, Duration, DurationRound, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::access::OperatorKey;
use crate::app::App;
use crate::http::extract::Query;
use crate::http::problem::{ApiResult, Problem};
use crate::http::validate::checked_time;

const MOST_STEPS: i64 = 1_500;

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Step {
    Minute,
    Hour,
    #[default]
    Day,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Period {
    /// Rounded down to a step. Midnight UTC unless set.
    since: Option<DateTime<Utc>>,
    /// Now unless set.
    until: Option<DateTime<Utc>>,
    /// `day` unless set. Minutes are kept for a day, and hours for 400.
    #[param(inline)]
    step: Option<Step>,
    /// Requests are counted for the tenant as a whole, so they are 0 for one project.
    project: Option<String>,
}

/// Null is no limit.
#[derive(Serialize, ToSchema)]
struct Limits {
    requests_per_second: Option<i64>,
    connections: Option<i64>,
    concurrent_turns: Option<i64>,
    tokens_per_day: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct Current {
    connections: i64,
    concurrent_turns: i64,
}

#[derive(Serialize, ToSchema)]
struct Totals {
    start: DateTime<Utc>,
    requests: u64,
    /// Answered with 429.
    refused: u64,
    conversations: u64,
    /// Each conversation's start counts as one.
    turns: u64,
    /// Turns whose message fitted no route, field or option.
    not_understood: u64,
    /// Handoffs and delegations that went through.
    handoffs: u64,
    /// Handoffs that failed, timed out, or were rejected or blocked.
    failed_handoffs: u64,
    escalations: u64,
    /// Turns in which a model, a tool, a handoff or the turn itself failed.
    errors: u64,
    model_calls: u64,
    /// Turns in which the user got no answer, because a model failed.
    model_failures: u64,
    input_tokens: u64,
    /// Of the input tokens, those that a provider read from its cache.
    cached_tokens: u64,
    output_tokens: u64,
    /// Of the models that have prices. Null when none was called.
    cost: Option<f64>,
    /// From accepting a turn to committing it, at most a fifth too high. Null when there were none.
    turn_ms_p50: Option<f64>,
    turn_ms_p95: Option<f64>,
    turn_ms_p99: Option<f64>,
}

impl Totals {
    fn of(start: DateTime<Utc>, counts: &Counts) -> Totals {
        let Counts {
            requests,
            refused,
            conversations,
            turns,
            errors,
            escalations,
            model_calls,
            input_tokens,
            output_tokens,
            ..
        } = *counts;
        let [turn_ms_p50, turn_ms_p95, turn_ms_p99] = [0.5, 0.95, 0.99].map(|share| counts.duration_ms(share));
        let by_route: u64 = counts.routes.values().flat_map(|targets| targets.values()).sum();
        let models = counts.models.total();
        Totals {
            start,
            requests,
            refused,
            conversations,
            turns,
            not_understood: counts.not_understood,
            handoffs: by_route + counts.handoffs_from_outside,
            failed_handoffs: counts.failed_handoffs,
            escalations,
            errors,
            model_calls,
            model_failures: counts.model_failures,
            input_tokens,
            cached_tokens: models.cached_tokens,
            output_tokens,
            cost: models.cost.map(rounded),
            turn_ms_p50,
            turn_ms_p95,
            turn_ms_p99,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct RouteTraffic {
    from: String,
    to: String,
    count: u64,
}

/// What one agent has used of one model.
#[derive(Serialize, ToSchema)]
struct ModelTraffic {
    model: String,
    agent: String,
    calls: u64,
    input_tokens: u64,
    cached_tokens: u64,
    output_tokens: u64,
    /// Null when the model has no prices.
    cost: Option<f64>,
}

impl ModelTraffic {
    fn of((model, agent, tally): (&str, &str, &Tally)) -> ModelTraffic {
        let Tally { calls, input_tokens, cached_tokens, output_tokens, cost } = *tally;
        let cost = cost.map(rounded);
        ModelTraffic {
            model: model.into(),
            agent: agent.into(),
            calls,
            input_tokens,
            cached_tokens,
            output_tokens,
            cost,
        }
    }
}

/// Without the noise that adding many small amounts leaves.
fn rounded(cost: f64) -> f64 {
    (cost * 1e9).round() / 1e9
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Usage {
    limits: Limits,
    current: Current,
    /// Where the period ends.
    until: DateTime<Utc>,
    total: Totals,
    /// The busiest first.
    routes: Vec<RouteTraffic>,
    models: Vec<ModelTraffic>,
    steps: Vec<Totals>,
}

/// Read the tenant's limits, and its usage over a period
///
/// Other replicas' figures are up to a second old, and one that crashes loses its last second's.
#[utoipa::path(get, path = "/v1/usage", security(("key" = ["operator"])), params(Period), responses((status = 200, body = Usage, description = "The totals, and the same for each step.")))]
pub(crate) async fn get_usage(
    State(app): State<App>,
    key: OperatorKey,
    Query(query): Query<Period>,
) -> ApiResult<Json<Usage>> {
    let step = [Duration::minutes(1), Duration::hours(1), Duration::days(1)][query.step.unwrap_or_default() as usize];
    let until = checked_time(query.until)?.unwrap_or_else(Utc::now);
    let since = checked_time(query.since)?
        .map_or_else(|| until.duration_trunc(Duration::days(1)), |since| since.duration_trunc(step));
    let since =
        since.ok().filter(|since| *since <= until && (until - *since).num_seconds() <= MOST_STEPS * step.num_seconds());
    let since = since.ok_or_else(|| {
        Problem::bad_request(
            "invalid_query",
            format!("`since` must come before `until`, by at most {MOST_STEPS} steps"),
        )
    })?;
    let account = &key.0.tenant;
    let steps = app.router.usage(account, since..until, step.num_seconds(), query.project.as_deref()).await?;

    let mut total = Counts::default();
    steps.iter().for_each(|(_, counts)| total.add(counts));
    let mut routes = Vec::new();
    for (from, targets) in &total.routes {
        routes.extend(targets.iter().map(|(to, count)| RouteTraffic {
            from: from.clone(),
            to: to.clone(),
            count: *count,
        }));
    }
    routes.sort_by_key(|route| std::cmp::Reverse(route.count));
    let (baton_store::Limits { requests_per_second, connections, concurrent_turns, tokens_per_day }, load) =
        (account.row().terms.limits, account.load());
    Ok(Json(Usage {
        limits: Limits { requests_per_second, connections, concurrent_turns, tokens_per_day },
        current: Current { connections: load.connections, concurrent_turns: load.turns },
        until,
        total: Totals::of(since, &total),
        routes,
        models: total.models.iter().map(ModelTraffic::of).collect(),
        steps: steps.iter().map(|(start, counts)| Totals::of(*start, counts)).collect(),
    }))
}

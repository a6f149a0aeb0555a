//! Holding a tenant to its limits. They are for all replicas together, each of which counts the others' last report.
//!
//! Anyone with a browser may hold a conversation's token, so on each replica those get only a part of the tenant's limits.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use baton_engine::Input;
use chrono::Timelike;
use prometheus_client::metrics::gauge::Gauge;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Account, Error, Reservation, Result, Router};

/// Unfinished turns on one replica, of all tenants. Past this it sheds new ones.
pub(crate) const MOST_TURNS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Requests,
    Connections,
    Turns,
    Tokens,
    Memory,
}

impl Limit {
    pub fn name(self) -> &'static str {
        ["requests_per_second", "connections", "concurrent_turns", "tokens_per_day", "memory_mib"][self as usize]
    }

    pub fn retry_after_seconds(self) -> u32 {
        if self == Limit::Tokens { 86_400 - chrono::Utc::now().num_seconds_from_midnight() } else { 1 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Load {
    /// A second, refused ones included.
    requests: f64,
    pub connections: i64,
    pub turns: i64,
}

impl<'a> std::iter::Sum<&'a Load> for Load {
    fn sum<I: Iterator<Item = &'a Load>>(loads: I) -> Load {
        loads.fold(Load::default(), |sum, load| Load {
            requests: sum.requests + load.requests,
            connections: sum.connections + load.connections,
            turns: sum.turns + load.turns,
        })
    }
}

/// What one conversation's tokens may have of a tenant's limit on requests or connections.
fn part_of(tenants: i64) -> i64 {
    (tenants / 100).max(5).min(tenants / 2).max(1)
}

/// How many requests they may make at once, as a page does that loads or reconnects.
fn burst_of(tenants: i64) -> i64 {
    (5 * part_of(tenants)).min(tenants / 2).max(1)
}

struct Bucket {
    drawn: f64,
    as_of: Instant,
}

impl Default for Bucket {
    fn default() -> Bucket {
        Bucket { drawn: 0.0, as_of: Instant::now() }
    }
}

impl Bucket {
    fn admits(&mut self, rate: f64, burst: f64, now: Instant) -> bool {
        let refilled = rate * (now - self.as_of).as_secs_f64();
        let drawn = (self.drawn - refilled).clamp(0.0, burst);
        let admits = drawn + 1.0 <= burst;
        *self = Bucket { drawn: drawn + f64::from(admits), as_of: now };
        admits
    }
}

/// What one conversation's tokens are using.
#[derive(Default)]
struct TokenLoad {
    requests: Bucket,
    connections: i64,
}

pub(crate) struct Meter {
    here: Load,
    pub elsewhere: Load,
    /// Requests since the last report.
    asked: (u64, Instant),
    requests: Bucket,
    sign_ins: Bucket,
    tokens: HashMap<Uuid, TokenLoad>,
}

impl Default for Meter {
    fn default() -> Meter {
        let (here, elsewhere, requests, sign_ins, tokens) = Default::default();
        Meter { here, elsewhere, asked: (0, Instant::now()), requests, sign_ins, tokens }
    }
}

impl Meter {
    /// Anyone can start a sign-in, so sign-ins have a rate of their own and cannot use up the tenant's.
    pub fn admits_sign_in(&mut self) -> bool {
        const PER_SECOND: f64 = 10.0;
        const AT_ONCE: f64 = 100.0;
        self.sign_ins.admits(PER_SECOND, AT_ONCE, Instant::now())
    }

    pub fn take_load(&mut self) -> Load {
        let seconds = self.asked.1.elapsed().as_secs_f64();
        if seconds >= 0.5 {
            self.here.requests = self.asked.0 as f64 / seconds;
            self.asked = (0, Instant::now());
        }
        self.tokens.retain(|_, load| load.connections > 0 || load.requests.as_of.elapsed().as_secs() < 5);
        self.here
    }

    /// This replica may use what the others leave, or when all of them together want too much, its part of the demand.
    fn admits_request(&mut self, limit: Option<i64>) -> bool {
        self.asked.0 += 1;
        let Some(limit) = limit.map(|limit| limit as f64) else { return true };
        let (own, others) = (self.here.requests.max(self.asked.0 as f64), self.elsewhere.requests);
        let rate = (limit - others).max(limit * own / (own + others));
        self.requests.admits(rate, rate.max(1.0), Instant::now())
    }

    fn of_token(&mut self, conversation: Uuid) -> &mut TokenLoad {
        self.tokens.entry(conversation).or_default()
    }

    fn held(&mut self, limit: Limit) -> (&mut i64, i64) {
        match limit {
            Limit::Connections => (&mut self.here.connections, self.elsewhere.connections),
            _ => (&mut self.here.turns, self.elsewhere.turns),
        }
    }
}

/// An open connection or an unfinished turn, counted until it is dropped.
pub struct Permit {
    account: Arc<Account>,
    limit: Limit,
    gauge: Gauge,
    /// The conversation whose token opened the connection.
    token: Option<Uuid>,
    /// The turn's input.
    input: Option<Reservation>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut meter = self.account.meter.lock();
        *meter.held(self.limit).0 -= 1;
        if let Some(conversation) = self.token {
            meter.of_token(conversation).connections -= 1;
        }
        self.gauge.dec();
    }
}

impl Account {
    /// On all replicas.
    pub fn load(&self) -> Load {
        let meter = self.meter.lock();
        [meter.here, meter.elsewhere].iter().sum()
    }
}

impl Router {
    pub(crate) fn count_refusal(&self, account: &Account, limit: Limit) {
        account.count("", |counts| counts.refused += 1);
        self.metrics.refusals.get_or_create(&[("limit", limit.name())]).inc();
    }

    fn refuse(&self, account: &Account, limit: Limit, most: i64) -> Error {
        self.count_refusal(account, limit);
        Error::OverLimit(limit, most)
    }

    fn refuse_token(&self, account: &Account, limit: Limit, most: i64) -> Error {
        self.count_refusal(account, limit);
        Error::OverTokenLimit(limit, most)
    }

    pub fn memory_exceeded(&self) -> Error {
        Error::OverLimit(Limit::Memory, (2 * self.half_tenant_memory as i64) >> 20)
    }

    pub(crate) fn refuse_for_memory(&self, account: &Account) -> Error {
        self.count_refusal(account, Limit::Memory);
        self.memory_exceeded()
    }

    /// For more of a body or a frame.
    pub fn admit_bytes(&self, account: &Account, memory: &Reservation, bytes: usize) -> Result<()> {
        if memory.try_grow(bytes) { Ok(()) } else { Err(self.refuse_for_memory(account)) }
    }

    /// `token` names the conversation, for a caller who holds its token.
    pub fn admit_request(&self, account: &Account, token: Option<Uuid>) -> Result<()> {
        let most = account.row().terms.limits.requests_per_second;
        account.count("", |counts| counts.requests += 1);
        let mut meter = account.meter.lock();
        if let Some((conversation, most)) = token.zip(most) {
            let bucket = &mut meter.of_token(conversation).requests;
            if !bucket.admits(part_of(most) as f64, burst_of(most) as f64, Instant::now()) {
                return Err(self.refuse_token(account, Limit::Requests, part_of(most)));
            }
        }
        let admits = meter.admits_request(most);
        if admits { Ok(()) } else { Err(self.refuse(account, Limit::Requests, most.unwrap_or_default())) }
    }

    fn permit(&self, account: &Arc<Account>, limit: Limit, most: Option<i64>, gauge: &Gauge) -> Result<Permit> {
        let mut meter = account.meter.lock();
        let (here, elsewhere) = meter.held(limit);
        if let Some(most) = most.filter(|most| *here + elsewhere >= *most) {
            return Err(self.refuse(account, limit, most));
        }
        *here += 1;
        gauge.inc();
        Ok(Permit { account: account.clone(), limit, gauge: gauge.clone(), token: None, input: None })
    }

    /// For a WebSocket or an event stream.
    pub fn admit_connection(&self, account: &Arc<Account>, token: Option<Uuid>) -> Result<Permit> {
        let most = account.row().terms.limits.connections;
        let mut permit = self.permit(account, Limit::Connections, most, &self.metrics.open_streams)?;
        if let Some((conversation, part)) = token.zip(most.map(part_of)) {
            let mut meter = account.meter.lock();
            let open = &mut meter.of_token(conversation).connections;
            if *open >= part {
                return Err(self.refuse_token(account, Limit::Connections, part));
            }
            *open += 1;
            permit.token = token;
        }
        Ok(permit)
    }

    /// Only the customer's own input is held to the tenant's limits, so the desk and the sweeps can always finish.
    pub(crate) fn admit_turn(&self, account: &Arc<Account>, input: &Input) -> Result<Permit> {
        let is_customers = matches!(input, Input::Start(_) | Input::Message { .. } | Input::Action { .. });
        if self.metrics.unfinished_turns.get() >= MOST_TURNS as i64 {
            self.metrics.refusals.get_or_create(&[("limit", "replica")]).inc();
            return Err(Error::Overloaded);
        }
        let limits = Some(account.row().terms.limits).filter(|_| is_customers).unwrap_or_default();
        let memory = account.quota.reserve();
        if is_customers || matches!(input, Input::Update(_) | Input::Callback { .. }) {
            self.admit_bytes(account, &memory, input.footprint())?;
        }
        let mut permit = self.permit(account, Limit::Turns, limits.concurrent_turns, &self.metrics.unfinished_turns)?;
        permit.input = Some(memory);
        Ok(permit)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_conversation_gets_a_small_part_of_its_tenants_limit() {
        assert_eq!([10_000, 2_000, 100, 4, 1].map(part_of), [100, 20, 5, 2, 1]);
        assert_eq!([10_000, 2_000, 100, 4, 1].map(burst_of), [500, 100, 25, 2, 1]);
    }

    #[test]
    fn a_bucket_gives_its_burst_at_once_and_then_refills_evenly() {
        let mut bucket = Bucket::default();
        let start = bucket.as_of;
        let mut admitted =
            |ms| (0..100).filter(|_| bucket.admits(20.0, 40.0, start + Duration::from_millis(ms))).count();
        assert_eq!([0, 10, 260, 60_000].map(&mut admitted), [40, 0, 5, 40]);
    }
}

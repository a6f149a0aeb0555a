//! Holding a tenant to its limits. They are for all replicas together, each of which counts the others' last report.

use std::sync::Arc;
use std::time::Instant;

use baton_engine::Input;
use chrono::Timelike;
use prometheus_client::metrics::gauge::Gauge;
use serde::{Deserialize, Serialize};

use crate::{Account, Error, Result, Router, Share};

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

pub(crate) struct Meter {
    here: Load,
    pub elsewhere: Load,
    /// Requests since the last report.
    asked: (u64, Instant),
    /// A bucket that holds one second's requests: how much has been drawn, and as of when.
    drawn: (f64, Instant),
}

impl Default for Meter {
    fn default() -> Meter {
        Meter {
            here: Load::default(),
            elsewhere: Load::default(),
            asked: (0, Instant::now()),
            drawn: (0.0, Instant::now()),
        }
    }
}

impl Meter {
    pub fn take_load(&mut self) -> Load {
        let seconds = self.asked.1.elapsed().as_secs_f64();
        if seconds >= 0.5 {
            (self.here.requests, self.asked) = (self.asked.0 as f64 / seconds, (0, Instant::now()));
        }
        self.here
    }

    /// This replica may use what the others leave, or when all of them together want too much, its part of the demand.
    fn admits_request(&mut self, limit: Option<i64>) -> bool {
        self.asked.0 += 1;
        let Some(limit) = limit.map(|limit| limit as f64) else { return true };
        let (own, others) = (self.here.requests.max(self.asked.0 as f64), self.elsewhere.requests);
        let rate = (limit - others).max(limit * own / (own + others));
        let now = Instant::now();
        let drawn = (self.drawn.0 - rate * (now - self.drawn.1).as_secs_f64()).clamp(0.0, rate.max(1.0));
        let admits = drawn + 1.0 <= rate.max(1.0);
        self.drawn = (drawn + f64::from(admits), now);
        admits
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
    /// The turn's input.
    share: Option<Share>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        *self.account.meter.lock().held(self.limit).0 -= 1;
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
    fn refuse(&self, account: &Account, limit: Limit, most: i64) -> Error {
        account.count("", |counts| counts.refused += 1);
        self.metrics.refusals.get_or_create(&[("limit", limit.name())]).inc();
        Error::OverLimit(limit, most)
    }

    pub(crate) fn refuse_for_memory(&self, account: &Account) -> Error {
        self.refuse(account, Limit::Memory, (2 * self.room_bytes as i64) >> 20)
    }

    /// For more of a body or a frame. `share` is what it has taken so far.
    pub fn admit_more(&self, account: &Account, share: &mut Option<Share>, bytes: usize) -> Result<()> {
        if account.room.is_full() {
            return Err(self.refuse_for_memory(account));
        }
        share.get_or_insert_with(|| account.room.take(0)).grow(bytes);
        Ok(())
    }

    pub fn admit_request(&self, account: &Account) -> Result<()> {
        let most = account.row().terms.limits.requests_per_second;
        account.count("", |counts| counts.requests += 1);
        let admits = account.meter.lock().admits_request(most);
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
        Ok(Permit { account: account.clone(), limit, gauge: gauge.clone(), share: None })
    }

    /// For a WebSocket or an event stream.
    pub fn admit_connection(&self, account: &Arc<Account>) -> Result<Permit> {
        self.permit(account, Limit::Connections, account.row().terms.limits.connections, &self.metrics.open_streams)
    }

    /// Only the customer's own input is held to the tenant's limits, so the desk and the sweeps can always finish.
    pub(crate) fn admit_turn(&self, account: &Arc<Account>, input: &Input) -> Result<Permit> {
        let is_customers = matches!(input, Input::Start(_) | Input::Message { .. } | Input::Action { .. });
        if self.metrics.unfinished_turns.get() >= MOST_TURNS as i64 {
            self.metrics.refusals.get_or_create(&[("limit", "replica")]).inc();
            return Err(Error::Overloaded);
        }
        let row = account.row();
        let limits = Some(row.terms.limits).filter(|_| is_customers).unwrap_or_default();
        if let Some(most) = limits.tokens_per_day.filter(|most| row.tokens_today + account.unwritten_tokens() >= *most)
        {
            return Err(self.refuse(account, Limit::Tokens, most));
        }
        let mut share = None;
        if is_customers || matches!(input, Input::Update(_)) {
            self.admit_more(account, &mut share, input.footprint())?;
        }
        let mut permit = self.permit(account, Limit::Turns, limits.concurrent_turns, &self.metrics.unfinished_turns)?;
        permit.share = share;
        Ok(permit)
    }
}

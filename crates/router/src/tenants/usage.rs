//! What each tenant has used, counted in memory and written once a second as totals by minute and by hour.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use baton_store::{TenantId, UsageRow};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Account, ModelUsage, Result, Router};

const MINUTE: i64 = 60;
const HOUR: i64 = 3_600;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub requests: u64,
    pub refused: u64,
    pub conversations: u64,
    pub turns: u64,
    /// Turns in which something failed.
    pub errors: u64,
    /// Turns whose message fitted no route, field or option.
    pub not_understood: u64,
    pub failed_handoffs: u64,
    pub handoffs_from_outside: u64,
    pub escalations: u64,
    pub model_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub models: ModelUsage,
    /// Turns in which the user got no answer, because a model failed.
    pub model_failures: u64,
    /// Handoffs and delegations that went through, by source and then by target.
    pub routes: BTreeMap<String, BTreeMap<String, u64>>,
    /// Turns by duration: bucket `n` ends at 2^(n/4) microseconds.
    durations: BTreeMap<u8, u64>,
}

impl Counts {
    pub fn add(&mut self, other: &Counts) {
        self.requests += other.requests;
        self.refused += other.refused;
        self.conversations += other.conversations;
        self.turns += other.turns;
        self.errors += other.errors;
        self.not_understood += other.not_understood;
        self.failed_handoffs += other.failed_handoffs;
        self.handoffs_from_outside += other.handoffs_from_outside;
        self.escalations += other.escalations;
        self.model_calls += other.model_calls;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.model_failures += other.model_failures;
        other.models.iter().for_each(|(model, agent, tally)| self.models.add(model, agent, tally));
        for (from, targets) in &other.routes {
            targets.iter().for_each(|(to, count)| self.add_route(from, to, *count));
        }
        other.durations.iter().for_each(|(bucket, count)| *self.durations.entry(*bucket).or_default() += count);
    }

    pub(crate) fn add_route(&mut self, from: &str, to: &str, count: u64) {
        *self.routes.entry(from.into()).or_default().entry(to.into()).or_default() += count;
    }

    pub(crate) fn add_turn(&mut self, seconds: f64) {
        self.turns += 1;
        *self.durations.entry(((seconds * 1e6).log2() * 4.0).ceil() as u8).or_default() += 1;
    }

    /// The time within which this share of the turns finished, rounded up by at most a fifth.
    pub fn duration_ms(&self, share: f64) -> Option<f64> {
        let mut left = self.durations.values().sum::<u64>() as f64 * share;
        let (bucket, _) = self.durations.iter().find(|(_, count)| {
            left -= **count as f64;
            left <= 0.0
        })?;
        Some((f64::from(*bucket) / 4.0).exp2().round() / 1e3)
    }

    fn tokens(&self) -> i64 {
        (self.input_tokens + self.output_tokens) as i64
    }
}

/// This replica's totals for the current minute and hour, and whether each has changed since it was written.
pub(crate) type Totals = HashMap<(TenantId, i64, i64, String), (Counts, bool)>;

impl Account {
    /// What concerns no one project is counted under the empty name.
    pub(crate) fn count(&self, project: &str, add: impl FnOnce(&mut Counts)) {
        let mut counts = self.counts.lock();
        match counts.get_mut(project) {
            Some(counts) => add(counts),
            None => add(counts.entry(project.into()).or_default()),
        }
    }

    pub(crate) fn unwritten_tokens(&self) -> i64 {
        self.counts.lock().values().map(Counts::tokens).sum()
    }
}

impl Router {
    pub(crate) async fn write_usage(&self, accounts: &[Arc<Account>]) -> Result<()> {
        let (mut totals, now) = (self.usage.lock().await, Utc::now().timestamp());
        for account in accounts {
            for (project, counts) in std::mem::take(&mut *account.counts.lock()) {
                for seconds in [MINUTE, HOUR] {
                    let (total, changed) =
                        totals.entry((account.id, seconds, now - now % seconds, project.clone())).or_default();
                    total.add(&counts);
                    *changed = true;
                }
            }
        }
        let mut rows = Vec::new();
        for ((tenant, seconds, start, project), (counts, _)) in totals.iter().filter(|(_, (_, changed))| *changed) {
            rows.push(UsageRow {
                tenant: *tenant,
                seconds: *seconds as i32,
                start: DateTime::from_timestamp(*start, 0).unwrap_or_default(),
                project: project.clone(),
                tokens: counts.tokens(),
                counts: serde_json::to_string(counts)?,
            });
        }
        if !rows.is_empty() {
            self.heartbeat.put_usage(self.replica, &rows).await?;
        }
        // A minute's margin, in case the clock is set back.
        totals.retain(|(_, seconds, start, _), _| start + seconds + MINUTE > now);
        totals.values_mut().for_each(|(_, changed)| *changed = false);
        Ok(())
    }

    /// The totals for each `step` seconds of `period`, which starts on a step. Steps under an hour go back one day.
    pub async fn usage(
        &self,
        account: &Arc<Account>,
        period: Range<DateTime<Utc>>,
        step: i64,
        project: Option<&str>,
    ) -> Result<Vec<(DateTime<Utc>, Counts)>> {
        self.write_usage(std::slice::from_ref(account)).await?;
        let starts = (0..).map(|index| period.start + chrono::Duration::seconds(index * step));
        let mut steps: Vec<_> =
            starts.take_while(|start| *start < period.end).map(|start| (start, Counts::default())).collect();
        let seconds = if step < HOUR { MINUTE } else { HOUR };
        for (start, counts) in self.store.tenant(account.id).usage(seconds as i32, &period, project).await? {
            // Postgres reads a leap second as the next minute, and so may give one step more.
            if let Some((_, total)) = steps.get_mut(((start - period.start).num_seconds() / step) as usize) {
                total.add(&serde_json::from_str(&counts)?);
            }
        }
        Ok(steps)
    }
}

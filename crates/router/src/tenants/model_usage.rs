//! Model calls, their tokens and their cost, by model and by agent.

use std::collections::BTreeMap;

use baton_engine::{ModelReply, ModelRequest};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub calls: u64,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// Of the calls to models that had prices.
    pub cost: Option<f64>,
}

impl Tally {
    /// A call that was refused has no reply, and no tokens. A server that reports none is charged one for every four bytes.
    pub(crate) fn of_call(request: &ModelRequest, reply: Option<&ModelReply>) -> Tally {
        let Some(reply) = reply else { return Tally { calls: 1, ..Tally::default() } };
        let estimate = |json: serde_json::Result<Vec<u8>>| json.map_or(0, |json| json.len() as u64 / 4);
        let written = || estimate(serde_json::to_vec(&(&reply.text, &reply.calls)));
        Tally {
            calls: 1,
            input_tokens: reply.input_tokens.map_or_else(|| estimate(serde_json::to_vec(request)), u64::from),
            cached_tokens: reply.cached_tokens.map_or(0, u64::from),
            output_tokens: reply.output_tokens.map_or_else(written, u64::from),
            cost: reply.cost,
        }
    }

    fn add(&mut self, other: &Tally) {
        self.calls += other.calls;
        self.input_tokens += other.input_tokens;
        self.cached_tokens += other.cached_tokens;
        self.output_tokens += other.output_tokens;
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|own, more| own + more);
    }
}

/// By model, and then by agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelUsage(BTreeMap<String, BTreeMap<String, Tally>>);

impl ModelUsage {
    pub(crate) fn add(&mut self, model: &str, agent: &str, tally: &Tally) {
        self.0.entry(model.into()).or_default().entry(agent.into()).or_default().add(tally);
    }

    /// Each model and agent, with their tally.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &Tally)> {
        self.0
            .iter()
            .flat_map(|(model, agents)| agents.iter().map(|(agent, tally)| (model.as_str(), agent.as_str(), tally)))
    }

    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.iter().for_each(|(_, _, tally)| total.add(tally));
        total
    }
}

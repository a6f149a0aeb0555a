//! Rules that are enforced. All of them fail closed.

mod constraints;
mod guardrails;
mod in_flows;

pub(crate) use guardrails::Guarded;

//! Rules that are enforced. All of them fail closed.

mod constraints;
mod guardrails;

pub(crate) use guardrails::Guarded;

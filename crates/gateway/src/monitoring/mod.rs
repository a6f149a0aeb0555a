//! The endpoints with which an operator looks into conversations: traces, turns, model calls and usage.

pub(crate) mod activity;
pub(crate) mod model_calls;
pub(crate) mod traces;
pub(crate) mod turns;
pub(crate) mod usage;
pub(crate) mod views;

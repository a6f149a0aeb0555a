//! Brings committed turns and streamed text to clients (`follow`), other replicas (`hub`) and backends (`webhooks`).

pub(crate) mod activity;
pub(crate) mod delta;
pub(crate) mod drafts;
pub(crate) mod event_webhooks;
pub(crate) mod follow;
pub(crate) mod hub;
pub(crate) mod webhooks;

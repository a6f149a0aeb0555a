//! Live spans for the time that a request spends on Postgres. Each lasts until it is dropped.

use tracing::{Span, info_span};

/// The target of the `tracing` spans that are exported. While export is off, they are never made.
pub const LIVE_SPANS: &str = "live_spans";

/// Waiting for a connection from the pool.
pub(crate) fn acquire() -> Span {
    info_span!(target: LIVE_SPANS, "postgres acquire")
}

/// Holding a connection, for one statement or one transaction.
pub(crate) fn connection() -> Span {
    info_span!(target: LIVE_SPANS, "postgres", otel.kind = "client", db.system.name = "postgresql")
}

/// Waiting for a statement that several requests share, and for the one before it.
pub(crate) fn batch() -> Span {
    info_span!(target: LIVE_SPANS, "postgres batch", otel.kind = "client", db.system.name = "postgresql")
}

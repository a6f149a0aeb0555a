//! What every request and response needs, whoever is calling: errors, ids, input checks, paging and the log.

pub(crate) mod diagnostic;
pub(crate) mod extract;
pub(crate) mod header;
pub(crate) mod ids;
pub(crate) mod metrics;
pub(crate) mod paging;
pub(crate) mod problem;
pub(crate) mod request_log;
pub(crate) mod validate;

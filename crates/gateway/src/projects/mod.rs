//! The endpoints that deploy projects and manage their versions.

pub(crate) mod articles;
pub(crate) mod changes;
pub(crate) mod deploy;
pub(crate) mod replays;
pub(crate) mod versions;

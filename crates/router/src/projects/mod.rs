//! Deploys projects, and keeps their versions loaded.

pub(crate) mod deploy;
pub(crate) mod embedders;
pub(crate) mod knowledge;
pub(crate) mod missing_settings;
pub(crate) mod versions;

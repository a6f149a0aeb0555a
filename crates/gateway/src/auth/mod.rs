//! Keys, tokens and session cookies, and whose they are.

pub(crate) mod cookie;
pub(crate) mod credentials;

//! The endpoints of a tenant's keys, secrets, models, sign-in, audit log and personal data.

pub(crate) mod audit;
pub(crate) mod erasure;
pub(crate) mod export;
pub(crate) mod identity_provider;
pub(crate) mod keys;
pub(crate) mod session;
pub(crate) mod settings;
pub(crate) mod sign_on;

//! What belongs to a tenant: its settings, secrets, limits and usage.

pub(crate) mod accounts;
pub(crate) mod budget;
pub(crate) mod key_rotation;
pub(crate) mod limits;
pub(crate) mod model_usage;
pub(crate) mod quota;
pub(crate) mod secrets;
pub(crate) mod sign_on;
pub(crate) mod usage;

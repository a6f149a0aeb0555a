//! One signal for each background job that can be told to run before its next poll.

use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Wakeups {
    pub hints: Notify,
    pub inbox: Notify,
    pub hinted_work: Notify,
    pub webhooks: Notify,
    pub event_webhooks: Notify,
    pub sweep: Notify,
    pub leases: Notify,
    pub accounts: Notify,
    pub followers: Notify,
    pub indexing: Notify,
}

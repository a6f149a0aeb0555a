//! Telling those who watch a tenant's lists that something in them may have changed.

use std::collections::HashMap;

use baton_store::TenantId;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::Router;

/// It is fed from the hints between replicas, so a turn itself does nothing for it.
#[derive(Default)]
pub(crate) struct Watchers(Mutex<HashMap<TenantId, watch::Sender<()>>>);

impl Watchers {
    fn watch(&self, tenant: TenantId) -> watch::Receiver<()> {
        self.0.lock().entry(tenant).or_default().subscribe()
    }

    pub fn wake(&self, is_changed: impl Fn(TenantId) -> bool) {
        self.0.lock().retain(|tenant, sender| !is_changed(*tenant) || sender.send(()).is_ok());
    }
}

impl Router {
    /// Changes when any replica has committed a turn of the tenant's, or something has been erased.
    pub fn watch_activity(&self, tenant: TenantId) -> watch::Receiver<()> {
        self.hub.watchers.watch(tenant)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_changed_tenants_watchers_wake() {
        let watchers = Watchers::default();
        let (own, other) = (watchers.watch(TenantId(1)), watchers.watch(TenantId(2)));
        watchers.wake(|tenant| tenant == TenantId(1));
        assert!(own.has_changed().unwrap() && !other.has_changed().unwrap());
    }
}

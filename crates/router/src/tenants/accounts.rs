//! A tenant as a replica knows it. One poll a second keeps every active tenant's settings current.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use baton_connect::Outbound;
use baton_store::{TenantId, TenantRow};
use parking_lot::{Mutex, RwLock};
use tokio::sync::OnceCell;

use crate::tenants::budget::DailyTokens;
use crate::tenants::limits::{Load, Meter};
use crate::tenants::secrets::Models;
use crate::tenants::usage::Counts;
use crate::{Address, Error, Quota, Result, Router};

/// Settings older than this are read again before they are used, so a replica that was cut off trusts nothing.
const TRUSTED_FOR: Duration = Duration::from_secs(3);
/// Longer than a conversation stays cached, since only a known tenant's erasures are polled.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(600);

pub struct Account {
    pub id: TenantId,
    pub name: String,
    snapshot: RwLock<TenantSnapshot>,
    was_used: AtomicBool,
    pub(crate) meter: Mutex<Meter>,
    /// Usage that has not been written, by project.
    pub(crate) counts: Mutex<HashMap<String, Counts>>,
    /// By all replicas, as of their last reports, and by this one since.
    pub(crate) spent: Mutex<DailyTokens>,
    pub quota: Arc<Quota>,
}

struct TenantSnapshot {
    row: Arc<TenantRow>,
    cached_settings: Arc<CachedSettings>,
    read_at: Instant,
    used_at: Instant,
}

/// What is worked out from one revision of the settings, when first needed.
#[derive(Default)]
pub(crate) struct CachedSettings {
    pub models: OnceCell<Arc<Models>>,
    pub thread_key: OnceCell<Arc<baton_privacy::DataKey>>,
    outbound: OnceCell<Arc<Outbound>>,
}

impl Account {
    pub fn row(&self) -> Arc<TenantRow> {
        self.snapshot.read().row.clone()
    }

    pub(crate) fn cached_settings(&self) -> Arc<CachedSettings> {
        self.snapshot.read().cached_settings.clone()
    }

    /// For a retired version, whether its conversations escalate.
    pub(crate) fn retirement(&self, version: i32) -> Option<bool> {
        self.snapshot.read().row.retired.iter().find(|(id, _)| *id == version).map(|(_, escalates)| *escalates)
    }
}

impl Router {
    pub async fn account(&self, id: TenantId) -> Result<Arc<Account>> {
        let cached = self.accounts.read().get(&id).cloned();
        let account = match cached.filter(|account| account.snapshot.read().read_at.elapsed() < TRUSTED_FOR) {
            Some(account) => account,
            None => Box::pin(self.refresh(id)).await?,
        };
        account.was_used.store(true, Ordering::Relaxed);
        Ok(account)
    }

    pub(crate) async fn refresh(&self, id: TenantId) -> Result<Arc<Account>> {
        let (read_at, row) = (Instant::now(), self.store.tenants(&[id]).await?.pop());
        Ok(self.update_account(row.ok_or(Error::NotFound("tenant"))?, read_at))
    }

    /// After a change to what replicas cache: this one knows at once, and the others are told.
    pub async fn announce(&self, id: TenantId) -> Result<()> {
        self.hub.alert();
        self.refresh(id).await.map(drop)
    }

    fn update_account(&self, row: TenantRow, read_at: Instant) -> Arc<Account> {
        let (row, cores) = (Arc::new(row), tokio::runtime::Handle::current().metrics().num_workers());
        let new = || Account {
            id: row.id,
            name: row.name.clone(),
            snapshot: RwLock::new(TenantSnapshot {
                row: row.clone(),
                cached_settings: Arc::default(),
                read_at,
                used_at: read_at,
            }),
            was_used: AtomicBool::new(true),
            meter: Mutex::default(),
            counts: Mutex::default(),
            spent: Mutex::default(),
            quota: Quota::new(cores, self.half_tenant_memory),
        };
        let account = {
            let mut accounts = self.accounts.write();
            let account = accounts.entry(row.id).or_insert_with(|| new().into());
            // Only another database gives a tenant's id to another name.
            if account.name != row.name {
                *account = new().into();
            }
            account.clone()
        };
        let reported = DailyTokens::new(row.read_at, row.tokens_today + account.unwritten_tokens());
        let mut spent = account.spent.lock();
        *spent = reported.max(*spent);
        drop(spent);
        let mut snapshot = account.snapshot.write();
        // A read that was overtaken by a later one is dropped.
        if read_at > snapshot.read_at {
            if row.erasures != snapshot.row.erasures {
                self.have_erased.lock().insert(row.id);
            }
            if row.revision != snapshot.row.revision {
                snapshot.cached_settings = Arc::default();
            }
            snapshot.row = row;
            snapshot.read_at = read_at;
        }
        drop(snapshot);
        account
    }

    /// The guarded client, with any ranges that are this tenant's alone.
    pub(crate) async fn outbound(&self, account: &Account) -> Result<Arc<Outbound>> {
        let (cached_settings, row) = (account.cached_settings(), account.row());
        if row.terms.allow_outbound.is_empty() {
            return Ok(self.outbound.clone());
        }
        let (shared, ranges) =
            (self.outbound.clone(), row.terms.allow_outbound.iter().filter_map(|range| range.parse().ok()).collect());
        let widen = || async {
            let widened = account.quota.compute(move || shared.also_allowing(ranges)).await?;
            widened.map(Arc::new).map_err(|error| Error::Internal(error.to_string()))
        };
        cached_settings.outbound.get_or_try_init(widen).await.cloned()
    }

    /// Writes usage, trades load with the other replicas, and reads the active tenants' settings.
    pub(crate) async fn sync_accounts(&self) -> Result<()> {
        let accounts: Vec<Arc<Account>> = self.accounts.read().values().cloned().collect();
        self.write_usage(&accounts).await?;

        let loads = accounts.iter().map(|account| (account.id.0, account.meter.lock().take_load()));
        let own: HashMap<i32, Load> = loads.filter(|(_, load)| *load != Load::default()).collect();
        let cluster =
            self.heartbeat.report(self.replica, &self.master_key.fingerprints(), &serde_json::to_string(&own)?).await?;
        cluster.active_key.iter().for_each(|fingerprint| self.master_key.activate(fingerprint));
        let others: Vec<HashMap<i32, Load>> =
            cluster.loads.iter().filter_map(|load| serde_json::from_str(load).ok()).collect();

        let (read_at, ids) = (Instant::now(), accounts.iter().map(|account| account.id).collect::<Vec<_>>());
        for row in self.heartbeat.tenants(&ids).await? {
            self.update_account(row, read_at);
        }
        for account in accounts {
            account.meter.lock().elsewhere = others.iter().filter_map(|loads| loads.get(&account.id.0)).sum();
            let mut snapshot = account.snapshot.write();
            if account.was_used.swap(false, Ordering::Relaxed) || own.contains_key(&account.id.0) {
                snapshot.used_at = read_at;
            }
            let (is_deleted, is_idle) = (snapshot.read_at < read_at, snapshot.used_at.elapsed() > FORGOTTEN_AFTER);
            drop(snapshot);
            if is_deleted || is_idle {
                self.accounts.write().remove(&account.id);
                self.have_erased.lock().insert(account.id);
            }
        }
        self.forget_erased().await
    }

    /// Drops the cached copies of conversations that are no longer stored.
    async fn forget_erased(&self) -> Result<()> {
        let tenants = std::mem::take(&mut *self.have_erased.lock());
        if !tenants.is_empty() {
            let keys = self.keys.iter().filter(|(address, _)| tenants.contains(&address.0));
            keys.for_each(|(address, _)| self.keys.invalidate(&*address));
            let cached = self.sessions.iter().map(|(address, _)| *address);
            let cached: Vec<Address> = cached.filter(|(tenant, _)| tenants.contains(tenant)).collect();
            let stored =
                self.heartbeat.turns_done(&cached).await.inspect_err(|_| self.have_erased.lock().extend(&tenants))?;
            for (address, _) in cached.iter().zip(stored).filter(|(_, done)| done.is_none()) {
                self.sessions.invalidate(address);
            }
        }
        self.sessions.run_pending_tasks();
        self.metrics.cached_conversations.set(self.sessions.entry_count() as i64);
        Ok(())
    }
}

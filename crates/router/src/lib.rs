//! The router service: orders turns, runs the engine, commits, and publishes events and spans. Knows nothing of HTTP.
//!
//! Replicas hold only caches. Postgres orders everything.

mod accounts;
mod activity;
mod answers;
mod background;
mod budget;
mod callbacks;
mod calls;
mod delta;
mod desk;
mod drafts;
mod embedders;
mod error;
mod event_webhooks;
mod follow;
mod gaps;
mod health;
mod hub;
mod journal;
mod knowledge;
mod late_secrets;
mod lifecycle;
mod limits;
mod memory;
pub mod metrics;
mod model_usage;
mod open;
mod outcomes;
mod projects;
mod quota;
mod read;
mod record;
mod repeats;
mod replay;
mod rotation;
mod running;
mod search;
mod session;
mod shelves;
mod sign_on;
mod submit;
mod sweep;
pub mod telemetry;
mod threads;
mod traces;
mod turn_list;
mod usage;
mod versions;
mod view;
mod webhooks;
mod worker;
mod world;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use baton_connect::{ModelTarget, Outbound};
use baton_privacy::{DataKey, MasterKey};
use baton_store::{Backlog, Committer, Lease, Store, TenantId};
use moka::sync::Cache;
use parking_lot::{Mutex, RwLock};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

pub use self::accounts::Account;
pub use self::answers::STALE_ANSWER;
pub use self::budget::BUDGET_SPENT;
pub use self::callbacks::{CALLBACK_NOT_AWAITED, CallbackAddress};
pub use self::delta::Delta;
pub use self::desk::{Case, CaseOutcome, ClaimRequest, DeskAction, Readable, Reader, Reading};
pub use self::embedders::{Embedders, embedding_model};
pub use self::error::{Error, Result};
pub use self::event_webhooks::{WebhookBody, WebhookTurn};
pub use self::follow::{EventCursor, Follower, HISTORY_REWOUND, Live};
pub use self::gaps::{FailedSave, Gap};
pub use self::limits::{Limit, Permit};
pub use self::model_usage::{ModelUsage, Tally};
pub use self::open::Opening;
pub use self::outcomes::TurnMark;
pub use self::projects::{DeployChecks, Deployment, ProjectSource};
pub use self::quota::{Quota, Reservation, Task};
pub use self::read::{Conversation, TurnView};
pub use self::replay::{Aspect, Difference, RecordedCall, Replayed};
pub use self::rotation::{check_master_key, rotate_master_key};
pub use self::running::RunningMessage;
pub use self::search::{Previewed, SearchPage, SearchQuery};
pub use self::sign_on::{Groups, IdentityProvider, SIGN_IN_RATE_EXCEEDED};
pub use self::submit::{Submission, Submitted};
pub use self::threads::{CONVERSATION_COMPLETED, Thread};
pub use self::traces::{TraceCursor, TraceRecord};
pub use self::turn_list::ListedTurn;
pub use self::usage::Counts;
pub use self::versions::Deployed;
pub use self::view::{Seen, View};
use self::{hub::Hub, metrics::Metrics, session::Session, telemetry::Telemetry, worker::Controls};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    All,
    /// Accepts messages, and leaves running them to others.
    Gateway,
    Router,
}

pub struct Options {
    pub role: Role,
    pub store: Store,
    /// A direct connection, for `LISTEN`. Without one, the replica polls more often.
    pub notify_url: Option<String>,
    pub master_key: MasterKey,
    pub outbound: Outbound,
    pub default_model: Option<ModelTarget>,
    /// With none, intents are classified by their words alone.
    pub embedders: Option<Arc<dyn Embedders>>,
    pub telemetry: Option<Telemetry>,
    /// The bytes that one tenant may hold: half in loaded projects, and half in requests and turns.
    pub tenant_memory: usize,
}

type Address = (TenantId, Uuid);

pub struct Router {
    role: Role,
    replica: i64,
    store: Store,
    /// For leases and the tenants' poll, which must go on however busy the pool is.
    upkeep: Store,
    committer: Committer,
    master_key: Arc<MasterKey>,
    outbound: Arc<Outbound>,
    default_model: Option<ModelTarget>,
    embedders: Option<Arc<dyn Embedders>>,
    telemetry: Option<Telemetry>,
    hub: Hub,
    metrics: Metrics,
    accounts: RwLock<HashMap<TenantId, Arc<Account>>>,
    /// Tenants whose cached conversations may no longer be stored.
    have_erased: Mutex<HashSet<TenantId>>,
    usage: tokio::sync::Mutex<usage::Totals>,
    /// Each conversation's lock keeps this replica's messages in arrival order.
    sessions: Cache<Address, Arc<tokio::sync::Mutex<Option<Session>>>>,
    /// All that a gateway needs of a conversation to seal its messages.
    keys: Cache<Address, Arc<DataKey>>,
    /// The bytes that are left for caching large sessions.
    session_cache_bytes: Arc<tokio::sync::Semaphore>,
    /// What a tenant's loaded projects may take, and as much again its requests and turns.
    half_tenant_memory: usize,
    versions: versions::Versions,
    /// So that a version with no room is refused without being compiled again.
    version_bytes: Cache<(TenantId, i32), usize>,
    current_versions: Cache<(TenantId, String), i32>,
    failed_saves: Mutex<HashMap<(TenantId, String), FailedSave>>,
    /// Held while a sign-in looks its tenant up, so that made-up names take one connection.
    tenant_lookup: tokio::sync::Mutex<()>,
    backlog: tokio::sync::Mutex<Backlog>,
    leases: Mutex<HashMap<Lease, Controls>>,
    /// How many of each tenant's webhooks are being delivered.
    deliveries: Mutex<HashMap<(TenantId, webhooks::Receiver), usize>>,
    public_url: std::sync::OnceLock<String>,
    turns: TaskTracker,
    /// Cancelled when the replica stops taking new work.
    draining: CancellationToken,
    stopped: CancellationToken,
}

fn of_recent_conversations<T: Clone + Send + Sync + 'static>() -> Cache<Address, T> {
    let cache = Cache::builder().max_capacity(20_000).time_to_idle(Duration::from_secs(300));
    cache.eviction_policy(moka::policy::EvictionPolicy::lru()).build()
}

impl Router {
    pub fn start(options: Options) -> Arc<Router> {
        let Options {
            role,
            store,
            notify_url,
            master_key,
            outbound,
            default_model,
            embedders,
            telemetry,
            tenant_memory,
        } = options;
        let replica = rand::random();
        let router = Arc::new(Router {
            role,
            replica,
            upkeep: store.upkeep(),
            committer: Committer::start(&store),
            store,
            master_key: master_key.into(),
            outbound: outbound.into(),
            default_model,
            embedders,
            telemetry,
            hub: Hub::new(replica),
            metrics: Metrics::default(),
            accounts: RwLock::default(),
            have_erased: Mutex::default(),
            usage: Default::default(),
            sessions: of_recent_conversations(),
            keys: of_recent_conversations(),
            session_cache_bytes: tokio::sync::Semaphore::new(32 << 20).into(),
            half_tenant_memory: tenant_memory / 2,
            versions: RwLock::default(),
            version_bytes: Cache::new(10_000),
            current_versions: Cache::new(10_000),
            failed_saves: Mutex::default(),
            tenant_lookup: Default::default(),
            backlog: Default::default(),
            leases: Mutex::default(),
            deliveries: Mutex::default(),
            public_url: Default::default(),
            turns: TaskTracker::new(),
            draining: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });
        router.start_background(notify_url);
        router
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Where outside systems reach the API, with no slash at its end.
    pub fn public_url(&self) -> Option<&str> {
        self.public_url.get().map(String::as_str)
    }

    /// Only the first call counts.
    pub fn set_public_url(&self, url: &str) {
        _ = self.public_url.set(url.trim_end_matches('/').into());
    }

    pub fn metrics(&self) -> &prometheus_client::registry::Registry {
        &self.metrics.registry
    }

    /// Completes when the replica starts to shut down.
    pub fn draining(&self) -> &CancellationToken {
        &self.draining
    }

    /// Stops taking work, and waits for running turns to finish and for streams to close.
    pub async fn drain(&self) {
        self.draining.cancel();
        self.turns.close();
        self.turns.wait().await;
        while self.metrics.open_streams.get() > 0 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Gives up the turns that still run, for another replica to resume.
    pub async fn stop(self: &Arc<Self>) {
        let held: Vec<Lease> = self.leases.lock().keys().copied().collect();
        self.stopped.cancel();
        if !held.is_empty() {
            _ = self.upkeep.renew(&held, Duration::ZERO).await;
            held.iter().for_each(|lease| self.hub.hint_work((lease.tenant, lease.conversation)));
        }
        let accounts: Vec<Arc<Account>> = self.accounts.read().values().cloned().collect();
        _ = tokio::join!(self.write_usage(&accounts), self.store.leave(self.replica));
        self.send_hints().await;
        let router = self.clone();
        _ = tokio::task::spawn_blocking(move || router.telemetry.as_ref().map(Telemetry::flush)).await;
    }
}

//! The router service: orders turns, runs the engine, commits, and publishes events and spans. Knows nothing of HTTP.
//!
//! Replicas hold only caches. Postgres orders everything.

// The way of a message: it is taken in, its turn runs and is committed, and the result is delivered.
mod intake;

mod turn;

mod commit;

mod delivery;

// What serves those four, and what reads their results.
mod background;
mod desk;
mod error;
pub mod metrics;
mod projects;
mod queries;
mod replay;
pub mod telemetry;
mod tenants;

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

pub use self::commit::outcomes::TurnMark;
pub use self::delivery::delta::Delta;
pub use self::delivery::event_webhooks::{WebhookBody, WebhookTurn};
pub use self::delivery::follow::{EventCursor, Follower, HISTORY_REWOUND, LiveEvent};
use self::delivery::{hub::Hub, webhooks};
pub use self::desk::{Case, CaseOutcome, ClaimRequest, DeskAction, Readable, Reader, Reading};
pub use self::error::{Error, Result};
pub use self::intake::callbacks::{CALLBACK_NOT_AWAITED, CallbackAddress};
pub use self::intake::create::CreateRequest;
pub use self::intake::stale_answers::STALE_ANSWER;
pub use self::intake::submit::{Submission, Submitted};
pub use self::intake::threads::{CONVERSATION_COMPLETED, Thread};
use self::metrics::Metrics;
pub use self::projects::deploy::{DeployChecks, Deployment, ProjectSource};
pub use self::projects::embedders::{Embedders, embedding_model};
pub use self::projects::missing_settings::{FailedSave, MissingSetting};
use self::projects::versions;
pub use self::projects::versions::Deployed;
pub use self::queries::agent_view::{View, VisibleMessage};
pub use self::queries::conversations::{Conversation, TurnView};
pub use self::queries::running_message::RunningMessage;
pub use self::queries::search::{ConversationPreview, SearchPage, SearchQuery};
pub use self::queries::traces::{TraceCursor, TraceRecord};
pub use self::queries::turn_list::ListedTurn;
pub use self::replay::{Aspect, Difference, RecordedCall, Replayed};
use self::telemetry::Telemetry;
pub use self::tenants::accounts::Account;
pub use self::tenants::budget::BUDGET_SPENT;
pub use self::tenants::key_rotation::{check_master_key, rotate_master_key};
pub use self::tenants::limits::{Limit, Permit};
pub use self::tenants::model_usage::{ModelUsage, Tally};
pub use self::tenants::quota::{Quota, Reservation, Task};
pub use self::tenants::sign_on::{Groups, IdentityProvider, SIGN_IN_RATE_EXCEEDED};
use self::tenants::usage;
pub use self::tenants::usage::Counts;
use self::turn::{session::Session, worker::CancelHandle};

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
    heartbeat: Store,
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
    /// The same for sessions' recent turns.
    recent_turn_bytes: Arc<tokio::sync::Semaphore>,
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
    leases: Mutex<HashMap<Lease, CancelHandle>>,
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
            heartbeat: store.heartbeat(),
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
            recent_turn_bytes: tokio::sync::Semaphore::new(32 << 20).into(),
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
            _ = self.heartbeat.renew(&held, Duration::ZERO).await;
            held.iter().for_each(|lease| self.hub.hint_work((lease.tenant, lease.conversation)));
        }
        let accounts: Vec<Arc<Account>> = self.accounts.read().values().cloned().collect();
        _ = tokio::join!(self.write_usage(&accounts), self.store.leave(self.replica));
        self.send_hints().await;
        let router = self.clone();
        _ = tokio::task::spawn_blocking(move || router.telemetry.as_ref().map(Telemetry::flush)).await;
    }
}

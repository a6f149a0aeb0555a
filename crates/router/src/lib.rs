//! The router service: orders turns, runs the engine, commits, and publishes events and spans. Knows nothing of HTTP.
//!
//! Replicas hold only caches. Postgres orders everything.

mod background;
mod desk;
mod error;
mod follow;
mod hub;
mod journal;
mod memory;
mod projects;
mod read;
mod record;
mod session;
mod shelves;
mod submit;
pub mod telemetry;
mod traces;
mod webhooks;
mod worker;
mod world;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use baton_connect::{ModelTarget, Outbound};
use baton_privacy::MasterKey;
use baton_store::{Committer, Lease, Store, TenantId};
use moka::sync::Cache;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

pub use self::desk::{Case, DeskAction};
pub use self::error::{Error, Result};
pub use self::follow::{Follower, Live};
pub use self::hub::Delta;
pub use self::projects::{Deployed, Deployment, ProjectSource};
pub use self::read::{Conversation, TurnView};
pub use self::submit::{Submission, Submitted};
pub use self::traces::{TraceCursor, TraceRecord};
use self::{hub::Hub, session::Session, shelves::Models, telemetry::Telemetry};

/// The format of stored states and journals. A replica refuses what is newer.
const FORMAT: i16 = 1;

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
    /// A direct connection, for `LISTEN`.
    pub notify_url: String,
    pub master_key: MasterKey,
    pub outbound: Outbound,
    pub default_model: Option<ModelTarget>,
    pub embedder: Option<Arc<baton_nlu::Embedder>>,
    pub telemetry: Option<Telemetry>,
}

type Address = (TenantId, Uuid);

pub struct Router {
    role: Role,
    store: Store,
    committer: Committer,
    master_key: Arc<MasterKey>,
    outbound: Outbound,
    default_model: Option<ModelTarget>,
    embedder: Option<Arc<baton_nlu::Embedder>>,
    telemetry: Option<Telemetry>,
    hub: Hub,
    /// Each conversation's lock keeps this replica's messages in arrival order.
    sessions: Cache<Address, Arc<tokio::sync::Mutex<Option<Session>>>>,
    versions: Cache<(TenantId, i32), Arc<tokio::sync::OnceCell<Arc<Deployed>>>>,
    current_versions: Cache<(TenantId, String), i32>,
    models: Cache<TenantId, Arc<Models>>,
    shapes: Cache<(TenantId, i64), ()>,
    leases: Mutex<HashSet<Lease>>,
    turns: TaskTracker,
    /// Cancelled when the replica stops taking new work.
    draining: CancellationToken,
    stopped: CancellationToken,
}

impl Router {
    pub fn start(options: Options) -> Arc<Router> {
        let Options { role, store, notify_url, master_key, outbound, default_model, embedder, telemetry } = options;
        let router = Arc::new(Router {
            role,
            committer: Committer::start(store.clone()),
            store,
            master_key: master_key.into(),
            outbound,
            default_model,
            embedder,
            telemetry,
            hub: Hub::default(),
            sessions: Cache::builder()
                .max_capacity(20_000)
                .eviction_policy(moka::policy::EvictionPolicy::lru())
                .build(),
            versions: Cache::new(2_000),
            current_versions: Cache::new(10_000),
            models: Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(2)).build(),
            shapes: Cache::new(100_000),
            leases: Mutex::default(),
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

    /// Completes when the replica starts to shut down.
    pub fn draining(&self) -> &CancellationToken {
        &self.draining
    }

    /// Waits up to `grace` for running turns. Those still running are given up, for another replica to resume.
    pub async fn shut_down(self: &Arc<Self>, grace: Duration) {
        self.draining.cancel();
        self.turns.close();
        _ = tokio::time::timeout(grace, self.turns.wait()).await;
        self.stopped.cancel();
        let held: Vec<Lease> = self.leases.lock().drain().collect();
        if !held.is_empty() {
            _ = self.store.renew(&held, Duration::ZERO).await;
        }
        self.send_hints().await;
        let router = self.clone();
        _ = tokio::task::spawn_blocking(move || router.telemetry.as_ref().map(Telemetry::flush)).await;
    }
}

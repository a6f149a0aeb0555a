//! One tenant's share of this replica's cores and memory.

mod cpu;
mod memory;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Instant;

use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore, SemaphorePermit};

use self::cpu::CpuDebt;
pub use self::cpu::Task;
pub use self::memory::Reservation;
pub(crate) use self::memory::TurnMemory;
use crate::Result;

pub struct Quota {
    /// The bytes that its requests and unfinished turns may hold, and those that they do.
    memory_limit: usize,
    memory_used: AtomicUsize,
    debt: parking_lot::Mutex<CpuDebt>,
    /// One for each core, for its [`Task`]s while it is heavy.
    task_slots: Arc<Semaphore>,
    /// The same for [`Quota::compute`]. A task that has a slot may wait for such a job.
    job_slots: Arc<Semaphore>,
    project_work: Arc<Mutex<()>>,
    upload: Arc<Mutex<()>>,
    mcp_calls: Semaphore,
}

impl Quota {
    pub(crate) fn new(cores: usize, memory_limit: usize) -> Arc<Quota> {
        Arc::new(Quota {
            memory_limit,
            memory_used: AtomicUsize::new(0),
            debt: CpuDebt::new(Instant::now()).into(),
            task_slots: Semaphore::new(cores).into(),
            job_slots: Semaphore::new(cores).into(),
            project_work: Arc::default(),
            upload: Arc::default(),
            mcp_calls: Semaphore::new((memory_limit / baton_connect::REPLY_BYTES).max(1)),
        })
    }

    /// Runs a read that may be long as a [`Task`] of its own. Never call it from inside another.
    pub async fn run<T>(self: &Arc<Self>, read: impl Future<Output = T>) -> T {
        let task = Task::default();
        task.wait_for_slot(self).await;
        task.run(Box::pin(read)).await
    }

    /// Runs work that keeps a core busy. A tenant's own jobs queue, so another's never wait behind them.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let slot = self.job_slots.clone().acquire_owned().await;
        Ok(tokio::task::spawn_blocking(move || (work(), slot).0).await?)
    }

    /// Starts to count some memory against the tenant.
    pub fn reserve(self: &Arc<Self>) -> Reservation {
        Reservation::new(self)
    }

    /// Compiling and analysing take as much memory as a project does, so a tenant does one at a time.
    /// Tasks wait here with their slots, so the holder must not wait for one.
    pub async fn lock_project_work(&self) -> OwnedMutexGuard<()> {
        self.project_work.clone().lock_owned().await
    }

    /// Waits for the tenant's earlier deploys and replays.
    pub async fn lock_uploads(&self) -> OwnedMutexGuard<()> {
        self.upload.clone().lock_owned().await
    }

    /// An MCP reply cannot be counted as it comes in, so each call is taken to hold the largest.
    pub(crate) async fn wait_for_mcp_call(&self) -> Option<SemaphorePermit<'_>> {
        self.mcp_calls.acquire().await.ok()
    }
}

//! Keeps a tenant whose work is long off the threads that serve everyone.
//!
//! Nearly all work takes microseconds, and runs where it is. A tenant that uses more than its share in longer steps is
//! heavy for a while: its tasks run on threads of their own, and only as many at once as there are cores.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{Mutex, OwnedSemaphorePermit};
use tokio::task::{block_in_place, spawn_blocking};

use super::Quota;

const LONG_STEP: Duration = Duration::from_millis(1);
/// Long steps may take one part in this many of a core, after a first `BURST`.
const SHARE: u32 = 50;
const BURST: Duration = Duration::from_millis(50);
const LONGEST_DEBT: Duration = Duration::from_secs(120);

pub(super) struct CpuDebt {
    /// When the long steps so far will have been paid for.
    paid_at: Instant,
}

impl CpuDebt {
    pub fn new(now: Instant) -> CpuDebt {
        CpuDebt { paid_at: now }
    }

    fn is_heavy(&self, now: Instant) -> bool {
        self.paid_at > now + SHARE * BURST
    }

    fn charge(&mut self, step: Duration, now: Instant) {
        self.paid_at = (now.max(self.paid_at) + SHARE * step).min(now + LONGEST_DEBT);
    }
}

impl Quota {
    fn is_heavy(&self) -> bool {
        self.debt.lock().is_heavy(Instant::now())
    }

    fn charge(&self, step: Duration) {
        self.debt.lock().charge(step, Instant::now());
    }
}

/// One request or turn. It works for the tenant that its first [`Task::wait_for_slot`] names.
#[derive(Default)]
pub struct Task {
    quota: OnceLock<Arc<Quota>>,
    slot: Mutex<Option<OwnedSemaphorePermit>>,
    /// Whether the running step is on a thread of its own.
    is_moved: AtomicBool,
    /// Parallel branches each make their own.
    open_calls: AtomicUsize,
}

struct OpenCall<'t>(&'t AtomicUsize);

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

fn can_move() -> bool {
    Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread
}

impl Task {
    /// Charges each long step of `work` to the tenant. `work` must not wait for another task while it has a slot.
    pub fn run<T>(&self, mut work: impl Future<Output = T> + Unpin) -> impl Future<Output = T> {
        poll_fn(move |context| {
            let moves = self.quota.get().is_some_and(|quota| quota.is_heavy()) && can_move();
            self.is_moved.store(moves, Relaxed);
            let mut step = || with_cost(|| Pin::new(&mut work).poll(context));
            let (poll, cost) = if moves { block_in_place(step) } else { step() };
            if let Some((cost, quota)) = cost.zip(self.quota.get()) {
                quota.charge(cost);
            }
            if poll.is_ready() || self.open_calls.load(Relaxed) > 0 {
                self.release_slot();
            }
            poll
        })
    }

    /// Returns at once unless the tenant is heavy. The wait may be long, so hold no database connection through it.
    pub async fn wait_for_slot(&self, quota: &Arc<Quota>) {
        self.quota.get_or_init(|| quota.clone());
        if quota.is_heavy() {
            Box::pin(async {
                let mut slot = self.slot.lock().await;
                if slot.is_none() {
                    *slot = quota.task_slots.clone().acquire_owned().await.ok();
                }
            })
            .await;
            self.leave_shared_thread();
        }
    }

    /// Before a wait that uses no core.
    pub(crate) fn release_slot(&self) {
        if let Ok(mut slot) = self.slot.try_lock() {
            *slot = None;
        }
    }

    /// Waits for an outside call. Until it ends, the task has its slot only while it computes.
    pub(crate) async fn call_outside<T>(&self, call: impl Future<Output = T>) -> T {
        self.open_calls.fetch_add(1, Relaxed);
        let _open = OpenCall(&self.open_calls);
        call.await
    }

    /// For a step that turns out to be long. The tenant is heavy from now, and not only once the step has ended.
    pub(crate) fn expect_long_step(&self) {
        if let Some(quota) = self.quota.get().filter(|quota| !quota.is_heavy()) {
            quota.charge(2 * BURST);
        }
        self.leave_shared_thread();
    }

    fn leave_shared_thread(&self) {
        if can_move() && !self.is_moved.swap(true, Relaxed) {
            hand_over_worker();
        }
    }
}

/// Has another thread take this one's place as a Tokio worker, so that the rest of the step holds up no other task.
///
/// `block_in_place` offers the place, but takes it back if nobody has come by the time it returns. A task that a worker
/// wakes waits for that worker, so the place is known to be gone only once a task that is spawned here has run.
fn hand_over_worker() {
    let mut patience = LONG_STEP;
    loop {
        _ = block_in_place(|| Handle::current().block_on(spawn_blocking(|| {})));
        let (sender, has_run) = mpsc::channel();
        tokio::spawn(async move { sender.send(()) });
        if has_run.recv_timeout(patience) != Err(RecvTimeoutError::Timeout) {
            return;
        }
        patience *= 2;
    }
}

/// With the processor time of a long step. Reading that clock is a system call, so short steps share a reading.
fn with_cost<T>(step: impl FnOnce() -> T) -> (T, Option<Duration>) {
    fn used() -> Duration {
        clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default()
    }
    thread_local! {
        static READING: Cell<(Instant, Duration)> = Cell::new((Instant::now(), used()));
    }
    let started = Instant::now();
    if started - READING.get().0 > LONG_STEP {
        READING.set((started, used()));
    }
    let ((read_at, before), result) = (READING.get(), step());
    let cost = (started.elapsed() > LONG_STEP).then(|| used().saturating_sub(before + (started - read_at)));
    (result, cost.filter(|cost| *cost > LONG_STEP))
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    fn heavy_with_one_core() -> Arc<Quota> {
        let quota = Quota::new(1, 0);
        quota.charge(LONGEST_DEBT);
        quota
    }

    #[test]
    fn a_tenant_is_heavy_past_its_burst_and_until_it_has_paid() {
        for (step_ms, later_ms, is_heavy) in [
            (50, 0, false),
            (60, 0, true),
            (60, 499, true),
            (60, 500, false),
            (600_000, 117_000, true),
            (600_000, 120_000, false),
        ] {
            let now = Instant::now();
            let mut debt = CpuDebt::new(now);
            debt.charge(Duration::from_millis(step_ms), now);
            assert_eq!(debt.is_heavy(now + Duration::from_millis(later_ms)), is_heavy, "{step_ms}, {later_ms}");
        }
    }

    #[tokio::test]
    async fn only_a_heavy_tenants_tasks_wait_for_each_other() {
        for (quota, second_starts) in [(Quota::new(1, 0), true), (heavy_with_one_core(), false)] {
            let mut first = Box::pin(quota.run(pending::<()>()));
            assert!((&mut first).now_or_never().is_none());
            assert_eq!(quota.run(async {}).now_or_never().is_some(), second_starts);
            drop(first);
            assert!(quota.run(async {}).now_or_never().is_some());
        }
    }

    #[tokio::test]
    async fn a_task_that_waits_for_an_outside_call_has_no_slot() {
        let (quota, task) = (heavy_with_one_core(), Task::default());
        task.wait_for_slot(&quota).await;
        assert!(task.run(pin!(task.call_outside(pending::<()>()))).now_or_never().is_none());
        assert!(quota.run(async {}).now_or_never().is_some());
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn a_task_that_is_woken_in_a_long_step_runs_before_the_step_ends() {
        // The handover races with the step, so one round would prove little.
        for round in 0..500 {
            let (quota, task) = (Quota::new(1, 0), Task::default());
            let long = async move {
                task.wait_for_slot(&quota).await;
                let step = async {
                    task.expect_long_step();
                    let (sender, receiver) = mpsc::channel();
                    tokio::spawn(async move { sender.send(()) });
                    receiver.recv_timeout(Duration::from_secs(30)).is_ok()
                };
                (task.run(pin!(step)).await, quota.is_heavy())
            };
            assert_eq!(tokio::spawn(long).await.unwrap(), (true, true), "round {round}");
        }
    }
}

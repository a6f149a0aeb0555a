//! Calls to models, tools and remote agents, under a lease: journaled, cancellable, counted and timed.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use baton_engine::{Failure, FailureKind, Timed};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::turn::journal::Journal;

/// One attempt at a turn that holds its conversation's lease.
pub(crate) struct LeasedTurn {
    pub journal: Journal,
    pub attempt: i32,
    turn: i32,
    /// The last turn that has been cancelled.
    cancelled: watch::Receiver<i32>,
    was_cut_short: AtomicBool,
    calls: Mutex<Vec<Call>>,
    /// The model tokens that count against the conversation's own budget.
    spent: AtomicI64,
}

pub(crate) enum Callee {
    Model { provider: baton_connect::Provider, name: String, tokens: Option<(Option<u32>, Option<u32>)> },
    Tool(String),
    Remote(String, baton_abl::program::RemoteProtocol),
}

pub(crate) struct Call {
    pub id: String,
    pub agent: String,
    pub callee: Callee,
    pub started: SystemTime,
    pub ended: SystemTime,
    pub failure: Option<FailureKind>,
}

impl LeasedTurn {
    pub fn new(journal: Journal, turn: i32, attempt: i32, cancelled: watch::Receiver<i32>) -> LeasedTurn {
        let (was_cut_short, calls, spent) = Default::default();
        LeasedTurn { journal, attempt, turn, cancelled, was_cut_short, calls, spent }
    }

    pub fn spend(&self, tokens: i64) {
        self.spent.fetch_add(tokens, Ordering::Relaxed);
    }

    pub fn spent(&self) -> i64 {
        self.spent.load(Ordering::Relaxed)
    }

    pub fn is_cancelled(&self) -> bool {
        *self.cancelled.borrow() >= self.turn
    }

    /// Gives up on `call` once the turn is cancelled.
    pub async fn unless_cancelled<T>(&self, call: impl Future<Output = Timed<T>>) -> Timed<T> {
        let (mut cancelled, started) = (self.cancelled.clone(), Instant::now());
        tokio::select! {
            Ok(()) = async { cancelled.wait_for(|turn| *turn >= self.turn).await.map(drop) } => Timed {
                result: Err(Failure::new(FailureKind::Cancelled, "the turn was cancelled while the call was open, so it may or may not have been carried out")),
                elapsed_ms: started.elapsed().as_millis() as u64,
            },
            result = call => result,
        }
    }

    /// A result that comes from the journal is placed as if it had just arrived.
    pub fn note<T>(&self, id: &str, agent: &str, callee: Callee, result: &Timed<T>) {
        let (ended, failure) = (SystemTime::now(), result.result.as_ref().err().map(|failure| failure.kind));
        self.was_cut_short.fetch_or(failure == Some(FailureKind::Cancelled), Ordering::Relaxed);
        let started = ended - Duration::from_millis(result.elapsed_ms);
        self.calls.lock().push(Call { id: id.into(), agent: agent.into(), callee, started, ended, failure });
    }

    /// Whether a cancellation reached any call, and the calls.
    pub fn take_calls(&self) -> (bool, Vec<Call>) {
        (self.was_cut_short.load(Ordering::Relaxed), std::mem::take(&mut *self.calls.lock()))
    }
}

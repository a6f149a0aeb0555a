//! Requests that are ready together share a statement, and a lone one waits for nothing.
//!
//! Near Postgres, one batch is in flight at a time, which makes them as large and as few as they can be. Far from it, a
//! batch spends most of its time on the wire, so several are in flight, evenly spaced.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use crate::pool::{Lane, Pool};
use crate::{Result, StoreError};

const QUEUE: usize = 16_384;
/// One batch is in flight for each of these in the round trip to Postgres.
const ROUND_TRIP_PER_BATCH: Duration = Duration::from_micros(500);
const MOST_IN_FLIGHT: usize = 8;
/// The bytes that one request may write or read in a batch.
pub(crate) const LARGEST_SHARED: usize = 64 << 10;

pub(crate) trait Batched: Sized + Send + Sync + 'static {
    type Answer: Send + 'static;
    /// A turn's position leaves room for 1,023 places in a batch.
    const LARGEST: usize = 256;
    /// Whether several batches may be in flight.
    const OVERLAPS: bool = true;

    /// One answer for each request, in order.
    fn run(pool: &Pool, requests: &[Self]) -> impl Future<Output = Result<Vec<Self::Answer>>> + Send;
}

type Queued<Request> = (Request, oneshot::Sender<Result<<Request as Batched>::Answer>>);

pub(crate) struct Batches<Request: Batched>(mpsc::Sender<Queued<Request>>);

impl<Request: Batched> Batches<Request> {
    /// Runs until it is dropped.
    pub fn start(pool: Pool) -> Self {
        let (queue, mut receiver) = mpsc::channel::<Queued<Request>>(QUEUE);
        let pacer = Pacer::new(pool, Request::OVERLAPS);
        tokio::spawn(async move {
            let mut last_sent = Instant::now();
            while let Some(first) = receiver.recv().await {
                let Some(slot) = pacer.next_slot(last_sent).await else { return };
                let ready = std::iter::once(first).chain(std::iter::from_fn(|| receiver.try_recv().ok()));
                let batch = ready.filter(|(_, sender)| !sender.is_closed()).take(Request::LARGEST);
                let (requests, senders): (Vec<_>, Vec<_>) = batch.unzip();
                last_sent = Instant::now();
                let latency = pacer.latency.clone();
                tokio::spawn(async move {
                    match Request::run(&slot.pool, &requests).await {
                        Ok(answers) => {
                            *latency.lock() = last_sent.elapsed();
                            senders.into_iter().zip(answers).for_each(|(sender, answer)| _ = sender.send(Ok(answer)))
                        }
                        Err(error) => senders.into_iter().for_each(|sender| _ = sender.send(Err(error.clone()))),
                    }
                    drop(slot);
                });
            }
        });
        Batches(queue)
    }

    pub async fn ask(&self, request: Request) -> Result<Request::Answer> {
        let _span = crate::spans::batch();
        let (sender, answer) = oneshot::channel();
        let overloaded = || StoreError::Unavailable("too many statements are waiting".into());
        self.0.try_send((request, sender)).map_err(|_| overloaded())?;
        answer.await.map_err(|_| overloaded())?
    }
}

impl<Request: Batched<Answer = Option<T>>, T> Batches<Request> {
    /// `None` if the request must go alone: its batch passed it over, or failed, perhaps on another request.
    pub async fn try_ask(&self, request: Request) -> Result<Option<T>> {
        match self.ask(request).await {
            Err(StoreError::Failed(_)) => Ok(None),
            answer => answer,
        }
    }
}

/// The right to have a batch in flight, and where to send it.
struct Slot {
    pool: Pool,
    _permit: OwnedSemaphorePermit,
}

/// Decides when the next batch goes.
struct Pacer {
    pool: Pool,
    overlaps: bool,
    main: Arc<Semaphore>,
    extra: Arc<Semaphore>,
    /// How long the last batch took.
    latency: Arc<Mutex<Duration>>,
}

impl Pacer {
    fn new(pool: Pool, overlaps: bool) -> Pacer {
        let (main, extra) = (Semaphore::new(1).into(), Semaphore::new(MOST_IN_FLIGHT - 1).into());
        Pacer { pool, overlaps, main, extra, latency: Arc::default() }
    }

    async fn next_slot(&self, last_sent: Instant) -> Option<Slot> {
        tokio::select! {
            biased;
            permit = self.main.clone().acquire_owned() => Some(Slot { pool: self.pool.clone(), _permit: permit.ok()? }),
            Some(slot) = self.extra_slot(last_sent) => Some(slot),
        }
    }

    /// It comes with its connection. So when the pool has none to spare, requests lose nothing and take the main slot.
    async fn extra_slot(&self, last_sent: Instant) -> Option<Slot> {
        let in_flight = (self.pool.round_trip().div_duration_f32(ROUND_TRIP_PER_BATCH) as usize).min(MOST_IN_FLIGHT);
        if !self.overlaps || in_flight < 2 {
            return None;
        }
        // Unspaced, the first few requests would take a slot each, and all the rest would wait for a round trip.
        let spacing = *self.latency.lock() / in_flight as u32;
        sleep_until(last_sent + spacing).await;
        let (permit, pool) = (self.extra.clone().acquire_owned().await.ok()?, self.pool.in_lane(Lane::ExtraBatches));
        // In a task of its own, since opening a connection takes longer than the main slot stays busy.
        let connect = async move { Some(Slot { pool: pool.with_connection().await.ok()?, _permit: permit }) };
        tokio::spawn(connect).await.ok()?
    }
}

/// Ends a locking clause. A batch never waits for one request's row.
pub(crate) const SKIP_LOCKED: &str = "SKIP LOCKED";
/// Ends a locking clause for a request that goes alone, and so may wait.
pub(crate) const WAIT: &str = "";

pub(crate) fn column<'r, Request, T>(requests: &'r [Request], value: impl Fn(&'r Request) -> T) -> Vec<T> {
    requests.iter().map(value).collect()
}

/// Sorts rows by their column `place`, which counts requests from 1.
pub(crate) fn by_place<T>(
    count: usize,
    rows: &[sqlx::postgres::PgRow],
    read: impl Fn(&sqlx::postgres::PgRow) -> T,
) -> Vec<Vec<T>> {
    let mut answers: Vec<Vec<T>> = std::iter::repeat_with(Vec::new).take(count).collect();
    rows.iter().for_each(|row| answers[sqlx::Row::get::<i64, _>(row, "place") as usize - 1].push(read(row)));
    answers
}

/// As [`by_place`], where a request has one row at most.
pub(crate) fn one_by_place<T>(
    count: usize,
    rows: &[sqlx::postgres::PgRow],
    read: impl Fn(&sqlx::postgres::PgRow) -> T,
) -> Vec<Option<T>> {
    by_place(count, rows, read).into_iter().map(|mut found| found.pop()).collect()
}

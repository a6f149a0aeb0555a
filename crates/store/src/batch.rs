//! Requests that are ready together share a statement, and a lone one waits for nothing.

use tokio::sync::{mpsc, oneshot};

use crate::pool::Pool;
use crate::{Result, StoreError};

const QUEUE: usize = 16_384;
/// The bytes that one request may write or read in a batch.
pub(crate) const LARGEST_SHARED: usize = 64 << 10;

pub(crate) trait Batched: Sized + Send + Sync + 'static {
    type Answer: Send + 'static;
    /// A turn's position leaves room for 1,023 places in a batch.
    const LARGEST: usize = 256;

    /// One answer for each request, in order.
    fn run(pool: &Pool, requests: &[Self]) -> impl Future<Output = Result<Vec<Self::Answer>>> + Send;
}

type Queued<Request> = (Request, oneshot::Sender<Result<<Request as Batched>::Answer>>);

pub(crate) struct Batches<Request: Batched>(mpsc::Sender<Queued<Request>>);

impl<Request: Batched> Batches<Request> {
    /// Runs until it is dropped.
    pub fn start(pool: Pool) -> Self {
        let (queue, mut receiver) = mpsc::channel::<Queued<Request>>(QUEUE);
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while receiver.recv_many(&mut batch, Request::LARGEST).await > 0 {
                let (requests, senders): (Vec<_>, Vec<_>) =
                    batch.drain(..).filter(|(_, sender)| !sender.is_closed()).unzip();
                match Request::run(&pool, &requests).await {
                    Ok(answers) => {
                        senders.into_iter().zip(answers).for_each(|(sender, answer)| _ = sender.send(Ok(answer)))
                    }
                    Err(error) => senders.into_iter().for_each(|sender| _ = sender.send(Err(error.clone()))),
                }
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

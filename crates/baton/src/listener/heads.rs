//! Bounds the time and the memory that unfinished request heads take. Anyone can send those, with no key.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Poll;
use std::time::Duration;

use tokio::sync::Semaphore;

/// The request line and all headers. Proxies commonly allow as much.
pub const HEAD_BYTES: usize = 32 << 10;
/// From a head's first byte.
const TIME_TO_FINISH: Duration = Duration::from_secs(10);
/// A head of this size fits the buffer that every connection has anyway.
const SMALL_HEAD: usize = 4 << 10;
const MOST_LARGE_HEADS: usize = 1_000;

/// What a connection has sent since its last response began.
#[derive(Default)]
pub struct Head {
    bytes: AtomicUsize,
    /// Counts the heads, so that the next one gets its own time.
    number: AtomicUsize,
    is_finished: AtomicBool,
}

/// While this lives, what arrives is a body.
pub struct Serving(Arc<Head>);

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.is_finished.store(false, Relaxed);
    }
}

impl Head {
    pub fn received(&self, bytes: usize) {
        if !self.is_finished.load(Relaxed) {
            self.bytes.fetch_add(bytes, Relaxed);
        }
    }

    pub fn finished(self: &Arc<Self>) -> Serving {
        self.bytes.store(0, Relaxed);
        self.number.fetch_add(1, Relaxed);
        self.is_finished.store(true, Relaxed);
        Serving(self.clone())
    }
}

#[derive(Clone)]
pub struct LargeHeads(Arc<Semaphore>);

impl Default for LargeHeads {
    fn default() -> LargeHeads {
        LargeHeads(Semaphore::new(MOST_LARGE_HEADS).into())
    }
}

impl LargeHeads {
    /// Drives `connection`, and gives up on it when its head is too slow, or is one large head too many.
    /// A head that arrives whole, as nearly all do, sets no timer.
    pub async fn unless_stalled(&self, head: &Head, mut connection: Pin<&mut impl Future>) {
        let (mut number, mut deadline, mut permit) = (0, None, None);
        poll_fn(|context| {
            if connection.as_mut().poll(context).is_ready() {
                return Poll::Ready(());
            }
            if std::mem::replace(&mut number, head.number.load(Relaxed)) != number {
                deadline = None;
                permit = None;
            }
            let bytes = head.bytes.load(Relaxed);
            if bytes == 0 {
                return Poll::Pending;
            }
            if bytes > SMALL_HEAD && permit.is_none() {
                let Ok(granted) = self.0.try_acquire() else { return Poll::Ready(()) };
                permit = Some(granted);
            }
            deadline.get_or_insert_with(|| Box::pin(tokio::time::sleep(TIME_TO_FINISH))).as_mut().poll(context)
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn only_so_many_large_heads_may_be_unfinished_and_a_body_is_no_head() {
        let limit = LargeHeads(Semaphore::new(1).into());
        let [first, second, small, with_body] = [(); 4].map(|()| Arc::new(Head::default()));
        let _serving = with_body.finished();
        [&first, &second, &with_body].iter().for_each(|head| head.received(SMALL_HEAD + 1));
        small.received(SMALL_HEAD);
        let is_dropped = |head| limit.unless_stalled(head, pin!(pending::<()>())).now_or_never().is_some();

        let connection = pin!(pending::<()>());
        let mut holder = pin!(limit.unless_stalled(&first, connection));
        assert!(holder.as_mut().now_or_never().is_none());
        assert_eq!([&second, &small, &with_body].map(|head| is_dropped(head)), [true, false, false]);
        first.finished();
        assert!(holder.as_mut().now_or_never().is_none());
        assert!(!is_dropped(&second));
    }
}

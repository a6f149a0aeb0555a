//! What a replica does between requests. Each job also polls, so a lost hint only delays it.

pub(crate) mod health;
mod sweep;

use std::sync::Arc;
use std::time::Duration;

use baton_store::{LEASE, Listener, WaitingTurn};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::delivery::hub::{Signal, Wakeups};
use crate::tenants::limits::MOST_TURNS;
use crate::turn::worker::NextTurn;
use crate::{Address, Result, Role, Router, WebhookBody};

const SECOND: Duration = Duration::from_secs(1);
const CLAIMED_AT_ONCE: usize = 256;

/// When a job runs: each `period`, and when `wake` fires, but with at least `rest` between runs.
struct Schedule {
    period: Duration,
    wake: Option<fn(&Wakeups) -> &Notify>,
    rest: Duration,
}

fn each(period: Duration) -> Schedule {
    Schedule { period, wake: None, rest: Duration::ZERO }
}

impl Schedule {
    fn or_on(self, wake: fn(&Wakeups) -> &Notify, rest_ms: u64) -> Schedule {
        Schedule { wake: Some(wake), rest: Duration::from_millis(rest_ms), ..self }
    }
}

impl Router {
    /// A failure is logged once, until the job works again.
    fn repeat<F>(
        self: &Arc<Self>,
        name: &'static str,
        schedule: Schedule,
        job: impl Fn(Arc<Router>) -> F + Send + 'static,
    ) where
        F: Future<Output = Result<()>> + Send,
    {
        let router = self.clone();
        let repeat = async move {
            let failures = router.metrics.job_failures.get_or_create_owned(&[("task", name)]);
            let mut was_failing = false;
            loop {
                let result = job(router.clone()).await;
                if let Err(error) = &result {
                    failures.inc();
                    if !was_failing {
                        tracing::warn!(job = name, %error, "a background job failed, and will be tried again");
                    }
                }
                if was_failing && result.is_ok() {
                    tracing::info!(job = name, "a background job works again");
                }
                was_failing = result.is_err();
                if !schedule.rest.is_zero() {
                    sleep(schedule.rest).await;
                }
                match schedule.wake {
                    Some(wake) => _ = timeout(schedule.period - schedule.rest, wake(&router.hub.wake).notified()).await,
                    None => sleep(schedule.period).await,
                }
            }
        };
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(repeat));
    }

    pub(crate) fn start_background(self: &Arc<Self>, notify_url: Option<String>) {
        // Split roles wait on each other's hints. One process mostly serves its own clients, and can gather more.
        let gather_ms = if self.role == Role::All { 25 } else { 0 };
        self.repeat("hints", each(60 * SECOND).or_on(|wake| &wake.hints, gather_ms), |router| async move {
            router.send_hints().await;
            Ok(())
        });
        let poll = if notify_url.is_some() { SECOND } else { SECOND / 10 };
        if let Some(url) = notify_url {
            self.repeat("listen", each(SECOND / 10), move |router| router.listen(url.clone()));
        }
        self.repeat("followers", each(2 * poll).or_on(|wake| &wake.followers, 100), |router| async move {
            router.poll_followed().await
        });
        self.repeat("tenants", each(SECOND).or_on(|wake| &wake.accounts, 100), |router| async move {
            router.sync_accounts().await
        });
        let last_era = Arc::new(Mutex::new(self.store.era()));
        self.repeat("database", each(SECOND), move |router| {
            let last_era = last_era.clone();
            async move { router.watch_database(&last_era).await }
        });
        let held_back = Arc::default();
        self.repeat("backlog", each(5 * SECOND), move |router| {
            let held_back = Arc::clone(&held_back);
            async move { router.measure_backlogs(&held_back).await }
        });
        if self.role == Role::Gateway {
            // It takes no turns, but must show that they wait when no router is left to say so.
            self.repeat("inbox", each(SECOND), |router| async move { router.poll_inbox().await });
            return;
        }
        self.repeat("embeddings", each(SECOND), |router| async move {
            router.retry_missing_models().await;
            Ok(())
        });
        self.repeat("leases", each(LEASE / 4).or_on(|wake| &wake.leases, 50), |router| async move {
            router.renew_leases().await
        });
        self.repeat(
            "inbox",
            each(poll).or_on(|wake| &wake.inbox, 0),
            |router| async move { router.poll_inbox().await },
        );
        self.repeat("hinted", each(60 * SECOND).or_on(|wake| &wake.hinted_work, 0), |router| async move {
            for hinted in router.hub.take_hinted_work().chunks(CLAIMED_AT_ONCE) {
                router.claim_hinted(hinted).await?;
            }
            Ok(())
        });
        self.repeat("webhooks", each(SECOND).or_on(|wake| &wake.webhooks, 0), |router| async move {
            router.deliver_webhooks().await
        });
        self.repeat("callbacks", each(SECOND), |router| async move { router.expire_callbacks().await });
        self.repeat("sweep", each(10 * SECOND).or_on(|wake| &wake.sweep, 50), |router| async move {
            if !router.takes_work() {
                return Ok(());
            }
            let swept = router.sweep().await?;
            if swept.has_more {
                router.hub.wake.sweep.notify_one();
            }
            swept.failure.map_or(Ok(()), Err)
        });
        self.repeat("search", each(5 * SECOND).or_on(|wake| &wake.indexing, 10), |router| async move {
            if router.takes_work() && router.store.index_for_search(crate::queries::search::words_of_turn).await? {
                router.hub.wake.indexing.notify_one();
            }
            Ok(())
        });
        self.repeat("clock", each(SECOND), |router| async move {
            if router.hub.take_activity() {
                router.store.mark_clock().await?;
            }
            Ok(())
        });
    }

    pub fn start_event_webhooks(self: &Arc<Self>, body: WebhookBody) {
        if self.role != Role::Gateway {
            let schedule = each(SECOND).or_on(|wake| &wake.event_webhooks, 0);
            self.repeat("event_webhooks", schedule, move |router| async move { router.deliver_turns(body).await });
        }
    }

    /// Ends after a long silence, since a connection that was cut without a word sounds the same.
    async fn listen(self: Arc<Self>, url: String) -> Result<()> {
        let Ok(listener) = timeout(10 * SECOND, Listener::connect(&url)).await else { return Ok(()) };
        let mut listener = listener?;
        while let Ok(hint) = timeout(60 * SECOND, listener.next()).await {
            self.hub.receive(&hint?, self.takes_work());
        }
        Ok(())
    }

    pub(crate) async fn send_hints(&self) {
        let hints = self.hub.take_hints();
        if !hints.is_empty() {
            _ = self.store.notify(&hints).await;
        }
    }

    async fn poll_followed(&self) -> Result<()> {
        for followed in self.hub.awaited().chunks(5_000) {
            for (address, done) in followed.iter().zip(self.store.turns_done(followed).await?) {
                self.hub.unfinished.release(*address, done.unwrap_or(i32::MAX));
                self.hub.followers.publish(*address, || done.map_or(Signal::Gone, Signal::Done));
            }
        }
        Ok(())
    }

    /// Taking a turn uses up one of its attempts, so none is taken while it could not commit.
    fn room_for_turns(&self) -> usize {
        let room = MOST_TURNS.saturating_sub(self.leases.lock().len()).min(CLAIMED_AT_ONCE);
        if self.takes_work() && self.can_commit() { room } else { 0 }
    }

    async fn poll_inbox(self: &Arc<Self>) -> Result<()> {
        let mut backlog = self.backlog.lock().await;
        let claimed = self.store.poll_inbox(&mut backlog, self.room_for_turns()).await?;
        self.metrics.waiting_turns.set(backlog.turns);
        self.metrics.oldest_waiting_turn.set(backlog.oldest.as_secs() as i64);
        if claimed.len() == CLAIMED_AT_ONCE {
            self.hub.wake.inbox.notify_one();
        }
        self.run_claimed(claimed);
        Ok(())
    }

    async fn claim_hinted(self: &Arc<Self>, hinted: &[Address]) -> Result<()> {
        let room = self.room_for_turns();
        if room > 0 {
            self.run_claimed(self.store.claim_waiting(hinted, room).await?);
        }
        Ok(())
    }

    fn run_claimed(self: &Arc<Self>, claimed: Vec<WaitingTurn>) {
        claimed.into_iter().for_each(|waiting| self.dispatch(waiting.lease, None, NextTurn::Stored(waiting)));
    }
}

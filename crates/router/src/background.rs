//! What a replica does between requests. Each job also polls, so a lost hint only delays it.

use std::sync::Arc;
use std::time::Duration;

use baton_store::{LEASE, Lease, Listener};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::hub::Signal;
use crate::{FORMAT, Result, Role, Router};

/// Conversations that one replica takes from the inbox to run at once.
const MOST_LEASES: usize = 20_000;
const SECOND: Duration = Duration::from_secs(1);

impl Router {
    /// Runs `job` every `period`, and whenever `wake` fires. A failure is logged once, until the job works again.
    fn every<F>(
        self: &Arc<Self>,
        name: &'static str,
        period: Duration,
        wake: fn(&Router) -> Option<&Notify>,
        job: impl Fn(Arc<Router>) -> F + Send + 'static,
    ) where
        F: Future<Output = Result<()>> + Send,
    {
        let router = self.clone();
        let repeat = async move {
            let mut was_failing = false;
            loop {
                match wake(&router) {
                    Some(wake) => _ = tokio::time::timeout(period, wake.notified()).await,
                    None => sleep(period).await,
                }
                let result = job(router.clone()).await;
                if let Some(error) = result.as_ref().err().filter(|_| !was_failing) {
                    tracing::warn!(job = name, %error, "a background job failed, and will be tried again");
                }
                was_failing = result.is_err();
            }
        };
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(repeat));
    }

    pub(crate) fn start_background(self: &Arc<Self>, notify_url: String) {
        // Split roles wait on each other's hints. One process mostly serves its own clients, and can gather more.
        let gather = Duration::from_millis(if self.role == Role::All { 25 } else { 1 });
        self.every(
            "hints",
            60 * SECOND,
            |router| Some(&router.hub.hints_ready),
            move |router| async move {
                router.send_hints().await;
                sleep(gather).await;
                Ok(())
            },
        );
        self.every(
            "listen",
            Duration::from_millis(100),
            |_| None,
            move |router| {
                let url = notify_url.clone();
                async move {
                    let mut listener = Listener::connect(&url).await?;
                    loop {
                        router.hub.receive(&listener.next().await?);
                    }
                }
            },
        );
        self.every("followers", 2 * SECOND, |_| None, |router| async move { router.poll_followed().await });
        if self.role == Role::Gateway {
            return;
        }
        self.every(
            "leases",
            LEASE / 4,
            |_| None,
            |router| async move {
                let held: Vec<Lease> = router.leases.lock().iter().copied().collect();
                if !held.is_empty() {
                    router.store.renew(&held, LEASE).await?;
                }
                Ok(())
            },
        );
        self.every(
            "inbox",
            SECOND,
            |router| Some(&router.hub.work_waiting),
            |router| async move { router.claim_waiting().await },
        );
        self.every(
            "webhooks",
            SECOND,
            |router| Some(&router.hub.webhooks_due),
            |router| async move { router.deliver_webhooks().await },
        );
        self.every("expiry", 60 * SECOND, |_| None, |router| async move { Ok(router.store.sweep_expired().await?) });
        self.every(
            "clock",
            SECOND,
            |_| None,
            |router| async move {
                if router.hub.take_activity() {
                    router.store.mark_clock().await?;
                }
                Ok(())
            },
        );
    }

    pub(crate) async fn send_hints(&self) {
        let hints = self.hub.take_hints();
        if !hints.is_empty() {
            _ = self.store.notify(&hints).await;
        }
    }

    async fn poll_followed(&self) -> Result<()> {
        for followed in self.hub.followed().chunks(5_000) {
            for (address, done) in followed.iter().zip(self.store.turns_done(followed).await?) {
                self.hub.publish(*address, || Signal::Done(done.unwrap_or(0)));
            }
        }
        Ok(())
    }

    async fn claim_waiting(self: &Arc<Self>) -> Result<()> {
        const AT_ONCE: usize = 256;
        let room = MOST_LEASES.saturating_sub(self.leases.lock().len()).min(AT_ONCE);
        if room > 0 && self.takes_work() {
            let leases = self.store.claim_waiting(room, FORMAT).await?;
            if leases.len() == AT_ONCE {
                self.hub.work_waiting.notify_one();
            }
            leases.into_iter().for_each(|lease| self.dispatch(Some(lease), None, None));
        }
        Ok(())
    }
}

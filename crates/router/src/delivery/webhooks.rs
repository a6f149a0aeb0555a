//! Sends webhooks in the Standard Webhooks format, and tells an outside desk about escalations until it has heard.

use std::sync::Arc;
use std::time::Duration;

use baton_connect::signed_headers;
use baton_privacy::show_tokens;
use baton_store::{Delivery, Page, TenantId};
use serde_json::json;

use crate::queries::conversations::conversation_name;
use crate::{Error, Readable, Reading, Result, Router};

/// With pauses that double from one second up to an hour, this is about a day.
const MOST_ATTEMPTS: i32 = 35;
/// For each tenant and kind of receiver.
pub(crate) const AT_ONCE: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Receiver {
    Desk,
    Backend,
}

pub(crate) fn pause_after(attempts: i32) -> Duration {
    Duration::from_secs((1 << (attempts - 1).clamp(0, 12)).min(3_600))
}

impl Router {
    pub(crate) fn busy_tenants(&self, receiver: Receiver) -> Vec<TenantId> {
        let deliveries = self.deliveries.lock();
        let busy = deliveries.iter().filter(|((_, own), open)| *own == receiver && **open >= AT_ONCE);
        busy.map(|((tenant, _), _)| *tenant).collect()
    }

    /// Each delivery is a task of its own, and a tenant has only so many, so a slow receiver delays no other tenant's.
    pub(crate) fn spawn_delivery(
        self: &Arc<Self>,
        tenant: TenantId,
        receiver: Receiver,
        attempt: impl Future<Output = ()> + Send + 'static,
    ) {
        *self.deliveries.lock().entry((tenant, receiver)).or_default() += 1;
        let router = self.clone();
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(async move {
            attempt.await;
            router.deliveries.lock().retain(|own, open| {
                *open -= usize::from(*own == (tenant, receiver));
                *open > 0
            });
            match receiver {
                Receiver::Desk => router.hub.wake.webhooks.notify_one(),
                Receiver::Backend => router.hub.wake.event_webhooks.notify_one(),
            }
        }));
    }

    /// `secret` is the name of one of the tenant's.
    pub(crate) async fn post_signed(
        &self,
        tenant: TenantId,
        url: &str,
        secret: &str,
        id: String,
        body: String,
    ) -> Result<()> {
        let secret = self.secrets(tenant, &[secret]).await?.into_values().next();
        let secret = secret.ok_or(Error::NotFound("signing secret"))?;
        let headers = signed_headers(&secret, &id, &body);
        let outbound = self.outbound(&*self.account(tenant).await?).await?;
        outbound.post(url, &headers, body).await.map_err(|failure| Error::Unavailable(failure.detail))
    }

    pub(crate) async fn deliver_webhooks(self: &Arc<Self>) -> Result<()> {
        let deliveries = self.store.claim_deliveries(AT_ONCE, &self.busy_tenants(Receiver::Desk)).await?;
        if deliveries.len() == AT_ONCE {
            self.hub.wake.webhooks.notify_one();
        }
        for delivery in deliveries {
            let router = self.clone();
            // If this fails, the delivery comes due again.
            self.spawn_delivery(delivery.tenant, Receiver::Desk, async move { _ = router.attempt(&delivery).await });
        }
        Ok(())
    }

    async fn attempt(&self, delivery: &Delivery) -> baton_store::Result<()> {
        let failure = self.deliver(delivery).await.err();
        if let Some(error) = &failure {
            let tenant = self.account(delivery.tenant).await.ok().map(|account| account.name.clone());
            let (escalation, attempts) = (format!("esc_{}", delivery.escalation.simple()), delivery.attempts);
            match attempts {
                ..MOST_ATTEMPTS => {
                    tracing::warn!(tenant, escalation, attempts, %error, "a desk's webhook was not delivered")
                }
                _ => tracing::error!(tenant, escalation, attempts, %error, "a desk's webhook was given up"),
            }
        }
        let pause = pause_after(delivery.attempts);
        self.store
            .tenant(delivery.tenant)
            .finish_delivery(delivery, failure.filter(|_| delivery.attempts < MOST_ATTEMPTS).map(|_| pause))
            .await
    }

    async fn deliver(&self, delivery: &Delivery) -> Result<()> {
        let tenant = delivery.tenant;
        let case = self.case(tenant, delivery.escalation).await?;
        let deployed = self.version(tenant, case.row.version_id).await?;
        let desk = deployed.project.program.settings.desk_of(case.details.connection.as_deref());
        let (Some(url), Some(secret)) = (&desk.webhook, &desk.secret) else {
            return Err(Error::NotFound("signing secret"));
        };

        let messages =
            self.case_messages(tenant, &case, Page { after: None, limit: usize::MAX, descending: true }).await?;
        let messages: Vec<_> = messages.items.iter().rev().map(|(_, message)| json!({"role": message.role, "agent": message.agent, "text": show_tokens(message.text.as_stored())})).collect();
        let (row, details) = (&case.row, &case.details);
        let vault =
            if details.revealed.is_empty() { Arc::default() } else { self.vault(tenant, row.conversation).await? };
        let [context, metadata, user_info] = {
            let reading = Reading::new(&vault, Readable { kinds: Vec::new(), fields: details.revealed.clone() });
            [reading.context(&details.context), reading.values(&details.metadata), reading.values(&details.user_info)]
        };
        let data = json!({
            "id": format!("esc_{}", row.id.simple()), "conversation_id": conversation_name(row.conversation), "project": deployed.version.project,
            "agent": details.agent, "reason": show_tokens(details.reason.as_stored()), "priority": details.priority, "tags": details.tags,
            "queue": details.queue.as_ref().map(|queue| show_tokens(queue.as_stored())), "skills": details.skills, "context": context,
            "metadata": metadata, "user_info": user_info, "messages": messages, "decision": row.decision,
        });
        let happened = row.resolved_at.filter(|_| delivery.event.ends_with("resolved")).unwrap_or(row.created_at);
        let body = json!({"type": delivery.event, "timestamp": happened, "data": data}).to_string();
        let id = format!("msg_{}_{}", row.id.simple(), delivery.event.replace('.', "_"));
        self.post_signed(tenant, url, secret, id, body).await
    }
}

//! Tells an outside desk about escalations, in the Standard Webhooks format, until it has heard.

use std::sync::Arc;
use std::time::Duration;

use baton_connect::signed_headers;
use baton_privacy::show_tokens;
use baton_store::{Delivery, Page};
use serde_json::json;

use crate::read::conversation_name;
use crate::{Error, Result, Router};

/// With pauses that double from one second up to an hour, this is about a day.
const MOST_ATTEMPTS: i32 = 35;

impl Router {
    /// Each delivery is a task of its own, and a tenant has only so many, so a slow desk delays no other tenant's.
    pub(crate) async fn deliver_webhooks(self: &Arc<Self>) -> Result<()> {
        const AT_ONCE: usize = 64;
        let busy = self
            .deliveries
            .lock()
            .iter()
            .filter(|(_, open)| **open >= AT_ONCE)
            .map(|(tenant, _)| *tenant)
            .collect::<Vec<_>>();
        let deliveries = self.store.claim_deliveries(AT_ONCE, &busy).await?;
        if deliveries.len() == AT_ONCE {
            self.hub.webhooks_due.notify_one();
        }
        for delivery in deliveries {
            *self.deliveries.lock().entry(delivery.tenant).or_default() += 1;
            let router = self.clone();
            tokio::spawn(self.stopped.clone().run_until_cancelled_owned(async move {
                // If this fails, the delivery comes due again.
                _ = router.attempt(&delivery).await;
                router.deliveries.lock().retain(|tenant, open| {
                    *open -= usize::from(*tenant == delivery.tenant);
                    *open > 0
                });
                router.hub.webhooks_due.notify_one();
            }));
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
        let pause = Duration::from_secs((1 << (delivery.attempts - 1).clamp(0, 12)).min(3_600));
        self.store
            .tenant(delivery.tenant)
            .settle_delivery(delivery, failure.filter(|_| delivery.attempts < MOST_ATTEMPTS).map(|_| pause))
            .await
    }

    async fn deliver(&self, delivery: &Delivery) -> Result<()> {
        let tenant = delivery.tenant;
        let case = self.case(tenant, delivery.escalation, true).await?;
        let deployed = self.version(tenant, self.row(tenant, case.row.conversation).await?.version_id).await?;
        let desk = deployed.desk(case.details.connection.as_ref());
        let secret = self.secrets(tenant, desk.secret.as_deref().as_slice()).await?.into_values().next();
        let (Some(url), Some(secret)) = (&desk.webhook, secret) else { return Err(Error::NotFound("signing secret")) };

        let messages =
            self.case_messages(tenant, &case, Page { after: None, limit: usize::MAX, descending: true }).await?;
        let messages: Vec<_> = messages.items.iter().rev().map(|(_, message)| json!({"role": message.role, "agent": message.agent, "text": show_tokens(message.text.as_stored())})).collect();
        let (row, details) = (&case.row, &case.details);
        let data = json!({
            "id": format!("esc_{}", row.id.simple()), "conversation_id": conversation_name(row.conversation), "project": deployed.version.project,
            "agent": details.agent, "reason": show_tokens(details.reason.as_stored()), "priority": details.priority, "tags": details.tags,
            "queue": details.queue.as_ref().map(|queue| show_tokens(queue.as_stored())), "skills": details.skills, "context": details.context,
            "metadata": details.metadata, "user_info": details.user_info, "messages": messages, "decision": row.decision,
        });
        let happened = row.resolved_at.filter(|_| delivery.event.ends_with("resolved")).unwrap_or(row.created_at);
        let body = json!({"type": delivery.event, "timestamp": happened, "data": data}).to_string();
        let id = format!("msg_{}_{}", row.id.simple(), delivery.event.replace('.', "_"));
        let headers = signed_headers(&secret, &id, &body);
        self.outbound(&*self.account(tenant).await?)
            .await?
            .post(url, &headers, body)
            .await
            .map_err(|failure| Error::Unavailable(failure.detail))
    }
}

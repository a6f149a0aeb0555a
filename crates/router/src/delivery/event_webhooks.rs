//! Tells a project's backend of each turn, in order, until it has heard.

use std::sync::Arc;

use baton_store::PendingTurnWebhook;
use chrono::{TimeDelta, Utc};
use serde_json::Value;

use crate::delivery::webhooks::{AT_ONCE, Receiver, pause_after};
use crate::intake::threads::thread_name;
use crate::queries::conversations::conversation_name;
use crate::{CONVERSATION_COMPLETED, Result, Router, TurnView};

/// A turn that is older than this is not tried again, so that those behind it have their chance.
const TRIED_FOR: TimeDelta = TimeDelta::days(1);

pub struct WebhookTurn {
    pub turn: TurnView,
    pub project: String,
    pub user_id: Option<String>,
    pub thread: Option<String>,
}

/// Writes a delivery's body. The gateway supplies it, since only the gateway knows the wire types.
pub type WebhookBody = fn(WebhookTurn) -> Value;

impl Router {
    pub(crate) async fn deliver_turns(self: &Arc<Self>, body: WebhookBody) -> Result<()> {
        let claimed = self.store.claim_turn_webhooks(AT_ONCE, &self.busy_tenants(Receiver::Backend)).await?;
        if claimed.len() == AT_ONCE {
            self.hub.wake.event_webhooks.notify_one();
        }
        for pending in claimed {
            let router = self.clone();
            // If this fails, the turn comes due again.
            self.spawn_delivery(pending.tenant, Receiver::Backend, async move {
                _ = router.attempt_turn(&pending, body).await
            });
        }
        Ok(())
    }

    async fn attempt_turn(&self, pending: &PendingTurnWebhook, body: WebhookBody) -> Result<()> {
        let account = self.account(pending.tenant).await?;
        let turn = account.quota.run(self.turn(pending.tenant, pending.conversation, pending.turn)).await?;
        let is_last_try = Utc::now() - turn.at() > TRIED_FOR;
        let mut retry_in = None;
        if let Err(error) = self.deliver_turn(pending, turn, body).await {
            let (tenant, conversation, turn) = (&account.name, conversation_name(pending.conversation), pending.turn);
            if is_last_try {
                tracing::error!(tenant, conversation, turn, %error, "an event webhook was given up");
            } else {
                tracing::warn!(tenant, conversation, turn, %error, "an event webhook was not delivered");
                retry_in = Some(pause_after(pending.attempts));
            }
        }
        Ok(self.store.tenant(pending.tenant).finish_turn_webhook(pending, retry_in).await?)
    }

    async fn deliver_turn(&self, pending: &PendingTurnWebhook, turn: TurnView, body: WebhookBody) -> Result<()> {
        let (tenant, id) = (pending.tenant, pending.conversation);
        // Its message has moved on to the thread's next conversation.
        if turn.refusal().is_some_and(|refusal| refusal.code == CONVERSATION_COMPLETED) {
            return Ok(());
        }
        let row = self.row(tenant, id).await?;
        // The current version decides, so that a deploy can mend a wrong URL for the turns that wait.
        let current = self.current_version(tenant, &row.project).await?;
        let Some(events) = &current.project.program.settings.events else { return Ok(()) };
        // Unlike its number, a turn's position is never given out again after a failover.
        let webhook_id = format!("msg_{}_{}", id.simple(), turn.record.position);
        let open = |sealed: &Vec<u8>| thread_name(&*self.key_of(tenant, &row)?, sealed);
        let thread = pending.sealed_thread_name.as_ref().map(open).transpose()?;
        let body = body(WebhookTurn { turn, project: row.project, user_id: row.user_id, thread });
        self.post_signed(tenant, &events.webhook, &events.secret, webhook_id, body.to_string()).await
    }
}

//! Telling a repeated message from a new one, without sending it.

use baton_store::TenantId;

use crate::intake::submit::short_digest;
use crate::{Conversation, Result, Router};

impl Router {
    /// Whether one of the conversation's committed turns came under this key.
    pub async fn has_taken(
        &self,
        tenant: TenantId,
        conversation: &Conversation,
        idempotency_key: &str,
    ) -> Result<bool> {
        let key = short_digest(&*self.key_of(tenant, &conversation.row)?, idempotency_key.as_bytes());
        Ok(self.store.tenant(tenant).has_turn_under(conversation.row.id, &key).await?)
    }
}

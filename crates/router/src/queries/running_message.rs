//! The customer's message of a turn that has not committed, for a page that is opened while it runs.

use baton_engine::{Event, Input};
use baton_store::{ConversationRow, TenantId};

use crate::intake::submit::{INBOX, QueuedInput};
use crate::{Result, Router, Task};

pub struct RunningMessage {
    pub turn: i32,
    /// As the transcript will have it for its user: with cards and a sensitive answer masked.
    pub text: String,
}

impl Router {
    pub(crate) async fn running_message(
        &self,
        task: &Task,
        tenant: TenantId,
        row: ConversationRow,
    ) -> Result<Option<RunningMessage>> {
        let Some(sealed) = self.store.tenant(tenant).waiting_input(row.id, row.done).await? else { return Ok(None) };
        // The session is this call's own, so what reading the message adds to its vault is dropped with it.
        let session = self.load_session(task, tenant, row).await?;
        let queued: QueuedInput = serde_json::from_slice(&session.key.open(INBOX, &sealed)?)?;
        if !matches!(queued.input, Input::Message { .. } | Input::Action { .. }) {
            return Ok(None);
        }
        let outcome = self.keep_message(task, &session, &queued).await?;
        Ok(outcome.events.iter().find_map(Event::message).map(|message| RunningMessage {
            turn: session.done,
            text: session.vault.show(message.text.as_stored()).into_owned(),
        }))
    }
}

//! Callbacks from remote agents on asynchronous routes: their addresses, taking them in, and their expiry.
//!
//! A callback's token is derived from the conversation's key. So it is stored nowhere, is valid before the turn that
//! handed it out has committed, and dies with the conversation.

use std::sync::Arc;

use baton_connect::{Callback, is_news};
use baton_engine::{CallbackWait, Input, Refusal, State};
use baton_privacy::DataKey;
use baton_store::{DeadlineChange, OverdueCallback, TenantId};
use futures::StreamExt;
use serde_json::Value;
use uuid::Uuid;

use crate::telemetry::TraceParent;
use crate::turn::session::Session;
use crate::{Account, Error, Result, Router, Submission};

pub const CALLBACK_NOT_AWAITED: &str = "callback_not_awaited";

/// A callback whose token has been checked.
pub struct CallbackAddress {
    pub account: Arc<Account>,
    conversation: Uuid,
    id: String,
}

/// Nothing that a client can send starts with NUL, so no other digest under this key is ever a token.
fn token(key: &DataKey, id: &str) -> blake3::Hash {
    key.digest(format!("\0callback {id}").as_bytes()).into()
}

fn parse_name(name: &str) -> Option<(TenantId, Uuid, &str)> {
    let (tenant, rest) = name.strip_prefix("cb_")?.split_once('_')?;
    let (conversation, id) = rest.split_once('_')?;
    Some((TenantId(tenant.parse().ok()?), conversation.parse().ok()?, id))
}

pub(crate) fn deadline_change(before: &State, after: &State) -> Option<DeadlineChange> {
    let set = |wait: &CallbackWait| DeadlineChange::Set { callback: wait.id.clone(), expires: wait.expires };
    (before.callback() != after.callback()).then(|| after.callback().map_or(DeadlineChange::Clear, set))
}

impl Router {
    /// `None` when the server does not know its own address.
    pub(crate) fn callback(&self, session: &Session, id: &str) -> Option<Callback> {
        let url = format!("{}/v1/callbacks/cb_{}_{}_{id}", self.public_url()?, session.tenant.0, session.id.simple());
        Some(Callback { url, token: token(&session.key, id).to_string() })
    }

    /// `None` unless `presented` is the token of the callback with this name.
    pub async fn open_callback(&self, name: &str, presented: &str) -> Result<Option<CallbackAddress>> {
        let (Some((tenant, conversation, id)), Ok(presented)) = (parse_name(name), blake3::Hash::from_hex(presented))
        else {
            return Ok(None);
        };
        match self.key(tenant, conversation).await {
            // Hashes are compared in constant time.
            Ok(key) if token(&key, id) == presented => {
                Ok(Some(CallbackAddress { account: self.account(tenant).await?, conversation, id: id.into() }))
            }
            Ok(_) | Err(Error::NotFound(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Returns once it is stored. It does not wait for its turn, which may be behind the very call that the agent is answering.
    pub async fn take_callback(
        self: &Arc<Self>,
        CallbackAddress { account, conversation, id }: CallbackAddress,
        body: Value,
        parent: Option<TraceParent>,
    ) -> Result<()> {
        if !is_news(&body).map_err(|problem| Error::Refused(Refusal::new("invalid_callback", problem)))? {
            return Ok(());
        }
        // While a turn is under way, only the callback's own turn can tell whether it is awaited.
        let (row, state) = self.with_state(account.id, self.row(account.id, conversation).await?).await?;
        if row.accepted == row.done && state.callback().is_none_or(|awaited| awaited.id != id) {
            let why = "this callback has been answered already, has expired, or was cancelled";
            return Err(Error::Refused(Refusal::new(CALLBACK_NOT_AWAITED, why)));
        }
        // The same body counts once, even if it only tells of progress.
        let idempotency_key = Some(format!("\0callback turn {id} {body}"));
        let input = Input::Callback { id, body };
        let submission = Submission { input, answers_turn: None, by_token: false, idempotency_key, parent };
        self.submit(&account, conversation, submission).await.map(drop)
    }

    /// An expiry goes through the same ordering as a callback, so exactly one of the two ends a wait.
    pub(crate) async fn expire_callbacks(self: &Arc<Self>) -> Result<()> {
        const BATCH: usize = 64;
        const AT_ONCE: usize = 8;
        while self.takes_work() {
            let overdue = self.store.claim_overdue_callbacks(BATCH).await?;
            let is_last = overdue.len() < BATCH;
            let expired = futures::stream::iter(overdue).map(|own| self.expire_callback(own)).buffer_unordered(AT_ONCE);
            expired.collect::<Vec<_>>().await.into_iter().collect::<Result<()>>()?;
            if is_last {
                break;
            }
        }
        Ok(())
    }

    async fn expire_callback(self: &Arc<Self>, overdue: OverdueCallback) -> Result<()> {
        let input = Input::CallbackExpired { id: overdue.callback };
        let submission = Submission { input, answers_turn: None, by_token: false, idempotency_key: None, parent: None };
        match self.submit(&self.account(overdue.tenant).await?, overdue.conversation, submission).await {
            Ok(_) | Err(Error::NotFound(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

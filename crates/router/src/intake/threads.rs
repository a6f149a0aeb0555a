//! Named threads. A thread is a series of conversations, and a message goes to the one that is open, or starts one.
//!
//! Two things make that happen once under races. A conversation is created under a unique name, made of its thread
//! and its number there. And a message with an idempotency key is assigned to one conversation before it is
//! submitted, and is assigned to another only when the first has refused it for good.

use std::sync::Arc;

use baton_engine::{Input, NUMBER_ACTION, Refusal, Start, Status};
use baton_privacy::DataKey;
use baton_store::{Actor, KeyedTable, MOST_WAITING, TenantId, ThreadConversation, ThreadPlace, ThreadState};
use serde_json::json;
use uuid::Uuid;

use crate::intake::submit::{Handling, IfCompleted};
use crate::{Account, CreateRequest, Error, Result, Router, Submission, Submitted, TurnView};

/// The code for a thread's message that cannot run, because its conversation is over.
pub const CONVERSATION_COMPLETED: &str = "conversation_completed";
const SEALED_NAME: &[u8] = b"thread";

pub(crate) fn conversation_completed() -> Refusal {
    Refusal::new(CONVERSATION_COMPLETED, "the thread has no open conversation")
}

pub struct Thread {
    pub project: String,
    /// The caller's own name for it.
    pub name: String,
    pub user_id: Option<String>,
    /// For a conversation that the message starts.
    pub start: Start,
}

impl Thread {
    /// A conversation has its user's persistent memory, which another must not reach.
    fn check_user(&self, open: &ThreadConversation) -> Result<()> {
        if self.user_id.is_none() || self.user_id == open.user_id {
            return Ok(());
        }
        let why = "the thread's open conversation was started with another `user_id`";
        Err(Error::Refused(Refusal::new("thread_has_other_user", why)))
    }
}

/// What a new conversation is to its thread.
pub(crate) struct NextInThread<'a> {
    name: &'a str,
    hash: [u8; 32],
    number: i32,
}

impl NextInThread<'_> {
    pub fn sealed_with(&self, key: &DataKey) -> ThreadPlace {
        ThreadPlace { thread: self.hash, number: self.number, sealed_name: key.seal(SEALED_NAME, self.name.as_bytes()) }
    }
}

fn thread_hash(key: &DataKey, project: &str, name: &str) -> [u8; 32] {
    key.digest(json!(["thread", project, name]).to_string().as_bytes())
}

pub(crate) fn thread_name(key: &DataKey, sealed: &[u8]) -> Result<String> {
    Ok(String::from_utf8_lossy(&key.open(SEALED_NAME, sealed)?).into())
}

impl Router {
    async fn thread_key(&self, account: &Account) -> Result<Arc<DataKey>> {
        let load = || async {
            let place = KeyedTable::ThreadKeys.place(account.id, &[account.id.0.to_string()]);
            let first = self.master_key.wrap(&place, &DataKey::generate());
            let wrapped = self.store.tenant(account.id).thread_key(&first).await?;
            Ok(Arc::new(self.master_key.unwrap(&place, &wrapped)?))
        };
        account.cached_settings().thread_key.get_or_try_init(|| Box::pin(load())).await.cloned()
    }

    /// Gives the conversation that has taken the message, and its turn.
    pub async fn post_to_thread(
        self: &Arc<Self>,
        tenant: &Arc<Account>,
        thread: Thread,
        mut submission: Submission,
    ) -> Result<(Uuid, Submitted)> {
        let (store, key) = (self.store.tenant(tenant.id), self.thread_key(tenant).await?);
        let hash = thread_hash(&key, &thread.project, &thread.name);
        let message = submission.idempotency_key.as_ref().map(|own| key.digest(&[&hash[..], own.as_bytes()].concat()));
        let mut refused_by = None;
        // A round is lost only to another message, which has then ended a conversation or started one.
        for _ in 0..2 * MOST_WAITING {
            let ThreadState { latest, assigned } = store.thread(hash, message).await?;
            let assigned = assigned.filter(|id| Some(*id) != refused_by);
            let open = latest.as_ref().filter(|latest| !latest.is_completed);
            let id = match (assigned, open) {
                (Some(id), _) => Some(id),
                (None, Some(open)) => {
                    thread.check_user(open)?;
                    match message {
                        Some(message) => store.assign_message(message, open.id, refused_by).await?,
                        None => Some(open.id),
                    }
                }
                (None, None) => {
                    let number = latest.as_ref().map_or(0, |latest| latest.number + 1);
                    let next = NextInThread { name: &thread.name, hash, number };
                    let start = self.start_next(tenant, &thread, &next, &submission).await?;
                    // Such as "We are closed". No conversation of this project would take the message.
                    if let Some(start) = start.filter(|start| start.status() == Status::Completed) {
                        return Ok((start.conversation, Submitted::Done(start)));
                    }
                    None
                }
            };
            if let Some(id) = id {
                let open_at = open.filter(|open| open.id == id).map(|open| open.done);
                if let Some(submitted) = self.submit_if_open(tenant, id, open_at, submission.clone()).await? {
                    return Ok((id, submitted));
                }
                refused_by = Some(id);
            }
            // It named a turn of a conversation that is over.
            submission.answers_turn = None;
        }
        Err(Error::Busy)
    }

    /// `None` if another message has started it first, in another way.
    async fn start_next(
        self: &Arc<Self>,
        tenant: &Arc<Account>,
        thread: &Thread,
        next: &NextInThread<'_>,
        submission: &Submission,
    ) -> Result<Option<TurnView>> {
        // A second tap on the last question must not answer a new conversation's first.
        if matches!(&submission.input, Input::Action { id, .. } if id != NUMBER_ACTION) {
            return Err(Error::Refused(conversation_completed()));
        }
        let request = CreateRequest {
            project: thread.project.clone(),
            user_id: thread.user_id.clone(),
            name: Some(blake3::keyed_hash(&next.hash, &next.number.to_le_bytes()).into()),
            start: Start { precedes_message: true, ..thread.start.clone() },
            parent: submission.parent,
        };
        let start = match Box::pin(self.create_in(tenant, request, Some(next))).await {
            Err(Error::KeyReused) => return Ok(None),
            created => created?.outcome().await?,
        };
        start.refusal().cloned().map_or(Ok(Some(start)), |refusal| Err(Error::Refused(refusal)))
    }

    /// `None` if the conversation is over before the message's turn. It is known to be open at the turn `open_at`.
    async fn submit_if_open(
        self: &Arc<Self>,
        tenant: &Arc<Account>,
        id: Uuid,
        open_at: Option<i32>,
        submission: Submission,
    ) -> Result<Option<Submitted>> {
        let handling = Handling { if_completed: IfCompleted::Refuse, by: None };
        let submitted = match self.submit_as(tenant, id, submission, handling).await {
            Err(Error::Refused(refusal)) if refusal.code == CONVERSATION_COMPLETED => return Ok(None),
            submitted => submitted?,
        };
        let turn = submitted.turn();
        if matches!(submitted, Submitted::Done(_)) || open_at == Some(turn) {
            return Ok(Some(submitted));
        }
        // A turn ahead of it may end the conversation. Once the caller has had a 202, nobody would move the message.
        let ahead = self.follow((tenant.id, id), self.key(tenant.id, id).await?).awaiting_own(turn - 1).catching_up();
        let ahead = Submitted::Accepted(ahead.into()).outcome().await?;
        Ok((ahead.status() != Status::Completed).then_some(submitted))
    }

    /// The name of the thread that the conversation belongs to.
    pub async fn thread_of(&self, tenant: TenantId, id: Uuid) -> Result<Option<String>> {
        let Some(sealed) = self.store.tenant(tenant).sealed_thread_name(id).await? else { return Ok(None) };
        thread_name(&*self.key(tenant, id).await?, &sealed).map(Some)
    }

    pub async fn erase_thread(&self, tenant: &Account, actor: Actor<'_>, project: &str, name: &str) -> Result<()> {
        let hash = thread_hash(&*self.thread_key(tenant).await?, project, name);
        let store = self.store.tenant(tenant.id);
        store.thread(hash, None).await?.latest.ok_or(Error::NotFound("thread"))?;
        store.erase_thread(actor, project, &hex::encode(hash)).await?;
        self.announce(tenant.id).await
    }
}

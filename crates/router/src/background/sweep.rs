//! Closing and erasing the conversations that time has made due. Each version's are swept apart from the others',
//! and one that fails is passed over until the next sweep.

use std::sync::Arc;
use std::time::{Duration, Instant};

use baton_engine::Input;
use baton_store::{DueConversation, DueGroup, Expiry};
use futures::StreamExt;
use uuid::Uuid;

use crate::{Error, Result, Router, Submission};

const GROUPS_AT_ONCE: usize = 4;
const CLOSED_AT_ONCE: usize = 8;
/// A group with more than this much work gives way to the others, and goes on in the next sweep.
const TIME_FOR_A_GROUP: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct SweepResult {
    pub has_more: bool,
    /// One of the failures, if there were any.
    pub failure: Option<Error>,
}

impl SweepResult {
    fn note(&mut self, result: Result<()>) {
        if let Some(error) = result.err().filter(|error| !matches!(error, Error::NotFound(_))) {
            self.failure.get_or_insert(error);
        }
    }
}

impl Router {
    pub(crate) async fn sweep(self: &Arc<Self>) -> Result<SweepResult> {
        let groups = self.store.due_groups().await?;
        let overdue = groups.iter().map(|group| group.overdue).max().unwrap_or_default();
        self.metrics.retention_lag.set(overdue.as_secs() as i64);
        let sweep_group = |group: DueGroup| async move {
            let mut swept = SweepResult::default();
            let result = self.sweep_group(&group, &mut swept).await;
            swept.note(result);
            swept
        };
        let groups = futures::stream::iter(groups).map(sweep_group).buffer_unordered(GROUPS_AT_ONCE);
        let groups: Vec<SweepResult> = groups.collect().await;
        let has_more = self.store.sweep().await? || groups.iter().any(|swept| swept.has_more);
        Ok(SweepResult { has_more, failure: groups.into_iter().find_map(|swept| swept.failure) })
    }

    async fn sweep_group(self: &Arc<Self>, group: &DueGroup, swept: &mut SweepResult) -> Result<()> {
        let (started, store) = (Instant::now(), self.store.tenant(group.tenant));
        if group.expiry == Expiry::Close {
            // If their version does not load, none of them can be closed.
            self.version(group.tenant, group.version_id).await?;
        }
        let mut after = Uuid::nil();
        while !swept.has_more {
            let batch = store.due_after(group, after).await?;
            let Some(last) = batch.last() else { break };
            after = last.conversation;
            match group.expiry {
                Expiry::Erase => self.erase_batch(group, &batch, swept).await,
                Expiry::Close => {
                    let closing = futures::stream::iter(batch).map(|due| self.close(group, due));
                    let closed: Vec<_> = closing.buffer_unordered(CLOSED_AT_ONCE).collect().await;
                    closed.into_iter().for_each(|result| swept.note(result));
                }
            }
            swept.has_more = started.elapsed() > TIME_FOR_A_GROUP;
        }
        Ok(())
    }

    /// A part that fails is halved, until the conversation at fault stands alone.
    async fn erase_batch(&self, group: &DueGroup, batch: &[DueConversation], swept: &mut SweepResult) {
        const MOST_FAILURES: usize = 24;
        let ids = Vec::from_iter(batch.iter().map(|due| due.conversation));
        let (mut parts, mut failures) = (vec![ids.as_slice()], 0);
        while let Some(part) = parts.pop().filter(|_| failures < MOST_FAILURES) {
            match self.store.tenant(group.tenant).erase_due(group, part).await {
                Ok(erased) => _ = self.metrics.expired_conversations.inc_by(erased as u64),
                Err(error) => {
                    failures += 1;
                    swept.note(Err(error.into()));
                    parts.extend(part.chunks(part.len().div_ceil(2)).filter(|half| half.len() < part.len()));
                }
            }
        }
    }

    /// Goes through the same ordering as messages. The key, which no client can send, lets every replica try.
    async fn close(self: &Arc<Self>, group: &DueGroup, due: DueConversation) -> Result<()> {
        let submission = Submission {
            input: Input::Expire { messages: due.messages as u32 },
            answers_turn: None,
            by_token: false,
            idempotency_key: Some(format!("\0expire {}", due.done)),
            parent: None,
        };
        self.submit(&self.account(group.tenant).await?, due.conversation, submission).await.map(drop)
    }
}

//! Committing turns.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;

use moka::sync::Cache;
use sqlx::PgExecutor;
use uuid::Uuid;

use crate::batch::{Batched, Batches, LARGEST_SHARED, column};
use crate::fair::FairSemaphore;
use crate::memory::{self, MemorySwap};
use crate::pool::{Lane, Pool, with_timeout};
use crate::readiness::Readiness;
use crate::{
    Era, EscalationChange, IdempotencyClaim, LEASE, MemoryChange, MemoryValues, Result, Shape, Store, StoreError,
    TenantId,
};

#[derive(Clone, Debug)]
pub struct NewConversation {
    pub project: String,
    pub version_id: i32,
    pub user_id: Option<String>,
    pub name: Option<[u8; 32]>,
    pub wrapped_key: Vec<u8>,
    pub thread: Option<crate::ThreadPlace>,
}

/// Everything that one turn writes.
pub struct TurnCommit {
    pub tenant: TenantId,
    pub conversation: Uuid,
    pub user_id: Option<String>,
    pub turn: i32,
    /// The conversation's `head` when the turn was computed.
    pub head: i64,
    /// The model tokens that count against its conversation tokens.
    pub spent: i64,
    /// The lease that the turn ran under, if it had one.
    pub epoch: Option<i32>,
    pub creates: Option<NewConversation>,
    pub status: &'static str,
    pub agent: String,
    pub state: String,
    /// The counts of each before and after the turn.
    pub events: Range<i32>,
    pub messages: Range<i32>,
    pub trace_events: Range<i32>,
    pub events_json: String,
    pub trace_json: String,
    pub shape: Option<i64>,
    pub trace_id: Uuid,
    pub claim: Option<IdempotencyClaim>,
    pub vault: Vec<(i32, Vec<u8>)>,
    pub journal: Vec<(String, Vec<u8>)>,
    pub memory: Vec<MemoryChange>,
    /// The memory that the turn read.
    pub recalled: MemoryValues,
    /// Whether the project's event webhook is to be told.
    pub notifies: bool,
    /// A turn with any of these commits alone, in a transaction.
    pub erased: Vec<i32>,
    pub escalations: Vec<EscalationChange>,
    pub deadline: Option<crate::DeadlineChange>,
    pub rewrite: Option<Box<dyn crate::Rewrite>>,
}

impl TurnCommit {
    fn needs_transaction(&self) -> bool {
        !(self.erased.is_empty() && self.escalations.is_empty()) || self.rewrite.is_some() || self.deadline.is_some()
    }

    fn thread(&self) -> Option<&crate::ThreadPlace> {
        self.creates.as_ref()?.thread.as_ref()
    }

    /// A large turn commits alone, so that others do not wait for it.
    pub fn is_large(&self) -> bool {
        self.bytes() > LARGEST_SHARED
    }

    fn bytes(&self) -> usize {
        let sealed = self.vault.iter().map(|(_, sealed)| sealed).chain(self.journal.iter().map(|(_, sealed)| sealed));
        let bytes = self.state.len() + self.events_json.len() + self.trace_json.len();
        bytes + sealed.map(Vec::len).sum::<usize>()
    }
}

/// A turn, made ready for one try at committing it.
struct Prepared {
    era: Era,
    turn: Arc<TurnCommit>,
    memory: Vec<MemorySwap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committed {
    Yes {
        position: i64,
        more_waiting: bool,
    },
    /// The conversation has moved on, and nothing was written.
    No,
}

pub struct Committer {
    store: Store,
    reserved: Pool,
    batches: Batches<Prepared>,
    /// The shapes that are known to be stored.
    shapes: Cache<(Era, TenantId, i64), ()>,
    /// Turns that write the same memory wait here, where waiting takes no connection.
    memory_writers: FairSemaphore<u64>,
    hasher: RandomState,
    readiness: Readiness,
}

fn era_ended() -> StoreError {
    StoreError::Unavailable("it keeps changing".into())
}

impl Committer {
    pub fn start(store: &Store) -> Committer {
        let reserved = store.pool.in_lane(Lane::Commits);
        Committer {
            store: store.clone(),
            batches: Batches::start(reserved.clone()),
            reserved,
            shapes: Cache::new(100_000),
            // One holds the row, while the next ones begin their transactions.
            memory_writers: FairSemaphore::each::<3>(),
            hasher: RandomState::new(),
            readiness: Readiness::default(),
        }
    }

    /// Says why a turn could not commit now. It is cheap to ask often.
    pub async fn check(&self) -> Result<()> {
        let empty_commit = async {
            if write(&self.reserved, self.reserved.era(), &[]).await?.is_none() {
                let era = self.reserved.ensure_era().await?;
                write(&self.reserved, era, &[]).await?.ok_or_else(era_ended)?;
            }
            Ok(())
        };
        self.readiness.check(&self.reserved, empty_commit).await
    }

    /// Safe to repeat: a turn that has committed gives [`Committed::No`].
    pub async fn commit(&self, turn: &Arc<TurnCommit>, shape: Option<&Shape<'_>>) -> Result<Committed> {
        let outcome = self.try_to_commit(turn, shape).await;
        self.readiness.note_commit(&outcome);
        outcome
    }

    async fn try_to_commit(&self, turn: &Arc<TurnCommit>, shape: Option<&Shape<'_>>) -> Result<Committed> {
        if !turn.needs_transaction() && !turn.is_large() {
            let memory = memory::swaps(&turn.memory, &turn.recalled)?;
            let values = memory.iter().filter_map(|swap| swap.value.as_ref());
            if turn.bytes() + values.map(|sealed| sealed.bytes.len()).sum::<usize>() <= LARGEST_SHARED {
                let era = self.store_shape(turn.tenant, shape).await?;
                match self.batches.ask(Prepared { era, turn: turn.clone(), memory }).await {
                    // Its row may only have been locked or its memory changed, and a batch may have failed on another turn.
                    Ok(Committed::No) | Err(StoreError::Failed(_)) => {}
                    settled => return settled,
                }
            }
        }
        let alone = async {
            let _writer = match turn.memory.iter().map(|change| &change.place).min() {
                // The project's own memory sorts first, and is what many turns want at once.
                Some(place) => Some(self.memory_writers.acquire(self.hasher.hash_one((turn.tenant, place))).await),
                None => None,
            };
            for _ in 0..2 {
                let era = self.store_shape(turn.tenant, shape).await?;
                if let Some(outcome) = self.commit_alone(era, turn).await? {
                    return Ok(outcome);
                }
                self.store.pool.ensure_era().await?;
            }
            Err(era_ended())
        };
        Box::pin(with_timeout(alone)).await
    }

    /// Gives the era in which the shape is known to be stored.
    async fn store_shape(&self, tenant: TenantId, shape: Option<&Shape<'_>>) -> Result<Era> {
        let era = self.store.era();
        if let Some(shape) = shape.filter(|shape| !self.shapes.contains_key(&(era, tenant, shape.id))) {
            Box::pin(self.store.tenant(tenant).add_shape(shape)).await?;
            self.shapes.insert((era, tenant, shape.id), ());
        }
        Ok(era)
    }

    /// `None` when `era` has ended.
    async fn commit_alone(&self, era: Era, turn: &Arc<TurnCommit>) -> Result<Option<Committed>> {
        let mut transaction = self.store.tenant(turn.tenant).pool.holding(turn.tenant.0, turn.conversation).await?;
        let memory = memory::swaps(&turn.memory, &memory::lock(&mut transaction, turn.tenant, &turn.memory).await?)?;
        let prepared = Prepared { era, turn: turn.clone(), memory };
        let outcome = write(&mut *transaction, era, &[&prepared]).await?.map(|written| written.outcome_at(0));
        if matches!(outcome, None | Some(Committed::No)) {
            transaction.roll_back().await?;
            return Ok(outcome);
        }
        if !turn.erased.is_empty() {
            // A journaled result may repeat an erased value.
            let erase = "WITH entries AS (DELETE FROM vault WHERE tenant = $1 AND conversation = $2 AND id = ANY ($3))
                DELETE FROM journal WHERE tenant = $1 AND conversation = $2";
            sqlx::query(erase)
                .bind(turn.tenant.0)
                .bind(turn.conversation)
                .bind(&turn.erased)
                .execute(&mut *transaction)
                .await?;
        }
        if let Some(rewrite) = &turn.rewrite {
            crate::rewrite::apply(&mut transaction, turn, &**rewrite).await?;
        }
        for change in &turn.escalations {
            crate::escalations::apply(&mut transaction, turn, change).await?;
        }
        if let Some(change) = &turn.deadline {
            crate::callbacks::apply(&mut transaction, turn, change).await?;
        }
        transaction.commit().await?;
        Ok(outcome)
    }
}

impl Batched for Prepared {
    type Answer = Committed;

    async fn run(pool: &Pool, turns: &[Self]) -> Result<Vec<Committed>> {
        let era = pool.era();
        let (mut distinct, mut conversations) = (Vec::new(), HashSet::new());
        let (mut indexes, mut places) = (Vec::new(), HashSet::new());
        for prepared in turns {
            let Prepared { turn, memory, .. } = prepared;
            let is_taken = prepared.era == era
                && conversations.insert(turn.conversation)
                && memory.iter().all(|swap| places.insert((turn.tenant, &swap.place)));
            indexes.push(is_taken.then_some(distinct.len()));
            distinct.extend(is_taken.then_some(prepared));
        }
        let Some(written) = write(pool, era, &distinct).await? else {
            pool.ensure_era().await?;
            return Ok(vec![Committed::No; turns.len()]);
        };
        Ok(indexes.into_iter().map(|index| index.map_or(Committed::No, |index| written.outcome_at(index))).collect())
    }
}

struct Written {
    /// Counted from 1, and negated when more turns wait.
    places: Vec<i32>,
    base: i64,
}

impl Written {
    fn outcome_at(&self, index: usize) -> Committed {
        match self.places.iter().find(|place| place.unsigned_abs() as usize == index + 1) {
            Some(place) => Committed::Yes { position: self.base + i64::from(place.abs()), more_waiting: *place < 0 },
            None => Committed::No,
        }
    }
}

/// `None` when `era` has ended.
async fn write(connection: impl PgExecutor<'_>, era: Era, batch: &[&Prepared]) -> Result<Option<Written>> {
    let turns: &[&TurnCommit] = &column(batch, |prepared| &*prepared.turn);
    // All the starts, then all the ends.
    let ranges = |range: fn(&TurnCommit) -> &Range<i32>| {
        [column(turns, |turn| range(turn).start), column(turns, |turn| range(turn).end)].concat()
    };
    let vault = || {
        (1..)
            .zip(turns)
            .flat_map(|(place, turn)| turn.vault.iter().map(move |(id, sealed)| (place, *id, sealed.as_slice())))
    };
    let journal = || {
        (1..).zip(turns).flat_map(|(place, turn)| {
            turn.journal.iter().map(move |(call, sealed)| (place, call.as_str(), sealed.as_slice()))
        })
    };
    let (vault_places, vault_ids, vault_sealed): (Vec<i32>, Vec<_>, Vec<_>) = vault().collect();
    let (journal_places, journal_calls, journal_sealed): (Vec<i32>, Vec<_>, Vec<_>) = journal().collect();
    let (memory_places, swaps): (Vec<i32>, Vec<&MemorySwap>) =
        (1..).zip(batch).flat_map(|(place, prepared)| prepared.memory.iter().map(move |swap| (place, swap))).collect();
    let (owners, projects, paths) = memory::columns(swaps.iter().map(|swap| &swap.place));
    let notifying: Vec<i32> = (1..).zip(turns).filter(|(_, turn)| turn.notifies).map(|(place, _)| place).collect();
    let (thread_places, threads): (Vec<i32>, Vec<_>) =
        (1..).zip(turns).filter_map(|(place, turn)| Some((place, turn.thread()?))).collect();
    let statement = "SELECT * FROM commit_turns($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, $32, $33, $34, $35, $36, $37, $38, $39, $40, $41, $42, $43, $44, $45)";
    let query = sqlx::query_as(statement)
        .bind(column(turns, |turn| turn.tenant.0))
        .bind(column(turns, |turn| turn.conversation))
        .bind(column(turns, |turn| turn.turn))
        .bind(column(turns, |turn| turn.epoch))
        .bind(column(turns, |turn| turn.status))
        .bind(column(turns, |turn| turn.agent.as_str()))
        .bind(column(turns, |turn| turn.state.as_str()))
        .bind(ranges(|turn| &turn.events))
        .bind(ranges(|turn| &turn.messages))
        .bind(ranges(|turn| &turn.trace_events))
        .bind(column(turns, |turn| turn.shape))
        .bind(column(turns, |turn| turn.trace_id))
        .bind(column(turns, |turn| turn.claim.as_ref().map(|claim| claim.key.as_slice())))
        .bind(column(turns, |turn| turn.claim.as_ref().map(|claim| claim.digest.as_slice())))
        .bind(column(turns, |turn| turn.events_json.as_str()))
        .bind(column(turns, |turn| turn.trace_json.as_str()))
        .bind(column(turns, |turn| turn.creates.as_ref().map(|new| new.project.as_str())))
        .bind(column(turns, |turn| turn.creates.as_ref().map(|new| new.version_id)))
        .bind(column(turns, |turn| turn.user_id.as_deref()))
        .bind(column(turns, |turn| turn.creates.as_ref().map(|new| new.wrapped_key.as_slice())))
        .bind(column(turns, |turn| turn.creates.as_ref().and_then(|new| new.name)))
        .bind(vault_places)
        .bind(vault_ids)
        .bind(vault_sealed)
        .bind(journal_places)
        .bind(journal_calls)
        .bind(journal_sealed)
        .bind(crate::FORMAT)
        .bind(LEASE)
        .bind(era.0)
        .bind(column(turns, |turn| turn.head))
        .bind(column(turns, |turn| turn.spent))
        .bind(notifying)
        .bind(memory_places)
        .bind(owners)
        .bind(projects)
        .bind(paths)
        .bind(column(&swaps, |swap| swap.expected.as_deref()))
        .bind(column(&swaps, |swap| swap.value.as_ref().map(|sealed| sealed.wrapped_key.as_slice())))
        .bind(column(&swaps, |swap| swap.value.as_ref().map(|sealed| sealed.bytes.as_slice())))
        .bind(column(&swaps, |swap| swap.ttl))
        .bind(thread_places)
        .bind(column(&threads, |place| place.thread))
        .bind(column(&threads, |place| place.number))
        .bind(column(&threads, |place| place.sealed_name.as_slice()));
    let (places, base): (Option<Vec<i32>>, Option<i64>) = query.fetch_one(connection).await?;
    Ok(places.zip(base).map(|(places, base)| Written { places, base }))
}

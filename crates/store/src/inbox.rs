//! Turns that wait or call outside: the inbox, the lease that fences a router's writes, and the journal.

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::PgRow;
use sqlx::{PgExecutor, Row};
use uuid::Uuid;

use crate::batch::{Batched, LARGEST_SHARED, SKIP_LOCKED, WAIT, column, one_by_place};
use crate::pool::{Pool, with_timeout};

use crate::{FORMAT, NewConversation, Result, Store, TenantId, TenantStore, dynamic_query};

/// How long a router keeps a conversation without renewing its hold.
pub const LEASE: Duration = Duration::from_secs(10);
/// Turns that may wait in one conversation.
pub const MOST_WAITING: i32 = 100;

/// An idempotency key and the request that it names, both as keyed hashes.
#[derive(Clone, Debug, PartialEq)]
pub struct IdempotencyClaim {
    pub key: Vec<u8>,
    pub digest: Vec<u8>,
}

#[derive(Debug)]
pub enum Accepted {
    /// With the lease's epoch, if the conversation was idle and the caller now holds it.
    New {
        turn: i32,
        epoch: Option<i32>,
        /// The conversation's `head`, for the holder of the lease to check its cached state against.
        head: Option<i64>,
    },
    /// The idempotency key belongs to this earlier turn.
    Known {
        turn: i32,
        digest: Vec<u8>,
    },
    Full,
    NoConversation,
    NewerFormat,
}

#[derive(Debug)]
pub struct WaitingTurn {
    pub lease: Lease,
    pub turn: i32,
    /// As in [`Accepted::New`].
    pub head: Option<i64>,
    pub attempts: i32,
    pub cancelled: bool,
    pub claim: Option<IdempotencyClaim>,
    pub sealed: Vec<u8>,
    pub journal: Vec<(String, Vec<u8>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lease {
    pub tenant: TenantId,
    pub conversation: Uuid,
    pub epoch: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    Cancelled(i32),
    /// The conversation was erased, or another router has it.
    Lost,
}

pub(crate) struct InboxInsert {
    tenant: i32,
    conversation: Uuid,
    claim: Option<IdempotencyClaim>,
    sealed: Vec<u8>,
    takes_lease: bool,
}

/// `None` for a conversation that is locked or gone.
async fn accept(connection: impl PgExecutor<'_>, arrivals: &[Arc<InboxInsert>]) -> Result<Vec<Option<Accepted>>> {
    let statement = "SELECT *, CASE WHEN epoch IS NOT NULL THEN (SELECT head FROM conversations WHERE tenant = ($1)[place] AND id = ($2)[place]) END AS head
        FROM accept_turns($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    let query = sqlx::query(statement)
        .bind(column(arrivals, |arrival| arrival.tenant))
        .bind(column(arrivals, |arrival| arrival.conversation))
        .bind(column(arrivals, |arrival| arrival.claim.as_ref().map(|claim| claim.key.as_slice())))
        .bind(column(arrivals, |arrival| arrival.claim.as_ref().map(|claim| claim.digest.as_slice())))
        .bind(column(arrivals, |arrival| arrival.sealed.as_slice()))
        .bind(column(arrivals, |arrival| arrival.takes_lease));
    let rows = query.bind(LEASE).bind(MOST_WAITING).bind(FORMAT).fetch_all(connection).await?;
    let accepted = |row: &PgRow| match (row.get("number"), row.get("known_digest")) {
        (None, _) => Accepted::Full,
        (Some(-1), _) => Accepted::NewerFormat,
        (Some(turn), Some(digest)) => Accepted::Known { turn, digest },
        (Some(turn), None) => Accepted::New { turn, epoch: row.get("epoch"), head: row.get("head") },
    };
    Ok(one_by_place(arrivals.len(), &rows, accepted))
}

impl Batched for Arc<InboxInsert> {
    type Answer = Option<Accepted>;

    async fn run(pool: &Pool, arrivals: &[Self]) -> Result<Vec<Option<Accepted>>> {
        accept(pool, arrivals).await
    }
}

pub(crate) struct JournalWrite {
    lease: Lease,
    turn: i32,
    entries: Vec<(String, Vec<u8>)>,
}

/// `None` for a turn whose conversation is not held under its lease, or was skipped.
async fn write_journals(pool: &Pool, writes: &[Arc<JournalWrite>], if_locked: &str) -> Result<Vec<Option<()>>> {
    let query = dynamic_query(format!(
        "WITH held AS MATERIALIZED (
            SELECT wanted.* FROM unnest((SELECT $1), (SELECT $2), (SELECT $3), (SELECT $4)) WITH ORDINALITY wanted (tenant, id, epoch, turn, place), LATERAL (
                SELECT FROM conversations WHERE (tenant, id, lease_epoch, done) = (wanted.tenant, wanted.id, wanted.epoch, wanted.turn) FOR SHARE {if_locked}
            ) locked
        ), written AS (
            INSERT INTO journal (tenant, conversation, turn, call, sealed)
            SELECT tenant, id, turn, call, sealed FROM held JOIN unnest((SELECT $5), (SELECT $6), (SELECT $7)) entry (place, call, sealed) USING (place)
            ON CONFLICT (tenant, conversation, turn, call) DO UPDATE SET sealed = excluded.sealed
        )
        SELECT place FROM held"
    ));
    let (places, calls, sealed): (Vec<i64>, Vec<_>, Vec<_>) = (1..)
        .zip(writes)
        .flat_map(|(place, write)| write.entries.iter().map(move |(call, sealed)| (place, &**call, &**sealed)))
        .collect();
    let query = query
        .bind(column(writes, |write| write.lease.tenant.0))
        .bind(column(writes, |write| write.lease.conversation))
        .bind(column(writes, |write| write.lease.epoch))
        .bind(column(writes, |write| write.turn));
    let rows = query.bind(places).bind(calls).bind(sealed).fetch_all(pool).await?;
    Ok(one_by_place(writes.len(), &rows, |_| ()))
}

impl Batched for Arc<JournalWrite> {
    type Answer = Option<()>;

    async fn run(pool: &Pool, writes: &[Self]) -> Result<Vec<Option<()>>> {
        write_journals(pool, writes, SKIP_LOCKED).await
    }
}

/// The columns of a `begun_turn` that is named `begun`, and its conversation's head.
pub(crate) const BEGUN: &str =
    "begun.*, (SELECT head FROM conversations c WHERE (c.tenant, c.id) = (begun.tenant, begun.conversation)) AS head";

pub(crate) fn waiting(row: &PgRow) -> WaitingTurn {
    let calls: Vec<String> = row.get("calls");
    WaitingTurn {
        lease: Lease {
            tenant: TenantId(row.get("tenant")),
            conversation: row.get("conversation"),
            epoch: row.get("epoch"),
        },
        turn: row.get("turn"),
        head: row.get("head"),
        attempts: row.get("attempts"),
        cancelled: row.get("cancelled"),
        claim: Option::zip(row.get("idempotency_key"), row.get("request_digest"))
            .map(|(key, digest)| IdempotencyClaim { key, digest }),
        sealed: row.get("sealed"),
        journal: calls.into_iter().zip(row.get::<Vec<Vec<u8>>, _>("results")).collect(),
    }
}

impl TenantStore {
    pub async fn accept(
        &self,
        conversation: Uuid,
        claim: Option<IdempotencyClaim>,
        sealed: Vec<u8>,
        takes_lease: bool,
    ) -> Result<Accepted> {
        let arrival = Arc::new(InboxInsert { tenant: self.tenant, conversation, claim, sealed, takes_lease });
        if let Some(accepted) = self.batches.arrivals.ask(arrival.clone()).await? {
            return Ok(accepted);
        }
        with_timeout(async {
            let mut transaction = self.pool.holding(self.tenant, conversation).await?;
            let accepted = accept(&mut *transaction, &[arrival]).await?.pop().flatten();
            transaction.commit().await?;
            Ok(accepted.unwrap_or(Accepted::NoConversation))
        })
        .await
    }

    /// Creates a conversation whose start is still to run. With `take_lease`, the caller holds it at epoch 1.
    /// False when its version is no longer the project's current one, or its name is taken.
    pub async fn accept_start(
        &self,
        id: Uuid,
        new: &NewConversation,
        state: &str,
        (sealed, claim): (&[u8], Option<&IdempotencyClaim>),
        take_lease: bool,
    ) -> Result<bool> {
        let statement = "WITH created AS (
                INSERT INTO conversations (tenant, id, version_id, user_id, wrapped_key, accepted, done, lease_epoch, lease_until, format, status, state, name, has_old_turns)
                SELECT $1, $2, version_id, $5, $6, 1, 0, ($10 IS NOT NULL)::int, now() + $10, $7, 'active', $8, $11, false FROM projects WHERE (tenant, name, version_id) = ($1, $3, $4)
                    AND EXISTS (SELECT FROM master_keys WHERE fingerprint = substr($6, 1, 4))
                ON CONFLICT DO NOTHING RETURNING tenant, id, lease_epoch
            ), threaded AS (INSERT INTO thread_conversations SELECT tenant, id, $14, $15, $16 FROM created WHERE $14 IS NOT NULL)
            INSERT INTO inbox (tenant, conversation, turn, attempts, sealed, idempotency_key, request_digest)
            SELECT tenant, id, 0, lease_epoch, $9, $12, $13 FROM created";
        let query = sqlx::query(statement)
            .bind(self.tenant)
            .bind(id)
            .bind(&new.project)
            .bind(new.version_id)
            .bind(&new.user_id)
            .bind(&new.wrapped_key);
        Ok(query
            .bind(FORMAT)
            .bind(state)
            .bind(sealed)
            .bind(take_lease.then_some(LEASE))
            .bind(new.name)
            .bind(claim.map(|claim| &claim.key))
            .bind(claim.map(|claim| &claim.digest))
            .bind(new.thread.as_ref().map(|place| place.thread))
            .bind(new.thread.as_ref().map(|place| place.number))
            .bind(new.thread.as_ref().map(|place| &place.sealed_name))
            .execute(&self.pool)
            .await?
            .rows_affected()
            == 1)
    }

    /// The next turn of a conversation that the caller holds, with its journal so far. Counts as an attempt at it.
    pub async fn begin_waiting(&self, lease: Lease) -> Result<Option<WaitingTurn>> {
        let query = dynamic_query(format!("SELECT {BEGUN} FROM begin_turns(ARRAY[$1], ARRAY[$2], ARRAY[$3]) begun"));
        let query = query.bind(self.tenant).bind(lease.conversation).bind(lease.epoch);
        Ok(query.fetch_optional(&self.pool).await?.as_ref().map(waiting))
    }

    /// The sealed input of a turn that has not committed.
    pub async fn waiting_input(&self, conversation: Uuid, turn: i32) -> Result<Option<Vec<u8>>> {
        let query = sqlx::query_scalar("SELECT sealed FROM inbox WHERE (tenant, conversation, turn) = ($1, $2, $3)");
        Ok(query.bind(self.tenant).bind(conversation).bind(turn).fetch_optional(&self.pool).await?)
    }

    /// Marks the turn that is next to commit, if there is one and it is `turn`. Gives its number.
    pub async fn cancel(&self, conversation: Uuid, turn: Option<i32>) -> Result<Option<i32>> {
        let statement =
            "UPDATE inbox SET cancelled = true WHERE tenant = $1 AND conversation = $2 AND coalesce(turn = $3, true)
            AND turn = (SELECT done FROM conversations WHERE tenant = $1 AND id = $2) RETURNING turn";
        Ok(sqlx::query_scalar(statement)
            .bind(self.tenant)
            .bind(conversation)
            .bind(turn)
            .fetch_optional(&self.pool)
            .await?)
    }

    /// False when another router has taken the conversation, and nothing was written.
    pub async fn write_journal(&self, lease: Lease, turn: i32, entries: Vec<(String, Vec<u8>)>) -> Result<bool> {
        let is_small = entries.iter().map(|(_, sealed)| sealed.len()).sum::<usize>() <= LARGEST_SHARED;
        let write = Arc::new(JournalWrite { lease, turn, entries });
        if is_small && self.batches.journal.try_ask(write.clone()).await?.is_some() {
            return Ok(true);
        }
        Ok(write_journals(&self.pool, &[write], WAIT).await?[0].is_some())
    }
}

impl Store {
    /// Takes up to `most` of these conversations that have waiting turns and no live lease.
    pub async fn claim_waiting(&self, named: &[(TenantId, Uuid)], most: usize) -> Result<Vec<WaitingTurn>> {
        let query = dynamic_query(format!("SELECT {BEGUN} FROM claim_turns($1, $2, $3, $4, $5) begun"))
            .bind(column(named, |(tenant, _)| tenant.0))
            .bind(column(named, |(_, id)| *id));
        Ok(query.bind(most as i64).bind(LEASE).bind(FORMAT).fetch_all(&self.pool).await?.iter().map(waiting).collect())
    }

    /// Holds the leases for `term` from now. A zero term gives them up. Tells of those that need attention.
    pub async fn renew(&self, leases: &[Lease], term: Duration) -> Result<Vec<(Lease, Interruption)>> {
        let statement = "WITH renewed AS (UPDATE conversations c SET lease_until = now() + $4 FROM unnest($1, $2, $3) held (tenant, id, epoch), LATERAL (
                SELECT ctid FROM conversations WHERE (tenant, id, lease_epoch) = (held.tenant, held.id, held.epoch) AND accepted > done FOR NO KEY UPDATE SKIP LOCKED
            ) locked WHERE c.ctid = locked.ctid)
            SELECT * FROM (
                SELECT place, (
                    SELECT coalesce((SELECT turn FROM inbox WHERE (tenant, conversation, turn) = (c.tenant, c.id, c.done) AND cancelled), -1)
                    FROM conversations c WHERE (tenant, id, lease_epoch) = (held.tenant, held.id, held.epoch)
                ) AS cancelled FROM unnest($1, $2, $3) WITH ORDINALITY held (tenant, id, epoch, place)
            ) checked WHERE cancelled IS DISTINCT FROM -1";
        let query = sqlx::query(statement).bind(leases.iter().map(|lease| lease.tenant.0).collect::<Vec<_>>());
        let query = query
            .bind(leases.iter().map(|lease| lease.conversation).collect::<Vec<_>>())
            .bind(leases.iter().map(|lease| lease.epoch).collect::<Vec<_>>());
        let rows = query.bind(term).fetch_all(&self.pool).await?;
        let interruption = |turn: Option<i32>| turn.map_or(Interruption::Lost, Interruption::Cancelled);
        Ok(rows.iter().map(|row| (leases[row.get::<i64, _>(0) as usize - 1], interruption(row.get(1)))).collect())
    }
}

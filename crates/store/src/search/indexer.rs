//! Filling `search_blocks`, behind the commits.

use std::ops::Range;

use sqlx::PgConnection;

use super::block::{self, Block, TsVector};
use crate::{Part, Result, Store, StoreError, TenantStore, TurnRange, TurnText};

/// Gives each word of a turn's stored events, within [`SEARCHED_WORDS`](super::SEARCHED_WORDS).
pub type WordsOf = fn(&str, &mut dyn FnMut(&str));

/// Enough that the statements around a read cost little for each turn.
const TURNS_AT_ONCE: usize = 16 * block::TURNS;

/// A block with no words is still to be built.
type Built = (Range<i64>, Option<TsVector>);

/// `is_tail` says that turns will be added after `range`, so that a block with room for them is left for later.
fn build(range: Range<i64>, is_tail: bool, turns: &Part<TurnText>, words_of: WordsOf) -> Vec<Built> {
    let (mut built, mut block) = (Vec::new(), Block::default());
    let (mut low, mut high) = (range.start, range.start);
    for turn in &turns.items {
        block.begin_turn();
        words_of(&turn.events, &mut |word| block.add(word));
        high = turn.position + 1;
        if block.is_full() {
            built.push((low..high, Some(std::mem::take(&mut block).into_vector())));
            low = high;
        }
    }
    if !block.is_empty() && (turns.is_cut || !is_tail) {
        built.push((low..high, Some(block.into_vector())));
    }
    if turns.is_cut && !is_tail && high < range.end {
        built.push((high..range.end, None));
    }
    built
}

impl Store {
    /// Does a bounded part of each tenant's indexing. True if more may be left.
    pub async fn index_for_search(&self, words_of: WordsOf) -> Result<bool> {
        let statement = "SELECT t.id, due.high FROM tenants t, LATERAL (
                (SELECT NULL::bigint AS high FROM turns WHERE tenant = t.id AND shape IS NOT NULL AND turn > 0
                    AND position >= (SELECT coalesce(max(high), 0) FROM search_blocks WHERE tenant = t.id)
                ORDER BY position OFFSET (SELECT $1) LIMIT 1)
                UNION ALL (SELECT high FROM search_blocks WHERE tenant = t.id AND words IS NULL LIMIT 8)
            ) due";
        let due: Vec<(i32, Option<i64>)> =
            sqlx::query_as(statement).bind(block::TURNS as i64 - 1).fetch_all(&self.pool).await?;
        if due.is_empty() {
            return Ok(false);
        }
        let settled = self.horizon().await?.settled;
        let mut has_more = false;
        for (tenant, cleared) in due {
            // It stays in the server's lane, and so takes none of the tenant's share of the pool.
            let store = TenantStore { pool: self.pool.clone(), batches: self.batches.clone(), tenant };
            let mut transaction = self.pool.begin().await?;
            has_more |= store.index(&mut transaction, cleared, settled, words_of).await?;
            transaction.commit().await?;
        }
        Ok(has_more)
    }
}

impl TenantStore {
    /// Builds the cleared block that ends at `cleared`, or else the blocks after the last.
    async fn index(
        &self,
        connection: &mut PgConnection,
        cleared: Option<i64>,
        settled: i64,
        words_of: WordsOf,
    ) -> Result<bool> {
        // Another router may be at it, or an erasure under way. A block that a crash loses is only built again.
        let lock = "SELECT pg_try_advisory_xact_lock(hashtext('baton search'), $1), set_config('synchronous_commit', 'off', true)";
        if !sqlx::query_scalar::<_, bool>(lock).bind(self.tenant).fetch_one(&mut *connection).await? {
            return Ok(false);
        }
        let start = sqlx::query_scalar(match cleared {
            Some(_) => "DELETE FROM search_blocks WHERE tenant = $1 AND high = $2 AND words IS NULL RETURNING low",
            None => "SELECT coalesce(max(high), 0) FROM search_blocks WHERE tenant = $1 AND $2::bigint IS NULL",
        });
        let Some(start) = start.bind(self.tenant).bind(cleared).fetch_optional(&mut *connection).await? else {
            return Ok(false);
        };
        let range = TurnRange { positions: start..cleared.unwrap_or(settled), conversations: None, descending: false };
        let turns = self.texts_on(connection, &range, TURNS_AT_ONCE).await?;
        let has_more = turns.is_cut || cleared.is_some();
        let built = tokio::task::spawn_blocking(move || build(range.positions, cleared.is_none(), &turns, words_of));
        let built = built.await.map_err(|error| StoreError::Failed(error.to_string()))?;
        let (lows, highs, words): (Vec<_>, Vec<_>, Vec<_>) =
            built.into_iter().map(|(range, words)| (range.start, range.end, words)).collect();
        let insert = sqlx::query("INSERT INTO search_blocks SELECT $1, * FROM unnest($2, $3, $4)").bind(self.tenant);
        insert.bind(lows).bind(highs).bind(words).execute(connection).await?;
        Ok(has_more)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_cover_what_was_read_and_leave_the_rest_to_be_built() {
        for (turns, is_cut, is_tail, expected) in [
            (255, false, true, vec![]),
            (300, false, true, vec![(0..257, true)]),
            (300, true, true, vec![(0..257, true), (257..301, true)]),
            (0, false, false, vec![]),
            (10, false, false, vec![(0..11, true)]),
            (10, true, false, vec![(0..11, true), (11..1_000, false)]),
        ] {
            let turn = |position| TurnText { position, conversation: uuid::Uuid::nil(), events: "word".into() };
            let read = Part { items: (1..=turns).map(turn).collect(), is_cut };
            let built = build(0..1_000, is_tail, &read, |events, add| add(events));
            assert_eq!(Vec::from_iter(built.into_iter().map(|(range, words)| (range, words.is_some()))), expected);
        }
    }
}

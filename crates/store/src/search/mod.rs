//! The index of words. It only narrows down which turns a search has to read; `migrations/0010_search.sql` describes it.

mod block;
mod indexer;

use std::ops::Range;

use sqlx::Row;
use uuid::Uuid;

pub use self::block::{SEARCHED_WORD_BYTES, SEARCHED_WORDS};
pub use self::indexer::WordsOf;
use crate::{Result, TenantStore, dynamic_query};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SearchTerm {
    pub word: String,
    /// Whether a longer word that starts with it matches too.
    pub is_prefix: bool,
}

/// Asks for one turn that has all the terms.
fn tsquery(terms: &[SearchTerm]) -> String {
    let quoted = |term: &SearchTerm| {
        let word = term.word.replace('\\', "\\\\").replace('\'', "''");
        format!("'{word}'{}", if term.is_prefix { ":*" } else { "" })
    };
    terms.iter().map(quoted).collect::<Vec<_>>().join(" <0> ")
}

impl TenantStore {
    /// The first stretches of `positions`, in order, each with whether it may hold a turn that has all the terms.
    /// No turn lies between them.
    pub async fn search_ranges(
        &self,
        terms: &[SearchTerm],
        positions: &Range<i64>,
        descending: bool,
    ) -> Result<Vec<(Range<i64>, bool)>> {
        let in_order = if descending { "ORDER BY high DESC LIMIT 256" } else { "ORDER BY high LIMIT 256" };
        // The block that holds the range's end is the last to read.
        let query = dynamic_query(format!(
            "SELECT greatest(low, $2), least(high, $3), coalesce(words @@ (SELECT $4::text::tsquery), true) FROM (
                (SELECT low, high, words FROM search_blocks WHERE tenant = $1 AND high > $2
                    AND high <= (SELECT coalesce(min(high), $3) FROM search_blocks WHERE tenant = $1 AND high >= $3) {in_order})
                UNION ALL SELECT coalesce(max(high), 0), {end}, NULL FROM search_blocks WHERE tenant = $1
            ) blocks WHERE low < $3 {in_order}",
            end = i64::MAX
        ));
        let query = query.bind(self.tenant).bind(positions.start).bind(positions.end).bind(tsquery(terms));
        let rows = query.fetch_all(&self.pool).await?;
        Ok(rows.iter().map(|row| (row.get(0)..row.get(1), row.get(2))).collect())
    }

    /// The conversations whose ids end in these bytes. An index for it would cost every commit more than this walk
    /// along the primary key costs the rare search.
    pub async fn conversations_ending(&self, ending: [u8; 4]) -> Result<Vec<Uuid>> {
        let statement =
            "SELECT id FROM (SELECT id FROM conversations WHERE tenant = $1 ORDER BY id DESC LIMIT 5000000) newest
            WHERE substr(uuid_send(id), 13) = $2";
        Ok(sqlx::query_scalar(statement).bind(self.tenant).bind(ending.as_slice()).fetch_all(&self.pool).await?)
    }
}

//! Reading a filtered page from the rows that come next.
//!
//! Most filters match often, and their page is a short walk from the cursor. Only when the walk finds too little does
//! a list turn to its indexes by version or shape, which take a probe for each of those.

use sqlx::Row;
use sqlx::postgres::PgRow;

/// Gives up to `limit` of the first rows of `all` that match. If the walk is cut short, the last row does not match.
pub(crate) fn query(all: &str, matches: &str, in_order: &str, limit: &str) -> String {
    let walked = format!("(200 + 5 * {limit})");
    format!(
        "SELECT *, nth < {walked} AS matches FROM (
            SELECT *, row_number() OVER ({in_order} ROWS CURRENT ROW) AS nth FROM ({all} {in_order} LIMIT {walked}) walked OFFSET 0
        ) numbered WHERE nth = {walked} OR ({matches}) {in_order} LIMIT {limit}"
    )
}

/// Whether these rows are the whole page.
pub(crate) fn is_whole(rows: &[PgRow]) -> bool {
    rows.last().is_none_or(|row| row.get("matches"))
}

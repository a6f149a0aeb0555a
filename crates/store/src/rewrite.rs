//! Rewrites a conversation's earlier turns and cases, inside the commit of the turn that calls for it.

use sqlx::PgConnection;

use crate::{READ_BYTES, Result, StoreError, TurnCommit};

/// Each takes stored JSON, and gives what replaces it.
pub trait Rewrite: Send + Sync {
    fn events(&self, json: &str) -> serde_json::Result<String>;
    fn trace(&self, json: &str) -> serde_json::Result<String>;
    fn case(&self, json: &str) -> serde_json::Result<String>;
}

fn unreadable(error: serde_json::Error) -> StoreError {
    StoreError::Failed(format!("an earlier turn could not be read: {:?}", error.classify()))
}

pub(crate) async fn apply(connection: &mut PgConnection, commit: &TurnCommit, rewrite: &dyn Rewrite) -> Result<()> {
    let (tenant, conversation) = (commit.tenant.0, commit.conversation);
    let read = "SELECT turn, events, trace FROM (
            SELECT turn, events, trace, sum(octet_length(events) + octet_length(trace))
                OVER (ORDER BY turn ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
            FROM turns WHERE tenant = $1 AND conversation = $2 AND turn >= $3 AND turn < $4 ORDER BY turn LIMIT 1000
        ) sized WHERE coalesce(before, 0) < $5 ORDER BY turn";
    let write =
        "UPDATE turns SET events = new.events, trace = new.trace FROM unnest($3, $4, $5) new (turn, events, trace)
        WHERE tenant = $1 AND conversation = $2 AND turns.turn = new.turn";
    let mut next = 0;
    while next < commit.turn {
        let query = sqlx::query_as(read).bind(tenant).bind(conversation).bind(next).bind(commit.turn);
        let rows: Vec<(i32, String, String)> = query.bind(READ_BYTES as i64).fetch_all(&mut *connection).await?;
        next = rows.last().map_or(commit.turn, |(turn, _, _)| turn + 1);
        let mut changed: (Vec<i32>, Vec<String>, Vec<String>) = Default::default();
        for (turn, events, trace) in rows {
            let new_events = rewrite.events(&events).map_err(unreadable)?;
            let new_trace = rewrite.trace(&trace).map_err(unreadable)?;
            changed.extend((new_events != events || new_trace != trace).then_some((turn, new_events, new_trace)));
        }
        let query = sqlx::query(write).bind(tenant).bind(conversation);
        query.bind(changed.0).bind(changed.1).bind(changed.2).execute(&mut *connection).await?;
    }

    let read = "SELECT number, details FROM escalations
        WHERE tenant = $1 AND conversation = $2 AND number > $3 ORDER BY number LIMIT 1";
    let write = "UPDATE escalations SET details = $4 WHERE tenant = $1 AND conversation = $2 AND number = $3";
    let mut last = 0;
    loop {
        let query = sqlx::query_as::<_, (i32, String)>(read).bind(tenant).bind(conversation).bind(last);
        let Some((number, details)) = query.fetch_optional(&mut *connection).await? else { return Ok(()) };
        let query = sqlx::query(write).bind(tenant).bind(conversation).bind(number);
        query.bind(rewrite.case(&details).map_err(unreadable)?).execute(&mut *connection).await?;
        last = number;
    }
}

//! When each wait for a remote agent's callback runs out.

use sqlx::PgConnection;
use uuid::Uuid;

use crate::{Result, Store, TenantId, TurnCommit};

pub enum DeadlineChange {
    /// `expires` is in milliseconds since 1970.
    Set {
        callback: String,
        expires: i64,
    },
    Clear,
}

pub struct OverdueCallback {
    pub tenant: TenantId,
    pub conversation: Uuid,
    pub callback: String,
}

pub(crate) async fn apply(connection: &mut PgConnection, turn: &TurnCommit, change: &DeadlineChange) -> Result<()> {
    let of_turn = |statement: &'static str| sqlx::query(statement).bind(turn.tenant.0).bind(turn.conversation);
    let query = match change {
        DeadlineChange::Set { callback, expires } => {
            let statement = "INSERT INTO callback_deadlines VALUES ($1, $2, $3, to_timestamp($4::bigint / 1000.0))
                ON CONFLICT (tenant, conversation) DO UPDATE SET callback = excluded.callback, due_at = excluded.due_at";
            of_turn(statement).bind(callback).bind(expires)
        }
        DeadlineChange::Clear => of_turn("DELETE FROM callback_deadlines WHERE tenant = $1 AND conversation = $2"),
    };
    query.execute(connection).await?;
    Ok(())
}

impl Store {
    /// Each comes due again in a minute, unless a turn has ended its wait by then.
    pub async fn claim_overdue_callbacks(&self, most: usize) -> Result<Vec<OverdueCallback>> {
        let statement = "UPDATE callback_deadlines SET due_at = now() + interval '1 minute'
            WHERE ctid = ANY (ARRAY(SELECT ctid FROM callback_deadlines WHERE due_at <= now() ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED))
            RETURNING tenant, conversation, callback";
        let rows: Vec<(i32, Uuid, String)> = sqlx::query_as(statement).bind(most as i64).fetch_all(&self.pool).await?;
        let overdue =
            |(tenant, conversation, callback)| OverdueCallback { tenant: TenantId(tenant), conversation, callback };
        Ok(rows.into_iter().map(overdue).collect())
    }
}

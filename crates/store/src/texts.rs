//! Reading the messages of many conversations' turns at once, for searches and previews.

use std::ops::Range;

use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{PgConnection, Postgres, Row};
use uuid::Uuid;

use crate::{Part, READ_BYTES, Result, TenantStore, dynamic_query};

pub struct TurnText {
    pub position: i64,
    pub conversation: Uuid,
    pub events: String,
}

/// The turns to read, of those that follow a conversation's start.
#[derive(Clone, Debug)]
pub struct TurnRange<'a> {
    pub positions: Range<i64>,
    /// `None` for all of the tenant's.
    pub conversations: Option<&'a [Uuid]>,
    pub descending: bool,
}

const TURNS_IN_A_READ: usize = 1_024;

/// A large turn is left out, and read by itself while there is room for it.
const COLUMNS: &str = "position, conversation, turn, CASE WHEN octet_length(events) <= 8192 THEN events END";

impl TenantStore {
    /// The first turns of the range, in order of position.
    pub async fn texts(&self, range: &TurnRange<'_>) -> Result<Part<TurnText>> {
        let mut transaction = self.pool.begin().await?;
        let texts = self.texts_on(&mut transaction, range, TURNS_IN_A_READ).await?;
        transaction.roll_back().await?;
        Ok(texts)
    }

    pub(crate) async fn texts_on(
        &self,
        connection: &mut PgConnection,
        range: &TurnRange<'_>,
        most: usize,
    ) -> Result<Part<TurnText>> {
        let turns = match range.conversations {
            None => "turns WHERE tenant = $1 AND shape IS NOT NULL AND $4::uuid[] IS NULL AND",
            Some(_) => {
                "unnest($4) wanted (id), LATERAL (SELECT * FROM turns WHERE (tenant, conversation) = ($1, id) OFFSET 0) own WHERE"
            }
        };
        let direction = if range.descending { "DESC" } else { "ASC" };
        // The subquery hides the limit. Postgres would sort the whole range when its statistics say that it is shorter.
        let query = dynamic_query(format!(
            "SELECT {COLUMNS} FROM {turns} turn > 0 AND position >= $2 AND position < $3
            ORDER BY position {direction} LIMIT (SELECT {most})"
        ));
        let query = query.bind(self.tenant).bind(range.positions.start).bind(range.positions.end);
        let texts = self.read_texts(connection, query.bind(range.conversations)).await?;
        Ok(Part { is_cut: texts.is_cut || texts.items.len() == most, ..texts })
    }

    /// For each conversation and turn number, in the same order, the first turn from there on that has a message.
    pub async fn texts_from(&self, turns: &[(Uuid, i32)]) -> Result<Part<TurnText>> {
        let (conversations, numbers): (Vec<Uuid>, Vec<i32>) = turns.iter().copied().unzip();
        let query = dynamic_query(format!(
            "SELECT found.* FROM unnest($2, $3) WITH ORDINALITY wanted (id, first, place), LATERAL (
                SELECT {COLUMNS} FROM turns WHERE (tenant, conversation) = ($1, id) AND turn >= first AND end_message > first_message
                ORDER BY turn LIMIT 1
            ) found ORDER BY place"
        ));
        let mut transaction = self.pool.begin().await?;
        let texts =
            self.read_texts(&mut transaction, query.bind(self.tenant).bind(conversations).bind(numbers)).await?;
        transaction.roll_back().await?;
        Ok(texts)
    }

    async fn read_texts(
        &self,
        connection: &mut PgConnection,
        query: Query<'_, Postgres, PgArguments>,
    ) -> Result<Part<TurnText>> {
        let rows = query.fetch_all(&mut *connection).await?;
        let (mut items, mut bytes) = (Vec::with_capacity(rows.len()), 0);
        for row in rows {
            if bytes > READ_BYTES {
                return Ok(Part { items, is_cut: true });
            }
            let conversation: Uuid = row.get(1);
            let mut events: Option<String> = row.get(3);
            if events.is_none() {
                let alone =
                    sqlx::query_scalar("SELECT events FROM turns WHERE (tenant, conversation, turn) = ($1, $2, $3)");
                let alone = alone.bind(self.tenant).bind(conversation).bind(row.get::<i32, _>(2));
                events = alone.fetch_optional(&mut *connection).await?;
            }
            // It may have been erased meanwhile.
            let events = events.unwrap_or_else(|| "[]".into());
            bytes += events.len();
            items.push(TurnText { position: row.get(0), conversation, events });
        }
        Ok(Part { items, is_cut: false })
    }
}

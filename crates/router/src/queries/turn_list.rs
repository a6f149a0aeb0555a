//! Listing turns across conversations, with what was said in each and what went wrong.

use std::collections::HashMap;

use baton_engine::{Event, Role, TraceEvent};
use baton_store::{Page, Part, TenantId, TraceFilter};
use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::queries::search::shortened;
use crate::{Result, Router, TraceCursor, TraceRecord, TurnMark};

const FAILURES_SHOWN: usize = 5;

pub struct ListedTurn {
    pub position: i64,
    pub conversation: Uuid,
    pub turn: i32,
    pub at: DateTime<Utc>,
    /// The start of the customer's message, and of the last reply.
    pub message: Option<String>,
    pub reply: Option<String>,
    pub failures: Vec<TraceRecord>,
}

impl Router {
    /// The cursor is a turn's position and number.
    pub async fn marked_turns(
        &self,
        tenant: TenantId,
        mark: TurnMark,
        filter: TraceFilter,
        page: Page<(i64, i32)>,
    ) -> Result<Part<ListedTurn>> {
        let (store, facets) = (self.store.tenant(tenant), mark.facets());
        let filter = TraceFilter { kind: Some(facets.kind.into()), outcome: Some(facets.outcome.into()), ..filter };
        let (mut rows, _) = store.traces(&filter, Page { limit: page.limit + 1, ..page }).await?;
        rows.items.retain(|row| Some(row.position) != page.after.map(|(position, _)| position));
        let texts =
            store.texts_from(&Vec::from_iter(rows.items.iter().map(|row| (row.conversation, row.turn)))).await?;
        if texts.is_cut {
            rows.items.truncate(texts.items.len());
        }
        let texts_are_cut = texts.is_cut;
        let events: HashMap<i64, String> = texts.items.into_iter().map(|text| (text.position, text.events)).collect();

        let mut items = Vec::new();
        for row in rows.items {
            let said: Vec<Event> = serde_json::from_str(events.get(&row.position).map_or("[]", String::as_str))?;
            let last_of = |roles: &[Role]| {
                let message = said.iter().filter_map(Event::message).rfind(|message| roles.contains(&message.role))?;
                Some(shortened(message.text.as_stored()))
            };
            let trace: Vec<TraceEvent> = serde_json::from_str(&row.trace)?;
            let failures = (row.first_trace_event..).zip(trace).filter(|(_, event)| event.is_failure());
            let record = |(seq, event)| TraceRecord {
                cursor: TraceCursor { position: row.position, turn: row.turn, seq },
                conversation: row.conversation,
                at: row.at,
                trace_id: row.trace_id,
                event,
            };
            items.push(ListedTurn {
                position: row.position,
                conversation: row.conversation,
                turn: row.turn,
                at: row.at,
                message: last_of(&[Role::User]),
                reply: last_of(&[Role::Assistant, Role::Human]),
                failures: failures.take(FAILURES_SHOWN).map(record).collect(),
            });
        }
        Ok(Part { items, is_cut: rows.is_cut || texts_are_cut })
    }
}

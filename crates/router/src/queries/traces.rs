//! The traces query.

use baton_engine::TraceEvent;
use baton_store::{Page, Part, TenantId, TraceFilter, TraceNotices};
use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::commit::facets;
use crate::{Result, Router};

/// Where an event stands among all of a tenant's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TraceCursor {
    pub position: i64,
    pub turn: i32,
    pub seq: i32,
}

pub struct TraceRecord {
    pub cursor: TraceCursor,
    pub conversation: Uuid,
    pub at: DateTime<Utc>,
    pub trace_id: Uuid,
    pub event: TraceEvent,
}

impl Router {
    pub async fn traces(
        &self,
        tenant: TenantId,
        filter: &TraceFilter,
        page: Page<TraceCursor>,
    ) -> Result<(Part<TraceRecord>, TraceNotices)> {
        // Every turn found has a matching event, except that the cursor's own may have none left.
        let turns = Page {
            after: page.after.map(|cursor| (cursor.position, cursor.turn)),
            limit: page.limit + 1,
            descending: page.descending,
        };
        let (rows, notices) = self.store.tenant(tenant).traces(filter, turns).await?;
        let mut records = Vec::new();
        for row in rows.items {
            let events: Vec<TraceEvent> = serde_json::from_str(&row.trace)?;
            let mut numbered: Vec<(i32, TraceEvent)> =
                (row.first_trace_event..).zip(events).filter(|(_, event)| filter.admits(facets(event))).collect();
            if page.descending {
                numbered.reverse();
            }
            for (seq, event) in numbered {
                let cursor = TraceCursor { position: row.position, turn: row.turn, seq };
                if page.after.is_none_or(|after| if page.descending { cursor < after } else { cursor > after }) {
                    records.push(TraceRecord {
                        cursor,
                        conversation: row.conversation,
                        at: row.at,
                        trace_id: row.trace_id,
                        event,
                    });
                }
            }
            if records.len() >= page.limit {
                break;
            }
        }
        records.truncate(page.limit);
        Ok((Part { items: records, is_cut: rows.is_cut }, notices))
    }
}

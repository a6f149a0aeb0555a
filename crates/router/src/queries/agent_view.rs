//! What one agent could see, read back from the stored messages and receipts.

use baton_engine::{Event, Message, Ranges, Role};
use baton_store::{Page, TenantId, TraceFilter};
use uuid::Uuid;

use crate::{Error, Result, Router, TraceRecord};

const NEWEST_TURNS: usize = 1_000;
const NEWEST_RECEIPTS: usize = 10_000;

pub struct VisibleMessage {
    pub turn: i32,
    pub message: Message,
    pub crossed: bool,
}

pub struct View {
    /// Earlier turns are left out.
    pub first_turn: i32,
    pub seen: Vec<VisibleMessage>,
    pub received: Vec<TraceRecord>,
}

impl Router {
    pub async fn view_of(&self, tenant: TenantId, id: Uuid, agent: &str) -> Result<View> {
        let deployed = self.version(tenant, self.row(tenant, id).await?.version_id).await?;
        let agents = &deployed.project.program.agents;
        if !agents.contains_key(agent) && agents.values().flat_map(|own| own.targets()).all(|target| target != agent) {
            return Err(Error::NotFound("agent"));
        }
        let filter = TraceFilter { conversation: Some(id), target: Some(agent.into()), ..TraceFilter::default() };
        let (traces, _) =
            self.traces(tenant, &filter, Page { after: None, limit: NEWEST_RECEIPTS, descending: true }).await?;
        let mut received = traces.items;
        // A message may have crossed under any later receipt, so the view goes back no further than those do.
        let oldest = received.last().filter(|_| traces.is_cut || received.len() == NEWEST_RECEIPTS);
        let first_known = oldest.map_or(0, |oldest| oldest.cursor.turn + 1);
        received.retain(|record| record.event.gives_to_target());
        received.reverse();
        let given: Vec<Ranges> = received.iter().filter_map(|record| record.event.messages_given()).collect();

        let mut turns =
            self.turns(tenant, id, Page { after: None, limit: NEWEST_TURNS, descending: true }).await?.items;
        turns.retain(|turn| turn.turn() >= first_known);
        let mut seen = Vec::new();
        for turn in turns.iter().rev() {
            for (number, message) in
                (turn.record.first_message..).zip(turn.record.events.iter().filter_map(Event::message))
            {
                // A person at the desk writes into the thread of the agent that escalated.
                let holder = if message.role == Role::Human { turn.agent() } else { &message.agent };
                let is_own = holder == agent && !message.unheard;
                if is_own || given.iter().any(|ranges| ranges.contains(number)) {
                    seen.push(VisibleMessage { turn: turn.turn(), message: message.clone(), crossed: !is_own });
                }
            }
        }
        Ok(View { first_turn: turns.last().map_or(first_known, |oldest| oldest.turn()), seen, received })
    }
}

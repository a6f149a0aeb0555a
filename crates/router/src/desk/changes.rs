//! What a turn changes at the desk. It commits with the turn.

use baton_abl::program::Priority;
use baton_engine::{DeskChange, Event, Role};
use baton_store::{EscalationChange, EscalationStep, SupportAgent};

use crate::Result;
use crate::turn::session::Session;

fn urgency(priority: Priority) -> i16 {
    match priority {
        Priority::Critical => 0,
        Priority::High => 1,
        Priority::Medium => 2,
        Priority::Low => 3,
    }
}

/// `session` is as it was before the turn, and `by` is the person at the desk whose input the turn took.
pub(crate) fn escalation_changes(
    session: &Session,
    events: &[Event],
    desk: Vec<DeskChange>,
    by: Option<SupportAgent>,
) -> Result<Vec<EscalationChange>> {
    let mut changes = Vec::new();
    if let Some(number) = session.state.open_case() {
        for (place, message) in (session.state.messages as i32..).zip(events.iter().filter_map(Event::message)) {
            let kind = match (message.role, &by) {
                (Role::User, _) => EscalationStep::CustomerWrote { message: place },
                (Role::Human, Some(by)) => EscalationStep::Replied { message: place, by: by.clone() },
                _ => continue,
            };
            changes.push(EscalationChange { number: number as i32, kind, notifies: false });
        }
    }
    for change in desk {
        let (number, connection, kind) = match change {
            DeskChange::Opened(case) => {
                let opened = EscalationStep::Opened {
                    details: serde_json::to_string(&case)?,
                    project: session.deployed.version.project.clone(),
                    urgency: urgency(case.priority),
                };
                (case.number, case.connection, opened)
            }
            DeskChange::Resolved { number, decision, connection } => {
                (number, connection, EscalationStep::Resolved { decision, by: by.clone() })
            }
        };
        let notifies = session.deployed.project.program.settings.desk_of(connection.as_deref()).webhook.is_some();
        changes.push(EscalationChange { number: number as i32, kind, notifies });
    }
    Ok(changes)
}

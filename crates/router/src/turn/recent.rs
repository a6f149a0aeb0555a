//! A conversation's last turns, kept with its session so that a model request need not read them from Postgres.

use std::collections::VecDeque;
use std::sync::Arc;

use baton_engine::{Message, Ranges};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::queries::conversations::TurnRecord;

/// Every session may keep this much. More comes out of a budget that all sessions share.
const FREE_BYTES: usize = 2 << 10;
const MOST_BYTES: usize = 128 << 10;

/// Consecutive turns, up to the last one committed.
#[derive(Default)]
pub(crate) struct RecentTurns {
    /// Each with its stored size.
    turns: VecDeque<(Arc<TurnRecord>, usize)>,
    bytes: usize,
    permit: Option<OwnedSemaphorePermit>,
}

impl RecentTurns {
    /// Adds the turn that has just committed, and forgets the oldest ones that there is no room for.
    pub fn push(&mut self, turn: Arc<TurnRecord>, bytes: usize, budget: &Arc<Semaphore>) {
        self.turns.push_back((turn, bytes));
        self.bytes += bytes;
        self.shrink_to(MOST_BYTES);
        self.permit = None;
        if self.bytes > FREE_BYTES {
            self.permit = budget.clone().try_acquire_many_owned(self.bytes as u32).ok();
        }
        if self.permit.is_none() {
            self.shrink_to(FREE_BYTES);
        }
    }

    fn shrink_to(&mut self, most_bytes: usize) {
        while self.bytes > most_bytes
            && let Some((_, bytes)) = self.turns.pop_front()
        {
            self.bytes -= bytes;
        }
    }

    /// The messages with these numbers, oldest first. `None` unless all of them are here.
    pub fn messages(&self, numbers: &Ranges) -> Option<Vec<(u32, Message)>> {
        let (oldest, _) = self.turns.front()?;
        if !numbers.within(0, oldest.first_message).is_empty() {
            return None;
        }
        let all = self.turns.iter().flat_map(|(turn, _)| turn.messages());
        let wanted = all.filter(|(number, _)| numbers.contains(*number));
        Some(wanted.map(|(number, message)| (number, message.clone())).collect())
    }
}

#[cfg(test)]
mod tests {
    use baton_engine::{Event, Status};

    use super::*;

    /// A turn with one message, which has the turn's number.
    fn turn(number: u32) -> Arc<TurnRecord> {
        Arc::new(TurnRecord {
            turn: number as i32,
            position: 0,
            at: Default::default(),
            first_event: 0,
            first_message: number,
            status: Status::Active,
            agent: "A".into(),
            events: vec![Event::Message(Message::default())],
        })
    }

    #[test]
    fn it_gives_all_that_is_asked_for_or_nothing() {
        for (turn_bytes, budget, first_wanted, expected) in [
            (100, 0, 0, Some(vec![0, 1, 2, 3])),
            (100, 0, 2, Some(vec![2, 3])),
            (FREE_BYTES / 2, 0, 2, Some(vec![2, 3])),
            (FREE_BYTES / 2, 0, 1, None),
            (FREE_BYTES / 2, MOST_BYTES, 0, Some(vec![0, 1, 2, 3])),
            (MOST_BYTES, MOST_BYTES, 3, Some(vec![3])),
            (MOST_BYTES, MOST_BYTES, 2, None),
            (MOST_BYTES + 1, 2 * MOST_BYTES, 3, None),
        ] {
            let (mut recent, budget) = (RecentTurns::default(), Arc::new(Semaphore::new(budget)));
            (0..4).for_each(|number| recent.push(turn(number), turn_bytes, &budget));
            let found = recent.messages(&Ranges::between(first_wanted, 4));
            let numbers = found.map(|messages| Vec::from_iter(messages.into_iter().map(|(number, _)| number)));
            assert_eq!(numbers, expected, "turns of {turn_bytes} bytes, from {first_wanted}");
        }
    }
}

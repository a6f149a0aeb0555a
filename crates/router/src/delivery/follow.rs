//! Following a conversation: every committed turn after a cursor, once and in order, and deltas as they come.

use std::collections::VecDeque;
use std::sync::Arc;

use baton_engine::Refusal;
use baton_privacy::DataKey;
use baton_store::{Era, Part, TenantId};
use tokio::sync::broadcast::Receiver;
use uuid::Uuid;

use crate::delivery::drafts::Progress;
use crate::delivery::hub::{DELTA, Signal};
use crate::{Address, Delta, Error, Result, Router, RunningMessage, Submitted, Task, TurnView};

/// The code for a stream or a cursor whose turns the database has lost.
pub const HISTORY_REWOUND: &str = "history_rewound";

fn history_rewound() -> Error {
    let why = "the database has lost events that you have read; read the conversation again from its start";
    Error::Refused(Refusal::new(HISTORY_REWOUND, why))
}

/// Names a stored event. A `seq` alone does not, since it is given out again once a failover has lost its event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EventCursor {
    pub seq: i32,
    pub(crate) position: i64,
}

impl EventCursor {
    pub fn parse(text: &str) -> Option<EventCursor> {
        let (seq, position) = text.split_once('.')?;
        Some(EventCursor { seq: seq.parse().ok()?, position: position.parse().ok()? })
    }
}

impl std::fmt::Display for EventCursor {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}.{}", self.seq, self.position)
    }
}

pub enum LiveEvent {
    Turn(TurnView),
    Delta(Arc<Delta>),
}

pub struct Follower {
    router: Arc<Router>,
    address: Address,
    signals: Receiver<Signal>,
    /// Opens the deltas that other replicas send.
    key: Arc<DataKey>,
    next_turn: i32,
    /// The database may hold turns that no signal will bring.
    behind: bool,
    read: VecDeque<TurnView>,
    /// The era in which the fields below were last known to hold.
    era: Era,
    /// The position of the turn before `next_turn`, if the client has had that turn.
    last_position: Option<i64>,
    /// The last turn that this client's own message was accepted as.
    own_turn: Option<i32>,
    progress: Progress,
    /// The client has missed some text, and gets no more until the whole draft has come.
    awaits_draft: bool,
    /// Whether it gets a reply from its start, even if it joins in the middle.
    wants_whole_replies: bool,
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.router.hub.followers.unsubscribe(self.address);
    }
}

impl Router {
    /// Catches whatever happens from now on, once it is told where to start.
    pub(crate) fn follow(self: &Arc<Self>, address: Address, key: Arc<DataKey>) -> Follower {
        let signals = self.hub.followers.subscribe(address);
        Follower {
            router: self.clone(),
            address,
            signals,
            key,
            next_turn: 0,
            behind: false,
            read: VecDeque::new(),
            era: self.store.era(),
            last_position: None,
            own_turn: None,
            progress: Progress::default(),
            awaits_draft: false,
            wants_whole_replies: false,
        }
    }

    /// The cursor of a conversation's event, if it has one with this number.
    pub async fn cursor_of(&self, tenant: TenantId, id: Uuid, seq: i32) -> Result<Option<EventCursor>> {
        let position = self.store.tenant(tenant).position_of_event(id, seq).await?;
        Ok(position.map(|position| EventCursor { seq, position }))
    }

    /// Refuses a cursor whose event the database no longer has.
    pub async fn check_cursor(&self, tenant: TenantId, id: Uuid, cursor: EventCursor) -> Result<()> {
        if self.cursor_of(tenant, id, cursor.seq).await? == Some(cursor) { Ok(()) } else { Err(history_rewound()) }
    }

    /// Starts at the turn that holds the event after `seq`, or with none at the next turn. Gives how many events there are.
    pub async fn follow_after(
        self: &Arc<Self>,
        tenant: TenantId,
        id: Uuid,
        seq: Option<i32>,
    ) -> Result<(Follower, i32)> {
        // Listening starts before the row is read, so that no turn falls between them.
        let (signals, era) = (self.hub.followers.subscribe((tenant, id)), self.store.era());
        let row = self.row(tenant, id).await?;
        let mut follower = self.follow((tenant, id), self.key_of(tenant, &row)?);
        follower.signals = signals;
        follower.era = era;
        match seq.filter(|seq| *seq < row.events) {
            Some(seq) => {
                follower.next_turn = self.store.tenant(tenant).turn_of_event(id, seq + 1).await?;
                follower.behind = true;
            }
            None => {
                follower.next_turn = row.done;
                follower.last_position = row.last_position;
            }
        }
        Ok((follower, row.events))
    }
}

impl Submitted {
    pub fn conversation(&self) -> Uuid {
        match self {
            Submitted::Done(view) => view.conversation,
            Submitted::Accepted(follower) => follower.address.1,
        }
    }

    /// The turn's deltas, and then the turn.
    pub async fn next(&mut self) -> Result<LiveEvent> {
        match self {
            Submitted::Done(view) => Ok(LiveEvent::Turn(view.clone())),
            Submitted::Accepted(follower) => Box::pin(follower.next()).await,
        }
    }

    pub async fn outcome(mut self) -> Result<TurnView> {
        loop {
            if let LiveEvent::Turn(view) = self.next().await? {
                return Ok(view);
            }
        }
    }
}

impl Follower {
    /// For the sender of a message that has been accepted as `turn`.
    pub(crate) fn awaiting_own(mut self, turn: i32) -> Follower {
        self.next_turn = turn;
        self.expect_own(turn);
        self
    }

    /// For a turn that may have committed before this began to follow.
    pub(crate) fn catching_up(mut self) -> Follower {
        self.behind = true;
        self
    }

    /// Notes that this client's message has been accepted as `turn`.
    pub fn expect_own(&mut self, turn: i32) {
        self.own_turn = self.own_turn.max(Some(turn));
    }

    pub fn next_turn(&self) -> i32 {
        self.next_turn
    }

    /// Has the running turn's reply given from its start, and gives the message that it answers.
    pub async fn join_running_turn(&mut self) -> Result<Option<RunningMessage>> {
        self.wants_whole_replies = true;
        let (tenant, id) = self.address;
        let row = self.router.row(tenant, id).await?;
        if row.accepted == row.done {
            return Ok(None);
        }
        self.ask_for_draft();
        let task = Task::default();
        task.run(Box::pin(self.router.running_message(&task, tenant, row))).await
    }

    fn ask_for_draft(&mut self) {
        if !std::mem::replace(&mut self.awaits_draft, true) {
            self.router.hub.ask_for_draft(self.address);
        }
    }

    /// The part of the delta that the client should have now.
    fn take_delta(&mut self, delta: Arc<Delta>) -> Option<Arc<Delta>> {
        if self.wants_whole_replies && self.progress.has_gap_before(&delta) {
            self.ask_for_draft();
            return None;
        }
        self.awaits_draft = false;
        self.progress.advance(delta)
    }

    async fn catch_up(&self) -> Result<Part<TurnView>> {
        let (router, (tenant, id)) = (&self.router, self.address);
        let read =
            async { router.views(tenant, id, router.store.tenant(tenant).turns_from(id, self.next_turn).await?).await };
        router.account(tenant).await?.quota.run(read).await
    }

    /// The database may have gone back in time, and given the same numbers to other turns.
    async fn check_history(&mut self) -> Result<()> {
        let (store, (tenant, id)) = (&self.router.store, self.address);
        let era = store.era();
        if let Some(position) = self.last_position {
            let stored = store.tenant(tenant).turns_from(id, self.next_turn - 1).await?;
            if stored.items.first().map(|row| row.position) != Some(position) {
                return Err(history_rewound());
            }
        }
        if self.own_turn >= Some(self.next_turn) {
            return Err(Error::Unavailable("the database has restarted, and may have lost the message".into()));
        }
        self.era = era;
        self.behind = true;
        self.read.clear();
        Ok(())
    }

    /// Safe to cancel: nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<LiveEvent> {
        loop {
            if self.era != self.router.store.era() {
                Box::pin(self.check_history()).await?;
            }
            if let Some(view) = self.read.pop_front() {
                self.last_position = Some(view.record.position);
                self.next_turn = view.turn() + 1;
                return Ok(LiveEvent::Turn(view));
            }
            if self.behind {
                let turns = Box::pin(self.catch_up()).await?;
                self.behind = turns.is_cut;
                self.read = turns.items.into();
                continue;
            }
            let delta = match self.signals.recv().await {
                Ok(Signal::Turn(view)) if view.turn() == self.next_turn => {
                    self.read.push_back(view);
                    continue;
                }
                Ok(Signal::Gone) => return Err(Error::NotFound("conversation")),
                Ok(Signal::Delta(delta)) => Some(delta),
                Ok(Signal::SealedDelta(sealed)) => {
                    self.key.open(DELTA, &sealed).ok().and_then(|delta| serde_json::from_slice(&delta).ok())
                }
                other => {
                    self.behind = match other {
                        Ok(Signal::Turn(view)) => view.turn() > self.next_turn,
                        Ok(Signal::Done(done)) => done > self.next_turn,
                        _ => true,
                    };
                    None
                }
            };
            let delta = delta.filter(|delta: &Arc<Delta>| delta.turn == self.next_turn);
            if let Some(delta) = delta.and_then(|delta| self.take_delta(delta)) {
                return Ok(LiveEvent::Delta(delta));
            }
        }
    }
}

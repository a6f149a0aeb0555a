//! What a client sees of a conversation, event by event. It never holds handoff context or trace data.

use baton_engine::Event;
use baton_router::{LiveEvent, TurnView};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::problem::Problem;
use crate::wire::message::{Message, Status};

#[derive(Serialize, ToSchema)]
pub struct ClientEvent {
    /// Counts a conversation's stored events from 1. A delta, or an error about a frame, has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<i32>,
    /// Comes with `seq`. Resume from it, and you are told if a failover has lost the event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[schema(as = ClientEventKind)]
pub enum Kind {
    Message(Message),
    AgentChanged {
        from: String,
        to: String,
    },
    TurnCompleted {
        turn: i32,
        agent: String,
        status: Status,
        /// The conversation's language as a BCP 47 tag, in the turn that sets or changes it.
        #[serde(skip_serializing_if = "Option::is_none")]
        language: Option<String>,
        /// The `actions` of earlier turns can no longer be used.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        #[schema(required = false)]
        actions_closed: bool,
        /// The `id` of the frame that began the turn, on the socket that sent it.
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
    },
    Error {
        code: String,
        message: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
    },
    /// Text of a reply in progress. A new `attempt` replaces it, and so does the `message`.
    Delta {
        turn: i32,
        attempt: u32,
        agent: String,
        text: String,
    },
    /// With `running=true`: the customer's message of a turn that was running when the stream opened.
    TurnRunning {
        turn: i32,
        text: String,
    },
    /// The answer to a `ping` frame.
    Pong,
}

impl Kind {
    pub(crate) fn completed(turn: &TurnView, id: Option<String>) -> Kind {
        Kind::TurnCompleted {
            turn: turn.turn(),
            agent: turn.agent().into(),
            status: turn.status().into(),
            language: turn.new_language().map(String::from),
            actions_closed: turn.closes_actions(),
            id,
        }
    }
}

impl ClientEvent {
    pub(crate) fn unstored(kind: Kind) -> ClientEvent {
        ClientEvent { seq: None, cursor: None, kind }
    }

    pub(crate) fn problem(problem: Problem, id: Option<String>) -> ClientEvent {
        ClientEvent::unstored(Kind::Error { code: problem.code, message: problem.detail, id })
    }

    /// The events after `after`. Only the user reads their own values.
    pub(crate) fn of(live: &LiveEvent, after: i32, for_user: bool, id: Option<&String>) -> Vec<ClientEvent> {
        let turn = match live {
            LiveEvent::Turn(turn) => turn,
            LiveEvent::Delta(delta) => {
                let kind = Kind::Delta {
                    turn: delta.turn,
                    attempt: delta.attempt,
                    agent: delta.agent.clone(),
                    text: if for_user { delta.text.clone() } else { delta.with_tokens() },
                };
                return vec![ClientEvent::unstored(kind)];
            }
        };
        let kind = |event: &Event| match event.clone() {
            Event::Message(message) => {
                Some(Kind::Message(Message::of(&message, |text| turn.show(text, for_user).into_owned())))
            }
            Event::AgentChanged { from, to } => Some(Kind::AgentChanged { from, to }),
            Event::Error(refusal) => {
                Some(Kind::Error { code: refusal.code, message: refusal.message, id: id.cloned() })
            }
            Event::Language { .. } | Event::ActionsClosed => None,
        };
        let completed = (turn.last_seq(), Kind::completed(turn, id.cloned()));
        let events = turn.events().filter_map(|(seq, event)| Some((seq, kind(event)?))).chain([completed]);
        let stored = |(seq, kind)| ClientEvent { seq: Some(seq), cursor: Some(turn.cursor(seq).to_string()), kind };
        events.filter(|(seq, _)| *seq > after).map(stored).collect()
    }
}

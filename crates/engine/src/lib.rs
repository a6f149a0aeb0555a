//! Runs one turn of a conversation. It reaches everything outside through [`World`], so the same results
//! give the same turn. Knows nothing of tokio, SQL, HTTP or the clock.
//!
//! The modules are listed from the bottom up: each uses only those listed before it.

mod sparse;

mod conceal;

pub mod limits;

mod ranges;

mod input;

mod event;

mod choices;

mod trace;

mod world;

mod project;

mod ledger;

mod thread;

mod scope;

mod model;

mod guardrails;

mod read;

mod request;

mod gate;

mod boundary;

mod tool_error;

mod effects;

mod routing;

mod prompt;

mod state;

mod turn;

mod local;

pub use boundary::DeskCase;
pub use choices::{Choice, NUMBER_ACTION, choice_number};
pub use conceal::Conceal;
pub use event::{Event, Message, ModelCall, Offer, Role, ToolExchange};
pub use input::{Input, OUTSIDE_AGENT, Referral, Refusal, Said, Start, Update};
pub use local::{LocalConversation, Outside};
pub use model::{shown_reply, shown_request};
pub use project::{Project, articles_of};
pub use ranges::Ranges;
pub use scope::{Identity, MemoryWrite, Stop, TurnContext, may_be_markup, remembered_value};
pub use state::{Format1, State, Status, Stored};
pub use trace::*;
pub use turn::{DeskChange, Outcome, keep_message, run_retired, run_turn};
pub use world::*;

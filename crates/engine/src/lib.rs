//! Runs one turn of a conversation. It reaches everything outside through [`World`], so the same results
//! give the same turn. Knows nothing of tokio, SQL, HTTP or the clock.

mod boundary;
mod complete;
mod delegate;
mod escalate;
mod event;
mod flow;
mod gather;
mod handoff;
mod input;
pub mod limits;
mod local;
mod memory;
mod model;
mod project;
mod ranges;
mod reply;
mod rules;
mod state;
mod tools;
mod trace;
mod turn;
mod values;
mod world;

pub use boundary::DeskCase;
pub use event::{Event, Message, Offer, Role, ToolExchange};
pub use input::{Input, Refusal, Start, Update};
pub use local::{LocalConversation, Outside};
pub use memory::{MemoryKey, MemoryWrite, remembered_value};
pub use project::Project;
pub use ranges::Ranges;
pub use state::{State, Status};
pub use trace::*;
pub use turn::{DeskChange, Identity, Outcome, Stop, TurnContext, keep_message, run_retired, run_turn};
pub use world::*;

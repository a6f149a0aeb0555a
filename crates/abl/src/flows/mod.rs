//! Where data can go, from the source alone.
//!
//! Every place that holds data is a node, and every way of copying it an edge. The analysis takes each branch as
//! possible and each variable as a whole, so it may show a path that no conversation takes. It misses none.

mod crossings;
mod graph;
mod inside;
pub(crate) mod policy;
mod reach;
mod repairs;
mod report;
mod roles;
mod search;
mod wording;

pub use report::{AgentFlows, Flow, Flows, Form, Hop, Link, Receiver, ReceiverKind, Source, SourceKind};

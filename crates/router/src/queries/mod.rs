//! Reads stored conversations, turns and traces for the API.

pub(crate) mod agent_view;
pub(crate) mod conversations;
pub(crate) mod running_message;
pub(crate) mod search;
pub(crate) mod traces;
pub(crate) mod turn_list;

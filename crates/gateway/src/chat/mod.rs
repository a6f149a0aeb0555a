//! The endpoints of a conversation: starting it, sending to it and following it.

pub(crate) mod buffers;
pub(crate) mod callbacks;
pub(crate) mod conversation_list;
pub(crate) mod conversations;
pub(crate) mod event_webhooks;
pub(crate) mod events;
pub(crate) mod messages;
pub(crate) mod socket;
pub(crate) mod threads;
pub(crate) mod transcript;

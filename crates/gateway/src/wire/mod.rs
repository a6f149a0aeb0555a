//! A conversation as clients see it: messages, events, and streams of them.

pub(crate) mod client_event;
pub(crate) mod markdown;
pub(crate) mod message;
pub(crate) mod plain_text;
pub(crate) mod sse;

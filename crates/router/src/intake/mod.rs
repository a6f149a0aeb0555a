//! Takes inputs in: a new conversation (`create`), a message (`submit`), a remote agent's callback or a cancellation.

pub(crate) mod callbacks;
pub(crate) mod create;
pub(crate) mod duplicates;
pub(crate) mod lifecycle;
pub(crate) mod stale_answers;
pub(crate) mod submit;
pub(crate) mod threads;

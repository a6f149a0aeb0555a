//! Bounds on one turn.

/// Handoffs in one turn, and agents waiting for a return or a delegate's result.
pub const HANDOFFS: usize = 10;
/// Calls to models, tools and remote agents, those of delegates included.
pub const OUTSIDE_CALLS: usize = 200;
/// Instructions run, plus one for each KiB of data read, and more for data that is kept, searched or scanned.
pub const STEPS: usize = 200_000;
/// Handlers and tool hooks that start one another.
pub const NESTED_BLOCKS: usize = 6;
/// Each item counts for 8 bytes, so the largest reply of a tool needs more than its own length.
pub const VALUE_BYTES: usize = 2 << 20;
pub const STATE_BYTES: usize = 4 << 20;
/// The old values kept for going back over an answer. Past this, the answers used so far can no longer change.
pub const TRAIL_BYTES: usize = 256 << 10;
pub const TOOL_ARGUMENT_BYTES: usize = 512 << 10;
/// Options or buttons that are shown from one list.
pub const SHOWN_OPTIONS: usize = 100;
/// Options of one list that a typed answer can choose.
pub const LISTED_OPTIONS: usize = 2_000;
pub const REPLIES: usize = 200;
pub const REPLY_BYTES: usize = 2 << 20;
/// The trace, and the tool calls and results that a model was given.
pub const RECORD_BYTES: usize = 8 << 20;
/// Past this, only the receipts of crossings are recorded.
pub const TRACE_EVENTS: usize = 2_000;
/// The message text in one model request. Older messages are left out first.
pub const HISTORY_BYTES: usize = 200_000;
/// The newest messages that a remote agent, a person or `fetch_transcript` can be given.
pub const TRANSCRIPT_MESSAGES: usize = 200;

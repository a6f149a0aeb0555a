//! Keeps a message from answering a question that its writer has not read, as the second tap of a double tap would.

use baton_engine::{Event, Outcome, Refusal, Role, State, Status};

/// The code of a message that was written before the latest reply.
pub const STALE_ANSWER: &str = "stale_answer";

/// Whether a message that answers `answers_turn` may run as the turn `turn`.
pub(crate) fn check(answers_turn: Option<i32>, state: &State, turn: i32) -> Result<(), Refusal> {
    let Some(answered) = answers_turn else { return Ok(()) };
    if !(0..turn).contains(&answered) {
        let why = format!("`answers_turn` is {answered}, and this conversation's turns are 0 to {}", turn - 1);
        return Err(Refusal::new("unknown_turn", why));
    }
    match state.last_reply_turn {
        Some(latest) if latest > answered => {
            Err(Refusal::new(STALE_ANSWER, format!("this message was written before the reply in turn {latest}")))
        }
        _ => Ok(()),
    }
}

/// The `last_reply_turn` to store with the turn `turn`.
///
/// Nothing counts while a person has the conversation. They can tell for themselves what a line answers, and the
/// customer's second line must not be lost to their message, or to "someone will be with you shortly".
pub(crate) fn last_reply_turn(before: &State, outcome: &Outcome, turn: i32) -> Option<i32> {
    let is_with_person = before.status == Status::Escalated && outcome.state.status == Status::Escalated;
    let has_reply = outcome.events.iter().filter_map(Event::message).any(|message| message.role == Role::Assistant);
    if has_reply && !is_with_person { Some(turn) } else { before.last_reply_turn }
}

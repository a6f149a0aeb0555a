//! Turns in which no agent runs: a conversation expires, its version is retired, or its message cannot be answered.

use baton_abl::program::{Escalate, History};
use baton_privacy::Text;
use serde_json::json;

use super::{Move, Outcome, Turn};
use crate::boundary::{cross_to_desk, open_thread};
use crate::read::{Words, read_message};
use crate::scope::{Budget, Escalation, Stock};
use crate::thread::Wait;
use crate::{Input, Message, State, Status, Stop, TurnContext};

/// Takes `input` on a retired version, whose agents must not run again. A person who has the conversation keeps it.
pub async fn run_retired(
    context: TurnContext<'_>,
    state: State,
    input: &Input,
    escalates: bool,
) -> Result<Outcome, Stop> {
    let budget = Budget::default();
    let mut turn = Turn::new(context, &budget, state);
    match input {
        Input::Start(_) => open_thread(&mut turn.scope),
        Input::Message { .. } | Input::Action { .. } if turn.status == Status::Active => turn.keep_message(input),
        Input::Expire { .. } | Input::Callback { .. } | Input::CallbackExpired { .. } => {}
        Input::Resolve { escalation, decision, .. } => {
            let case = turn.open_escalation(*escalation)?.clone();
            turn.close_case(&case, &context.vault.protect_text(decision, &context.project.detector), false);
            turn.scope.say_stock(Stock::Complete);
            turn.wipe();
        }
        _ => _ = turn.take(input).await?,
    }
    if turn.status == Status::Active {
        turn.scope.record("conversation_closed", json!({"reason": "version_retired", "escalated": escalates}));
        if escalates {
            let escalation = Escalation::because(Text::literal("This assistant is no longer available"));
            let nothing = Escalate { history: History::None, ..Escalate::default() };
            let (case, receipt) = cross_to_desk(&mut turn.scope, escalation, Some(&nothing), None, &[]);
            turn.scope.thread.run.wait = Wait::Person(turn.open_case(case, receipt));
        } else {
            turn.scope.say_stock(Stock::Complete);
            turn.wipe();
        }
    }
    Ok(turn.into_outcome())
}

/// Puts the user's message in the transcript, and does nothing else.
pub async fn keep_message(context: TurnContext<'_>, state: State, input: &Input) -> Result<Outcome, Stop> {
    let budget = Budget::default();
    let mut turn = Turn::new(context, &budget, state);
    turn.keep_message(input);
    turn.conceal_late_secrets().await?;
    Ok(turn.into_outcome())
}

impl Turn<'_> {
    /// Ends the conversation, unless it is with a person.
    pub(super) async fn close(&mut self, reason: &str) -> Result<Move, Stop> {
        if self.status == Status::Active {
            self.cancel_remote(reason).await?;
            self.scope.record("conversation_closed", json!({"reason": reason}));
            self.wipe();
        }
        Ok(self.same_wait())
    }

    fn keep_message(&mut self, input: &Input) {
        let text = match input {
            Input::Message { text } => text,
            Input::Action { id, value } => value.as_ref().unwrap_or(id),
            _ => return,
        };
        let text = read_message(&mut self.scope, &Words::new(text), None).text;
        self.scope.push_message(Message { unheard: true, ..self.users_message(text) });
    }

    /// Closes an idle conversation. It stays open if a message has come since it was found idle, or a remote agent is
    /// at work.
    pub(super) async fn expire(&mut self, messages: u32) -> Result<Move, Stop> {
        let is_idle = self.scope.out.next_message == messages && self.scope.thread.run.wait.callback().is_none();
        if is_idle { self.close("idle").await } else { Ok(self.same_wait()) }
    }
}

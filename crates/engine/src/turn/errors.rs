//! `ON_ERROR`: finding and running the author's handler.

use baton_abl::program::{ErrorHandler, Tool};
use baton_abl::value::to_text;
use serde_json::{Value, json};

use super::{Move, Turn};
use crate::effects::Retries;
use crate::scope::{Result, Scope, Stock};
use crate::thread::{FrameKind, Wait};
use crate::tool_error::error_body;
use crate::{Failure, FailureKind};

pub(super) enum Raised {
    Unhandled,
    /// The handler ran to its end. It `continues` if it said to skip what failed.
    Handled {
        continues: bool,
    },
    Moves(Move),
}

/// The step's handlers, then the agent's. At one level, a matching subtype beats a bare type.
fn handler_for<'a>(scope: &Scope<'a>, kind: &str, subtype: &str) -> Option<&'a ErrorHandler> {
    let in_step = scope.current_step().map_or(&[][..], |step| &step.error_handlers);
    [in_step, &scope.agent().error_handlers].into_iter().find_map(|handlers| {
        let of_kind = || handlers.iter().filter(|handler| handler.kind == kind);
        of_kind()
            .find(|handler| handler.subtypes.iter().any(|own| own == subtype))
            .or_else(|| of_kind().find(|handler| handler.subtypes.is_empty()))
    })
}

/// Of the tool's own retries and its handler's, the larger count applies.
pub(super) fn retries(scope: &Scope, tool: &Tool, has_handlers: bool) -> Retries {
    let retry = |kinds: [&str; 2], subtype| {
        let handler = kinds.into_iter().filter(|_| has_handlers).find_map(|kind| handler_for(scope, kind, subtype));
        handler.map(|handler| handler.retry).filter(|retry| retry.count > tool.retry.count).unwrap_or(tool.retry)
    };
    (retry(["tool_error", "api_error"], "status"), retry(["tool_timeout", "tool_error"], "timeout"))
}

/// What `_error` holds of a tool's failure.
pub(super) fn tool_error_details(tool: &Tool, failure: &Failure) -> Value {
    let parts = [("status", failure.status().into()), ("body", error_body(failure))];
    let mut details = json!({"tool": tool.name, "message": failure.detail});
    parts.into_iter().filter(|(_, part)| !part.is_null()).for_each(|(key, part)| details[key] = part);
    details
}

impl Turn<'_> {
    /// An error inside a handler is not handled again.
    pub(super) async fn raise(&mut self, kind: &str, subtype: &str, mut details: Value) -> Result<Raised> {
        details["type"] = kind.into();
        details["subtype"] = subtype.into();
        let run = &self.scope.thread.run;
        let is_in_handler =
            run.is_inside(|frame| matches!(frame, FrameKind::Hook | FrameKind::Failure { until: None }));
        let Some(handler) = handler_for(&self.scope, kind, subtype).filter(|_| !is_in_handler) else {
            self.scope.note("error", details);
            return Ok(Raised::Unhandled);
        };
        // A handler's reply is written for any error, so the user is first told what this turn has already done.
        if kind != "validation_error" {
            self.scope.tell_of_effects();
        }
        self.scope.set_local("_error", details.clone());
        let next = self.run_block(FrameKind::Failure { until: None }, handler.body).await?;
        details["action"] = json!(match &next {
            None => "continue",
            Some(Move::Escalate(_)) => "escalate",
            Some(Move::Handoff { .. }) => "handoff",
            Some(Move::Complete(..)) => "complete",
            Some(_) => "goto",
        });
        self.scope.note("agent_error_handled", details);
        Ok(next.map_or(Raised::Handled { continues: handler.continues }, Raised::Moves))
    }

    /// Raises an error for the current instruction. `None` when a handler says to go on past it.
    pub(super) async fn fail_step(&mut self, subtype: &str, detail: &str) -> Result<Option<Move>> {
        let read = std::mem::take(&mut self.scope.touched.read);
        self.scope.out.has_failed = true;
        let is_in_hook = self.scope.thread.run.is_in_hook();
        if !is_in_hook {
            self.scope.shared.ledger.note_setback();
        }
        match self.raise("unknown_error", subtype, json!({"message": detail})).await? {
            Raised::Moves(next) => return Ok(Some(next)),
            Raised::Handled { continues: true } => return Ok(None),
            Raised::Unhandled if !is_in_hook => self.scope.say_failure(Stock::Error),
            _ => {}
        }
        Ok(Some(self.hold(&Vec::from_iter(read.iter().map(String::as_str)))))
    }

    pub(super) async fn raise_tool_failure(&mut self, tool: &Tool, failure: &Failure) -> Result<Raised> {
        // The most specific type comes first.
        let kinds: &[&str] = match failure.kind {
            FailureKind::Timeout => &["tool_timeout", "tool_error"],
            FailureKind::InvalidInput => &["invalid_input", "tool_error"],
            FailureKind::Status | FailureKind::Unreachable => &["tool_error", "api_error"],
            FailureKind::Declined => &[],
            _ => &["tool_error"],
        };
        let subtype = to_text(&json!(failure.kind)).into_owned();
        match kinds.iter().find(|kind| handler_for(&self.scope, kind, &subtype).is_some()).or(kinds.first()) {
            Some(kind) => self.raise(kind, &subtype, tool_error_details(tool, failure)).await,
            None => Ok(Raised::Unhandled),
        }
    }

    /// The user gets a clear reply, and the conversation stays where it was.
    pub(super) async fn model_failed(&mut self, failure: Failure) -> Result<Move> {
        self.scope.out.has_failed = true;
        self.scope.shared.ledger.note_setback();
        if failure.kind == FailureKind::Cancelled {
            self.scope.out.was_cancelled = true;
            self.scope.tell_of_effects();
            return Ok(self.keep_waiting());
        }
        let subtype = json!(failure.kind);
        match self.raise("llm_error", subtype.as_str().unwrap_or_default(), json!({"message": failure.detail})).await? {
            Raised::Moves(next) => return Ok(next),
            Raised::Handled { .. } if self.scope.has_spoken() => {}
            _ => return Box::pin(self.go_on_without_model()).await,
        }
        Ok(self.keep_waiting())
    }

    /// A model may keep failing, so the user gets what works without one: a router's list of intents, or the open
    /// question.
    async fn go_on_without_model(&mut self) -> Result<Move> {
        let agent = self.scope.agent();
        let may_go_on = agent.flow.is_none() && self.scope.out.effects.is_empty() && !self.scope.is_delegate();
        let is_asking = matches!(self.scope.thread.run.wait, Wait::Fields(_));
        if may_go_on && self.answer_from_articles().await? {
            return if is_asking { self.ask_again().await } else { Ok(self.keep_waiting()) };
        }
        if may_go_on && !is_asking && agent.is_router() && !agent.intents.is_empty() {
            return Ok(self.not_understood());
        }
        self.scope.say_failure(Stock::ModelFailed);
        if may_go_on && is_asking { self.ask_again().await } else { Ok(self.keep_waiting()) }
    }
}

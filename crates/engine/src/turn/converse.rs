//! Running a model: it is sent one thread's view, and its reply is checked like any other input.

use baton_abl::program::{Checkpoint, Subject};
use baton_privacy::Text;
use serde_json::json;

use super::errors::Raised;
use super::model_calls::Acted;
use super::{Move, Turn};
use crate::guardrails::{Guarded, guard_text, guards, report, say_guarded};
use crate::model::{call_model, has_mangled_token};
use crate::prompt::{Scratch, Task, Toolset, toolset, view};
use crate::read;
use crate::scope::{Result, Stock};
use crate::{Failure, FailureKind, Message, ModelCall, ModelMessage};

/// Unusable answers in a row after which the model is not asked again.
const MOST_REFUSALS: u32 = 2;
/// How often the model may be run for one message.
const MOST_ROUNDS: u32 = 3;

pub(super) enum ModelOutcome {
    Replied(Text),
    /// Values were stored, and what follows is decided without the model.
    Recorded,
    Moves(Move),
    Failed(Failure),
}

/// A weak model may repeat the prompt's markup, or talk of the runtime's own tools, and not answer.
fn echoes_prompt(reply: &str, toolset: &Toolset) -> bool {
    let mut own_tools = toolset.iter().map(|(spec, _)| &spec.name).filter(|name| name.starts_with('_'));
    reply.trim_start().starts_with("<data>") || own_tools.any(|name| reply.contains(name))
}

impl Turn<'_> {
    /// Goes on until the model replies, moves the conversation, or runs out of rounds.
    pub(super) async fn converse(&mut self, task: Task<'_>) -> Result<ModelOutcome> {
        let (agent, scope) = (self.scope.agent(), &mut self.scope);
        scope.visit.model_rounds += 1;
        scope.heard.iter_mut().for_each(|heard| heard.settled = true);
        if scope.visit.model_rounds > MOST_ROUNDS {
            return Ok(ModelOutcome::Recorded);
        }
        let looks_up = read::answers_from_articles(scope) && !matches!(task, Task::Reword(_));
        if looks_up && (agent.is_router() || read::sounds_like_a_question(scope)) {
            read::look_up(scope).await?;
        }
        let only_routes = scope.only_routes() && matches!(task, Task::Converse);
        let streams = !only_routes
            && !scope.is_delegate()
            && !guards(scope, Subject::Output)
            && !matches!(task, Task::Extract)
            && !agent.constraints.iter().any(|rule| rule.checkpoint == Checkpoint::BeforeReply)
            && scope.heard.as_ref().is_none_or(|heard| heard.tentative.is_none());
        let mut scratch = Scratch::default();
        let (mut refusals, mut reasks) = (0, 0);
        for _ in 0..agent.execution.max_reasoning_iterations {
            let scope = &mut self.scope;
            let toolset = toolset(scope, &task);
            let (mut request, numbering) = view(scope, &task, &toolset, &scratch).await?;
            scratch.advice = None;
            request.must_call_tool = only_routes;
            let last_said = request.messages.iter().rev().find_map(|message| match message {
                ModelMessage::Assistant(text) => Some(text.clone()),
                _ => None,
            });
            let reply = match call_model(scope, request, &numbering, streams).await? {
                Ok(reply) => reply,
                Err(failure) if failure.kind == FailureKind::Cancelled => return Ok(ModelOutcome::Failed(failure)),
                Err(failure) if failure.kind == FailureKind::CutOff && refusals == 0 => {
                    refusals += 1;
                    scratch.advise("Your last reply was too long, and was not sent. Give a much shorter one.");
                    continue;
                }
                Err(failure) => return Ok(self.take_tentative().await?.unwrap_or(ModelOutcome::Failed(failure))),
            };
            let text = numbering.read(reply.text.trim(), scope.vault, &scope.project.detector);
            scope.note_free_question(&text);
            if !reply.calls.is_empty() {
                // Text beside a handoff may announce a transfer that is then refused, so it is dropped. Text beside
                // other calls is said.
                let keeps_words = |call: &ModelCall| {
                    toolset.iter().any(|(spec, action)| spec.name == call.name && action.lets_model_speak())
                };
                if !only_routes && !has_mangled_token(&reply.text) && reply.calls.iter().all(keeps_words) {
                    say_guarded(scope, Message { text, ..Message::default() }).await?;
                }
                match self.act_on_calls(reply.calls, &toolset, &numbering, &mut scratch).await? {
                    Acted::Ends(model_outcome) => return Ok(model_outcome),
                    Acted::Refused => refusals += 1,
                    Acted::GoesOn => refusals = 0,
                }
            } else if let Some(model_outcome) = self.take_tentative().await? {
                return Ok(model_outcome);
            } else if text.is_blank()
                || echoes_prompt(&reply.text, &toolset)
                || (only_routes && !reply.text.contains(['?', '？']))
            {
                refusals += 1;
            } else if has_mangled_token(&reply.text) {
                refusals += 1;
                scratch.advise(
                    "Your last reply was not sent, because a protected value's token in it was not copied exactly.",
                );
            } else {
                match guard_text(&mut self.scope, Subject::Output, text).await? {
                    Guarded::Passed(mut text) => {
                        self.scope.cite_paraphrase(&mut text);
                        self.scope.heard.iter_mut().for_each(|heard| heard.model_replied = true);
                        // A model that repeats its last reply counts as the second message in a row that made no
                        // progress.
                        if last_said.is_some_and(|last| last.starts_with(reply.text.trim())) {
                            self.scope.thread.counts.misses = self.scope.thread.counts.misses.max(1);
                            self.scope.out.is_miss = true;
                        }
                        return Ok(ModelOutcome::Replied(text));
                    }
                    Guarded::Reask { most, advice: told, .. } if reasks < most => {
                        reasks += 1;
                        scratch.advise("Your last reply was not sent, because it broke a rule: ").push(&told);
                    }
                    blocked => {
                        report(&mut self.scope, blocked);
                        return Ok(ModelOutcome::Moves(self.keep_waiting()));
                    }
                }
            }
            if refusals >= MOST_REFUSALS {
                let decides_without_it = agent.is_router() || !self.scope.thread.asked().is_empty();
                let nonsense = Failure::new(FailureKind::Malformed, "the model gave no usable answer");
                let otherwise =
                    if decides_without_it { ModelOutcome::Recorded } else { ModelOutcome::Failed(nonsense) };
                return Ok(self.take_tentative().await?.unwrap_or(otherwise));
            }
        }
        self.scope.out.has_failed = true;
        match self.raise("unknown_error", "iteration_limit", json!({})).await? {
            Raised::Moves(next) => return Ok(ModelOutcome::Moves(next)),
            Raised::Handled { .. } => {}
            Raised::Unhandled => self.scope.say_failure(Stock::Error),
        }
        Ok(ModelOutcome::Moves(self.keep_waiting()))
    }

    /// Stores the free-text answer that was held back for the model to read, once the model has failed or recorded
    /// nothing.
    async fn take_tentative(&mut self) -> Result<Option<ModelOutcome>> {
        let Some(heard) = self.scope.heard.as_mut().filter(|heard| heard.tentative.is_some()) else { return Ok(None) };
        heard.answers.extend(heard.tentative.take());
        heard.plain_answer = true;
        Ok(Some(self.apply_answers().await?.map_or(ModelOutcome::Recorded, ModelOutcome::Moves)))
    }
}

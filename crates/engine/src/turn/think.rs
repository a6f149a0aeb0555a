//! What an agent with no flow does next: escalate, hand off, finish, ask, or let its model decide.

use baton_abl::program::{Checkpoint, Role};
use baton_abl::settings::ModelUse;
use serde_json::json;

use super::{Move, Step, Turn};
use crate::escalate::Escalation;
use crate::handoff::Choice;
use crate::model::{Task, Thought};
use crate::reply::Stock;

impl Turn<'_> {
    pub(super) async fn think(&mut self) -> Step {
        let agent = self.agent();
        self.store_defaults(&agent.gather);
        if let Some(next) = self.enforce(&Checkpoint::Always).await? {
            return Ok(next);
        }
        if let Some(next) = self.escalation_due().await? {
            return Ok(next);
        }
        if let Some(next) = self.several_intents().await? {
            return Ok(next);
        }
        let choice = self.choose_route().await?;
        if let Choice::Go(next) = choice {
            return Ok(next);
        }
        if let Some(next) = self.delegate_after_return().await? {
            return Ok(next);
        }
        // While a route is in doubt, or waits for a field, finishing would skip it.
        if matches!(choice, Choice::None)
            && let Some(item) = self.completion_due("post_turn_eval")
        {
            return Ok(Move::Complete(Some(item)));
        }

        let next_field = match choice {
            Choice::Needs(field) => Some(field),
            _ if agent.is_router() => None,
            _ => self.missing(&agent.gather).into_iter().next(),
        };
        let understood = matches!(choice, Choice::Needs(_)) && self.understood_locally();
        let just_entered = !self.path.is_empty() && next_field.is_some() && !matches!(choice, Choice::Undecided);
        if self.may_ask_model() && !understood && !just_entered && !agent.only_escalates() {
            return self.think_with_model().await;
        }
        if let Some(next) = self.count_unanswered().await? {
            return Ok(next);
        }
        match next_field {
            Some(field) => self.ask(&[field], None).await,
            None => self.idle().await,
        }
    }

    async fn think_with_model(&mut self) -> Step {
        match Box::pin(self.converse(Task::Converse)).await? {
            Thought::Moves(next) => Ok(next),
            Thought::Recorded => Ok(Move::Resume),
            Thought::Failed(failure) => self.model_failed(failure).await,
            Thought::Replied(reply) => {
                // What is true now outranks the model's words: a route it passed over, a broken rule, completion.
                if let Some(next) = self.enforce(&Checkpoint::BeforeReply).await? {
                    return Ok(next);
                }
                if let Some(next) = self.escalation_due().await? {
                    return Ok(next);
                }
                let choice = self.choose_route().await?;
                let (agent, completion) = (self.agent(), self.completion_due("post_turn_eval"));
                let needed = match (choice, completion) {
                    (Choice::Go(next), _) => return Ok(next),
                    (Choice::Needs(field), _) => Some(field),
                    (_, Some(item)) => {
                        if agent.completions[item].respond.is_none() {
                            self.say_text(reply);
                        }
                        return Ok(Move::Complete(Some(item)));
                    }
                    _ if agent.is_router() => None,
                    _ => self.missing(&agent.gather).into_iter().next(),
                };
                self.say_text(reply);
                match needed {
                    Some(field) if self.model_words_replies() => Ok(self.await_answer(&[field])),
                    Some(field) => self.ask(&[field], None).await,
                    None => Ok(Move::Wait),
                }
            }
        }
    }

    pub fn model_words_replies(&self) -> bool {
        self.project.program.settings.model.usage == ModelUse::Always
            && self.agent().runs_on_model()
            && self.has_model()
    }

    /// Nothing is left to ask, and no rule has fired.
    async fn idle(&mut self) -> Step {
        let agent = self.agent();
        if agent.only_escalates() {
            let reason = self.render_or_empty(&agent.brief.goal);
            return Ok(Move::Escalate(Escalation::because(reason).into()));
        }
        if let Some(next) = self.next_queued() {
            return Ok(next);
        }
        let asked_model = self.state.thread.count("model", "") > 0;
        let is_routing = agent.role == Some(Role::Router) || (agent.is_router() && agent.delegates.is_empty());
        if self.heard.is_none() && (is_routing || (self.just_returned && self.has_spoken())) {
            return Ok(Move::Wait);
        }
        if !is_routing && self.has_model() && !asked_model {
            return self.think_with_model().await;
        }
        if is_routing || !agent.routes.is_empty() || asked_model {
            self.decision("clarify", json!({}));
            self.say_stock(Stock::Clarify);
        } else if self.trace.iter().any(|event| event.kind == crate::TraceKind::Error) {
            // A rule that failed to evaluate is the likelier cause than the lack of a model.
            self.say_stock(Stock::Error);
        } else {
            self.needs_model();
        }
        Ok(Move::Wait)
    }

    pub fn needs_model(&mut self) {
        self.note("model_unavailable", json!({}));
        self.last_call_failed = true;
        self.say_stock(Stock::NeedsModel);
    }
}

//! What an agent with no flow does next: escalate, hand off, finish, ask, or let its model decide.

use baton_abl::program::Role;
use serde_json::{Map, json};

use super::converse::ModelOutcome;
use super::{Move, Turn};
use crate::prompt::{Task, model_words_replies};
use crate::read::{answers_from_articles, take_clear_intent, understood_locally};
use crate::routing::{Choice, Transfer, choose_route};
use crate::scope::{Escalation, Result, Stock};
use crate::thread::{Queued, Wait};
use crate::{FailureKind, gate};

impl Turn<'_> {
    pub(super) async fn think(&mut self) -> Result<Move> {
        let agent = self.scope.agent();
        self.scope.store_defaults(&agent.gather);
        self.scope.visit.is_leaving = false;
        let permit = match gate::completion(&mut self.scope).await? {
            Ok(permit) => permit,
            Err(objection) => return Box::pin(self.object(objection)).await,
        };
        if answers_from_articles(&self.scope)
            && let Some(next) = Box::pin(self.answer_before_routing()).await?
        {
            return Ok(next);
        }
        if let Some(next) = self.several_intents().await? {
            return Ok(next);
        }
        let choice = match choose_route(&mut self.scope).await? {
            Choice::Go(transfer) => return Ok(self.route(transfer)),
            choice => choice,
        };
        if let Some(next) = self.run_due_delegate().await? {
            return Ok(next);
        }
        // While a route is undecided or waits for a field, completing would skip it.
        if matches!(choice, Choice::None)
            && let Some(item) = self.completion_due("post_turn_eval")
        {
            return Ok(Move::Complete(permit.into(), Some(item)));
        }

        let next_field = match choice {
            Choice::Needs(field) => Some(field),
            _ if agent.is_router() => None,
            _ => self.scope.missing(&agent.gather).into_iter().next(),
        };
        let understood = matches!(choice, Choice::Needs(_)) && understood_locally(&self.scope);
        let just_entered =
            !self.scope.hops.path.is_empty() && next_field.is_some() && !matches!(choice, Choice::Undecided);
        if self.scope.may_ask_model() && !understood && !just_entered && !agent.only_escalates() {
            return Box::pin(self.think_with_model()).await;
        }
        // After a few tries a router gives up on a field, and chooses again without it.
        if self.count_unanswered() && self.scope.thread.asked().iter().any(|name| self.scope.has_given_up_on(name)) {
            return Ok(Move::Resume);
        }
        match next_field {
            Some(field) => self.ask(&[field], None).await,
            None => Box::pin(self.idle()).await,
        }
    }

    /// Takes a route. The user first confirms the answers that its last request acted on, since a second refund may be
    /// for another order. They also confirm any other earlier request's answers, if the target could act on them without
    /// showing them.
    pub(super) fn route(&mut self, transfer: Transfer) -> Move {
        let thread = &self.scope.thread;
        let acted_on = thread.requests.acted_on.iter().filter(|(_, route)| Some(**route) == transfer.route);
        let route = transfer.route.and_then(|index| self.scope.agent().routes.get(index));
        let goes_back = thread.requests.intent.as_ref().is_some_and(|intent| intent.queued == Queued::Interrupted);
        let left_over = thread.requests.left_over.iter().filter(|name| {
            let program = &self.scope.project.program;
            route.is_some_and(|route| !goes_back && route.carries(name) && program.may_act_unseen(route))
        });
        let names = acted_on.map(|(name, _)| name).chain(left_over);
        let values: Map<_, _> = names.filter_map(|name| Some((name.clone(), thread.get(name)?.value))).collect();
        if values.is_empty() { transfer.into() } else { self.confirm_values(values) }
    }

    async fn think_with_model(&mut self) -> Result<Move> {
        let reply = match Box::pin(self.converse(Task::Converse)).await? {
            ModelOutcome::Moves(next) => return Ok(next),
            ModelOutcome::Recorded => return Ok(Move::Resume),
            // When its model fails, a router takes the classifier's clear match, as it would with no model.
            ModelOutcome::Failed(failure)
                if failure.kind != FailureKind::Cancelled && take_clear_intent(&mut self.scope) =>
            {
                return Ok(Move::Resume);
            }
            ModelOutcome::Failed(failure) => return self.model_failed(failure).await,
            ModelOutcome::Replied(reply) => reply,
        };
        // A broken rule, a trigger, a matching route or a completion takes precedence over the model's reply.
        if let Some(objection) = gate::rules_at_reply(&mut self.scope) {
            return self.object(objection).await;
        }
        if let Some(escalation) = gate::escalation_due(&mut self.scope).await? {
            return Ok(Move::Escalate(escalation));
        }
        let (agent, choice) = (self.scope.agent(), choose_route(&mut self.scope).await?);
        let needed = match (choice, self.completion_due("post_turn_eval")) {
            (Choice::Go(transfer), _) => return Ok(self.route(transfer)),
            (Choice::Needs(field), _) => Some(field),
            (_, Some(item)) => {
                let permit = match gate::completion(&mut self.scope).await? {
                    Ok(permit) => permit,
                    Err(objection) => return Box::pin(self.object(objection)).await,
                };
                if agent.completions[item].respond.is_none() {
                    self.scope.say_text(reply);
                }
                return Ok(Move::Complete(permit.into(), Some(item)));
            }
            _ if agent.is_router() => None,
            _ => self.scope.missing(&agent.gather).into_iter().next(),
        };
        self.scope.say_text(reply);
        match needed {
            Some(field) if model_words_replies(&self.scope) => Ok(Move::Wait(Wait::Fields(self.announce(&[field])))),
            Some(field) => self.ask(&[field], None).await,
            None => Ok(self.wait_for_request()),
        }
    }

    /// Waits for a request, or for the field that was asked for before a side question. A stop at a broken rule is
    /// lifted, since the rules have now passed.
    fn wait_for_request(&self) -> Move {
        match &self.scope.thread.run.wait {
            Wait::Fields(fields) if !fields.is_empty() => self.same_wait(),
            _ => Move::Wait(Wait::Request),
        }
    }

    /// Nothing is left to ask, and no rule has fired.
    async fn idle(&mut self) -> Result<Move> {
        let agent = self.scope.agent();
        if agent.only_escalates() {
            let escalation: Escalation = self.scope.escalation_for(&agent.brief.goal);
            return Ok(Move::Escalate(escalation.into()));
        }
        if let Some(next) = self.next_queued() {
            return Ok(next);
        }
        let scope = &mut self.scope;
        let asked_model = scope.visit.model_rounds > 0;
        let is_routing = agent.role == Some(Role::Router) || (agent.is_router() && agent.delegates.is_empty());
        if scope.heard.is_none() && (is_routing || (scope.visit.just_returned && scope.has_spoken())) {
            return Ok(self.wait_for_request());
        }
        if !is_routing && scope.has_model() && !asked_model {
            return Box::pin(self.think_with_model()).await;
        }
        if self.answer_from_articles().await? {
            return Ok(self.wait_for_request());
        }
        let scope = &mut self.scope;
        if is_routing || !agent.routes.is_empty() || asked_model {
            scope.decision("clarify", json!({}));
            return Ok(match self.not_understood() {
                Move::Wait(Wait::Request) => self.wait_for_request(),
                next => next,
            });
        }
        if scope.out.has_error {
            // A rule that failed to evaluate is the likelier cause than the lack of a model.
            scope.say_failure(Stock::Error);
        } else {
            self.needs_model();
        }
        Ok(self.wait_for_request())
    }

    pub(super) fn needs_model(&mut self) {
        self.scope.note("model_unavailable", json!({}));
        self.scope.out.has_failed = true;
        self.scope.out.is_miss = true;
        self.scope.say_stock(Stock::NeedsModel);
    }
}

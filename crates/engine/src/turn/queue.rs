//! A message that holds several requests: queue them, offer a menu, or fan out.

use baton_abl::program::Strategy;
use baton_privacy::Text;
use serde_json::json;

use super::handoff::note_resolved;
use super::{Move, Turn};
use crate::read::{self, Stance};
use crate::routing::{Fit, fit, open_routes};
use crate::scope::{Result, Stock};
use crate::thread::{Choice, HeldIntent, Wait};

impl Turn<'_> {
    /// The first route that `intent` would take.
    fn route_for(&mut self, intent: &HeldIntent) -> Option<usize> {
        let held = self.scope.thread.requests.intent.replace(intent.clone());
        let route = open_routes(&mut self.scope).into_iter().find(|(_, route)| {
            route.when.as_ref().is_some_and(|when| when.tests_intent) && !matches!(fit(&mut self.scope, route), Fit::No)
        });
        self.scope.thread.requests.intent = held;
        route.map(|(index, _)| index)
    }

    /// Classifies each clause by itself, and acts when they ask for different things.
    pub(super) async fn several_intents(&mut self) -> Result<Option<Move>> {
        const MOST_CLAUSES: usize = 12;
        let agent = self.scope.agent();
        let reports = agent.execution.pipeline.as_ref().is_none_or(|pipeline| pipeline.reports_several_intents);
        let (Some(settings), Some(classifier)) =
            (agent.multi_intent.as_ref().filter(|_| reports), self.scope.project.intent_classifier(&agent.name))
        else {
            return Ok(None);
        };
        let Some(stored) = self
            .scope
            .open_request()
            .filter(|heard| heard.verdict.is_none() && !heard.sensitive)
            .map(|heard| heard.text.clone())
        else {
            return Ok(None);
        };
        let clauses = read::clauses(stored.as_stored());
        let mut plan: Vec<(usize, HeldIntent)> = Vec::new();
        for clause in clauses.iter().take(MOST_CLAUSES).filter(|_| clauses.len() > 1) {
            let request = Text::from_stored(&stored.as_stored()[clause.clone()]);
            let verdict =
                self.scope.classify(classifier, &baton_privacy::rewrite(request.as_stored(), |_, _| {})).await?;
            let category = agent.intents.get_index(verdict.best).map(|(name, _)| name.clone());
            let intent = HeldIntent {
                category,
                confidence: verdict.confidence,
                request,
                queued_at: self.scope.now().timestamp_millis(),
                ..HeldIntent::default()
            };
            let route = self
                .route_for(&intent)
                .filter(|_| verdict.clear && verdict.confidence >= settings.confidence_threshold);
            plan.extend(
                route.filter(|route| plan.iter().all(|(other, _)| other != route)).map(|route| (route, intent)),
            );
        }
        if plan.len() < 2 {
            return Ok(None);
        }
        // A branch cannot warn the user of a repeat, or ask for a yes.
        let is_plain = !self.scope.is_in_doubt && !self.scope.shared.ledger.is_unsettled();
        let may_fan_out = agent.is_supervisor
            && is_plain
            && agent.role != Some(baton_abl::program::Role::Router)
            && plan.iter().map(|(route, _)| &agent.routes[*route]).all(|route| {
                // A branch cannot ask the user.
                let would_ask = self
                    .scope
                    .project
                    .agent(&route.to.name)
                    .fields()
                    .any(|field| field.required && !route.named_keys().any(|key| key == field.name));
                route.returns && route.remote.is_none() && !would_ask
            });
        let (strategy, name) = match settings.strategy {
            Strategy::Parallel if may_fan_out => (Strategy::Parallel, "parallel"),
            Strategy::Parallel | Strategy::Sequential => (Strategy::Sequential, "sequential"),
            Strategy::PrimaryQueue => (Strategy::PrimaryQueue, "primary_queue"),
            Strategy::Disambiguate => (Strategy::Disambiguate, "disambiguate"),
        };
        if matches!(strategy, Strategy::PrimaryQueue | Strategy::Disambiguate) {
            plan.sort_by(|a, b| b.1.confidence.total_cmp(&a.1.confidence));
            plan.truncate(settings.max_intents);
        }
        let intents: Vec<_> = plan.iter().map(|(_, intent)| json!({"category": intent.category, "confidence": intent.confidence, "summary": intent.request})).collect();
        let targets: Vec<&String> = plan.iter().map(|(route, _)| &agent.routes[*route].to.name).collect();
        self.scope.note("pipeline_classify", json!({"intents": intents}));
        note_resolved(&mut self.scope, &targets, None);
        self.scope
            .note("multi_intent_plan_built", json!({"strategy": name, "relationship": "unknown", "targets": targets}));
        self.scope.settle_message();
        if strategy == Strategy::Parallel {
            let branches = plan.into_iter().map(|(route, intent)| (&agent.routes[route], intent.request)).collect();
            return self.fan_out_and_reply(branches).await.map(Some);
        }
        self.scope.thread.requests.queue = plan.into_iter().map(|(_, intent)| intent).collect();
        Ok(Some(if strategy == Strategy::Disambiguate { self.offer_menu() } else { self.take_queued(0) }))
    }

    fn take_queued(&mut self, index: usize) -> Move {
        self.scope.retire_offers();
        let thread = &mut self.scope.thread.requests;
        thread.intent = (index < thread.queue.len()).then(|| thread.queue.remove(index));
        let waiting: Vec<_> = thread.queue.iter().map(|intent| intent.category.clone()).collect();
        if let Some(request) = thread.intent.as_ref().map(|intent| intent.request.clone()) {
            read::read_request(&mut self.scope, &request, true);
        }
        self.scope.note("multi_intent_queued", json!({"waiting": waiting}));
        Move::Resume
    }

    /// After one request is served, takes up or offers the next.
    pub(super) fn next_queued(&mut self) -> Option<Move> {
        let (settings, now) = (self.scope.agent().multi_intent.as_ref()?, self.scope.now().timestamp_millis());
        self.scope.thread.requests.queue.retain(|intent| now - intent.queued_at <= settings.queue_max_age_ms);
        let next = self.scope.thread.requests.queue.first()?.clone();
        if matches!(settings.strategy, Strategy::Sequential | Strategy::Parallel) {
            return Some(self.take_queued(0));
        }
        self.scope.note("multi_intent_queue_surfaced", json!({"category": next.category}));
        let offer = self.scope.stock(Stock::OfferQueued, &[("request", next.request.into())]);
        self.scope.say_text(offer);
        Some(Move::Wait(Wait::Choice(Choice::NextRequest)))
    }

    /// `None` when the user has moved on to something else.
    pub(super) fn answer_offer(&mut self, stance: Stance) -> Option<Move> {
        if stance == Stance::Neither {
            return None;
        }
        let next = if stance == Stance::Yes {
            self.take_queued(0)
        } else {
            self.scope.thread.requests.queue.drain(..self.scope.thread.requests.queue.len().min(1));
            self.next_queued().unwrap_or_else(|| {
                self.scope.say_stock(Stock::Prompting);
                Move::Wait(Wait::Request)
            })
        };
        self.scope.settle_message();
        Some(next)
    }

    fn menu(&self) -> Vec<(String, Vec<String>)> {
        let names = self.scope.thread.requests.queue.iter().map(|intent| intent.category.clone().unwrap_or_default());
        names
            .map(|name| {
                (
                    name.clone(),
                    std::iter::once(name.replace('_', " ")).chain(name.split('_').next().map(String::from)).collect(),
                )
            })
            .collect()
    }

    fn offer_menu(&mut self) -> Move {
        let options: Vec<(String, String)> =
            self.menu().into_iter().map(|(value, names)| (value, names[0].clone())).collect();
        let lines: Vec<String> =
            options.iter().enumerate().map(|(index, (_, label))| format!("{}. {label}", index + 1)).collect();
        let text = self.scope.stock(Stock::Menu, &[("options", lines.join("\n").into())]);
        let offer = crate::Offer {
            kind: "select".into(),
            id: "intent".into(),
            label: Text::literal("Request"),
            value: None,
            options,
        };
        self.scope.say_message(crate::Message { text, actions: vec![offer], ..crate::Message::default() });
        Move::Wait(Wait::Choice(Choice::Menu))
    }

    pub(super) fn answer_menu(&mut self, text: &str) -> Option<Move> {
        let options = self.menu();
        let Some(chosen) = read::chosen_option(&self.scope, text, &options) else {
            self.scope.thread.requests.queue.clear();
            return None;
        };
        self.scope.note("multi_intent_disambiguate_choice", json!({"category": options[chosen].0}));
        self.scope.settle_message();
        Some(self.take_queued(chosen))
    }
}

//! A message that holds several requests: queue them, offer a menu, or fan out.

use baton_abl::program::{MultiIntent, Strategy};
use baton_abl::settings::Repair;
use baton_privacy::Text;
use serde_json::json;

use super::approval::Stance;
use super::handoff::note_resolved;
use super::{Move, Turn};
use crate::routing::{Fit, fit, open_routes};
use crate::scope::{Result, Stock};
use crate::thread::{Choice, HeldIntent, Queued, Wait};
use crate::{Message, Offer, read};

impl Turn<'_> {
    /// The first route that `intent` would take.
    pub(super) fn route_for(&mut self, intent: &HeldIntent) -> Option<usize> {
        let held = self.scope.thread.requests.intent.replace(intent.clone());
        let route = open_routes(&mut self.scope).into_iter().find(|(_, route)| {
            route.when.as_ref().is_some_and(|when| when.tests_intent) && !matches!(fit(&mut self.scope, route), Fit::No)
        });
        self.scope.thread.requests.intent = held;
        route.map(|(index, _)| index)
    }

    /// The requests in these parts of a message, each with its route, if there are several.
    async fn requests_in(
        &mut self,
        parts: Vec<Text>,
        least_confidence: f32,
    ) -> Result<Option<Vec<(usize, HeldIntent)>>> {
        const MOST_PARTS: usize = 12;
        let agent = self.scope.agent();
        let Some(classifier) = self.scope.project.intent_classifier(&agent.name).filter(|_| parts.len() > 1) else {
            return Ok(None);
        };
        let mut plan: Vec<(usize, HeldIntent)> = Vec::new();
        for request in parts.into_iter().take(MOST_PARTS) {
            let verdict = read::classify_clause(&mut self.scope, classifier, &request).await?;
            let category = agent.intents.get_index(verdict.best).map(|(name, _)| name.clone());
            let intent = HeldIntent {
                category,
                confidence: verdict.confidence,
                request,
                queued_at: self.scope.now().timestamp_millis(),
                ..HeldIntent::default()
            };
            let route = self.route_for(&intent).filter(|_| verdict.clear && verdict.confidence >= least_confidence);
            let new_route = route.filter(|route| plan.iter().all(|(other, _)| other != route));
            plan.extend(new_route.map(|route| (route, intent)));
        }
        Ok((plan.len() > 1).then_some(plan))
    }

    /// Acts on a message that asks for several things.
    pub(super) async fn several_intents(&mut self) -> Result<Option<Move>> {
        let agent = self.scope.agent();
        let reports = agent.execution.pipeline.as_ref().is_none_or(|pipeline| pipeline.reports_several_intents);
        let unread = self.scope.open_request().filter(|heard| reports && heard.verdict.is_none() && !heard.sensitive);
        let Some(message) = unread.map(|heard| &heard.text) else { return Ok(None) };
        if let Some(settings) = &agent.multi_intent {
            let clauses = read::clauses(message);
            return Box::pin(self.follow_strategy(clauses, settings)).await;
        }
        let is_on = self.scope.project.has_repair(Repair::ChangeOfSubject);
        if !is_on || !agent.is_router() || agent.takes_one_request || agent.intents.len() < 2 {
            return Ok(None);
        }
        let Some(parts) = read::request_and_addition(message) else { return Ok(None) };
        Box::pin(self.serve_first_request(parts)).await
    }

    /// What a router does without `MULTI_INTENT`. It takes the route that is written first, as an emergency's would be,
    /// and offers the other request when that is done.
    async fn serve_first_request(&mut self, parts: Vec<Text>) -> Result<Option<Move>> {
        let Some(mut plan) = self.requests_in(parts, 0.0).await? else { return Ok(None) };
        if self.scope.has_model() {
            // A model that is going to be asked reads the whole message, and chooses for itself.
            read::classify(&mut self.scope).await?;
            if !read::understood_locally(&self.scope) {
                return Ok(None);
            }
        }
        plan.sort_by_key(|(route, _)| *route);
        self.scope.settle_message();
        let requests = plan.into_iter().map(|(route, intent)| HeldIntent { route: Some(route), ..intent });
        let requests = requests.map(|intent| HeldIntent { queued: Queued::Later, ..intent });
        self.scope.thread.requests.queue = requests.collect();
        Ok(Some(self.take_queued(0)))
    }

    async fn follow_strategy(&mut self, clauses: Vec<Text>, settings: &MultiIntent) -> Result<Option<Move>> {
        let agent = self.scope.agent();
        let Some(mut plan) = self.requests_in(clauses, settings.confidence_threshold).await? else { return Ok(None) };
        // A branch cannot warn the user of a repeat, or ask for a yes.
        let is_plain = !self.scope.is_in_doubt && !self.scope.shared.ledger.has_failure_since_effect();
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
        let (settings, now) = (self.scope.agent().multi_intent.as_ref(), self.scope.now().timestamp_millis());
        let is_fresh = |intent: &HeldIntent| settings.is_some_and(|own| now - intent.queued_at <= own.queue_max_age_ms);
        self.scope.thread.requests.queue.retain(|intent| intent.queued != Queued::FromMessage || is_fresh(intent));
        let next = self.scope.thread.requests.queue.first()?.clone();
        let runs_all = settings.is_some_and(|own| matches!(own.strategy, Strategy::Sequential | Strategy::Parallel));
        // After a cancel or a no, the user may have meant to stop everything, so the next request is only offered.
        let follows_success = self.scope.visit.just_returned && self.scope.thread.last_child.is_some();
        let text = match (next.queued, &next.category) {
            (Queued::Next, _) => return Some(self.take_queued(0)),
            (Queued::FromMessage, _) if runs_all && follows_success => return Some(self.take_queued(0)),
            (Queued::FromMessage, _) => self.scope.stock(Stock::OfferQueued, &[("request", next.request.into())]),
            (queued @ (Queued::Interrupted | Queued::Later), category) => {
                let label = category.as_ref().map(|name| self.scope.label("intent_label", name));
                let line = if queued == Queued::Later { Stock::OfferLater } else { Stock::GoBack };
                self.scope.stock(line, &[("request", label.unwrap_or_default().into())])
            }
        };
        self.scope.note("multi_intent_queue_surfaced", json!({"category": next.category}));
        let actions = self.yes_and_no();
        self.scope.say_message(Message { text, actions, ..Message::default() });
        Some(Move::Wait(Wait::Choice(Choice::NextRequest)))
    }

    /// `None` when the user has moved on to something else.
    pub(super) fn answer_offer(&mut self, stance: Stance) -> Option<Move> {
        if stance == Stance::Neither {
            self.scope.thread.requests.queue.retain(|intent| !intent.queued.lapses());
            return None;
        }
        let next = if stance == Stance::Yes {
            // The yes was for the router, and must not answer whatever the resumed agent last asked.
            self.scope.heard = None;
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

    fn offer_menu(&mut self) -> Move {
        let names = self.scope.thread.requests.queue.iter().map(|intent| intent.category.clone().unwrap_or_default());
        let labelled = Vec::from_iter(names.map(|name| (name.clone(), name.replace('_', " "))));
        let lines = Vec::from_iter(labelled.iter().zip(1..).map(|((_, label), place)| format!("{place}. {label}")));
        let text = self.scope.stock(Stock::Menu, &[("options", Text::literal(&lines.join("\n")).into())]);
        let offer = Offer {
            kind: "select".into(),
            options: labelled.iter().map(|(name, label)| (Text::literal(name), Text::literal(label))).collect(),
            ..Offer::button("intent", self.scope.stock(Stock::MenuLabel, &[]))
        };
        self.scope.say_message(Message { text, actions: vec![offer], ..Message::default() });
        Move::Wait(Wait::Choice(Choice::Menu))
    }

    pub(super) fn take_from_menu(&mut self, place: usize) -> Move {
        let category = self.scope.thread.requests.queue.get(place).and_then(|intent| intent.category.clone());
        self.scope.note("multi_intent_disambiguate_choice", json!({"category": category}));
        self.scope.settle_message();
        self.take_queued(place)
    }
}

//! Repairs that leave the request: to a person, to another subject, by cancelling, or by starting over.

use baton_abl::program::{Agent, Opening, Route};
use baton_abl::settings::Repair;
use baton_privacy::Text;

use super::{Move, Turn};
use crate::boundary::Diversion;
use crate::gate;
use crate::read::{self, FurtherRequest, MinConfidence, Words};
use crate::routing::{Fit, fit, open_routes, take_route};
use crate::scope::{Escalation, Result, Stock};
use crate::thread::{Decider, HeldIntent, Queued, Wait};

/// The nearest way to a person. With no route, the agent escalates.
pub(super) struct WayToPerson<'a> {
    agent: &'a Agent,
    route: Option<usize>,
}

impl<'a> Turn<'a> {
    /// The entry agent, if it has handed the conversation on for good.
    fn idle_entry(&self) -> Option<&'a Agent> {
        let entry = self.scope.project.agent(&self.scope.project.program.entry);
        let is_gone = entry.name != self.scope.thread.agent && !self.stack.is_waiting(&entry.name);
        (is_gone && self.stack.has_dormant()).then_some(entry)
    }

    /// Whether the router takes another route before this one whatever the intent, such as an identity check.
    fn is_behind_gate(&self, router: &Agent, route: usize) -> bool {
        match self.stack.waiting().find(|(name, _)| *name == router.name) {
            Some((_, awaiting)) => awaiting.route.is_some_and(|taken| taken < route && router.routes[taken].is_gate()),
            None => router.routes[..route].iter().any(|earlier| earlier.is_gate()),
        }
    }

    async fn divert(&mut self, diversion: Diversion<'_>) -> Result<Option<HeldIntent>> {
        self.cancel_remote(self.scope.hops.repair).await?;
        self.scope.keep_guesses(false);
        self.leave(!diversion.pauses, &[]).await?;
        let served = self.stack.divert(&mut self.scope, gate::withdrawal(), diversion);
        self.note_left_over();
        self.scope.load_memory().await?;
        // A flow is back at its `HANDOFF`, which this message has not asked for, so a side effect needs a yes.
        self.scope.is_in_doubt |= self.scope.agent().flow.is_some();
        Ok(served)
    }

    /// Whether the agent's own route would be taken now, if that were what the user wanted.
    fn would_take(&mut self, route: usize) -> bool {
        let scope = &mut self.scope;
        let intent = HeldIntent::for_route(scope.agent(), route);
        let held = std::mem::replace(&mut scope.thread.requests.intent, intent);
        let routes = open_routes(scope);
        let mut in_order =
            routes.into_iter().filter(|(index, own)| *index == route || (*index < route && own.is_gate()));
        let first = in_order.find(|(_, own)| !matches!(fit(scope, own), Fit::No));
        scope.thread.requests.intent = held;
        first.is_some_and(|(index, _)| index == route)
    }

    pub(super) fn way_to_person(&mut self) -> Option<WayToPerson<'a>> {
        let (project, own) = (self.scope.project, self.scope.agent());
        let route = project.route_to_person(&own.name).filter(|route| self.would_take(*route));
        if route.is_some() || own.has_desk() {
            return Some(WayToPerson { agent: own, route });
        }
        let waiting = Vec::from_iter(self.stack.waiting().map(|(name, _)| project.agent(name)));
        let above = waiting.iter().copied().chain(self.idle_entry()).find_map(|agent| {
            let route = project.route_to_person(&agent.name);
            let route = route.filter(|route| agent.flow.is_none() && !self.is_behind_gate(agent, *route));
            (route.is_some() || (agent.has_desk() && self.stack.is_waiting(&agent.name)))
                .then_some(WayToPerson { agent, route })
        });
        let agent = if self.scope.thread.is_remote() { *waiting.first()? } else { own };
        let may_borrow = project.program.openings.of(&agent.name).contains(&Opening::Desk);
        above.or(may_borrow.then_some(WayToPerson { agent, route: None }))
    }

    pub(super) async fn reach_person(&mut self, words: &Words<'_>) -> Result<Move> {
        // The author may have an intent or a phrase for these very words.
        let own = self.scope.agent();
        let taught = match own.routes_requests() && self.scope.project.route_to_person(&own.name).is_none() {
            true => read::route_of(&mut self.scope, own, words, MinConfidence::Sure).await?,
            false => None,
        };
        let taught = taught.and_then(|intent| intent.route).filter(|route| self.would_take(*route));
        let taught = taught.map(|route| WayToPerson { agent: own, route: Some(route) });
        let Some(WayToPerson { agent, route }) = taught.or_else(|| self.way_to_person()) else {
            self.set_message_aside();
            self.scope.say_stock(Stock::NoPerson);
            let is_asking = !matches!(self.scope.thread.run.wait, Wait::Request | Wait::Remote { .. });
            return if is_asking { self.ask_again().await } else { Ok(self.same_wait()) };
        };
        let mut intent = route.and_then(|route| HeldIntent::for_route(agent, route));
        if agent.name != self.scope.thread.agent {
            self.divert(Diversion { to: &agent.name, intent: None, with_message: false, pauses: true }).await?;
        } else if let Some((intent, heard)) = intent.as_mut().zip(self.scope.open_request()) {
            intent.request = if heard.sensitive { Text::default() } else { heard.text.clone() };
        }
        let Some(route) = route else {
            let triggers = agent.escalate.iter().flat_map(|block| &block.triggers);
            let trigger = triggers
                .enumerate()
                .find(|(index, _)| self.scope.project.trigger_for_person(&agent.name) == Some(*index));
            let escalation = match trigger {
                Some((_, trigger)) => gate::fire(&mut self.scope, trigger),
                None => Escalation {
                    is_unplanned: true,
                    ..Escalation::because(Text::literal("The customer asked for a person"))
                },
            };
            return Ok(Move::Escalate(escalation.into()));
        };
        self.set_message_aside();
        self.scope.thread.requests.intent = intent;
        self.scope.thread.run.wait = Wait::Request;
        if agent.flow.is_none() {
            return Ok(Move::Resume);
        }
        self.scope.visit.is_leaving = true;
        Ok(take_route(&self.scope, route, Decider::Classifier).into())
    }

    pub(super) async fn cancel(&mut self) -> Result<Move> {
        self.set_message_aside();
        self.scope.say_stock(Stock::Dropped);
        self.leave_request().await
    }

    pub(super) async fn leave_request(&mut self) -> Result<Move> {
        self.scope.tell_of_request();
        self.scope.thread.offers.clear();
        let parent = self.stack.parent().map(|(name, _)| self.scope.project.agent(name));
        let above = match self.scope.thread.is_remote() {
            true => parent,
            false => self.idle_entry().filter(|_| parent.is_none() && self.scope.thread.caller.is_some()),
        };
        let Some(above) = above else { return Ok(Move::Drop) };
        self.scope.shared.ledger.note_setback();
        self.divert(Diversion { to: &above.name, intent: None, with_message: false, pauses: self.scope.is_counting() })
            .await?;
        Ok(if above.flow.is_some() { Move::Drop } else { Move::Wait(Wait::Request) })
    }

    pub(super) async fn start_over(&mut self) -> Result<Move> {
        if self.scope.thread.is_remote() || self.scope.agent().routes_requests() {
            return self.cancel().await;
        }
        self.set_message_aside();
        if self.scope.is_counting() {
            self.scope.say_stock(Stock::CannotChange);
            return self.ask_again().await;
        }
        self.scope.say_stock(Stock::StartingOver);
        self.scope.tell_of_request();
        self.scope.thread.offers.clear();
        self.scope.shared.ledger.note_setback();
        self.forget_request();
        // The agent may reach a side effect without asking anything, and "start over" is no request for one.
        self.scope.is_in_doubt = true;
        let has_question = self.scope.agent().flow.is_some() || !self.scope.agent().gather.is_empty();
        Ok(if has_question { Move::Resume } else { Move::Wait(Wait::Request) })
    }

    /// Gives the request to the nearest agent above that can route it. `None` when it is no new subject.
    pub(super) async fn change_subject(&mut self, words: &Words<'_>) -> Result<Option<Move>> {
        let (project, own) = (self.scope.project, self.scope.agent());
        if !project.program.openings.of(&own.name).iter().any(|opening| matches!(opening, Opening::Router(_))) {
            return Ok(None);
        }
        let Some(min_confidence) = read::confidence_for_new_subject(&self.scope, words) else { return Ok(None) };
        let has_own_route = own.routes_requests()
            && (self.scope.has_model() || read::route_of(&mut self.scope, own, words, min_confidence).await?.is_some());
        let waiting = self.stack.waiting().map(|(name, _)| project.agent(name));
        let mut routers = Vec::from_iter(waiting.chain(self.idle_entry()));
        routers.retain(|router| !has_own_route && project.program.openings.reaches_router(&own.name, &router.name));
        // An author's own way back, such as `WHEN: "it is about something else"`, is taken in place of this one.
        let ways_back = own.routes.iter().filter(|route| route.when.as_ref().is_some_and(|when| when.phrase.is_some()));
        let ways_back = Vec::from_iter(ways_back.filter(|_| own.flow.is_none()).map(|route| &route.to.name));
        for router in routers.into_iter().take_while(|router| !ways_back.contains(&&router.name)) {
            let is_in_gate = self.stack.is_waiting(&router.name) && self.is_behind_gate(router, router.routes.len());
            let min_confidence =
                if is_in_gate { read::confidence_in_gate(&self.scope, words, min_confidence) } else { min_confidence };
            let Some(intent) = read::route_of(&mut self.scope, router, words, min_confidence).await? else { continue };
            let route = intent.route.unwrap_or_default();
            if self.is_being_served(&router.routes[route]) {
                return Ok(None);
            }
            self.note_repair(Repair::ChangeOfSubject);
            if self.stack.is_waiting(&router.name) && self.is_behind_gate(router, route) {
                self.stack.replace_request(&mut self.scope, &router.name, intent);
                self.set_message_aside();
                self.scope.say_stock(Stock::FirstThis);
                return self.ask_again().await.map(Some);
            }
            let diversion = Diversion { to: &router.name, intent: Some(intent), with_message: true, pauses: true };
            let was_declined =
                matches!(&self.scope.thread.run.wait, Wait::Held { retry: Some(own), .. } if own.was_declined);
            let served = self.divert(diversion).await?;
            self.queue_interrupted(served.filter(|_| !was_declined));
            read::read_routed(&mut self.scope);
            return Ok(Some(Move::Resume));
        }
        Ok(None)
    }

    fn is_being_served(&self, route: &Route) -> bool {
        let (to, thread) = (&route.to.name, &self.scope.thread);
        *to == thread.agent || thread.caller.as_ref() == Some(to) || self.stack.is_waiting(to)
    }

    /// Leaves a request that came with an answer with the nearest waiting router that has a route for it. False if the
    /// message has none for another agent, or if one of the author's digressions takes it.
    pub(super) async fn keep_for_later(&mut self, words: &Words<'_>) -> Result<bool> {
        let Some(request) = FurtherRequest::of(&mut self.scope) else { return Ok(false) };
        if read::digression(&mut self.scope, words).await?.is_some() {
            return Ok(false);
        }
        let (project, own) = (self.scope.project, self.scope.agent());
        let mut routers = Vec::from_iter(self.stack.waiting().map(|(name, _)| project.agent(name)));
        routers
            .retain(|router| router.flow.is_none() && project.program.openings.reaches_router(&own.name, &router.name));
        for router in routers {
            let Some(intent) = request.route(&mut self.scope, router).await? else { continue };
            if self.is_being_served(&router.routes[intent.route.unwrap_or_default()]) {
                break;
            }
            self.note_repair(Repair::ChangeOfSubject);
            self.stack.add_request(&mut self.scope, &router.name, intent);
            self.scope.say_stock(Stock::Later);
            if let Some((heard, option)) = self.scope.heard.as_mut().zip(request.option) {
                heard.answers = vec![option];
                heard.plain_answer = true;
            }
            // The user may have meant it in place of this one, so a side effect needs a yes.
            self.scope.is_in_doubt = true;
            return Ok(true);
        }
        Ok(false)
    }

    /// The router will offer to go back to this request, once the new one is done.
    fn queue_interrupted(&mut self, request: Option<HeldIntent>) {
        let Some(request) = request else { return };
        let requests = &mut self.scope.thread.requests;
        let taken_up = requests.intent.as_ref().and_then(|intent| intent.route);
        // Asking for the interrupted request again is going back to it.
        let goes_back = requests.queue.iter().any(|own| own.queued == Queued::Interrupted && own.route == taken_up);
        requests.intent.iter_mut().filter(|_| goes_back).for_each(|intent| intent.queued = Queued::Interrupted);
        requests.queue.retain(|own| own.route.is_none() || ![request.route, taken_up].contains(&own.route));
        requests.queue.insert(0, HeldIntent { queued: Queued::Interrupted, ..request });
    }
}

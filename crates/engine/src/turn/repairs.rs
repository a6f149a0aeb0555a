//! Repairs that leave the request where it is: answering an aside, asking again, and helping a user who is stuck.

use baton_abl::settings::Repair;
use baton_nlu::acts::Act;
use baton_privacy::Text;
use serde_json::json;

use super::converse::ModelOutcome;
use super::{Move, Turn};
use crate::prompt::Task;
use crate::read::{self, Aside, PERSON_BUTTON};
use crate::scope::{Result, Stock};
use crate::thread::{Choice, HeldIntent, Wait};
use crate::{Event, Message, Offer, Role};

/// After this many messages in a row that made no progress, each reply also says how to cancel or get help.
const MISSES_BEFORE_HINT: u32 = 3;
const MOST_INTENT_BUTTONS: usize = 8;

impl Turn<'_> {
    pub(super) fn note_repair(&mut self, repair: Repair) {
        self.scope.hops.repair = Some(repair);
        self.scope.decision("repair", json!({"repair": repair}));
    }

    /// Marks the message as handled, so that it counts neither as an answer nor as a failed one.
    pub(super) fn set_message_aside(&mut self) {
        self.scope.settle_message();
        self.scope.consume_message();
    }

    pub(super) async fn answer_aside(&mut self, aside: Aside) -> Result<Move> {
        self.set_message_aside();
        let is_closing = matches!(aside, Aside::Thanks | Aside::Goodbye);
        let is_asking = match &self.scope.thread.run.wait {
            // A list of intents is an offer, and leaves nothing unfinished.
            Wait::Request | Wait::Choice(Choice::Intent { .. }) => false,
            // The customer has said no to the call, and has nothing more to decide.
            Wait::Held { retry: Some(call), .. } if call.was_declined => !is_closing,
            _ => true,
        };
        match aside {
            Aside::Pause => self.scope.say_stock(Stock::Pause),
            Aside::Repeat => self.scope.say_stock(Stock::Repeat),
            Aside::Skip => self.scope.say_stock(Stock::CannotSkip),
            Aside::Greeting => self.scope.say_stock(Stock::Greeting),
            Aside::Thanks => self.scope.say_stock(Stock::Welcome),
            Aside::Help => self.scope.say_stock(Stock::Hint(0)),
            Aside::Goodbye => {
                self.scope.say_stock(if is_asking { Stock::GoodbyeForNow } else { Stock::Goodbye });
                return Ok(self.same_wait());
            }
        }
        if matches!(aside, Aside::Skip | Aside::Help) {
            self.offer_person();
        }
        // A router gives up on a field after a few tries, and "I don't know" counts as one.
        if aside == Aside::Skip && self.scope.agent().is_router() && self.count_skipped() {
            return Ok(Move::Resume);
        }
        if is_asking || aside == Aside::Repeat { self.ask_again().await } else { Ok(self.same_wait()) }
    }

    /// A model answers it where the agent has one, and otherwise an article may.
    pub(super) async fn answer_question(&mut self) -> Result<Move> {
        let has_model = self.scope.may_ask_model() && self.scope.agent().is_seen_by_model();
        let model_outcome = if has_model { Some(Box::pin(self.converse(Task::Extract)).await?) } else { None };
        match model_outcome {
            Some(ModelOutcome::Moves(next)) => return Ok(next),
            Some(ModelOutcome::Replied(text)) => self.scope.say_text(text),
            _ if self.answer_from_articles().await? => {}
            _ if read::answers_from_articles(&self.scope) => self.scope.say_stock(Stock::NotInArticles),
            _ => self.scope.say_stock(Stock::CannotAnswer),
        }
        self.set_message_aside();
        self.ask_again().await
    }

    /// Asks the open question again, with its controls, and runs none of the agent's code.
    pub(super) async fn ask_again(&mut self) -> Result<Move> {
        Ok(match self.scope.thread.run.wait.clone() {
            Wait::Fields(names) => {
                let fields = Vec::from_iter(names.iter().filter_map(|name| self.scope.field_named(name)));
                if fields.is_empty() || fields.iter().any(|field| self.scope.has_value(field)) {
                    // The caller's backend has set the field meanwhile. The flow goes on, but a side effect needs a
                    // yes.
                    self.scope.is_in_doubt = true;
                    return Ok(Move::Resume);
                }
                self.scope.renew_suggestion();
                let prompt = self.scope.current_form().and_then(|form| form.prompt.as_ref());
                self.ask(&Vec::from_iter(fields.iter().map(|field| &**field)), prompt).await?
            }
            Wait::Approval(proposals) => self.put_proposals(proposals),
            Wait::Held { retry, .. } => {
                self.scope.say_stock(if retry.is_some() { Stock::HeldForRetry } else { Stock::Held });
                self.same_wait()
            }
            _ => {
                self.repeat_question().await?;
                self.same_wait()
            }
        })
    }

    pub(super) async fn repeat_question(&mut self) -> Result<()> {
        match self.scope.standing_question().await? {
            Some(Message { text, formats, .. }) => {
                let actions = std::mem::take(&mut self.scope.thread.offers);
                self.scope.say_message(Message { text, formats, actions, ..Message::default() });
            }
            None => self.scope.say_stock(Stock::Prompting),
        }
        Ok(())
    }

    /// A router has found no route: first its likeliest intents, then all that it can do.
    pub(super) fn not_understood(&mut self) -> Move {
        let is_on = |repair| self.scope.project.has_repair(repair);
        let (act, agent) = (read::request_act(&self.scope), self.scope.agent());
        let lines: &[Stock] = match act.filter(|_| is_on(Repair::SmallTalk)) {
            Some(Act::Greet) if !self.scope.visit.just_returned => &[Stock::Greeting, Stock::Prompting],
            Some(Act::Greet) => &[Stock::Prompting],
            // These answer "Is there anything else?".
            Some(Act::Agree) if self.scope.thread.counts.misses == 0 => &[Stock::Prompting],
            Some(Act::Refuse) if self.scope.thread.counts.misses == 0 => &[Stock::Goodbye],
            _ => &[],
        };
        if !lines.is_empty() {
            self.note_repair(Repair::SmallTalk);
            lines.iter().for_each(|line| self.scope.say_stock(*line));
            self.scope.out.is_miss = true;
            return Move::Wait(Wait::Request);
        }
        let wants_help = act == Some(Act::Help) && is_on(Repair::Help);
        if !wants_help && !is_on(Repair::NotUnderstood) {
            self.scope.say_stock(Stock::Clarify);
            return Move::Wait(Wait::Request);
        }
        self.note_repair(if wants_help { Repair::Help } else { Repair::NotUnderstood });
        self.scope.out.is_miss = true;
        let (stock, names) = match self.scope.thread.counts.misses {
            0 if !wants_help => (Stock::DidYouMean, self.likely_intents()),
            _ => (Stock::Abilities, self.routable(agent.intents.keys())),
        };
        let is_unanswered =
            !wants_help && read::answers_from_articles(&self.scope) && read::sounds_like_a_question(&self.scope);
        if names.is_empty() {
            self.scope.say_stock(if is_unanswered { Stock::NotInArticles } else { Stock::Clarify });
            return Move::Wait(Wait::Request);
        }
        let actions = self.intent_buttons(&names);
        let listed = crate::scope::join(actions.iter().map(|button| button.label.clone()), ", ").unwrap_or_default();
        let text = self.scope.stock(stock, &[("options", listed.into())]);
        self.scope.say_message(Message { text, actions, ..Message::default() });
        Move::Wait(Wait::Choice(Choice::Intent { names, request: self.unrouted_request() }))
    }

    pub(super) fn likely_intents(&mut self) -> Vec<String> {
        let intents = &self.scope.agent().intents;
        let verdict = self.scope.heard.as_ref().and_then(|heard| heard.verdict).unwrap_or_default();
        let likely = verdict.likely.into_iter().flatten().filter_map(|index| intents.get_index(index.into()));
        self.routable(likely.map(|(name, _)| name))
    }

    pub(super) fn intent_buttons(&mut self, names: &[String]) -> Vec<Offer> {
        names.iter().map(|name| Offer::button(name, self.scope.label("intent_label", name))).collect()
    }

    /// The message, to be routed once the user has said which intent it meant.
    pub(super) fn unrouted_request(&self) -> Text {
        self.scope.open_request().filter(|heard| !heard.sensitive).map(|heard| heard.text.clone()).unwrap_or_default()
    }

    /// Of these intents, the first few that would take a route now.
    fn routable<'n>(&mut self, names: impl Iterator<Item = &'n String>) -> Vec<String> {
        let has_route = |name: &&String| {
            self.route_for(&HeldIntent { category: Some(name.to_string()), confidence: 1.0, ..HeldIntent::default() })
                .is_some()
        };
        names.filter(has_route).take(MOST_INTENT_BUTTONS).cloned().collect()
    }

    /// The user has said which intent their unclear `request` meant.
    pub(super) fn take_intent(&mut self, name: &str, request: Text) -> Move {
        self.set_message_aside();
        self.scope.thread.offers.clear();
        read::read_request(&mut self.scope, &request, true);
        let category = Some(name.into());
        let intent = HeldIntent { category, confidence: 1.0, request, was_picked: true, ..HeldIntent::default() };
        self.scope.thread.requests.intent = Some(intent);
        Move::Resume
    }

    /// Routes the request whose handoff failed once more.
    pub(super) fn retry_request(&mut self) -> Move {
        self.set_message_aside();
        self.scope.thread.requests.intent = self.scope.thread.requests.failed.take();
        Move::Resume
    }

    /// Adds a button for a person to the last reply, if one can be had from here.
    fn offer_person(&mut self) -> bool {
        let is_on = self.scope.project.has_repair(Repair::Person);
        if !is_on || self.way_to_person().is_none() {
            return false;
        }
        let agent = self.scope.agent();
        let to_person = self.scope.project.route_to_person(&agent.name);
        let is_same = |offer: &Offer| to_person.is_some() && agent.route_for_intent(&offer.id) == to_person;
        if self.scope.thread.offers.iter().any(is_same) {
            return true;
        }
        let label = self.scope.stock(Stock::PersonButton, &[]);
        let button = Offer { value: Some(label.clone()), ..Offer::button(PERSON_BUTTON, label) };
        self.scope.thread.offers.retain(|offer| offer.id != PERSON_BUTTON);
        self.scope.thread.offers.push(button.clone());
        if let Some(reply) = self.last_reply() {
            reply.actions.retain(|offer| offer.id != PERSON_BUTTON);
            reply.actions.push(button);
        }
        true
    }

    pub(super) fn last_reply(&mut self) -> Option<&mut Message> {
        self.scope.out.events.iter_mut().rev().find_map(|event| match event {
            Event::Message(message) if message.role == Role::Assistant => Some(message),
            _ => None,
        })
    }

    /// At the end of a turn, counts whether it made progress, and adds a hint after several that did not. The hints
    /// rotate.
    pub(super) fn add_hint_if_stuck(&mut self) {
        let scope = &mut self.scope;
        let has_left = matches!(scope.hops.repair, Some(Repair::Cancel | Repair::StartOver));
        if has_left && scope.thread.run.wait == Wait::Request {
            scope.say_stock(Stock::AnythingElse);
        }
        let is_stuck = scope.out.stood_at.is_some() && scope.out.stood_at == scope.standing();
        let is_idle = matches!(scope.thread.run.wait, Wait::Choice(Choice::Intent { .. }));
        // Moving to another agent is progress, unless that one has not understood either.
        let is_miss = (is_stuck || scope.out.is_miss) && (scope.hops.path.is_empty() || is_idle);
        let is_on = scope.project.has_repair(Repair::NotUnderstood);
        // A field's failed answer and a router's miss are traced where they happen. This is for a reply that fits no option.
        let has_options = matches!(scope.thread.run.wait, Wait::Input | Wait::Approval(_) | Wait::Choice(_));
        if is_miss && is_on && has_options && scope.hops.repair.is_none() {
            scope.decision("repair", json!({"repair": Repair::NotUnderstood}));
        }
        let counts = &mut scope.thread.counts;
        counts.misses = if is_miss && is_on { counts.misses.saturating_add(1) } else { 0 };
        let Some(beyond) = counts.misses.checked_sub(MISSES_BEFORE_HINT) else { return };
        let hint = if is_idle { Stock::IdleHint(beyond) } else { Stock::Hint(beyond) };
        let mut hints = vec![self.scope.stock(hint, &[])];
        if self.offer_person() {
            hints.push(self.scope.stock(Stock::OfferPerson, &[]));
        }
        let hint = crate::scope::join(hints, " ").unwrap_or_default();
        if let Some(reply) = self.last_reply() {
            reply.text.push_literal("\n");
            reply.text.push(&hint);
        }
    }
}

//! Answering a question with a passage from the project's articles.

use baton_abl::settings::Repair;
use baton_nlu::knowledge::Match;
use baton_privacy::Text;

use super::{Move, Turn};
use crate::read;
use crate::scope::Result;
use crate::thread::{Choice, Wait};

impl Turn<'_> {
    /// Says the passage that surely answers the message, if there is one.
    pub(super) async fn answer_from_articles(&mut self) -> Result<bool> {
        let Some(passage) = read::look_up(&mut self.scope).await? else { return Ok(false) };
        self.say_passage(&passage);
        Ok(true)
    }

    /// "How long do I have to return it?" is close to the intent for returns, and asks for no return. So a router
    /// answers, and offers the likely intents as buttons. Where it would ask a model, the model chooses.
    pub(super) async fn answer_before_routing(&mut self) -> Result<Option<Move>> {
        let scope = &mut self.scope;
        let is_idle = matches!(scope.thread.run.wait, Wait::Request) && scope.hops.path.is_empty();
        let is_new = scope.heard.as_ref().is_some_and(|heard| heard.articles.is_none());
        if !is_idle || !is_new || !scope.agent().is_router() || !read::sounds_like_a_question(scope) {
            return Ok(None);
        }
        let Some(passage) = read::look_up_unless_request(scope).await? else { return Ok(None) };
        read::classify(scope).await?;
        let is_sure_of_intent = scope.heard.as_ref().and_then(|heard| heard.verdict).is_some_and(|own| own.sure);
        if !is_sure_of_intent && scope.may_ask_model() {
            return Ok(None);
        }
        self.say_passage(&passage);
        self.scope.thread.requests.intent = None;
        let names = self.likely_intents();
        let buttons = self.intent_buttons(&names);
        self.scope.thread.offers.clone_from(&buttons);
        if let Some(reply) = self.last_reply() {
            reply.actions = buttons;
        }
        Ok(Some(Move::Wait(Wait::Choice(Choice::Intent { names, request: self.unrouted_request() }))))
    }

    /// After an article, "and how long does that take?" is probably about that, however much it sounds like tracking an
    /// order. So its intent is offered, and not routed.
    pub(super) async fn answer_follow_up(&mut self) -> Result<Move> {
        if let Some(next) = self.answer_before_routing().await? {
            return Ok(next);
        }
        read::classify(&mut self.scope).await?;
        self.scope.thread.requests.intent = None;
        Ok(self.not_understood())
    }

    fn say_passage(&mut self, passage: &Match) {
        self.note_repair(Repair::SideQuestion);
        // An answered question does not count as a message that made no progress.
        self.scope.out.stood_at = None;
        self.scope.out.is_miss = false;
        let text = Text::literal(&passage.text);
        if !self.scope.out.messages().any(|said| said.text.as_stored().starts_with(text.as_stored())) {
            self.scope.say_text(text);
        }
    }
}

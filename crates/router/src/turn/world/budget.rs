//! Holding a turn's model calls to the daily budgets.

use baton_engine::{Failure, FailureKind, Input, Outcome, Refusal, Timed, TraceEvent};
use chrono::Utc;

use super::TurnWorld;

impl TurnWorld<'_> {
    fn check_budget(&self) -> Result<(), Refusal> {
        let so_far = || self.session.spent.today() + self.leased.map_or(0, |leased| leased.spent());
        self.account.check_budget(self.queued.by_token.then(so_far))
    }

    /// A customer's message that found no answer for want of budget is refused, so that they can send it again later.
    /// A turn that got by without the model stands, and so does one that has had a side effect.
    pub(super) fn refusal_for_budget(&self, outcome: &Outcome) -> Option<Refusal> {
        let can_be_refused = match (&self.queued.input, self.leased) {
            (Input::Start(_) | Input::Message { .. } | Input::Action { .. }, None) => true,
            (Input::Message { .. } | Input::Action { .. }, Some(leased)) => leased.journal.effects().is_empty(),
            _ => false,
        };
        let is_for_budget = |event: &TraceEvent| event.is_model_failure() && event.data["subtype"] == "declined";
        (can_be_refused && outcome.trace.iter().any(is_for_budget)).then(|| self.check_budget().err())?
    }

    /// The result of a model call that must not be made.
    pub(super) fn within_budget<T>(&self) -> Result<(), Timed<T>> {
        let failure = |refusal: Refusal| Failure::unsent(FailureKind::Declined, refusal.message.as_str());
        self.check_budget().map_err(|refusal| Timed { result: Err(failure(refusal)), elapsed_ms: 0 })
    }

    pub(super) fn spend(&self, tokens: u64) {
        let tokens = i64::try_from(tokens).unwrap_or(i64::MAX);
        self.account.spent.lock().add(Utc::now(), tokens);
        if let Some(leased) = self.leased.filter(|_| self.queued.by_token) {
            leased.spend(tokens);
        }
    }
}

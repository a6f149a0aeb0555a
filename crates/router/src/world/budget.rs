//! Holding a turn's model calls to the daily budgets.

use baton_engine::{Failure, FailureKind, Input, Refusal, Timed};
use chrono::Utc;

use super::{Halting, Ran, TurnWorld};

impl TurnWorld<'_> {
    fn check_budget(&self) -> Result<(), Refusal> {
        let so_far = || self.session.spent.today() + self.leased.map_or(0, |leased| leased.spent());
        self.account.check_budget(self.queued.by_token.then(so_far))
    }

    /// Refuses a customer's message that has done nothing yet, so that they can send it again later.
    /// Any other turn must finish, and gets the failure from [`TurnWorld::within_budget`].
    pub(super) fn refuse_if_over_budget(&self) -> Halting<()> {
        let Err(refusal) = self.check_budget() else { return Ok(()) };
        let can_be_refused = match (&self.queued.input, self.leased) {
            (Input::Start(_) | Input::Message { .. } | Input::Action { .. }, None) => true,
            (Input::Message { .. } | Input::Action { .. }, Some(leased)) => leased.journal.effects().is_empty(),
            _ => false,
        };
        if can_be_refused { Err(self.halt(Ok(Ran::Refused(refusal)))) } else { Ok(()) }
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

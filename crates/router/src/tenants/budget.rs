//! The daily budgets of model tokens: a tenant's, and that of each conversation's tokens. Each model call checks them.

use baton_engine::Refusal;
use chrono::{DateTime, NaiveDate, Utc};

use crate::{Account, Router};

/// The code of a message that needs a model while a budget is spent.
pub const BUDGET_SPENT: &str = "tokens_per_day_exceeded";

/// What one conversation's tokens may spend in a day.
fn conversation_budget(tenants: Option<i64>) -> i64 {
    tenants.map_or(1_000_000, |tenants| (tenants / 10).max(1))
}

/// A count that starts again at midnight UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DailyTokens {
    day: NaiveDate,
    tokens: i64,
}

impl DailyTokens {
    pub fn new(at: DateTime<Utc>, tokens: i64) -> DailyTokens {
        DailyTokens { day: at.date_naive(), tokens }
    }

    fn at(self, now: DateTime<Utc>) -> i64 {
        if self.day >= now.date_naive() { self.tokens } else { 0 }
    }

    pub fn today(self) -> i64 {
        self.at(Utc::now())
    }

    pub fn add(&mut self, now: DateTime<Utc>, tokens: i64) {
        *self = DailyTokens { day: self.day.max(now.date_naive()), tokens: self.at(now).saturating_add(tokens) };
    }
}

impl Account {
    /// `by_token` is what the conversation's tokens have spent today, if one of them sent the message.
    pub(crate) fn check_budget(&self, by_token: Option<i64>) -> Result<(), Refusal> {
        let tenants = self.row().terms.limits.tokens_per_day;
        let budgets = [
            ("the tenant", Some(self.spent.lock().today()), tenants),
            ("this conversation", by_token, Some(conversation_budget(tenants))),
        ];
        for (whose, spent, budget) in budgets {
            if let Some((_, budget)) = spent.zip(budget).filter(|(spent, budget)| spent >= budget) {
                let message = format!("{whose} is at its limit of {budget} for `tokens_per_day`");
                return Err(Refusal::new(BUDGET_SPENT, message));
            }
        }
        Ok(())
    }
}

impl Router {
    /// For a refusal that is final. A cached session's is checked again first.
    pub(crate) fn count_if_over_budget(&self, account: &Account, refusal: &Refusal) {
        if refusal.code == BUDGET_SPENT {
            self.count_refusal(account, crate::Limit::Tokens);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_starts_again_at_midnight_and_a_late_report_of_yesterday_does_not_raise_it() {
        let time = |text: &str| text.parse::<DateTime<Utc>>().unwrap();
        let (evening, morning) = (time("2030-01-01T23:59:59Z"), time("2030-01-02T00:00:01Z"));
        let mut spent = DailyTokens::new(evening, 900);
        spent.add(evening, 100);
        assert_eq!((spent.at(evening), spent.at(morning)), (1_000, 0));
        spent.add(morning, 5);
        assert_eq!(spent.max(DailyTokens::new(evening, 2_000)).at(morning), 5);
        assert_eq!(spent.max(DailyTokens::new(morning, 70)).at(morning), 70);
    }
}

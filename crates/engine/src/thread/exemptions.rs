//! Exemptions: the cases in which a failed rule, or a trigger that holds, does not stop the agent. For example, a
//! person has approved an order of 50 bags although a rule allows 9. The gate decides what each kind covers.

use baton_abl::expr::Expr;
use baton_abl::program::Agent;
use baton_abl::value::root;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::conceal::conceals;

/// Each path that a check reads, and its value in stored form.
pub(crate) type Tested = Vec<(String, Value)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Check {
    Rule(usize),
    Trigger(usize),
    /// An `ESCALATE` that the author wrote in a step.
    Review,
}

impl Check {
    pub fn condition(self, agent: &Agent) -> Option<&Expr> {
        match self {
            Check::Rule(index) => Some(&agent.constraints.get(index)?.holds.expr),
            Check::Trigger(index) => agent.escalate.as_ref()?.triggers.get(index)?.when.expr.as_ref(),
            Check::Review => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grant {
    /// The rule is broken and its `ON_FAIL` is running. That code is called the remedy, and the rule must not stop it.
    Remedy,
    /// The `ON_FAIL` has led to a question, so the flow may run on and compute the rule's values from the new answer.
    Retry,
    /// A person has let these values through.
    Approved,
    /// A person has seen these values and did not approve them. They are refused without a second escalation.
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Exemption {
    pub check: Check,
    pub grant: Grant,
    /// The values that it covers. `None` is filled in with the current ones when the check next runs, or the turn ends.
    pub values: Option<Tested>,
}

impl Exemption {
    pub fn is_for_remedy(&self) -> bool {
        matches!(self.grant, Grant::Remedy | Grant::Retry)
    }

    pub fn reads(&self, name: &str) -> bool {
        self.values.iter().flatten().any(|(path, _)| root(path) == name)
    }
}

/// At most one for each check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Exemptions(Vec<Exemption>);

conceals!(Exemptions: 0);
conceals!(Exemption: values);

impl Exemptions {
    pub fn add(&mut self, exemption: Exemption) {
        self.remove(exemption.check);
        self.0.push(exemption);
    }

    pub fn remove(&mut self, check: Check) {
        self.0.retain(|exemption| exemption.check != check);
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Exemption> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Exemption> {
        self.0.iter_mut()
    }

    /// The grant for the check, if it is for these very values.
    pub fn find(&mut self, check: Check, values: &Tested) -> Option<Grant> {
        let exemption = self.0.iter_mut().find(|exemption| exemption.check == check)?;
        (exemption.values.get_or_insert_with(|| values.clone()) == values).then_some(exemption.grant)
    }

    /// Ends the exemption of an `ON_FAIL` once a variable that its rule reads is written again, even with the same
    /// value. The rule is then tested afresh.
    pub fn note_written(&mut self, name: &str) {
        self.0.retain(|exemption| !(exemption.is_for_remedy() && exemption.reads(name)));
    }

    /// Keeps the exemption of an `ON_FAIL` valid for the variable's new value. With `is_count`, as after `SET: tries =
    /// tries + 1`, a person's decision is kept valid too.
    pub fn follow(&mut self, name: &str, is_count: bool) {
        for exemption in self.0.iter_mut().filter(|own| own.reads(name) && (is_count || own.is_for_remedy())) {
            exemption.values = None;
        }
    }

    /// Removes the approvals that were about a call's arguments, so that approving one refund does not approve the
    /// next.
    pub fn spend(&mut self, is_argument: impl Fn(&str) -> bool) {
        self.0.retain(|own| {
            own.grant != Grant::Approved || !own.values.iter().flatten().any(|(path, _)| is_argument(root(path)))
        });
    }

    /// Called when the flow asks the user for something: each `Remedy` becomes a `Retry`.
    pub fn note_question(&mut self) {
        for exemption in self.0.iter_mut().filter(|exemption| exemption.grant == Grant::Remedy) {
            exemption.grant = Grant::Retry;
        }
    }

    pub fn keep_only_refusals(&mut self) {
        self.0.retain(|exemption| exemption.grant == Grant::Refused && exemption.check != Check::Review);
    }

    /// Forgets what people approved or refused. Called when an answer changes, since they decided on the old one.
    pub fn revoke_decisions(&mut self) {
        self.0.retain(Exemption::is_for_remedy);
    }

    /// Like `revoke_decisions`, but keeps a decision if `stands` holds for every path that it was about.
    pub fn revoke_decisions_unless(&mut self, stands: impl Fn(&str) -> bool) {
        let all_stand = |values: &Tested| !values.is_empty() && values.iter().all(|(path, _)| stands(path));
        self.0.retain(|own| own.is_for_remedy() || own.values.as_ref().is_some_and(all_stand));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULE: Check = Check::Rule(0);

    fn cost(amount: u32) -> Tested {
        vec![("quote.cost".into(), amount.into())]
    }

    fn granted(grant: Grant, values: Option<Tested>) -> Exemptions {
        Exemptions(vec![Exemption { check: RULE, grant, values }])
    }

    #[test]
    fn an_exemption_is_for_one_check_and_its_values() {
        let mut exemptions = granted(Grant::Approved, Some(cost(500)));
        assert_eq!(exemptions.find(RULE, &cost(500)), Some(Grant::Approved));
        assert_eq!(exemptions.find(RULE, &cost(501)), None);
        assert_eq!(exemptions.find(Check::Trigger(0), &cost(500)), None);
    }

    #[test]
    fn an_open_exemption_covers_only_the_first_values_that_it_meets() {
        let mut exemptions = granted(Grant::Approved, None);
        assert_eq!(exemptions.find(RULE, &cost(200)), Some(Grant::Approved));
        assert_eq!(exemptions.find(RULE, &cost(900)), None);
    }

    #[test]
    fn a_remedy_ends_with_a_new_result_and_a_decision_with_a_new_answer() {
        for (grant, outlasts_a_write, outlasts_an_answer) in
            [(Grant::Remedy, false, true), (Grant::Approved, true, false)]
        {
            let (mut written, mut answered) = (granted(grant, Some(cost(500))), granted(grant, Some(cost(500))));
            written.note_written("quote");
            answered.revoke_decisions();
            assert_eq!(written.find(RULE, &cost(500)).is_some(), outlasts_a_write, "{grant:?}");
            assert_eq!(answered.find(RULE, &cost(500)).is_some(), outlasts_an_answer, "{grant:?}");
        }
    }
}

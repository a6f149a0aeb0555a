//! The last check: whether the user must say yes, and has.

use super::{Checked, Objection, Reason};
use crate::scope::Scope;
use crate::thread::Proposal;

/// An approval lapses after five minutes.
const APPROVAL_MS: i64 = 5 * 60_000;

/// When an effect needs a yes, apart from being a repeat.
pub(super) struct Needs {
    pub always: bool,
    pub when_in_doubt: bool,
}

pub(super) struct Answer {
    pub proposal: Proposal,
    is_yes: bool,
}

/// Takes the user's answer to the approval question about `target`. It counts for one call, and never for a hook's.
pub(super) fn take_answer(scope: &mut Scope, target: &str) -> Option<Answer> {
    let is_in_hook = scope.thread.run.is_in_hook();
    let answered = scope.visit.answered.take_if(|(proposal, _)| proposal.target == target && !is_in_hook);
    answered.map(|(proposal, is_yes)| Answer { proposal, is_yes })
}

pub(super) fn check(scope: &Scope, proposal: Proposal, needs: Needs, answer: Option<Answer>) -> Checked<Proposal> {
    let (now, is_in_hook) = (scope.now().timestamp_millis(), scope.thread.run.is_in_hook());
    let is_in_doubt = needs.when_in_doubt && scope.is_in_doubt && !is_in_hook;
    let must_ask = needs.always || is_in_doubt || proposal.warning.is_some() || answer.is_some();
    let is_approved = answer.is_some_and(|Answer { proposal: asked, is_yes }| {
        let was_warned = proposal.warning.is_none() || asked.warning == proposal.warning;
        is_yes && was_warned && now <= asked.expires && asked.prepared == proposal.prepared
    });
    let proposal = Proposal { expires: now + APPROVAL_MS, ..proposal };
    if is_approved || !must_ask {
        Ok(proposal)
    } else if is_in_hook || scope.is_delegate() {
        Err(Reason::CannotAsk.into())
    } else {
        Err(Objection::Ask(proposal.into()).into())
    }
}

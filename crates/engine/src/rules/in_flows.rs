//! When a flow's unscoped rules run, and the few times that a broken one lets the flow go on.

use baton_abl::program::{Block, Checkpoint, Constraint, Op};
use baton_abl::value::root;
use serde_json::Value;

use crate::state::Waiver;
use crate::turn::{Move, Step, Turn};

impl Turn<'_> {
    /// A rule about an answer that a side effect has acted on waits, so that the step can say what was done.
    pub async fn enforce_at_step(&mut self) -> Step<Option<Move>> {
        self.enforce_unless(&Checkpoint::Always, |turn, rule| {
            turn.awaits_new_values(rule) || rule.waits_for.iter().any(|path| !turn.can_change(path))
        })
        .await
    }

    /// Stale values count here, except for another try at the call whose result broke the rule.
    pub async fn enforce_before_acting(&mut self, at: Option<Block>) -> Step<Option<Move>> {
        let is_another_try = at.is_some() && at == self.state.thread.last_refused_effect;
        self.enforce_unless(&Checkpoint::Always, |turn, rule| {
            let is_about_results = rule.waits_for.iter().all(|path| turn.agent().field(root(path)).is_none());
            is_another_try && is_about_results && turn.awaits_new_values(rule)
        })
        .await
    }

    /// The rules about any of these values, before another agent is given them.
    pub async fn enforce_before_passing(&mut self, names: &[&str]) -> Step<Option<Move>> {
        self.enforce_unless(&Checkpoint::Always, |_, rule| {
            !rule.holds.expr.paths().into_iter().any(|path| names.contains(&root(path)))
        })
        .await
    }

    /// Whether the rule tests what was worked out from an answer that has changed. A tool's verdict, which may be a
    /// lockout, stands unless the rule itself asks for another answer.
    pub(super) fn awaits_new_values(&self, rule: &Constraint) -> bool {
        let agent = self.agent();
        let asks_again = || {
            let mut ops = rule.on_fail.into_iter().flat_map(|block| agent.ops_of(block));
            ops.any(|op| matches!(op, Op::Goto(_) | Op::Clear(_) | Op::Gather(_)))
        };
        let mut stale =
            rule.waits_for.iter().map(|path| root(path)).filter(|name| self.state.thread.stale.contains(*name));
        stale.clone().next().is_some() && (stale.all(|name| !agent.is_from_outside(name)) || asks_again())
    }

    /// The rule has sent the flow to another step, or to a person.
    pub(super) fn note_handed_on(&mut self, index: usize, rule: &Constraint) {
        let (values, thread) = (self.values_in(rule), &mut self.state.thread);
        let answers = thread.values.keys().filter(|name| self.project.agent(&thread.agent).field(name).is_some());
        thread.waiver = Some(Waiver { rule: index, values, answers: answers.cloned().collect(), is_granted: false });
    }

    pub(super) fn is_waived(&self, index: usize, rule: &Constraint) -> bool {
        let thread = &self.state.thread;
        let is_in_remedy = || thread.step.as_ref().is_some_and(|step| self.agent().is_remedy(step));
        thread.waiver.as_ref().is_some_and(|waiver| {
            waiver.rule == index && (waiver.is_granted || is_in_remedy()) && waiver.values == self.values_in(rule)
        })
    }

    fn values_in(&self, rule: &Constraint) -> Vec<Value> {
        rule.holds.expr.paths().into_iter().map(|path| self.lookup(path).unwrap_or_default().value).collect()
    }
}

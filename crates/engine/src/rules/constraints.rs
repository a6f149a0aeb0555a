//! `CONSTRAINTS`: rules over the thread's values.

use baton_abl::program::{Checkpoint, Constraint, Op};
use baton_abl::value::{is_blank, root};
use baton_privacy::Text;
use serde_json::{Value, json};

use crate::escalate::Escalation;
use crate::reply::Stock;
use crate::state::Waiver;
use crate::turn::{Move, Step, Turn};

impl Turn<'_> {
    /// Runs the checkpoint's rules in order. The first that fails takes over the turn.
    pub async fn enforce(&mut self, checkpoint: &Checkpoint) -> Step<Option<Move>> {
        self.enforce_unless(checkpoint, |turn, _, rule| turn.reads_stale(rule)).await
    }

    /// A rule about an answer that a side effect has acted on waits, so that the step can say what was done.
    pub async fn enforce_at_step(&mut self) -> Step<Option<Move>> {
        self.enforce_unless(&Checkpoint::Always, |turn, _, rule| {
            turn.reads_stale(rule) || rule.waits_for.iter().any(|path| !turn.can_change(path))
        })
        .await
    }

    /// Stale values count here, except in a rule that only they broke: this may be the call that renews them.
    pub async fn enforce_before_acting(&mut self) -> Step<Option<Move>> {
        self.enforce_unless(&Checkpoint::Always, |turn, index, rule| {
            let is_about_results = rule.waits_for.iter().all(|path| turn.agent().field(root(path)).is_none());
            is_about_results && turn.reads_stale(rule) && turn.state.thread.count("rule", &index.to_string()) > 0
        })
        .await
    }

    fn reads_stale(&self, rule: &Constraint) -> bool {
        rule.waits_for.iter().any(|path| self.state.thread.stale.contains(root(path)))
    }

    /// A step that only `ON_FAIL` leads to is how a broken rule is dealt with.
    fn is_dealing_with(&self, index: usize, rule: &Constraint) -> bool {
        let is_remedy = self.state.thread.step.as_ref().is_some_and(|step| self.agent().is_remedy(step));
        is_remedy && rule.checkpoint == Checkpoint::Always && self.state.thread.count("rule", &index.to_string()) > 0
    }

    fn values_in(&self, rule: &Constraint) -> Vec<Value> {
        rule.holds.expr.paths().into_iter().map(|path| self.lookup(path).unwrap_or_default().value).collect()
    }

    async fn enforce_unless(
        &mut self,
        checkpoint: &Checkpoint,
        is_left_out: fn(&Self, usize, &Constraint) -> bool,
    ) -> Step<Option<Move>> {
        // A rule's own `ON_FAIL` must be able to speak.
        let is_exempt = self.in_rule && !matches!(checkpoint, Checkpoint::BeforeTool(_));
        for (index, rule) in
            self.agent().constraints.iter().enumerate().filter(|(_, rule)| rule.checkpoint == *checkpoint && !is_exempt)
        {
            // A guard that cannot be evaluated does not excuse the rule.
            let applies = rule.guard.as_ref().is_none_or(|guard| self.test(&guard.expr).unwrap_or(true));
            let is_awaited = |path: &String| self.lookup(path).is_none_or(|slot| is_blank(&slot.value));
            let waiver = self.state.thread.waiver.as_ref().filter(|waiver| waiver.is_granted && waiver.rule == index);
            let is_waived =
                waiver.is_some_and(|waiver| waiver.values == self.values_in(rule)) || self.is_dealing_with(index, rule);
            if !applies || is_waived || is_left_out(self, index, rule) || rule.waits_for.iter().any(is_awaited) {
                self.note("constraint_guard_skipped", json!({"condition": rule.holds.source}));
                continue;
            }
            let passed = self.holds(&rule.holds.expr);
            self.note(
                "constraint_check",
                json!({"condition": rule.holds.source, "passed": passed, "onFail": self.on_fail_name(rule)}),
            );
            if !passed && rule.blocks {
                return Box::pin(self.break_rule(index, rule)).await.map(Some);
            }
        }
        self.are_rules_due &= *checkpoint != Checkpoint::Always;
        Ok(None)
    }

    fn on_fail_name(&self, rule: &Constraint) -> &'static str {
        match self.op_at(rule.on_fail) {
            _ if !rule.blocks => "warn",
            Some(Op::Escalate { .. }) => "escalate",
            Some(Op::Handoff(_)) => "handoff",
            Some(Op::Goto(_)) => "goto",
            None | Some(Op::End) => "block",
            Some(_) => "respond",
        }
    }

    async fn break_rule(&mut self, index: usize, rule: &Constraint) -> Step {
        const MOST_RETURNS: u32 = 3;
        self.state.thread.count_up("failures", "constraint");
        let count = self.state.thread.count_up("rule", &index.to_string());
        let exhausted = rule.max_repeats.filter(|(most, _)| count > *most);
        let said_before = self.events.len();
        let was_in_rule = std::mem::replace(&mut self.in_rule, true);
        let next = match exhausted.map_or(rule.on_fail, |(_, then)| then) {
            Some(block) => self.run(block).await,
            None => Ok(None),
        };
        // The step that a rule sends the flow to is how that rule is dealt with.
        (self.in_rule, self.are_rules_due) = (was_in_rule, false);
        let give_up =
            || Move::Escalate(Escalation::because(Text::literal("A business rule could not be satisfied")).into());
        Ok(match next? {
            Some(Move::Goto(step)) if self.state.thread.count_up("returns", &step) > MOST_RETURNS => give_up(),
            Some(next @ Move::Escalate(_)) if rule.checkpoint == Checkpoint::Always => {
                self.state.thread.waiver =
                    Some(Waiver { rule: index, values: self.values_in(rule), is_granted: false });
                next
            }
            Some(next) => next,
            None if exhausted.is_some_and(|(_, then)| then.is_none()) => give_up(),
            None => {
                if self.events.len() == said_before {
                    self.say_stock(Stock::Blocked);
                }
                self.last_call_failed = true;
                // The rule's own fields stay open to a new answer, so the user can put them right.
                let paths = rule.holds.expr.paths();
                let names = Vec::from_iter(paths.iter().map(|path| path.strip_prefix("tool_args.").unwrap_or(path)));
                let is_current = |name: &str| self.current_fields().iter().any(|field| field.name == name);
                let is_in_flow = self.current_step().is_some();
                let mut fields = self.fields_behind(&names);
                fields.retain(|field| (is_in_flow || is_current(&field.name)) && self.can_change(&field.name));
                if !fields.is_empty() {
                    self.await_answer(&fields);
                }
                Move::Wait
            }
        })
    }
}

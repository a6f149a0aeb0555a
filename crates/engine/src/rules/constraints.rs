//! `CONSTRAINTS`: rules over the thread's values.

use baton_abl::program::{Checkpoint, Constraint, Op};
use baton_abl::value::is_blank;
use baton_privacy::Text;
use serde_json::json;

use crate::escalate::Escalation;
use crate::reply::Stock;
use crate::turn::{Move, Step, Turn};

impl Turn<'_> {
    /// Runs the checkpoint's rules in order. The first that fails takes over the turn.
    pub async fn enforce(&mut self, checkpoint: &Checkpoint) -> Step<Option<Move>> {
        self.enforce_unless(checkpoint, |turn, rule| turn.awaits_new_values(rule)).await
    }

    pub(super) async fn enforce_unless(
        &mut self,
        checkpoint: &Checkpoint,
        is_left_out: impl Fn(&Self, &Constraint) -> bool,
    ) -> Step<Option<Move>> {
        // A rule's own `ON_FAIL` must be able to speak.
        let is_exempt = self.in_rule && !matches!(checkpoint, Checkpoint::BeforeTool(_));
        for (index, rule) in
            self.agent().constraints.iter().enumerate().filter(|(_, rule)| rule.checkpoint == *checkpoint && !is_exempt)
        {
            // A guard that cannot be evaluated does not excuse the rule.
            let applies = rule.guard.as_ref().is_none_or(|guard| self.test(&guard.expr).unwrap_or(true));
            let is_awaited = |path: &String| self.lookup(path).is_none_or(|slot| is_blank(&slot.value));
            if !applies
                || self.is_waived(index, rule)
                || is_left_out(self, rule)
                || rule.waits_for.iter().any(is_awaited)
            {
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
        self.state.thread.last_refused_effect = self.state.thread.newest_effect;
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
            Some(next @ (Move::Escalate(_) | Move::Goto(_))) if rule.checkpoint == Checkpoint::Always => {
                self.note_handed_on(index, rule);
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

//! What a flow has built on each answer, and so what a change to that answer undoes.

use baton_abl::expr::Expr;
use baton_abl::program::{Assignment, Block, Computed, Field, Form, Op};
use baton_abl::value::root;

use crate::turn::Turn;

impl<'a> Turn<'a> {
    /// The flow has acted on `paths`, and worked out `results` from them.
    pub fn note_use(&mut self, paths: &[&str], results: &[&str]) {
        if self.state.thread.step.is_none() {
            return;
        }
        for field in self.fields_behind(paths) {
            let built = self.state.thread.built_on.entry(field.name.clone()).or_default();
            for name in results.iter().map(|path| root(path)).filter(|name| *name != field.name) {
                if !built.iter().any(|known| known == name) {
                    built.push(name.into());
                }
            }
        }
    }

    /// Going back must not add an answer to a total twice. A count of tries, which goes up by one, never goes back.
    pub fn note_total(&mut self, set: &Assignment, paths: &[&str]) {
        let (name, thread) = (root(&set.target), &self.state.thread);
        let Some(&form) = thread.forms.last().filter(|_| paths.iter().any(|path| root(path) == name)) else { return };
        let mut counts_one = false;
        if let Computed::Expr(expr) = &set.value {
            expr.walk(&mut |part| counts_one |= matches!(part, Expr::Literal(value) if value.as_f64() == Some(1.0)));
        }
        let is_count = counts_one && paths.iter().all(|path| root(path) == name);
        let is_noted = thread.totals_before.iter().any(|(own, total, _)| (*own, &**total) == (form, name));
        if !is_noted && self.agent().field(name).is_none() && !is_count {
            let before = self.lookup(name).unwrap_or_default();
            self.spend_on_keeping(&before.value);
            self.state.thread.totals_before.push((form, name.into(), before));
        }
    }

    /// The fields that `paths` name, and those that their values were worked out from.
    pub fn fields_behind(&self, paths: &[&str]) -> Vec<&'a Field> {
        let (names, built_on) = (Vec::from_iter(paths.iter().map(|path| root(path))), &self.state.thread.built_on);
        self.spend(names.len() * built_on.values().map(|built| 1 + built.len()).sum::<usize>());
        let sources = built_on.iter().filter(|(_, built)| built.iter().any(|name| names.contains(&&**name)));
        let mut seen = std::collections::HashSet::new();
        let all = names.iter().copied().chain(sources.map(|(field, _)| &**field));
        all.filter_map(|name| self.field_declared(name)).filter(|field| seen.insert(&field.name)).collect()
    }

    /// The answer has changed, or is asked for again. Says whether the flow had acted on it.
    pub fn withdraw_answer(&mut self, name: &str) -> bool {
        self.rearm_triggers(name);
        let built = self.state.thread.built_on.remove(name);
        let (agent, stale) = (self.agent(), &mut self.state.thread.stale);
        built.map(|built| stale.extend(built.into_iter().filter(|name| !agent.is_running_total(name)))).is_some()
    }

    pub(super) fn form_at(&self, at: Block) -> Option<&'a Form> {
        if let Op::Gather(form) = self.op_at(Some(at))? { Some(form) } else { None }
    }

    /// The place in `forms` of the last that asks for the field.
    fn place_of_form(&self, name: &str) -> Option<usize> {
        let asks_it = |form: &Form| form.fields.iter().any(|field| field.name == name);
        self.state.thread.forms.iter().rposition(|at| self.form_at(*at).is_some_and(asks_it))
    }

    /// An answer that was acted on, such as by a check, can change only if the flow can go back and act again.
    pub fn can_change(&self, name: &str) -> bool {
        !self.state.thread.built_on.contains_key(name) || self.place_of_form(name).is_some()
    }

    /// For a field that the user has changed after its form.
    pub fn note_changed(&mut self, name: &str) {
        let (at, was_used) = (self.state.thread.at, self.withdraw_answer(name));
        let is_held = !matches!(self.op_at(at), None | Some(Op::Gather(_) | Op::Reason(_) | Op::Listen));
        let place = self.place_of_form(name).filter(|place| Some(self.state.thread.forms[*place]) != at);
        let thread = &mut self.state.thread;
        thread.first_changed = place.filter(|_| is_held || was_used).into_iter().chain(thread.first_changed).min();
    }

    /// Goes back to a changed answer's form, since all that followed rested on the old answer.
    pub fn rewind(&mut self) {
        let (flow, thread) = (&self.agent().flow, &mut self.state.thread);
        let Some(place) = thread.first_changed.take().filter(|place| *place < thread.forms.len()) else { return };
        let (form, steps) = (thread.forms[place], flow.iter().flat_map(|flow| flow.steps.values()));
        let step = steps.filter(|step| step.start <= form).max_by_key(|step| step.start);
        thread.keeping_answers.extend(thread.forms.drain(place + 1..));
        (thread.step, thread.at) = (step.map(|step| step.name.clone()), Some(form));
        let undone =
            Vec::from_iter(thread.totals_before.extract_if(.., |(own, ..)| !thread.forms[..place].contains(own)));
        // The user may have meant the total, and not its last item.
        thread.is_unsure |= !undone.is_empty();
        undone.into_iter().rev().for_each(|(_, name, before)| _ = self.write(&name, before));
    }
}

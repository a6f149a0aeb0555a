//! Storing answers, and changing them. The user, the desk, the caller's backend and a child all change one here.

use baton_abl::program::{Checkpoint, Field, FieldKind};
use baton_abl::settings::Repair;
use baton_abl::value::{equal, is_blank};
use baton_privacy::{asks_for_secret, is_sensitive};
use serde_json::{Map, Value, json};

use super::{Scope, Stock};
use crate::thread::{Access, Slot, Source, Variables, Wait, count_up};

impl Variables for Scope<'_> {
    fn get(&self, key: &str) -> Option<Slot> {
        self.thread.values.get(key).cloned()
    }

    fn restore(&mut self, key: &str, old: Option<Slot>) {
        let had_value = old.is_some();
        match self.write_stored(key, old.unwrap_or_default()) {
            None => {}
            Some(old) if had_value => _ = self.thread.values.insert(key.into(), old),
            Some(_) => _ = self.thread.values.shift_remove(key),
        }
    }
}

/// Whether each answer to the field is a try at a secret: it is marked sensitive, or it asks for a code or a password.
pub(crate) fn is_guessable(field: &Field) -> bool {
    let is_open = field.kind != FieldKind::Boolean && field.options.is_empty();
    let question = field.prompt.as_ref().map_or("", |prompt| &prompt.source);
    field.secrecy.is_some() || (is_open && asks_for_secret(&field.name, question))
}

impl<'a> Scope<'a> {
    /// Whether the user is ever asked for the variable.
    pub fn is_answer(&self, name: &str) -> bool {
        self.agent().field(name).is_some()
            || self.thread.run.trail.is_asking_for(name)
            || self.thread.run.arguments.iter().any(|asked| asked.name == name)
    }

    /// Whether `stored` would replace a different value.
    pub fn differs(&self, name: &str, stored: &Value) -> bool {
        let held = self.thread.values.get(name).filter(|held| !is_blank(&held.value));
        held.is_some_and(|held| {
            held.value != *stored && !equal(&self.vault.open(&held.value), &self.vault.open(stored))
        })
    }

    /// False when `stored` would replace an answer that a side effect, or the check of a secret, has used.
    pub fn may_change(&self, name: &str, stored: &Value) -> bool {
        match self.thread.run.trail.access(name) {
            _ if !self.is_answer(name) || !self.differs(name, stored) => true,
            Access::Free => true,
            // Only when the agent is asking for it again, after a wrong guess.
            Access::AsGuess => self.thread.asked().iter().any(|asked| asked == name),
            Access::Frozen => false,
        }
    }

    /// Writes a value from outside the flow, such as the user's correction. If the flow has used the old value, it
    /// rewinds before it runs on.
    pub fn change_answer(&mut self, name: &str, slot: Slot) -> bool {
        let replaces = self.differs(name, &slot.value);
        // An answer that the user volunteers before it is asked for needs no rewind.
        let was_asked =
            self.thread.asked().iter().any(|asked| asked == name) || self.thread.run.trail.step_of(name).is_some();
        let is_new = self.thread.get(name).is_none() && (was_asked || slot.source != Source::User);
        if !self.write(name, slot) {
            return false;
        }

        if replaces && self.breaks_a_rule(name) {
            // Rewind as far as its form, where this value would have stopped the flow had it been the first answer.
            self.thread.run.trail.note_read_at_form(name);
        }
        if replaces || is_new {
            self.note_changed(name);
        }
        if replaces && self.is_answer(name) {
            self.thread.run.exemptions.revoke_decisions();
            self.forget_findings_about(name);
            let depends_on_it = |other: &&Field| other.depends_on.iter().any(|on| on.name == name);
            for dependent in self.agent().fields().filter(depends_on_it) {
                self.withdraw(&dependent.name);
                self.note_changed(&dependent.name);
            }
        }
        true
    }

    fn breaks_a_rule(&mut self, name: &str) -> bool {
        let rules = self.agent().constraints.iter().filter(|rule| rule.blocks && rule.checkpoint == Checkpoint::Always);
        let mut about_it = rules.filter(|rule| rule.waits_for == [name]);
        about_it.any(|rule| !self.holds(&rule.holds.expr))
    }

    fn note_changed(&mut self, name: &str) {
        let is_answer = self.is_answer(name);
        self.thread.run.note_changed(name, is_answer);
        self.visit.answered = None;
    }

    /// Clears an answer, so that it is asked for again.
    pub fn withdraw(&mut self, name: &str) {
        if self.thread.values.contains_key(name) {
            self.clear(name);
        }
    }

    /// The user says that an answer is wrong. It is asked for again, unless something has been done with it.
    pub fn ask_afresh(&mut self, name: &str) {
        let (is_flow, trail) = (self.agent().flow.is_some(), &mut self.thread.run.trail);
        let has_form = !is_flow || trail.is_asking_for(name) || trail.step_of(name).is_some();
        if !has_form || trail.access(name) != Access::Free {
            return self.refuse_change();
        }
        trail.note_read_at_form(name);
        // After "add parking too", the user would otherwise name only that.
        if self.field_declared(name).is_some_and(|field| field.shape == baton_abl::program::Shape::List) {
            self.say_stock(Stock::WholeList);
        }
        self.withdraw(name);
        self.note_changed(name);
        self.forget_findings_about(name);
        self.thread.run.exemptions.revoke_decisions();
        self.out.stood_at = None;
    }

    /// Tells the user that an answer cannot be changed, and how to start over. The message does not count as a failed
    /// attempt at the open question.
    pub fn refuse_change(&mut self) {
        self.say_stock(Stock::CannotChange);
        self.heard.iter_mut().for_each(|heard| heard.counted = true);
        if matches!(self.thread.run.wait, Wait::Fields(_)) && self.project.has_repair(Repair::StartOver) {
            self.say_stock(Stock::Hint(0));
        }
    }

    /// An answer has been cleared, by the author or by its form.
    pub(super) fn note_withdrawn(&mut self, name: &str) {
        let (agent, is_secret) = (self.agent(), self.is_secret(name));
        self.thread.requests.note_current(name);
        let run = &mut self.thread.run;
        run.trail.unfreeze(name);
        // Asking for one field keeps a person's decision on other fields, while no side effect has used them.
        let is_pending =
            |path: &str| path != name && agent.field(path).is_some() && run.trail.access(path) == Access::Free;
        run.exemptions.revoke_decisions_unless(is_pending);
        // What was computed from a secret, such as a lockout, stays valid whatever is guessed next.
        if !is_secret {
            run.trail.mark_derived_stale(name);
        }
    }

    /// Undoes what rested on changed values, and moves the flow back to where it first used one.
    pub fn rewind(&mut self) {
        let mut trail = std::mem::take(&mut self.thread.run.trail);
        let frames = trail.rewind(self);
        self.thread.run.trail = trail;
        let Some(frames) = frames else { return };
        self.thread.run.frames = frames;
        self.thread.run.wait = Default::default();
        self.visit.rules_hold = false;
        self.visit.answered = None;
        self.touched.tested.clear();
        self.retire_offers();
        self.consume_message();
        self.note("flow_rewound", json!({"step": self.thread.run.step()}));
    }

    /// Stores a field's value, as an answer to its question or as a correction.
    pub fn fill(&mut self, field: &Field, stored: Value, source: Source) {
        let trail = &self.thread.run.trail;
        let corrected_step = trail.step_of(&field.name).filter(|_| !trail.is_asking_for(&field.name)).map(String::from);
        if !self.change_answer(&field.name, Slot::new(stored, source)) {
            return;
        }
        if let Some(step) = corrected_step {
            count_up(&mut self.thread.counts.attempts, step.clone());
            self.visit.corrected_step = Some(step);
        }
        self.retire_offers();
        self.out.stood_at = None;
        self.thread.run.early.remove(&field.name);
        self.thread.requests.note_current(&field.name);
        self.thread.counts.invalid.remove(&field.name);
        self.thread.counts.unanswered.remove(&field.name);
        self.thread.run.wait.note_answered(&field.name);
        self.recall_on(&format!("entity:{}:extracted", field.name));
        self.heard.iter_mut().for_each(|heard| heard.gave_values = true);
    }

    /// Fills the form's fields from what the user plainly said before the flow came to it.
    pub fn take_early_answers(&mut self, fields: &[Field]) {
        let mut filled = Vec::new();
        for field in fields {
            let early = self.thread.run.early.get(&field.name).filter(|early| !early.needs_yes).cloned();
            if let Some(early) = early.filter(|_| !self.has_value(field) && self.is_active(field)) {
                self.fill(field, early.value, Source::User);
                filled.push(field.name.as_str());
            }
        }
        self.note_collected(&filled);
    }

    /// Whether the agent's own count of tries, such as `SET: tries = tries + 1`, has begun. Leaving must not reset it.
    pub fn is_counting(&self) -> bool {
        let has_begun =
            |name| self.thread.get(name).is_some_and(|slot| slot.value.as_f64().is_some_and(|count| count != 0.0));
        self.agent().counters().any(|name| self.agent().tests(name) && has_begun(name))
    }

    /// Whether the user has given any of the agent's fields.
    pub fn has_answers(&self) -> bool {
        self.thread.values.iter().any(|(name, slot)| slot.source == Source::User && self.is_answer(name))
    }

    /// Saves the thread's attempts when it is left unfinished, so that cancelling and starting again gives no more
    /// guesses.
    pub fn keep_guesses(&mut self, has_finished: bool) {
        let mut attempts = self.thread.counts.attempts.clone();
        // The try that is waiting for its answer has not been used.
        let waiting = self
            .thread
            .run
            .step()
            .filter(|_| matches!(self.thread.run.wait, Wait::Fields(_)) && self.current_form().is_some());
        if let Some(count) = waiting.and_then(|step| attempts.get_mut(step)) {
            *count = count.saturating_sub(1);
        }
        let (agent, guesses) = (self.agent(), &mut self.shared.guesses);
        if has_finished || attempts.is_empty() {
            guesses.remove(&agent.name);
        } else {
            guesses.insert(agent.name.clone(), attempts);
        }
    }

    pub fn restore_guesses(&mut self) {
        for (step, count) in self.shared.guesses.remove(&self.thread.agent).unwrap_or_default() {
            let own = self.thread.counts.attempts.entry(step).or_default();
            *own = count.max(*own);
        }
    }

    /// Whether the current instruction has read a sensitive answer.
    pub fn has_read_secret(&self) -> bool {
        // `UPPER(code)` is still the code. What a call gave for the code is not.
        let is_reworked = |name: &str| {
            let sources = || self.thread.run.trail.sources_of(name);
            sources().all(|source| self.is_answer(source)) && sources().any(|source| self.is_secret(source))
        };
        self.touched.read.iter().any(|name| self.is_secret(name) || is_reworked(name))
    }

    fn is_secret(&self, name: &str) -> bool {
        self.agent().is_sensitive(name) || self.field_declared(name).is_some_and(is_guessable)
    }

    /// Whether a call's arguments hold a secret, whoever wrote them.
    pub fn holds_secret(&self, arguments: &Map<String, Value>) -> bool {
        let answers = self.agent().fields().filter_map(|field| Some((field, self.thread.values.get(&field.name)?)));
        let mut passed = answers.filter(|(_, slot)| arguments.values().any(|argument| *argument == slot.value));
        arguments.values().any(is_sensitive) || passed.any(|(field, _)| is_guessable(field))
    }

    pub fn note_collected(&mut self, fields: &[&str]) {
        if !fields.is_empty() {
            let mode = if self.agent().flow.is_some() { "gather" } else { "reasoning_gather" };
            self.note("dsl_collect", json!({"mode": mode, "fields": fields}));
        }
    }

    /// The fields that these paths were computed from, such as `days` for `price`, whether or not they can still
    /// change.
    pub fn answers_behind(&self, paths: &[&str]) -> Vec<&'a Field> {
        let sources = self.sources_of(paths.iter().copied());
        let mut fields: Vec<&Field> = sources.iter().filter_map(|name| self.field_declared(name)).collect();
        fields.sort_by_key(|field| self.thread.values.get_index_of(&field.name));
        fields
    }

    /// The answers that the user may give again, when a check on these paths has failed.
    pub fn answers_to_reopen(&self, paths: &[&str]) -> Vec<&'a Field> {
        let mut fields = self.answers_behind(paths);
        let access = |field: &Field| self.thread.run.trail.access(&field.name);
        let is_about_a_guess = fields.iter().any(|field| is_guessable(field) && access(field) == Access::AsGuess);
        fields.retain(|field| access(field) == Access::Free || (access(field) == Access::AsGuess && is_about_a_guess));
        fields
    }

    /// Resets what child agents returned about a field that has changed. If one verified the old account number, the
    /// new number is not verified.
    pub fn forget_findings_about(&mut self, field: &str) {
        let given_it = self.agent().routes.iter().filter(|route| route.named_keys().any(|key| key == field));
        for on_return in given_it.filter_map(|route| route.on_return.as_ref()) {
            // A counter, such as `tries = tries + 1`, is not reset.
            let afresh = on_return.set.iter().filter(|set| !set.value.paths().contains(&set.target.as_str()));
            let findings = on_return.map.iter().map(|mapping| &mapping.to).chain(afresh.map(|set| &set.target));
            for name in Vec::from_iter(findings.filter(|name| *name != field && self.thread.get(name).is_some())) {
                self.reset_variable(name);
            }
        }
    }
}

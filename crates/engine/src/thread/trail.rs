//! The undo trail: what a flow has read and written since each form, so that it can go back over a changed answer.
//!
//! Say that the flow asks for `bags`, sets `discount` in a branch, and asks for `day`. When `bags` changes, the trail
//! restores `discount`, keeps the answer for `day`, and the flow runs forward from the first form again.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Frame, Slot};
use crate::conceal::conceals;
use crate::project::Position;
use crate::sparse::sparse;

/// Past this many, the oldest segment is dropped and what it read is frozen.
const MOST_SEGMENTS: usize = 24;

/// Where the trail restores values.
pub(crate) trait Variables {
    fn get(&self, key: &str) -> Option<Slot>;
    fn restore(&mut self, key: &str, old: Option<Slot>);
}

/// Whether an answer can still change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Free,
    /// Changing it uses up a guess: a call has checked a secret since it was read, as a PIN with its card number.
    AsGuess,
    Frozen,
}

sparse! {
    pub(crate) struct Trail {
        segments: Vec<Segment>,
        /// The form that is being filled.
        open: Option<Form>,
        /// The segment to go back to, before the flow runs on.
        rewind_to: Option<usize>,
        /// What was read before a side effect.
        frozen: BTreeSet<String>,
        /// Answers that were undone, for when the flow comes to their form again.
        kept: Vec<(Position, Vec<(String, Slot)>)>,
        /// Each form that the flow has ever come to.
        entered: BTreeSet<Position>,
        /// By variable, the answers and calls that it was worked out from. This says which question to ask, never what to undo.
        sources: BTreeMap<String, BTreeSet<String>>,
        /// Variables that are out of date, such as `price` while the `days` that it came from is being asked for again.
        stale: BTreeSet<String>,
    }
}

sparse! {
    struct Form {
        at: Position,
        /// The fields that had no value when the flow came to it.
        asks: Vec<String>,
    }
}

sparse! {
    /// The part of a run that can be undone as one.
    struct Segment {
        start: Start,
        /// Where the flow stood at its start.
        frames: Vec<Frame>,
        form: Option<Form>,
        /// The value that each variable had at its start, in order of writing.
        undo: Vec<(String, Option<Slot>)>,
        read: BTreeSet<String>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Start {
    /// A form has just been filled.
    #[default]
    Form,
    /// The flow has just begun or had a side effect, so nothing earlier can be undone.
    Checkpoint,
    /// A call has just tested a secret.
    Guess,
}

impl Form {
    fn asks_for(&self, name: &str) -> bool {
        self.asks.iter().any(|own| own == name)
    }

    /// The form's answers, to fill it with after a rewind. A missing answer is saved as a blank, or the rewind would
    /// bring back the last request's answer.
    fn answers(&self, variables: &impl Variables) -> (Position, Vec<(String, Slot)>) {
        let answers = self.asks.iter().map(|name| (name.clone(), variables.get(name).unwrap_or_default()));
        (self.at.clone(), answers.collect())
    }
}

impl Trail {
    pub fn is_recording(&self) -> bool {
        !self.segments.is_empty()
    }

    fn begin_segment(&mut self, start: Start, frames: Vec<Frame>) {
        if self.segments.len() >= MOST_SEGMENTS && self.rewind_to.is_none() {
            let oldest = self.segments.remove(0);
            let settled = oldest.read.into_iter().filter(|name| self.owner(name).is_none());
            self.frozen.extend(Vec::from_iter(settled));
        }
        self.segments.push(Segment { start, frames, form: self.open.clone(), ..Segment::default() });
    }

    /// Records that the flow is at this form, and returns whether it has been here before.
    pub fn enter_form(&mut self, at: &Position) -> bool {
        !self.entered.insert(at.clone())
    }

    pub fn open_form(&mut self, at: Position, asks: Vec<String>) {
        asks.iter().for_each(|name| _ = self.frozen.remove(name));
        self.open = Some(Form { at, asks });
    }

    pub fn is_open_at(&self, at: &Position) -> bool {
        self.open.as_ref().is_some_and(|form| form.at == *at)
    }

    /// Whether the form that is being filled asks for `name`.
    pub fn is_asking_for(&self, name: &str) -> bool {
        self.open.as_ref().is_some_and(|form| form.asks_for(name))
    }

    /// Starts a segment when a form has been filled. `frames` point at the form.
    pub fn pass_form(&mut self, frames: Vec<Frame>) {
        self.begin_segment(Start::Form, frames);
        self.open = None;
    }

    /// Starts a segment when a rule breaks while a form is half filled, so that a changed answer can rewind to that
    /// form.
    pub fn interrupt_form(&mut self, frames: Vec<Frame>) {
        if self.open.is_some() {
            self.begin_segment(Start::Form, frames);
        }
    }

    pub fn leave_form(&mut self) {
        self.open = None;
    }

    /// Logs a write. Only a variable's first one in a segment matters.
    pub fn log(&mut self, key: &str, old: impl FnOnce() -> Option<Slot>) {
        let Some(segment) = self.segments.last_mut() else { return };
        if !segment.undo.iter().any(|(logged, _)| logged == key) {
            segment.undo.push((key.into(), old()));
        }
    }

    pub fn note_read<'n>(&mut self, names: impl IntoIterator<Item = &'n String>) {
        let Some(segment) = self.segments.last_mut() else { return };
        for name in names {
            if !segment.read.contains(name) {
                segment.read.insert(name.clone());
            }
        }
    }

    pub fn note_read_at_form(&mut self, name: &str) {
        if let Some(owner) = self.owner(name) {
            self.segments[owner].read.insert(name.into());
        }
    }

    /// Whether going back could restore the variable or change it.
    pub fn concerns(&self, name: &str) -> bool {
        let is_logged = |segment: &Segment| segment.undo.iter().any(|(key, _)| key == name);
        self.owner(name).is_some() || self.segments.iter().any(is_logged)
    }

    /// After a side effect: what was read is frozen, and nothing before `frames` can be undone.
    pub fn freeze(&mut self, frames: Vec<Frame>) {
        let read = self.segments.iter().flat_map(|segment| &segment.read);
        let frozen = Vec::from_iter(read.filter(|name| self.first_reader(name).is_some()).cloned());
        self.frozen.extend(frozen);
        self.segments.clear();
        self.rewind_to = None;
        self.begin_segment(Start::Checkpoint, frames);
    }

    /// Called when a call is sent a secret, such as a PIN. A rewind past this point undoes nothing written from here
    /// on, so a correction cannot reset a count of tries.
    pub fn begin_guess(&mut self) {
        if self.is_recording() {
            self.begin_segment(Start::Guess, Vec::new());
        }
    }

    /// Called when that call's result is stored, with the flow at `frames`. No rewind undoes the result.
    pub fn end_guess(&mut self, frames: Vec<Frame>) {
        let Some(guess) = self.segments.last_mut().filter(|last| last.start == Start::Guess) else { return };
        let read = std::mem::take(&mut guess.read);
        self.make_permanent(self.segments.len() - 1);
        self.note_read(&read);
        self.begin_segment(Start::Guess, frames);
    }

    /// Called when the flow's own check finds a secret wrong. Counters written since it was asked for, such as `tries`,
    /// are taken off the trail, so that no rewind resets them.
    pub fn keep_counts_since(&mut self, secret: &str) {
        let since = self.segments[self.owner(secret).unwrap_or(self.segments.len())..].iter();
        let written = since.flat_map(|segment| &segment.undo).map(|(key, _)| key);
        let counts = Vec::from_iter(
            written
                .filter(|key| !self.sources.contains_key(*key) && self.owner(key).is_none() && !self.is_asking_for(key))
                .cloned(),
        );
        counts.iter().for_each(|count| self.never_undo(count));
    }

    /// Takes the variable's writes so far off the trail.
    pub fn never_undo(&mut self, name: &str) {
        self.segments.iter_mut().for_each(|segment| segment.undo.retain(|(key, _)| key != name));
    }

    /// Called when the flow comes straight back to the secret's form at `at` after a wrong guess. What that guess read
    /// can change again: a user who mistyped the e-mail address that goes with a code can correct it.
    pub fn retry_guess(&mut self, at: &Position) {
        if self.segments.last().is_none_or(|last| last.start != Start::Guess) {
            return;
        }
        let is_of_a_try = |segment: &&mut Segment| {
            segment.start == Start::Guess || segment.form.as_ref().is_some_and(|form| form.at == *at)
        };
        let tries = Vec::from_iter(self.segments.iter_mut().rev().take_while(is_of_a_try));
        // A guess from before this form was of another secret, so what it read stays fixed.
        let from_the_form = tries.into_iter().rev().skip_while(|segment| segment.start == Start::Guess);
        from_the_form.for_each(|segment| segment.read.clear());
    }

    /// The last segment whose form asked for `name`.
    fn owner(&self, name: &str) -> Option<usize> {
        self.segments.iter().rposition(|segment| segment.form.as_ref().is_some_and(|form| form.asks_for(name)))
    }

    /// The step that asked for `name`.
    pub fn step_of(&self, name: &str) -> Option<&str> {
        Some(self.segments[self.owner(name)?].form.as_ref()?.at.block())
    }

    /// The first segment that read the present value of `name`.
    fn first_reader(&self, name: &str) -> Option<usize> {
        if self.is_asking_for(name) {
            return None;
        }
        (self.owner(name).unwrap_or(0)..self.segments.len()).find(|index| self.segments[*index].read.contains(name))
    }

    pub fn access(&self, name: &str) -> Access {
        let later = self.first_reader(name).map_or(&[][..], |index| &self.segments[index + 1..]);
        match later.iter().filter(|segment| segment.start == Start::Guess).count() {
            _ if self.frozen.contains(name) => Access::Frozen,
            0 => Access::Free,
            1 => Access::AsGuess,
            _ => Access::Frozen,
        }
    }

    /// Marks where to rewind to for a changed answer, and makes sure that the rewind keeps the new value.
    pub fn note_changed_answer(&mut self, name: &str) {
        self.note_change(name, self.owner(name).unwrap_or(0));
    }

    /// Like `note_changed_answer`, for a variable that the user is not asked for. The rewind never goes back past a
    /// guess, so changing the variable does not allow another one.
    pub fn note_changed_variable(&mut self, name: &str) {
        self.never_undo(name);
        self.note_change(name, self.segments.iter().rposition(|segment| segment.start == Start::Guess).unwrap_or(0));
    }

    fn note_change(&mut self, name: &str, from: usize) {
        self.segments[from..].iter_mut().for_each(|segment| segment.undo.retain(|(key, _)| key != name));
        let reader = (from..self.segments.len()).find(|index| self.segments[*index].read.contains(name));
        self.rewind_to = self.rewind_to.into_iter().chain(reader).min();
    }

    pub fn must_rewind(&self) -> bool {
        self.rewind_to.is_some()
    }

    /// Undoes every write since a changed value was first read, and returns the frames from which to run forward.
    pub fn rewind(&mut self, variables: &mut impl Variables) -> Option<Vec<Frame>> {
        let target = self.rewind_to.take()?;
        let guess = (target + 1..self.segments.len()).find(|index| self.segments[*index].start == Start::Guess);
        let mut answers = Vec::new();
        match guess {
            Some(guess) => self.make_permanent(guess),
            None => answers.extend(self.open.as_ref().map(|form| form.answers(variables))),
        }
        let mut undone = self.segments.split_off(target);
        for (index, segment) in undone.iter_mut().enumerate().rev() {
            for (key, old) in segment.undo.drain(..).rev() {
                variables.restore(&key, old);
                // The restored value is an earlier request's, or the initial one, so rules must wait for a new one.
                if self.sources.contains_key(&key) {
                    self.stale.insert(key);
                }
            }
            if index > 0 && segment.start == Start::Form {
                answers.extend(segment.form.as_ref().map(|form| form.answers(variables)));
            }
        }
        self.kept.splice(..0, answers.into_iter().rev());
        let Segment { start, frames, form, .. } = undone.into_iter().next()?;
        self.open = form;
        // A form begins its segment again when the flow passes it.
        if start != Start::Form {
            self.begin_segment(start, frames.clone());
        }
        Some(frames)
    }

    /// Drops the segments from `first` on, and leaves what they wrote as it is for good.
    fn make_permanent(&mut self, first: usize) {
        let written = self.segments.split_off(first).into_iter().flat_map(|segment| segment.undo);
        let written: BTreeSet<String> = written.map(|(key, _)| key).collect();
        self.segments.iter_mut().for_each(|segment| segment.undo.retain(|(key, _)| !written.contains(key)));
    }

    /// When the flow comes to `at` again, it takes these values and does not stop there.
    pub fn keep(&mut self, at: Position, values: Vec<(String, Slot)>) {
        self.kept.push((at, values));
    }

    pub fn take_kept(&mut self, at: &Position) -> Option<Vec<(String, Slot)>> {
        let index = self.kept.iter().position(|(own, _)| own == at)?;
        Some(self.kept.remove(index).1)
    }

    pub fn drop_kept(&mut self) {
        self.kept.clear();
    }

    /// The variable has been worked out from `sources`.
    pub fn note_sources(&mut self, name: &str, sources: BTreeSet<String>) {
        if sources.is_empty() {
            self.sources.remove(name);
        } else {
            self.sources.insert(name.into(), sources);
        }
    }

    pub fn sources_of(&self, name: &str) -> impl Iterator<Item = &String> {
        self.sources.get(name).into_iter().flatten()
    }

    /// Lets a frozen answer change, because its form is asking for it again.
    pub fn unfreeze(&mut self, name: &str) {
        self.frozen.remove(name);
    }

    /// Marks the variables computed from this answer as out of date, as `price` when `days` is asked for again.
    pub fn mark_derived_stale(&mut self, name: &str) {
        let derived = self.sources.iter().filter(|(variable, sources)| *variable != name && sources.contains(name));
        self.stale.extend(derived.map(|(variable, _)| variable.clone()));
    }

    pub fn note_fresh(&mut self, name: &str) {
        self.stale.remove(name);
    }

    pub fn is_stale(&self, name: &str) -> bool {
        self.stale.contains(name)
    }

    /// Clears the trail for a new request. The last request's answers are no longer frozen, and cannot be rewound to.
    pub fn start_over(&mut self) {
        let (sources, stale) = (std::mem::take(&mut self.sources), std::mem::take(&mut self.stale));
        *self = Trail { sources, stale, ..Trail::default() };
    }

    pub fn held(&self) -> impl Iterator<Item = &Value> {
        let old = self.segments.iter().flat_map(|segment| &segment.undo).filter_map(|(_, old)| old.as_ref());
        let kept = self.kept.iter().flat_map(|(_, values)| values).map(|(_, slot)| slot);
        old.chain(kept).flat_map(|slot| slot.declared.iter().chain([&slot.value]))
    }
}

conceals!(Trail: segments, kept);
conceals!(Segment: undo);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::thread::{FrameKind, Source};

    /// A flow that is played by hand.
    #[derive(Default)]
    struct Flow {
        trail: Trail,
        values: BTreeMap<String, Slot>,
    }

    impl Variables for BTreeMap<String, Slot> {
        fn get(&self, key: &str) -> Option<Slot> {
            BTreeMap::get(self, key).cloned()
        }

        fn restore(&mut self, key: &str, old: Option<Slot>) {
            self.remove(key);
            self.extend(old.map(|old| (key.to_owned(), old)));
        }
    }

    fn at(step: &str) -> Vec<Frame> {
        vec![Frame::new(FrameKind::Step, Position::new(step, 0))]
    }

    impl Flow {
        fn set(&mut self, name: &str, value: i64, reads: &[&str]) {
            self.trail.note_read(&Vec::from_iter(reads.iter().map(|name| name.to_string())));
            let old = self.values.insert(name.into(), Slot::new(value.into(), Source::User));
            self.trail.log(name, || old);
        }

        /// A step named after its one field.
        fn answer(&mut self, name: &str, value: i64) {
            self.trail.open_form(Position::new(name, 0), vec![name.into()]);
            self.set(name, value, &[]);
            self.trail.pass_form(at(name));
        }

        /// Gives the step that the flow goes back to.
        fn change(&mut self, name: &str, value: i64) -> Option<String> {
            self.set(name, value, &[]);
            self.trail.note_changed_answer(name);
            Some(self.trail.rewind(&mut self.values)?[0].at.block().into())
        }

        fn guess(&mut self) {
            self.trail.begin_guess();
            self.trail.end_guess(at("after_guessing"));
        }

        fn value(&self, name: &str) -> Option<i64> {
            self.values.get(name)?.value.as_i64()
        }
    }

    #[test]
    fn a_change_restores_every_later_write_whatever_it_read() {
        let mut flow = Flow::default();
        flow.set("total", 10, &[]);
        flow.answer("bags", 100);
        flow.set("total", 110, &["total", "bags"]);
        flow.set("total", 111, &["total"]);
        flow.set("discount", 40, &[]);
        assert_eq!(flow.change("bags", 2).as_deref(), Some("bags"));
        assert_eq!([flow.value("bags"), flow.value("total"), flow.value("discount")], [Some(2), Some(10), None]);
    }

    #[test]
    fn only_a_guess_that_is_asked_for_again_frees_what_went_with_it() {
        let mut flow = Flow::default();
        flow.answer("account", 1);
        flow.answer("pin", 2);
        flow.set("known", 0, &["account", "pin"]);
        flow.guess();
        assert_eq!(flow.trail.access("account"), Access::AsGuess);
        flow.trail.retry_guess(&Position::new("pin", 0));
        assert_eq!(flow.trail.access("account"), Access::Free);

        flow.answer("pin", 3);
        flow.set("known", 1, &["account", "pin"]);
        flow.guess();
        flow.answer("second_code", 4);
        flow.set("passed", 0, &["account", "second_code"]);
        flow.guess();
        flow.trail.retry_guess(&Position::new("second_code", 0));
        assert_eq!(flow.trail.access("account"), Access::Frozen);
    }

    #[test]
    fn a_later_answer_is_held_back_until_the_flow_comes_to_its_form() {
        let mut flow = Flow::default();
        flow.answer("bags", 3);
        flow.set("cost", 30, &["bags"]);
        flow.answer("day", 5);
        flow.set("day", 6, &["day"]);
        flow.change("bags", 4);
        assert_eq!(flow.value("day"), None);
        let kept = flow.trail.take_kept(&Position::new("day", 0)).unwrap();
        assert_eq!(kept, [("day".to_owned(), Slot::new(5.into(), Source::User))]);
    }

    #[test]
    fn the_flow_goes_back_only_as_far_as_the_first_reading() {
        let mut flow = Flow::default();
        flow.answer("plot", 14);
        flow.answer("bags", 3);
        assert_eq!(flow.change("plot", 15), None);
        flow.set("label", 1, &["plot"]);
        assert_eq!(flow.change("plot", 16).as_deref(), Some("bags"));
    }

    #[test]
    fn going_back_for_one_answer_keeps_the_correction_of_another() {
        let mut flow = Flow::default();
        flow.answer("plot", 14);
        flow.answer("bags", 3);
        flow.set("cost", 30, &["bags"]);
        flow.change("plot", 15);
        flow.change("bags", 4);
        assert_eq!(flow.value("plot"), Some(15));
    }

    #[test]
    fn a_side_effect_freezes_what_was_read_until_its_form_asks_again() {
        let mut flow = Flow::default();
        flow.answer("plot", 14);
        flow.answer("bags", 3);
        flow.set("reserved", 1, &["plot"]);
        flow.trail.freeze(at("after_reserving"));
        flow.set("cost", 30, &["bags"]);
        assert_eq!([flow.trail.access("plot"), flow.trail.access("bags")], [Access::Frozen, Access::Free]);
        assert_eq!(flow.change("bags", 4).as_deref(), Some("after_reserving"));
        assert_eq!([flow.value("reserved"), flow.value("cost")], [Some(1), None]);
        flow.answer("plot", 15);
        assert_eq!(flow.trail.access("plot"), Access::Free);
    }

    #[test]
    fn what_follows_a_guess_is_never_undone() {
        let mut flow = Flow::default();
        flow.answer("pin", 1111);
        flow.set("tries", 0, &["pin"]);
        flow.guess();
        flow.set("tries", 1, &["tries"]);
        assert_eq!(flow.trail.access("pin"), Access::AsGuess);
        assert_eq!(flow.change("pin", 2222).as_deref(), Some("pin"));
        assert_eq!(flow.value("tries"), Some(1));
    }

    #[test]
    fn an_answer_behind_two_guesses_is_frozen() {
        let mut flow = Flow::default();
        flow.answer("account", 7);
        flow.set("verified", 1, &["account"]);
        flow.guess();
        flow.guess();
        assert_eq!(flow.trail.access("account"), Access::Frozen);
    }

    #[test]
    fn a_long_loop_keeps_the_trail_short_and_freezes_what_it_drops() {
        let mut flow = Flow::default();
        flow.answer("name", 1);
        for item in 0..100 {
            flow.set("total", item, &["name"]);
            flow.answer("item", item);
        }
        assert_eq!(flow.trail.segments.len(), MOST_SEGMENTS);
        assert_eq!([flow.trail.access("name"), flow.trail.access("item")], [Access::Frozen, Access::Free]);
    }
}

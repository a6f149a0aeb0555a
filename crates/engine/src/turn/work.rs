//! How much a turn has computed. One unit is about what copying a byte of a value costs.

use std::sync::atomic::Ordering;

use baton_abl::value::{footprint, weight};
use serde_json::Value;

use super::Turn;
use crate::{Message, limits};

/// An instruction, a move or a condition.
pub(crate) const STEP: usize = 1 << 10;
/// For each byte that stays in memory until the turn ends.
const KEPT: usize = 16;
/// Nearly every search takes far less than its worst case, so only one part in this many is charged.
const SEARCH_SHARE: usize = 12;
/// Some tens of milliseconds at most.
const LONG: usize = 2 << 20;

impl Turn<'_> {
    /// False once the turn has done too much.
    pub fn spend(&self, work: usize) -> bool {
        self.charge(work, work)
    }

    fn charge(&self, work: usize, at_worst: usize) -> bool {
        self.expect(self.budget.work_at_worst.fetch_add(at_worst, Ordering::Relaxed) + at_worst);
        self.budget.work.fetch_add(work, Ordering::Relaxed) + work <= limits::STEPS * STEP
    }

    pub fn spend_on_keeping(&self, value: &Value) -> bool {
        self.world.keeps(&|| footprint(value));
        self.spend(KEPT * weight(value))
    }

    pub fn spend_on_saying(&self, message: &Message) -> bool {
        let texts = message.formats.iter().map(|(_, text)| text).chain([&message.text]);
        let labels = message.actions.iter().flat_map(|offer| offer.value.iter().chain([&offer.label]));
        let options = message
            .actions
            .iter()
            .flat_map(|offer| &offer.options)
            .map(|(value, label)| 64 + value.len() + label.len());
        let bytes = texts.chain(labels).map(|text| text.as_stored().len()).chain(options).sum();
        self.world.keeps(&|| bytes);
        self.spend(KEPT * bytes)
    }

    /// A value that takes another's place keeps only what it adds.
    pub fn spend_on_replacing(&self, old: &Value, new: &Value) -> bool {
        self.world.keeps(&|| footprint(new).saturating_sub(footprint(old)));
        self.spend(weight(old) + KEPT * weight(new).saturating_sub(weight(old)))
    }

    pub fn spend_on_searching(&self, at_worst: usize) -> bool {
        self.charge(at_worst / SEARCH_SHARE, at_worst)
    }

    pub fn spend_on_detecting(&self, bytes: usize) -> bool {
        self.spend_on_searching(bytes * self.project.detecting_cost)
    }

    /// For work that has to be done, whatever it costs.
    pub fn expect(&self, work: usize) {
        if work > LONG && !self.budget.is_long.swap(true, Ordering::Relaxed) {
            self.world.runs_long();
        }
    }
}

//! How much a turn has computed and called. One unit of work is about what copying a byte of a value costs.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};

use baton_abl::value::{footprint, weight};
use serde_json::Value;

use super::Scope;
use crate::{Failure, FailureKind, Message, limits};

/// An instruction, a move or a condition.
pub(crate) const STEP: usize = 1 << 10;
/// For each byte that stays in memory until the turn ends.
const KEPT: usize = 16;
/// Nearly every search takes far less than its worst case, so only one part in this many is charged.
const SEARCH_SHARE: usize = 12;
/// Some tens of milliseconds at most.
const LONG: usize = 2 << 20;

/// What a turn and its delegates share.
#[derive(Default)]
pub(crate) struct Budget {
    work: AtomicUsize,
    work_at_worst: AtomicUsize,
    is_long: AtomicBool,
    outside_calls: AtomicUsize,
    stream_attempts: AtomicU32,
}

/// The calls of a turn, or of one of its delegates.
pub(crate) struct Calls {
    /// Starts each id, so that delegates that run side by side number their calls apart.
    prefix: String,
    count: u32,
    random: u64,
    /// Time spent in outside calls, and the most that a delegate may spend.
    pub elapsed_ms: u64,
    pub deadline_ms: Option<u64>,
}

impl Calls {
    pub fn new(prefix: String, seed: u64, deadline_ms: Option<u64>) -> Calls {
        let random = prefix.bytes().fold(seed, |seed, byte| seed.rotate_left(7) ^ u64::from(byte));
        Calls { prefix, count: 0, random, elapsed_ms: 0, deadline_ms }
    }

    /// SplitMix64.
    pub fn random(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.random ^ (self.random >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
    }
}

impl Scope<'_> {
    pub fn call_id(&mut self) -> String {
        self.calls.count += 1;
        format!("{}{}", self.calls.prefix, self.calls.count)
    }

    /// The id for an outside call, or why none may be made.
    pub fn outside_call(&mut self) -> Result<String, Failure> {
        if self.is_out_of_time() {
            return Err(Failure::unsent(FailureKind::Timeout, "the delegate's time is up"));
        }
        if self.budget.outside_calls.fetch_add(1, Ordering::Relaxed) >= limits::OUTSIDE_CALLS {
            let detail = format!("a turn makes at most {} outside calls", limits::OUTSIDE_CALLS);
            return Err(Failure::new(FailureKind::Declined, detail));
        }
        Ok(self.call_id())
    }

    /// Numbers the turn's streamed replies, from 1.
    pub fn next_stream(&self) -> u32 {
        self.budget.stream_attempts.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn timeout(&self, own_ms: u64) -> u64 {
        self.calls.deadline_ms.map_or(own_ms, |deadline| own_ms.min(deadline.saturating_sub(self.calls.elapsed_ms)))
    }

    pub fn is_out_of_time(&self) -> bool {
        self.calls.deadline_ms.is_some_and(|deadline| self.calls.elapsed_ms >= deadline)
    }

    /// For a copy that stays in memory until the turn ends.
    pub fn note_kept(&self, value: &Value) {
        self.world.keeps(&|| footprint(value));
    }
    /// False once the turn has done too much.
    pub fn spend(&self, work: usize) -> bool {
        self.charge(work, work)
    }

    fn charge(&self, work: usize, at_worst: usize) -> bool {
        self.expect(self.budget.work_at_worst.fetch_add(at_worst, Ordering::Relaxed) + at_worst);
        self.budget.work.fetch_add(work, Ordering::Relaxed) + work <= limits::STEPS * STEP
    }

    pub fn spend_on_keeping(&self, value: &Value) -> bool {
        self.note_kept(value);
        self.spend(KEPT * weight(value))
    }

    pub fn spend_on_saying(&self, message: &Message) -> bool {
        let texts = message.formats.iter().map(|(_, text)| text).chain([&message.text]);
        let labels = message.actions.iter().flat_map(|offer| offer.value.iter().chain([&offer.label]));
        let options = message
            .actions
            .iter()
            .flat_map(|offer| &offer.options)
            .map(|(value, label)| 64 + value.as_stored().len() + label.as_stored().len());
        let bytes = texts.chain(labels).map(|text| text.as_stored().len()).chain(options).sum();
        self.world.keeps(&|| bytes);
        self.spend(KEPT * bytes)
    }

    /// Charges for replacing a value. Only the growth counts as memory kept.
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

    /// Tells the host, once, that the turn runs long if `work` is large. It charges nothing and refuses nothing.
    pub fn expect(&self, work: usize) {
        if work > LONG && !self.budget.is_long.swap(true, Ordering::Relaxed) {
            self.world.runs_long();
        }
    }
}

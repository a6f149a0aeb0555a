//! What the learned readers share: a log-linear model over hashed features, and how it is trained.
//!
//! A model ranks candidates, such as the kinds of message or the runs of words in one. Each is a list of features.

mod train;

use std::hash::Hasher;

pub use self::train::{Example, Training};

/// The hash of something that is true of a candidate, such as "the word before it is `to`".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Feature(u64);

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01b3;

impl Feature {
    /// FNV-1a, which gives the same value on every platform, as committed weights need.
    pub const fn of(name: &str) -> Feature {
        Feature(FNV_OFFSET).and(name)
    }

    /// The same as [`Feature::of`] the text with these bytes.
    pub(crate) fn of_bytes(bytes: impl Iterator<Item = u8>) -> Feature {
        Feature(bytes.fold(FNV_OFFSET, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME))).and("")
    }

    pub const fn and(self, text: &str) -> Feature {
        let (mut hash, bytes, mut at) = (self.0, text.as_bytes(), 0);
        while at < bytes.len() {
            hash = (hash ^ bytes[at] as u64).wrapping_mul(FNV_PRIME);
            at += 1;
        }
        Feature((hash ^ 0xff).wrapping_mul(FNV_PRIME))
    }

    /// Both features at once, in this order.
    pub const fn with(self, other: Feature) -> Feature {
        self.with_number(other.0)
    }

    pub const fn with_number(self, number: u64) -> Feature {
        Feature((self.0.rotate_left(23) ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    pub(crate) fn slot(self, slots: usize) -> usize {
        (self.0 ^ (self.0 >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32) as usize & (slots - 1)
    }
}

/// For a fixed map whose keys are features, which are hashes already.
#[derive(Default)]
pub(crate) struct FeatureHasher(u64);

impl Hasher for FeatureHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = Feature::of_bytes(bytes.iter().copied()).0;
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash ^ (hash >> 32);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// A weights file: a little-endian `f32` scale, then one signed byte for each of a power of two of slots.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    scale: f32,
    table: &'a [u8],
}

impl<'a> Weights<'a> {
    pub const fn from_bytes(bytes: &'a [u8]) -> Weights<'a> {
        let (scale, table) = bytes.split_first_chunk().expect("a weights file starts with its scale");
        assert!(table.len().is_power_of_two());
        Weights { scale: f32::from_le_bytes(*scale), table }
    }

    pub fn score(&self, features: impl IntoIterator<Item = Feature>) -> f32 {
        let weight = |feature: Feature| i32::from(self.table[feature.slot(self.table.len())] as i8);
        features.into_iter().map(weight).sum::<i32>() as f32 * self.scale
    }
}

/// Turns candidates' scores into probabilities.
pub fn softmax(scores: &mut [f32]) {
    let top = scores.iter().copied().fold(f32::MIN, f32::max);
    scores.iter_mut().for_each(|score| *score = (*score - top).exp());
    let total: f32 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}

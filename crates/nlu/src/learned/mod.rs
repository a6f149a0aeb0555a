//! What the learned readers share: a log-linear model over hashed features, and how it is trained.
//!
//! A model ranks candidates, such as the kinds of message or the runs of words in one. Each is a list of features.

mod train;

pub use self::train::{Example, Training};

/// The hash of something that is true of a candidate, such as "the word before it is `to`".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Feature(u64);

impl Feature {
    /// FNV-1a, which gives the same value on every platform, as committed weights need.
    pub const fn of(name: &str) -> Feature {
        Feature(0xcbf2_9ce4_8422_2325).and(name)
    }

    pub const fn and(self, text: &str) -> Feature {
        let (mut hash, bytes, mut at) = (self.0, text.as_bytes(), 0);
        while at < bytes.len() {
            hash = (hash ^ bytes[at] as u64).wrapping_mul(0x100_0000_01b3);
            at += 1;
        }
        Feature((hash ^ 0xff).wrapping_mul(0x100_0000_01b3))
    }

    /// Both features at once, in this order.
    pub const fn with(self, other: Feature) -> Feature {
        self.with_number(other.0)
    }

    pub const fn with_number(self, number: u64) -> Feature {
        Feature((self.0.rotate_left(23) ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    fn slot(self, slots: usize) -> usize {
        (self.0 ^ (self.0 >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32) as usize & (slots - 1)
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

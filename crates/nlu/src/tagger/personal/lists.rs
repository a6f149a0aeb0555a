//! Which lists a word is in. They hold over 100,000 words, so they ship as a hash table that needs no loading.

use crate::learned::Feature;
use crate::tagger::lexicon;

pub const GIVEN_NAME: u8 = 1;
pub const SURNAME: u8 = 2;
pub const PLACE: u8 = 4;
pub const WORD: u8 = 8;
pub const FOREIGN: u8 = 16;
pub const PROPER_NOUN: u8 = 32;
pub const STREET: u8 = 64;
pub const TITLE: u8 = 128;

const SLOTS: usize = 160_000;

/// Each slot has two bytes of a word's hash, and a bit for each list. A word is in the first free slot from its own.
#[derive(Clone, Copy)]
pub struct Lists<'a>(&'a [[u8; 3]]);

impl<'a> Lists<'a> {
    /// The files of `training/personal/lists`, and the bit of each.
    pub const FILES: [(&'static str, u8); 9] = [
        ("given-names", GIVEN_NAME),
        ("surnames", SURNAME),
        ("places", PLACE),
        ("words", WORD),
        ("foreign", FOREIGN),
        ("proper-nouns", PROPER_NOUN),
        ("brands", PROPER_NOUN),
        ("streets", STREET),
        ("titles", TITLE),
    ];

    pub const fn from_bytes(bytes: &'a [u8]) -> Lists<'a> {
        assert!(bytes.len() == 3 * SLOTS);
        Lists(bytes.as_chunks().0)
    }

    /// For training.
    pub fn to_bytes(words: &[(String, u8)]) -> Vec<u8> {
        assert!(words.len() < SLOTS, "the lists need a larger table");
        let mut slots = vec![[0; 3]; SLOTS];
        for (word, list) in words {
            let (at, [high, low]) = Lists(&slots).seek(lexicon::key(word));
            slots[at] = [high, low, slots[at][2] | list];
        }
        slots.into_flattened()
    }

    pub(super) fn of(&self, key: Feature) -> u8 {
        self.0[self.seek(key).0][2]
    }

    fn seek(&self, key: Feature) -> (usize, [u8; 2]) {
        let check = (key.with_number(1).slot(1 << 16) as u16).to_be_bytes();
        let mut at = key.slot(1 << 30) % SLOTS;
        while self.0[at][2] != 0 && self.0[at][..2] != check {
            at = (at + 1) % SLOTS;
        }
        (at, check)
    }
}

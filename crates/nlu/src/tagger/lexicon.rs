//! What is known of a word before any training: whether it is a name, and which words are used as it is.
//!
//! The lists' sources are credited in `training/tagger/README.md`. A change to one needs the weights trained again.

use std::collections::HashMap;
use std::hash::BuildHasherDefault;
use std::sync::LazyLock;

use crate::learned::{Feature, FeatureHasher};
use crate::text::{fold, is_apostrophe};

#[derive(Clone, Copy, Default)]
pub struct Entry {
    /// A path in a tree of Brown clusters, lowest bit first. "Pizza" and "sushi" share one, as do "went" and "came".
    pub cluster: u16,
    pub tags: u8,
    /// The model tells it from the other words of its cluster. These are the words that surround values in training.
    pub is_keyword: bool,
}

pub const COMMON: u8 = 1;
pub const PROPER: u8 = 2;
pub const GIVEN_NAME: u8 = 4;
pub const SURNAME: u8 = 8;
pub const PLACE: u8 = 16;
/// An everyday word of another language than English.
pub const FOREIGN: u8 = 32;
pub const THING: u8 = 64;

type Entries = HashMap<Feature, Entry, BuildHasherDefault<FeatureHasher>>;

static ENTRIES: LazyLock<Entries> = LazyLock::new(|| {
    let mut entries = Entries::default();
    for line in include_str!("lexicon/clusters.txt").lines() {
        let mut words = line.split(' ');
        let cluster = words.next().and_then(|path| path.parse().ok()).unwrap_or_default();
        for word in words {
            let tags = if word.starts_with(char::is_uppercase) { PROPER } else { COMMON };
            entries.insert(key(word), Entry { cluster, tags, is_keyword: false });
        }
    }
    let lists = [
        (GIVEN_NAME, include_str!("lexicon/given-names.txt")),
        (SURNAME, include_str!("lexicon/surnames.txt")),
        (PLACE, include_str!("lexicon/places.txt")),
        (FOREIGN, include_str!("lexicon/foreign.txt")),
        (THING, include_str!("lexicon/things.txt")),
    ];
    for (tag, list) in lists {
        let phrases = list.lines().filter(|line| line.starts_with(char::is_alphanumeric));
        for phrase in phrases.filter_map(|phrase| phrase.split(' ').map(key).reduce(Feature::with)) {
            entries.entry(phrase).or_default().tags |= tag;
        }
    }
    for word in include_str!("lexicon/keywords.txt").lines() {
        entries.entry(key(word)).or_default().is_keyword = true;
    }
    entries
});

/// The same for "I’m" and "im". The key of a phrase is that of its words, joined by [`Feature::with`].
pub fn key(word: &str) -> Feature {
    if word.is_ascii() {
        let letters = word.bytes().filter(|byte| !is_apostrophe(char::from(*byte)));
        return Feature::of_bytes(letters.map(|byte| byte.to_ascii_lowercase()));
    }
    let mut folded = fold(word);
    folded.retain(|c| !is_apostrophe(c));
    Feature::of(&folded)
}

pub fn look_up(key: Feature) -> Entry {
    ENTRIES.get(&key).copied().unwrap_or_default()
}

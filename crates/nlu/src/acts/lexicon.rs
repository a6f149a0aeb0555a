//! The words that training saw, and in what kinds of sentence.

use std::collections::BTreeMap;

use super::Act;
use crate::tagger::personal::is_everyday_word;

/// The hash of a word, a phrase or a loose spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub(super) u32);

impl Key {
    pub const fn word(word: &str) -> Key {
        let (mut key, bytes, mut at) = (Key(0x811c_9dc5), word.as_bytes(), 0);
        while at < bytes.len() {
            key = key.then(Key(bytes[at] as u32));
            at += 1;
        }
        key
    }

    pub fn phrase(words: impl IntoIterator<Item = Key>) -> Key {
        words.into_iter().fold(Key(1), Key::then)
    }

    /// The same for "yes" and "yesss", and in longer words for swapped letters, as in "thanks" and "thnaks".
    pub fn loose(word: &str) -> Key {
        const SHORTEST_WITH_SWAPS: usize = 5;
        let runs = || word.as_bytes().chunk_by(u8::eq).map(|run| Key(run[0].into()));
        if runs().count() < SHORTEST_WITH_SWAPS {
            return runs().fold(Key(2), Key::then);
        }
        let letters = runs().map(|letter| Key(3).then(letter).then(letter).0).fold(0, u32::wrapping_add);
        runs().take(1).fold(Key(letters), Key::then)
    }

    const fn then(self, next: Key) -> Key {
        let mixed = (self.0.rotate_left(5) ^ next.0).wrapping_mul(0x9e37_79b1);
        Key(mixed ^ (mixed >> 15))
    }
}

/// A set of facts about a word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tags(u32);

impl Tags {
    /// Occurs in agreements, and changes nothing in them.
    pub const AGREEMENT: Tags = Tags(1 << 20);
    /// A yes by itself.
    pub const YES: Tags = Tags(1 << 21);
    /// Occurs in a plain yes or a courtesy.
    pub const PLAIN: Tags = Tags(1 << 22);
    pub const NEGATION: Tags = Tags(1 << 23);
    /// Negates, hedges, delays or sets a condition.
    pub const DOUBT: Tags = Tags(1 << 24);
    /// Says nothing of a question's subject, so repeating it is no echo.
    pub const FUNCTION: Tags = Tags(1 << 25);
    /// Ends a question that checks what was understood: "Is that right?"
    pub const CHECK: Tags = Tags(1 << 26);
    /// Asks for a change, as "make" and "switch" do.
    pub const CHANGE: Tags = Tags(1 << 27);
    /// Names a human, or being put through to one.
    pub const HUMAN: Tags = Tags(1 << 28);
    /// Takes something away, as "cancel" and "delete" do.
    pub const REMOVAL: Tags = Tags(1 << 29);
    /// Wants a thing to go on, as "continue" and "want" do.
    pub const ONWARD: Tags = Tags(1 << 30);
    /// A courtesy that is also a name, as "Ty" and "Chao" are.
    pub const NAME: Tags = Tags(1 << 31);

    /// Occurs in sentences of this act.
    pub const fn of(act: Act) -> Tags {
        Tags(1 << act as u32)
    }

    pub const fn and(self, other: Tags) -> Tags {
        Tags(self.0 | other.0)
    }

    pub const fn without(self, other: Tags) -> Tags {
        Tags(self.0 & !other.0)
    }

    pub const fn has(self, any: Tags) -> bool {
        self.0 & any.0 != 0
    }
}

/// Sorted pairs of little-endian `u32`: a word or phrase with its tags, or a loose spelling with its word.
#[derive(Clone, Copy)]
pub struct Lexicon<'a>(&'a [[[u8; 4]; 2]]);

impl<'a> Lexicon<'a> {
    pub const fn from_bytes(bytes: &'a [u8]) -> Lexicon<'a> {
        Lexicon(bytes.as_chunks().0.as_chunks().0)
    }

    pub fn to_bytes(tags: &BTreeMap<Key, Tags>, spellings: &BTreeMap<Key, Key>) -> Vec<u8> {
        let mut entries = BTreeMap::from_iter(spellings.iter().map(|(loose, word)| (loose.0, word.0)));
        entries.extend(tags.iter().map(|(key, tags)| (key.0, tags.0)));
        entries.into_iter().flat_map(|(key, value)| [key, value]).flat_map(u32::to_le_bytes).collect()
    }

    pub(super) fn tags(&self, key: Key) -> Option<Tags> {
        self.get(key).map(Tags)
    }

    /// The known word that this one is, or is a misspelling of.
    pub(super) fn find(&self, word: &str) -> Option<(Key, Tags)> {
        let entry = |key| Some((key, self.tags(key)?));
        // "Boots" is a word of its own, and no slip for "bots".
        let misspelt = || entry(Key(self.get(Key::loose(word))?)).filter(|_| !is_everyday_word(word));
        entry(Key::word(word)).or_else(misspelt)
    }

    fn get(&self, key: Key) -> Option<u32> {
        let at = self.0.binary_search_by_key(&key.0, |entry| u32::from_le_bytes(entry[0])).ok()?;
        Some(u32::from_le_bytes(self.0[at][1]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelling_finds_its_word() {
        let known = ["yes", "thanks", "stop"];
        let tags = BTreeMap::from(known.map(|word| (Key::word(word), Tags::PLAIN)));
        let spellings = BTreeMap::from(known.map(|word| (Key::loose(word), Key::word(word))));
        let bytes = Lexicon::to_bytes(&tags, &spellings);
        let cases = [("yes", Some("yes")), ("yeesss", Some("yes")), ("thnaks", Some("thanks")), ("spot", None)];
        for (typed, word) in cases {
            let expected = word.map(|word| (Key::word(word), Tags::PLAIN));
            assert_eq!(Lexicon::from_bytes(&bytes).find(typed), expected, "{typed}");
        }
    }
}
